"""`nrsim chart`."""

from pathlib import Path
from typing import Annotated

import typer

import nrsim
from nrsim.cli.printing import say


def chart(
    results: Annotated[Path, typer.Argument(metavar="DIR", help="What `--out` stored.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder for the figures.")],
    ue: int = 0,
    drop: Annotated[int | None, typer.Option(help="By default, the first.")] = None,
    start_s: Annotated[float | None, typer.Option(help="Start of the message chart.")] = None,
    end_s: Annotated[float | None, typer.Option(help="Its end; by default three periods later.")] = None,
) -> None:
    """Draw a UE's message sequence chart, its beam timeline, its route, and its link over time if that was kept."""
    import matplotlib
    from matplotlib.figure import Figure

    from nrsim.report.images import image
    from nrsim.report.plot import with_rows
    from nrsim.results.folders import claimed, write_whole

    matplotlib.use("agg")  # no window is to open
    result = nrsim.load_result(results)
    charts = {
        "messages": nrsim.plot_messages(result, ue, start_s, end_s, drop),
        "beams": nrsim.plot_beams(result, ue, drop),
    }
    # All are drawn first, so that a command that is stopped meanwhile leaves nothing in the way of the next.
    images = {}
    for name, axes in charts.items():
        assert isinstance(axes.figure, Figure)
        images[f"{name}.png"] = image(axes.figure)
    if "link_events" in result.table_names:
        images["route.png"] = image(nrsim.plot_route(result, ue, drop))
    if "link_quality" in result.table_names and with_rows([result], "link_quality"):
        images["link.png"] = image(nrsim.plot_link(result, ue, drop))
    with claimed(out) as folder:
        for name, content in images.items():
            write_whole(folder / name, content)
            say(f"Figure: {out / name}")
