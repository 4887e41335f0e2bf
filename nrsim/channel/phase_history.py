"""The phases that a link's paths would have gathered, had it been followed since time 0."""

from functools import cached_property

import numpy as np

from nrsim.channel.grid import Grid
from nrsim.channel.links import chunks
from nrsim.channel.paths import Paths, PathSource
from nrsim.channel.phases import gather, shifts_hz
from nrsim.scenario.scenario import Scenario

_LINKS_AT_ONCE = 24
_SEGMENTS_AT_ONCE = 20


class PhaseHistory:
    """It works out past phases, so that a link's fading does not depend on when its UE began to measure or use it."""

    def __init__(self, scenario: Scenario, source: PathSource) -> None:
        self._scenario = scenario
        self._source = source
        # By UE and site: the latest node at which its phases are known, and those phases [identity].
        self._known: dict[tuple[int, int], tuple[int, np.ndarray]] = {}

    def keep(self, ues: np.ndarray, sites: np.ndarray, node: int, cycles: np.ndarray) -> None:
        for ue, site, own in zip(ues.tolist(), sites.tolist(), cycles, strict=True):
            self._known[ue, site] = node, own.copy()

    def at(self, ues: np.ndarray, sites: np.ndarray, grid: Grid, node: int) -> np.ndarray:
        """[link, identity], in cycles, at the node with this index."""
        (ues, sites), places = np.unique([ues, sites], axis=1, return_inverse=True)  # a site's sectors share them
        starts = np.zeros(len(ues), int)
        cycles = np.zeros((len(ues), self._source.identities))
        for row, link in enumerate(zip(ues.tolist(), sites.tolist(), strict=True)):
            if link in self._known and self._known[link][0] <= node:
                starts[row], cycles[row] = self._known[link]
        while (first := int(starts.min())) < node:
            last = min(first + _SEGMENTS_AT_ONCE, int(starts[starts > first].min(initial=node)))
            slots = np.array([grid.slot(index) for index in range(first, last + 1)])
            rate = self._scenario.carrier.slots_per_s
            positions_m = np.array([self._source.mobility.position_m(slot / rate) for slot in slots.tolist()])
            for rows in chunks(np.flatnonzero(starts == first), _LINKS_AT_ONCE):
                route_m = positions_m[:, ues[rows]]
                cycles[rows] = self._advanced(cycles[rows], ues[rows], sites[rows], route_m, np.diff(slots) / rate)
                starts[rows] = last
        self.keep(ues, sites, node, cycles)
        return cycles[places.ravel()]

    @cached_property
    def _paths(self) -> Paths:
        return Paths.zeros(_LINKS_AT_ONCE * (_SEGMENTS_AT_ONCE + 1), self._source.max_paths)

    def _advanced(
        self, cycles: np.ndarray, ues: np.ndarray, sites: np.ndarray, route_m: np.ndarray, spans_s: np.ndarray
    ) -> np.ndarray:
        """Along `route_m` [node, link, 2], whose segments last `spans_s`."""
        nodes, links, _ = route_m.shape
        rows = np.arange(nodes * links)
        into = self._paths, rows
        paths = self._source.paths(np.tile(ues, nodes), np.tile(sites, nodes), 0, into, route_m.reshape(-1, 2))
        velocity_mps = np.diff(route_m, axis=0) / spans_s[:, None, None]
        ends = [(paths, rows[:-links]), (paths, rows[links:])]
        shifts = shifts_hz(self._scenario, self._source, ends, velocity_mps.reshape(-1, 2))
        for segment_hz, span_s in zip(shifts.reshape(nodes - 1, links, -1), spans_s, strict=True):
            gather(cycles, segment_hz, span_s)
        return cycles
