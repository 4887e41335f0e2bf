"""Handover on event A3 (TS 38.331 5.5.4.4).

    gNB                                   UE
     | <------- HandoverReport ----------  |   when another cell has been stronger for long enough
     | -------- HandoverCommand -------->  |   the UE leaves, and asks that cell for a beam by `random_access`

A UE whose random access goes unanswered changes cell by itself.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import simpy

from nrsim.nr import bits
from nrsim.ran.clock import Batch, Clock, Phase, Process
from nrsim.ran.gnb import Gnb
from nrsim.ran.message import Message
from nrsim.ran.physics import Physics
from nrsim.ran.procedures.random_access import RandomAccess
from nrsim.ran.receiver.measurement import Receivers
from nrsim.ran.ue import Ue
from nrsim.scenario.scenario import Scenario

_L3_WEIGHT = 0.5  # filterCoefficient 4, TS 38.331 5.5.3.2


@dataclass(eq=False)
class HandoverReport(Message):
    bits = bits.HANDOVER_REPORT_BITS
    target: int


@dataclass(eq=False)
class HandoverCommand(Message):
    carried_by = "rrc"
    bits = bits.HANDOVER_COMMAND_BITS
    target: int


class EventA3:
    """The L3 filter and the time to trigger of every UE, side by side. No row affects another."""

    def __init__(self, scenario: Scenario) -> None:
        self._hysteresis_db = scenario.handover.hysteresis_db
        self._trigger_slots = scenario.carrier.slots(scenario.handover.time_to_trigger_ms / 1000)
        self._filtered_dbm = np.full((scenario.ues, scenario.cells), np.nan)
        self._better_since = np.full((scenario.ues, scenario.cells), np.inf)

    def update(self, slot: int, ues: np.ndarray, cells: np.ndarray, rsrp_dbm: np.ndarray) -> list[int | None]:
        """Take measurements [ue, cell], NaN where there is none. Returns each UE's cell to report, if any."""
        smoothed = self._filtered_dbm[ues] + _L3_WEIGHT * (rsrp_dbm - self._filtered_dbm[ues])
        self._filtered_dbm[ues] = filtered_dbm = np.where(np.isnan(smoothed), rsrp_dbm, smoothed)
        # A UE that hears nothing of its own cell takes any other.
        better = filtered_dbm > np.fmax(filtered_dbm[np.arange(len(ues)), cells, None], -np.inf) + self._hysteresis_db
        self._better_since[ues] = since = np.where(better, np.minimum(self._better_since[ues], slot), np.inf)
        triggered = since <= slot - self._trigger_slots
        targets = np.where(triggered.any(axis=1), np.where(triggered, filtered_dbm, -np.inf).argmax(axis=1), -1)
        return [None if cell < 0 else cell for cell in targets.tolist()]


class CellChange:
    """The steps that any handover takes, whoever decides on it. The gNBs pass the UE's context on at once."""

    def __init__(
        self,
        scenario: Scenario,
        clock: Clock,
        physics: Physics,
        receivers: Receivers,
        gnbs: Sequence[Gnb],
        random_access: RandomAccess,
    ) -> None:
        self._clock = clock
        self._physics = physics
        self._gnbs = gnbs
        self._random_access = random_access
        self._interruption_slots = scenario.carrier.slots(scenario.handover.interruption_ms / 1000)
        self._measuring: Batch[Any, np.ndarray] = Batch(
            clock.env, lambda ues: list(receivers.cells_dbm(np.array(ues))), Phase.COMPUTE
        )

    def measure_cells(self, ue: Ue) -> Generator[simpy.Event, Any, np.ndarray]:
        """The RSRP [cell] of its own cell and a few others, and NaN for the rest."""
        [rsrp_dbm] = yield from self._measuring.ask(ue.index)
        return rsrp_dbm

    def execute(self, ue: Ue, target: int) -> None:
        if target == ue.cell:
            return
        ue.use_beam(ue.attachment, None)
        self._gnbs[target].attach(ue.index, self._gnbs[ue.cell].detach(ue.index))
        self._physics.set_serving_cells(np.array([ue.index]), np.array([target]))
        ue.enter(target)
        self._random_access.start(ue, self._clock.slot + self._interruption_slots)


class Handover:
    def __init__(
        self, scenario: Scenario, clock: Clock, receivers: Receivers, random_access: RandomAccess, change: CellChange
    ) -> None:
        self._clock = clock
        self._receivers = receivers
        self._random_access = random_access
        self._change = change
        self._slots_apart = scenario.neighbour_slots
        self._event = EventA3(scenario)
        self._measuring = Batch(clock.env, self._find_targets, Phase.COMPUTE)

    def at_ue(self, ue: Ue) -> Process:
        ue.on(HandoverCommand, lambda command: self._change.execute(ue, command.target))
        while True:
            yield ue.heard_ssb.next()
            if self._clock.slot % self._slots_apart:
                continue
            [target] = yield from self._measuring.ask(ue)
            if target is None:
                continue
            if self._random_access.has_given_up(ue):
                self._clock.at(self._clock.slot + 1, partial(self._change.execute, ue, target))
            else:
                ue.send(HandoverReport(target))

    def at_gnb(self, gnb: Gnb) -> None:
        gnb.on(HandoverReport, lambda report: gnb.send(report.ue, HandoverCommand(report.target), report.occasion))

    def _find_targets(self, ues: list[Ue]) -> list[int | None]:
        indices = np.array([ue.index for ue in ues])
        cells = np.array([ue.cell for ue in ues])
        return self._event.update(self._clock.slot, indices, cells, self._receivers.cells_dbm(indices))
