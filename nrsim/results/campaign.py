"""A folder that runs are written to, and that only the same runs may go on with."""

import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nrsim.errors import NrsimError
from nrsim.results.folders import claimed, staging, write_json
from nrsim.results.storage import CAMPAIGN
from nrsim.results.tables import COLUMNS, Place, part_path, recorded_in


@contextmanager
def campaign(
    out: str | os.PathLike[str],
    runs: Mapping[str, Mapping[str, Any]],
    drops: int,
    tables: Collection[str] = COLUMNS,
    record: str = CAMPAIGN,
) -> Iterator[Place]:
    """Hold a folder for `runs`: by subfolder, or "." for a single one, all that its `tables` depend on.

    The file `record` remembers them. If they fail before any drop is finished, the folder is freed.
    """
    wanted = json.loads(json.dumps({"runs": runs}))
    with claimed(out, lambda found: (found / record).is_file()) as folder:
        if (folder / record).is_file():
            _check_same(folder / record, str(out), wanted["runs"], drops)
        write_json(folder / record, wanted)
        try:
            with staging(folder) as unfinished:
                yield Place(folder, unfinished)
        except BaseException:
            if not any(folder.rglob("drop-*.parquet")):
                _free(folder, runs, tables)
                (folder / record).unlink()
            raise


def finished_parts(folder: Path, drop: int) -> dict[str, Any] | None:
    """A table's file gets its name only once it is whole, so a drop with all of them is finished."""
    parts = {table: part_path(folder, table, drop) for table in COLUMNS}
    if parts["ues"].is_file():
        parts |= {table: part_path(folder, table, drop) for table in recorded_in(folder, drop)}
    return parts if all(path.is_file() for path in parts.values()) else None


def held_drops(folder: Path) -> int:
    """How far the run in this folder, or any in its subfolders, has come."""
    parts = (*folder.glob("*/drop-*.parquet"), *folder.glob("*/*/drop-*.parquet"))
    return max((int(path.stem[5:]) + 1 for path in parts if path.stem[5:].isdecimal()), default=0)


def _free(folder: Path, runs: Mapping[str, Any], tables: Collection[str]) -> None:
    for name in runs:
        for table in tables:
            shutil.rmtree(folder / name / table, ignore_errors=True)
        if name != "." and (folder / name).is_dir() and not any((folder / name).iterdir()):
            (folder / name).rmdir()


def _check_same(record: Path, out: str, runs: dict[str, dict[str, Any]], drops: int) -> None:
    try:
        stored = json.loads(record.read_bytes())["runs"]
    except (ValueError, KeyError, TypeError) as error:
        raise NrsimError(f"Cannot go on with {out}: its {record.name} is damaged ({error!r}).") from None
    remedy = "Run the same command to go on with it, or choose another folder."
    if list(stored) != list(runs):
        raise NrsimError(f"{out} already holds other runs. {remedy}")
    for name, identity in runs.items():
        for key in (key for key in identity if stored[name].get(key) != identity[key]):
            what = f"{key} has changed" if key.startswith("the ") else f"{key} was {stored[name].get(key)!r:.80}"
            raise NrsimError(f"{out} holds results that would not match: {what}. {remedy}")
    if (held := held_drops(record.parent)) > drops:
        raise NrsimError(f"{out} already holds {held} drops. Ask for at least as many, or choose another folder.")
