"""The curves of a training run."""

from typing import TYPE_CHECKING, Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nrsim.report.layout import PaperFigure, add_grid, label_axis, legend_beside
from nrsim.report.style import BLUE, RED
from nrsim.results.words import PERCENT, Quantity

if TYPE_CHECKING:
    from pandas import DataFrame


def curves_figure(curves: DataFrame) -> Figure:
    figure = PaperFigure(figsize=(11, 3.5), layout="constrained")
    rows = curves[curves.epoch > 0]
    panels = {
        Quantity("Loss"): {"train_loss": "training", "validation_loss": "validation"},
        Quantity("Accuracy on the validation drops", PERCENT): {"top1": "Top-1", "within_1db": "within 1 dB"},
    }
    styles: list[dict[str, Any]] = [{"color": BLUE, "marker": "o"}, {"color": RED, "marker": "s", "linestyle": "--"}]
    for axes, (quantity, lines) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for (column, label), style in zip(lines.items(), styles, strict=True):
            axes.plot(rows.epoch, rows[column], markersize=3, label=label, **style)
        axes.set_xlabel("Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        label_axis(axes.yaxis, quantity)
        add_grid(axes)
        legend_beside(axes)
    return figure
