"""Sizes, text and legends. The axes have a fixed size and the figure grows around them, so nothing is cut off."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, PercentFormatter
from matplotlib.transforms import Bbox

from nrsim.report.images import DPI
from nrsim.report.style import GREY, Look, looks_for, paler
from nrsim.results.words import PERCENT, Quantity

type Size = tuple[float, float]
type Entry = tuple[Artist, str]  # of a legend

AXES_IN = (4.4, 3.0)
_MARGIN_IN = 0.08
_NAME_CHARACTERS = 48
_LABEL_CHARACTERS = {"x": 56, "y": 38}
_MOST_NAMED_SINGLY = 6
_LEGEND_ROWS = 16
_LEAST_WIDTH_SHARE = 0.3


class PaperFigure(Figure):
    """It embeds TrueType fonts, whatever `rcParams` say. Publishers refuse matplotlib's usual Type 3."""

    def savefig(self, *args: Any, **keywords: Any) -> None:
        with rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(*args, **keywords)


def as_text(label: str) -> str:
    """A name that a user chose stays text: `$` would start a formula, and a leading `_` would hide it."""
    return "\N{ZERO WIDTH SPACE}" * label.startswith("_") + label.replace("$", r"\$")


def wrapped(text: str, characters: int = _NAME_CHARACTERS) -> str:
    """As text, in lines that break between words."""
    return as_text(textwrap.fill(text, characters, break_long_words=False, break_on_hyphens=False))


def label_axis(axis: Axis, label: str | Quantity) -> None:
    """A quantity also decides how its ticks are written: a share in percent, and thousands with commas."""
    if isinstance(label, Quantity):
        if label.unit == PERCENT:
            axis.set_major_formatter(PercentFormatter(1, symbol=""))
        else:
            axis.set_major_formatter(FuncFormatter(_tick_text))
        label = label.title
    axis.set_label_text(wrapped(label, _LABEL_CHARACTERS[axis.axis_name]))  # type: ignore[attr-defined]


def add_grid(axes: Axes, axis: Any = "both") -> None:
    axes.grid(axis=axis, color="0.9", linewidth=0.7)
    axes.set_axisbelow(True)


def name_rows(axes: Axes, names: Iterable[str]) -> np.ndarray:
    """One row for each name, from the top. Returns their places."""
    texts = list(map(wrapped, names))
    axes.set_yticks(range(len(texts)), texts, size="small")
    axes.set_ylim(max(len(texts), 1) - 0.5, -0.5)
    return np.arange(len(texts))


def look_entries(looks: Sequence[Look]) -> list[Entry]:
    """An entry for each look. Many are explained in short: each predictor's colour, and each setting's line style."""
    predictors = list(dict.fromkeys(look.predictor for look in looks))
    variants = {look.settings: look for look in looks}
    if len(looks) <= max(_MOST_NAMED_SINGLY, len(predictors) + len(variants)):
        return [(Line2D([], [], **look.line), look.name) for look in looks]
    plain = looks_for([(predictor, {}) for predictor in predictors])
    entries: list[Entry] = [(Line2D([], [], **look._replace(dashes="-").line), look.name) for look in plain]
    for text, look in variants.items():
        entries.append(
            (Line2D([], [], color=paler(GREY, look.whiteness), linestyle=look.dashes), text or "usual settings")
        )
    return entries


def legend_beside(axes: Axes, entries: Sequence[Entry] | None = None) -> None:
    """To the right of the axes, where it covers nothing. By default it shows what was drawn with a label."""
    if entries is None:
        handles, labels = axes.get_legend_handles_labels()
    else:
        handles, labels = [handle for handle, _ in entries], [wrapped(name) for _, name in entries]
    if handles:
        columns = int(np.ceil(np.sqrt(len(handles) / _LEGEND_ROWS / 2)))
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.02, 1), "borderaxespad": 0, "borderpad": 0}
        axes.legend(handles, labels, ncols=columns, fontsize="small", frameon=False, handlelength=3, **place)


def legend_below(figure: Figure) -> None:
    """For a figure with constrained layout, of all that its axes drew with a label. Each label appears once."""
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=8, fontsize="small", frameon=False)


def bare_figure(size_in: Size) -> Figure:
    """With no layout engine, whatever `rcParams` say. It is measured at the resolution that it is saved with."""
    figure = PaperFigure(figsize=size_in, dpi=DPI)
    figure.set_layout_engine("none")
    return figure


def bare_axes(size_in: Size, through_pyplot: bool = False) -> Axes:
    """Axes that fill a new figure, for `grow_around` to finish. A notebook shows only those made through pyplot."""
    if through_pyplot:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=size_in, layout="none", FigureClass=PaperFigure)
    else:
        figure = bare_figure(size_in)
    return figure.add_subplot(figure.add_gridspec(left=0, right=1, bottom=0, top=1)[0])


def figure_of(axes: Axes) -> Figure:
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure


def grow_around(figure: Figure) -> None:
    """Give the figure the size of all that is drawn on it, and leave its axes as large as they are."""
    width_in, height_in = figure.get_size_inches()
    if len(figure.axes) == 1 and (legend := figure.axes[0].get_legend()):
        height_in = max(height_in, legend.get_window_extent().height / figure.dpi)
        figure.set_size_inches(width_in, height_in)
    content = figure.get_tightbbox().padded(_MARGIN_IN)
    for axes in figure.axes:
        corners_in = axes.get_position(original=True).get_points() * (width_in, height_in)
        _move(axes, Bbox((corners_in - content.p0) / content.size))
    figure.set_size_inches(*content.size)


def finish_for_user(axes: Axes, is_own: bool) -> None:
    """Make room for the legend and the labels, in a figure of nrsim's own or in the user's."""
    figure = figure_of(axes)
    if is_own:
        grow_around(figure)
        # The user may go on to add text, or to resize it.
        figure.set_layout_engine("constrained", w_pad=_MARGIN_IN, h_pad=_MARGIN_IN)
    elif figure.get_layout_engine() is None:
        _shrink_into_place(axes)


def _shrink_into_place(axes: Axes) -> None:
    """Nothing lays this figure out. So the axes give up the width that their legend and their row names need."""
    content = axes.get_tightbbox()
    spec = axes.get_subplotspec()
    if content is None or spec is None:
        return
    place = axes.get_position(original=True)
    content = content.transformed(axes.figure.transSubfigure.inverted())
    left = place.x0 + max(0, 0.01 - content.x0) * spec.is_first_col()
    limit = 0.99 if spec.is_last_col() else spec.get_position(figure_of(axes)).x1
    right = place.x1 - max(0, content.x1 - limit) * (axes.get_legend() is not None)
    _move(axes, Bbox.from_extents(left, place.y0, max(right, left + _LEAST_WIDTH_SHARE * place.width), place.y1))


def _move(axes: Axes, place: Bbox) -> None:
    axes.set_position(place)
    axes.set_in_layout(True)  # or a later layout would pass it over


def _tick_text(value: float, _: Any) -> str:
    return f"{round(value, 12) + 0:,.10g}".replace("-", "\N{MINUS SIGN}")
