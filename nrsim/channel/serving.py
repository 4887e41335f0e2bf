"""The links from each UE's serving site, which stay continuous as the UE moves.

Geometry is worked out at nodes on a fixed grid of time. Between two nodes, each path turns at one Doppler shift, from
the phase that it has gathered since time 0, and the channel fades from one node's paths to the next's.
"""

from dataclasses import dataclass
from math import floor, inf

import numpy as np

from nrsim.channel import kernels
from nrsim.channel.beamspace import doppler_hz
from nrsim.channel.layout import Layout
from nrsim.channel.links import Antennas, LinkSet, chunks
from nrsim.channel.mobility import Mobility
from nrsim.channel.paths import Paths, PathSource
from nrsim.scenario.scenario import Scenario

_LONGEST_STEP_S = 60


def update_slots(scenario: Scenario) -> int | None:
    """Slots between nodes, or None if nothing moves."""
    channel, ue = scenario.channel, scenario.ue
    speed_mps = max(ue.speed_kmph, channel.blocker_speed_kmph if channel.blockers else 0) / 3.6
    rate = max(speed_mps / channel.update_distance_m, 6 * abs(ue.rotation_rpm) / channel.update_angle_deg)
    if rate == 0:
        return None
    return max(1, floor(scenario.carrier.slots_per_s / max(rate, 1 / _LONGEST_STEP_S) + 1e-6))


@dataclass(eq=False)
class Node:
    """One node's paths [ue, path], in beam space once they are needed. `gain` [ue] is the sum of their powers."""

    time_s: float
    paths: Paths
    gain: np.ndarray
    links: LinkSet
    mean_gain: np.ndarray | None = None  # [ue, link, Rx beam, Tx beam], once `links` holds these paths


class ServingSite:
    """With `sectors`, the site's other sectors are links too: their interference comes through the very same paths."""

    _index: int  # of the earlier node
    _nodes: list[Node]
    _cycles: np.ndarray  # [ue, identity]: each path's phase at the earlier node
    _doppler_hz: np.ndarray  # [ue, identity]

    def __init__(
        self, scenario: Scenario, layout: Layout, source: PathSource, mobility: Mobility, antennas: Antennas,
        serving_cell: np.ndarray, sectors: bool,
    ) -> None:  # fmt: skip
        self._scenario, self._source, self._mobility, self._antennas = scenario, source, mobility, antennas
        self._ues, self._sites = np.arange(len(serving_cell)), layout.cell_site[serving_cell]
        count = scenario.network.sectors_per_site
        # The serving cell is link 0.
        self.cells = self._sites[:, None] * count + (serving_cell[:, None] + np.arange(count if sectors else 1)) % count
        self.step = update_slots(scenario)
        self._step_s = (self.step or 0) / scenario.carrier.slots_per_s
        self._stores = [LinkSet(scenario, source, self.cells) for _ in range(2 if self.step else 1)]
        self._restart()

    def gains(self, ues: np.ndarray, slots: np.ndarray, beams: range) -> np.ndarray:
        """[time, ue, Rx beam, Tx beam] of the serving links, for those of the rising `slots` before the next node."""
        start = self.seek(slots[0])
        elapsed_s = (slots[slots < start + (self.step or inf)] - start) / self._scenario.carrier.slots_per_s
        nodes, rows = [self.node(which) for which in range(len(self._nodes))], ues * self.cells.shape[1]
        tables = [kernels.beam_gains(node.links.space, rows, elapsed_s, beams.start, beams.stop) for node in nodes]
        if not self.step:
            return tables[0]
        # The total power moves in dB, so that a change of LOS state is as smooth at its weak end as at its strong.
        share, rise = elapsed_s[:, None] / self._step_s, nodes[1].gain[ues] / nodes[0].gain[ues]
        tables[0] *= ((1 - share) * rise**share).astype(np.float32)[..., None, None]
        tables[1] *= (share * rise ** (share - 1)).astype(np.float32)[..., None, None]
        return np.add(tables[0], tables[1], out=tables[0])

    def seek(self, slot: float) -> int:
        """Move to the two nodes around `slot`, and return the slot of the first."""
        index = int(slot // self.step) if self.step else 0
        if index < self._index:
            self._restart()
        while self._index < index:
            self._cycles = (self._cycles + self._doppler_hz * self._step_s) % 1
            self._index += 1
            self._nodes = [self._nodes[1], self._new_node(self._index + 1)]
            self._start_segment()
        return index * (self.step or 0)

    def node(self, which: int) -> Node:
        """The earlier (0) or the later (1) of those nodes, in beam space."""
        node = self._nodes[which]
        if node.mean_gain is None:
            node.mean_gain = self._project(node)
            self._set_phases(node)
        return node

    def refresh(self) -> None:
        """Take in a change of antennas or blockers. No path loses its phase."""
        self._nodes = [self._new_node(self._index + which) for which in range(len(self._stores))]

    def _restart(self) -> None:
        self._index, self._cycles = 0, np.zeros((len(self._ues), self._source.identities))
        self.refresh()
        self._start_segment()

    def _new_node(self, index: int) -> Node:
        time_s = index * self._step_s
        paths = self._source.paths(self._ues, self._sites, time_s)
        gain = np.maximum(paths.power().astype(float).cumsum(axis=1)[:, -1], 1e-60)
        return Node(time_s, paths, gain, self._stores[index % 2])

    def _start_segment(self) -> None:
        """One Doppler shift for each path until the next node: by its earlier angle, if it had one."""
        self._doppler_hz = np.zeros_like(self._cycles)
        if self.step:
            start_m, end_m = (self._mobility.position_m(node.time_s) for node in self._nodes)
            velocity_mps = np.pad((end_m - start_m) / self._step_s, ((0, 0), (0, 1)))
            for node in reversed(self._nodes):
                shifts = doppler_hz(node.paths, velocity_mps, self._scenario.carrier.frequency_ghz * 1e9)
                np.put_along_axis(self._doppler_hz, node.paths.identity, shifts, axis=1)
        if self._nodes[0].mean_gain is not None:
            self._set_phases(self._nodes[0])

    def _set_phases(self, node: Node) -> None:
        space, identity = node.links.space, node.paths.identity
        for stored, values in ((space.doppler_hz, self._doppler_hz), (space.phase_cycles, self._cycles)):
            stored.reshape(*self.cells.shape, -1)[..., : identity.shape[1]] = np.take_along_axis(values, identity, 1)[
                :, None
            ]

    def _project(self, node: Node) -> np.ndarray:
        links, scenario = self.cells.shape[1], self._scenario
        mean_gain = np.zeros((*self.cells.shape, scenario.ue.rx_beams, scenario.gnb.resources), np.float32)
        groups = self._sites if links > 1 else self.cells[:, 0]
        for group in np.unique(groups):
            for ues in chunks(np.flatnonzero(groups == group)):
                projection = self._antennas.project(node.paths.of_links(ues), ues, node.time_s)
                for cell in self.cells[ues[0]]:
                    link = (self.cells[ues] == cell).argmax(axis=1)
                    sender = projection.sender(*self._antennas.gnbs[cell])
                    node.links.put(ues * links + link, projection.space(sender, self._source.max_taps))
                    if links > 1:
                        mean_gain[ues, link] = projection.mean_gains(sender)
        return mean_gain
