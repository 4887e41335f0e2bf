"""From what was measured to the inputs of an ONNX model."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from nrsim.errors import NrsimError
from nrsim.nr.reports import NOT_REPORTED_DBM
from nrsim.predictors.contract import Observation, PredictorSpec
from nrsim.predictors.onnx_layout import Layout, advice, batch_axis, fitted
from nrsim.predictors.onnx_options import LINEAR, UNIT_DBM, Options

FLOATS = {"tensor(float)": "float32", "tensor(double)": "float64", "tensor(float16)": "float16"}
INTEGERS = {f"tensor({sign}int{bits})": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
# Words in the names of integer inputs that hold something other than beam indices.
_OTHER = {"mask", "valid", "reported", "len", "length", "lengths", "rx", "ue", "cell", "serving", "time", "speed"}


def named(tensors: Sequence[Any], key: str, name: str) -> Any:
    for tensor in tensors:
        if tensor.name == name:
            return tensor
    raise NrsimError(f"{key}={name!r:.80} is none of {[each.name for each in tensors]}.")


class Inputs:
    """The RSRP input, and any of beam indices. `batch` is the number of UEs that each call must have, if any."""

    def __init__(self, tensors: Sequence[Any], options: Options, spec: PredictorSpec, history: int | None) -> None:
        rsrp, indices = _roles(tensors, options)
        beams = len(spec.set_b)
        if options.strongest and (indices is None or options.strongest > beams):
            raise NrsimError(f"strongest needs an input of beam indices, and can be at most Set B's {beams}.")
        beams = options.strongest or beams
        axes = options.input_axes
        axis = batch_axis(axes, len(rsrp.shape), "input_axes")
        layout = fitted(rsrp.shape, axis, axes, history, beams)
        widths = {len(each) for each in spec.set_b_patterns or ()}
        self._columns = {beam: column for column, beam in enumerate(spec.set_b)} if widths else None
        if indices is not None and len(widths) == 1 and history in (None, 1) and not options.strongest:
            [width] = widths
            if as_measured := fitted(rsrp.shape, axis, axes, 1, width):
                layout = as_measured
                beams = width
                self._columns = None
        if layout is None:
            raise NrsimError(
                f"its input '{rsrp.name}' does not hold [history, Set B] = [{history or '?'}, {beams}] for each UE. "
                + advice(rsrp.shape, beams, "history", "input_axes")
            )
        if axes is None and history is None and layout.steps == beams > 1:
            raise NrsimError(
                f"its input '{rsrp.name}' has as many occasions as beams. Say which come first: "
                "input_axes=[batch, history, beam] or [batch, beam, history]."
            )
        own = 1 if axis is None else rsrp.shape[axis]
        self.batch = own if isinstance(own, int) and own > 0 else options.batch
        if options.batch not in (None, self.batch):
            raise NrsimError(f"its batch size is fixed at {self.batch}. Leave batch out.")
        self.history = layout.steps
        self._options = options
        self._rsrp = (rsrp.name, FLOATS[rsrp.type], layout)
        if options.relative is True and self.history > 1:
            raise NrsimError("say whose strongest beam it is relative to: relative=occasion, history or newest.")
        self._indices = None
        if indices is not None:
            self._indices = indices.name, (FLOATS | INTEGERS)[indices.type], _layout_of(indices, rsrp, layout)
            if options.strongest and self._indices[2].batch_axis is None and self.batch != 1:
                raise NrsimError(f"with strongest, each UE has its own beams, but '{indices.name}' has no batch axis.")
        self._scale = None
        if (options.mean, options.std) != (0, 1):
            self._scale = [options.numbers(key, (self.history, beams), layout.steps_first) for key in ("mean", "std")]

    def feeds(self, seen: Observation) -> list[dict[str, np.ndarray]]:
        """For each call that it takes to serve all the UEs. Where the batch size is fixed, UEs are repeated."""
        rsrp_dbm = np.asarray(seen.rsrp_dbm)
        beams = np.asarray(seen.beams)
        if self._columns:  # Set B changes, and each of its beams keeps its column
            rsrp_dbm = np.full((*rsrp_dbm.shape[:2], len(self._columns)), NOT_REPORTED_DBM)
            rsrp_dbm[:, :, [self._columns[beam] for beam in beams]] = seen.rsrp_dbm
            beams = np.array([*self._columns])
        if self._indices:
            beams = np.broadcast_to(beams + self._options.first_beam, rsrp_dbm.shape)
            if self._options.strongest:  # with one row of indices, every occasion is in the newest one's order
                order = np.argsort(-rsrp_dbm[:, -self._indices[2].steps :], kind="stable")
                order = order[..., : self._options.strongest]
                rsrp_dbm, beams = (np.take_along_axis(each, order, axis=2) for each in (rsrp_dbm, beams))
        arrays = [(self._rsrp, self._prepared(rsrp_dbm))]
        if self._indices:
            arrays.append((self._indices, beams[:, -self._indices[2].steps :]))
        count = len(rsrp_dbm)
        batch = self.batch
        calls: Any = np.arange(count + -count % batch).reshape(-1, batch) % count if batch else [slice(None)]
        return [
            {name: np.ascontiguousarray(layout.tensor(array[rows]), kind) for (name, kind, layout), array in arrays}
            for rows in calls
        ]

    def _prepared(self, rsrp_dbm: np.ndarray) -> np.ndarray:
        options = self._options
        values = rsrp_dbm
        if options.unreported_dbm is not None:
            values = np.where(rsrp_dbm == NOT_REPORTED_DBM, options.unreported_dbm, values)
        if options.relative:
            among = {"history": values.max(axis=1, keepdims=True), "newest": values[:, -1:]}
            values = values - among.get(str(options.relative), values).max(axis=2, keepdims=True)
        elif UNIT_DBM[options.unit]:
            values = values - UNIT_DBM[options.unit]
        if options.unit in LINEAR:
            values = 10 ** (values / 10)
        if self._scale:
            values = (values - self._scale[0]) / self._scale[1]
        if options.unreported is not None:
            values = np.where(rsrp_dbm == NOT_REPORTED_DBM, options.unreported, values)
        return values


def _roles(tensors: Sequence[Any], options: Options) -> tuple[Any, Any]:
    """The input of RSRP, and that of beam indices or None."""
    if not 1 <= len(tensors) <= 2:
        raise NrsimError(
            "a model can have one input of RSRP, and one of beam indices. For others, call it from a Python predictor."
        )
    indices = None if options.beams_input is None else named(tensors, "beams_input", options.beams_input)
    floats = [each for each in tensors if each.type in FLOATS and each is not indices]
    if options.input is not None:
        floats = [each for each in floats if each is named(tensors, "input", options.input)]
    if not floats:
        raise NrsimError("its input of RSRP must be a tensor of floats, other than that of beam indices.")
    rsrp = floats[0]
    other = next((each for each in tensors if each is not floats[0]), None)
    if other is not None and other.type not in FLOATS | INTEGERS:
        raise NrsimError(f"its input '{other.name}' must hold beam indices, as numbers.")
    if other is not None and other is not indices and other.type in FLOATS:
        raise NrsimError(
            f"say which input is RSRP and which beam indices, as in input='{rsrp.name}', beams_input='{other.name}'."
        )
    if other is not None and other is not indices and _OTHER & set(re.findall("[a-z]+", other.name.lower())):
        raise NrsimError(
            f"by its name, '{other.name}' holds no beam indices. If it does, say beams_input='{other.name}'. "
            "If not, call the model from a Python predictor."
        )
    return rsrp, other


def _layout_of(indices: Any, rsrp: Any, like: Layout) -> Layout:
    """Like the RSRP, or else one row for each UE, or one for all."""
    shapes = [[size if isinstance(size, int) else None for size in each.shape] for each in (indices, rsrp)]
    if shapes[0] == shapes[1]:
        return like
    is_shared = len(indices.shape) < 2 or indices.shape[0] == 1
    for steps in (1, like.steps):
        if layout := fitted(indices.shape, None if is_shared else 0, None, steps, like.beams):
            return layout
    raise NrsimError(f"its input '{indices.name}' does not hold the indices of {like.beams} beams.")
