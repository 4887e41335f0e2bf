"""Sweeps that give more than the L1-RSRP of resources: beams with their own weights, beam pairs, and assistance."""

from collections.abc import Hashable, Sequence

import numpy as np

from nrsim.nr import bits
from nrsim.nr.configuration import Sweep
from nrsim.nr.reports import index_bits
from nrsim.ran.physics import Physics
from nrsim.ran.receiver.estimator import Estimator
from nrsim.ran.receiver.l1_filter import L1Filter
from nrsim.ran.receiver.rx_beams import RxBeams
from nrsim.ran.reporting import Extended, Readings, report
from nrsim.scenario.scenario import Scenario
from nrsim.streams import Streams


class ExtendedSweeps:
    """Part of the UEs' receivers."""

    def __init__(
        self,
        scenario: Scenario,
        physics: Physics,
        rx_beams: RxBeams,
        streams: Streams,
        estimator: Estimator,
    ) -> None:
        self._scenario = scenario
        self._physics = physics
        self._rx_beams = rx_beams
        self._streams = streams
        self._estimator = estimator
        self._filters: dict[Hashable, tuple[int, L1Filter]] = {}  # each with the occasion of its last sample

    def measure(
        self, occasion: int, sweep: Sweep, ues: np.ndarray, rsrp_dbm: np.ndarray, rx_beams: np.ndarray
    ) -> list[Extended]:
        """`rsrp_dbm` and `rx_beams` [ue, resource] are what these UEs have measured of the numbered resources."""
        if sweep.is_extra:
            rsrp_dbm, rx_beams = self._extra(occasion, sweep, ues)
        else:
            resources = sweep.resources(self._scenario.gnb.set_a)
            rsrp_dbm = rsrp_dbm[:, resources]
            rx_beams = rx_beams[:, resources]
        told = {}
        if "position" in sweep.assistance:
            positions_m = self._physics.motion()[0]
            errors = self._streams.get("error position", occasion).standard_normal(positions_m.shape)
            told["position_m"] = (positions_m + errors * self._scenario.measurement.position_error_m)[ues]
        if "speed" in sweep.assistance:
            told["speed_mps"] = np.hypot(*self._physics.motion()[1][ues].T)
        if "rx_beam" in sweep.assistance:
            told["rx_beam"] = rx_beams[np.arange(len(ues)), np.fmax(rsrp_dbm, -np.inf).argmax(axis=1)]
        return [Extended(values, **{name: told[name][row] for name in told}) for row, values in enumerate(rsrp_dbm)]

    def report(self, sweep: Sweep, measured: Sequence[Extended]) -> list[Readings | None]:
        """The assistance joins the last of a sweep's reports."""
        scenario = self._scenario
        values_dbm = np.array([each.rsrp_dbm for each in measured])
        widths = {"position": 2 * bits.COORDINATE_BITS, "speed": bits.SPEED_BITS}
        widths["rx_beam"] = index_bits(scenario.ue.rx_beams)
        more = sum(widths[name] for name in sweep.assistance)
        made = report(scenario.signalling, values_dbm, np.arange(values_dbm.shape[1]), sweep.strongest)
        for row, (own, readings) in enumerate(zip(measured, made, strict=True)):
            if readings is not None:
                decoded_dbm, (*sizes, last), _, clipped = readings
                by_resource = np.full(scenario.gnb.resources, np.nan, np.float32)
                if sweep.weights is None:
                    best_dbm = np.fmax.reduce(decoded_dbm.reshape(len(sweep.beams), -1), axis=1)
                    by_resource[sweep.resources(scenario.gnb.set_a)] = best_dbm
                told = _quantised(own) if scenario.signalling.quantised else own
                made[row] = Readings(by_resource, (*sizes, last + more), told._replace(rsrp_dbm=decoded_dbm), clipped)
        return made

    def _extra(self, occasion: int, sweep: Sweep, ues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Filtered L1-RSRP, and the Rx beam of each value."""
        scenario = self._scenario
        columns = np.array(sweep.beams)
        if sweep.weights is None:
            power_mw = self._physics.received_mw(ues, range(scenario.gnb.set_a))
        else:
            power_mw = self._physics.probed_mw(ues, np.array(sweep.weights))
        fixed_rx = None
        if sweep.per_rx_beam:
            count = power_mw.shape[1]
            columns = (columns[:, None] * count + np.arange(count)).ravel()
            power_mw = power_mw.swapaxes(1, 2).reshape(len(ues), 1, -1)
            fixed_rx = columns % count
        elif scenario.measurement.rx_beam == "learnt":
            fixed_rx = self._rx_beams.for_cell(ues)[:, None]
            power_mw = np.take_along_axis(power_mw, fixed_rx[..., None], axis=1)
        wanted = np.zeros((len(ues), power_mw.shape[2]), bool)
        wanted[:, columns] = True
        memory = self._filter(occasion, (sweep.weights, sweep.per_rx_beam), power_mw)
        rsrp_dbm, best_rx = memory.update(occasion, ues, wanted, power_mw)
        if fixed_rx is not None:
            best_rx[:, columns] = fixed_rx
        return self._estimator.of_csi_rs("extra", ues, rsrp_dbm, best_rx)[:, columns], best_rx[:, columns]

    def _filter(self, occasion: int, key: Hashable, power_mw: np.ndarray) -> L1Filter:
        """Weights that are being learnt come and go, so a filter is dropped once all its samples are too old."""
        oldest = occasion - self._scenario.measurement.filter_samples
        self._filters = {each: held for each, held in self._filters.items() if held[0] > oldest}
        held = self._filters.get(key)
        memory = (
            held[1] if held else L1Filter(self._scenario, power_mw.shape[2], power_mw.shape[1], self._rx_beams.stays)
        )
        self._filters[key] = occasion, memory
        return memory


def _quantised(own: Extended) -> Extended:
    if own.position_m is not None:
        half = 2 ** (bits.COORDINATE_BITS - 1)
        codes = np.clip(np.round(own.position_m / bits.COORDINATE_STEP_M), -half, half - 1)
        own = own._replace(position_m=codes * bits.COORDINATE_STEP_M)
    if own.speed_mps is not None:
        code = min(round(own.speed_mps / bits.SPEED_STEP_MPS), 2**bits.SPEED_BITS - 1)
        own = own._replace(speed_mps=code * bits.SPEED_STEP_MPS)
    return own
