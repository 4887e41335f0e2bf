"""Plugins and files that several tests use."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pandas as pd
from onnx import helper, numpy_helper

import nrsim

SET_B = list(range(0, 64, 4))
DETECTING = {"measurement.detection_db": -100}  # every beam, however weak
TABLES = ("beams", "ues", "cells", "messages", "modes", "link_events")


class Strongest:
    spec = nrsim.PredictorSpec(set_a=64, set_b=range(0, 64, 4))

    def predict(self, seen):
        scores = np.full((len(seen.ue), 1, 64), -np.inf)
        scores[:, 0, self.spec.set_b] = seen.rsrp_dbm[:, -1]
        return nrsim.Prediction(scores=scores)


class WrongUntil:
    """Picks the weakest beam before `end_s`, and the strongest from then on."""

    spec = nrsim.PredictorSpec(set_a=64, set_b=range(64))

    def __init__(self, end_s=np.inf):
        self.end_s = end_s

    def predict(self, seen):
        return nrsim.Prediction(seen.rsrp_dbm * (-1 if seen.time_s < self.end_s else 1))


class WideThenNarrow:
    def measure(self, occasion):
        return nrsim.Sweep(range(16), rs="ssb")

    def choose(self, seen):
        return nrsim.Choice(second_round=np.arange(64) // 4 == seen.rsrp_dbm[:, -1].argmax(axis=1)[:, None])


def strongest_as_onnx(path, dtype=np.float32, batch="batch", history_axis=False, spec=True, ir_version=9):
    """The Strongest predictor as a matrix product."""
    weights = np.eye(64, dtype=dtype)[SET_B]
    kind, middle = helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), [1] * history_axis
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["placed"]), helper.make_node("Add", ["placed", "b"], ["y"])],
        "strongest",
        [helper.make_tensor_value_info("x", kind, [batch, *middle, 16])],
        [helper.make_tensor_value_info("y", kind, [batch, *middle, 64])],
        [numpy_helper.from_array(weights, "w"), numpy_helper.from_array(1000 * (weights.sum(axis=0) - 1), "b")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=ir_version)
    if spec:
        helper.set_model_props(model, {"nrsim.spec": json.dumps({"set_a": 64, "set_b": SET_B})})
    onnx.save(model, path)
    return path


def assert_same_tables(first, second):
    for table in TABLES:
        pd.testing.assert_frame_equal(getattr(first, table), getattr(second, table), check_exact=True)


def cli(*arguments, cwd=None):
    command = [sys.executable, "-m", "nrsim", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", cwd=cwd, check=False)
