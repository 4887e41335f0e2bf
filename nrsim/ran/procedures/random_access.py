"""Getting a beam by random access: at the start, in a new cell, and after a beam failure (TS 38.213 6 and 8).

gNB                                   UE
 | <-------- AccessRequest ----------  |   on the beam that it asks for; again at each SSB burst until answered
 | --------- AccessResponse -------->  |   both ends use that beam 28 symbols later
"""

from dataclasses import dataclass, field
from functools import partial
from math import inf

from nrsim.antenna.codebook import central_beams
from nrsim.nr import bits
from nrsim.nr.configuration import Thresholds
from nrsim.nr.reports import index_bits
from nrsim.ran.clock import Clock
from nrsim.ran.gnb import AccessGrant, Gnb
from nrsim.ran.host import Attachment
from nrsim.ran.message import Message
from nrsim.ran.probe import Probe
from nrsim.ran.receiver.rx_beams import RxBeams
from nrsim.ran.ue import Ue
from nrsim.scenario.scenario import Scenario

_APPLICATION_SLOTS = 2  # 28 symbols


@dataclass(eq=False)
class _OnItsOwnBeam(Message):
    bits: int
    beam: int

    @property
    def travels_on(self) -> int:
        return self.beam


@dataclass(eq=False)
class AccessRequest(_OnItsOwnBeam):
    opens_connection = True
    stay: int  # the UE's count of cell changes, which tells a new arrival from a beam recovery
    last_cells: frozenset[int]  # those that may still take the UE for theirs


@dataclass(eq=False)
class AccessResponse(_OnItsOwnBeam):
    thresholds: Thresholds = field(repr=False)


@dataclass
class _Access:
    """What a UE keeps."""

    asking_from: int | None = None  # a slot, until it is answered
    after_failure: bool = False
    suspect: int | None = None  # the beam that failed, or that was last asked for in vain
    last_cells: frozenset[int] = frozenset()  # since it was last answered


def is_asking(ue: Ue) -> bool:
    return ue.attachment.state(_Access).asking_from is not None


def cells_to_release(ue: Ue) -> frozenset[int]:
    """Those that must be told if the UE leaves now."""
    return ue.attachment.state(_Access).last_cells | {ue.cell}


class RandomAccess:
    def __init__(self, scenario: Scenario, clock: Clock, rx_beams: RxBeams, probe: Probe) -> None:
        self._clock = clock
        self._rx_beams = rx_beams
        self._probe = probe
        self._middle_beams = central_beams(scenario.gnb)
        self._ssb_period_slots = scenario.ssb_period_slots
        self._noise_dbm = scenario.ue_noise_dbm
        self._patience_slots = scenario.carrier.slots(scenario.recovery.give_up_ms / 1000)

    def at_ue(self, ue: Ue) -> None:
        self.start(ue, from_slot=0)
        ue.heard_ssb.listen(lambda _: self._ask(ue))
        ue.on(AccessResponse, partial(self._take_response, ue))

    def at_gnb(self, gnb: Gnb) -> None:
        gnb.on(AccessRequest, partial(self._respond, gnb))

    def start(self, ue: Ue, from_slot: int, last_cells: frozenset[int] = frozenset()) -> None:
        """Ask a new cell for a beam."""
        state = ue.attachment.state(_Access)
        state.asking_from = from_slot
        state.last_cells = last_cells
        if from_slot:
            self._clock.at(from_slot, partial(self._ask_between_bursts, ue, ue.attachment))

    def _ask_between_bursts(self, ue: Ue, attachment: Attachment) -> None:
        """Waiting for the next burst would make an interruption's length depend on when it began."""
        if not attachment.has_ended and self._rx_beams.known[ue.index] and self._clock.slot % self._ssb_period_slots:
            self._ask(ue)

    def recover(self, ue: Ue) -> None:
        """Ask for another beam, since the one in use has failed."""
        state = ue.attachment.state(_Access)
        state.asking_from = self._clock.slot
        state.after_failure = True
        state.suspect = ue.serving_beam
        self._probe.beam_failed(ue.index)

    def has_given_up(self, ue: Ue) -> bool:
        """Whether it has gone unanswered for so long that it asks on any beam, and looks for another cell."""
        asking_from = ue.attachment.state(_Access).asking_from
        return asking_from is not None and self._clock.slot - asking_from >= self._patience_slots

    def _ask(self, ue: Ue) -> None:
        state = ue.attachment.state(_Access)
        if state.asking_from is None or self._clock.slot < state.asking_from:
            return
        if state.after_failure and state.suspect is not None:
            self._rx_beams.distrust(ue.index, state.suspect)  # what was learnt on its Rx beam is out of date
            state.suspect = None
        ssb_dbm = self._rx_beams.best_ssb_dbm(ue.index)
        best_dbm = ssb_dbm.max()
        is_candidate = ue.thresholds is None or best_dbm >= self._noise_dbm + ue.thresholds.recovery.candidate_db
        if best_dbm > -inf and (is_candidate or not state.after_failure or self.has_given_up(ue)):
            state.suspect = self._middle_beams[ssb_dbm.argmax()]
            ue.send(AccessRequest(index_bits(len(ssb_dbm)), state.suspect, ue.attachment.stay, state.last_cells))

    def _respond(self, gnb: Gnb, request: AccessRequest) -> None:
        attachment = gnb.attachments.get(request.ue)
        if attachment is None:  # ideal cell selection has moved it on
            return
        due = gnb.send(request.ue, AccessResponse(bits.ACK_BITS, request.beam, gnb.thresholds), request.occasion)
        self._clock.at(due + _APPLICATION_SLOTS, partial(gnb.use_beam, attachment, request.beam))
        gnb.access_granted.emit(AccessGrant(attachment, request.beam, due + _APPLICATION_SLOTS))

    def _take_response(self, ue: Ue, response: AccessResponse) -> None:
        state = ue.attachment.state(_Access)
        state.asking_from = None
        state.last_cells = frozenset()
        ue.thresholds = response.thresholds
        self._probe.beam_recovered(ue.index)
        self._clock.at(self._clock.slot + _APPLICATION_SLOTS, partial(ue.use_beam, ue.attachment, response.beam))
