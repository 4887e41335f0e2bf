"""Several predictors, over a grid of settings, on the same drops."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

from nrsim.errors import NrsimError
from nrsim.results.result import Result
from nrsim.results.storage import MANIFEST, claimed, write_json
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.drop import ScenarioLike, Script
from nrsim.simulation.plugins import Plugins, is_onnx
from nrsim.simulation.runner import Progress, checked_run, run

MAX_RUNS = 10_000


def compare(
    scenario: ScenarioLike, predictors: Sequence[Any], *, vary: Mapping[str, Iterable[Any]] | None = None,
    script: Script | None = None, controller: Any = None,
    drops: int = 1, seed: int = 0, workers: int = 1,
    out: str | os.PathLike[str] | None = None, progress: Progress | None = None, set_b: Sequence[int] | None = None,
) -> list[Result]:  # fmt: skip
    """A result for each combination of the `vary` values and each predictor. The other arguments are `run`'s.

    Each summary gains `settings`, its point of the grid. `out` gets a folder for each result, and `summary.json`.
    """
    for key, values in (vary or {}).items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise NrsimError(f"vary needs a list of values for {key}, not {values!r}.")
    scenario, grid = Scenario.load(scenario), {key: list(values) for key, values in (vary or {}).items()}
    if isinstance(predictors, str) or not 1 <= runs(predictors, grid) <= MAX_RUNS:
        raise NrsimError(f"A comparison needs a list of predictors, and from 1 to {MAX_RUNS:,} runs in all.")
    if "predictor" in grid:
        raise NrsimError("Name each predictor as a predictor, not as a setting to vary.")
    # Everything is checked before the first run starts.
    cases = []
    for values in product(*grid.values()):
        point = scenario.override(dict(zip(grid, values, strict=True)))
        checked_run(point, drops, seed, workers, out)
        for predictor in predictors:
            takes_set_b = is_onnx(predictor) or not any(map(is_onnx, predictors))
            cases.append((point, Plugins(point, predictor, controller, set_b if takes_set_b else None)))

    results = []
    with claimed(out) as folder:
        for number, (point, plugins) in enumerate(cases, 1):
            name = f"{number:0{len(str(len(cases)))}}-{re.sub(r'[^A-Za-z0-9_-]', '_', plugins.predictor.name)[:60]}"
            own = None if folder is None else folder / name
            result = run(
                point, plugins, script=script, drops=drops, seed=seed, workers=workers, out=own, progress=progress
            )
            result.summary["settings"] = {key: point.value(key) for key in grid}
            results.append(result)
            if folder is not None:
                write_json(folder / name / MANIFEST, result.manifest)
                write_json(folder / "summary.json", [result.summary for result in results])
    return results


def runs(predictors: Sequence[Any], grid: Mapping[str, Sequence[Any]]) -> int:
    return len(predictors) * prod(map(len, grid.values()))
