"""The gNBs and UEs of one drop, with what joins them."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import simpy

from nrsim.lifecycle.contract import Controller
from nrsim.nr.messages import Message
from nrsim.ran.air import Air
from nrsim.ran.context import Context
from nrsim.ran.gnb import Gnb
from nrsim.ran.judging import Judging
from nrsim.ran.ledger import Ledger
from nrsim.ran.log import logger
from nrsim.ran.measurement import Receivers
from nrsim.ran.physics import Physics
from nrsim.ran.policy import Policy
from nrsim.ran.probe import Probe
from nrsim.ran.rx_beams import RxBeams
from nrsim.ran.ue import Ue
from nrsim.scenario.scenario import Scenario
from nrsim.schemes.contract import Scheme
from nrsim.streams import Streams


class Network:
    def __init__(
        self,
        *,
        env: simpy.Environment,
        scenario: Scenario,
        streams: Streams,
        physics: Physics,
        probe: Probe,
        ledger: Ledger,
        log: Any,
        rx_beams: RxBeams,
        schemes: Mapping[str, Scheme],
        bystanders: Mapping[str, Scheme],
        controller: Controller,
        monitored: bool,
        serving_cells: Sequence[int],
        end_slots: Sequence[int],
    ) -> None:
        self._env = env
        self._log = log
        self.air = air = Air(env, scenario, ledger, physics, streams)
        receivers = Receivers(env, scenario, physics, rx_beams, ledger, streams)
        told = scenario.as_told()
        self.policy = policy = Policy(told, schemes, streams, probe, bystanders, monitored)
        judging = Judging(told, policy, controller, streams)
        context = Context(env, scenario, air, ledger, physics, receivers, policy, judging, probe, self._transfer, log)
        self.ues = [Ue(context, ue, cell) for ue, cell in enumerate(serving_cells)]
        self.gnbs = [
            Gnb(context, cell, [ue for ue, own in enumerate(serving_cells) if own == cell], end)
            for cell, end in enumerate(end_slots)
        ]
        if logger.isEnabledFor(logging.DEBUG):
            air.listeners.append(self._log_message)

    def move(self, ue: int, cell: int, beam: int) -> None:
        configuration = self.gnbs[cell].take_over(ue, self.gnbs[self.ues[ue].cell], beam)
        self.ues[ue].move_to(cell, beam, configuration)

    def close(self) -> None:
        """At the end of the drop."""

    def _transfer(self, ue: int, source: int, target: int) -> None:
        self.gnbs[target].attach(ue, self.gnbs[source].detach(ue))

    def _log_message(self, message: Message) -> None:
        self._log.debug(message.kind, slot=int(self._env.now), cell=message.cell, ue=message.ue, bits=message.bits)
