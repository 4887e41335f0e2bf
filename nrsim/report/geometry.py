"""Plots of where things are: sites and UEs, beams, and accuracy around a site."""

from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize, PowerNorm

from nrsim.antenna.codebook import gnb_codebook
from nrsim.channel.layout import Layout, heading
from nrsim.errors import NrsimError
from nrsim.report.layout import label_axis, legend_beside
from nrsim.report.plot import Plot, for_each
from nrsim.report.style import BLUE, COLOURS, RED, cycled
from nrsim.results.result import Result
from nrsim.results.words import figure_quantity

_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
_AZIMUTHS_DEG = np.arange(-180, 181) / 2
_UES_IN_A_BIN = 6
_MOST_BINS = 40
_WIDEST_GAP_DB = 6


def has_places(result: Result) -> bool:
    """Whether it is known where its UEs and sites are."""
    return not np.isnan(result.column("ues", "distance_m")).any()


def has_beams(result: Result) -> bool:
    """Whether the shapes of its beams are known: not of a trace, nor once a file that gave them is gone."""
    with suppress(NrsimError):
        return result.scenario.has_array and bool(gnb_codebook(result.scenario.gnb))
    return False


def _places(result: Result) -> pd.DataFrame:
    layout = Layout(result.scenario)
    ues = next(result.by_drop("ues", "cell", "x_m", "y_m"))
    x_m, y_m = layout.site_xy_m[layout.cell_site].T
    cells = {"cell": np.arange(len(x_m)), "x_m": x_m, "y_m": y_m, "bearing_deg": layout.cell_bearing_deg}
    return pd.concat([pd.DataFrame(cells).assign(what="cell"), ues.assign(what="ue")])


def _draw_layout(table: pd.DataFrame, axes: Axes) -> None:
    cells = table[table.what == "cell"]
    ues = table[table.what == "ue"]
    axes.scatter(ues.x_m, ues.y_m, 9, [cycled(COLOURS, cell) for cell in ues.cell], label="UE, in its cell's colour")
    colours = [cycled(COLOURS, cell) for cell in cells.cell]
    axes.quiver(cells.x_m, cells.y_m, *heading(cells.bearing_deg.to_numpy()).T, color=colours, scale=22, width=0.006)
    axes.plot(cells.x_m, cells.y_m, "k^", markersize=5, label="Site, with its cells' bearings")
    axes.set(xlabel="x (m)", ylabel="y (m)")
    axes.set_aspect("equal", adjustable="datalim")
    legend_beside(axes)


def _patterns(result: Result) -> pd.DataFrame:
    """The first row of each codebook, in the cut through its zenith."""
    gnb = result.scenario.gnb
    book = gnb_codebook(gnb)
    zenith_deg = np.full(len(_AZIMUTHS_DEG), gnb.beam_zeniths_deg[0])
    response = book.array.steer(zenith_deg, _AZIMUTHS_DEG).conj() @ book.weights.T * np.sqrt(gnb.rows * gnb.columns)
    gain_dbi = (
        20 * np.log10(np.abs(response).clip(1e-5)) + book.array.element.gain_dbi(zenith_deg, _AZIMUTHS_DEG)[:, None]
    )
    rows = {"CSI-RS": (0, gnb.beam_azimuths), "SSB": (gnb.set_a, -(-gnb.beam_azimuths // gnb.ssb_azimuths))}
    return pd.concat(
        pd.DataFrame({"rs": rs, "beam": beam, "azimuth_deg": _AZIMUTHS_DEG, "gain_dbi": gain_dbi[:, first + beam]})
        for rs, (first, count) in rows.items()
        for beam in range(count)
    )


def _draw_patterns(table: pd.DataFrame, axes: Axes) -> None:
    for (_, rs, beam), rows in table.groupby(["result", "rs", "beam"]):
        style = {"color": BLUE, "linewidth": 0.7} if rs == "CSI-RS" else {"color": RED, "linewidth": 1.6}
        axes.plot(rows.azimuth_deg, rows.gain_dbi, label=None if beam else rs, **style)  # type: ignore[arg-type]
    top = table.gain_dbi.max()
    axes.set(xlabel="Azimuth (°)", ylabel="Gain (dBi)", ylim=(top - 25, top + 3))
    legend_beside(axes)


def _binned(column: str, result: Result) -> pd.DataFrame:
    """Means over squares about the serving site, by where each UE was dropped."""
    ues = pd.concat(result.by_drop("ues", "cell", "x_m", "y_m", column)).dropna()
    layout = Layout(result.scenario)
    offset_m = layout.offset_m(layout.cell_site[ues.cell], ues[["x_m", "y_m"]].to_numpy())
    reach_m = np.quantile(np.abs(offset_m), 0.98) if len(ues) else 1
    size_m = 2 * reach_m / np.clip(round(np.sqrt(len(ues) / _UES_IN_A_BIN)), 2, _MOST_BINS)
    x_m, y_m = ((np.floor(offset_m / size_m) + 0.5) * size_m).T
    squares = ues.assign(x_m=x_m, y_m=y_m)[(np.abs(offset_m) <= reach_m).all(axis=1)].groupby(["x_m", "y_m"])[column]
    return squares.agg(**{column: "mean", "ues": "size"}).reset_index().assign(size_m=size_m)


def _draw_map(column: str, colours: str, table: pd.DataFrame, axes: Axes) -> None:
    corners = table[["x_m", "y_m"]].to_numpy()[:, None] + table.size_m.to_numpy()[:, None, None] * _SQUARE
    squares = PolyCollection(list(corners), array=table[column].to_numpy(), cmap=colours)
    # One scale for every result, or a good map and a bad one look alike. The root keeps small gaps visible.
    squares.set_norm(Normalize(0, 1) if column == "top1" else PowerNorm(0.5, 0, _WIDEST_GAP_DB))
    axes.add_collection(squares)
    axes.plot(0, 0, "^", color="w", markeredgecolor="k")
    scale = axes.inset_axes((1.04, 0, 0.05, 1))
    axes.figure.colorbar(squares, cax=scale, extend="neither" if column == "top1" else "max")
    label_axis(scale.yaxis, figure_quantity(column))
    axes.set(xlabel="x from the serving site (m)", ylabel="y from the serving site (m)", aspect="equal")


plot_layout = Plot(for_each(_places), _draw_layout, is_single=True)
plot_patterns = Plot(for_each(_patterns), _draw_patterns, is_single=True)
plot_accuracy_map = Plot(for_each(partial(_binned, "top1")), partial(_draw_map, "top1", "viridis"), is_single=True)
plot_gap_map = Plot(for_each(partial(_binned, "gap_db")), partial(_draw_map, "gap_db", "magma_r"), is_single=True)
