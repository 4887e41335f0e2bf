import numpy as np
import pytest
from helpers import Strongest, WideThenNarrow, WrongUntil
from hypothesis import given
from hypothesis import strategies as st

import nrsim
from nrsim.lifecycle.kpi import Forecast, Windows, check
from nrsim.nr.reports import KpiLayout


@pytest.fixture(scope="module")
def monitored(small):
    return small.override({"monitoring.enabled": True, "warmup_s": 0.2, "duration_s": 0.8})


@pytest.mark.parametrize("side", ["network", "ue"])
def test_a_wrong_predictor_is_dropped_and_throughput_recovers(monitored, side):
    scenario = monitored.override({"inference.side": side})
    legacy, dropped = (nrsim.run(scenario, predictor).summary for predictor in ("exhaustive", WrongUntil()))
    kept = nrsim.run(scenario.override({"monitoring.enabled": False}), WrongUntil()).summary
    assert (dropped["fallback_share"], dropped["top1"], dropped["served_within_1db"]) == (
        1,
        0,
        legacy["served_within_1db"],
    )
    assert dropped["throughput_mbps"]["mean"] == pytest.approx(legacy["throughput_mbps"]["mean"], rel=0.05)
    assert kept["throughput_mbps"]["mean"] < 0.6 * legacy["throughput_mbps"]["mean"]


def test_fallback_and_return_take_the_time_that_the_settings_imply(monitored):
    still = monitored.override({"warmup_s": 0, "ue.speed_kmph": 0})
    modes = nrsim.run(still, WrongUntil(0.3)).modes
    # Misses at 0, 40 and 80 ms; hits at 400, 440 and 480 ms. A decision holds from the next occasion.
    expected = [["WrongUntil", 0, 0.1], ["exhaustive", 0.1, 0.5], ["WrongUntil", 0.5, 0.8]]
    assert modes[["scheme", "start_s", "end_s"]].to_numpy().tolist() == expected * 12


def test_monitoring_costs_what_its_sweeps_add(monitored):
    lenient = monitored.override({"monitoring.margin_db": 100})
    summary = nrsim.run(lenient, Strongest()).summary
    assert summary["mor_ue"] == pytest.approx(1 - (19 * 16 + 64) / (20 * 64))
    assert summary["ul_bits_per_ue_s"] == pytest.approx(50 * 71 + 2.5 * 265)
    assert (summary["mor"], summary["fallback_share"]) == (0.75, 0)


def test_monitoring_does_not_change_what_the_predictor_says(monitored):
    on, off = (nrsim.run(monitored.override({"monitoring.enabled": flag}), Strongest()) for flag in (True, False))
    assert on.summary["fallback_share"] > 0
    assert on.beams.predicted_beam.equals(off.beams.predicted_beam)


@pytest.mark.parametrize("predictor", [Strongest(), WideThenNarrow()])
def test_a_users_controller_decides(monitored, predictor):
    class OddUesOffForAWhile:
        def decide(self, kpis):
            return nrsim.Decision(np.where((kpis.ue % 2 == 1) & (kpis.time_s < 0.3), kpis.fallback, kpis.predictor))

    ues = nrsim.run(monitored, predictor, controller=OddUesOffForAWhile()).ues
    assert ues.fallback_share.tolist() == pytest.approx([0, 0.22 / 0.8] * 6)


@pytest.mark.parametrize("side", ["network", "ue"])
def test_a_predictor_whose_beams_break_the_link_is_dropped_too(monitored, side):
    weak = {"signalling.profile": "rel19", "inference.side": side, "gnb.tx_power_dbm": 30, "channel.los": "never"}
    scenario = monitored.override(weak | {"network.isd_m": 300, "warmup_s": 1.2, "duration_s": 0.4})
    legacy, dropped = (nrsim.run(scenario, predictor).summary for predictor in ("exhaustive", WrongUntil()))
    assert dropped["fallback_share"] > 0.9
    assert dropped["throughput_mbps"]["mean"] == pytest.approx(legacy["throughput_mbps"]["mean"], rel=0.08)


NAN, SETTINGS = np.nan, nrsim.Scenario().monitoring
SWEEP = np.array([-80, -70, -71, NAN, -90])


@pytest.mark.parametrize(
    ("forecast", "stand_in", "best_measured", "expected"),
    [
        (Forecast([1, 0], (), -72, 0.6), None, 1, (0, 1, 2, 0.6)),
        (Forecast([0, 1]), None, 1, (10, 1, NAN, NAN)),
        (Forecast([0, 2]), None, 1, (10, 0, NAN, NAN)),
        (Forecast([0, 2]), None, 2, (10, 1, NAN, NAN)),
        (Forecast([4], [4, 2]), None, 1, (1, 0, NAN, NAN)),
        (Forecast([3], (), -60), 4, 1, (20, 0, NAN, NAN)),
        (Forecast([3], confidence=0.5), None, 1, (NAN, NAN, NAN, 0.5)),
    ],
)
def test_kpis_of_one_check(forecast, stand_in, best_measured, expected):
    settings = SETTINGS.model_copy(update={"best_measured": best_measured})
    np.testing.assert_array_equal(check(settings, forecast, SWEEP, stand_in), expected)


@given(st.lists(st.booleans(), max_size=40), st.sampled_from([(1, 1), (3, 2), (7, 3), (15, 4)]))
def test_rs_pai_is_the_count_of_hits_in_the_window(hits, size_and_bits):
    size, bits = size_and_bits
    windows, layout = Windows(SETTINGS.model_copy(update={"window": size})), KpiLayout(size)
    assert layout.bits == bits
    for taken, hit in enumerate(hits, 1):
        value = windows.add("model", float(hit))
        if taken < size:
            assert np.isnan(value)
        else:
            assert layout.decode(layout.encode([layout.field(value)])) == [sum(hits[taken - size : taken])]


class Honest(WrongUntil):
    """While it is wrong it is also unsure, and promises the RSRP of the best beam."""

    def predict(self, seen):
        wrong, best_dbm = seen.time_s < self.end_s, seen.rsrp_dbm.max(axis=2, keepdims=True)
        ones = np.ones(seen.rsrp_dbm.shape)
        return nrsim.Prediction(super().predict(seen).scores, ones * (0.1 if wrong else 0.9), ones * best_dbm)


KPIS = ("margin", "top_k", "gap", "rsrp_error", "confidence")
WAYS = [("network", "rsrp", kpi) for kpi in KPIS] + [("ue", "rsrp", kpi) for kpi in KPIS[:4]]
WAYS += [("ue", "event", kpi) for kpi in KPIS] + [("ue", "rs-pai", kpi) for kpi in KPIS[:2]]


@pytest.mark.parametrize("skipped", [0, 1], ids=["spatial", "temporal"])
@pytest.mark.parametrize(("side", "report", "kpi"), WAYS)
def test_every_way_and_kpi_takes_a_model_off_and_brings_it_back(monitored, side, report, kpi, skipped):
    changes = {"inference.side": side, "monitoring.report": report, "monitoring.kpi": kpi, "monitoring.period_ms": 100}
    changes |= {"measurement.skipped_occasions": skipped, "measurement.measured_occasions": 1, "link.enabled": False}
    changes |= {"warmup_s": 0, "duration_s": 0.9, "ue.speed_kmph": 0, "inference.report_rsrp": True}
    result = nrsim.run(monitored.override(changes), Honest(0.4))
    assert result.modes.scheme.tolist() == ["Honest", "exhaustive", "Honest"] * 12
    assert result.modes[result.modes.fallback].end_s.min() > 0.4
    kinds = set(result.messages.kind)
    assert ("kpi_report" in kinds) == (report != "rsrp")
    assert ("monitoring_report" in kinds) == (report == "rsrp" and kpi != "confidence")


def test_a_slow_model_is_judged_however_often_sweeps_come(monitored):
    slow = monitored.override({"monitoring.period_ms": 20, "inference.latency_ms": 130, "link.enabled": False})
    assert nrsim.run(slow, WrongUntil()).summary["fallback_share"] > 0.9


@pytest.mark.parametrize("report", ["rsrp", "rs-pai", "event"])
def test_a_bad_update_is_off_within_a_period_and_two_rechecks(monitored, report):
    def script(sim):
        yield sim.wait(0.5)
        sim.swap_model(WrongUntil())

    scenario = monitored.override({"inference.side": "ue", "monitoring.report": report, "ue.speed_kmph": 0})
    modes = nrsim.run(scenario, WrongUntil(0), script=script).modes
    assert modes[modes.fallback].start_s.tolist() == [0.9] * 12


@pytest.mark.parametrize("report", ["rsrp", "rs-pai", "event"])
def test_beam_failures_far_apart_are_not_misses_in_a_row(monitored, report):
    blockages = [
        {"at_s": at_s, "blocker": {"seconds": 0.12, "loss_db": 100, "width_deg": 360}}
        for at_s in (0.5, 1.3, 2.1, 2.9, 3.7)
    ]
    changes = {"signalling.profile": "rel19", "inference.side": "ue", "monitoring.report": report, "events": blockages}
    changes |= {"ue.positions_m": [[80, 40]], "channel.los": "always", "duration_s": 4, "link.enabled": False}
    changes |= {"recovery.window_ms": 0}
    summary = nrsim.run(monitored.override(changes), WrongUntil(0)).summary
    assert summary["beam_failures"] >= 3
    assert summary["fallback_share"] == 0


def test_what_each_report_costs(monitored):
    calm = monitored.override({"inference.side": "ue", "ue.speed_kmph": 0, "warmup_s": 1, "link.enabled": False})
    bits = {}
    for report in ("rsrp", "rs-pai", "event"):
        messages = nrsim.run(calm.override({"monitoring.report": report}), WrongUntil(0)).messages
        bits[report] = messages[messages.kind.isin(["kpi_report", "monitoring_report"])].bits.tolist()
    assert bits == {"rsrp": [6 + 7 + 63 * 4] * 24, "rs-pai": [2] * 24, "event": []}


def test_confidence_needs_no_sweep_but_needs_a_probability(monitored):
    scenario = monitored.override({"monitoring.kpi": "confidence", "monitoring.threshold": 0})
    assert nrsim.run(scenario, "sbp2_16_64").summary["mor_cell"] == 0.75
    with pytest.raises(nrsim.PluginError, match=r"Strongest: .* predicts no probability"):
        nrsim.run(scenario, Strongest())


class Always:
    spec = nrsim.PredictorSpec(64, [0])

    def predict(self, seen):
        return nrsim.Prediction(np.tile(np.arange(64.0), (len(seen.ue), 1, 1)))


@pytest.mark.parametrize("side", ["network", "ue"])
def test_a_part_of_set_a_costs_its_beams_and_still_catches_a_model_that_points_elsewhere(monitored, side):
    part = monitored.override({"monitoring.beams": list(range(16)), "inference.side": side})
    lenient = nrsim.run(part.override({"monitoring.margin_db": 100}), Always()).summary
    assert lenient["mor_ue"] == lenient["mor_cell"] == pytest.approx(1 - (19 + 17) / (20 * 64))
    assert nrsim.run(part.override({"warmup_s": 0.6}), Always()).summary["fallback_share"] > 0.9


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"monitoring.report": "rs-pai"}, "needs inference.side = 'ue'"),
        ({"monitoring.report": "rs-pai", "monitoring.window": 4}, "window 1, 3, 7 or 15"),
        ({"monitoring.kpi": "confidence", "inference.side": "ue"}, "no report carries"),
        ({"monitoring.kpi": "rsrp_error", "inference.side": "ue"}, "inference.report_rsrp"),
        ({"monitoring.threshold": 0.9}, "0.6 better than 0.9.*monitoring.hysteresis to at most 0.1"),
        ({"monitoring.threshold": 3}, "a share from 0 to 1"),
        ({"monitoring.beams": [64]}, "from 0 to 63"),
        ({"monitoring.ladder": ["evil.py:X"]}, "only built-ins and .onnx files"),
        ({"monitoring.ladder": ["exhaustive"]}, "twice"),
    ],
)
def test_monitoring_that_cannot_work_is_refused(monitored, changes, message):
    with pytest.raises(nrsim.NrsimError, match=message):
        nrsim.run(monitored.override(changes))
