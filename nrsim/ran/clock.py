"""Slotted time on SimPy. The clock counts slots, and a phase orders what happens within one."""

from collections.abc import Callable, Generator, Sequence
from enum import IntEnum
from typing import Any

import simpy

Process = Generator[simpy.Event, Any, Any]


class Phase(IntEnum):
    """SimPy priorities. Scripts, and every process woken by another, have priority 1 and run before the next phase."""

    SELECT_CELL = 2
    DELIVER = 3
    TIMER = 4
    BROADCAST = 5  # an SSB burst is taken in before the sweep of its slot, which may then use what it taught
    TRANSMIT = 6
    COMPUTE = 7
    JUDGE = 8
    OBSERVE = 9


class Tick(simpy.Event):
    """Fires in one phase of a slot."""

    def __init__(self, env: simpy.Environment, slot: float, phase: Phase) -> None:
        super().__init__(env)
        # As simpy.Timeout does, which takes no priority.
        self._ok = True
        self._value = None
        env.schedule(self, simpy.events.EventPriority(phase), slot - env.now)


def fire_now(event: simpy.Event, value: Any) -> None:
    """Run what waits for an event at once, and not after whatever else is due in this phase."""
    env = event.env
    caller = env.active_process
    callbacks = event.callbacks
    event._ok = True
    event._value = value
    event.callbacks = None  # type: ignore[assignment]
    for callback in callbacks:
        callback(event)
    env._active_proc = caller


class Signal[Value]:
    """Something that happens again and again within one host. Those who listen or wait hear of it at once."""

    def __init__(self, env: simpy.Environment) -> None:
        self._env = env
        self._listeners: list[Callable[[Value], object]] = []
        self._waiting: list[simpy.Event] = []

    def listen(self, listener: Callable[[Value], object]) -> None:
        """Call it every time, before any process that waits."""
        self._listeners.append(listener)

    def next(self) -> simpy.Event:
        """For a process to yield."""
        event = simpy.Event(self._env)
        self._waiting.append(event)
        return event

    def emit(self, value: Value) -> None:
        for listener in self._listeners:
            listener(value)
        if waiting := self._waiting:
            self._waiting = []
            for event in waiting:
                fire_now(event, value)


class Clock:
    """The time that all the hosts of a drop share."""

    def __init__(self, env: simpy.Environment, period_slots: int) -> None:
        self.env = env
        self.period_slots = period_slots
        self._timers: dict[int, list[Callable[[], object]]] = {}

    @property
    def slot(self) -> int:
        return int(self.env.now)

    @property
    def occasion(self) -> int:
        """The latest measurement occasion."""
        return int(self.env.now) // self.period_slots

    def until(self, slot: int, phase: Phase) -> Tick:
        """For a process to yield. A slot that has passed stands for this one."""
        return Tick(self.env, max(slot, self.env.now), phase)

    def start(self, process: Process) -> simpy.Process:
        return self.env.process(process)

    def at(self, slot: int, action: Callable[[], object]) -> None:
        """Start a timer, which fires after that slot's deliveries. Timers of one slot share an event."""
        if slot not in self._timers:
            self._timers[slot] = []
            Tick(self.env, slot, Phase.TIMER).callbacks.append(self._fire)
        self._timers[slot].append(action)

    def _fire(self, _: simpy.Event) -> None:
        for action in self._timers.pop(self.slot):
            action()


class Gathering[Item]:
    """Gathers what the hosts hand in during one slot, and acts on it all in one call. None of them waits."""

    def __init__(self, env: simpy.Environment, act: Callable[[list[Item]], object], phase: Phase) -> None:
        self._env = env
        self._act = act
        self._phase = phase
        self._items: list[Item] = []

    def add(self, item: Item) -> None:
        if not self._items:
            Tick(self._env, self._env.now, self._phase).callbacks.append(self._flush)
        self._items.append(item)

    def _flush(self, _: simpy.Event) -> None:
        items = self._items
        self._items = []
        self._act(items)


class Batch[Request, Answer]:
    """Gathers what the hosts ask for in one slot, and serves it all in one call."""

    def __init__(self, env: simpy.Environment, serve: Callable[[list[Request]], Sequence[Answer]], phase: Phase):
        self._env = env
        self._serve = serve
        self._phase = phase
        self._requests: list[Request] = []

    def ask(self, *requests: Request) -> Generator[simpy.Event, Any, Sequence[Answer]]:
        """`answers = yield from batch.ask(...)`, with at least one request."""
        first = len(self._requests)
        if not first:
            self._served = self._env.event()
            Tick(self._env, self._env.now, self._phase).callbacks.append(self._flush)
        self._requests += requests
        return (yield self._served)[first : first + len(requests)]

    def _flush(self, _: simpy.Event) -> None:
        requests = self._requests
        self._requests = []
        self._served.succeed(self._serve(requests))
