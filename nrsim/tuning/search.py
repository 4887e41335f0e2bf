"""The search for each entrant's best settings. All go through the same rounds together, on the same drops.

Each round adds candidates near an entrant's leader, and drops those that have fallen behind. The last round has the
fewest candidates and the most drops.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import log
from typing import Any, Literal, NamedTuple

import numpy as np

from nrsim.errors import NrsimError
from nrsim.nr.frame import reference_signal_share
from nrsim.results.overview import OVERHEADS
from nrsim.results.result import Result
from nrsim.results.verdict import merit_key
from nrsim.runs.groups import Run
from nrsim.runs.runner import Runner
from nrsim.runs.workers import Progress
from nrsim.scenario.scenario import Scenario
from nrsim.tuning.entrants import PERIOD, Entrant, Point

_FIRST_PERIOD_MS = 80  # where CSI-RS take symbols from data, the best is seldom far from it
_SHORTEST_AT_FIRST_MS = 20  # shorter periods are slow to simulate, so they are tried only next to a leader
_HOPELESS_CANDIDATE = 0.985  # of its entrant's leader
_LARGEST_DIFFERENCE = 0.15  # that one UE counts with in a screening, in the logarithm of its throughput

Stage = Callable[[str, int], Progress]


class Round(NamedTuple):
    """One round of the search.

    Attributes:
        adds: the likeliest single changes of the leader's settings; its other periods; all its single changes, with the
            next periods; or together all those changes that helped.
        keeps: how many of the last round's contenders go on.
        drops: on which they are all compared.
        hopeless: an entrant whose leader then has less than this share of the best legacy's merit is tuned no further.
    """

    adds: Literal["likeliest changes", "periods", "all changes", "combination", "nothing"]
    keeps: int
    drops: int
    hopeless: float


def _merit(result: Result) -> float:
    return result.value(merit_key(result)) or 0.0


@dataclass(eq=False)
class Trial:
    """A candidate, with its merit by the number of drops, and the logarithms of its UEs' rates on the most of them."""

    point: Point
    folder: str
    run: Run
    merit: dict[int, float] = field(default_factory=dict)
    costs: dict[str, float] = field(default_factory=dict)
    log_rates: np.ndarray | None = None

    @property
    def latest_merit(self) -> float:
        return self.merit[max(self.merit)]

    def take(self, result: Result) -> None:
        self.merit[len(result.manifest["drops"])] = _merit(result)
        self.costs = {name: result.summary[name] for name in OVERHEADS}
        if result.summary[result.rate_key]:
            rates = result.column("ues", result.rate_key)
            self.log_rates = np.log(np.maximum(rates[~np.isnan(rates)], 1e-9))


class Search:
    """The search for the best settings of one legacy scheme or predictor.

    Attributes:
        contenders: the trials of its latest round, the best first.
        by_period: those that differed only in their period, the best first.
    """

    def __init__(self, number: int, entrant: Entrant, scenario: Scenario, template: Run) -> None:
        """`template` is a run with the script and the seed of the tuning."""
        self.entrant = entrant
        self.contenders: list[Trial] = []
        self.by_period: list[Trial] = []
        self.is_hopeless = False
        self._changed: Trial  # the leader that the latest round began with
        self._number = number
        self._scenario = scenario
        self._template = template
        self._trials: dict[str, Trial] = {}  # by their settings, since several points may come to the same

    @property
    def leader(self) -> Trial:
        return self.contenders[0]

    @property
    def trials(self) -> list[Trial]:
        return list(self._trials.values())

    def begin(self, this_round: Round) -> None:
        """Choose the contenders."""
        if not self.contenders:
            kept = [self._first_trial()]
        else:
            least = _HOPELESS_CANDIDATE * self.leader.latest_merit
            kept = [each for each in self.contenders[: this_round.keeps] if each.latest_merit >= least]
        added = self._valid_trials(self._points(this_round, kept[0].point))
        self._changed = kept[0]
        self.contenders = list(dict.fromkeys([*kept, *added]))
        if this_round.adds == "periods":
            self.by_period = self.contenders

    def rank(self, is_screening: bool) -> None:
        """Of equals, the one that sends less comes first."""
        scores = self._screening_scores() if is_screening else [each.latest_merit for each in self.contenders]
        by_trial = dict(zip(self.contenders, scores, strict=True))
        self.contenders.sort(key=lambda each: (-by_trial[each], each.costs[OVERHEADS[0]] or 0))

    def _screening_scores(self) -> list[float]:
        """A few UEs, which one neighbour's beam happens to hit or miss, make half of the scatter between candidates.

        So on few drops each UE's difference from its median over the contenders is clipped.
        """
        log_rates = [each.log_rates for each in self.contenders if each.log_rates is not None]
        if len(log_rates) < len(self.contenders):
            return [each.latest_merit for each in self.contenders]
        differences = np.array(log_rates) - np.median(log_rates, axis=0)
        return np.clip(differences, -_LARGEST_DIFFERENCE, _LARGEST_DIFFERENCE).mean(axis=1).tolist()

    def _first_trial(self) -> Trial:
        start = self.entrant.start
        wanted_ms = _FIRST_PERIOD_MS if reference_signal_share(self._scenario, 1) else start[PERIOD]
        periods_ms = sorted(self.entrant.axes[PERIOD], key=lambda ms: abs(log(ms / wanted_ms)))
        trials = (trial for ms in periods_ms for trial in self._valid_trials([{**start, PERIOD: ms}]))
        return next(trials, None) or self._trial(start)

    def _points(self, this_round: Round, leader: Point) -> list[Point]:
        entrant = self.entrant
        periods_ms = entrant.axes[PERIOD]
        if this_round.adds == "likeliest changes":
            return entrant.changes_of(leader, only_likeliest=True)
        if this_round.adds == "periods":
            shortest_ms = min(entrant.start[PERIOD], _SHORTEST_AT_FIRST_MS)
            return [{**leader, PERIOD: ms} for ms in periods_ms if ms >= shortest_ms]
        if this_round.adds == "all changes":
            next_periods = [{**leader, PERIOD: ms} for ms in periods_ms if 0.5 <= ms / leader[PERIOD] <= 2]
            return entrant.changes_of(leader, only_likeliest=False) + next_periods
        return [self._combination()] if this_round.adds == "combination" else []

    def _combination(self) -> Point:
        """On each axis, the value that did best among the last round's single changes."""
        before = self._changed.point
        point = dict(before)
        for trial in reversed(self.contenders[: self.contenders.index(self._changed)]):
            point |= {key: value for key, value in trial.point.items() if value != before[key]}
        return point

    def _valid_trials(self, points: Iterable[Point]) -> list[Trial]:
        trials = []
        for point in points:
            try:
                trials.append(self._trial(point))
            except NrsimError:  # these settings do not go together
                continue
        return list(dict.fromkeys(trials))

    def _trial(self, point: Point) -> Trial:
        key = json.dumps(self.entrant.settings_at(point, self._scenario), default=repr)
        if key not in self._trials:
            settings, scenario, plugins = self.entrant.candidate(point, self._scenario)
            run = replace(self._template, scenario=scenario, plugins=plugins, settings=settings)
            self._trials[key] = Trial(point, f"tuning/{self._number}-{len(self._trials) + 1}", run)
        return self._trials[key]


def tune(searches: Sequence[Search], rounds: Sequence[Round], runner: Runner, stage: Stage) -> None:
    """Take the searches through the rounds. Each one's `leader` is then its winner."""
    for number, this_round in enumerate(rounds, 1):
        going_on = [each for each in searches if not each.is_hopeless]
        for search in going_on:
            search.begin(this_round)
        trials = [trial for each in going_on for trial in each.contenders if this_round.drops not in trial.merit]
        work = sum(this_round.drops - max(trial.merit, default=0) for trial in trials)
        runner.progress = stage(f"Tuning, round {number} of {len(rounds)}", work)
        results = runner.results({trial.folder: trial.run for trial in trials}, this_round.drops) if trials else []
        for trial, result in zip(trials, results, strict=True):
            trial.take(result)
        if not any(trial.latest_merit for each in going_on for trial in each.contenders):
            raise NrsimError(
                "No UE was served in the tuning, so there is nothing to rank. Check the traffic and power."
            )
        for search in going_on:
            search.rank(is_screening=number < len(rounds))
        least = this_round.hopeless * best_legacy(searches).leader.latest_merit
        for search in going_on:
            search.is_hopeless = search.leader.latest_merit < least
    best = best_legacy(searches).leader
    for drops in {each.drops for each in rounds} - best.merit.keys():  # so that every trial has a ratio to it
        [result] = runner.results({best.folder: best.run}, drops)
        best.merit[drops] = _merit(result)


def best_legacy(searches: Sequence[Search]) -> Search:
    legacy = (each for each in searches if each.entrant.is_legacy and not each.is_hopeless)
    return max(legacy, key=lambda each: each.leader.latest_merit)


def trial_rows(searches: Sequence[Search]) -> list[Mapping[str, Any]]:
    """Every candidate that was tried, with its merit over the best legacy's on its own drops."""
    best = best_legacy(searches).leader
    return [
        {
            "predictor": trial.run.plugins.predictor.name,
            "settings": trial.run.settings,
            "drops": (drops := max(trial.merit)),
            "merit": trial.latest_merit,
            "ratio": trial.latest_merit / best.merit[drops] if best.merit.get(drops) else None,
            **trial.costs,
        }
        for search in searches
        for trial in search.trials
    ]
