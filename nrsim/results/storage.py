"""Result folders: Parquet tables, and a manifest that is written last."""

import json
import os
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from nrsim.errors import NrsimError
from nrsim.results.recorded import checked_table_name
from nrsim.results.result import Result
from nrsim.results.tables import COLUMNS, part_path
from nrsim.scenario.scenario import Scenario

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
CAMPAIGN = "campaign.json"
_TABLES_OF_FORMAT_1 = ("beams", "ues", "cells", "messages", "modes")
_PACKAGES = ("nrsim", "numpy", "scipy", "numba", "simpy", "onnxruntime")


def new_manifest(
    scenario: Scenario, seed: int, drops: Sequence[int], training_drops: bool, plugins: Mapping[str, Any]
) -> dict[str, Any]:
    """Everything but the summary. `plugins` describes the predictor, and holds the notes on its use."""
    return {
        "format_version": FORMAT_VERSION,
        "versions": {"python": platform.python_version()} | {package: version(package) for package in _PACKAGES},
        "scenario": scenario.model_dump(mode="json"),
        "seed": seed,
        "drops": list(drops),
        "training_drops": training_drops,
        **plugins,
    }


def load_result(folder: str | os.PathLike[str]) -> Result:
    """Open what `out` or `--out` stored."""
    path = Path(folder).expanduser().absolute()
    if not (path / MANIFEST).is_file():
        inner = sorted(manifest.parent.name for manifest in path.glob(f"*/{MANIFEST}"))
        if inner:
            raise NrsimError(f"{folder} holds several results. Use load_results, or open one: {', '.join(inner)}.")
        cause = (
            "its run has not finished"
            if (path / CAMPAIGN).exists() or (path / "ues").exists()
            else f"it has no {MANIFEST}"
        )
        raise NrsimError(f"{folder} is not a result: {cause}.")
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise NrsimError(f"its format, {manifest['format_version']}, is newer than this nrsim's. Upgrade nrsim")
        tables = _TABLES_OF_FORMAT_1 if manifest["format_version"] == 1 else COLUMNS
        drops = {drop: {table: part_path(path, table, drop) for table in tables} for drop in manifest["drops"]}
        for table, with_rows in dict(manifest.get("recorded_tables", {})).items():
            for drop in with_rows:
                drops[drop][table] = part_path(path, checked_table_name(table), drop)
        if missing := [part for parts in drops.values() for part in parts.values() if not part.is_file()]:
            raise NrsimError(f"{missing[0].relative_to(path)} is missing")
        return Result(manifest, list(drops.values()))
    except NrsimError as error:
        raise NrsimError(f"Cannot open {folder}: {str(error).rstrip('.')}.") from None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise NrsimError(f"Cannot open {folder}: its {MANIFEST} is damaged ({error!r}).") from None
