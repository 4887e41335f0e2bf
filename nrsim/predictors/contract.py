"""The predictor contract: observed RSRP in, scores over Set A out."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any, Literal, Protocol

import numpy as np

from nrsim.errors import NrsimError
from nrsim.limits import MAX_BEAMS
from nrsim.nr.configuration import MAX_HISTORY, Assistance, assistance_names, beam_indices, beam_patterns, beam_weights


@dataclass(frozen=True)
class PredictorSpec:
    """What a predictor takes, gives and assumes.

    Attributes:
        set_a: how many beams it scores.
        set_b: the beams it is shown, in this order, counted from 0. Where Set B changes, all that it may hold.
        history: how many occasions it is shown.
        horizon: how many occasions it predicts.
        set_b_codebook: whether `set_b` counts through Set A, the SSB beams, or its own `set_b_weights`.
        period_ms: the measurement period it was trained at, if that matters.
        codebook_id: the `scenario.gnb.codebook_id` it was trained on, or a list of them, if that matters.
        partial_reports: whether it copes with beams that were not reported.
        assistance: what else it is shown, of "position", "speed" and "rx_beam".
        set_b_patterns: parts of `set_b`, which are configured once and measured in turn.
        set_b_weights: complex [beam, element], the elements row by row. It is kept as lists, with a last axis of
            (real, imaginary), and can be given so too.
        per_rx_beam: whether it is also shown Set B on each Rx beam.
        rx_beams: how many Rx beams it scores, if it predicts beam pairs.
    """

    set_a: int
    set_b: Sequence[int]
    history: int = 1
    horizon: int = 1
    set_b_codebook: Literal["set_a", "ssb", "own"] = "set_a"
    period_ms: float | None = None
    codebook_id: str | Sequence[str] | None = None
    partial_reports: bool = False
    assistance: Sequence[Assistance] = ()
    set_b_patterns: Sequence[Sequence[int]] | None = None
    set_b_weights: Any = field(default=None, repr=False)
    per_rx_beam: bool = False
    rx_beams: int | None = None

    def __post_init__(self) -> None:
        sizes = {"set_a": MAX_BEAMS, "history": MAX_HISTORY, "horizon": MAX_HISTORY}
        for name, most in (sizes if self.rx_beams is None else sizes | {"rx_beams": MAX_BEAMS}).items():
            value = getattr(self, name)
            if not isinstance(value, Integral) or not 1 <= int(value) <= most:
                raise NrsimError(f"{name} must be a whole number from 1 to {most}, not {value!r:.80}.")
            object.__setattr__(self, name, int(value))
        # A list, because NumPy reads a tuple as one index for each axis.
        object.__setattr__(self, "set_b", list(beam_indices(self.set_b, "set_b")))
        if self.set_b_codebook not in ("set_a", "ssb", "own"):
            raise NrsimError(f"set_b_codebook must be 'set_a', 'ssb' or 'own', not {self.set_b_codebook!r}.")
        if (self.set_b_codebook == "own") != (self.set_b_weights is not None):
            raise NrsimError("set_b_codebook='own' and set_b_weights go together. Give both or neither.")
        if self.set_b_weights is not None:
            weights = beam_weights(self.set_b_weights, self.set_b, "set_b_weights")
            object.__setattr__(self, "set_b_weights", np.dstack([weights.real, weights.imag]).tolist())
        if self.set_b_patterns is not None:
            patterns = beam_patterns(self.set_b_patterns, self.set_b, "set_b_patterns")
            object.__setattr__(self, "set_b_patterns", list(map(list, patterns)))
        object.__setattr__(self, "assistance", assistance_names(self.assistance))
        if self.set_b_codebook == "set_a" and max(self.set_b) >= self.set_a:
            raise NrsimError(f"set_b names beam {max(self.set_b)}, but Set A's beams are 0 to {self.set_a - 1}.")
        if not isinstance(self.period_ms, Real | None):
            raise NrsimError(f"period_ms must be a number or None, not {self.period_ms!r}.")
        if not isinstance(self.codebook_id, str | list | tuple | None):
            raise NrsimError(f"codebook_id must be a text, a list of them, or None, not {self.codebook_id!r:.80}.")

    @property
    def codebook_ids(self) -> list[str]:
        return [self.codebook_id] if isinstance(self.codebook_id, str) else list(self.codebook_id or ())


@dataclass(frozen=True, eq=False)
class Observation:
    """What was measured, for all the UEs that are due.

    Attributes:
        rsrp_dbm: [ue, history, beam], filtered L1-RSRP, oldest first. An occasion with no measurement holds the
            one before it, or else the first.
        reported: like `rsrp_dbm`; False for such a filler, and for a beam that was not reported, which holds -156.
        beams: [beam], the beams measured at the newest occasion. Where Set B changes, they are followed by those
            that only the history holds.
        ue, cell: [ue].
        time_s: when the newest measurement was taken.
        rng: the plugin's own generator, seeded for the drop.
        serving_beam: [ue], the beam that the side which asks takes to be in use; -1 for none, and on a data set.
        position_m: [ue, (x, y)]. Like the next two it is the UE's newest, and None unless asked for as `assistance`.
        speed_mps: [ue].
        rx_beam: [ue], the Rx beam on which it measured its strongest beam.
        pair_rsrp_dbm: [ue, history, beam, Rx beam], with `per_rx_beam`; -156 where not reported. `rsrp_dbm` is then
            the best of each beam's pairs.
    """

    rsrp_dbm: np.ndarray
    reported: np.ndarray
    beams: np.ndarray
    ue: np.ndarray
    cell: np.ndarray
    time_s: float
    rng: np.random.Generator
    serving_beam: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    position_m: np.ndarray | None = None
    speed_mps: np.ndarray | None = None
    rx_beam: np.ndarray | None = None
    pair_rsrp_dbm: np.ndarray | None = None

    def of_rows(self, rows: np.ndarray) -> Observation:
        """The same for some of its UEs."""
        shared = ("beams", "time_s", "rng")
        by_ue = {name: values for name, values in vars(self).items() if name not in shared and values is not None}
        return replace(self, **{name: values[rows] for name, values in by_ue.items() if len(values)})


@dataclass(frozen=True, eq=False)
class Prediction:
    """Arrays [ue, horizon, Set A]. A higher score is better, and -inf rules a beam out.

    With `spec.rx_beams`, the scores are over pairs, [ue, horizon, Set A, Rx beam].
    """

    scores: np.ndarray
    probability: np.ndarray | None = None
    rsrp_dbm: np.ndarray | None = None


class Predictor(Protocol):
    """It may also have these methods.

    update(seen, measured_dbm): is given what monitoring measured, [ue, Set A].
    reset(ues): is told of UEs that were handed over, before it next sees them.
    choose_set_b(occasion): returns the part of `spec.set_b` to measure, for all the UEs or as a list for each.
    """

    @property
    def spec(self) -> PredictorSpec: ...

    def predict(self, seen: Observation) -> Prediction: ...


@dataclass(frozen=True, eq=False)
class CheckedPrediction(Prediction):
    """Its scores are over Set A. Of pairs, each beam has the score of its best `rx_beam`, -1 if all are ruled out."""

    rx_beam: np.ndarray | None = None


def checked_prediction(predictor: Predictor, seen: Observation) -> CheckedPrediction:
    """Ask a predictor, and hold its answer to the contract."""
    spec = predictor.spec
    axes = "ue, horizon, Set A"
    shape = (len(seen.ue), spec.horizon, spec.set_a)
    prediction = predictor.predict(seen)
    if not isinstance(prediction, Prediction):
        raise NrsimError(f"predict must return an nrsim.Prediction, not {type(prediction).__name__}.")
    scores = prediction.scores
    rx_beam = None
    if spec.rx_beams is not None:
        pairs = _real(scores, (*shape, spec.rx_beams), f"{axes}, Rx beam", "scores")
        scores = pairs.max(axis=3)
        rx_beam = np.where(scores > -np.inf, pairs.argmax(axis=3), -1)
    optional = {"probability": prediction.probability, "rsrp_dbm": prediction.rsrp_dbm}
    return CheckedPrediction(
        checked_scores(scores, shape, axes),
        rx_beam=rx_beam,
        **{
            name: checked_scores(values, shape, axes, f"the values of {name}")
            for name, values in optional.items()
            if values is not None
        },
    )


def _real(values: Any, shape: tuple[int, ...], axes: str, name: str) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise NrsimError(f"{name} must be an array of real numbers, not of {array.dtype}.")
    if array.shape != shape:
        raise NrsimError(f"{name} have the shape {array.shape}, but [{axes}] is {shape}.")
    return array


def checked_scores(scores: Any, shape: tuple[int, ...], axes: str, name: str = "scores") -> np.ndarray:
    """A copy of a plugin's scores as floats, or an error that says what is wrong with them."""
    array = _real(scores, shape, axes, name)
    best = array.max(axis=-1)
    if np.isnan(best).any():
        raise NrsimError(f"{name} contain NaN.")
    if np.isinf(best).any():
        raise NrsimError(f"{name} contain +inf, or are -inf for all of a UE's beams.")
    return array.astype(float)
