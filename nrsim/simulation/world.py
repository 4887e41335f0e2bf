"""The physical side of a drop, which no policy affects: where everything is, and what each UE would receive."""

import numpy as np
import psutil

from nrsim.channel.layout import Layout, drop_ues
from nrsim.channel.network import NetworkChannel, fading_interferers
from nrsim.errors import NrsimError
from nrsim.scenario.scenario import Scenario
from nrsim.scenario.settings import GnbSettings
from nrsim.streams import Streams


class World:
    def __init__(self, scenario: Scenario, streams: Streams) -> None:
        self._scenario = scenario
        self.layout = Layout(scenario.network)
        self.channel = NetworkChannel(scenario, self.layout, drop_ues(scenario, self.layout, streams), streams)
        self._power_mw = np.float32(10 ** (scenario.rs_power_dbm / 10))
        self._latest: tuple[int, np.ndarray] | None = None

    def received_mw(self, slot: int, ues: np.ndarray, resources: range) -> np.ndarray:
        """[ue, Rx beam, resource]: power per resource element from each UE's serving cell."""
        scenario, time_s = self._scenario, slot / self._scenario.carrier.slots_per_s
        if resources != range(scenario.gnb.set_a) or slot % scenario.period_slots:
            return self.channel.gains(ues, time_s, resources) * self._power_mw
        # At an occasion the observer needs all of Set A, and the UEs share its table.
        if self._latest is None or self._latest[0] != slot:
            self._latest = slot, self.channel.gains(np.arange(scenario.ues), time_s, resources) * self._power_mw
        return self._latest[1][ues]

    def set_antenna(self, cell: int, gnb: GnbSettings) -> None:
        self.channel.set_antenna(cell, gnb)
        self._latest = None


def check_memory(scenario: Scenario, workers: int = 1, drops_held: int = 1) -> None:
    """Refuse a run that cannot fit this machine. The tables of `drops_held` drops stay in memory."""
    beams, rx_beams = scenario.gnb.resources, scenario.ue.rx_beams
    link = 1700 * (beams + rx_beams + 20)
    tables = 4 * rx_beams * beams * (scenario.cells + 2 * scenario.measurement.filter_samples + 4)
    working = workers * (300e6 + scenario.ues * ((1 + fading_interferers(scenario)) * link + tables))
    row = 300 + scenario.output.full_beams * 16 * scenario.gnb.set_a
    rows = drops_held * scenario.ues * len(scenario.scored_occasions) * row
    available = psutil.virtual_memory().total
    if working + rows > available:
        remedy = "Stream the tables to disk with --out" if rows > working else "Use fewer UEs, beams or workers"
        needed_gb = (working + rows) / 1e9
        raise NrsimError(
            f"This run needs about {needed_gb:,.0f} GB, and the machine has {available / 1e9:.0f}. {remedy}."
        )
