"""Scores one occasion against the genie (TR 38.843 6.3.1), and keeps each UE's totals."""

from collections import defaultdict

import numpy as np

MARGIN_DB = 1.0


def against_genie(truth_dbm: np.ndarray, scores: np.ndarray) -> dict[str, np.ndarray]:
    """How `scores` fare against `truth_dbm`, both [ue, Set A]. A row of NaN scores is no prediction."""
    ues, beams = np.arange(len(truth_dbm)), np.arange(truth_dbm.shape[1])
    genie, predicted, unscored = truth_dbm.argmax(axis=1), scores.argmax(axis=1), np.isnan(scores[:, 0])
    best_dbm, genie_score = truth_dbm[ues, genie].astype(float), scores[ues, genie, None]
    # Of equal scores the lowest index wins, as it does when the beam is picked.
    ahead = (scores > genie_score) | ((scores == genie_score) & (beams < genie[:, None]))
    rank = np.where(genie_score[:, 0] == -np.inf, len(beams), 1 + ahead.sum(axis=1))
    return {
        "genie_beam": genie,
        "genie_rsrp_dbm": best_dbm,
        "predicted_beam": np.ma.array(predicted, mask=unscored),
        "genie_rank": np.ma.array(rank, mask=unscored),
        "gap_db": np.where(unscored, np.nan, best_dbm - truth_dbm[ues, predicted]),
    }


class Scorecard:
    """One occasion. `truth_dbm` [ue, Set A] is error-free filtered L1-RSRP; `scores` is NaN for no prediction."""

    def __init__(self, truth_dbm: np.ndarray, scores: np.ndarray, schemes: list[str], cells: np.ndarray) -> None:
        self.truth_dbm, self.scores, self.schemes, self.cells = truth_dbm, scores, schemes, cells
        self.slots_served = np.zeros(truth_dbm.shape)  # by each beam, until the next occasion
        self.slots_without = np.zeros(len(truth_dbm))  # any beam

    def columns(self) -> dict[str, np.ndarray]:
        """The columns of the `beams` table that need the genie. Those with no value are masked or NaN."""
        gap_db = self.truth_dbm.max(axis=1, keepdims=True).astype(float) - self.truth_dbm
        served = self.slots_served.sum(axis=1)
        slots = np.maximum(served + self.slots_without, 1)
        served[served == 0] = np.nan
        return against_genie(self.truth_dbm, self.scores) | {
            "serving_beam": np.ma.array(self.slots_served.argmax(axis=1), mask=np.isnan(served)),
            "served_gap_db": (self.slots_served * gap_db).sum(axis=1) / served,
            "served_within_1db": (self.slots_served * (gap_db < MARGIN_DB)).sum(axis=1) / slots,
        }


class Totals:
    """Sums over occasions for each UE, so that the summary needs no pass over the `beams` table."""

    def __init__(self, ues: int) -> None:
        self._sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(ues))

    def add(self, columns: dict[str, np.ndarray]) -> None:
        sums, rank = self._sums, np.ma.filled(columns["genie_rank"], np.iinfo(np.int32).max)
        for prefix in ("", "served_"):
            gap_db = columns[f"{prefix}gap_db"]
            sums[f"{prefix}samples"] += ~np.isnan(gap_db)
            sums[f"{prefix}gap_db"] += np.fmax(gap_db, 0)
        sums["within_1db"] += columns["gap_db"] < MARGIN_DB
        sums["served_within_1db"] += columns["served_within_1db"]
        sums["top1"] += rank == 1
        sums["top4"] += rank <= 4
        sums["occasions"] += 1
        sums["genie_rsrp_dbm"] += columns["genie_rsrp_dbm"]
        sums["csi_rs_measured"] += columns["beams_measured"] - columns["ssb_measured"]
        sums["ssb_measured"] += columns["ssb_measured"]
        sums["upkeep_measured"] += columns["upkeep_measured"]

    def columns(self) -> dict[str, np.ndarray]:
        """Counts and means for the `ues` table. A mean of nothing is NaN."""
        sums = self._sums
        counted = ("samples", "served_samples", "csi_rs_measured", "ssb_measured", "upkeep_measured")
        over = dict.fromkeys(("top1", "top4", "within_1db", "gap_db"), "samples")
        over |= {
            "served_within_1db": "occasions",
            "served_gap_db": "served_samples",
            "genie_rsrp_dbm": "occasions",
        }
        with np.errstate(invalid="ignore"):
            means = {name: sums[name] / sums[count] for name, count in over.items()}
        return means | {name: sums[name].astype(int) for name in counted}
