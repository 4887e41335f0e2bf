"""The cost of the closed loop, in GF per simulated second, and its peak memory.

    python benchmarks/loop_speed.py

GF per simulated second is one core's CPU seconds for each further simulated second, times that core's float32
GFLOP/s in a 2000 x 2000 matrix product timed in the same processes. Tables stream to disk.
"""

from tables import print_table
from timing import best_apart, label, seconds_per_gflop, timed_run

import nrsim

CASES = [
    ("paper-sbp", "sbp2_16_64", {}),
    ("paper-tbp", "tbp_32_32", {}),
    ("default", "adaptive", {}),
    ("default", "spatial_16_64", {}),
    ("default", "hierarchical", {}),
    ("tr38843", "sbp2_16_64", {}),
    ("paper-sbp", "exhaustive", {}),
    ("paper-sbp", "sbp2_16_64", {"inference.side": "ue"}),
    ("paper-sbp", "sbp2_16_64", {"link.enabled": False}),
    ("paper-sbp", "sbp2_16_64", {"ue.speed_kmph": 120}),
]


def measure(preset, predictor, changes):
    # Whole update intervals of both grids at 30 km/h, and of the serving site's at 3.
    scenario = nrsim.Scenario.load(preset).override({"warmup_s": 0.24, "duration_s": 4.8} | changes)
    later_s, first_s, peak = timed_run(scenario, predictor)
    return later_s / scenario.duration_s, first_s, peak, seconds_per_gflop()


if __name__ == "__main__":
    print_table(
        {
            "Case": label(*case),
            "GF per simulated s": f"{cost / each_s:.0f}",
            "CPU s per simulated s": f"{cost:.2f}",
            "GFLOP/s": f"{1 / each_s:.0f}",
            "Set-up and warm-up, s": f"{first_s:.1f}",
            "Peak GB": f"{peak:.2f}",
        }
        for case, (cost, first_s, peak, each_s) in zip(CASES, best_apart(measure, CASES), strict=True)
    )
