"""The links from each UE's serving site, which stay continuous as the UE moves.

Geometry is worked out at nodes on a grid of time. Between two nodes, each path turns at one Doppler shift, from
the phase that it has gathered since time 0, and the channel fades from one node's paths to the next's.
"""

import numpy as np

from nrsim.channel import kernels
from nrsim.channel.beamspace import doppler_hz
from nrsim.channel.grid import FOR_EVER, Grid
from nrsim.channel.layout import Layout
from nrsim.channel.links import Antennas, LinkSet, chunks
from nrsim.channel.mobility import Mobility
from nrsim.channel.paths import Paths, PathSource
from nrsim.scenario.scenario import Scenario


class Node:
    """One node's paths [ue, path], and the same in beam space, except for the UEs that are `stale`.

    Attributes:
        gain: [ue], the sum of the paths' powers.
        mean_gain: [ue, link, Rx beam, Tx beam].
    """

    def __init__(self, scenario: Scenario, source: PathSource, cells: np.ndarray) -> None:
        self.time_s, self.paths, self.gain = 0.0, Paths.zeros(len(cells), source.max_paths), np.zeros(len(cells))
        self.links, self.stale = LinkSet(scenario, source, cells), np.ones(len(cells), bool)
        self.mean_gain = np.zeros((*cells.shape, scenario.ue.rx_beams, scenario.gnb.resources), np.float32)


class ServingSite:
    """With `sectors`, the site's other sectors are links too: their interference comes through the very same paths."""

    def __init__(
        self, scenario: Scenario, layout: Layout, source: PathSource, mobility: Mobility, antennas: Antennas,
        serving_cell: np.ndarray, sectors: bool,
    ) -> None:  # fmt: skip
        self._scenario, self._source, self._mobility, self._antennas = scenario, source, mobility, antennas
        self._ues, self._sites = np.arange(len(serving_cell)), layout.cell_site[serving_cell]
        self._sectors = np.arange(scenario.network.sectors_per_site if sectors else 1)
        self.cells = self._cells_of(serving_cell)
        self.grid, self._nodes = Grid(scenario), [Node(scenario, source, self.cells)]
        self._index = 0  # of the earlier node
        # For each [ue, identity]: its phase at the earlier node, and its Doppler shift until the later.
        self._cycles, self._doppler_hz = np.zeros((2, len(self._ues), source.identities))
        self._restart()

    def gains(self, ues: np.ndarray, slots: np.ndarray, beams: range) -> np.ndarray:
        """[time, ue, Rx beam, Tx beam] of the serving links, for those of the rising `slots` before the next node."""
        start, end = self.seek(slots[0])
        elapsed_s = (slots[slots < end] - start) / self._scenario.carrier.slots_per_s
        nodes, rows = [self.node(which) for which in range(len(self._nodes))], ues * self.cells.shape[1]
        tables = [kernels.beam_gains(node.links.space, rows, elapsed_s, beams.start, beams.stop) for node in nodes]
        if len(nodes) == 1:
            return tables[0]
        # The total power moves in dB, so that a change of LOS state is as smooth at its weak end as at its strong.
        share, rise = elapsed_s[:, None] / self._span_s(self._index), nodes[1].gain[ues] / nodes[0].gain[ues]
        tables[0] *= ((1 - share) * rise**share).astype(np.float32)[..., None, None]
        tables[1] *= (share * rise ** (share - 1)).astype(np.float32)[..., None, None]
        return np.add(tables[0], tables[1], out=tables[0])

    def seek(self, slot: float) -> tuple[int, int]:
        """Move to the two nodes around `slot`, and return their slots."""
        index = self.grid.index(slot)
        if index < self._index:
            self._restart()
        while self._index < index:
            self._advance()
            self._nodes.reverse()
            if self._fit_nodes():
                self._load(1, self._ues)
            self._start_segment(self._ues)
        return self.grid.slot(index), self.grid.slot(index + 1)

    def change_speed(self, slot: int, speed_kmph: float) -> None:
        """Start the grid anew at `slot`, which must have been sought before the UEs' routes were changed."""
        self.grid.restart(slot, speed_kmph)
        if self.grid.index(slot) > self._index:
            # The segment was cut short, so its Doppler shifts are those that a replay would find.
            if self._fit_nodes():
                self._load(1, self._ues)
            self._start_segment(self._ues)
            self._advance()
        self._resume()

    def node(self, which: int) -> Node:
        """The earlier (0) or the later (1) of those nodes, in beam space."""
        node = self._nodes[which]
        if node.stale.any():
            ues = np.flatnonzero(node.stale)
            self._project(node, ues)
            self._set_phases(node, ues)
            node.stale[:] = False
        return node

    def refresh(self, ues: np.ndarray) -> None:
        """Take in a change of antennas or blockers for these UEs. No path loses its phase."""
        for which in range(len(self._nodes)):
            self._load(which, ues)

    def move(self, ue: int, cell: int) -> None:
        """Serve a UE from another cell. Its paths have the phases that they would have had all along."""
        ues, site = np.array([ue]), cell // self._scenario.network.sectors_per_site
        self.cells[ues] = self._cells_of(np.array([cell]))
        if site != self._sites[ue]:
            self._sites[ue], self._cycles[ue] = site, 0
            times_s = np.array([self._time_s(node) for node in range(self._index + 1)])
            places = np.array([self._mobility.position_m(time_s)[ue] for time_s in times_s])
            for segments in chunks(np.arange(self._index)):
                links = np.full(len(segments), ue), np.full(len(segments), site)
                ends = [self._source.paths(*links, 0, places[segments + which]) for which in range(2)]
                spans_s = np.array([[self._span_s(segment)] for segment in segments])
                shifts_hz = self._shifts_hz(ends, (places[segments + 1] - places[segments]) / spans_s)
                for cycles in shifts_hz * spans_s:
                    self._cycles[ue] = (self._cycles[ue] + cycles) % 1
        self.refresh(ues)
        self._start_segment(ues)

    def _cells_of(self, serving_cell: np.ndarray) -> np.ndarray:
        """[ue, link], with the serving cell as link 0."""
        count, first = self._scenario.network.sectors_per_site, serving_cell[:, None]
        return first - first % count + (first + self._sectors) % count

    def _time_s(self, index: int) -> float:
        return self.grid.slot(index) / self._scenario.carrier.slots_per_s

    def _span_s(self, index: int) -> float:
        return (self.grid.slot(index + 1) - self.grid.slot(index)) / self._scenario.carrier.slots_per_s

    def _advance(self) -> None:
        self._cycles = (self._cycles + self._doppler_hz * self._span_s(self._index)) % 1
        self._index += 1

    def _fit_nodes(self) -> bool:
        """Hold a second node only while anything moves, and say whether it does."""
        moving = self.grid.slot(self._index + 1) < FOR_EVER
        if moving and len(self._nodes) == 1:
            self._nodes.append(Node(self._scenario, self._source, self.cells))
        del self._nodes[1 + moving :]
        return moving

    def _restart(self) -> None:
        self._index, self._cycles[:] = 0, 0
        self._resume()

    def _resume(self) -> None:
        self._fit_nodes()
        self.refresh(self._ues)
        self._start_segment(self._ues)

    def _load(self, which: int, ues: np.ndarray) -> None:
        node = self._nodes[which]
        node.time_s, node.stale[ues] = self._time_s(self._index + which), True
        paths = self._source.paths(ues, self._sites[ues], node.time_s)
        node.paths.put(ues, paths)
        node.gain[ues] = np.maximum(paths.power().astype(float).cumsum(axis=1)[:, -1], 1e-60)

    def _start_segment(self, ues: np.ndarray) -> None:
        self._doppler_hz[ues] = 0
        if len(self._nodes) > 1:
            start_m, end_m = (self._mobility.position_m(node.time_s)[ues] for node in self._nodes)
            ends = [node.paths.of_links(ues) for node in self._nodes]
            self._doppler_hz[ues] = self._shifts_hz(ends, (end_m - start_m) / self._span_s(self._index))
        self._set_phases(self._nodes[0], ues)

    def _shifts_hz(self, ends: list[Paths], velocity_mps: np.ndarray) -> np.ndarray:
        """[link, identity]: one Doppler shift for each path from node to node; by its earlier angle, if it had one."""
        shifts_hz = np.zeros((len(velocity_mps), self._source.identities))
        velocity_mps = np.pad(velocity_mps, ((0, 0), (0, 1)))
        for paths in reversed(ends):
            own = doppler_hz(paths, velocity_mps, self._scenario.carrier.frequency_ghz * 1e9)
            np.put_along_axis(shifts_hz, paths.identity, own, axis=1)
        shifts_hz[:, 0] = 0  # the places that are not in use
        return shifts_hz

    def _set_phases(self, node: Node, ues: np.ndarray) -> None:
        space, identity = node.links.space, node.paths.identity[ues]
        for stored, values in ((space.doppler_hz, self._doppler_hz), (space.phase_cycles, self._cycles)):
            stored.reshape(*self.cells.shape, -1)[ues] = values[ues[:, None], identity][:, None]

    def _project(self, node: Node, stale: np.ndarray) -> None:
        links = self.cells.shape[1]
        groups = (self._sites if links > 1 else self.cells[:, 0])[stale]
        for group in np.unique(groups):
            for ues in chunks(stale[groups == group]):
                projection = self._antennas.project(node.paths.of_links(ues), ues, node.time_s)
                for cell in self.cells[ues[0]]:
                    link = (self.cells[ues] == cell).argmax(axis=1)
                    sender = projection.sender(*self._antennas.gnbs[cell])
                    node.links.put(ues * links + link, projection.space(sender, self._source.max_taps))
                    if links > 1:
                        node.mean_gain[ues, link] = projection.mean_gains(sender)
