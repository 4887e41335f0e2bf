"""What the entities of one drop share."""

from typing import Any

import simpy

from nrsim.ran.air import Air
from nrsim.ran.clock import Batch, Phase
from nrsim.ran.measurement import Receivers
from nrsim.ran.policy import Check, Policy
from nrsim.ran.probe import Probe
from nrsim.scenario.scenario import Scenario


class Context:
    """The clock, the air, and the services that work for many entities in one call."""

    def __init__(
        self, env: simpy.Environment, scenario: Scenario, air: Air, receivers: Receivers, policy: Policy, probe: Probe,
        log: Any,
    ) -> None:  # fmt: skip
        self.env, self.scenario, self.air, self.probe, self.log = env, scenario, air, probe, log
        self.predictor = policy.predictor
        self.monitored = policy.fallback != policy.predictor
        self.receiver = Batch(env, receivers.measure, Phase.COMPUTE)
        self.planner = Batch(env, policy.plan, Phase.COMPUTE)
        self.chooser = Batch(env, policy.choose, Phase.COMPUTE)
        self.controller: Batch[Check, tuple[str, bool]] = Batch(
            env, lambda checks: policy.judge(checks, env.now / scenario.carrier.slots_per_s), Phase.JUDGE
        )
