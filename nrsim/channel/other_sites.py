"""Every cell's gains averaged over fading, and the strongest interferers with their fading, on a slower grid."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from nrsim.channel.beamspace import set_phases
from nrsim.channel.layout import Layout
from nrsim.channel.link_rows import ServingRows
from nrsim.channel.links import Antennas, LinkSet, chunks
from nrsim.channel.paths import Paths, PathSource
from nrsim.channel.phases import own_phases, shifts_hz
from nrsim.scenario.scenario import Scenario

_AT_ONCE = 512  # links whose paths are worked out together


def far_links(scenario: Scenario) -> int:
    others = scenario.cells - scenario.network.sectors_per_site
    return min(scenario.link.fading_interferers, others) if scenario.link.enabled else 0


class MeanGains:
    """At the node in `slot`.

    Attributes:
        table: [ue, cell, Rx beam, Tx beam].
        stale: [ue, site], what `update` has yet to work out.
    """

    def __init__(self, scenario: Scenario, layout: Layout, source: PathSource, antennas: Antennas) -> None:
        self._scenario = scenario
        self._layout = layout
        self._source = source
        self._antennas = antennas
        shape = (scenario.ues, scenario.cells, scenario.ue.rx_beams, scenario.gnb.resources)
        self.table = np.empty(shape, np.float32)
        self.stale = np.ones((scenario.ues, len(layout.site_xy_m)), bool)
        self.slot = 0
        self._paths = Paths.zeros(min(_AT_ONCE, self.stale.size), source.max_paths)
        self.update(0)

    def update(self, slot: int) -> None:
        if slot != self.slot:
            self.slot = slot
            self.stale[:] = True
        for ues, cell, gains in self.of(self.stale, slot):
            self.table[ues, cell] = gains
        self.stale[:] = False

    def of_ssb(self, slot: int) -> Iterator[tuple[np.ndarray | slice, int, np.ndarray]]:
        """As `of`, for the SSB beams of every link."""
        set_a = self._scenario.gnb.set_a
        if slot == self.slot and not self.stale.any():
            return ((slice(None), cell, self.table[:, cell, :, set_a:]) for cell in range(self._scenario.cells))
        return self.of(np.ones_like(self.stale), slot, set_a)

    def of(self, wanted: np.ndarray, slot: int, first: int = 0) -> Iterator[tuple[np.ndarray, int, np.ndarray]]:
        """For the `wanted` [ue, site] in any slot: some UEs, a cell, and gains [ue, Rx beam, Tx beam from `first`]."""
        time_s = slot / self._scenario.carrier.slots_per_s
        for links in chunks(np.flatnonzero(wanted.T), _AT_ONCE):
            sites, ues = np.divmod(links, len(wanted))
            places = np.arange(len(links))
            self._source.paths(ues, sites, time_s, (self._paths, places))
            for site in np.unique(sites):
                for part in chunks(places[sites == site]):
                    projection = self._antennas.project(self._paths, ues[part], time_s, part)
                    for cell in np.flatnonzero(self._layout.cell_site == site).tolist():
                        yield ues[part], cell, projection.project(*self._antennas.gnbs[cell], first=first)


class SsbLevels:
    """Every cell's SSB at the node in `slot`, averaged over fading.

    Attributes:
        best: [ue, cell], the gain of the best beam pair.
        average: [ue, cell, Rx beam], the mean over the SSB beams.
    """

    def __init__(self, scenario: Scenario, means: MeanGains) -> None:
        self._means = means
        self.slot = -1
        self.best = np.empty((scenario.ues, scenario.cells), np.float32)
        self.average = np.empty((*self.best.shape, scenario.ue.rx_beams), np.float32)

    def at(self, slot: int) -> Self:
        if slot != self.slot:
            self.slot = slot
            for ues, cell, gains in self._means.of_ssb(slot):
                self.best[ues, cell] = gains.max(axis=(1, 2))
                self.average[ues, cell] = gains.mean(axis=2)
        return self


class Interferers:
    """The strongest cells of other sites, `cells` [row, link], which are -1 until chosen, and their `links`."""

    def __init__(
        self,
        scenario: Scenario,
        layout: Layout,
        source: PathSource,
        antennas: Antennas,
        means: MeanGains,
        attachments: ServingRows,
    ) -> None:
        self._scenario = scenario
        self._cell_site = layout.cell_site
        self._source = source
        self._antennas = antennas
        self._means = means
        self._attached = attachments
        self.slot = -1
        self.cells = np.full((len(attachments.ue), far_links(scenario)), -1)
        self.links = LinkSet(scenario, source, self.cells.size, scenario.gnb.resources, True)
        self.stale = np.zeros(self.cells.shape, bool)

    def update(self) -> None:
        """To the node of the mean gains."""
        if self.slot != self._means.slot:
            self.slot = self._means.slot
            self.cells[:] = -1
        if len(unset := np.flatnonzero((self.cells[self._attached.rows] < 0).any(axis=1))):
            self.cells[unset] = self._choose(unset)
            self.stale[unset] = True
        stale = np.flatnonzero(self.stale[self._attached.rows])
        for links in chunks(stale[np.argsort(self.cells.ravel()[stale], kind="stable")], _AT_ONCE):
            self._load(links)
        self.stale[:] = False

    def _load(self, links: np.ndarray) -> None:
        rate = self._scenario.carrier.slots_per_s
        source = self._source
        places = np.arange(len(links))
        cells = self.cells.ravel()[links]
        ues = self._attached.ue[links // self.cells.shape[1]]
        time_s = self.slot / rate
        paths = source.paths(ues, self._cell_site[cells], time_s)
        for cell in np.unique(cells):
            for part in chunks(places[cells == cell]):
                projection = self._antennas.project(paths, ues[part], time_s, part)
                self.links.put(links[part], projection, *self._antennas.gnbs[cell])
        phases = own_phases(source, ues, self._cell_site[cells], time_s, time_s)
        if phases is None:
            # These links are not followed between updates, so their fading starts afresh at each.
            moved_m = source.mobility.position_m(time_s + 1 / rate) - source.mobility.position_m(time_s)
            shifts = shifts_hz(self._scenario, source, [(paths, places)], moved_m[ues] * rate)
            phases = shifts, shifts * time_s - np.floor(shifts * time_s)
        set_phases(self.links.space, links, places, *phases)

    def _choose(self, rows: np.ndarray) -> np.ndarray:
        """By their mean over Set A, on the Rx beams that the UE is likely to use."""
        set_a = self._means.table[self._attached.ue[rows], ..., : self._scenario.gnb.set_a]
        use = np.square(set_a[np.arange(len(rows)), self._attached.cell[rows]].max(axis=-1).astype(float))
        harm = (set_a.mean(axis=-1) * use[:, None]).sum(axis=-1)
        harm[self._cell_site == self._attached.site[rows, None]] = -1
        return np.argsort(-harm, axis=1, kind="stable")[:, : self.cells.shape[1]]
