"""Whether means and shares depend on how long a drop is.

    python benchmarks/drop_length.py [--drops N] [--workers W] [--only PRESET ...]

Each preset runs its own predictor for 2 s and for 20 s. The table has every mean and share that is not constant, with
95% intervals over drops, and says whether the two intervals meet.
"""

import argparse

from tables import print_table

import nrsim
from nrsim.results.summarised import figure

CASES = {name: (name, {}) for name in ("paper-sbp", "paper-tbp", "tr38843", "default")}
CASES["ftp"] = ("paper-sbp", {"traffic.model": "ftp3"})


def rows(drops, workers, only):
    for case in only or CASES:
        preset, changes = CASES[case]
        scenario = nrsim.Scenario.load(preset).override(changes)
        results = nrsim.compare(
            scenario,
            [scenario.predictor],
            vary={"duration_s": [2, 20]},
            drops=drops,
            workers=workers,
            summary_only=True,
        )
        for key in results[0].summary["intervals"]:
            short, long = (figure(each, key) for each in results)
            if ".p" not in key and not key.startswith("by_instant") and abs(short.value - long.value) > 1e-9:
                meet = "yes" if short.low <= long.high and long.low <= short.high else "**no**"
                yield {"Case": case, "Figure": f"`{key}`", "2 s": f"{short:.4g}", "20 s": f"{long:.4g}", "Meet": meet}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--drops", type=int, default=5)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--only", nargs="+", choices=CASES)
    print_table(rows(**vars(parser.parse_args())))
