"""Steps 4 to 7 of TR 38.901 7.5: large-scale parameters, and the delay, power and angles of each cluster."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from nrsim.channel.fields import NormalField
from nrsim.channel.tr38901.environments import Geometry, UrbanMacro
from nrsim.channel.tr38901.parameters import ASA, ASD, DS, SF, ZSA, ZSD, K, Parameters

# Tables 7.5-2 and 7.5-4, by number of clusters: (azimuth, zenith).
_ANGLE_SCALING = {12: (1.146, 1.104), 15: (1.211, 1.1088), 19: (1.273, 1.184), 20: (1.289, 1.178)}
_WEAKEST_CLUSTER_DB = -25


@dataclass(frozen=True, eq=False)
class LargeScale:
    """Step 4, per link. Angle spreads are [link, (AOD, ZOD, AOA, ZOA)], the order used throughout."""

    shadowing_db: np.ndarray  # positive for more power
    k_db: np.ndarray
    delay_spread_s: np.ndarray
    angle_spread_deg: np.ndarray


@dataclass(frozen=True, eq=False)
class Clusters:
    """Clusters [link, cluster] in order of delay. Powers are shares of the link's; a removed cluster has none."""

    delay_s: np.ndarray
    power: np.ndarray
    los_power: np.ndarray  # [link]
    angles_deg: np.ndarray  # [link, 4, cluster]
    ray_spread_deg: np.ndarray  # [link, 4]


class ClusterModel:
    """One site's clusters in one propagation state, as functions of the UE's position (7.6.3.1)."""

    def __init__(self, environment: UrbanMacro, table: Parameters, los: bool, rng: np.random.Generator) -> None:
        self._environment, self._table, self._los = environment, table, los
        self._mixing = np.linalg.cholesky(table.correlation)
        self._lsps = NormalField(rng, table.distance_m)
        self._draws = NormalField(rng, np.full((6, table.clusters), table.cluster_distance_m))
        self._signs = NormalField(rng, np.full((4, table.clusters), table.cluster_distance_m))

    def large_scale(self, links: Geometry) -> LargeScale:
        mixed = (self._lsps.at(links.offset_m)[:, None] * self._mixing).sum(axis=-1)
        lsps = self._table.mean + self._table.std * mixed
        lsps[:, ZSD] += self._environment.log_zsd(links, self._los)
        spreads = np.minimum(10 ** lsps[:, [ASD, ZSD, ASA, ZSA]], [104, 52, 104, 52])
        return LargeScale(lsps[:, SF], lsps[:, K], 10 ** lsps[:, DS], spreads)

    def clusters(self, links: Geometry, lsps: LargeScale) -> Clusters:
        table, draws, k_db = self._table, self._draws.at(links.offset_m), lsps.k_db[:, None]

        # Steps 5 and 6, with delays in units of the delay spread.
        delay = np.sort(-table.delay_scaling * log_ndtr(draws[:, 0]), axis=1)
        delay -= delay[:, :1]
        power = np.exp(-delay * (1 - 1 / table.delay_scaling)) * 10 ** (table.cluster_shadowing_db * draws[:, 1] / 10)
        los_power = self._los / (1 + 10 ** (-k_db / 10))
        power *= (1 - los_power) / power.sum(axis=1, keepdims=True)
        scaling = np.tile(_ANGLE_SCALING[table.clusters], (len(power), 2))
        if self._los:
            delay /= np.polyval([0.000017, 0.0002, -0.0433, 0.7705], k_db)
            scaling[:, ::2] *= np.polyval([0.0001, -0.002, -0.028, 1.1035], k_db)
            scaling[:, 1::2] *= np.polyval([0.0002, -0.0077, 0.0339, 1.3086], k_db)

        # Step 7: a wrapped Gaussian spectrum in azimuth, a Laplacian one in zenith.
        with_los = power + los_power * (np.arange(table.clusters) == 0)
        weakness = -np.log(with_los / with_los.max(axis=1, keepdims=True))
        shape = np.stack([np.sqrt(weakness) * 2 / 1.4, weakness] * 2, axis=1) / scaling[..., None]
        signs = np.where(self._signs.at(links.offset_m) > 0, 1, -1)
        angles = lsps.angle_spread_deg[..., None] * (signs * shape + draws[:, 2:] / 7)
        if self._los:
            angles -= angles[..., :1].copy()
        zod_deg = links.zod_deg + self._environment.zod_offset_deg(links, self._los)
        angles += np.stack([links.aod_deg, zod_deg, links.aod_deg + 180, 180 - links.zod_deg], axis=1)[..., None]

        ray_spread = np.tile(
            [table.cluster_asd_deg, 0.0, table.cluster_asa_deg, table.cluster_zsa_deg], (len(power), 1)
        )
        ray_spread[:, 1] = 3 / 8 * 10 ** self._environment.log_zsd(links, self._los)
        power *= power >= power.max(axis=1, keepdims=True) * 10 ** (_WEAKEST_CLUSTER_DB / 10)
        return Clusters(delay * lsps.delay_spread_s[:, None], power, los_power[:, 0], angles, ray_spread)
