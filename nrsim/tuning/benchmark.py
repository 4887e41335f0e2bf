"""Is ML worth it on this network? docs/benchmark.md describes the method."""

from __future__ import annotations  # so that `inspect.signature` works, though pandas is imported late

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from html import escape
from itertools import chain
from typing import TYPE_CHECKING, Any, Unpack

from nrsim.errors import NrsimError
from nrsim.nr.frame import reference_signal_share
from nrsim.plugins.extensions import GivenExtensions
from nrsim.plugins.loader import takes_set_b
from nrsim.plugins.run_plugins import Plugins
from nrsim.results.comparison import Comparison, add_statistics, as_stored, has_ratio, ratio_to
from nrsim.results.intervals import Estimate
from nrsim.results.precision import MOST_DROPS, Precision
from nrsim.results.result import Result
from nrsim.results.verdict import merit_key, verdict_of
from nrsim.runs.groups import Run
from nrsim.runs.runner import Folder, precision_goal, running
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.offered_load import with_offered_load
from nrsim.simulation.simulation import ScenarioLike, Script, checked_seed
from nrsim.study.comparison import ARGUMENT_PREFIX, by_folder, check_varied, checked_grid, store
from nrsim.tuning.entrants import LEGACY, PERIOD, Entrant, check_tunable, entrant, without_ml_shares
from nrsim.tuning.judgement import Entry, Judge, merit_ratio
from nrsim.tuning.plans import plan_for
from nrsim.tuning.search import Search, Stage, best_legacy, trial_rows, tune

if TYPE_CHECKING:
    from pandas import DataFrame

RECORD = "benchmark.json"
MOST_PREDICTORS = 100
# A longer period is also reported if, in the tuning, it kept this share of the throughput at the best period. The first
# limit is for the next longer period, and the second for those beyond it.
_NEXT_AT_WORST = 0.98
_FURTHER_AT_WORST = 0.992


@dataclass(frozen=True)
class Benchmark:
    """What `benchmark` found.

    Attributes:
        models: the user's predictors, in the order given.
        legacy: each kind of legacy scheme at its own best, in the tuning.
        results: every run on the reported drops, with ratios to the best legacy.
    """

    best_legacy: Entry
    genie: Entry
    models: list[Entry]
    legacy: list[Entry]
    results: Comparison
    _trials: list[Mapping[str, Any]]

    @property
    def verdict(self) -> list[str]:
        """In sentences: the best legacy, the bound, and then each predictor."""
        return verdict_of(self.results)

    @property
    def trials(self) -> DataFrame:
        """A row for each candidate that was tried on the tuning drops."""
        import pandas as pd

        return pd.json_normalize(self._trials).rename(columns=lambda name: name.removeprefix("settings."))

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "verdict": self.verdict,
            "best_legacy": self.best_legacy.as_dict(),
            "genie": self.genie.as_dict(),
            "models": [each.as_dict() for each in self.models],
            "legacy": [each.as_dict() for each in self.legacy],
            "trials": self._trials,
        }

    def __repr__(self) -> str:
        return "\n".join(self.verdict)

    def _repr_html_(self) -> str:
        return "".join(f"<p>{escape(sentence)}</p>" for sentence in self.verdict)


def benchmark(
    scenario: ScenarioLike = "default",
    predictors: Sequence[Any] | None = None,
    *,
    quick: bool = False,
    vary: Mapping[str, Iterable[Any]] | None = None,
    script: Script | None = None,
    controller: Any = None,
    drops: int | None = None,
    precision: Precision = None,
    max_drops: int = MOST_DROPS,
    seed: int = 0,
    workers: int = 1,
    executor: Any = None,
    out: Folder = None,
    stage: Stage | None = None,
    set_b: Sequence[int] | None = None,
    summary_only: bool = True,
    **extensions: Unpack[GivenExtensions],
) -> Benchmark:
    """Tune legacy and each predictor on some drops, and compare their best settings and `genie` on others.

    Args:
        predictors: by default the scenario's, if that is a model that fits it. With none, only legacy is tuned.
        quick: fewer candidates, and fewer and shorter drops.
        vary: values to search in place of the usual ones, or on a further setting, such as `inference.side`.
        drops: those that are reported. They are the drops of `compare` with this seed; the tuning has its own.
        stage: called with the title and the number of drops of each stage. It returns what is told of their progress.

    The other arguments are those of `compare`.
    """
    grid = checked_grid(vary)
    loaded = Scenario.load(scenario)
    check_tunable(grid, loaded)
    if precision is not None and loaded.channel_file:
        raise NrsimError(
            "Every drop replays the same file, so only more passes or UEs can narrow a benchmark's ratios."
        )
    given, notes = _predictors(loaded, predictors)
    loaded = with_offered_load(loaded, extensions)
    seed = checked_seed(seed)
    plan = plan_for(loaded, quick, is_scripted=script is not None, seed=seed)
    entrants = _entrants(plan.tuning, given, grid, controller, set_b, extensions)
    for_all = plan.reported.override(without_ml_shares(plan.reported))
    bound = Plugins(for_all, "genie", None, beside_a_model=True, extensions=extensions)
    genie = Run(for_all, bound, script, seed, False, summary_only, {})
    reported = replace(genie, scenario=plan.reported)
    at_the_start = [_run_at(each, each.start, reported) for each in entrants]
    arguments = [key.removeprefix(ARGUMENT_PREFIX) for key in grid if key.startswith(ARGUMENT_PREFIX)]
    check_varied(arguments, at_the_start[len(LEGACY) :])
    _check_values(entrants, grid, plan.reported)
    notes += plan.notes + _notes(entrants, plan.reported, grid)

    goal = precision_goal(precision, max_drops, partial(_ratios, len(given)), genie)
    drops = plan.drops if drops is None else drops
    stage = stage or (lambda title, total: lambda amount: None)
    search_identity = {"quick": quick, "vary": repr(grid)}
    with running(by_folder(at_the_start), drops, workers, executor, out, None, goal, search_identity) as runner:
        template = replace(genie, seed=plan.tuning_seed, summary_only=True)
        searches = [Search(number, each, plan.tuning, template) for number, each in enumerate(entrants, 1)]
        tune(searches, plan.rounds, runner, stage)
        best = best_legacy(searches)
        # The best legacy comes first, and then the user's predictors.
        searches.sort(key=lambda each: (each is not best, each.entrant.is_legacy))
        runs = [
            _reported_runs(each, reported, not (quick and each.entrant.is_legacy and each is not best))
            for each in searches
        ]
        [best_run, *tuned] = [each[0] for each in runs]
        named = by_folder([best_run, genie, *tuned, *(run for each in runs for run in each[1:])])
        runner.progress = stage("Comparing the best", len(named) * drops)
        results = dict(zip(named.values(), runner.final_results(named), strict=True))
        found = _conclude(searches, [[results[run] for run in each] for each in runs], results[genie], notes)
        found = replace(found, results=Comparison(results.values()))
        runner.write(RECORD, found.as_dict())
        store(runner, named, found.results)
    return found


def _predictors(scenario: Scenario, predictors: Sequence[Any] | None) -> tuple[list[Any], list[str]]:
    """The predictors to tune, and a note if the scenario's own had to be left out."""
    if predictors is None:
        try:
            return [scenario.predictor] * Plugins(scenario, None, None).has_model, []
        except NrsimError as error:
            return [], [f"only legacy was tuned, since the scenario's predictor cannot run: {str(error).rstrip('.')}"]
    if isinstance(predictors, str) or not isinstance(predictors, Sequence) or len(predictors) > MOST_PREDICTORS:
        raise NrsimError(f"A benchmark needs a list of predictors, of at most {MOST_PREDICTORS}.")
    return list(predictors), []


def _entrants(
    scenario: Scenario,
    predictors: Sequence[Any],
    grid: Mapping[str, Sequence[Any]],
    controller: Any,
    set_b: Sequence[int] | None,
    extensions: Mapping[str, Any],
) -> list[Entrant]:
    """The kinds of legacy, and then the user's predictors."""

    def plugins(predictor: Any, own_set_b: Any, taken: Sequence[str], at: Scenario, varied: Any) -> Plugins:
        return Plugins(at, predictor, controller, own_set_b, taken, varied, True, extensions)

    entrants = [entrant(scenario, partial(plugins, name, None, ()), grid, reports) for name, reports in LEGACY]
    names = list({name for name, _ in LEGACY})
    for predictor in predictors:
        own_set_b = set_b if takes_set_b(predictor, predictors) else None
        made = plugins(predictor, own_set_b, (), scenario, {})
        namesakes = tuple(name for name in names if name == made.predictor.name)
        make = partial(plugins, predictor, own_set_b, namesakes)
        if made.is_genie:
            raise NrsimError("A benchmark runs genie itself, as the bound. Leave it out of the predictors.")
        names.append(made.predictor.name)
        entrants.append(entrant(scenario, make, grid, None))
    return entrants


def _check_values(entrants: Sequence[Entrant], grid: Mapping[str, Sequence[Any]], scenario: Scenario) -> None:
    """Refuse a varied setting that applies to no scheme, or a value that such a scheme cannot take."""
    for key, values in grid.items():
        if not (searching := [each for each in entrants if key in each.axes]):
            raise NrsimError(f"Cannot vary {key}: it applies to none of these predictors.")
        for value in values:
            searching[0].candidate({**searching[0].start, key: value}, scenario)


def _notes(entrants: Sequence[Entrant], scenario: Scenario, grid: Mapping[str, Sequence[Any]]) -> list[str]:
    notes = []
    if limited := [key for key in grid if any(each.is_legacy and key in each.axes for each in entrants)]:
        notes.append(f"legacy was tuned only over your values of {' and '.join(limited)}, so it may not be at its best")
    if scenario.channel_file:
        notes.append("the ratios' intervals come from resampling the file's passes or UEs, and so include its variety")
    if not reference_signal_share(scenario, 1):
        notes.append("reference signals take nothing from data here, so to measure less can only save CSI-RS")
    return notes


def _run_at(each: Entrant, point: Mapping[str, Any], template: Run) -> Run:
    settings, scenario, plugins = each.candidate(point, template.scenario)
    return replace(template, scenario=scenario, plugins=plugins, settings=settings)


def _reported_runs(search: Search, template: Run, with_leaner: bool) -> list[Run]:
    """Its winner, and then the same at those longer periods that did nearly as well, since they cost less.

    Where CSI-RS take no symbols, a short period always wins. So there the scenario's own is reported in any case.
    """
    point = search.leader.point
    drops = min(search.by_period[0].merit)
    best = search.by_period[0].merit[drops]
    longer = sorted((trial.point[PERIOD], trial.merit[drops]) for trial in search.by_period)
    longer = [(ms, merit) for ms, merit in longer if ms > point[PERIOD] and with_leaner]
    periods_ms = [point[PERIOD]]
    for place, (ms, merit) in enumerate(longer):
        is_near = merit >= best * (_FURTHER_AT_WORST if place else _NEXT_AT_WORST) and not search.is_hopeless
        if is_near or (ms == search.entrant.start[PERIOD] and not reference_signal_share(template.scenario, 1)):
            periods_ms.append(ms)
    return [_run_at(search.entrant, {**point, PERIOD: ms}, template) for ms in periods_ms]


def _ratios(models: int, results: Sequence[Result], key: str) -> list[Estimate]:
    """Those that the precision is for: of genie and the user's predictors, which follow the best legacy."""
    best, *others = results[: 2 + models]
    return [ratio_to(each, best, key) for each in others if key in each.draws and has_ratio(each, best, key)]


def _conclude(
    searches: Sequence[Search], results: Sequence[Sequence[Result]], genie: Result, notes: Sequence[str]
) -> Benchmark:
    """`results` has those of each search, with its winner first. The first search is the best legacy's."""
    legacy = [runs for search, runs in zip(searches, results, strict=True) if search.entrant.is_legacy]
    models = [runs for search, runs in zip(searches, results, strict=True) if not search.entrant.is_legacy]
    roles = {"genie": [genie], "legacy": list(chain(*legacy)), "model": list(chain(*models))}
    for role, runs in roles.items():
        for result in runs:
            result.summary["role"] = role
    judge = Judge(roles["legacy"], genie, max(trial.point[PERIOD] for trial in searches[0].trials))
    for result in chain(*roles.values()):
        add_statistics(result, judge.best)
        # On a file, the other ratios' intervals would leave out all that differs between its UEs.
        others = {} if result.scenario.channel_file else result.summary["ratios"]
        result.summary["ratios"] = others | {merit_key(judge.best): as_stored(merit_ratio(result, judge.best))}
    judge.best.summary["notes"] = [*notes, *judge.best.summary["notes"]]

    judged = [judge.best_legacy(), judge.genie(), *map(judge.model, models)]
    for entry, sentence in judged:
        entry.summary["verdict"] = sentence
    best_entry, genie_entry, *model_entries = (each.entry for each in judged)
    kinds = [judge.entry(runs[0]) for runs in legacy]
    return Benchmark(best_entry, genie_entry, model_entries, kinds, Comparison(), trial_rows(searches))
