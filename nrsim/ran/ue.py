"""The UE: it measures what it was configured with, reports, and uses the beam it is told."""

import numpy as np

from nrsim.nr import bits
from nrsim.nr.configuration import Configuration
from nrsim.nr.messages import (
    MeasurementReport,
    MonitoringReport,
    MonitoringRequest,
    PredictionReport,
    Reconfiguration,
    SecondRoundReport,
    SecondRoundRequest,
    TciIndication,
)
from nrsim.ran.clock import Process
from nrsim.ran.context import Context
from nrsim.ran.measurement import Measure
from nrsim.ran.policy import Question


class Ue:
    """`serving_beam` is None until the first TCI indication; `configuration` until the first configuration."""

    def __init__(self, context: Context, index: int, cell: int) -> None:
        self.index, self.cell = index, cell
        self.serving_beam: int | None = None
        self.configuration: Configuration | None = None
        self._context, self._air = context, context.air
        self._set_a = context.scenario.gnb.set_a
        self._nothing = np.zeros(context.scenario.gnb.resources, bool)
        self._all_of_set_a = np.arange(len(self._nothing)) < self._set_a
        self._monitored_occasion: int | None = None
        context.env.process(self._listen())
        context.env.process(self._measure())

    @property
    def scheme(self) -> str | None:
        """The scheme that picks its beam."""
        return None if self.configuration is None else self.configuration.active

    def _listen(self) -> Process:
        while True:
            for message in (yield self._air.ue_inbox[self.index].get()):
                match message:
                    case TciIndication():
                        self.serving_beam = message.beam
                        self._context.probe.beam_applied(self.index, message.beam)
                    case MonitoringRequest():
                        self._monitored_occasion = message.occasion
                    case Reconfiguration():
                        self.configuration = message.configuration
                        self._context.probe.scheme_applied(self.index, message.configuration.active)
                    case SecondRoundRequest():
                        self._context.env.process(self._second_round(message))

    def _measure(self) -> Process:
        while True:
            burst = yield self._air.next_burst(self.cell)
            configuration, occasion = self.configuration, burst.occasion
            if configuration is None:
                continue
            if self._context.scenario.measurement.is_skipped(occasion):
                configuration = configuration.when_skipped
            monitored = self._monitored_occasion == occasion
            request = Measure(
                self.index, burst, configuration.measured, self._all_of_set_a if monitored else self._nothing
            )
            [(rsrp_dbm, once_dbm)] = yield from self._context.receiver.ask(request)
            if configuration.at_network:
                values = np.where(configuration.reported, rsrp_dbm, np.nan) if configuration.at_ue else rsrp_dbm
                size = configuration.report_bits
                self._air.send(MeasurementReport(self.index, self.cell, occasion, size, values, configuration))
            if configuration.at_ue:
                yield from self._predict(configuration, occasion, rsrp_dbm)
            if monitored:
                size = bits.rsrp_report_bits(self._set_a, self._set_a)
                self._air.send(MonitoringReport(self.index, self.cell, occasion, size, once_dbm))

    def _predict(self, configuration: Configuration, occasion: int, rsrp_dbm: np.ndarray) -> Process:
        names, sweeps = configuration.at_ue, configuration.sweeps
        questions = (Question(self.index, self.cell, occasion, name, sweeps[name], rsrp_dbm) for name in names)
        for name, answer in zip(names, (yield from self._context.chooser.ask(*questions)), strict=True):
            size = answer.beams_named * bits.index_bits(self._set_a)
            self._air.send(PredictionReport(self.index, self.cell, occasion, size, configuration, name, answer))

    def _second_round(self, request: SecondRoundRequest) -> Process:
        burst = yield self._air.next_burst(self.cell, request.occasion)
        asked = Measure(self.index, burst, self._nothing, request.resources)
        [(_, rsrp_dbm)] = yield from self._context.receiver.ask(asked)
        count = int(request.resources.sum())
        size = bits.rsrp_report_bits(count, count)
        self._air.send(SecondRoundReport(self.index, self.cell, request.occasion, size, rsrp_dbm, request))
