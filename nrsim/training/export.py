"""From a torch network to one ONNX file, and back."""

import json
import logging
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

from nrsim.errors import NrsimError
from nrsim.plugins.model_facts import OnnxModel
from nrsim.predictors.contract import PredictorSpec
from nrsim.predictors.onnx_file import new_session
from nrsim.predictors.onnx_model import SPEC_KEY
from nrsim.training.fitting import outputs
from nrsim.training.universal.network import Specialised


class Deployed(nn.Module):
    """A network with the outputs of an ONNX predictor. `temperature` [horizon] calibrates its probabilities."""

    def __init__(self, network: nn.Module, spec: PredictorSpec, temperature: torch.Tensor) -> None:
        super().__init__()
        self.network = network
        self._spec = spec
        self.register_buffer("temperature", temperature[:, None])
        self.eval()

    def forward(self, rsrp_dbm: torch.Tensor) -> tuple[torch.Tensor, ...]:
        own = outputs(self.network, self._spec, rsrp_dbm)
        given = (own.logits, (own.odds / self.temperature).softmax(dim=2), own.rsrp_dbm)
        return tuple(each[:, 0] if self._spec.horizon == 1 else each for each in given if each is not None)


def export(model: Deployed, spec: PredictorSpec, shown: torch.Tensor, metadata: dict[str, str]) -> bytes:
    """An ONNX file with a free batch size and the spec in its metadata, checked against torch on `shown`."""
    with torch.no_grad():
        expected = model(shown)
    names = ["scores", "probability", "rsrp_dbm"][: len(expected)]
    free = ({0: torch.export.Dim("batch")},)
    metadata = {SPEC_KEY: json.dumps(asdict(spec))} | metadata
    content = onnx_content(model, (shown[[0, 0, 0]],), ["set_b_dbm"], names, free, metadata)
    found = new_session(content).run(names, {"set_b_dbm": shown.numpy()})
    # In a network that iterates and picks candidates, rounding grows, and may swap two that are level.
    atol, agreeing = (0.05, 0.95) if isinstance(model.network, Specialised) else (2e-3, 1)
    for name, own, theirs in zip(names, expected, found, strict=True):
        if own.shape != theirs.shape or np.isclose(theirs, own.numpy(), atol=atol, rtol=1e-4).mean() < agreeing:
            raise NrsimError(f"its ONNX export gives other {name} than torch does.")
    return content


def onnx_content(
    model: nn.Module,
    example: tuple[Any, ...],
    input_names: Sequence[str],
    output_names: Sequence[str],
    free_axes: tuple[Any, ...],
    metadata: dict[str, str],
) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        # Not optimised, so that the weights keep their names for fine-tuning. ONNX Runtime optimises as it loads.
        proto = torch.onnx.export(
            model,
            example,
            input_names=input_names,
            output_names=output_names,
            opset_version=18,
            dynamo=True,
            dynamic_shapes=free_axes,
            verbose=False,
            optimize=False,
        ).model_proto
    # The exporter's notes hold stack traces, with the paths of the machine that trained.
    graph = proto.graph
    inner = [item for function in proto.functions for item in (function, *function.node)]
    for item in (proto, graph, *graph.node, *graph.input, *graph.output, *graph.initializer, *inner):
        del item.metadata_props[:]
    del graph.value_info[:]
    onnx.helper.set_model_props(proto, metadata)
    return proto.SerializeToString()


def load_weights(network: nn.Module, model: OnnxModel) -> None:
    """From a file that `export` wrote."""
    stored = {each.name: each for each in onnx.load_from_string(model.content).graph.initializer}
    state = network.state_dict()
    for name, tensor in state.items():
        if tensor.is_floating_point():
            if f"network.{name}" not in stored or tuple(stored[f"network.{name}"].dims) != tensor.shape:
                raise NrsimError(f"{model.name} has no weights that fit the network's '{name}'.")
            state[name] = torch.tensor(onnx.numpy_helper.to_array(stored[f"network.{name}"]))
    network.load_state_dict(state)
