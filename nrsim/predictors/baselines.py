"""Baselines that need no model."""

from dataclasses import replace

import numpy as np

from nrsim.antenna.codebook import central_beams
from nrsim.errors import NrsimError
from nrsim.predictors.contract import Observation, Prediction, PredictorSpec
from nrsim.scenario.settings import GnbSettings


class StrongestMeasured:
    """The strongest beam of Set B, held for as long as asked: baseline 2 of TR 38.843 6.3.1.

    An SSB beam stands for the narrow beam in its middle, which `gnb` tells.
    """

    has_model = False

    def __init__(self, spec: PredictorSpec, gnb: GnbSettings | None = None) -> None:
        if spec.set_b_codebook == "own":
            raise NrsimError("a Set B with its own weights holds no beam of Set A, so its strongest is no baseline.")
        self.spec = spec if spec.rx_beams is None else replace(spec, rx_beams=None)
        on_ssb = spec.set_b_codebook == "ssb"
        self._beams = np.array(central_beams(gnb or GnbSettings()) if on_ssb else range(spec.set_a))

    def predict(self, seen: Observation) -> Prediction:
        scores = np.full((len(seen.ue), self.spec.horizon, self.spec.set_a), -np.inf)
        scores[:, :, self._beams[seen.beams]] = np.where(seen.reported, seen.rsrp_dbm, -np.inf)[:, -1:]
        return Prediction(scores, rsrp_dbm=scores)
