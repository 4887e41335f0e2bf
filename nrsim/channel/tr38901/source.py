"""TR 38.901 as a source of paths. A site's sectors share them."""

import numpy as np
from scipy.special import ndtr

from nrsim.channel.fields import NormalField
from nrsim.channel.paths import SPEED_OF_LIGHT_MPS, Paths
from nrsim.channel.tr38901.clusters import ClusterModel
from nrsim.channel.tr38901.environments import Geometry, UrbanMacro
from nrsim.channel.tr38901.parameters import parameters
from nrsim.channel.tr38901.rays import RAYS, RayModel
from nrsim.compiled.simd import LANES
from nrsim.streams import Streams

_LOS_DISTANCE_M = 50  # Table 7.6.3.1-2


class Site:
    """The propagation around one site. Every draw is a field over the UE's offset from it."""

    def __init__(self, environment: UrbanMacro, streams: Streams, site: int) -> None:
        self._environment = environment
        self._state = NormalField(streams.get("state", site), [_LOS_DISTANCE_M] * 2)
        self._models = {}
        for los, state in ((True, "los"), (False, "nlos")):
            table, rng = parameters(environment.name, state, environment.log_frequency), streams.get(state, site)
            self._models[los] = ClusterModel(environment, table, los, rng), RayModel(table, rng)
        clusters = parameters(environment.name, "nlos", environment.log_frequency).clusters
        self.max_taps = clusters + 4  # the two strongest clusters are three taps each
        self._max_paths = -(-(1 + clusters * RAYS) // LANES) * LANES

    def is_los(self, links: Geometry) -> np.ndarray:
        """Step 2, [link]."""
        return ndtr(self._state.at(links.offset_m)[:, 0]) < self._environment.los_probability(links)

    def paths(self, links: Geometry) -> Paths:
        """Steps 2 to 12, short of the antennas."""
        paths = Paths.zeros(len(links.offset_m), self._max_paths)
        in_sight = self.is_los(links)
        for los, (cluster_model, ray_model) in self._models.items():
            rows = np.flatnonzero(in_sight == los)
            if not len(rows):
                continue
            part = links[rows]
            lsps = cluster_model.large_scale(part)
            loss_db = self._environment.path_loss_db(part, los, ndtr(self._state.at(part.offset_m)[:, 1]))
            los_phase = -2 * np.pi * part.d3d_m * self._environment.frequency_ghz * 1e9 / SPEED_OF_LIGHT_MPS
            gain = 10 ** ((lsps.shadowing_db - loss_db) / 10)
            rays = ray_model.rays(cluster_model.clusters(part, lsps), part.offset_m, gain, los_phase)
            for whole, array in zip(paths.arrays(), rays.arrays(), strict=True):
                whole[rows, : array.shape[1]] = array
        return paths
