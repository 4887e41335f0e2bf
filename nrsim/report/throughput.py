"""Plots of the UEs' throughput."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from nrsim.report.plot import Plot, draw_lines, for_each, name_rows
from nrsim.results.comparison import ratio_to
from nrsim.results.result import Result
from nrsim.results.summary import PERCENTILES, scored_s

_SHARES = np.arange(201) / 200
_NAMES = {"throughput_mbps": "throughput", "perceived_mbps": "perceived throughput"}


def _cdf(result: Result) -> dict[str, Any]:
    values = result.column("ues", result.rate_key)
    about = {"figure": result.rate_key, "averaging_s": scored_s(result.scenario)}
    quantiles = np.nan * _SHARES if np.isnan(values).all() else np.nanquantile(values, _SHARES)
    return {"throughput_mbps": quantiles, "share": _SHARES} | about


def _name(table: pd.DataFrame) -> str:
    return " or ".join(_NAMES[key] for key in table.figure.unique())


def _draw_cdf(table: pd.DataFrame, axes: Axes) -> None:
    draw_lines(table, axes, "throughput_mbps", "share")
    seconds = " or ".join(f"{each:g}" for each in table.averaging_s.unique())
    axes.set(title=_name(table).capitalize(), xlabel=f"A UE's {_name(table)} over {seconds} s (Mbit/s)")
    axes.set(ylabel="Share of UEs", ylim=(0, 1.02))
    axes.set_xlim(left=0)


def ratio_table(results: list[Result], baselines: list[Result] | None = None) -> pd.DataFrame:
    """To these baselines; or else to each result's own, if that is among them, and otherwise to the first."""
    by_label = {each.label: each for each in results}
    baselines = baselines or [by_label.get(each.summary.get("baseline", ""), results[0]) for each in results]
    rows = (
        {"result": each.label, "baseline": baseline.label, "figure": each.rate_key, "percentile": percent}
        | dict(zip(("ratio", "low", "high"), ratio_to(each, baseline, f"{each.rate_key}.p{percent}"), strict=True))
        for each, baseline in zip(results, baselines, strict=True)
        for percent in PERCENTILES
    )
    return pd.DataFrame(rows)


def _draw_ratios(table: pd.DataFrame, axes: Axes) -> None:
    for offset, (percent, rows) in zip((-0.25, 0, 0.25), table.groupby("percentile"), strict=True):
        places = name_rows(axes, rows.result) + offset
        [points] = axes.plot(rows.ratio, places, "o", markersize=4, label=f"{percent}th percentile")
        axes.hlines(places, rows.low, rows.high, color=points.get_color())
    axes.axvline(1, color="0.5", linewidth=1)
    axes.grid(axis="x", alpha=0.3)
    axes.legend(fontsize="small", loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    only = table.baseline.iloc[0] if table.baseline.nunique() == 1 else "the baseline"
    axes.set_xlabel(f"{_name(table).capitalize()} over that of {only}, with 95% intervals", parse_math=False)


plot_throughput = Plot(for_each(_cdf), _draw_cdf)
plot_ratios = Plot(ratio_table, _draw_ratios, is_tall=True)
