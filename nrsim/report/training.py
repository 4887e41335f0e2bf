"""The curves of a training run."""

from typing import TYPE_CHECKING

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

if TYPE_CHECKING:
    from pandas import DataFrame


def curves_figure(curves: DataFrame) -> Figure:
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    rows = curves[curves.epoch > 0]
    panels = {
        "Loss": {"train_loss": "training", "validation_loss": "validation"},
        "Accuracy on the validation drops": {"top1": "Top-1", "within_1db": "within 1 dB"},
    }
    for axes, (title, lines) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for column, label in lines.items():
            axes.plot(rows.epoch, rows[column], marker=".", label=label)
        axes.set(xlabel="Epoch", ylabel=title)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
    return figure
