"""The controller contract: monitoring KPIs in, each UE's scheme out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from nrsim.errors import NrsimError, suggest
from nrsim.scenario.scenario import Scenario


@dataclass(frozen=True, eq=False)
class Kpis:
    """How the models did, for the UEs that were just checked. A UE's own model and those before it are checked.

    Attributes:
        ue, cell: [ue].
        ladder: the names of the schemes to choose from: the run's predictor, `monitoring.ladder`, and the fallback.
            All but the last are the models, in the order of the arrays' columns.
        scheme: [ue], the name of the one that each UE is on.
        value: [ue, model], `monitoring.kpi` over the window. NaN for a model that was not checked, or not often enough.
        in_doubt: [ue, model], whether this check speaks for a switch: a miss of a model in use, or a hit of one that
            is off.
        gap_db, top_k, rsrp_error_db, confidence: [ue, model], this check's own figures. NaN where the network was
            not told. A beam failure is a check too, with a gap of inf.
    """

    ue: np.ndarray
    cell: np.ndarray
    ladder: tuple[str, ...]
    scheme: np.ndarray
    value: np.ndarray
    in_doubt: np.ndarray
    gap_db: np.ndarray
    top_k: np.ndarray
    rsrp_error_db: np.ndarray
    confidence: np.ndarray
    time_s: float
    scenario: Scenario
    rng: np.random.Generator

    @property
    def predictor(self) -> str:
        return self.ladder[0]

    @property
    def fallback(self) -> str:
        return self.ladder[-1]


@dataclass(frozen=True, eq=False)
class Decision:
    """`scheme` [ue] names each UE's scheme. `recheck` [ue] asks for another check after `monitoring.recheck_ms`.

    With `whole_cell`, both hold for all the UEs of a cell, and for those that come to it.
    """

    scheme: Sequence[str] | np.ndarray
    recheck: np.ndarray | None = None
    whole_cell: bool = False


class Controller(Protocol):
    def decide(self, kpis: Kpis) -> Decision: ...


class Verdict(NamedTuple):
    """A decision, for one UE. `rung` counts through the ladder."""

    rung: int
    recheck: bool
    whole_cell: bool


def checked_decision(decision: Any, cells: Sequence[int], ladder: Sequence[str]) -> list[Verdict]:
    """What `decide` returned, for UEs in these `cells`."""
    if not isinstance(decision, Decision):
        raise NrsimError(f"decide must return an nrsim.Decision, not {type(decision).__name__}.")
    ues = len(cells)
    recheck = np.zeros(ues, bool) if decision.recheck is None else np.asarray(decision.recheck)
    if np.shape(decision.scheme) != (ues,) or recheck.shape != (ues,) or recheck.dtype != bool:
        raise NrsimError(f"a Decision needs a name in scheme, and True or False in recheck, for each of {ues} UEs.")
    names = [str(name) for name in decision.scheme]
    for name in sorted(set(names).difference(ladder)):
        raise NrsimError(f"it chose the scheme '{name}', which is not in this run. {suggest(name, ladder)}")
    if decision.whole_cell and len(set(zip(cells, names, strict=True))) > len(set(cells)):
        raise NrsimError("with whole_cell, it must choose one scheme for all the UEs of a cell.")
    pairs = zip(names, recheck.tolist(), strict=True)
    return [Verdict(ladder.index(name), again, bool(decision.whole_cell)) for name, again in pairs]
