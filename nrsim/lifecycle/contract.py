"""The controller contract: monitoring KPIs in, each UE's scheme out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from nrsim.errors import NrsimError, suggest
from nrsim.scenario.scenario import Scenario


@dataclass(frozen=True, eq=False)
class Kpis:
    """How the run's predictor did against a sweep of Set A, for the UEs that were just checked.

    Attributes:
        ue, cell: [ue].
        gap_db: [ue], measured RSRP of the strongest beam less that of the predicted one. 0 is a Top-1 hit;
            inf stands for a beam failure.
        scheme: [ue], the name of the scheme that each UE is on.
        predictor, fallback: the names of the two schemes to choose between.
    """

    ue: np.ndarray
    cell: np.ndarray
    gap_db: np.ndarray
    scheme: np.ndarray
    predictor: str
    fallback: str
    time_s: float
    scenario: Scenario
    rng: np.random.Generator


@dataclass(frozen=True, eq=False)
class Decision:
    """`scheme` [ue] names each UE's scheme. `recheck` [ue] asks for another check after `monitoring.recheck_ms`."""

    scheme: Sequence[str] | np.ndarray
    recheck: np.ndarray | None = None


class Controller(Protocol):
    def decide(self, kpis: Kpis) -> Decision: ...


def checked_decision(decision: Any, ues: int, schemes: Collection[str]) -> list[tuple[str, bool]]:
    """What `decide` returned, as (scheme, recheck) for each UE."""
    if not isinstance(decision, Decision):
        raise NrsimError(f"decide must return an nrsim.Decision, not {type(decision).__name__}.")
    recheck = np.zeros(ues, bool) if decision.recheck is None else np.asarray(decision.recheck)
    if np.shape(decision.scheme) != (ues,) or recheck.shape != (ues,) or recheck.dtype != bool:
        raise NrsimError(f"a Decision needs a name in scheme, and True or False in recheck, for each of {ues} UEs.")
    names = [str(name) for name in decision.scheme]
    for name in sorted(set(names).difference(schemes)):
        raise NrsimError(f"it chose the scheme '{name}', which is not in this run. {suggest(name, schemes)}")
    return list(zip(names, recheck.tolist(), strict=True))
