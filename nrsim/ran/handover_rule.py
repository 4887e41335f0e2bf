"""The contract of a handover rule, the built-in one, and the calls to either."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nrsim.errors import NrsimError, blaming
from nrsim.ran.clock import Clock
from nrsim.ran.host import Attachment
from nrsim.scenario.scenario import Scenario


@dataclass(frozen=True, eq=False)
class CellLevels:
    """What some UEs have measured of their cells.

    Attributes:
        ue, cell: [row], each UE and its own cell.
        rsrp_dbm: [row, cell], NaN for a cell that it does not detect. Under `l3` it is what the UE's L3 filter gives,
            and under `ltm` what the gNB decodes of an L1 report, in which its own cell is -inf if not detected.
        stay_s: [row], how long it has been in its cell.
        hysteresis_db, time_to_trigger_s: [row], as they are set.
        time_s: now, from the start of the warm-up.
        rng: the rule's own, seeded for the drop.
    """

    ue: np.ndarray
    cell: np.ndarray
    rsrp_dbm: np.ndarray
    stay_s: np.ndarray
    hysteresis_db: np.ndarray
    time_to_trigger_s: np.ndarray
    time_s: float
    rng: np.random.Generator

    @property
    def own_dbm(self) -> np.ndarray:
        """[row]: the RSRP of each UE's own cell."""
        return self.rsrp_dbm[np.arange(len(self.cell)), self.cell]


class HandoverRule(Protocol):
    def choose_cells(self, seen: CellLevels) -> np.ndarray:
        """[row]: the cell that each UE is to be in. That is its own, or another that it detects."""


class EventA3:
    """The strongest cell that has beaten a UE's own by the hysteresis for the time to trigger (TS 38.331 5.5.4.4)."""

    def __init__(self, scenario: Scenario) -> None:
        self._better_since_s = np.full((scenario.ues, scenario.cells), np.inf)

    def choose_cells(self, seen: CellLevels) -> np.ndarray:
        since_s = self._better_since_s[seen.ue]
        since_s[since_s < (seen.time_s - seen.stay_s)[:, None]] = np.inf  # that was against its last cell
        is_better = seen.rsrp_dbm > (seen.own_dbm + seen.hysteresis_db)[:, None]
        self._better_since_s[seen.ue] = since_s = np.where(is_better, np.minimum(since_s, seen.time_s), np.inf)
        is_triggered = since_s <= (seen.time_s - seen.time_to_trigger_s)[:, None] + 1e-9
        strongest = np.where(is_triggered, seen.rsrp_dbm, -np.inf).argmax(axis=1)
        return np.where(is_triggered.any(axis=1), strongest, seen.cell)


@dataclass
class RuleCalls:
    scenario: Scenario
    clock: Clock
    name: str
    rule: HandoverRule
    rng: np.random.Generator

    def targets(
        self,
        attachments: Sequence[Attachment],
        rsrp_dbm: np.ndarray,
        hysteresis_db: Sequence[float],
        time_to_trigger_ms: Sequence[float],
    ) -> list[int]:
        """The rule's cell for each UE, which is the UE's own if it is to stay."""
        if not attachments:
            return []
        rate = self.scenario.carrier.slots_per_s
        cells = np.array([each.cell for each in attachments])
        seen = CellLevels(
            ue=np.array([each.ue for each in attachments]),
            cell=cells.copy(),
            rsrp_dbm=rsrp_dbm.copy(),
            stay_s=(self.clock.slot - np.array([each.since_slot for each in attachments])) / rate,
            hysteresis_db=np.array(hysteresis_db, float),
            time_to_trigger_s=np.array(time_to_trigger_ms) / 1000,
            time_s=self.clock.slot / rate,
            rng=self.rng,
        )
        with blaming(self.name):
            return _checked(self.rule.choose_cells(seen), cells, rsrp_dbm).tolist()


def _checked(answer: object, cells: np.ndarray, rsrp_dbm: np.ndarray) -> np.ndarray:
    try:
        targets = np.asarray(answer)
    except ValueError:  # rows of several lengths
        targets = np.empty(0)
    if targets.shape != cells.shape or targets.dtype.kind not in "iu":
        raise NrsimError(f"choose_cells must return a whole number for each of {len(cells)} UEs, not {answer!r:.80}.")
    if targets.min() < 0 or targets.max() >= rsrp_dbm.shape[1]:
        raise NrsimError(f"a cell is from 0 to {rsrp_dbm.shape[1] - 1}. For a UE that is to stay, return its own.")
    if (np.isnan(rsrp_dbm[np.arange(len(cells)), targets]) & (targets != cells)).any():
        raise NrsimError("it chose a cell that the UE does not detect, whose RSRP is NaN. Use np.nanargmax.")
    return targets
