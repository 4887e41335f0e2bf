"""From measurements to what the gNB decodes of them, by the scenario's limits on reports."""

from functools import cache
from typing import NamedTuple

import numpy as np

from nrsim.nr.reports import NOT_REPORTED_DBM, REPORTABLE_DBM, Quantiser, RsrpLayout
from nrsim.scenario.procedures import SignallingSettings

_TIE_BREAK_DB = 2e-5  # between reports; a layout breaks the ties within one
_layout = cache(RsrpLayout)


class Extended(NamedTuple):
    """What an extended sweep gave one UE. Assistance that it did not ask for is None."""

    rsrp_dbm: np.ndarray  # in the sweep's order; with per_rx_beam, all the Rx beams of one beam and then of the next
    position_m: np.ndarray | None = None
    speed_mps: float | None = None
    rx_beam: int | None = None


class Readings(NamedTuple):
    """L1-RSRP [resource] as the gNB decodes it, and the size of each report that carries it.

    It is NaN where not reported, and -inf for a beam that the UE did not detect.
    """

    rsrp_dbm: np.ndarray
    sizes: tuple[int, ...]
    extended: Extended | None = None
    clipped: bool = False  # whether the strongest value lay outside the range of the codes


def quantiser(signalling: SignallingSettings) -> Quantiser:
    """Exact values are charged at the standard's size, or coarser steps would save bits at no loss."""
    if not signalling.quantised:
        return Quantiser()
    return Quantiser(signalling.rsrp_step_db, signalling.differential_step_db)


def report(
    signalling: SignallingSettings, rsrp_dbm: np.ndarray, resources: np.ndarray, strongest: int | None
) -> list[Readings | None]:
    """For each row of `rsrp_dbm` [ue, resource], report the `resources` [ue, beam] or [beam].

    That is their `strongest` few in one report, or else all of them: a set too large for one report is then split into
    sets that fit, with a report of each. A UE that detects none of them has no report.
    """
    decoded, sizes = decoded_dbm(signalling, rsrp_dbm, resources, strongest)
    strongest_dbm = np.fmax.reduce(decoded, axis=1)
    lowest_dbm, highest_dbm = REPORTABLE_DBM
    clipped = signalling.quantised & ((strongest_dbm < lowest_dbm) | (strongest_dbm >= highest_dbm))
    rows = zip(decoded, (strongest_dbm == -np.inf).tolist(), clipped.tolist(), strict=True)
    return [None if is_silent else Readings(row, sizes, None, is_clipped) for row, is_silent, is_clipped in rows]


def coded_together(signalling: SignallingSettings, rsrp_dbm: np.ndarray) -> np.ndarray:
    """What the gNB decodes of a few values that share one report. NaN and -inf, for not detected, both give -inf."""
    rsrp_dbm = np.fmax(rsrp_dbm, -np.inf)
    if not signalling.quantised:
        return rsrp_dbm
    steps = quantiser(signalling)
    order = np.argsort(-rsrp_dbm, kind="stable")
    falling_dbm = np.fmax(rsrp_dbm[None, order], NOT_REPORTED_DBM)
    decoded = np.empty(len(order))
    decoded[order] = steps.values_dbm(steps.codes(falling_dbm[:, :1], falling_dbm[:, 1:]))[0]
    return np.where(rsrp_dbm > -np.inf, decoded, -np.inf)


def detects_nothing(rsrp_dbm: np.ndarray) -> np.ndarray:
    """[ue], from [ue, beam], in which NaN is a beam that was not measured, and -inf one that was not detected."""
    return np.fmax.reduce(rsrp_dbm, axis=1) == -np.inf


def decoded_dbm(
    signalling: SignallingSettings, rsrp_dbm: np.ndarray, resources: np.ndarray, strongest: int | None
) -> tuple[np.ndarray, tuple[int, ...]]:
    """The same as one array [ue, resource], NaN where not reported, and the size of each report."""
    rows = np.arange(len(rsrp_dbm))[:, None]
    most = signalling.max_report_beams
    count = resources.shape[-1]
    decoded = np.full(rsrp_dbm.shape, np.nan, np.float32)
    sizes = []
    whole = strongest is None or min(strongest, most) >= count
    for index, part in enumerate(np.array_split(resources, -(-count // most) if whole else 1, axis=-1)):
        size = part.shape[-1]
        layout = _layout(size, size if whole or strongest is None else min(strongest, most), quantiser(signalling))
        values = rsrp_dbm[rows, part]
        if signalling.quantised:
            coded = layout.values_dbm(layout.fields(np.fmax(values, NOT_REPORTED_DBM))) - _TIE_BREAK_DB * index
            values = np.where(values == -np.inf, values, coded)
        elif not whole:
            kept = np.zeros(values.shape, bool)
            kept[rows, layout.order(values)] = True
            values = np.where(kept, values, np.nan)
        decoded[rows, part] = values
        sizes.append(layout.bits)
    return decoded, tuple(sizes)
