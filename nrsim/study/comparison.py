"""Several predictors, over a grid of settings, on the same drops."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from math import prod
from typing import Any, Unpack

from nrsim.errors import NrsimError, suggest
from nrsim.plugins.arguments import is_taken, plain, remedy
from nrsim.plugins.extensions import ROLES, GivenExtensions, combined
from nrsim.plugins.loader import takes_set_b
from nrsim.plugins.run_plugins import Plugins
from nrsim.results.comparison import Comparison, add_statistics, has_ratio, ratio_to
from nrsim.results.intervals import Estimate
from nrsim.results.precision import MOST_DROPS, Precision, PrecisionGoal, over_own_value
from nrsim.results.result import Result
from nrsim.results.summarised import label_of
from nrsim.runs.groups import Run
from nrsim.runs.runner import Folder, Runner, precision_goal, running
from nrsim.runs.workers import Progress
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.offered_load import with_offered_load
from nrsim.simulation.simulation import ScenarioLike, Script, checked_seed

MAX_RUNS = 10_000
ARGUMENT_PREFIX = "predictor."


def compare(
    scenario: ScenarioLike,
    predictors: Sequence[Any],
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    baseline: str | None = None,
    script: Script | None = None,
    controller: Any = None,
    drops: int = 1,
    precision: Precision = None,
    max_drops: int = MOST_DROPS,
    seed: int = 0,
    workers: int = 1,
    executor: Any = None,
    out: Folder = None,
    progress: Progress | None = None,
    set_b: Sequence[int] | None = None,
    summary_only: bool = False,
    **extensions: Unpack[GivenExtensions],
) -> Comparison:
    """A result for each combination of the `vary` values and each predictor. The other arguments are `run`'s.

    A key such as `predictor.k` varies the argument `k` of each predictor that takes it. A key such as `scheduler`
    or `procedures` varies that extension, with None for nrsim's own.

    Each summary gains `settings`, `intervals`, and `ratios` to its `baseline`: a predictor, at the same settings, or
    one result's label. By default that is the first predictor or, if there is only one, the first result.
    The `precision` is that of the ratios.
    """
    loaded = Scenario.load(scenario)
    grid = checked_grid(vary)
    if isinstance(predictors, str) or not 1 <= runs(predictors, grid) <= MAX_RUNS:
        raise NrsimError(f"A comparison needs a list of predictors, and from 1 to {MAX_RUNS:,} runs in all.")
    if "predictor" in grid:
        raise NrsimError("Name each predictor as a predictor, not as a setting to vary.")
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]

    def cases_at(point: Mapping[str, Any], loaded_like: Scenario | None) -> list[Run]:
        chosen = dict(point)
        arguments = {key: chosen.pop(key) for key in grid if key.startswith(ARGUMENT_PREFIX)}
        added = {key: chosen.pop(key) for key in grid if key in ROLES}
        own_extensions = combined(extensions, added)
        changed = loaded.override(chosen)
        if loaded_like is not None:
            changed = with_offered_load(changed, own_extensions, loaded_like)
        varied = {key.removeprefix(ARGUMENT_PREFIX): arguments[key] for key in arguments}
        made = []
        for plugins in _plugins(changed, predictors, controller, set_b, varied, own_extensions):
            shown = plain(arguments) | {role: plugins.extensions.label(role) for role in added}
            settings = {key: shown[key] if key in shown else changed.value(key) for key in grid}
            made.append(Run(changed, plugins, script, checked_seed(seed), False, summary_only, settings))
        check_varied(varied, made)
        return made

    # Everything is checked before the first run starts, and before any pilot drop.
    cases = [case for point in points for case in cases_at(point, None)]
    baselines = _baselines(cases, predictors, baseline)
    if any(case.scenario.traffic.utilisation for case in cases):
        pairs = zip(points, baselines[:: len(predictors)], strict=True)
        cases = [case for point, place in pairs for case in cases_at(point, cases[place].scenario)]
    goal = precision_goal(precision, max_drops, partial(_ratios, baselines), cases[0])
    return run_all(cases, baselines, drops, workers, executor, out, progress, goal)


def checked_grid(vary: Mapping[str, Iterable[Any]] | None) -> dict[str, list[Any]]:
    for key, values in (vary or {}).items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise NrsimError(f"vary needs a list of values for {key}, not {values!r}.")
    return {key: list(values) for key, values in (vary or {}).items()}


def _plugins(
    scenario: Scenario,
    predictors: Sequence[Any],
    controller: Any,
    set_b: Sequence[int] | None,
    varied: dict[str, Any],
    extensions: Mapping[str, Any],
) -> list[Plugins]:
    def of(number: int, beside_a_model: bool) -> Plugins:
        own_set_b = set_b if takes_set_b(predictors[number], predictors) else None
        taken = [each.predictor.name for each in made[:number]]
        return Plugins(scenario, predictors[number], controller, own_set_b, taken, varied, beside_a_model, extensions)

    made: list[Plugins] = []
    for number in range(len(predictors)):
        made.append(of(number, False))
    if any(each.has_model for each in made):
        return [of(number, True) if each.monitored and not each.has_model else each for number, each in enumerate(made)]
    return made


def check_varied(arguments: Iterable[str], cases: Sequence[Run]) -> None:
    takes = {key for case in cases for key in case.plugins.predictor.takes}
    for key in arguments:
        if not is_taken(key, takes):
            raise NrsimError(f"Cannot vary {ARGUMENT_PREFIX}{key}: no predictor takes '{key}'. {remedy(key, takes)}")


def runs(predictors: Sequence[Any], grid: Mapping[str, Sequence[Any]]) -> int:
    return len(predictors) * prod(map(len, grid.values()))


def run_all(
    cases: Sequence[Run],
    baselines: Sequence[int],
    drops: int,
    workers: int,
    executor: Any,
    out: Folder,
    progress: Progress | None,
    goal: PrecisionGoal | None = None,
) -> Comparison:
    """`baselines` gives each case's, by its place. `out` gets a folder for each, and `summary.json`."""
    named = by_folder(cases)
    with running(named, drops, workers, executor, out, progress, goal) as runner:
        results = runner.final_results(named)
        for result, place in zip(results, baselines, strict=True):
            add_statistics(result, results[place])
        store(runner, named, results)
    return Comparison(results)


def by_folder(cases: Sequence[Run]) -> dict[str, Run]:
    """Each with the name of its subfolder. The names sort as the cases are ordered."""
    names = (re.sub(r"[^A-Za-z0-9_-]", "_", case.plugins.predictor.name)[:60] for case in cases)
    folders = (f"{number:0{len(str(len(cases)))}}-{name}" for number, name in enumerate(names, 1))
    return dict(zip(folders, cases, strict=True))


def store(runner: Runner, named: Mapping[str, Run], results: Sequence[Result]) -> None:
    runner.write("summary.json", [result.summary for result in results])
    runner.write_manifests(named, results)


def _ratios(baselines: Sequence[int], results: Sequence[Result], key: str) -> list[Estimate]:
    if len(results) == 1:
        return over_own_value(results, key)
    pairs = [(each, results[place]) for each, place in zip(results, baselines, strict=True)]
    return [
        ratio_to(each, baseline, key)
        for each, baseline in pairs
        if each is not baseline and key in each.draws and has_ratio(each, baseline, key)
    ]


def _baselines(cases: Sequence[Run], predictors: Sequence[Any], baseline: str | None) -> list[int]:
    count = len(predictors)
    names = [case.plugins.predictor.name for case in cases[:count]]
    if baseline is None:
        return [place // count * count * (count > 1) for place in range(len(cases))]
    for known in (names, list(map(str, predictors))):
        if baseline in known:
            return [place // count * count + known.index(baseline) for place in range(len(cases))]
    labels = [label_of(case.plugins.predictor.name, case.settings) for case in cases]
    if baseline in labels:
        return [labels.index(baseline)] * len(cases)
    for place, label in enumerate(labels):
        if _parts_of(label) == _parts_of(str(baseline)):
            return [place] * len(cases)
    raise NrsimError(
        f"The baseline '{baseline}' is not in this comparison. {suggest(str(baseline), {*names, *labels[:12]})}"
    )


def _parts_of(label: str) -> list[str]:
    """A label's name and settings, however it is typed: in any order, with any spaces, and 20 for 20.0."""
    text = re.sub(r"""[\s'"]""", "", label)
    text = re.sub(r"\b(true|false)\b", lambda word: word[0].title(), text)
    text = re.sub(
        r"(?<=[=\[,])[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?(?=[,\])]|$)", lambda number: repr(float(number[0])), text
    )
    return sorted(re.split(r",(?=[\w.]+=)", text))
