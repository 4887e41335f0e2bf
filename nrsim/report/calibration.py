"""The figure of a calibration."""

from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure

Curve = Mapping[int, float]


def plot_calibration(metric: str, curve: Curve, reference: Curve | None, axes: Axes) -> Axes:
    """One metric's CDF, beside the reference if there is one."""
    axes.plot(list(curve.values()), list(curve), label="nrsim")
    if reference:
        axes.plot(list(reference.values()), list(reference), "k--", label="Reference")
    axes.set(xlabel=metric, ylabel="Percentile", ylim=(0, 100))
    axes.grid(alpha=0.3)
    return axes


def calibration_figure(title: str, curves: Mapping[str, Curve], reference: Mapping[str, Curve]) -> Figure:
    columns = 4 if len(curves) > 6 else 3
    rows = -(-len(curves) // columns)
    figure = Figure(figsize=(3.3 * columns, 0.4 + 2.8 * rows), layout="constrained")
    for place, (metric, curve) in enumerate(curves.items(), 1):
        plot_calibration(metric, curve, reference.get(metric), figure.add_subplot(rows, columns, place))
    figure.axes[0].legend()
    figure.suptitle(title)
    return figure
