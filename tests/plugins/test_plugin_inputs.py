"""What a plugin can ask for beyond a fixed Set B: a reset, assistance, changing sets, own weights and beam pairs."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from helpers import DETECTING, SET_B
from hypothesis import given
from hypothesis import strategies as st

import nrsim
from nrsim.antenna.codebook import gnb_codebook
from nrsim.nr.configuration import Sweep
from nrsim.ran.history import Histories
from nrsim.scenario.procedures import MeasurementSettings
from nrsim.schemes.adaptive import Adaptive

PATTERNS = [range(first, 64, 4) for first in range(4)]
sides = pytest.mark.parametrize("side", ["network", "ue"])
profiles = pytest.mark.parametrize("profile", ["ideal", "rel19"])


class Noting:
    """Picks the strongest beam or pair in its history, and keeps what it is shown."""

    def __init__(self, set_b=SET_B, **spec):
        self.spec, self.seen = nrsim.PredictorSpec(64, set_b, **spec), []

    def __deepcopy__(self, _):
        return self

    def predict(self, seen):
        self.seen.append(seen)
        shown = (seen.pair_rsrp_dbm if self.spec.rx_beams else seen.rsrp_dbm).max(axis=1)
        scores = np.full((len(seen.ue), self.spec.horizon, 64, *shown.shape[2:]), -np.inf)
        scores[:, :, seen.beams] = shown[:, None]
        return nrsim.Prediction(scores)


@pytest.fixture(scope="module")
def quick(small):
    changes = {"link.enabled": False, "warmup_s": 0, "output.full_beams": True, "measurement.filter_samples": 1}
    return small.override(changes)


def truth_dbm(result, seen):
    """[ue, Set A], at the time of an observation."""
    return np.stack(result.beams[np.isclose(result.beams.time_s, seen.time_s)].rsrp_dbm)[seen.ue]


def bits(result, kind):
    return result.messages[result.messages.kind == kind].bits


@sides
def test_a_reset_comes_between_a_ues_last_sight_in_one_cell_and_its_first_in_the_next(quick, side):
    class Stateful(Noting):
        def __init__(self):
            super().__init__()
            self.cells, self.resets = {}, 0

        def reset(self, ues):
            self.resets += len(ues)
            self.cells = {ue: cell for ue, cell in self.cells.items() if ue not in ues}

        def predict(self, seen):
            for ue, cell in zip(seen.ue, seen.cell, strict=True):
                assert self.cells.setdefault(ue, cell) == cell
            return super().predict(seen)

    eager = {"handover.hysteresis_db": 0, "handover.time_to_trigger_ms": 0, "measurement.error_db": 20}
    eager |= {"handover.filter_coefficient": 0}
    scenario = quick.override({"signalling.profile": "rel19", "inference.side": side, "duration_s": 0.6} | eager)
    plugin = Stateful()
    handovers = nrsim.run(scenario, plugin).summary["handovers"]
    assert plugin.resets >= handovers > 3  # some are still on their way at the end
    Adaptive(plugin).reset(np.array(list(plugin.cells)))
    assert not plugin.cells


@sides
@profiles
def test_assistance_is_measured_and_paid_for(quick, profile, side):
    scenario = quick.override({"signalling.profile": profile, "inference.side": side, "ue.speed_kmph": 50} | DETECTING)
    plain, helped, true_m = Noting(), Noting(assistance=["position", "speed", "rx_beam"]), {}

    def watch(sim):
        while True:
            true_m[round(sim.time_s, 3)] = sim.positions_m
            yield sim.wait(seconds=0.02)

    before, after = nrsim.run(scenario, plain), nrsim.run(scenario, helped, script=watch)
    assert all(seen.position_m is seen.speed_mps is seen.rx_beam is seen.pair_rsrp_dbm is None for seen in plain.seen)
    np.testing.assert_array_equal(plain.seen[0].rsrp_dbm, helped.seen[0].rsrp_dbm)
    errors_m = np.vstack([seen.position_m - true_m[round(seen.time_s, 3)][seen.ue] for seen in helped.seen])
    assert errors_m.std() == pytest.approx(float(profile == "rel19"), rel=0.2, abs=1e-6)
    coded = (profile, side) == ("rel19", "network")
    np.testing.assert_allclose(helped.seen[-1].speed_mps, 13.9 if coded else 50 / 3.6, rtol=1e-5)
    assert np.allclose(helped.seen[-1].position_m, helped.seen[-1].position_m.round(1), rtol=0, atol=1e-6) == coded
    extra = after.summary["ul_bits_per_ue_s"] - before.summary["ul_bits_per_ue_s"]
    assert extra == pytest.approx((40 + 11 + 3) * 50 * (side == "network"), rel=0.05)


def test_the_rx_beam_is_that_of_the_strongest_beam(quick):
    plugin = Noting(range(64), assistance=["rx_beam"])
    result = nrsim.run(quick, plugin)
    assert np.concatenate([seen.rx_beam for seen in plugin.seen]).tolist() == result.beams.genie_rx_beam.tolist()
    assert plugin.seen[0].position_m is None


@sides
@profiles
def test_patterns_take_turns_on_one_configuration(quick, profile, side):
    plugin = Noting(range(64), set_b_patterns=PATTERNS, history=4)
    sim = nrsim.Simulation(quick.override({"signalling.profile": profile, "inference.side": side} | DETECTING), plugin)
    sent = []
    sim.subscribe(lambda message: message.kind == "configuration" and sent.append(message))
    result = sim.run()
    assert {(each.occasion, each.bits) for each in sent} == {(0, 4 * 32 + 64 * 8)}
    for seen in plugin.seen:
        assert seen.beams[:16].tolist() == list(PATTERNS[quick.occasion_at(seen.time_s) % 4])
    assert np.median(plugin.seen[-1].reported.sum(axis=1), axis=0).tolist() == [1] * 64  # a report may be lost
    assert (result.summary["mor"], result.summary["mor_ue"], result.summary["mor_cell"]) == (None, 0.75, 0.75)


def test_patterns_skip_no_turn_at_skipped_occasions(quick):
    plugin = Noting(range(64), set_b_patterns=PATTERNS[:2])
    nrsim.run(quick.override({"measurement.measured_occasions": 1, "measurement.skipped_occasions": 1}), plugin)
    assert [seen.beams[0] for seen in plugin.seen] == [0, 1, 0, 1, 0]


class Random(Noting):
    def choose_set_b(self, occasion):
        return [occasion.rng.permutation(64)[:8] for _ in occasion.ue]


@sides
def test_a_chosen_set_b_is_measured_remembered_and_configured(quick, side):
    plugin = Random(range(64), history=2)
    result = nrsim.run(quick.override({"inference.side": side}), plugin)
    for seen in plugin.seen[12:]:
        assert (seen.reported.sum(axis=2) == 8).all()
        assert seen.reported[:, -1, :8].all()
        for place, time_s in enumerate((seen.time_s - 0.02, seen.time_s)):
            true_dbm = np.stack(result.beams[np.isclose(result.beams.time_s, time_s)].rsrp_dbm)[seen.ue][:, seen.beams]
            np.testing.assert_allclose(seen.rsrp_dbm[:, place], np.where(seen.reported[:, place], true_dbm, -156))
    assert bits(result, "configuration").tolist() == [32 + 8 * 8] * 120
    assert (result.summary["mor"], result.summary["mor_ue"]) == (None, 1 - 8 / 64)
    assert result.summary["mor_cell"] < 0.8


def test_a_cell_stops_sending_sets_that_a_ue_has_left(quick):
    changes = {"signalling.profile": "rel19", "measurement.period_ms": 10, "duration_s": 0.4}
    result = nrsim.run(quick.override(changes | {"network.ues_per_sector": 1}), Random(range(64)))
    assert result.summary["mor_cell"] > 0.5


@given(st.lists(st.none() | st.lists(st.integers(0, 5), min_size=1, unique=True), max_size=8), st.integers(1, 4))
def test_a_history_holds_what_was_measured_when(sets, length):
    histories = Histories(MeasurementSettings())
    for now, chosen in ((now, chosen) for now, chosen in enumerate(sets) if chosen):
        newest = -(10.0 * now + np.array(chosen))[None, :, None]
        beams, values, reported = histories.add(
            [0], [0], "s", Sweep(chosen, history=length, keeps_history=True), now, newest
        )
        places, columns = np.nonzero(reported[0, ..., 0])
        found = {(now + 1 - length + p, beams[c]): values[0, p, c, 0] for p, c in zip(places, columns, strict=True)}
        recent = range(max(0, now + 1 - length), now + 1)
        assert found == {(at, beam): -10 * at - beam for at in recent for beam in sets[at] or ()}


@sides
def test_own_weights_equal_to_beams_of_set_a_give_their_rsrp(quick, side):
    scenario = quick.override({"inference.side": side, "measurement.filter_samples": 3})
    weights = 3j * gnb_codebook(scenario.gnb).weights[[40, 3, 17, 9]]
    plugin = Noting([2, 0, 1], set_b_codebook="own", set_b_weights=weights)
    result = nrsim.run(scenario, plugin)
    assert len(plugin.seen) == 10
    for seen in plugin.seen:
        np.testing.assert_allclose(seen.rsrp_dbm[:, 0], truth_dbm(result, seen)[:, [17, 40, 3]], atol=0.02)
    assert [result.summary[key] for key in ("mor", "mor_ue", "mor_cell")] == [1 - 3 / 64] * 3


@sides
def test_own_weights_are_sent_beside_monitoring_and_fallback(quick, side):
    weights = np.random.default_rng(0).standard_normal((8, quick.gnb.rows * quick.gnb.columns, 2))
    plugin = Noting(range(8), set_b_codebook="own", set_b_weights=weights)
    assert nrsim.PredictorSpec(**json.loads(json.dumps(asdict(plugin.spec)))) == plugin.spec
    changes = {"signalling.profile": "rel19", "inference.side": side, "monitoring.enabled": True}
    result = nrsim.run(quick.override(changes | {"monitoring.period_ms": 40, "duration_s": 0.4}), plugin)
    assert result.summary["fallback_share"] > 0.2
    assert set(result.messages.query("kind == 'csi_rs'").resources) == {8, 72}
    assert set(result.beams.beams_measured - result.beams.ssb_measured) == {8, 72}


@sides
def test_the_strongest_of_all_pairs_is_the_genies(quick, side):
    plugin = Noting(range(64), per_rx_beam=True, rx_beams=8)
    result = nrsim.run(quick.override({"inference.side": side, "measurement.filter_samples": 3}), plugin)
    assert (result.summary["pair_top1"], result.summary["mor_ue"], result.summary["mor_cell"]) == (1, -7, -7)
    np.testing.assert_allclose(plugin.seen[-1].rsrp_dbm[:, 0], truth_dbm(result, plugin.seen[-1]), atol=1e-4)
    assert bits(result, "rx_beam_indication").tolist() == [6 + 4] * 120 * (side == "network")
    assert bits(result, "measurement_report").sum() >= 4 * 512 * 120 * (side == "network")
    assert nrsim.run(quick, Noting()).summary["pair_top1"] is None


class Backwards(Noting):
    """The right Tx beam, on the other panel."""

    def predict(self, seen):
        return nrsim.Prediction(np.roll(super().predict(seen).scores, 4, axis=3))


@sides
@profiles
@pytest.mark.parametrize("skipped", [0, 2])
def test_data_is_received_on_the_predicted_rx_beam(small, profile, side, skipped):
    changes = {"signalling.profile": profile, "inference.side": side, "network.ues_per_sector": 2}
    scenario = small.override(changes | {"measurement.skipped_occasions": skipped, "measurement.measured_occasions": 1})
    right, wrong = (nrsim.run(scenario, kind(range(64), per_rx_beam=True, rx_beams=8)) for kind in (Noting, Backwards))
    assert wrong.summary["pair_top1"] == 0 < right.summary["pair_top1"]
    assert wrong.summary["throughput_mbps"]["mean"] < 0.85 * right.summary["throughput_mbps"]["mean"]
    if profile == "ideal":
        assert wrong.summary["top1"] == right.summary["top1"]


def test_a_ue_that_falls_back_picks_its_own_rx_beam_again(small):
    class Off:
        def decide(self, kpis):
            return nrsim.Decision([kpis.fallback] * len(kpis.ue))

    scenario = small.override({"monitoring.enabled": True, "monitoring.period_ms": 20, "warmup_s": 0.2})
    right, wrong = (
        nrsim.run(scenario, kind(per_rx_beam=True, rx_beams=8), controller=Off) for kind in (Noting, Backwards)
    )
    assert wrong.summary["throughput_mbps"]["mean"] == pytest.approx(right.summary["throughput_mbps"]["mean"], rel=0.1)


def test_a_trace_serves_patterns_and_positions_and_refuses_own_weights(tmp_path):
    values_dbm, x_m = np.random.default_rng(0).uniform(-90, -60, (8, 64)), np.arange(8) * 0.2
    pd.DataFrame(values_dbm).add_prefix("beam_").assign(x_m=x_m, y_m=5).to_csv(tmp_path / "trace.csv", index=False)
    scenario = nrsim.Scenario().override({"trace.file": tmp_path / "trace.csv", "trace.unit": "dbm"})
    plugin = Noting(range(64), set_b_patterns=PATTERNS, assistance=["position", "speed", "rx_beam"])
    nrsim.run(scenario, plugin)
    assert len(plugin.seen) == 8
    for sweep, seen in enumerate(plugin.seen):
        np.testing.assert_allclose(seen.rsrp_dbm[0, 0], values_dbm[sweep, PATTERNS[sweep % 4]], atol=1e-4)
        np.testing.assert_allclose(seen.position_m, [[x_m[sweep], 5]], atol=1e-6)
    assert plugin.seen[-1].speed_mps == pytest.approx([10])
    with pytest.raises(nrsim.NrsimError, match="trace"):
        nrsim.run(scenario, Noting([0], set_b_codebook="own", set_b_weights=np.ones((1, 32))))


def test_a_scheme_can_change_its_weights_at_each_occasion(quick):
    weights, seen = gnb_codebook(quick.gnb).weights, []

    class Turning:
        def measure(self, occasion):
            return Sweep([0], weights=weights[[occasion.index]], history=2)

        def choose(self, shown):
            seen.append(shown)
            return nrsim.Choice(np.zeros((len(shown.ue), 64)))

    result = nrsim.run(quick.override({"measurement.filter_samples": 3}), Turning)
    single = nrsim.run(quick)
    assert (len(seen), result.summary["mor"], result.summary["mor_ue"]) == (10, None, 63 / 64)
    for beam, shown in enumerate(seen):
        assert not shown.reported[:, 0].any()
        np.testing.assert_allclose(shown.rsrp_dbm[:, 1, 0], truth_dbm(single, shown)[:, beam], atol=0.02)


class Outside(Noting):
    def choose_set_b(self, occasion):
        return [0, 1]


@pytest.mark.parametrize(
    ("kind", "spec", "message"),
    [
        (Noting, {"assistance": "position"}, "a list of names"),
        (Noting, {"assistance": ["positon"]}, "Did you mean 'position'"),
        (Noting, {"set_b_patterns": [[0, 1]]}, "and 1 is not"),
        (Noting, {"set_b_patterns": [0, 4]}, "Each of the set_b_patterns"),
        (Outside, {}, "choose_set_b returns must be among"),
        (Outside, {"set_b_patterns": [[0]]}, "Keep one"),
        (Noting, {"set_b_codebook": "own"}, "go together"),
        (Noting, {"set_b_codebook": "own", "set_b_weights": np.ones((4, 32))}, "4 rows"),
        (Noting, {"set_b_codebook": "own", "set_b_weights": np.ones((64, 5))}, "for 5 elements"),
        (Noting, {"set_b_codebook": "own", "set_b_weights": np.zeros((64, 32))}, "none all zero"),
        (Noting, {"set_b": [0], "set_b_codebook": "ssb", "per_rx_beam": True}, "Use CSI-RS"),
        (Noting, {"per_rx_beam": True, "rx_beams": 4}, "the UEs have 8"),
    ],
)
def test_what_cannot_work_is_refused(quick, kind, spec, message):
    with pytest.raises(nrsim.NrsimError, match=message):
        nrsim.run(quick, kind(**spec))
