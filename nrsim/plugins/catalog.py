"""The built-in predictors and schemes, by name."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import resources
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, NamedTuple

from nrsim.antenna.beam_sets import staggered_set_b
from nrsim.errors import NrsimError
from nrsim.predictors.baselines import StrongestMeasured
from nrsim.predictors.contract import PredictorSpec
from nrsim.predictors.onnx_model import OnnxPredictor
from nrsim.predictors.universal.predictor import ARGUMENTS, UNIVERSAL, open_universal
from nrsim.scenario.scenario import Scenario
from nrsim.schemes.adaptive import Adaptive
from nrsim.schemes.genie import Genie
from nrsim.schemes.legacy import Exhaustive, Hierarchical, Neighbours


class BuiltIn(NamedTuple):
    """`make` gets the arguments that `takes` names. It gives the plugin, or a class that the scenario completes."""

    description: str
    make: Callable[..., Any]
    takes: tuple[str, ...] = ()


STRONGEST = "strongest"
_MODELS = Path(str(resources.files("nrsim.models")))


def model_card(name: str) -> str:
    return (_MODELS / f"{name}.md").read_text(encoding="utf-8")


class Strongest(StrongestMeasured):
    """The baseline for any Set B, and any size of Set A."""

    name = STRONGEST

    def __init__(
        self, scenario: Scenario, set_b: Sequence[int] | None = None, set_b_codebook: Literal["set_a", "ssb"] = "set_a"
    ) -> None:
        gnb = scenario.gnb
        if set_b is None and set_b_codebook == "ssb":
            raise NrsimError("with set_b_codebook='ssb', give set_b too.")
        beams = range(0, gnb.set_a, 4) if set_b is None else set_b
        super().__init__(PredictorSpec(gnb.set_a, beams, set_b_codebook=set_b_codebook, partial_reports=True), gnb)


def _adaptive(**arguments: Any) -> Adaptive:
    for key, kind, least, what in (("price", Real, 0, "a number"), ("most", Integral, 1, "a whole number")):
        value: Any = arguments.get(key, least)
        if isinstance(value, bool) or not isinstance(value, kind) or not least <= float(value):
            raise NrsimError(f"adaptive: {key} must be {what} from {least}, not {value!r:.80}.")
    return Adaptive(OnnxPredictor(_MODELS / "spatial_8_64.onnx"), **arguments)


def built_ins() -> dict[str, BuiltIn]:
    catalog = {"exhaustive": BuiltIn("Legacy: measure all of Set A and serve the strongest beam.", Exhaustive)}
    catalog["hierarchical"] = BuiltIn("Legacy: find the best SSB beam, then sweep its narrow beams.", Hierarchical)
    catalog["neighbours"] = BuiltIn("Legacy: sweep the beams next to the one in use, and follow SSB.", Neighbours)
    catalog["genie"] = BuiltIn("The bound: always the best beam pair, at no cost beyond SSB.", Genie)
    what = "Baseline: measure any Set B, by default every fourth beam, and serve the strongest."
    catalog[STRONGEST] = BuiltIn(what, lambda **_: Strongest, ("set_b", "set_b_codebook"))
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
        if path.stem == UNIVERSAL:
            catalog[path.stem] = BuiltIn(description, partial(open_universal, path), ARGUMENTS)
        else:
            catalog[path.stem] = BuiltIn(description, partial(OnnxPredictor, path))
    what = "Measure 8 of 64 beams, and a few more only where the model is unsure or the link is weak."
    return catalog | {"adaptive": BuiltIn(what, _adaptive, ("price", "most"))}
