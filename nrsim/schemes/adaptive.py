"""The least measurement that holds a UE's throughput. It uses nothing but the public contracts."""

import numpy as np

from nrsim.errors import NrsimError
from nrsim.predictors.contract import Observation, Predictor
from nrsim.schemes.contract import Choice, Occasion, Sweep


class Adaptive:
    """Measures a model's small Set B, and sweeps its candidates again where a miss would cost throughput.

    The model must give probabilities and predicted RSRP. A candidate is worth its measurement if the chance that it
    is the best, times the share of its rate that the UE gains for each dB, exceeds `price`. So a weak link gets more.
    """

    name = "adaptive"
    uses_switching = True

    def __init__(self, model: Predictor, price: float = 0.004, most: int = 4) -> None:
        self._model = model
        self._price = price
        self._most = most
        if model.spec.rx_beams is not None or hasattr(model, "choose_set_b"):
            raise NrsimError("adaptive takes no model that predicts beam pairs or chooses its Set B.")
        if hasattr(model, "reset"):
            self.reset = model.reset
        self.codebook_ids = model.spec.codebook_ids
        self.monitoring_beams = range(model.spec.set_a // 2)  # the upper rows, which hold nearly every best beam

    def measure(self, occasion: Occasion) -> Sweep:
        scenario = occasion.scenario
        spec = self._model.spec
        if scenario.gnb.set_a != spec.set_a or scenario.measurement.skipped_occasions:
            raise NrsimError(f"it needs a Set A of {spec.set_a} beams, and no skipped occasions.")
        self._noise_dbm = scenario.ue_noise_dbm
        self._sweeps_serving_beam = scenario.switching.is_on(scenario.measurement.period_ms)
        return Sweep(
            spec.set_b,
            side=scenario.inference.side,
            latency_slots=scenario.carrier.slots(scenario.inference.latency_ms / 1000),
            assistance=spec.assistance,
            patterns=spec.set_b_patterns,
            weights=spec.set_b_weights,
            per_rx_beam=spec.per_rx_beam,
        )

    def choose(self, seen: Observation) -> Choice:
        prediction = self._model.predict(seen)
        if prediction.probability is None or prediction.rsrp_dbm is None:
            raise NrsimError("its model must give probability and rsrp_dbm.")
        scores = prediction.scores[:, 0]
        chance = prediction.probability[:, 0]
        ues = np.arange(len(scores))[:, None]
        ranked = np.argsort(-scores, kind="stable")[:, : self._most]
        snr = 10 ** ((prediction.rsrp_dbm[ues, 0, ranked[:, :1]] - self._noise_dbm) / 10)
        per_db = np.log(10) / 10 * snr / (1 + snr) / np.log1p(snr)  # of Shannon's rate
        worth = chance[ues, ranked] * per_db > self._price
        worth[:, 0] = worth[:, 1:].any(axis=1)  # the favourite is measured only against a rival
        again = np.zeros(scores.shape, bool)
        again[ues, ranked] = worth
        if self._sweeps_serving_beam:  # or the gNB could not tell how far behind it is
            again |= worth[:, :1] & (np.arange(scores.shape[1]) == seen.serving_beam[:, None])
        return Choice(scores, again, None, prediction.rsrp_dbm, prediction.probability)
