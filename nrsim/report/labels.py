"""Plots group their rows by label, so results that were run apart must not share one."""

from collections.abc import Iterable
from copy import copy
from typing import Any

from nrsim.results.comparison import Comparison
from nrsim.results.result import Result

_MOST_NAMED = 3
_LONGEST = 40
NOT_SETTINGS = ("seed", "drops", "result", "predictor")  # they tell results apart, but cannot be swept


def told_apart(results: Result | Iterable[Result]) -> Comparison:
    """Those of one label become copies, named also by what differs between them, or else by their place."""
    shown = Comparison([results] if isinstance(results, Result) else results)
    places: dict[str, list[int]] = {}
    for place, each in enumerate(shown):
        places.setdefault(each.label, []).append(place)
    for alike in (each for each in places.values() if len(each) > 1):
        facts = [_facts(shown[place]) for place in alike]
        keys = [key for key in facts[0] if any(each[key] != facts[0][key] for each in facts)][:_MOST_NAMED]
        named = [{key: _short(each[key]) for key in keys} for each in facts]
        for place, own in zip(alike, named, strict=True):
            shown[place] = _with_settings(shown[place], own if named.count(own) == 1 else own | {"result": place + 1})
    return shown


def _short(value: Any) -> Any:
    return value if len(str(value)) <= _LONGEST else str(value)[:_LONGEST]


def _facts(result: Result) -> dict[str, Any]:
    return result.scenario.values() | {"seed": result.manifest["seed"], "drops": len(result.manifest["drops"])}


def _with_settings(result: Result, more: dict[str, Any]) -> Result:
    renamed = copy(result)
    settings = (result.summary.get("settings") or {}) | more
    renamed.manifest = result.manifest | {"summary": result.summary | {"settings": settings}}
    return renamed
