"""The benchmark from end to end, on one site."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import cli

import nrsim
from nrsim.results.verdict import verdict_of
from nrsim.tuning import plans
from nrsim.tuning.judgement import Judge

SITE = {
    "network.sites": 1,
    "network.ues_per_sector": 5,
    "duration_s": 0.16,
    "warmup_s": 0.04,
    "handover.enabled": False,
}
SCENARIO = nrsim.Scenario().override(SITE)


class CopyOfLegacy:
    """`exhaustive`, as a user would write it. It does not ask for the gNB's memory and margin."""

    name = "copy"
    has_model = False

    def measure(self, occasion):
        return nrsim.Sweep(range(64), strongest=4)

    def choose(self, seen):
        rsrp_dbm = np.where(seen.reported, seen.rsrp_dbm, -np.inf)
        return nrsim.Choice(rsrp_dbm[:, -1], rsrp_dbm=rsrp_dbm)


@pytest.fixture(scope="module")
def few_drops():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plans, "_MOST_FACTOR", 1)
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("benchmark")


def run_benchmark(folder, **more):
    arguments = {"quick": True, "drops": 5, "out": folder} | more
    return nrsim.benchmark(SCENARIO, ["bl_8_64", CopyOfLegacy, "spatial_16_64"], **arguments)


@pytest.fixture(scope="module")
def found(folder, few_drops):
    return run_benchmark(folder)


def test_a_sparse_baseline_loses_and_a_copy_of_legacy_gains_nothing(found):
    sparse, copy, _ = found.models
    assert (sparse.outcome, copy.outcome) == ("loss", "no gain")
    assert [line.partition(".")[0] for line in found.verdict[2:4]] == ["bl_8_64: a loss", "copy: no gain"]
    [original] = [each for each in found.legacy if each.label.startswith("exhaustive, measurement")]
    assert (copy.settings, copy.ratio) == (original.settings | {"switching.every_scheme": True}, original.ratio)
    assert found.genie.ratio["interval"][0] > 1


def test_what_is_reported_is_a_plain_comparison_at_the_settings_that_it_states(found):
    best, model = found.best_legacy, found.models[2]
    own, theirs = (
        nrsim.run(SCENARIO.override(each.settings), each.summary["predictor"], drops=5) for each in (model, best)
    )
    assert own.summary["throughput_mbps"] == model.summary["throughput_mbps"]
    key = "throughput_mbps.geomean"
    assert model.ratio["value"] == pytest.approx(own.value(key) / theirs.value(key))
    assert best.ratio == {"value": 1, "interval": [1, 1]}


def test_the_tuning_has_drops_of_its_own_and_tries_every_kind_of_legacy(found, folder):
    tuned_on = pd.read_parquet(folder / "tuning" / "1-1" / "ues")
    assert set(tuned_on.x_m).isdisjoint(found.best_legacy.result.ues.x_m)
    trials = found.trials.fillna({"signalling.reports": "periodic"})
    kinds = set(zip(trials.predictor, trials["signalling.reports"], strict=True))
    assert kinds >= {
        ("exhaustive", "event"),
        *((name, "periodic") for name in ("exhaustive", "hierarchical", "neighbours")),
    }
    finalists = trials[trials.predictor.isin(["exhaustive", "hierarchical", "neighbours"]) & (trials.drops == 2)]
    assert finalists.ratio.max() == 1


def test_it_is_stored_and_goes_on_from_what_is_there(found, folder):
    assert verdict_of(nrsim.load_results(folder)) == found.verdict
    assert json.loads((folder / "benchmark.json").read_text(encoding="utf-8")) == json.loads(
        json.dumps(found.as_dict())
    )
    for lost in (
        folder / "tuning" / "2-1" / "ues" / "drop-00000.parquet",
        next(folder.glob("*genie/cells/*3.parquet")),
    ):
        lost.unlink()
    kept = {path: path.stat().st_mtime_ns for path in folder.rglob("*.parquet")}
    assert run_benchmark(folder).as_dict() == found.as_dict()
    assert len({path.parent.parent for path in kept if path.stat().st_mtime_ns != kept[path]}) == 2
    with pytest.raises(nrsim.NrsimError, match="quick was True"):
        run_benchmark(folder, quick=False)


def test_the_report_leads_with_the_verdict_and_the_fronts(found, folder):
    page = nrsim.write_report(folder).read_text(encoding="utf-8")
    assert page.index("bl_8_64: a loss") < page.index("Gain against cost") < page.index("Key figures")
    table = nrsim.front_plot("ul_bits_per_ue_s").table(found.results)
    assert table.query("role == 'legacy'").front.nunique() == 1
    for _, rows in table.groupby("front"):
        for row in rows.itertuples():
            is_beaten = ((rows.ul_bits_per_ue_s <= row.ul_bits_per_ue_s) & (rows.ratio > row.ratio)).any()
            assert row.on_front != is_beaten


class Scaled:
    """Results whose UEs have the throughput of another's times a factor."""

    def __init__(self, result):
        self._result = result

    def __call__(self, name, factor, csi_rs=1000.0):
        copy = nrsim.Result.__new__(nrsim.Result)
        vars(copy).update(vars(self._result))
        summary = self._result.summary | {"predictor": name, "settings": {}, "csi_rs_per_cell_s": csi_rs}
        copy.manifest = self._result.manifest | {"summary": summary}
        copy.draws = {key: factor * draws for key, draws in self._result.draws.items()}
        return copy


def test_the_verdict_states_the_gain_the_bound_and_the_saving(found):
    run = Scaled(found.best_legacy.result)
    judge = Judge([run("sweep", 1)], run("genie", 1.063), longest_period_ms=320)
    entry, sentence = judge.model([run("model", 1.029), run("model", 0.997, 250), run("model", 0.98, 100)])
    assert sentence == (
        "model: a gain. At a period of 40 ms it is 2.9% above the best legacy, of a possible 6.3%, on 100% of its "
        "CSI-RS; or level with it on 25% of its CSI-RS."
    )
    assert entry.leanest.summary["csi_rs_per_cell_s"] == 250


def test_a_model_gains_nothing_by_an_error_of_the_tuning_or_by_a_saving_that_legacy_has_too(found):
    run = Scaled(found.best_legacy.result)
    judge = Judge([run("sweep", 1), run("overlooked", 1.004, 200)], run("genie", 1.063), longest_period_ms=320)
    entry, sentence = judge.model([run("model", 1.007, 250)])
    assert entry.outcome == "no gain"
    assert sentence.endswith(
        "not clearly above overlooked: its ratio to that is 1.003. "
        "Legacy does as well on 20% of its CSI-RS, as overlooked."
    )
    judge = Judge([run("sweep", 1), run("nearly level", 0.994, 300)], run("genie", 1.063), longest_period_ms=320)
    assert judge.model([run("model", 0.996, 320)]).sentence.endswith("as nearly level.")


def test_the_reported_drops_can_overturn_the_tuning_of_legacy(found):
    run = Scaled(found.best_legacy.result)
    judge = Judge([run("sweep", 1), run("overlooked", 1.05)], run("genie", 1.03), longest_period_ms=320)
    assert judge.best_legacy().sentence.endswith(
        "is overlooked. The tuning had chosen sweep, which the reported drops overturned."
    )
    assert judge.model([run("model", 1)]).entry.outcome == "loss"
    assert "need not be those with the least interference" in judge.genie().sentence


def test_only_models_leave_ues_to_their_fallback_and_free_csi_rs_do_not_hide_the_users_period(few_drops):
    changes = {"ue.legacy_share": 0.5, "signalling.profile": "ideal", "measurement.period_ms": 40, "ue.speed_kmph": 60}
    found = nrsim.benchmark(SCENARIO.override(changes | {"network.ues": 6}), ["spatial_8_64"], quick=True, drops=1)
    shares = {(each.summary["role"], each.scenario.ue.legacy_share) for each in found.results}
    assert shares == {("legacy", 0), ("genie", 0), ("model", 0.5)}
    assert 40 in [each.scenario.measurement.period_ms for each in found.results if each.summary["role"] == "model"]
    assert found.models[0].outcome == "unsettled"


def test_a_network_without_traffic_is_not_ranked(few_drops):
    idle = SCENARIO.override({"traffic.model": "ftp3", "traffic.files_per_s": 0.001, "network.ues": 3})
    with pytest.raises(nrsim.NrsimError, match="nothing to rank"):
        nrsim.benchmark(idle, [], quick=True)


def test_a_gain_that_a_longer_period_could_close_is_unsettled(found):
    """1,600 CSI-RS a second are 2% of the symbols that SSB leaves."""
    run = Scaled(found.best_legacy.result)
    judge = Judge([run("sweep", 1, 1600)], run("genie", 1.063), longest_period_ms=40)
    assert [judge.model([run("model", factor)]).entry.outcome for factor in (1.015, 1.025)] == ["unsettled", "gain"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"predictors": "adaptive"}, "a list of predictors"),
        ({"predictors": ["genie"]}, "runs genie itself"),
        ({"predictors": ["tbp_8_32"]}, "predicts 32 beams"),
        ({"vary": {"ue.speed_kmph": [3, 30]}}, "not a vendor's to choose"),
        ({"vary": {"switching.margin": [1]}}, "Did you mean"),
        ({"vary": {"switching.margin_db": [1, -1]}}, "margin_db = -1"),
        ({"vary": {"measurement.period_ms": []}}, "no value"),
        ({"vary": {"measurement.period_ms": [20, "slow"]}}, "period_ms = 'slow'"),
        ({"vary": {"measurement.period_ms": [20, 0]}}, "period_ms = 0"),
        ({"vary": {"predictor.k": [1]}}, "no predictor takes 'k'"),
        ({"predictors": [], "vary": {"inference.side": ["ue"]}}, "applies to none"),
        ({"vary": {"measurement.period_ms": [20, 640]}}, "must hold 4 of them"),
        ({"drops": 0}, "drops must be"),
    ],
)
def test_bad_input_is_refused_before_any_drop(arguments, cause, tmp_path):
    with pytest.raises(nrsim.NrsimError, match=cause):
        nrsim.benchmark(SCENARIO, **{"stage": pytest.fail, "out": tmp_path / "out"} | arguments)
    assert not (tmp_path / "out").exists()


def test_the_command_on_a_trace_tunes_on_some_passes_and_reports_the_others(tmp_path):
    rng = np.random.default_rng(0)
    beams = np.arange(16)
    peaks = [(number, start + 0.2 * step) for number, start in enumerate(rng.uniform(0, 10, 12)) for step in range(24)]
    rows = [[number, *(-70 - np.minimum(2 * (beams - peak) ** 2, 25))] for number, peak in peaks]
    pd.DataFrame(rows, columns=["pass", *(f"beam{beam}" for beam in beams)]).to_csv(tmp_path / "t.csv", index=False)
    arguments = ["benchmark", "--trace", "t.csv", "--trace-unit", "dbm", "--predictor", "strongest", "--quick"]
    done = cli(*arguments, "--workers", 1, "--json", "--table", "table.md", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    [model] = found["models"]
    low, high = model["ratio"]["interval"]
    assert (model["outcome"], low < high < 0.6) == ("loss", True)  # every drop is the same, but the passes differ
    assert "4 passes were used for tuning, and the other 8 are reported" in found["best_legacy"]["summary"]["notes"]
    assert "time served within 1 dB" in found["verdict"][0]
    [folder] = (tmp_path / "results").iterdir()
    assert all(
        path.stat().st_size
        for path in (folder / "benchmark.png", folder / "report" / "index.html", tmp_path / "table.md")
    )
    again = cli(*arguments, "--out", folder, cwd=tmp_path)
    assert "strongest: a loss." in again.stdout


def test_neighbours_sweeps_around_the_beam_in_use_and_follows_ssb_elsewhere():
    scheme = nrsim.load_predictor("neighbours")
    ues = np.arange(4)
    scheme.measure(nrsim.Occasion(0, 0, ues, 0 * ues, nrsim.Scenario(), None))
    ssb_dbm = np.eye(16)[[5, 3, 15, 2]][:, None]
    seen = nrsim.Observation(ssb_dbm, ssb_dbm >= 0, np.arange(16), ues, 0 * ues, 0, None, np.array([21, 15, 0, -1]))
    swept = [np.flatnonzero(row).tolist() for row in scheme.choose(seen).second_round]
    assert swept == [[5, 20, 21, 22, 37], [14, 15, 31], [0, 1, 16, 60, 61, 62, 63], [8, 9, 10, 11]]
