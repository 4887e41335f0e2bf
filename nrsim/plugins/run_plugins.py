"""The plugins of a run: its predictor, the ladder below it, and its controller."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any

from nrsim.errors import NrsimError, blaming
from nrsim.lifecycle.contract import Controller
from nrsim.lifecycle.ladder import LadderController
from nrsim.plugins.arguments import plain
from nrsim.plugins.extensions import ROLES, Extensions, replaced_by
from nrsim.plugins.loader import (
    Plugin,
    checked_as_data,
    find_plugin,
    fresh,
    has,
    refuse_genie,
    script_name,
)
from nrsim.plugins.model_facts import model_facts
from nrsim.plugins.no_effect_notes import NoEffectNotes
from nrsim.plugins.pickling import CannotPickle, copied, packed
from nrsim.scenario.scenario import Scenario
from nrsim.schemes.adaptive import Adaptive
from nrsim.schemes.contract import Scheme
from nrsim.schemes.genie import Genie
from nrsim.schemes.predicted import Predicted, codebook_notes


def _class_of(plugin: Any) -> type:
    return plugin if isinstance(plugin, type) else type(plugin)


def _kind(plugin: Plugin) -> tuple[type, str, str | None, Any]:
    return _class_of(plugin.given), plugin.name, plugin.sha256, plain(plugin.arguments)


def _ladder(scenario: Scenario, predictor: Plugin, monitored: bool) -> list[Plugin]:
    """The predictor, and what comes after it among `monitoring.ladder` and the fallback, each with its own name."""
    monitoring = scenario.monitoring
    models = [find_plugin(checked_as_data("monitoring.ladder", name)) for name in monitoring.ladder]
    fallback = find_plugin(checked_as_data("monitoring.fallback", monitoring.fallback))
    for key, plugin in (*(("monitoring.ladder", each) for each in models), ("monitoring.fallback", fallback)):
        refuse_genie(plugin, key)
    if isinstance(fallback.given, Adaptive) and scenario.inference.side == "ue":
        raise NrsimError("monitoring.fallback runs at the network, but with inference.side = 'ue' adaptive does not.")
    after = [*models, fallback] if monitored else [fallback] * (scenario.ue.legacy_share > 0)
    kinds = list(map(_kind, after))
    ladder = [predictor]
    if any(kinds.count(kind) > 1 for kind in kinds):
        raise NrsimError("monitoring.ladder and monitoring.fallback name a scheme twice.")
    for plugin in after[kinds.index(_kind(predictor)) + 1 if _kind(predictor) in kinds else 0 :]:
        clash = plugin.name in [each.name for each in ladder]
        place = "fallback" if plugin is fallback else len(ladder)
        ladder.append(replace(plugin, name=f"{plugin.name} ({place})") if clash else plugin)
    return ladder


def _shadows(given: Mapping[str, Any], others: Sequence[Plugin]) -> list[Plugin]:
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise NrsimError("shadows must give each predictor or scheme a name, as in {'small': 'spatial_8_64'}.")
    shadows = [replace(find_plugin(source), name=name) for name, source in given.items()]
    for shadow in shadows:
        refuse_genie(shadow, "shadows")
        if shadow.name in [each.name for each in others]:
            raise NrsimError(f"shadows: '{shadow.name}' already names a scheme of this run. Choose another name.")
    return shadows


def _notes(scheme: Scheme, scenario: Scenario) -> list[str]:
    """Where it runs outside its training."""
    if isinstance(scheme, Predicted):
        return scheme.notes
    return codebook_notes(getattr(scheme, "codebook_ids", ()), scenario.gnb)


class Plugins:
    """The plugins of a run, found and checked against the scenario once. Each drop makes its own from them."""

    def __init__(
        self,
        scenario: Scenario,
        predictor: Any,
        controller: Any,
        set_b: Sequence[int] | None = None,
        taken: Sequence[str] = (),
        varied: Mapping[str, Any] | None = None,
        beside_a_model: bool = False,
        extensions: Mapping[str, Any] | None = None,
        shadows: Mapping[str, Any] | None = None,
    ) -> None:
        """The predictor's name gets a number if it is `taken`. `varied` is as for `find_plugin`.

        In a comparison that has a model, a ladder or a controller is taken to be meant for the models alone.
        """
        self.extensions = Extensions(scenario, extensions or {})
        named = predictor is None
        self.predictor = find_plugin(scenario.predictor if named else predictor, None, set_b, named, varied=varied)
        if self.predictor.name in taken:
            self.predictor = replace(self.predictor, name=f"{self.predictor.name} ({len(taken) + 1})")
        self._scenario = scenario
        self._controller = controller or LadderController
        monitoring = scenario.monitoring
        if controller is not None and not monitoring.enabled:
            raise NrsimError("A controller needs monitoring.enabled.")
        # Monitoring is a cost of ML, so legacy is spared it, unless it was given something to switch by or to.
        made = self.predictor.make(scenario)
        self.is_genie = type(made) is Genie
        self.has_model = getattr(made, "has_model", True)
        can_switch = controller is not None or bool(monitoring.ladder)
        wanted = self.has_model or (can_switch and not beside_a_model and not self.is_genie)
        self.replaced = replaced_by(self.extensions.make("procedures"))
        self.selects_beams = "beam_selection" not in self.replaced
        if self.is_genie and not self.selects_beams:
            raise NrsimError("genie points the beams itself, so no procedure can replace its beam selection.")
        wanted &= self.selects_beams
        self.ladder = _ladder(scenario, self.predictor, monitoring.enabled and wanted)
        self.monitored = monitoring.enabled and wanted and len(self.ladder) > 1
        schemes, _ = self.make()
        self.swaps = {
            event.predictor: find_plugin(checked_as_data("events.predictor", event.predictor))
            for event in scenario.events
            if event.predictor
        }
        for plugin in self.swaps.values():
            refuse_genie(plugin, "events.predictor")
        self._shadows = _shadows(shadows or {}, [*self.ladder, *self.swaps.values()])
        schemes |= {plugin.name: plugin.scheme(scenario) for plugin in self.swaps.values()}
        self.notes = [f"{name} was {note}" for name, each in schemes.items() for note in _notes(each, scenario)]
        own = schemes[self.predictor.name]
        sweeps = self.monitored and monitoring.kpi != "confidence"
        if hasattr(own, "update") and not sweeps:
            self.notes.append(f"{self.predictor.name} learnt nothing, since no monitoring sweep was made")
        if not self.selects_beams:
            self.notes.append("a procedure replaces beam selection, so no prediction was scored or monitored")
        if scenario.signalling.reports == "event" and self.has_model and scenario.inference.side == "network":
            self.notes.append(
                f"at the network, {self.predictor.name} needs every measurement, so its reports stayed periodic. Event "
                "reports apply to legacy, and with inference.side = 'ue'"
            )
        if self.swaps and not self.has_model:
            self.notes.append(f"{self.predictor.name} has no model, so no event swapped it")
        if monitoring.enabled and len(self.ladder) == 1 and self.has_model and self.selects_beams:
            self.notes.append(f"{self.predictor.name} is also the fallback, so it was not monitored")
        periods = scenario.duration_s * 1000 / monitoring.period_ms
        if sweeps and abs(periods - round(periods)) > 0.15 * periods:
            self.notes.append(f"{periods:.2g} monitoring periods were scored, so their cost is not that of a long run")
        self.notes += [f"the event at {event.at_s:g} s lay after the end" for event in scenario.late_events]
        every = [*self.ladder, *self.swaps.values()]
        self.no_effect = NoEffectNotes(scenario, every, schemes, controller, wanted, self.monitored, self.extensions)

    def make(self) -> tuple[dict[str, Scheme], Controller]:
        # The fallback must serve UEs without ML, and on any codebook. So if it is a model, it is the network's.
        scenario = self._scenario
        at_network = scenario.model_copy(
            update={"inference": scenario.inference.model_copy(update={"side": "network"})}
        )
        fallback = self.ladder[-1] if len(self.ladder) > 1 else None
        schemes = {each.name: each.scheme(at_network if each is fallback else scenario) for each in self.ladder}
        with blaming("The controller"):
            controller = fresh(self._controller, scenario, {})
            if not has(controller, "decide"):
                raise NrsimError("it needs a method `decide`.")
        return schemes, controller

    def make_shadows(self) -> dict[str, Scheme]:
        """The schemes that run for every UE, and whose choices are never acted on."""
        return {each.name: each.scheme(self._scenario) for each in self._shadows}

    def by_role(self) -> dict[str, Any]:
        """Each plugin as a drop would start with it."""
        others = [*self.ladder[1:], *self.swaps.values()]
        return {
            "predictor": self.predictor.make(self._scenario),
            "arguments of a plugin": [dict(each.arguments) for each in (self.predictor, *others)],
            "fallback, or another model": [each.make(self._scenario) for each in others],
            "controller": self.make()[1],
            **{ROLES[role].noun: self.extensions.make(role) for role in ROLES},
        }

    def for_workers(self) -> Plugins:
        """With objects in place of classes, where they can be copied, since a class may read a file as it starts."""
        sent = copy(self)
        with suppress(TypeError, CannotPickle):
            packed(instance := copied(self.predictor.make(self._scenario)))
            sent.predictor = replace(self.predictor, given=instance)
            sent.ladder = [sent.predictor, *self.ladder[1:]]
        with suppress(TypeError, CannotPickle):
            packed(controller := copied(self.make()[1]))
            sent._controller = controller
        return sent

    def describe(self, script: Any, steered: bool = False) -> dict[str, Any]:
        """For the manifest. A drop is `steered` if it was changed between steps, as a script could have."""
        others = [each.describe() for each in self.ladder[1:]]
        return {
            "predictor": self.predictor.describe(),
            "model": model_facts(self.predictor, self._scenario),
            "ladder": others[:-1],
            "fallback": others[-1] if others else None,
            "swaps": [each.describe() for each in self.swaps.values()],
            "shadows": [each.describe() for each in self._shadows],
            "controller": _class_of(self._controller).__qualname__ if self.monitored else None,
            "extensions": self.extensions.describe(),
            "script": None if script is None else script_name(script),
            "notes": self.notes
            + self.no_effect.notes(scripted=steered or script is not None or "procedures" in self.extensions.found),
        }
