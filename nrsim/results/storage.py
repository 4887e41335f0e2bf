"""Result folders: Parquet tables, and a manifest that is written last."""

import json
import os
import platform
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from nrsim.errors import NrsimError
from nrsim.results.result import Result
from nrsim.results.tables import COLUMNS, part_path, write_whole
from nrsim.scenario.scenario import Scenario

FORMAT_VERSION = 1
MANIFEST, CAMPAIGN = "manifest.json", "campaign.json"
_CLAIM = "unfinished"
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


@contextmanager
def claimed(out: str | os.PathLike[str] | None) -> Iterator[Path | None]:
    """A new or empty folder that no other run can take. If the run fails before it holds anything, it is freed."""
    if out is None:
        yield None
        return
    folder = Path(out).expanduser().absolute()
    existed = folder.exists()
    try:
        if existed and (not folder.is_dir() or any(folder.iterdir())):
            raise FileExistsError
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _CLAIM).touch(exist_ok=False)
    except FileExistsError:
        raise NrsimError(f"{out} already exists and is not an empty folder. Choose another for the results.") from None
    except OSError as error:
        raise NrsimError(f"Cannot write results to {out}: {error.strerror}.") from None
    try:
        yield folder
    except BaseException:
        for child in folder.iterdir():
            with suppress(OSError):
                child.rmdir()
        if [child.name for child in folder.iterdir()] == [_CLAIM]:
            (folder / _CLAIM).unlink()
            if not existed:
                folder.rmdir()
        raise
    (folder / _CLAIM).unlink()


def write_json(path: Path, value: Any) -> None:
    write_whole(path, (json.dumps(value, indent=2, allow_nan=False) + "\n").encode())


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
        drops = [{table: part_path(path, table, drop) for table in COLUMNS} for drop in manifest["drops"]]
        for part in (part for drop in drops for part in drop.values() if not part.is_file()):
            raise NrsimError(f"{part.relative_to(path)} is missing")
        return Result(manifest, drops)
    except NrsimError as error:
        raise NrsimError(f"Cannot open {folder}: {error}.") from None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise NrsimError(f"Cannot open {folder}: its {MANIFEST} is damaged ({error!r}).") from None
