"""Beam failure detection at the UE (TS 38.213 6, TS 38.321 5.17). It sends nothing: `random_access` recovers."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from nrsim.ran.clock import Clock
from nrsim.ran.procedures.random_access import RandomAccess, is_asking
from nrsim.ran.receiver.ssb import Tracked, window_bursts
from nrsim.ran.ue import Ue
from nrsim.scenario.scenario import Scenario


@dataclass
class _Detection:
    samples: int = 0  # since it got a beam by random access
    indications: int = 0  # BFI_COUNTER
    quiet_bursts: int = 0  # since the last of them


class BeamFailure:
    def __init__(self, scenario: Scenario, clock: Clock, log: Any, random_access: RandomAccess) -> None:
        self._clock = clock
        self._log = log
        self._random_access = random_access
        self._window = window_bursts(scenario, scenario.recovery.window_ms)

    def at_ue(self, ue: Ue) -> None:
        ue.heard_ssb.listen(partial(self._check, ue))

    def _check(self, ue: Ue, tracked: Tracked) -> None:
        state = ue.attachment.state(_Detection)
        if ue.attachment.beam is None or ue.thresholds is None or is_asking(ue):
            state.samples = 0
            return
        state.samples += 1
        settings = ue.thresholds.recovery
        if tracked.beam_sinr_db >= settings.threshold_db:
            state.quiet_bursts += 1
            if state.quiet_bursts == settings.timer_bursts:
                state.indications = 0
        elif state.samples >= self._window:
            state.quiet_bursts = 0
            state.indications += 1
            if state.indications >= settings.indications:
                state.samples = 0
                state.indications = 0
                self._random_access.recover(ue, "sinr")
                self._log.info("beam_failed", slot=self._clock.slot, cell=ue.cell, ue=ue.index, beam=ue.serving_beam)
