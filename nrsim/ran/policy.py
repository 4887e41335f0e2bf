"""Where the entities meet the plugins: each plugin is called once for all the UEs that are due."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from nrsim.errors import NrsimError, blaming
from nrsim.lifecycle.contract import Controller, Kpis, checked_decision
from nrsim.nr.configuration import Configuration, Sweep
from nrsim.nr.messages import Answer
from nrsim.nr.reports import NOT_REPORTED_DBM, PredictionLayout, index_bits
from nrsim.predictors.contract import Observation
from nrsim.ran.probe import Probe
from nrsim.ran.reporting import quantiser
from nrsim.scenario.scenario import Scenario
from nrsim.schemes.checks import checked_choice, checked_sweeps
from nrsim.schemes.contract import Choice, Occasion, Scheme
from nrsim.streams import Streams


class Plan(NamedTuple):
    """What is this UE to measure?"""

    ue: int
    cell: int
    occasion: int
    scheme: str


class Question(NamedTuple):
    """Which beam follows from this L1-RSRP [resource]?"""

    ue: int
    cell: int
    occasion: int
    scheme: str
    sweep: Sweep
    rsrp_dbm: np.ndarray


class Check(NamedTuple):
    """Which scheme does this UE deserve, given how far its predicted beam fell short?"""

    ue: int
    cell: int
    scheme: str
    gap_db: float


class Policy:
    """The plugins of one drop. The first of `schemes` is the run's predictor, and the last is the fallback.

    The predictor runs for every UE, also while that UE is on the fallback, so that it can be judged and brought back.
    So do the `bystanders`, whose choices are never acted on.
    """

    def __init__(
        self, scenario: Scenario, schemes: Mapping[str, Scheme], controller: Controller, streams: Streams, probe: Probe,
        bystanders: Mapping[str, Scheme],
    ) -> None:  # fmt: skip
        self._scenario, self._controller, self._probe = scenario, controller, probe
        self._schemes, self._bystanders = {**schemes, **bystanders}, bystanders
        self.predictor, self.fallback = next(iter(schemes)), list(schemes)[-1]
        self._rngs = {name: streams.get("scheme", index) for index, name in enumerate(self._schemes)}
        self._controller_rng = streams.get("controller")
        self._histories: dict[tuple[int, str], tuple[Sweep, dict[int, np.ndarray]]] = {}
        self._configuration = lru_cache(maxsize=4096)(self._configure)

    def plan(self, plans: list[Plan]) -> list[Configuration]:
        ues, cells, occasions, active = zip(*plans, strict=True)
        ue, cell, index = np.array(ues), np.array(cells), occasions[0]
        columns = []
        for name, scheme in self._schemes.items():
            rows = [row for row, used in enumerate(active) if name in (used, self.predictor, *self._bystanders)]
            column: list[Sweep | None] = [None] * len(plans)
            if rows:
                time_s = self._scenario.occasion_s(index)
                occasion = Occasion(index, time_s, ue[rows], cell[rows], self._scenario, self._rngs[name])
                with blaming(name):
                    sweeps = checked_sweeps(scheme.measure(occasion), len(rows), self._scenario.gnb)
                for row, sweep in zip(rows, sweeps, strict=True):
                    column[row] = sweep
            columns.append(column)
        self._probe.planned(index, columns[0])
        return list(map(self._configuration, active, *columns))

    def choose(self, questions: list[Question]) -> list[Answer]:
        groups = defaultdict(list)
        for row, question in enumerate(questions):
            groups[question.scheme, question.sweep, question.occasion].append(row)
        answers: dict[int, Answer] = {}
        for rows in groups.values():
            answers.update(zip(rows, self._choose([questions[row] for row in rows]), strict=True))
        return [answers[row] for row in range(len(questions))]

    def judge(self, checks: list[Check], time_s: float) -> list[tuple[str, bool]]:
        """For each check, the UE's scheme from now on and whether to check it again soon."""
        ue, cell, scheme, gap_db = map(np.array, zip(*checks, strict=True))
        kpis = Kpis(
            ue, cell, gap_db, scheme, self.predictor, self.fallback, time_s,
            self._scenario, self._controller_rng,
        )  # fmt: skip
        with blaming(f"The controller {type(self._controller).__name__}"):
            return checked_decision(self._controller.decide(kpis), len(checks), self._schemes)

    def forget(self, ue: int) -> None:
        """A UE's history does not go with it to another cell."""
        for name in self._schemes:
            self._histories.pop((ue, name), None)

    def _configure(self, active: str, *sweeps: Sweep | None) -> Configuration:
        named = {name: sweep for name, sweep in zip(self._schemes, sweeps, strict=True) if sweep is not None}
        return Configuration(
            active,
            named,
            self._scenario.gnb.set_a,
            self._scenario.gnb.resources,
            self._scenario.signalling.max_report_beams,
        )

    def _choose(self, questions: list[Question]) -> list[Answer]:
        # In order of UE, so that a plugin is shown the same batch on either side.
        order = np.argsort([question.ue for question in questions])
        ues, cells, _, _, _, rsrp_dbm = zip(*(questions[row] for row in order), strict=True)
        _, _, occasion, name, sweep, _ = questions[0]
        set_a = self._scenario.gnb.set_a
        history, reported = self._remember(
            ues, name, sweep, occasion, np.array(rsrp_dbm, float)[:, sweep.resources(set_a)]
        )
        time_s = self._scenario.occasion_s(occasion)
        seen = Observation(
            history, reported, np.array(sweep.beams), np.array(ues), np.array(cells), time_s, self._rngs[name]
        )
        with blaming(name):
            choice = checked_choice(self._schemes[name].choose(seen), (len(ues), set_a))

        if name == self.predictor:
            later = [] if choice.ahead is None else list(choice.ahead.swapaxes(0, 1))
            for step, scores in enumerate([choice.scores, *later]):
                if scores is not None:
                    self._probe.chosen(occasion + step, np.array(ues), scores, False)
        with blaming(name):
            answers = self._answers(choice, len(ues), sweep.side == "ue")
        return [answers[row] for row in np.argsort(order)]

    def _answers(self, choice: Choice, ues: int, at_ue: bool) -> list[Answer]:
        """At the UE, they hold what a prediction report carries."""
        scenario, width = self._scenario, index_bits(self._scenario.gnb.set_a)
        again = np.zeros((ues, 0), bool) if choice.second_round is None else choice.second_round
        counts = again.sum(axis=1).tolist()
        rounds = [mask if size else None for mask, size in zip(again, counts, strict=True)]
        if choice.scores is None:
            return [Answer([], mask, [], None, size * width) for mask, size in zip(rounds, counts, strict=True)]
        scores = choice.scores[:, None] if choice.ahead is None else np.hstack([choice.scores[:, None], choice.ahead])
        if not at_ue:
            return [
                Answer(b[0], mask, b[1:])
                for b, mask in zip(scores.argmax(axis=2)[..., None].tolist(), rounds, strict=True)
            ]

        best, rsrp_dbm = np.argsort(-scores, kind="stable")[..., : scenario.inference.top_k], None
        if scenario.inference.report_rsrp:
            if choice.rsrp_dbm is None:
                raise NrsimError("inference.report_rsrp is set, but it predicts no rsrp_dbm.")
            rsrp_dbm = np.fmax(np.take_along_axis(choice.rsrp_dbm, best, axis=2), NOT_REPORTED_DBM)
        steps = None if rsrp_dbm is None else quantiser(scenario.signalling)
        layout = PredictionLayout(scenario.gnb.set_a, best.shape[2], best.shape[1], steps)
        if scenario.signalling.quantised:
            best, rsrp_dbm = layout.values(layout.fields(best, rsrp_dbm))
        # A second round's beams are named too, where they are not among the best already.
        extra = np.array(counts) - (np.take_along_axis(again, best[:, 0], axis=1).sum(axis=1) if again.size else 0)
        columns = (
            best.tolist(),
            rounds,
            [None] * ues if rsrp_dbm is None else rsrp_dbm,
            (layout.bits + extra * width).tolist(),
        )
        return [
            Answer(beams[0], mask, beams[1:], values, bits) for beams, mask, values, bits in zip(*columns, strict=True)
        ]

    def _remember(
        self, ues: tuple[int, ...], name: str, sweep: Sweep, occasion: int, newest: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """RSRP [ue, history, beam] over the last occasions that are not skipped, and which of it is real.

        A UE's history starts again when its sweep changes. A gap holds the sample before it, or else the first.
        """
        history = np.repeat(newest[:, None], sweep.history, axis=1)
        reported = np.ones(history.shape, bool)
        earlier = (at for at in count(occasion, -1) if not (sweep.skips and self._scenario.measurement.is_skipped(at)))
        wanted = list(islice(earlier, sweep.history))[::-1]
        for row, ue in enumerate(ues if sweep.history > 1 else ()):
            last_sweep, past = self._histories.get((ue, name), (sweep, {}))
            past = {at: past[at] for at in wanted if at in past and last_sweep == sweep} | {occasion: newest[row]}
            self._histories[ue, name], held = (sweep, past), next(iter(past.values()))
            for place, at in enumerate(wanted):
                history[row, place] = held = past.get(at, held)
                reported[row, place] = at in past
        unreported = np.isnan(history)
        return np.where(unreported, NOT_REPORTED_DBM, history), reported & ~unreported
