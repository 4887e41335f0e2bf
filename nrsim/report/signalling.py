"""What one UE and its cells said to each other, and which beams came of it."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nrsim.errors import NrsimError
from nrsim.report.layout import bare_axes, finish_for_user, legend_beside
from nrsim.report.style import BLUE, GREEN, GREY, ORANGE, RED
from nrsim.results.result import Result
from nrsim.results.words import words_of

MAX_MESSAGES = 150


def rows_of_ue(result: Result, table: str, ue: int, drop: int | None) -> Any:
    """One UE's rows of a table, in one drop: by default the first."""
    rows = _rows_of_drop(result, table, ue, drop)
    return rows[rows.ue == ue]


def _rows_of_drop(result: Result, table: str, ue: int, drop: int | None) -> Any:
    frame = getattr(result, table)
    drop = result.manifest["drops"][0] if drop is None else drop
    if drop not in result.manifest["drops"] or ue not in range(result.scenario.ues):
        raise NrsimError(f"The result has no UE {ue!r} in drop {drop!r}. Its UEs are 0 to {result.scenario.ues - 1}.")
    return frame[frame["drop"] == drop]


def plot_messages(
    result: Result,
    ue: int,
    start_s: float | None = None,
    end_s: float | None = None,
    drop: int | None = None,
    axes: Axes | None = None,
) -> Axes:
    """A message sequence chart, in order of sending. By default it shows the first three measurement periods."""
    rows = _rows_of_drop(result, "messages", ue, drop)
    beams = _rows_of_drop(result, "beams", ue, drop)
    start_s = result.scenario.warmup_s if start_s is None else start_s
    end_s = start_s + 3 * result.scenario.measurement.period_ms / 1000 if end_s is None else end_s
    rows = rows[(rows.time_s >= start_s) & (rows.time_s < end_s - 1e-9)].sort_values("time_s", kind="stable")
    # A burst belongs to a cell, so it is shown while the UE is in that cell.
    own = beams[beams.ue == ue]
    latest = (own.time_s.searchsorted(rows.time_s, side="right") - 1).clip(0)
    in_its_cell = rows.cell == own.cell.to_numpy()[latest] if len(own) else False
    rows = rows[(rows.ue == ue) | (rows.ue.isna() & in_its_cell)]
    if not 0 < len(rows) <= MAX_MESSAGES:
        raise NrsimError(
            f"UE {ue} has {len(rows)} messages from {start_s:g} to {end_s:g} s. A chart takes 1 to {MAX_MESSAGES}."
        )
    cells = list(dict.fromkeys(rows.cell))
    is_own = axes is None
    axes = axes or bare_axes((max(5, 2.8 * len(cells)), 0.27 * (len(rows) + 1)), through_pyplot=True)
    for place, row in enumerate(rows.itertuples()):
        gnb = 1 + cells.index(row.cell)
        is_burst = row.resources > 0
        source, target = (0.0, float(gnb)) if row.direction == "ul" else (float(gnb), 0.0)
        colour = RED if row.lost else GREY if is_burst else BLUE if row.direction == "dl" else GREEN
        if row.lost:
            target = source + 0.85 * (target - source)
            axes.plot(target, place, "x", color=colour)
        style = {"arrowstyle": "-" if row.lost else "->", "color": colour, "linestyle": "--" if is_burst else "-"}
        axes.annotate("", (target, place), (source, place), arrowprops=style)
        size = f"{row.resources} beams" if is_burst else f"{row.bits} bit{'s' * (row.bits != 1)}"
        text = f"{words_of(row.kind)}, {size}"
        axes.text(0.5, place - 0.08, text, ha="center", va="bottom", size=8, color=colour, parse_math=False)
    axes.vlines(range(1 + len(cells)), -1, len(rows), color="k", linewidth=1)
    axes.set_xticks(range(1 + len(cells)), [f"UE {ue}", *(f"Cell {cell}" for cell in cells)])
    axes.set_yticks(range(len(rows)), [f"{1000 * time_s:.3f}" for time_s in rows.time_s], size=8)
    axes.set(xlim=(-0.05, len(cells) + 0.1), ylim=(len(rows), -1), ylabel="Sent at (ms)", frame_on=False)
    axes.tick_params(labeltop=True, labelbottom=False, length=0)
    finish_for_user(axes, is_own)
    return axes


def plot_beams(result: Result, ue: int, drop: int | None = None, axes: Axes | None = None) -> Axes:
    """The genie's, the predicted and the serving beam over time, with fallback, handovers and random access."""
    beams = rows_of_ue(result, "beams", ue, drop)
    modes = rows_of_ue(result, "modes", ue, drop)
    messages = rows_of_ue(result, "messages", ue, drop)
    is_own = axes is None
    axes = axes or bare_axes((7.5, 3), through_pyplot=True)
    axes.step(beams.time_s, beams.genie_beam, where="post", color="0.75", linewidth=4, label="Genie")
    axes.step(beams.time_s, beams.serving_beam, where="post", color=BLUE, linewidth=1, label="Serving")
    axes.plot(beams.time_s, beams.predicted_beam, ".", color=ORANGE, markersize=4, label="Predicted")
    for index, mode in enumerate(modes[modes.fallback].itertuples()):
        axes.axvspan(mode.start_s, mode.end_s, color=RED, alpha=0.12, label=None if index else "Fallback")
    marks = {"Handover": ("k", modes.start_s[modes.cell.diff().fillna(0) != 0])}
    marks["Random access"] = RED, messages.time_s[messages.kind == "access_request"]
    for label, (colour, times_s) in marks.items():
        if len(times_s):
            axes.vlines(times_s, 0, 1, colour, "dotted", label=label, transform=axes.get_xaxis_transform())
    axes.set(title=f"UE {ue}", xlabel="Time (s)", ylabel="Set A beam")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    legend_beside(axes)
    finish_for_user(axes, is_own)
    return axes
