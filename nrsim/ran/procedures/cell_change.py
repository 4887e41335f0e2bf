"""The steps that any change of cell takes, whoever decides on it (TS 38.300 9.2.3.2.1).

UE                      source gNB                      target gNB
 |                         | ------ HandoverRequest -----> |   with the UE's context
 |                         | <--- HandoverAcknowledge ---- |   with the target's thresholds
 | <------ a command ----- |                               |   repeated until it is acknowledged. The UE leaves
 | ---------------- AccessRequest ---------------------->  |   `random_access` answers it
 |                         | <------ ContextRelease ------ |   until now the source has gone on sweeping for it
"""

from collections.abc import Generator
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import simpy

from nrsim.nr import bits
from nrsim.nr.configuration import Thresholds
from nrsim.ran.air import RETRY_S, Air
from nrsim.ran.backhaul import Backhaul
from nrsim.ran.clock import Clock, Phase, Process
from nrsim.ran.gnb import Gnb
from nrsim.ran.host import Attachment, HoldsState
from nrsim.ran.message import Message
from nrsim.ran.physics import Physics
from nrsim.ran.probe import LinkProbe
from nrsim.ran.procedures.random_access import AccessRequest, RandomAccess, cells_to_release
from nrsim.ran.ue import Connection, Ue
from nrsim.scenario.scenario import Scenario


@dataclass(eq=False)
class CommandAcknowledgement(Message):
    kind = "acknowledgement"
    bits = bits.ACK_BITS


class HandoverRequest(NamedTuple):
    ue: int
    source: int
    stay: int  # the UE's count of cell changes, once it is in the target
    context: HoldsState
    answered: simpy.Event


class HandoverAcknowledge(NamedTuple):
    request: HandoverRequest
    thresholds: Thresholds


class ContextRelease(NamedTuple):
    ue: int
    stay: int  # the UE's count of cell changes, as the sender heard it


@dataclass
class _Prepared:
    """What a gNB keeps for the UEs that are to come."""

    requests: dict[int, HandoverRequest] = field(default_factory=dict)  # by UE


@dataclass
class Leaving:
    """What the source keeps for a UE."""

    is_under_way: bool = False
    is_acknowledged: bool = False


@dataclass
class CellChange:
    scenario: Scenario
    clock: Clock
    air: Air
    physics: Physics
    backhaul: Backhaul
    log: Any
    probe: LinkProbe
    random_access: RandomAccess

    def at_gnb(self, gnb: Gnb) -> None:
        gnb.on(AccessRequest, partial(self._admit, gnb))
        gnb.on(CommandAcknowledgement, partial(_take_acknowledgement, gnb))
        self.backhaul.on(gnb.cell, HandoverRequest, partial(self._take_request, gnb))
        self.backhaul.on(gnb.cell, HandoverAcknowledge, lambda answer: answer.request.answered.succeed(answer))
        self.backhaul.on(gnb.cell, ContextRelease, partial(_release, gnb))

    # At the source

    def announce(self, attachment: Attachment, target: int) -> simpy.Event:
        """Pass a UE's context to the target. The event comes with its answer."""
        answered = self.clock.env.event()
        request = HandoverRequest(attachment.ue, attachment.cell, attachment.stay + 1, attachment.context(), answered)
        self.backhaul.send(target, request)
        return answered

    def prepare(self, attachment: Attachment, targets: list[int]) -> Generator[simpy.Event, Any, list[Thresholds]]:
        """Have these cells make room for a UE. Returns their thresholds."""
        ready = self.clock.slot + self.scenario.carrier.slots(self.scenario.handover.preparation_ms / 1000)
        thresholds = []
        for answered in [self.announce(attachment, target) for target in targets]:
            thresholds.append((yield answered).thresholds)
        yield self.clock.until(ready, Phase.TIMER)
        return thresholds

    def command(self, gnb: Gnb, attachment: Attachment, command: Message) -> Process:
        """Send it until the UE acknowledges it, up to `signalling.max_repeats` times more."""
        signalling = self.scenario.signalling
        leaving = attachment.state(Leaving)
        for _ in range(1 + signalling.max_repeats):
            if attachment.has_ended or leaving.is_acknowledged:
                return
            due = gnb.send(attachment.ue, copy(command))
            if not signalling.acknowledged:
                return
            yield self.clock.until(self.air.uplink_arrival(due) + self.scenario.carrier.slots(RETRY_S), Phase.TIMER)
        leaving.is_under_way = leaving.is_acknowledged

    # At the UE

    def acknowledge(self, ue: Ue) -> None:
        if self.scenario.signalling.acknowledged:
            ue.send(CommandAcknowledgement())

    def execute(
        self,
        ue: Ue,
        target: int,
        cause: str,
        interruption_ms: float | None = None,
        kind: type[AccessRequest] = AccessRequest,
        ssb_beam: int | None = None,
    ) -> None:
        """Leave for the target cell, and start random access there after the interruption."""
        if target == ue.cell or ue.attachment.connection is Connection.LOST:
            return
        self.probe.left_cell(ue.index, ue.cell, target, cause)
        last_cells = cells_to_release(ue)
        self.enter(ue, target, Connection.ARRIVING)
        self.log.info("handed_over", slot=self.clock.slot, cell=target, ue=ue.index)
        wait_ms = self.scenario.handover.interruption_ms if interruption_ms is None else interruption_ms
        self.random_access.start(ue, self.scenario.carrier.slots(wait_ms / 1000), last_cells, kind, ssb_beam)

    def enter(self, ue: Ue, cell: int, connection: Connection) -> None:
        ue.use_beam(ue.attachment, None)
        if cell != ue.cell:
            self.physics.set_serving_cells(np.array([ue.index]), np.array([cell]))
        ue.enter(cell, connection)

    # At the target

    def _take_request(self, target: Gnb, request: HandoverRequest) -> None:
        target.state(_Prepared).requests[request.ue] = request
        self.backhaul.send(request.source, HandoverAcknowledge(request, target.thresholds))

    def _admit(self, gnb: Gnb, request: AccessRequest) -> None:
        if self.scenario.selects_cells_ideally and request.ue not in gnb.attachments:
            return  # it was moved on while its request was on its way
        release = ContextRelease(request.ue, request.stay)
        earlier = _release(gnb, release)  # it has come back, before this cell heard that it had left
        if request.ue not in gnb.attachments:
            prepared = gnb.state(_Prepared).requests.pop(request.ue, None)
            gnb.attach(
                request.ue, prepared.context if prepared and prepared.stay == request.stay else earlier, request.stay
            )
            for cell in sorted(request.last_cells - {gnb.cell}):
                self.backhaul.send(cell, release)


def _take_acknowledgement(gnb: Gnb, acknowledgement: CommandAcknowledgement) -> None:
    leaving = gnb.attachments[acknowledgement.ue].state(Leaving)
    leaving.is_acknowledged = leaving.is_under_way


def _release(gnb: Gnb, release: ContextRelease) -> Attachment | None:
    attachment = gnb.attachments.get(release.ue)
    if attachment is not None and attachment.stay < release.stay:
        return gnb.detach(release.ue)
    return None
