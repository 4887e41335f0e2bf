"""The channel that control messages and link monitoring meet: each UE's serving link as it was last sampled."""

from typing import Any

import numpy as np

from nrsim.antenna.codebook import parent_ssb
from nrsim.link.slots import NO_BEAM
from nrsim.ran.receiver.l1_filter import to_dbm
from nrsim.scenario.scenario import Scenario


class ControlChannel:
    """Random access gives an SSB beam, whose middle beam may have a null at the UE. So control then takes the better.

    Attributes:
        resources: those that a sample holds.
        power_mw: [ue, Rx beam, resource].
        noise_mw: [ue, Rx beam], with interference.
        is_from_access: [ue], whether the gNB's beam is one that random access gave.
    """

    def __init__(self, scenario: Scenario) -> None:
        self._set_a = scenario.gnb.set_a
        self._thermal_dbm = scenario.ue_noise_dbm
        self._ues = np.arange(scenario.ues)
        # Where no UE tracks SSB, none uses random access, and a beam stands for itself.
        self._wide = self._set_a + parent_ssb(scenario.gnb) if scenario.tracks_ssb else np.arange(self._set_a)
        self.resources = range(scenario.gnb.resources if scenario.tracks_ssb else self._set_a)
        self.power_mw = np.zeros((scenario.ues, scenario.ue.rx_beams, len(self.resources)), np.float32)
        self.noise_mw = np.ones((scenario.ues, scenario.ue.rx_beams), np.float32)
        self.is_from_access = np.zeros(scenario.ues, bool)
        # Of the pairs in use. Before the first sample, no message is lost.
        self._uplink_db = self._downlink_db = [np.inf] * scenario.ues

    def use_pairs(self, rx_beams: np.ndarray, tx_beams: np.ndarray) -> None:
        """Each [ue]. A UE that is still in random access has its best pair."""
        rx_beams = rx_beams.copy()
        tx_beams = tx_beams.copy()
        if len(arriving := np.flatnonzero(tx_beams == NO_BEAM)):
            best_pairs = self.power_mw[arriving, :, : self._set_a].reshape(len(arriving), -1).argmax(axis=1)
            rx_beams[arriving], tx_beams[arriving] = np.divmod(best_pairs, self._set_a)
        power_dbm = to_dbm(self._pair_mw(self._ues, rx_beams, tx_beams, self.is_from_access))
        self._uplink_db = (power_dbm - self._thermal_dbm).tolist()
        self._downlink_db = (power_dbm - to_dbm(self.noise_mw[self._ues, rx_beams])).tolist()

    def in_use_db(self, ue: int, uplink: bool) -> float:
        """The downlink's SINR, or for the uplink its SNR."""
        return (self._uplink_db if uplink else self._downlink_db)[ue]

    def access_db(self, ue: int, rx_beam: int, tx_beam: int, uplink: bool) -> float:
        """The same on a pair that random access tries."""
        noise_dbm = self._thermal_dbm if uplink else to_dbm(self.noise_mw[ue, rx_beam])
        return float(to_dbm(self._pair_mw(ue, rx_beam, tx_beam, True)) - noise_dbm)

    def sinr(self, ues: np.ndarray, rx_beams: np.ndarray, tx_beams: np.ndarray) -> np.ndarray:
        """[ue], linear."""
        return self._pair_mw(ues, rx_beams, tx_beams, self.is_from_access[ues]) / self.noise_mw[ues, rx_beams]

    def _pair_mw(self, ues: Any, rx_beams: Any, tx_beams: Any, is_from_access: Any) -> np.ndarray:
        wide_mw = self.power_mw[ues, rx_beams, self._wide[tx_beams]]
        return np.maximum(self.power_mw[ues, rx_beams, tx_beams], wide_mw * is_from_access)
