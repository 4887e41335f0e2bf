"""The layer-1 filter of beam measurements."""

import numpy as np

from nrsim.compiled.jit import kernel
from nrsim.scenario.scenario import Scenario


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
            taken[ue, beam, newest], samples, has_power = occasion, 0, False
            for rx in range(rx_beams):
                held[ue, beam, newest, rx], total[rx] = power[row, rx, beam], 0
                has_power |= power[row, rx, beam] > 0
            for place in range(window):
                if taken[ue, beam, place] > occasion - window:
                    samples += 1
                    for rx in range(rx_beams):
                        total[rx] += held[ue, beam, place, rx]
            strongest, most = 0, total[0]
            for rx in range(1, rx_beams):
                if total[rx] > most:
                    strongest, most = rx, total[rx]
            best[row, beam], best_rx[row, beam] = most / np.float32(samples) if has_power else 0, strongest
    return best, best_rx


def to_dbm(power_mw: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(power_mw, np.float32(1e-30)))


NO_POWER_DBM = to_dbm(np.zeros(1, np.float32))[0]


class L1Filter:
    """The linear mean of each beam pair's samples from the last few occasions, then the best Rx beam per Tx beam."""

    def __init__(self, scenario: Scenario, beams: int, rx_beams: int) -> None:
        shape = (scenario.ues, beams, scenario.measurement.filter_samples)
        self._held = np.zeros((*shape, rx_beams), np.float32)
        self._taken = np.full(shape, -shape[-1], np.int32)

    def forget(self, ue: int) -> None:
        self._taken[ue] = -self._taken.shape[-1]

    def update(
        self, occasion: int, ues: np.ndarray, wanted: np.ndarray, power_mw: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take the `wanted` [ue, beam] of `power_mw` [ue, Rx beam, beam].

        Returns their L1-RSRP in dBm, which is NaN for the other beams, and their best Rx beams. A beam that has no
        power now has NO_POWER_DBM, whatever it had before.
        """
        best_mw, rx_beam = _filter(self._held, self._taken, occasion, ues, wanted, power_mw)
        return to_dbm(best_mw), rx_beam
