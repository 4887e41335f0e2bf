"""One UE's cells, beams and link events along its route."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nrsim.errors import NrsimError
from nrsim.report.layout import PaperFigure, legend_below
from nrsim.report.signalling import rows_of_ue
from nrsim.report.style import COLOURS, GREEN, ORANGE, RED, cycled
from nrsim.results.result import Result

# Each event's label, marker and colour.
_MARKS = {
    "handover": ("Handover", "o", "k"),
    "beam_failure": ("Beam failure", "v", ORANGE),
    "radio_link_failure": ("Radio link failure", "X", RED),
    "handover_failure": ("Target did not answer", "P", RED),
    "out_of_coverage": ("Out of coverage", "s", RED),
    "reestablishment": ("Re-establishment", "^", GREEN),
}


def plot_route(result: Result, ue: int, drop: int | None = None) -> Figure:
    """A map of the route, coloured by cell. Beside it are the cell, the beams and the RSRP, against distance."""
    events = rows_of_ue(result, "link_events", ue, drop)
    beams = rows_of_ue(result, "beams", ue, drop)
    if beams.empty:
        raise NrsimError("The result has no rows of `beams` to draw. Run it with all its tables.")
    steps_m = np.hypot(beams.x_m.diff(), beams.y_m.diff()).fillna(0)
    is_moving = steps_m.sum() > 0
    along = steps_m.cumsum() if is_moving else beams.time_s
    cells = list(dict.fromkeys(beams.cell))
    places = beams.cell.map(cells.index)
    colours = [cycled(COLOURS, place) for place in places]

    figure = PaperFigure(figsize=(12, 6), layout="constrained")
    panels = figure.subplot_mosaic([["map", name] for name in ("cell", "tx", "rx", "rsrp")], width_ratios=(2, 3))
    panels["map"].scatter(beams.x_m, beams.y_m, s=14, c=colours)
    panels["map"].set(title=f"UE {ue}", xlabel="x (m)", ylabel="y (m)")
    panels["map"].locator_params(nbins=5)
    panels["map"].set_aspect("equal", adjustable="datalim")
    panels["cell"].scatter(along, places, s=14, c=colours)
    panels["cell"].set_yticks(range(len(cells)), map(str, cells))
    panels["tx"].step(along, beams.genie_beam, where="post", color="0.75", linewidth=4, label="Best beam")
    panels["tx"].step(along, beams.serving_beam, where="post", color="k", linewidth=1, label="Beam in use")
    panels["rx"].step(along, beams.serving_rx_beam, where="post", color="k", linewidth=1)
    panels["rsrp"].plot(along, beams.genie_rsrp_dbm, color="k", linewidth=1)
    for name, label in {"cell": "Cell", "tx": "Tx beam", "rx": "Rx beam", "rsrp": "Best RSRP (dBm)"}.items():
        panels[name].set_ylabel(label)
        panels[name].tick_params(labelbottom=name == "rsrp")
        if name != "cell":
            panels[name].sharex(panels["cell"])
    for name in ("tx", "rx"):
        panels[name].yaxis.set_major_locator(MaxNLocator(integer=True, nbins=4, min_n_ticks=1))
    panels["rsrp"].set_xlabel("Distance travelled (m)" if is_moving else "Time (s)")

    for event, (label, marker, colour) in _MARKS.items():
        rows = events[events.event == event]
        if len(rows):
            style: dict[str, Any] = {"marker": marker, "edgecolors": colour, "facecolors": "none", "s": 70, "zorder": 3}
            panels["map"].scatter(rows.x_m, rows.y_m, label=label, **style)
            at = np.interp(rows.time_s, beams.time_s, along)
            panels["rsrp"].scatter(at, np.interp(rows.time_s, beams.time_s, beams.genie_rsrp_dbm), **style)
    figure.align_ylabels()
    legend_below(figure)
    return figure
