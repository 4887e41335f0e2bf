"""Steps 7 to 11 of TR 38.901 7.5: from clusters to rays, with their coupling, polarisation and sub-clusters."""

import numpy as np
from scipy.special import ndtri

from nrsim.channel.fields import PhaseField, uniform
from nrsim.channel.paths import Paths
from nrsim.channel.tr38901.clusters import Clusters
from nrsim.channel.tr38901.parameters import Parameters

RAYS = 20
# Table 7.5-3, ordered by the sub-clusters of Table 7.5-5 so that the rays of a tap are neighbours.
_OFFSETS = np.outer([0.0447, 0.1413, 0.2492, 0.3715, 2.1551, 0.5129, 0.6797, 1.5195, 0.8844, 1.1481], [1, -1]).ravel()
_SUB_CLUSTER = np.repeat([0, 1, 2], [10, 6, 4])
_SUB_CLUSTER_DELAY = 1.28  # in cluster delay spreads


class RayModel:
    """One site's rays in one propagation state, as functions of the UE's position (7.6.3.1)."""

    def __init__(self, table: Parameters, rng: np.random.Generator) -> None:
        self._table = table
        self._coupling, self._xpr, self._phases = (
            PhaseField(rng, table.cluster_distance_m, shape)
            for shape in ((3, table.clusters, RAYS), (table.clusters * RAYS,), (table.clusters * RAYS, 2, 2))
        )

    def rays(self, clusters: Clusters, offset_m: np.ndarray, gain: np.ndarray, los_phase: np.ndarray) -> Paths:
        """The LOS ray, then the rays of each cluster. `gain` [link] is the power gain of path loss and shadowing."""
        table, (links, count) = self._table, clusters.power.shape
        paths = Paths.zeros(links, 1 + count * RAYS)
        split = clusters.power >= np.sort(clusters.power, axis=1)[:, -2:-1]
        sub_cluster = split[..., None] * _SUB_CLUSTER.astype(np.float32)
        delay_s = clusters.delay_s[..., None] + sub_cluster.astype(float) * (_SUB_CLUSTER_DELAY * table.cluster_ds_s)
        paths.delay_s[:, 1:] = delay_s.reshape(links, -1)

        # Step 8: AOD keeps the table's order, and the other angles are shuffled within each cluster or sub-cluster.
        order = np.argsort(uniform(self._coupling.at(offset_m)) + sub_cluster[:, None], axis=-1)
        offsets = _OFFSETS.astype(np.float32)
        centres, spreads = clusters.angles_deg.astype(np.float32), clusters.ray_spread_deg.astype(np.float32)
        for axis, angles in enumerate((paths.aod_deg, paths.zod_deg, paths.aoa_deg, paths.zoa_deg)):
            spread = spreads[:, axis, None, None] * (offsets[order[:, axis - 1]] if axis else offsets)
            angles[:, 0] = centres[:, axis, 0]
            angles[:, 1:] = (centres[:, axis, :, None] + spread).reshape(links, -1)
            angles -= 360 * np.rint(angles / 360)
            if axis % 2:
                np.abs(angles, out=angles)  # a zenith beyond a pole is reflected

        # Steps 9 and 10.
        xpr_db = table.xpr_mean_db + table.xpr_std_db * ndtri(uniform(self._xpr.at(offset_m)))
        co_polar = np.repeat(np.sqrt(clusters.power * gain[:, None] / RAYS).astype(np.float32), RAYS, axis=1)
        cross_polar = co_polar * np.exp(xpr_db * np.float32(-np.log(10) / 20))
        size = np.stack([co_polar, cross_polar, cross_polar, co_polar], axis=-1).reshape(links, -1, 2, 2)
        phase = self._phases.at(offset_m)
        paths.amplitude[:, 1:].real, paths.amplitude[:, 1:].imag = size * np.cos(phase), size * np.sin(phase)
        direct = np.sqrt(clusters.los_power * gain) * np.exp(1j * los_phase)
        paths.amplitude[:, 0] = direct[:, None, None] * np.diag([1, -1])  # eq. 7.5-29
        return paths
