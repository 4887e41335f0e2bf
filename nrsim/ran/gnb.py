"""The gNB of one cell: it configures its UEs, sends reference signals, and passes reports to its procedures."""

from collections.abc import Generator, Hashable, Sequence
from math import inf
from typing import Any

import numpy as np
import simpy

from nrsim.nr import bits
from nrsim.nr import messages as m
from nrsim.nr.configuration import Configuration, associated_id
from nrsim.ran.air import Burst
from nrsim.ran.clock import Phase, Process, Tick
from nrsim.ran.context import Context
from nrsim.ran.indication import Indicator, StandardIndicator
from nrsim.ran.monitoring import Monitor
from nrsim.ran.policy import Plan
from nrsim.ran.selection import Selector


class Gnb:
    """`settings` describes the antenna in use. It sends no reference signal from `end_slot` on."""

    def __init__(self, context: Context, cell: int, ues: Sequence[int], end_slot: int) -> None:
        self._end_slot = end_slot
        self.cell, self.settings = cell, context.scenario.gnb
        self._context, self._air, self._signalling = context, context.air, context.scenario.signalling
        self._indicators: dict[int, Indicator] = {}
        # What each UE may be configured with: the last one sent, after any that it is not yet known to have left.
        self._configured: dict[int, list[Configuration]] = {}
        self._resend_from: dict[int, int] = {}  # by UE, while its configuration is not confirmed
        self._monitor = Monitor(context, cell)
        self._selector = Selector(context, cell, self._indicators, self._monitor)
        for ue in ues:
            self.attach(ue, 0)
        for procedure in (self._broadcast(), self._sweep(), self._listen()):
            context.env.process(procedure)
        if self._signalling.p3_period_ms:
            context.env.process(self._repeat_beams())

    @property
    def ues(self) -> list[int]:
        return list(self._indicators)

    @property
    def beams(self) -> dict[int, int | None]:
        """The Tx beam in use for each UE."""
        return {ue: indicator.beam for ue, indicator in self._indicators.items()}

    def attach(self, ue: int, rung: int) -> None:
        kind = StandardIndicator if self._signalling.acknowledged else Indicator
        self._indicators[ue], self._configured[ue] = kind(self._context, self.cell, ue), []
        self._monitor.attach(ue, rung)

    def detach(self, ue: int) -> int:
        """Returns the UE's rung on the ladder of schemes."""
        self._indicators.pop(ue).close()
        del self._configured[ue]
        self._resend_from.pop(ue, None)
        self._selector.forget(ue)
        return self._monitor.detach(ue)

    def take_over(self, ue: int, source: "Gnb", beam: int) -> Configuration | None:
        """Ideal cell selection: serve a UE on this beam at once. Returns the configuration that comes with it."""
        configured = source._configured[ue][-1:]
        self.attach(ue, source.detach(ue))
        self._configured[ue] = configured
        self._indicators[ue].start_on(beam)
        return configured[0] if configured else None

    def reconfigure(self, **changes: Any) -> None:
        """Change the array or the beams' directions from now on, by `gnb.*` settings. UEs learn only its ID."""
        settings = self._context.scenario.reconfigured(self.settings, changes)
        if settings.codebook_id != self.settings.codebook_id:
            self._monitor.codebook_changed()
        self.settings = settings
        self._context.physics.set_antenna(self.cell, settings)
        self._context.log.info("antenna_changed", slot=self._context.slot, cell=self.cell, to=settings.codebook_id)

    @property
    def _associated_id(self) -> int | None:
        checked = self._monitor.enabled and self._context.scenario.monitoring.applicability
        return associated_id(self.settings.codebook_id) if checked else None

    def _broadcast(self) -> Process:
        is_ssb = np.arange(self.settings.resources) >= self.settings.set_a
        for slot in range(0, self._end_slot, self._context.scenario.ssb_period_slots):
            yield Tick(self._context.env, slot, Phase.BROADCAST)
            self._air.transmit(self.cell, "ssb", Burst(self._context.occasion, is_ssb))

    def _sweep(self) -> Process:
        """P2: at each occasion, send every CSI-RS that any of the UEs is to measure, once."""
        context, scenario = self._context, self._context.scenario
        collect_every = scenario.occasions(self._signalling.collection_period_ms)
        for occasion in range(-(-self._end_slot // context.period_slots)):
            slot, resources = occasion * context.period_slots, np.zeros(scenario.gnb.resources, bool)
            yield Tick(context.env, slot - scenario.planning_slots, Phase.TRANSMIT)
            once = (yield from self._configure(occasion)) | (bool(collect_every) and occasion % collect_every == 0)
            yield Tick(context.env, slot, Phase.TRANSMIT)
            extra: set[Hashable] = set()
            if self._configured:
                for each in {id(each): each for held in self._configured.values() for each in held}.values():
                    now = each.at(occasion, scenario.measurement)
                    resources |= now.measured
                    extra |= now.extra
                resources[: scenario.gnb.set_a] |= once
                resources[scenario.gnb.set_a :] = False
                context.ledger.count_use(self.cell, occasion)
            self._air.transmit(self.cell, "sweep", Burst(occasion, resources, extra))

    def _configure(self, occasion: int) -> Generator[simpy.Event, Any, np.ndarray | bool]:
        """Tell each UE what has changed for it. Returns a mask of the beams to send for monitoring."""
        if not (ues := self.ues):
            return False
        identity = self._associated_id
        configurations = yield from self._context.plan.ask(
            *(Plan(ue, self.cell, occasion, self._monitor.running(ue), identity) for ue in ues)
        )
        for ue, configuration in zip(ues, configurations, strict=True):
            held = self._configured[ue]
            changed = not held or (configuration is not held[-1] and configuration != held[-1])
            if changed:
                held[:] = [each for each in held if self._signalling.acknowledged and each != configuration] + [
                    configuration
                ]
            if changed or self._context.slot >= self._resend_from.get(ue, inf):
                due = self._air.send(m.Reconfiguration(ue, self.cell, occasion, configuration.bits, configuration))
                if self._signalling.acknowledged:
                    self._resend_from[ue] = self._air.arrival("uplink", due)
        return self._monitor.request(occasion, dict(zip(ues, configurations, strict=True)))

    def _confirm(self, ue: int, configuration: Configuration) -> None:
        held = self._configured[ue]
        if held[-1:] == [configuration]:
            del held[:-1]
            self._resend_from.pop(ue, None)
        elif any(sweep.keeps_history for sweep in configuration.sweeps.values()) and configuration in held:
            del held[: held.index(configuration)]  # a Set B may change again before every acknowledgement

    def _repeat_beams(self) -> Process:
        """P3: repeat each UE's beam, so that it can try its Rx beams. This falls halfway between two occasions."""
        context, scenario = self._context, self._context.scenario
        every = scenario.occasions(self._signalling.p3_period_ms) * context.period_slots
        for slot in range(context.period_slots // 2, self._end_slot, every):
            yield Tick(context.env, max(slot, context.slot), Phase.TRANSMIT)
            beams = {ue: beam for ue, beam in self.beams.items() if beam is not None}
            for ue, beam in beams.items():
                self._air.send(m.RxSweepRequest(ue, self.cell, context.occasion, bits.CSI_REQUEST_BITS, beam))
            yield Tick(context.env, self._air.arrival("dci", context.slot), Phase.TRANSMIT)
            for ue, beam in beams.items():
                burst = Burst(context.occasion, np.arange(scenario.gnb.resources) == beam)
                self._air.transmit(self.cell, ("p3", ue), burst, repeats=scenario.ue.rx_beams)

    def _listen(self) -> Process:
        while True:
            for_selector: list[m.Message] = []
            for_monitor: list[m.KpiReport] = []
            for message in (yield self._air.gnb_inbox[self.cell].get()):
                indicator = self._indicators.get(message.ue)
                if indicator is None:
                    continue  # it has left
                if isinstance(message, m.RsrpReport):
                    indicator.reported(message.readings.rsrp_dbm)
                match message:
                    case m.MeasurementReport() | m.PredictionReport() | m.SecondRoundReport():
                        for_selector.append(message)
                    case m.Acknowledgement(of=m.Reconfiguration(configuration=configuration)):
                        self._confirm(message.ue, configuration)
                    case m.Acknowledgement():
                        indicator.acknowledged(message.of)
                    case m.MonitoringReport():
                        self._monitor.receive(message)
                    case m.KpiReport():
                        for_monitor.append(message)
                    case m.ApplicabilityReport() if message.associated_id == self._associated_id:
                        self._monitor.refuse(message.ue, message.refused)
                    case m.AccessRequest():
                        if indicator.beam is not None:
                            self._monitor.beam_failed(message.ue)
                        self._selector.forget(message.ue)
                        indicator.grant(message)
                    case m.HandoverReport(ue=ue, occasion=occasion, target=target):
                        self._air.send(m.HandoverCommand(ue, self.cell, occasion, bits.HANDOVER_COMMAND_BITS, target))
            if for_monitor:
                self._context.env.process(self._monitor.take(for_monitor))
            if for_selector:
                yield from self._selector.decide(for_selector)
