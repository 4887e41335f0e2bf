"""Many drops of one or more runs, which can be stopped and resumed."""

import os
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from itertools import product
from typing import Any

from nrsim.errors import NrsimError
from nrsim.plugins.pickling import packed
from nrsim.results.campaign import campaign, finished_parts, held_drops
from nrsim.results.folders import write_json
from nrsim.results.precision import FIRST_DROPS, Precision, PrecisionGoal, Ratios, drops_until_narrow
from nrsim.results.result import Result
from nrsim.results.storage import MANIFEST, new_manifest
from nrsim.results.tables import Place, store_part
from nrsim.runs.groups import Group, Run, grouped, simulate, simulate_to_bytes
from nrsim.runs.workers import Progress, executor_of, locally, remotely
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.memory import check_memory
from nrsim.simulation.memory_caps import explaining_memory_errors
from nrsim.simulation.offered_load import is_found_by_pilot
from nrsim.simulation.simulation import checked_seed, whole_number

MAX_DROPS = 100_000
MAX_WORKERS = 1024
Folder = str | os.PathLike[str] | None


def precision_goal(precision: Precision, most_drops: int, ratios: Ratios, first: Run) -> PrecisionGoal | None:
    most_drops = whole_number("max_drops", most_drops, FIRST_DROPS, MAX_DROPS)
    has_kpis = "kpis" in first.plugins.extensions.found
    return None if precision is None else PrecisionGoal(precision, most_drops, ratios, first.scenario, has_kpis)


@dataclass
class Runner:
    """Simulates the drops that are asked for and not yet there. All the runs that are asked for share the workers.

    Runs go by the name of their subfolder, which is "." for a single one.
    """

    drops: int
    goal: PrecisionGoal | None
    workers: int
    pool: Callable[[], Executor | None]  # opens the user's executor when it is first needed
    has_executor: bool
    top: Place | None
    progress: Progress
    _parts: dict[tuple[str, int], Any] = field(default_factory=dict)  # by name and drop

    def results(self, runs: Mapping[str, Run], drops: int) -> list[Result]:
        """Of the first so many drops."""
        workers = min(self.workers, drops * len(runs))
        _check_memory(runs.values(), drops, workers, self.has_executor, self.top is None)
        names = {each: name for name, each in runs.items()}
        top = self.top
        places = {each: top and Place(top.folder / name, top.staging) for each, name in names.items()}
        left: dict[Run, list[int]] = {each: [] for each in names}
        resumed = 0
        for (each, name), drop in product(names.items(), range(drops)):
            if (name, drop) in self._parts:
                continue
            if top and (tables := finished_parts(top.folder / name, drop)):
                self._parts[name, drop] = tables
                resumed += 1
            else:
                left[each].append(drop)
        self.progress(resumed)
        if jobs := grouped(left, workers):
            with closing(_simulated(jobs, places, workers, self.pool(), self.progress)) as outcomes:
                for each, drop, tables in outcomes:
                    self._parts[names[each], drop] = tables
        return [_result(each, [self._parts[name, drop] for drop in range(drops)]) for each, name in names.items()]

    def final_results(self, runs: Mapping[str, Run]) -> list[Result]:
        """Of the drops that the user asked for, or of as many as the precision takes."""
        goal = self.goal
        if goal is None:
            return self.results(runs, self.drops)
        results_of = lru_cache(maxsize=1)(partial(self.results, runs))
        drops = drops_until_narrow(lambda drops: goal.shortfall(results_of(drops)), self.drops, goal.most_drops)
        # A folder that holds more keeps them all in its results.
        results = results_of(max(drops, held_drops(self.top.folder) if self.top else 0))
        notes = goal.notes(results)
        for each in results:
            each.summary["notes"] += notes
        return results

    def write_manifests(self, runs: Mapping[str, Run], results: Sequence[Result]) -> None:
        """They make the folders into results, so they come last."""
        for name, result in zip(runs, results, strict=True):
            self.write(f"{name}/{MANIFEST}", result.manifest)

    def write(self, name: str, value: Any) -> None:
        """A JSON file, if there is a folder."""
        if self.top is not None:
            write_json(self.top.folder / name, value)


@contextmanager
def running(
    runs: Mapping[str, Run],
    drops: int,
    workers: int,
    executor: Any,
    out: Folder,
    progress: Progress | None,
    goal: PrecisionGoal | None = None,
    more_identity: Mapping[str, Any] | None = None,
) -> Iterator[Runner]:
    """Hold the folder `out`. It remembers these runs, and `more_identity`, so that only the same can go on with it."""
    drops = whole_number("drops", drops, 1, MAX_DROPS)
    workers = whole_number("workers", workers, 1, MAX_WORKERS)
    if goal is not None and drops > goal.most_drops:
        raise NrsimError(f"drops is {drops}, but max_drops is only {goal.most_drops}. Raise it.")
    with explaining_memory_errors(), ExitStack() as stack:
        _check_memory(runs.values(), drops, min(workers, drops * len(runs)), bool(executor), out is None)
        top = None
        if out is not None:
            identities = {name: each.identity() | dict(more_identity or {}) for name, each in runs.items()}
            top = stack.enter_context(campaign(out, identities, goal.most_drops if goal else drops))
        pool = cache(lambda: stack.enter_context(executor_of(executor)))
        yield Runner(drops, goal, workers, pool, bool(executor), top, progress or (lambda _: None))


def _check_memory(runs: Collection[Run], drops: int, workers: int, has_executor: bool, in_memory: bool) -> None:
    held = drops * len(runs) * in_memory
    for each in runs:
        # KPIs need all the tables of a drop until it ends.
        briefly_held = min(held, workers) * ("kpis" in each.plugins.extensions.found)
        drops_held = briefly_held if each.summary_only else held
        check_memory(each.scenario, 0 if has_executor else workers, drops_held, each.plugins.extensions)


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

    here = pool is None and workers == 1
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
    traffic = each.scenario.traffic
    if is_found_by_pilot(each.scenario, each.plugins.extensions):
        found = f"traffic.utilisation = {traffic.utilisation:g} came to traffic.files_per_s = {traffic.files_per_s:g}"
        plugins["notes"] = [*plugins["notes"], found]
    result = Result(new_manifest(each.scenario, each.seed, range(len(parts)), each.training_drops, plugins), parts)
    if each.settings is not None:
        result.summary["settings"] = each.settings
    return result


def checked_run(scenario: Scenario, drops: int, seed: int, workers: int) -> tuple[int, int, int]:
    """For work that keeps no tables."""
    drops = whole_number("drops", drops, 1, MAX_DROPS)
    workers = min(whole_number("workers", workers, 1, MAX_WORKERS), drops)
    check_memory(scenario, workers, 0)
    return drops, checked_seed(seed), workers


def each_drop[Item](
    job: Callable[[int, Progress | None], Item], drops: Iterable[int], workers: int, progress: Progress | None
) -> list[Item]:
    """`job(drop, progress)` for each drop, in order."""
    outcomes = dict(locally((partial(job, drop) for drop in drops), workers, progress))
    return [outcomes[number] for number in range(len(outcomes))]
