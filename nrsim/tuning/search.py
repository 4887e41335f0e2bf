"""The search for each entrant's best settings. All go through the same rounds together, on the same drops.

Each round adds candidates near an entrant's leader, and drops those that have fallen behind. Later rounds have fewer
candidates and more drops.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from nrsim.errors import NrsimError
from nrsim.results.result import Result
from nrsim.results.verdict import merit_key
from nrsim.runs.groups import Run
from nrsim.runs.runner import Runner
from nrsim.runs.workers import Progress
from nrsim.scenario.scenario import Scenario
from nrsim.tuning.entrants import PERIOD, Entrant, Point

COSTS = ("csi_rs_per_cell_s", "measurements_per_ue_s", "ul_bits_per_ue_s")
_SHORTEST_AT_FIRST_MS = 20  # shorter periods are slow to simulate, so they are tried only next to a leader
_HOPELESS_CANDIDATE = 0.985  # of its entrant's leader

Stage = Callable[[str, int], Progress]


class Round(NamedTuple):
    """Attributes:
    adds: every period; each single change of the other settings; all those changes together that helped; the
        periods next to the leader's; or nothing.
    keeps: how many of the last round's candidates go on, beside the scenario's own settings at their best period.
    drops: on which they are all compared.
    hopeless: an entrant whose leader then has less than this share of the best legacy's merit is tuned no further.
    """

    adds: Literal["periods", "changes", "combination", "next periods", "nothing"]
    keeps: int
    drops: int
    hopeless: float


@dataclass(eq=False)
class Trial:
    """A candidate, and its merit on the first so many drops."""

    point: Point
    folder: str
    run: Run
    merit: dict[int, float] = field(default_factory=dict)
    costs: dict[str, float] = field(default_factory=dict)

    @property
    def latest_merit(self) -> float:
        return self.merit[max(self.merit)]

    def take(self, result: Result) -> None:
        key = merit_key(result)
        self.merit[len(result.manifest["drops"])] = result.value(key) or 0.0
        self.costs = {name: result.summary[name] for name in COSTS}


class Search:
    """That of one entrant.

    Attributes:
        contenders: the trials of its latest round, the best first.
        by_period: those of its first round, which have the scenario's own settings.
    """

    def __init__(self, number: int, entrant: Entrant, scenario: Scenario, template: Run) -> None:
        """`template` is a run with the script and the seed of the tuning."""
        self.entrant = entrant
        self.contenders: list[Trial] = []
        self.by_period: list[Trial] = []
        self.is_hopeless = False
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
        if this_round.adds == "periods":
            self.contenders = self.by_period = self._at_every_period()
            return
        least = _HOPELESS_CANDIDATE * self.leader.latest_merit
        kept = [each for each in self.contenders[: this_round.keeps] if each.latest_merit >= least]
        # A change that won on few drops may have been lucky, so it has to beat the usual settings on more.
        usual = [each for each in self.by_period[:1] if each in self.contenders and each.latest_merit >= least]
        added = self._valid_trials(self._points(this_round))
        self.contenders = list(dict.fromkeys([*usual, *kept, *added]))

    def rank(self) -> None:
        """Of equals, the one that sends less comes first."""
        self.contenders.sort(key=lambda each: (-each.latest_merit, each.costs[COSTS[0]] or 0))

    def _at_every_period(self) -> list[Trial]:
        start = self.entrant.start
        periods_ms = self.entrant.axes[PERIOD]
        points = [{**start, PERIOD: ms} for ms in periods_ms if ms >= min(start[PERIOD], _SHORTEST_AT_FIRST_MS)]
        return self._valid_trials(points) or [self._trial(start)]

    def _points(self, this_round: Round) -> Iterable[Point]:
        entrant = self.entrant
        point = self.leader.point
        if this_round.adds == "changes":
            return [changed for key in entrant.axes if key != PERIOD for changed in entrant.changes_of(point, key)]
        if this_round.adds == "combination":
            return [self._combination()]
        if this_round.adds == "next periods":
            periods_ms = entrant.axes[PERIOD]
            place = periods_ms.index(point[PERIOD]) if point[PERIOD] in periods_ms else 0
            return [{**point, PERIOD: ms} for ms in periods_ms[max(place - 1, 0) : place + 2]]
        return []

    def _combination(self) -> Point:
        """On each axis, the value that did best among the single changes."""
        usual = self.by_period[0]
        point = dict(usual.point)
        for trial in reversed(self.contenders[: self.contenders.index(usual)]):
            point |= {key: value for key, value in trial.point.items() if value != usual.point[key]}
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
        for search in going_on:
            search.rank()
        least = this_round.hopeless * best_legacy(searches).leader.latest_merit
        for search in going_on:
            search.is_hopeless = search.leader.latest_merit < least


def best_legacy(searches: Sequence[Search]) -> Search:
    legacy = (each for each in searches if each.entrant.is_legacy and not each.is_hopeless)
    return max(legacy, key=lambda each: each.leader.latest_merit)


def trial_rows(searches: Sequence[Search]) -> list[Mapping[str, Any]]:
    """Every candidate that was tried, with its merit over the best legacy's on the drops that both had."""
    best = best_legacy(searches).leader
    rows: list[Mapping[str, Any]] = []
    for trial in (trial for search in searches for trial in search.trials):
        drops = max(trial.merit.keys() & best.merit.keys(), default=None)
        rows.append(
            {
                "predictor": trial.run.plugins.predictor.name,
                "settings": trial.run.settings,
                "drops": max(trial.merit),
                "merit": trial.latest_merit,
                "ratio": trial.merit[drops] / best.merit[drops] if drops and best.merit[drops] else None,
                **trial.costs,
            }
        )
    return rows
