"""Handover on event A3 (TS 38.331 5.5.4.4), prepared over the backhaul (TS 38.300 9.2.3.2.1).

    UE                      source gNB                      target gNB
     | -- HandoverReport ----> |                               |   when the target has been stronger for long enough
     |                         | ------ HandoverRequest -----> |   with the UE's context
     |                         | <--- HandoverAcknowledge ---- |   with the target's thresholds
     | <-- HandoverCommand --- |                               |   the UE leaves
     | ---------------- AccessRequest ---------------------->  |   `random_access` answers it
     |                         | <------ ContextRelease ------ |   until now the source has gone on sweeping for it

A UE whose random access goes unanswered changes cell by itself, and has a context there only if that cell was prepared.
"""

from collections.abc import Generator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import simpy

from nrsim.nr import bits
from nrsim.nr.configuration import Thresholds
from nrsim.ran.backhaul import Backhaul
from nrsim.ran.clock import Batch, Clock, Phase, Process, Signal
from nrsim.ran.gnb import Gnb
from nrsim.ran.host import HoldsState
from nrsim.ran.message import Message
from nrsim.ran.physics import Physics
from nrsim.ran.procedures.random_access import AccessRequest, RandomAccess, cells_to_release
from nrsim.ran.receiver.measurement import Receivers
from nrsim.ran.ue import Ue
from nrsim.scenario.procedures import HandoverSettings
from nrsim.scenario.scenario import Scenario

_L3_WEIGHT = 0.5  # filterCoefficient 4, TS 38.331 5.5.3.2


@dataclass(eq=False)
class HandoverReport(Message):
    bits = bits.HANDOVER_REPORT_BITS
    target: int


@dataclass(eq=False)
class HandoverCommand(Message):
    carried_by = "rrc"
    bits = bits.HANDOVER_COMMAND_BITS
    target: int
    thresholds: Thresholds = field(repr=False)


class HandoverRequest(NamedTuple):
    report: HandoverReport
    stay: int  # the UE's count of cell changes, once it is in the target
    context: HoldsState


class HandoverAcknowledge(NamedTuple):
    report: HandoverReport
    thresholds: Thresholds


class ContextRelease(NamedTuple):
    ue: int
    stay: int  # the UE's count of cell changes, as the sender heard it


@dataclass
class _Prepared:
    """What a gNB keeps for the UEs that are to come."""

    requests: dict[int, HandoverRequest] = field(default_factory=dict)  # by UE


class EventA3:
    """The L3 filter and the time to trigger of every UE, side by side. No row affects another."""

    def __init__(self, scenario: Scenario) -> None:
        self._carrier = scenario.carrier
        # A UE that has not been told takes the strongest cell.
        self._hysteresis_db = np.zeros((scenario.ues, 1))
        self._trigger_slots = np.zeros((scenario.ues, 1), int)
        self._filtered_dbm = np.full((scenario.ues, scenario.cells), np.nan)
        self._better_since = np.full((scenario.ues, scenario.cells), np.inf)

    def configure(self, ue: int, settings: HandoverSettings) -> None:
        self._hysteresis_db[ue] = settings.hysteresis_db
        self._trigger_slots[ue] = self._carrier.slots(settings.time_to_trigger_ms / 1000)

    def update(self, slot: int, ues: np.ndarray, cells: np.ndarray, rsrp_dbm: np.ndarray) -> list[int | None]:
        """Take measurements [ue, cell], NaN where there is none. Returns each UE's cell to report, if any."""
        smoothed = self._filtered_dbm[ues] + _L3_WEIGHT * (rsrp_dbm - self._filtered_dbm[ues])
        self._filtered_dbm[ues] = filtered_dbm = np.where(np.isnan(smoothed), rsrp_dbm, smoothed)
        # A UE that hears nothing of its own cell takes any other.
        own_dbm = np.fmax(filtered_dbm[np.arange(len(ues)), cells, None], -np.inf)
        better = filtered_dbm > own_dbm + self._hysteresis_db[ues]
        self._better_since[ues] = since = np.where(better, np.minimum(self._better_since[ues], slot), np.inf)
        triggered = since <= slot - self._trigger_slots[ues]
        targets = np.where(triggered.any(axis=1), np.where(triggered, filtered_dbm, -np.inf).argmax(axis=1), -1)
        return [None if cell < 0 else cell for cell in targets.tolist()]


class CellChange:
    """The steps that any handover takes, whoever decides on it."""

    def __init__(
        self,
        scenario: Scenario,
        clock: Clock,
        physics: Physics,
        receivers: Receivers,
        backhaul: Backhaul,
        random_access: RandomAccess,
    ) -> None:
        self._clock = clock
        self._physics = physics
        self._backhaul = backhaul
        self._random_access = random_access
        self._interruption_slots = scenario.carrier.slots(scenario.handover.interruption_ms / 1000)
        self._measuring: Batch[Any, np.ndarray] = Batch(
            clock.env, lambda ues: list(receivers.cells_dbm(np.array(ues))), Phase.COMPUTE
        )

    def measure_cells(self, ue: Ue) -> Generator[simpy.Event, Any, np.ndarray]:
        """The RSRP [cell] of its own cell and a few others, and NaN for the rest."""
        [rsrp_dbm] = yield from self._measuring.ask(ue.index)
        return rsrp_dbm

    def execute(self, ue: Ue, target: int) -> None:
        if target == ue.cell:
            return
        ue.use_beam(ue.attachment, None)
        last_cells = cells_to_release(ue)
        self._physics.set_serving_cells(np.array([ue.index]), np.array([target]))
        ue.enter(target)
        self._random_access.start(ue, self._clock.slot + self._interruption_slots, last_cells)

    def at_gnb(self, gnb: Gnb) -> None:
        gnb.on(AccessRequest, partial(self._admit, gnb))
        self._backhaul.on(gnb.cell, ContextRelease, partial(_release, gnb))

    def _admit(self, gnb: Gnb, request: AccessRequest) -> None:
        release = ContextRelease(request.ue, request.stay)
        _release(gnb, release)  # it may have come back before this cell heard that it had left
        if request.ue not in gnb.attachments:
            prepared = gnb.state(_Prepared).requests.pop(request.ue, None)
            context = prepared.context if prepared and prepared.stay == request.stay else None
            gnb.attach(request.ue, context, request.stay)
            for cell in sorted(request.last_cells - {gnb.cell}):
                self._backhaul.send(cell, release)


def _release(gnb: Gnb, release: ContextRelease) -> None:
    attachment = gnb.attachments.get(release.ue)
    if attachment is not None and attachment.stay < release.stay:
        gnb.detach(release.ue)


class Handover:
    def __init__(
        self,
        scenario: Scenario,
        clock: Clock,
        receivers: Receivers,
        backhaul: Backhaul,
        random_access: RandomAccess,
        change: CellChange,
    ) -> None:
        self._clock = clock
        self._receivers = receivers
        self._random_access = random_access
        self._backhaul = backhaul
        self._change = change
        self._slots_apart = scenario.neighbour_slots
        self._event = EventA3(scenario)
        self._measuring = Batch(clock.env, self._find_targets, Phase.COMPUTE)

    def at_ue(self, ue: Ue) -> Process:
        ue.on(HandoverCommand, partial(self._obey, ue))
        is_due = Signal[None](self._clock.env)
        ue.heard_ssb.listen(lambda _: None if self._clock.slot % self._slots_apart else is_due.emit(None))
        while True:
            yield is_due.next()
            [target] = yield from self._measuring.ask(ue)
            if target is None:
                continue
            if self._random_access.has_given_up(ue):
                self._clock.at(self._clock.slot + 1, partial(self._change.execute, ue, target))
            elif ue.thresholds is not None:
                ue.send(HandoverReport(target))

    def at_gnb(self, gnb: Gnb) -> None:
        gnb.on(HandoverReport, partial(self._request, gnb))
        self._backhaul.on(gnb.cell, HandoverRequest, partial(self._prepare, gnb))
        self._backhaul.on(gnb.cell, HandoverAcknowledge, partial(self._command, gnb))

    def _request(self, source: Gnb, report: HandoverReport) -> None:
        attachment = source.attachments[report.ue]
        self._backhaul.send(report.target, HandoverRequest(report, attachment.stay + 1, attachment.context()))

    def _prepare(self, target: Gnb, request: HandoverRequest) -> None:
        target.state(_Prepared).requests[request.report.ue] = request
        self._backhaul.send(request.report.cell, HandoverAcknowledge(request.report, target.thresholds))

    def _command(self, source: Gnb, answer: HandoverAcknowledge) -> None:
        report = answer.report
        if report.ue in source.attachments:
            source.send(report.ue, HandoverCommand(report.target, answer.thresholds), report.occasion)

    def _obey(self, ue: Ue, command: HandoverCommand) -> None:
        ue.thresholds = command.thresholds
        self._change.execute(ue, command.target)

    def _find_targets(self, ues: list[Ue]) -> list[int | None]:
        for ue in ues:
            if ue.thresholds is not None:
                self._event.configure(ue.index, ue.thresholds.handover)
        indices = np.array([ue.index for ue in ues])
        cells = np.array([ue.cell for ue in ues])
        return self._event.update(self._clock.slot, indices, cells, self._receivers.cells_dbm(indices))
