"""TR 38.901 as a source of paths. A site's sectors share them.

Every draw is a field over the UE's offset from the site, so the paths at a time follow from where the UE is then and
where it was dropped, and from nothing else. That is the principle of procedure B in 7.6.3.2.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from nrsim.channel.blockers import PlacedBlocker, blocker_loss_db
from nrsim.channel.fields import NormalField
from nrsim.channel.layout import Layout
from nrsim.channel.mobility import Mobility
from nrsim.channel.paths import SPEED_OF_LIGHT_MPS, Paths, padded_count
from nrsim.channel.routes import MobilityModel
from nrsim.channel.terminals import drop_ues
from nrsim.channel.tr38901.blockage import Blockage
from nrsim.channel.tr38901.clusters import ClusterModel, Clusters, LargeScale, UniformClusterModel
from nrsim.channel.tr38901.environments import ENVIRONMENTS, Geometry
from nrsim.channel.tr38901.losses import oxygen_db_per_m, penetration_loss_db
from nrsim.channel.tr38901.parameters import parameters
from nrsim.channel.tr38901.rays import RAYS, Bundles, RayModel, add_rays
from nrsim.scenario.scenario import Scenario
from nrsim.streams import Streams

_WEAKEST_CLUSTER = 10 ** (-25 / 10)  # step 6


class Share(NamedTuple):
    """The links, of those asked for, that have paths of one propagation state, and the power gain of those paths."""

    state: str
    rows: np.ndarray
    sight: np.ndarray
    lsps: LargeScale
    gain: np.ndarray


class Tr38901:
    def __init__(
        self, scenario: Scenario, layout: Layout, streams: Streams, mobility: tuple[str, MobilityModel] | None = None
    ) -> None:
        self._scenario = scenario
        self._layout = layout
        settings = scenario.channel
        self.terminals = drop_ues(scenario, layout, streams)
        self.mobility = Mobility(scenario, layout, self.terminals, streams, mobility)
        if mobility is not None:  # the buildings are those where its routes start
            self.terminals = drop_ues(scenario, layout, streams, self.mobility.position_m(0))
        self.blockage = Blockage(scenario, self.terminals, self.mobility, streams)
        self.placed_blockers: list[PlacedBlocker] = []
        self._environment = environment = ENVIRONMENTS[settings.model](scenario)
        self._wavelength_m = SPEED_OF_LIGHT_MPS / (scenario.carrier.frequency_ghz * 1e9)
        self._penetration_db = penetration_loss_db(scenario, self.terminals)
        self._oxygen_db_per_m = oxygen_db_per_m(scenario)

        sites = range(len(layout.site_xy_m))
        rngs = [streams.get("state", site) for site in sites]
        self._state = NormalField(rngs, [environment.state_distance_m] * 2, settings.los_transition_m)
        # By how much that field changes over the length of a transition, as a root mean square.
        self._transition_width = np.sqrt(2 * settings.los_transition_m / environment.state_distance_m)
        states = ("los", "nlos", "o2i") if scenario.ue.indoor_share else ("los", "nlos")
        tables = {s: parameters(settings.version, settings.model, s, environment.log_frequency) for s in states}
        kind = UniformClusterModel if settings.cluster_steps == "7.6.3.2" else ClusterModel
        self._clusters = {}
        self._rays = {}
        self.identities = 1
        for state, table in tables.items():
            rngs = [streams.get(state, site) for site in sites]
            self._clusters[state] = kind(environment, tables, state, rngs)
            self._rays[state] = RayModel.of(table, rngs, self.identities)
            self.identities += 1 + table.clusters * RAYS
        # By state, [ue, site, (four signs, whether it is split), cluster]; 0 until a link is first in that state.
        self._fixed = {s: np.zeros((scenario.ues, len(sites), 5, tables[s].clusters), np.int8) for s in states}
        counts = [tables["los"].clusters, tables["nlos"].clusters]
        self._most_clusters = clusters = sum(counts) if settings.soft_los else max(counts)
        # Two clusters of each state are three taps each, and the LOS ray may be a tap of its own.
        self.max_paths = padded_count(1 + clusters * RAYS)
        self.max_taps = clusters + 5 + 4 * bool(settings.soft_los or settings.los_transition_m)

    def geometry(self, ues: np.ndarray, sites: np.ndarray, time_s: float, xy_m: np.ndarray | None = None) -> Geometry:
        offset_m = self._layout.offset_m(sites, self.mobility.position_m(time_s)[ues] if xy_m is None else xy_m)
        of = self.terminals
        return Geometry(sites, offset_m, of.height_m[ues], of.floor[ues], of.depth_m[ues], self._scenario.gnb.height_m)

    def sight(self, links: Geometry) -> np.ndarray:
        """Step 2, [link]: 1 in LOS and 0 in NLOS. Between them is a transition, or the soft state of eq. 7.6-18."""
        margin = self._state.at(links.field_xy_m, links.site)[:, 0] + ndtri(self._environment.los_probability(links))
        if self._scenario.channel.los != "random":
            return np.full(len(margin), float(self._scenario.channel.los == "always"))
        if self._scenario.channel.soft_los:
            return 0.5 + np.arctan(np.sqrt(20 / self._wavelength_m) * margin) / np.pi
        if self._transition_width:
            return np.clip(0.5 + margin / self._transition_width, 0, 1)
        return (margin > 0).astype(float)

    def large_scale(self, ues: np.ndarray, links: Geometry) -> Iterator[Share]:
        """Steps 2 to 4."""
        sight = self.sight(links)
        indoor = self.terminals.indoor[ues]
        draw = ndtr(self._state.at(links.field_xy_m, links.site)[:, 1])
        los_db, nlos_db = self._environment.path_loss_db(links, draw) + self._penetration_db[ues]
        los, nlos = self._shared_out(sight, 10 ** (-los_db / 10), 10 ** (-nlos_db / 10))
        gains = {"los": los * ~indoor, "nlos": nlos * ~indoor, "o2i": (los + nlos) * indoor}
        for state, model in self._clusters.items():
            if len(rows := np.flatnonzero(gains[state])):
                own = sight[rows] if state == "o2i" else np.full(len(rows), float(state == "los"))
                lsps = model.large_scale(links[rows], own)
                yield Share(state, rows, own, lsps, gains[state][rows] * 10 ** (lsps.shadowing_db / 10))

    def _shared_out(self, sight: np.ndarray, los: np.ndarray, nlos: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What is left of each state's path gain [link]."""
        if self._scenario.channel.soft_los:  # eq. 7.6-19
            return sight**2 * los, (1 - sight**2) * nlos
        # The NLOS paths fade in, and the LOS paths have the rest of a total that moves in dB, as behind an edge.
        scattered = (1 - sight) * nlos
        return np.maximum(los**sight * nlos ** (1 - sight) - scattered, 0), scattered

    def paths(
        self,
        ues: np.ndarray,
        sites: np.ndarray,
        time_s: float,
        into: tuple[Paths, np.ndarray] | None = None,
        xy_m: np.ndarray | None = None,
    ) -> Paths:
        """Steps 2 to 12, short of the antennas, for the links from `sites` to `ues`."""
        links = self.geometry(ues, sites, time_s, xy_m)
        moved = bool(time_s) or xy_m is not None
        anchors = self.geometry(ues, sites, 0) if moved else links
        parts = []
        strongest = np.zeros(len(ues))
        for share in self.large_scale(ues, links):
            model = self._clusters[share.state]
            fixed = self._fixed[share.state]
            at = (ues[share.rows], sites[share.rows])
            if len(new := share.rows[fixed[*at, 0, 0] == 0]):
                self._fix(share.state, ues[new], anchors[new])
            clusters = model.clusters(links[share.rows], share.sight, share.lsps, fixed[*at, :4])
            strongest[share.rows] = np.maximum(strongest[share.rows], share.gain * clusters.power.max(axis=1))
            parts.append((share, clusters, fixed[*at, 4] > 0))

        weakest = np.maximum(_WEAKEST_CLUSTER * strongest, self._first_without_room(parts, len(ues)))
        paths, places = into or (Paths.zeros(len(ues), self.max_paths), np.arange(len(ues)))
        if into:
            paths.clear(places)
        used = np.zeros(len(paths.identity), int)
        for share, clusters, split in parts:
            rows = share.rows
            anchor = anchors[share.rows]
            power = share.gain[:, None] * np.column_stack([clusters.los_power, clusters.power])
            power *= power > weakest[rows, None]
            power *= self._passing(ues[rows], links[rows], clusters, time_s)[:, [0, *range(split.shape[1])]]
            direct = np.sqrt(power[:, 0]) * np.exp(-2j * np.pi * anchor.d3d_m / self._wavelength_m)
            bundles = Bundles(
                places[rows],
                anchor.site,
                anchor.field_xy_m,
                direct,
                power[:, 1:].copy(),
                split,
                clusters.delay_s,
                clusters.angles_deg,
                clusters.ray_spread_deg,
            )
            add_rays(self._rays[share.state], bundles, paths, used)
        return paths

    def own_doppler(self, ues: np.ndarray, sites: np.ndarray, time_s: float) -> None:
        return None

    def describe(self, ues: np.ndarray, sites: np.ndarray, time_s: float) -> dict[str, np.ndarray]:
        links = self.geometry(ues, sites, time_s)
        of = self.terminals
        return {
            "height_m": of.height_m[ues],
            "indoor": of.indoor[ues],
            "distance_m": links.d2d_m,
            "los": self.sight(links) > 0.5,
        }

    def _first_without_room(self, parts: list[tuple[Share, Clusters, np.ndarray]], links: int) -> np.ndarray:
        """[link]: the power of the strongest cluster beyond the most that a link holds, or 0.

        In a transition a link has clusters of both states, and keeps as many as one state has.
        """
        columns = []
        for share, clusters, _ in parts:
            columns.append(np.zeros((links, clusters.power.shape[1])))
            columns[-1][share.rows] = share.gain[:, None] * clusters.power
        power = np.hstack([np.zeros((links, self._most_clusters + 1)), *columns])
        return np.sort(power, axis=1)[:, -1 - self._most_clusters]

    def _fix(self, state: str, ues: np.ndarray, anchors: Geometry) -> None:
        """Work out what stays as it was at the drop: the clusters' signs, and the two that have sub-clusters."""
        model = self._clusters[state]
        sight = self.sight(anchors) if state == "o2i" else np.full(len(ues), float(state == "los"))
        signs = model.signs(anchors)
        power = model.clusters(anchors, sight, model.large_scale(anchors, sight), signs).power
        split = (-power).argsort(axis=1).argsort(axis=1) < 2
        self._fixed[state][ues, anchors.site] = np.concatenate([signs, split[:, None]], axis=1)

    def _passing(self, ues: np.ndarray, links: Geometry, clusters: Clusters, time_s: float) -> np.ndarray:
        """[link, cluster]: the share of power that oxygen (eq. 7.6-1) and blockers let through."""
        length_m = links.d3d_m[:, None] + SPEED_OF_LIGHT_MPS * (clusters.delay_s + clusters.first_delay_s[:, None])
        blocked_db = self.blockage.loss_db(ues, time_s, clusters.angles_deg[:, 2], clusters.angles_deg[:, 3])
        blocked_db += blocker_loss_db(self.placed_blockers, ues, clusters.angles_deg[:, 2])
        # The limit keeps a path from vanishing in single precision, which would cost it its phase.
        return 10 ** (-np.minimum(self._oxygen_db_per_m * length_m + blocked_db, 100) / 10)
