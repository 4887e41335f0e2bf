"""Blockage model A (TR 38.901 7.6.4.1). It takes power from whole clusters."""

import numpy as np
from scipy.special import ndtr

from nrsim.channel.blockers import apart_deg
from nrsim.channel.fields import NormalField, plane_waves
from nrsim.channel.mobility import Mobility
from nrsim.channel.paths import SPEED_OF_LIGHT_MPS
from nrsim.channel.terminals import Terminals
from nrsim.scenario.scenario import Scenario
from nrsim.streams import Streams

# Table 7.6.4.1-1, in the UE's frame: azimuth, its span, zenith, its span.
_BODY_DEG = {"portrait": (260, 120, 100, 80), "landscape": (40, 160, 110, 75)}
_BODY_LOSS_DB = 30


def knife_edge_loss_db(off_deg: np.ndarray, span_deg: np.ndarray, wavelengths: float) -> np.ndarray:
    """Eq. 7.6-22 for a blocker that many `wavelengths` away. Both arrays are [(azimuth, zenith), ...]."""
    within = (np.abs(off_deg) < span_deg).all(axis=0)
    # Each edge counts positive when the path lies on the blocker's side of it, as in Table 7.6.4.1-3.
    edges = np.radians([span_deg / 2 - off_deg * within, span_deg / 2 + off_deg * within])
    terms = np.arctan(np.sign(edges) * np.pi / 2 * np.sqrt(np.pi * wavelengths * (1 / np.cos(edges) - 1))) / np.pi
    return -20 * np.log10(1 - terms.sum(axis=0).prod(axis=0) * within)


class Blockage:
    """A UE's blockers are the same towards every site."""

    def __init__(self, scenario: Scenario, ues: Terminals, mobility: Mobility, streams: Streams) -> None:
        settings = scenario.channel
        office = scenario.channel.model == "InH"
        self._mobility = mobility
        self._body_deg = _BODY_DEG.get(settings.self_blocking)
        self._count = settings.blockers
        if self._count:
            # Tables 7.6.4.1-2 and -4. The centres are phases, whose waves also run in time (eq. 7.6-28).
            rng = streams.get("blockers")
            self._wavelengths = (2 if office else 10) * scenario.carrier.frequency_ghz * 1e9 / SPEED_OF_LIGHT_MPS
            self._per_m = np.where(ues.indoor | office, 1 / 5, 1 / 10)
            self._waves = plane_waves(rng, 1, self._count).astype(float)
            self._drift = rng.standard_cauchy(self._count) / (2 * np.pi) * settings.blocker_speed_kmph / 3.6
            sizes = ndtr(NormalField([rng], np.full((2, self._count), 5 if office else 10)).at(ues.xy_m))
            least, most = np.array([[15, 5], [45, 15]] if office else [[5, 5], [15, 5]])[..., None]
            self._span_deg = (least + (most - least) * sizes).swapaxes(0, 1)  # [(azimuth, zenith), ue, blocker]

    def centres_deg(self, ues: np.ndarray, time_s: float) -> np.ndarray:
        """[ue, blocker]: azimuths of the blockers of model A."""
        x, y = self._mobility.position_m(time_s)[ues].T[..., None]
        moved = x * self._waves[0] + y * self._waves[1] + time_s * self._drift
        return 360 * (moved * self._per_m[ues, None] + self._waves[2])

    def loss_db(self, ues: np.ndarray, time_s: float, aoa_deg: np.ndarray, zoa_deg: np.ndarray) -> np.ndarray:
        """[link, cluster], from the clusters' global angles of arrival."""
        loss_db = np.zeros(aoa_deg.shape)
        zoa_deg = np.abs(apart_deg(zoa_deg, 0))
        if self._body_deg:
            azimuth, width, zenith, height = self._body_deg
            off_deg = apart_deg(aoa_deg, azimuth + self._mobility.bearing_deg(time_s)[ues, None])
            loss_db += _BODY_LOSS_DB * ((np.abs(off_deg) < width / 2) & (np.abs(zoa_deg - zenith) < height / 2))
        if self._count:
            sideways = apart_deg(aoa_deg[..., None], self.centres_deg(ues, time_s)[:, None])
            off_deg = np.array(np.broadcast_arrays(sideways, zoa_deg[..., None] - 90))
            loss_db += knife_edge_loss_db(off_deg, self._span_deg[:, ues, None], self._wavelengths).sum(axis=-1)
        return loss_db
