"""A predictor from an ONNX file. docs/plugins.md gives the layout of its tensors."""

import json
from collections.abc import Sequence
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from nrsim.errors import NrsimError
from nrsim.predictors.contract import Observation, Prediction, PredictorSpec

SPEC_KEY = "nrsim.spec"
ARGUMENTS = ("set_b",)
MAX_MODEL_BYTES = 1_000_000_000
_FIELDS = ("scores", "probability", "rsrp_dbm")
_FLOATS = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}


@lru_cache(maxsize=16)
def _session(model: bytes) -> Any:
    """One single-threaded session per model and process. Predictors hold only the bytes, so they pickle."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # failures arrive as exceptions
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class OnnxPredictor:
    """The spec comes from the file's metadata, unless `spec`, or just its `set_b`, is given."""

    def __init__(self, path: Path, spec: PredictorSpec | None = None, set_b: Sequence[int] | None = None) -> None:
        self.name = path.stem
        try:
            self._open(path, spec, set_b)
        except OSError as error:
            raise NrsimError(f"{path}: cannot read the model: {error.strerror}.") from None
        except NrsimError as error:
            raise NrsimError(f"{path}: {error}") from None

    def _open(self, path: Path, spec: PredictorSpec | None, set_b: Sequence[int] | None) -> None:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise NrsimError(f"a model may hold at most {MAX_MODEL_BYTES:,} bytes.")
        self.content = path.read_bytes()
        self.sha256 = sha256(self.content).hexdigest()
        try:
            session = _session(self.content)
        except Exception as error:  # ONNX Runtime's errors share no base class
            cause = " ".join(str(error).split())[-200:]
            raise NrsimError(f"ONNX Runtime {onnxruntime.__version__} cannot load it: {cause}") from None
        inputs, outputs = session.get_inputs(), session.get_outputs()
        takes, gives = (", ".join(f"{t.name} {t.type}{t.shape}" for t in tensors) for tensors in (inputs, outputs))
        signature = f"It takes {takes} and gives {gives}."
        if len(inputs) != 1 or inputs[0].type not in _FLOATS or len(inputs[0].shape) not in (2, 3):
            raise NrsimError(f"a model needs one float input, [batch, history, Set B] or [batch, Set B]. {signature}")
        names = [output.name for output in outputs]
        if len(names) > 1 and "scores" not in names:
            raise NrsimError(f"a model with several outputs must name one of them 'scores'. {signature}")
        self._outputs = {"scores": names[0]} if len(names) == 1 else {n: n for n in _FIELDS if n in names}
        self._input, self._dtype, self._shape = inputs[0].name, _FLOATS[inputs[0].type], inputs[0].shape
        scores_shape = outputs[names.index(self._outputs["scores"])].shape
        self.metadata: dict[str, str] = session.get_modelmeta().custom_metadata_map
        self.spec = spec or _spec(self.metadata.get(SPEC_KEY), set_b, self._shape, scores_shape)

        shown = (self.spec.history, len(self.spec.set_b))
        given = (self.spec.horizon, self.spec.set_a)
        if not (_fits(self._shape, shown) and _fits(scores_shape, given)):
            raise NrsimError(f"its spec needs [history, Set B] = {list(shown)} and [horizon, Set A] = {list(given)}. "
                             f"{signature}")  # fmt: skip

    def predict(self, seen: Observation) -> Prediction:
        rsrp_dbm = np.asarray(seen.rsrp_dbm, self._dtype)
        if len(self._shape) == 2:
            rsrp_dbm = rsrp_dbm[:, -1]
        count = len(rsrp_dbm)
        batch = self._shape[0] if isinstance(self._shape[0], int) else count
        padded = rsrp_dbm[np.arange(count + -count % batch) % count]
        session, names = _session(self.content), list(self._outputs.values())
        parts = [session.run(names, {self._input: padded[at : at + batch]}) for at in range(0, count, batch)]
        arrays = (np.concatenate(output)[:count] for output in zip(*parts, strict=True))
        return Prediction(**{f: a[:, None] if a.ndim == 2 else a for f, a in zip(self._outputs, arrays, strict=True)})


def _spec(stored: str | None, set_b: Sequence[int] | None, takes: list[Any], gives: list[Any]) -> PredictorSpec:
    if stored is not None:
        try:
            spec = PredictorSpec(**json.loads(stored))
        except (TypeError, ValueError) as error:
            raise NrsimError(f"its metadata '{SPEC_KEY}' is not a valid spec: {error}") from None
        if set_b is not None and list(set_b) != spec.set_b:
            raise NrsimError(f"it states its own Set B, {spec.set_b}. Leave --set-b out.")
        return spec
    if set_b is None:
        raise NrsimError(
            "it does not say which beams it takes. Give them: --set-b 0,4,8,... or spec=PredictorSpec(...)."
        )
    (history, _), (horizon, set_a) = _last_two(takes), _last_two(gives)
    if not all(isinstance(size, int) for size in (history, horizon, set_a)):
        raise NrsimError("its history, horizon or Set A has no fixed size. Give spec=PredictorSpec(...).")
    return PredictorSpec(set_a, set_b, history, horizon)


def _last_two(shape: list[Any]) -> list[Any]:
    """A tensor's sizes after the batch, with the middle axis that it may leave out. Unknown ones are not integers."""
    return [1, shape[1]] if len(shape) == 2 else shape[1:] if len(shape) == 3 else [None, None]


def _fits(shape: list[Any], needed: tuple[int, int]) -> bool:
    return all(size == need or not isinstance(size, int) for size, need in zip(_last_two(shape), needed, strict=True))
