"""The figure of a calibration."""

from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nrsim.report.layout import PaperFigure, add_grid, as_text, legend_below, wrapped
from nrsim.report.style import BLUE
from nrsim.results.words import quantity_of

Curve = Mapping[int, float]


def plot_calibration(metric: str, curve: Curve, reference: Curve | None, axes: Axes) -> Axes:
    """One metric's CDF, beside the reference if there is one."""
    axes.plot(list(curve.values()), list(curve), color=BLUE, label="nrsim")
    if reference:
        axes.plot(list(reference.values()), list(reference), "k--", label="Reference")
    axes.set(xlabel=wrapped(quantity_of(metric).title, 36), ylabel="Percentile", ylim=(0, 100))
    add_grid(axes)
    return axes


def calibration_figure(title: str, curves: Mapping[str, Curve], reference: Mapping[str, Curve]) -> Figure:
    columns = 4 if len(curves) > 6 else 3
    rows = -(-len(curves) // columns)
    figure = PaperFigure(figsize=(3.3 * columns, 0.7 + 2.8 * rows), layout="constrained")
    for place, (metric, curve) in enumerate(curves.items(), 1):
        plot_calibration(metric, curve, reference.get(metric), figure.add_subplot(rows, columns, place))
    legend_below(figure)
    figure.suptitle(as_text(title))
    return figure
