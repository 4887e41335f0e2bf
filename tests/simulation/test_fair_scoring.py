"""Losing a message, measuring less often or dropping a UE improves no figure."""

import numpy as np
import pytest
from helpers import Strongest, WrongUntil
from hypothesis import given, settings
from hypothesis import strategies as st

import nrsim

HIGHER_IS_BETTER = ("top1", "top4", "within_1db", "served_within_1db")
LOWER_IS_BETTER = ("gap_db", "served_gap_db", "unserved_share")


@pytest.fixture(scope="module")
def real(small):
    changes = {"signalling.profile": "rel19", "link.enabled": False, "warmup_s": 0.2, "duration_s": 0.4}
    return small.override(changes)


def test_a_lost_report_is_a_miss_at_the_network(real):
    result = nrsim.run(
        real.override({"signalling.loss_rate": 0.3, "warmup_s": 0.4, "channel.los": "always"}), "sbp2_32_64"
    )
    sent = result.messages.query("kind == 'measurement_report'")
    reports = sent.assign(time_s=(sent.time_s // 0.02 * 0.02).round(6)).groupby(["time_s", "ue"]).lost.any()
    beams = result.beams.set_index(["time_s", "ue"])
    assert result.summary["samples"] == len(beams) == len(reports)
    assert (beams.predicted_beam.isna() == reports).all()
    assert (beams.gap_db[reports] >= 30).all()
    assert result.summary["no_prediction_share"] == pytest.approx(reports.mean())
    assert result.summary["within_1db"] == pytest.approx((beams.gap_db < 1).mean())
    assert nrsim.plot_gap.table(result).share.max() <= 1 - reports.mean() + 1e-9


@pytest.mark.parametrize("side", ["network", "ue"])
def test_a_ue_that_never_gets_a_beam_is_unserved_and_all_misses(real, side):
    result = nrsim.run(real.override({"signalling.loss_rate": 1, "inference.side": side}), "sbp2_32_64")
    summary = result.summary
    assert (summary["unserved_share"], summary["served_within_1db"], summary["top4"]) == (1, 0, 0)
    assert min(summary["gap_db"], summary["served_gap_db"]) >= 30
    assert nrsim.Comparison([result]).overview().loc["Time unserved"].tolist() == ["100.0%"]
    assert any("no working beam for 100%" in note for note in summary["notes"])


@pytest.mark.parametrize("recovery", [True, False])
def test_a_ue_out_of_coverage_is_unserved_whether_or_not_it_notices(real, recovery):
    def block(sim):
        yield sim.wait(seconds=0.3)
        sim.place_blocker(0, seconds=1, width_deg=360, loss_db=100)

    near = {"ue.positions_m": [[80, 40]] * 2, "recovery.enabled": recovery, "handover.enabled": False}
    ues = nrsim.run(real.override(near), "exhaustive", script=block).ues
    assert ues.unserved_share.tolist() == [0.75, 0]


def test_every_scheme_has_the_same_samples(real):
    class Seldom:
        def measure(self, occasion):
            return None if occasion.index % 5 else nrsim.Sweep(range(64))

        def choose(self, seen):
            return nrsim.Choice(seen.rsrp_dbm[:, -1])

    scenario = real.override({"ue.legacy_share": 0.25, "monitoring.enabled": True, "signalling.loss_rate": 0.1})
    results = nrsim.compare(scenario, ["exhaustive", "hierarchical", "adaptive", "bl_8_64", "genie", Seldom()])
    assert len({tuple(each.beams.gap_db.isna()) for each in results}) == 1
    assert {each.summary["samples"] for each in results} == {9 * 20}
    assert results[-1].summary["no_prediction_share"] >= 0.8


def test_a_stale_beam_shows(small):
    fast = small.override({"ue.speed_kmph": 60, "duration_s": 2, "warmup_s": 1, "link.enabled": False})
    fresh, stale = nrsim.compare(fast, ["exhaustive"], vary={"measurement.period_ms": [20, 1000]})
    assert fresh.summary["within_1db"] == stale.summary["within_1db"] == 1
    assert stale.summary["served_within_1db"] < fresh.summary["served_within_1db"] - 0.25
    assert "within_1db" not in stale.summary["ratios"]
    assert any("a truth of its own" in note for note in nrsim.Comparison([fresh, stale]).notes())


def test_the_served_figures_follow_no_setting_of_the_measurements(small):
    class Stubborn(Strongest):
        def predict(self, seen):
            return nrsim.Prediction(np.tile(np.arange(64) == 7, (len(seen.ue), 1, 1)))

    moving = small.override({"ue.speed_kmph": 30, "duration_s": 0.5, "link.enabled": False})
    vary = {"measurement.period_ms": [5, 20, 33, 700], "measurement.filter_samples": [1, 8]}
    first, *others = nrsim.compare(moving, [Stubborn()], vary=vary)
    for other in others:
        np.testing.assert_allclose(other.ues.served_gap_db, first.ues.served_gap_db)
        np.testing.assert_allclose(other.ues.served_within_1db, first.ues.served_within_1db)


def test_the_served_gap_of_a_motionless_ue_is_that_of_its_beam(small):
    still = small.override({"ue.speed_kmph": 0, "output.full_beams": True, "link.enabled": False})
    beams = nrsim.run(still, Strongest()).beams
    rsrp_dbm = np.stack(beams.rsrp_dbm)
    expected_db = rsrp_dbm.max(axis=1) - rsrp_dbm[np.arange(len(beams)), beams.serving_beam]
    np.testing.assert_allclose(beams.served_gap_db, expected_db, atol=1e-3)


def test_not_even_the_worst_predictor_gains_by_a_loss(real):
    exact = {"measurement.error_db": 0, "measurement.thermal_noise": False, "measurement.rx_beam": "best"}
    scenario = real.override(exact | {"signalling.quantised": False, "signalling.loss_by_snr": False})
    scenario = scenario.override({"handover.enabled": False, "recovery.enabled": False})
    whole, lossy = nrsim.compare(scenario, [WrongUntil()], vary={"signalling.loss_rate": [0, 0.5]})
    assert (lossy.beams.gap_db >= whole.beams.gap_db).all()


WORSE = {
    "signalling.loss_rate": st.sampled_from([(0, 0.3), (0.2, 0.6)]),
    "measurement.period_ms": st.sampled_from([(10, 80), (20, 160), (20, 320)]),
    "ue.tx_power_dbm": st.sampled_from([(23, -10), (5, -20)]),
}


@settings(max_examples=5)
@pytest.mark.parametrize("key", WORSE)
@given(
    data=st.data(),
    preset=st.sampled_from(["default", "tr38843"]),
    predictor=st.sampled_from(["exhaustive", "hierarchical", "bl_16_64", "sbp2_32_64", "spatial_16_64", "adaptive"]),
    side=st.sampled_from(["network", "ue"]),
    speed_kmph=st.sampled_from([3, 30, 90]),
    seed=st.integers(0, 1000),
)
def test_a_worse_network_improves_no_figure_beyond_its_noise(key, data, preset, predictor, side, speed_kmph, seed):
    changes = {"signalling.profile": "rel19", "inference.side": side, "ue.speed_kmph": speed_kmph}
    changes |= {"network.sites": 1, "network.ues_per_sector": 6, "link.enabled": False}
    scenario = nrsim.Scenario.load(preset).override(changes | {"warmup_s": 0.32, "duration_s": 0.64})
    better, worse = nrsim.compare(scenario, [predictor], vary={key: data.draw(WORSE[key])}, seed=seed)
    for name in HIGHER_IS_BETTER + LOWER_IS_BETTER:
        gains = (worse.ues[name] - better.ues[name]) * (1 if name in HIGHER_IS_BETTER else -1)
        assert gains.mean() <= 3 * gains.sem() + 1e-9, name


def test_evaluate_counts_lost_reports_as_the_loop_does(real, tmp_path):
    lossy = real.override({"signalling.loss_rate": 0.3, "warmup_s": 0.4})
    data = nrsim.collect(lossy, tmp_path, drops=1, samples="all", side="network", set_b="bl_16_64")
    lost = np.isnan(next(data.read("set_b_dbm"))["set_b_dbm"]).all(axis=2)
    [scored] = nrsim.evaluate(data, "bl_16_64")
    assert scored["samples"] == scored["baseline"]["samples"] == lost.size
    assert scored["no_prediction_share"] == pytest.approx(lost.mean())
    assert scored["gap_db"] > 30 * lost.mean() > 6


@pytest.mark.parametrize("name", ["snh_32_32", "tbp_32_32", "temporal_16_32"])
def test_evaluate_scores_every_temporal_predictor_on_the_loops_samples(name, tmp_path):
    changes = {"network.sites": 1, "measurement.skipped_occasions": 3, "ue.speed_kmph": 120, "link.enabled": False}
    scenario = nrsim.Scenario.load("paper-tbp").override(changes | {"warmup_s": 0.64, "duration_s": 1.28})
    [scored] = nrsim.evaluate(nrsim.collect(scenario, tmp_path, drops=1, samples="all"), name)
    looped = nrsim.run(scenario, name, training_drops=True).summary
    assert scored["samples"] == looped["samples"] < 30 * 2 * 3  # some windows end with a change of cell
    for own, theirs in zip(scored["by_instant"], looped["by_instant"], strict=True):
        assert own == pytest.approx(theirs)


@pytest.mark.parametrize("name", ["exhaustive", "hierarchical", "sbp2_16_64"])
def test_an_answer_that_the_end_of_the_drop_cuts_off_is_no_miss(small, name):
    slow = small.override({"signalling.report_delay_slots": 160, "inference.latency_ms": 20, "link.enabled": False})
    summary = nrsim.run(slow, name).summary
    assert (summary["no_prediction_share"], summary["samples"]) == (0, 12 * 7)


def test_evaluate_says_that_the_ues_view_holds_no_lost_reports(real, tmp_path):
    data = nrsim.collect(real, tmp_path, drops=1)
    notes = [" ".join(nrsim.evaluate(data, "bl_16_64", side=side)[0]["notes"]) for side in ("network", "ue")]
    assert ["no report were lost" in each for each in notes] == [True, False]
