"""The layer-1 filter of beam measurements."""

import numpy as np

from nrsim.compiled.jit import kernel
from nrsim.ran.receiver.stays import Stays
from nrsim.scenario.scenario import Scenario


@kernel
def _filter(
    held: np.ndarray, taken: np.ndarray, occasion: int, ues: np.ndarray, wanted: np.ndarray, power: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    _, window, rx_beams, beams = held.shape
    best = np.zeros((len(ues), beams), np.float32)
    best_rx = np.zeros((len(ues), beams), np.int64)
    newest = occasion % window
    zero = np.float32(0)
    total = np.empty(beams, np.float32)
    samples = np.empty(beams, np.float32)
    now = np.empty(beams, np.float32)
    counts = np.empty((window, beams), np.float32)  # 1 for a sample that is recent enough
    # The beams are innermost, and a mask takes the place of branches, so that the loops vectorise.
    for row, ue in enumerate(ues):
        mask = wanted[row]
        most = best[row]
        strongest = best_rx[row]
        for beam in range(beams):
            taken[ue, newest, beam] = occasion if mask[beam] else taken[ue, newest, beam]
            samples[beam] = now[beam] = 0
        for place in range(window):
            for beam in range(beams):
                counts[place, beam] = taken[ue, place, beam] > occasion - window
                samples[beam] += counts[place, beam]
        for rx in range(rx_beams):
            latest = held[ue, newest, rx]
            sample = power[row, rx]
            for beam in range(beams):
                old = latest[beam]
                new = sample[beam]
                latest[beam] = new if mask[beam] else old
                total[beam] = 0
                now[beam] += new
            for place in range(window):
                for beam in range(beams):
                    total[beam] += held[ue, place, rx, beam] * counts[place, beam]
            for beam in range(beams):
                strongest[beam] = rx if (total[beam] > most[beam]) & mask[beam] else strongest[beam]
                most[beam] = max(total[beam], most[beam])
        for beam in range(beams):
            mean = most[beam] / samples[beam] if now[beam] > 0 else zero
            most[beam] = mean if mask[beam] else np.float32(np.nan)
    return best, best_rx


def to_dbm(power_mw: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(power_mw, np.float32(1e-30)))


NO_POWER_DBM = to_dbm(np.zeros(1, np.float32))[0]


class L1Filter:
    """The linear mean of each beam pair's samples from the last few occasions, then the best Rx beam per Tx beam.

    It holds only the samples of a UE's present stay in a cell.
    """

    def __init__(self, scenario: Scenario, beams: int, rx_beams: int, stays: Stays) -> None:
        self._newcomers = stays.watch()
        self._window = window = scenario.measurement.filter_samples
        self._held = np.zeros((scenario.ues, window, rx_beams, beams), np.float32)
        self._taken = np.full((scenario.ues, window, beams), -window, np.int32)

    def update(
        self, occasion: int, ues: np.ndarray, wanted: np.ndarray, power_mw: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take the `wanted` [ue, beam] of `power_mw` [ue, Rx beam, beam].

        Returns their L1-RSRP in dBm, which is NaN for the other beams, and their best Rx beams. A beam that has no
        power now has NO_POWER_DBM, whatever it had before.
        """
        self._taken[self._newcomers()] = -self._window
        best_mw, rx_beam = _filter(self._held, self._taken, occasion, ues, wanted, np.ascontiguousarray(power_mw))
        return to_dbm(best_mw), rx_beam
