"""From the results on the reported drops to the verdict. docs/benchmark.md gives the rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nrsim.nr.frame import reference_signal_share
from nrsim.results.comparison import as_stored, ratio_to
from nrsim.results.estimators import geometric_mean
from nrsim.results.intervals import FEWEST_DROPS, Estimate, drop_weights, estimate, pooled_draws
from nrsim.results.result import Result
from nrsim.results.summary import floor_mbps
from nrsim.results.verdict import LEVEL_WITHIN, Outcome, difference_in_words, merit_key, merit_name, outcome_of
from nrsim.results.words import name_of

_LEVEL_AT_WORST = 0.99  # the lower end of the interval of a scheme that counts as level
_MUCH_FALLBACK = 0.1
_LEANER = 0.8  # a saving of CSI-RS that is worth a mention
_HEADINGS = {"gain": "a gain", "no gain": "no gain", "loss": "a loss", "unsettled": "unsettled"}


@dataclass(frozen=True)
class Entry:
    """A scheme at its tuned settings, on the reported drops.

    Attributes:
        label: its name and `settings`.
        summary: that of its `result`.
        ratio: the `value` and the 95% `interval` of its geometric-mean throughput over the best legacy's.
        outcome: for one of the user's predictors, "gain", "no gain", "loss" or "unsettled".
        leanest: for the same, and for legacy as a whole: the run with the fewest CSI-RS that is level with the best
            legacy or above it, if there is one.
    """

    result: Result
    ratio: dict[str, Any]
    outcome: Outcome | None = None
    leanest: Entry | None = None

    @property
    def label(self) -> str:
        return self.result.label

    @property
    def settings(self) -> dict[str, Any]:
        return self.summary["settings"]

    @property
    def summary(self) -> dict[str, Any]:
        return self.result.summary

    def as_dict(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "settings": self.settings,
            "ratio": self.ratio,
            "outcome": self.outcome,
            "leanest": self.leanest and self.leanest.as_dict(),
            "summary": self.summary,
        }


class Judged(NamedTuple):
    entry: Entry
    sentence: str


def merit_ratio(result: Result, baseline: Result) -> Estimate:
    """Every drop replays the same file, if there is one. So there its UEs or passes are resampled, and not drops."""
    key = merit_key(baseline)
    if not baseline.scenario.channel_file:
        return ratio_to(result, baseline, key)
    with np.errstate(invalid="ignore", divide="ignore"):
        return estimate(_draws_by_ue(result, key) / _draws_by_ue(baseline, key), baseline.scenario.ues)


def _draws_by_ue(result: Result, key: str) -> np.ndarray:
    def column(name: str) -> np.ndarray:
        """[ue, drop]."""
        return result.column("ues", name).reshape(-1, result.scenario.ues).T

    if key.endswith(".geomean"):
        return geometric_mean(column(result.rate_key), drop_weights(result.scenario.ues), floor_mbps(result.scenario))
    judged_s = column("judged_s")
    return pooled_draws(np.nansum(column(key) * judged_s, axis=1), np.nansum(judged_s, axis=1))


class Judge:
    """It holds the user's predictors against every `legacy` run, of which the first was the best in the tuning.

    Attributes:
        best: that one, unless another has a clear gain over it on the reported drops.
    """

    def __init__(self, legacy: Sequence[Result], genie: Result, longest_period_ms: float) -> None:
        """`longest_period_ms` is the longest that legacy was tried at."""
        self._legacy = legacy
        self._genie = genie
        self._longest_period_ms = longest_period_ms
        better = [each for each in legacy if outcome_of(merit_ratio(each, legacy[0])) == "gain"]
        self.best = max(better, key=lambda each: merit_ratio(each, legacy[0]).value, default=legacy[0])

    def entry(self, result: Result, outcome: Outcome | None = None, leanest: Result | None = None) -> Entry:
        lean_entry = None if leanest is None else self.entry(leanest)
        return Entry(result, as_stored(merit_ratio(result, self.best)), outcome, lean_entry)

    def best_legacy(self) -> Judged:
        best = self.best
        leanest = self._leanest(self._legacy)
        sentence = f"The best legacy, by {merit_name(best)}, is {name_of(best)}."
        if best is not self._legacy[0]:
            sentence += f" The tuning had chosen {name_of(self._legacy[0])}, which the reported drops overturned."
        if leanest is not None and _csi_rs(leanest) < _LEANER * _csi_rs(best):
            sentence += f" Legacy stays level with it on {self._share_in_words(leanest)}, as {name_of(leanest)}."
        return Judged(self.entry(best, leanest=leanest), sentence)

    def genie(self) -> Judged:
        sentence = f"The bound, genie, is {self._difference(self._genie)} it."
        if merit_ratio(self._genie, self.best).value < 1:
            sentence += " It has the strongest beams, which need not be those with the least interference."
        return Judged(self.entry(self._genie), sentence)

    def model(self, runs: Sequence[Result]) -> Judged:
        """The first of its `runs` won its tuning."""
        tuned = runs[0]
        outcome, reservation = self._outcome(tuned)
        possible = merit_ratio(self._genie, self.best).value - 1
        sentence = f"{tuned.summary['predictor']}: {_HEADINGS[outcome]}. "
        sentence += f"At a period of {tuned.scenario.measurement.period_ms:g} ms "
        sentence += f"it is {self._difference(tuned)} the best legacy"
        if outcome == "gain" and possible >= merit_ratio(tuned, self.best).value - 1:
            sentence += f", of a possible {possible:.1%}"
        sentence += f", on {self._share_in_words(tuned)}"
        leanest = self._leanest(runs)
        if leanest is not None and _csi_rs(leanest) < _LEANER * min(_csi_rs(tuned), _csi_rs(self.best)):
            sentence += f"; or level with it on {self._share_in_words(leanest)}"
        sentence += f".{reservation}"
        if leanest is not None and (rival := self._as_lean_as(leanest)) is not None:
            sentence += f" Legacy does as well on {self._share_in_words(rival)}, as {name_of(rival)}."
        if (share := tuned.summary["fallback_share"] or 0) >= _MUCH_FALLBACK:
            sentence += f" It was switched off for {share:.0%} of the time, so these are partly its fallback's figures."
        return Judged(self.entry(tuned, outcome, leanest), sentence)

    def _outcome(self, tuned: Result) -> tuple[Outcome, str]:
        """With a sentence on why, where the ratio alone would suggest another."""
        over_best = merit_ratio(tuned, self.best)
        outcome = outcome_of(over_best)
        if outcome == "unsettled":
            units = "UEs or passes" if tuned.scenario.channel_file else "drops"
            return outcome, f" An interval needs {FEWEST_DROPS} {units} with data."
        if outcome == "no gain" and over_best.high > 1 + 4 * LEVEL_WITHIN:
            return outcome, " The interval is wide, so more drops may yet show one."
        if outcome != "gain":
            return outcome, ""
        # The tuning has its errors too, and a model must not gain by them.
        ratios = sorted(((merit_ratio(tuned, each), each) for each in self._legacy), key=lambda pair: pair[0].value)
        doubtful = [(over_rival, rival) for over_rival, rival in ratios if outcome_of(over_rival) != "gain"]
        if doubtful:
            over_rival, rival = doubtful[0]
            return "no gain", f" But it is not clearly above {name_of(rival)}: its ratio to that is {over_rival:.3f}."
        is_at_the_longest = self.best.scenario.measurement.period_ms >= self._longest_period_ms
        if is_at_the_longest and over_best.low - 1 < _csi_rs_share_of_symbols(self.best):
            return "unsettled", " Legacy might close that gap with a period longer than any that was tried."
        return outcome, ""

    def _leanest(self, runs: Sequence[Result]) -> Result | None:
        ratios = [(each, merit_ratio(each, self.best)) for each in runs]
        level = [each for each, own in ratios if own.value >= 1 - LEVEL_WITHIN and own.low >= _LEVEL_AT_WORST]
        return min(level, key=_csi_rs, default=None)

    def _as_lean_as(self, leanest: Result) -> Result | None:
        """Where a model seems to save CSI-RS: a legacy run on about as few, over which it has no gain."""
        if _csi_rs(leanest) >= _LEANER * _csi_rs(self.best):
            return None
        as_lean = (each for each in self._legacy if _LEANER * _csi_rs(each) <= _csi_rs(leanest))
        as_good = [each for each in as_lean if outcome_of(merit_ratio(leanest, each)) != "gain"]
        return min(as_good, key=_csi_rs, default=None)

    def _difference(self, result: Result) -> str:
        over_best = merit_ratio(result, self.best)
        return difference_in_words(over_best) if np.isfinite(over_best.value) else "not comparable with"

    def _share_in_words(self, result: Result) -> str:
        if not _csi_rs(self.best):
            return f"{_csi_rs(result):,.0f} CSI-RS per cell and second"
        return f"{_csi_rs(result) / _csi_rs(self.best):.0%} of its CSI-RS"


def _csi_rs(result: Result) -> float:
    return result.summary["csi_rs_per_cell_s"] or 0.0


def _csi_rs_share_of_symbols(result: Result) -> float:
    """The most that a longer period could gain."""
    scenario = result.scenario
    with_csi_rs = reference_signal_share(scenario, _csi_rs(result) / scenario.carrier.slots_per_s)
    only_ssb = reference_signal_share(scenario, 0)
    return (with_csi_rs - only_ssb) / (1 - with_csi_rs)
