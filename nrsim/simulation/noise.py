"""The noise and interference that reference signals and downlink messages meet."""

import numpy as np

from nrsim.scenario.scenario import Scenario
from nrsim.simulation.world import World


class Noise:
    """Every other cell is taken to be sending, on an average beam and without fading. So it follows no scheme.

    It is worked out anew for each SSB burst and each occasion.
    """

    def __init__(self, scenario: Scenario, world: World) -> None:
        self._scenario = scenario
        self._world = world
        self._thermal_mw = 10 ** (scenario.ue_noise_dbm / 10)
        self._latest = (-1, -1)  # burst and occasion

    def mw(self, slot: int, ues: np.ndarray, cells: np.ndarray | None) -> np.ndarray:
        """[link, Rx beam], per resource element, on the signals of `cells` [link], or else of each UE's own."""
        if not self._scenario.hears_interference:
            return np.full((len(ues), self._scenario.ue.rx_beams), self._thermal_mw, np.float32)
        latest = slot // self._scenario.ssb_period_slots, slot // self._scenario.period_slots
        if latest != self._latest:
            self._latest = latest
            self._by_cell_mw = self._world.at(slot).average_mw(slot)
            self._total_mw = self._by_cell_mw.sum(axis=1, dtype=float)
        wanted_mw = self._by_cell_mw[ues, self._world.channel.serving_cell[ues] if cells is None else cells]
        return (self._thermal_mw + (self._total_mw[ues] - wanted_mw)).astype(np.float32)
