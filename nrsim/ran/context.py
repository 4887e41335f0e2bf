"""What the entities of one drop share."""

from collections.abc import Callable
from typing import Any

import simpy

from nrsim.lifecycle.contract import Verdict
from nrsim.ran.air import Air
from nrsim.ran.clock import Batch, Phase, Tick
from nrsim.ran.judging import Check, Judging
from nrsim.ran.ledger import Ledger
from nrsim.ran.measurement import Receivers
from nrsim.ran.physics import Physics
from nrsim.ran.policy import Policy
from nrsim.ran.probe import Probe
from nrsim.scenario.scenario import Scenario


class Context:
    """The clock, the air, and the services that work for many entities in one call.

    `transfer(ue, source, target)` is the backhaul between two gNBs.
    """

    def __init__(
        self, env: simpy.Environment, scenario: Scenario, air: Air, ledger: Ledger, physics: Physics,
        receivers: Receivers, policy: Policy, judging: Judging, probe: Probe,
        transfer: Callable[[int, int, int], None], log: Any,
    ) -> None:  # fmt: skip
        self.env, self.scenario, self.air, self.ledger, self.physics = env, scenario, air, ledger, physics
        self.receivers, self.policy, self.probe, self.transfer, self.log = receivers, policy, probe, transfer, log
        self.judging, self.period_slots = judging, scenario.period_slots
        self.track = Batch(env, receivers.track, Phase.BROADCAST)
        self.measure = Batch(env, receivers.measure, Phase.COMPUTE)
        self.second_round = Batch(env, receivers.second_round, Phase.COMPUTE)
        self.refine = Batch(env, receivers.refine, Phase.COMPUTE)
        self.neighbours = Batch(env, receivers.neighbours, Phase.COMPUTE)
        self.plan = Batch(env, policy.plan, Phase.COMPUTE)
        self.choose = Batch(env, policy.choose, Phase.COMPUTE)
        self.learn = Batch(env, judging.teach, Phase.JUDGE)
        self.judge: Batch[Check, Verdict] = Batch(
            env, lambda checks: judging.decide(checks, env.now / scenario.carrier.slots_per_s), Phase.JUDGE
        )
        self._timers: dict[int, list[Callable[[], object]]] = {}

    @property
    def slot(self) -> int:
        return int(self.env.now)

    @property
    def occasion(self) -> int:
        """The latest."""
        return self.slot // self.period_slots

    def at(self, slot: int, action: Callable[[], object]) -> None:
        """Start a timer, which fires after that slot's deliveries. Timers of one slot share an event."""
        if slot not in self._timers:
            self._timers[slot] = []
            Tick(self.env, slot, Phase.TIMER).callbacks.append(self._fire)
        self._timers[slot].append(action)

    def _fire(self, _: simpy.Event) -> None:
        for action in self._timers.pop(self.slot):
            action()
