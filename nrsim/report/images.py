"""Figures as the content of files. Given a path, matplotlib would write through any link that lies there."""

from io import BytesIO
from pathlib import Path

from matplotlib.figure import Figure

from nrsim.results.folders import write_whole

DPI = 120


def image(figure: Figure, form: str = "png") -> bytes:
    drawn = BytesIO()
    figure.savefig(drawn, format=form, dpi=DPI)
    return drawn.getvalue()


def write_figure(path: Path, figure: Figure) -> None:
    """Write it in the format that the suffix names."""
    write_whole(path, image(figure, path.suffix.removeprefix(".")))
