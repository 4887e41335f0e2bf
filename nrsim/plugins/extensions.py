"""What a user adds to a run beside its predictor: procedures, a scheduler, traffic, mobility, a handover rule, KPIs."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

from nrsim.errors import NrsimError, PluginError, blaming, suggest
from nrsim.plugins.loader import Plugin, find_plugin, fresh
from nrsim.scenario.scenario import Scenario


class GivenExtensions(TypedDict, total=False):
    """Each is an object, a class, or `file.py:Name` with any arguments. docs/extending.md has their contracts."""

    procedures: Sequence[Any]
    scheduler: Any
    traffic: Any
    mobility: Any
    handover_rule: Any
    kpis: Sequence[Any]


class Role(NamedTuple):
    noun: str
    methods: tuple[str, ...]  # of which an extension needs at least one
    is_list: bool = False


ROLES = {
    "procedures": Role("procedure", ("at_ue", "at_gnb"), is_list=True),
    "scheduler": Role("scheduler", ("schedule",)),
    "traffic": Role("traffic model", ("arrivals",)),
    "mobility": Role("mobility model", ("routes",)),
    "handover_rule": Role("handover rule", ("choose_cells",)),
    "kpis": Role("KPI", ("per_ue",), is_list=True),
}
REPLACEABLE = ("beam_failure", "beam_selection", "handover")


class Extensions:
    """Those of a run, found and checked once. Each drop makes its own from them. `found` holds them by role."""

    def __init__(self, scenario: Scenario, given: Mapping[str, Any]) -> None:
        self._scenario = scenario
        self.found: dict[str, list[Plugin]] = {}
        for role, sources in given.items():
            if role not in ROLES:
                raise NrsimError(f"There is no argument '{role}'. {suggest(role, ROLES)}")
            if sources := _as_list(role, sources):
                self.found[role] = [find_extension(source) for source in sources]
                self.make(role)
        if "mobility" in self.found and scenario.channel_file:
            raise NrsimError(
                f"{self.label('mobility')} cannot apply: the UEs move as {scenario.channel_file.path} says. Leave the "
                "mobility model out."
            )

    def make(self, role: str) -> list[tuple[str, Any]]:
        """A new one of each in this role, with its name."""
        return [(plugin.name, self._made(role, plugin)) for plugin in self.found.get(role, ())]

    def as_arguments(self) -> dict[str, Any]:
        """For a `Simulation` or a run, which then loads no file again."""
        return {role: plugins if ROLES[role].is_list else plugins[0] for role, plugins in self.found.items()}

    def make_one(self, role: str) -> tuple[str, Any] | None:
        """The same for a role that takes one, or None."""
        return next(iter(self.make(role)), None)

    def key(self, role: str) -> Hashable:
        """Equal for two runs of a comparison only if what they make for this role behaves the same."""
        return tuple(
            (
                # A file is loaded anew for each run, so its class is known by its text.
                (plugin.source, plugin.name, plugin.sha256) if ".py:" in plugin.source else id(plugin.given),
                repr(plugin.arguments),
                self._scenario if "scenario" in plugin.takes else None,
            )
            for plugin in self.found.get(role, ())
        )

    def label(self, role: str) -> str:
        """For a comparison that varies this role."""
        return " + ".join(plugin.name for plugin in self.found.get(role, ())) or "none"

    def describe(self) -> dict[str, list[dict[str, Any]]]:
        """For the manifest."""
        return {role: [plugin.describe() for plugin in plugins] for role, plugins in self.found.items()}

    def _made(self, role: str, plugin: Plugin) -> Any:
        with blaming(plugin.name):
            instance = fresh(plugin.given, self._scenario, plugin.arguments)
            if role not in roles_of(instance):
                raise NrsimError(f"a {ROLES[role].noun} needs a method {_methods([role])}.")
        return instance


def find_extension(source: Any) -> Plugin:
    if isinstance(source, Plugin):
        return source
    if isinstance(source, str) and ".py" not in source:
        raise NrsimError(f"'{source}' is no extension. Name one as file.py:Name, or from Python pass the class.")
    return find_plugin(source)


def replaced_by(procedures: Sequence[tuple[str, Any]]) -> set[str]:
    """The built-in procedures that these stand in for, by their attribute `replaces`."""
    replaced = set()
    for name, procedure in procedures:
        given = getattr(procedure, "replaces", ())
        for built_in in given if isinstance(given, list | tuple | set) else [given]:
            if built_in not in REPLACEABLE:
                raise PluginError(f"{name} cannot replace {built_in!r}. {suggest(str(built_in), REPLACEABLE)}")
            replaced.add(built_in)
    return replaced


def roles_of(extension: Any) -> list[str]:
    """By the methods of an object or a class."""
    return [name for name, role in ROLES.items() if any(hasattr(extension, method) for method in role.methods)]


def by_role(sources: Iterable[str]) -> GivenExtensions:
    """Sort extensions that are named as `file.py:Name` into the arguments of a run, by their methods."""
    given: Any = {}
    for source in sources:
        if not (roles := roles_of(find_extension(source).given)):
            raise NrsimError(f"{source} is no extension. That needs a method {_methods(ROLES)}.")
        for role in roles:
            if ROLES[role].is_list:
                given.setdefault(role, []).append(source)
            elif given.setdefault(role, source) is not source:
                raise NrsimError(f"A run takes one {ROLES[role].noun}, but {given[role]} and {source} both are.")
    return given


def combined(fixed: Mapping[str, Any], varied: Mapping[str, Any]) -> dict[str, Any]:
    """The extensions of one run of a comparison, from those of every run and its own."""
    both = dict(fixed)
    for role, sources in varied.items():
        always = _as_list(role, fixed.get(role))
        if always and not ROLES[role].is_list:
            raise NrsimError(f"A run takes one {ROLES[role].noun}. Either give it or vary it.")
        both[role] = always + _as_list(role, sources) if always else sources
    return both


def _as_list(role: str, sources: Any) -> list[Any]:
    if sources is None or (isinstance(sources, str) and sources.lower() == "none"):
        return []
    return list(sources) if ROLES[role].is_list and isinstance(sources, list | tuple) else [sources]


def _methods(roles: Iterable[str]) -> str:
    return " or ".join(f"`{method}`" for role in roles for method in ROLES[role].methods)
