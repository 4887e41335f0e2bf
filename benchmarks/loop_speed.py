"""The cost of the closed loop, in GF per simulated second, and its peak memory.

    python benchmarks/loop_speed.py

GF per simulated second is one core's CPU seconds for each further simulated second, times that core's float32
GFLOP/s in a 2000 x 2000 matrix product timed in the same process. Tables stream to disk.
"""

import tempfile
import time

from tables import print_table
from threadpoolctl import threadpool_limits
from timing import best_apart, gflops, label, peak_gb, warm_up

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
    marks = []

    def stopwatch(sim):
        yield sim.wait(seconds=scenario.warmup_s)
        marks.append(time.process_time())

    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        warm_up(predictor)
        start = time.process_time()
        nrsim.run(scenario, predictor, script=stopwatch, out=folder)
        return (time.process_time() - marks[0]) / scenario.duration_s, marks[0] - start, peak_gb(), gflops()


if __name__ == "__main__":
    print_table(
        {
            "Case": label(*case), "GF per simulated s": f"{cost * rate:.0f}", "CPU s per simulated s": f"{cost:.2f}",
            "GFLOP/s": f"{rate:.0f}", "Set-up and warm-up, s": f"{first_s:.1f}", "Peak GB": f"{peak:.2f}",
        }
        for case, (cost, first_s, peak, rate) in zip(CASES, best_apart(measure, CASES), strict=True)
    )  # fmt: skip
