"""Scores predictions against the genie (TR 38.843 6.3.1), and keeps each UE's totals."""

from collections import defaultdict
from typing import Any

import numpy as np

from nrsim.lifecycle.kpi import WORST_DB
from nrsim.nr.reports import NOT_REPORTED_DBM
from nrsim.ran.receiver.l1_filter import NO_POWER_DBM
from nrsim.results.tables import ACCURACIES, at_instant

MARGIN_DB = 1.0


def gaps_db(best_dbm: np.ndarray, rsrp_dbm: np.ndarray) -> np.ndarray:
    """A beam with no power gets a fixed gap, since one infinite gap would be the whole of any mean.

    Gaps are rounded to the precision of float32 levels, whose noise would decide whether a whole dB is below 1.
    """
    return np.where(rsrp_dbm <= NO_POWER_DBM, WORST_DB, (best_dbm - rsrp_dbm).round(4))


def missed_gap_db(rsrp_dbm: np.ndarray) -> np.ndarray:
    """[ue], from [ue, Set A]: the gap of having no beam. It is the weakest beam's, so that no loss can be a gain."""
    best_dbm = rsrp_dbm.max(axis=1).astype(float)
    weakest_dbm = np.where(rsrp_dbm > NO_POWER_DBM, rsrp_dbm, best_dbm[:, None]).min(axis=1)
    return np.maximum(gaps_db(best_dbm, weakest_dbm), WORST_DB)


def _genie(truth_dbm: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """[ue]. Of equally strong beams, which traces in whole dB often have, it is the one that scores best."""
    is_best = truth_dbm == truth_dbm.max(axis=1, keepdims=True)
    return np.where(is_best, np.fmax(scores, np.finfo(np.float32).min), -np.inf).argmax(axis=1)


def of_first_beam(scores: np.ndarray, values: np.ndarray) -> np.ndarray:
    """[ue]: the value of the beam that scores best, from two arrays [ue, Set A]."""
    return values[np.arange(len(scores)), scores.argmax(axis=1)]


def _true_rank(truth_dbm: np.ndarray, beam_dbm: np.ndarray) -> np.ndarray:
    """[ue]: a beam's place in the truth, from 1. Equal beams share the better place, and one with no power is last."""
    stronger = (truth_dbm > beam_dbm[:, None]).sum(axis=1)
    return 1 + np.where(beam_dbm > NO_POWER_DBM, stronger, truth_dbm.shape[1] - 1)


def _rsrp_error_db(predicted_dbm: np.ndarray | float, true_dbm: np.ndarray) -> np.ndarray:
    """Neither counts as less than an unreported beam, or one beam with no power would be the whole of any mean."""
    return np.abs(np.maximum(predicted_dbm, NOT_REPORTED_DBM) - np.maximum(true_dbm, NOT_REPORTED_DBM))


def against_genie(
    truth_dbm: np.ndarray, scores: np.ndarray, is_sample: np.ndarray, predicted_dbm: np.ndarray | float = np.nan
) -> dict[str, np.ndarray]:
    """How `scores` fare against `truth_dbm`, both [ue, Set A], for the UEs of the mask `is_sample`.

    A row of NaN scores is no prediction, which is a miss. A row of NaN truth is an outage, which is no sample.
    `predicted_dbm` [ue] is the RSRP that was predicted for the beam that scores best, or NaN.
    """
    ues = np.arange(len(truth_dbm))
    beams = np.arange(truth_dbm.shape[1])
    predicted = scores.argmax(axis=1)
    is_missing = np.isnan(scores[:, 0])
    genie = _genie(truth_dbm, scores)
    best_dbm = truth_dbm[ues, genie].astype(float)
    genie_score = scores[ues, genie, None]
    # Of equal scores the lowest index wins, as it does when the beam is picked.
    ahead = (scores > genie_score) | ((scores == genie_score) & (beams < genie[:, None]))
    rank = np.where(genie_score[:, 0] == -np.inf, len(beams), 1 + ahead.sum(axis=1))
    true_dbm = truth_dbm[ues, predicted]
    true_rank = _true_rank(truth_dbm, true_dbm)
    gap_db = gaps_db(best_dbm, true_dbm)
    if (missed := is_missing & is_sample).any():
        rank[missed] = true_rank[missed] = len(beams) + 1
        gap_db[missed] = missed_gap_db(truth_dbm[missed])
    outage = np.isnan(best_dbm)
    left_out = outage | ~is_sample
    return {
        "genie_beam": np.ma.array(genie, mask=outage),
        "genie_rsrp_dbm": best_dbm,
        "predicted_beam": np.ma.array(predicted, mask=is_missing | ~is_sample),
        "genie_rank": np.ma.array(rank, mask=left_out),
        "gap_db": np.where(left_out, np.nan, gap_db),
        "predicted_rank": np.ma.array(true_rank, mask=left_out),
        "rsrp_error_db": np.where(left_out | is_missing, np.nan, _rsrp_error_db(predicted_dbm, true_dbm)),
    }


def accuracy_terms(scored: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """What each row of `against_genie` adds to the count of `samples`, and to the sums behind their means.

    `topK` is the TR's Top-K/1, and `top1_of_K` its Top-1/K. Each mean is over the term that `counted_by` names.
    """
    is_sample = ~np.isnan(scored["gap_db"])
    is_predicted = is_sample & ~np.ma.getmaskarray(scored["predicted_beam"])
    rank = np.asarray(scored["genie_rank"])
    true_rank = np.asarray(scored["predicted_rank"])
    return {
        "samples": is_sample,
        "no_prediction_share": is_sample & ~is_predicted,
        **{f"top{k}": is_predicted & (rank <= k) for k in (1, 2, 4)},
        **{f"top1_of_{k}": is_predicted & (true_rank <= k) for k in (2, 4)},
        "within_1db": scored["gap_db"] < MARGIN_DB,
        "gap_db": np.fmax(scored["gap_db"], 0),
        "rsrp_error_db": np.fmax(scored["rsrp_error_db"], 0),
        "rsrp_predicted_share": ~np.isnan(scored["rsrp_error_db"]),
    }


def counted_by(name: str) -> str:
    """The term that counts a mean's samples. A missing RSRP has no error, so the share that has one is kept too."""
    return "rsrp_predicted_share" if name == "rsrp_error_db" else "samples"


class Scorecard:
    """What the run's predictor said of one occasion.

    Attributes:
        scores: [ue, Set A], NaN for no prediction.
        cell: [ue], the cell whose beams those are.
        rx_beam: [ue], that of the predicted pair, or -1.
        rsrp_dbm: [ue], the RSRP predicted for the beam that scores best, or NaN.
    """

    def __init__(self, ues: int, set_a: int) -> None:
        self.scores = np.full((ues, set_a), np.nan)
        self.cell = np.full(ues, -1)
        self.rx_beam = np.full(ues, -1)
        self.rsrp_dbm = np.full(ues, np.nan)

    def hold(self, earlier: Scorecard, ues: np.ndarray) -> None:
        """For those of these UEs that have no prediction, the one for the occasion before still stands."""
        ues = ues[self.cell[ues] < 0]
        self.scores[ues] = earlier.scores[ues]
        self.cell[ues] = earlier.cell[ues]
        self.rx_beam[ues] = earlier.rx_beam[ues]
        self.rsrp_dbm[ues] = earlier.rsrp_dbm[ues]

    def know(self, truth_dbm: np.ndarray, cell: np.ndarray) -> None:
        """The genie's prediction is the truth."""
        self.scores[:] = truth_dbm
        self.cell[:] = np.where(truth_dbm.max(axis=1) > NO_POWER_DBM, cell, -1)

    def columns(
        self, truth_dbm: np.ndarray, best_rx: np.ndarray, cell: np.ndarray, is_sample: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Columns of the `beams` table. Those with no value are masked or NaN.

        `truth_dbm` [ue, Set A] is the error-free filtered L1-RSRP from each UE's `cell`, on the Rx beams `best_rx`.
        """
        truth_dbm = np.where(truth_dbm.max(axis=1, keepdims=True) > NO_POWER_DBM, truth_dbm, np.nan)
        is_void = (self.cell != cell) | ~is_sample
        scores = np.where(is_void[:, None], np.nan, self.scores)
        scored = against_genie(truth_dbm, scores, is_sample, self.rsrp_dbm)
        genie_rx = best_rx[np.arange(len(cell)), np.asarray(scored["genie_beam"])]
        return scored | {
            "scores": scores,
            "rsrp_dbm": truth_dbm,
            "genie_rx_beam": np.ma.array(genie_rx, mask=np.isnan(truth_dbm[:, 0])),
            "predicted_rx_beam": np.ma.array(self.rx_beam, mask=is_void | (self.rx_beam < 0)),
        }


class Totals:
    """Sums over occasions for each UE, so that the summary needs no pass over the `beams` table."""

    def __init__(self, ues: int, instants: int) -> None:
        """`instants` is the length of the prediction window, or 0."""
        self._sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(ues))
        self._instants = instants
        self._last_xy_m = np.full((ues, 2), np.nan)

    def add(self, columns: dict[str, np.ndarray], instant: int) -> None:
        """Rows of the `beams` table, of an occasion at this place in the window."""
        outage = np.isnan(columns["genie_rsrp_dbm"])
        predicted_rx = np.ma.filled(columns["predicted_rx_beam"], -1)
        terms: dict[str, Any] = accuracy_terms(columns)
        terms |= {
            "with_pair": (predicted_rx >= 0) & ~outage,
            "pair_top1": terms["top1"] & (predicted_rx == np.asarray(columns["genie_rx_beam"])),
            "served_samples": ~np.ma.getmaskarray(columns["serving_beam"]),
            "occasions": 1,
            "outages": outage,
            "with_power": ~outage,
            "genie_rsrp_dbm": np.where(outage, 0, columns["genie_rsrp_dbm"]),
            "csi_rs_measured": columns["beams_measured"] - columns["ssb_measured"],
            "ssb_measured": columns["ssb_measured"],
            "upkeep_measured": columns["upkeep_measured"],
        }
        xy_m = np.column_stack([columns["x_m"], columns["y_m"]])
        step_m = np.hypot(*(xy_m - self._last_xy_m[columns["ue"]]).T)
        self._last_xy_m[columns["ue"]] = xy_m
        terms |= {"steps": ~np.isnan(step_m), "step_m": np.nan_to_num(step_m)}
        if instant:
            terms |= {at_instant(name, instant): terms[name] for name in ("samples", *ACCURACIES)}
        # A slice adds several times faster than a list of all the UEs.
        ues = slice(None) if len(columns["ue"]) == len(self._last_xy_m) else columns["ue"]
        for name, values in terms.items():
            self._sums[name][ues] += values

    def columns(self) -> dict[str, np.ndarray]:
        """Counts and means for the `ues` table. A mean of nothing is NaN."""
        sums = self._sums
        # Once a predictor gives pairs, each of its samples without one is a miss.
        sums["pair_samples"] = sums["samples"] * sums["with_pair"].any()
        counted = [
            "samples",
            "served_samples",
            "pair_samples",
            "csi_rs_measured",
            "ssb_measured",
            "upkeep_measured",
            "occasions",
            "outages",
        ]
        over = {name: counted_by(name) for name in (*ACCURACIES, "no_prediction_share")}
        over |= {"pair_top1": "pair_samples", "genie_rsrp_dbm": "with_power"}
        for instant in range(1, self._instants + 1):
            counted.append(at_instant("samples", instant))
            over |= {at_instant(name, instant): at_instant(counted_by(name), instant) for name in ACCURACIES}
        with np.errstate(invalid="ignore"):
            means = {name: sums[name] / sums[count] for name, count in over.items()}
            means["travelled_m"] = sums["step_m"] / sums["steps"] * sums["occasions"]
        return means | {name: sums[name].astype(int) for name in counted}
