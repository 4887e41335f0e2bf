"""The observer: it scores the run against the ground truth."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
import simpy

from nrsim.link.slots import NO_BEAM
from nrsim.nr.configuration import Sweep
from nrsim.ran.clock import Phase, Process, Tick
from nrsim.ran.ledger import CSI_RS, SSB, UPKEEP, Ledger
from nrsim.results.tables import Tables
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.links import Links
from nrsim.simulation.scoring import Scorecard, Totals
from nrsim.simulation.world import World


class Observer:
    """Implements the entities' Probe."""

    def __init__(
        self, env: simpy.Environment, scenario: Scenario, world: World, links: Links, ledger: Ledger, tables: Tables,
        ladder: Sequence[str], is_legacy: np.ndarray,
    ) -> None:  # fmt: skip
        self._env, self._scenario, self._world, self._links = env, scenario, world, links
        self._ledger, self._tables, self._is_legacy = ledger, tables, is_legacy
        self._fallback = ladder[-1] if len(ladder) > 1 else None
        self._ues, self._scored, self._slots = np.arange(scenario.ues), scenario.scored_occasions, ledger.slots
        self._ends = np.array([occasions.stop for occasions in ledger.occasions])
        self._beam, self._counted = np.full(scenario.ues, NO_BEAM), np.zeros(scenario.ues)
        self._scheme, self._scheme_since = [ladder[-1 if legacy else 0] for legacy in is_legacy], [0] * scenario.ues
        self._cell = world.channel.serving_cell.copy()
        self._modes: list[tuple[int, int, str, bool, int, int]] = []
        self._events: dict[str, list[int]] = defaultdict(lambda: [0] * scenario.ues)
        self._cards: dict[int, Scorecard] = {}
        self._card: Scorecard | None = None
        self._scores: dict[int, np.ndarray] = defaultdict(lambda: np.full(links.truth_dbm.shape, np.nan))
        self._predicted_rx: dict[int, np.ndarray] = defaultdict(lambda: np.full(scenario.ues, -1))
        self._totals = Totals(scenario.ues)
        self._sweeps: Counter[Sweep | None] = Counter()
        self._set_b_is_fixed, self._period, self._longest_latency = True, scenario.period_slots, 0
        env.process(self._watch())

    def planned(self, occasion: int, sweeps: Sequence[Sweep | None]) -> None:
        distinct = dict(zip(map(id, sweeps), sweeps, strict=True)).values()
        self._longest_latency = max([self._longest_latency, *(sweep.latency_slots for sweep in distinct if sweep)])
        if occasion in self._scored and self._set_b_is_fixed:
            self._sweeps.update(sweeps if len(distinct) > 1 else {sweeps[0]: len(sweeps)})
            seen = [sweep for sweep in self._sweeps if sweep]
            self._set_b_is_fixed = len(seen) <= 1 and not any(len(set(each.patterns or ())) > 1 for each in seen)

    def chosen(
        self, occasion: int, ues: np.ndarray, scores: np.ndarray, by_second_round: bool, rx_beam: np.ndarray | None
    ) -> None:
        if occasion in self._scored and self._scenario.measurement.is_monitored(occasion):
            self._scores[occasion][ues] = scores
            if rx_beam is not None:
                self._predicted_rx[occasion][ues] = rx_beam[np.arange(len(ues)), scores.argmax(axis=1)]
            self._set_b_is_fixed &= not by_second_round

    def scheme_applied(self, ue: int, scheme: str) -> None:
        if scheme != self._scheme[ue]:
            self._end_mode(ue)
            self._scheme[ue] = scheme

    def beam_applied(self, ue: int, beam: int | None, occasion: int | None = None) -> None:
        self._count_service(ue)
        self._beam[ue], now = NO_BEAM if beam is None else beam, int(self._env.now)
        if occasion is not None and now in self._slots[ue]:
            self._events["beam_switches"][ue] += 1
            self._events["switch_slots"][ue] += max(now - occasion * self._period, 0)

    def beam_failed(self, ue: int) -> None:
        self._events["beam_failures"][ue] += int(self._env.now) in self._slots[ue]

    def handed_over(self, ue: int) -> None:
        self._events["handovers"][ue] += int(self._env.now) in self._slots[ue]
        self._end_mode(ue)
        self._cell[ue] = self._world.channel.serving_cell[ue]

    def close(self) -> None:
        """Write what is left, at the end of the drop."""
        self._count_service(self._ues)
        for occasion in list(self._cards):
            self._score(occasion)
        self._ledger.flush()
        self._write_modes()
        self._write_ues()
        self._write_cells()

    def _watch(self) -> Process:
        for occasion in count():
            yield Tick(self._env, occasion * self._period, Phase.TIMER)
            self._links.observe(occasion)
            self._count_service(self._ues)
            if occasion in self._scored:
                card = Scorecard(self._links.truth_dbm, self._scores[occasion], self._scheme.copy(), self._cell.copy())
                card.best_rx, card.predicted_rx = self._links.best_rx, self._predicted_rx[occasion]
                self._card = self._cards[occasion] = card
                self._env.process(self._follow(occasion))

    def _follow(self, occasion: int) -> Process:
        """Score an occasion once its period is over, and even the slowest second round has reported."""
        slowest = self._scenario.answer_slots + self._longest_latency
        yield Tick(self._env, occasion * self._period + max(self._period, slowest), Phase.OBSERVE)
        self._score(occasion)

    def _count_service(self, ues: int | np.ndarray) -> None:
        """Credit the beam in use with the slots since it was last counted."""
        beam, now = self._beam[ues], self._env.now
        if self._card is not None:
            # A new cell's beam cannot be scored until the next occasion brings that cell's truth.
            slots, scored = now - self._counted[ues], self._card.cells[ues] == self._cell[ues]
            self._card.slots_served[ues, beam] += slots * ((beam != NO_BEAM) & scored)
            self._card.slots_without[ues] += slots * (beam == NO_BEAM)
        self._counted[ues] = now

    def _score(self, occasion: int) -> None:
        card, measured = self._cards.pop(occasion), self._ledger.measured[occasion]
        del self._ledger.measured[occasion], self._scores[occasion], self._predicted_rx[occasion]
        columns: dict[str, Any] = card.columns() | {"beams_measured": measured[:, CSI_RS] + measured[:, SSB]}
        columns |= {"ssb_measured": measured[:, SSB], "upkeep_measured": measured[:, UPKEEP]}
        columns |= {"time_s": np.full(len(self._ues), self._scenario.occasion_s(occasion)), "ue": self._ues}
        columns |= {"cell": card.cells, "scheme": card.schemes, "scores": card.scores, "rsrp_dbm": card.truth_dbm}
        if not (present := occasion < self._ends).all():
            columns = {name: np.asanyarray(values)[present] for name, values in columns.items()}
        if present.any():
            self._totals.add(columns)
            self._tables.append("beams", **columns)

    def _end_mode(self, ue: int) -> None:
        now, slots = int(self._env.now), self._slots[ue]
        start, end = max(self._scheme_since[ue], slots.start), min(now, slots.stop)
        self._scheme_since[ue] = now
        if end > start:
            fallback = self._scheme[ue] == self._fallback and not self._is_legacy[ue]
            self._modes.append((ue, int(self._cell[ue]), self._scheme[ue], fallback, start, end))
            self._events["fallback_slots"][ue] += (end - start) * fallback

    def _write_modes(self) -> None:
        for ue in range(len(self._ues)):
            self._end_mode(ue)
        if not self._modes:
            return
        ues, cells, schemes, fallbacks, starts, ends = zip(*sorted(self._modes, key=lambda mode: mode[0]), strict=True)
        rate = self._scenario.carrier.slots_per_s
        self._tables.append(
            "modes", ue=ues, cell=cells, scheme=schemes, fallback=fallbacks,
            start_s=np.array(starts) / rate, end_s=np.array(ends) / rate,
        )  # fmt: skip

    def _write_ues(self) -> None:
        data_plane, events = self._world.data_plane, self._events
        columns: dict[str, Any] = {name: events[name] for name in ("beam_switches", "beam_failures", "handovers")}
        columns |= dict.fromkeys(
            ("throughput_mbps", "perceived_mbps", "blocks", "block_errors"), [None] * len(self._ues)
        )
        columns |= {} if data_plane is None else data_plane.results()
        columns["dl_bits"], columns["ul_bits"] = zip(*self._ledger.bits, strict=True)
        columns["legacy"] = self._is_legacy
        with np.errstate(invalid="ignore"):
            columns["fallback_share"] = np.divide(events["fallback_slots"], list(map(len, self._slots)))
            slots = np.divide(events["switch_slots"], events["beam_switches"])
        columns["beam_delay_ms"] = slots * 1000 / self._scenario.carrier.slots_per_s
        self._tables.append("ues", ue=self._ues, **self._world.channel.at_the_drop, **columns, **self._totals.columns())

    def _write_cells(self) -> None:
        cells, timing, nominal = self._scenario.cells, self._scenario.measurement, np.full(2, np.nan)
        if self._set_b_is_fixed and self._sweeps:
            sent = np.zeros(2)  # CSI-RS alone, and every kind
            for sweep, times in self._sweeps.items():
                if sweep is not None:
                    duty = timing.measured_occasions / timing.cycle if sweep.skips else 1
                    sent += times * len(sweep.in_turn(0).beams) * duty * np.array([sweep.rs != "ssb", 1])
            nominal = 1 - sent / (self._sweeps.total() * self._scenario.gnb.set_a)
        counts = np.array(self._ledger.sent)
        self._tables.append(
            "cells", cell=np.arange(cells), ues=np.bincount(self._world.channel.at_the_drop["cell"], minlength=cells),
            occasions_in_use=self._ledger.occasions_in_use, csi_rs_sent=counts[:, CSI_RS],
            ssb_sent=counts[:, SSB], mor=np.full(cells, nominal[0]), mor_option1=np.full(cells, nominal[1]),
        )  # fmt: skip
