"""`nrsim list`."""

from typing import Annotated

import typer

from nrsim.cli import options as o
from nrsim.cli.printing import json_printer, print_table


def list_names(
    settings: Annotated[bool, typer.Option("--settings", help="List every setting instead.")] = False,
    as_json: o.Json = False,
) -> None:
    """List the presets and predictors."""
    listing = _settings() if settings else _names()
    if as_json:
        json_printer()(listing)
    else:
        for title, entries in listing.items():
            print_table([title.capitalize(), ""], entries.items())


def _settings() -> dict[str, dict[str, str]]:
    from nrsim.scenario.reference import entries

    return {"settings": {e.key: f"{e.meaning} Default: {e.default}. Takes {e.values}." for e in entries()}}


def _names() -> dict[str, dict[str, str]]:
    from nrsim.plugins.loader import available_predictors
    from nrsim.scenario.scenario import presets

    first_lines = {name: path.read_text(encoding="utf-8").partition("\n")[0] for name, path in presets().items()}
    return {
        "presets": {name: line.lstrip("# ") for name, line in first_lines.items()},
        "predictors": available_predictors(),
    }
