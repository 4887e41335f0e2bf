"""Getting a beam by random access: at the start, in a new cell, and after a beam failure (TS 38.213 6 and 8).

    gNB                                   UE
     | <-------- AccessRequest ----------  |   on the beam that it asks for; again after each SSB burst until answered
     | --------- AccessResponse -------->  |   both ends use that beam 28 symbols later

A UE gives up on a new cell after T304, and on its own after so many requests. `radio_link` then takes over.
"""

from dataclasses import dataclass, field
from functools import partial
from math import inf

from nrsim.antenna.codebook import central_beams
from nrsim.nr import bits
from nrsim.nr.configuration import Thresholds
from nrsim.nr.reports import index_bits
from nrsim.ran.air import Air
from nrsim.ran.clock import Clock, Signal
from nrsim.ran.gnb import AccessGrant, Gnb
from nrsim.ran.message import Message
from nrsim.ran.probe import LinkProbe
from nrsim.ran.receiver.rx_beams import RxBeams
from nrsim.ran.ue import Connection, Ue
from nrsim.scenario.mobility import RadioLinkSettings
from nrsim.scenario.scenario import Scenario

_APPLICATION_SLOTS = 2  # 28 symbols


@dataclass(eq=False)
class OnItsOwnBeam(Message):
    bits: int
    beam: int

    @property
    def travels_on(self) -> int:
        return self.beam


@dataclass(eq=False)
class AccessRequest(OnItsOwnBeam):
    opens_connection = True
    more_bits = 0  # what the request carries beside the index of its SSB beam
    stay: int  # the UE's count of cell changes, which tells a new arrival from a beam recovery
    last_cells: frozenset[int]  # those that may still take the UE for theirs


@dataclass(eq=False)
class AccessResponse(OnItsOwnBeam):
    thresholds: Thresholds = field(repr=False)


@dataclass
class _Access:
    """What a UE keeps."""

    asking_from: int | None = None  # a slot, until it is answered
    answer_due: int = 0  # a slot, for its latest request
    kind: type[AccessRequest] = AccessRequest
    after_failure: bool = False
    requests: int = 0  # since that failure
    suspect: int | None = None  # the beam that failed, or that was last asked for in vain
    last_cells: frozenset[int] = frozenset()  # since it was last answered


def is_asking(ue: Ue) -> bool:
    return ue.attachment.state(_Access).asking_from is not None


def cells_to_release(ue: Ue) -> frozenset[int]:
    """Those that must be told if the UE leaves now."""
    return ue.attachment.state(_Access).last_cells | {ue.cell}


class RandomAccess:
    """`gave_up` signals each UE whose random access has failed, with the cause: "t304" or "random_access"."""

    def __init__(self, scenario: Scenario, clock: Clock, air: Air, rx_beams: RxBeams, probe: LinkProbe) -> None:
        self._scenario = scenario
        self._clock = clock
        self._air = air
        self._rx_beams = rx_beams
        self._probe = probe
        self._middle_beams = central_beams(scenario.gnb)
        self._patience_slots = scenario.carrier.slots(scenario.recovery.give_up_ms / 1000)
        self.gave_up = Signal[tuple[Ue, str]](clock.env)

    def at_ue(self, ue: Ue) -> None:
        ue.attachment.state(_Access).asking_from = 0
        self._start_t304(ue, -self._clock.slot)
        ue.heard_ssb.listen(partial(self._ask_again, ue))
        ue.on(AccessResponse, partial(self._take_response, ue))

    def at_gnb(self, gnb: Gnb) -> None:
        gnb.on(AccessRequest, partial(self._respond, gnb))

    def start(
        self,
        ue: Ue,
        wait_slots: int,
        last_cells: frozenset[int],
        kind: type[AccessRequest] = AccessRequest,
        ssb_beam: int | None = None,
    ) -> None:
        """Ask a new cell for a beam, by requests of this `kind`. The first may be on a beam that the UE was given.

        It does not wait for a burst, which would make an interruption's length depend on when it began.
        """
        state = ue.attachment.state(_Access)
        state.asking_from = self._clock.slot + wait_slots
        state.last_cells = last_cells
        state.kind = kind
        self._start_t304(ue, wait_slots)
        ue.after(wait_slots, self._ask, ue, ssb_beam)

    def recover(self, ue: Ue, cause: str) -> None:
        """Ask for another beam, since the one in use has failed."""
        state = ue.attachment.state(_Access)
        state.asking_from = self._clock.slot
        state.after_failure = True
        state.requests = 0
        state.suspect = ue.serving_beam
        self._probe.beam_failed(ue.index, cause)
        self._ask(ue)

    def _settings(self, ue: Ue) -> RadioLinkSettings:
        """Those that RRC gave the UE. Before its first connection, those that every cell broadcasts."""
        return (ue.thresholds or self._scenario).radio_link

    def _start_t304(self, ue: Ue, wait_slots: int) -> None:
        ue.after(wait_slots + self._scenario.carrier.slots(self._settings(ue).t304_ms / 1000), self._end_t304, ue)

    def _end_t304(self, ue: Ue) -> None:
        if is_asking(ue) and not ue.attachment.state(_Access).after_failure:
            self.gave_up.emit((ue, "t304"))

    def _ask_again(self, ue: Ue, _: object) -> None:
        state = ue.attachment.state(_Access)
        if state.asking_from is None or self._clock.slot < state.asking_from or self._is_awaiting_answer(state):
            return
        if state.after_failure and state.requests >= self._settings(ue).max_preambles:
            self.gave_up.emit((ue, "random_access"))
        if state is ue.attachment.state(_Access):  # unless giving up has just ended this attachment
            self._ask(ue)

    def _is_awaiting_answer(self, state: _Access) -> bool:
        return self._clock.slot < state.answer_due

    def _ask(self, ue: Ue, ssb_beam: int | None = None) -> None:
        state = ue.attachment.state(_Access)
        if not is_asking(ue) or self._is_awaiting_answer(state):
            return
        beam = self._best_beam(ue, state) if ssb_beam is None else self._middle_beams[ssb_beam]
        if beam is not None:
            state.suspect = beam
            state.requests += 1
            size = index_bits(len(self._middle_beams)) + state.kind.more_bits
            due = ue.send(state.kind(size, beam, ue.attachment.stay, state.last_cells))
            state.answer_due = self._air.downlink_arrival("dci", due)

    def _best_beam(self, ue: Ue, state: _Access) -> int | None:
        """The Set A beam in the middle of the UE's best SSB beam, or None if the UE is to wait for a better one."""
        if state.after_failure and state.suspect is not None:
            self._rx_beams.distrust(ue.index, state.suspect)  # what was learnt on its Rx beam is out of date
            state.suspect = None
        ssb_dbm = self._rx_beams.best_ssb_dbm(ue.index)
        best_dbm = ssb_dbm.max() if self._rx_beams.knows_own_cell(ue.index) else -inf
        best_beam = self._middle_beams[ssb_dbm.argmax()] if best_dbm > -inf else None
        if not state.after_failure or ue.thresholds is None:
            return best_beam
        if best_dbm >= self._scenario.ue_noise_dbm + ue.thresholds.recovery.candidate_db:
            return best_beam
        assert state.asking_from is not None
        if self._clock.slot - state.asking_from < self._patience_slots:
            return None
        return ue.serving_beam if best_beam is None else best_beam

    def _respond(self, gnb: Gnb, request: AccessRequest) -> None:
        attachment = gnb.attachments.get(request.ue)
        if attachment is None:  # ideal cell selection has moved it on
            return
        due = gnb.send(request.ue, AccessResponse(bits.ACK_BITS, request.beam, gnb.thresholds), request.occasion)
        self._clock.at(due + _APPLICATION_SLOTS, partial(gnb.use_beam, attachment, request.beam, by_access=True))
        gnb.access_granted.emit(AccessGrant(attachment, request.beam, due + _APPLICATION_SLOTS))

    def _take_response(self, ue: Ue, response: AccessResponse) -> None:
        state = ue.attachment.state(_Access)
        state.asking_from = None
        state.kind = AccessRequest
        state.last_cells = frozenset()
        ue.attachment.connection = Connection.CONNECTED
        ue.thresholds = response.thresholds
        ue.after(_APPLICATION_SLOTS, self._use, ue, response.beam)

    def _use(self, ue: Ue, beam: int) -> None:
        self._probe.connected(ue.index)
        ue.use_beam(ue.attachment, beam)
