"""Each UE's link as it physically is: the beams that its two ends point, and what comes of them."""

import numpy as np
import simpy

from nrsim.channel.blockers import PlacedBlocker
from nrsim.link.slots import NO_BEAM
from nrsim.ran.clock import Phase, Tick
from nrsim.ran.receiver.l1_filter import L1Filter, to_dbm
from nrsim.ran.receiver.rx_beams import RxBeams
from nrsim.ran.receiver.stays import Stays
from nrsim.scenario.scenario import Scenario
from nrsim.scenario.settings import GnbSettings
from nrsim.simulation.control_channel import ControlChannel
from nrsim.simulation.noise import Noise
from nrsim.simulation.service import BestBeams, Service
from nrsim.simulation.world import World


class Links:
    """Implements the entities' Physics.

    `truth_dbm` [ue, Set A] is the error-free L1-RSRP of the latest occasion, and `best_rx` the Rx beam that gives it.
    `service` judges the beams in use, if there is one. The links of the `genie_ues` are always on their best pair,
    whatever their entities ask for.
    """

    def __init__(
        self,
        env: simpy.Environment,
        scenario: Scenario,
        world: World,
        rx_beams: RxBeams,
        best: BestBeams,
        service: Service | None,
        genie_ues: np.ndarray,
    ) -> None:
        self._env = env
        self._scenario = scenario
        self._world = world
        self._rx_beams = rx_beams
        self._learnt = scenario.measurement.rx_beam == "learnt"
        self._ues = np.arange(scenario.ues)
        self._set_a = range(scenario.gnb.set_a)
        self._stays = Stays(scenario, world.channel.serving_cell)  # its own, so that no link failure resets the truth
        self._filter = L1Filter(scenario, len(self._set_a), scenario.ue.rx_beams, self._stays)
        self._noise = Noise(scenario, world)
        self.truth_dbm = np.full((scenario.ues, len(self._set_a)), np.nan, np.float32)
        self.best_rx = np.zeros(self.truth_dbm.shape, int)
        self._tx_beam, self._ue_beam = np.full((2, scenario.ues), NO_BEAM)
        self._rx_beam = np.zeros(scenario.ues, int)
        self._control = ControlChannel(scenario)
        self._due = False
        self._sampled_slot = -1.0
        self._best = best
        self._service = service
        self._genie_ues = genie_ues
        self._genie_rx = np.full(scenario.ues, -1)
        self._changed = np.zeros(scenario.ues, bool)  # whose channel was changed in this slot

    def observe(self, occasion: int) -> None:
        """Bring the truth up to this occasion."""
        wanted = np.ones(self.truth_dbm.shape, bool)
        self.truth_dbm, self.best_rx = self._filter.update(occasion, self._ues, wanted, self._sample())
        self.steer_receivers()

    def received_mw(self, ues: np.ndarray, resources: range, wanted: np.ndarray | None = None) -> np.ndarray:
        return self._world.received_mw(int(self._env.now), ues, resources, wanted)

    def probed_mw(self, ues: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self._world.probed_mw(int(self._env.now), ues, weights)

    def motion(self) -> tuple[np.ndarray, np.ndarray]:
        return self._world.channel.motion(self._env.now / self._scenario.carrier.slots_per_s)

    def neighbour_cells(self) -> np.ndarray:
        slot = int(self._env.now)
        return self._world.at(slot).neighbour_cells(slot)

    def neighbours_mw(self, ues: np.ndarray, places: np.ndarray) -> np.ndarray:
        slot = int(self._env.now)
        return self._world.at(slot).neighbours_mw(slot, ues, places)

    def swept_neighbours_mw(self) -> np.ndarray:
        slot = int(self._env.now)
        return self._world.at(slot).swept_neighbours_mw(slot)

    def noise_mw(self, ues: np.ndarray, cells: np.ndarray | None = None) -> np.ndarray:
        return self._noise.mw(int(self._env.now), ues, cells)

    def tracked_sinr(self, ues: np.ndarray) -> np.ndarray:
        self._sample()
        return self._control.sinr(ues, self._rx_in_use(ues), self._tx_beam[ues])

    def control_sinr_db(self, ue: int, cell: int, beam: int | None, uplink: bool) -> float:
        if beam is None:
            return self._control.in_use_db(ue, uplink)
        if cell != self._world.channel.serving_cell[ue]:
            return float(to_dbm(self._neighbour_mw(ue, cell, beam))) - self._scenario.ue_noise_dbm
        return self._control.access_db(ue, int(self._rx_for(np.array(ue), np.array(beam))), beam, uplink)

    def _neighbour_mw(self, ue: int, cell: int, beam: int) -> np.ndarray:
        """Of the SSB beam that `beam` is part of, on the best Rx beam. It is 0 for a cell that the UE has not found."""
        places = np.flatnonzero(self.neighbour_cells()[ue] == cell)
        return self.neighbours_mw(np.full(len(places), ue), places)[..., self._rx_beams.parent[beam]].max(initial=0)

    def occupy(self, cell: int, symbols: int) -> None:
        if self._world.data_plane is not None and self._scenario.link.count_rs:
            self._world.data_plane.occupy(int(self._env.now), cell, symbols)

    def point(self, ue: int, cell: int, beam: int | None, at_gnb: bool, by_access: bool = False) -> None:
        if self._genie_rx[ue] < 0 and cell == self._world.channel.serving_cell[ue]:
            (self._tx_beam if at_gnb else self._ue_beam)[ue] = NO_BEAM if beam is None else beam
            if at_gnb:
                self._control.is_from_access[ue] = by_access
        self.steer_receivers()

    def steer_receivers(self) -> None:
        if not self._due:  # once, at the end of this slot
            self._due = True
            Tick(self._env, self._env.now, Phase.OBSERVE).callbacks.append(self._steer)

    def set_antenna(self, cell: int, gnb: GnbSettings) -> None:
        self._world.set_antenna(int(self._env.now), cell, gnb)
        self._note_change(np.flatnonzero(self._world.channel.serving_cell == cell))

    def set_serving_cells(self, ues: np.ndarray, cells: np.ndarray) -> None:
        self._world.set_serving_cells(int(self._env.now), ues, cells)
        self._stays.begin(ues, cells)
        self._tx_beam[ues[self._genie_rx[ues] < 0]] = NO_BEAM
        if self._env.now % self._scenario.period_slots or self._sampled_slot == self._env.now:
            # Until the next occasion, the truth of their last cell would say nothing of their beams.
            self._control.power_mw[ues] = self.received_mw(ues, self._control.resources)
            self._control.noise_mw[ues] = self.noise_mw(ues)
            power_mw = self._control.power_mw[ues, :, : len(self._set_a)]
            self.truth_dbm = self.truth_dbm.copy()
            self.truth_dbm[ues] = to_dbm(power_mw.max(axis=1))
            self.best_rx[ues] = power_mw.argmax(axis=1)
        self._note_change(ues)

    def set_blocker(self, blocker: PlacedBlocker, present: bool) -> None:
        self._world.set_blocker(int(self._env.now), blocker, present)
        self._note_change(np.array([blocker.ue]))

    def set_speed(self, ues: np.ndarray, speed_kmph: float) -> None:
        self._world.set_speed(max(int(self._env.now), 0), ues, speed_kmph)
        self._best.end_slot = 0  # the geometry starts afresh for every UE
        self.steer_receivers()

    def _note_change(self, ues: np.ndarray) -> None:
        self._changed[ues] = True
        self.steer_receivers()

    def _sample(self) -> np.ndarray:
        """Set A for every UE, now. Control messages meet this channel until the next sample."""
        if self._sampled_slot != self._env.now:
            self._control.power_mw = self.received_mw(self._ues, self._control.resources)
            self._control.noise_mw = self.noise_mw(self._ues)
            self._sampled_slot = self._env.now
        self._update_control()
        return self._control.power_mw[..., : len(self._set_a)]

    def _update_control(self) -> None:
        if self._scenario.signalling.loss_by_snr and self._sampled_slot >= 0:
            self._control.use_pairs(self._rx_beam, self._tx_beam)

    def _rx_for(self, ues: np.ndarray, beams: np.ndarray) -> np.ndarray:
        return self._rx_beams.for_beams(ues, beams) if self._learnt else self.best_rx[ues, beams]

    def _rx_in_use(self, ues: np.ndarray) -> np.ndarray:
        beams = self._ue_beam[ues]
        predicted = self._rx_beams.predicted
        rx_beam = self._rx_for(ues, beams)
        if predicted is not None:
            rx_beam = np.where(predicted[ues, beams] < 0, rx_beam, predicted[ues, beams])
        return np.where(self._genie_rx[ues] < 0, rx_beam, self._genie_rx[ues]) if len(self._genie_ues) else rx_beam

    def _steer(self, _: simpy.Event) -> None:
        self._due = False
        slot = int(self._env.now)
        if slot < 0:
            return
        if self._service is not None:
            self._follow_best_beams(slot)
        self._rx_beam = self._rx_in_use(self._ues)
        self._update_control()
        tx_beam = np.where(self._ue_beam == NO_BEAM, NO_BEAM, self._tx_beam)
        if self._service is not None:
            noise_mw = self._control.noise_mw[self._ues, self._rx_beam]
            self._service.serve(slot, self._world.channel.serving_cell, tx_beam, self._rx_beam, noise_mw)
        if self._world.data_plane is not None:
            self._world.data_plane.set_beams(slot, tx_beam, self._rx_beam)

    def _follow_best_beams(self, slot: int) -> None:
        if slot >= self._best.end_slot:
            self._best.start_span(slot)
            Tick(self._env, self._best.end_slot, Phase.TIMER).callbacks.append(lambda _: self.steer_receivers())
        elif self._changed.any():
            self._best.renew(slot, np.flatnonzero(self._changed))
        self._changed[:] = False
        if len(ues := self._genie_ues):
            self._genie_rx[ues] = self._best.rx_beam[ues]
            self._tx_beam[ues] = self._ue_beam[ues] = self._best.tx_beam[ues]
