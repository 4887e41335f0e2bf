"""Slotted time on SimPy. The clock counts slots, and a phase orders what happens within one."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from enum import IntEnum
from typing import Any, Generic, TypeVar

import simpy

Request = TypeVar("Request")
Answer = TypeVar("Answer")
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
        self._ok, self._value = True, None  # as simpy.Timeout does, which takes no priority
        env.schedule(self, simpy.events.EventPriority(phase), slot - env.now)


class Inbox(Generic[Request]):
    """A queue for one process. Unlike a simpy.Store, it costs one event for each delivery."""

    def __init__(self, env: simpy.Environment) -> None:
        self._env, self._held = env, deque[Request]()
        self._waiting: simpy.Event | None = None

    def put(self, item: Request) -> None:
        if self._waiting is None:
            self._held.append(item)
        else:
            self._waiting.succeed(item)
            self._waiting = None

    def get(self) -> simpy.Event:
        if self._held:
            return simpy.Event(self._env).succeed(self._held.popleft())
        self._waiting = simpy.Event(self._env)
        return self._waiting


class Batch(Generic[Request, Answer]):
    """Gathers what the entities ask for in one slot, and serves it all in one call."""

    def __init__(self, env: simpy.Environment, serve: Callable[[list[Request]], Sequence[Answer]], phase: Phase):
        self._env, self._serve, self._phase = env, serve, phase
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
        requests, self._requests = self._requests, []
        self._served.succeed(self._serve(requests))
