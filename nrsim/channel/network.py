"""The channel of a whole drop: which links matter, and their state at any time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nrsim.channel.beamspace import doppler_hz
from nrsim.channel.kernels import BeamSpace
from nrsim.channel.layout import Layout
from nrsim.channel.links import Antennas, LinkSet, chunks
from nrsim.channel.serving import ServingSite
from nrsim.channel.tr38901.blockage import Screen
from nrsim.channel.tr38901.source import Tr38901
from nrsim.scenario.scenario import Scenario
from nrsim.scenario.settings import GnbSettings
from nrsim.streams import Streams


class FadingLinks(NamedTuple):
    """Links for the data plane: row ue x links + link of `space` comes from `cells` [ue, link]."""

    space: BeamSpace
    cells: np.ndarray
    origin_slot: int  # where the space's time starts


class Downlink(NamedTuple):
    """What the data plane sees before `end_slot`. Link 0 of `near` is the serving one."""

    near: FadingLinks  # from the serving site
    far: FadingLinks  # the strongest cells of other sites
    mean_gain: np.ndarray  # [ue, cell, Rx beam, Tx beam], averaged over fading
    end_slot: int


def far_links(scenario: Scenario) -> int:
    others = scenario.cells - scenario.network.sectors_per_site
    return min(scenario.link.fading_interferers, others) if scenario.link.enabled else 0


class NetworkChannel:
    """Tx beams count through Set A and then the SSB beams; Rx beams count through both panels.

    Any time may be asked for, in any order, with the same result. Going back replays the phases from time 0.
    """

    def __init__(self, scenario: Scenario, streams: Streams) -> None:
        self._scenario, self._ues = scenario, np.arange(scenario.ues)
        self.layout = layout = Layout(scenario)
        self.source = source = Tr38901(scenario, layout, streams)
        self._antennas = Antennas(scenario, layout, source.mobility)
        shape = (scenario.ues, scenario.cells, scenario.ue.rx_beams, scenario.gnb.resources)
        self._mean_gain, self._mean_slot = np.empty(shape, np.float32), 0
        self._stale = np.ones((scenario.ues, len(layout.site_xy_m)), bool)
        self._ssb_gain = np.empty(shape[:2], np.float32)
        self._average()
        self.serving_cell = self._ssb_gain.argmax(axis=1)
        self.serving_site = layout.cell_site[self.serving_cell]
        self._near = ServingSite(
            scenario, layout, source, source.mobility, self._antennas, self.serving_cell, scenario.link.enabled
        )
        self._far = LinkSet(scenario, source, np.full((scenario.ues, far_links(scenario)), -1))
        self._far_stale = np.ones(self._far.cells.shape, bool)
        self._changed = np.zeros(scenario.ues, bool)
        self.at_the_drop = self.describe_ues(self.serving_cell, 0)
        self._levels, self._levels_slot = np.zeros((scenario.ues, scenario.cells), np.float32), -1
        self._levels_stale = np.ones(scenario.ues, bool)

    def gains(self, ues: np.ndarray, slots: Sequence[float], beams: range) -> np.ndarray:
        """[time, ue, Rx beam, Tx beam] of the serving links, from one Tx polarisation, as the mean of the two at Rx.

        It holds the first of the rising `slots`, and as many more as the same geometry serves.
        """
        return self._serving().gains(ues, np.array(slots, float), beams)

    def downlink(self, slot: int) -> Downlink:
        """The serving site at its nearer node, and the other sites at the nearer node of a slower grid."""
        near = self._serving()
        (start, end), (node_slot, end_slot) = near.seek(slot), near.grid.nearest(slot)
        node = near.node(int(node_slot != start))
        end_slot = min(end_slot, end, self._follow_slow_grid(slot))
        self._follow_interferers()
        self._mean_gain[self._ues[:, None], near.cells] = node.mean_gain
        return Downlink(
            FadingLinks(node.links.space, near.cells, start),
            FadingLinks(self._far.space, self._far.cells, self._mean_slot),
            self._mean_gain,
            end_slot,
        )

    def cell_levels(self, slot: int) -> np.ndarray:
        """[ue, cell]: the best SSB pair's gain, averaged over fading, at the nearer node.

        It is 0 but for the serving cell and its `handover.neighbours` strongest others, of the sites that held the
        strongest on the slower grid.
        """
        scenario = self._scenario
        node_slot, count = self._near.grid.nearest(slot)[0], scenario.handover.neighbours
        self._levels_stale |= node_slot != self._levels_slot
        self._levels_slot, stale = node_slot, np.flatnonzero(self._levels_stale)
        if len(stale):
            self._follow_slow_grid(slot)
            rows, levels = np.arange(len(stale))[:, None], np.zeros((len(stale), scenario.cells), np.float32)
            wanted = np.zeros((len(stale), len(self.layout.site_xy_m)), bool)
            wanted[rows, self.layout.cell_site[self._strongest(self._ssb_gain[stale], stale, count)]] = True
            if node_slot == self._mean_slot:
                levels = self._ssb_gain[stale] * wanted[:, self.layout.cell_site]
            for site, column in enumerate(wanted.T if node_slot != self._mean_slot else ()):
                for part in chunks(np.flatnonzero(column)):
                    for cell, gains in self._mean_gains(stale[part], site, node_slot, scenario.gnb.set_a):
                        levels[part, cell] = gains.max(axis=(1, 2))
            kept = self._strongest(levels, stale, count)
            self._levels[stale] = 0
            self._levels[stale[:, None], kept] = levels[rows, kept]
            self._levels_stale[:] = False
        return self._levels

    def set_serving_cell(self, slot: int, ue: int, cell: int) -> None:
        self.serving_cell[ue], self.serving_site[ue] = cell, self.layout.cell_site[cell]
        self._near.seek(slot)
        self._near.move(ue, cell)
        self._far.cells[ue], self._levels_stale[ue] = -1, True

    def set_antenna(self, cell: int, gnb: GnbSettings) -> None:
        """Give a cell another array, with as many beams. The paths stay as they are."""
        self._antennas.set_gnb(cell, gnb)
        self._stale[:, self.layout.cell_site[cell]] = self._levels_stale[:] = True
        self._changed |= (self._near.cells == cell).any(axis=1)
        self._far_stale |= self._far.cells == cell

    def set_speed(self, slot: int, ues: np.ndarray, speed_kmph: float) -> None:
        """From `slot` on, which must not lie before an earlier change. Every path keeps its phase."""
        self._serving().seek(slot)
        fastest_kmph = self.source.mobility.set_speed(slot / self._scenario.carrier.slots_per_s, ues, speed_kmph)
        self._near.change_speed(slot, fastest_kmph)
        self._mean_slot = self._levels_slot = -1

    def set_screen(self, screen: Screen, present: bool) -> None:
        screens = self.source.blockage.screens
        (screens.append if present else screens.remove)(screen)
        self._stale[screen.ue] = self._far_stale[screen.ue] = True
        self._changed[screen.ue] = self._levels_stale[screen.ue] = True

    def strongest_arrival_deg(self, ue: int, time_s: float) -> float:
        """The azimuth from which most of the serving site's power reaches a UE, within 30°."""
        paths = self.source.paths(np.array([ue]), self.serving_site[[ue]], time_s)
        near = np.cos(np.radians(paths.aoa_deg - paths.aoa_deg.T)) > np.cos(np.radians(15))
        power = paths.power()[0] * near[(near * paths.power()).sum(axis=1).argmax()]
        return float(np.angle((power * np.exp(1j * np.radians(paths.aoa_deg[0]))).sum(), deg=True))

    def describe_ues(self, cells: np.ndarray, time_s: float) -> dict[str, np.ndarray]:
        """Each UE, and its link from one of `cells` [ue]."""
        links, ues = self.source.geometry(self._ues, self.layout.cell_site[cells], time_s), self.source.terminals
        x_m, y_m = np.ascontiguousarray(self.source.mobility.position_m(time_s).T)
        where = {"cell": cells.copy(), "x_m": x_m, "y_m": y_m, "height_m": ues.height_m, "indoor": ues.indoor}
        return where | {"distance_m": links.d2d_m, "los": self.source.sight(links) > 0.5}

    def _serving(self) -> ServingSite:
        if self._changed.any():
            self._near.refresh(np.flatnonzero(self._changed))
            self._changed[:] = False
        return self._near

    def _follow_slow_grid(self, slot: int) -> int:
        """Returns the slot at which it next moves."""
        apart = self._scenario.carrier.slots(self._scenario.channel.interference_update_s)
        node_slot, end_slot = self._near.grid.nearest(slot, apart)
        if self._mean_slot != node_slot:
            self._mean_slot = node_slot
            self._stale[:], self._far.cells[:] = True, -1
        self._average()
        return end_slot

    def _average(self) -> None:
        for site, stale in enumerate(self._stale.T):
            for ues in chunks(np.flatnonzero(stale)):
                for cell, gains in self._mean_gains(ues, site, self._mean_slot):
                    self._mean_gain[ues, cell] = gains
                    self._ssb_gain[ues, cell] = gains[..., self._scenario.gnb.set_a :].max(axis=(1, 2))
        self._stale[:] = False

    def _mean_gains(
        self, ues: np.ndarray, site: int, slot: int, first_beam: int = 0
    ) -> Iterator[tuple[int, np.ndarray]]:
        time_s = slot / self._scenario.carrier.slots_per_s
        projection = self._antennas.project(self.source.paths(ues, np.full(len(ues), site), time_s), ues, time_s)
        for cell in np.flatnonzero(self.layout.cell_site == site).tolist():
            codebook, frame = self._antennas.gnbs[cell]
            yield cell, projection.mean_gains(projection.sender(codebook.from_beam(first_beam), frame))

    def _strongest(self, gain: np.ndarray, ues: np.ndarray, others: int) -> np.ndarray:
        """[ue, cell]: the serving cell, and the strongest others by `gain` [ue, cell]."""
        serving = np.arange(gain.shape[1]) == self.serving_cell[ues, None]
        return np.argsort(-np.where(serving, np.inf, gain), axis=1, kind="stable")[:, : 1 + others]

    def _follow_interferers(self) -> None:
        far, carrier = self._far, self._scenario.carrier
        if len(unset := np.flatnonzero((far.cells < 0).any(axis=1))):
            far.cells[unset], self._far_stale[unset] = self._strongest_other_cells(unset), True
        if not self._far_stale.any():
            return
        time_s, mobility = self._mean_slot / carrier.slots_per_s, self.source.mobility
        moved_m = mobility.position_m(time_s + 1 / carrier.slots_per_s) - mobility.position_m(time_s)
        velocity_mps = np.pad(moved_m * carrier.slots_per_s, ((0, 0), (0, 1)))
        for cell in np.unique(far.cells[self._far_stale]):
            for rows in chunks(np.flatnonzero((far.cells == cell) & self._far_stale)):
                ues = rows // far.cells.shape[1]
                paths = self.source.paths(ues, np.full(len(ues), self.layout.cell_site[cell]), time_s)
                projection = self._antennas.project(paths, ues, time_s)
                space = projection.space(projection.sender(*self._antennas.gnbs[cell]), self.source.max_taps)
                # These links are not followed between updates, so their fading starts afresh at each.
                shifts = doppler_hz(paths, velocity_mps[ues], carrier.frequency_ghz * 1e9)
                far.put(rows, space._replace(doppler_hz=shifts, phase_cycles=shifts.astype(float) * time_s % 1))
        self._far_stale[:] = False

    def _strongest_other_cells(self, ues: np.ndarray) -> np.ndarray:
        """By their mean over Set A, on the Rx beams that the UE is likely to use."""
        set_a = self._mean_gain[ues, ..., : self._scenario.gnb.set_a]
        use = np.square(set_a[np.arange(len(ues)), self.serving_cell[ues]].max(axis=-1).astype(float))
        harm = (set_a.mean(axis=-1) * use[:, None]).sum(axis=-1)
        harm[self.layout.cell_site == self.serving_site[ues, None]] = -1
        return np.argsort(-harm, axis=1, kind="stable")[:, : self._far.cells.shape[1]]
