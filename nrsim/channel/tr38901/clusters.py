"""Steps 4 to 7 of TR 38.901 7.5: large-scale parameters, and the delay, power and angles of each cluster.

Angles come in the order AOD, ZOD, AOA, ZOA throughout.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr

from nrsim.channel.fields import NormalField
from nrsim.channel.paths import SPEED_OF_LIGHT_MPS
from nrsim.channel.tr38901.environments import Environment, Geometry
from nrsim.channel.tr38901.parameters import ASA, ASD, DS, SF, ZSA, ZSD, K, Parameters

# Tables 7.5-2 and 7.5-4, by number of clusters: (azimuth, zenith).
_ANGLE_SCALING = {12: (1.146, 1.104), 15: (1.211, 1.1088), 19: (1.273, 1.184), 20: (1.289, 1.178)}
_SPREADS = [ASD, ZSD, ASA, ZSA]


@dataclass(frozen=True, eq=False)
class LargeScale:
    """Step 4, per link. `mean` and `std` [link, LSP] are those of the link's own distribution."""

    shadowing_db: np.ndarray  # positive for more power
    k_db: np.ndarray
    delay_spread_s: np.ndarray
    angle_spread_deg: np.ndarray  # [link, 4]
    mean: np.ndarray
    std: np.ndarray


@dataclass(frozen=True, eq=False)
class Clusters:
    """[link, cluster]. `power` and `los_power` [link] sum to 1."""

    delay_s: np.ndarray
    first_delay_s: np.ndarray  # [link]: what was subtracted from the delays, the τ_Δ of 7.6.1
    power: np.ndarray
    los_power: np.ndarray
    angles_deg: np.ndarray  # [link, 4, cluster]
    ray_spread_deg: np.ndarray  # [link, 4]


class ClusterModel:
    """Clusters in one propagation state, `los`, `nlos` or `o2i`, as functions of the UE's position (7.6.3.1).

    `sight` [link] runs from 0 for NLOS to 1 for LOS. It tells an indoor link the state of its outdoor part.
    """

    def __init__(
        self, environment: Environment, tables: dict[str, Parameters], state: str, sites: Sequence[np.random.Generator]
    ) -> None:
        self._environment = environment
        self._tables = tables
        self._state = state
        self.table = tables[state]
        self._los = state == "los"
        self._mixing = np.linalg.cholesky(self.table.correlation)
        self._lsps = NormalField(sites, self.table.distance_m)
        self._draws = NormalField(sites, np.repeat(self._draw_distances_m(), self.table.clusters).reshape(6, -1))
        self._signs = NormalField(sites, np.full((4, self.table.clusters), self.table.cluster_distance_m))

    def large_scale(self, links: Geometry, sight: np.ndarray) -> LargeScale:
        mean, std = (np.tile(row, (len(sight), 1)) for row in (self.table.mean, self.table.std))
        los_zsd, nlos_zsd = self._environment.log_zsd(links)
        mean[:, ZSD] += sight * los_zsd + (1 - sight) * nlos_zsd
        std[:, ZSD] = sight * self._tables["los"].std[ZSD] + (1 - sight) * self._tables["nlos"].std[ZSD]
        lsps = mean + std * (self._lsps.at(links.field_xy_m, links.site)[:, None] * self._mixing).sum(axis=-1)
        spreads = np.minimum(10 ** lsps[:, _SPREADS], [104, 52, 104, 52])
        return LargeScale(lsps[:, SF], lsps[:, K], 10 ** lsps[:, DS], spreads, mean, std)

    def signs(self, links: Geometry) -> np.ndarray:
        """[link, 4, cluster]: the side of the LOS direction that each cluster lies on."""
        return np.where(self._signs.at(links.field_xy_m, links.site) > 0, 1, -1)

    def clusters(self, links: Geometry, sight: np.ndarray, lsps: LargeScale, signs: np.ndarray) -> Clusters:
        table = self.table
        draws = self._draws.at(links.field_xy_m, links.site)
        los_power = self._los / (1 + 10 ** (-lsps.k_db[:, None] / 10))
        shadowing = 10 ** (table.cluster_shadowing_db * draws[:, 1] / 10)
        delay_s, power, angles = self._scatter(lsps, draws, shadowing, signs, los_power)

        zod_deg = links.zod_deg + (1 - sight) * self._environment.nlos_zod_offset_deg(links)
        zoa_deg = np.full(len(sight), 90) if self._state == "o2i" else 180 - links.zod_deg
        angles += np.stack([links.aod_deg, zod_deg, links.aod_deg + 180, zoa_deg], axis=1)[..., None]
        ray_spread = np.tile(
            [table.cluster_asd_deg, 0.0, table.cluster_asa_deg, table.cluster_zsa_deg], (len(sight), 1)
        )
        ray_spread[:, 1] = 3 / 8 * 10 ** lsps.mean[:, ZSD]
        first_s = delay_s.min(axis=1)
        return Clusters(delay_s - first_s[:, None], first_s, power, los_power[:, 0], angles, ray_spread)

    def _draw_distances_m(self) -> list[float]:
        """Correlation distances of a cluster's delay, its shadowing and its four angles."""
        return [self.table.cluster_distance_m] * 6

    def _scatter(
        self, lsps: LargeScale, draws: np.ndarray, shadowing: np.ndarray, signs: np.ndarray, los_power: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Steps 5 to 7: delays, powers, and angles from the LOS direction."""
        table = self.table
        k_db = lsps.k_db[:, None]
        delay = -table.delay_scaling * log_ndtr(draws[:, 0])  # in delay spreads
        if self._los:
            # The earliest cluster is tied to the LOS ray. Sorted, it stays the same one as the UE moves.
            delay = np.sort(delay, axis=1) - delay.min(axis=1, keepdims=True)
        power = np.exp(-delay * (1 - 1 / table.delay_scaling)) * shadowing
        power *= (1 - los_power) / power.sum(axis=1, keepdims=True)
        scaling = np.tile(_ANGLE_SCALING[table.clusters], (len(power), 2))
        if self._los:
            delay /= np.polyval([0.000017, 0.0002, -0.0433, 0.7705], k_db)
            scaling[:, ::2] *= np.polyval([0.0001, -0.002, -0.028, 1.1035], k_db)
            scaling[:, 1::2] *= np.polyval([0.0002, -0.0077, 0.0339, 1.3086], k_db)

        # A wrapped Gaussian spectrum in azimuth, a Laplacian one in zenith.
        with_los = power + los_power * (np.arange(table.clusters) == 0)
        weakness = -np.log(with_los / with_los.max(axis=1, keepdims=True))
        shape = np.stack([np.sqrt(weakness) * 2 / 1.4, weakness] * 2, axis=1) / scaling[..., None]
        angles = lsps.angle_spread_deg[..., None] * (signs * shape + draws[:, 2:] / 7)
        return delay * lsps.delay_spread_s[:, None], power, angles - self._los * angles[..., :1]


class UniformClusterModel(ClusterModel):
    """With the steps 5 to 7 that procedure B of 7.6.3.2 puts in their place: uniform delays and angles."""

    def _draw_distances_m(self) -> list[float]:
        reach_m = 2 * SPEED_OF_LIGHT_MPS * 10 ** (self.table.mean[DS] + self.table.std[DS])
        return [reach_m, self.table.distance_m[SF], reach_m, reach_m, 50, 50]

    def _scatter(
        self, lsps: LargeScale, draws: np.ndarray, shadowing: np.ndarray, signs: np.ndarray, los_power: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        widest = 2 * 10 ** (lsps.mean + lsps.std)
        k = los_power / (1 - los_power)
        delay_s = widest[:, DS, None] * ndtr(draws[:, 0])
        angles = widest[:, _SPREADS, None] * (2 * ndtr(draws[:, 2:]) - 1)
        if self._los:
            delay_s -= delay_s.min(axis=1, keepdims=True)
            delay_s[:, 0] = 0
            angles[..., 0] = 0
        # Eq. 7.6-17.
        decay = delay_s / (lsps.delay_spread_s[:, None] * np.sqrt(1 + k / 2))
        decay += np.sqrt(2 / (1 + k)) * (np.abs(angles) / lsps.angle_spread_deg[..., None]).sum(axis=1)
        power = np.exp(decay.min(axis=1, keepdims=True) - decay) * shadowing
        return delay_s, power * (1 - los_power) / power.sum(axis=1, keepdims=True), angles
