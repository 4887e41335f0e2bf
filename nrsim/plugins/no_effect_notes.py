"""The notes on settings that the user gave and that cannot affect a run."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

from nrsim.plugins.arguments import head_of
from nrsim.plugins.extensions import Extensions
from nrsim.plugins.loader import Plugin, has
from nrsim.predictors.universal.predictor import DEPLOYMENT_KEYS, UniversalPredictor
from nrsim.scenario.no_effect import without_effect
from nrsim.scenario.run_facts import RunFacts, SchemeKind
from nrsim.scenario.scenario import Scenario
from nrsim.schemes.adaptive import Adaptive
from nrsim.schemes.contract import Scheme
from nrsim.schemes.genie import Genie
from nrsim.schemes.legacy import Exhaustive, Hierarchical, Neighbours
from nrsim.schemes.predicted import Predicted

# By exact class, since a user's subclass may do anything.
_KINDS: dict[type, SchemeKind] = {
    Predicted: "predictor",
    Adaptive: "adaptive",
    Exhaustive: "legacy",
    Hierarchical: "legacy",
    Neighbours: "legacy",
    Genie: "genie",
}


class NoEffectNotes:
    """Gathers the facts about a run from its `plugins`, the predictor first, and their `schemes` by name."""

    def __init__(
        self,
        scenario: Scenario,
        plugins: Sequence[Plugin],
        schemes: Mapping[str, Scheme],
        controller: Any,
        asks_for_monitoring: bool,
        monitored: bool,
        extensions: Extensions,
    ) -> None:
        predictor = plugins[0]
        kinds = {name: _KINDS.get(type(scheme), "own") for name, scheme in schemes.items()}
        # No built-in asks for positions or hands the scenario to the user's code.
        others = [plugin for plugin in plugins if not _is_built_in(plugin)]
        made = [plugin.make(scenario) for plugin in others if kinds[plugin.name] == "predictor"]
        predictors = [each for each in made if not has(each, "measure", "choose")]
        has_own_scheme = len(predictors) < len(others)
        self._scenario = scenario
        self._given_keys = set(scenario.given_keys)
        models = (each.predictor for each in schemes.values() if isinstance(each, Predicted))
        if not scenario.channel_file and any(isinstance(each, UniversalPredictor) for each in models):
            self._given_keys -= DEPLOYMENT_KEYS
        self._unused = [
            f"{extensions.label(role)} had no effect, since link.enabled is off"
            for role in ("scheduler", "traffic")
            if role in extensions.found and not scenario.link.enabled
        ]
        if "handover_rule" in extensions.found and not scenario.measures_neighbours:
            self._unused.append(f"{extensions.label('handover_rule')} had no effect, since no UE can hand over")
        self._has_model = getattr(schemes[predictor.name], "has_model", True)
        self._facts = RunFacts(
            predictor=predictor.name,
            names_its_predictor=not _is_named_by(scenario.predictor, predictor),
            is_baseline=_is_built_in(predictor) and not self._has_model,
            kinds=frozenset(kinds.values()),
            monitored=monitored,
            asks_for_monitoring=asks_for_monitoring,
            asks_for_position=has_own_scheme or any("position" in each.spec.assistance for each in predictors),
            uses_switching=any(getattr(scheme, "uses_switching", False) for scheme in schemes.values()),
            own_controller=controller is not None,
            scripted=False,
            shows_scenario=(
                has_own_scheme
                or controller is not None
                or any("scenario" in plugin.takes for plugin in others)
                or any(hasattr(each, "choose_set_b") for each in predictors)
                or any("scenario" in plugin.takes for found in extensions.found.values() for plugin in found)
            ),
            extended=frozenset(extensions.found),
        )

    def facts(self, scripted: bool) -> RunFacts:
        if not scripted:
            return self._facts
        facts = replace(self._facts, scripted=True, shows_scenario=True)
        if not self._has_model:
            return facts
        # A script may swap any scheme in.
        return replace(facts, kinds=frozenset(get_args(SchemeKind)), asks_for_position=True, uses_switching=True)

    def notes(self, scripted: bool) -> list[str]:
        return no_effect_notes(self._scenario, self.facts(scripted), among=self._given_keys) + self._unused


def no_effect_notes(scenario: Scenario, facts: RunFacts, among: Collection[str]) -> list[str]:
    """One for each reason, on the settings with these keys."""
    by_reason = defaultdict(list)
    for key, rule in without_effect(scenario, facts).items():
        if key in among:
            by_reason[rule.beyond, rule.reason].append(key)
    return [_note(sorted(keys), beyond, reason, facts) for (beyond, reason), keys in by_reason.items()]


def _is_built_in(plugin: Plugin) -> bool:
    return plugin.source == "built-in"


def _is_named_by(source: str, plugin: Plugin) -> bool:
    """Whether it is that built-in or that ONNX file, with any arguments."""
    head = head_of(source)
    return head.lower() == head_of(plugin.name) if _is_built_in(plugin) else head == plugin.source


def _note(keys: Sequence[str], beyond: str, reason: str, facts: RunFacts) -> str:
    *others, last = keys
    note = f"{', '.join(others)} and {last} had no effect" if others else f"{last} had no effect"
    if beyond:
        note += f" beyond {beyond}"
    note += ", since " + reason.format(predictor=facts.predictor, its="their" if others else "its")
    if facts.shows_scenario:
        note += f", unless your own code read {'them' if others else 'it'}"
    return note
