"""The physical side of a drop: the channel, and the data plane that runs on it."""

import numpy as np

from nrsim.channel.blockers import PlacedBlocker
from nrsim.channel.contract import Channel
from nrsim.channel.sources import channel_source
from nrsim.link.data_plane import DataPlane
from nrsim.plugins.extensions import Extensions
from nrsim.scenario.scenario import Scenario
from nrsim.scenario.settings import GnbSettings
from nrsim.streams import Streams


class World:
    """The data plane runs behind the clock. It catches up before the channel moves on or is changed."""

    def __init__(
        self, scenario: Scenario, streams: Streams, shared: Channel | None = None, extensions: Extensions | None = None
    ) -> None:
        own = (extensions or Extensions(scenario, {})).make_one
        self.channel = shared or channel_source(scenario).open(scenario, streams, own("mobility"))
        self.data_plane = None
        if scenario.link.enabled:
            self.data_plane = DataPlane(scenario, self.channel, streams, own("scheduler"), own("traffic"))

    def received_mw(self, slot: int, ues: np.ndarray, resources: range, wanted: np.ndarray | None = None) -> np.ndarray:
        """[ue, Rx beam, resource]: power per resource element from each UE's serving cell."""
        self.catch_up(slot)
        return self.channel.received_mw(slot, ues, resources, wanted)

    def probed_mw(self, slot: int, ues: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The same on a plugin's own beams, by their weights [beam, element]."""
        self.catch_up(slot)
        return self.channel.probed_mw(slot, ues, weights)

    def mean_mw(self, slot: int, samples: np.ndarray, ues: np.ndarray) -> np.ndarray:
        """[ue, Rx beam, Set A]: the mean power over the slots `samples`, which lie in the span from `slot` on."""
        self.catch_up(slot)
        return self.channel.mean_mw(samples, ues)

    def at(self, slot: int) -> Channel:
        """The channel, to be asked about this slot."""
        self.catch_up(slot)
        return self.channel

    def set_antenna(self, slot: int, cell: int, gnb: GnbSettings) -> None:
        self._before_change(slot)
        self.channel.set_antenna(cell, gnb)

    def set_speed(self, slot: int, ues: np.ndarray, speed_kmph: float) -> None:
        self._before_change(slot)
        self.channel.set_speed(slot, ues, speed_kmph)

    def set_blocker(self, slot: int, blocker: PlacedBlocker, present: bool) -> None:
        self._before_change(slot)
        self.channel.set_blocker(blocker, present)

    def set_serving_cells(self, slot: int, ues: np.ndarray, cells: np.ndarray) -> None:
        self._before_change(slot)
        self.channel.set_serving_cells(slot, ues, cells)
        if self.data_plane is not None:
            self.data_plane.forget(ues)

    def catch_up(self, slot: int) -> None:
        if self.data_plane is not None:
            self.data_plane.advance(slot)

    def _before_change(self, slot: int) -> None:
        if self.data_plane is not None:
            self.data_plane.expect_change(slot)
