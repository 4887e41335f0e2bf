"""Many drops, here or on worker processes."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from functools import partial
from pathlib import Path
from pickle import PicklingError
from typing import Any, TypeVar

from nrsim.errors import NrsimError
from nrsim.ran.log import logger, show_events
from nrsim.results.result import Result
from nrsim.results.storage import MANIFEST, claimed, new_manifest, write_json
from nrsim.results.tables import Part, Tables
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.drop import ScenarioLike, Script, Simulation, checked_seed, whole_number
from nrsim.simulation.memory import check_memory
from nrsim.simulation.plugins import Plugins

MAX_DROPS, MAX_WORKERS = 100_000, 1024
Progress = Callable[[float], None]
Item = TypeVar("Item")


def run(
    scenario: ScenarioLike = "default", predictor: Any = None, *, script: Script | None = None, controller: Any = None,
    drops: int = 1, seed: int = 0, workers: int = 1, out: str | os.PathLike[str] | None = None,
    progress: Progress | None = None, set_b: Sequence[int] | None = None, training_drops: bool = False,
) -> Result:  # fmt: skip
    """Run a predictor or scheme on `drops` independent drops.

    Args:
        scenario: a Scenario, a preset's name or a TOML file.
        predictor: an object, a class, or anything `load_predictor` takes. By default, the scenario's.
        script: called with each drop's Simulation, and run as a SimPy process.
        controller: replaces the built-in fallback controller.
        workers: processes. The result does not depend on it.
        out: a new or empty folder, to which the tables stream.
        progress: told each amount of work that is done, in drops.
        set_b: the Set B of an ONNX file that does not state its own.
        training_drops: run on the drops that `collect` takes with this seed. No other run meets them.
    """
    scenario = Scenario.load(scenario)
    plugins = predictor if isinstance(predictor, Plugins) else Plugins(scenario, predictor, controller, set_b)
    drops, seed, workers = checked_run(scenario, drops, seed, workers, out)
    with claimed(out) as folder:
        job = partial(_run_drop, scenario, plugins, seed, script, training_drops, folder)
        parts = list(each_drop(job, range(drops), workers, progress))
        result = Result(new_manifest(scenario, seed, range(drops), training_drops, plugins.describe(script)), parts)
        if folder is not None:
            write_json(folder / MANIFEST, result.manifest)
    return result


def checked_run(scenario: Scenario, drops: int, seed: int, workers: int, out: object) -> tuple[int, int, int]:
    drops, workers = whole_number("drops", drops, 1, MAX_DROPS), whole_number("workers", workers, 1, MAX_WORKERS)
    check_memory(scenario, min(workers, drops), drops if out is None else 0)
    return drops, checked_seed(seed), min(workers, drops)


def each_drop(
    job: Callable[[int, Progress | None], Item], drops: Iterable[int], workers: int, progress: Progress | None
) -> Iterator[Item]:
    """`job(drop, progress)` for each drop, in order."""
    if workers == 1:
        yield from (job(drop, progress) for drop in drops)
        return
    from joblib import Parallel, delayed, parallel_config

    # The pool replaces a worker whose memory has grown, as it does after a large drop. No work is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    try:
        with parallel_config("loky", inner_max_num_threads=1):
            pool = Parallel(workers, return_as="generator", max_nbytes=None, batch_size=1)
        for item in pool(delayed(_in_worker)(job, drop, logger.getEffectiveLevel()) for drop in drops):
            if progress is not None:
                progress(1)
            yield item
    except PicklingError as error:
        raise NrsimError(
            "A plugin or script holds something that cannot be sent to a worker. Pass its class, or use one worker."
        ) from error
    except BrokenExecutor as error:
        raise NrsimError("A worker died: it ran out of memory, or a plugin crashed it. Try one worker.") from error


def _in_worker(job: Callable[[int, None], Item], drop: int, log_level: int) -> Item:
    show_events(log_level)
    return job(drop, None)


def _run_drop(
    scenario: Scenario, plugins: Plugins, seed: int, script: Script | None, training_drops: bool, folder: Path | None,
    drop: int, progress: Progress | None,
) -> dict[str, Part]:  # fmt: skip
    tables = Tables(drop, scenario.output.full_beams, folder)
    return Simulation(
        scenario, plugins, seed=seed, drop=drop, script=script, training_drops=training_drops, _tables=tables
    ).finish(progress)
