"""Time and peak memory at ten times the usual size, and of a large network. Tables stream to disk.

python benchmarks/scaling.py
"""

import tempfile
import time

from tables import print_table
from threadpoolctl import threadpool_limits
from timing import best_apart, label, peak_gb, warm_up

import nrsim

LARGE = {"network.sites": 19, "gnb.rows": 16, "gnb.columns": 16, "gnb.beam_azimuths": 64}
# Each run as it is, and then with each change.
RUNS = {
    ("paper-sbp", "sbp2_16_64"): [{"network.ues_per_sector": 100}, {"duration_s": 20}],
    ("default", "adaptive"): [{"network.ues_per_sector": 100}, {"duration_s": 20}],
    ("paper-sbp", "exhaustive"): [LARGE],
}


def measure(preset, predictor, changes):
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        warm_up(predictor)
        start = time.process_time()
        nrsim.run(nrsim.Scenario.load(preset).override(changes), predictor, out=folder)
        return time.process_time() - start, peak_gb()


def rows():
    for run, changes in RUNS.items():
        cases = [(*run, each) for each in ({}, *changes)]
        outcomes = best_apart(measure, cases, rounds=2)
        for case, (seconds, peak) in zip(cases, outcomes, strict=True):
            yield {
                "Case": label(*case), "CPU s": f"{seconds:.1f}",
                "Time, over the first": f"{seconds / outcomes[0][0]:.1f}", "Peak GB": f"{peak:.2f}",
                "Memory, over the first": f"{peak / outcomes[0][1]:.2f}",
            }  # fmt: skip


if __name__ == "__main__":
    print_table(rows())
