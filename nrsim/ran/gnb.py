"""The gNB of one cell, as a host for procedures."""

from collections.abc import Hashable
from typing import Any, NamedTuple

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
        end_slot: it sends no reference signal from this slot on.
        attachments: by UE.
        attached: signals each new attachment, with the one that the UE had in its last cell, if any.
        access_granted: signals each beam that a UE is given by random access.
        codebook_changed: signals that its beams are now others.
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
        self.end_slot = end_slot
        self.attachments: dict[int, Attachment] = {}
        self.attached = Signal[tuple[Attachment, Attachment | None]](clock.env)
        self.access_granted = Signal[AccessGrant](clock.env)
        self.codebook_changed = Signal[None](clock.env)
        air.to_gnb.append(self.deliver)

    @property
    def ues(self) -> list[int]:
        return list(self.attachments)

    @property
    def beams(self) -> dict[int, int | None]:
        """The Tx beam in use for each UE."""
        return {ue: attachment.beam for ue, attachment in self.attachments.items()}

    def attach(self, ue: int, previous: Attachment | None = None) -> Attachment:
        self.attachments[ue] = attachment = Attachment(ue, self.cell)
        self.attached.emit((attachment, previous))
        return attachment

    def detach(self, ue: int) -> Attachment:
        attachment = self.attachments.pop(ue)
        self.use_beam(attachment, None)
        attachment.has_ended = True
        return attachment

    def send(self, ue: int, message: Message, occasion: int | None = None) -> int:
        """Returns the slot in which it is due. `occasion` is the one that it belongs to, by default the latest."""
        message.address(ue, self.cell, self._clock.occasion if occasion is None else occasion)
        return self._air.send(message, uplink=False)

    def transmit(self, purpose: Hashable, burst: Burst, repeats: int = 1) -> None:
        """Send reference signals, which reach the UEs that wait for this `purpose`."""
        self._air.transmit(self.cell, purpose, burst, repeats)

    def use_beam(self, attachment: Attachment, beam: int | None) -> bool:
        """Send to a UE on this beam from now on. Returns whether that is a change."""
        if attachment.has_ended or beam == attachment.beam:
            return False
        attachment.beam = beam
        self._physics.point(attachment.ue, beam, at_gnb=True)
        return True

    def reconfigure(self, **changes: Any) -> None:
        """Change the array or the beams' directions from now on, by `gnb.*` settings. UEs learn only its ID."""
        settings = self._scenario.reconfigured(self.settings, changes)
        if settings.codebook_id != self.settings.codebook_id:
            self.codebook_changed.emit(None)
        self.settings = settings
        self._physics.set_antenna(self.cell, settings)
        self._log.info("antenna_changed", slot=self._clock.slot, cell=self.cell, to=settings.codebook_id)

    def _is_connected(self, message: Message) -> bool:
        return message.ue in self.attachments
