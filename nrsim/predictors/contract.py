"""The predictor contract: observed RSRP in, scores over Set A out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Literal, Protocol

import numpy as np

from nrsim.errors import NrsimError
from nrsim.nr.configuration import MAX_HISTORY, beam_indices
from nrsim.scenario.settings import MAX_BEAMS


@dataclass(frozen=True)
class PredictorSpec:
    """What a predictor takes, gives and assumes.

    Attributes:
        set_a: how many beams it scores.
        set_b: the beams it is shown, in this order, counted from 0.
        history: how many occasions it is shown.
        horizon: how many occasions it predicts.
        set_b_codebook: whether `set_b` counts through Set A or through the SSB beams.
        period_ms: the measurement period it was trained at, if that matters.
        codebook_id: the `scenario.gnb.codebook_id` it was trained on, or a list of them, if that matters.
        partial_reports: whether it copes with beams that were not reported.
    """

    set_a: int
    set_b: Sequence[int]
    history: int = 1
    horizon: int = 1
    set_b_codebook: Literal["set_a", "ssb"] = "set_a"
    period_ms: float | None = None
    codebook_id: str | Sequence[str] | None = None
    partial_reports: bool = False

    def __post_init__(self) -> None:
        for name, most in (("set_a", MAX_BEAMS), ("history", MAX_HISTORY), ("horizon", MAX_HISTORY)):
            value = getattr(self, name)
            if not isinstance(value, Integral) or not 1 <= int(value) <= most:
                raise NrsimError(f"{name} must be a whole number from 1 to {most}, not {value!r:.80}.")
            object.__setattr__(self, name, int(value))
        # A list, because NumPy reads a tuple as one index for each axis.
        object.__setattr__(self, "set_b", list(beam_indices(self.set_b, "set_b")))
        if self.set_b_codebook not in ("set_a", "ssb"):
            raise NrsimError(f"set_b_codebook must be 'set_a' or 'ssb', not {self.set_b_codebook!r}.")
        if self.set_b_codebook == "set_a" and max(self.set_b) >= self.set_a:
            raise NrsimError(f"set_b names beam {max(self.set_b)}, but Set A's beams are 0 to {self.set_a - 1}.")
        if not isinstance(self.period_ms, Real | None):
            raise NrsimError(f"period_ms must be a number or None, not {self.period_ms!r}.")
        if not isinstance(self.codebook_id, str | list | tuple | None):
            raise NrsimError(f"codebook_id must be a text, a list of them, or None, not {self.codebook_id!r:.80}.")

    @property
    def codebook_ids(self) -> list[str]:
        return [self.codebook_id] if isinstance(self.codebook_id, str) else list(self.codebook_id or ())

    def knows(self, codebook_id: str) -> bool:
        """One that names no codebook takes any."""
        return not self.codebook_ids or codebook_id in self.codebook_ids


@dataclass(frozen=True, eq=False)
class Observation:
    """What was measured, for all the UEs that are due.

    Attributes:
        rsrp_dbm: [ue, history, beam], filtered L1-RSRP, oldest first. An occasion with no measurement holds the
            one before it, or else the first.
        reported: like `rsrp_dbm`; False for such a filler, and for a beam that was not reported, which holds -156.
        beams: [beam], the beams measured.
        ue, cell: [ue].
        time_s: when the newest measurement was taken.
        rng: the plugin's own generator, seeded for the drop.
        serving_beam: [ue], the beam that the side which asks takes to be in use; -1 for none, and on a data set.
    """

    rsrp_dbm: np.ndarray
    reported: np.ndarray
    beams: np.ndarray
    ue: np.ndarray
    cell: np.ndarray
    time_s: float
    rng: np.random.Generator
    serving_beam: np.ndarray = field(default_factory=lambda: np.zeros(0, int))


@dataclass(frozen=True, eq=False)
class Prediction:
    """Arrays [ue, horizon, Set A]. A higher score is better, and -inf rules a beam out."""

    scores: np.ndarray
    probability: np.ndarray | None = None
    rsrp_dbm: np.ndarray | None = None


class Predictor(Protocol):
    """It may also have `update(seen, measured_dbm)`, which is given what monitoring measured, [ue, Set A]."""

    @property
    def spec(self) -> PredictorSpec: ...

    def predict(self, seen: Observation) -> Prediction: ...


def checked_prediction(predictor: Predictor, seen: Observation) -> Prediction:
    """Ask a predictor, and hold its answer to the contract."""
    spec, axes = predictor.spec, "ue, horizon, Set A"
    shape, prediction = (len(seen.ue), spec.horizon, spec.set_a), predictor.predict(seen)
    if not isinstance(prediction, Prediction):
        raise NrsimError(f"predict must return an nrsim.Prediction, not {type(prediction).__name__}.")
    optional = {"probability": prediction.probability, "rsrp_dbm": prediction.rsrp_dbm}
    return Prediction(
        checked_scores(prediction.scores, shape, axes),
        **{name: checked_scores(values, shape, axes, f"the values of {name}")
           for name, values in optional.items() if values is not None},
    )  # fmt: skip


def checked_scores(scores: Any, shape: tuple[int, ...], axes: str, name: str = "scores") -> np.ndarray:
    """A copy of a plugin's scores as floats, or an error that says what is wrong with them."""
    array = np.asarray(scores)
    if array.dtype.kind not in "biuf":
        raise NrsimError(f"{name} must be an array of real numbers, not of {array.dtype}.")
    if array.shape != shape:
        raise NrsimError(f"{name} have the shape {array.shape}, but [{axes}] is {shape}.")
    best = array.max(axis=-1)
    if np.isnan(best).any():
        raise NrsimError(f"{name} contain NaN.")
    if np.isinf(best).any():
        raise NrsimError(f"{name} contain +inf, or are -inf for all of a UE's beams.")
    return array.astype(float)
