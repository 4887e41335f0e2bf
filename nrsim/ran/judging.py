"""Where monitoring meets the plugins: what a model said, what it may learn, and what the controller makes of it."""

from collections import defaultdict
from math import nan
from typing import NamedTuple

import numpy as np

from nrsim.errors import blaming
from nrsim.lifecycle.contract import Controller, Kpis, Verdict, checked_decision
from nrsim.lifecycle.kpi import Forecast, Sample, check
from nrsim.nr.messages import Answer
from nrsim.ran.policy import Policy
from nrsim.scenario.scenario import Scenario
from nrsim.streams import Streams


class Check(NamedTuple):
    """Which scheme does a UE on this `rung` deserve, given how the model on the rung `model` did?"""

    ue: int
    cell: int
    occasion: int
    rung: int
    model: int
    sample: Sample
    value: float
    in_doubt: bool


class Lesson(NamedTuple):
    """A model's answer, and the sweep [Set A] that it was held against."""

    model: str
    answer: Answer
    measured_dbm: np.ndarray


class Judging:
    """It is given answers and sweeps, and has no way to the channel."""

    def __init__(self, scenario: Scenario, policy: Policy, controller: Controller, streams: Streams) -> None:
        self._scenario, self._policy, self._controller = scenario, policy, controller
        self._rng = streams.get("controller")

    def sample(self, model: str, answer: Answer, step: int, measured_dbm: np.ndarray, stand_in: int | None) -> Sample:
        with blaming(model):
            return check(self._scenario.monitoring, self._forecast(answer, step), measured_dbm, stand_in)

    def learns(self, model: str, answer: Answer) -> bool:
        """Only where it ran."""
        return answer.working is not None and hasattr(self._policy.schemes[model], "update")

    def teach(self, lessons: list[Lesson]) -> list[None]:
        """One call for all the UEs that a model was shown together."""
        groups = defaultdict(list)
        for model, answer, measured_dbm in lessons:
            (_, seen, row), detected = answer.working, np.isfinite(measured_dbm)
            if detected.any() and not self._policy.is_stale(model, seen.ue[row], seen.cell[row]):
                groups[model, seen].append((row, np.where(detected, measured_dbm, nan)))
        for (model, seen), pairs in groups.items():
            rows, measured = map(np.array, zip(*sorted(pairs, key=lambda pair: pair[0]), strict=True))
            with blaming(model):
                self._policy.schemes[model].update(seen.of_rows(rows), measured.astype(float))
        return [None] * len(lessons)

    def decide(self, checks: list[Check], time_s: float) -> list[Verdict]:
        ladder, by_ue = self._policy.ladder, {each.ue: each for each in checks}
        rows = {ue: row for row, ue in enumerate(by_ue)}
        shape = (len(rows), len(ladder) - 1)
        figures, in_doubt = np.full((1 + len(Sample._fields), *shape), nan), np.zeros(shape, bool)
        for each in checks:
            place = rows[each.ue], each.model
            figures[:, *place], in_doubt[place] = (each.value, *each.sample), each.in_doubt
        cells, (value, *sample) = [each.cell for each in by_ue.values()], map(np.copy, figures)
        kpis = Kpis(
            ue=np.array(list(rows)), cell=np.array(cells), ladder=ladder,
            scheme=np.array([ladder[each.rung] for each in by_ue.values()]), value=value, in_doubt=in_doubt,
            **dict(zip(Sample._fields, sample, strict=True)), time_s=time_s, scenario=self._scenario, rng=self._rng,
        )  # fmt: skip
        with blaming(f"The controller {type(self._controller).__name__}"):
            verdicts = checked_decision(self._controller.decide(kpis), cells, ladder)
        return [verdicts[rows[each.ue]] for each in checks]

    def _forecast(self, answer: Answer, step: int) -> Forecast:
        """From the model's whole output where it ran, and elsewhere from what was reported of it."""
        again = [] if answer.second_round is None or step else np.flatnonzero(answer.second_round).tolist()
        if answer.working is None or not answer.beams:
            rsrp_dbm = nan if answer.rsrp_dbm is None else float(answer.rsrp_dbm[step, 0])
            return Forecast([answer.beams, *answer.ahead][step], again, rsrp_dbm)
        choice, _, row = answer.working
        scores = choice.ahead[row, step - 1] if step else choice.scores[row]
        best = np.argsort(-scores, kind="stable")[: self._scenario.inference.top_k].tolist()
        rsrp_dbm, confidence = (
            nan if values is None else float(values[row, step, best[0]])
            for values in (choice.rsrp_dbm, choice.probability)
        )
        return Forecast(best, again, rsrp_dbm, confidence)
