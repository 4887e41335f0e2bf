"""The times at which the geometry of moving links is worked out."""

from bisect import bisect_right
from math import floor
from typing import NamedTuple

from nrsim.scenario.scenario import Scenario

FOR_EVER = 2**62


class _Epoch(NamedTuple):
    slot: int
    first: int  # the index of its first node
    step: int


def update_slots(scenario: Scenario, speed_kmph: float) -> int:
    """Slots between nodes, for the fastest UE's speed."""
    channel = scenario.channel
    if scenario.paths.file and scenario.paths.file.content.steps > 1:
        return scenario.step_slots
    speed_mps = (
        0 if scenario.paths.file else max(speed_kmph, channel.blocker_speed_kmph if channel.blockers else 0) / 3.6
    )
    rate = max(speed_mps / channel.update_distance_m, 6 * abs(scenario.ue.rotation_rpm) / channel.update_angle_deg)
    if rate == 0:
        return FOR_EVER
    return max(1, floor(scenario.carrier.slots_per_s / max(rate, 1 / channel.update_period_s) + 1e-6))


class Grid:
    """Nodes at equal steps, which start anew wherever a speed is changed."""

    def __init__(self, scenario: Scenario, speed_kmph: float) -> None:
        self._scenario = scenario
        self._epochs = [_Epoch(0, 0, update_slots(scenario, speed_kmph))]

    def restart(self, slot: int, speed_kmph: float) -> None:
        index = self.index(slot)
        index += self.slot(index) < slot
        self._epochs = [each for each in self._epochs if each.slot < slot]
        self._epochs.append(_Epoch(slot, index, update_slots(self._scenario, speed_kmph)))

    def index(self, slot: float) -> int:
        """Of the node at or before a slot."""
        epoch = self._epochs[self._at(slot)]
        return epoch.first + int(slot - epoch.slot) // epoch.step

    def slot(self, index: int) -> int:
        epoch = self._epochs[bisect_right(self._epochs, index, key=lambda each: each.first) - 1]
        return min(epoch.slot + (index - epoch.first) * epoch.step, FOR_EVER)

    def nearest(self, slot: int, apart: int = 0) -> tuple[int, int]:
        """The nearest of nodes about that many slots `apart`, and the first slot that is nearer the next."""
        place = self._at(slot)
        start, _, step = self._epochs[place]
        end = self._epochs[place + 1].slot if place + 1 < len(self._epochs) else FOR_EVER
        step *= max(1, round(apart / step))
        node_slot = start + (slot - start + step // 2) // step * step
        return min(node_slot, end), min(node_slot + step - step // 2, end)

    def latest(self, slot: int, apart: int) -> int:
        """The last of nodes about that many slots `apart` that is not after `slot`."""
        start, _, step = self._epochs[self._at(slot)]
        step *= max(1, round(apart / step))
        return start + (slot - start) // step * step

    def _at(self, slot: float) -> int:
        return max(bisect_right(self._epochs, slot, key=lambda each: each.slot) - 1, 0)
