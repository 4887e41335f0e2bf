"""The plot of a figure that a user's KPI gave for each UE."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from nrsim.errors import NrsimError, suggest
from nrsim.report.distributions import cdf, draw_cdf
from nrsim.report.plot import Plot, for_each
from nrsim.results.result import Result
from nrsim.results.words import figure_quantity


def with_values(results: Iterable[Result], name: str) -> list[Result]:
    """Those in which some UE has a value for this figure."""
    return [each for each in results if name in each.kpi_names and each.summary[name]]


def kpi_plot(name: str) -> Plot:
    """The plot of the CDF over UEs of one of your own figures. It leaves out results without that figure."""
    return Plot(partial(_table, name), partial(_draw, name))


def _table(name: str, results: list[Result]) -> pd.DataFrame:
    def rows(result: Result) -> dict[str, Any]:
        return {"figure": name} | cdf(result, name, "value")

    if not (shown := with_values(results, name)):
        known = {known for each in results for known in each.kpi_names if each.summary[known]}
        remedy = suggest(str(name), known) if known else "Run with kpis=[...]."
        raise NrsimError(f"No KPI gave these results a value for '{name}'. {remedy}")
    return for_each(rows)(shown)


def _draw(name: str, table: pd.DataFrame, axes: Axes) -> None:
    draw_cdf(table, axes, "value", figure_quantity(name))
