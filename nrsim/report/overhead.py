"""Plots of what beam management costs, and of when each UE ran which scheme."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from nrsim.report.layout import Entry, add_grid, label_axis, legend_beside, name_rows
from nrsim.report.plot import Plot, for_each, names_of
from nrsim.report.style import kind_fills, look_of, scheme_fills
from nrsim.results.result import Result
from nrsim.results.words import Quantity, figure_quantity, words_of

_LEAST_SHARE = 0.01
_UES_SHOWN = 60
_OTHER = "other"
_OTHER_FILL: dict[str, Any] = {"facecolor": "0.8", "linewidth": 0}


def _bits(result: Result) -> pd.DataFrame:
    keys = ["direction", "kind"]
    by_drop = (rows.groupby(keys).bits.sum() for rows in result.by_drop("messages", *keys, "bits"))
    bits = pd.concat(by_drop).groupby(keys).sum()
    # As shares of the summary's rate, which knows how long each UE was there: a trace's passes differ in length.
    rate = sum(result.summary[f"{direction}_bits_per_ue_s"] or 0 for direction in ("ul", "dl"))
    if len(bits) and not bits.any():
        return pd.DataFrame({"direction": ["ul"], "kind": ["none"], "bits_per_ue_s": [0.0]})  # so that it has a row
    return (bits[bits > 0] / bits.sum() * rate).rename("bits_per_ue_s").reset_index()


def _draw_bits(table: pd.DataFrame, axes: Axes) -> None:
    is_small = table.groupby("kind").bits_per_ue_s.transform("max") < _LEAST_SHARE * table.bits_per_ue_s.max()
    kind = (table.direction.str.upper() + " " + table.kind.map(words_of).astype(str)).mask(is_small, _OTHER)
    parts = table.groupby([table.result, kind], sort=False).bits_per_ue_s.sum().unstack(fill_value=0, sort=False)
    places = name_rows(axes, names_of(parts.index))
    totals = parts.sum().sort_values(ascending=False)
    fills = kind_fills(name for name, total in totals.items() if total and name != _OTHER)
    if totals.get(_OTHER):
        fills[_OTHER] = _OTHER_FILL
    left = np.zeros(len(parts))
    for name, fill in fills.items():
        bits = parts[name].to_numpy()
        _add_bars(axes, places, left, left + bits, fill)
        left = left + bits
    label_axis(axes.xaxis, Quantity("Signalling bits", "per UE and s"))
    axes.set_xlim(0, 1.04 * left.max(initial=1))
    add_grid(axes, "x")
    legend_beside(axes, _entries(fills))


def _add_bars(axes: Axes, places: Any, starts: Any, ends: Any, fill: dict[str, Any]) -> None:
    """As one collection, which is drawn many times faster than the rectangles of `barh`."""
    x = np.transpose([starts, ends, ends, starts])
    y = np.asarray(places)[:, None] + [-0.4, -0.4, 0.4, 0.4]
    axes.add_collection(PolyCollection(list(np.stack([x, y], axis=-1)), **fill))


def _entries(fills: dict[str, dict[str, Any]]) -> list[Entry]:
    return [(Patch(**fill), name) for name, fill in fills.items()]


def _draw_measurements(table: pd.DataFrame, axes: Axes) -> None:
    colours = [look_of(label).colour for label in table.result]
    bars = axes.barh(name_rows(axes, names_of(table.result)), table.measurements_per_ue_s.astype(float), color=colours)
    axes.bar_label(bars, fmt="{:,.0f}", padding=3, size="small")
    label_axis(axes.xaxis, figure_quantity("measurements_per_ue_s"))
    axes.margins(x=0.2)
    add_grid(axes, "x")


def _modes(result: Result) -> pd.DataFrame:
    """Of the first drop. Where its UEs are many, those that switched come first."""
    modes = next(result.by_drop("modes", "ue", "scheme", "start_s", "end_s"))
    shown = modes.groupby("ue").scheme.nunique().sort_values(ascending=False, kind="stable").index[:_UES_SHOWN]
    return modes[modes.ue.isin(shown)]


def _draw_modes(table: pd.DataFrame, axes: Axes) -> None:
    row = table.groupby(["result", "ue"], sort=False).ngroup()
    fills = scheme_fills(table.scheme.unique())
    for scheme, modes in table.groupby("scheme", sort=False):
        _add_bars(axes, row[modes.index], modes.start_s, modes.end_s, fills[scheme])
    ticks = table.ue.groupby(row).first().iloc[:: 1 + row.nunique() // 15]
    axes.set_yticks(ticks.index, ticks)
    axes.set(xlabel="Time (s)", ylabel="UE", ylim=(max(row.nunique(), 1) - 0.5, -0.5))
    axes.margins(x=0)
    legend_beside(axes, _entries(fills))


plot_signalling = Plot(for_each(_bits), _draw_bits, is_tall=True)
plot_measurements = Plot(
    for_each(lambda each: {"measurements_per_ue_s": [each.summary["measurements_per_ue_s"]]}), _draw_measurements, True
)
plot_modes = Plot(for_each(_modes), _draw_modes, is_single=True)
