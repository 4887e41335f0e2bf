"""A UE tries its Rx beams on the Tx beam in use: P3 of TR 38.802 6.1.6.1.

gNB                                   UE
 | -------- RxSweepRequest --------->  |   halfway between two occasions
 | === that beam, again and again ==>  |   once for each Rx beam. The UE keeps the best, and reports nothing
"""

from dataclasses import dataclass

import numpy as np

from nrsim.nr import bits
from nrsim.ran.air import Air, Burst
from nrsim.ran.clock import Batch, Clock, Phase, Process
from nrsim.ran.gnb import Gnb
from nrsim.ran.message import Message
from nrsim.ran.receiver.measurement import Receivers
from nrsim.ran.ue import Ue
from nrsim.scenario.scenario import Scenario


@dataclass(eq=False)
class RxSweepRequest(Message):
    bits = bits.CSI_REQUEST_BITS
    beam: int


class RxBeamSweep:
    def __init__(self, scenario: Scenario, clock: Clock, air: Air, receivers: Receivers) -> None:
        self._scenario = scenario
        self._clock = clock
        self._air = air
        self._refining = Batch(clock.env, receivers.refine, Phase.COMPUTE)

    def at_gnb(self, gnb: Gnb) -> Process:
        scenario = self._scenario
        apart = scenario.occasions(scenario.signalling.p3_period_ms) * scenario.period_slots
        for slot in range(scenario.period_slots // 2, gnb.end_slot, apart):
            yield self._clock.until(slot, Phase.TRANSMIT)
            beams = {ue: each.beam for ue, each in gnb.attachments.items() if each.beam is not None}
            for ue, beam in beams.items():
                gnb.send(ue, RxSweepRequest(beam))
            yield self._clock.until(self._air.downlink_arrival("dci", self._clock.slot), Phase.TRANSMIT)
            for ue, beam in beams.items():
                burst = Burst(self._clock.occasion, np.arange(scenario.gnb.resources) == beam)
                gnb.transmit(("p3", ue), burst, repeats=scenario.ue.rx_beams)

    def at_ue(self, ue: Ue) -> None:
        ue.on(RxSweepRequest, lambda request: self._clock.start(self._try_rx_beams(ue, request)))

    def _try_rx_beams(self, ue: Ue, request: RxSweepRequest) -> Process:
        if request.cell == ue.cell and (yield from ue.requested_burst(("p3", ue.index))):
            yield from self._refining.ask((ue.index, request.beam))
