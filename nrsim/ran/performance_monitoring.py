"""Where monitoring meets the plugins: what a model said, what it may learn, and what the controller makes of it."""

from collections import defaultdict
from math import nan
from typing import Any, NamedTuple

import numpy as np

from nrsim.errors import blaming
from nrsim.lifecycle.contract import Controller, Kpis, Verdict, checked_decision
from nrsim.lifecycle.kpi import Forecast, Sample, check
from nrsim.ran.clock import Batch, Clock, Phase
from nrsim.ran.decisions import BeamDecision
from nrsim.ran.inference import Inference
from nrsim.scenario.scenario import Scenario
from nrsim.streams import Streams


class Check(NamedTuple):
    """How the model on the rung `model` did for a UE that is on `rung`. `value` is its KPI over the window."""

    ue: int
    cell: int
    occasion: int
    rung: int
    model: int
    sample: Sample
    value: float
    in_doubt: bool


class TrainingSample(NamedTuple):
    """A model's decision, and the sweep [Set A] that it was held against."""

    decision: BeamDecision
    measured_dbm: np.ndarray


class PerformanceMonitoring:
    """It is given decisions and sweeps, and has no way to the channel.

    Attributes:
        learning: passes a slot's training samples to the models that learn.
        verdicts: puts a slot's checks to the controller.
    """

    def __init__(
        self, scenario: Scenario, clock: Clock, inference: Inference, controller: Controller, streams: Streams
    ) -> None:
        self._scenario = scenario
        self._clock = clock
        self._inference = inference
        self._controller = controller
        self._rng = streams.get("controller")
        self.learning = Batch(clock.env, self._teach, Phase.JUDGE)
        self.verdicts = Batch(clock.env, self._decide, Phase.JUDGE)

    def sample(self, decision: BeamDecision, instant: int, measured_dbm: np.ndarray, stand_in: int | None) -> Sample:
        """Hold one instant of a decision against a sweep [Set A]."""
        with blaming(decision.scheme):
            return check(self._scenario.monitoring, self._forecast(decision, instant), measured_dbm, stand_in)

    def can_learn_from(self, decision: BeamDecision) -> bool:
        """A model learns only on the side where it ran, since the other never saw its input."""
        return decision.source is not None and hasattr(self._inference.schemes[decision.scheme], "update")

    def _teach(self, samples: list[TrainingSample]) -> list[None]:
        """One call for all the UEs that a model was shown together."""
        groups = defaultdict(list)
        for decision, measured_dbm in samples:
            assert decision.source is not None
            _, seen, row = decision.source
            detected = np.isfinite(measured_dbm)
            if detected.any() and not self._inference.is_stale(decision.scheme, seen.ue[row], seen.cell[row]):
                groups[decision.scheme, seen].append((row, np.where(detected, measured_dbm, nan)))
        for (model, seen), pairs in groups.items():
            rows, measured = map(np.array, zip(*sorted(pairs, key=lambda pair: pair[0]), strict=True))
            with blaming(model):
                self._inference.schemes[model].update(seen.of_rows(rows), measured.astype(float))
        return [None] * len(samples)

    def _decide(self, checks: list[Check]) -> list[Verdict]:
        ladder = self._inference.ladder
        by_ue = {each.ue: each for each in checks}
        rows = {ue: row for row, ue in enumerate(by_ue)}
        shape = (len(rows), len(ladder) - 1)
        figures = np.full((1 + len(Sample._fields), *shape), nan)
        in_doubt = np.zeros(shape, bool)
        for each in checks:
            place = rows[each.ue], each.model
            figures[:, *place] = each.value, *each.sample
            in_doubt[place] = each.in_doubt
        cells = [each.cell for each in by_ue.values()]
        value, *sample = map(np.copy, figures)
        kpis = Kpis(
            ue=np.array(list(rows)),
            cell=np.array(cells),
            ladder=ladder,
            scheme=np.array([ladder[each.rung] for each in by_ue.values()]),
            value=value,
            in_doubt=in_doubt,
            **dict(zip(Sample._fields, sample, strict=True)),
            time_s=self._clock.slot / self._scenario.carrier.slots_per_s,
            scenario=self._scenario,
            rng=self._rng,
        )
        with blaming(f"The controller {type(self._controller).__name__}"):
            verdicts = checked_decision(self._controller.decide(kpis), cells, ladder)
        return [verdicts[rows[each.ue]] for each in checks]

    def _forecast(self, decision: BeamDecision, instant: int) -> Forecast:
        """From the model's whole output where it ran, and elsewhere from what was reported of it."""
        again = [] if decision.second_round is None or instant else np.flatnonzero(decision.second_round).tolist()
        if decision.source is None or not decision.beams:
            rsrp_dbm = nan if decision.rsrp_dbm is None else float(decision.rsrp_dbm[instant, 0])
            return Forecast([decision.beams, *decision.ahead][instant], again, rsrp_dbm)
        choice: Any
        choice, _, row = decision.source
        scores = choice.ahead[row, instant - 1] if instant else choice.scores[row]
        best = np.argsort(-scores, kind="stable")[: self._scenario.inference.top_k].tolist()
        rsrp_dbm, confidence = (
            nan if values is None else float(values[row, instant, best[0]])
            for values in (choice.rsrp_dbm, choice.probability)
        )
        return Forecast(best, again, rsrp_dbm, confidence)
