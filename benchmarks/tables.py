"""How the benchmarks compare and print."""

import argparse

from nrsim.results.comparison import ratio_to
from nrsim.results.intervals import Estimate
from nrsim.results.overview import leading_rows
from nrsim.results.words import name_of


def geometric_ratio(result, baseline) -> Estimate:
    """Of the UEs' throughput, on the same drops."""
    return ratio_to(result, baseline, "throughput_mbps.geomean")


def benchmark_rows(found):
    """The key figures of each run that `nrsim.benchmark` reports."""
    rows = leading_rows(found.results)
    for result, *cells in zip(found.results, *(row.brief_cells for row in rows), strict=True):
        yield {"Scheme": name_of(result)} | dict(zip((row.title for row in rows), cells, strict=True))


def print_table(rows) -> None:
    """As Markdown, each row as it comes. A row maps headings to cells."""
    for number, row in enumerate(rows):
        if not number:
            print(f"| {' | '.join(row)} |\n" + "|---" * len(row) + "|")
        print(f"| {' | '.join(map(str, row.values()))} |", flush=True)
    print()


def print_parts(description, *parts, drops=6) -> None:
    """The command line of a benchmark whose `parts` each take the options of `compare`, and yield a table's rows."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("--drops", type=int, default=drops)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--only", nargs="+", choices=by_name, default=list(by_name))
    given = parser.parse_args()
    for name in given.only:
        print_table(by_name[name]({"drops": given.drops, "workers": given.workers}))
