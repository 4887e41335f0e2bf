"""Rebuilding `universal`, and specialising it."""

import numpy as np
import pytest

import nrsim

pytest.importorskip("torch")

from nrsim.training import universal_recipe
from nrsim.training.universal import worlds
from nrsim.training.universal.lessons import draw_lesson

SITE = nrsim.Scenario.load("paper-sbp").override({"network.sites": 1, "link.enabled": False, "warmup_s": 0.04})


def test_a_lesson_shows_nothing_that_was_not_reported():
    world = worlds.make_world(0, 1)
    rng = np.random.default_rng(0)
    for feeds, truth_dbm in (draw_lesson(world, 16, rng) for _ in range(200)):
        assert all(np.isfinite(values).all() for values in (*feeds.values(), truth_dbm))
        assert (feeds["measured_dbm"][feeds["is_reported"] == 0] == -156).all()
        assert (feeds["is_reported"] <= feeds["is_measured"]).all()
        assert feeds["is_reported"].any(axis=2).all()


def test_the_recipe_gives_a_file_that_runs_on_another_codebook(tmp_path, monkeypatch):
    monkeypatch.setattr(universal_recipe, "WORLDS", 4)
    monkeypatch.setattr(universal_recipe, "STEPS", 20)
    trained = nrsim.train(None, tmp_path, recipe="universal", epochs=2)
    assert trained.curves.train_loss.diff().iloc[-1] < 0
    assert "3 simulated drops" in trained.card
    scenario = SITE.override({"gnb.columns": 12, "gnb.beam_azimuths": 20, "duration_s": 0.1})
    assert nrsim.run(scenario, f"{trained.path}(beams=30)").summary["within_1db"] > 0.85


def test_it_is_specialised_to_a_plain_model_that_starts_as_good(tmp_path):
    data = nrsim.collect(SITE, tmp_path / "data", drops=4, samples=4, set_b="universal")
    trained = nrsim.train(data, tmp_path / "own.onnx", start_from="universal", epochs=1)
    [before] = nrsim.evaluate(data, "universal", split="validation")
    assert trained.curves.within_1db[0] == pytest.approx(before["within_1db"], abs=0.01)
    [after] = nrsim.evaluate(data, trained.path, split="validation")
    assert after["within_1db"] > before["within_1db"] - 0.01
    assert nrsim.load_predictor(trained.path).spec.set_b == data.set_b


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ("data", {"recipe": "universal"}, "use --from universal"),
        (None, {"recipe": "universal", "set_b": [0]}, "takes only"),
        ("data", {"start_from": "universal", "recipe": "sbp2_16_64"}, "its own network"),
    ],
)
def test_options_that_cannot_apply_are_refused(tmp_path, data, options, cause):
    with pytest.raises(nrsim.NrsimError, match=cause):
        nrsim.train(data, tmp_path, **options)
