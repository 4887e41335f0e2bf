"""The physical side of a drop: the channel, and the data plane that runs on it."""

import numpy as np
import psutil

from nrsim.channel.network import NetworkChannel, far_links
from nrsim.channel.tr38901.blockage import Screen
from nrsim.errors import NrsimError
from nrsim.link.data_plane import DataPlane
from nrsim.scenario.scenario import Scenario
from nrsim.scenario.settings import GnbSettings
from nrsim.streams import Streams

_OCCASIONS_AT_ONCE = 10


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
            slots = range(slot, max(slot + 1, scenario.scored_slots.stop), scenario.period_slots)[:_OCCASIONS_AT_ONCE]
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


def check_memory(scenario: Scenario, workers: int = 1, drops_held: int = 1) -> None:
    """Refuse a run that cannot fit this machine. The tables of `drops_held` drops stay in memory."""
    beams, rx_beams = scenario.gnb.resources, scenario.ue.rx_beams
    link = (2700 if scenario.channel.soft_los else 1700) * (beams + rx_beams + 20)
    links = 2 * (scenario.network.sectors_per_site if scenario.link.enabled else 1) + far_links(scenario)
    tables = 4 * rx_beams * beams * (scenario.cells + 2 * scenario.measurement.filter_samples + 4 * _OCCASIONS_AT_ONCE)
    working = workers * (300e6 + scenario.ues * ((links + 2) * link + tables))
    row = (900 if scenario.signalling.acknowledged else 300) + scenario.output.full_beams * 16 * scenario.gnb.set_a
    rows = drops_held * scenario.ues * len(scenario.scored_occasions) * row
    available = psutil.virtual_memory().total
    if working + rows > available:
        remedy = "Stream the tables to disk with --out" if rows > working else "Use fewer UEs, beams or workers"
        needed_gb = (working + rows) / 1e9
        raise NrsimError(
            f"This run needs about {needed_gb:,.0f} GB, and the machine has {available / 1e9:.0f}. {remedy}."
        )
