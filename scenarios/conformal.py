"""A scheme that measures once more just those beams that hold the best one with a chosen probability.

python scenarios/conformal.py
nrsim run paper-sbp --predictor "scenarios/conformal.py:Conformal(coverage=0.95)"
"""

from collections import deque
from dataclasses import replace

import numpy as np

import nrsim


class Conformal:
    """Split conformal prediction around a trained model, calibrated in the loop.

    UEs take turns to measure all of Set A, each once in `turn` occasions. That tells what probability the model gave to
    the best beam. The candidates are all the beams above a low quantile of the latest of those probabilities.
    """

    def __init__(self, coverage=0.9, model="sbp2_8_64", turn=25, window=2000):
        self.model, self.coverage, self.turn = nrsim.load_predictor(model), coverage, turn
        self.calibration, self.threshold = deque(maxlen=window), 0.0

    def measure(self, occasion):
        # The finite-sample rule. With too few samples to keep the promise, every beam is a candidate.
        rank = int((1 - self.coverage) * (len(self.calibration) + 1))
        self.threshold = sorted(self.calibration)[rank - 1] if rank else 0.0
        whole, part = nrsim.Sweep(range(self.model.spec.set_a)), nrsim.Sweep(self.model.spec.set_b)
        return [part if (ue + occasion.index) % self.turn else whole for ue in occasion.ue]

    def choose(self, seen):
        set_b = self.model.spec.set_b
        if len(seen.beams) == len(set_b):
            probability = self.model.predict(seen).probability[:, 0]
            candidates = probability >= self.threshold
            # With one candidate or none, the likeliest beam is served unmeasured.
            return nrsim.Choice(probability, second_round=candidates & (candidates.sum(axis=1, keepdims=True) > 1))
        shown = replace(
            seen, rsrp_dbm=seen.rsrp_dbm[..., set_b], reported=seen.reported[..., set_b], beams=seen.beams[set_b]
        )
        best = seen.rsrp_dbm[:, -1].argmax(axis=1)
        self.calibration.extend(self.model.predict(shown).probability[np.arange(len(best)), 0, best])
        return nrsim.Choice(seen.rsrp_dbm[:, -1])


if __name__ == "__main__":
    changes = {"network.sites": 1, "network.ues_per_sector": 60, "link.enabled": False, "warmup_s": 0.5}
    scenario = nrsim.Scenario.load("paper-sbp").override(changes | {"duration_s": 1, "measurement.filter_samples": 1})
    print("Target, how often the best beam was a candidate, candidates, and the model's own Top-1:")
    for coverage in (0.8, 0.9, 0.97):
        beams = nrsim.run(scenario, Conformal(coverage)).beams.query("beams_measured < 64")
        candidates = np.maximum(beams.beams_measured - 8, 1)
        figures = (beams.genie_rank <= candidates, candidates, beams.genie_rank == 1)
        print(coverage, *(round(each.mean(), 3) for each in figures))
