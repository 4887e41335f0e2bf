"""Beam failure detection at the UE (TS 38.321 5.17). It sends no message: `random_access` recovers the beam."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from nrsim.ran.clock import Clock
from nrsim.ran.procedures.random_access import RandomAccess, is_asking
from nrsim.ran.receiver.measurement import Tracked
from nrsim.ran.ue import Ue


@dataclass
class _Detection:
    indications: int = 0  # BFI_COUNTER
    quiet_bursts: int = 0  # since the last of them


class BeamFailure:
    def __init__(self, clock: Clock, log: Any, random_access: RandomAccess) -> None:
        self._clock = clock
        self._log = log
        self._random_access = random_access

    def at_ue(self, ue: Ue) -> None:
        ue.heard_ssb.listen(partial(self._check, ue))

    def _check(self, ue: Ue, tracked: Tracked) -> None:
        if ue.serving_beam is None or ue.thresholds is None or is_asking(ue):
            return
        settings = ue.thresholds.recovery
        state = ue.attachment.state(_Detection)
        if tracked.snr_db < settings.threshold_db:
            state.indications += 1
            state.quiet_bursts = 0
        else:
            state.quiet_bursts += 1
        if state.quiet_bursts >= settings.timer_bursts:
            state.indications = 0
        if state.indications >= settings.indications:
            state.indications = 0
            self._random_access.recover(ue)
            self._log.info("beam_failed", slot=self._clock.slot, cell=ue.cell, ue=ue.index, beam=ue.serving_beam)
