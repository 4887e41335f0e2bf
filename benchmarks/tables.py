"""How the benchmarks compare and print."""

import argparse

import numpy as np

from nrsim.results.intervals import Estimate, estimate, pooled_draws

_FLOOR_MBPS = 0.1  # keeps a UE that got nothing out of a ratio's logarithm


def geometric_ratio(result, baseline) -> Estimate:
    """Of the UEs' throughput, on the same drops."""
    logs = np.log(result.ues.throughput_mbps.clip(_FLOOR_MBPS) / baseline.ues.throughput_mbps.clip(_FLOOR_MBPS))
    by_drop = logs.groupby(result.ues["drop"])
    return estimate(np.exp(pooled_draws(by_drop.sum(), by_drop.count())), by_drop.ngroups)


def print_table(rows) -> None:
    """As Markdown, each row as it comes. A row maps headings to cells."""
    for number, row in enumerate(rows):
        if not number:
            print(f"| {' | '.join(row)} |\n" + "|---" * len(row) + "|")
        print(f"| {' | '.join(map(str, row.values()))} |", flush=True)
    print()


def print_parts(description, *parts) -> None:
    """The command line of a benchmark whose `parts` each take the options of `compare`, and yield a table's rows."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("--drops", type=int, default=6)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--only", nargs="+", choices=by_name, default=list(by_name))
    given = parser.parse_args()
    for name in given.only:
        print_table(by_name[name]({"drops": given.drops, "workers": given.workers}))
