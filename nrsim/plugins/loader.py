"""From what a user names or passes in to a plugin."""

import inspect
import os
import runpy
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from nrsim.errors import NrsimError, blaming, suggest
from nrsim.plugins.arguments import (
    check_arguments,
    head_of,
    is_taken,
    parameters_of,
    plain,
    split_arguments,
    with_arguments,
)
from nrsim.plugins.catalog import STRONGEST, built_ins
from nrsim.plugins.pickling import copied
from nrsim.predictors.contract import PredictorSpec
from nrsim.predictors.onnx_model import ARGUMENTS, OnnxPredictor
from nrsim.predictors.universal import predictor as universal
from nrsim.scenario.scenario import Scenario
from nrsim.schemes.contract import Scheme
from nrsim.schemes.genie import Genie
from nrsim.schemes.predicted import Predicted

ENTRY_POINT_GROUP = "nrsim.predictors"
_LOADED_AS = "_nrsim_loaded_as"
_TAKE_ANY_SET_B = (STRONGEST, universal.UNIVERSAL)


@dataclass(frozen=True)
class Plugin:
    """A predictor or a scheme, with where it came from and the hash of that file.

    `given` is an object, or a class or function that makes one from the `arguments`. `takes` names those it could have.
    """

    name: str
    given: Any
    source: str
    sha256: str | None = None
    arguments: Mapping[str, Any] = field(default_factory=dict)
    takes: Collection[str] = ()

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "source": self.source, "sha256": self.sha256, "arguments": plain(self.arguments)}

    def make(self, scenario: Scenario | None = None) -> Any:
        """A new one, for this scenario or else the default one."""
        with blaming(self.name):
            instance = fresh(self.given, scenario, self.arguments)
            if isinstance(instance, OnnxPredictor) and instance.names_its_beams:
                instance.cover((scenario or Scenario.load("default")).gnb.set_a)
            if not has(instance, "measure", "choose") and not has(instance, "spec", "predict"):
                raise NrsimError("a predictor needs `spec` and `predict`, and a scheme needs `measure` and `choose`.")
        return instance

    def scheme(self, scenario: Scenario) -> Scheme:
        instance = self.make(scenario)
        with blaming(self.name):
            return instance if has(instance, "measure", "choose") else Predicted(instance, scenario)


def fresh(given: Any, scenario: Scenario | None, arguments: Mapping[str, Any]) -> Any:
    """An object that shares no state with any other that was made from `given`."""
    if not _is_maker(given):
        return _copied(given, "Pass its class instead of an object.")
    parameters = parameters_of(given)
    own = _copied(dict(arguments), "Give arguments that can be copied.")
    if "scenario" in parameters:
        own["scenario"] = (scenario or Scenario.load("default")).as_told()
    for key, parameter in parameters.items():
        if key not in (*own, "**") and parameter.default is parameter.empty:
            raise NrsimError(f"it needs the argument '{key}'. Write ({key}=...) after its name.")
    return given(**own)


def _is_maker(given: Any) -> bool:
    return isinstance(given, type | partial) or inspect.isroutine(given)


def _copied(value: Any, remedy: str) -> Any:
    try:
        return copied(value)
    except TypeError as error:
        raise NrsimError(f"each drop needs its own copy, but: {error}. {remedy}") from None


def load_predictor(
    source: str | os.PathLike[str], spec: PredictorSpec | None = None, *, scenario: Any = None, **arguments: Any
) -> Any:
    """A predictor or scheme: a built-in name, `model.onnx`, `file.py:Name` or an installed entry point.

    Args:
        source: it may end in arguments, as in `adaptive(price=0.01)`.
        spec: describes an ONNX file that does not describe itself.
        scenario: for a plugin that asks for one. By default, the default preset.
        arguments: for the plugin's constructor, or those that tell how to read an ONNX file.
    """
    plugin = find_plugin(source, spec=spec, arguments=arguments)
    instance = plugin.make(None if scenario is None else Scenario.load(scenario))
    if plugin.arguments:
        with suppress(AttributeError):  # so that a run of this object states them, if it can hold them
            setattr(instance, _LOADED_AS, (plugin.name, plain(plugin.arguments)))
    return instance


def find_plugin(
    source: Any,
    spec: PredictorSpec | None = None,
    set_b: Sequence[int] | None = None,
    as_data: bool = False,
    arguments: Mapping[str, Any] | None = None,
    varied: Mapping[str, Any] | None = None,
) -> Plugin:
    """As `load_predictor`, but `source` may also be an object or a class. `as_data` is for a scenario's predictor.

    Of the `varied` arguments it gets those that it takes. They stay out of its name, since a label states them.
    """
    if as_data:
        checked_as_data("predictor", source)
    head, written = _split(source)
    if not isinstance(spec, PredictorSpec | None):
        raise NrsimError(f"spec must be an nrsim.PredictorSpec, not {type(spec).__name__}.")
    if spec is not None and not is_onnx(head):
        raise NrsimError(f"Only an .onnx file takes a spec from outside, and '{source}' is none.")
    if set_b is not None and not _needs_set_b(head):
        names = ", ".join(f"'{name}'" for name in _TAKE_ANY_SET_B)
        raise NrsimError(f"Only {names} or an .onnx file takes a Set B from outside, and '{source}' is none of them.")
    if set_b is not None and "set_b" in written:
        raise NrsimError(f"{source} has its Set B as an argument. Leave --set-b out.")
    plugin, opener = _located(head, spec)
    named = written | dict(arguments or {})
    check_arguments(plugin.name, named, plugin.takes)
    unnamed = {key: value for key, value in (varied or {}).items() if is_taken(key, plugin.takes)}
    own = dict(plugin.arguments) | named | ({} if set_b is None else {"set_b": set_b}) | unnamed
    name = with_arguments(plugin.name, {key: value for key, value in named.items() if key not in unnamed})
    if opener is not None:
        opened = opener(**own)
        plugin = replace(plugin, given=opened, sha256=getattr(opened, "sha256", None))
    return replace(plugin, name=name, arguments=own)


def _split(source: Any) -> tuple[Any, dict[str, Any]]:
    return split_arguments(os.fspath(source)) if isinstance(source, str | os.PathLike) else (source, {})


def _located(source: Any, spec: PredictorSpec | None) -> tuple[Plugin, Callable[..., Any] | None]:
    """A plugin before its arguments. One that is opened once, and then copied, comes with what opens it."""
    if not isinstance(source, str):
        kind = source.func if isinstance(source, partial) else source if _is_maker(source) else type(source)
        name, arguments = getattr(source, _LOADED_AS, (str(getattr(source, "name", kind.__name__)), {}))
        place = f"{kind.__module__}.{kind.__qualname__}"
        return Plugin(name, source, place, getattr(source, "sha256", None), arguments, _takes(source)), None
    if is_onnx(source):
        path = Path(source).expanduser()
        if spec is None and universal.is_universal(path):
            return Plugin(path.stem, None, source, takes=universal.ARGUMENTS), partial(universal.open_universal, path)
        return Plugin(path.stem, None, source, takes=ARGUMENTS), partial(OnnxPredictor, path, spec)
    file, _, name = source.rpartition(":")
    if file.endswith(".py"):
        return from_python_file(Path(file).expanduser(), name), None
    if source.endswith(".py"):
        raise NrsimError(f"Name the class in {source} as well: {source}:ClassName.")
    catalog = built_ins()
    if source.lower() in catalog:
        entry = catalog[source.lower()]
        return Plugin(source.lower(), None, "built-in", takes=entry.takes), entry.make
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if source not in installed.names:
        raise NrsimError(f"There is no predictor named '{source}'. {suggest(source, [*catalog, *installed.names])}")
    with blaming(source):
        given = installed[source].load()
    return Plugin(source, given, installed[source].value, takes=_takes(given)), None


def _takes(given: Any) -> tuple[str, ...]:
    return tuple(parameters_of(given)) if _is_maker(given) else ()


def available_predictors() -> dict[str, str]:
    """Each name that `load_predictor` knows, with a description."""
    installed = {point.name: f"Installed: {point.value}" for point in entry_points(group=ENTRY_POINT_GROUP)}
    return installed | {name: entry.description for name, entry in built_ins().items()}


def is_onnx(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and head_of(os.fspath(source)).lower().endswith(".onnx")


def _needs_set_b(source: Any) -> bool:
    head, written = _split(source)
    return isinstance(head, str) and (is_onnx(head) or head.lower() in _TAKE_ANY_SET_B) and "set_b" not in written


def takes_set_b(predictor: Any, among: Sequence[Any]) -> bool:
    """A Set B that is given for several predictors goes to those that need one. If none does, each is to refuse it."""
    return _needs_set_b(predictor) or not any(map(_needs_set_b, among))


def checked_as_data(key: str, name: str) -> str:
    """A scenario is data, so the plugins that it names must not be Python."""
    head = head_of(name)
    if not is_onnx(head) and head.lower() not in built_ins():
        is_python = ":" in head or ".py" in head
        remedy = "Give a Python plugin with --predictor." if is_python else suggest(head, built_ins())
        raise NrsimError(f"{key} = '{name}': a scenario can name only built-ins and .onnx files. {remedy}")
    return name


def refuse_genie(plugin: Plugin, place: str) -> None:
    """Where it would stand in for a scheme of the network's, and so hand that network the ground truth."""
    if isinstance(plugin.given, Genie):
        raise NrsimError(f"{place}: genie is a bound and no scheme. It can only be the predictor of a run of its own.")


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
    return Plugin(name, names[name], f"{path}:{name}", sha256(path.read_bytes()).hexdigest(), takes=_takes(names[name]))


def script_name(script: Any) -> str:
    return getattr(script, "__name__", type(script).__name__)


def has(instance: Any, *names: str) -> bool:
    return all(hasattr(instance, name) for name in names)
