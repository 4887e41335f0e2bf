"""A predictor from an ONNX file. docs/onnx.md says which models can be read, and how."""

import json
from dataclasses import fields, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from nrsim.errors import NrsimError
from nrsim.limits import MAX_BEAMS
from nrsim.nr.configuration import beam_indices
from nrsim.predictors.contract import Observation, Prediction, PredictorSpec, checked_prediction
from nrsim.predictors.onnx_file import cause_of, read_model, runnable, session_of
from nrsim.predictors.onnx_inputs import Inputs
from nrsim.predictors.onnx_options import Options, checked_options
from nrsim.predictors.onnx_outputs import Outputs

SPEC_KEY = "nrsim.spec"
_SPEC_FIELDS = tuple(each.name for each in fields(PredictorSpec))
ARGUMENTS = (*_SPEC_FIELDS, *Options.model_fields)
_TRIAL_UES = 7  # unlike the size of any other axis, as a rule
_ROUNDING = 4e-3  # in half precision


class OnnxPredictor:
    """The spec comes from the `arguments`, then from `spec` or the file's metadata, and then from its shapes.

    Attributes:
        content: the model as it is run, with any external data inside.
        names_its_beams: whether it is a classifier that says which beams it scores, but not how large Set A is.
    """

    def __init__(self, path: Path, spec: PredictorSpec | None = None, **arguments: Any) -> None:
        self.name = path.stem
        try:
            self._open(path, spec, {key: value for key, value in arguments.items() if value is not None})
        except OSError as error:
            raise NrsimError(f"{path}: cannot read the model: {error.strerror}.") from None
        except ValueError as error:
            raise NrsimError(f"{path}: {error}") from None

    def _open(self, path: Path, spec: PredictorSpec | None, arguments: dict[str, Any]) -> None:
        said = {key: arguments.pop(key) for key in _SPEC_FIELDS if key in arguments}
        options = checked_options(arguments)
        content = read_model(path)
        self.sha256 = sha256(content).hexdigest()
        self.content = runnable(content, options.float32)
        session = session_of(self.content)
        self.metadata: dict[str, str] = session.get_modelmeta().custom_metadata_map
        try:
            self._fit(_stated(spec, self.metadata.get(SPEC_KEY), said), options)
        except NrsimError as error:
            takes, gives = (
                ", ".join(f"{each.name} {each.type}{each.shape}" for each in tensors)
                for tensors in (session.get_inputs(), session.get_outputs())
            )
            raise NrsimError(
                f"{error} It takes {takes} and gives {gives}. Arguments follow its name: {path.name}(key=value, ...)."
            ) from None

    def _fit(self, stated: dict[str, Any], options: Options) -> None:
        """Settle the layouts and the spec, and try the model, so that its faults show before a run."""
        session = session_of(self.content)
        draft = replace(PredictorSpec(MAX_BEAMS, [0]), **stated)
        history, horizon, set_a = (stated.get(key) for key in ("history", "horizon", "set_a"))
        if draft.assistance or draft.per_rx_beam or draft.rx_beams:
            raise NrsimError("for assistance, per_rx_beam or rx_beams, call the model from a Python predictor.")
        self._inputs = inputs = Inputs(session.get_inputs(), options, draft, history)
        draft = replace(draft, history=inputs.history)
        count = inputs.batch or _TRIAL_UES
        feed = self.feeds(_trial(draft, count))
        if not next(iter(feed.values())).any() and not options.relative:
            raise NrsimError(f"powers in {options.unit} are too small for its type. Add relative, or mean and std.")
        self._outputs = outputs = Outputs(
            self.content,
            session.get_outputs(),
            options,
            lambda names: self._run(names, feed),
            count,
            inputs.history,
            horizon,
            set_a,
        )
        named = [] if outputs.classes is None else outputs.classes.tolist()
        if max(named, default=0) >= draft.set_a:
            raise NrsimError(f"its classes name beam {max(named)}, but Set A's beams are 0 to {draft.set_a - 1}.")
        self.names_its_beams = set_a is None and (bool(named) or not outputs.beams)
        self._least_set_a = 1 + max([0, *named, *(draft.set_b if draft.set_b_codebook == "set_a" else ())])
        set_a = set_a or (MAX_BEAMS if self.names_its_beams else outputs.beams)
        if set_a < self._least_set_a and "set_a" not in stated:
            raise NrsimError(
                f"its output reads as [horizon, Set A] = [{outputs.horizon}, {set_a}], which lacks beam "
                f"{self._least_set_a - 1} of set_b. For a grid of beams say set_a=... and horizon=1; for beams that "
                "come first, output_axes; for some of Set A, classes=[...]; for one beam's index, label=...."
            )
        self.spec = replace(draft, set_a=set_a, horizon=horizon or outputs.horizon)
        try:
            with np.errstate(all="ignore"):
                checked_prediction(self, _trial(self.spec, 1))
        except ValueError as error:
            raise NrsimError(
                f"on a trial near -90 dBm, {error} If it takes other values, say so with unit, relative, mean or std."
            ) from None
        if options.input_axes is None and count > 1 and self._minds_order(_trial(self.spec, count)):
            raise NrsimError(
                "its results change with the order of its first axis, which may then be time, as in torch's LSTM. "
                "Name its axes, as in input_axes=[history, batch, beam]."
            )

    def _minds_order(self, seen: Observation) -> bool:
        """Dynamic quantisation does not, and a model that is random anyway is for `check` to tell."""
        with np.errstate(all="ignore"):
            first, again = (self.predict(seen).scores.astype(float) for _ in range(2))
            turned = self.predict(seen.of_rows(seen.ue[::-1])).scores[::-1]
        if not np.array_equal(first, again):
            return False
        return not np.allclose(first, turned, rtol=_ROUNDING, atol=_ROUNDING * np.ptp(first[np.isfinite(first)]))

    @property
    def batch(self) -> int | None:
        """The one size at which the model runs, if it has one."""
        return self._inputs.batch

    def cover(self, set_a: int) -> None:
        """For one that `names_its_beams`: score a Set A of this size, or the least that holds them."""
        self.spec = replace(self.spec, set_a=max(set_a, self._least_set_a))

    def feeds(self, seen: Observation) -> dict[str, np.ndarray]:
        """The inputs of the first call of the model. Where its batch size is fixed, there may be more calls."""
        return self._inputs.feeds(seen)[0]

    def predict(self, seen: Observation) -> Prediction:
        count = len(seen.rsrp_dbm)
        outputs = self._outputs
        rows = self.batch or count
        parts = [outputs.arrays(self._run(outputs.names, feed), rows) for feed in self._inputs.feeds(seen)]
        arrays = [np.concatenate(output)[:count] for output in zip(*parts, strict=True)]
        return outputs.prediction(arrays, seen, self.spec.set_a)

    def _run(self, names: list[str], feed: dict[str, np.ndarray]) -> list[Any]:
        session = session_of(self.content)
        try:
            return session.run(names, feed)
        except Exception as error:  # ONNX Runtime's errors share no base class
            shapes = ", ".join(f"{name} {list(values.shape)}" for name, values in feed.items())
            remedy = "" if self.batch else " If it runs at one batch size only, say which, as in batch=1."
            raise NrsimError(f"it fails on {shapes}: {cause_of(error)}.{remedy}") from None


def _stated(spec: PredictorSpec | None, stored: str | None, said: dict[str, Any]) -> dict[str, Any]:
    """The fields of its spec that need not be read from its shapes."""
    if spec is None and stored is not None:
        try:
            spec = PredictorSpec(**json.loads(stored))
        except (TypeError, ValueError) as error:
            raise NrsimError(f"its metadata '{SPEC_KEY}' is not a valid spec: {error}") from None
        if list(beam_indices(said.get("set_b", spec.set_b), "set_b")) != spec.set_b:
            raise NrsimError(f"it states its own Set B, {spec.set_b}. Leave --set-b out.")
    if spec is None and "set_b" not in said:
        raise NrsimError("it does not say which beams it takes. Give them: --set-b 0,4,8,... or set_b=[0, 4, 8, ...].")
    return ({} if spec is None else {key: getattr(spec, key) for key in _SPEC_FIELDS}) | said


def _trial(spec: PredictorSpec, count: int) -> Observation:
    beams = np.array(spec.set_b_patterns[0] if spec.set_b_patterns else spec.set_b)
    rng = np.random.default_rng(0)
    shape = (count, spec.history, len(beams))
    ues = np.arange(count)
    return Observation(rng.uniform(-105, -75, shape), np.ones(shape, bool), beams, ues, 0 * ues, 0, rng)
