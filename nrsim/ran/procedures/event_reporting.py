"""UE-initiated beam reports (TS 38.214 5.2.1.5.4.1). The sweeps are those of `csi_reporting`.

    gNB                                   UE
     | ========= CSI-RS ================>  |   at each occasion the UE tests the event, and counts it for each beam
     | <------- EventIndicator ----------  |   on PUCCH, when a count is reached within its window
     | ------ EventReportRequest ------->  |   a DCI, in mode A. Mode B has a configured grant
     | <-------- EventReport ------------  |   the best beams, measured or predicted

It governs a legacy scheme at the network, and any scheme at the UE. A model at the network needs every report.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from nrsim.antenna.codebook import parent_ssb
from nrsim.errors import NrsimError, blaming
from nrsim.nr import bits
from nrsim.nr.configuration import Configuration, Sweep
from nrsim.nr.reports import RsrpLayout
from nrsim.ran.air import Air
from nrsim.ran.beam_memory import PLACE_DB, measured_gaps
from nrsim.ran.clock import Gathering, Phase, Process
from nrsim.ran.decisions import BeamDecision
from nrsim.ran.gnb import Gnb
from nrsim.ran.message import Message
from nrsim.ran.probe import Probe
from nrsim.ran.procedures.beam_selection import forget_reports
from nrsim.ran.procedures.csi_reporting import CsiReporting, MeasurementReport, PredictionReport
from nrsim.ran.procedures.tci_switching import IdealTciSwitching, active_beams
from nrsim.ran.receiver.measurement import Measured
from nrsim.ran.reporting import Readings, coded_together, quantiser
from nrsim.ran.ue import Ue
from nrsim.scenario.procedures import EventReportSettings


@dataclass(eq=False)
class EventIndicator(Message):
    bits = bits.EVENT_INDICATOR_BITS


@dataclass(eq=False)
class EventReportRequest(Message):
    bits = bits.CSI_REQUEST_BITS


@dataclass(eq=False)
class EventReport(Message):
    bits: int
    content: MeasurementReport | PredictionReport


class _Test(NamedTuple):
    """One UE's occasion. Where its scheme is at the UE, the levels are predicted, and there is a `decision`."""

    ue: Ue
    occasion: int
    configuration: Configuration
    levels_dbm: np.ndarray  # [resource], NaN for those outside the scheme's sweep
    decision: BeamDecision | None = None
    latency_slots: int = 0

    @property
    def sweep(self) -> Sweep:
        return self.configuration.sweeps[self.configuration.active]


@dataclass
class _AtUe:
    reference: object = None  # the counts are against this beam, scheme and active states
    waiting: dict[int, EventReport] = field(default_factory=dict)  # by occasion, for the gNB's request


@dataclass
class _AtGnb:
    indicated: set[int] = field(default_factory=set)  # the occasions whose reports it listens for


@dataclass
class EventReporting(CsiReporting):
    """The counts and windows of all the UEs are side by side, [ue, resource]. No row affects another."""

    air: Air
    probe: Probe
    tci: IdealTciSwitching

    def __post_init__(self) -> None:
        super().__post_init__()
        gnb = self.scenario.gnb
        self._parents = gnb.set_a + parent_ssb(gnb)
        self._counts = np.zeros((self.scenario.ues, gnb.resources), int)
        self._window_ends = np.zeros(self._counts.shape, int)
        self._testing = Gathering[_Test](self.clock.env, self._test, Phase.COMPUTE)

    def at_gnb(self, gnb: Gnb) -> Process:
        gnb.on(EventIndicator, partial(self._take_indicator, gnb))
        gnb.on(EventReport, partial(self._take_report, gnb))
        return super().at_gnb(gnb)

    def at_ue(self, ue: Ue) -> Process:
        ue.on(EventReportRequest, partial(_answer_request, ue))
        return super().at_ue(ue)

    # At the UE

    def _report_measurements(self, ue: Ue, report: MeasurementReport, occasion: int, measured: Measured) -> None:
        configuration = report.configuration
        scheme = configuration.active
        if report.schemes != [scheme] or self.inference.has_model(scheme) or configuration.sweeps[scheme].is_extended:
            super()._report_measurements(ue, report, occasion, measured)
            return
        resources = configuration.sweeps[scheme].resources(self.scenario.gnb.set_a)
        levels_dbm = np.full(measured.rsrp_dbm.shape, np.nan)
        levels_dbm[resources] = measured.rsrp_dbm[resources]
        self._testing.add(_Test(ue, occasion, configuration, levels_dbm))

    def _report_prediction(
        self, ue: Ue, configuration: Configuration, decision: BeamDecision, latency_slots: int, is_monitored: bool
    ) -> None:
        """Sent without an event are: a prediction that the gNB monitors, one of future beams, and one with no beam."""
        is_judged_by_gnb = is_monitored and self.scenario.monitoring.report == "rsrp"
        if is_judged_by_gnb or decision.ahead or not decision.beams:
            super()._report_prediction(ue, configuration, decision, latency_slots, is_monitored)
        elif decision.active:
            with blaming(decision.scheme):
                levels_dbm = self._predicted_dbm(ue, decision)
            self._testing.add(_Test(ue, decision.occasion, configuration, levels_dbm, decision, latency_slots))

    def _predicted_dbm(self, ue: Ue, decision: BeamDecision) -> np.ndarray:
        """[resource]. Beams are held against each other as the gNB would: by their ranking as well as their RSRP."""
        assert decision.source is not None
        choice, _, row = decision.source
        assert choice.scores is not None
        scores = choice.scores[row]
        rsrp_dbm = np.zeros(len(scores)) if choice.rsrp_dbm is None else choice.rsrp_dbm[row, 0].astype(float)
        if _settings(ue).event == 1:
            if choice.rsrp_dbm is None:
                raise NrsimError("event 1 needs the RSRP of the beam in use, but it predicts no rsrp_dbm.")
        elif choice.rsrp_dbm is None or self.inference.has_model(decision.scheme):
            places = np.argsort(np.argsort(-scores, kind="stable"))
            rsrp_dbm = np.minimum(rsrp_dbm, rsrp_dbm[decision.beams[0]]) - PLACE_DB * places
        levels_dbm = np.full(self.scenario.gnb.resources, np.nan)
        levels_dbm[: len(scores)] = np.where(scores > -np.inf, rsrp_dbm, -np.inf)
        return levels_dbm

    def _test(self, tests: list[_Test]) -> None:
        slot = self.clock.slot
        ues = np.array([test.ue.index for test in tests])
        settings = [_settings(test.ue) for test in tests]
        holds = np.array([self._holds(test, own) for test, own in zip(tests, settings, strict=True)])

        counts = np.where(slot < self._window_ends[ues], self._counts[ues], 0)
        period_ms = self.scenario.measurement.period_ms
        window_slots = np.array([self.scenario.carrier.slots(own.window_s(period_ms)) for own in settings])
        self._window_ends[ues] = np.where(holds & (counts == 0), slot + window_slots[:, None], self._window_ends[ues])
        counts += holds
        is_triggered = counts.max(axis=1) >= [own.count for own in settings]
        self._counts[ues] = counts * ~is_triggered[:, None]

        self._show_choices([test for test in tests if test.decision is None])
        for test, own, triggered in zip(tests, settings, is_triggered.tolist(), strict=True):
            # A UE without a beam has none to hold the others against, and reports at once.
            if (triggered or test.ue.serving_beam is None) and np.fmax.reduce(test.levels_dbm) > -np.inf:
                ready_slots = test.ue.sweep_slots_left + test.latency_slots
                test.ue.after(ready_slots, self._indicate, test.ue, test.occasion, self._report_of(test, own), own)

    def _holds(self, test: _Test, settings: EventReportSettings) -> np.ndarray:
        """[resource]: the beams that the event holds for. Event 1 counts for the beam in use."""
        ue = test.ue
        levels_dbm = test.levels_dbm
        if ue.serving_beam is None:
            return np.zeros(len(levels_dbm), bool)
        beams = active_beams(ue) if settings.event == 7 else [ue.serving_beam]
        known = list(dict.fromkeys(self._resource(test, beam) for beam in beams))
        state = ue.attachment.state(_AtUe)
        if state.reference != (reference := (ue.serving_beam, test.configuration.active, known)):
            state.reference = reference
            self._counts[ue.index] = 0

        known_dbm = sorted(np.fmax(levels_dbm[known], -np.inf).tolist(), reverse=True)
        if settings.event == 1:
            return (np.arange(len(levels_dbm)) == known[0]) & (known_dbm[0] < settings.level_dbm)
        needed_dbm = known_dbm[: settings.active_rank][-1] + settings.margin_db
        holds = (levels_dbm >= needed_dbm) & (levels_dbm > -np.inf)
        holds[known] = False
        return holds

    def _resource(self, test: _Test, beam: int) -> int:
        """Where the UE measures SSB, a beam stands for the SSB beam that it is part of."""
        return int(self._parents[beam]) if test.decision is None and test.sweep.rs == "ssb" else beam

    def _report_of(self, test: _Test, settings: EventReportSettings) -> EventReport:
        if test.decision is not None:
            return EventReport(test.decision.bits, PredictionReport(test.decision.bits, test.decision.as_reported()))
        signalling = self.scenario.signalling
        resources = test.sweep.resources(self.scenario.gnb.set_a)
        named = resources[np.argsort(-np.fmax(test.levels_dbm[resources], -np.inf), kind="stable")[: settings.beams]]
        size = RsrpLayout(len(resources), len(named), quantiser(signalling)).bits + quantiser(signalling).widths[1]
        if test.ue.serving_beam is not None:
            named = np.union1d(named, np.intersect1d(resources, self._resource(test, test.ue.serving_beam)))
        decoded_dbm = np.full(len(test.levels_dbm), np.nan, np.float32)
        decoded_dbm[named] = coded_together(signalling, test.levels_dbm[named])
        readings = Readings(decoded_dbm, (size,))
        return EventReport(size, MeasurementReport(readings, test.configuration, [test.configuration.active]))

    def _show_choices(self, tests: list[_Test]) -> None:
        """Accuracy is that of the measurements, sent or not, as for a scheme at the UE.

        SSB gives no narrow beam, so there the choice is the beam in use, until a second round finds another.
        """
        set_a = self.scenario.gnb.set_a
        tests = [test for test in tests if self.inference.rungs[test.configuration.active] == 0]
        scores = np.fmax(np.array([test.levels_dbm[:set_a] for test in tests]).reshape(-1, set_a), -np.inf)
        rsrp_dbm = np.where(scores > -np.inf, scores, np.nan)
        for test, own in zip(tests, scores, strict=True):
            if test.sweep.rs == "ssb" and test.ue.serving_beam is not None:
                own[test.ue.serving_beam] = 0
        if (has_choice := scores.max(axis=1) > -np.inf).any():
            ues, cells = np.array([(test.ue.index, test.ue.cell) for test in tests])[has_choice].T
            self.probe.chosen(tests[0].occasion, ues, cells, scores[has_choice], None, rsrp_dbm[has_choice])

    def _indicate(self, ue: Ue, occasion: int, report: EventReport, settings: EventReportSettings) -> None:
        ue.send(EventIndicator(), occasion)
        if settings.mode == "A":
            waiting = ue.attachment.state(_AtUe).waiting
            waiting[occasion] = report
            ue.after(self.scenario.answer_slots, waiting.pop, occasion, None)
        else:
            # The report is ready, so it needs no more time than lies between the two transmissions.
            slot = self.clock.slot
            earliest = self.air.uplink_arrival(slot) + settings.grant_delay_slots
            ue.after(earliest - self.scenario.signalling.report_delay_slots - slot, ue.send, report, occasion)

    # At the gNB

    def _take_indicator(self, gnb: Gnb, indicator: EventIndicator) -> None:
        state = gnb.attachments[indicator.ue].state(_AtGnb)
        oldest = indicator.occasion - 1 - self.scenario.answer_slots // self.clock.period_slots
        state.indicated = {indicator.occasion, *(occasion for occasion in state.indicated if occasion >= oldest)}
        if gnb.thresholds.event_reports.mode == "A":
            gnb.send(indicator.ue, EventReportRequest(), indicator.occasion)

    def _take_report(self, gnb: Gnb, report: EventReport) -> None:
        attachment = gnb.attachments[report.ue]
        if report.occasion not in attachment.state(_AtGnb).indicated:
            return  # without the indicator it does not decode the grant
        content = report.content
        content.address(report.ue, report.cell, report.occasion)
        event = gnb.thresholds.event_reports.event
        if event == 2:
            forget_reports(attachment)  # the UE has applied a margin and a memory of its own
        gnb.hand_on(content)
        if event == 7:
            beams = _best_first(content, self.scenario.gnb.set_a)
            if self.scenario.switching.is_on(self.scenario.measurement.period_ms):
                self.tci.note_runners_up(attachment, beams)  # the activation goes out before `beam_selection` has run
            self.tci.activate_one_of(attachment, beams)


def _settings(ue: Ue) -> EventReportSettings:
    assert ue.thresholds is not None  # they came with its configuration
    return ue.thresholds.event_reports


def _answer_request(ue: Ue, request: EventReportRequest) -> None:
    if report := ue.attachment.state(_AtUe).waiting.pop(request.occasion, None):
        ue.send(report, request.occasion)


def _best_first(content: MeasurementReport | PredictionReport, set_a: int) -> list[int]:
    return content.beams if isinstance(content, PredictionReport) else list(measured_gaps(content.rsrp_dbm[:set_a]))
