"""Receiving on the Rx beam that a scheme predicts. The standard has no such message, so this is assumed.

    gNB                                   UE
     | ------- RxBeamIndication -------->  |   with each choice of a scheme at the network. It is not acknowledged

A scheme at the UE needs no message.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from nrsim.nr.configuration import Configuration
from nrsim.nr.reports import index_bits
from nrsim.ran.clock import Clock, Phase, Process
from nrsim.ran.decisions import BeamDecision
from nrsim.ran.gnb import Gnb
from nrsim.ran.host import Attachment
from nrsim.ran.message import Message
from nrsim.ran.physics import Physics
from nrsim.ran.procedures.random_access import is_asking
from nrsim.ran.receiver.rx_beams import RxBeams
from nrsim.ran.ue import Ue
from nrsim.scenario.scenario import Scenario

_UES_OWN_CHOICE = -1


@dataclass(eq=False)
class RxBeamIndication(Message):
    carried_by = "tci"
    bits: int
    scheme: str
    beam: int
    rx_beam: int


@dataclass
class _AtGnb:
    schemes: set[str] = field(default_factory=set)  # those that have given the UE an Rx beam


@dataclass
class _AtUe:
    newest_occasion: int | None = None  # of its own model's decisions, once one of them has had Rx beams


class RxBeamPrediction:
    def __init__(self, scenario: Scenario, clock: Clock, physics: Physics, rx_beams: RxBeams) -> None:
        self._clock = clock
        self._physics = physics
        self._rx_beams = rx_beams
        self._bits = index_bits(scenario.gnb.set_a) + index_bits(scenario.ue.rx_beams + 1)

    def indicate(self, gnb: Gnb, attachment: Attachment, decision: BeamDecision, instant: int, beam: int) -> None:
        """Tell a UE how to receive the beam that is served for one instant of a decision."""
        schemes = attachment.state(_AtGnb).schemes
        if decision.rx_beam is not None or decision.scheme in schemes:
            schemes.add(decision.scheme)
            rx_beam = _UES_OWN_CHOICE if decision.rx_beam is None else int(decision.rx_beam[instant, beam])
            message = RxBeamIndication(self._bits, decision.scheme, beam, rx_beam)
            gnb.send(attachment.ue, message, decision.occasion + instant)

    def at_ue(self, ue: Ue) -> None:
        ue.on(RxBeamIndication, lambda message: self._receive_on(ue, message.scheme, message.beam, message.rx_beam))
        ue.configuring.listen(partial(self._drop_if_another_scheme, ue))

    def follow_own_model(self, ue: Ue, decision: BeamDecision, latency_slots: int) -> None:
        if decision.rx_beam is not None or ue.attachment.state(_AtUe).newest_occasion is not None:
            self._clock.start(self._follow(ue, ue.attachment, decision, latency_slots))

    def _follow(self, ue: Ue, attachment: Attachment, decision: BeamDecision, latency_slots: int) -> Process:
        """Use each instant's Rx beams from its occasion on, until there is a newer decision."""
        state = attachment.state(_AtUe)
        yield self._clock.until(self._clock.slot + latency_slots, Phase.COMPUTE)
        state.newest_occasion = decision.occasion
        by_instant = [_UES_OWN_CHOICE] if decision.rx_beam is None else decision.rx_beam
        for occasion, rx_beams in enumerate(by_instant, decision.occasion):
            yield self._clock.until(occasion * self._clock.period_slots, Phase.TIMER)
            if state.newest_occasion == decision.occasion and not attachment.has_ended:
                self._receive_on(ue, decision.scheme, slice(None), rx_beams)

    def _receive_on(self, ue: Ue, scheme: str, beams: int | slice, rx_beams: int | np.ndarray) -> None:
        if scheme == ue.scheme and not is_asking(ue):
            self._rx_beams.predict(ue.index, beams, rx_beams)
            self._physics.steer_receivers()

    def _drop_if_another_scheme(self, ue: Ue, configuration: Configuration) -> None:
        if configuration.active != ue.scheme and self._rx_beams.predicted is not None:
            self._rx_beams.drop_predictions(ue.index)
            self._physics.steer_receivers()
