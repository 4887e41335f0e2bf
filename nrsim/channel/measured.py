"""Measured sweeps as a channel. They enter above the paths, as the power of each beam."""

from typing import Any, NoReturn

import numpy as np

from nrsim.antenna.codebook import central_beams
from nrsim.errors import NrsimError
from nrsim.nr.reports import NOT_REPORTED_DBM, REPORTABLE_DBM
from nrsim.scenario.scenario import Scenario
from nrsim.scenario.sources import timeline

_USABLE_DBM = (NOT_REPORTED_DBM, 200)
_FAR_BELOW_ZERO_DBM = -30
_NEED_TRUE_LEVELS = ("signalling.quantised", "signalling.loss_by_snr", "measurement.thermal_noise", "recovery.enabled")


class MeasuredChannel:
    """Each UE has a cell of its own, and one Rx beam. A sweep holds until the next is due.

    An SSB is sent on the middle one of its beams. `Channel` describes the attributes and methods.
    """

    def __init__(self, scenario: Scenario) -> None:
        settings = scenario.trace
        assert settings.file is not None
        trace = settings.file.content
        rows, ue, step, steps, *_ = timeline(settings.file, settings.passes, settings.only)
        self._scenario = scenario
        self._longest = steps.max()
        self._keys = ue * self._longest + step  # [sweep], rising
        # One more row stands for the sweeps that are missing.
        self._power_mw = np.pad(_power_mw(scenario, trace.values[rows], rows), ((0, 1), (0, 0)))
        self._xy_m = None if trace.xy_m is None else trace.xy_m[rows]
        self._beams = np.array([*range(scenario.gnb.set_a), *central_beams(scenario.gnb)])
        self._ues = np.arange(scenario.ues)
        self.serving_cell = np.arange(scenario.ues)
        self.at_the_drop = self.describe_ues(self.serving_cell, 0)
        self.has_true_levels = _is_calibrated(scenario)
        occasions = -(-steps * scenario.step_slots // scenario.period_slots)
        self.occasions_present: list[int] | None = occasions.tolist()
        end_slots = np.minimum(occasions * scenario.period_slots, scenario.scored_slots.stop)
        self.cell_end_slots: list[int] = end_slots.tolist()  # a cell rests once its pass is over

    def received_mw(self, slot: int, ues: np.ndarray, resources: range, wanted: np.ndarray | None = None) -> np.ndarray:
        """[ue, Rx beam, resource]. Every entry is filled in, whichever are `wanted`."""
        rows, is_due = self._latest(slot, ues)
        return self._power_mw[np.where(is_due, rows, -1)[:, None, None], self._beams[resources]]

    def span_end(self, slot: int, longest: int) -> int:
        """The slot of the next sweep."""
        return (slot // self._scenario.step_slots + 1) * self._scenario.step_slots

    def mean_mw(self, slots: np.ndarray, ues: np.ndarray) -> np.ndarray:
        """[ue, Rx beam, Set A], over slots of one sweep."""
        return self.received_mw(int(slots[0]), ues, range(self._scenario.gnb.set_a))

    def position_m(self, time_s: float) -> np.ndarray:
        """[ue, 2]; NaN where it is not known."""
        rows = self._latest(self._scenario.carrier.slots(time_s), self._ues)[0]
        return np.full((len(rows), 2), np.nan) if self._xy_m is None else self._xy_m[rows]

    def motion(self, time_s: float) -> tuple[np.ndarray, np.ndarray]:
        """Each UE's position, and its velocity since the sweep before, [ue, 2]."""
        if self._xy_m is None:
            raise NrsimError("the trace has no columns x_m and y_m.")
        rows, _ = self._latest(self._scenario.carrier.slots(time_s), self._ues)
        earlier = rows - (self._keys[rows] % self._longest > 0)
        slots = np.maximum(self._keys[rows] - self._keys[earlier], 1)[:, None] * self._scenario.step_slots
        return self._xy_m[rows], (self._xy_m[rows] - self._xy_m[earlier]) / slots * self._scenario.carrier.slots_per_s

    def describe_ues(self, cells: np.ndarray, time_s: float) -> dict[str, np.ndarray]:
        x_m, y_m = np.ascontiguousarray(self.position_m(time_s).T)
        unknown = dict.fromkeys(("height_m", "indoor", "distance_m", "los"), np.full(len(x_m), None))
        return {"cell": cells.copy(), "x_m": x_m, "y_m": y_m} | unknown

    def _cannot(self, *_: Any, **__: Any) -> NoReturn:
        raise NrsimError("a trace has the beams, the motion and the blockers that it was measured with, and no others.")

    probed_mw = downlink = strongest_cells = strongest_arrival_deg = _cannot
    neighbour_cells = neighbours_mw = swept_neighbours_mw = average_mw = _cannot
    set_antenna = set_speed = set_blocker = set_serving_cells = _cannot

    def _latest(self, slot: int, ues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each UE's latest sweep, and whether it is the one that is due."""
        step = max(slot, 0) // self._scenario.step_slots
        rows = self._keys.searchsorted(ues * self._longest + min(step, self._longest - 1), "right") - 1
        return rows, self._keys[rows] == ues * self._longest + step


def trace_bytes(scenario: Scenario) -> float:
    """About how much memory a MeasuredChannel takes, with the copies that are made as it opens."""
    assert scenario.trace.file is not None
    return 5 * scenario.trace.file.content.values.nbytes


def _power_mw(scenario: Scenario, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """[sweep, beam], with 0 where a value is missing. Values in the wrong unit, or that reports clip, are refused."""
    settings = scenario.trace
    assert settings.file is not None
    name = settings.file.path
    stated = settings.file.content.unit
    if stated is not None and (stated == "linear") != (settings.unit == "linear"):
        raise NrsimError(f"{name}: its headings say {stated}, but trace.unit is {settings.unit}.")
    values = np.where(_are_lost(values)[:, None], np.nan, values)
    if settings.unit == "linear" and (values < 0).any():
        sweep, beam = np.argwhere(values < 0)[0]
        raise NrsimError(
            f"{name}: sweep {rows[sweep]} has {values[sweep, beam]:g} on beam {beam}, which is no power. "
            "If the values are in dBm, say --trace-unit dbm."
        )
    if settings.unit == "dbm":
        _check_dbm(name, values, rows)
    with np.errstate(divide="ignore"):
        power_dbm = 10 * np.log10(values) if settings.unit == "linear" else values.copy()
    power_dbm[np.isnan(values)] = -np.inf
    power_dbm += settings.offset_db or 0
    best_dbm = power_dbm.max(axis=1)
    if not len(best_dbm := best_dbm[best_dbm > -np.inf]):
        raise NrsimError(f"{name}: no sweep has any power.")

    low_dbm, high_dbm = REPORTABLE_DBM if scenario.signalling.quantised else _USABLE_DBM
    fitting_db = (settings.offset_db or 0) + sum(REPORTABLE_DBM) / 2 - (best_dbm.min() + best_dbm.max()) / 2
    span = f"its strongest beams lie from {best_dbm.min():.0f} to {best_dbm.max():.0f} dBm"
    remedy = f"Set trace.offset_db to your calibration; {fitting_db:.0f} would centre them in the range of reports."
    if best_dbm.min() <= low_dbm or best_dbm.max() >= high_dbm:
        raise NrsimError(f"{name}: {span}, and reports would clip outside {low_dbm:.0f} to {high_dbm}. {remedy}")
    if not _is_calibrated(scenario) and (needing := [key for key in _NEED_TRUE_LEVELS if scenario.value(key)]):
        raise NrsimError(f"{name}: {needing[0]} needs true levels, and taken as mW {span}. {remedy}")
    return (10 ** (power_dbm / 10)).astype(np.float32)


def _is_calibrated(scenario: Scenario) -> bool:
    return scenario.trace.unit != "linear" or scenario.trace.offset_db is not None


def _are_lost(values: np.ndarray) -> np.ndarray:
    """[sweep]: those that a logger has filled, with zeros or with one value at an end of its range, such as -140.

    They have no best beam, and any prediction would be a hit.
    """
    known = values[np.isfinite(values)]
    ends = [known.min(), known.max()] if len(known) else []
    is_flat = (values == values[:, :1]).all(axis=1) & np.isin(values[:, 0], ends)
    return is_flat | ~np.nan_to_num(values).any(axis=1)


def _check_dbm(name: str, values: np.ndarray, rows: np.ndarray) -> None:
    """Linear powers, and marks such as 0 or 255 that stand for missing beams, would both score nonsense as dBm."""
    levels = values[np.isfinite(values) & (values != 0)]
    if len(levels) and levels.min() > 0 and np.median(levels) < 1:
        raise NrsimError(
            f"{name}: none of its values is negative and most are below 1, so they are no levels in dBm. "
            "If they are powers, say --trace-unit linear."
        )
    top = np.fmax.reduce(values, axis=None)
    if top >= -1 and len(others := levels[levels < top]) and others.max() < _FAR_BELOW_ZERO_DBM:
        sweep, beam = np.argwhere(values == top)[0]
        raise NrsimError(
            f"{name}: sweep {rows[sweep]} has {top:zg} on beam {beam}, though no other value exceeds "
            f"{others.max():.0f} dBm. Write NaN for a beam that was not measured."
        )
