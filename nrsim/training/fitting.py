"""The paper's training recipe, and export to ONNX."""

import json
import logging
import warnings
from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict

import numpy as np
import torch
from torch import nn

from nrsim.predictors.contract import PredictorSpec
from nrsim.predictors.onnx_model import SPEC_KEY

_BATCH = 512


def fit(
    network: nn.Module, spec: PredictorSpec, train: np.ndarray, validation: np.ndarray, epochs: int,
    progress: Callable[[float], None] | None,
) -> nn.Module:  # fmt: skip
    """Adam, StepLR from 0.01 and cross-entropy, on Set A RSRP [sample, beam]. Keeps the epoch that validates best."""
    (inputs, labels), (held_inputs, held_labels) = (
        (torch.tensor(rsrp_dbm[:, spec.set_b]), torch.tensor(rsrp_dbm.argmax(axis=1)))
        for rsrp_dbm in (train, validation)
    )
    optimiser = torch.optim.Adam(network.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, step_size=max(1, epochs // 4), gamma=0.25)
    best, least_loss = network, np.inf
    for _ in range(epochs):
        network.train()
        for rows in torch.randperm(len(inputs)).tensor_split(max(1, len(inputs) // _BATCH)):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(inputs[rows]), labels[rows]).backward()
            optimiser.step()
        schedule.step()
        network.eval()
        with torch.no_grad():
            loss = nn.functional.cross_entropy(network(held_inputs), held_labels).item()
        if loss < least_loss:
            best, least_loss = deepcopy(network), loss
        if progress is not None:
            progress(1)
    return best


def export(network: nn.Module, spec: PredictorSpec) -> bytes:
    """An ONNX file with a free batch size, and the spec in its metadata."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network, (torch.zeros(2, len(spec.set_b)),), input_names=["rsrp_dbm"], output_names=["scores"],
            dynamic_shapes=({0: torch.export.Dim("batch")},), opset_version=18, dynamo=True, verbose=False,
        )  # fmt: skip
    model = program.model_proto
    # The exporter's notes hold stack traces, with the paths of the machine that trained.
    graph = model.graph
    for item in (model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del item.metadata_props[:]
    model.metadata_props.add(key=SPEC_KEY, value=json.dumps(asdict(spec)))
    return model.SerializeToString()
