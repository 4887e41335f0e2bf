"""Plots of the UEs' throughput."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from nrsim.report.distributions import cdf, draw_cdf
from nrsim.report.layout import Entry, add_grid, label_axis, legend_beside, name_rows
from nrsim.report.plot import Plot, for_each, names_of
from nrsim.report.ratio_axis import baseline_name, ratio_limits
from nrsim.report.style import GREY, look_of
from nrsim.results.comparison import ratio_to
from nrsim.results.intervals import Estimate
from nrsim.results.result import Result
from nrsim.results.summarised import ratio
from nrsim.results.summary import PERCENTILES, scored_s
from nrsim.results.words import STATISTIC_WORDS, Quantity, quantity_of

_PERCENTILES = {f"p{percent}": percent for percent in PERCENTILES}
_STATISTICS = (*_PERCENTILES, "mean", "geomean")
# From the top of a result's row. Averages are filled, and percentiles hollow.
_MARKERS = {"geomean": "o", "mean": "s", "p5": "v", "p50": "d", "p95": "^"}


def _cdf(result: Result) -> dict[str, Any]:
    about = {"figure": result.rate_key, "averaging_s": scored_s(result.scenario)}
    return cdf(result, result.rate_key, "throughput_mbps") | about


def _name(table: pd.DataFrame) -> str:
    return " or ".join(quantity_of(key).words for key in table.figure.unique())


def _draw_cdf(table: pd.DataFrame, axes: Axes) -> None:
    seconds = " or ".join(f"{each:g}" for each in table.averaging_s.unique())
    draw_cdf(table, axes, "throughput_mbps", Quantity(f"A UE's {_name(table)} over {seconds} s", "Mbit/s"))
    axes.set_xlim(left=0)


def _paired_ratio(result: Result, baseline: Result, key: str) -> Estimate:
    """As the result's summary has it, if that is to this baseline. Otherwise it is worked out from the drops."""
    is_stored = result.summary.get("baseline") == baseline.label and key in result.summary["ratios"]
    is_same_study = all(result.manifest[each] == baseline.manifest[each] for each in ("seed", "drops"))
    return ratio(result, key) if is_stored and is_same_study else ratio_to(result, baseline, key)


def ratio_table(results: list[Result], baselines: list[Result] | None = None) -> pd.DataFrame:
    """To these baselines; or else to each result's own, if that is among them, and otherwise to the first."""
    by_label = {each.label: each for each in results}
    baselines = baselines or [by_label.get(each.summary.get("baseline", ""), results[0]) for each in results]
    rows = (
        {"result": each.label, "baseline": baseline.label, "figure": each.rate_key}
        | {"percentile": _PERCENTILES.get(statistic)}
        | dict(
            zip(("ratio", "low", "high"), _paired_ratio(each, baseline, f"{each.rate_key}.{statistic}"), strict=True)
        )
        | {"statistic": statistic}
        for each, baseline in zip(results, baselines, strict=True)
        for statistic in _STATISTICS
    )
    return pd.DataFrame(rows).astype({"percentile": "Int64"})


def _draw_ratios(table: pd.DataFrame, axes: Axes) -> None:
    """A baseline's ratios to itself are the line at 1, and need no row."""
    is_own_baseline = table.result == table.baseline
    shown = table if is_own_baseline.all() else table[~is_own_baseline]
    labels = shown.result.unique()
    places = name_rows(axes, names_of(labels))
    colours = [look_of(label).colour for label in labels]
    entries: list[Entry] = []
    for offset, (statistic, marker) in zip(np.linspace(-0.34, 0.34, len(_MARKERS)), _MARKERS.items(), strict=True):
        rows = shown[shown.statistic == statistic]
        is_hollow = statistic in _PERCENTILES
        axes.hlines(places + offset, rows.low, rows.high, colors=colours, linewidth=1)
        fill = "white" if is_hollow else colours
        axes.scatter(rows.ratio, places + offset, 20, marker=marker, facecolors=fill, edgecolors=colours, zorder=3)
        symbol = Line2D([], [], color=GREY, marker=marker, markersize=5, markerfacecolor="white" if is_hollow else GREY)
        entries.append((symbol, STATISTIC_WORDS[statistic]))
    for place in places[1::2]:
        axes.axhspan(place - 0.5, place + 0.5, color="0.96", linewidth=0, zorder=0)
    axes.set_xlim(ratio_limits(shown.ratio, shown.low, shown.high))
    axes.axvline(1, color=GREY, linewidth=1)
    add_grid(axes, "x")
    legend_beside(axes, entries)
    baseline = baseline_name(table.baseline)
    intervals = ", with 95% intervals" if table.low.notna().any() else ""
    label_axis(axes.xaxis, Quantity(f"{_name(table)} over that of {baseline}{intervals}"))


plot_throughput = Plot(for_each(_cdf), _draw_cdf)
plot_ratios = Plot(ratio_table, _draw_ratios, is_tall=True, row_in=0.5)
