"""The bound that every gain can be held against."""

from typing import NoReturn

from nrsim.errors import NrsimError
from nrsim.predictors.contract import Observation
from nrsim.schemes.contract import Occasion


class Genie:
    """Always the best beam pair, at no cost beyond SSB.

    This object is told nothing and measures nothing. A run whose predictor is of exactly this class has its links
    pointed by the simulator itself (`nrsim.simulation.links`), so no ground truth passes through a plugin or an entity.
    """

    name = "genie"
    has_model = False

    def measure(self, occasion: Occasion) -> None:
        return None

    def choose(self, seen: Observation) -> NoReturn:
        raise NrsimError("genie chooses no beam from measurements. It can only be a run's own predictor.")
