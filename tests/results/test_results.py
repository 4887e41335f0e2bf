import hashlib
import json
import weakref
from importlib import resources

import numpy as np
import pandas as pd
import pytest
from helpers import Strongest, assert_same_tables
from scipy.stats import gmean

import nrsim
from nrsim import NrsimError
from nrsim.simulation import memory
from nrsim.simulation.scoring import accuracy_terms, against_genie


@pytest.fixture(scope="module")
def scenario(small):
    return small.override({"monitoring.enabled": True, "duration_s": 0.5})


@pytest.fixture(scope="module")
def result(scenario):
    return nrsim.run(scenario, Strongest(), drops=2, seed=5)


def test_the_summary_can_be_recomputed_from_the_tables(result):
    beams, messages, modes, ue_seconds = result.beams, result.messages, result.modes, 24 * 0.5
    bits = messages.groupby("direction").bits.sum() / ue_seconds
    expected = {
        "top1": (beams.predicted_beam == beams.genie_beam).mean(),
        "top4": (beams.genie_rank <= 4).mean(),
        "within_1db": (beams.gap_db < 1).mean(),
        "gap_db": beams.gap_db.mean(),
        "served_within_1db": beams.served_within_1db.mean(),
        "served_gap_db": beams.served_gap_db.mean(),
        "mor_ue": 1 - (beams.beams_measured - beams.ssb_measured).mean() / 64,
        "mor_cell": 1 - messages.resources[messages.kind == "csi_rs"].mean() / 64,
        "measurements_per_ue_s": beams.beams_measured.sum() / ue_seconds,
        "ul_bits_per_ue_s": bits["ul"],
        "dl_bits_per_ue_s": bits["dl"],
        "fallback_share": (modes.end_s - modes.start_s)[modes.fallback].sum() / ue_seconds,
        "samples": len(beams),
    }
    assert 0 < expected["fallback_share"] < 1
    assert {key: result.summary[key] for key in expected} == pytest.approx(expected)
    assert result.summary["throughput_mbps"]["geomean"] == pytest.approx(gmean(result.ues.throughput_mbps))
    assert result.summary["sinr_db"]["p5"] == pytest.approx(result.ues.sinr_db.quantile(0.05))
    per_ue = beams.groupby(["drop", "ue"]).genie_rsrp_dbm.mean()
    assert result.summary["genie_rsrp_dbm"]["p50"] == pytest.approx(per_ue.median())
    assert beams.time_s.min() == messages.time_s.min() == modes.start_s.min() == 0.04


def test_rank_and_gap_by_hand():
    truth_dbm = np.array([[-80, -70, -75.0]] * 4 + [[-110, -70, -75]] * 2)
    scores = np.full((6, 3), np.nan)
    scores[:3] = [[3, 2, 1], [0, 0, 0], [1, -np.inf, -np.inf]]
    columns = against_genie(truth_dbm, scores, np.arange(6) < 5)
    assert columns["genie_rank"].tolist() == [2, 2, 3, 4, 4, None]
    assert columns["gap_db"] == pytest.approx([10, 10, 10, 30, 40, np.nan], nan_ok=True)
    assert accuracy_terms(columns)["top4"].tolist() == [True] * 3 + [False] * 3


def test_a_figure_with_no_samples_is_null(small):
    summary = nrsim.run(small.override({"warmup_s": 0.005, "duration_s": 0.01, "link.enabled": False})).summary
    empty = ("top1", "gap_db", "by_instant", "mor", "mor_ue", "mor_cell", "throughput_mbps", "genie_rsrp_dbm")
    assert [summary[key] for key in empty] == [None] * len(empty)
    assert summary["samples"] == 0


def test_a_stored_result_opens_whole(scenario, result, tmp_path, monkeypatch):
    monkeypatch.setattr("nrsim.results.parts.ROWS_PER_GROUP", 50)
    nrsim.run(scenario, Strongest(), drops=2, seed=5, out=tmp_path / "out")
    stored = nrsim.load_result(tmp_path / "out")
    assert_same_tables(stored, result)
    assert (stored.summary, stored.scenario) == (result.summary, scenario)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out" / "beams"), result.beams)


def test_the_manifest_says_how_a_result_came_about(small, tmp_path):
    nrsim.run(small, "sbp2_16_64", seed=7, out=tmp_path)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    model = (resources.files("nrsim.models") / "sbp2_16_64.onnx").read_bytes()
    assert (manifest["format_version"], manifest["seed"], manifest["versions"]["numpy"]) == (2, 7, np.__version__)
    assert manifest["predictor"]["sha256"] == hashlib.sha256(model).hexdigest()
    assert manifest["scenario"]["gnb"]["columns"] == 8


def test_out_never_overwrites(small, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for out in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(NrsimError, match="already exists"):
            nrsim.run(small, out=out)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("notes.txt", "mine")]


@pytest.mark.parametrize("failing_drop", [0, 1])
def test_a_failed_run_keeps_its_finished_drops_and_nothing_else(small, tmp_path, monkeypatch, failing_drop):
    def fail(sim):
        yield sim.wait(seconds=0.2)
        assert sim.drop != failing_drop

    monkeypatch.setattr("nrsim.results.parts.ROWS_PER_GROUP", 20)
    with pytest.raises(nrsim.PluginError):
        nrsim.run(small, script=fail, drops=2, out=tmp_path / "out")
    if failing_drop == 0:
        assert not (tmp_path / "out").exists()
    else:
        assert [path.name for path in (tmp_path / "out" / "beams").iterdir()] == ["drop-00000.parquet"]
        with pytest.raises(NrsimError, match="has not finished"):
            nrsim.load_result(tmp_path / "out")


def test_a_damaged_result_says_so(small, tmp_path):
    manifest = nrsim.run(small, out=tmp_path).manifest
    (tmp_path / "beams" / "drop-00000.parquet").write_text("cut")
    with pytest.raises(NrsimError, match="damaged"):
        _ = nrsim.load_result(tmp_path).beams
    (tmp_path / "ues" / "drop-00000.parquet").unlink()
    with pytest.raises(NrsimError, match="is missing"):
        nrsim.load_result(tmp_path)
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(NrsimError, match="Upgrade nrsim"):
        nrsim.load_result(tmp_path)


def test_one_seed_gives_the_same_tables_with_any_number_of_workers(scenario):
    class Noisy(Strongest):
        def __init__(self):
            self.model = nrsim.load_predictor("sbp2_16_64")
            self.spec = self.model.spec

        def predict(self, seen):
            return nrsim.Prediction(self.model.predict(seen).scores + seen.rng.normal(size=(len(seen.ue), 1, 64)))

    plugin = Noisy()
    here, workers, other = (
        nrsim.run(scenario, plugin, drops=3, seed=seed, workers=count) for seed, count in ((1, 1), (1, 2), (2, 1))
    )
    assert_same_tables(here, workers)
    assert not here.ues.x_m.equals(other.ues.x_m)
    replayed = nrsim.Simulation(scenario, plugin, seed=1, drop=2).run().beams
    pd.testing.assert_frame_equal(replayed, here.beams[here.beams["drop"] == 2].reset_index(drop=True))


def test_a_run_too_large_for_the_machine_is_refused_with_an_estimate():
    huge = nrsim.Scenario().override({"network.sites": 19, "network.ues_per_sector": 1000, "duration_s": 80_000})
    with pytest.raises(NrsimError, match=r"needs about [\d,]+ GB"):
        nrsim.run(huge)


def test_finished_drops_do_not_pile_up(small, monkeypatch):
    monkeypatch.setattr(memory, "_UNCOLLECTED_BYTES", 1.5 * memory.drop_bytes(small))
    drops = weakref.WeakSet()
    for _ in range(7):
        nrsim.run(small, script=lambda sim: drops.add(sim.env))
    assert 1 <= len(drops) <= 2
