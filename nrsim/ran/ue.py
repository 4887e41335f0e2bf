"""A UE, as a host for procedures."""

from collections.abc import Callable, Generator, Hashable
from enum import Enum, auto
from typing import Any

import simpy

from nrsim.nr.configuration import Configuration, Thresholds
from nrsim.ran.air import Air, Burst
from nrsim.ran.clock import Clock, Signal
from nrsim.ran.host import Attachment, Host
from nrsim.ran.message import Message
from nrsim.ran.physics import Physics
from nrsim.ran.receiver.measurement import Measured
from nrsim.ran.receiver.ssb import Tracked


class Connection(Enum):
    CONNECTED = auto()
    ARRIVING = auto()  # in a new cell, which has not answered it yet
    LOST = auto()  # after a failure, until it has found a cell. It sends and receives nothing


class UeAttachment(Attachment):
    """With the `configuration` that the cell has given the UE, which is None until it has."""

    configuration: Configuration | None = None
    connection = Connection.CONNECTED


class Ue(Host):
    """It keeps nothing but its thresholds from one cell to the next.

    Attributes:
        attachment: all that it holds for its present cell.
        thresholds: the last that a cell has sent it, or None.
        entered: signals each new cell, as the UE comes to it.
        configuring: signals each configuration, just before it is applied.
        took_beam: signals each beam that it starts to use.
        heard_ssb: signals what it took from each SSB burst, at its end.
        measured: signals what it measured at each occasion, in the first slot of the sweep.
    """

    def __init__(self, clock: Clock, air: Air, physics: Physics, index: int, cell: int) -> None:
        super().__init__(clock)
        self._air = air
        self._physics = physics
        self.index = index
        self.cell = cell
        self.attachment = UeAttachment(index, cell)
        self.thresholds: Thresholds | None = None
        self.entered = Signal[int](clock.env)
        self.configuring = Signal[Configuration](clock.env)
        self.took_beam = Signal[int](clock.env)
        self.heard_ssb = Signal[Tracked](clock.env)
        self.measured = Signal[Measured](clock.env)
        air.to_ue.append(self)

    @property
    def serving_beam(self) -> int | None:
        """The beam that it takes to be in use."""
        return self.attachment.beam

    @property
    def scheme(self) -> str | None:
        """The scheme that picks its beam."""
        configuration = self.attachment.configuration
        return None if configuration is None else configuration.active

    def enter(self, cell: int, connection: Connection) -> None:
        """Leave behind all that belonged to its last cell."""
        self.attachment.has_ended = True
        self.attachment = UeAttachment(self.index, cell, self.attachment.stay + 1, self._clock.slot)
        self.attachment.connection = connection
        self.cell = cell
        self.entered.emit(cell)

    def send(self, message: Message, occasion: int | None = None) -> int:
        """Returns the slot in which it is due. `occasion` is the one that it belongs to, by default the latest."""
        message.address(self.index, self.cell, self._clock.occasion if occasion is None else occasion)
        return self._air.send(message, uplink=True)

    def send_to(self, cell: int, message: Message) -> None:
        """To another cell than its own."""
        message.address(self.index, cell, self._clock.occasion)
        self._air.send(message, uplink=True)

    @property
    def sweep_slots_left(self) -> int:
        """Until the reference signals that its cell has begun to send are over."""
        return self._air.sweeping_until(self.cell) - self._clock.slot

    def report(self, message: Message, occasion: int, latency_slots: int = 0) -> None:
        """Send what comes of a sweep, once that is over and the message is worked out."""
        self.after(self.sweep_slots_left + latency_slots, self.send, message, occasion)

    def after(self, slots: int, action: Callable[..., object], *arguments: Any) -> None:
        """Call `action` so many slots from now, unless it has left its cell by then."""
        if slots:
            attachment = self.attachment
            self._clock.at(self._clock.slot + slots, lambda: attachment.has_ended or action(*arguments))
        else:
            action(*arguments)

    def use_beam(self, attachment: Attachment, beam: int | None) -> None:
        """Receive on this beam's TCI state from now on, unless that attachment has ended."""
        if not attachment.has_ended:
            attachment.beam = beam
            self._physics.point(self.index, self.cell, beam, at_gnb=False)
            if beam is not None:
                self.took_beam.emit(beam)

    def next_burst(self, purpose: Hashable) -> Generator[simpy.Event, Any, Burst]:
        """Wait for reference signals that every cell sends. After a change of cell, they are the new cell's."""
        while True:
            cell = self.cell
            burst = yield self._air.next_burst(cell, purpose)
            if cell != self.cell:
                burst = self._air.burst_now(self.cell, purpose)
            if burst is not None:
                return burst

    def requested_burst(self, purpose: Hashable) -> Generator[simpy.Event, Any, bool]:
        """Wait for reference signals that its cell has announced. Returns whether it is still in that cell then."""
        attachment = self.attachment
        yield self._air.next_burst(self.cell, purpose)
        return not attachment.has_ended

    def accepts(self, message: Message) -> bool:
        return message.cell == self.cell and self.attachment.connection is not Connection.LOST
