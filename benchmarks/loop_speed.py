"""The cost of the closed loop, in GF per simulated second, and its peak memory.

    python benchmarks/loop_speed.py [--scale]

GF per simulated second is one core's CPU seconds for each further simulated second, times that core's float32
GFLOP/s in a 2000 x 2000 matrix product timed in the same process. Each case runs in a process of its own.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time

import numpy as np
from threadpoolctl import threadpool_limits

import nrsim

CASES = [
    ("paper-sbp", "sbp2_16_64", {}),
    ("paper-sbp", "exhaustive", {}),
    ("paper-sbp", "sbp2_16_64", {"inference.side": "ue"}),
    ("paper-sbp", "sbp2_16_64", {"link.enabled": False}),
    ("default", "spatial_16_64", {}),
    ("paper-tbp", "snh_32_32", {}),
    ("tr38843", "sbp2_16_64", {}),
]
SCALE = [
    ("paper-sbp", "sbp2_16_64", {}),
    ("paper-sbp", "sbp2_16_64", {"network.ues_per_sector": 100}),
    ("paper-sbp", "sbp2_16_64", {"duration_s": 48}),
    ("paper-sbp", "exhaustive", {"network.sites": 19, "gnb.rows": 16, "gnb.columns": 16, "gnb.beam_azimuths": 64}),
]


def gflops() -> float:
    matrix, best = np.ones((2000, 2000), np.float32), np.inf
    for _ in range(5):
        start = time.process_time()
        matrix @ matrix
        best = min(best, time.process_time() - start)
    return 16 / best


def measure(preset, predictor, changes) -> tuple[float, str]:
    # Whole update intervals of both grids at 30 km/h, and of the serving site's at 3.
    scenario = nrsim.Scenario.load(preset).override({"warmup_s": 0.24, "duration_s": 4.8} | changes)
    marks = []

    def stopwatch(sim):
        yield sim.wait(seconds=scenario.warmup_s)
        marks.append(time.process_time())

    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        nrsim.run(scenario.override({"duration_s": 0.01, "network.ues_per_sector": 1}), predictor)  # compiles
        start = time.process_time()
        nrsim.run(scenario, predictor, script=stopwatch, out=folder)
        cost = (time.process_time() - marks[0]) / scenario.duration_s
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
        rate = gflops()
    label = " ".join([preset, predictor, *(f"{key}={value}" for key, value in changes.items())])
    return cost, f"| {label} | {cost * rate:.0f} | {cost:.2f} | {rate:.0f} | {marks[0] - start:.1f} | {peak_gb:.2f} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", action="store_true", help="ten times the UEs or the duration, and a large network")
    cases = SCALE if parser.parse_args().scale else CASES
    print("| Case | GF per simulated s | CPU s per simulated s | GFLOP/s | Set-up and warm-up, s | Peak GB |")
    print("|---|---|---|---|---|---|")
    # The cases take turns, and each one's best counts, so that a busy spell on the machine falls on no one of them.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rounds = [pool.starmap(measure, cases, chunksize=1) for _ in range(1 if cases is SCALE else 3)]
    for runs in zip(*rounds, strict=True):
        print(min(runs)[1])
