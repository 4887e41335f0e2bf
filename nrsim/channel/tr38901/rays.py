"""Steps 7 to 11 of TR 38.901 7.5: from clusters to rays, with their coupling, polarisation and sub-clusters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from nrsim.channel.fields import plane_waves
from nrsim.channel.paths import Paths
from nrsim.channel.tr38901.parameters import Parameters
from nrsim.compiled.functions import phasor
from nrsim.compiled.jit import inlined, kernel

RAYS = 20
# Table 7.5-3, ordered by the sub-clusters of Table 7.5-5 so that the rays of a tap are neighbours.
_OFFSETS = np.outer([0.0447, 0.1413, 0.2492, 0.3715, 2.1551, 0.5129, 0.6797, 1.5195, 0.8844, 1.1481], [1, -1]).ravel()
_SUB_CLUSTER = np.repeat([0, 1, 2], [10, 6, 4])
_SUB_CLUSTER_DELAY = 1.28  # in cluster delay spreads
_DRAWS = 8  # for each ray: four phases, three places in a shuffle, and the XPR
_QUANTILES = 4096


class RayModel(NamedTuple):
    """What the rays of one propagation state share."""

    waves: np.ndarray  # [site, cluster, 3, draw x ray], as `plane_waves` gives them
    cross_polar: np.ndarray  # quantiles of the cross-polar amplitude
    sub_cluster_step_s: float
    first_identity: int

    @classmethod
    def of(cls, table: Parameters, sites: Sequence[np.random.Generator], first_identity: int) -> RayModel:
        waves = np.array([plane_waves(rng, table.cluster_distance_m, table.clusters * _DRAWS * RAYS) for rng in sites])
        by_cluster = np.ascontiguousarray(waves.reshape(len(sites), 3, table.clusters, -1).swapaxes(1, 2))
        xpr_db = table.xpr_mean_db + table.xpr_std_db * ndtri((np.arange(_QUANTILES) + 0.5) / _QUANTILES)
        return cls(by_cluster, 10 ** (-xpr_db / 20), _SUB_CLUSTER_DELAY * table.cluster_ds_s, first_identity)


class Bundles(NamedTuple):
    """The clusters of some links, ready to be opened into rays. A power of 0 leaves a cluster out."""

    rows: np.ndarray  # [link]: where in the Paths
    site: np.ndarray  # [link]
    anchor_m: np.ndarray  # [link, 2]: where the UE was dropped, since the rays' draws stay fixed (7.6.3.1)
    direct: np.ndarray  # [link]: amplitude of the LOS ray
    power: np.ndarray  # [link, cluster]
    split: np.ndarray  # [link, cluster]: the two that have sub-clusters
    delay_s: np.ndarray  # [link, cluster]
    angles_deg: np.ndarray  # [link, 4, cluster]
    ray_spread_deg: np.ndarray  # [link, 4]


@inlined
def _wrapped(angle_deg: float) -> float:
    return angle_deg - 360 * np.rint(angle_deg * (1 / 360))


@inlined
def _aim(paths: Paths, row: int, path: int, aod: float, zod: float, aoa: float, zoa: float) -> None:
    """A zenith beyond a pole is reflected."""
    paths.aod_deg[row, path] = _wrapped(aod)
    paths.zod_deg[row, path] = abs(_wrapped(zod))
    paths.aoa_deg[row, path] = _wrapped(aoa)
    paths.zoa_deg[row, path] = abs(_wrapped(zoa))


@inlined
def _shuffle(uniform: np.ndarray, first: int, split: bool, keys: np.ndarray, places: np.ndarray) -> None:
    """Rank a cluster's rays by their draws from `first` on, within sub-clusters if it is `split`.

    `keys` and `places` are 32 long, so that the count vectorises. A key ends in its ray, so none are equal.
    """
    for ray in range(RAYS):
        keys[ray] = (split * _SUB_CLUSTER[ray] << 27) + (np.int32(uniform[first + ray] * 2**20) << 5) + ray
    places.fill(0)
    for other in range(RAYS):
        key = keys[other]
        for ray in range(len(places)):
            places[ray] += np.int32(key < keys[ray])


@kernel
def add_rays(model: RayModel, links: Bundles, paths: Paths, used: np.ndarray) -> None:
    """Append the LOS ray and then each cluster's rays to `paths`, after the `used` [row] that are there."""
    waves = model.waves
    angles = links.angles_deg
    spread = links.ray_spread_deg
    cos, sin, uniform = np.empty((3, _DRAWS * RAYS), np.float32)
    keys = np.zeros(32, np.int32)
    places = np.empty(32, np.int32)
    offsets = np.empty((3, RAYS))
    for link, row in enumerate(links.rows):
        site = links.site[link]
        path = used[row]
        x = np.float32(links.anchor_m[link, 0])
        y = np.float32(links.anchor_m[link, 1])
        if links.direct[link] != 0:
            _aim(paths, row, path, angles[link, 0, 0], angles[link, 1, 0], angles[link, 2, 0], angles[link, 3, 0])
            paths.amplitude[row, path, 0, 0] = links.direct[link]
            paths.amplitude[row, path, 1, 1] = -links.direct[link]
            paths.identity[row, path] = model.first_identity
            paths.delay_s[row, path] = 0
            path += 1
        for cluster in range(links.power.shape[1]):
            if links.power[link, cluster] == 0:
                continue
            for draw in range(_DRAWS * RAYS):
                cycles = waves[site, cluster, 0, draw] * x + waves[site, cluster, 1, draw] * y
                cycles += waves[site, cluster, 2, draw]
                cos[draw], sin[draw] = phasor(cycles)
                uniform[draw] = np.float32(2) * abs(cycles - np.rint(cycles))

            # Step 8: AOD keeps the table's order; the other angles are shuffled within the cluster or sub-cluster.
            split = links.split[link, cluster]
            for axis in range(3):
                _shuffle(uniform, (4 + axis) * RAYS, split, keys, places)
                for ray in range(RAYS):
                    offsets[axis, ray] = (
                        angles[link, 1 + axis, cluster] + spread[link, 1 + axis] * _OFFSETS[places[ray]]
                    )

            co_polar = np.sqrt(links.power[link, cluster] / RAYS)
            for ray in range(RAYS):
                aod = angles[link, 0, cluster] + spread[link, 0] * _OFFSETS[ray]
                _aim(paths, row, path, aod, offsets[0, ray], offsets[1, ray], offsets[2, ray])
                cross_polar = (
                    co_polar * model.cross_polar[min(int(uniform[7 * RAYS + ray] * _QUANTILES), _QUANTILES - 1)]
                )
                for pair in range(4):
                    size = co_polar if pair in (0, 3) else cross_polar
                    draw = pair * RAYS + ray
                    paths.amplitude[row, path, pair // 2, pair % 2] = complex(size * cos[draw], size * sin[draw])
                paths.delay_s[row, path] = (
                    links.delay_s[link, cluster] + split * _SUB_CLUSTER[ray] * model.sub_cluster_step_s
                )
                paths.identity[row, path] = model.first_identity + 1 + cluster * RAYS + ray
                path += 1
        used[row] = path
