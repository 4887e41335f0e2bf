"""A plot is a table made from results, and a way to draw that table. So each figure also has its CSV."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from nrsim.errors import NrsimError
from nrsim.report.labels import told_apart
from nrsim.report.layout import AXES_IN, Size, add_grid, bare_axes, finish_for_user, legend_beside, look_entries
from nrsim.report.layout import as_text as as_text
from nrsim.report.style import look_of, looks_of
from nrsim.results.result import Result

_MOST_HEIGHT_IN = 60
_MARKER_SPACING = 0.2  # along a curve, as a share of the axes' diagonal


@dataclass(frozen=True)
class Plot:
    """Call it with one result or several, and optionally axes. It returns the axes."""

    rows: Callable[[list[Result]], pd.DataFrame]
    draw: Callable[[pd.DataFrame, Axes], None]
    is_tall: bool = False  # it has a row for each result
    is_single: bool = False  # several results would hide each other
    row_in: float = 0.3  # the height of such a row

    def __call__(self, results: Result | Iterable[Result], axes: Axes | None = None) -> Axes:
        shown = told_apart(results)
        table = self.table(shown)
        looks_of(shown)
        target = axes or bare_axes(self.size_in(table.result.nunique()), through_pyplot=True)
        self.draw(table, target)
        finish_for_user(target, is_own=axes is None)
        return target

    def table(self, results: Result | Iterable[Result]) -> pd.DataFrame:
        """The data that it draws."""
        shown = told_apart(results)
        if not shown or (self.is_single and len(shown) > 1):
            takes = "one result, such as results[0]" if self.is_single else "at least one result"
            raise NrsimError(f"This plot takes {takes}, but got {len(shown)}.")
        return self.rows(shown)

    def size_in(self, results: int) -> Size:
        """Of its axes, without labels and legend."""
        width_in, height_in = AXES_IN
        return width_in, min(max(1.2, self.row_in * results), _MOST_HEIGHT_IN) if self.is_tall else height_in


def for_each(rows: Callable[[Result], dict[str, Any] | pd.DataFrame]) -> Callable[[list[Result]], pd.DataFrame]:
    """A table of each result's rows, after a column `result`."""

    def table(results: list[Result]) -> pd.DataFrame:
        joined = pd.concat([pd.DataFrame(rows(each)).assign(result=each.label) for each in results], ignore_index=True)
        return joined[["result", *joined.columns.drop("result")]]

    return table


def names_of(labels: Iterable[str]) -> list[str]:
    """The entries of a column `result`, in words."""
    return [look_of(label).name for label in labels]


def with_rows(results: Iterable[Result], table: str) -> list[Result]:
    """Those that have rows in this table. A result that kept only its summary has no beams, messages or modes."""
    return [each for each in results if any(len(rows) for rows in each.by_drop(table, "ue"))]


def draw_lines(table: pd.DataFrame, axes: Axes, x: str, y: str, mark_each_point: bool = False) -> None:
    """A line for each result, in its look, and their legend."""
    groups = table.groupby("result", sort=False)
    for index, (label, rows) in enumerate(groups):
        look = look_of(label)
        # Staggered, so that the markers of curves that coincide can all be seen.
        spacing = (_MARKER_SPACING * (index + 0.5) / len(groups), _MARKER_SPACING)
        is_spaced = not mark_each_point and np.isfinite(rows[[x, y]].to_numpy(float)).all() and len(rows) > 1
        markevery = spacing if is_spaced else None
        axes.plot(rows[x], rows[y], label=as_text(look.name), markevery=markevery, linewidth=1.3, **look.line)
    add_grid(axes)
    legend_beside(axes, look_entries([look_of(label) for label in table.result.unique()]))
