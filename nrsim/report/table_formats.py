"""A table of text and its numbers, as CSV, Markdown, LaTeX and HTML. No text in it is ever taken for markup."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from math import isnan
from pathlib import Path

import pandas as pd

from nrsim.errors import NrsimError
from nrsim.report.page import csv
from nrsim.report.table_markup import latex, markdown
from nrsim.results.folders import write_whole
from nrsim.results.intervals import Estimate
from nrsim.results.table_files import TABLE_SUFFIXES, new_table_file

BLANK = "-"


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """A table for people and for programs.

    Attributes:
        frame: its text, indexed by section and row.
        numbers: a row for each cell, with `value`, `low` and `high`. It is what the CSV file holds.
        notes: what a reader must know to read it.
    """

    title: str
    frame: pd.DataFrame
    numbers: pd.DataFrame
    notes: Sequence[str]

    def files(self, stem: str) -> dict[str, bytes]:
        """The content of stem.csv, stem.md and stem.tex."""
        return {stem + suffix: self._content(suffix) for suffix in TABLE_SUFFIXES}

    def write(self, path: str | os.PathLike[str]) -> Path:
        """To a new file, in the format that its suffix names: .csv, .md or .tex."""
        file = new_table_file(path)
        try:
            return write_whole(file, self._content(file.suffix.lower()))
        except OSError as error:
            raise NrsimError(f"Cannot write {path}: {error.strerror}.") from None

    def _content(self, suffix: str) -> bytes:
        if suffix == ".csv":
            return csv(self.numbers)
        return (markdown if suffix == ".md" else latex)(self.title, self.frame, self.notes).encode()

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return f"<p><b>{escape(self.title)}</b></p>{self.frame.to_html(index_names=False)}{notes}"

    def __repr__(self) -> str:
        return "\n".join([self.title, self.frame.to_string(index_names=False), *self.notes])


def cell_text(estimate: Estimate, form: str) -> str:
    """As in "86.1% (85.0 to 87.1)". `form` is a format such as ".1%" or ".2f"."""
    if isnan(estimate.value):
        return BLANK
    value, has_interval, interval = format(estimate, form).partition(" ")
    return value + has_interval + interval.replace("%", "")


def numbered(names: Sequence[str]) -> list[str]:
    """Names that all differ: one that is taken gets a number."""
    distinct: list[str] = []
    for name in names:
        candidates = (name, *(f"{name} ({number})" for number in range(2, len(names) + 2)))
        distinct.append(next(each for each in candidates if each not in distinct))
    return distinct
