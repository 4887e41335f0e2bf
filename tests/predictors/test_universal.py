"""`universal` on codebooks that it was not trained on, against closed forms and the strongest measured beam."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_tables
from hypothesis import given, settings
from hypothesis import strategies as st

import nrsim
from nrsim.predictors.universal.geometry import geometry_of
from nrsim.predictors.universal.set_b import ZENITH_CYCLES, staggered

FILE = Path(__file__).parents[2] / "models" / "universal.onnx"
IDEAL = {"signalling.profile": "ideal", "monitoring.enabled": False, "link.enabled": False, "handover.ideal": False}
SHORT = {"network.sites": 1, "network.ues_per_sector": 40, "warmup_s": 0.04, "duration_s": 0.08}
PAPER = nrsim.Scenario().override(IDEAL | SHORT)
LINE = {"gnb.rows": 1, "gnb.columns": 16, "gnb.beam_azimuths": 48, "gnb.beam_zeniths_deg": [90]}


def observed(model, rsrp_dbm, reported=None):
    ues = np.arange(len(rsrp_dbm))
    reported = np.ones(rsrp_dbm.shape, bool) if reported is None else reported
    return nrsim.Observation(rsrp_dbm, reported, np.array(model.spec.set_b), ues, 0 * ues, 0, np.random.default_rng(0))


def against_its_strongest_beam(scenario, predictor="universal"):
    spec = nrsim.load_predictor(predictor, scenario=scenario).spec
    baseline = f"strongest(set_b={spec.set_b}, set_b_codebook={spec.set_b_codebook})"
    return [each.summary for each in nrsim.compare(scenario, [predictor, baseline])]


def test_it_finds_one_path_between_the_beams_of_a_line_array():
    scenario = PAPER.override(LINE | {"gnb.element": "isotropic"})
    model = nrsim.load_predictor("universal(beams=24)", scenario=scenario)
    beams = np.sin(np.radians(np.linspace(-58.75, 58.75, 48)))
    paths = np.sin(np.radians(np.linspace(-50, 50, 101)))
    array_factor = np.exp(1j * np.pi * np.arange(16) * (paths[:, None, None] - beams[:, None])).mean(axis=2)
    true_dbm = 10 * np.log10(np.abs(array_factor) ** 2 + 1e-3) - 80
    prediction = model.predict(observed(model, true_dbm[:, None, model.spec.set_b]))
    picked = prediction.scores[:, 0].argmax(axis=1)
    assert np.mean(picked == true_dbm.argmax(axis=1)) > 0.9
    rows = np.arange(len(paths))
    assert np.abs(prediction.rsrp_dbm[rows, 0, picked] - true_dbm[rows, picked]).mean() < 0.5


@pytest.mark.parametrize(
    ("preset", "predictor", "least"),
    [
        ("default", "universal", 0.96),
        ("large-array", "universal(beams=32)", 0.88),
        ("default", "universal(set_b_codebook=ssb)", 0.6),
    ],
)
def test_it_is_far_better_than_the_strongest_measured_beam(preset, predictor, least):
    own, strongest = against_its_strongest_beam(nrsim.Scenario.load(preset).override(IDEAL | SHORT), predictor)
    assert own["within_1db"] > max(least, strongest["within_1db"] + 0.1)


@pytest.mark.parametrize("side", ["network", "ue"])
def test_it_copes_with_errors_and_partial_reports(side):
    scenario = nrsim.Scenario().override(SHORT | {"link.enabled": False, "warmup_s": 0.2, "inference.side": side})
    own, strongest = against_its_strongest_beam(scenario)
    assert own["within_1db"] > strongest["within_1db"] + 0.05


def test_a_history_of_changing_sets_adds_up():
    halves = [list(range(0, 48, 4)), list(range(2, 48, 4))]
    in_turn = f"universal(set_b=range(0, 48, 2), set_b_patterns={halves}, history=2)"
    both, one = nrsim.compare(PAPER.override(LINE), [in_turn, "universal(set_b=range(0, 48, 4))"])
    assert both.summary["csi_rs_per_cell_s"] == one.summary["csi_rs_per_cell_s"]
    assert both.summary["gap_db"] < 0.8 * one.summary["gap_db"]


def test_it_predicts_skipped_occasions():
    changes = {"network.sites": 1, "link.enabled": False, "measurement.skipped_occasions": 2, "duration_s": 1.12}
    own, held = against_its_strongest_beam(nrsim.Scenario.load("paper-tbp").override(changes))
    assert len(own["by_instant"]) == 2
    assert own["within_1db"] > held["within_1db"]


def test_it_needs_no_training_for_measured_sweeps(reference):
    power = reference / "deepsense" / "scenario1_unit1_pwr_60ghz_1-2422.npy"
    scenario = nrsim.Scenario().override({"trace.file": power, "trace.unit": "linear"})
    own, strongest = against_its_strongest_beam(scenario)
    assert own["gap_db"] < 0.9 * strongest["gap_db"]


@settings(max_examples=12)
@given(st.integers(1, 12), st.integers(1, 40), st.integers(1, 4), st.floats(-30, 30), st.integers(0, 99))
def test_any_sizes_give_probabilities_that_no_change_of_power_moves(columns, azimuths, history, shift_db, seed):
    scenario = PAPER.override(LINE | {"gnb.columns": columns, "gnb.beam_azimuths": azimuths, "gnb.ssb_azimuths": 1})
    model = nrsim.load_predictor("universal", scenario=scenario, set_b=range(0, azimuths, 3), history=history)
    rng = np.random.default_rng(seed)
    rsrp_dbm = rng.integers(-110, -80, (9, history, len(model.spec.set_b))).astype(float)
    reported = rng.random(rsrp_dbm.shape) < 0.7
    reported[:, -1, 0] = True
    first, shifted = (model.predict(observed(model, rsrp_dbm + each, reported)) for each in (0, round(shift_db)))
    assert first.probability.shape == (9, 1, azimuths)
    assert first.probability.sum(axis=2) == pytest.approx(1, abs=1e-4)
    assert shifted.probability == pytest.approx(first.probability, abs=1e-4)
    assert shifted.rsrp_dbm == pytest.approx(first.rsrp_dbm + round(shift_db), abs=1e-3)


@given(st.integers(1, 64), st.sampled_from(ZENITH_CYCLES))
def test_a_staggered_set_has_as_many_beams_as_asked(beams, cycle):
    assert len(set(staggered(geometry_of(PAPER), beams, cycle))) == beams


def test_each_beam_points_where_it_is_steered():
    gains = geometry_of(PAPER.override(LINE | {"gnb.element": "isotropic"})).gains[:48, 0]
    found = np.linspace(-0.97, 0.97, gains.shape[1])[gains.argmax(axis=1)]
    assert found == pytest.approx(np.sin(np.radians(np.linspace(-58.75, 58.75, 48))), abs=0.025)


def test_a_copy_of_its_file_runs_alike_on_workers_and_takes_a_set_b(tmp_path):
    copy = shutil.copy(FILE, tmp_path / "mine.onnx")
    own = nrsim.run(PAPER, "universal", set_b=range(0, 32, 2), drops=2)
    theirs = nrsim.run(PAPER, copy, set_b=range(0, 32, 2), drops=2, workers=2)
    assert own.beams.predicted_beam.equals(theirs.beams.predicted_beam)
    assert own.manifest["model"]["set_b"] == 16
    assert own.manifest["model"]["bytes"] == FILE.stat().st_size < 2e6


def test_a_stopped_run_goes_on(tmp_path):
    nrsim.run(PAPER, "universal", out=tmp_path)
    assert_same_tables(nrsim.run(PAPER, "universal", drops=2, out=tmp_path), nrsim.run(PAPER, "universal", drops=2))


def test_settings_that_only_it_reads_are_not_said_to_have_no_effect():
    placed = {"network.sites": 1, "ue.positions_m": [[90, 0]], "network.isd_m": 150, "duration_s": 0.04}
    scenario = nrsim.Scenario().override(placed)
    for predictor, is_noted in (("universal", False), ("exhaustive", True)):
        assert ("network.isd_m" in " ".join(nrsim.run(scenario, predictor).summary["notes"])) == is_noted


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("beams=0", "from 1 to 64"),
        ("beams=65", "from 1 to 64"),
        ("beams=2.5", "whole number"),
        ("beams=8, set_b=[0, 1]", "either that or a Set B"),
        ("set_b=[64]", "0 to 63"),
        ("set_b=[16], set_b_codebook=ssb", "16 SSB beams"),
        ("set_b_codebook=own", "'set_a' or 'ssb'"),
        ("set_b_patterns=[[0], [1]]", "give set_b too"),
        ("history=0", "history must be"),
    ],
)
def test_bad_arguments_are_refused_by_their_cause(arguments, cause):
    with pytest.raises(nrsim.NrsimError, match=cause):
        nrsim.run(PAPER, f"universal({arguments})")
