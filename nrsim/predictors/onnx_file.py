"""From an ONNX file to self-contained bytes and a session. `onnx` is slow to import, so only models that need it do."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from nrsim.errors import NrsimError

MAX_MODEL_BYTES = 1_000_000_000
# Without it, sums of 8-bit products saturate on x86 processors that lack VNNI, and a quantised model errs silently.
_EXACT_INTEGERS = "session.x64quantprecision"
_EXTERNAL = b"\x0a\x08location"  # how protobuf writes the key that every external tensor has

# The variable comes too late for a script that imported ONNX Runtime before nrsim, and some Windows builds ignore it.
if os.environ.get("ORT_DISABLE_TELEMETRY") == "1":
    onnxruntime.disable_telemetry_events()


def new_session(
    model: bytes,
    level: int | None = None,
    providers: Sequence[str] = ("CPUExecutionProvider",),
    exact_integers: bool = True,
) -> Any:
    """With one thread. `level` is that of graph optimisation, from 0 for none."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # failures arrive as exceptions
    if exact_integers:
        options.add_session_config_entry(_EXACT_INTEGERS, "1")
    if level is not None:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel(level)
    return onnxruntime.InferenceSession(model, options, providers=list(providers))


def has_exact_integers(session: Any) -> bool:
    try:
        return session.get_session_options().get_session_config_entry(_EXACT_INTEGERS) == "1"
    except RuntimeError:  # it was never set
        return False


@lru_cache(maxsize=16)
def session_of(model: bytes) -> Any:
    """One single-threaded session per model and process. Predictors hold only the bytes, so they pickle."""
    try:
        return new_session(model)
    except Exception as error:  # ONNX Runtime's errors share no base class
        cause = cause_of(error)
        if too_new := re.search(r"Unsupported model IR version.*|Opset \d+ is under development", str(error)):
            cause = f"{too_new[0].rstrip('.')}. Upgrade onnxruntime, or export with an older opset or IR version."
        elif "NOT_IMPLEMENTED" in str(error):
            cause += ". If it is in another float type, say float32=True. Or else upgrade onnxruntime."
        raise NrsimError(f"ONNX Runtime {onnxruntime.__version__} cannot load it: {cause}") from None


def cause_of(error: Exception) -> str:
    """The end of ONNX Runtime's message, which starts with its own source lines."""
    return " ".join(str(error).split())[-200:].rstrip(".")


def read_model(path: Path) -> bytes:
    """With any external data inside it."""
    _check_size(path.stat().st_size)
    content = path.read_bytes()
    if _EXTERNAL not in content:
        return content
    import onnx

    model = _parsed(content)
    folder = path.parent.resolve()
    tensors = [each for each in _within(model, onnx.TensorProto) if each.data_location == each.EXTERNAL]
    places = [_place(folder, {entry.key: entry.value for entry in each.external_data}) for each in tensors]
    _check_size(len(content) + sum(length for *_, length in places))
    for tensor, (file, offset, length) in zip(tensors, places, strict=True):
        with file.open("rb") as data:
            data.seek(offset)
            tensor.raw_data = data.read(length)
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")
    return model.SerializeToString() if tensors else content


def _check_size(size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise NrsimError(f"a model may hold at most {MAX_MODEL_BYTES:,} bytes, with its external data.")


def _place(folder: Path, entries: dict[str, str]) -> tuple[Path, int, int]:
    """The file, offset and length of an external tensor."""
    name = entries.get("location", "")
    file = (folder / name).resolve()
    if not file.is_relative_to(folder):
        raise NrsimError(f"its external data '{name:.200}' lies outside its folder. Save both in one folder.")
    if not file.is_file():
        raise NrsimError(f"its weights are in '{name:.200}', which is not beside it. Copy that file too.")
    size = file.stat().st_size
    offset = int(entries.get("offset", 0))
    length = int(entries.get("length", size - offset))
    if not 0 <= offset <= offset + length <= size:
        raise NrsimError(f"its external data '{name:.200}' is cut short, or another model's. Copy that file again.")
    return file, offset, length


def _parsed(content: bytes) -> Any:
    import onnx

    try:
        return onnx.load_from_string(content)
    except Exception as error:  # protobuf's own
        raise NrsimError(f"cannot load it, since it is no ONNX model: {error}.") from None


def _within(message: Any, kind: type) -> Iterator[Any]:
    """Each part of this kind, at any depth."""
    for field in message.DESCRIPTOR.fields:
        if field.message_type is not None:
            value = getattr(message, field.name)
            for part in [value] * message.HasField(field.name) if hasattr(value, "DESCRIPTOR") else value:
                if isinstance(part, kind):
                    yield part
                yield from _within(part, kind)


def runnable(content: bytes, float32: bool) -> bytes:
    """With float32 in the place of bfloat16, which NumPy and most operators lack; or, if asked, of every float type."""
    if not float32:
        with suppress(NrsimError):  # if bfloat16 is not the cause, the next session will say what is
            session = session_of(content)
            if all(each.type != "tensor(bfloat16)" for each in (*session.get_inputs(), *session.get_outputs())):
                return content
    from onnx import AttributeProto, TensorProto, TypeProto, numpy_helper

    model = _parsed(content)
    kinds = [TensorProto.BFLOAT16, *[TensorProto.FLOAT16, TensorProto.DOUBLE] * float32]
    for tensor in [each for each in _within(model, TensorProto) if each.data_type in kinds]:
        if tensor.data_type == TensorProto.BFLOAT16:  # the upper half of a float32
            bits = np.frombuffer(tensor.raw_data, "<u2") if tensor.raw_data else np.array(tensor.int32_data)
            values = (bits.astype(np.uint32) << 16).view(np.float32).reshape(tuple(tensor.dims))
        else:
            values = numpy_helper.to_array(tensor).astype(np.float32)
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    for declared in _within(model, TypeProto.Tensor):
        if declared.elem_type in kinds:
            declared.elem_type = TensorProto.FLOAT
    for attribute in _within(model, AttributeProto):
        if attribute.name in ("to", "dtype") and attribute.i in kinds:
            attribute.i = TensorProto.FLOAT
    return model.SerializeToString()


def class_labels(content: bytes, output: str) -> list[Any] | None:
    """The classes from which a classifier's label `output` is picked, in the order of its probabilities."""
    from onnx import helper, numpy_helper

    graph = _parsed(content).graph
    makers = {name: node for node in graph.node for name in node.output}
    constants = {each.name: each for each in graph.initializer}
    while (node := makers.get(output)) is not None and node.input:
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels_"):
                return list(helper.get_attribute_value(attribute))
        output = node.input[0]
        if node.op_type in ("ArrayFeatureExtractor", "Gather") and output in constants:
            return numpy_helper.to_array(constants[output]).ravel().tolist()
        if node.op_type not in ("Cast", "Concat", "Flatten", "Identity", "Reshape", "Squeeze"):
            break
    return None
