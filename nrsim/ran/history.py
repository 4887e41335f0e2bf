"""What each scheme has been shown of each UE in each cell."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count, islice

import numpy as np

from nrsim.nr.configuration import Sweep
from nrsim.nr.reports import NOT_REPORTED_DBM
from nrsim.scenario.procedures import MeasurementSettings

Past = dict[int, tuple[Sequence[int], np.ndarray]]  # by occasion, the beams and their RSRP


class Histories:
    """A UE's history starts again when its sweep changes, unless the sweep keeps it."""

    def __init__(self, timing: MeasurementSettings) -> None:
        self._timing = timing
        self._held: dict[int, dict[tuple[int, str], tuple[Sweep, Past]]] = defaultdict(dict)  # by UE, cell and scheme

    def forget(self, ue: int) -> None:
        self._held.pop(ue, None)

    def add(
        self, ues: Sequence[int], cells: Sequence[int], scheme: str, sweep: Sweep, occasion: int, newest_dbm: np.ndarray
    ) -> tuple[list[int], np.ndarray, np.ndarray]:
        """Take `newest_dbm` [ue, beam, Rx beam], where the last axis is 1 without pairs.

        Returns the beams, their RSRP [ue, history, beam, Rx beam] over the last occasions that are not skipped, and
        which of it is real. A gap holds the sample before it, or else the first.
        """
        beams = list(sweep.beams)
        history = newest_dbm[:, None]
        measured = np.ones((len(ues), sweep.history), bool)
        if sweep.history > 1:
            earlier = (at for at in count(occasion, -1) if not (sweep.skips and self._timing.is_skipped(at)))
            wanted = list(islice(earlier, sweep.history))[::-1]
            pasts = []
            for ue, cell, values in zip(ues, cells, newest_dbm, strict=True):
                last, past = self._held[ue].get((cell, scheme), (sweep, {}))
                past = {at: past[at] for at in wanted if at in past} if _goes_on(last, sweep) else {}
                past[occasion] = sweep.beams, values
                self._held[ue][cell, scheme] = sweep, past
                pasts.append(past)
            if sweep.keeps_history:
                beams += sorted({beam for past in pasts for shown, _ in past.values() for beam in shown} - set(beams))
            column = {beam: place for place, beam in enumerate(beams)}
            history = np.full((*measured.shape, len(beams), newest_dbm.shape[2]), np.nan)
            for row, past in enumerate(pasts):
                held = next(iter(past.values()))
                for place, at in enumerate(wanted):
                    shown, values = held = past.get(at, held)
                    history[row, place, [column[beam] for beam in shown] if sweep.keeps_history else ...] = values
                    measured[row, place] = at in past
        detected = np.isfinite(history)
        return beams, np.where(detected, history, NOT_REPORTED_DBM), detected & measured[..., None, None]


def _goes_on(last: Sweep, sweep: Sweep) -> bool:
    if last.keeps_history and sweep.keeps_history:  # as long as a beam's index means the same
        return (last.rs, last.weights, last.per_rx_beam) == (sweep.rs, sweep.weights, sweep.per_rx_beam)
    return last is sweep or last == sweep
