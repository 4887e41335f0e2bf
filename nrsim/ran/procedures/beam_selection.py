"""From reports to beams, at the gNB. The standard leaves this to the vendor.

reports of `csi_reporting`  ->  the schemes at the network decide  ->  `second_round`, where they ask for one
                            ->  memory and margin  ->  `tci_switching`, now or when a predicted occasion is due
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from nrsim.ran.air import Air
from nrsim.ran.beam_memory import BeamMemory, measured_gaps
from nrsim.ran.clock import Clock, Phase, Process
from nrsim.ran.decisions import BeamDecision, InferenceRequest
from nrsim.ran.gnb import Gnb
from nrsim.ran.host import Attachment
from nrsim.ran.inference import Inference
from nrsim.ran.message import Message
from nrsim.ran.probe import Probe
from nrsim.ran.procedures.csi_reporting import MeasurementReport, PredictionReport
from nrsim.ran.procedures.monitoring import Monitoring
from nrsim.ran.procedures.rx_beam_prediction import RxBeamPrediction
from nrsim.ran.procedures.second_round import SecondRound, SecondRoundReport, SecondRoundRequest
from nrsim.ran.procedures.tci_switching import IdealTciSwitching
from nrsim.scenario.scenario import Scenario


@dataclass
class _Selection:
    """What the gNB keeps for a UE."""

    newest_occasion: int = -1  # of the decisions of its active scheme
    served_occasion: int = 0  # of the newest decision that has led to a beam
    memory: BeamMemory | None = None


def forget_reports(attachment: Attachment) -> None:
    """The UE has a beam that its scheme did not choose, so its earlier reports no longer speak for any."""
    attachment.state(_Selection).memory = None


@dataclass
class BeamSelection:
    scenario: Scenario
    clock: Clock
    air: Air
    probe: Probe
    inference: Inference
    second_round: SecondRound
    tci: IdealTciSwitching
    rx_beam_prediction: RxBeamPrediction
    monitoring: Monitoring
    _in_second_round: dict[SecondRoundRequest, BeamDecision] = field(default_factory=dict)

    def at_gnb(self, gnb: Gnb) -> Process:
        gnb.access_granted.listen(lambda grant: forget_reports(grant.attachment))
        arrivals = gnb.gather(MeasurementReport, PredictionReport, SecondRoundReport)
        while True:
            reports: list[Message] = yield arrivals.next()
            ready: list[BeamDecision] = []
            requests: list[InferenceRequest] = []
            for report in reports:
                if isinstance(report, MeasurementReport):
                    requests += _inference_requests(report, gnb.attachments[report.ue])
                elif isinstance(report, PredictionReport):
                    ready.append(report.decision)
                elif isinstance(report, SecondRoundReport) and report.request in self._in_second_round:
                    ready += self._conclude(gnb, report)

            by_latency = defaultdict(list, {0: ready})
            if requests:
                for request, decision in zip(requests, (yield from self.inference.choices.ask(*requests)), strict=True):
                    if decision is not None:
                        by_latency[request.sweep.latency_slots].append(decision)
            for latency in by_latency.keys() - {0}:
                self.clock.start(self._act_after(latency, gnb, by_latency[latency]))
            yield from self._act(gnb, ready)

    def _act_after(self, latency_slots: int, gnb: Gnb, decisions: list[BeamDecision]) -> Process:
        yield self.clock.until(self.clock.slot + latency_slots, Phase.COMPUTE)
        yield from self._act(gnb, decisions)

    def _act(self, gnb: Gnb, decisions: list[BeamDecision]) -> Process:
        to_judge = []
        to_sweep = []
        looking_ahead = []
        for decision in decisions:
            attachment = gnb.attachments.get(decision.ue)
            if attachment is None:
                continue
            # A predictor that is switched off stops at once, or its beams could keep the news from reaching the UE.
            if decision.active and (decision.is_withheld or self.monitoring.is_off(attachment, decision.scheme)):
                decision = decision._replace(active=False)
            if decision.active:
                state = attachment.state(_Selection)
                state.newest_occasion = max(decision.occasion, state.newest_occasion)
            if decision.beams and self.inference.monitored:
                self.monitoring.note_at_gnb(attachment, decision)
                to_judge.append((decision, 0))
            if decision.second_round is not None and (decision.active or not decision.beams):
                to_sweep.append(decision)
            elif decision.active:
                self._serve(gnb, attachment, decision, 0, decision.beams[0])
            if decision.ahead:
                looking_ahead.append(decision)
                if decision.active:
                    self.tci.expect(attachment, decision.ahead[0][0])
        if to_sweep:
            self.clock.start(self._sweep_again(gnb, to_sweep))
        predicted = {each.occasion + instant for each in looking_ahead for instant in range(1, 1 + len(each.ahead))}
        for occasion in sorted(predicted):
            self.clock.start(self._serve_ahead(gnb, occasion, looking_ahead))
        yield from self.monitoring.judge(gnb, to_judge)

    def _sweep_again(self, gnb: Gnb, decisions: list[BeamDecision]) -> Process:
        requests = self.second_round.requests_for([decision.second_round for decision in decisions])
        self._in_second_round.update(zip(requests, decisions, strict=True))
        sweeps = [(each.ue, each.occasion, request) for each, request in zip(decisions, requests, strict=True)]
        yield from self.second_round.sweep(gnb, sweeps)
        for request in requests:
            self._in_second_round.pop(request, None)  # the request or its report was lost

    def _conclude(self, gnb: Gnb, report: SecondRoundReport) -> list[BeamDecision]:
        """Serve a second round's strongest beam. For a scheme that gave no scores, that beam is also its decision."""
        decision = self._in_second_round.pop(report.request)
        rsrp_dbm = np.fmax(report.rsrp_dbm[: self.scenario.gnb.set_a], -np.inf)
        beam = int(rsrp_dbm.argmax())
        gaps_db = [measured_gaps(rsrp_dbm)] if self.inference.uses_switching(decision.scheme) else []
        if decision.beams:
            self._serve(gnb, gnb.attachments[decision.ue], decision._replace(gaps_db=gaps_db), 0, beam)
            return []
        if self.inference.rungs[decision.scheme] == 0:
            self.probe.chosen_by_second_round(decision.occasion, decision.ue, gnb.cell, rsrp_dbm)
        return [decision._replace(beams=[beam], second_round=None, gaps_db=gaps_db, source=None)]

    def _serve_ahead(self, gnb: Gnb, occasion: int, decisions: list[BeamDecision]) -> Process:
        """Indicate predicted beams so that they are in use as their occasion starts, and then have them judged."""
        slot = occasion * self.clock.period_slots
        due = [
            (each, occasion - each.occasion) for each in decisions if 0 < occasion - each.occasion <= len(each.ahead)
        ]
        yield self.clock.until(slot - self.tci.lead_slots, Phase.TRANSMIT)
        for decision, instant in due:
            attachment = gnb.attachments.get(decision.ue)
            if decision.active and attachment and attachment.state(_Selection).newest_occasion == decision.occasion:
                self._serve(gnb, attachment, decision, instant, decision.ahead[instant - 1][0])
        yield self.clock.until(slot, Phase.JUDGE)
        yield self.clock.until(self.air.uplink_arrival(gnb.sweeping_until), Phase.JUDGE)
        yield from self.monitoring.judge(gnb, due)

    def _serve(self, gnb: Gnb, attachment: Attachment, decision: BeamDecision, instant: int, beam: int) -> None:
        """Serve `beam` for one instant of a decision, unless it gains too little over the one in use."""
        state = attachment.state(_Selection)
        occasion = decision.occasion + instant
        # A second round may end after the next occasion. It is out of date only once a newer choice has been served.
        if occasion < state.served_occasion:
            return
        state.served_occasion = max(decision.occasion, state.served_occasion)
        if decision.gaps_db:
            if state.memory is None or state.memory.scheme != decision.scheme:
                state.memory = BeamMemory(self.scenario, decision.scheme)
            beam = state.memory.choose(occasion, decision.gaps_db[instant])
            self.tci.note_runners_up(attachment, decision.gaps_db[instant])
        self.tci.request(gnb, attachment, beam, occasion)
        self.rx_beam_prediction.indicate(gnb, attachment, decision, instant, beam)


def _inference_requests(report: MeasurementReport, attachment: Attachment) -> Iterator[InferenceRequest]:
    configuration = report.configuration
    for name in report.schemes:
        yield InferenceRequest(
            report.ue,
            report.cell,
            report.occasion,
            name,
            name == configuration.active,
            configuration.sweeps[name],
            report.readings.rsrp_dbm,
            attachment.beam,
            report.readings.extended,
        )
