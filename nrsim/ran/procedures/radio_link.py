"""Radio link monitoring, failure and re-establishment (TS 38.213 5, TS 38.331 5.3.10 and 5.3.7).

    gNB                                   UE
     | ====== its beam, too weak =======>  |   N310 bursts start T310, and N311 good ones stop it
     |                                     |   when it runs out, or random access gives up, the link has failed
     | <---- ReestablishmentRequest -----  |   to the best cell, once there is one. `random_access` answers it

Until it finds a cell, the UE is out of coverage: it measures SSB, and sends nothing.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nrsim.nr import bits
from nrsim.ran.clock import Clock, Phase, Process
from nrsim.ran.probe import LinkProbe
from nrsim.ran.procedures.cell_change import CellChange
from nrsim.ran.procedures.random_access import AccessRequest, RandomAccess, cells_to_release
from nrsim.ran.receiver.rx_beams import RxBeams
from nrsim.ran.receiver.ssb import Tracked, window_bursts
from nrsim.ran.ue import Connection, Ue
from nrsim.scenario.scenario import Scenario


@dataclass(eq=False)
class ReestablishmentRequest(AccessRequest):
    more_bits = bits.REESTABLISHMENT_REQUEST_BITS


@dataclass
class _Monitoring:
    samples: int = 0  # since it got its first beam in this cell
    in_a_row: int = 0  # bursts out of sync, or while T310 runs, in sync
    t310_end: int | None = None  # a slot, while it runs


@dataclass
class RadioLink:
    scenario: Scenario
    clock: Clock
    log: Any
    probe: LinkProbe
    rx_beams: RxBeams
    random_access: RandomAccess
    cell_change: CellChange

    def __post_init__(self) -> None:
        self._window = window_bursts(self.scenario, self.scenario.radio_link.out_window_ms)
        self.random_access.gave_up.listen(lambda failure: self._fail(*failure))

    def at_ue(self, ue: Ue) -> None:
        ue.heard_ssb.listen(partial(self._check, ue))

    def _check(self, ue: Ue, tracked: Tracked) -> None:
        if ue.attachment.beam is None or ue.thresholds is None:
            return
        settings = ue.thresholds.radio_link
        state = ue.attachment.state(_Monitoring)
        state.samples += 1
        if state.t310_end is None:
            is_out = tracked.out_sinr_db < settings.out_db and state.samples >= self._window
            state.in_a_row = state.in_a_row + 1 if is_out else 0
            if state.in_a_row >= settings.n310:
                slots = max(1, self.scenario.carrier.slots(settings.t310_ms / 1000))
                self._set_t310(ue, state, self.clock.slot + slots)
                ue.after(slots, self._end_t310, ue, state)
        else:
            state.in_a_row = state.in_a_row + 1 if tracked.in_sinr_db > settings.in_db else 0
            if state.in_a_row >= settings.n311:
                self._set_t310(ue, state, None)

    def _set_t310(self, ue: Ue, state: _Monitoring, end: int | None) -> None:
        state.t310_end = end
        state.in_a_row = 0
        self.probe.t310_runs(ue.index, end is not None)

    def _end_t310(self, ue: Ue, state: _Monitoring) -> None:
        if state.t310_end == self.clock.slot:
            self._fail(ue, "t310")

    def _fail(self, ue: Ue, cause: str) -> None:
        self.probe.link_failed(ue.index, cause)
        self.log.info("link_failed", slot=self.clock.slot, cell=ue.cell, ue=ue.index, cause=cause)
        last_cells = cells_to_release(ue)
        self.cell_change.enter(ue, ue.cell, Connection.LOST)
        self.clock.start(self._reestablish(ue, last_cells))

    def _reestablish(self, ue: Ue, last_cells: frozenset[int]) -> Process:
        lost = ue.attachment
        wait_slots = self.scenario.carrier.slots(self.scenario.radio_link.reestablishment_ms / 1000)
        yield self.clock.until(self.clock.slot + max(1, wait_slots), Phase.TIMER)
        while not lost.has_ended:  # as it does if ideal selection moves the UE
            if (cell := self._suitable_cell(ue)) is None:
                self.probe.found_no_cell(ue.index)
                yield ue.heard_ssb.next()
            else:
                self.cell_change.enter(ue, cell, Connection.ARRIVING)
                self.random_access.start(ue, 0, last_cells, ReestablishmentRequest)

    def _suitable_cell(self, ue: Ue) -> int | None:
        """The strongest that it detects, if that is strong enough to ask for a beam."""
        [best_dbm], _ = self.rx_beams.best_of_cells(np.array([ue.index]))
        best_dbm = np.fmax(best_dbm, -np.inf)
        if best_dbm.max() < self.scenario.ue_noise_dbm + (ue.thresholds or self.scenario).recovery.candidate_db:
            return None
        return int(best_dbm.argmax()) if self.scenario.measures_neighbours else ue.cell
