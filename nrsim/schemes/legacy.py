"""Beam management without prediction."""

from nrsim.predictors.contract import Observation
from nrsim.schemes.contract import Choice, Occasion, Sweep


class Exhaustive:
    """Measure all of Set A and serve the strongest beam: baseline 1 of TR 38.843 6.3.1."""

    name = "exhaustive"

    def measure(self, occasion: Occasion) -> Sweep:
        return Sweep(range(occasion.scenario.gnb.set_a))

    def choose(self, seen: Observation) -> Choice:
        return Choice(scores=seen.rsrp_dbm[:, -1])
