"""A plot is a table made from results, and a way to draw that table. So each figure also has its CSV."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from nrsim.errors import NrsimError
from nrsim.report.labels import told_apart
from nrsim.results.result import Result

_STYLES = ("-", "--", ":", "-.")
MOST_IN_A_LEGEND = 14


@dataclass(frozen=True)
class Plot:
    """Call it with one result or several, and optionally axes. It returns the axes."""

    rows: Callable[[list[Result]], pd.DataFrame]
    draw: Callable[[pd.DataFrame, Axes], None]
    is_tall: bool = False  # it has a row for each result
    is_single: bool = False  # several results would hide each other

    def __call__(self, results: Result | Iterable[Result], axes: Axes | None = None) -> Axes:
        table = self.table(results)
        axes = axes or new_axes(self.size_in(table.result.nunique()))
        self.draw(table, axes)
        return axes

    def table(self, results: Result | Iterable[Result]) -> pd.DataFrame:
        shown = told_apart(results)
        if not shown or (self.is_single and len(shown) > 1):
            takes = "one result, such as results[0]" if self.is_single else "at least one result"
            raise NrsimError(f"This plot takes {takes}, but got {len(shown)}.")
        return self.rows(shown)

    def size_in(self, results: int) -> tuple[float, float]:
        return 7.5, min(max(3, 1.6 + 0.33 * results), 60) if self.is_tall else 4.4


def new_axes(size_in: tuple[float, float]) -> Axes:
    """Through pyplot, so that a notebook shows them."""
    from matplotlib import pyplot

    return pyplot.figure(figsize=size_in, layout="constrained").add_subplot()


def for_each(rows: Callable[[Result], dict[str, Any] | pd.DataFrame]) -> Callable[[list[Result]], pd.DataFrame]:
    """A table of each result's rows, after a column `result`."""

    def table(results: list[Result]) -> pd.DataFrame:
        joined = pd.concat([pd.DataFrame(rows(each)).assign(result=each.label) for each in results], ignore_index=True)
        return joined[["result", *joined.columns.drop("result")]]

    return table


def as_text(label: str) -> str:
    """A name that a user chose stays text: `$` would start a formula, and a leading `_` would hide it."""
    return "\N{ZERO WIDTH SPACE}" * label.startswith("_") + label.replace("$", r"\$")


def draw_lines(table: pd.DataFrame, axes: Axes, x: str, y: str, **style: Any) -> None:
    groups = table.groupby("result", sort=False)
    for index, (label, rows) in enumerate(groups):
        line = _STYLES[index // 10 % len(_STYLES)]
        axes.plot(rows[x], rows[y], linestyle=line, color=f"C{index}", label=as_text(label), **style)
    axes.grid(alpha=0.3)
    if 0 < len(groups) <= MOST_IN_A_LEGEND:
        axes.legend(loc="lower right", fontsize="small")


def name_rows(axes: Axes, labels: Iterable[str]) -> np.ndarray:
    """One row for each label, from the top. Returns their places."""
    names = list(map(as_text, labels))
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(max(len(names), 1) - 0.4, -0.6)
    return np.arange(len(names))
