"""Cycles of measured and skipped occasions."""

import numpy as np
import pandas as pd
import pytest

import nrsim


@pytest.fixture(scope="module")
def cyclic():
    changes = {"network.sites": 1, "network.ues_per_sector": 3, "duration_s": 1.44, "link.enabled": False}
    return nrsim.Scenario.load("paper-tbp").override(changes | {"handover.ideal": False, "link.tdd_pattern": "D"})


class Counts:
    """Predicts beam 20 for the first occasion ahead, 21 for the second, and so on."""

    def __init__(self, horizon=1):
        self.spec = nrsim.PredictorSpec(32, range(8), history=5, horizon=horizon)

    def predict(self, seen):
        assert seen.reported.all()
        return nrsim.Prediction(np.tile(np.eye(32)[20 : 20 + self.spec.horizon], (len(seen.ue), 1, 1)))


@pytest.mark.parametrize(
    ("name", "mor"), [("snh_8_32", 0.792), ("snh_16_32", 0.583), ("snh_32_32", 0.167), ("exhaustive", 0)]
)
def test_overhead_is_the_papers_and_all_are_scored_on_the_skipped_occasions(cyclic, name, mor):
    result = nrsim.run(cyclic, name)
    assert [result.summary[key] for key in ("mor", "mor_ue", "mor_cell")] == pytest.approx([mor] * 3, abs=5e-4)
    assert result.beams.dropna().time_s.unique().tolist() == [0.88, 1.36, 1.84]
    assert "configuration" not in set(result.messages.kind)


def test_sample_and_hold_serves_what_was_best_last(cyclic):
    table = nrsim.run(cyclic, "snh_32_32").beams.pivot(index="time_s", columns="ue")
    genie, serving, skipped = table.genie_beam.to_numpy(), table.serving_beam.to_numpy(), np.arange(18) % 6 == 5
    assert (serving[~skipped] == genie[~skipped]).all()
    assert (serving[skipped] == genie[4::6]).all()
    assert (table.beams_measured.to_numpy()[skipped] == 0).all()


@pytest.mark.parametrize(("horizon", "served"), [(4, [20, 21, 22]), (2, [20, 21, 21])])
def test_predictions_are_served_on_the_skipped_occasions_on_either_side(cyclic, horizon, served):
    scenario = cyclic.override({"measurement.skipped_occasions": 3, "warmup_s": 0.64, "duration_s": 1.28})
    network, ue = (
        nrsim.run(scenario.override({"inference.side": side}), Counts(horizon)) for side in ("network", "ue")
    )
    pd.testing.assert_frame_equal(network.beams, ue.beams)
    serving = network.beams[network.beams.ue == 0].serving_beam.to_numpy().reshape(2, 8)
    assert (serving[:, :5] < 8).all()
    assert serving[:, 5:].tolist() == [served] * 2
    assert network.beams[network.beams.ue == 0].predicted_beam.dropna().tolist() == served * 2
    assert any("was held" in note for note in network.summary["notes"]) == (horizon < 3)


def test_a_prediction_is_in_use_as_its_occasion_starts(cyclic):
    sim = nrsim.Simulation(cyclic.override({"signalling.tci_delay_slots": 30}), Counts())
    sim.step(0.4)
    assert sim.ues[0].serving_beam < 8
    sim.step(1 / 8000)
    assert sim.ues[0].serving_beam == 20


@pytest.mark.parametrize("side", ["network", "ue"])
def test_monitoring_judges_the_prediction_and_not_the_measured_occasions(cyclic, side):
    class Opposite:
        spec = nrsim.PredictorSpec(32, range(32))

        def predict(self, seen):
            return nrsim.Prediction(-seen.rsrp_dbm)

    result = nrsim.run(cyclic.override({"monitoring.enabled": True, "inference.side": side}), Opposite())
    assert result.modes[result.modes.fallback].start_s.tolist() == [0.96] * 9  # after misses at 0.4 and 0.88 s
    late = result.beams[result.beams.time_s >= 1.44]
    assert (late.serving_beam == late.genie_beam).all()


@pytest.mark.parametrize("name", ["snh_32_32", "tbp_32_32", "temporal_32_32"])
def test_every_predicted_instant_is_scored_and_reported(cyclic, name):
    scenario = cyclic.override({"measurement.skipped_occasions": 4, "warmup_s": 0.72, "network.ues_per_sector": 10})
    result = nrsim.run(scenario, name)
    scored = result.beams.dropna(subset="gap_db")
    instant = (scored.time_s / 0.08).round().astype(int) % 9 - 4
    hits = scored.predicted_beam == scored.genie_beam
    assert result.summary["samples"] == 30 * 2 * 4
    assert result.summary["top1"] == pytest.approx(hits.mean())
    by_instant = pd.DataFrame(result.summary["by_instant"])
    assert by_instant[["instant", "ahead_ms", "samples"]].to_numpy().tolist() == [[n, 80 * n, 60] for n in (1, 2, 3, 4)]
    assert by_instant.top1.tolist() == pytest.approx(hits.groupby(instant).mean().tolist())
    assert by_instant.gap_db.tolist() == pytest.approx(scored.gap_db.groupby(instant).mean().tolist())
    assert by_instant.gap_db[3] > by_instant.gap_db[0]


def test_a_scheme_that_rests_is_scored_on_the_choice_that_it_holds(cyclic):
    class Resting:
        def measure(self, occasion):
            return nrsim.Sweep(range(32), skips=True)

        def choose(self, seen):
            return nrsim.Choice(seen.rsrp_dbm[:, -1])

    own, built_in = nrsim.compare(cyclic.override({"measurement.skipped_occasions": 3}), [Resting(), "snh_32_32"])
    for mine, theirs in zip(own.summary["by_instant"], built_in.summary["by_instant"], strict=True):
        assert mine == theirs | {"rsrp_error_db": None, "rsrp_predicted_share": 0}  # it gives no RSRP
    assert own.summary["no_prediction_share"] == 0


@pytest.mark.parametrize(("duration_s", "whole_s"), [(0.1, 0.48), (2, 2.4), (4.8, 4.8)])
def test_a_drop_lasts_whole_cycles_so_that_its_overhead_is_that_of_a_long_one(cyclic, duration_s, whole_s):
    scenario = cyclic.override({"duration_s": duration_s, "warmup_s": 0.2})
    assert scenario.duration_s == whole_s
    assert nrsim.run(scenario, "snh_32_32").summary["mor_ue"] == pytest.approx(1 / 6)
    assert scenario.override({"measurement.skipped_occasions": 0}).duration_s == duration_s
