"""The physical side of a drop: the channel, and the data plane that runs on it."""

import numpy as np

from nrsim.channel.network import NetworkChannel
from nrsim.channel.tr38901.blockage import Screen
from nrsim.link.data_plane import DataPlane
from nrsim.scenario.scenario import Scenario
from nrsim.scenario.settings import GnbSettings
from nrsim.simulation.memory import OCCASIONS_AT_ONCE
from nrsim.streams import Streams


class World:
    """The data plane runs behind the clock. It catches up before the channel moves on or is changed."""

    def __init__(self, scenario: Scenario, streams: Streams) -> None:
        self._scenario = scenario
        self.channel = NetworkChannel(scenario, streams)
        self.data_plane = DataPlane(scenario, self.channel, streams) if scenario.link.enabled else None
        self._power_mw = np.float32(10 ** (scenario.rs_power_dbm / 10))
        self._tables: dict[int, np.ndarray] = {}
        self._stale = np.zeros(scenario.ues, bool)
        self._tabled = range(scenario.gnb.resources if scenario.tracks_ssb else scenario.gnb.set_a)

    def received_mw(self, slot: int, ues: np.ndarray, resources: range) -> np.ndarray:
        """[ue, Rx beam, resource]: power per resource element from each UE's serving cell."""
        scenario = self._scenario
        self._catch_up(slot)
        if resources.stop > self._tabled.stop or slot % scenario.period_slots:
            return self.channel.gains(ues, [slot], resources)[0] * self._power_mw
        # At an occasion the observer needs all of Set A, and the UEs share its table.
        if slot not in self._tables:
            slots = range(slot, max(slot + 1, scenario.scored_slots.stop), scenario.period_slots)[:OCCASIONS_AT_ONCE]
            tables = self.channel.gains(np.arange(scenario.ues), slots, self._tabled) * self._power_mw
            self._tables = dict(zip(slots, tables, strict=False))
        elif self._stale.any():
            stale, ahead = np.flatnonzero(self._stale), [each for each in self._tables if each >= slot]
            for each, rows in zip(ahead, self.channel.gains(stale, ahead, self._tabled), strict=True):
                self._tables[each][stale] = rows * self._power_mw
        self._stale[:] = False
        return np.ascontiguousarray(self._tables[slot][ues, :, resources.start : resources.stop])

    def cell_levels_mw(self, slot: int) -> np.ndarray:
        self._catch_up(slot)
        return self.channel.cell_levels(slot) * self._power_mw

    def set_antenna(self, slot: int, cell: int, gnb: GnbSettings) -> None:
        self._before_change(slot, self.channel.serving_cell == cell)
        self.channel.set_antenna(cell, gnb)

    def set_speed(self, slot: int, ues: np.ndarray, speed_kmph: float) -> None:
        self._before_change(slot, ues)
        self._tables = {}  # they reach ahead, on a grid that now ends
        self.channel.set_speed(slot, ues, speed_kmph)

    def set_screen(self, slot: int, screen: Screen, present: bool) -> None:
        self._before_change(slot, screen.ue)
        self.channel.set_screen(screen, present)

    def set_serving_cell(self, slot: int, ue: int, cell: int) -> None:
        self._before_change(slot, ue)
        self.channel.set_serving_cell(slot, ue, cell)
        if self.data_plane is not None:
            self.data_plane.forget(ue)

    def _catch_up(self, slot: int) -> None:
        if self.data_plane is not None:
            self.data_plane.advance(slot)

    def _before_change(self, slot: int, ues: int | np.ndarray) -> None:
        self._stale[ues] = True
        if self.data_plane is not None:
            self.data_plane.expect_change(slot)
