"""Beam failure detection at the UE (TS 38.321 5.17), and the random access that gets it a beam."""

from math import inf

from nrsim.antenna.codebook import central_beams
from nrsim.nr.messages import AccessRequest
from nrsim.nr.reports import index_bits
from nrsim.ran.context import Context
from nrsim.ran.measurement import Tracked


class Recovery:
    """Runs once for each SSB burst. A UE without a beam asks at each burst until it is answered."""

    def __init__(self, context: Context, ue: int) -> None:
        self._context, self._ue, self._settings = context, ue, context.scenario.recovery
        self._central = central_beams(context.scenario.gnb)
        self._indications = self._quiet_bursts = 0
        self._asking_from: int | None = 0
        self._failed = False
        self._suspect: int | None = None

    @property
    def is_asking(self) -> bool:
        return self._asking_from is not None

    @property
    def has_given_up(self) -> bool:
        """Whether it has gone unanswered for so long that the UE should look for another cell."""
        patience = self._context.scenario.carrier.slots(self._settings.give_up_ms / 1000)
        return self._asking_from is not None and self._context.slot - self._asking_from >= patience

    def restart(self, slot: int) -> None:
        """Ask a new cell for a beam, from `slot` on."""
        self._asking_from, self._failed = slot, False

    def answered(self) -> None:
        self._asking_from, self._indications = None, 0
        self._context.probe.beam_recovered(self._ue)

    def on_burst(self, cell: int, beam: int | None, tracked: Tracked) -> None:
        context, settings = self._context, self._settings
        if self._asking_from is None:
            if not settings.enabled or beam is None:
                return
            bad = tracked.snr_db < settings.threshold_db
            self._quiet_bursts = 0 if bad else self._quiet_bursts + 1
            self._indications = (self._indications + bad) * (self._quiet_bursts < settings.timer_bursts)
            if self._indications < settings.indications:
                return
            self._asking_from, self._failed = context.slot, True
            self._suspect = beam
            context.probe.beam_failed(self._ue)
            context.log.info("beam_failed", slot=context.slot, cell=cell, ue=self._ue, beam=beam)
        if context.slot < self._asking_from:
            return
        if self._failed and self._suspect is not None:
            # The beam that failed, or that was asked for in vain: what was learnt on its Rx beam is out of date.
            context.receivers.rx_beams.distrust(self._ue, self._suspect)
            self._suspect = None
        ssb_dbm = context.receivers.rx_beams.best_ssb_dbm(self._ue)
        if ssb_dbm.max() == -inf:
            return
        is_candidate = ssb_dbm.max() - context.scenario.ue_noise_dbm >= settings.candidate_db
        if is_candidate or not self._failed or self.has_given_up:
            self._suspect = wanted = self._central[ssb_dbm.argmax()]
            context.air.send(AccessRequest(self._ue, cell, context.occasion, index_bits(len(ssb_dbm)), wanted))
