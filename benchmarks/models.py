"""Accuracy of the bundled models in the closed loop, on drops that none was trained on.

    python benchmarks/models.py [--drops N] [--workers W] [--only WORD]

Each model stands beside the strongest beam of its own Set B. The data plane is off, which changes no accuracy.
Intervals are 95%, over drops.
"""

import argparse

import numpy as np
from scipy.stats import t

import nrsim
from nrsim.predictors.baselines import StrongestMeasured
from nrsim.training.recipes import RECIPES

SPATIAL, TEMPORAL = ([name for name in RECIPES if name.endswith(ending)] for ending in ("_64", "_32"))
QUARTER, WHOLE = ["sbp2_16_64", "spatial_16_64"], ["tbp_32_32", "temporal_32_32"]
REL19, BRIEF = {"signalling.profile": "rel19"}, {"duration_s": 0.4}
# Title, preset, settings, models.
CASES = [
    ("paper-sbp", "paper-sbp", {}, SPATIAL),
    ("4x4 array", "paper-sbp", BRIEF | {"gnb.columns": 4}, QUARTER),
    ("4x16 array", "paper-sbp", BRIEF | {"gnb.columns": 16}, QUARTER),
    ("tr38843", "tr38843", BRIEF, [*QUARTER, "spatial_8_64", "wide_16_64"]),
    ("UMi", "paper-sbp", BRIEF | {"channel.model": "UMi"}, QUARTER),
    ("V19.2, untrained", "paper-sbp", BRIEF | {"channel.version": "19.2"}, QUARTER),
    ("InH, untrained", "paper-sbp", BRIEF | {"channel.model": "InH", "network.ues_per_sector": 5}, QUARTER),
    ("rel19", "paper-sbp", BRIEF | REL19, QUARTER),
    ("rel19, at the UE", "paper-sbp", BRIEF | REL19 | {"inference.side": "ue"}, QUARTER),
    ("paper-tbp", "paper-tbp", {}, TEMPORAL),
    *((f"{v} km/h", "paper-tbp", {"ue.speed_kmph": v, "duration_s": 1.44}, WHOLE) for v in (3, 60, 120)),
    ("paper-tbp, rel19", "paper-tbp", REL19 | {"duration_s": 1.44}, WHOLE),
]


def by_drop(result):
    ues = result.ues
    return (ues.within_1db * ues.samples).groupby(ues["drop"]).sum() / ues.samples.groupby(ues["drop"]).sum()


def interval(values):
    return f"{np.mean(values):.3f} ± {t.ppf(0.975, len(values) - 1) * values.sem():.3f}"


def rows(drops, workers, only):
    yield "| Scenario | Model | Top-1 | Within 1 dB | Strongest of Set B | Gain | Mean gap, dB |\n" + "|---" * 7 + "|"
    for title, preset, changes, names in CASES:
        scenario = nrsim.Scenario.load(preset).override(changes | {"link.enabled": False})
        for name in (name for name in names if only in f"{title} {name}"):
            baseline = StrongestMeasured(nrsim.load_predictor(name).spec, scenario.gnb)
            own, plain = nrsim.compare(scenario, [name, baseline], drops=drops, workers=workers, seed=1)
            cells = [title, f"`{name}`", f"{own.summary['top1']:.3f}", interval(by_drop(own))]
            cells += [f"{by_drop(plain).mean():.3f}", interval(by_drop(own) - by_drop(plain))]
            yield f"| {' | '.join(cells)} | {own.summary['gap_db']:.2f} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--drops", type=int, default=10)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--only", default="", help="just the rows whose scenario and model hold this text")
    arguments = parser.parse_args()
    for row in rows(arguments.drops, arguments.workers, arguments.only):
        print(row, flush=True)
