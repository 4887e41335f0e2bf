"""CDFs over UEs of a column of the `ues` table."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from nrsim.report.layout import label_axis
from nrsim.report.plot import draw_lines
from nrsim.results.result import Result
from nrsim.results.words import PERCENT, Quantity

_SHARES = np.arange(201) / 200


def cdf(result: Result, column: str, heading: str) -> dict[str, Any]:
    """The quantiles of the column under `heading`, and their `share`. They are NaN if no UE has a value."""
    values = result.column("ues", column)
    quantiles = np.nan * _SHARES if np.isnan(values).all() else np.nanquantile(values, _SHARES)
    return {heading: quantiles, "share": _SHARES}


def draw_cdf(table: pd.DataFrame, axes: Axes, heading: str, quantity: Quantity) -> None:
    draw_lines(table, axes, heading, "share")
    label_axis(axes.xaxis, quantity)
    label_axis(axes.yaxis, Quantity("Share of UEs", PERCENT))
    axes.set_ylim(0, 1.02)
