"""Scores one occasion against the genie (TR 38.843 6.3.1), and keeps each UE's totals."""

from collections import defaultdict
from typing import Any

import numpy as np

from nrsim.lifecycle.kpi import WORST_DB
from nrsim.ran.l1_filter import NO_POWER_DBM

MARGIN_DB = 1.0


def _gaps_db(best_dbm: np.ndarray, rsrp_dbm: np.ndarray) -> np.ndarray:
    """A beam with no power gets a fixed gap, since one infinite gap would be the whole of any mean.

    Gaps are rounded to the precision of float32 levels, whose noise would decide whether a whole dB is below 1.
    """
    return np.where(rsrp_dbm <= NO_POWER_DBM, WORST_DB, (best_dbm - rsrp_dbm).round(4))


def _genie(truth_dbm: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """[ue]. Of equally strong beams, which traces in whole dB often have, it is the one that scores best."""
    is_best = truth_dbm == truth_dbm.max(axis=1, keepdims=True)
    return np.where(is_best, np.fmax(scores, np.finfo(np.float32).min), -np.inf).argmax(axis=1)


def against_genie(truth_dbm: np.ndarray, scores: np.ndarray) -> dict[str, np.ndarray]:
    """How `scores` fare against `truth_dbm`, both [ue, Set A].

    A row of NaN scores is no prediction, and a row of NaN truth an outage.
    """
    ues, beams = np.arange(len(truth_dbm)), np.arange(truth_dbm.shape[1])
    predicted, unscored = scores.argmax(axis=1), np.isnan(scores[:, 0])
    genie = _genie(truth_dbm, scores)
    best_dbm, genie_score = truth_dbm[ues, genie].astype(float), scores[ues, genie, None]
    # Of equal scores the lowest index wins, as it does when the beam is picked.
    ahead = (scores > genie_score) | ((scores == genie_score) & (beams < genie[:, None]))
    rank = np.where(genie_score[:, 0] == -np.inf, len(beams), 1 + ahead.sum(axis=1))
    outage = np.isnan(best_dbm)
    return {
        "genie_beam": np.ma.array(genie, mask=outage),
        "genie_rsrp_dbm": best_dbm,
        "predicted_beam": np.ma.array(predicted, mask=unscored),
        "genie_rank": np.ma.array(rank, mask=unscored | outage),
        "gap_db": np.where(unscored, np.nan, _gaps_db(best_dbm, truth_dbm[ues, predicted])),
    }


class Scorecard:
    """One occasion. `truth_dbm` [ue, Set A] is error-free filtered L1-RSRP; `scores` is NaN for no prediction.

    A UE with no power on any beam is in outage, and its truth becomes NaN. `best_rx` [ue, Set A] is each
    beam's best Rx beam, and `predicted_rx` [ue] is that of the predicted pair, or -1.
    """

    def __init__(self, truth_dbm: np.ndarray, scores: np.ndarray, schemes: list[str], cells: np.ndarray) -> None:
        self.truth_dbm = np.where(truth_dbm.max(axis=1, keepdims=True) > NO_POWER_DBM, truth_dbm, np.nan)
        self.scores, self.schemes, self.cells = scores, schemes, cells
        self.best_rx: np.ndarray = np.zeros(truth_dbm.shape, int)
        self.predicted_rx: np.ndarray = np.full(len(truth_dbm), -1)
        self.slots_served = np.zeros(truth_dbm.shape)  # by each beam, until the next occasion
        self.slots_without = np.zeros(len(truth_dbm))  # any beam

    def columns(self) -> dict[str, np.ndarray]:
        """The columns of the `beams` table that need the genie. Those with no value are masked or NaN."""
        gap_db = _gaps_db(self.truth_dbm.max(axis=1, keepdims=True).astype(float), self.truth_dbm)
        outage = np.isnan(gap_db[:, 0])
        served = self.slots_served.sum(axis=1)
        slots = np.where(outage, np.nan, np.maximum(served + self.slots_without, 1))
        served[served == 0] = np.nan
        scored, predicted_rx = against_genie(self.truth_dbm, self.scores), self.predicted_rx
        genie_rx = self.best_rx[np.arange(len(served)), np.asarray(scored["genie_beam"])]
        return scored | {
            "genie_rx_beam": np.ma.array(genie_rx, mask=outage),
            "predicted_rx_beam": np.ma.array(predicted_rx, mask=predicted_rx < 0),
            "serving_beam": np.ma.array(self.slots_served.argmax(axis=1), mask=np.isnan(served) | outage),
            "served_gap_db": (self.slots_served * gap_db).sum(axis=1) / served,
            "served_within_1db": (self.slots_served * (gap_db < MARGIN_DB)).sum(axis=1) / slots,
        }


class Totals:
    """Sums over occasions for each UE, so that the summary needs no pass over the `beams` table."""

    def __init__(self, ues: int) -> None:
        self._sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(ues))

    def add(self, columns: dict[str, np.ndarray]) -> None:
        rank, outage = np.ma.filled(columns["genie_rank"], np.iinfo(np.int32).max), np.isnan(columns["genie_rsrp_dbm"])
        predicted_rx = np.ma.filled(columns["predicted_rx_beam"], -1)
        terms: dict[str, Any] = {
            "pair_samples": (predicted_rx >= 0) & ~outage,
            "pair_top1": (rank == 1) & (predicted_rx == np.asarray(columns["genie_rx_beam"])),
            "within_1db": columns["gap_db"] < MARGIN_DB,
            "served_within_1db": np.fmax(columns["served_within_1db"], 0),
            "top1": rank == 1,
            "top4": rank <= 4,
            "occasions": 1,
            "outages": outage,
            "with_power": ~outage,
            "genie_rsrp_dbm": np.where(outage, 0, columns["genie_rsrp_dbm"]),
            "csi_rs_measured": columns["beams_measured"] - columns["ssb_measured"],
            "ssb_measured": columns["ssb_measured"],
            "upkeep_measured": columns["upkeep_measured"],
        }
        for prefix in ("", "served_"):
            gap_db = columns[f"{prefix}gap_db"]
            terms |= {f"{prefix}samples": ~np.isnan(gap_db), f"{prefix}gap_db": np.fmax(gap_db, 0)}
        for name, values in terms.items():
            self._sums[name][columns["ue"]] += values

    def columns(self) -> dict[str, np.ndarray]:
        """Counts and means for the `ues` table. A mean of nothing is NaN."""
        sums = self._sums
        counted = (
            "samples",
            "served_samples",
            "pair_samples",
            "csi_rs_measured",
            "ssb_measured",
            "upkeep_measured",
            "occasions",
            "outages",
        )
        over = dict.fromkeys(("top1", "top4", "within_1db", "gap_db"), "samples")
        over |= {
            "served_within_1db": "with_power",
            "served_gap_db": "served_samples",
            "pair_top1": "pair_samples",
            "genie_rsrp_dbm": "with_power",
        }
        with np.errstate(invalid="ignore"):
            means = {name: sums[name] / sums[count] for name, count in over.items()}
        return means | {name: sums[name].astype(int) for name in counted}
