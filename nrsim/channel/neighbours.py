"""The SSB beams of the cells that each UE measures, with the fading that they would have as its serving cell."""

import numpy as np

from nrsim.channel.layout import Layout
from nrsim.channel.link_rows import LinkRows
from nrsim.channel.links import Antennas
from nrsim.channel.moving_links import MovingLinks
from nrsim.channel.other_sites import SsbLevels
from nrsim.channel.paths import PathSource
from nrsim.channel.phase_history import PhaseHistory
from nrsim.scenario.scenario import Scenario

_BURSTS_AT_ONCE = 32


class Neighbours:
    """A search finds each UE's strongest cells by their fading-averaged SSB, and they are followed until the next.

    It keeps `handover.neighbours` + 1 cells, since one is usually the serving cell. So the list does not depend on
    which cell serves the UE, and the runs of a comparison share it. A `place` is an index in that list.
    """

    def __init__(
        self,
        scenario: Scenario,
        layout: Layout,
        source: PathSource,
        antennas: Antennas,
        levels: SsbLevels,
        history: PhaseHistory,
    ) -> None:
        self._scenario = scenario
        self._levels = levels
        self._places = min(scenario.handover.neighbours + 1, scenario.cells)
        self._cells = self._strongest(0)
        self._searched_slot = 0
        self._row = np.arange(self._cells.size).reshape(self._cells.shape)  # [ue, place]
        self._rows = LinkRows(self._row.ravel() // self._places, self._cells.flatten(), layout.cell_site)
        self._links = MovingLinks(scenario, source, antennas, self._rows, history, ssb_only=True)
        self._changed = np.zeros(self._cells.size, bool)  # [row], by an antenna or a blocker
        self._swept_slots = range(0)
        self._swept = np.zeros(0, np.float32)

    def cells(self, slot: int) -> np.ndarray:
        """[ue, place], the strongest first."""
        self._links.seek(slot)
        if self._changed.any():
            self._links.refresh(np.flatnonzero(self._changed))
            self._changed[:] = False
        searched_slot = self._links.grid.latest(slot, self._scenario.cell_search_slots)
        if searched_slot != self._searched_slot:
            self._searched_slot = searched_slot
            self._follow(self._strongest(searched_slot))
        return self._cells

    def gains(self, slot: int, ues: np.ndarray, places: np.ndarray) -> np.ndarray:
        """[link, Rx beam, SSB beam]."""
        self.cells(slot)
        beams = range(self._scenario.gnb.ssb_beams)
        return self._links.gains(self._row[ues, places], np.array([slot], float), beams)[0]

    def swept_gains(self, slot: int) -> np.ndarray:
        """[ue, place, SSB beam], in the slot of an SSB burst, on the Rx beam whose turn it is."""
        self.cells(slot)
        if slot not in self._swept_slots:
            period = self._scenario.ssb_period_slots
            slots = range(slot, max(slot + 1, self._scenario.scored_slots.stop), period)[:_BURSTS_AT_ONCE]
            rx_beams = self._scenario.rx_beam_in_turn(np.array(slots))
            self._swept = self._links.swept_gains(np.array(slots, float), rx_beams)
            self._swept_slots = slots[: len(self._swept)]
        return self._swept[self._swept_slots.index(slot)][self._row]

    def average_gains(self, slot: int) -> np.ndarray:
        """[ue, place, Rx beam], averaged over fading and over the SSB beams."""
        self.cells(slot)
        return self._links.average_gains(slot)[self._row]

    def change_speed(self, slot: int, fastest_kmph: float) -> None:
        """`cells` must have been asked for this slot before the UEs' routes were changed."""
        self._links.change_speed(slot, fastest_kmph)
        self._search_again()

    def note_antenna(self, cell: int) -> None:
        self._changed |= self._rows.cell == cell
        self._search_again()

    def note_blocker(self, ue: int) -> None:
        self._changed[self._row[ue]] = True
        self._search_again()

    def _search_again(self) -> None:
        self._searched_slot = -1
        self._swept_slots = range(0)

    def _strongest(self, slot: int) -> np.ndarray:
        return np.argsort(-self._levels.at(slot).best, axis=1, kind="stable")[:, : self._places]

    def _follow(self, cells: np.ndarray) -> None:
        """A cell that stays among a UE's strongest keeps its row, and each new one takes a row that is left."""
        is_same = cells[:, :, None] == self._cells[:, None, :]  # [ue, new place, old place]
        is_new = ~is_same.any(axis=2)
        free_rows = self._row[~is_same.any(axis=1)]
        self._row = np.take_along_axis(self._row, is_same.argmax(axis=2), axis=1)
        self._row[is_new] = free_rows
        self._cells = cells
        if len(free_rows):
            self._links.leave(free_rows)
            self._rows.assign(free_rows, cells[is_new])
            self._links.attach(free_rows)
            self._swept_slots = range(0)
