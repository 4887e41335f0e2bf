"""Reports of all Set A, as training data for the network. Only their cost is simulated.

gNB                                   UE
 | ===== CSI-RS on all of Set A ====>  |   at some of the occasions
 | <------ CollectionReport ---------  |
"""

from dataclasses import dataclass

from nrsim.ran.gnb import Gnb
from nrsim.ran.message import RsrpReport
from nrsim.ran.receiver.measurement import Measured
from nrsim.ran.ue import Ue
from nrsim.scenario.scenario import Scenario


@dataclass(eq=False)
class CollectionReport(RsrpReport):
    pass


class DataCollection:
    def __init__(self, scenario: Scenario) -> None:
        self._occasions_apart = scenario.occasions(scenario.signalling.collection_period_ms)

    def at_gnb(self, gnb: Gnb) -> None:
        gnb.on(CollectionReport, lambda _: None)

    def is_due(self, occasion: int) -> bool:
        return self._occasions_apart > 0 and occasion % self._occasions_apart == 0

    def report(self, ue: Ue, occasion: int, measured: Measured) -> None:
        if measured.collected is not None:
            ue.report(CollectionReport(measured.collected), occasion)
