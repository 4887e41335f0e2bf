"""Results on the same drops, side by side."""

from __future__ import annotations  # so that `inspect.signature` works, though pandas is imported late

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nrsim.results.intervals import FEWEST_DROPS, Estimate, estimate
from nrsim.results.overview import as_html, notes_of, overview_of
from nrsim.results.result import Result
from nrsim.results.shown_figures import shown_figures
from nrsim.results.storage import MANIFEST, load_result
from nrsim.results.summarised import figure, ratio, scoring_occasions
from nrsim.results.summary import has_interval
from nrsim.results.tables import ACCURACIES

if TYPE_CHECKING:
    from pandas import DataFrame

_WIDEST_RATIO = 1000
_FEWEST_BEYOND = 30  # UEs below the 5th percentile
# A ratio of these means nothing.
_NO_RATIO = (
    "mor",
    "genie_rsrp_dbm",
    "sinr_db",
    "fallback_share",
    "no_prediction",
    "unserved",
    "overloaded",
    "clipped",
    "undelivered",
    "out_of_coverage",
)
_OF_PREDICTIONS = (*ACCURACIES, "pair_top1", "by_instant")


class Comparison(list[Result]):
    """A list of results."""

    @property
    def table(self) -> DataFrame:
        """A row for each result and figure: its value, its ratio to the baseline, and their 95% intervals."""
        import pandas as pd

        rows = (
            {
                "result": each.label,
                "figure": key,
                **figure(each, key)._asdict(),
                "baseline": each.summary.get("baseline"),
            }
            | dict(zip(("ratio", "ratio_low", "ratio_high"), ratio(each, key), strict=True))
            for each in self
            for _, key, _ in shown_figures(self)
            if not np.isnan(figure(each, key).value)
        )
        return pd.DataFrame(rows)

    def overview(self) -> DataFrame:
        """As text, with a column for each result."""
        return overview_of(self)

    def notes(self) -> list[str]:
        return notes_of(self)

    def _repr_html_(self) -> str:
        return as_html(self)


@np.errstate(invalid="ignore", divide="ignore")
def ratio_to(result: Result, baseline: Result, key: str) -> Estimate:
    """The interval is paired, and so it needs the same drops in both."""
    own = result.draws[key]
    theirs = baseline.draws[key]
    is_paired = all(result.manifest[each] == baseline.manifest[each] for each in ("seed", "drops", "training_drops"))
    found = estimate(own / theirs, len(result.manifest["drops"]) * is_paired)
    # Where the baseline is next to nothing in some resamples, the ratio has no upper end to speak of.
    return Estimate(found.value, np.nan, np.nan) if found.high > _WIDEST_RATIO * max(found.value, 1) else found


def add_intervals(result: Result) -> None:
    drops = len(result.manifest["drops"])
    keys = [key for key in result.draws if has_interval(key) and result.value(key) is not None]
    result.summary["intervals"] = {key: _interval(estimate(result.draws[key], drops)) for key in keys}


def as_stored(over_baseline: Estimate) -> dict[str, Any]:
    """A ratio as a summary holds it."""
    value = None if np.isnan(over_baseline.value) else over_baseline.value
    return {"value": value, "interval": _interval(over_baseline)}


def add_statistics(result: Result, baseline: Result) -> None:
    """Give its summary `intervals`, `baseline`, `ratios`, and a note where the drops are too few."""
    summary = result.summary
    drops = len(result.manifest["drops"])
    add_intervals(result)
    ratios = {key: ratio_to(result, baseline, key) for key in summary["intervals"] if has_ratio(result, baseline, key)}
    summary["baseline"] = baseline.label
    summary["ratios"] = {key: as_stored(each) for key, each in ratios.items() if not np.isnan(each.value)}
    ues = drops * result.scenario.ues
    enough = 20 * _FEWEST_BEYOND
    warnings = [f"intervals need at least {FEWEST_DROPS} drops"] * (drops < FEWEST_DROPS)
    if ues < enough and summary["throughput_mbps"] and not result.scenario.channel_file:
        needed = -(-enough // result.scenario.ues)
        warnings.append(f"the 5th and 95th percentiles of {ues} UEs mean little: run at least {needed} drops")
    summary["notes"] = list(dict.fromkeys([*summary["notes"], *warnings]))


def has_ratio(result: Result, baseline: Result, key: str) -> bool:
    if (name := key.partition(".")[0]) in result.kpi_names:
        return name in baseline.kpi_names and not name.endswith(("_db", "_dbm"))
    is_same_truth = scoring_occasions(result) == scoring_occasions(baseline)
    return not key.startswith(_NO_RATIO if is_same_truth else _NO_RATIO + _OF_PREDICTIONS)


def _interval(each: Estimate) -> list[float] | None:
    return None if np.isnan(each.low) else [each.low, each.high]


def load_results(folder: str | os.PathLike[str]) -> Comparison:
    """Open what a run, a comparison or `nrsim paper` stored."""
    is_one = (Path(folder).expanduser() / MANIFEST).is_file()
    inner = sorted(manifest.parent for manifest in Path(folder).expanduser().glob(f"*/{MANIFEST}"))
    return Comparison(map(load_result, [folder] if is_one or not inner else inner))
