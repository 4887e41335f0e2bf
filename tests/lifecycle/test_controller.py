"""The ladder, cells, applicability, legacy UEs, online learning and `adaptive`."""

import ast
import inspect

import numpy as np
import pytest
from helpers import SET_B, Strongest, WrongUntil, assert_same_tables
from hypothesis import given
from hypothesis import strategies as st

import nrsim
from nrsim.lifecycle.ladder import LadderController
from nrsim.schemes import adaptive

LADDER = ("a", "b", "c", "legacy")
NAN = np.nan


@pytest.fixture(scope="module")
def monitored(small):
    changes = {"monitoring.enabled": True, "warmup_s": 0, "duration_s": 0.8, "ue.speed_kmph": 0, "link.enabled": False}
    return small.override(changes)


def decide(controller, scheme, values, time_s=0.0, in_doubt=False, scenario=nrsim.Scenario()):  # noqa: B008
    one, values = np.zeros(1, int), np.array([values], float)
    doubts, unknown = np.full(values.shape, in_doubt), np.full(values.shape, NAN)
    kpis = nrsim.Kpis(one, one, LADDER, np.array([scheme]), values, doubts, *[unknown] * 4, time_s, scenario, None)
    decision = controller.decide(kpis)
    return decision.scheme[0], decision.recheck[0]


@pytest.mark.parametrize(
    ("scheme", "values", "chosen"),
    [
        ("a", [0, NAN, NAN], "b"),
        ("a", [1 / 3, NAN, NAN], "a"),
        ("a", [NAN, NAN, NAN], "a"),
        ("b", [2 / 3, 1, NAN], "b"),
        ("c", [0, 0, 0], "legacy"),
        ("legacy", [0, 1, 1], "b"),
        ("c", [1, 1, 0], "a"),
    ],
)
def test_thresholds_and_hysteresis(scheme, values, chosen):
    assert decide(LadderController(), scheme, values)[0] == chosen


@given(st.lists(st.tuples(st.floats(0.001, 0.3), st.tuples(*[st.sampled_from([0, 0.5, 1, NAN])] * 3)), max_size=40))
def test_no_return_comes_within_the_hold_time_and_rechecks_end(checks):
    controller, scheme, time_s, switched_s, rechecks = LadderController(), "a", 0, -1, 0
    for wait_s, values in checks:
        time_s += wait_s
        chosen, recheck = decide(controller, scheme, values, time_s, in_doubt=True)
        step = LADDER.index(chosen) - LADDER.index(scheme)
        assert step <= 1
        assert step >= 0 or time_s - switched_s > 0.2 - 1e-6
        rechecks = (rechecks * (step == 0) + 1) * recheck
        assert rechecks <= 3
        scheme, switched_s = chosen, time_s if step else switched_s


def test_each_ue_settles_on_the_first_rung_that_is_good_enough(monitored):
    ladder = ["bl_8_64", "bl_16_64", "bl_32_64"]
    scenario = monitored.override({"monitoring.ladder": ladder, "network.ues_per_sector": 12})
    alone = [nrsim.run(scenario.override({"monitoring.enabled": False}), name).ues.gap_db for name in ladder]
    expected = np.array([*ladder, "exhaustive"])[np.argmax([*(gap_db <= 1 for gap_db in alone), [True] * 36], axis=0)]
    result = nrsim.run(scenario, "bl_8_64")
    last = result.modes.groupby("ue").last()
    assert last.scheme.tolist() == expected.tolist()
    assert len(set(expected)) == 4
    assert last.fallback.tolist() == (expected == "exhaustive").tolist()


def test_a_switch_waits_for_its_message(monitored):
    scenario = monitored.override({"signalling.profile": "rel19", "signalling.config_delay_slots": 120})
    result = nrsim.run(scenario.override({"signalling.loss_by_snr": False}), WrongUntil())
    sent = result.messages.query("kind == 'configuration'").groupby("ue").last()
    assert result.modes[result.modes.fallback].start_s.tolist() == sent.arrival_s.tolist()
    assert (sent.arrival_s - sent.time_s).min() >= 0.015 - 1e-9


def test_a_whole_cell_follows_the_mean_of_its_ues(monitored):
    class WrongInCellZeroButForOneUe(WrongUntil):
        def predict(self, seen):
            wrong = (seen.cell == 0) & (seen.ue != seen.ue[seen.cell == 0][0]) | (seen.ue == seen.ue[seen.cell == 1][0])
            return nrsim.Prediction(seen.rsrp_dbm * np.where(wrong & (seen.time_s < 0.3), -1, 1)[:, None, None])

    scenario = monitored.override({"monitoring.scope": "cell", "network.ues_per_sector": 10})
    result = nrsim.run(scenario, WrongInCellZeroButForOneUe())
    off = result.modes[result.modes.fallback]
    assert off.ue.tolist() == result.ues.query("cell == 0").ue.tolist()
    assert set(zip(off.start_s, off.end_s, strict=True)) == {(0.1, 0.5)}


class Particular(Strongest):
    spec = nrsim.PredictorSpec(64, SET_B, codebook_id=["another", nrsim.Scenario().gnb.codebook_id])


@pytest.mark.parametrize("loss_rate", [0, 0.2])
def test_a_ues_model_does_not_start_on_a_codebook_that_it_does_not_know(monitored, loss_rate):
    changes = {"inference.side": "ue", "gnb.columns": 6, "signalling.profile": "rel19", "monitoring.margin_db": 100}
    scenario = monitored.override(changes | {"signalling.loss_rate": loss_rate})
    result = nrsim.run(scenario, Particular())
    assert (result.summary["no_prediction_share"], result.summary["top4"]) == (1, 0)
    assert "prediction_report" not in set(result.messages.kind)
    assert result.beams.query("time_s > 0.6").beams_measured.min() >= 64
    anywhere = nrsim.run(scenario.override({"monitoring.applicability": False}), Particular())
    assert anywhere.beams.predicted_beam.count() > 300


def test_it_stops_when_the_codebook_changes_and_returns_when_it_is_known_again(monitored):
    events = [{"at_s": 0.1, "gnb": {"columns": 6}, "cells": [0]}, {"at_s": 0.3, "gnb": {"columns": 8}}]
    scenario = monitored.override({"inference.side": "ue", "monitoring.margin_db": 100, "events": events})
    result = nrsim.run(scenario, Particular())
    off = result.modes[result.modes.fallback]
    assert off.ue.tolist() == result.ues.query("cell == 0").ue.tolist()
    assert set(zip(off.start_s, off.end_s, strict=True)) == {(0.12, 0.5)}
    assert result.beams.query("cell == 0 and 0.11 < time_s < 0.31").predicted_beam.isna().all()


@pytest.mark.parametrize("enabled", [True, False])
def test_ml_and_legacy_ues_share_a_cell(monitored, enabled):
    changes = {"ue.legacy_share": 0.25, "monitoring.enabled": enabled, "monitoring.margin_db": 100}
    result = nrsim.run(monitored.override(changes), Strongest())
    ues = result.ues
    legacy = ues[ues.legacy]
    assert (len(legacy), set(legacy.csi_rs_measured), set(legacy.samples)) == (3, {40 * 64}, {0})
    assert set(ues[~ues.legacy].csi_rs_measured) == {40 * 16 + enabled * 2 * 48}
    assert (result.summary["fallback_share"], result.summary["mor"]) == (0, 0.75)
    assert ((result.cells.csi_rs_sent == 40 * 64) == result.cells.cell.isin(legacy.cell)).all()


@pytest.mark.parametrize("legacy_share", [0, 0.5])
def test_a_legacy_scheme_pays_nothing_for_monitoring(small, legacy_share):
    scenario = small.override({"signalling.profile": "rel19", "ue.legacy_share": legacy_share, "duration_s": 0.5})
    off, on = nrsim.compare(scenario, ["hierarchical"], vary={"monitoring.enabled": [False, True]})
    assert_same_tables(off, on)
    asked = nrsim.run(on.scenario.override({"monitoring.ladder": ["spatial_16_64"]}), "hierarchical")
    assert "monitoring_request" in set(asked.messages.kind)


@pytest.mark.parametrize(("duration_s", "noted"), [(0.2, True), (0.4, False), (0.6, True)])
def test_a_run_of_broken_monitoring_periods_says_so(monitored, duration_s, noted):
    notes = nrsim.run(monitored.override({"duration_s": duration_s}), Strongest()).summary["notes"]
    assert any("monitoring periods" in note for note in notes) == noted


def test_a_model_that_is_the_fallback_runs_at_the_network(monitored):
    changes = {"inference.side": "ue", "ue.legacy_share": 1, "monitoring.fallback": "spatial_32_64"}
    kinds = set(nrsim.run(monitored.override(changes), Strongest()).messages.kind)
    assert kinds & {"measurement_report", "prediction_report"} == {"measurement_report"}


@pytest.mark.parametrize("skipped", [0, 1], ids=["spatial", "temporal"])
@pytest.mark.parametrize("side", ["network", "ue"])
def test_a_learner_is_given_each_sweep_with_what_it_had_been_shown(monitored, side, skipped):
    lessons = []

    class Learner(Strongest):
        def update(self, seen, measured_dbm):
            lessons.append((seen, measured_dbm))

    changes = {"inference.side": side, "measurement.skipped_occasions": skipped, "monitoring.margin_db": 100}
    scenario = monitored.override(changes | {"monitoring.beams": list(range(48)), "output.full_beams": True})
    truth = np.stack(nrsim.run(scenario, Learner()).beams.rsrp_dbm)[:12]
    assert [seen.time_s for seen, _ in lessons] == pytest.approx(
        [0.08, 0.44, 0.8] if skipped else [0, 0.4][len(lessons) < 2 :]
    )
    for seen, measured_dbm in lessons:
        assert seen.ue.tolist() == list(range(12))
        np.testing.assert_allclose(seen.rsrp_dbm[:, 0], truth[:, SET_B], atol=1e-3)
        np.testing.assert_allclose(measured_dbm[:, :48], truth[:, :48], atol=1e-3)
        assert np.isnan(measured_dbm[:, 48:]).mean() > 0.9


def test_adaptive_is_written_on_the_public_contracts():
    imports = [node for node in ast.walk(ast.parse(inspect.getsource(adaptive))) if isinstance(node, ast.ImportFrom)]
    assert {alias.name for node in imports for alias in node.names} <= set(nrsim.__all__)


def test_adaptive_measures_more_where_the_link_is_weak_and_serves_better_than_its_model(small):
    scenario = small.override({"network.ues_per_sector": 30, "link.enabled": False})
    model, scheme, weak = (
        nrsim.run(scenario.override({"gnb.tx_power_dbm": power}), name).summary
        for name, power in (("spatial_8_64", 40), ("adaptive", 40), ("adaptive", 20))
    )
    assert scheme["served_gap_db"] < 0.9 * model["served_gap_db"]
    assert 0.875 == model["mor_ue"] > scheme["mor_ue"] > weak["mor_ue"] > 0.8
    assert scheme["measurements_per_ue_s"] == pytest.approx(50 * 64 * (1 - scheme["mor_ue"]))  # and no SSB
