"""The UE: it measures what it was configured with, reports, uses the beam it is told, and looks after its link."""

from collections.abc import Generator
from functools import partial
from typing import Any

import numpy as np
import simpy

from nrsim.nr import bits
from nrsim.nr import messages as m
from nrsim.nr.configuration import Configuration
from nrsim.ran.air import Burst
from nrsim.ran.clock import Phase, Process, Tick
from nrsim.ran.context import Context
from nrsim.ran.indication import ACCESS_APPLICATION_SLOTS
from nrsim.ran.measurement import Measure, Measured
from nrsim.ran.policy import Question
from nrsim.ran.recovery import Recovery
from nrsim.ran.self_monitoring import SelfMonitor


class Ue:
    """`serving_beam` is the beam that it takes to be in use. That and `configuration` are None until it is told."""

    def __init__(self, context: Context, index: int, cell: int) -> None:
        self.index, self.cell = index, cell
        self.serving_beam: int | None = None
        self.configuration: Configuration | None = None
        self._context, self._air, self._signalling = context, context.air, context.scenario.signalling
        self._requests: dict[int, m.MonitoringRequest] = {}  # by occasion
        self._models = SelfMonitor(context, index)
        self._has_heard_cell = False
        self._pairs_from = -1  # the occasion of its own model's newest answer with Rx beams
        context.env.process(self._listen())
        context.env.process(self._measure())
        self._tracks_ssb = context.scenario.tracks_ssb
        if self._tracks_ssb:
            self._recovery = Recovery(context, index)
            context.env.process(self._track())

    @property
    def scheme(self) -> str | None:
        """The scheme that picks its beam."""
        return None if self.configuration is None else self.configuration.active

    def move_to(self, cell: int, beam: int, configuration: Configuration | None) -> None:
        """Ideal cell selection: go on in another cell at once, with this beam and configuration."""
        self._enter(cell)
        self._point(cell, beam)
        if configuration is not None:
            self._apply(configuration)
        if self._tracks_ssb:
            self._recovery.answered()

    def _apply(self, configuration: Configuration) -> None:
        if self.scheme != configuration.active:
            self._receive_as_usual()
        self.configuration = configuration
        self._models.configured(self.cell, configuration)
        refused = configuration.active in self._models.refused
        scheme = self._context.policy.ladder[-1] if refused else configuration.active
        self._context.probe.scheme_applied(self.index, scheme)

    def _listen(self) -> Process:
        context = self._context
        while True:
            second_round = None
            for message in (yield self._air.ue_inbox[self.index].get()):
                if message.cell != self.cell:
                    continue
                match message:
                    case m.TciIndication() if self._tracks_ssb and self._recovery.is_asking:
                        pass  # random access will settle the beam
                    case m.TciIndication() if self._signalling.acknowledged:
                        due = self._acknowledge(message, bits.ACK_BITS) + self._signalling.beam_application_slots
                        context.at(due, partial(self._point, self.cell, message.beam))
                    case m.TciIndication():
                        self._point(self.cell, message.beam)
                    case m.RxBeamIndication():
                        self._receive_on(self.cell, message.scheme, message.beam, message.rx_beam)
                    case m.TciActivation():
                        self._acknowledge(message, bits.ACK_BITS)
                    case m.MonitoringRequest():
                        self._requests[message.occasion] = message
                    case m.Reconfiguration():
                        self._apply(message.configuration)
                        if self._signalling.acknowledged:
                            self._acknowledge(message, bits.CONFIG_COMPLETE_BITS)
                    case m.SecondRoundRequest() if second_round is None:
                        second_round = self._second_round(message)
                    case m.SecondRoundRequest():
                        context.env.process(self._second_round(message))
                    case m.RxSweepRequest():
                        context.env.process(self._sweep_rx_beams(message))
                    case m.AccessResponse():
                        self._recovery.answered()
                        context.at(
                            context.slot + ACCESS_APPLICATION_SLOTS, partial(self._point, self.cell, message.beam)
                        )
                    case m.HandoverCommand():
                        self._change_cell(message.target)
            if second_round is not None:  # it ends within this slot, so it needs no process of its own
                yield from second_round

    def _measure(self) -> Process:
        context, timing = self._context, self._context.scenario.measurement
        collect_every = context.scenario.occasions(self._signalling.collection_period_ms)
        while True:
            burst = yield from self._next_burst("sweep")
            configuration, occasion = self.configuration, burst.occasion
            request = self._requests.get(occasion)
            if self._requests:
                self._requests = {at: each for at, each in self._requests.items() if at > occasion}
            if configuration is None or (self._tracks_ssb and not self._has_heard_cell):
                continue
            whole = configuration
            if self._models.refused:
                self._models.state_applicability(self.cell, configuration)  # until the gNB acts on it
            configuration = configuration.at(occasion, timing)
            collected = bool(collect_every) and occasion % collect_every == 0
            [measured] = yield from context.measure.ask(
                Measure(self.index, burst, configuration, request.beams if request else None, collected)
            )
            for (_, schemes), readings in zip(configuration.reports, measured.reports, strict=True):
                self._report(m.MeasurementReport, occasion, readings, configuration, schemes)
            if request and request.reported and measured.monitored:
                self._report(m.MonitoringReport, occasion, measured.monitored[1], request)
            if collected:
                self._report(m.CollectionReport, occasion, measured.collected)
            if configuration.at_ue:
                yield from self._predict(configuration, occasion, measured)
            if request and whole.at_ue:
                once_dbm = measured.monitored[0] if measured.monitored else np.full(len(request.beams), np.nan)
                self._models.judge(request, whole, once_dbm)

    def _predict(self, configuration: Configuration, occasion: int, measured: Measured) -> Process:
        context, sweeps, beam = self._context, configuration.sweeps, self.serving_beam
        if not (names := [name for name in configuration.at_ue if name not in self._models.refused]):
            return
        rsrp_dbm, extended = measured.rsrp_dbm, measured.extended or {}
        questions = (
            Question(self.index, self.cell, occasion, name, sweeps[name], rsrp_dbm, beam, extended.get(name))
            for name in names
        )
        for name, answer in zip(names, (yield from context.choose.ask(*questions)), strict=True):
            if answer is None:
                continue
            if answer.working is not None:
                self._models.answers[name], answer = (occasion, answer), m.Answer(*answer[:-1])
            if name == configuration.active and (answer.rx_beam is not None or self._pairs_from >= 0):
                context.env.process(self._use_pairs(name, occasion, answer.rx_beam, sweeps[name].latency_slots))
                answer = answer._replace(rx_beam=None)
            report = m.PredictionReport(self.index, self.cell, occasion, answer.bits, configuration, name, answer)
            if latency := sweeps[name].latency_slots:
                context.at(context.slot + latency, partial(self._air.send, report))
            else:
                self._air.send(report)

    def _use_pairs(self, scheme: str, occasion: int, rx_beams: np.ndarray | None, latency: int) -> Process:
        """Follow its own model's Rx beams [instant, Set A], each from its occasion on, until a newer answer."""
        context, cell = self._context, self.cell
        yield Tick(context.env, context.slot + latency, Phase.COMPUTE)
        self._pairs_from = occasion
        for step, rx_beam in enumerate([-1] if rx_beams is None else rx_beams):
            yield Tick(context.env, max(context.slot, (occasion + step) * context.period_slots), Phase.TIMER)
            if self._pairs_from == occasion:
                self._receive_on(cell, scheme, slice(None), rx_beam)

    def _receive_on(self, cell: int, scheme: str, beams: int | slice, rx_beams: int | np.ndarray) -> None:
        if cell == self.cell and scheme == self.scheme and not (self._tracks_ssb and self._recovery.is_asking):
            self._context.receivers.rx_beams.predict(self.index, beams, rx_beams)
            self._context.physics.steer_receivers()

    def _receive_as_usual(self) -> None:
        if (rx_beams := self._context.receivers.rx_beams).predicted is not None:
            rx_beams.drop_predictions(self.index)
            self._context.physics.steer_receivers()

    def _second_round(self, request: m.SecondRoundRequest) -> Process:
        yield self._air.next_burst(request.cell, ("second round", request.occasion, self._context.slot))
        if request.cell != self.cell:
            return
        [readings] = yield from self._context.second_round.ask((self.index, request.occasion, request.resources))
        self._report(m.SecondRoundReport, request.occasion, readings, request)

    def _sweep_rx_beams(self, request: m.RxSweepRequest) -> Process:
        yield self._air.next_burst(request.cell, ("p3", self.index))
        if request.cell == self.cell:
            yield from self._context.refine.ask((self.index, request.beam))

    def _track(self) -> Process:
        """At each SSB burst: learn Rx beams, report, watch for beam failure, and now and then measure other cells."""
        context, handover = self._context, self._context.scenario.handover
        neighbour_slots = context.scenario.neighbour_slots
        while True:
            yield from self._next_burst("ssb")
            self._has_heard_cell = True
            [tracked] = yield from context.track.ask(self.index)
            if tracked.report is not None and not (self.configuration is not None and self.configuration.reports_ssb):
                self._report(m.SsbReport, context.occasion, tracked.report)
            self._recovery.on_burst(self.cell, self.serving_beam, tracked)
            if handover.enabled and context.slot % neighbour_slots == 0:
                [target] = yield from context.neighbours.ask((self.index, self.cell))
                if target is not None and self._recovery.has_given_up:
                    context.at(context.slot + 1, partial(self._change_cell, target))
                elif target is not None:
                    self._air.send(
                        m.HandoverReport(self.index, self.cell, context.occasion, bits.HANDOVER_REPORT_BITS, target)
                    )

    def _next_burst(self, purpose: str) -> Generator[simpy.Event, Any, Burst]:
        """The next from its own cell. One that it has left meanwhile ends the wait, but is not listened to."""
        while True:
            cell = self.cell
            burst = yield self._air.next_burst(cell, purpose)
            if cell != self.cell:
                burst = self._air.burst_now(self.cell, purpose)
            if burst is not None:
                return burst

    def _change_cell(self, target: int) -> None:
        context, source = self._context, self.cell
        if target == source:
            return
        self._point(source, None)
        context.transfer(self.index, source, target)
        context.physics.set_serving_cells(np.array([self.index]), np.array([target]))
        self._enter(target)
        self._recovery.restart(
            context.slot + context.scenario.carrier.slots(context.scenario.handover.interruption_ms / 1000)
        )

    def _enter(self, cell: int) -> None:
        """Forget all that belonged to the last cell."""
        context = self._context
        context.log.info("handed_over", slot=context.slot, cell=cell, ue=self.index, source=self.cell)
        self.cell = cell
        self.configuration = None
        self._has_heard_cell = False
        self._models = SelfMonitor(context, self.index)
        self._requests = {}
        context.receivers.forget(self.index)
        context.policy.forget(self.index, cell)
        context.probe.handed_over(self.index)

    def _point(self, cell: int, beam: int | None) -> None:
        if cell == self.cell:
            self.serving_beam = beam
            self._context.physics.point(self.index, beam, at_gnb=False)

    def _acknowledge(self, message: m.Message, size: int) -> int:
        return self._air.send(m.Acknowledgement(self.index, self.cell, message.occasion, size, message))

    def _report(self, kind: type[m.RsrpReport], occasion: int, readings: m.Readings | None, *more: Any) -> None:
        if readings is not None:  # or it detected nothing
            self._air.send(kind(self.index, self.cell, occasion, sum(readings.sizes), readings, *more))
