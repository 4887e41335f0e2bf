"""Links that stay continuous as their UEs move: those from the serving sites, or from the cells that UEs measure.

Geometry is worked out at nodes on a grid of time. Between two nodes, each path turns at one Doppler shift, from
the phase that it has gathered since time 0, and the channel fades from one node's paths to the next's.
"""

import numpy as np

from nrsim.channel.beamspace import add_gains, add_pair_gains, add_swept_gains, set_phases
from nrsim.channel.grid import FOR_EVER, Grid
from nrsim.channel.link_rows import LinkRows
from nrsim.channel.links import Antennas, LinkSet, Probe, chunks
from nrsim.channel.paths import Paths, PathSource
from nrsim.channel.phase_history import PhaseHistory
from nrsim.channel.phases import gather, own_phases, shifts_hz
from nrsim.scenario.scenario import Scenario

_PAIRS_IN_A_TABLE = 1 / 12  # the share of its pairs that take as long one by one
_WIDEST_RISE = 1e10  # of a link's power from node to node; it has no limit where one of them has no path


class Node:
    """One node's paths [row, path], and the same in beam space, except for the rows that are `stale`.

    Attributes:
        links: row x links + link, with the serving cell as link 0.
        probes: the serving cell's link of each row, on a plugin's own beams.
        gain: [row], the sum of the paths' powers.
        mean_gain: [row, link, Rx beam, Tx beam], averaged over fading.
        average_gain: [row, Rx beam], that of link 0 averaged over the Tx beams too.
    """

    def __init__(
        self, scenario: Scenario, source: PathSource, rows: int, links: int, beams: int, for_data: bool
    ) -> None:
        self.time_s = 0.0
        self.paths = Paths.zeros(rows, source.max_paths)
        self.gain = np.zeros(rows)
        self.links = LinkSet(scenario, source, rows * links, beams, for_data)
        self.probes: dict[Probe, LinkSet] = {}
        self.stale = np.zeros(rows, bool)
        self.mean_gain = np.zeros((rows, links, scenario.ue.rx_beams, beams), np.float32)
        self.average_gain = np.zeros((rows, scenario.ue.rx_beams), np.float32)


class MovingLinks:
    """For a data plane, the site's other sectors are links too: they interfere through the very same paths.

    With `ssb_only`, Tx beams count through the SSB beams alone.
    """

    def __init__(
        self,
        scenario: Scenario,
        source: PathSource,
        antennas: Antennas,
        rows: LinkRows,
        history: PhaseHistory,
        for_data: bool = False,
        ssb_only: bool = False,
    ) -> None:
        self._scenario = scenario
        self._source = source
        self._antennas = antennas
        self._attached = rows
        self._history = history
        self._for_data = for_data
        self._beams = scenario.gnb.ssb_beams if ssb_only else scenario.gnb.resources
        self._sectors = np.arange(scenario.network.sectors_per_site if for_data else 1)
        self._has_mean_gains = ssb_only or len(self._sectors) > 1
        self.cells = self._cells_of(rows.cell)
        self.grid = Grid(scenario, source.mobility.top_speed_kmph)
        self._nodes = [self._new_node()]
        self._index = 0  # of the earlier node
        # For each [row, identity]: its phase at the earlier node, and its Doppler shift until the later.
        self._cycles, self._doppler_hz = np.zeros((2, len(self.cells), source.identities))
        self._restart()

    def gains(self, rows: np.ndarray, slots: np.ndarray, beams: range, probe: Probe | None = None) -> np.ndarray:
        """[time, row, Rx beam, Tx beam], for those of the rising `slots` before the next node."""
        elapsed_s, nodes = self._blend(rows, slots, probe)
        gains = np.zeros((len(elapsed_s), len(rows), self._scenario.ue.rx_beams, len(beams)), np.float32)
        for node, weights in nodes:
            links, places = (node.probes[probe], rows) if probe else (node.links, rows * len(self._sectors))
            add_gains(links.space, places, elapsed_s, beams.start, weights, gains)
        return gains

    def pair_gains(self, rows: np.ndarray, slot: int, beams: range, wanted: np.ndarray) -> np.ndarray:
        """[row, Rx beam, Tx beam] in one slot, and 0 for some of those that are not `wanted`."""
        gains = np.zeros(wanted.shape, np.float32)
        slots = np.array([slot], float)
        many = np.count_nonzero(wanted, axis=(1, 2)) > wanted[0].size * _PAIRS_IN_A_TABLE
        if many.any():
            gains[many] = self.gains(rows[many], slots, beams)[0]
        elapsed_s, nodes = self._blend(rows, slots)
        wanted = wanted & ~many[:, None, None]
        for node, weights in nodes:
            links = rows * len(self._sectors)
            add_pair_gains(node.links.space, links, elapsed_s[0], beams.start, weights[0], wanted, gains)
        return gains

    def swept_gains(self, slots: np.ndarray, rx_beams: np.ndarray) -> np.ndarray:
        """[time, row, Tx beam]: as `gains` for every row, but each slot on just one of the `rx_beams` [time]."""
        rows = self._attached.rows
        elapsed_s, nodes = self._blend(rows, slots)
        gains = np.zeros((len(elapsed_s), len(rows), self._beams), np.float32)
        for node, weights in nodes:
            add_swept_gains(node.links.space, rows * len(self._sectors), elapsed_s, rx_beams, weights, gains)
        return gains

    def average_gains(self, slot: int) -> np.ndarray:
        """[row, Rx beam], averaged over fading and over the Tx beams."""
        rows = self._attached.rows
        _, nodes = self._blend(rows, np.array([slot], float))
        return np.sum([weights.T * node.average_gain[rows] for node, weights in nodes], axis=0)

    def _blend(
        self, rows: np.ndarray, slots: np.ndarray, probe: Probe | None = None
    ) -> tuple[np.ndarray, list[tuple[Node, np.ndarray]]]:
        """The time of those slots since the earlier node, and each node with the weights [time, row] of its gains."""
        start, end = self.seek(slots[0])
        elapsed_s = (slots[slots < end] - start) / self._scenario.carrier.slots_per_s
        nodes = [self.node(which, probe) for which in range(len(self._nodes))]
        if len(nodes) == 1:
            return elapsed_s, [(nodes[0], np.ones((len(elapsed_s), len(rows))))]
        # The total power moves in dB, so that a change of LOS state is as smooth at its weak end as at its strong.
        share = elapsed_s[:, None] / self._span_s(self._index)
        rise = np.clip(nodes[1].gain[rows] / nodes[0].gain[rows], 1 / _WIDEST_RISE, _WIDEST_RISE)
        return elapsed_s, [(nodes[0], (1 - share) * rise**share), (nodes[1], share * rise ** (share - 1))]

    def seek(self, slot: float) -> tuple[int, int]:
        """Move to the two nodes around `slot`, and return their slots."""
        index = self.grid.index(slot)
        if index < self._index:
            self._restart()
        while self._index < index:
            self._advance()
            self._nodes.reverse()
            self._look_ahead()
        return self.grid.slot(index), self.grid.slot(index + 1)

    def change_speed(self, slot: int, speed_kmph: float) -> None:
        """Start the grid anew at `slot`, which must have been sought before the UEs' routes were changed."""
        self.grid.restart(slot, speed_kmph)
        if self.grid.index(slot) > self._index:
            # The segment was cut short, so its Doppler shifts are those that a replay would find.
            self._look_ahead()
            self._advance()
        self._resume()

    def node(self, which: int, probe: Probe | None = None) -> Node:
        """The earlier (0) or the later (1) of those nodes, in beam space."""
        node = self._nodes[which]
        if probe and probe not in node.probes:
            self._antennas.probing(0, probe)  # refuses weights that do not fit
            node.probes[probe] = LinkSet(self._scenario, self._source, len(self.cells), probe[0], False)
            node.stale[self._attached.rows] = True
        if node.stale.any():
            rows = np.flatnonzero(node.stale)
            self._project(node, rows)
            self._set_phases(node, rows)
            node.average_gain[rows] = node.mean_gain[rows, 0].mean(axis=2)
            node.stale[:] = False
        return node

    def refresh(self, rows: np.ndarray) -> None:
        """Take in a change of antennas or blockers for these rows. No path loses its phase."""
        for which in range(len(self._nodes)):
            self._load(which, rows)

    def attach(self, rows: np.ndarray) -> None:
        """Take in these rows' new UEs or cells.

        After a handover, whose time depends on the scheme, the paths have the phases that they would have had all
        along. Ideal selection is the same for every scheme, so there the paths go on from the phases that the row has.
        """
        ues = self._attached.ue[rows]
        sites = self._attached.site[rows]
        self.cells[rows] = self._cells_of(self._attached.cell[rows])
        if not self._scenario.selects_cells_ideally and self._source.own_doppler(ues, sites, 0) is None:
            self._cycles[rows] = self._history.at(ues, sites, self.grid, self._index)
        self.refresh(rows)
        self._start_segment(rows)

    def leave(self, rows: np.ndarray) -> None:
        """These rows are about to be given other cells. Their phases are kept, for a link that comes back."""
        self._history.keep(self._attached.ue[rows], self._attached.site[rows], self._index, self._cycles[rows])

    def _new_node(self) -> Node:
        return Node(self._scenario, self._source, len(self.cells), len(self._sectors), self._beams, self._for_data)

    def _cells_of(self, serving_cell: np.ndarray) -> np.ndarray:
        """[row, link], with the serving cell as link 0."""
        count = self._scenario.network.sectors_per_site
        first = serving_cell[:, None]
        return first - first % count + (first + self._sectors) % count

    def _time_s(self, index: int) -> float:
        return self.grid.slot(index) / self._scenario.carrier.slots_per_s

    def _span_s(self, index: int) -> float:
        return (self.grid.slot(index + 1) - self.grid.slot(index)) / self._scenario.carrier.slots_per_s

    def _advance(self) -> None:
        used = slice(len(self._attached.rows))
        gather(self._cycles[used], self._doppler_hz[used], self._span_s(self._index))
        self._index += 1

    def _look_ahead(self) -> None:
        if self._fit_nodes():
            self._load(1, self._attached.rows)
        self._start_segment(self._attached.rows)

    def _fit_nodes(self) -> bool:
        """Hold a second node only while anything moves, and say whether it does."""
        moving = self.grid.slot(self._index + 1) < FOR_EVER
        if moving and len(self._nodes) == 1:
            self._nodes.append(self._new_node())
        del self._nodes[1 + moving :]
        return moving

    def _restart(self) -> None:
        self._index = 0
        self._cycles[self._attached.rows] = 0
        self._resume()

    def _resume(self) -> None:
        self._load(0, self._attached.rows)
        self._look_ahead()

    def _load(self, which: int, rows: np.ndarray) -> None:
        node = self._nodes[which]
        node.time_s = self._time_s(self._index + which)
        node.stale[rows] = True
        self._source.paths(self._attached.ue[rows], self._attached.site[rows], node.time_s, (node.paths, rows))

    def _start_segment(self, rows: np.ndarray) -> None:
        self._doppler_hz[rows] = 0
        if len(self._nodes) > 1:
            start_m, end_m = (self._source.mobility.position_m(n.time_s)[self._attached.ue[rows]] for n in self._nodes)
            ends = [(n.paths, rows) for n in self._nodes]
            velocity_mps = (end_m - start_m) / self._span_s(self._index)
            self._doppler_hz[rows] = shifts_hz(self._scenario, self._source, ends, np.nan_to_num(velocity_mps))
        if len(projected := rows[~self._nodes[0].stale[rows]]):
            self._set_phases(self._nodes[0], projected)

    def _set_phases(self, node: Node, rows: np.ndarray) -> None:
        ues = self._attached.ue[rows]
        sites = self._attached.site[rows]
        links = len(self._sectors)
        own = own_phases(self._source, ues, sites, node.time_s, self._time_s(self._index))
        places, phases = (np.arange(len(rows)), own) if own else (rows, (self._doppler_hz, self._cycles))
        set_phases(node.links.space, (rows[:, None] * links + self._sectors).ravel(), places.repeat(links), *phases)
        for probed in node.probes.values():
            set_phases(probed.space, rows, places, *phases)

    def _project(self, node: Node, stale: np.ndarray) -> None:
        links = len(self._sectors)
        groups = (self._attached.site if links > 1 else self._attached.cell)[stale]
        for group in np.unique(groups):
            for rows in chunks(stale[groups == group]):
                ues = self._attached.ue[rows]
                projection = self._antennas.project(node.paths, ues, node.time_s, rows)
                node.gain[rows] = np.maximum(projection.gain, 1e-60)
                for cell in self.cells[rows[0]]:
                    link = (self.cells[rows] == cell).argmax(axis=1)
                    mean_gain = node.links.put(
                        rows * links + link, projection, *self._antennas.gnbs[cell], mean=self._has_mean_gains
                    )
                    if self._has_mean_gains:
                        node.mean_gain[rows, link] = mean_gain
                    for probe, probed in node.probes.items() if (link == 0).any() else ():
                        served = self._antennas.project(node.paths, ues[link == 0], node.time_s, rows[link == 0])
                        probed.put(rows[link == 0], served, *self._antennas.probing(cell, probe))
