"""From what a user names or passes in to the plugins of a drop."""

import os
import runpy
import sys
from collections.abc import Sequence
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from hashlib import sha256
from importlib.metadata import entry_points
from pathlib import Path
from pickle import PicklingError
from typing import Any

import cloudpickle

from nrsim.errors import NrsimError, blaming, suggest
from nrsim.lifecycle.contract import Controller
from nrsim.lifecycle.ladder import LadderController
from nrsim.predictors.contract import PredictorSpec
from nrsim.predictors.onnx_model import OnnxPredictor
from nrsim.scenario.scenario import Scenario
from nrsim.schemes.adaptive import Adaptive
from nrsim.schemes.contract import Scheme
from nrsim.schemes.predicted import Predicted
from nrsim.simulation.catalog import built_ins

ENTRY_POINT_GROUP = "nrsim.predictors"


@dataclass(frozen=True)
class Plugin:
    """A predictor or a scheme, as an object or its class, with where it came from and the hash of that file."""

    name: str
    given: Any
    source: str
    sha256: str | None = None

    def describe(self) -> dict[str, str | None]:
        return {"name": self.name, "source": self.source, "sha256": self.sha256}

    def make(self) -> Any:
        with blaming(self.name):
            instance = _fresh(self.given)
            if not _has(instance, "measure", "choose") and not _has(instance, "spec", "predict"):
                raise NrsimError("a predictor needs `spec` and `predict`, and a scheme needs `measure` and `choose`.")
        return instance

    def scheme(self, scenario: Scenario) -> Scheme:
        instance = self.make()
        with blaming(self.name):
            return instance if _has(instance, "measure", "choose") else Predicted(instance, scenario)


def _fresh(plugin: Any) -> Any:
    if isinstance(plugin, type):
        return plugin()
    try:
        return deepcopy(plugin)
    except TypeError as error:
        raise NrsimError(f"each drop needs its own copy, but: {error}. Pass its class instead of an object.") from None


def load_predictor(source: str | os.PathLike[str], spec: PredictorSpec | None = None) -> Any:
    """A predictor or scheme: a built-in name, `model.onnx`, `file.py:Name` or an installed entry point.

    `spec` describes an ONNX file that does not describe itself.
    """
    return find_plugin(source, spec=spec).make()


def find_plugin(
    source: Any, spec: PredictorSpec | None = None, set_b: Sequence[int] | None = None, as_data: bool = False
) -> Plugin:
    """As `load_predictor`, but `source` may also be an object or a class. `as_data` is for a scenario's predictor."""
    if as_data:
        _as_data("predictor", source)
    if not isinstance(spec, PredictorSpec | None):
        raise NrsimError(f"spec must be an nrsim.PredictorSpec, not {type(spec).__name__}.")
    if (spec is not None or set_b is not None) and not is_onnx(source):
        raise NrsimError(f"Only an .onnx file takes a Set B or a spec from outside, and '{source}' is none.")
    if not isinstance(source, str | os.PathLike):
        kind = _class_of(source)
        name, place = str(getattr(source, "name", kind.__name__)), f"{kind.__module__}.{kind.__qualname__}"
        return Plugin(name, source, place, getattr(source, "sha256", None))
    text = os.fspath(source)
    if is_onnx(text):
        model = OnnxPredictor(Path(text).expanduser(), spec, set_b)
        return Plugin(model.name, model, text, model.sha256)
    file, _, name = text.rpartition(":")
    if file.endswith(".py"):
        return from_python_file(Path(file).expanduser(), name)
    if text.endswith(".py"):
        raise NrsimError(f"Name the class in {text} as well: {text}:ClassName.")
    catalog = built_ins()
    if text in catalog:
        built_in = catalog[text].make()
        return Plugin(text, built_in, "built-in", getattr(built_in, "sha256", None))
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if text not in installed.names:
        raise NrsimError(f"There is no predictor named '{text}'. {suggest(text, [*catalog, *installed.names])}")
    with blaming(text):
        return Plugin(text, installed[text].load(), installed[text].value)


def available_predictors() -> dict[str, str]:
    """Each name that `load_predictor` knows, with a description."""
    installed = {point.name: f"Installed: {point.value}" for point in entry_points(group=ENTRY_POINT_GROUP)}
    return installed | {name: entry.description for name, entry in built_ins().items()}


def is_onnx(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(".onnx")


def takes_set_b(predictor: Any, among: Sequence[Any]) -> bool:
    """A Set B that is given for several predictors is the ONNX files'. Without one, each is to refuse it."""
    return is_onnx(predictor) or not any(map(is_onnx, among))


def _as_data(key: str, name: str) -> str:
    """A scenario is data, so the plugins that it names must not be Python."""
    if not is_onnx(name) and name not in built_ins():
        remedy = (
            "Give a Python plugin with --predictor." if ":" in name or ".py" in name else suggest(name, built_ins())
        )
        raise NrsimError(f"{key} = '{name}': a scenario can name only built-ins and .onnx files. {remedy}")
    return name


def from_python_file(path: Path, name: str) -> Plugin:
    if not path.is_file():
        raise NrsimError(f"{path}: there is no such file.")
    if str(path.absolute().parent) not in sys.path:
        sys.path.append(str(path.absolute().parent))  # for the modules beside it
    # The module is not importable afterwards, so its classes travel to workers whole.
    with blaming(str(path)):
        names = runpy.run_path(str(path), run_name=f"nrsim_plugin_{path.stem}")
    if name not in names:
        classes = [key for key, value in names.items() if isinstance(value, type)]
        raise NrsimError(f"{path} does not define '{name}'. {suggest(name, classes)}")
    return Plugin(name, names[name], f"{path}:{name}", sha256(path.read_bytes()).hexdigest())


def _has(instance: Any, *names: str) -> bool:
    return all(hasattr(instance, name) for name in names)


def _class_of(plugin: Any) -> type:
    return plugin if isinstance(plugin, type) else type(plugin)


def _kind(plugin: Plugin) -> tuple[type, str, str | None]:
    return _class_of(plugin.given), plugin.name, plugin.sha256


def _ladder(scenario: Scenario, predictor: Plugin) -> list[Plugin]:
    """The predictor, and what comes after it among `monitoring.ladder` and the fallback, each with its own name."""
    monitoring = scenario.monitoring
    models = [find_plugin(_as_data("monitoring.ladder", name)) for name in monitoring.ladder]
    fallback = find_plugin(_as_data("monitoring.fallback", monitoring.fallback))
    if isinstance(fallback.given, Adaptive) and scenario.inference.side == "ue":
        raise NrsimError("monitoring.fallback runs at the network, but with inference.side = 'ue' adaptive does not.")
    after = [*models, fallback] if monitoring.enabled else [fallback] * (scenario.ue.legacy_share > 0)
    kinds, ladder = list(map(_kind, after)), [predictor]
    if len(set(kinds)) < len(kinds):
        raise NrsimError("monitoring.ladder and monitoring.fallback name a scheme twice.")
    for plugin in after[kinds.index(_kind(predictor)) + 1 if _kind(predictor) in kinds else 0 :]:
        clash, place = plugin.name in [each.name for each in ladder], "fallback" if plugin is fallback else len(ladder)
        ladder.append(replace(plugin, name=f"{plugin.name} ({place})") if clash else plugin)
    return ladder


class Plugins:
    """The plugins of a run, found and checked against the scenario once. Each drop makes its own from them."""

    def __init__(
        self,
        scenario: Scenario,
        predictor: Any,
        controller: Any,
        set_b: Sequence[int] | None = None,
        taken: Sequence[str] = (),
    ) -> None:
        """The predictor's name gets a number if it is `taken`."""
        named = predictor is None
        self.predictor = find_plugin(scenario.predictor if named else predictor, set_b=set_b, as_data=named)
        if self.predictor.name in taken:
            self.predictor = replace(self.predictor, name=f"{self.predictor.name} ({len(taken) + 1})")
        self._scenario, self._controller, monitoring = scenario, controller or LadderController, scenario.monitoring
        if controller is not None and not monitoring.enabled:
            raise NrsimError("A controller needs monitoring.enabled.")
        self.ladder = _ladder(scenario, self.predictor)
        schemes, _ = self.make()
        self.swaps = {
            event.predictor: find_plugin(_as_data("events.predictor", event.predictor))
            for event in scenario.events
            if event.predictor
        }
        schemes |= {plugin.name: plugin.scheme(scenario) for plugin in self.swaps.values()}
        self.notes = [
            f"{name} was {note}" for name, each in schemes.items() if isinstance(each, Predicted) for note in each.notes
        ]
        own = schemes[self.predictor.name]
        if scenario.inference.side == "ue" and not isinstance(own, Predicted | Adaptive):
            self.notes.append(
                f"{self.predictor.name} is a scheme, so it chose its own side, whatever inference.side is"
            )
        if hasattr(own, "update") and not (monitoring.enabled and monitoring.kpi != "confidence"):
            self.notes.append(f"{self.predictor.name} learnt nothing, since no monitoring sweep was made")
        if self.swaps and not getattr(own, "has_model", True):
            self.notes.append(f"{self.predictor.name} has no model, so no event swapped it")
        if monitoring.enabled and len(self.ladder) == 1 and getattr(own, "has_model", True):
            self.notes.append(f"{self.predictor.name} is also the fallback, so it was not monitored")
        self.notes += [f"the event at {event.at_s:g} s lay after the end" for event in scenario.late_events]

    def make(self) -> tuple[dict[str, Scheme], Controller]:
        # The fallback must serve UEs without ML, and on any codebook. So if it is a model, it is the network's.
        scenario = self._scenario
        at_network = scenario.model_copy(
            update={"inference": scenario.inference.model_copy(update={"side": "network"})}
        )
        fallback = self.ladder[-1] if len(self.ladder) > 1 else None
        schemes = {each.name: each.scheme(at_network if each is fallback else scenario) for each in self.ladder}
        with blaming("The controller"):
            controller = _fresh(self._controller)
            if not _has(controller, "decide"):
                raise NrsimError("it needs a method `decide`.")
        return schemes, controller

    def by_role(self) -> dict[str, Any]:
        """Each plugin as a drop would start with it."""
        others = [*self.ladder[1:], *self.swaps.values()]
        return {
            "predictor": self.predictor.make(),
            "fallback, or another model": [each.make() for each in others],
            "controller": self.make()[1],
        }

    def for_travel(self) -> "Plugins":
        """With objects in place of classes, where they can be copied, since a class may read a file as it starts."""
        sent = copy(self)
        with suppress(TypeError, PicklingError):
            cloudpickle.dumps(instance := deepcopy(self.predictor.make()))
            sent.predictor = replace(self.predictor, given=instance)
            sent.ladder = [sent.predictor, *self.ladder[1:]]
        with suppress(TypeError, PicklingError):
            cloudpickle.dumps(controller := deepcopy(self.make()[1]))
            sent._controller = controller
        return sent

    def describe(self, script: Any) -> dict[str, Any]:
        """For the manifest."""
        others, monitored = [each.describe() for each in self.ladder[1:]], self._scenario.monitoring.enabled
        return {
            "predictor": self.predictor.describe(),
            "ladder": others[:-1],
            "fallback": others[-1] if others else None,
            "swaps": [each.describe() for each in self.swaps.values()],
            "controller": _class_of(self._controller).__qualname__ if others and monitored else None,
            "script": None if script is None else script_name(script),
            "notes": self.notes,
        }


def script_name(script: Any) -> str:
    return getattr(script, "__name__", type(script).__name__)
