"""Beam indication to one UE, at the gNB (TS 38.214 5.1.5, TS 38.133 8.10)."""

from collections import deque
from collections.abc import Iterable
from functools import partial
from math import ceil, inf

import numpy as np

from nrsim.nr import bits
from nrsim.nr.messages import AccessRequest, AccessResponse, Message, TciActivation, TciIndication
from nrsim.ran.context import Context

_MAC_CE_S, _SSB_PROCESSING_S, _KNOWN_FOR_S, _RETRY_S = 0.003, 0.002, 1.28, 0.004
ACCESS_APPLICATION_SLOTS = 2  # 28 symbols, TS 38.213 6


class Indicator:
    """Ideal indication: any beam at once, by one message that always arrives. `beam` is the Tx beam in use."""

    def __init__(self, context: Context, cell: int, ue: int) -> None:
        self._context, self._cell, self._ue = context, cell, ue
        self.beam: int | None = None
        self.indicated: int | None = None
        self._attached = True
        self._granted_from = -inf  # when the beam of the last random access applies

    @property
    def lead_slots(self) -> int:
        """How long a switch to an active state takes, at most."""
        return self._context.scenario.signalling.tci_delay_slots

    def want(self, beam: int, occasion: int) -> None:
        if self._context.slot < self._granted_from:
            self._context.at(int(self._granted_from), partial(self.want, beam, occasion))
        elif beam != self.indicated and self._attached:
            self.indicated = beam
            due = self._context.air.send(TciIndication(self._ue, self._cell, occasion, bits.TCI_MAC_CE_BITS, beam))
            self._context.at(due, partial(self._apply, beam, occasion))

    def prepare(self, beam: int) -> None:
        """This beam will be wanted."""

    def keep_in_mind(self, beams: Iterable[int]) -> None:
        """These are the best beams of the latest report or prediction, best first."""

    def reported(self, rsrp_dbm: np.ndarray) -> None:
        """The UE has reported the resources that are finite here."""

    def acknowledged(self, message: Message) -> None:
        """The UE has received this."""

    def grant(self, request: AccessRequest) -> None:
        """Answer random access. Its beam holds from then on."""
        self.indicated = None  # an indication may still be on its way
        response = AccessResponse(self._ue, self._cell, request.occasion, bits.ACK_BITS, request.beam)
        self._granted_from = due = self._context.air.send(response) + ACCESS_APPLICATION_SLOTS
        self._context.at(due, partial(self._apply, request.beam))

    def start_on(self, beam: int) -> None:
        """Both ends use this beam from now on, with no message."""
        self.indicated = beam
        self._apply(beam)

    def close(self) -> None:
        self._apply(None)
        self._attached = False

    def _apply(self, beam: int | None, occasion: int | None = None) -> None:
        if self._attached and beam != self.beam:
            self.beam = beam
            self._context.physics.point(self._ue, beam, at_gnb=True)
            if occasion is not None:
                self._context.probe.choice_applied(self._ue, occasion)


class StandardIndicator(Indicator):
    """A DCI picks one of a few active TCI states; a MAC CE activates another. Each is repeated until acknowledged.

    The gNB switches only on an acknowledgement, and the UE on sending one, so a lost one leaves them on different beams
    until the next attempt.
    """

    def __init__(self, context: Context, cell: int, ue: int) -> None:
        super().__init__(context, cell, ue)
        self._settings, self._slots = context.scenario.signalling, context.scenario.carrier.slots
        self._usable_from: dict[int, int] = {}  # the active states, least recently wanted first
        self._wishes: dict[int, int] = {}  # beam to occasion, since the one last indicated; the newest last
        self._spare: int | None = None
        self._runners_up: Iterable[int] = ()
        self._awaited: TciActivation | TciIndication | None = None
        self._reports: deque[tuple[int, np.ndarray]] = deque()
        self._known_slots, self._retry_slots = self._slots(_KNOWN_FOR_S), self._slots(_RETRY_S)

    @property
    def lead_slots(self) -> int:
        settings, frame = self._settings, len(self._context.scenario.link.tdd_pattern)
        return settings.tci_delay_slots + settings.report_delay_slots + settings.beam_application_slots + frame

    def want(self, beam: int, occasion: int) -> None:
        if beam == self.indicated and len(self._wishes) == 1 and beam in self._wishes:
            return  # as at most occasions
        self._wishes[beam] = self._wishes.pop(beam, occasion)
        if beam in self._usable_from:
            self._usable_from[beam] = self._usable_from.pop(beam)
        self._advance()

    def prepare(self, beam: int) -> None:
        self._spare = beam
        self._advance()

    def keep_in_mind(self, beams: Iterable[int]) -> None:
        self._runners_up = beams

    def reported(self, rsrp_dbm: np.ndarray) -> None:
        slot = self._context.slot
        self._reports.append((slot, rsrp_dbm))
        while self._reports[0][0] < slot - self._known_slots:
            self._reports.popleft()

    def acknowledged(self, message: Message) -> None:
        if message is not self._awaited:
            if isinstance(message, TciIndication) and self.beam is not None:
                # It crossed a random access, and has taken the UE to another beam.
                self.indicated, self._wishes = None, self._wishes or {self.beam: message.occasion}
                self._advance()
            return
        self._awaited = None
        if isinstance(message, TciIndication):
            self.indicated = message.beam
            due = self._context.slot + self._settings.beam_application_slots
            self._context.at(due, partial(self._apply, message.beam, message.occasion))
        elif isinstance(message, TciActivation):
            before = self._usable_from
            self._usable_from = {
                beam: before[beam] if beam in before else self._activated(beam) for beam in message.beams
            }
            for slot in {slot for beam, slot in self._usable_from.items() if beam not in before}:
                self._context.at(slot, self._advance)
        self._advance()

    def grant(self, request: AccessRequest) -> None:
        super().grant(request)
        self.indicated = request.beam
        self._usable_from, self._wishes, self._awaited = {request.beam: self._context.slot}, {}, None
        self._context.at(int(self._granted_from), self._advance)

    def start_on(self, beam: int) -> None:
        super().start_on(beam)
        self._usable_from = {beam: self._context.slot}

    def _advance(self) -> None:
        """Indicate the newest wish that can be used now. If a newer one is not active yet, activate it."""
        if self._awaited or not self._attached or not self._usable_from or self._context.slot < self._granted_from:
            return
        slot, wishes = self._context.slot, list(self._wishes)
        usable = next((beam for beam in reversed(wishes) if self._usable_from.get(beam, inf) <= slot), None)
        if usable is not None:
            for older in wishes[: wishes.index(usable)]:
                del self._wishes[older]
            if usable != self.indicated:
                self._send(TciIndication(self._ue, self._cell, self._wishes[usable], bits.TCI_FIELD_BITS, usable))
                return
        for new in (*wishes[-1:], self._spare):
            if new is not None and new not in self._usable_from:
                self._spare = None if new == self._spare else self._spare
                # The state in use stays, and the least recently wanted of the others makes room.
                others = sorted(self._usable_from, key=lambda beam: (beam == self.indicated, beam == self.beam))
                beams = [*others[1 - self._settings.active_tci_states :], new]
                # Free places go to the next best beams, or a drop's first seconds would switch slower than the rest.
                runners_up = [beam for beam in self._runners_up if beam not in beams]
                beams = runners_up[: self._settings.active_tci_states - len(beams)][::-1] + beams
                self._send(
                    TciActivation(self._ue, self._cell, self._context.occasion, bits.activation_bits(len(beams)), beams)
                )
                return

    def _send(self, message: TciActivation | TciIndication) -> None:
        self._awaited, air = message, self._context.air
        self._context.at(air.arrival("uplink", air.send(message)) + self._retry_slots, partial(self._time_out, message))

    def _time_out(self, message: Message) -> None:
        if message is self._awaited:
            if isinstance(message, TciIndication):
                self.indicated = None  # the UE may be on either beam
            self._awaited = None
            self._advance()

    def _activated(self, beam: int) -> int:
        """When a state that was just acknowledged can be used (TS 38.133 8.10.3)."""
        scenario, slot = self._context.scenario, self._context.slot
        period, parent = scenario.ssb_period_slots, scenario.gnb.set_a + self._context.receivers.rx_beams.parent[beam]
        sources = (beam, parent) if self._settings.known_by_parent else (beam,)
        recent = (values for when, values in reversed(self._reports) if when >= slot - self._known_slots)
        known = any(values[resource] > -inf for values in recent for resource in sources)
        ready = slot + self._slots(_MAC_CE_S) + (0 if known else scenario.ue.rx_beams * period)
        return ceil(ready / period) * period + self._slots(_SSB_PROCESSING_S)
