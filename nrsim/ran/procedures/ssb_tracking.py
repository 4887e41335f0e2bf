"""SSB bursts, and what a UE learns from them: P1 of TR 38.802 6.1.6.1 (TS 38.213 4.1).

gNB                                   UE
 | ========= SSB burst =============>  |   each on the UE's next Rx beam
 | <-------- SsbReport --------------  |   first in a new cell, and then now and then, unless its scheme reports SSB
"""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from nrsim.ran.air import Air, Burst
from nrsim.ran.clock import Batch, Clock, Phase, Process
from nrsim.ran.gnb import Gnb
from nrsim.ran.message import RsrpReport
from nrsim.ran.receiver.measurement import Receivers
from nrsim.ran.receiver.ssb import Tracked
from nrsim.ran.ue import Connection, Ue
from nrsim.scenario.scenario import Scenario


@dataclass(eq=False)
class SsbReport(RsrpReport):
    pass


@dataclass
class _Synchronisation:
    has_heard_cell: bool = False
    has_reported: bool = False


class SsbTracking:
    def __init__(self, scenario: Scenario, clock: Clock, air: Air, receivers: Receivers) -> None:
        self._clock = clock
        self._ues_track = scenario.tracks_ssb
        self._period_slots = scenario.ssb_period_slots
        self._report_slots = scenario.bursts(scenario.signalling.ssb_report_ms) * scenario.ssb_period_slots
        self._tracking = Batch(clock.env, receivers.ssb.track, Phase.BROADCAST)
        self._end_of_burst = lru_cache(maxsize=1)(partial(air.ssb_end, beams=scenario.gnb.ssb_beams))

    def at_gnb(self, gnb: Gnb) -> Process:
        gnb.on(SsbReport, lambda _: None)  # its only use is to make TCI states known
        is_ssb = np.arange(gnb.settings.resources) >= gnb.settings.set_a
        for slot in range(0, gnb.end_slot, self._period_slots):
            yield self._clock.until(slot, Phase.BROADCAST)
            gnb.transmit("ssb", Burst(self._clock.occasion, is_ssb))

    def at_ue(self, ue: Ue) -> Process:
        while self._ues_track:
            yield from ue.next_burst("ssb")
            slot = self._clock.slot
            attachment = ue.attachment
            state = attachment.state(_Synchronisation)
            state.has_heard_cell = True
            is_due = not state.has_reported or not slot % self._report_slots
            wants_report = is_due and attachment.connection is Connection.CONNECTED
            state.has_reported |= wants_report
            [tracked] = yield from self._tracking.ask((ue.index, wants_report))
            ue.after(self._end_of_burst(slot) - slot, _finish, ue, tracked)

    def is_synchronised(self, ue: Ue) -> bool:
        """Whether it can receive its cell's CSI-RS."""
        return not self._ues_track or ue.attachment.state(_Synchronisation).has_heard_cell


def _finish(ue: Ue, tracked: Tracked) -> None:
    """At the end of the burst."""
    configuration = ue.attachment.configuration
    if tracked.report is not None and not (configuration is not None and configuration.reports_ssb):
        ue.send(SsbReport(tracked.report))
    ue.heard_ssb.emit(tracked)
