"""The calls that a real run makes to a plugin: recorded, cut to some of their UEs, and made again."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import fields, is_dataclass, replace
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from nrsim.errors import NrsimError, blaming
from nrsim.predictors.contract import Observation, Prediction, checked_prediction
from nrsim.scenario.scenario import Scenario
from nrsim.schemes.checks import checked_choice, checked_sweeps
from nrsim.schemes.contract import Choice

DECISIONS = ("predict", "choose")
PLANS = ("measure", "choose_set_b")
_KEPT_DECISIONS = 8


class Call(NamedTuple):
    method: str
    arguments: tuple[Any, ...]

    @property
    def seen(self) -> Any:
        return self.arguments[0]

    def showing(self, seen: Observation) -> Call:
        return Call(self.method, (seen, *self.arguments[1:]))

    def own(self, rng: np.random.Generator | None = None) -> Call:
        """With arrays that the plugin may spoil, and with this generator."""
        return Call(self.method, tuple(_own(each, rng) for each in self.arguments))


def _own(value: Any, rng: np.random.Generator | None) -> Any:
    if not hasattr(value, "rng"):
        return deepcopy(value)
    return replace(value, rng=rng, **{name: array.copy() for name, array in arrays(value).items()})


def arrays(value: Any) -> dict[str, np.ndarray]:
    """The arrays among a dataclass's fields."""
    parts = {each.name: getattr(value, each.name) for each in fields(value)} if is_dataclass(value) else {}
    return {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}


def ask(plugin: Any, call: Call) -> Any:
    """Its answer, as it stood when it was given."""
    with blaming(call.method):
        answer = getattr(plugin, call.method)(*call.arguments)
        if isinstance(answer, Prediction | Choice):
            parts: Any = {name: np.array(part) for name, part in vars(answer).items() if part is not None}
            return replace(answer, **parts)
        return answer


def held_to_contract(plugin: Any, call: Call, answer: Any, scenario: Scenario) -> Any:
    with blaming(call.method):
        if call.method == "predict":
            return checked_prediction(SimpleNamespace(spec=plugin.spec, predict=lambda _: answer), call.seen)
        if call.method == "choose":
            return checked_choice(answer, (len(call.seen.ue), scenario.gnb.set_a), scenario.ue.rx_beams)
        return checked_sweeps(answer, len(call.seen.ue), scenario.gnb) if call.method == "measure" else answer


class Recorder:
    """Stands in for a plugin during a run, and keeps the run going when the plugin fails.

    Attributes:
        calls: the first ones.
        sweeps: all that a scheme asked for.
        has_failed: whether an answer had to be made up.
    """

    def __init__(self, plugin: Any, scenario: Scenario, complain: Callable[[NrsimError], None]) -> None:
        self._plugin = plugin
        self._scenario = scenario
        self._complain = complain
        self.calls: list[Call] = []
        self.sweeps: set[Any] = set()
        self.has_failed = False

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._plugin, name)
        return partial(self._call, name) if name in (*DECISIONS, *PLANS, "update", "reset") else found

    def _call(self, method: str, *arguments: Any) -> Any:
        call = Call(method, arguments)
        if sum(each.method in DECISIONS for each in self.calls) < _KEPT_DECISIONS:
            self.calls.append(call.own())
        try:
            answer = ask(self._plugin, call.own(getattr(call.seen, "rng", None)))
            checked = held_to_contract(self._plugin, call, answer, self._scenario)
        except NrsimError as error:
            self.has_failed = True
            self._complain(error)
            return self._made_up(call)
        if method == "measure":
            self.sweeps.update(checked)
        return answer

    def _made_up(self, call: Call) -> Any:
        if call.method == "predict":
            spec = self._plugin.spec
            zeros = np.zeros((len(call.seen.ue), spec.horizon, spec.set_a))
            return Prediction(zeros if spec.rx_beams is None else np.stack([zeros] * spec.rx_beams, 3), zeros, zeros)
        if call.method == "choose_set_b":
            return self._plugin.spec.set_b
        return Choice(np.zeros((len(call.seen.ue), self._scenario.gnb.set_a))) if call.method == "choose" else None
