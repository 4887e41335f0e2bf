"""What a predictor measures, how large it is, and what one inference costs (TR 38.843 Table 6.3.2-1).

`onnx` is slow to import, so `onnx_size` is imported only once there is an ONNX model to count.
"""

import json
import sys
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import onnxruntime

from nrsim.plugins.loader import Plugin, has
from nrsim.plugins.pickling import CodePickler, model_of
from nrsim.predictors.contract import Observation, PredictorSpec
from nrsim.predictors.onnx_model import OnnxPredictor
from nrsim.predictors.universal.predictor import UniversalPredictor
from nrsim.scenario.scenario import Scenario
from nrsim.schemes.adaptive import Adaptive

OnnxModel = OnnxPredictor | UniversalPredictor
TRAINED_ON_KEY = "nrsim.trained_on"  # in the metadata of an ONNX file
_FACTS = ("set_b", "set_b_codebook", "history", "side", "parameters", "bytes", "flops", "sha256", "trained_on")
_LARGEST_COUNTED_BYTES = 100_000_000  # counting makes several copies of a model, which a run has no memory for


class Held(NamedTuple):
    """A Python object's bytes when pickled, and the numbers in its float arrays, torch parameters and ONNX models."""

    bytes: int
    parameters: int
    models: list[OnnxModel]


class _ByteCounter:
    """A file that keeps nothing but its length."""

    length = 0

    def write(self, content: Any) -> None:
        self.length += memoryview(content).nbytes


class _Counter(CodePickler):
    def __init__(self, file: Any) -> None:
        super().__init__(file)
        self.parameters = 0
        self.models: list[OnnxModel] = []

    def reducer_override(self, item: Any) -> Any:
        torch = sys.modules.get("torch")
        if isinstance(item, OnnxModel):
            self.models.append(item)
            self.parameters += _parameters(item.content)
        elif isinstance(item, onnxruntime.InferenceSession):
            self.parameters += _parameters(content := model_of(item))
            return bytes, (content,)
        elif isinstance(item, np.ndarray) and item.dtype.kind in "fc":
            self.parameters += item.size
        elif torch is not None and isinstance(item, torch.nn.Parameter):
            self.parameters += item.numel()
        return super().reducer_override(item)


def held(plugin: Any) -> Held:
    counter = _Counter(file := _ByteCounter())
    counter.dump(plugin)
    return Held(file.length, counter.parameters, counter.models)


def _parameters(content: bytes) -> int:
    from nrsim.predictors.onnx_size import parameters

    return parameters(content)


def flops_per_inference(model: OnnxModel) -> tuple[int, list[str]]:
    """For one UE, and the operators whose arithmetic is left out."""
    from nrsim.predictors.onnx_size import flops

    spec = model.spec
    beams = np.array(spec.set_b_patterns[0] if spec.set_b_patterns else spec.set_b)
    rng = np.random.default_rng(0)
    rsrp_dbm = rng.normal(-90, 5, (1, spec.history, len(beams)))
    first = np.zeros(1, int)
    seen = Observation(rsrp_dbm, np.ones(rsrp_dbm.shape, bool), beams, first, first, 0, rng)
    total, left_out = flops(model.content, model.feeds(seen))
    return total // (model.batch or 1), left_out


def model_facts(plugin: Plugin, scenario: Scenario) -> dict[str, Any]:
    """For a manifest, or a row of `evaluate`. What is not known is None. docs/tr38843-table.md defines each key."""
    facts: dict[str, Any] = dict.fromkeys(_FACTS)
    # This runs the user's code and model, after the simulation. Whatever they raise must not cost its results.
    with suppress(Exception):
        model = plugin.make(scenario)
        if isinstance(model, Adaptive):
            [model] = held(model).models
        if not has(model, "measure", "choose"):
            facts |= _inputs(model.spec, hasattr(model, "choose_set_b")) | {"side": scenario.inference.side}
        if isinstance(model, OnnxModel):
            facts |= {"sha256": model.sha256, "bytes": len(model.content)}
            if len(model.content) <= _LARGEST_COUNTED_BYTES:
                facts["parameters"] = _parameters(model.content)
                facts["flops"] = flops_per_inference(model)[0] or None
            trained_on = json.loads(model.metadata.get(TRAINED_ON_KEY, "null"))
            json.dumps(trained_on, allow_nan=False)  # a manifest could not be written with NaN in it
            facts["trained_on"] = trained_on
        elif getattr(model, "has_model", True) and (size := held(model)).parameters:
            facts |= {"parameters": size.parameters, "bytes": size.bytes}
    return facts


def _inputs(spec: PredictorSpec, chooses_set_b: bool) -> dict[str, Any]:
    """`set_b` is how many beams an occasion measures, if that is always the same."""
    sizes = {len(beams) for beams in spec.set_b_patterns or [spec.set_b]}
    set_b = sizes.pop() if len(sizes) == 1 and not chooses_set_b else None
    return {"set_b": set_b, "set_b_codebook": spec.set_b_codebook, "history": spec.history}
