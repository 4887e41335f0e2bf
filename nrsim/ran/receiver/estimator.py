"""From the power of a reference signal to a UE's estimate of it: its error, noise and interference, and detection."""

import numpy as np
import simpy

from nrsim.ran.physics import Physics
from nrsim.ran.receiver.l1_filter import NO_POWER_DBM, to_dbm
from nrsim.scenario.scenario import Scenario
from nrsim.streams import Streams

_CSI_RS_PER_PRB = 3
_SSS_ELEMENTS = 127  # TS 38.211 7.4.2.3, whatever the carrier's width


class Estimator:
    """Errors are keyed by purpose and slot, and drawn for every UE and beam, so each scheme meets the same ones.

    Levels are [ue, ...] in dBm, and their `rx_beams` broadcast against them. What is not detected gives -inf.
    """

    def __init__(self, env: simpy.Environment, scenario: Scenario, physics: Physics, streams: Streams) -> None:
        self._env = env
        self._scenario = scenario
        self._settings = scenario.measurement
        self._physics = physics
        self._streams = streams

    def of_csi_rs(self, purpose: str, ues: np.ndarray, rsrp_dbm: np.ndarray, rx_beams: np.ndarray) -> np.ndarray:
        elements = _CSI_RS_PER_PRB * self._scenario.carrier.prbs
        return self._estimate(rsrp_dbm, self._draws(purpose, rsrp_dbm, ues), self._noise_dbm(ues, rx_beams), elements)

    def of_ssb(self, purpose: str, ues: np.ndarray, rsrp_dbm: np.ndarray, rx_beams: np.ndarray) -> np.ndarray:
        draws = self._draws(purpose, rsrp_dbm, ues)
        return self._estimate(rsrp_dbm, draws, self._noise_dbm(ues, rx_beams), _SSS_ELEMENTS)

    def of_neighbours(
        self, purpose: str, ues: np.ndarray, places: np.ndarray, rsrp_dbm: np.ndarray, rx_beams: np.ndarray
    ) -> np.ndarray:
        """The same for SSB [link, ...] from other cells, each given by its UE and its place among those found."""
        found = self._physics.neighbour_cells()
        draws = self._draws(purpose, rsrp_dbm, ues * found.shape[1] + places, found.size)
        return self._estimate(rsrp_dbm, draws, self._noise_dbm(ues, rx_beams, found[ues, places]), _SSS_ELEMENTS)

    def limit_dbm(self, ues: np.ndarray) -> np.ndarray:
        """[ue]: the weakest signal of its own cell that it could detect, as a mean over its Rx beams."""
        noise_dbm = self._noise_dbm(ues, np.arange(self._scenario.ue.rx_beams)[None])
        return np.atleast_2d(noise_dbm).mean(axis=1) + self._settings.detection_db * self._settings.thermal_noise

    def _draws(self, purpose: str, like: np.ndarray, rows: np.ndarray, count: int | None = None) -> np.ndarray | None:
        """Two for each level, in these `rows` of so many, which are by default the UEs."""
        if not self._settings.error_db and not self._settings.thermal_noise:
            return None
        rng = self._streams.get(f"error {purpose}", int(self._env.now))
        return rng.standard_normal((2, count or self._scenario.ues, *like.shape[1:]), np.float32)[:, rows]

    def _noise_dbm(self, ues: np.ndarray, rx_beams: np.ndarray, cells: np.ndarray | None = None) -> np.ndarray:
        if not (self._settings.thermal_noise and self._scenario.hears_interference):
            return np.array(self._scenario.ue_noise_dbm, np.float32)
        noise_dbm = to_dbm(self._physics.noise_mw(ues, cells))
        return noise_dbm[np.arange(len(ues)).reshape(-1, *[1] * (rx_beams.ndim - 1)), rx_beams]

    def _estimate(
        self, rsrp_dbm: np.ndarray, draws: np.ndarray | None, noise_dbm: np.ndarray, elements: int
    ) -> np.ndarray:
        is_missed = rsrp_dbm <= NO_POWER_DBM
        estimate_dbm = rsrp_dbm
        if draws is not None:
            estimate_dbm = rsrp_dbm + draws[0] * np.float32(self._settings.error_db / 1.96)
        if draws is not None and self._settings.thermal_noise:
            is_missed |= rsrp_dbm < noise_dbm + np.float32(self._settings.detection_db)
            # The spread of a power estimate from that many resource elements, in units of the noise.
            sinr = np.exp((estimate_dbm - noise_dbm) * np.float32(np.log(10) / 10))
            spread = np.sqrt((2 * sinr + 1) / elements)
            estimate_dbm = to_dbm(np.abs(sinr + spread * draws[1])) + noise_dbm
        return np.where(is_missed, -np.inf, estimate_dbm)
