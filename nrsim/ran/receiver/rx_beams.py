"""What each UE has learnt from SSB bursts and P3 about which Rx beam to use."""

import numpy as np

from nrsim.antenna.codebook import parent_ssb
from nrsim.ran.receiver.stays import Stays
from nrsim.scenario.scenario import Scenario


class RxBeams:
    """A narrow beam is received with its parent SSB's best Rx beam, unless the last P3 was on a beam of that SSB.

    Attributes:
        stays: the UEs' cells.
        ssb_dbm: [ue, cell, Rx beam, SSB beam], the latest sample of each pair; -inf where it was not detected.
        known: [ue, cell], whether it has samples of that cell. The cells count as in `stays.place`.
        has_power: [ue, SSB beam] of its own cell, in the latest burst.
        limit_dbm: [ue], the weakest SSB of its own cell that it could detect, as a mean over its Rx beams.
        learnt: [ue, SSB beam], the best Rx beam for each of its own cell's.
        predicted: [ue, Set A], the Rx beam that a scheme wants data on, or else -1. None until any does.
    """

    def __init__(self, scenario: Scenario, stays: Stays) -> None:
        self.parent = parent_ssb(scenario.gnb)
        self.stays = stays
        shape = (scenario.ues, stays.places, scenario.ue.rx_beams, scenario.gnb.ssb_beams)
        self.ssb_dbm = np.full(shape, -np.inf, np.float32)
        self.known = np.zeros(shape[:2], bool)
        self.has_power = np.ones((scenario.ues, scenario.gnb.ssb_beams), bool)
        self.limit_dbm = np.full(scenario.ues, scenario.ue_noise_dbm)
        self.learnt = np.zeros(self.has_power.shape, int)
        self.predicted: np.ndarray | None = None
        self._refined_ssb, self._refined_rx, self._bursts_left = np.full((3, scenario.ues), -1)

    def enter(self, ue: int, cell: int) -> None:
        """It keeps what it has measured of this cell's SSB, but nothing that it learnt on its last cell's CSI-RS."""
        is_another = cell != self.stays.cell[ue]
        self.stays.begin(ue, cell)
        if is_another and self.stays.places == 1:
            self.known[ue] = False
        self.has_power[ue] = True
        self._refined_ssb[ue] = -1
        self.drop_predictions(ue)
        self.learn(np.array([ue]))

    def knows_own_cell(self, ues: int | np.ndarray) -> np.ndarray:
        return self.known[ues, self.stays.place[ues]]

    def own_dbm(self, ues: int | np.ndarray) -> np.ndarray:
        """[ue, Rx beam, SSB beam] of each UE's own cell."""
        return self.ssb_dbm[ues, self.stays.place[ues]]

    def best_ssb_dbm(self, ues: int | np.ndarray) -> np.ndarray:
        """[ue, SSB beam] of each UE's own cell, on the best Rx beam; -inf where not detected."""
        return np.where(self.has_power[ues], self.own_dbm(ues).max(axis=-2), -np.inf)

    def best_of_cells(self, ues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The L1-RSRP [ue, cell] of each cell's best beam pair, NaN where it is not measured; and its SSB beam."""
        rows, places = np.nonzero(self.known[ues])
        by_beam_dbm = self.ssb_dbm[ues[rows], places].max(axis=1)
        best_dbm = np.full((len(ues), self.stays.places), np.nan)
        best_beam = np.zeros(best_dbm.shape, int)
        best_dbm[rows, places] = by_beam_dbm.max(axis=1)
        best_beam[rows, places] = by_beam_dbm.argmax(axis=1)
        return best_dbm, best_beam

    def cell_levels(self, ues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `best_of_cells`, but an undetected neighbour is NaN, and an undetected serving cell is at `limit_dbm`."""
        best_dbm, best_beam = self.best_of_cells(ues)
        best_dbm[best_dbm == -np.inf] = np.nan
        own = np.arange(len(ues)), self.stays.place[ues]
        best_dbm[own] = np.where(np.isnan(best_dbm[own]), self.limit_dbm[ues], best_dbm[own])
        return best_dbm, best_beam

    def learn(self, ues: np.ndarray) -> None:
        """After new samples. An SSB beam that is not detected takes the Rx beam of the best one."""
        own_dbm = self.own_dbm(ues)
        for_cell = self.for_cell(ues)
        self.learnt[ues] = np.where(own_dbm.max(axis=1) > -np.inf, own_dbm.argmax(axis=1), for_cell[:, None])

    def for_beams(self, ues: np.ndarray, beams: np.ndarray) -> np.ndarray:
        """The Rx beam for each Set A beam; `ues` and `beams` broadcast together."""
        parents = self.parent[beams]
        return np.where(self._refined_ssb[ues] == parents, self._refined_rx[ues], self.learnt[ues, parents])

    def for_set_a(self, ues: np.ndarray) -> np.ndarray:
        """[ue, Set A]: the same for every beam, at less cost."""
        learnt = self.learnt[ues][:, self.parent]
        return np.where(self._refined_ssb[ues, None] == self.parent, self._refined_rx[ues, None], learnt)

    def for_cell(self, ues: np.ndarray) -> np.ndarray:
        """[ue]: the Rx beam of the best SSB beam, for a CSI-RS that has no parent."""
        return self.own_dbm(ues).max(axis=2).argmax(axis=1)

    def predict(self, ue: int, beams: int | slice, rx_beams: int | np.ndarray) -> None:
        if self.predicted is None:
            self.predicted = np.full((len(self.known), len(self.parent)), -1)
        self.predicted[ue, beams] = rx_beams

    def drop_predictions(self, ue: int) -> None:
        if self.predicted is not None:
            self.predicted[ue] = -1

    def refine(self, ues: np.ndarray, tx_beams: np.ndarray, rx_beams: np.ndarray) -> None:
        self._refined_ssb[ues] = self.parent[tx_beams]
        self._refined_rx[ues] = rx_beams
        self._bursts_left[ues] = self.ssb_dbm.shape[2]

    def age(self, ues: np.ndarray) -> None:
        """A burst has passed. Once every Rx beam has had one, they know better than the last P3."""
        self._bursts_left[ues] -= 1
        self._refined_ssb[self._bursts_left <= 0] = -1

    def distrust(self, ue: int, beam: int) -> None:
        """Forget what was learnt on the Rx beam that this beam is received with."""
        self.own_dbm(ue)[self.for_beams(np.array(ue), np.array(beam))] = -np.inf
        self._refined_ssb[ue] = -1
        self.drop_predictions(ue)
        self.learn(np.array([ue]))
