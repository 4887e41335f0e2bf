"""Accuracy of the bundled models in the closed loop, on drops that none was trained on.

    python benchmarks/models.py [--drops N] [--workers W] [--only WORD]

Each model stands beside the strongest beam of its own Set B. The data plane is off, which changes no accuracy.
Intervals are 95%, by resampling drops.
"""

import argparse

from tables import print_table

import nrsim
from nrsim.predictors.baselines import StrongestMeasured
from nrsim.results.intervals import estimate
from nrsim.training.recipes import RECIPES

SPATIAL, TEMPORAL = ([name for name in RECIPES if name.endswith(ending)] for ending in ("_64", "_32"))
QUARTER = ["sbp2_16_64", "spatial_16_64"]
WHOLE = ["tbp_32_32", "temporal_32_32"]
REL19 = {"signalling.profile": "rel19"}
BRIEF = {"duration_s": 0.4}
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


def rows(drops, workers, only):
    for title, preset, changes, names in CASES:
        scenario = nrsim.Scenario.load(preset).override(changes | {"link.enabled": False})
        if not (names := [name for name in names if only in f"{title} {name}"]):
            continue
        baselines = [StrongestMeasured(nrsim.load_predictor(name).spec, scenario.gnb) for name in names]
        results = nrsim.compare(scenario, [*names, *baselines], drops=drops, workers=workers, seed=1, summary_only=True)
        for name, own, plain in zip(names, results, results[len(names) :], strict=False):
            within = own.draws["within_1db"]
            baseline = plain.draws["within_1db"]
            yield {
                "Scenario": title,
                "Model": f"`{name}`",
                "Top-1": f"{own.summary['top1']:.3f}",
                "Within 1 dB": f"{estimate(within, drops):.3f}",
                "Strongest of Set B": f"{baseline[0]:.3f}",
                "Gain": f"{estimate(within - baseline, drops):.3f}",
                "Mean gap, dB": f"{own.summary['gap_db']:.2f}",
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--drops", type=int, default=10)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--only", default="", help="just the rows whose scenario and model hold this text")
    arguments = parser.parse_args()
    print_table(rows(**vars(arguments)))
