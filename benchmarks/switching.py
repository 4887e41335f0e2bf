"""What the gNB's memory and margin do to each built-in scheme on `default`, and how far each is from the bound.

    python benchmarks/switching.py [--drops N] [--workers W] [--speed-kmph V] [--only NAME ...]

Throughput is the geometric mean over UEs. Intervals are 95%, by resampling paired drops.
"""

import argparse

from tables import geometric_ratio, print_table

import nrsim
from nrsim.plugins.catalog import built_ins

OFF = {"switching.memory_ms": 0, "switching.margin_db": 0}


def rows(drops, workers, speed_kmph, only):
    names = only or [name for name in built_ins() if not name.endswith("_32") and name != "genie"]
    scenario = nrsim.Scenario().override({"ue.speed_kmph": speed_kmph})
    options = {"drops": drops, "workers": workers, "summary_only": True}
    *steady, genie = nrsim.compare(scenario, [*names, "genie"], **options)
    eager = nrsim.compare(scenario.override(OFF), names, **options)
    for with_it, without in zip([*steady, genie], [*eager, genie], strict=True):
        figures = {
            title: " → ".join(format(each.summary[key], form) for each in (without, with_it))
            for title, key, form in (
                ("Switches per UE and s", "beam_switches_per_ue_s", ".1f"),
                ("Served within 1 dB", "served_within_1db", ".3f"),
            )
        }
        yield {
            "Scheme": f"`{with_it.label}`",
            **figures,
            "Throughput, with over without": f"{geometric_ratio(with_it, without):.3f}",
            f"Over `{names[0]}`": f"{geometric_ratio(with_it, steady[0]):.3f}",
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--drops", type=int, default=6)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--speed-kmph", type=float, default=3)
    parser.add_argument("--only", nargs="+", help="these schemes, the first as the baseline")
    print_table(rows(**vars(parser.parse_args())))
