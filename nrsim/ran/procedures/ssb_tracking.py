"""SSB bursts, and what a UE learns from them: P1 of TR 38.802 6.1.6.1 (TS 38.213 4.1).

gNB                                   UE
 | ========= SSB burst =============>  |   each on the UE's next Rx beam
 | <-------- SsbReport --------------  |   now and then, unless its scheme reports SSB anyway
"""

from dataclasses import dataclass

import numpy as np

from nrsim.ran.air import Burst
from nrsim.ran.clock import Batch, Clock, Phase, Process
from nrsim.ran.gnb import Gnb
from nrsim.ran.message import RsrpReport
from nrsim.ran.receiver.measurement import Receivers
from nrsim.ran.ue import Ue
from nrsim.scenario.scenario import Scenario


@dataclass(eq=False)
class SsbReport(RsrpReport):
    pass


@dataclass
class _Synchronisation:
    has_heard_cell: bool = False


class SsbTracking:
    def __init__(self, scenario: Scenario, clock: Clock, receivers: Receivers) -> None:
        self._scenario = scenario
        self._clock = clock
        self._ues_track = scenario.tracks_ssb
        self._tracking = Batch(clock.env, receivers.track, Phase.BROADCAST)

    def at_gnb(self, gnb: Gnb) -> Process:
        gnb.on(SsbReport, lambda _: None)  # its only use is to make TCI states known
        is_ssb = np.arange(gnb.settings.resources) >= gnb.settings.set_a
        for slot in range(0, gnb.end_slot, self._scenario.ssb_period_slots):
            yield self._clock.until(slot, Phase.BROADCAST)
            gnb.transmit("ssb", Burst(self._clock.occasion, is_ssb))

    def at_ue(self, ue: Ue) -> Process:
        while self._ues_track:
            yield from ue.next_burst("ssb")
            ue.attachment.state(_Synchronisation).has_heard_cell = True
            [tracked] = yield from self._tracking.ask(ue.index)
            configuration = ue.attachment.configuration
            if tracked.report is not None and not (configuration is not None and configuration.reports_ssb):
                ue.send(SsbReport(tracked.report))
            ue.heard_ssb.emit(tracked)

    def is_synchronised(self, ue: Ue) -> bool:
        """Whether it can receive its cell's CSI-RS."""
        return not self._ues_track or ue.attachment.state(_Synchronisation).has_heard_cell
