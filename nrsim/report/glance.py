"""`comparison.png`: a comparison at a glance."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nrsim.report.accuracy import plot_gap
from nrsim.report.labels import told_apart
from nrsim.report.layout import AXES_IN, bare_figure, grow_around
from nrsim.report.overhead import plot_measurements, plot_signalling
from nrsim.report.plot import Plot, with_rows
from nrsim.report.style import own_palette
from nrsim.report.sweep import sweep_plot
from nrsim.report.sweep_table import has_ratio, main_figure, varied_settings
from nrsim.report.throughput import plot_throughput
from nrsim.results.result import Result

_ACROSS_IN = 1.05  # between axes, for the labels of the right one
_DOWN_IN = 0.35  # between the labels of one row and the axes of the next


def comparison_figure(results: Sequence[Result]) -> Figure:
    """Throughput, accuracy and overhead. If a setting was varied, it leads with throughput against that."""
    shown = told_apart(results)
    curves = [plot_gap] * bool(with_rows(shown, "beams"))
    curves += [plot_throughput] * any(each.summary["throughput_mbps"] for each in shown)
    bars = [plot_measurements] + [plot_signalling] * (len(with_rows(shown, "messages")) == len(shown))
    figure = bare_figure((1, 1))  # so that places in it are in inches
    top_in = 0.0
    with own_palette(shown):
        for plots in filter(None, (_sweeps(shown), curves, bars)):
            top_in = _add_row(figure, plots, shown, top_in) - _DOWN_IN
    grow_around(figure)
    return figure


def _sweeps(results: Sequence[Result]) -> list[Plot]:
    """The leading figure, and its ratio to the baseline, whose paired intervals show what differs."""
    if not (settings := varied_settings(results)):
        return []
    key = main_figure(results)
    as_ratio = [False, True] if has_ratio(results, key, settings[0]) else [False]
    return [sweep_plot(results, key, settings[0], each) for each in as_ratio]


def _add_row(figure: Figure, plots: Sequence[Plot], results: Sequence[Result], top_in: float) -> float:
    """Plots side by side, which share the last one's legend or the first one's row names. Returns their lowest edge."""
    width_in, height_in = plots[0].size_in(len(results))
    row: list[Axes] = []
    for column, plot in enumerate(plots):
        axes = figure.add_axes((column * (AXES_IN[0] + _ACROSS_IN), top_in - height_in, width_in, height_in))
        plot.draw(plot.table(results), axes)
        if row and plot.is_tall:
            axes.tick_params(labelleft=False)
        row.append(axes)
    legends = [legend for axes in row if (legend := axes.get_legend())]
    for legend in legends[:-1]:
        legend.remove()
    return min(box.y0 for axes in row if (box := axes.get_tightbbox())) / figure.dpi
