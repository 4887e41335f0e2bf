"""Any figure of the summary against a setting that was varied, with a line for each predictor."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter, NullLocator
from matplotlib.transforms import Transform, offset_copy

from nrsim.report.labels import told_apart
from nrsim.report.layout import add_grid, as_text, figure_of, label_axis, legend_beside, look_entries, wrapped
from nrsim.report.plot import Plot
from nrsim.report.ratio_axis import baseline_name, ratio_limits
from nrsim.report.style import GREY, Look, look_of, looks_for
from nrsim.report.sweep_table import Line, checked_figure, checked_setting, is_number, lines_of, sweep_table
from nrsim.results.result import Result
from nrsim.results.words import Quantity, figure_quantity, quantity_of, value_text

_LEAST_TICK_GAP = 0.09  # as a share of the axis
_LEAST_LOG_RANGE = 8
_DODGE_PT = 3  # between the lines' points at one value, so that their intervals do not hide each other
_WIDEST_DODGE_PT = 16
_CATEGORY_DODGES = 2.5  # categories leave more room, and points that are moved cannot be misread
_TICK_CHARACTERS = 52  # that fit side by side along the axis


class SweepPlot:
    """A figure of the summary against a setting, with 95% intervals. It returns the axes.

    There is a line for each predictor and each combination of the other settings that were varied.

    Args:
        results: of a comparison with `vary`, or separate runs that differ in a setting.
        figure: a key such as `top1`, `throughput_mbps.p5` or `energy_mj.mean`. By default it is the geometric mean of
            throughput or, where there is none, `served_within_1db`.
        setting: a key such as `ue.speed_kmph` or `predictor.k`. By default it is the number that takes most values.
        ratio: whether to draw the ratio to the baseline instead.
    """

    def __call__(
        self,
        results: Iterable[Result],
        figure: str | None = None,
        setting: str | None = None,
        *,
        ratio: bool = False,
        axes: Axes | None = None,
    ) -> Axes:
        shown = told_apart(results)
        return sweep_plot(shown, figure, setting, ratio)(shown, axes)

    def table(
        self, results: Iterable[Result], figure: str | None = None, setting: str | None = None, *, ratio: bool = False
    ) -> pd.DataFrame:
        """The data that it draws, with a row for each result that has the figure."""
        shown = told_apart(results)
        return sweep_plot(shown, figure, setting, ratio).table(shown)


plot_sweep = SweepPlot()


def sweep_plot(results: Sequence[Result], figure: str | None, setting: str | None, ratio: bool = False) -> Plot:
    """The plot of one sweep of these results, which must have different labels."""
    setting = checked_setting(results, setting)
    figure = checked_figure(results, figure)
    rows = partial(sweep_table, figure=figure, setting=setting, as_ratio=ratio)
    return Plot(rows, partial(_draw, figure, setting, lines_of(results, setting)))


def _draw(figure: str, setting: str, lines: Sequence[Line], table: pd.DataFrame, axes: Axes) -> None:
    looks_for(lines)
    is_numeric = all(map(is_number, table[setting]))
    if is_numeric:
        places = table[setting].to_numpy(float)
        _numeric_axis(axes, np.unique(places), quantity_of(setting))
    else:
        places = _categorical_axis(axes, table, setting)
    looks = [look_of(line) for line in table.line.unique()]
    # Nothing lies between categories. They are joined only if the line's style is needed to tell settings apart.
    is_joined = is_numeric or len({look.settings for look in looks}) > 1
    has_intervals = table.low.notna().any()
    step_pt = min(_DODGE_PT, _WIDEST_DODGE_PT / len(looks)) * (has_intervals if is_numeric else _CATEGORY_DODGES)
    for index, (_, rows) in enumerate(table.assign(place=places).groupby("line", sort=False)):
        aside = offset_copy(axes.transData, figure_of(axes), step_pt * (index - (len(looks) - 1) / 2), units="points")
        _draw_line(axes, rows.sort_values("place"), looks[index], is_joined, aside)
    axes.autoscale_view()
    quantity = figure_quantity(figure)
    if "baseline" in table:
        axes.axhline(1, color=GREY, linewidth=0.8, zorder=1)
        axes.set_ylim(ratio_limits(table.value, table.low, table.high))
        name = quantity.title if quantity.unit.startswith("per ") else quantity.name
        quantity = Quantity(f"{name}, over that of {baseline_name(table.baseline)}")
    label_axis(axes.yaxis, quantity)
    add_grid(axes)
    legend_beside(axes, look_entries(looks))


def _draw_line(axes: Axes, points: pd.DataFrame, look: Look, is_joined: bool, aside: Transform) -> None:
    """`aside` moves it on the page, and leaves its data as they are."""
    style = look.line if is_joined else look.line | {"linestyle": "none"}
    axes.plot(points.place, points.value, label=as_text(look.name), linewidth=1.3, transform=aside, **style)
    bars = points[points.high > points.low]
    axes.vlines(bars.place, bars.low, bars.high, color=look.colour, linewidth=0.9, alpha=0.7, transform=aside)
    for column in ("value", "low", "high"):
        axes.update_datalim(points[["place", column]].to_numpy(float))


def _numeric_axis(axes: Axes, values: np.ndarray, quantity: Quantity) -> None:
    """It is logarithmic if that spreads the values more evenly. They are its ticks, if they are far enough apart."""
    least_gap = _least_gap(values)
    is_wide = values[0] > 0 and values[-1] >= _LEAST_LOG_RANGE * values[0]
    if is_wide and (log_gap := _least_gap(np.log(values))) > least_gap:
        axes.set_xscale("log")
        axes.xaxis.set_minor_formatter(NullFormatter())
        least_gap = log_gap
    label_axis(axes.xaxis, quantity)
    if least_gap >= _LEAST_TICK_GAP:
        axes.set_xticks(values)
        axes.xaxis.set_minor_locator(NullLocator())


def _least_gap(rising: np.ndarray) -> float:
    return float(np.diff(rising).min() / np.ptp(rising)) if len(rising) > 1 else 1


def _categorical_axis(axes: Axes, table: pd.DataFrame, setting: str) -> np.ndarray:
    """Returns each row's place."""
    category, names = pd.factorize(pd.Series([value_text(value) for value in table[setting]]))
    room = max(1, _TICK_CHARACTERS // len(names))
    if max(len(word) for name in names for word in [*name.split(), ""]) < room:
        axes.set_xticks(range(len(names)), [wrapped(name, room) for name in names])
    else:
        axes.set_xticks(range(len(names)), map(wrapped, names), rotation=35, ha="right", rotation_mode="anchor")
    axes.set_xlim(-0.5, len(names) - 0.5)
    label_axis(axes.xaxis, quantity_of(setting).title)
    return category
