"""What the commands show. Progress and logs go to standard error, results to standard output."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.table import Table

if TYPE_CHECKING:
    from nrsim.results.result import Result

_FEWEST_COLUMNS = 3
_PADDING = 2


def console(stderr: bool = False) -> Console:
    """Without markup, so that names which users chose stay text."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(text: str, stderr: bool = False) -> None:
    console(stderr).print(text, soft_wrap=True)


def json_printer() -> Callable[[Any], None]:
    """Keep standard output for one JSON value. From now on, anything else, from C or a worker too, goes to stderr."""
    sys.stdout.flush()
    kept = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    return lambda value: print(json.dumps(value, indent=2, allow_nan=False), file=kept, flush=True)


@contextmanager
def progress_bars(kept_in: Path | None = None) -> Iterator[Callable[[str, int], Callable[[float], None]]]:
    """Yields a function that starts a bar with a title and a total, and returns the function that advances it."""
    screen = console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(
        *columns,
        TimeRemainingColumn(),
        "left",
        speed_estimate_period=600,
        console=screen,
        transient=True,
        redirect_stdout=False,
        disable=not screen.is_terminal,
    ) as bars:

        def advance(task: TaskID, amount: float) -> None:
            if amount > 1:  # what an earlier run had finished says nothing of the speed
                bars.reset(task, completed=int(bars.tasks[task].completed + amount))
            else:
                bars.advance(task, amount)

        try:
            yield lambda title, total: partial(advance, bars.add_task(title, total=total))
        except BaseException:
            if kept_in is not None and any(task.completed >= 1 for task in bars.tasks):
                say(f"The finished drops are kept in {kept_in}. The same command goes on from them.", stderr=True)
            raise


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], numeric: bool = False, stderr: bool = False
) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if numeric and index else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console(stderr).print(table, "")


def print_columns(labels: Sequence[str], rows: Mapping[str, Sequence[str]]) -> None:
    """A column for each label, as many to a table as fit the terminal. Rows without any value are left out."""
    lines = (line for texts in (labels, *rows.values()) for text in texts for line in text.splitlines())
    room = console().width - max(map(len, rows))
    count = max(_FEWEST_COLUMNS, room // (max(map(len, lines)) + _PADDING))
    for first in range(0, len(labels), count):
        shown = slice(first, first + count)
        kept = ([title, *cells[shown]] for title, cells in rows.items() if set(cells[shown]) != {"-"})
        print_table(["", *labels[shown]], kept, numeric=True)


def print_summaries(results: Sequence[Result]) -> None:
    from nrsim.results.comparison import Comparison

    overview = Comparison(results).overview()
    rows = {title: list(map(_broken, row)) for title, row in overview.iterrows()}
    print_columns(list(map(_broken, overview.columns)), rows)
    for note in Comparison(results).notes():
        say(f"Note: {note}.")


def _broken(text: str) -> str:
    """With an interval under its figure, and a line for each setting, or three results would not fit side by side."""
    return re.sub(r" (?=\(\S+ to )|(?<=,) ", "\n", text).replace("=", " = ")
