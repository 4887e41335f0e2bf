"""The gNB of one cell, as a host for procedures."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from nrsim.nr.configuration import Thresholds
from nrsim.ran.air import Air, Burst
from nrsim.ran.clock import Clock, Signal
from nrsim.ran.host import Attachment, HoldsState, Host
from nrsim.ran.message import Message
from nrsim.ran.physics import Physics
from nrsim.scenario.scenario import Scenario


class AccessGrant(NamedTuple):
    attachment: Attachment
    beam: int
    from_slot: int


class Gnb(Host, HoldsState):
    """Its own state is what procedures keep for the whole cell.

    Attributes:
        settings: the antenna in use.
        thresholds: what it tells its UEs.
        end_slot: it sends no reference signal from this slot on.
        attachments: by UE. One that has left stays here until the gNB hears so.
        attached: signals each new attachment, with the UE's context from its last cell, if that sent any.
        access_granted: signals each beam that a UE is given by random access.
        codebook_changed: signals that its beams are now others.
        unreachable: the UEs that left too many repeats unanswered. Built-in procedures send them nothing.
        heard_again: signals the attachment of such a UE, when a message comes from it.
    """

    def __init__(
        self, clock: Clock, air: Air, physics: Physics, scenario: Scenario, log: Any, cell: int, end_slot: int
    ) -> None:
        Host.__init__(self, clock)
        HoldsState.__init__(self)
        self._air = air
        self._physics = physics
        self._scenario = scenario
        self._log = log
        self.cell = cell
        self.settings = scenario.gnb
        self.thresholds = Thresholds(
            scenario.recovery, scenario.radio_link, scenario.handover, scenario.event_reports, scenario.monitoring
        )
        self.end_slot = end_slot
        self.attachments: dict[int, Attachment] = {}
        self.attached = Signal[tuple[Attachment, HoldsState | None]](clock.env)
        self.access_granted = Signal[AccessGrant](clock.env)
        self.codebook_changed = Signal[None](clock.env)
        self.unreachable: set[int] = set()
        self.heard_again = Signal[Attachment](clock.env)
        air.to_gnb.append(self)

    @property
    def ues(self) -> list[int]:
        return list(self.attachments)

    def attach(self, ue: int, context: HoldsState | None = None, stay: int = 0) -> Attachment:
        self.attachments[ue] = attachment = Attachment(ue, self.cell, stay, self._clock.slot)
        self.attached.emit((attachment, context))
        return attachment

    def detach(self, ue: int) -> Attachment:
        attachment = self.attachments.pop(ue)
        self.use_beam(attachment, None)
        attachment.has_ended = True
        self.unreachable.discard(ue)
        return attachment

    def send(self, ue: int, message: Message, occasion: int | None = None) -> int:
        """Returns the slot in which it is due. `occasion` is the one that it belongs to, by default the latest."""
        message.address(ue, self.cell, self._clock.occasion if occasion is None else occasion)
        if ue in self.unreachable and message.is_built_in:
            return self._air.downlink_arrival(message.carried_by, self._clock.slot)
        return self._air.send(message, uplink=False)

    def deliver(self, messages: Sequence[Message], refuse: Callable[[Message], None]) -> None:
        for message in messages if self.unreachable else ():
            if message.ue in self.unreachable:
                self.unreachable.remove(message.ue)
                self.heard_again.emit(self.attachments[message.ue])
        super().deliver(messages, refuse)

    def transmit(self, purpose: Hashable, burst: Burst, repeats: int = 1) -> None:
        """Send reference signals, which reach the UEs that wait for this `purpose`."""
        self._air.transmit(self.cell, purpose, burst, repeats)

    @property
    def sweeping_until(self) -> int:
        """The slot in which it sends the last of its reference signals so far, or else this one."""
        return self._air.sweeping_until(self.cell)

    def use_beam(self, attachment: Attachment, beam: int | None, by_access: bool = False) -> bool:
        """Send to a UE on this beam from now on. Returns whether that is a change."""
        if attachment.has_ended:
            return False
        is_change = beam != attachment.beam
        if is_change or by_access:
            attachment.beam = beam
            self._physics.point(attachment.ue, self.cell, beam, at_gnb=True, by_access=by_access)
        return is_change

    def reconfigure(self, **changes: Any) -> None:
        """Change the array or the beams' directions from now on, by `gnb.*` settings. UEs learn only its ID."""
        settings = self._scenario.reconfigured(self.settings, changes)
        if settings.codebook_id != self.settings.codebook_id:
            self.codebook_changed.emit(None)
        self.settings = settings
        self._physics.set_antenna(self.cell, settings)
        self._log.info("antenna_changed", slot=self._clock.slot, cell=self.cell, to=settings.codebook_id)

    def accepts(self, message: Message) -> bool:
        return message.ue in self.attachments or message.opens_connection
