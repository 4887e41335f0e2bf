"""Many drops of one or more runs, which can be stopped and resumed."""

import os
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Unpack

from nrsim.plugins.extensions import GivenExtensions
from nrsim.plugins.pickling import packed
from nrsim.plugins.run_plugins import Plugins
from nrsim.results.campaign import campaign, finished_parts
from nrsim.results.folders import write_json
from nrsim.results.result import Result
from nrsim.results.storage import MANIFEST, new_manifest
from nrsim.results.tables import Place, store_part
from nrsim.runs.groups import Group, Run, grouped, simulate, simulate_to_bytes
from nrsim.runs.workers import Progress, executor_of, locally, remotely
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.memory import check_memory
from nrsim.simulation.memory_caps import explaining_memory_errors
from nrsim.simulation.simulation import ScenarioLike, Script, checked_seed, whole_number

MAX_DROPS = 100_000
MAX_WORKERS = 1024
Folder = str | os.PathLike[str] | None


def run(
    scenario: ScenarioLike = "default",
    predictor: Any = None,
    *,
    script: Script | None = None,
    controller: Any = None,
    drops: int = 1,
    seed: int = 0,
    workers: int = 1,
    executor: Any = None,
    out: Folder = None,
    progress: Progress | None = None,
    set_b: Sequence[int] | None = None,
    training_drops: bool = False,
    summary_only: bool = False,
    **extensions: Unpack[GivenExtensions],
) -> Result:
    """Run a predictor or scheme on `drops` independent drops.

    Args:
        scenario: a Scenario, a preset's name or a TOML file.
        predictor: an object, a class, or anything `load_predictor` takes. By default, the scenario's.
        script: called with each drop's Simulation, and run as a SimPy process.
        controller: replaces the built-in controller.
        workers: local processes. The result does not depend on it.
        executor: in their place, a `concurrent.futures` executor, a Dask client, or a Dask scheduler's address.
        out: a new or empty folder, to which the tables stream; or that of the same run, which then goes on.
        progress: told each amount of work that is done, in drops.
        set_b: the Set B of an ONNX file that does not state its own.
        training_drops: run on the drops that `collect` takes with this seed. No other run meets them.
        summary_only: leave the tables `beams`, `messages` and `modes` empty, and any that are recorded.
        extensions: your own `procedures`, `scheduler`, `traffic`, `mobility` and `kpis`.
    """
    scenario = Scenario.load(scenario)
    plugins = Plugins(scenario, predictor, controller, set_b, extensions=extensions)
    runs = {".": Run(scenario, plugins, script, checked_seed(seed), training_drops, summary_only)}
    return execute(runs, drops, workers, executor, out, progress)[0]


@explaining_memory_errors()
def execute(
    runs: Mapping[str, Run],
    drops: int,
    workers: int,
    executor: Any,
    out: Folder,
    progress: Progress | None,
    conclude: Callable[[list[Result], Path | None], None] | None = None,
) -> list[Result]:
    """All the runs' drops share the workers. With `out`, each run has the subfolder that its key names.

    `conclude` may add to the results before their manifests are written.
    """
    drops, workers = _checked_counts(drops, workers, len(runs))
    held = drops * len(runs) * (out is None)
    for each in runs.values():
        # KPIs need all the tables of a drop until it ends.
        briefly_held = min(held, workers) * ("kpis" in each.plugins.extensions.found)
        drops_held = briefly_held if each.summary_only else held
        check_memory(each.scenario, 0 if executor else workers, drops_held, each.plugins.extensions)
    with ExitStack() as stack:
        top = (
            None
            if out is None
            else stack.enter_context(campaign(out, {n: r.identity() for n, r in runs.items()}, drops))
        )
        places = {each: top and Place(top.folder / name, top.staging) for name, each in runs.items()}
        parts = {each: [at and finished_parts(at.folder, drop) for drop in range(drops)] for each, at in places.items()}
        left = {each: [drop for drop in range(drops) if not parts[each][drop]] for each in places}
        jobs = grouped(left, workers)
        advance = progress or (lambda _: None)
        advance(len(runs) * drops - sum(map(len, left.values())))
        pool = stack.enter_context(executor_of(executor if jobs else None))
        for each, drop, tables in stack.enter_context(closing(_simulated(jobs, places, workers, pool, advance))):
            parts[each][drop] = tables
        results = [_result(each, parts[each]) for each in places]
        if conclude is not None:
            conclude(results, top and top.folder)
        for place, result in zip(places.values(), results, strict=True):
            if place is not None:
                write_json(place.folder / MANIFEST, result.manifest)
    return results


def _simulated(
    jobs: list[tuple[Group, int]],
    places: Mapping[Run, Place | None],
    workers: int,
    pool: Executor | None,
    progress: Progress,
) -> Generator[tuple[Run, int, Any]]:
    """Each run's drops as they end, with their tables."""

    @lru_cache(maxsize=4)
    def work(group: Group) -> bytes:
        sent = tuple(replace(each, plugins=each.plugins.for_workers()) for each in group)
        return packed(
            partial(simulate_to_bytes, sent) if places[group[0]] else partial(simulate, sent, [None] * len(sent))
        )

    here = pool is None and (workers == 1 or not jobs)
    calls = (partial(simulate, group, [places[each] for each in group], drop) for group, drop in jobs)
    outcomes: Iterable[tuple[int, Any]]
    if pool is None:
        outcomes = locally(calls, 1 if here else workers, progress if here else None)
    else:
        outcomes = remotely(((work(group), drop) for group, drop in jobs), pool)
    for number, tables_by_run in outcomes:
        group, drop = jobs[number]
        for each, tables in zip(group, tables_by_run, strict=True):
            if pool is not None and (place := places[each]):
                tables = {table: store_part(place.folder, table, drop, data) for table, data in tables.items()}
            yield each, drop, tables
            progress(0 if here else 1)


def _result(each: Run, parts: list[Any]) -> Result:
    plugins = each.plugins.describe(each.script)
    if each.scenario.channel_file and len(parts) > 1:
        plugins["notes"] = [*plugins["notes"], "every drop replays the same file, so intervals leave out its variety"]
    result = Result(new_manifest(each.scenario, each.seed, range(len(parts)), each.training_drops, plugins), parts)
    if each.settings is not None:
        result.summary["settings"] = each.settings
    return result


def checked_run(scenario: Scenario, drops: int, seed: int, workers: int) -> tuple[int, int, int]:
    """For work that keeps no tables."""
    drops, workers = _checked_counts(drops, workers)
    check_memory(scenario, workers, 0)
    return drops, checked_seed(seed), workers


def _checked_counts(drops: int, workers: int, runs: int = 1) -> tuple[int, int]:
    """With no more workers than there are drops in all."""
    drops = whole_number("drops", drops, 1, MAX_DROPS)
    workers = whole_number("workers", workers, 1, MAX_WORKERS)
    return drops, min(workers, drops * runs)


def each_drop[Item](
    job: Callable[[int, Progress | None], Item], drops: Iterable[int], workers: int, progress: Progress | None
) -> list[Item]:
    """`job(drop, progress)` for each drop, in order."""
    outcomes = dict(locally((partial(job, drop) for drop in drops), workers, progress))
    return [outcomes[number] for number in range(len(outcomes))]
