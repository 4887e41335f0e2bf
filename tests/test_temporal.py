"""Cycles of measured and skipped occasions."""

import numpy as np
import pandas as pd
import pytest

import nrsim


@pytest.fixture(scope="module")
def cyclic():
    changes = {"network.sites": 1, "network.ues_per_sector": 3, "duration_s": 1.44, "link.enabled": False}
    return nrsim.Scenario.load("paper-tbp").override(changes)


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
    assert set(network.beams.predicted_beam.dropna()) == {20}
    assert len(network.summary["notes"]) == (horizon < 3)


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
    assert (result.beams[result.beams.time_s >= 1.44].served_within_1db >= 1 - 2 / 640).all()
