"""The channel of a whole drop: which links matter, and their state at any time."""

from collections.abc import Hashable, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from nrsim.channel.beamspace import BeamSpace
from nrsim.channel.blockers import PlacedBlocker
from nrsim.channel.grid import FOR_EVER
from nrsim.channel.layout import Layout
from nrsim.channel.link_rows import ServingRows
from nrsim.channel.links import Antennas
from nrsim.channel.moving_links import MovingLinks
from nrsim.channel.neighbours import Neighbours
from nrsim.channel.occasions import OccasionTables
from nrsim.channel.other_sites import Interferers, MeanGains, SsbLevels
from nrsim.channel.paths import PathSource
from nrsim.channel.phase_history import PhaseHistory
from nrsim.channel.ray_traced import RayTraced
from nrsim.channel.routes import MobilityModel
from nrsim.channel.tr38901.source import Tr38901
from nrsim.errors import NrsimError
from nrsim.scenario.scenario import Scenario
from nrsim.scenario.settings import GnbSettings
from nrsim.streams import Streams

_SPANS_KEPT = 12  # about as many as one run's turn holds
_STILL_FOR_S = 0.1


class FadingLinks(NamedTuple):
    """Links for the data plane: link row x links + link of `space` and `turns` comes from `cells` [row, link]."""

    space: BeamSpace
    turns: np.ndarray
    cells: np.ndarray
    origin_slot: int  # where the space's time starts


class Downlink(NamedTuple):
    """What the data plane sees before `end_slot`. Link 0 of `near` is the serving one."""

    rows: np.ndarray  # [ue]
    near: FadingLinks  # from the serving site
    far: FadingLinks  # the strongest cells of other sites
    near_gain: np.ndarray  # [row, link, Rx beam, Tx beam], averaged over fading
    mean_gain: np.ndarray  # the same for all, [ue, cell, Rx beam, Tx beam], on the slower grid
    end_slot: int


class NetworkChannel:
    """Tx beams count through Set A and then the SSB beams; Rx beams count through the panels.

    Any time may be asked for, in any order, with the same result. Going back replays the phases from time 0.
    Up to `runs` runs can share it, each through a `twin`, as long as none changes antennas, speeds or blockers.
    """

    has_true_levels = True
    occasions_present: list[int] | None = None

    def __init__(
        self, scenario: Scenario, streams: Streams, mobility: tuple[str, MobilityModel] | None = None, runs: int = 1
    ) -> None:
        """The user's `mobility` comes with its name, and takes the place of the scenario's."""
        self._scenario = scenario
        self._ues = np.arange(scenario.ues)
        self._power_mw = np.float32(10 ** (scenario.rs_power_dbm / 10))
        self.layout = layout = Layout(scenario)
        self.source: PathSource = (
            RayTraced(scenario, layout, streams)
            if scenario.paths.file
            else Tr38901(scenario, layout, streams, mobility)
        )
        self._antennas = antennas = Antennas(scenario, layout, self.source.mobility)
        self._means = MeanGains(scenario, layout, self.source, antennas)
        self._searched = SsbLevels(scenario, self._means)
        self._selected = SsbLevels(scenario, self._means)
        history = PhaseHistory(scenario, self.source)
        self._neighbours = None
        self.serving_cell = self._searched.at(0).best.argmax(axis=1)
        if scenario.measures_neighbours:
            self._neighbours = Neighbours(scenario, layout, self.source, antennas, self._searched, history)
            self._choose_cells_of_still_ues(self._neighbours)
        self._rows = self._ues.copy()
        self._attached = attached = ServingRows(
            self.serving_cell, layout.cell_site, runs if scenario.handover.enabled else 1
        )
        self._near = MovingLinks(scenario, self.source, antennas, attached, history, scenario.link.enabled)
        self._far = Interferers(scenario, layout, self.source, antennas, self._means, attached)
        self._tables = OccasionTables(scenario, self._near, attached)
        # For runs that share it: by the slots of a span, the serving cells and the mean powers that one found.
        self._spans: dict[bytes, tuple[np.ndarray, np.ndarray]] | None = {} if runs > 1 else None
        self._changed = np.zeros(len(attached.ue), bool)
        self.at_the_drop = self.describe_ues(self.serving_cell, 0)
        self.cell_end_slots = [FOR_EVER] * scenario.cells

    @staticmethod
    def depends_on(scenario: Scenario) -> Hashable:
        """All that it reads of a scenario."""
        link = scenario.link
        timing = (scenario.sampling_slots, scenario.scored_slots.stop)
        radio = scenario.network, scenario.carrier, scenario.channel, scenario.paths, scenario.gnb, scenario.ue
        selection = scenario.selects_cells_ideally and scenario.neighbour_slots
        handover = scenario.handover.enabled, scenario.handover.neighbours, selection, scenario.ssb_period_slots
        return radio, timing, handover, link.enabled, link.fading_interferers, scenario.tracks_ssb

    def twin(self) -> NetworkChannel:
        """For another run, before any has started."""
        twin = copy(self)
        twin.serving_cell = self.serving_cell.copy()
        twin._rows = self._rows.copy()
        return twin

    def steady_until(self, slot: int) -> int:
        """Runs that share the channel can go from `slot` up to this one in turn, and nothing is worked out twice."""
        end = min(self._geometry_end(slot), self._tables.end(slot))
        if self._scenario.selects_cells_ideally:  # all the runs change a UE's cell together, in its one row
            return min(end, (slot // self._scenario.neighbour_slots + 1) * self._scenario.neighbour_slots)
        return end

    def span_end(self, slot: int, longest: int) -> int:
        """The next multiple of `longest`, or the next update of the geometry if that comes first."""
        grid = self._near.grid
        return min((slot // longest + 1) * longest, grid.slot(grid.index(slot) + 1))

    def mean_mw(self, slots: np.ndarray, ues: np.ndarray) -> np.ndarray:
        """[ue, Rx beam, Set A]: the mean power from each UE's serving cell, over rising `slots` of one span."""
        if self._spans is None or len(ues) < len(self._ues):
            return self._mean_mw(slots, ues)
        key = slots.tobytes()
        if key not in self._spans:
            if len(self._spans) == _SPANS_KEPT:
                del self._spans[next(iter(self._spans))]
            self._spans[key] = self.serving_cell.copy(), self._mean_mw(slots, ues)
        cells, power_mw = self._spans[key]
        if len(elsewhere := np.flatnonzero(cells != self.serving_cell)):
            power_mw = power_mw.copy()
            power_mw[elsewhere] = self._mean_mw(slots, elsewhere)
        return power_mw

    def received_mw(self, slot: int, ues: np.ndarray, resources: range, wanted: np.ndarray | None = None) -> np.ndarray:
        """[ue, Rx beam, resource]: power per resource element from each UE's serving cell.

        With a mask of that shape, the entries that are not `wanted` may be 0.
        """
        self._take_changes()
        rows = self._rows[ues]
        if self._tables.holds(slot, resources):
            gains = self._tables.at(slot)[rows, :, resources.start : resources.stop]
        elif wanted is None:
            gains = self.gains(ues, [slot], resources)[0]
        else:
            gains = self._near.pair_gains(rows, slot, resources, wanted)
        gains *= self._power_mw
        return gains

    def probed_mw(self, slot: int, ues: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The same on other beams, by their weights [beam, element]."""
        self._take_changes()
        probe = len(weights), np.asarray(weights, complex).tobytes()
        return (
            self._near.gains(self._rows[ues], np.array([slot], float), range(len(weights)), probe)[0] * self._power_mw
        )

    def gains(self, ues: np.ndarray, slots: Sequence[float], beams: range) -> np.ndarray:
        """[time, ue, Rx beam, Tx beam] of the serving links, from one Tx polarisation, as the mean of the two at Rx.

        It holds the first of the rising `slots`, and as many more as the same geometry serves.
        """
        self._take_changes()
        return self._near.gains(self._rows[ues], np.array(slots, float), beams)

    def downlink(self, slot: int) -> Downlink:
        """The serving site at its nearer node, and the other sites at the nearer node of a slower grid."""
        self._take_changes()
        near = self._near
        far = self._far
        start = self._near.seek(slot)[0]
        node = near.node(int(near.grid.nearest(slot)[0] != start))
        self._means.update(self._slow_node(slot)[0])
        far.update()
        return Downlink(
            self._rows,
            FadingLinks(node.links.space, node.links.turns, near.cells, start),
            FadingLinks(far.links.space, far.links.turns, far.cells, far.slot),
            node.mean_gain,
            self._means.table,
            self._geometry_end(slot),
        )

    def neighbour_cells(self, slot: int) -> np.ndarray:
        """[ue, place]: each UE's strongest cells at its latest search, the strongest first."""
        assert self._neighbours is not None
        return self._neighbours.cells(slot)

    def neighbours_mw(self, slot: int, ues: np.ndarray, places: np.ndarray) -> np.ndarray:
        """[link, Rx beam, SSB beam]: the power from some of those cells, each given by its UE and place."""
        assert self._neighbours is not None
        return self._neighbours.gains(slot, ues, places) * self._power_mw

    def swept_neighbours_mw(self, slot: int) -> np.ndarray:
        """[ue, place, SSB beam]: the same for all, in the slot of an SSB burst, on the Rx beam whose turn it is."""
        assert self._neighbours is not None
        return self._neighbours.swept_gains(slot) * self._power_mw

    def average_mw(self, slot: int) -> np.ndarray:
        """[ue, cell, Rx beam]: each cell's power, averaged over fading and over its SSB beams.

        It follows the motion for the cells that a UE measures, and is that of its latest search for the others.
        """
        searched = self._searched.at(self._near.grid.latest(slot, self._scenario.cell_search_slots))
        gains = searched.average.copy()
        if self._neighbours is not None:
            gains[self._ues[:, None], self._neighbours.cells(slot)] = self._neighbours.average_gains(slot)
        return gains * self._power_mw

    def strongest_cells(self, slot: int) -> np.ndarray:
        """[ue]: the cell with the best SSB pair, averaged over fading, at the nearer node. So it is at the drop."""
        best = self._selected.at(self._near.grid.nearest(slot)[0]).best
        return np.where(best.any(axis=1), best.argmax(axis=1), self.serving_cell)

    def set_serving_cells(self, slot: int, ues: np.ndarray, cells: np.ndarray) -> None:
        self._near.seek(slot)
        new = []
        for ue, cell in zip(ues.tolist(), cells.tolist(), strict=True):
            self._rows[ue], is_new = self._attached.move(self._rows[ue], cell)
            new.append(is_new)
        self.serving_cell[ues] = cells
        if len(rows := self._rows[ues][new]):
            self._near.attach(rows)
            self._far.cells[rows] = -1
            self._tables.stale[rows] = True

    def set_antenna(self, cell: int, gnb: GnbSettings) -> None:
        """Give a cell another array, with as many beams. The paths stay as they are."""
        self._antennas.set_gnb(cell, gnb)
        self._means.stale[:, self.layout.cell_site[cell]] = True
        self._searched.slot = self._selected.slot = -1
        if self._neighbours is not None:
            self._neighbours.note_antenna(cell)
        self._changed |= (self._near.cells == cell).any(axis=1)
        self._far.stale |= self._far.cells == cell

    def set_speed(self, slot: int, ues: np.ndarray, speed_kmph: float) -> None:
        """From `slot` on, which must not lie before an earlier change. Every path keeps its phase."""
        self._take_changes()
        self._near.seek(slot)
        if self._neighbours is not None:
            self._neighbours.cells(slot)
        fastest_kmph = self.source.mobility.set_speed(slot / self._scenario.carrier.slots_per_s, ues, speed_kmph)
        self._near.change_speed(slot, fastest_kmph)
        self._means.slot = self._far.slot = self._searched.slot = self._selected.slot = -1
        if self._neighbours is not None:
            self._neighbours.change_speed(slot, fastest_kmph)
        self._tables.clear()

    def set_blocker(self, blocker: PlacedBlocker, present: bool) -> None:
        (self.source.placed_blockers.append if present else self.source.placed_blockers.remove)(blocker)
        self._means.stale[blocker.ue] = True
        row = self._rows[blocker.ue]
        self._far.stale[row] = self._changed[row] = True
        self._searched.slot = self._selected.slot = -1
        if self._neighbours is not None:
            self._neighbours.note_blocker(blocker.ue)

    def strongest_arrival_deg(self, ue: int, time_s: float) -> float:
        """The azimuth from which most of the serving site's power reaches a UE, within 30°."""
        paths = self.source.paths(np.array([ue]), self.layout.cell_site[self.serving_cell[[ue]]], time_s)
        near = np.cos(np.radians(paths.aoa_deg - paths.aoa_deg.T)) > np.cos(np.radians(15))
        power = paths.power()[0] * near[(near * paths.power()).sum(axis=1).argmax()]
        return float(np.angle((power * np.exp(1j * np.radians(paths.aoa_deg[0]))).sum(), deg=True))

    def position_m(self, time_s: float) -> np.ndarray:
        """[ue, 2]; NaN where it is not known."""
        return self.source.mobility.position_m(time_s)

    def motion(self, time_s: float) -> tuple[np.ndarray, np.ndarray]:
        """Each UE's position and velocity, [ue, 2]."""
        xy_m = self.position_m(time_s)
        rate = self._scenario.carrier.slots_per_s
        if np.isnan(xy_m).any():
            raise NrsimError("the file of paths holds no positions.")
        return xy_m.copy(), (self.position_m(time_s + 1 / rate) - xy_m) * rate

    def describe_ues(self, cells: np.ndarray, time_s: float) -> dict[str, np.ndarray]:
        """Each UE, and its link from one of `cells` [ue]."""
        x_m, y_m = np.ascontiguousarray(self.position_m(time_s).T)
        link = self.source.describe(self._ues, self.layout.cell_site[cells], time_s)
        return {"cell": cells.copy(), "x_m": x_m, "y_m": y_m} | link

    def _choose_cells_of_still_ues(self, neighbours: Neighbours) -> None:
        """A motionless UE's fading never averages out, so it starts in the cell that is strongest with that fading."""
        cells = neighbours.cells(0)
        ues = np.flatnonzero((self.position_m(0) == self.position_m(_STILL_FOR_S)).all(axis=1))
        if len(ues):
            rows, places = np.indices(cells[ues].shape).reshape(2, -1)
            gains = neighbours.gains(0, ues[rows], places).reshape(len(ues), cells.shape[1], -1)
            self.serving_cell[ues] = cells[ues, gains.max(axis=2).argmax(axis=1)]

    def _mean_mw(self, slots: np.ndarray, ues: np.ndarray) -> np.ndarray:
        return self.gains(ues, slots.tolist(), range(self._scenario.gnb.set_a)).mean(axis=0) * self._power_mw

    def _take_changes(self) -> None:
        if self._changed.any():
            self._near.refresh(np.flatnonzero(self._changed))
            self._tables.stale |= self._changed
            self._changed[:] = False

    def _slow_node(self, slot: int) -> tuple[int, int]:
        return self._near.grid.nearest(slot, self._scenario.carrier.slots(self._scenario.channel.interference_update_s))

    def _geometry_end(self, slot: int) -> int:
        grid = self._near.grid
        return min(grid.nearest(slot)[1], grid.slot(grid.index(slot) + 1), self._slow_node(slot)[1])
