"""Checking models against sweeps, and moving each UE along the ladder (TR 38.843 7.1.3, TS 38.214 5.2.1.4.3b).

    gNB                                   UE
     | ------ MonitoringRequest -------->  |   just before some of the occasions
     | ====== CSI-RS on those beams ====>  |   with the sweep of `csi_reporting`
     | <------ MonitoringReport ---------  |   their L1-RSRP, if the network judges
     | <--------- KpiReport -------------  |   the KPI, if the UE judges its own model

The controller then picks the UE's scheme, which reaches it with its next configuration.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from math import isnan, nan
from typing import Any, NamedTuple

import numpy as np

from nrsim.lifecycle.kpi import BEAM_FAILURE, WORST_DB, Sample, Windows, passes, speaks_for_a_switch
from nrsim.nr import bits
from nrsim.nr.configuration import Configuration
from nrsim.nr.reports import KpiLayout, index_bits
from nrsim.ran.clock import Clock, Process
from nrsim.ran.decisions import BeamDecision
from nrsim.ran.gnb import AccessGrant, Gnb
from nrsim.ran.host import Attachment, HoldsState
from nrsim.ran.inference import Inference
from nrsim.ran.message import Message, RsrpReport
from nrsim.ran.performance_monitoring import Check, PerformanceMonitoring, TrainingSample
from nrsim.ran.procedures.applicability import Applicability, ApplicabilityReport, refused_at_gnb
from nrsim.ran.receiver.measurement import Measured
from nrsim.ran.ue import Ue
from nrsim.scenario.scenario import Scenario


@dataclass(eq=False)
class MonitoringRequest(Message):
    """Measure these beams once, at the coming occasion."""

    bits: int
    beams: np.ndarray = field(repr=False)  # a mask over Set A
    stand_ins: dict[str, int]  # each model's previous beam, which is checked if its new one was not swept
    reported: bool  # whether the gNB wants their RSRP


@dataclass(eq=False)
class MonitoringReport(RsrpReport):
    request: MonitoringRequest = field(repr=False)


@dataclass(eq=False)
class KpiReport(Message):
    """How a UE's own model did over the window: RS-PAI, or an event."""

    bits: int
    model: str
    value: float


@dataclass
class _AtGnb:
    """What the gNB keeps for a UE. The models before its `rung` run too, so that they can be brought back."""

    rung: int = 0
    due: int = 0  # the occasion of its next sweep
    windows: Windows = field(init=False)
    previous_beams: dict[str, int] = field(default_factory=dict)  # by model
    sweeps: Counter[str] = field(default_factory=Counter)  # for each model, since it started
    has_failed: bool = False  # since the last sweep

    def keep_only(self, models: Sequence[str]) -> None:
        self.windows.keep(models)
        self.sweeps = Counter({name: self.sweeps[name] for name in models})


class _Sweep(NamedTuple):
    """One UE's report, while decisions for its occasion may still come."""

    rsrp_dbm: np.ndarray
    stand_ins: dict[str, int]
    judged: set[str]


@dataclass
class _Cell:
    """What the gNB keeps for the whole cell."""

    rung: int | None = None  # once the controller has decided for all its UEs
    sweeps: dict[int, dict[int, _Sweep]] = field(default_factory=dict)  # by occasion and UE
    longest_latency_slots: int = 0


@dataclass
class _AtUe:
    requests: dict[int, MonitoringRequest] = field(default_factory=dict)  # by occasion
    decisions: dict[str, BeamDecision] = field(default_factory=dict)  # each model's latest
    windows: Windows = field(init=False)


class Monitoring:
    def __init__(
        self,
        scenario: Scenario,
        clock: Clock,
        log: Any,
        inference: Inference,
        performance: PerformanceMonitoring,
        applicability: Applicability,
    ) -> None:
        self._scenario = scenario
        self._settings = settings = scenario.monitoring
        self._clock = clock
        self._log = log
        self._inference = inference
        self._performance = performance
        self._period = scenario.occasions(settings.period_ms)
        self._recheck = scenario.occasions(settings.recheck_ms)
        steps = 30 if settings.in_db else 14 if settings.kpi == "confidence" else settings.window
        self._layout = KpiLayout(steps, WORST_DB if settings.in_db else 1, may_be_unknown=settings.report == "event")
        applicability.reported.listen(lambda reported: self._pass_refused_models(*reported))

    def at_gnb(self, gnb: Gnb) -> None:
        gnb.attached.listen(lambda attachments: self._begin_at_gnb(gnb, *attachments))
        gnb.access_granted.listen(partial(self._count_beam_failure, gnb))
        gnb.on(MonitoringReport, partial(self._take_sweep, gnb))
        gnb.gather(KpiReport).listen(lambda reports: self._clock.start(self._take_kpis(gnb, reports)))

    def at_ue(self, ue: Ue) -> None:
        self._begin_at_ue(ue)
        ue.entered.listen(lambda _: self._begin_at_ue(ue))
        ue.configuring.listen(lambda configuration: ue.attachment.state(_AtUe).windows.keep(configuration.at_ue))
        ue.on(MonitoringRequest, partial(_keep_request, ue))

    def _begin_at_gnb(self, gnb: Gnb, attachment: Attachment, context: HoldsState | None) -> None:
        state = attachment.state(_AtGnb)
        state.windows = Windows(self._settings)
        state.due = self._next_sweep(self._clock.occasion)
        cell_rung = gnb.state(_Cell).rung
        if self._inference.is_legacy[attachment.ue]:
            state.rung = len(self._inference.ladder) - 1
        elif cell_rung is not None:
            state.rung = cell_rung
        elif context is not None:
            state.rung = context.state(_AtGnb).rung

    def _begin_at_ue(self, ue: Ue) -> None:
        ue.attachment.state(_AtUe).windows = Windows(self._settings)

    # Which schemes run

    def running(self, attachment: Attachment) -> tuple[str, ...]:
        """The schemes that are to run for a UE. The last picks its beam."""
        ladder = self._inference.ladder
        if self._inference.is_legacy[attachment.ue]:
            return ladder[-1:]
        names = ladder[: attachment.state(_AtGnb).rung + 1]
        refused = refused_at_gnb(attachment)
        return tuple(name for name in names if name not in refused) if refused else names

    def is_off(self, attachment: Attachment, scheme: str) -> bool:
        return self._inference.rungs[scheme] < attachment.state(_AtGnb).rung

    def _pass_refused_models(self, attachment: Attachment, report: ApplicabilityReport) -> None:
        state = attachment.state(_AtGnb)
        state.keep_only([name for name in self._inference.ladder if name not in report.refused])
        self._move(attachment, state.rung)

    # The sweep

    def request(
        self, gnb: Gnb, occasion: int, attachments: Sequence[Attachment], configurations: Sequence[Configuration]
    ) -> np.ndarray | bool:
        """Ask the UEs that are due to measure at a coming occasion. Returns a mask of the beams to send for them."""
        wanted: np.ndarray | bool = False
        if self._inference.monitored and self._scenario.measurement.is_monitored(occasion):
            for attachment, configuration in zip(attachments, configurations, strict=True):
                if attachment.state(_AtGnb).due <= occasion:
                    wanted = wanted | self._request_of(gnb, attachment, occasion, configuration)
        return wanted

    def _request_of(
        self, gnb: Gnb, attachment: Attachment, occasion: int, configuration: Configuration
    ) -> np.ndarray | bool:
        models = [name for name in configuration.sweeps if self._inference.is_model(name)]
        if not models:
            return False
        state = attachment.state(_AtGnb)
        at_ue = [name in configuration.at_ue for name in models]
        self._plan_next_sweep(state, occasion, models, all(at_ue))
        cell = gnb.state(_Cell)
        latencies = (sweep.latency_slots for sweep in configuration.sweeps.values())
        cell.longest_latency_slots = max(cell.longest_latency_slots, *latencies)

        usual = self._inference.monitoring_set
        stand_ins = {name: state.previous_beams[name] for name in models if name in state.previous_beams}
        beams = usual.copy()
        beams[list(stand_ins.values())] = True
        if not beams.any():  # the KPI is the model's confidence
            self._keep_sweep(gnb, attachment.ue, occasion, np.full(len(beams), nan), {})
        if beams.any() or any(at_ue):
            reported = bool(beams.any()) and not (all(at_ue) and self._settings.report != "rsrp")
            size = bits.CSI_REQUEST_BITS + int(beams.sum() - usual.sum()) * index_bits(len(beams))
            gnb.send(attachment.ue, MonitoringRequest(size, beams, stand_ins, reported), occasion)
        return beams

    def _next_sweep(self, occasion: int) -> int:
        return (occasion // self._period + 1) * self._period

    def _plan_next_sweep(self, state: _AtGnb, occasion: int, models: list[str], at_ue: bool) -> None:
        state.due = self._next_sweep(occasion)
        state.sweeps.update(models)
        is_filling = min(state.sweeps[name] for name in models) < self._settings.window
        if self._settings.report == "rs-pai" and at_ue and is_filling:
            state.due = min(state.due, occasion + self._recheck)  # no RS-PAI comes until its window is full
        if self._settings.report == "event" and at_ue and not state.has_failed:
            state.windows.keep([])  # no news is good news, so beam failures no longer follow one another
        state.has_failed = False

    def take_request(self, ue: Ue, occasion: int) -> MonitoringRequest | None:
        """The one for this occasion, if the UE has had any."""
        state = ue.attachment.state(_AtUe)
        if not state.requests:
            return None
        request = state.requests.get(occasion)
        state.requests = {at: each for at, each in state.requests.items() if at > occasion}
        return request

    def report_sweep(self, ue: Ue, request: MonitoringRequest, measured: Measured) -> None:
        if request.reported and measured.monitored and measured.monitored[1] is not None:
            ue.report(MonitoringReport(measured.monitored[1], request), request.occasion)

    def _take_sweep(self, gnb: Gnb, report: MonitoringReport) -> None:
        request = report.request
        self._keep_sweep(gnb, report.ue, report.occasion, report.rsrp_dbm[: len(request.beams)], request.stand_ins)

    def _keep_sweep(self, gnb: Gnb, ue: int, occasion: int, rsrp_dbm: np.ndarray, stand_ins: dict[str, int]) -> None:
        cell = gnb.state(_Cell)
        cell.sweeps.setdefault(occasion, {})[ue] = _Sweep(rsrp_dbm, stand_ins, set())
        # A decision may come after a long inference and a second round.
        wait = self._scenario.answer_slots + cell.longest_latency_slots
        while (oldest := min(cell.sweeps)) < occasion - 1 - wait // self._clock.period_slots:
            del cell.sweeps[oldest]

    # Judging at the network

    def note_at_gnb(self, attachment: Attachment, decision: BeamDecision) -> None:
        """A sweep of a part of Set A also includes each model's previous beam."""
        if self._inference.monitors_a_part:
            attachment.state(_AtGnb).previous_beams[decision.scheme] = (decision.ahead or [decision.beams])[0][0]

    def judge(self, gnb: Gnb, instants: Sequence[tuple[BeamDecision, int]]) -> Process:
        """Hold these instants of decisions against the sweeps of their occasions, where there were any."""
        sweeps = gnb.state(_Cell).sweeps
        checks = []
        samples = []
        for decision, instant in instants:
            occasion = decision.occasion + instant
            if occasion not in sweeps:
                continue
            sweep = sweeps[occasion].get(decision.ue)
            attachment = gnb.attachments.get(decision.ue)
            model = decision.scheme
            if sweep is None or attachment is None or model in sweep.judged or not self._inference.is_model(model):
                continue
            if decision.from_ue and self._settings.report != "rsrp":
                continue
            sweep.judged.add(model)
            sample = self._performance.sample(decision, instant, sweep.rsrp_dbm, sweep.stand_ins.get(model))
            checks.append(self._check(attachment, occasion, model, sample))
            if self._performance.can_learn_from(decision):
                samples.append(TrainingSample(decision, sweep.rsrp_dbm))
        if samples:
            self._clock.start(self._performance.learning.ask(*samples))
        yield from self._decide(gnb, checks)

    def _count_beam_failure(self, gnb: Gnb, grant: AccessGrant) -> None:
        """The failure of a predicted beam is the worst of misses, and one that no sweep can report over that beam."""
        attachment = grant.attachment
        model = self.running(attachment)[-1]
        if attachment.beam is not None and self._inference.monitored and self._inference.is_model(model):
            attachment.state(_AtGnb).has_failed = True
            self._clock.start(self._decide(gnb, [self._check(attachment, self._clock.occasion, model, BEAM_FAILURE)]))

    def _check(self, attachment: Attachment, occasion: int, model: str, sample: Sample) -> Check:
        state = attachment.state(_AtGnb)
        rung = self._inference.rungs[model]
        kpi = sample.kpi(self._settings)
        in_doubt = speaks_for_a_switch(self._settings, kpi, rung == state.rung)
        value = state.windows.add(model, kpi)
        return Check(attachment.ue, attachment.cell, occasion, state.rung, rung, sample, value, in_doubt)

    # Judging at the UE

    def note_at_ue(self, ue: Ue, decision: BeamDecision) -> None:
        if decision.source is not None:
            ue.attachment.state(_AtUe).decisions[decision.scheme] = decision

    def judge_own_models(
        self, ue: Ue, request: MonitoringRequest, configuration: Configuration, measured: Measured
    ) -> None:
        """Hold the decisions for this occasion against the sweep, teach the models that learn, and report."""
        assert ue.thresholds is not None  # they came with its configuration
        settings = ue.thresholds.monitoring
        state = ue.attachment.state(_AtUe)
        swept_dbm = measured.monitored[0] if measured.monitored else np.full(len(request.beams), nan)
        for model, decision in state.decisions.items():
            instant = request.occasion - decision.occasion
            if model not in configuration.at_ue or not self._inference.is_model(model) or instant > len(decision.ahead):
                continue
            if self._performance.can_learn_from(decision):
                self._clock.start(self._performance.learning.ask(TrainingSample(decision, swept_dbm)))
            if settings.report == "rsrp":
                continue
            kpi = self._performance.sample(decision, instant, swept_dbm, request.stand_ins.get(model)).kpi(settings)
            value = self._layout.value(self._layout.field(state.windows.add(model, kpi)))
            is_event = speaks_for_a_switch(settings, kpi, model == configuration.active)
            if is_event if settings.report == "event" else not isnan(value):
                latency = configuration.sweeps[model].latency_slots if instant == 0 else 0
                ue.report(KpiReport(self._layout.bits, model, value), request.occasion, latency)

    def _take_kpis(self, gnb: Gnb, reports: Sequence[KpiReport]) -> Process:
        checks = []
        for report in reports:
            if self._inference.is_model(report.model):
                state = gnb.attachments[report.ue].state(_AtGnb)
                rung = self._inference.rungs[report.model]
                if passes(self._settings, report.value):
                    state.windows.keep([])  # beam failures no longer follow one another
                in_doubt = self._settings.report == "event"
                in_doubt |= speaks_for_a_switch(self._settings, report.value, rung == state.rung)
                check = Check(report.ue, gnb.cell, report.occasion, state.rung, rung, Sample(), report.value, in_doubt)
                checks.append(check)
        yield from self._decide(gnb, checks)

    # The controller's decision

    def _decide(self, gnb: Gnb, checks: list[Check]) -> Process:
        if not checks:
            return
        verdicts = yield from self._performance.verdicts.ask(*checks)
        for check, verdict in zip(checks, verdicts, strict=True):
            if verdict.whole_cell:
                gnb.state(_Cell).rung = verdict.rung
            for ue in gnb.attachments if verdict.whole_cell else gnb.attachments.keys() & {check.ue}:
                state = gnb.attachments[ue].state(_AtGnb)
                if verdict.recheck:
                    state.due = min(state.due, check.occasion + self._recheck)
                if not self._inference.is_legacy[ue]:
                    self._move(gnb.attachments[ue], verdict.rung)

    def _move(self, attachment: Attachment, rung: int) -> None:
        state = attachment.state(_AtGnb)
        ladder = self._inference.ladder
        while ladder[rung] in refused_at_gnb(attachment):
            rung += 1
        if rung != state.rung:
            state.rung = rung
            state.keep_only(ladder[: rung + 1])
            where = {"slot": self._clock.slot, "cell": attachment.cell, "ue": attachment.ue}
            self._log.info("scheme_switched", **where, scheme=ladder[rung])


def _keep_request(ue: Ue, request: MonitoringRequest) -> None:
    ue.attachment.state(_AtUe).requests[request.occasion] = request
