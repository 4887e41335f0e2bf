"""Measured sweeps as a channel."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_tables, cli
from hypothesis import given, settings
from hypothesis import strategies as st

import nrsim

BEAMS = 16


def sweeps_dbm(count, seed=0):
    """A lobe that drifts across the beams."""
    rng = np.random.default_rng(seed)
    centre = BEAMS / 2 + 7 * np.sin(np.arange(count) / 9 + rng.uniform(0, 6))
    return -70 - np.minimum(0.8 * (np.arange(BEAMS) - centre[:, None]) ** 2, 25) + rng.normal(0, 0.2, (count, BEAMS))


def scenario_of(folder, values, unit="dbm", changes=(), **columns):
    pd.DataFrame(values).add_prefix("beam_").assign(**columns).to_csv(folder / "trace.csv", index=False)
    return nrsim.Scenario().override({"trace.file": folder / "trace.csv", "trace.unit": unit} | dict(changes))


@settings(max_examples=10)
@given(st.lists(st.integers(1, 12), min_size=1, max_size=4), st.sampled_from(["linear", "dbm"]), st.integers(0, 99))
def test_every_sweep_is_scored_once_as_it_is(tmp_path_factory, lengths, unit, seed):
    values, passes = sweeps_dbm(sum(lengths), seed), np.repeat(np.arange(len(lengths)) * 7, lengths)
    given = values if unit == "dbm" else 10 ** (values / 10)
    result = nrsim.run(scenario_of(tmp_path_factory.mktemp("t"), given, unit, **{"pass": passes}), "strongest")
    beams, gap_db = result.beams.sort_values(["ue", "time_s"]), values.max(axis=1) - values[:, ::4].max(axis=1)
    assert beams.genie_beam.tolist() == values.argmax(axis=1).tolist()
    assert beams.genie_rsrp_dbm.to_numpy() == pytest.approx(values.max(axis=1), abs=1e-4)
    assert beams.gap_db.to_numpy() == pytest.approx(gap_db, abs=1e-4)
    assert (result.summary["samples"], result.summary["outages"]) == (len(values), 0)
    assert result.summary["throughput_mbps"] is None


@pytest.mark.parametrize(
    ("unit", "lost"),
    [
        ("linear", 0),
        ("linear", np.nan),
        ("dbm", np.nan),
        ("dbm", 0),
        ("dbm", -140),
        ("dbm", -999),
        ("dbm", 255),
        ("linear", 1e-9),
    ],
)
def test_a_frame_of_zeros_nan_or_a_loggers_mark_is_an_outage_and_no_hit(tmp_path, unit, lost):
    values = np.tile(np.where(np.arange(BEAMS) == 5, 1e-7, 1e-9), (10, 1))
    values = values if unit == "linear" else 10 * np.log10(values)
    values[[2, 3, 7]] = lost
    result = nrsim.run(scenario_of(tmp_path, values, unit, ue=1), "strongest")
    assert [result.summary[key] for key in ("samples", "outages", "top1")] == [7, 3, 0]
    assert result.beams.genie_beam.isna().tolist() == [row in (2, 3, 7) for row in range(10)]


def test_times_set_the_period_and_a_gap_is_an_outage(tmp_path):
    values, jitter = sweeps_dbm(20), np.resize([0, 0, 0, 0.009, -0.009], 20)
    time_s = 1e9 + 0.05 * np.r_[0:10, 13:23] + jitter
    scenario = scenario_of(tmp_path, values, time_s=time_s)
    result = nrsim.run(scenario)
    assert (scenario.measurement.period_ms, result.summary["samples"], result.summary["outages"]) == (50, 20, 3)
    assert result.beams.genie_beam.dropna().tolist() == values.argmax(axis=1).tolist()
    slower = nrsim.run(scenario.override({"measurement.period_ms": 100})).beams
    assert slower.genie_beam[:5].tolist() == values[:10:2].argmax(axis=1).tolist()


def test_reports_that_would_clip_are_refused_and_an_offset_mends_it(tmp_path):
    linear = 10 ** ((sweeps_dbm(60) + 65) / 10)
    real = scenario_of(tmp_path, linear, "linear", {"signalling.profile": "rel19"})
    with pytest.raises(nrsim.NrsimError, match=r"would clip.*trace\.offset_db"):
        nrsim.run(real)
    with pytest.raises(nrsim.NrsimError, match="would clip"):
        nrsim.run(real.override({"trace.offset_db": -150}))
    with pytest.raises(nrsim.NrsimError, match="needs true levels"):
        nrsim.run(scenario_of(tmp_path, linear * 1e-7, "linear", {"signalling.quantised": True}))
    summary = nrsim.run(real.override({"trace.offset_db": -70}), "hierarchical").summary
    assert summary["genie_rsrp_dbm"]["p50"] == pytest.approx(-75, abs=0.3)
    assert summary["within_1db"] > 0.7


def test_monitoring_switches_a_wrong_model_off(tmp_path):
    class Weakest:
        spec = nrsim.PredictorSpec(BEAMS, range(BEAMS))

        def predict(self, seen):
            return nrsim.Prediction(-seen.rsrp_dbm)

    summary = nrsim.run(scenario_of(tmp_path, sweeps_dbm(200)), Weakest).summary
    assert summary["fallback_share"] > 0.8
    assert summary["served_within_1db"] > 0.8 > summary["within_1db"]


@pytest.mark.parametrize(
    ("unit", "changes", "message"),
    [
        (None, {}, "needs its unit"),
        ("linear", {}, "no power.*dbm"),
        ("dbm", {"link.enabled": True}, "link.enabled must be False"),
        ("dbm", {"duration_s": 1}, "lasts 0.2 s"),
        ("dbm", {"trace.only": [4]}, "needs a column"),
        ("dbm", {"events": [{"at_s": 0.1, "gnb": {"columns": 4}}]}, "cannot be changed"),
        ("dbm", {"events": [{"at_s": 0.1, "blocker": {"seconds": 1}}]}, "no paths to block"),
    ],
)
def test_what_a_trace_cannot_do_is_refused(tmp_path, unit, changes, message):
    with pytest.raises(nrsim.NrsimError, match=message):
        nrsim.run(scenario_of(tmp_path, sweeps_dbm(10), unit, changes))


def test_a_trace_travels_to_workers_and_its_results_outlive_it(tmp_path):
    scenario = scenario_of(tmp_path, sweeps_dbm(30), ue=np.arange(30) % 3)
    (tmp_path / "trace.csv").unlink()
    with ThreadPoolExecutor(1) as pool:
        nrsim.run(scenario, "strongest", executor=pool, out=tmp_path / "out")
    stored = nrsim.load_result(tmp_path / "out")
    assert_same_tables(stored, nrsim.run(scenario, "strongest"))
    assert stored.scenario == scenario
    assert nrsim.write_report(stored, tmp_path / "report").is_file()
    scenario_of(tmp_path, sweeps_dbm(30, seed=1))
    with pytest.raises(nrsim.NrsimError, match="has changed"):
        nrsim.run(stored.scenario)


def test_no_plugin_can_read_the_trace(tmp_path):
    class Peeks:
        def measure(self, occasion):
            return occasion.scenario.trace.file.content

        def choose(self, seen): ...

    class PeeksEarly(Peeks):
        def __init__(self, scenario):
            self.sweeps = scenario.trace.file.content

    for plugin in (Peeks, PeeksEarly):
        with pytest.raises(nrsim.PluginError, match="ground truth"):
            nrsim.run(scenario_of(tmp_path, sweeps_dbm(5)), plugin)


@pytest.mark.parametrize("passes", [1, 12])
def test_a_data_set_of_a_trace_holds_whole_passes_or_times_out(tmp_path, passes):
    values = sweeps_dbm(123)
    scenario = scenario_of(tmp_path, values, ue=np.arange(123) * passes // 123)
    data = nrsim.collect(scenario, tmp_path / "data", set_b=range(0, BEAMS, 4))
    parts = [next(data.read("true_dbm", split=split))["true_dbm"] for split in ("train", "validation", "test")]
    held = np.array([~np.isnan(part[..., 0]) for part in parts])
    assert held.sum() == held.any(axis=0).sum() == 123
    assert (held.any(axis=1 if passes > 1 else 2).sum(axis=0) == 1).all()
    assert held[0].sum() > 80
    [offline] = nrsim.evaluate(data, "strongest", split="all")
    assert offline["top1"] == pytest.approx(np.mean(values.argmax(axis=1) % 4 == 0))


def deepsense(reference):
    power, passes = (reference / f"deepsense/scenario1_{name}_1-2422.npy" for name in ("unit1_pwr_60ghz", "seq_index"))
    return {"trace.file": power, "trace.unit": "linear", "trace.passes": passes}


def test_deepsense_gives_its_known_baseline(reference):
    power = deepsense(reference)["trace.file"]
    done = cli(
        "run", "--trace", power, "--trace-unit", "linear", "--predictor", "strongest", "--set-b", "0,4,...,60", "--json"
    )
    summary = json.loads(done.stdout)
    assert (round(summary["top1"], 2), round(summary["within_1db"], 2), summary["samples"]) == (0.19, 0.84, 2422)


def test_a_model_trained_on_some_passes_of_deepsense_beats_the_baseline_on_the_others(reference, tmp_path):
    pytest.importorskip("torch")
    scenario = nrsim.Scenario().override(deepsense(reference))
    data = nrsim.collect(scenario.override({"trace.only": range(1, 21)}), tmp_path / "data", set_b="strongest")
    model = nrsim.train(data, tmp_path / "own.onnx").path
    plain, own = nrsim.compare(scenario.override({"trace.only": range(21, 30)}), ["strongest", model])
    assert own.summary["top1"] > plain.summary["top1"] + 0.3
    assert own.summary["within_1db"] > plain.summary["within_1db"] + 0.08


@settings(max_examples=20)
@given(st.data())
def test_changes_give_the_same_scenario_one_by_one_as_at_once(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("t")
    np.save(folder / "untimed.npy", sweeps_dbm(30)[:, :8])
    timed = scenario_of(folder, sweeps_dbm(12), time_s=0.0334 * np.arange(12))
    choices = {
        "trace.file": folder / "untimed.npy", "trace.interval_ms": 50, "trace.offset_db": 3,
        "carrier.subcarrier_spacing_khz": 30, "measurement.filter_samples": 2, "warmup_s": 0.1,
    }  # fmt: skip
    keys, scenario = data.draw(st.lists(st.sampled_from(list(choices)), unique=True, min_size=1)), timed
    for key in keys:
        scenario = scenario.override({key: choices[key]})
    at_once = {"trace.file": folder / "trace.csv", "trace.unit": "dbm"} | {key: choices[key] for key in keys}
    assert scenario.values() == nrsim.Scenario().override(at_once).values()
    assert scenario.period_slots == scenario.step_slots


def test_without_its_trace_a_scenario_is_as_it_was(tmp_path):
    scenario = scenario_of(tmp_path, sweeps_dbm(12), time_s=0.05 * np.arange(12))
    assert scenario.override({"trace.file": None, "trace.unit": None}).values() == nrsim.Scenario().values()


@pytest.mark.parametrize("earlier", [{"ue.speed_kmph": 30}, {"gnb.beam_azimuths": 8}])
def test_a_trace_does_not_quietly_void_an_earlier_setting(tmp_path, earlier):
    np.save(tmp_path / "t.npy", sweeps_dbm(5))
    scenario = nrsim.Scenario().override(earlier).override({"trace.file": tmp_path / "t.npy", "trace.unit": "dbm"})
    assert nrsim.run(scenario).summary["notes"] == [f"{min(earlier)} had no effect, since trace.file took its place"]


@pytest.mark.parametrize(
    ("values", "more", "message"),
    [
        (10 ** (sweeps_dbm(4) / 10), {}, "say --trace-unit linear"),
        (sweeps_dbm(4) * (np.arange(BEAMS) != 3), {}, "sweep 0 has 0 on beam 3"),
        (np.where(np.arange(BEAMS) == 3, -1, sweeps_dbm(4)), {}, "sweep 0 has -1 on beam 3"),
        (np.where(np.arange(BEAMS) == 3, 255, sweeps_dbm(4)), {}, "sweep 0 has 255 on beam 3"),
        (sweeps_dbm(4), {"ue": ["car", "car", "Car", "bus"]}, "'Car' and 'car' may be one name"),
        (sweeps_dbm(4), {"pass": 1, "rnti": [7, 8, 7, 8]}, "'rnti' may stand for ue"),
        (sweeps_dbm(4), {"ue": 1, "run": [1, 1, 2, 2]}, "'run' may stand for pass"),
        (sweeps_dbm(4), {"elapsed_s": [0, 1, 2, 3]}, "'elapsed_s' may stand for time_s"),
        (sweeps_dbm(4), {"time_s": [0, 20, 40, 60]}, "20 s apart"),
        (sweeps_dbm(4), {"time_s": [0, 0.1, 0.2, 1e5]}, "column `pass`"),
        (sweeps_dbm(4), {"changes": {"trace.interval_ms": np.inf}}, "finite"),
        (sweeps_dbm(4), {"changes": {"events": [{"at_s": 0, "speed_kmph": 9}]}}, r"events\[0\].speed_kmph"),
        (sweeps_dbm(4), {"changes": {"predictor": "bl_16_64"}}, "the scenario's trace has 16"),
    ],
)
def test_a_trace_that_would_score_nonsense_is_refused_with_the_cause(tmp_path, values, more, message):
    with pytest.raises(nrsim.NrsimError, match=message):
        nrsim.run(scenario_of(tmp_path, values, **more))


@pytest.mark.parametrize(("shift_db", "changes"), [(70, {}), (100, {}), (0, {"trace.interval_ms": 0.1})])
def test_levels_from_the_peak_or_the_noise_and_very_quick_sweeps_are_all_scored(tmp_path, shift_db, changes):
    values = sweeps_dbm(9)
    values += shift_db - 70 - values.max(axis=1, keepdims=True)
    beams = nrsim.run(scenario_of(tmp_path, values.round(6), changes=changes)).beams
    assert beams.genie_beam.tolist() == values.argmax(axis=1).tolist()


def test_check_takes_a_trace_of_any_width(tmp_path):
    np.save(tmp_path / "t.npy", values := sweeps_dbm(20))
    done = cli("check", "strongest", "--trace", tmp_path / "t.npy", "--trace-unit", "dbm", "--json")
    report = json.loads(done.stdout)
    assert report["findings"] == []
    assert report["accuracy"]["top1"] == np.mean(values.argmax(axis=1) % 4 == 0)


def test_a_column_that_may_tell_ues_apart_is_not_ignored_unless_it_is_constant(tmp_path):
    with pytest.raises(nrsim.NrsimError, match="'User ID' may stand for ue"):
        scenario_of(tmp_path, sweeps_dbm(4), **{"User ID": list("abab")})
    scenario = scenario_of(tmp_path, sweeps_dbm(4), changes={"predictor": "Exhaustive"}, run=7, note=list("abab"))
    assert nrsim.run(scenario).summary["samples"] == 4


@pytest.mark.parametrize("save", ["to_csv", "to_parquet"])
def test_times_in_an_unnamed_index_are_not_lost(tmp_path, save):
    file, times = tmp_path / f"t.{save[3:]}", pd.date_range("2025-01-31", periods=4, freq="100ms")
    table = pd.DataFrame(sweeps_dbm(4), times).add_prefix("beam_")
    getattr(table, save)(file)
    with pytest.raises(nrsim.NrsimError, match="holds timestamps"):
        nrsim.Scenario().override({"trace.file": file, "trace.unit": "dbm"})
    getattr(table.rename_axis("time"), save)(file)
    assert nrsim.Scenario().override({"trace.file": file, "trace.unit": "dbm"}).measurement.period_ms == 100


def test_decibels_are_not_read_as_linear_nor_dbw_as_dbm(tmp_path):
    values, file = sweeps_dbm(4) + 110, {"trace.file": tmp_path / "t.csv"}
    pd.DataFrame(values).add_prefix("snr_").add_suffix("_db").to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(nrsim.NrsimError, match="headings say db,"):
        nrsim.run(nrsim.Scenario().override(file | {"trace.unit": "linear"}))
    beams = nrsim.run(nrsim.Scenario().override(file | {"trace.unit": "dbm"})).beams
    assert beams.genie_rsrp_dbm.to_numpy() == pytest.approx(values.max(axis=1), abs=1e-4)
    pd.DataFrame(values).add_prefix("beam ").add_suffix(" (dBW)").to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(nrsim.NrsimError, match="is in dBW"):
        nrsim.Scenario().override(file | {"trace.unit": "dbm"})


@pytest.mark.parametrize(("best", "top1", "genie"), [((3, 4), 1, 4), ((1, 3), 0, 1)])
def test_any_of_equally_strong_beams_is_a_hit(tmp_path, best, top1, genie):
    values = np.full((5, 8), -90.0)
    values[:, best] = -70
    result = nrsim.run(scenario_of(tmp_path, values), "strongest")
    assert (result.summary["top1"], set(result.beams.genie_beam)) == (top1, {genie})


def test_a_gap_of_a_whole_db_is_never_within_1_db(tmp_path):
    values = np.arange(-139.0, -45)[:, None] + [-1, 0, -9, -9, -9, -9, -9, -9]
    result = nrsim.run(scenario_of(tmp_path, values), "strongest")
    assert set(result.beams.gap_db) == {1}
    assert result.summary["within_1db"] == result.summary["served_within_1db"] == 0


def test_a_scheme_says_that_its_model_was_trained_on_other_beams(tmp_path):
    notes = nrsim.run(scenario_of(tmp_path, np.tile(sweeps_dbm(3), 4)), "adaptive").summary["notes"]
    assert notes[0].startswith("adaptive was trained on the codebook")
