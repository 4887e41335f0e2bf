"""How large a Python plugin is."""

import io
import sys
from typing import Any

import numpy as np
import onnxruntime

from nrsim.plugins.pickling import CodePickler, model_of
from nrsim.predictors.onnx_model import OnnxPredictor
from nrsim.predictors.onnx_size import parameters


class _Counter(CodePickler):
    parameters = 0

    def reducer_override(self, item: Any) -> Any:
        torch = sys.modules.get("torch")
        if isinstance(item, OnnxPredictor):
            self.parameters += parameters(item.content)
        elif isinstance(item, onnxruntime.InferenceSession):
            self.parameters += parameters(content := model_of(item))
            return bytes, (content,)
        elif isinstance(item, np.ndarray) and item.dtype.kind in "fc":
            self.parameters += item.size
        elif torch is not None and isinstance(item, torch.nn.Parameter):
            self.parameters += item.numel()
        return super().reducer_override(item)


def held(plugin: Any) -> tuple[int, int]:
    """A Python object's bytes when pickled, and the numbers in its float arrays, torch parameters and ONNX models."""
    counter = _Counter(file := io.BytesIO())
    counter.dump(plugin)
    return file.tell(), counter.parameters
