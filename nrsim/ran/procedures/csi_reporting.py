"""The periodic sweep and its report: P2 of TR 38.802 6.1.6.1 (TS 38.214 5.2.1.4).

    gNB                                   UE
     | -- configuration, monitoring ---->  |   just before the occasion, where there is need
     | ========= CSI-RS ================>  |   each beam that any UE of the cell measures, once
     | <------ MeasurementReport --------  |   L1-RSRP, for a scheme at the network
     | <------ PredictionReport ---------  |   the best beams, from a scheme at the UE

A report is sent once the cell's sweep is over. The gNB's answer is in `beam_selection`.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from nrsim.nr.configuration import Configuration
from nrsim.ran.air import Burst
from nrsim.ran.clock import Batch, Clock, Phase, Process
from nrsim.ran.decisions import BeamDecision, InferenceRequest
from nrsim.ran.gnb import Gnb
from nrsim.ran.host import Attachment
from nrsim.ran.inference import Inference, PlanRequest
from nrsim.ran.ledger import Ledger
from nrsim.ran.message import Message, RsrpReport
from nrsim.ran.procedures.applicability import Applicability, refused_at_ue, repeat_refusal
from nrsim.ran.procedures.data_collection import DataCollection
from nrsim.ran.procedures.monitoring import Monitoring
from nrsim.ran.procedures.rrc_configuration import RrcConfiguration
from nrsim.ran.procedures.rx_beam_prediction import RxBeamPrediction
from nrsim.ran.procedures.ssb_tracking import SsbTracking
from nrsim.ran.receiver.measurement import Measured, MeasurementRequest, Receivers
from nrsim.ran.ue import Ue
from nrsim.scenario.scenario import Scenario


@dataclass(eq=False)
class MeasurementReport(RsrpReport):
    """A periodic sweep, for the schemes named."""

    configuration: Configuration = field(repr=False)
    schemes: list[str]


@dataclass(eq=False)
class PredictionReport(Message):
    """What a scheme at the UE has chosen."""

    bits: int
    decision: BeamDecision

    @property
    def beams(self) -> list[int]:
        """The best first."""
        return self.decision.beams


@dataclass
class CsiReporting:
    scenario: Scenario
    clock: Clock
    ledger: Ledger
    receivers: Receivers
    inference: Inference
    rrc: RrcConfiguration
    ssb: SsbTracking
    applicability: Applicability
    monitoring: Monitoring
    collection: DataCollection
    rx_beam_prediction: RxBeamPrediction

    def __post_init__(self) -> None:
        self._measuring = Batch(self.clock.env, self.receivers.measure, Phase.COMPUTE)

    def at_gnb(self, gnb: Gnb) -> Process:
        set_a = self.scenario.gnb.set_a
        for occasion, slot in enumerate(range(0, gnb.end_slot, self.clock.period_slots)):
            yield self.clock.until(slot - self.scenario.planning_slots, Phase.TRANSMIT)
            resources = np.zeros(self.scenario.gnb.resources, bool)
            if planned := [each for each in gnb.attachments.values() if self.inference.is_in(each.ue, gnb.cell)]:
                requests = self._plan_requests(gnb, occasion, planned)
                configurations = yield from self.rrc.configure(gnb, occasion, requests)
                resources[:set_a] = self.monitoring.request(gnb, occasion, planned, configurations)

            yield self.clock.until(slot, Phase.TRANSMIT)
            extra: set[Hashable] = set()
            for configuration in self.rrc.in_force(gnb):
                now = configuration.at(occasion, self.scenario.measurement)
                resources[:set_a] |= now.measured[:set_a]
                extra |= now.extra
            if gnb.attachments:
                resources[:set_a] |= self.collection.is_due(occasion)
                self.ledger.count_use(gnb.cell, occasion)
            else:
                resources[:] = False
            gnb.transmit("sweep", Burst(occasion, resources, extra))

    def _plan_requests(self, gnb: Gnb, occasion: int, attachments: list[Attachment]) -> list[PlanRequest]:
        associated_id = self.applicability.associated_id(gnb)
        return [
            PlanRequest(attachment.ue, gnb.cell, occasion, self.monitoring.running(attachment), associated_id)
            for attachment in attachments
        ]

    def at_ue(self, ue: Ue) -> Process:
        timing = self.scenario.measurement
        while True:
            burst = yield from ue.next_burst("sweep")
            occasion = burst.occasion
            request = self.monitoring.take_request(ue, occasion)
            configuration = ue.attachment.configuration
            if configuration is None or not self.ssb.is_synchronised(ue):
                continue
            if configuration.at_ue:
                repeat_refusal(ue, configuration)

            now = configuration.at(occasion, timing)
            monitored = request.beams if request else None
            collected = self.collection.is_due(occasion)
            [measured] = yield from self._measuring.ask(MeasurementRequest(ue.index, burst, now, monitored, collected))

            for (_, schemes), readings in zip(now.reports, measured.reports, strict=True):
                if readings is not None:  # or it detected nothing
                    self._report_measurements(ue, MeasurementReport(readings, now, schemes), occasion, measured)
            if request:
                self.monitoring.report_sweep(ue, request, measured)
            if collected:
                self.collection.report(ue, occasion, measured)
            if now.at_ue:
                yield from self._predict(ue, now, occasion, measured, request is not None)
            if request and configuration.at_ue:
                self.monitoring.judge_own_models(ue, request, configuration, measured)
            ue.measured.emit(measured)

    def _predict(
        self, ue: Ue, configuration: Configuration, occasion: int, measured: Measured, is_monitored: bool
    ) -> Process:
        refused = refused_at_ue(ue)
        extended = measured.extended or {}
        requests = [
            InferenceRequest(
                ue.index,
                ue.cell,
                occasion,
                name,
                name == configuration.active,
                configuration.sweeps[name],
                measured.rsrp_dbm,
                ue.serving_beam,
                extended.get(name),
            )
            for name in configuration.at_ue
            if name not in refused
        ]
        if not requests:
            return
        for request, decision in zip(requests, (yield from self.inference.choices.ask(*requests)), strict=True):
            if decision is None:
                continue
            latency = request.sweep.latency_slots
            self.monitoring.note_at_ue(ue, decision)
            if decision.active:
                self.rx_beam_prediction.follow_own_model(ue, decision, ue.sweep_slots_left + latency)
            if not decision.is_withheld:
                self._report_prediction(ue, configuration, decision, latency, is_monitored)

    def _report_measurements(self, ue: Ue, report: MeasurementReport, occasion: int, measured: Measured) -> None:
        ue.report(report, occasion)

    def _report_prediction(
        self, ue: Ue, configuration: Configuration, decision: BeamDecision, latency_slots: int, is_monitored: bool
    ) -> None:
        ue.report(PredictionReport(decision.bits, decision.as_reported()), decision.occasion, latency_slots)
