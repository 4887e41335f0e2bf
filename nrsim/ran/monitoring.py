"""A cell's monitoring procedure: sweep now and then, judge the models, and let the controller pick each UE's scheme."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from math import nan
from typing import NamedTuple

import numpy as np

from nrsim.lifecycle.kpi import BEAM_FAILURE, Sample, Windows, passes, speaks_for_a_switch
from nrsim.nr import bits
from nrsim.nr import messages as m
from nrsim.nr.configuration import Configuration
from nrsim.nr.reports import index_bits
from nrsim.ran.clock import Process
from nrsim.ran.context import Context
from nrsim.ran.judging import Check, Lesson


class Said(NamedTuple):
    """A model's answer for a UE, whose instant number `step` is this occasion."""

    ue: int
    occasion: int
    model: str
    answer: m.Answer
    step: int = 0


@dataclass
class _Watched:
    rung: int
    due: int
    windows: Windows
    refused: frozenset[str] = frozenset()
    latest: dict[str, int] = field(default_factory=dict)  # each model's beam
    asked: Counter[str] = field(default_factory=Counter)  # sweeps, for each model since it started
    has_failed: bool = False  # since the last sweep

    def keep(self, models: Sequence[str]) -> None:
        self.windows.keep(models)
        self.asked = Counter({name: self.asked[name] for name in models})


class _Swept(NamedTuple):
    rsrp_dbm: np.ndarray
    stand_ins: dict[str, int]
    judged: set[str]


class Monitor:
    """Holds each UE's rung on the ladder. The models before that rung run too, so that they can be brought back."""

    def __init__(self, context: Context, cell: int) -> None:
        self._context, self._cell, scenario = context, cell, context.scenario
        self._policy, self._settings = context.policy, scenario.monitoring
        self.enabled = self._policy.monitored
        self._period, self._recheck = map(scenario.occasions, (self._settings.period_ms, self._settings.recheck_ms))
        self._ues: dict[int, _Watched] = {}
        self._cell_rung: int | None = None
        self._swept: dict[int, dict[int, _Swept]] = {}  # by occasion and UE
        self._longest_latency = 0

    def attach(self, ue: int, rung: int) -> None:
        """Its first check is the cell's next sweep."""
        if self._policy.is_legacy[ue]:
            rung = len(self._policy.ladder) - 1
        elif self._cell_rung is not None:
            rung = self._cell_rung
        self._ues[ue] = _Watched(rung, self._next_sweep(self._context.occasion), Windows(self._settings))

    def detach(self, ue: int) -> int:
        """Returns its rung."""
        return self._ues.pop(ue).rung

    def running(self, ue: int) -> tuple[str, ...]:
        """The schemes that are to run for a UE. The last picks its beam."""
        watched, ladder = self._ues[ue], self._policy.ladder
        if self._policy.is_legacy[ue]:
            return ladder[-1:]
        names = ladder[: watched.rung + 1]
        return tuple(name for name in names if name not in watched.refused) if watched.refused else names

    def is_off(self, ue: int, scheme: str) -> bool:
        return self._policy.rungs[scheme] < self._ues[ue].rung

    def refuse(self, ue: int, models: Collection[str]) -> None:
        """The UE has reported that these do not apply here."""
        watched = self._ues[ue]
        watched.refused |= set(models)
        watched.keep([name for name in self._policy.ladder if name not in models])
        self._move(ue, watched.rung)

    def codebook_changed(self) -> None:
        for watched in self._ues.values():
            watched.refused = frozenset()

    def request(self, occasion: int, configurations: dict[int, Configuration]) -> np.ndarray | bool:
        """Ask the UEs that are due to measure at this occasion. Returns a mask of the beams to send for them."""
        wanted: np.ndarray | bool = False
        if not self.enabled or not self._context.scenario.measurement.is_monitored(occasion):
            return wanted
        usual = self._policy.monitoring_set
        for ue, configuration in configurations.items():
            if (watched := self._ues[ue]).due > occasion:
                continue
            if not (models := [name for name in configuration.sweeps if self._policy.is_model(name)]):
                continue
            at_ue = [name in configuration.at_ue for name in models]
            self._schedule(watched, occasion, models, all(at_ue))
            latencies = (sweep.latency_slots for sweep in configuration.sweeps.values())
            self._longest_latency, beams = max(self._longest_latency, *latencies), usual.copy()
            stand_ins = {name: watched.latest[name] for name in models if name in watched.latest}
            beams[list(stand_ins.values())] = True
            reported = bool(beams.any()) and not (all(at_ue) and self._settings.report != "rsrp")
            if not beams.any():
                self._keep(ue, occasion, np.full(len(beams), nan), {})
            if beams.any() or any(at_ue):
                size = bits.CSI_REQUEST_BITS + int(beams.sum() - usual.sum()) * index_bits(len(beams))
                self._context.air.send(m.MonitoringRequest(ue, self._cell, occasion, size, beams, stand_ins, reported))
            wanted = wanted | beams
        return wanted

    def receive(self, report: m.MonitoringReport) -> None:
        request = report.request
        self._keep(report.ue, report.occasion, report.readings.rsrp_dbm[: len(request.beams)], request.stand_ins)

    def note(self, ue: int, model: str, answer: m.Answer) -> None:
        """A sweep of part of Set A also takes in each model's latest beam."""
        if self._policy.monitors_a_part and answer.beams:
            self._ues[ue].latest[model] = (answer.ahead or [answer.beams])[0][0]

    def is_swept(self, occasion: int) -> bool:
        return occasion in self._swept

    def judge(self, answers: Sequence[Said]) -> Process:
        """Put to the controller those for which a sweep was reported."""
        checks, lessons = [], []
        for ue, occasion, model, answer, step in answers:
            swept = self._swept.get(occasion, {}).get(ue)
            if swept is None or ue not in self._ues or model in swept.judged or not self._policy.is_model(model):
                continue
            if answer.from_ue and self._settings.report != "rsrp":
                continue
            swept.judged.add(model)
            sample = self._context.judging.sample(model, answer, step, swept.rsrp_dbm, swept.stand_ins.get(model))
            checks.append(self._check(ue, occasion, model, sample))
            if self._context.judging.learns(model, answer):
                lessons.append(Lesson(model, answer, swept.rsrp_dbm))
        if lessons:
            self._context.env.process(self._context.learn.ask(*lessons))
        yield from self._decide(checks)

    def take(self, reports: Sequence[m.KpiReport]) -> Process:
        """Put to the controller what UEs have found of their own models."""
        checks = []
        for report in reports:
            if self._policy.is_model(report.model):
                watched, rung = self._ues[report.ue], self._policy.rungs[report.model]
                if passes(self._settings, report.value):
                    watched.windows.keep([])  # beam failures no longer follow one another
                in_doubt = self._settings.report == "event"
                in_doubt |= speaks_for_a_switch(self._settings, report.value, rung == watched.rung)
                check = Check(
                    report.ue, self._cell, report.occasion, watched.rung, rung, Sample(), report.value, in_doubt
                )
                checks.append(check)
        yield from self._decide(checks)

    def beam_failed(self, ue: int) -> None:
        """The failure of a predicted beam is the worst of misses, and one that no sweep can report over that beam."""
        if self.enabled and self._policy.is_model(model := self.running(ue)[-1]):
            self._ues[ue].has_failed = True
            self._context.env.process(self._decide([self._check(ue, self._context.occasion, model, BEAM_FAILURE)]))

    def _next_sweep(self, occasion: int) -> int:
        return (occasion // self._period + 1) * self._period

    def _schedule(self, watched: _Watched, occasion: int, models: list[str], at_ue: bool) -> None:
        """Plan the sweep after this one."""
        watched.due = self._next_sweep(occasion)
        watched.asked.update(models)
        is_filling = min(watched.asked[name] for name in models) < self._settings.window
        if self._settings.report == "rs-pai" and at_ue and is_filling:
            watched.due = min(watched.due, occasion + self._recheck)  # no RS-PAI comes until its window is full
        if self._settings.report == "event" and not watched.has_failed and at_ue:
            watched.windows.keep([])  # no news is good news, so beam failures no longer follow one another
        watched.has_failed = False

    def _keep(self, ue: int, occasion: int, rsrp_dbm: np.ndarray, stand_ins: dict[str, int]) -> None:
        self._swept.setdefault(occasion, {})[ue] = _Swept(rsrp_dbm, stand_ins, set())
        # An answer may come after a long inference and a second round.
        wait = self._context.scenario.answer_slots + self._longest_latency
        while (oldest := min(self._swept)) < occasion - 1 - wait // self._context.period_slots:
            del self._swept[oldest]

    def _check(self, ue: int, occasion: int, model: str, sample: Sample) -> Check:
        watched, rung, kpi = self._ues[ue], self._policy.rungs[model], sample.kpi(self._settings)
        in_doubt = speaks_for_a_switch(self._settings, kpi, rung == watched.rung)
        return Check(ue, self._cell, occasion, watched.rung, rung, sample, watched.windows.add(model, kpi), in_doubt)

    def _decide(self, checks: list[Check]) -> Process:
        if not checks:
            return
        verdicts = yield from self._context.judge.ask(*checks)
        for check, (rung, recheck, whole_cell) in zip(checks, verdicts, strict=True):
            if whole_cell:
                self._cell_rung = rung
            for ue in self._ues if whole_cell else self._ues.keys() & {check.ue}:
                if recheck:
                    self._ues[ue].due = min(self._ues[ue].due, check.occasion + self._recheck)
                if not self._policy.is_legacy[ue]:
                    self._move(ue, rung)

    def _move(self, ue: int, rung: int) -> None:
        watched, ladder = self._ues[ue], self._policy.ladder
        while ladder[rung] in watched.refused:
            rung += 1
        if rung != watched.rung:
            watched.rung = rung
            watched.keep(ladder[: rung + 1])
            self._context.log.info(
                "scheme_switched", slot=self._context.slot, cell=self._cell, ue=ue, scheme=ladder[rung]
            )
