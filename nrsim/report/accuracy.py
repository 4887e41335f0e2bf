"""Plots of how well beams were predicted (TR 38.843 6.3.1)."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from nrsim.report.layout import label_axis
from nrsim.report.plot import Plot, draw_lines, for_each
from nrsim.results.result import Result
from nrsim.results.words import PERCENT, Quantity

_KS = np.arange(1, 11)
_GAPS_DB = np.arange(201) / 20


def _shares(result: Result, column: str, limits: np.ndarray) -> np.ndarray:
    at_most, samples = result.counts_up_to("beams", column, limits)
    return at_most.sum(axis=0) / (samples.sum() or np.nan)


def _draw_top_k(table: pd.DataFrame, axes: Axes) -> None:
    draw_lines(table, axes, "k", "accuracy", mark_each_point=True)
    axes.set(xlabel="Number of predicted beams, K", xticks=_KS)
    label_axis(axes.yaxis, Quantity("Top-K/1 accuracy", PERCENT))


def _draw_gap(table: pd.DataFrame, axes: Axes) -> None:
    draw_lines(table, axes, "gap_db", "share")
    axes.set(xlabel="RSRP gap to the best beam (dB)", xlim=(-0.1, 6), ylim=(0, 1.02))
    label_axis(axes.yaxis, Quantity("Share of predictions", PERCENT))


def _top_k(result: Result) -> dict[str, np.ndarray]:
    """A missing prediction ranks after all of Set A, and is a hit for no K."""
    return {"k": _KS, "accuracy": _shares(result, "genie_rank", np.minimum(_KS, result.scenario.gnb.set_a))}


plot_top_k = Plot(for_each(_top_k), _draw_top_k)
plot_gap = Plot(for_each(lambda each: {"gap_db": _GAPS_DB, "share": _shares(each, "gap_db", _GAPS_DB)}), _draw_gap)
