"""How each bundled model is made."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from nrsim.antenna.beam_sets import staggered_set_b
from nrsim.predictors.contract import PredictorSpec
from nrsim.training import sources as s

Method = Literal["paper", "own"]
METHODS = {
    "paper": "Adam, StepLR from 0.01, cross-entropy",
    "own": "AdamW, labels that know the RSRP gap, twice the weight at the cell edge",
}
HISTORY = 5
HORIZON = 4


@dataclass(frozen=True)
class Recipe:
    """`network` names a class of `networks`, and `arguments` go to it. `epochs` is for the recipe's own `sources`."""

    description: str
    spec: PredictorSpec
    method: Method
    network: str
    arguments: dict[str, Any] = field(default_factory=dict)
    sources: dict[str, s.Source] = field(default_factory=dict)
    epochs: int | None = None


def _beams(azimuths: int, *rows: Iterable[int]) -> list[int]:
    return [row * azimuths + column for row, columns in enumerate(rows) for column in columns]


# Each Set B holds the one before it. Four in five best beams lie in the top row, so most beams are measured there.
_EVEN = range(0, 16, 2)
_ODD = range(1, 16, 2)
SPATIAL_SET_B = {
    8: _beams(16, range(2, 16, 4), range(1, 16, 4)),
    16: _beams(16, _EVEN, _ODD),
    32: _beams(16, range(16), _ODD, _EVEN),
}
TEMPORAL_SET_B = {8: _beams(8, range(1, 7), (1, 6)), 16: list(range(16)), 32: list(range(32))}


def own_recipe(spec: PredictorSpec, sources: dict[str, s.Source] | None = None, epochs: int | None = None) -> Recipe:
    """The width keeps the bundled models within the paper's size."""
    temporal = spec.history > 1
    beams = f"{len(spec.set_b)}{' SSB beams' if spec.set_b_codebook == 'ssb' else ''}"
    what = f"nrsim's {'temporal' if temporal else 'spatial'} model: the best of {spec.set_a} beams from {beams}"
    ahead = f", up to {spec.horizon} occasions ahead" if spec.horizon > 1 else ""
    return Recipe(f"{what}{ahead}.", spec, "own", "Residual", {"width": 100, "depth": 4}, sources or {}, epochs)


def _all() -> Iterable[tuple[str, Recipe]]:
    wide = PredictorSpec(64, range(16), set_b_codebook="ssb")
    what = "The paper's DNN: the best of 64 beams from 16 SSB beams."
    yield "sbp1_16_64", Recipe(what, wide, "paper", "Dnn", {}, s.PAPER_SPATIAL, 12)
    for size in (8, 16, 32):
        what = f"The paper's CNN-DNN: the best of 64 beams from {size}."
        spec = PredictorSpec(64, staggered_set_b(size, 64))
        yield f"sbp2_{size}_64", Recipe(what, spec, "paper", "CnnDnn", {}, s.PAPER_SPATIAL, 12)
    for size in (8, 16, 32):
        what = f"The paper's LSTM-CNN: the best of 32 beams from {size}, one occasion ahead."
        spec = PredictorSpec(32, staggered_set_b(size, 32), HISTORY)
        yield f"tbp_{size}_32", Recipe(what, spec, "paper", "LstmCnn", {}, s.PAPER_TEMPORAL, 8)
    wide = PredictorSpec(64, range(16), set_b_codebook="ssb", partial_reports=True)
    yield "wide_16_64", own_recipe(wide, s.MIXED_SPATIAL, 6)
    for size, set_b in SPATIAL_SET_B.items():
        yield f"spatial_{size}_64", own_recipe(PredictorSpec(64, set_b, partial_reports=True), s.MIXED_SPATIAL, 6)
    for size, set_b in TEMPORAL_SET_B.items():
        spec = PredictorSpec(32, set_b, HISTORY, HORIZON, partial_reports=True)
        yield f"temporal_{size}_32", own_recipe(spec, s.MIXED_TEMPORAL, 3)


RECIPES = dict(_all())
