"""Throughput against what it costs, with the front of legacy and of each model."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from nrsim.errors import NrsimError, suggest
from nrsim.report.labels import told_apart
from nrsim.report.layout import AXES_IN, Entry, add_grid, bare_figure, grow_around, label_axis, legend_beside
from nrsim.report.page import Panel, Section
from nrsim.report.plot import Plot
from nrsim.report.style import BLACK, GREY, looks_for, own_palette, scheme_fills
from nrsim.results.overview import OVERHEADS
from nrsim.results.result import Result
from nrsim.results.summarised import ratio
from nrsim.results.verdict import merit_key, merit_name
from nrsim.results.words import figure_quantity, name_of, settings_of, tuned_settings

_LEGACY_FRONT = "front of legacy"
_LEAST_SPAN = 0.04  # of the ratios that are shown below 1
_ACROSS_IN = 0.25


def is_benchmark(results: Sequence[Result]) -> bool:
    return all("role" in each.summary for each in results)


def front_plot(cost: str = OVERHEADS[0]) -> Plot:
    """The plot of a benchmark's results against one of `OVERHEADS`."""
    if cost not in OVERHEADS:
        raise NrsimError(f"There is no cost '{cost}'. {suggest(str(cost), OVERHEADS)}")
    return Plot(partial(_rows, cost), partial(_draw, cost))


def fronts_section(results: Sequence[Result]) -> Section:
    panels = [
        Panel.of(f"front-{cost}", f"Against {figure_quantity(cost).title}", front_plot(cost), results)
        for cost in OVERHEADS
    ]
    text = (
        "Each mark is a run on the reported drops, with its 95% interval. A front joins those that none cheaper beats."
    )
    return Section("Gain against cost", text, figures=panels)


def tuned_section(results: Sequence[Result]) -> Section:
    rows = [(name_of(each), tuned_settings(each)) for each in results if each.summary["settings"]]
    return Section("Tuned settings", table=pd.DataFrame(rows, columns=["", "As `--set` takes them"]))


def fronts_figure(results: Sequence[Result]) -> Figure:
    """`benchmark.png`: the plots for all the costs, side by side."""
    shown = told_apart(results)
    figure = bare_figure((1, 1))  # so that places in it are in inches
    width_in, height_in = 0.8 * AXES_IN[0], 1.15 * AXES_IN[1]
    with own_palette(shown):
        for column, cost in enumerate(OVERHEADS):
            axes = figure.add_axes((column * (width_in + _ACROSS_IN), 0, width_in, height_in))
            _draw(cost, _rows(cost, shown), axes)
            if column:
                axes.set_ylabel("")
                axes.tick_params(labelleft=False)
            if cost != OVERHEADS[-1] and (legend := axes.get_legend()):
                legend.remove()
    grow_around(figure)
    return figure


def _rows(cost: str, results: Sequence[Result]) -> pd.DataFrame:
    if not is_benchmark(results):
        raise NrsimError("The fronts are drawn for the results of a benchmark. For others, use plot_sweep.")
    table = pd.DataFrame(
        {
            "result": each.label,
            "role": each.summary["role"],
            "predictor": each.summary["predictor"],
            "reports_events": settings_of(each).get("signalling.reports") == "event",
            "merit": merit_name(each),
            cost: each.summary[cost],
            **dict(zip(("ratio", "low", "high"), ratio(each, merit_key(each)), strict=True)),
        }
        for each in results
    )
    table["front"] = table.predictor.mask(table.role == "legacy", _LEGACY_FRONT)
    cheapest_first = table.sort_values([cost, "ratio"], ascending=[True, False])
    table["on_front"] = cheapest_first.ratio == cheapest_first.groupby("front").ratio.cummax()
    return table


def _draw(cost: str, table: pd.DataFrame, axes: Axes) -> None:
    runs = table[table.role != "genie"]
    lowest = _lowest_shown(table)
    predictors = runs.predictor.unique()
    looks = dict(zip(predictors, looks_for([(name, {}) for name in predictors]), strict=True))
    colours = {name: fill["facecolor"] for name, fill in scheme_fills(predictors).items()}
    entries: list[Entry] = []
    for bound in table[table.role == "genie"].itertuples():
        axes.axhspan(bound.low, bound.high, color=BLACK, alpha=0.1, linewidth=0)
        entries.append((axes.axhline(bound.ratio, color=BLACK, linewidth=1.2), "genie, the bound"))
    axes.axhline(1, color=GREY, linewidth=0.8)
    for front, rows in runs[runs.on_front].sort_values(cost).groupby("front", sort=False):
        style = {"color": GREY, "linestyle": "--"} if front == _LEGACY_FRONT else {"color": colours[front]}
        [line] = axes.plot(rows[cost], rows.ratio, linewidth=1.2, **style)
        entries += [(line, front)] * (front == _LEGACY_FRONT)
    for (role, predictor, reports_events), rows in runs.groupby(["role", "predictor", "reports_events"]):
        look = looks[predictor]
        mark = {
            "color": colours[predictor],
            "marker": look.marker,
            "markersize": 6,
            "markerfacecolor": colours[predictor],
        }
        mark |= {"markerfacecolor": "white"} if reports_events else {}
        axes.vlines(rows[cost], rows.low, rows.high, color=colours[predictor], linewidth=1)
        axes.plot(rows[cost], rows.ratio, linestyle="", **mark)
        name = predictor + ", event reports" * reports_events
        if (below := rows[rows.ratio < lowest]).size:
            axes.plot(below[cost], np.full(len(below), lowest), linestyle="", clip_on=False, **mark)
            name += f" (on the axis: {' and '.join(format(each, '.2f') for each in below.ratio)})"
        entries.append((Line2D([], [], linestyle="-" if role == "model" else "", **mark), name))
    highest = np.nanmax([1, *table.ratio, *table.high])
    axes.set_ylim(lowest, highest + 0.05 * (highest - lowest))
    axes.set_xlim(0, 1.08 * max(runs[cost].max(), 1))
    label_axis(axes.xaxis, figure_quantity(cost))
    label_axis(axes.yaxis, f"{table.merit.iloc[0][0].upper()}{table.merit.iloc[0][1:]} over the best legacy's")
    add_grid(axes)
    legend_beside(axes, entries)


def _lowest_shown(table: pd.DataFrame) -> float:
    """A scheme that is far behind is marked on the axis, or the differences that matter could not be seen."""
    span = max(np.nanmax([1, *table.ratio]) - 1, _LEAST_SPAN)
    near = table[table.ratio >= 1 - span] if (table.query("role == 'model'").ratio >= 1 - span).any() else table
    lowest = np.nanmin([1, *near.ratio, *near.low.clip(lower=near.ratio - span)])
    return float(lowest - 0.1 * span)
