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
from rich.text import Text

from nrsim.cli.text_table import Cells, fits, natural_widths, table_lines, wrap

if TYPE_CHECKING:
    from nrsim.results.overview import Row
    from nrsim.results.result import Result

_FEWEST_COLUMNS = 3
_HEADING_WIDTH = 12
_LEAST_TITLE_WIDTH = 24


def console(stderr: bool = False) -> Console:
    """Without markup, so that names which users chose stay text."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(text: str, stderr: bool = False) -> None:
    console(stderr).print(text, soft_wrap=True)


def say_in_lines(text: str) -> None:
    """A sentence, broken between words where a terminal would break it anywhere. In a file it stays one line."""
    screen = console()
    say("\n".join(wrap(text, screen.width)) if screen.is_terminal else text)


def json_printer() -> Callable[[Any], None]:
    """Keep standard output for one JSON value. From now on, anything else, from C or a worker too, goes to stderr."""
    sys.stdout.flush()
    kept = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    return lambda value: print(json.dumps(value, indent=2, allow_nan=False), file=kept, flush=True)


@contextmanager
def progress_bars(kept_in: Path | None = None) -> Iterator[Callable[[str, int | None], Callable[[float], None]]]:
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
                say(f"The finished drops are kept. With --out {kept_in}, the same command goes on.", stderr=True)
            raise


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], numeric: bool = False, stderr: bool = False
) -> None:
    """One table, with its cells wrapped between words. It is split only if not even its longest words fit."""
    _print([headings, *rows], numeric, len(headings), stderr)


def print_columns(labels: Sequence[str], rows: Mapping[str, Sequence[str]]) -> None:
    """A column for each label, as many to a table as fit the terminal. Rows without any value are left out."""
    _print_columns(labels, [[title, *cells] for title, cells in rows.items()])


def print_summaries(results: Sequence[Result]) -> None:
    """The few rows that matter, then the rest in groups, the verdict and the notes."""
    from nrsim.results.overview import baseline_sentence, grouped_rows, leading_rows, notes_of
    from nrsim.results.verdict import verdict_of
    from nrsim.results.words import name_of

    names = list(map(name_of, results))
    leading = leading_rows(results)
    groups = grouped_rows(results)
    if len(results) > _FEWEST_COLUMNS:
        _print_row_for_each(names, leading)
        rows = _titled(groups)
    else:
        titles = {row.title for row in leading}
        rest = {title: [row for row in rows if row.title not in titles] for title, rows in groups.items()}
        rows = _titled({"Key figures": leading} | rest)
    _print_columns([name.replace(", ", ",\n") for name in names], rows)
    for sentence in filter(None, [baseline_sentence(results), *verdict_of(results)]):
        say_in_lines(sentence)
    for note in notes_of(results):
        say_in_lines(f"Note: {note}.")


def print_benchmark(results: Sequence[Result]) -> None:
    """The key figures of each run, the notes, and last the verdict. The report has the other figures."""
    from nrsim.results.overview import leading_rows, notes_of
    from nrsim.results.verdict import verdict_of
    from nrsim.results.words import name_of, tuned_settings

    rows = leading_rows(results)
    has_ratios = any(row.is_ratio for row in rows)
    brief = [row for row in rows if row.is_ratio or not has_ratios or not row.key.startswith(results[0].rate_key)]
    _print_row_for_each(list(map(name_of, results)), brief)
    judged = [each for each in results if "verdict" in each.summary and each.summary["settings"]]
    print_table(["Tuned", "Settings"], ([name_of(each), tuned_settings(each)] for each in judged))
    for note in notes_of(results):
        say_in_lines(f"Note: {note}.")
    for sentence in verdict_of(results):
        say("")
        say_in_lines(sentence)
    say("")


def _print_row_for_each(names: Sequence[str], rows: Sequence[Row]) -> None:
    headings = ["Key figures"]
    for row in rows:
        headings.append("\n".join(wrap(row.title, max(_HEADING_WIDTH, *map(len, row.brief_cells)))))
    names = ["\n".join(wrap(name, max(_LEAST_TITLE_WIDTH, console().width * 2 // 5))) for name in names]
    cells = zip(names, *(row.brief_cells for row in rows), strict=True)
    _print([headings, *cells], numeric=True, fewest_columns=1)


def _titled(groups: Mapping[str, Sequence[Row]]) -> list[Cells]:
    table: list[Cells] = []
    for title, rows in groups.items():
        table += [[title], *([row.title, *row.cells] for row in rows)]
    return table


def _print_columns(labels: Sequence[str], rows: Sequence[Cells]) -> None:
    table = [["", *labels], *rows]
    titles, *cells = natural_widths(table)
    if not fits([min(titles, _LEAST_TITLE_WIDTH), *cells], console().width):
        # With each interval under its figure, twice as many results fit side by side.
        table = [[re.sub(r" (?=\(\S+ to )", "\n", cell) for cell in row] for row in table]
    _print(table, numeric=True, fewest_columns=_FEWEST_COLUMNS)


def _print(table: Sequence[Cells], numeric: bool, fewest_columns: int, stderr: bool = False) -> None:
    screen = console(stderr)
    screen.print(Text("\n").join(table_lines(table, screen.width, numeric, fewest_columns)), soft_wrap=True)
