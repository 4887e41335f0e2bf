"""A comparison of five predictors, which share a channel, against five runs. One worker does the work.

python benchmarks/compare_speed.py
"""

import time

from tables import print_table
from threadpoolctl import threadpool_limits
from timing import command_s, warm_up

import nrsim

FIVE = {
    "paper-sbp": ["exhaustive", "bl_16_64", "sbp1_16_64", "sbp2_16_64", "spatial_16_64"],
    "paper-tbp": ["exhaustive", "snh_32_32", "tbp_32_32", "tbp_16_32", "temporal_16_32"],
    "default": ["exhaustive", "hierarchical", "sbp2_16_64", "spatial_16_64", "adaptive"],
}


def by_command(preset, names):
    return command_s(
        f"{'compare' if len(names) > 1 else 'run'} {preset} --predictor {' --predictor '.join(names)}", None
    )


def in_python(preset, names):
    """Like the command, it keeps just the summary. Unlike it, it has no start-up."""
    start = time.perf_counter()
    with threadpool_limits(1):
        if len(names) > 1:
            nrsim.compare(preset, names, summary_only=True)
        else:
            nrsim.run(preset, names[0], summary_only=True)
    return time.perf_counter() - start


def rows():
    for preset, names in FIVE.items():
        for through, seconds in (("`nrsim compare`", by_command), ("`nrsim.compare`", in_python)):
            rounds = [(sum(seconds(preset, [name]) for name in names), seconds(preset, names)) for _ in range(2)]
            apart, together = map(min, zip(*rounds, strict=True))
            yield {
                "Preset": f"`{preset}`",
                "Through": through,
                "Five runs, s": f"{apart:.1f}",
                "Compared, s": f"{together:.1f}",
                "Faster by": f"{apart / together:.2f}x",
            }


if __name__ == "__main__":
    warm_up("exhaustive")
    print_table(rows())
