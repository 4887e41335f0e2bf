"""A predictor that learns from monitoring, and so recovers when every gNB gets a wider array.

python scenarios/online_learning.py
"""

import numpy as np

import nrsim


class Learning:
    """A bundled model, whose probabilities are corrected by ridge regression on random features of Set B."""

    def __init__(self, name="sbp2_16_64", features=384, ridge=3.0):
        self.model = nrsim.load_predictor(name)
        self.spec = self.model.spec
        self.projection = np.random.default_rng(0).normal(size=(len(self.spec.set_b) + 1, features))
        self.gram, self.moments = ridge * np.eye(features), np.zeros((features, self.spec.set_a))
        self.weights = np.zeros_like(self.moments)

    def features(self, seen):
        amplitude = 10 ** ((seen.rsrp_dbm[:, -1] - seen.rsrp_dbm[:, -1].max(axis=1, keepdims=True)) / 20)
        return np.cos(np.column_stack([amplitude, np.ones(len(amplitude))]) @ self.projection * 1.5) / 4

    def predict(self, seen):
        return nrsim.Prediction(self.model.predict(seen).probability + (self.features(seen) @ self.weights)[:, None])

    def update(self, seen, measured_dbm):
        """`measured_dbm` is [ue, Set A], and NaN for the beams that monitoring left out."""
        label = np.exp(np.nan_to_num(measured_dbm - np.nanmax(measured_dbm, axis=1, keepdims=True), nan=-np.inf))
        error = label / label.sum(axis=1, keepdims=True) - self.model.predict(seen).probability[:, 0]
        features = self.features(seen)
        self.gram += features.T @ features
        self.moments += features.T @ error
        self.weights = np.linalg.solve(self.gram, self.moments)


if __name__ == "__main__":
    changes = {"network.sites": 1, "link.enabled": False, "monitoring.enabled": True, "duration_s": 3.8}
    scenario = nrsim.Scenario.load("paper-sbp").override(changes | {"events": [{"at_s": 1, "gnb": {"columns": 16}}]})
    print("Within 1 dB, in each second:")
    for result in nrsim.compare(scenario, ["sbp2_16_64", Learning]):
        beams = result.beams
        print(result.label, *(beams.gap_db < 1).groupby(beams.time_s // 1).mean().round(3))
