"""Each UE's changes of cell and failures, and the KPIs of TR 36.839 5.2 that follow from them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import simpy

from nrsim.results.tables import COLUMNS, Tables
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.links import Links
from nrsim.simulation.service import Service
from nrsim.simulation.world import World

_PING_PONG_S = 1.0  # TR 36.839 5.2.2
_COUNTS = (
    "handovers",
    "handover_attempts",
    "handover_failures",
    "ping_pongs",
    "radio_link_failures",
    "beam_failures",
    "interruptions",
)


class _Departure(NamedTuple):
    slot: int
    cell: int
    cause: str
    target: int | None = None  # None after a failure
    during_t310: bool = False


@dataclass
class _Link:
    cell: int
    is_connected: bool = False
    since_slot: int = 0
    previous_cell: int | None = None  # that a handover brought it from
    departure: _Departure | None = None  # until it is connected again
    t310_runs: bool = False
    out_of_coverage_since: int | None = None


class LinkEvents:
    """Implements the entities' LinkProbe. An event counts if it ends after the warm-up.

    A handover fails if its command comes while T310 runs, if the link fails while another cell is stronger, or if the
    target does not answer. None of that depends on the rule or its settings. A UE obeys a late command (TS 38.331).
    """

    def __init__(
        self,
        env: simpy.Environment,
        scenario: Scenario,
        world: World,
        links: Links,
        service: Service,
        tables: Tables,
        slots: Sequence[range],
        genie_ues: np.ndarray,
    ) -> None:
        """`slots` [ue] are the slots that are scored. The `genie_ues` change cell with no interruption."""
        self._env = env
        self._slots_per_s = scenario.carrier.slots_per_s
        self._world = world
        self._links = links
        self._service = service
        self._tables = tables
        self._slots = slots
        self._genie_ues = set(genie_ues.tolist())
        self._link_of_ue = [_Link(cell) for cell in world.channel.serving_cell.tolist()]
        self._another_is_better = np.zeros(scenario.ues, bool)
        self._sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(scenario.ues))
        self._rows: list[dict[str, Any]] = []

    def beam_failed(self, ue: int, cause: str) -> None:
        self._add(ue, "beam_failure", cause, self._link_of_ue[ue].cell, beam_failures=1)
        self._set_failure(ue, True)

    def t310_runs(self, ue: int, runs: bool) -> None:
        self._link_of_ue[ue].t310_runs = runs

    def cells_compared(self, ues: np.ndarray, another_is_better: np.ndarray) -> None:
        self._another_is_better[ues] = another_is_better

    def left_cell(self, ue: int, source: int, target: int, cause: str) -> None:
        link = self._link_of_ue[ue]
        if link.departure is not None and link.departure.target is None:
            return  # ideal selection ends a failure, in the new cell
        if link.departure is not None:  # it never had a beam in the cell that it leaves
            self._arrive(ue, source, None)
        self._leave(ue, _Departure(int(self._env.now), source, cause, target, link.t310_runs and cause != "ideal"))

    def link_failed(self, ue: int, cause: str) -> None:
        link = self._link_of_ue[ue]
        now = int(self._env.now)
        if link.is_connected:
            failed = int(self._another_is_better[ue])
            counts = {"radio_link_failures": 1, "handover_failures": failed, "handover_attempts": failed}
            self._add(ue, "radio_link_failure", cause, link.cell, self._stay(link, now), **counts)
            self._leave(ue, _Departure(now, link.cell, cause))
        elif link.departure is None:  # it has never had a beam, and may get its first in another cell
            link.departure = _Departure(now, link.cell, cause)
        elif link.departure.target is not None:
            details = {"target_cell": link.departure.target} | self._stay(link, link.departure.slot)
            self._add(ue, "handover_failure", cause, link.cell, details, handover_failures=1, handover_attempts=1)
            link.departure = _Departure(link.departure.slot, link.cell, cause)

    def found_no_cell(self, ue: int) -> None:
        link = self._link_of_ue[ue]
        if link.out_of_coverage_since is None:
            link.out_of_coverage_since = int(self._env.now)
            self._add(ue, "out_of_coverage", "no_cell", link.cell)

    def connected(self, ue: int) -> None:
        link = self._link_of_ue[ue]
        cell = int(self._world.channel.serving_cell[ue])
        if link.departure is not None:
            slots = 0 if ue in self._genie_ues else self._env.now - link.departure.slot
            self._arrive(ue, cell, 1000 * slots / self._slots_per_s)
        link.cell = cell
        link.is_connected = True
        self._end_out_of_coverage(ue)
        self._set_failure(ue, False)

    def close(self) -> None:
        for ue in range(len(self._link_of_ue)):
            self._end_out_of_coverage(ue)
        if self._rows:
            self._tables.append(
                "link_events", **{name: [row.get(name) for row in self._rows] for name in COLUMNS["link_events"]}
            )

    def columns(self) -> dict[str, np.ndarray]:
        """Of the `ues` table."""
        sums = self._sums
        with np.errstate(invalid="ignore"):
            return {name: sums[name].astype(int) for name in _COUNTS} | {
                "interruption_ms": sums["interruption_ms"] / sums["interruptions"],
                "out_of_coverage_share": sums["out_of_coverage_slots"] / [len(each) for each in self._slots],
            }

    def _leave(self, ue: int, departure: _Departure) -> None:
        link = self._link_of_ue[ue]
        link.departure = departure
        link.is_connected = False
        link.t310_runs = False
        self._another_is_better[ue] = False
        self._set_failure(ue, False)  # it has no beam now, which is unserved too

    def _arrive(self, ue: int, cell: int, interruption_ms: float | None) -> None:
        link = self._link_of_ue[ue]
        departure = link.departure
        assert departure is not None
        details = {"target_cell": cell, "interruption_ms": interruption_ms}
        if departure.target is None:
            self._add(ue, "reestablishment", departure.cause, departure.cell, details)
            link.previous_cell = None
        else:
            details |= self._stay(link, departure.slot)
            is_short = departure.slot - link.since_slot < _PING_PONG_S * self._slots_per_s
            self._add(
                ue,
                "handover",
                departure.cause,
                departure.cell,
                details,
                handovers=1,
                handover_attempts=1,
                handover_failures=departure.during_t310,
                ping_pongs=is_short and cell == link.previous_cell,
                interruptions=interruption_ms is not None,
                interruption_ms=interruption_ms or 0,
            )
            link.previous_cell = departure.cell
        link.cell = cell
        link.departure = None
        link.since_slot = int(self._env.now)

    def _stay(self, link: _Link, until: int) -> dict[str, Any]:
        return {"stay_s": (until - link.since_slot) / self._slots_per_s}

    def _add(
        self, ue: int, event: str, cause: str, cell: int, details: dict[str, Any] | None = None, **counts: float
    ) -> None:
        if int(self._env.now) not in self._slots[ue]:
            return
        for name, count in counts.items():
            self._sums[name][ue] += count
        if self._tables.keeps("link_events"):
            time_s = self._env.now / self._slots_per_s
            x_m, y_m = self._world.channel.position_m(time_s)[ue].tolist()
            row = {"time_s": time_s, "ue": ue, "event": event, "cause": cause, "cell": cell, "x_m": x_m, "y_m": y_m}
            row["handover_failure"] = bool(counts.get("handover_failures"))
            row["ping_pong"] = bool(counts.get("ping_pongs"))
            self._rows.append(row | (details or {}))

    def _end_out_of_coverage(self, ue: int) -> None:
        link = self._link_of_ue[ue]
        if link.out_of_coverage_since is not None:
            slots = self._slots[ue]
            start = max(link.out_of_coverage_since, slots.start)
            self._sums["out_of_coverage_slots"][ue] += max(min(self._env.now, slots.stop) - start, 0)
            link.out_of_coverage_since = None

    def _set_failure(self, ue: int, has_failed: bool) -> None:
        self._service.in_failure[ue] = has_failed
        self._links.steer_receivers()
