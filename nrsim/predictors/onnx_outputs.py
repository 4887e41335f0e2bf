"""From the outputs of an ONNX model to a prediction."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nrsim.errors import NrsimError
from nrsim.predictors.contract import Observation, Prediction
from nrsim.predictors.onnx_file import class_labels
from nrsim.predictors.onnx_inputs import FLOATS, INTEGERS, named
from nrsim.predictors.onnx_layout import Layout, advice, batch_axis, fitted
from nrsim.predictors.onnx_options import LINEAR, UNIT_DBM, Options

_ROLES = ("scores", "logits", "probability", "rsrp", "label")  # the first that a model has ranks the beams
# `probabilities` and `output_probability` are skl2onnx's, which hold decision values for a model that has no others.
_BY_NAME = {
    "scores": "scores",
    "logits": "logits",
    "probability": "probability",
    "rsrp_dbm": "rsrp",
    "probabilities": "scores",
    "output_probability": "scores",
}
_LABELS = ("label", "output_label")
_WHOLE = (*INTEGERS, "tensor(string)")
_ROUNDING = 0.02  # of a sum of probabilities in 16 bits


class Outputs:
    """What each output is, and its layout. These are read from a trial, since declared shapes are often wrong.

    `beams` is the number of columns, and `classes` the beam that each stands for, unless they are all of Set A.
    """

    def __init__(
        self,
        content: bytes,
        tensors: Sequence[Any],
        options: Options,
        trial: Callable[[list[str]], list[Any]],
        count: int,
        history: int,
        horizon: int | None,
        set_a: int | None,
    ) -> None:
        """`trial` gives the outputs that it is asked for, for `count` UEs."""
        roles = _roles(tensors, options)
        self._options = options
        self._roles = list(roles)
        self.names = list(roles.values())
        self._is_per_step = "history" in (options.output_axes or ())
        self.horizon = 1
        self.beams = 0
        self.classes = None
        self._layouts: list[Layout] = []
        given = trial(self.names)
        if "rsrp" not in roles and (unused := [key for key in options.model_fields_set if key.startswith("rsrp_")]):
            raise NrsimError(f"{min(unused)} needs an output of RSRP. Name it with rsrp=....")
        if "label" in roles:
            if len(roles) > 1 or np.size(given[0]) != count or options.classes or options.output_axes:
                raise NrsimError("a label is one beam's index for each UE, and is read with no other output or option.")
            return
        label = next((each.name for each in tensors if each.name in _LABELS and each.type in _WHOLE), None)
        own = sorted(given[0][0]) if isinstance(given[0], list) else class_labels(content, label) if label else None
        if (classes := options.classes or own) is not None:
            self.classes = _beams(classes) - options.first_beam
            if self.classes.min() < 0 or len(set(self.classes)) < len(classes):
                raise NrsimError(f"its classes must be distinct beams, from {options.first_beam}: {classes!r:.80}.")
        steps = history if self._is_per_step else horizon
        beams = set_a if classes is None else len(classes)
        for name, values in zip(self.names, given, strict=True):
            self._layouts.append(self._layout_of(name, _dense(values).shape, count, steps, beams))
            steps = self._layouts[0].steps
            beams = self._layouts[0].beams
        self.horizon = 1 if self._is_per_step else self._layouts[0].steps
        self.beams = self._layouts[0].beams
        if horizon is None and self.horizon == history > 1 and options.output_axes is None:
            raise NrsimError(
                f"its output has as many occasions as its input. If they lie ahead, say horizon={history}. If only "
                "the last is its prediction, say output_axes=[batch, history, beam]."
            )
        arrays = dict(zip(roles, self.arrays(given, count), strict=True))
        if label and classes is None:
            best = arrays[self._roles[0]].argmax(axis=2).ravel() + options.first_beam
            if not np.array_equal(best, _beams(trial([label])[0]).ravel()):
                raise NrsimError(f"its '{label}' is not its best column. Say which beam each column is: classes=[...].")
        if "probability" in roles and ((arrays["probability"] < 0) | (arrays["probability"] > 1 + _ROUNDING)).any():
            name = roles["probability"]
            raise NrsimError(f"its output '{name}' is no probability. Say logits='{name}' or scores='{name}'.")
        if self._roles == ["scores"] and options.scores is None and _is_distribution(arrays["scores"]):
            self._roles = ["probability"]
        elif label and self.classes is not None and self._roles == ["scores"] and options.scores is None:
            best = np.asarray(own or classes)[arrays["scores"].argmax(axis=2).ravel()]
            if best.dtype.kind == "i" and not (best == trial([label])[0].ravel()).any():  # as for an SVC of two classes
                raise NrsimError(f"its '{label}' is never its best column. Read that instead: label='{label}'.")
        shape = (self.horizon, self.beams)
        steps_first = self._layouts[0].steps_first
        self._rsrp_mean, self._rsrp_std = (options.numbers(k, shape, steps_first) for k in ("rsrp_mean", "rsrp_std"))

    def _layout_of(self, name: str, shape: tuple[int, ...], count: int, steps: int | None, beams: int | None) -> Layout:
        axes = self._options.output_axes
        own = shape
        axis = batch_axis(axes, len(shape), "output_axes")
        if axis == 0 and shape[1:] == (1,) and shape[0] % count == 0:  # skl2onnx puts an MLP's rows in one column
            own = (count, shape[0] // count)
        has_rows = count == 1 or (axis is not None and own[axis] == count)
        layout = fitted(own, None if count == 1 else axis, axes, steps, beams) if has_rows else None
        if layout is None:
            rows = (
                "Name its axes, as in input_axes=[history, batch, beam] or output_axes=[horizon, batch, beam], "
                "or give the one size it runs at: batch=1."
            )
            raise NrsimError(
                f"its output '{name}' is {list(shape)} for {count} UE(s), which is not [horizon, Set A] = "
                f"[{steps or '?'}, {beams or '?'}] for each. "
                + (advice(own, beams, "horizon", "output_axes") if has_rows else rows)
            )
        return layout

    def arrays(self, given: Sequence[Any], count: int) -> list[np.ndarray]:
        """One call's outputs as [ue, horizon, column]."""
        if not self._layouts:
            return [_beams(given[0]).reshape(count, 1, 1) - self._options.first_beam]
        arrays = (layout.array(_dense(values), count) for layout, values in zip(self._layouts, given, strict=True))
        return [each[:, -1:] if self._is_per_step else each for each in arrays]

    def prediction(self, arrays: Sequence[np.ndarray], seen: Observation, set_a: int) -> Prediction:
        own = dict(zip(self._roles, arrays, strict=True))
        if "label" in own:
            if len(outside := own["label"][(own["label"] < 0) | (own["label"] >= set_a)]):
                raise NrsimError(f"its label names beam {outside[0]}, but Set A's beams are 0 to {set_a - 1}.")
            return Prediction(np.where(own["label"] == np.arange(set_a), 0.0, -np.inf))
        if "rsrp" in own:
            own["rsrp"] = self._in_dbm(own["rsrp"], seen)
        if "logits" in own and "probability" not in own:
            odds = np.exp(own["logits"].astype(float) - own["logits"].max(axis=2, keepdims=True))
            own["probability"] = odds / odds.sum(axis=2, keepdims=True)
        own["scores"] = own[self._roles[0]]
        if self.classes is not None:
            for role, values in own.items():
                own[role] = np.full((*values.shape[:2], set_a), 0.0 if role == "probability" else -np.inf)
                own[role][:, :, self.classes] = values
        return Prediction(own["scores"], own.get("probability"), own.get("rsrp"))

    def _in_dbm(self, values: np.ndarray, seen: Observation) -> np.ndarray:
        options = self._options
        if (options.rsrp_mean, options.rsrp_std) != (0, 1):
            values = values * self._rsrp_std + self._rsrp_mean
        if options.rsrp_unit in LINEAR:  # a regressor may give a power below zero
            values = 10 * np.log10(np.maximum(values.astype(float), 1e-30))
        if options.rsrp_relative:
            among = seen.rsrp_dbm if options.relative == "history" else seen.rsrp_dbm[:, -1:]
            return values + among.max(axis=(1, 2), keepdims=True)
        return values + UNIT_DBM[options.rsrp_unit] if UNIT_DBM[options.rsrp_unit] else values


def _roles(tensors: Sequence[Any], options: Options) -> dict[str, str]:
    """The name of the output in each role: as the user says, or else as the model's own names do."""
    said = {role: named(tensors, role, name) for role in _ROLES if (name := getattr(options, role)) is not None}
    if not said:
        known = [each for each in tensors if each.name in _BY_NAME]
        said = {_BY_NAME[each.name]: each for each in known}
        if len(tensors) == 1 and not said:
            said = {"label" if tensors[0].type in _WHOLE else "scores": tensors[0]}
        elif len(tensors) > 1 and (len(said) < len(known) or not set(said) - {"rsrp"}):
            raise NrsimError(
                "it has several outputs. Say what each that is to be read is, with scores, logits, probability, rsrp "
                f"or label, as in scores='{tensors[0].name}'."
            )
    for role, tensor in said.items():
        if role != "label" and tensor.type not in FLOATS | INTEGERS and not tensor.type.startswith("seq(map("):
            raise NrsimError(f"its output '{tensor.name}' holds no numbers, so it cannot be read as {role}.")
    return {role: said[role].name for role in _ROLES if role in said}


def _dense(values: Any) -> np.ndarray:
    """A ZipMap gives a dict for each UE."""
    if not isinstance(values, list):
        return values
    keys = sorted(values[0])
    return np.array([[row[key] for key in keys] for row in values])


def _beams(labels: Any) -> np.ndarray:
    try:
        return np.asarray(labels).astype(int)
    except ValueError:
        raise NrsimError(
            f"its classes are not beam indices: {list(labels)!r:.80}. Give the beam of each, in order: classes=[...]."
        ) from None


def _is_distribution(values: np.ndarray) -> bool:
    return bool((values >= 0).all() and (abs(values.sum(axis=2, dtype=float) - 1) < _ROUNDING).all())
