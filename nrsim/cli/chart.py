"""`nrsim chart`."""

from pathlib import Path
from typing import Annotated

import typer

import nrsim
from nrsim.cli.printing import say


def chart(
    results: Annotated[Path, typer.Argument(metavar="DIR", help="What `--out` stored.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder for the two figures.")],
    ue: int = 0,
    drop: Annotated[int | None, typer.Option(help="By default, the first.")] = None,
    start_s: Annotated[float | None, typer.Option(help="Start of the message chart.")] = None,
    end_s: Annotated[float | None, typer.Option(help="Its end; by default three periods later.")] = None,
) -> None:
    """Draw a UE's message sequence chart and beam timeline."""
    import matplotlib
    from matplotlib.figure import Figure

    from nrsim.results.folders import claimed

    matplotlib.use("agg")  # no window is to open
    result = nrsim.load_result(results)
    charts = {
        "messages": nrsim.plot_messages(result, ue, start_s, end_s, drop),
        "beams": nrsim.plot_beams(result, ue, drop),
    }
    with claimed(out) as folder:
        for name, axes in charts.items():
            assert isinstance(axes.figure, Figure)
            axes.figure.savefig(folder / f"{name}.png", dpi=120)
            say(f"Figure: {out / name}.png")
