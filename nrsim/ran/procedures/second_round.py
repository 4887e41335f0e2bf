"""An aperiodic sweep of some beams for one UE (TS 38.214 5.2.1.5.1).

gNB                                   UE
 | ------ SecondRoundRequest ------->  |
 | ========= CSI-RS ================>  |   in the slot in which the request arrives, for that UE alone
 | <------ SecondRoundReport --------  |   the strongest few
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from nrsim.nr import bits
from nrsim.nr.reports import index_bits
from nrsim.ran.air import Air, Burst
from nrsim.ran.clock import Batch, Clock, Phase, Process
from nrsim.ran.gnb import Gnb
from nrsim.ran.message import Message, RsrpReport
from nrsim.ran.receiver.measurement import Receivers
from nrsim.ran.ue import Ue
from nrsim.scenario.scenario import Scenario


@dataclass(eq=False)
class SecondRoundRequest(Message):
    bits: int
    resources: np.ndarray = field(repr=False)  # a mask


@dataclass(eq=False)
class SecondRoundReport(RsrpReport):
    request: SecondRoundRequest = field(repr=False)


class SecondRound:
    def __init__(self, scenario: Scenario, clock: Clock, air: Air, receivers: Receivers) -> None:
        self._gnb_settings = scenario.gnb
        self._clock = clock
        self._air = air
        self._measuring = Batch(clock.env, receivers.second_round, Phase.COMPUTE)

    def requests_for(self, masks: Sequence[np.ndarray | None]) -> list[SecondRoundRequest]:
        """One for each mask over Set A."""
        set_a = self._gnb_settings.set_a
        resources = np.zeros((len(masks), self._gnb_settings.resources), bool)
        resources[:, :set_a] = masks
        sizes = bits.CSI_REQUEST_BITS + resources.sum(axis=1) * index_bits(set_a)
        return list(map(SecondRoundRequest, sizes.tolist(), resources, strict=True))

    def sweep(self, gnb: Gnb, sweeps: Sequence[tuple[int, int, SecondRoundRequest]]) -> Process:
        """For each UE, occasion and request. It ends when the reports have arrived, or are known to be lost."""
        for ue, occasion, request in sweeps:
            slot = gnb.send(ue, request, occasion)
        yield self._clock.until(slot, Phase.TRANSMIT)
        for _, occasion, request in sweeps:
            gnb.transmit(("second round", occasion, slot), Burst(occasion, request.resources))
        yield self._clock.until(slot, Phase.JUDGE)  # when all of this slot's sweeps are in the queue
        yield self._clock.until(self._air.uplink_arrival(gnb.sweeping_until), Phase.OBSERVE)

    def at_ue(self, ue: Ue) -> Process:
        arrivals = ue.gather(SecondRoundRequest)
        while True:
            first, *others = yield arrivals.next()
            for request in others:
                self._clock.start(self._answer(ue, request))
            yield from self._answer(ue, first)  # it ends within this slot, so it needs no process of its own

    def _answer(self, ue: Ue, request: SecondRoundRequest) -> Process:
        if request.cell != ue.cell:  # a handover command came in the same slot
            return
        if (yield from ue.requested_burst(("second round", request.occasion, self._clock.slot))):
            [readings] = yield from self._measuring.ask((ue.index, request.occasion, request.resources))
            if readings is not None:
                ue.report(SecondRoundReport(readings, request), request.occasion)
