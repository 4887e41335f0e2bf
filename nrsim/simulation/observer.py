"""The observer: it scores the run against the ground truth."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import simpy

from nrsim.link.link_figures import LINK_COLUMNS
from nrsim.link.packet_figures import PACKET_COLUMNS
from nrsim.nr.capabilities import Demands
from nrsim.nr.configuration import Configuration, Sweep
from nrsim.ran.clock import Phase, Process, Tick
from nrsim.ran.ledger import CSI_RS, SSB, UPKEEP, Ledger
from nrsim.results.tables import Tables
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.link_events import LinkEvents
from nrsim.simulation.links import Links
from nrsim.simulation.scoring import Scorecard, Totals, of_first_beam
from nrsim.simulation.service import Service
from nrsim.simulation.world import World


@dataclass
class _Truth:
    """How things stood at a scored occasion. `served` is known once the next has come."""

    rsrp_dbm: np.ndarray
    best_rx: np.ndarray
    cell: np.ndarray
    xy_m: np.ndarray
    scheme: list[str]
    is_sample: np.ndarray
    served: dict[str, np.ndarray] = field(default_factory=dict)


class Observer:
    """Implements the entities' Probe. Which UEs and occasions are samples does not depend on the scheme."""

    def __init__(
        self,
        env: simpy.Environment,
        scenario: Scenario,
        world: World,
        links: Links,
        service: Service,
        link_events: LinkEvents,
        ledger: Ledger,
        tables: Tables,
        ladder: Sequence[str],
        is_legacy: np.ndarray,
        is_genie: bool,
        has_predictions: bool,
    ) -> None:
        self._env = env
        self._scenario = scenario
        self._world = world
        self._links = links
        self._service = service
        self._link_events = link_events
        self._demands = Demands(scenario)
        self._ledger = ledger
        self._tables = tables
        self._is_legacy = is_legacy
        self._is_predicted = ~is_legacy & has_predictions
        self._is_genie = is_genie
        self._fallback = ladder[-1] if len(ladder) > 1 else None
        self._ues = np.arange(scenario.ues)
        self._timing = scenario.measurement
        self._period = scenario.period_slots
        self._scored = scenario.scored_occasions
        self._slots = ledger.slots
        self._ends = np.array([occasions.stop for occasions in ledger.occasions])
        self._scheme = [ladder[-1 if legacy else 0] for legacy in is_legacy]
        self._scheme_since = [0] * scenario.ues
        self._cell = world.channel.serving_cell.copy()
        self._cell_since = np.zeros(scenario.ues, int)
        self._modes: list[tuple[int, int, str, bool, int, int]] = []
        self._events: dict[str, list[int]] = defaultdict(lambda: [0] * scenario.ues)
        self._truths: dict[int, _Truth] = {}
        self._cards: dict[int, Scorecard] = defaultdict(lambda: Scorecard(*links.truth_dbm.shape))
        self._last_card = Scorecard(*links.truth_dbm.shape)
        self._scored_to = 0  # the first occasion that has yet to be scored
        self._resting: dict[int, np.ndarray] = {}  # by skipped occasion, the UEs that measure nothing at it
        self._totals = Totals(scenario.ues, self._timing.skipped_occasions)
        self._sweeps: Counter[Sweep | None] = Counter()
        self._set_b_is_fixed = True
        self._longest_latency = scenario.carrier.slots(scenario.inference.latency_ms / 1000)
        env.process(self._watch())

    def planned(self, occasion: int, ues: np.ndarray, sweeps: Sequence[Sweep | None]) -> None:
        distinct = dict(zip(map(id, sweeps), sweeps, strict=True)).values()
        if self._timing.is_skipped(occasion):
            self._resting[occasion] = ues[[sweep is None or sweep.skips for sweep in sweeps]]
        if occasion in self._scored and self._set_b_is_fixed:
            self._sweeps.update(sweeps if len(distinct) > 1 else {sweeps[0]: len(sweeps)})
            seen = [sweep for sweep in self._sweeps if sweep]
            self._set_b_is_fixed = len(seen) <= 1 and not any(len(set(each.patterns or ())) > 1 for each in seen)

    def chosen(
        self,
        occasion: int,
        ues: np.ndarray,
        cells: np.ndarray,
        scores: np.ndarray,
        rx_beam: np.ndarray | None,
        rsrp_dbm: np.ndarray | None,
    ) -> None:
        # The warm-up's choices matter too, where they are held into the scored time.
        if self._scored_to <= occasion < self._scored.stop:
            card = self._cards[occasion]
            card.scores[ues] = scores
            card.cell[ues] = cells
            card.rx_beam[ues] = -1 if rx_beam is None else of_first_beam(scores, rx_beam)
            card.rsrp_dbm[ues] = np.nan if rsrp_dbm is None else of_first_beam(scores, rsrp_dbm)

    def chosen_by_second_round(self, occasion: int, ue: int, cell: int, scores: np.ndarray) -> None:
        self.chosen(occasion, np.array([ue]), np.array([cell]), scores[None], None, scores[None])
        self._set_b_is_fixed &= occasion not in self._scored

    def scheme_applied(self, ue: int, scheme: str) -> None:
        if scheme != self._scheme[ue]:
            self._end_mode(ue)
            self._scheme[ue] = scheme

    def choice_applied(self, ue: int, occasion: int) -> None:
        if (now := int(self._env.now)) in self._slots[ue]:
            self._events["delay_samples"][ue] += 1
            self._events["delay_slots"][ue] += max(now - occasion * self._period, 0)

    def configured(self, configuration: Configuration) -> None:
        self._demands.note(configuration)
        latencies = (sweep.latency_slots for sweep in configuration.sweeps.values())
        self._longest_latency = max([self._longest_latency, *latencies])

    def entered_cell(self, ue: int) -> None:
        self._end_mode(ue)
        self._cell[ue] = self._world.channel.serving_cell[ue]
        self._cell_since[ue] = self._env.now

    def close(self) -> None:
        """Write what is left, at the end of the drop."""
        self._note_service(self._scored.stop - 1)
        for occasion in range(self._scored_to, self._scored.stop):
            self._score(occasion)
        self._ledger.flush()
        self._link_events.close()
        self._write_modes()
        self._write_ues()
        self._write_cells()

    def _watch(self) -> Process:
        for occasion in count():
            yield Tick(self._env, occasion * self._period, Phase.TIMER)
            self._links.observe(occasion)
            self._note_service(occasion - 1)
            if occasion in self._scored:
                links = self._links
                self._truths[occasion] = _Truth(
                    links.truth_dbm,
                    links.best_rx.copy(),
                    self._cell.copy(),
                    self._world.channel.position_m(self._scenario.occasion_s(occasion)),
                    self._scheme.copy(),
                    self._samples(occasion),
                )
            # It is scored once its period is over, and even the slowest second round has reported.
            due = Tick(self._env, occasion * self._period + max(self._period, self._slowest_answer), Phase.OBSERVE)
            due.callbacks.append(partial(self._when_due, occasion))

    @property
    def _slowest_answer(self) -> int:
        """In slots from an occasion."""
        return self._scenario.answer_slots + self._longest_latency

    def _when_due(self, occasion: int, _: simpy.Event) -> None:
        self._score(occasion)

    def _samples(self, occasion: int) -> np.ndarray:
        """[ue]: those whose prediction for this occasion counts, whether or not they have one."""
        is_answered_in_time = occasion * self._period + self._slowest_answer < self._scenario.scored_slots.stop
        is_sample = self._is_predicted & (self._timing.is_scored(occasion) and is_answered_in_time)
        if self._scenario.selects_cells_ideally:
            # A prediction window ends with the cell that it was made for, at the same time for every scheme.
            is_sample &= self._cell_since <= (occasion - self._timing.instant(occasion)) * self._period
        return is_sample

    def _note_service(self, occasion: int) -> None:
        served = self._service.since_last_occasion(int(self._env.now))
        if occasion in self._truths:
            self._truths[occasion].served = served

    def _score(self, occasion: int) -> None:
        card = self._cards[occasion]
        del self._cards[occasion]
        if occasion in self._resting:
            card.hold(self._last_card, self._resting.pop(occasion))
        self._last_card = card
        self._scored_to = occasion + 1
        if occasion not in self._scored:
            return

        truth = self._truths.pop(occasion)
        if self._is_genie:
            card.know(truth.rsrp_dbm, truth.cell)
        measured = self._ledger.measured[occasion]
        del self._ledger.measured[occasion]
        columns: dict[str, Any] = card.columns(truth.rsrp_dbm, truth.best_rx, truth.cell, truth.is_sample)
        columns |= truth.served
        columns |= {
            "time_s": np.full(len(self._ues), self._scenario.occasion_s(occasion)),
            "ue": self._ues,
            "cell": truth.cell,
            "x_m": truth.xy_m[:, 0],
            "y_m": truth.xy_m[:, 1],
            "scheme": truth.scheme,
            "beams_measured": measured[:, CSI_RS] + measured[:, SSB],
            "ssb_measured": measured[:, SSB],
            "upkeep_measured": measured[:, UPKEEP],
        }
        if not (present := occasion < self._ends).all():
            columns = {name: np.asanyarray(values)[present] for name, values in columns.items()}
        if present.any():
            self._totals.add(columns, self._timing.instant(occasion))
            self._tables.append("beams", **columns)

    def _end_mode(self, ue: int) -> None:
        now = int(self._env.now)
        slots = self._slots[ue]
        start = max(self._scheme_since[ue], slots.start)
        end = min(now, slots.stop)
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
            "modes",
            ue=ues,
            cell=cells,
            scheme=schemes,
            fallback=fallbacks,
            start_s=np.array(starts) / rate,
            end_s=np.array(ends) / rate,
        )

    def _write_ues(self) -> None:
        data_plane = self._world.data_plane
        events = self._events
        columns: dict[str, Any] = {"delay_samples": events["delay_samples"], **self._link_events.columns()}
        columns |= dict.fromkeys((*LINK_COLUMNS, *PACKET_COLUMNS), [None] * len(self._ues))
        columns |= {} if data_plane is None else data_plane.results()
        columns["dl_bits"], columns["ul_bits"] = zip(*self._ledger.bits, strict=True)
        unclipped, columns["clipped_reports"] = np.array(self._ledger.reports).T
        columns["rsrp_reports"] = unclipped + columns["clipped_reports"]
        columns |= self._service.over_the_drop(int(self._env.now))
        columns["legacy"] = self._is_legacy
        with np.errstate(invalid="ignore"):
            columns["fallback_share"] = np.divide(events["fallback_slots"], list(map(len, self._slots)))
            slots = np.divide(events["delay_slots"], events["delay_samples"])
        columns["beam_delay_ms"] = slots * 1000 / self._scenario.carrier.slots_per_s
        self._tables.append("ues", ue=self._ues, **self._world.channel.at_the_drop, **columns, **self._totals.columns())

    def _write_cells(self) -> None:
        cells = self._scenario.cells
        timing = self._scenario.measurement
        nominal = np.full(2, np.nan)
        if self._set_b_is_fixed and self._sweeps:
            sent = np.zeros(2)  # CSI-RS alone, and every kind
            for sweep, times in self._sweeps.items():
                if sweep is not None:
                    duty = timing.measured_occasions / timing.cycle if sweep.skips else 1
                    sent += times * len(sweep.in_turn(0).beams) * duty * np.array([sweep.rs != "ssb", 1])
            nominal = 1 - sent / (self._sweeps.total() * self._scenario.gnb.set_a)
        counts = np.array(self._ledger.sent)
        self._tables.append(
            "cells",
            cell=np.arange(cells),
            ues=np.bincount(self._world.channel.at_the_drop["cell"], minlength=cells),
            occasions_in_use=self._ledger.occasions_in_use,
            csi_rs_sent=counts[:, CSI_RS],
            ssb_sent=counts[:, SSB],
            mor=np.full(cells, nominal[0]),
            mor_option1=np.full(cells, nominal[1]),
            **{name: np.full(cells, most) for name, most in self._demands.most.items()},
        )
