"""Baselines that need no model."""

import numpy as np

from nrsim.predictors.contract import Observation, Prediction, PredictorSpec


class StrongestMeasured:
    """The strongest beam of Set B, held for as long as asked: baseline 2 of TR 38.843 6.3.1."""

    def __init__(self, spec: PredictorSpec) -> None:
        self.spec = spec

    def predict(self, seen: Observation) -> Prediction:
        scores = np.full((len(seen.ue), self.spec.horizon, self.spec.set_a), -np.inf)
        scores[:, :, self.spec.set_b] = np.where(seen.reported, seen.rsrp_dbm, -np.inf)[:, -1:]
        return Prediction(scores, rsrp_dbm=scores)
