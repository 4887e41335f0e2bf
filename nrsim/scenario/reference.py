"""The reference of settings, from their declarations. `make docs` writes it to docs/settings.md."""

import json
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from pydantic.fields import FieldInfo

from nrsim.scenario.events import Blocker, Event
from nrsim.scenario.procedures import KPIS, PROFILES, TRAFFIC_MODELS
from nrsim.scenario.scenario import Scenario, setting_fields
from nrsim.scenario.settings import MODELS, Section

_LEADERS = {
    "channel.model": MODELS,
    "signalling.profile": PROFILES,
    "monitoring.kpi": KPIS,
    "traffic.model": TRAFFIC_MODELS,
}
_BOUNDS = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "up to", "exclusiveMaximum": "below"}
_KINDS = {"integer": "a whole number", "number": "a number", "string": "text", "object": "a table"}
_INTRODUCTION = """# Settings

<!-- `make docs` writes this page from the declarations in nrsim/scenario. -->

Set them with `--set KEY=VALUE`, in a TOML file or with `Scenario.override`, as [Scenarios](scenarios.md) shows. The
defaults are those of the preset `default`. `nrsim list --settings` prints them too, without the keys of an event.
"""


class Entry(NamedTuple):
    key: str
    default: str
    values: str
    meaning: str


def entries(section: type[Section] = Scenario, prefix: str = "") -> Iterator[Entry]:
    for key, field in setting_fields(section, prefix):
        default = "required" if field.is_required() else _shown(field.default)
        yield Entry(key, default, _values(_schema(field)), field.description or "")


def page() -> str:
    """As Markdown."""
    parts = [_INTRODUCTION]
    listed = [*entries(), *entries(Event, "events."), *entries(Blocker, "events.blocker.")]
    for title, group in groupby(sorted(listed, key=lambda e: "." in e.key), lambda e: e.key.rpartition(".")[0]):
        rows = [[f"`{e.key}`", e.default, e.values, e.meaning] for e in group]
        parts += [f"## {title or 'General'}\n", _table(["Key", "Default", "Takes", "Meaning"], rows)]
    parts.append("## Settings that follow another\n\nEach follows unless you have set it yourself.\n")
    for leader, followers in _LEADERS.items():
        keys = next(iter(followers.values()))
        rows = [[f"`{key}`", *(_shown(values[key]) for values in followers.values())] for key in keys]
        parts.append(_table([f"`{leader}`", *followers], rows))
    return "\n".join(parts)


def _shown(value: Any) -> str:
    return "unset" if value is None else json.dumps(value)


def _schema(field: FieldInfo) -> dict[str, Any]:
    return TypeAdapter(field.rebuild_annotation()).json_schema()


def _values(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return _values(next(each for each in schema["anyOf"] if each.get("type") != "null"))
    if "enum" in schema or schema.get("type") == "boolean":
        *others, last = map(json.dumps, schema.get("enum", (True, False)))
        return f"{', '.join(others)} or {last}"
    if "prefixItems" in schema:
        return "[x, y]"
    if schema.get("type") == "array":
        most = f" of up to {schema['maxItems']:,}" if "maxItems" in schema else ""
        return f"a list{most}, each {_values(schema['items'])}"
    if "$ref" in schema:
        return _KINDS["object"]
    bounds = (f"{word} {schema[name]:,.12g}" for name, word in _BOUNDS.items() if name in schema)
    return " ".join([_KINDS[schema["type"]] if "type" in schema else "a file", *bounds])


def _table(headings: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (headings, ["---"] * len(headings), *rows))


if __name__ == "__main__":
    Path("docs/settings.md").write_text(page(), encoding="utf-8")
