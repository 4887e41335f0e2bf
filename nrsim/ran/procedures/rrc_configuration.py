"""Telling each UE what to measure and report, and its thresholds (TS 38.331 5.3.5).

gNB                                   UE
 | ------- Reconfiguration --------->  |   whenever its schemes ask for other sweeps
 | <--- ReconfigurationComplete -----  |   with standard signalling; without it, the gNB repeats, up to a limit
"""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import inf
from typing import Any

import simpy

from nrsim.nr import bits
from nrsim.nr.configuration import Configuration, Thresholds
from nrsim.ran.air import Air
from nrsim.ran.clock import Clock
from nrsim.ran.gnb import Gnb
from nrsim.ran.host import Attachment
from nrsim.ran.inference import Inference, PlanRequest
from nrsim.ran.message import Message
from nrsim.ran.ue import Ue
from nrsim.scenario.scenario import Scenario


@dataclass(eq=False)
class Reconfiguration(Message):
    kind = "configuration"
    carried_by = "rrc"
    bits: int
    configuration: Configuration
    thresholds: Thresholds = field(repr=False)


@dataclass(eq=False)
class ReconfigurationComplete(Message):
    kind = "acknowledgement"
    bits = bits.CONFIG_COMPLETE_BITS
    of: Reconfiguration = field(repr=False)


@dataclass
class _Configured:
    """What the gNB keeps for a UE."""

    # What the UE may be configured with: the last one sent, after any that it is not yet known to have left.
    possible: list[Configuration] = field(default_factory=list)
    resend_from: float = inf  # a slot, while the last one is not confirmed
    unanswered: int = 0


class RrcConfiguration:
    def __init__(self, scenario: Scenario, clock: Clock, air: Air, inference: Inference) -> None:
        self._clock = clock
        self._air = air
        self._inference = inference
        self._is_acknowledged = scenario.signalling.acknowledged
        self._max_repeats = scenario.signalling.max_repeats

    def at_gnb(self, gnb: Gnb) -> None:
        gnb.on(ReconfigurationComplete, partial(self._confirm, gnb))

    def at_ue(self, ue: Ue) -> None:
        ue.on(Reconfiguration, partial(self._receive, ue))

    def configure(
        self, gnb: Gnb, occasion: int, requests: Sequence[PlanRequest]
    ) -> Generator[simpy.Event, Any, Sequence[Configuration]]:
        """Ask the schemes what each UE is to measure at a coming occasion, and tell it what has changed."""
        configurations = yield from self._inference.plans.ask(*requests)
        for request, configuration in zip(requests, configurations, strict=True):
            state = gnb.attachments[request.ue].state(_Configured)
            last = state.possible[-1] if state.possible else None
            is_new = configuration is not last and configuration != last
            if is_new:
                earlier = [each for each in state.possible if each != configuration] if self._is_acknowledged else []
                state.possible = [*earlier, configuration]
            if is_new or self._clock.slot >= state.resend_from:
                self._count_repeat(gnb, request.ue, state)
                due = gnb.send(request.ue, Reconfiguration(configuration.bits, configuration, gnb.thresholds), occasion)
                if self._is_acknowledged:
                    state.resend_from = self._air.uplink_arrival(due)
        return configurations

    def _count_repeat(self, gnb: Gnb, ue: int, state: _Configured) -> None:
        if self._clock.slot >= state.resend_from and ue not in gnb.unreachable:
            state.unanswered += 1
            if state.unanswered > self._max_repeats:
                state.unanswered = 0
                gnb.unreachable.add(ue)

    def _receive(self, ue: Ue, message: Reconfiguration) -> None:
        ue.thresholds = message.thresholds
        self._apply(ue, message.configuration)
        if self._is_acknowledged:
            ue.send(ReconfigurationComplete(message), message.occasion)

    def _apply(self, ue: Ue, configuration: Configuration) -> None:
        ue.configuring.emit(configuration)
        ue.attachment.configuration = configuration

    def _confirm(self, gnb: Gnb, answer: ReconfigurationComplete) -> None:
        state = gnb.attachments[answer.ue].state(_Configured)
        state.unanswered = 0
        configuration = answer.of.configuration
        if state.possible[-1:] == [configuration]:
            del state.possible[:-1]
            state.resend_from = inf
        elif configuration in state.possible and any(sweep.keeps_history for sweep in configuration.sweeps.values()):
            # A Set B may change again before every acknowledgement.
            del state.possible[: state.possible.index(configuration)]

    def in_force(self, gnb: Gnb) -> Iterable[Configuration]:
        """Each configuration that any of the cell's UEs may have."""
        possible = (attachment.state(_Configured).possible for attachment in gnb.attachments.values())
        return {id(each): each for own in possible for each in own}.values()

    def carry_over(self, gnb: Gnb, ue: Ue, previous: Attachment, attachment: Attachment) -> None:
        """For ideal cell selection: the new cell and the UE go on with the last configuration, with no message."""
        for configuration in previous.state(_Configured).possible[-1:]:
            attachment.state(_Configured).possible = [configuration]
            ue.thresholds = gnb.thresholds
            self._apply(ue, configuration)
