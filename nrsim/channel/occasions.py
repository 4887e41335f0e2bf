"""The beam tables of occasions and SSB bursts. The observer needs every pair at each, and the UEs share them."""

import numpy as np

from nrsim.channel.link_rows import ServingRows
from nrsim.channel.moving_links import MovingLinks
from nrsim.scenario.scenario import Scenario

OCCASIONS_AT_ONCE = 10


class OccasionTables:
    """They are worked out several at a time, while each link is in the cache. `stale` [row] is what has changed."""

    def __init__(self, scenario: Scenario, near: MovingLinks, attachments: ServingRows) -> None:
        self._near = near
        self._attached = attachments
        self._period = scenario.sampling_slots
        self._beams = range(scenario.gnb.resources if scenario.tracks_ssb else scenario.gnb.set_a)
        self._last = scenario.scored_slots.stop
        self.stale = np.zeros(len(attachments.ue), bool)
        self.clear()

    def clear(self) -> None:
        self._slots = range(0)
        self._gains: np.ndarray = np.zeros(0, np.float32)

    def holds(self, slot: int, resources: range) -> bool:
        return resources.stop <= self._beams.stop and not slot % self._period

    def end(self, slot: int) -> int:
        """Of those that are worked out with this slot's."""
        span = OCCASIONS_AT_ONCE * self._period
        return (slot // span + 1) * span

    def at(self, slot: int) -> np.ndarray:
        """[row, Rx beam, Tx beam]."""
        rows = self._attached.rows
        if slot not in self._slots:
            slots = range(slot, min(self.end(slot), max(slot + 1, self._last)), self._period)
            self._gains = self._near.gains(rows, np.array(slots, float), self._beams)
            self._slots = slots[: len(self._gains)]
        elif self.stale.any():
            if missing := len(rows) - self._gains.shape[1]:
                self._gains = np.pad(self._gains, ((0, 0), (0, missing), (0, 0), (0, 0)))
            stale = np.flatnonzero(self.stale)
            self._gains[:, stale] = self._near.gains(stale, np.array(self._slots, float), self._beams)
        self.stale[:] = False
        return self._gains[self._slots.index(slot)]
