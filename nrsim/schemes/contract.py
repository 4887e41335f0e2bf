"""The scheme contract: what each UE measures, and which beam follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nrsim.nr.configuration import Sweep
from nrsim.predictors.contract import Observation
from nrsim.scenario.scenario import Scenario

__all__ = ["Choice", "Occasion", "Scheme", "Sweep"]


@dataclass(frozen=True, eq=False)
class Occasion:
    """A coming measurement occasion, for all the UEs that run a scheme. `ue` and `cell` are [ue]."""

    index: int
    time_s: float
    ue: np.ndarray
    cell: np.ndarray
    scenario: Scenario
    rng: np.random.Generator


@dataclass(frozen=True, eq=False)
class Choice:
    """A scheme's answer to an observation. Give `scores`, `second_round`, or both.

    Attributes:
        scores: [ue, Set A]. The highest is served, and is what accuracy is judged on.
        second_round: a mask [ue, Set A] of beams to measure once more; the strongest of them is served instead.
            Without `scores`, every UE needs one, and accuracy is judged on its outcome.
        ahead: [ue, n, Set A], scores for the next n occasions. Each one's best beam is in use from its start, unless
            a newer choice has been made by then. Needs `scores`.
        rsrp_dbm: [ue, 1 + n, Set A], predicted RSRP for this occasion and those, if the UE is to report it.
        probability: like `rsrp_dbm`, of each beam's being the best, if confidence is to be monitored.
        rx_beam: like `rsrp_dbm`, the Rx beam that the UE is to receive each beam on; -1 leaves it to the UE.
        send: a mask [ue]. Where it is False nothing is sent, neither a UE's report nor a gNB's indication, and the UE
            keeps its beam. Its `scores` are judged all the same. Needs `scores`.
    """

    scores: np.ndarray | None = None
    second_round: np.ndarray | None = None
    ahead: np.ndarray | None = None
    rsrp_dbm: np.ndarray | None = None
    probability: np.ndarray | None = None
    rx_beam: np.ndarray | None = None
    send: np.ndarray | None = None


class Scheme(Protocol):
    """It may also have a predictor's `update` and `reset`; `codebook_ids`, the only codebooks that it applies to; and
    `monitoring_beams`, the part of Set A to check it against where the scenario names none. One with
    `has_model = False` is legacy: monitoring and swaps of models pass it by. With `uses_switching = True`, the gNB
    holds its choices to the memory and margin of the settings `switching`, as it does for every built-in."""

    def measure(self, occasion: Occasion) -> Sweep | Sequence[Sweep | None] | None:
        """One sweep for all the UEs, or one for each. A UE with None measures nothing and keeps its beam."""

    def choose(self, seen: Observation) -> Choice:
        """Called once for each group of UEs that measured the same sweep."""
