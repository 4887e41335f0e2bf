"""What each UE has learnt from SSB bursts and P3 about which Rx beam to use."""

import numpy as np

from nrsim.antenna.codebook import parent_ssb
from nrsim.nr.reports import NOT_REPORTED_DBM
from nrsim.scenario.scenario import Scenario


class RxBeams:
    """A narrow beam is received with its parent SSB's best Rx beam, unless the last P3 was on a beam of that SSB.

    Attributes:
        ssb_dbm: [ue, Rx beam, SSB beam], the latest sample of each pair.
        detected: [ue, SSB beam], whether it had any power in the latest burst.
        known: [ue], whether it has any for its present cell.
        predicted: [ue, Set A], the Rx beam that a scheme wants data on, or else -1. None until any does.
    """

    def __init__(self, scenario: Scenario) -> None:
        self.parent = parent_ssb(scenario.gnb)
        self.ssb_dbm = np.full(
            (scenario.ues, scenario.ue.rx_beams, scenario.gnb.ssb_beams), NOT_REPORTED_DBM, np.float32
        )
        self.detected = np.zeros((scenario.ues, scenario.gnb.ssb_beams), bool)
        self.known = np.zeros(scenario.ues, bool)
        self.predicted: np.ndarray | None = None
        self._refined_ssb, self._refined_rx, self._bursts_left = np.full((3, scenario.ues), -1)

    def best_ssb_dbm(self, ues: int | np.ndarray) -> np.ndarray:
        """[ue, SSB beam], on the best Rx beam; -inf where not detected."""
        return np.where(self.detected[ues], self.ssb_dbm[ues].max(axis=-2), -np.inf)

    def for_beams(self, ues: np.ndarray, beams: np.ndarray) -> np.ndarray:
        """The Rx beam for each Set A beam; `ues` and `beams` broadcast together."""
        learnt = self.ssb_dbm[ues, :, self.parent[beams]].argmax(axis=-1)
        return np.where(self._refined_ssb[ues] == self.parent[beams], self._refined_rx[ues], learnt)

    def for_set_a(self, ues: np.ndarray) -> np.ndarray:
        """[ue, Set A]: the same for every beam, at less cost."""
        learnt = self.ssb_dbm[ues].argmax(axis=1)[:, self.parent]
        return np.where(self._refined_ssb[ues, None] == self.parent, self._refined_rx[ues, None], learnt)

    def for_cell(self, ues: np.ndarray) -> np.ndarray:
        """[ue]: the Rx beam of the best SSB beam, for a CSI-RS that has no parent."""
        return self.ssb_dbm[ues].max(axis=2).argmax(axis=1)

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
        self._bursts_left[ues] = self.ssb_dbm.shape[1]

    def age(self, ues: np.ndarray) -> None:
        """A burst has passed. Once every Rx beam has had one, they know better than the last P3."""
        self._bursts_left[ues] -= 1
        self._refined_ssb[self._bursts_left <= 0] = -1

    def distrust(self, ue: int, beam: int) -> None:
        """Forget what was learnt on the Rx beam that this beam is received with."""
        self.ssb_dbm[ue, self.for_beams(np.array(ue), np.array(beam))] = NOT_REPORTED_DBM
        self._refined_ssb[ue] = -1
        self.drop_predictions(ue)

    def forget(self, ue: int) -> None:
        self.known[ue] = False
        self._refined_ssb[ue] = -1
        self.drop_predictions(ue)
