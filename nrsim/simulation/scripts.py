"""Plays a user's script as a SimPy process, and catches the slips that would quietly move its changes in time."""

import warnings
from collections.abc import Callable, Generator
from typing import Any

import simpy

from nrsim.errors import NrsimError, blaming
from nrsim.plugins.loader import script_name
from nrsim.ran.clock import Process

_MOST_WATCHED = 100


class ScriptPlayer:
    """Starts `script(sim)` at time 0."""

    def __init__(self, env: simpy.Environment, script: Callable[[Any], Any], sim: Any) -> None:
        self._env = env
        self._name = f"The script {script_name(script)}"
        self._unheeded: dict[simpy.Event, Any] = {}  # with their callbacks, which a past event no longer shows
        self._has_resumed = False
        self._process = env.process(self._play(script, sim))

    def expect(self, wait: simpy.Event) -> None:
        """Of each `sim.wait`. One that the script asks for, it is to yield."""
        if self._env.active_process is self._process and len(self._unheeded) < _MOST_WATCHED:
            self._unheeded[wait] = wait.callbacks

    def close(self) -> None:
        is_over = not self._process.is_alive
        if not (is_over or self._has_resumed) and isinstance(self._process.target, simpy.Timeout):
            warnings.warn(f"{self._name} was still in its first wait when the drop ended.", stacklevel=1)
        if any(not callbacks and (is_over or wait.processed) for wait, callbacks in self._unheeded.items()):
            warnings.warn(f"{self._name} called sim.wait, and did not wait. Is a `yield` missing?", stacklevel=1)

    def _play(self, script: Callable[[Any], Any], sim: Any) -> Process:
        yield self._env.timeout(-self._env.now)
        with blaming(self._name):
            steps = script(sim)
            if isinstance(steps, Generator):
                yield from self._follow(steps)
            elif steps is not None or not all(self._unheeded.values()):
                raise NrsimError("to wait, it must be a plain function that says `yield sim.wait(...)`.")

    def _follow(self, steps: Generator[Any, Any, Any]) -> Process:
        resume: Callable[[Any], Any] = steps.send
        value = None
        while True:
            try:
                event = resume(value)
            except StopIteration:
                return
            if not isinstance(event, simpy.Event):
                raise NrsimError(f"it yielded {event!r:.80}. Yield sim.wait(seconds=...) or a SimPy event.")
            # One that is part of `a | b` has a callback.
            self._unheeded = {wait: calls for wait, calls in self._unheeded.items() if wait is not event and not calls}
            try:
                resume = steps.send
                value = yield event
            except Exception as failure:  # an event that failed is the script's to handle
                resume = steps.throw
                value = failure
            self._has_resumed = True
            if self._env.now % 1:
                raise NrsimError("it waited for part of a slot. The clock counts slots: use sim.wait(seconds=...).")
