"""Time and peak memory at ten times the usual size, and of a large network. Tables stream to disk.

python benchmarks/scaling.py
"""

import time

from tables import print_table
from threadpoolctl import threadpool_limits
from timing import best_apart, label, timed_run

import nrsim

LARGE = {"network.sites": 19, "gnb.rows": 16, "gnb.columns": 16, "gnb.beam_azimuths": 64}
USUAL = {"warmup_s": 0.24, "duration_s": 2.4}
LONG = {"duration_s": 24}  # whole updates of the geometry
# Each run as it is, and then with each change.
RUNS = {
    ("paper-sbp", "sbp2_16_64"): [{"network.ues_per_sector": 100}, LONG],
    ("default", "adaptive"): [{"network.ues_per_sector": 100}, LONG],
    ("paper-sbp", "exhaustive"): [LARGE],
    ("default", "exhaustive"): [LARGE],
}


def measure(preset, predictor, changes):
    return timed_run(nrsim.Scenario.load(preset).override(USUAL | changes), predictor)


def in_turns(preset, predictor):
    """A drop of ten times the duration takes turns with ten usual ones, so that a busy spell slows both alike."""
    usual = nrsim.Scenario.load(preset).override(USUAL)
    seconds = [0.0, 0.0]
    long = nrsim.Simulation(usual.override(LONG), predictor)
    long.step(usual.warmup_s)
    for _ in range(10):
        short = nrsim.Simulation(usual, predictor)
        short.step(usual.warmup_s)
        while not short.finished:
            for place, sim in enumerate((short, long)):
                start = time.process_time()
                sim.step(0.24)
                seconds[place] += time.process_time() - start
    return {"Case": label(preset, predictor, LONG), "Time, over the usual": f"{10 * seconds[1] / seconds[0]:.1f}"}


def rows():
    for run, changes in RUNS.items():
        cases = [(*run, each) for each in ({}, *changes)]
        outcomes = best_apart(measure, cases, rounds=1 if LARGE in changes else 2)
        for case, (later_s, first_s, peak) in zip(cases, outcomes, strict=True):
            yield {
                "Case": label(*case),
                "Set-up and warm-up, s": f"{first_s:.1f}",
                "Then, s": f"{later_s:.1f}",
                "That, over the first": f"{later_s / outcomes[0][0]:.1f}",
                "Both, over the first": f"{(first_s + later_s) / sum(outcomes[0][:2]):.1f}",
                "Peak GB": f"{peak:.2f}",
                "Memory, over the first": f"{peak / outcomes[0][2]:.2f}",
            }


if __name__ == "__main__":
    print_table(rows())
    with threadpool_limits(1):
        print_table(in_turns(*run) for run, changes in RUNS.items() if LONG in changes)
