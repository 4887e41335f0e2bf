"""How a scenario is changed: what a user sets, what follows from it, and what their files settle."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from nrsim.errors import NrsimError, suggest
from nrsim.scenario import from_files
from nrsim.scenario.all_settings import AllSettings
from nrsim.scenario.from_files import Values
from nrsim.scenario.procedures import KPIS, PROFILES, TRAFFIC_MODELS
from nrsim.scenario.settings import MODELS
from nrsim.scenario.toml_file import flatten

_FOLLOWERS = {
    "channel.model": MODELS,
    "signalling.profile": PROFILES,
    "monitoring.kpi": KPIS,
    "traffic.model": TRAFFIC_MODELS,
    "signalling.tci": {"ideal": {"signalling.loss_by_snr": False}},
}


class Origins(NamedTuple):
    """Where the values came from, so that changes give the same scenario one by one as at once."""

    given: frozenset[str] = frozenset()  # set by name, so they follow no other setting
    own: frozenset[str] = frozenset()  # those of them that no preset set, which do not follow a file either
    by_user: frozenset[str] = frozenset()  # those of them that no stored scenario set either
    displaced: Mapping[tuple[str, str], Any] = {}  # by a file's key and a setting: its value without that file
    asked_s: float | None = None  # the duration before it was rounded up to whole cycles


def overruled(values: Values, origins: Origins) -> dict[str, str]:
    return {
        key: file
        for (file, key), value in origins.displaced.items()
        if key in origins.by_user and _as_lists(value) != values[key]
    }


def by_key(changes: Values, known: Collection[str]) -> dict[str, Any]:
    """The changes by dotted key, with arrays as lists and paths as text. An unknown key is refused."""
    given = {}
    for key, value in flatten(changes):
        if key not in known:
            raise NrsimError(f"Unknown setting '{key}'. {_remedy(key, known)}")
        given[key] = (
            value.tolist() if hasattr(value, "tolist") else os.fspath(value) if isinstance(value, Path) else value
        )
    return given


def changed[S: AllSettings](scenario: S, origins: Origins, given: dict[str, Any]) -> tuple[S, Origins]:
    before = dict(flatten(scenario.model_dump()))
    own = origins.own | given.keys()
    by_user = origins.by_user | given.keys()
    # A file that is replaced takes with it what it had brought.
    undone = {key: value for (file, key), value in origins.displaced.items() if file in given and key not in given}
    displaced = {at: value for at, value in origins.displaced.items() if given.keys().isdisjoint(at)}
    start = before | ({} if origins.asked_s is None else {"duration_s": origins.asked_s}) | undone
    given = given | from_files.opened(start | given, given, own)
    brought = {key: value for key, value in from_files.preferred(start | given, given, own).items() if key not in own}
    leaders = undone | brought | given
    following = {
        key: value
        for leader, table in _FOLLOWERS.items()
        for choice, followers in table.items()
        for key, value in followers.items()
        if choice.lower() == str(leaders.get(leader)).lower() and key not in origins.given
    }
    values = start | following | brought | given
    fixed = from_files.fixed(values, given)
    result = validated(type(scenario), values | fixed)
    after = dict(flatten(result.model_dump()))
    for key in given:
        if key in fixed and _as_lists(given[key]) != _as_lists(after[key]):
            raise NrsimError(f"{key} must be {after[key]!r:.80}, for the file that the scenario names. Leave it out.")
    if span_s := from_files.span_s(result, given, own):
        result = validated(type(scenario), after | {"duration_s": span_s})
        brought["duration_s"] = span_s
    for key in (brought | fixed).keys() - given.keys():
        displaced.setdefault((from_files.source_of(key, values), key), start[key])
    asked_s = None
    if (whole_s := _whole_cycles_s(result)) is not None:
        asked_s = result.duration_s
        result = validated(type(scenario), after | {"duration_s": whole_s})
    return result, Origins(origins.given | given.keys(), own, by_user, displaced, asked_s)


def _whole_cycles_s(scenario: AllSettings) -> float | None:
    """A longer duration, if the scenario's would end within a cycle of measured and skipped occasions.

    A part of a cycle holds too many measured occasions or too few, so every figure would depend on the duration.
    """
    timing = scenario.measurement
    missing_slots = -len(scenario.scored_slots) % (timing.cycle * scenario.period_slots)
    if not timing.skipped_occasions or not missing_slots or scenario.channel_file:
        return None
    return (len(scenario.scored_slots) + missing_slots) / scenario.carrier.slots_per_s


def validated[S: AllSettings](kind: type[S], flat: Values) -> S:
    values: dict[str, Any] = {}
    for key, value in flat.items():
        section, _, name = key.rpartition(".")
        (values.setdefault(section, {}) if section else values)[name] = value
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        named = [part for part in first["loc"] if isinstance(part, str)]
        key = ".".join(named).replace("events", f"events[{first['loc'][1]}]" if first["loc"][1:] else "events", 1)
        cause = first["msg"].removeprefix("Value error, ").replace("a valid tuple", "a list, such as [1, 2]")
        if isinstance(first["input"], dict):
            raise NrsimError(f"{key + ': ' if key else ''}{cause.rstrip('.')}.".replace("?.", "?")) from None
        raise NrsimError(f"{key} = {first['input']!r:.80}: {cause}." if key else f"{cause}.") from None


def _as_lists(value: Any) -> Any:
    return list(map(_as_lists, value)) if isinstance(value, list | tuple) else value


def _remedy(key: str, known: Collection[str]) -> str:
    section, _, name = key.rpartition(".")
    if name in ("seed", "drops", "workers"):
        return f"It belongs to the run, not the scenario: use --{name}."
    if name == "base":
        return "In a file, `base` goes before the first [section]."
    # A key under the wrong heading is as common as a misspelt one.
    elsewhere = [other for other in known if other.rpartition(".")[2] == name]
    if elsewhere:
        return f"Did you mean {' or '.join(map(repr, elsewhere))}?"
    inside = [other for other in known if other.startswith((f"{section}.", f"{key}."))]
    return suggest(key, inside or known)
