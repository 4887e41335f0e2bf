"""The air interface: the only way from one entity to another."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import simpy

from nrsim.nr.messages import Message, TciIndication
from nrsim.ran.clock import Phase, Tick
from nrsim.ran.ledger import Ledger
from nrsim.scenario.scenario import Scenario


class Burst(NamedTuple):
    """The reference signals that a cell sends in one slot, as a mask over resources."""

    occasion: int
    resources: np.ndarray


class Air:
    """Delays and counts messages. An inbox yields, as one list, all that reaches its owner in a slot."""

    def __init__(self, env: simpy.Environment, scenario: Scenario, ledger: Ledger) -> None:
        self._env, self._signalling, self._ledger = env, scenario.signalling, ledger
        self.gnb_inbox = [simpy.Store(env) for _ in range(scenario.cells)]
        self.ue_inbox = [simpy.Store(env) for _ in range(scenario.ues)]
        self.listeners: list[Callable[[Message], None]] = []
        self._in_flight: dict[int, dict[simpy.Store, list[Message]]] = {}
        self._bursts: dict[tuple[int, int | None], simpy.Event] = defaultdict(env.event)

    def send(self, message: Message) -> None:
        if message.uplink:
            inbox, delay = self.gnb_inbox[message.cell], self._signalling.report_delay_slots
        elif isinstance(message, TciIndication):
            inbox, delay = self.ue_inbox[message.ue], self._signalling.tci_delay_slots
        else:
            inbox, delay = self.ue_inbox[message.ue], self._signalling.config_delay_slots
        slot = int(self._env.now)
        if slot + delay not in self._in_flight:
            self._in_flight[slot + delay] = defaultdict(list)
            Tick(self._env, slot + delay, Phase.DELIVER).callbacks.append(self._deliver)
        self._in_flight[slot + delay][inbox].append(message)
        self._ledger.count_message(message, slot, slot + delay)
        for listener in self.listeners:
            listener(message)

    def transmit(self, cell: int, burst: Burst, periodic: bool) -> None:
        self._ledger.count_burst(cell, int(self._env.now), *burst)
        key = (cell, None if periodic else burst.occasion)
        if key in self._bursts:
            self._bursts.pop(key).succeed(burst)

    def next_burst(self, cell: int, second_round_of: int | None = None) -> simpy.Event:
        """A cell's next periodic burst, or the second round of an occasion."""
        return self._bursts[cell, second_round_of]

    def _deliver(self, _: simpy.Event) -> None:
        for inbox, messages in self._in_flight.pop(int(self._env.now)).items():
            inbox.put(messages)
