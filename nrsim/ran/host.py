"""What a gNB and a UE have in common: they run procedures, hold their state, and hand them their messages."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, Protocol

from nrsim.ran.clock import Clock, Signal
from nrsim.ran.message import Message


class _States(dict[type, Any]):
    def __missing__(self, kind: type) -> Any:
        self[kind] = kind()
        return self[kind]


class _StateByClass(Protocol):
    def __call__[State](self, kind: type[State], /) -> State: ...


class HoldsState:
    """`state(SomeClass)` gives a procedure's own state. It is made when it is first asked for."""

    def __init__(self) -> None:
        self._states = _States()
        self.state: _StateByClass = self._states.__getitem__  # quicker than a method, on the busiest path

    def context(self) -> HoldsState:
        """The states as they are now, to pass to another gNB."""
        context = HoldsState()
        context._states.update({kind: copy(state) for kind, state in self._states.items()})
        return context


class Attachment(HoldsState):
    """What one end holds for a UE's stay in one cell. It begins and ends with that stay, so nothing needs clearing.

    Attributes:
        stay: how many changes of cell the UE had made before this one began.
        since_slot: when it began.
        beam: the Tx beam that this end takes to be in use.
        has_ended: whether this end knows that the UE has left. Timers and processes that outlast it look at this.
    """

    def __init__(self, ue: int, cell: int, stay: int = 0, since_slot: int = 0) -> None:
        super().__init__()
        self.ue = ue
        self.cell = cell
        self.stay = stay
        self.since_slot = since_slot
        self.beam: int | None = None
        self.has_ended = False


class Host:
    """`unclaimed` holds the messages that no procedure has asked for. Any that are left at the end are an error."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._handlers: list[tuple[type, Callable[[Any], object]]] = []
        self._handlers_by_class: dict[type, list[Callable[[Any], object]]] = {}
        self._gathering: list[tuple[list[Any], Signal[list[Any]]]] = []
        self.unclaimed: list[Message] = []

    def on[Kind: Message](self, kind: type[Kind], handler: Callable[[Kind], object]) -> None:
        """Call `handler` with each message of this class, starting with any that have come unclaimed."""
        self._handlers.append((kind, handler))
        self._handlers_by_class.clear()
        waiting = [message for message in self.unclaimed if isinstance(message, kind)]
        self.unclaimed = [message for message in self.unclaimed if not isinstance(message, kind)]
        for message in waiting:
            handler(message)

    def gather(self, *kinds: type[Message]) -> Signal[list[Any]]:
        """A signal with all of one slot's messages of these classes, once its other messages have been handled."""
        messages: list[Any] = []
        signal = Signal[list[Any]](self._clock.env)
        self._gathering.append((messages, signal))
        for kind in kinds:
            self.on(kind, messages.append)
        return signal

    def deliver(self, messages: Sequence[Message], refuse: Callable[[Message], None]) -> None:
        """Take all that arrives in one slot. `refuse` is called with each message that it does not accept."""
        for message in messages:
            if self.accepts(message):
                self.hand_on(message)
            else:
                refuse(message)
        for gathered, signal in self._gathering:
            if gathered:
                together = gathered.copy()
                gathered.clear()
                signal.emit(together)

    def hand_on(self, message: Message) -> None:
        """To the procedures that asked for its class. A handler may do so with a message that came inside another."""
        handlers = self._handlers_by_class.get(type(message)) or self._find_handlers(message)
        if not handlers:
            self.unclaimed.append(message)
        for handler in handlers:
            handler(message)

    def _find_handlers(self, message: Message) -> list[Callable[[Any], object]]:
        handlers = [handler for kind, handler in self._handlers if isinstance(message, kind)]
        self._handlers_by_class[type(message)] = handlers
        return handlers

    def accepts(self, message: Message) -> bool:
        """Whether it is connected to the message's other end. A message that crosses a change of cell is lost."""
        raise NotImplementedError
