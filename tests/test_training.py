import numpy as np
import pytest

import nrsim
from nrsim.training.recipes import train
from nrsim.training.samples import collect


def test_no_run_meets_a_training_drop(small):
    [samples] = collect(small, drops=1, seed=0, workers=1, progress=None)
    met = np.stack(nrsim.run(small.override({"output.full_beams": True}), "exhaustive", seed=0).beams.scores)
    assert samples.shape == (2 * 12, 64)
    assert np.abs(samples[:12] - met[:12]).mean() > 3


def test_training_gives_a_model_that_beats_its_baseline(small, tmp_path):
    pytest.importorskip("torch", reason="training needs the `train` extra")
    card = train("sbp2_16_64", tmp_path, drops=5, epochs=12, seed=0, workers=1, stage=lambda *_: lambda _: None)
    trained, baseline = (nrsim.run(small, p, drops=4).summary for p in (tmp_path / "sbp2_16_64.onnx", "bl_16_64"))
    assert trained["within_1db"] > baseline["within_1db"] + 0.2
    assert "--drops 5 --epochs 12" in card
    assert b"networks.py" not in (tmp_path / "sbp2_16_64.onnx").read_bytes()
