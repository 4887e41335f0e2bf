"""What the speed benchmarks share: a process for each measurement, and the yardstick of a matrix product."""

import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time

import numpy as np
from threadpoolctl import threadpool_limits

import nrsim


def seconds_per_gflop() -> float:
    """Of one core, in float32."""
    matrix = np.ones((2000, 2000), np.float32)
    best = np.inf
    with threadpool_limits(1):
        for _ in range(5):
            start = time.process_time()
            matrix @ matrix
            best = min(best, time.process_time() - start)
    return best / 16


def peak_gb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def warm_up(predictor) -> None:
    """Have the code imported, and compiled or loaded."""
    nrsim.run(nrsim.Scenario().override({"network.ues_per_sector": 1, "duration_s": 0.1}), "adaptive")
    nrsim.load_predictor(predictor)


def timed_run(scenario, predictor) -> tuple[float, float, float]:
    """CPU seconds after the warm-up, those up to its end, and peak GB. Tables stream to disk."""
    marks = []

    def stopwatch(sim):
        yield sim.wait(seconds=scenario.warmup_s)
        marks.append(time.process_time())

    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        warm_up(predictor)
        start = time.process_time()
        nrsim.run(scenario, predictor, script=stopwatch, out=folder)
        return time.process_time() - marks[0], marks[0] - start, peak_gb()


def best_apart(measure, cases, rounds: int = 3) -> list:
    """Each case's least of each figure, from new processes. They take turns, so a busy spell falls on no one."""
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        outcomes = [pool.starmap(measure, cases, chunksize=1) for _ in range(rounds)]
    return np.min(outcomes, axis=0).tolist()


def command_s(command: str, folder, environment=None) -> float:
    """Wall-clock time of an `nrsim` command, start-up included."""
    start = time.perf_counter()
    words = [sys.executable, "-m", "nrsim", *command.split()]
    subprocess.run(words, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def label(preset, predictor, changes) -> str:
    return f"`{preset}`, `{predictor}`" + "".join(f", `{key}={value}`" for key, value in changes.items())
