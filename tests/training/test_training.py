import json
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from helpers import cli

import nrsim
from nrsim.predictors.baselines import StrongestMeasured
from nrsim.training.recipes import RECIPES, SPATIAL_SET_B, TEMPORAL_SET_B
from nrsim.training.sources import Source

MODELS = Path(__file__).parents[2] / "models"
needs_torch = pytest.mark.skipif(find_spec("torch") is None, reason="training needs the `train` extra")
NETWORKS = """
import torch

class Small(torch.nn.Module):
    def __init__(self, spec):
        super().__init__()
        self.layer = torch.nn.Linear(len(spec.set_b), spec.set_a)

    def forward(self, rsrp_dbm):
        return self.layer((rsrp_dbm - rsrp_dbm.amax(1, keepdim=True)) / 3)

class Narrow(Small):
    def forward(self, rsrp_dbm):
        return super().forward(rsrp_dbm)[:, :5]

class TwoFaced(Small):
    def forward(self, rsrp_dbm):
        return super().forward(rsrp_dbm) + torch.compiler.is_exporting()
"""


@pytest.fixture(scope="module")
def wide(small):
    return small.override({"network.ues_per_sector": 60, "link.enabled": False})


@pytest.fixture(scope="module")
def data(wide, tmp_path_factory):
    return nrsim.collect(wide, tmp_path_factory.mktemp("data") / "set", drops=8, samples=3, set_b="spatial_16_64")


@needs_torch
def test_a_trained_model_beats_its_baseline_in_the_loop(wide, data, tmp_path):
    done = cli("train", data.folder, "--epochs", 8, "--out", tmp_path / "mine.onnx", "--json")
    [held_out], model = json.loads(done.stdout), nrsim.load_predictor(tmp_path / "mine.onnx")
    trained, baseline = (nrsim.run(wide, each).summary for each in (model, StrongestMeasured(model.spec)))
    assert trained["within_1db"] > baseline["within_1db"] + 0.1
    assert held_out["generalisation"] == {"case": "1", "trained_on": ["set"], "differs_in": []}
    assert held_out["calibration_error"] < 0.1
    assert held_out["rsrp_error_db"] < 1.5
    assert (model.spec.set_b, model.spec.codebook_id) == (SPATIAL_SET_B[16], wide.gnb.codebook_id)
    assert (data.partial_reports, model.spec.partial_reports) == (True, False)  # ideal reports are whole
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".csv", ".md", ".onnx", ".png"]
    assert "--epochs 8 --seed 0" in (tmp_path / "mine.md").read_text()
    assert b"networks.py" not in model.content


@needs_torch
def test_fine_tuning_starts_from_the_bundled_weights_and_mixes_data(wide, data, tmp_path):
    other = nrsim.collect(wide.override({"gnb.columns": 16}), tmp_path / "other", drops=8, samples=3)
    tuned = nrsim.train([data, other], tmp_path, start_from="sbp2_16_64", epochs=3)
    before = [each["within_1db"] for each in nrsim.evaluate([data, other], "sbp2_16_64", split="validation")]
    assert tuned.curves.within_1db[0] == pytest.approx(np.mean(before), abs=0.002)
    assert tuned.curves.within_1db.max() > np.mean(before) + 0.01
    assert len(nrsim.load_predictor(tuned.path).spec.codebook_ids) == 2
    assert [row["generalisation"]["case"] for row in tuned.held_out] == ["2A", "2A"]


@needs_torch
def test_a_recipe_collects_its_data_once_and_trains_a_temporal_model_on_reports(tmp_path, monkeypatch):
    source = Source("paper-tbp", {"network.sites": 1, "signalling.profile": "rel19", "warmup_s": 0}, 0, 4, 2)
    monkeypatch.setitem(RECIPES, "temporal_16_32", replace(RECIPES["temporal_16_32"], sources={"few": source}))
    trained = nrsim.train(None, tmp_path, recipe="temporal_16_32", keep_data=tmp_path, labels="measured", epochs=12)
    [held_out], spec = trained.held_out, nrsim.load_predictor(trained.path).spec
    assert (spec.history, spec.horizon, spec.partial_reports) == (5, 4, True)
    assert min(held_out["within_1db_by_step"]) > 0.4
    assert "nrsim train --recipe temporal_16_32 --labels measured --epochs 12" in trained.card
    assert len(source.dataset(tmp_path / "few", 1, pytest.fail)) == 4 * 12 * 30
    with pytest.raises(nrsim.NrsimError, match="another data set"):
        source._replace(seed=1).dataset(tmp_path / "few", 1, None)


@needs_torch
def test_a_users_own_network(data, tmp_path):
    (tmp_path / "own.py").write_text(NETWORKS)
    trained = nrsim.train(data, tmp_path / "m", network=f"{tmp_path}/own.py:Small", set_b=range(0, 64, 2), epochs=3)
    assert trained.curves.validation_loss.iloc[-1] < trained.curves.validation_loss[0] / 2
    assert "2,112 parameters, 4,096 FLOPs" in trained.card
    for name, message in (
        ("Narrow", r"Narrow: forward gives \[512, 1, 5\]"),
        ("TwoFaced", "export gives other scores"),
    ):
        with pytest.raises(nrsim.NrsimError, match=message):
            nrsim.train(data, tmp_path / "bad.onnx", network=f"{tmp_path}/own.py:{name}")
    assert not (tmp_path / "bad.onnx").exists()


@needs_torch
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"recipe": "tbp_8_32"}, "set does not fit the model: its Set A has 64 beams"),
        ({"recipe": "spatial_61_64"}, "Did you mean"),
        ({"start_from": "bl_8_64"}, "cannot be fine-tuned"),
        ({"recipe": "sbp2_8_64", "history": 2}, "no history or horizon"),
        ({"history": 9}, "too short for a history of 9"),
        ({"horizon": 9}, "too short for a horizon of 9"),
        ({"device": "abacus"}, "cannot use the device 'abacus'"),
        ({"out": "taken.onnx"}, "taken.md already exists"),
    ],
)
def test_what_cannot_be_trained_is_refused(data, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    Path("taken.md").write_text("notes")
    with pytest.raises(nrsim.NrsimError, match=message):
        nrsim.train(data, **{"out": "new.onnx"} | arguments)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("taken.md", "notes")]


def test_without_torch_it_names_the_extra(data, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(nrsim.NrsimError, match=r'pip install ".\[train\]"'):
        nrsim.train(data, tmp_path)


@needs_torch
@pytest.mark.parametrize("name", RECIPES)
def test_a_bundled_model_is_its_recipes_network_within_the_papers_limits(name):
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from nrsim.training.export import load_weights
    from nrsim.training.fitting import outputs
    from nrsim.training.networks import NETWORKS

    recipe, model = RECIPES[name], nrsim.load_predictor(name)
    spec, network = model.spec, NETWORKS[recipe.network](recipe.spec, **recipe.arguments).eval()
    load_weights(network, model)
    shown = np.random.default_rng(0).normal(-90, 6, (4, spec.history, len(spec.set_b))).astype(np.float32)
    scores = model.predict(nrsim.Observation(shown, None, None, None, None, 0, None)).scores
    assert outputs(network, spec, torch.tensor(shown).squeeze(1)).logits.detach().numpy() == pytest.approx(
        scores, abs=2e-3
    )
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network(torch.tensor(shown).squeeze(1))
    size = {"parameters": sum(each.numel() for each in network.parameters()), "flops": counter.get_total_flops() // 4}
    parameters, flops = 150e3, 1.2e6
    if spec.history > 1:
        parameters, flops = 200e3, 2e6
    assert (size["parameters"] <= parameters, size["flops"] < flops, len(model.content) < 1e6) == (True, True, True)
    card = (MODELS / f"{name}.md").read_text(encoding="utf-8")
    assert "{parameters:,} parameters, {flops:,} FLOPs".format(**size) in card
    assert f"nrsim train --recipe {name} --epochs {recipe.epochs} --seed 0" in card
    assert spec.set_b == recipe.spec.set_b


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unseen")
    sizes = {"paper-sbp": {"drops": 2}, "paper-tbp": {"drops": 3, "samples": 8}}
    return {name: nrsim.collect(name, folder / name, seed=99, set_b=[0], **size) for name, size in sizes.items()}


@pytest.mark.parametrize("name", RECIPES)
def test_a_bundled_model_beats_the_strongest_of_its_set_b(unseen, name):
    model = nrsim.load_predictor(name)
    [scored] = nrsim.evaluate(unseen["paper-tbp" if model.spec.history > 1 else "paper-sbp"], model, split="all")
    assert scored["gap_db"] < scored["baseline"]["gap_db"]
    assert scored["within_1db"] > scored["baseline"]["within_1db"]


@pytest.mark.parametrize("sets", [SPATIAL_SET_B, TEMPORAL_SET_B])
def test_set_b_patterns_are_nested(sets):
    assert set(sets[8]) < set(sets[16]) < set(sets[32])
    assert [len(set(beams)) for beams in sets.values()] == list(sets)
