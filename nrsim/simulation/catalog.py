"""The built-in predictors and schemes, by name."""

from collections.abc import Callable
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from nrsim.antenna.beam_sets import staggered_set_b
from nrsim.predictors.baselines import StrongestMeasured
from nrsim.predictors.contract import PredictorSpec
from nrsim.predictors.onnx_model import OnnxPredictor
from nrsim.schemes.adaptive import Adaptive
from nrsim.schemes.legacy import Exhaustive, Hierarchical


class BuiltIn(NamedTuple):
    description: str
    make: Callable[[], Any]


_MODELS = Path(str(resources.files("nrsim.models")))


def model_card(name: str) -> str:
    return (_MODELS / f"{name}.md").read_text(encoding="utf-8")


def built_ins() -> dict[str, BuiltIn]:
    catalog = {"exhaustive": BuiltIn("Legacy: measure all of Set A and serve the strongest beam.", Exhaustive)}
    catalog["hierarchical"] = BuiltIn("Legacy: find the best SSB beam, then sweep its narrow beams.", Hierarchical)
    for size in (8, 16, 32):
        make = partial(StrongestMeasured, PredictorSpec(64, staggered_set_b(size, 64), partial_reports=True))
        catalog[f"bl_{size}_64"] = BuiltIn(f"Baseline: measure {size} of 64 beams and serve the strongest.", make)
    for size in (8, 16, 32):
        make = partial(StrongestMeasured, PredictorSpec(32, staggered_set_b(size, 32), partial_reports=True))
        catalog[f"snh_{size}_32"] = BuiltIn(
            f"Sample and hold: measure {size} of 32 beams and keep the strongest.", make
        )
    for path in sorted(_MODELS.glob("*.onnx")):
        # A model's card gives its title, and then a line that describes it.
        description = model_card(path.stem).split("\n\n")[1]
        catalog[path.stem] = BuiltIn(description, partial(OnnxPredictor, path))
    what = "Measure 8 of 64 beams, and a few more only where the model is unsure or the link is weak."
    return catalog | {"adaptive": BuiltIn(what, lambda: Adaptive(catalog["spatial_8_64"].make()))}
