"""The Xn interface between gNBs. It takes time, loses nothing, and is no overhead on the air."""

from collections.abc import Callable
from typing import Any

from nrsim.ran.clock import Clock
from nrsim.scenario.scenario import Scenario


class Backhaul:
    def __init__(self, scenario: Scenario, clock: Clock) -> None:
        self._clock = clock
        self._delay_slots = scenario.carrier.slots(scenario.handover.backhaul_ms / 1000)
        self._handlers: dict[tuple[int, type], Callable[[Any], object]] = {}

    def on(self, cell: int, kind: type, handler: Callable[[Any], object]) -> None:
        """Call `handler` with each message of this class that reaches the cell."""
        self._handlers[cell, kind] = handler

    def send(self, cell: int, message: object) -> None:
        handler = self._handlers[cell, type(message)]
        self._clock.at(self._clock.slot + self._delay_slots, lambda: handler(message))
