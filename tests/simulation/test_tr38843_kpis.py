"""The KPIs of TR 38.843 6.3.1, against their definitions worked out plainly."""

import numpy as np
import pytest
from helpers import DETECTING, Strongest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import nrsim
from nrsim.simulation.scoring import accuracy_terms, against_genie

TEMPORAL = {"measurement.skipped_occasions": 3, "measurement.measured_occasions": 2, "warmup_s": 0.1, "duration_s": 0.3}


class ScoresAreRsrp(Strongest):
    """So the `beams` table holds the RSRP that it predicted."""

    def predict(self, seen):
        rsrp_dbm = np.repeat(seen.rsrp_dbm, 4, axis=2) + np.tile([0, 0.3, 0.2, 0.1], 16)
        return nrsim.Prediction(rsrp_dbm, rsrp_dbm=rsrp_dbm)


def by_definition(rows):
    truth_dbm, scores = np.stack(rows.rsrp_dbm), np.stack(rows.scores)
    came = ~np.isnan(scores[:, 0])
    true_order, own_order = np.argsort(-truth_dbm, kind="stable"), np.argsort(-scores, kind="stable")
    error_db = np.take_along_axis(np.abs(scores - truth_dbm), own_order[:, :1], axis=1)[came]
    return {
        **{f"top{k}": np.mean(came & (own_order[:, :k] == true_order[:, :1]).any(axis=1)) for k in (1, 2, 4)},
        **{f"top1_of_{k}": np.mean(came & (true_order[:, :k] == own_order[:, :1]).any(axis=1)) for k in (2, 4)},
        "rsrp_error_db": error_db.mean(),
        "rsrp_predicted_share": came.mean(),
    }


@pytest.mark.parametrize(
    ("predictor", "changes"),
    [
        (ScoresAreRsrp, {}),
        (ScoresAreRsrp, {"signalling.profile": "rel19", "signalling.loss_rate": 0.3}),
        (ScoresAreRsrp, TEMPORAL),  # it predicts one instant, which is held for the other two
        ("exhaustive", {"signalling.profile": "rel19"}),
        ("exhaustive", {"signalling.profile": "rel19", "signalling.reports": "event"}),
        ("hierarchical", {}),
    ],
)
def test_the_summary_follows_from_the_full_beams(small, predictor, changes):
    scenario = small.override({"output.full_beams": True, "link.enabled": False} | changes)
    result = nrsim.run(scenario, predictor, drops=2)
    rows = result.beams.dropna(subset="gap_db")
    parts = [(result.summary, rows)]
    for instant in result.summary["by_instant"] or ():
        parts.append((instant, rows[(rows.time_s * 50).round() % 5 == 1 + instant["instant"]]))
    for figures, own in parts:
        expected = by_definition(own)
        assert {key: figures[key] for key in expected} == pytest.approx(expected, abs=1e-4)
    if "signalling.loss_rate" in changes:
        assert result.summary["rsrp_predicted_share"] == pytest.approx(1 - result.summary["no_prediction_share"])
        assert result.summary["rsrp_predicted_share"] < 0.9


def test_an_exact_sweep_has_no_rsrp_error_and_a_model_without_rsrp_has_none_at_all(small):
    scenario = small.override(DETECTING | {"link.enabled": False, "measurement.thermal_noise": False})
    exact = nrsim.run(scenario, "exhaustive").summary
    assert (exact["rsrp_error_db"], exact["top1_of_2"]) == (pytest.approx(0, abs=1e-4), 1)
    for predictor in (Strongest, "genie"):
        summary = nrsim.run(scenario, predictor).summary
        assert (summary["rsrp_error_db"], summary["rsrp_predicted_share"]) == (None, 0)


def test_ties_beams_without_power_and_missing_predictions():
    truth_dbm = np.array([[-80, -85, -85, -90, -95]] * 3 + [[-80, -300, -300, -300, -300]], float)
    scores = np.eye(5)[[2, 3, 0, 1]]
    scores[2] = np.nan
    scored = against_genie(truth_dbm, scores, np.ones(4, bool), np.array([-83, -np.inf, -80, -100]))
    terms = accuracy_terms(scored)
    assert scored["predicted_rank"].tolist() == [2, 4, 6, 5]
    assert terms["top1_of_2"].tolist() == [True, False, False, False]
    assert terms["top1_of_4"].tolist() == [True, True, False, False]
    assert scored["rsrp_error_db"] == pytest.approx([2, 66, np.nan, 56], nan_ok=True)


@given(arrays(float, (2, 5, 6), elements=st.integers(-90, -86)), arrays(bool, 5))
def test_the_accuracies_are_nested_and_no_lost_prediction_raises_one(levels, is_lost):
    truth_dbm, scores = levels
    scored = against_genie(truth_dbm, scores, np.ones(5, bool))
    terms = accuracy_terms(scored)
    lossy = accuracy_terms(against_genie(truth_dbm, np.where(is_lost[:, None], np.nan, scores), np.ones(5, bool)))
    assert ((scored["predicted_rank"] == 1) == terms["top1"]).all()
    for narrow, wide in (("top1", "top2"), ("top2", "top4"), ("top1", "top1_of_2"), ("top1_of_2", "top1_of_4")):
        assert (terms[narrow] <= terms[wide]).all()
        assert (lossy[wide] == terms[wide] & ~is_lost).all()
