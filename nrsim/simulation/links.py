"""Each UE's link as it physically is: the beams that its two ends point, and what comes of them."""

from math import log10

import numpy as np
import simpy

from nrsim.link.slots import NO_BEAM
from nrsim.ran.clock import Phase, Tick
from nrsim.ran.l1_filter import L1Filter
from nrsim.ran.rx_beams import RxBeams
from nrsim.scenario.scenario import Scenario
from nrsim.scenario.settings import GnbSettings
from nrsim.simulation.world import World


class Links:
    """Implements the entities' Physics. `truth_dbm` [ue, Set A] is the error-free L1-RSRP of the latest occasion."""

    def __init__(self, env: simpy.Environment, scenario: Scenario, world: World, rx_beams: RxBeams) -> None:
        self._env, self._scenario, self._world = env, scenario, world
        self._learnt = rx_beams if scenario.measurement.rx_beam == "learnt" else None
        self._ues, self._set_a = np.arange(scenario.ues), range(scenario.gnb.set_a)
        self._filter = L1Filter(scenario, len(self._set_a), scenario.ue.rx_beams)
        self.truth_dbm = np.full((scenario.ues, len(self._set_a)), np.nan, np.float32)
        self._best_rx = np.zeros(self.truth_dbm.shape, int)
        self._tx_beam, self._ue_beam = np.full((2, scenario.ues), NO_BEAM)
        self._rx_beam, self._due = np.zeros(scenario.ues, int), False
        self._noise_mw = 10 ** (scenario.ue_noise_dbm / 10)
        self._latest_mw: np.ndarray | None = None

    def observe(self, occasion: int) -> None:
        """Bring the truth up to this occasion."""
        self._latest_mw = self.received_mw(self._ues, self._set_a)
        wanted = np.ones(self.truth_dbm.shape, bool)
        self.truth_dbm, self._best_rx = self._filter.update(occasion, self._ues, wanted, self._latest_mw)
        self.steer_receivers()

    def received_mw(self, ues: np.ndarray, resources: range) -> np.ndarray:
        return self._world.received_mw(int(self._env.now), ues, resources)

    def cell_levels_mw(self) -> np.ndarray:
        return self._world.cell_levels_mw(int(self._env.now))

    def tracked_snr_db(self, ues: np.ndarray) -> np.ndarray:
        self._latest_mw = self.received_mw(self._ues, self._set_a)
        power_mw = self._latest_mw[ues, self._rx_for(ues, self._ue_beam[ues]), self._tx_beam[ues]]
        return 10 * np.log10(np.maximum(power_mw, 1e-30) / self._noise_mw)

    def control_snr_db(self, ue: int, beam: int | None) -> float:
        if self._latest_mw is None:
            return np.inf
        if beam is not None:
            power_mw = self._latest_mw[ue, self._rx_for(np.array(ue), np.array(beam)), beam]
        elif self._tx_beam[ue] == NO_BEAM:  # between cells, it is still in random access
            power_mw = self._latest_mw[ue].max()
        else:
            power_mw = self._latest_mw[ue, self._rx_beam[ue], self._tx_beam[ue]]
        return 10 * log10(max(float(power_mw), 1e-30) / self._noise_mw)

    def occupy(self, cell: int, symbols: int) -> None:
        if self._world.data_plane is not None and self._scenario.link.count_rs:
            self._world.data_plane.occupy(int(self._env.now), cell, symbols)

    def point(self, ue: int, beam: int | None, at_gnb: bool) -> None:
        (self._tx_beam if at_gnb else self._ue_beam)[ue] = NO_BEAM if beam is None else beam
        self.steer_receivers()

    def steer_receivers(self) -> None:
        if not self._due:  # once, at the end of this slot
            self._due = True
            Tick(self._env, self._env.now, Phase.OBSERVE).callbacks.append(self._steer)

    def set_antenna(self, cell: int, gnb: GnbSettings) -> None:
        self._world.set_antenna(int(self._env.now), cell, gnb)

    def set_serving_cell(self, ue: int, cell: int) -> None:
        self._world.set_serving_cell(int(self._env.now), ue, cell)
        self._filter.forget(ue)

    def _rx_for(self, ues: np.ndarray, beams: np.ndarray) -> np.ndarray:
        return self._best_rx[ues, beams] if self._learnt is None else self._learnt.for_beams(ues, beams)

    def _steer(self, _: simpy.Event) -> None:
        self._due, self._rx_beam = False, self._rx_for(self._ues, self._ue_beam)
        if self._world.data_plane is not None:
            tx_beam = np.where(self._ue_beam == NO_BEAM, NO_BEAM, self._tx_beam)
            self._world.data_plane.set_beams(int(self._env.now), tx_beam, self._rx_beam)
