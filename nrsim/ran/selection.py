"""From reports to beams, at the gNB: ask the schemes, run second rounds, and serve predictions when they are due."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from nrsim.nr import bits
from nrsim.nr import messages as m
from nrsim.nr.reports import index_bits
from nrsim.ran.air import Burst
from nrsim.ran.clock import Phase, Process, Tick
from nrsim.ran.context import Context
from nrsim.ran.indication import Indicator
from nrsim.ran.monitoring import Monitor, Said
from nrsim.ran.policy import Question
from nrsim.ran.switching import BeamMemory, measured_gaps


class _Outcome(NamedTuple):
    """A scheme's answer for one UE and occasion. Only an `active` scheme's is acted on."""

    ue: int
    occasion: int
    scheme: str
    active: bool
    answer: m.Answer


class Selector:
    """`indicators` is the cell's own mapping, so a UE that has left is no longer in it."""

    def __init__(self, context: Context, cell: int, indicators: Mapping[int, Indicator], monitor: Monitor) -> None:
        self._context, self._cell, self._indicators, self._monitor = context, cell, indicators, monitor
        self._rungs = context.policy.rungs
        self._newest: dict[int, int] = {}  # by UE, the occasion of the newest answer of its scheme
        self._served: dict[int, int] = {}  # by UE, the occasion of the newest answer that has led to a beam
        self._memories: dict[int, BeamMemory] = {}
        self._undecided: dict[m.SecondRoundRequest, _Outcome] = {}
        self._steered: set[tuple[int, str]] = set()  # the UEs that a scheme has given an Rx beam

    def forget(self, ue: int) -> None:
        """The UE has left, or has lost its beam, so its earlier reports no longer speak for any."""
        self._memories.pop(ue, None)

    def decide(self, reports: list[m.Message]) -> Process:
        """Take one slot's measurement, prediction and second-round reports."""
        outcomes, questions, active = [], [], []
        for report in reports:
            match report:
                case m.MeasurementReport(configuration=configuration):
                    for name in report.schemes:
                        ue, sweep, (rsrp_dbm, _, extended, _) = report.ue, configuration.sweeps[name], report.readings
                        beam = self._indicators[ue].beam
                        questions.append(
                            Question(ue, self._cell, report.occasion, name, sweep, rsrp_dbm, beam, extended)
                        )
                        active.append(name == configuration.active)
                case m.PredictionReport(scheme=name):
                    acted_on = name == report.configuration.active
                    outcomes.append(_Outcome(report.ue, report.occasion, name, acted_on, report.answer))
                case m.SecondRoundReport():
                    outcomes += self._conclude(report)
        later: dict[int, list[_Outcome]] = {0: outcomes}
        if questions:
            answers = yield from self._context.choose.ask(*questions)
            for question, acted_on, answer in zip(questions, active, answers, strict=True):
                if answer is not None:
                    outcome = _Outcome(question.ue, question.occasion, question.scheme, acted_on, answer)
                    later.setdefault(question.sweep.latency_slots, []).append(outcome)
        for latency in later.keys() - {0}:
            self._context.env.process(self._act(later[latency], latency))
        yield from self._act(outcomes)

    def _act(self, outcomes: list[_Outcome], latency: int = 0) -> Process:
        if latency:
            yield Tick(self._context.env, self._context.slot + latency, Phase.COMPUTE)
        predicted, undecided, foreseen = [], [], []
        for outcome in outcomes:
            ue, occasion, scheme, active, answer = outcome
            if ue not in self._indicators:
                continue
            # A predictor that is switched off stops at once, or its beams could keep the news from reaching the UE.
            if active and self._monitor.is_off(ue, scheme):
                outcome, active = outcome._replace(active=False), False
            if active:
                self._newest[ue] = max(occasion, self._newest.get(ue, 0))
            self._monitor.note(ue, scheme, answer)
            if answer.beams and self._monitor.is_swept(occasion):
                predicted.append(Said(ue, occasion, scheme, answer))
            if answer.second_round is not None and (active or not answer.beams):
                undecided.append(outcome)
            elif active:
                self._indicate(outcome, 0, answer.beams[0])
            if answer.ahead:
                foreseen.append(outcome)
                if active:
                    self._indicators[ue].prepare(answer.ahead[0][0])
        if undecided:
            self._context.env.process(self._second_round(undecided))
        for occasion in sorted({o.occasion + step for o in foreseen for step in range(1, 1 + len(o.answer.ahead))}):
            self._context.env.process(self._serve_ahead(occasion, foreseen))
        yield from self._monitor.judge(predicted)

    def _indicate(self, outcome: _Outcome, step: int, beam: int) -> None:
        """Serve `beam` for an answer's instant number `step`, unless it gains too little over the one in use."""
        ue, occasion, rx_beams = outcome.ue, outcome.occasion + step, outcome.answer.rx_beam
        # A second round may end after the next occasion. It is out of date only once a newer choice has been served.
        if ue not in self._indicators or occasion < self._served.get(ue, 0):
            return
        self._served[ue] = max(outcome.occasion, self._served.get(ue, 0))
        if outcome.answer.gaps_db:
            beam = self._memory(ue, outcome.scheme).choose(occasion, outcome.answer.gaps_db[step])
            self._indicators[ue].keep_in_mind(outcome.answer.gaps_db[step])
        self._indicators[ue].want(beam, occasion)
        # It is not acknowledged, so it goes with every choice.
        if rx_beams is not None or (ue, outcome.scheme) in self._steered:
            self._steered.add((ue, outcome.scheme))
            scenario, rx_beam = self._context.scenario, -1 if rx_beams is None else int(rx_beams[step, beam])
            size = index_bits(scenario.gnb.set_a) + index_bits(scenario.ue.rx_beams + 1)
            self._context.air.send(m.RxBeamIndication(ue, self._cell, occasion, size, outcome.scheme, beam, rx_beam))

    def _memory(self, ue: int, scheme: str) -> BeamMemory:
        if ue not in self._memories or self._memories[ue].scheme != scheme:
            self._memories[ue] = BeamMemory(self._context.scenario, scheme)
        return self._memories[ue]

    def _serve_ahead(self, occasion: int, outcomes: list[_Outcome]) -> Process:
        """Indicate predicted beams so that they are in use as their occasion starts, and then have them judged."""
        env, slot = self._context.env, occasion * self._context.period_slots
        steps = ((outcome, occasion - outcome.occasion - 1) for outcome in outcomes)
        due = [(outcome, step) for outcome, step in steps if 0 <= step < len(outcome.answer.ahead)]
        lead = max((each.lead_slots for each in self._indicators.values()), default=0)
        yield Tick(env, max(env.now, slot - lead), Phase.TRANSMIT)
        for outcome, step in due:
            if outcome.active and self._newest[outcome.ue] == outcome.occasion:
                self._indicate(outcome, step + 1, outcome.answer.ahead[step][0])
        yield Tick(env, max(env.now, self._context.air.arrival("uplink", slot)), Phase.JUDGE)
        yield from self._monitor.judge([Said(o.ue, occasion, o.scheme, o.answer, step + 1) for o, step in due])

    def _second_round(self, outcomes: list[_Outcome]) -> Process:
        """Each UE's beams are sent for it alone, since it alone has asked for them."""
        env, air, gnb = self._context.env, self._context.air, self._context.scenario.gnb
        requests, masks = [], np.zeros((len(outcomes), gnb.resources), bool)
        masks[:, : gnb.set_a] = [outcome.answer.second_round for outcome in outcomes]
        sizes = bits.CSI_REQUEST_BITS + masks.sum(axis=1) * index_bits(gnb.set_a)
        for outcome, resources, size in zip(outcomes, masks, sizes.tolist(), strict=True):
            requests.append(m.SecondRoundRequest(outcome.ue, self._cell, outcome.occasion, size, resources))
            self._undecided[requests[-1]] = outcome
            slot = air.send(requests[-1])
        yield Tick(env, slot, Phase.TRANSMIT)
        for request in requests:
            air.transmit(
                self._cell, ("second round", request.occasion, slot), Burst(request.occasion, request.resources)
            )
        yield Tick(env, air.arrival("uplink", slot), Phase.OBSERVE)
        for request in requests:
            self._undecided.pop(request, None)  # the request or its report was lost

    def _conclude(self, report: m.SecondRoundReport) -> list[_Outcome]:
        """Serve a second round's strongest beam. For a scheme that gave no scores, that beam is also its answer."""
        outcome = self._undecided.pop(report.request)
        scores = np.fmax(report.readings.rsrp_dbm[: self._context.scenario.gnb.set_a], -np.inf)
        beam = int(scores.argmax())
        gaps_db = [measured_gaps(scores)] if self._context.policy.uses_switching(outcome.scheme) else []
        if outcome.answer.beams:
            self._indicate(outcome._replace(answer=outcome.answer._replace(gaps_db=gaps_db)), 0, beam)
            return []
        if self._rungs[outcome.scheme] == 0:
            self._context.probe.chosen_by_second_round(outcome.occasion, outcome.ue, self._cell, scores)
        return [outcome._replace(answer=m.Answer([beam], None, [], bits=outcome.answer.bits, gaps_db=gaps_db))]
