"""What the commands show. Progress and logs go to standard error, results to standard output."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

if TYPE_CHECKING:
    from nrsim.results.result import Result

HIGH_FALLBACK_SHARE = 0.1
# Label, summary key, format.
_FIGURES = (
    ("Top-1", "top1", ".1%"),
    ("Top-4", "top4", ".1%"),
    ("Within 1 dB", "within_1db", ".1%"),
    ("Mean RSRP gap, dB", "gap_db", ".2f"),
    ("Served within 1 dB", "served_within_1db", ".1%"),
    ("Measurement to beam, ms", "beam_delay_ms", ".2f"),
    ("Time in fallback", "fallback_share", ".1%"),
    ("Overhead saved, formula", "mor", ".1%"),
    ("Overhead saved, per UE", "mor_ue", ".1%"),
    ("Overhead saved, per cell", "mor_cell", ".1%"),
    ("Measurements per UE and s", "measurements_per_ue_s", ",.0f"),
    ("Uplink bits per UE and s", "ul_bits_per_ue_s", ",.0f"),
    ("Downlink bits per UE and s", "dl_bits_per_ue_s", ",.0f"),
    ("Mbit/s, 5th percentile", "throughput_mbps.p5", ".2f"),
    ("Mbit/s, median", "throughput_mbps.p50", ".2f"),
    ("Mbit/s, 95th percentile", "throughput_mbps.p95", ".2f"),
    ("Perceived Mbit/s, 5th", "perceived_mbps.p5", ".2f"),
    ("Perceived Mbit/s, median", "perceived_mbps.p50", ".2f"),
    ("Handovers", "handovers", ",d"),
    ("Beam failures", "beam_failures", ",d"),
    ("Median best RSRP, dBm", "genie_rsrp_dbm.p50", ".1f"),
    ("Samples", "samples", ",d"),
)
_RESULTS_PER_TABLE = 3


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
def progress_bars() -> Iterator[Callable[[str, int], Callable[[float], None]]]:
    """Yields a function that starts a bar with a title and a total, and returns the function that advances it."""
    screen = console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(
        *columns, console=screen, transient=True, redirect_stdout=False, disable=not screen.is_terminal
    ) as bars:
        yield lambda title, total: partial(bars.advance, bars.add_task(title, total=total))


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], numeric: bool = False, stderr: bool = False
) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if numeric and index else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console(stderr).print(table, "")


def print_figures(labels: Sequence[str], columns: Sequence[dict[str, Any]], figures: Sequence[Sequence[str]]) -> None:
    """A column for each label, and a row for each of `figures` (label, key, format) that has a value."""
    for first in range(0, len(columns), _RESULTS_PER_TABLE):
        shown = slice(first, first + _RESULTS_PER_TABLE)
        rows = ([label, *(_figure(each, key, form) for each in columns[shown])] for label, key, form in figures)
        print_table(["", *labels[shown]], (row for row in rows if set(row[1:]) != {"-"}), numeric=True)


def print_summaries(results: Sequence["Result"]) -> None:
    print_figures([each.label.replace(", ", "\n") for each in results], [each.summary for each in results], _FIGURES)
    for result in results:
        if (share := result.summary["fallback_share"]) >= HIGH_FALLBACK_SHARE:
            fallback = result.manifest["fallback"]["name"]
            say(f"Note: {result.label} was switched off for {share:.0%} of UE time. Its overhead, served beams and "
                f"throughput are partly those of {fallback}.")  # fmt: skip
    for note in dict.fromkeys(note for result in results for note in result.summary["notes"]):
        say(f"Note: {note}.")


def _figure(summary: dict[str, Any], key: str, form: str) -> str:
    name, _, part = key.partition(".")
    value = summary[name][part] if part and summary[name] else summary[name]
    return "-" if value is None else format(value, form)
