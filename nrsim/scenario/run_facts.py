"""What a scenario alone does not say about a run."""

from dataclasses import dataclass
from typing import Literal

# A predictor, one of the other built-in schemes, or a scheme of the user's own.
SchemeKind = Literal["predictor", "adaptive", "legacy", "genie", "own"]


@dataclass(frozen=True)
class RunFacts:
    """Where something cannot be known before the run, it is taken to happen.

    Attributes:
        predictor: the name of the run's predictor or scheme.
        names_its_predictor: whether that is another than the scenario's.
        is_baseline: whether it is a built-in that has no model.
        kinds: of all the schemes that may serve a UE: that one, its ladder, its fallback, and any that is swapped in.
        monitored: whether UEs are checked, and moved along the ladder.
        asks_for_monitoring: whether it has a model, or a ladder or a controller is meant for it.
        asks_for_position: whether any of the schemes does.
        uses_switching: whether the gNB applies its memory and margin to any of them.
        own_controller: whether the controller is the user's.
        scripted: whether the user's code may change speeds, antennas, losses or the model during a drop.
        shows_scenario: whether any of the user's code is handed the scenario, and so can read any setting.
        extended: the roles, such as "scheduler", in which the run has an extension of the user's.
    """

    predictor: str
    names_its_predictor: bool
    is_baseline: bool
    kinds: frozenset[SchemeKind]
    monitored: bool
    asks_for_monitoring: bool
    asks_for_position: bool
    uses_switching: bool
    own_controller: bool
    scripted: bool
    shows_scenario: bool
    extended: frozenset[str] = frozenset()

    def may_run(self, *kinds: SchemeKind) -> bool:
        return not self.kinds.isdisjoint(kinds)
