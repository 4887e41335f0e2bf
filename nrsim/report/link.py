"""Plots of the link: SINR over all UEs, and one UE's KPIs over time."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nrsim.errors import NrsimError
from nrsim.report.distributions import cdf, draw_cdf
from nrsim.report.layout import PaperFigure, add_grid, label_axis, legend_below, wrapped
from nrsim.report.plot import Plot, for_each
from nrsim.report.signalling import rows_of_ue
from nrsim.report.style import GREY, looks_of
from nrsim.results.result import Result
from nrsim.results.summary import scored_s
from nrsim.results.words import Quantity, figure_quantity, name_of

_OVER_TIME = ("throughput_mbps", "sinr_db", "mcs", "rank", "bler", "resource_utilisation", "latency_ms")
_PANEL_IN = 1.15


def _sinr_table(results: list[Result]) -> pd.DataFrame:
    if not (stored := [each for each in results if "sinr_db" in each.summary]):
        raise NrsimError("These results were stored without SINR. Run them again.")
    return for_each(lambda each: cdf(each, "sinr_db", "sinr_db"))(stored)


def _draw_sinr(table: pd.DataFrame, axes: Axes) -> None:
    draw_cdf(table, axes, "sinr_db", Quantity("A UE's SINR", "dB"))


plot_sinr = Plot(_sinr_table, _draw_sinr)


def plot_link(result: Result, ue: int, drop: int | None = None) -> Figure:
    """One UE's throughput, SINR, MCS, rank, BLER, utilisation and latency over time, by default in the first drop.

    The run needs `output.link_period_ms`. A line has a gap for a period in which the UE was sent nothing.
    """
    rows = rows_of_ue(result, "link_quality", ue, drop)
    if rows.empty:
        raise NrsimError("The result has no rows of `link_quality` to draw. Run it with link.enabled.")
    columns = [column for column in _OVER_TIME if rows[column].notna().any()]
    edges_s = np.append(rows.time_s, rows.time_s.iloc[0] + scored_s(result.scenario))
    changes_s = rows.time_s[rows.cell.diff().fillna(0) != 0]
    [look] = looks_of([result])

    figure = PaperFigure(figsize=(7.5, 0.9 + _PANEL_IN * len(columns)), layout="constrained")
    panels = figure.subplots(len(columns), sharex=True, squeeze=False)[:, 0]
    for axes, column in zip(panels, columns, strict=True):
        axes.stairs(rows[column], edges_s, baseline=None, color=look.colour, linewidth=1.3)
        for time_s in changes_s:
            axes.axvline(time_s, color=GREY, linestyle="dotted", label="In a new cell")
        quantity = figure_quantity(column)
        label_axis(axes.yaxis, quantity)
        axes.set_ylabel(wrapped(quantity.title, 15))
        add_grid(axes)
    panels[-1].set(xlabel="Time (s)", xlim=(edges_s[0], edges_s[-1]))
    figure.suptitle(wrapped(f"UE {ue} under {name_of(result)}", 70))
    figure.align_ylabels()
    if len(changes_s):
        legend_below(figure)
    return figure
