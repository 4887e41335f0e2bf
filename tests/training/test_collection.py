"""Data sets hold what the closed loop shows a predictor, and score it as the loop does."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import DETECTING, SET_B, Strongest, cli
from hypothesis import given, settings
from hypothesis import strategies as st

import nrsim
from nrsim.antenna.codebook import gnb_codebook
from nrsim.results.tables import ACCURACIES
from nrsim.training.examples import Examples, drop_examples, loop_view

REL19 = {"signalling.profile": "rel19"}
SKIPPED = "measurement.skipped_occasions"
TEMPORAL = {SKIPPED: 2, "measurement.measured_occasions": 3, "warmup_s": 0.1, "duration_s": 0.4}


class Mixer:
    """Its scores depend on every value that it is shown, and on its place."""

    def __init__(self, spec):
        self.spec, self.shown = spec, {}
        shape = (spec.history, len(spec.set_b), spec.horizon, spec.set_a)
        self.weights = np.random.default_rng(0).normal(size=shape)

    def __deepcopy__(self, _):
        return self

    def predict(self, seen):
        self.shown |= {(seen.time_s, ue): row for ue, row in zip(seen.ue, seen.rsrp_dbm, strict=True)}
        centred = seen.rsrp_dbm - seen.rsrp_dbm.mean(axis=(1, 2), keepdims=True) + 3 * seen.reported
        scores = np.tensordot(centred, self.weights)
        return nrsim.Prediction(scores, rsrp_dbm=scores / 10 - 100)


@pytest.fixture(scope="module")
def data(small, tmp_path_factory):
    return nrsim.collect(small, tmp_path_factory.mktemp("data") / "set", drops=3, samples=4, every=2, set_b=SET_B)


@pytest.mark.parametrize("side", ["ue", "network"])
@pytest.mark.parametrize(
    ("changes", "spec"),
    [
        ({}, {}),
        (REL19, {}),
        (REL19, {"partial_reports": True}),
        (REL19, {"set_b": range(16), "set_b_codebook": "ssb"}),
        ({}, {"set_b": [9, 2, 5], "set_b_codebook": "ssb"}),
        (TEMPORAL, {"history": 3, "horizon": 2}),
        (TEMPORAL | REL19 | {"measurement.filter_samples": 1}, {"history": 2}),
    ],
)
def test_offline_evaluation_and_the_closed_loop_agree(small, tmp_path, changes, spec, side):
    quiet = {"recovery.enabled": False, "signalling.loss_by_snr": False, "link.enabled": False}
    scenario, spec = small.override(changes | quiet), nrsim.PredictorSpec(**{"set_a": 64, "set_b": SET_B} | spec)
    data = nrsim.collect(scenario, tmp_path, drops=1, samples="all", side=side, set_b=spec, seed=5)
    offline, online = Mixer(spec), Mixer(spec)
    [scored] = nrsim.evaluate(data, offline, split="all")
    looped = nrsim.run(scenario, online, seed=5, training_drops=True).summary
    assert scored["samples"] == looped["samples"]
    predicted = looped["samples"] * (1 - looped["no_prediction_share"])  # a UE may detect nothing
    assert predicted == pytest.approx(len(offline.shown) * max(1, changes.get(SKIPPED, 0)))
    assert predicted > 0.8 * looped["samples"]
    for own, theirs in zip(scored["by_instant"] or (), looped["by_instant"] or (), strict=True):
        assert own == pytest.approx(theirs)
    for key, shown in offline.shown.items():
        np.testing.assert_array_equal(shown, online.shown[key])
    for key in ACCURACIES:
        assert scored[key] == pytest.approx(looped[key])


def test_the_networks_view_lacks_the_reports_that_were_lost(small, tmp_path):
    lossy = small.override(REL19 | {"signalling.loss_rate": 0.3, "warmup_s": 0.4, "channel.los": "always"} | DETECTING)
    views = [nrsim.collect(lossy, tmp_path / side, drops=2, samples=20, side=side) for side in ("ue", "network")]
    at_ue, carried = (np.array([drop["set_b_dbm"] for drop in view.read("set_b_dbm")]) for view in views)
    assert not np.isnan(at_ue).any()
    assert np.isnan(carried).all(axis=-1).mean() == pytest.approx(0.3, abs=0.06)
    assert np.nanmax(np.abs(carried.max(axis=-1) - at_ue.max(axis=-1))) <= 0.501  # the step of the strongest is 1 dB


def test_no_run_meets_a_training_drop_unless_it_asks(small, data):
    full = small.override({"output.full_beams": True})
    stored = next(data.read("true_dbm"))["true_dbm"][0]
    usual, asked = (nrsim.run(full, "exhaustive", training_drops=flag) for flag in (False, True))
    assert np.abs(np.stack(usual.beams.rsrp_dbm)[:12] - stored).mean() > 3
    np.testing.assert_array_equal(np.stack(asked.beams.rsrp_dbm)[:12], stored)
    assert (usual.manifest["training_drops"], asked.manifest["training_drops"]) == (False, True)


def test_pandas_opens_it_and_workers_change_nothing(small, data, tmp_path):
    frame = pd.read_parquet(data.folder / "samples")
    assert len(frame) == len(data) == 3 * 4 * 12
    assert frame.time_s.unique().tolist() == pytest.approx([0.04, 0.08, 0.12, 0.16])
    assert (np.stack(frame.true_dbm).argmax(axis=1) == frame.genie_beam).all()
    np.testing.assert_array_equal(np.stack(frame.set_a_dbm)[:, SET_B], np.stack(frame.set_b_dbm))
    assert frame.distance_m.to_numpy() == pytest.approx(np.hypot(frame.x_m, frame.y_m))
    again = nrsim.collect(small, tmp_path, drops=3, samples=4, every=2, set_b=SET_B, workers=2)
    assert again.manifest == data.manifest


def test_events_change_the_world_that_is_collected_but_not_what_is_measured(small, tmp_path):
    events = [{"at_s": 0.1, "predictor": "bl_8_64", "gnb": {"columns": 16}}]
    scenario = small.override({"events": events, "ue.legacy_share": 0.5})
    data = nrsim.collect(scenario, tmp_path / "all", drops=1, samples="all")
    assert not np.isnan(next(data.read("set_a_dbm"))["set_a_dbm"]).any()
    assert [codebook.split()[0] for codebook in data.codebook_ids] == ["4x16", "4x8"]
    with pytest.raises(nrsim.NrsimError, match="lies after the last sample"):
        nrsim.collect(scenario, tmp_path / "one")


def test_evaluation_says_where_it_differs_from_the_loop(small, tmp_path):
    data = nrsim.collect(small.override({"inference.side": "ue"}), tmp_path, drops=1, samples=5, side="network")
    [scored] = nrsim.evaluate(data, Mixer(replace(Strongest.spec, history=3)))
    assert scored["samples"] == 5 * 12
    assert ["shorter history at 2 occasion" in scored["notes"][0], "network's view" in scored["notes"][1]] == [
        True,
        True,
    ]
    assert "flatters a model" in nrsim.evaluate(data, Strongest(), split="all")[0]["notes"][-1]


def test_ten_drops_split_eight_one_one(small, tmp_path):
    data = nrsim.collect(small.override({"network.ues_per_sector": 1}), tmp_path, drops=10)
    assert [len(data.drops(split)) for split in ("train", "validation", "test", "all")] == [8, 1, 1, 10]


@pytest.mark.parametrize("codebook", ["set_a", "ssb"])
def test_a_mirrored_sample_is_what_a_mirrored_array_would_measure(small, data, codebook):
    spec = nrsim.PredictorSpec(64, range(64 if codebook == "set_a" else 16), set_b_codebook=codebook)
    (plain, _), (image, _) = drop_examples(data, spec, "test", [None], judged=False, mirror=True)
    book = gnb_codebook(small.gnb)
    across = np.abs(book.array.positions[:, None] * [-1, 1] - book.array.positions).sum(axis=-1).argmin(axis=1)
    twin = np.abs(book.weights[:, across] @ book.weights.conj().T).argmax(axis=1)
    np.testing.assert_array_equal(image.label_dbm, plain.label_dbm[:, twin[:64]])
    np.testing.assert_array_equal(
        image.seen_dbm, plain.seen_dbm[:, twin[:64] if codebook == "set_a" else twin[64:] - 64]
    )


@pytest.fixture(scope="module")
def consecutive(small, tmp_path_factory):
    timing = TEMPORAL | {"measurement.filter_samples": 1}
    return nrsim.collect(small.override(timing), tmp_path_factory.mktemp("data") / "set", drops=2, samples=3)


@settings(max_examples=15)
@given(st.integers(1, 3), st.integers(1, 6))
def test_training_windows_look_back_and_their_labels_ahead(consecutive, history, horizon):
    spec = nrsim.PredictorSpec(64, range(64), history, horizon)
    parts = [part for part, _ in drop_examples(consecutive, spec, "all", [loop_view(consecutive)], judged=False)]
    examples, frame = Examples.joined(parts), pd.read_parquet(consecutive.folder / "samples")
    np.testing.assert_array_equal(examples.label_dbm, np.stack(frame.true_dbm))
    assert len(examples.past) == 2 * 12 * (15 - history)
    rows, newest = np.hstack([examples.past, examples.future]), examples.past[:, -1:]
    for column, step in (("drop", 0), ("ue", 0), ("occasion", np.arange(1 - history, 1 + horizon))):
        values = frame[column].to_numpy()
        assert (values[rows] - values[newest] == step)[rows >= 0].all()


def test_figures_of_a_predictor_whose_errors_are_known(data):
    class Boastful:
        spec = nrsim.PredictorSpec(64, range(64))

        def predict(self, seen):
            return nrsim.Prediction(seen.rsrp_dbm, np.full(seen.rsrp_dbm.shape, 0.7), seen.rsrp_dbm + 2)

    [scored] = nrsim.evaluate(data, Boastful())
    assert (scored["top1"], scored["edge_within_1db"], scored["gap_db"], scored["samples"]) == (1, 1, 0, 48)
    assert (scored["rsrp_error_db"], scored["calibration_error"]) == pytest.approx((2, 0.3))


def truncate(folder):
    (path := folder / "samples" / "drop-00001.parquet").write_bytes(path.read_bytes()[:-9])


def flip(folder):
    content = bytearray((path := folder / "samples" / "drop-00000.parquet").read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def edit(**changes):
    return lambda folder: (path := folder / "dataset.json").write_text(
        json.dumps(json.loads(path.read_text()) | changes)
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (truncate, r"drop-00001.parquet has [\d,]+ bytes, not"),
        (flip, "drop-00000.parquet is damaged"),
        (lambda folder: (folder / "samples" / "drop-00002.parquet").unlink(), "drop-00002.parquet is missing"),
        (lambda folder: (folder / "dataset.json").unlink(), "its collection has not finished"),
        (lambda folder: (folder / "dataset.json").write_text("{"), "dataset.json is damaged"),
        (edit(format_version=99), "newer than this nrsim's"),
        (edit(every=1), "does not have the rows"),
    ],
)
def test_a_damaged_data_set_is_refused_by_name(data, tmp_path, damage, message):
    damage(shutil.copytree(data.folder, tmp_path / "copy"))
    with pytest.raises(nrsim.NrsimError, match=message) as refusal:
        nrsim.evaluate(tmp_path / "copy", Strongest())
    assert "copy" in str(refusal.value)


def test_a_data_set_that_does_not_fit_is_refused_by_name(small, data, tmp_path):
    carried = nrsim.collect(small.override(REL19), tmp_path / "carried", drops=1, side="network", set_b=[1, 2])
    for dataset, predictor, message in (
        (data, "snh_8_32", "set does not fit snh_8_32: it predicts 32 beams"),
        (data, Mixer(replace(Strongest.spec, history=2)), "set does not fit the model: .*consecutive"),
        (carried, Strongest(), "carried does not fit the model: .*another Set B"),
        (data, "exhaustive", "is a scheme"),
    ):
        with pytest.raises(nrsim.NrsimError, match=message):
            nrsim.evaluate(dataset, predictor)


def test_collect_and_evaluate_from_the_command_line(tmp_path):
    sizes = ["--set", "network.sites=1", "--set", "duration_s=0.06", "--drops", 1]
    assert json.loads(cli("collect", "paper-sbp", *sizes, "--out", tmp_path / "d", "--json").stdout)["rows"] == 90
    [scored] = json.loads(cli("evaluate", tmp_path / "d", "--predictor", "bl_16_64", "--json").stdout)
    assert scored["within_1db"] == scored["baseline"]["within_1db"] > 0
