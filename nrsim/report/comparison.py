"""The figure of a comparison: accuracy, throughput and signalling side by side."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nrsim.results.result import Result

_STYLES = ("-", "--", ":", "-.")


def _label(result: Result) -> str:
    """A name that a user chose stays text: `$` would start a formula, and a leading `_` would hide it."""
    return result.label.replace("$", r"\$").replace("_", "\N{ZERO WIDTH SPACE}_", result.label.startswith("_"))


def _cdf(axes: Axes, index: int, result: Result, values: np.ndarray) -> None:
    values, shares = values[~np.isnan(values)], np.linspace(0, 1, 1001)
    if len(values):
        style = _STYLES[index // 10 % len(_STYLES)]
        axes.plot(np.quantile(values, shares), shares, style, color=f"C{index}", label=_label(result))
    axes.set_ylim(0, 1.02)
    axes.grid(alpha=0.3)


def plot_gap(results: Sequence[Result], axes: Axes) -> Axes:
    """CDF of the RSRP gap between the genie and the predicted beam."""
    for index, result in enumerate(results):
        _cdf(axes, index, result, result.column("beams", "gap_db"))
    axes.set(title="Accuracy", xlabel="RSRP gap to the best beam (dB)", ylabel="Share of predictions", xlim=(-0.1, 6))
    return axes


def plot_throughput(results: Sequence[Result], axes: Axes) -> Axes:
    """CDF of the UEs' mean throughput."""
    for index, result in enumerate(results):
        _cdf(axes, index, result, result.column("ues", "throughput_mbps"))
    axes.set(title="Throughput", xlabel="UE throughput (Mbit/s)", ylabel="Share of UEs")
    axes.set_xlim(left=0)
    return axes


def plot_cost(results: Sequence[Result], key: str, title: str, unit: str, axes: Axes) -> Axes:
    """One figure of the summary, as bars."""
    values = [result.summary[key] for result in results]
    bars = axes.barh(range(len(results)), values, color=[f"C{index}" for index in range(len(results))])
    axes.bar_label(bars, fmt="{:,.0f}", padding=3)
    axes.set_yticks(range(len(results)), map(_label, results))
    axes.set(title=title, xlabel=unit, ylim=(len(results) - 0.4, -0.6))
    axes.margins(x=0.2)
    return axes


def comparison_figure(results: Sequence[Result]) -> Figure:
    bars_height = min(1.2 + 0.25 * len(results), 40)
    figure = Figure(figsize=(10, 3.6 + bars_height), layout="constrained")
    (gap, throughput), (measured, uplink) = figure.subplots(2, 2, height_ratios=[3, bars_height - 0.6])
    plot_gap(results, gap)
    plot_throughput(results, throughput)
    if gap.lines and len(results) <= 12:
        gap.legend(loc="lower right", fontsize="small")
    plot_cost(results, "measurements_per_ue_s", "Measurements", "Beams per UE and second", measured)
    plot_cost(results, "ul_bits_per_ue_s", "Uplink signalling", "Bits per UE and second", uplink)
    uplink.tick_params(labelleft=False)
    return figure
