"""Switching a UE to another beam (TS 38.214 5.1.5, TS 38.321 6.1.3.47, TS 38.133 8.10).

    gNB                                   UE
     | -------- TciActivation ---------->  |   a MAC CE, if the beam is not among the few active TCI states
     | <------ TciAcknowledgement -------  |   the state can be used after the next SSB burst
     | -------- TciIndication ---------->  |   a DCI that picks an active state
     | <------ TciAcknowledgement -------  |   both ends switch `beam_application_slots` after this

Each is repeated until it is acknowledged, up to `signalling.max_repeats` times. The gNB switches on receiving an
acknowledgement, and the UE on sending one, so a lost one leaves them on different beams until the next attempt. Ideal
signalling has only the indication.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from math import ceil, inf

import numpy as np

from nrsim.antenna.codebook import parent_ssb
from nrsim.nr import bits
from nrsim.ran.air import MAC_CE_S, RETRY_S, Air
from nrsim.ran.clock import Clock, Process, Signal
from nrsim.ran.gnb import AccessGrant, Gnb
from nrsim.ran.host import Attachment
from nrsim.ran.message import Message, RsrpReport
from nrsim.ran.probe import Probe
from nrsim.ran.procedures.random_access import AccessResponse, is_asking
from nrsim.ran.ue import Ue
from nrsim.scenario.scenario import Scenario

_SSB_PROCESSING_S = 0.002
_KNOWN_FOR_S = 1.28  # after a report of the beam


@dataclass(eq=False)
class TciActivation(Message):
    carried_by = "tci"
    bits: int
    beams: list[int]  # the whole new list of active states, the wanted one last


@dataclass(eq=False)
class TciIndication(Message):
    carried_by = "tci"
    bits: int
    beam: int
    chosen_for: int | None = field(repr=False)  # the occasion, if a scheme chose it


@dataclass(eq=False)
class TciAcknowledgement(Message):
    kind = "acknowledgement"
    bits = bits.ACK_BITS
    of: TciActivation | TciIndication = field(repr=False)


class _Outcome(Enum):
    ACKNOWLEDGED = auto()
    TIMED_OUT = auto()
    OVERTAKEN = auto()  # by random access


@dataclass
class _Tci:
    """What the gNB keeps for a UE."""

    indicated: int | None = None  # the beam that the UE was last told, if the gNB is sure of it
    paused_until: float = -inf  # the slot from which the beam of a random access applies
    # The rest is for standard signalling.
    usable_from: dict[int, int] = field(default_factory=dict)  # the active states, least recently wanted first
    pending: dict[int, int | None] = field(default_factory=dict)  # beams wanted, each for an occasion; the newest last
    expected: int | None = None  # a beam that will be wanted
    runners_up: Iterable[int] = ()
    reports: deque[tuple[int, np.ndarray]] = field(default_factory=deque)  # each with its slot
    awaited: TciActivation | TciIndication | None = None
    changed: Signal[None] = field(init=False)
    answered: Signal[_Outcome] = field(init=False)


@dataclass
class _ActiveStates:
    """What a UE keeps."""

    beams: list[int] = field(default_factory=list)


def active_beams(ue: Ue) -> list[int]:
    """Those of a UE's active TCI states. Random access leaves it only the beam that it gave."""
    beams = ue.attachment.state(_ActiveStates).beams
    return beams if ue.serving_beam is None or ue.serving_beam in beams else [ue.serving_beam]


def usable_slot(scenario: Scenario, acknowledged_slot: int, is_known: bool) -> int:
    """When a TCI state that a MAC CE activates can be used (TS 38.133 8.10.3)."""
    slots = scenario.carrier.slots
    ssb_period = scenario.ssb_period_slots
    rx_sweep = 0 if is_known else scenario.ue.rx_beams * ssb_period
    next_ssb = ceil((acknowledged_slot + slots(MAC_CE_S) + rx_sweep) / ssb_period) * ssb_period
    return next_ssb + slots(_SSB_PROCESSING_S)


class IdealTciSwitching:
    """Any beam at once, by one message that always arrives. `lead_slots` is how long a switch takes."""

    def __init__(self, scenario: Scenario, clock: Clock, air: Air, probe: Probe) -> None:
        self._clock = clock
        self._air = air
        self._probe = probe
        self.lead_slots = scenario.signalling.tci_delay_slots

    def at_gnb(self, gnb: Gnb) -> None:
        gnb.access_granted.listen(self._pause_for_access)

    def at_ue(self, ue: Ue) -> None:
        ue.on(TciIndication, partial(self._take_indication, ue))

    def request(self, gnb: Gnb, attachment: Attachment, beam: int, occasion: int | None) -> None:
        """Switch a UE to this beam, which a scheme may have chosen for an occasion."""
        tci = attachment.state(_Tci)
        if self._clock.slot < tci.paused_until:
            self._clock.at(int(tci.paused_until), partial(self.request, gnb, attachment, beam, occasion))
        elif beam != tci.indicated and not attachment.has_ended:
            tci.indicated = beam
            due = gnb.send(attachment.ue, TciIndication(bits.TCI_MAC_CE_BITS, beam, occasion), occasion)
            self._clock.at(due, partial(self._use, gnb, attachment, beam, occasion))

    def expect(self, attachment: Attachment, beam: int) -> None:
        """This beam will be requested."""

    def note_runners_up(self, attachment: Attachment, beams: Iterable[int]) -> None:
        """These are the best beams of the latest report or prediction, best first."""

    def activate_one_of(self, attachment: Attachment, beams: Iterable[int]) -> None:
        """The first of them that is not active."""
        active = attachment.state(_Tci).usable_from
        if (beam := next((beam for beam in beams if beam not in active), None)) is not None:
            self.expect(attachment, beam)

    def start_on(self, gnb: Gnb, attachment: Attachment, beam: int) -> None:
        """For ideal cell selection: use this beam from now on, with no message."""
        tci = attachment.state(_Tci)
        tci.indicated = beam
        tci.usable_from = {beam: self._clock.slot}
        gnb.use_beam(attachment, beam, by_access=True)

    def _take_indication(self, ue: Ue, indication: TciIndication) -> None:
        if not is_asking(ue):  # or else random access will settle the beam
            ue.use_beam(ue.attachment, indication.beam)

    def _use(self, gnb: Gnb, attachment: Attachment, beam: int, occasion: int | None) -> None:
        if gnb.use_beam(attachment, beam) and occasion is not None:
            self._probe.choice_applied(attachment.ue, occasion)

    def _pause_for_access(self, grant: AccessGrant) -> None:
        tci = grant.attachment.state(_Tci)
        tci.indicated = None  # an indication may still be on its way
        tci.paused_until = grant.from_slot


class TciSwitching(IdealTciSwitching):
    """As the standard has it. `lead_slots` is how long a switch to an active state takes, at most."""

    def __init__(self, scenario: Scenario, clock: Clock, air: Air, probe: Probe) -> None:
        super().__init__(scenario, clock, air, probe)
        self._scenario = scenario
        self._settings = settings = scenario.signalling
        self._parents = scenario.gnb.set_a + parent_ssb(scenario.gnb)
        self._known_slots = scenario.carrier.slots(_KNOWN_FOR_S)
        self._retry_slots = scenario.carrier.slots(RETRY_S)
        frame = len(scenario.link.tdd_pattern)
        self.lead_slots += settings.report_delay_slots + settings.beam_application_slots + frame

    def at_gnb(self, gnb: Gnb) -> None:
        super().at_gnb(gnb)
        gnb.attached.listen(lambda attachments: self._begin(gnb, attachments[0]))
        gnb.heard_again.listen(lambda attachment: self._clock.at(self._clock.slot, partial(_wake, attachment)))
        gnb.on(RsrpReport, partial(self._note_report, gnb))
        gnb.on(TciAcknowledgement, partial(self._take_acknowledgement, gnb))

    def at_ue(self, ue: Ue) -> None:
        super().at_ue(ue)
        ue.on(TciActivation, partial(_take_activation, ue))
        ue.on(AccessResponse, lambda _: ue.attachment.state(_ActiveStates).beams.clear())

    def request(self, gnb: Gnb, attachment: Attachment, beam: int, occasion: int | None) -> None:
        tci = attachment.state(_Tci)
        if beam == tci.indicated and len(tci.pending) == 1 and beam in tci.pending:
            return  # as at most occasions
        tci.pending[beam] = tci.pending.pop(beam, occasion)
        if beam in tci.usable_from:
            tci.usable_from[beam] = tci.usable_from.pop(beam)
        tci.changed.emit(None)

    def expect(self, attachment: Attachment, beam: int) -> None:
        tci = attachment.state(_Tci)
        tci.expected = beam
        tci.changed.emit(None)

    def note_runners_up(self, attachment: Attachment, beams: Iterable[int]) -> None:
        attachment.state(_Tci).runners_up = beams

    def _begin(self, gnb: Gnb, attachment: Attachment) -> None:
        tci = attachment.state(_Tci)
        tci.changed = Signal(self._clock.env)
        tci.answered = Signal(self._clock.env)
        self._clock.start(self._switch(gnb, attachment, tci))

    def _switch(self, gnb: Gnb, attachment: Attachment, tci: _Tci) -> Process:
        """The gNB's side, for one UE: one command at a time, each until it is acknowledged or has timed out."""
        unanswered = 0
        while not attachment.has_ended:
            if unanswered > self._settings.max_repeats:
                unanswered = 0
                gnb.unreachable.add(attachment.ue)
            command = None if attachment.ue in gnb.unreachable else self._next_command(tci, attachment.beam)
            if command is None:
                yield tci.changed.next()
                continue
            due = gnb.send(attachment.ue, command, command.chosen_for if isinstance(command, TciIndication) else None)
            tci.awaited = command
            self._clock.at(self._air.uplink_arrival(due) + self._retry_slots, partial(_time_out, tci, command))
            outcome = yield tci.answered.next()
            tci.awaited = None
            unanswered = unanswered + 1 if outcome is _Outcome.TIMED_OUT else 0
            if isinstance(command, TciActivation):
                if outcome is _Outcome.ACKNOWLEDGED:
                    self._activate(tci, command.beams)
            elif outcome is _Outcome.ACKNOWLEDGED:
                tci.indicated = command.beam
                applies = self._clock.slot + self._settings.beam_application_slots
                self._clock.at(applies, partial(self._use, gnb, attachment, command.beam, command.chosen_for))
            elif outcome is _Outcome.TIMED_OUT:
                tci.indicated = None  # the UE may be on either beam

    def _take_indication(self, ue: Ue, indication: TciIndication) -> None:
        if not is_asking(ue):  # or else random access will settle the beam
            due = ue.send(TciAcknowledgement(indication), indication.occasion)
            applies = due + self._settings.beam_application_slots
            self._clock.at(applies, partial(ue.use_beam, ue.attachment, indication.beam))

    def _take_acknowledgement(self, gnb: Gnb, acknowledgement: TciAcknowledgement) -> None:
        attachment = gnb.attachments[acknowledgement.ue]
        tci = attachment.state(_Tci)
        command = acknowledgement.of
        if command is tci.awaited:
            tci.answered.emit(_Outcome.ACKNOWLEDGED)
        elif isinstance(command, TciIndication) and attachment.beam is not None:
            # It crossed a random access, and has taken the UE to another beam.
            tci.indicated = None
            if attachment.beam not in tci.pending:  # those that are may not be active yet
                tci.pending = {attachment.beam: command.chosen_for} | tci.pending
            tci.changed.emit(None)

    def _next_command(self, tci: _Tci, in_use: int | None) -> TciActivation | TciIndication | None:
        """Indicate the newest of the pending beams that can be used now. If a newer is not active yet, activate it."""
        slot = self._clock.slot
        if not tci.usable_from or slot < tci.paused_until:
            return None
        pending = list(tci.pending)
        usable = next((beam for beam in reversed(pending) if tci.usable_from.get(beam, inf) <= slot), None)
        if usable is not None:
            for older in pending[: pending.index(usable)]:
                del tci.pending[older]
            if usable != tci.indicated:
                return TciIndication(bits.TCI_FIELD_BITS, usable, tci.pending[usable])
        for beam in (*pending[-1:], tci.expected):
            if beam is not None and beam not in tci.usable_from:
                if beam == tci.expected:
                    tci.expected = None
                return self._activation_of(beam, tci, in_use)
        return None

    def _activation_of(self, wanted: int, tci: _Tci, in_use: int | None) -> TciActivation:
        most = self._settings.active_tci_states
        # The state in use stays, and the least recently wanted of the others makes room.
        others = sorted(tci.usable_from, key=lambda beam: (beam == tci.indicated, beam == in_use))
        beams = [*others[1 - most :], wanted]
        # Free places go to the next best beams, or a drop's first seconds would switch slower than the rest.
        runners_up = [beam for beam in tci.runners_up if beam not in beams]
        beams = runners_up[: most - len(beams)][::-1] + beams
        return TciActivation(bits.activation_bits(len(beams)), beams)

    def _activate(self, tci: _Tci, beams: list[int]) -> None:
        before = tci.usable_from
        tci.usable_from = {beam: before[beam] if beam in before else self._ready_slot(tci, beam) for beam in beams}
        for slot in {slot for beam, slot in tci.usable_from.items() if beam not in before}:
            self._clock.at(slot, partial(tci.changed.emit, None))

    def _ready_slot(self, tci: _Tci, beam: int) -> int:
        """When a state that was just acknowledged can be used."""
        sources = (beam, self._parents[beam]) if self._settings.known_by_parent else (beam,)
        since = self._clock.slot - self._known_slots
        recent = (rsrp_dbm for slot, rsrp_dbm in reversed(tci.reports) if slot >= since)
        is_known = any(rsrp_dbm[resource] > -inf for rsrp_dbm in recent for resource in sources)
        return usable_slot(self._scenario, self._clock.slot, is_known)

    def _note_report(self, gnb: Gnb, report: RsrpReport) -> None:
        slot = self._clock.slot
        reports = gnb.attachments[report.ue].state(_Tci).reports
        reports.append((slot, report.readings.rsrp_dbm))
        while reports[0][0] < slot - self._known_slots:
            reports.popleft()

    def _pause_for_access(self, grant: AccessGrant) -> None:
        super()._pause_for_access(grant)
        tci = grant.attachment.state(_Tci)
        tci.indicated = grant.beam
        tci.usable_from = {grant.beam: self._clock.slot}
        tci.pending = {}
        tci.answered.emit(_Outcome.OVERTAKEN)
        self._clock.at(grant.from_slot, partial(tci.changed.emit, None))


def _wake(attachment: Attachment) -> None:
    attachment.state(_Tci).changed.emit(None)


def _take_activation(ue: Ue, activation: TciActivation) -> None:
    ue.attachment.state(_ActiveStates).beams = activation.beams.copy()
    ue.send(TciAcknowledgement(activation), activation.occasion)


def _time_out(tci: _Tci, command: Message) -> None:
    if command is tci.awaited:
        tci.answered.emit(_Outcome.TIMED_OUT)
