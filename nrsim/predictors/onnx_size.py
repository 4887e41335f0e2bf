"""How many parameters an ONNX model has, and how much arithmetic a prediction takes."""

from collections.abc import Iterator, Mapping
from math import prod
from typing import Any

import numpy as np
import onnx
import onnx.inliner

from nrsim.predictors.onnx_file import new_session

_PRODUCTS = (
    "MatMul",
    "MatMulInteger",
    "QLinearMatMul",
    "DynamicQuantizeMatMul",
    "MatMulIntegerToFloat",
    "MatMulNBits",
    "Gemm",
    "QGemm",
)
_CONVOLUTIONS = {"Conv": 1, "ConvInteger": 1, "QLinearConv": 3, "ConvTranspose": 1}  # where the weights are
_RECURRENT = ("RNN", "GRU", "LSTM", "DynamicQuantizeLSTM")
_LINEAR = ("LinearRegressor", "LinearClassifier")
_COUNTED = {*_PRODUCTS, *_CONVOLUTIONS, *_RECURRENT, *_LINEAR, "Einsum"}
_NO_ARITHMETIC = {
    "Cast",
    "CastLike",
    "Concat",
    "Constant",
    "ConstantOfShape",
    "Dropout",
    "Expand",
    "Flatten",
    "Gather",
    "Identity",
    "Pad",
    "Reshape",
    "SequenceAt",
    "Shape",
    "Slice",
    "Split",
    "SplitToSequence",
    "Squeeze",
    "Tile",
    "Transpose",
    "Unsqueeze",
}
_INDICES = (onnx.TensorProto.INT64, onnx.TensorProto.BOOL, onnx.TensorProto.STRING)


def flops(content: bytes, feeds: Mapping[str, np.ndarray]) -> tuple[int, list[str]]:
    """For one run of a model on these inputs, and the operators whose arithmetic is left out.

    They are those of matrix products and convolutions, two for each multiplication. The shapes are taken from a real
    run, since shape inference gives up on the reshapes that exporters write.
    """
    model = onnx.inliner.inline_local_functions(onnx.load_from_string(content))
    graph = model.graph
    counted = [node for node in graph.node if node.op_type in _COUNTED]
    shapes = {each.name: tuple(each.dims) for each in graph.initializer} | {n: v.shape for n, v in feeds.items()}
    wanted = sorted({name for node in counted for name in (*node.input, *node.output) if name} - shapes.keys())
    if wanted:
        graph.output.extend(onnx.ValueInfoProto(name=n) for n in set(wanted) - {each.name for each in graph.output})
        session = new_session(model.SerializeToString(), level=0)
        shapes |= zip(wanted, map(np.shape, session.run(wanted, dict(feeds))), strict=True)
    left_out = {node.op_type for node in graph.node} - _COUNTED - _NO_ARITHMETIC
    return 2 * sum(_multiplications(node, shapes) for node in counted), sorted(left_out)


def _multiplications(node: Any, shapes: Mapping[str, tuple[int, ...]]) -> int:
    kind = node.op_type
    takes = [shapes.get(name, ()) for name in node.input]
    given = prod(shapes.get(node.output[0], ()))
    settings = _attributes(node)
    if kind in _PRODUCTS:
        return given * takes[0][0 if settings.get("transA") else -1]
    if kind in _CONVOLUTIONS:
        return (prod(takes[0]) if kind == "ConvTranspose" else given) * prod(takes[_CONVOLUTIONS[kind]][1:])
    if kind in _RECURRENT:  # each weight of each direction meets each step once
        return prod(takes[0][:2]) * (prod(takes[1]) + prod(takes[2]))
    if kind in _LINEAR:
        return prod(takes[0][:-1]) * len(settings["coefficients"])
    return _einsum(settings["equation"].decode().replace(" ", ""), takes)


def _einsum(equation: str, takes: list[tuple[int, ...]]) -> int:
    sizes = dict[str, int]()
    batches = []
    for term, shape in zip(equation.partition("->")[0].split(","), takes, strict=True):
        before, _, after = term.partition("...")
        end = len(shape) - len(after)
        batches.append(shape[len(before) : end])
        for axis, size in zip(before + after, shape[: len(before)] + shape[end:], strict=True):
            sizes[axis] = max(size, sizes.get(axis, 1))
    return (len(takes) - 1) * prod(sizes.values()) * prod(np.broadcast_shapes(*batches))


def _attributes(node: Any) -> dict[str, Any]:
    return {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}


def parameters(content: bytes) -> int:
    """The stored numbers of a model, without indices, shapes and the statistics of batch normalisation."""
    return sum(_stored(onnx.inliner.inline_local_functions(onnx.load_from_string(content)).graph))


def _stored(graph: Any) -> Iterator[int]:
    apart = {name for node in graph.node if node.op_type == "BatchNormalization" for name in node.input[3:]}
    for node in graph.node:
        settings = _attributes(node)
        if node.op_type == "MatMulNBits":  # several weights lie in each byte
            apart.add(node.input[1])
            yield settings["K"] * settings["N"]
        for each in node.attribute:
            if each.type == each.GRAPH:
                yield from _stored(each.g)
            elif node.domain == "ai.onnx.ml":
                yield len(each.floats)
            elif node.op_type == "Constant" and len(each.t.dims) > 1 and each.t.data_type not in _INDICES:
                yield prod(each.t.dims) * bool(onnx.numpy_helper.to_array(each.t).any())  # zeros are a first state
    yield from (prod(t.dims) for t in graph.initializer if t.name not in apart and t.data_type not in _INDICES)
