"""What the UEs' receivers make of reference signals: L1-RSRP, filtered, on the best Rx beam."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nrsim.compiled.jit import kernel
from nrsim.ran.air import Burst
from nrsim.ran.ledger import Ledger
from nrsim.scenario.scenario import Scenario

# (ues, resources) to the power received now, [ue, Rx beam, resource] in mW.
Sampler = Callable[[np.ndarray, range], np.ndarray]


@kernel
def _filter(held: np.ndarray, taken: np.ndarray, occasion: int, ues: np.ndarray, wanted: np.ndarray,
            power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    _, beams, window, rx_beams = held.shape
    best, best_rx = np.full((len(ues), beams), np.nan, np.float32), np.zeros((len(ues), beams), np.int64)
    newest, total = occasion % window, np.empty(rx_beams, np.float32)
    for row, ue in enumerate(ues):
        for beam in range(beams):
            if not wanted[row, beam]:
                continue
            taken[ue, beam, newest], samples = occasion, 0
            for rx in range(rx_beams):
                held[ue, beam, newest, rx], total[rx] = power[row, rx, beam], 0
            for place in range(window):
                if taken[ue, beam, place] > occasion - window:
                    samples += 1
                    for rx in range(rx_beams):
                        total[rx] += held[ue, beam, place, rx]
            strongest, most = 0, total[0]
            for rx in range(1, rx_beams):
                if total[rx] > most:
                    strongest, most = rx, total[rx]
            best[row, beam], best_rx[row, beam] = most / np.float32(samples), strongest
    return best, best_rx


def to_dbm(power_mw: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(power_mw, np.float32(1e-30)))


class L1Filter:
    """The linear mean of each beam pair's samples from the last few occasions, then the best Rx beam per Tx beam."""

    def __init__(self, scenario: Scenario, beams: int) -> None:
        shape = (scenario.ues, beams, scenario.measurement.filter_samples)
        self._held = np.zeros((*shape, scenario.ue.rx_beams), np.float32)
        self._taken = np.full(shape, -shape[-1], np.int32)

    def update(
        self, occasion: int, ues: np.ndarray, wanted: np.ndarray, power_mw: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take the `wanted` [ue, beam] of `power_mw` [ue, Rx beam, beam].

        Returns their L1-RSRP in dBm, which is NaN for the other beams, and their best Rx beams.
        """
        best_mw, rx_beam = _filter(self._held, self._taken, occasion, ues, wanted, power_mw)
        return to_dbm(best_mw), rx_beam


class Measure(NamedTuple):
    """A UE's request to its receiver. `filtered` and `once` are masks over resources."""

    ue: int
    burst: Burst
    filtered: np.ndarray
    once: np.ndarray


class Receivers:
    """Every UE's receiver, side by side so that one channel call serves them all. No row affects another.

    Monitoring and second rounds are measured `once`, outside the filter: their beams then stand on equal terms,
    and they leave what a predictor is shown unchanged.
    """

    def __init__(self, scenario: Scenario, sample: Sampler, ledger: Ledger) -> None:
        self._scenario, self._sample, self._ledger = scenario, sample, ledger
        gnb = scenario.gnb
        # Set A and the SSB beams are filtered apart, so that the SSB beams cost nothing until they are measured.
        parts = (range(gnb.set_a), range(gnb.set_a, gnb.resources))
        self._filters = [(part, L1Filter(scenario, len(part))) for part in parts]

    def measure(self, requests: list[Measure]) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each request, filtered and single-sample L1-RSRP [resource] in dBm, NaN where not measured."""
        ues, bursts, filtered, once = zip(*requests, strict=True)
        occasions, sent = zip(*bursts, strict=True)
        ue, occasion = np.array(ues), np.array(occasions)
        wanted = np.array([filtered, once]) & np.array(sent)
        rsrp_dbm, either = np.full(wanted.shape, np.nan, np.float32), wanted[0] | wanted[1]
        for index in sorted(set(occasions)):
            self._ledger.count_measurements(index, ue[occasion == index], either[occasion == index])
        for part, l1_filter in self._filters:
            beams = slice(part.start, part.stop)
            rows = np.flatnonzero(wanted[0, :, beams].any(axis=1))
            if len(rows):
                now = int(occasion[rows[0]])
                power_mw = self._sample(ue[rows], part)
                rsrp_dbm[0, rows, beams] = l1_filter.update(now, ue[rows], wanted[0, rows, beams], power_mw)[0]
            rows = np.flatnonzero(wanted[1, :, beams].any(axis=1))
            if len(rows):
                sample_dbm = to_dbm(self._sample(ue[rows], part).max(axis=1))
                rsrp_dbm[1, rows, beams] = np.where(wanted[1, rows, beams], sample_dbm, np.nan)
        return list(zip(*rsrp_dbm, strict=True))
