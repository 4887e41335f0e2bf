"""The gNB of one cell: it configures its UEs, sends reference signals, and indicates beams from what they report."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from nrsim.errors import NrsimError
from nrsim.nr import bits
from nrsim.nr.configuration import Configuration
from nrsim.nr.messages import (
    Answer,
    MeasurementReport,
    MonitoringReport,
    PredictionReport,
    Reconfiguration,
    SecondRoundReport,
    SecondRoundRequest,
    TciIndication,
)
from nrsim.ran.air import Burst
from nrsim.ran.clock import Phase, Process, Tick
from nrsim.ran.context import Context
from nrsim.ran.monitoring import Monitor
from nrsim.ran.policy import Plan, Question
from nrsim.scenario.settings import GnbSettings

_FIXED_FOR_THE_DROP = ("height_m", "tx_power_dbm")


class _Outcome(NamedTuple):
    """A scheme's answer for one UE and occasion. Only an `active` scheme's is acted on."""

    ue: int
    occasion: int
    scheme: str
    active: bool
    answer: Answer


class Gnb:
    """`ues` lists the UEs attached, `indicated` the beam last sent to each, and `settings` the antenna in use."""

    def __init__(
        self, context: Context, cell: int, ues: Sequence[int], set_antenna: Callable[[int, GnbSettings], None]
    ) -> None:
        self.cell, self.ues, self.settings = cell, ues, context.scenario.gnb
        self.indicated: dict[int, int] = {}
        self._context, self._air, self._set_antenna = context, context.air, set_antenna
        self._monitor = Monitor(context, cell, ues)
        self._configured: dict[int, Configuration] = {}
        self._newest: dict[int, int] = {}  # by UE, the occasion of the last choice that was acted on
        self._undecided: dict[SecondRoundRequest, _Outcome] = {}
        context.env.process(self._sweep())
        context.env.process(self._listen())

    def reconfigure(self, **changes: Any) -> None:
        """Change the array or the beams' directions from now on, by `gnb.*` settings. UEs are not told."""
        now = self._context.scenario.model_copy(update={"gnb": self.settings})
        settings = now.override({"gnb": changes}).gnb
        for name in (*_FIXED_FOR_THE_DROP, "set_a", "ssb_beams"):
            if getattr(settings, name) != getattr(self.settings, name):
                raise NrsimError(f"reconfigure cannot change a gNB's {name} during a drop.")
        self.settings = settings
        self._set_antenna(self.cell, settings)
        self._context.log.info("antenna_changed", slot=self._context.env.now, cell=self.cell, to=settings.codebook_id)

    def _sweep(self) -> Process:
        env, scenario = self._context.env, self._context.scenario
        is_ssb = np.arange(scenario.gnb.resources) >= scenario.gnb.set_a
        for occasion in count():
            slot, resources = occasion * scenario.period_slots, is_ssb.copy()
            if self.ues:
                yield Tick(env, slot - scenario.signalling.config_delay_slots, Phase.TRANSMIT)
                plans = (Plan(ue, self.cell, occasion, self._monitor.scheme[ue]) for ue in self.ues)
                configurations = yield from self._context.planner.ask(*plans)
                for ue, configuration in zip(self.ues, configurations, strict=True):
                    if configuration is not self._configured.get(ue) and configuration != self._configured.get(ue):
                        self._configured[ue] = configuration
                        self._air.send(Reconfiguration(ue, self.cell, occasion, configuration.bits, configuration))
                skipped = scenario.measurement.is_skipped(occasion)
                for configuration in {id(each): each for each in configurations}.values():
                    resources |= (configuration.when_skipped if skipped else configuration).measured
                judged = [ue for ue in self.ues if self._context.predictor in self._configured[ue].sweeps]
                resources |= self._monitor.request(occasion, judged)
            yield Tick(env, slot, Phase.TRANSMIT)
            self._air.transmit(self.cell, Burst(occasion, resources), periodic=True)

    def _listen(self) -> Process:
        while True:
            outcomes, questions, active = [], [], []
            for report in (yield self._air.gnb_inbox[self.cell].get()):
                match report:
                    case MeasurementReport(configuration=configuration):
                        for name in configuration.at_network:
                            sweep = configuration.sweeps[name]
                            questions.append(
                                Question(report.ue, self.cell, report.occasion, name, sweep, report.rsrp_dbm)
                            )
                            active.append(name == configuration.active)
                    case PredictionReport(scheme=name):
                        answer = report.answer
                        outcomes.append(
                            _Outcome(report.ue, report.occasion, name, name == report.configuration.active, answer)
                        )
                    case MonitoringReport():
                        self._monitor.receive(report)
                    case SecondRoundReport():
                        outcomes += self._conclude(report)
            if questions:
                answers = yield from self._context.chooser.ask(*questions)
                for question, acted_on, answer in zip(questions, active, answers, strict=True):
                    outcomes.append(_Outcome(question.ue, question.occasion, question.scheme, acted_on, answer))
            yield from self._act(outcomes)

    def _act(self, outcomes: list[_Outcome]) -> Process:
        predicted, undecided, foreseen = [], [], []
        for outcome in outcomes:
            ue, occasion, scheme, active, (beams, second_round, ahead) = outcome
            if active:
                self._newest[ue] = max(occasion, self._newest.get(ue, 0))
            if beams and scheme == self._context.predictor:
                predicted.append((ue, occasion, beams[0]))
            if second_round is not None and (active or not beams):
                undecided.append(outcome)
            elif active:
                self._indicate(ue, occasion, beams[0])
            if ahead:
                foreseen.append(outcome)
        if undecided:
            self._context.env.process(self._second_round(undecided))
        for occasion in sorted({o.occasion + step for o in foreseen for step in range(1, 1 + len(o.answer.ahead))}):
            self._context.env.process(self._serve_ahead(occasion, foreseen))
        yield from self._monitor.judge(predicted)

    def _serve_ahead(self, occasion: int, outcomes: list[_Outcome]) -> Process:
        """Indicate predicted beams so that they are in use as their occasion starts, and then have them judged."""
        env, scenario = self._context.env, self._context.scenario
        slot, signalling = occasion * scenario.period_slots, scenario.signalling
        due = [
            (o, o.answer.ahead[occasion - o.occasion - 1][0])
            for o in outcomes
            if 0 < occasion - o.occasion <= len(o.answer.ahead)
        ]
        yield Tick(env, max(env.now, slot - signalling.tci_delay_slots), Phase.TRANSMIT)
        for outcome, beam in due:
            if outcome.active and self._newest[outcome.ue] == outcome.occasion:
                self._indicate(outcome.ue, occasion, beam)
        yield Tick(env, max(env.now, slot + signalling.report_delay_slots), Phase.JUDGE)
        yield from self._monitor.judge(
            [(o.ue, occasion, beam) for o, beam in due if o.scheme == self._context.predictor]
        )

    def _indicate(self, ue: int, occasion: int, beam: int) -> None:
        if beam != self.indicated.get(ue) and occasion >= self._newest[ue]:
            self.indicated[ue] = beam
            self._air.send(TciIndication(ue, self.cell, occasion, bits.TCI_MAC_CE_BITS, beam))

    def _second_round(self, outcomes: list[_Outcome]) -> Process:
        env, gnb = self._context.env, self.settings
        sent: dict[int, np.ndarray] = {}
        for outcome in outcomes:
            resources = np.zeros(gnb.resources, bool)
            resources[: gnb.set_a] = outcome.answer.second_round
            size = bits.CSI_REQUEST_BITS + int(resources.sum()) * bits.index_bits(gnb.set_a)
            request = SecondRoundRequest(outcome.ue, self.cell, outcome.occasion, size, resources)
            self._undecided[request] = outcome
            self._air.send(request)
            sent[outcome.occasion] = resources | sent.get(outcome.occasion, False)
        yield Tick(env, env.now + self._context.scenario.signalling.config_delay_slots, Phase.TRANSMIT)
        for occasion, resources in sent.items():
            self._air.transmit(self.cell, Burst(occasion, resources), periodic=False)

    def _conclude(self, report: SecondRoundReport) -> list[_Outcome]:
        """Serve a second round's strongest beam. For a scheme that gave no scores, that beam is also its answer."""
        outcome = self._undecided.pop(report.request)
        scores = np.fmax(report.rsrp_dbm[: self.settings.set_a], -np.inf)
        beam = int(scores.argmax())
        if outcome.answer.beams:
            self._indicate(outcome.ue, outcome.occasion, beam)
            return []
        if outcome.scheme == self._context.predictor:
            self._context.probe.chosen(outcome.occasion, np.array([outcome.ue]), scores[None], True)
        return [outcome._replace(answer=Answer([beam], None, []))]
