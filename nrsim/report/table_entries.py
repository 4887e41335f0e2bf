"""Closed-loop results and rows of `evaluate`, in the one form that the tables of TR 38.843 read."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from nrsim.errors import NrsimError
from nrsim.results.comparison import load_results
from nrsim.results.intervals import FEWEST_DROPS, UNKNOWN, Estimate, estimate, pooled_draws
from nrsim.results.result import Result
from nrsim.results.summarised import figure, ratio, scoring_occasions
from nrsim.results.summary import has_interval
from nrsim.results.words import name_of

_One = Result | Mapping[str, Any] | str | os.PathLike[str]
Tabulated = _One | Iterable[_One]


class RunEntry:
    """A closed-loop result.

    Attributes:
        model: the keys of `nrsim.plugins.model_facts`. A result that was stored without them has none.
        set_a, period_ms, measured_occasions, skipped_occasions: of its scenario.
        same_drops: equal for entries of one scenario whose drops are the same, so that a difference is paired.
    """

    def __init__(self, result: Result) -> None:
        manifest = result.manifest
        timing = result.scenario.measurement
        self.result = result
        self.label = name_of(result) if "role" in result.summary else result.label  # a benchmark tunes many settings
        self.predictor = result.summary["predictor"]
        self.model: Mapping[str, Any] = {"sha256": manifest["predictor"]["sha256"]} | manifest.get("model", {})
        self.set_a = result.scenario.gnb.set_a
        self.period_ms = timing.period_ms
        self.measured_occasions = timing.measured_occasions
        self.skipped_occasions = timing.skipped_occasions
        self.drops = len(manifest["drops"])
        self.same_drops: Any = [manifest[key] for key in ("seed", "drops", "training_drops")]
        self.baseline: str | None = "The best legacy" if "role" in result.summary else result.summary.get("baseline")
        self.rate_key: str | None = result.rate_key
        self.notes: list[str] = result.summary["notes"]

    def figure(self, key: str) -> Estimate:
        """By its key in the summary. Where that holds no interval, the drops are resampled for one."""
        if key in self.result.kpi_names or key.startswith("baseline."):  # a user's own figure, or one of `evaluate`
            return UNKNOWN
        stored = figure(self.result, key)
        is_complete = "intervals" in self.result.summary or self.drops < FEWEST_DROPS or not has_interval(key)
        if is_complete or np.isnan(stored.value) or (draws := self.draws(key)) is None:
            return stored
        # A stored result may have defined a figure otherwise, and an interval must be that of the figure shown.
        return estimate(draws, self.drops) if np.isclose(draws[0], stored.value) else stored

    def ratio(self, key: str) -> Estimate:
        return ratio(self.result, key)

    def draws(self, key: str) -> np.ndarray | None:
        return self.result.draws.get(key)


class EvaluationEntry:
    """A row of `evaluate`, with the attributes of a `RunEntry`."""

    baseline = None
    rate_key = None

    def __init__(self, row: Mapping[str, Any]) -> None:
        self.row = row
        self.predictor = row["predictor"]
        self.label = f"{self.predictor}, {row['data']}"
        self.model: Mapping[str, Any] = row["model"]
        self.set_a = row["set_a"]
        self.period_ms = row["period_ms"]
        self.measured_occasions = row["measured_occasions"]
        self.skipped_occasions = row["skipped_occasions"]
        self.drops = row["drops"]
        self.same_drops: Any = [row["data"], row["split"], row["drops"]]
        self.notes: list[str] = row["notes"]

    def figure(self, key: str) -> Estimate:
        """By a key such as `top1`, `by_instant.1.top1` or `baseline.top1`."""
        figures = self.row["baseline"] if key.startswith("baseline.") else self.row
        key = key.removeprefix("baseline.")
        value: Any = figures
        try:
            for part in key.split("."):
                value = value[int(part) - 1 if isinstance(value, list) else part]
            return Estimate(float(value), *(figures["intervals"].get(key) or UNKNOWN[1:]))
        except LookupError, TypeError, ValueError:
            return UNKNOWN

    def ratio(self, key: str) -> Estimate:
        return UNKNOWN

    def draws(self, key: str) -> np.ndarray | None:
        totals = self.row["by_drop"].get(key)
        return None if totals is None else pooled_draws(totals["sums"], totals["counts"])


Entry = RunEntry | EvaluationEntry


def entries_of(given: Tabulated) -> list[Entry]:
    """From a result, a folder of results, a row of `evaluate`, or several of any of these."""
    is_one = isinstance(given, Result | Mapping | str | os.PathLike) or not isinstance(given, Iterable)
    several: Any = [given] if is_one else given
    entries: list[Entry] = []
    for each in several:
        if isinstance(each, Result):
            entries.append(RunEntry(each))
        elif isinstance(each, str | os.PathLike):
            entries += map(RunEntry, load_results(each))
        elif isinstance(each, Mapping):
            entries.append(_evaluation_entry(each))
        elif isinstance(each, list | tuple):
            entries += entries_of(each)
        else:
            raise NrsimError(f"A table is made of results, their folders or rows of evaluate, not {each!r:.80}.")
    if not entries:
        raise NrsimError("A table needs at least one result, or one row of evaluate.")
    return entries


def _evaluation_entry(row: Mapping[str, Any]) -> EvaluationEntry:
    try:
        return EvaluationEntry(row)
    except KeyError as error:
        raise NrsimError(f"This is no row of this version's `evaluate`, since it has no {error}.") from None


def interval_notes(entries: Iterable[Entry]) -> list[str]:
    enough = {entry.drops >= FEWEST_DROPS for entry in entries}
    notes = ["In brackets are 95% intervals, from resampling the drops."] * (True in enough)
    return notes + [f"An interval needs at least {FEWEST_DROPS} drops."] * (False in enough)


def truth_notes(entries: Sequence[Entry]) -> list[str]:
    truths = {scoring_occasions(entry.result) for entry in entries if isinstance(entry, RunEntry)}
    if len(truths) > 1 or len({entry.period_ms for entry in entries}) > 1:
        return ["The results differ in their occasions or L1 filter, so each one's accuracy is against another truth."]
    return []


def own_notes(entries: Iterable[Entry]) -> list[str]:
    """What each run or evaluation had to say, such as that a model ran outside its training."""
    notes = (note for entry in entries for note in entry.notes if not note.startswith("intervals need"))
    return [f"Note: {note}." for note in dict.fromkeys(notes)]
