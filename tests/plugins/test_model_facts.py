"""What a manifest says of its model."""

import numpy as np
import pytest
from helpers import Strongest, strongest_as_onnx

import nrsim
from nrsim.plugins.loader import find_plugin
from nrsim.plugins.model_facts import model_facts


class Weighty(Strongest):
    def __init__(self):
        self.weights = np.zeros((100, 10))


class Unpicklable(Weighty):
    def __reduce__(self):
        raise RuntimeError("no")


@pytest.mark.parametrize("batch", ["batch", 3])
def test_a_matrix_product_has_its_known_size(small, tmp_path, batch):
    path = strongest_as_onnx(tmp_path / "m.onnx", batch=batch)
    nrsim.run(small.override({"link.enabled": False}), path, out=tmp_path / "out")
    model = nrsim.load_result(tmp_path / "out").manifest["model"]
    assert (model["parameters"], model["flops"], model["bytes"]) == (16 * 64 + 64, 2 * 16 * 64, path.stat().st_size)
    assert (model["set_b"], model["side"], model["trained_on"]) == (16, "network", None)


def test_adaptive_has_the_facts_of_its_model(small):
    assert model_facts(find_plugin("adaptive"), small) == model_facts(find_plugin("spatial_8_64"), small)
    assert model_facts(find_plugin("adaptive"), small)["flops"] == 269_400  # as its card says


@pytest.mark.parametrize(
    ("predictor", "set_b", "parameters"),
    [(Weighty, 16, 1000), (Unpicklable, 16, None), (Strongest, 16, None), ("bl_8_64", 8, None), ("genie", None, None)],
)
def test_what_is_not_known_is_null(small, predictor, set_b, parameters):
    model = nrsim.run(small.override({"link.enabled": False}), predictor).manifest["model"]
    assert (model["set_b"], model["parameters"], model["flops"]) == (set_b, parameters, None)
