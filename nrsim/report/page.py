"""Writes a report: one HTML page that needs no other file, and each figure and table for use elsewhere."""

import os
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from nrsim.report.images import image
from nrsim.report.layout import bare_axes, figure_of, grow_around
from nrsim.report.plot import Plot
from nrsim.report.style import looks_of
from nrsim.results.folders import vacant, write_whole
from nrsim.results.result import Result

PAGE = "index.html"
_MARK = b'<meta name="generator" content="nrsim">'


class Panel(NamedTuple):
    """A figure of the page. `name` is that of its files."""

    name: str
    caption: str
    plot: Plot
    table: pd.DataFrame
    results: Sequence[Result] = ()  # those that the table names, for their looks

    @classmethod
    def of(cls, name: str, caption: str, plot: Plot, results: Sequence[Result]) -> Panel:
        return cls(name, caption, plot, plot.table(results), results)

    def figure(self) -> Figure:
        looks_of(self.results)
        axes = bare_axes(self.plot.size_in(self.table.result.nunique()))
        self.plot.draw(self.table, axes)
        figure = figure_of(axes)
        grow_around(figure)
        return figure


class Section(NamedTuple):
    """A part of the page. A row of `table` with only its first cell is a heading, and `files` go beside the page."""

    title: str
    text: str = ""
    table: pd.DataFrame | None = None
    figures: Sequence[Panel] = ()
    files: Mapping[str, bytes] = {}


def csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would take for a formula gets an apostrophe. The mark tells Excel that it is UTF-8."""

    def as_text(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) else cell

    texts = {name: table[name].map(as_text) for name in table.select_dtypes(exclude="number")}
    return table.assign(**texts).rename(columns=as_text).to_csv(index=False, lineterminator="\n").encode("utf-8-sig")


def report_folder(out: str | os.PathLike[str]) -> Path:
    """New, empty, or that of an earlier report, which can be made again."""
    return vacant(out, lambda folder: (folder / PAGE).is_file() and _MARK in (folder / PAGE).read_bytes()[:1000])


def write_page(
    folder: Path,
    title: str,
    about: str,
    notes: Sequence[str],
    sections: Sequence[Section],
    tables: dict[str, pd.DataFrame],
    verdict: Sequence[str] = (),
) -> Path:
    """The page has the verdict, the first section, the notes, and the other sections. `tables` become CSV files."""
    files = {f"{name}.csv": csv(table) for name, table in tables.items()}
    for section in sections:
        files |= section.files
    images = {}
    for panel in (panel for section in sections for panel in section.figures):
        figure = panel.figure()
        files[f"{panel.name}.csv"] = csv(panel.table)
        for form in ("png", "pdf"):
            files[f"{panel.name}.{form}"] = image(figure, form)
        images[panel.name] = b64encode(files[f"{panel.name}.png"]).decode()
    template = jinja2.Template((resources.files(__package__) / "page.html").read_text("utf-8"), autoescape=True)
    page = template.render(title=title, about=about, verdict=verdict, notes=notes, sections=sections, images=images)
    # The page comes first, since it marks the folder as a report's.
    for name, content in ({PAGE: page.encode()} | files).items():
        write_whole(folder / name, content)
    return folder / PAGE
