"""Time and peak memory at ten times the usual size, and of a large network. Tables stream to disk.

python benchmarks/scaling.py
"""

from tables import print_table
from timing import best_apart, label, timed_run

import nrsim

LARGE = {"network.sites": 19, "gnb.rows": 16, "gnb.columns": 16, "gnb.beam_azimuths": 64}
# Each run as it is, and then with each change. The durations are whole updates of the geometry.
RUNS = {
    ("paper-sbp", "sbp2_16_64"): [{"network.ues_per_sector": 100}, {"duration_s": 24}],
    ("default", "adaptive"): [{"network.ues_per_sector": 100}, {"duration_s": 24}],
    ("paper-sbp", "exhaustive"): [LARGE],
    ("default", "exhaustive"): [LARGE],
}


def measure(preset, predictor, changes):
    return timed_run(nrsim.Scenario.load(preset).override({"warmup_s": 0.24, "duration_s": 2.4} | changes), predictor)


def rows():
    for run, changes in RUNS.items():
        cases = [(*run, each) for each in ({}, *changes)]
        outcomes = best_apart(measure, cases, rounds=1 if LARGE in changes else 2)
        for case, (later_s, first_s, peak) in zip(cases, outcomes, strict=True):
            yield {
                "Case": label(*case), "Set-up and warm-up, s": f"{first_s:.1f}", "Then, s": f"{later_s:.1f}",
                "That, over the first": f"{later_s / outcomes[0][0]:.1f}",
                "Both, over the first": f"{(first_s + later_s) / sum(outcomes[0][:2]):.1f}", "Peak GB": f"{peak:.2f}",
                "Memory, over the first": f"{peak / outcomes[0][2]:.2f}",
            }  # fmt: skip


if __name__ == "__main__":
    print_table(rows())
