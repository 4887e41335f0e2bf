"""Baselines that need no model."""

import numpy as np

from nrsim.antenna.codebook import central_beams
from nrsim.predictors.contract import Observation, Prediction, PredictorSpec
from nrsim.scenario.settings import GnbSettings


class StrongestMeasured:
    """The strongest beam of Set B, held for as long as asked: baseline 2 of TR 38.843 6.3.1.

    An SSB beam stands for the narrow beam in its middle, which `gnb` tells.
    """

    def __init__(self, spec: PredictorSpec, gnb: GnbSettings | None = None) -> None:
        self.spec, self._beams = spec, spec.set_b
        if spec.set_b_codebook == "ssb":
            self._beams = [central_beams(gnb or GnbSettings())[ssb] for ssb in spec.set_b]

    def predict(self, seen: Observation) -> Prediction:
        scores = np.full((len(seen.ue), self.spec.horizon, self.spec.set_a), -np.inf)
        scores[:, :, self._beams] = np.where(seen.reported, seen.rsrp_dbm, -np.inf)[:, -1:]
        return Prediction(scores, rsrp_dbm=scores)
