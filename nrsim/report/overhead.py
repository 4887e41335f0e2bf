"""Plots of what beam management costs, and of when each UE ran which scheme."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from nrsim.report.plot import Plot, as_text, for_each, name_rows
from nrsim.results.result import Result

_LEAST_SHARE = 0.01
_UES_SHOWN = 60
_BESIDE = {"fontsize": "small", "loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}


def _bits(result: Result) -> pd.DataFrame:
    keys = ["direction", "kind"]
    by_drop = (rows.groupby(keys).bits.sum() for rows in result.by_drop("messages", *keys, "bits"))
    bits = pd.concat(by_drop).groupby(keys).sum()
    # As shares of the summary's rate, which knows how long each UE was there: a trace's passes differ in length.
    rate = sum(result.summary[f"{direction}_bits_per_ue_s"] or 0 for direction in ("ul", "dl"))
    return (bits[bits > 0] / bits.sum() * rate).rename("bits_per_ue_s").reset_index()


def _draw_bits(table: pd.DataFrame, axes: Axes) -> None:
    is_small = table.groupby("kind").bits_per_ue_s.transform("max") < _LEAST_SHARE * table.bits_per_ue_s.max()
    kind = (table.direction.str.upper() + " " + table.kind.str.replace("_", " ")).mask(is_small, "other")
    parts = table.groupby([table.result, kind], sort=False).bits_per_ue_s.sum().unstack(fill_value=0, sort=False)
    places = name_rows(axes, parts.index)
    left = np.zeros(len(parts))
    for index, (label, bits) in enumerate(parts.sort_index(axis=1).items()):
        axes.barh(places, bits, left=left, label=label, color=colormaps["tab20"](2 * index % 20 + index // 10))
        left += bits.to_numpy()
    axes.set(title="Signalling", xlabel="Bits per UE and second")
    if len(parts):
        axes.legend(**_BESIDE)


def _draw_measurements(table: pd.DataFrame, axes: Axes) -> None:
    axes.bar_label(axes.barh(name_rows(axes, table.result), table.measurements_per_ue_s, color="0.55"), fmt=" {:,.0f}")
    axes.set(title="Measurements", xlabel="Beams per UE and second")
    axes.margins(x=0.2)


def _modes(result: Result) -> pd.DataFrame:
    """Of the first drop. Where its UEs are many, those that switched come first."""
    modes = next(result.by_drop("modes", "ue", "scheme", "start_s", "end_s"))
    shown = modes.groupby("ue").scheme.nunique().sort_values(ascending=False, kind="stable").index[:_UES_SHOWN]
    return modes[modes.ue.isin(shown)]


def _draw_modes(table: pd.DataFrame, axes: Axes) -> None:
    row = table.groupby(["result", "ue"], sort=False).ngroup()
    for scheme, modes in table.groupby("scheme", sort=False):
        axes.barh(row[modes.index], modes.end_s - modes.start_s, 0.85, modes.start_s, label=as_text(scheme))
    ticks = table.ue.groupby(row).first().iloc[:: 1 + row.nunique() // 15]
    axes.set_yticks(ticks.index, ticks)
    axes.set(
        title="Schemes in the first drop", xlabel="Time (s)", ylabel="UE", ylim=(max(row.nunique(), 1) - 0.4, -0.6)
    )
    if len(table):
        axes.legend(**_BESIDE)


plot_signalling = Plot(for_each(_bits), _draw_bits, is_tall=True)
plot_measurements = Plot(
    for_each(lambda each: {"measurements_per_ue_s": [each.summary["measurements_per_ue_s"]]}), _draw_measurements, True
)
plot_modes = Plot(for_each(_modes), _draw_modes, is_single=True)
