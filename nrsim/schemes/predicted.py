"""The scheme that measures Set B and asks a predictor."""

import numpy as np

from nrsim.errors import NrsimError
from nrsim.predictors.baselines import StrongestMeasured
from nrsim.predictors.contract import Observation, Prediction, Predictor, PredictorSpec, checked_scores
from nrsim.scenario.scenario import Scenario
from nrsim.schemes.checks import check_sweep
from nrsim.schemes.contract import Choice, Occasion, Sweep


class Predicted:
    """Refuses a predictor whose sizes do not fit the scenario. `notes` says where it runs outside its training.

    Where the scenario skips no occasions, the prediction is for the occasion just measured. Otherwise each measured
    occasion serves its strongest Set B beam, and the last of them predicts the skipped ones.
    """

    def __init__(self, predictor: Predictor, scenario: Scenario) -> None:
        spec, gnb, period_ms = predictor.spec, scenario.gnb, scenario.measurement.period_ms
        if not isinstance(spec, PredictorSpec):
            raise NrsimError(f"its spec must be an nrsim.PredictorSpec, not {type(spec).__name__}.")
        if spec.set_a != gnb.set_a:
            raise NrsimError(
                f"it predicts {spec.set_a} beams, but the scenario's codebook has {gnb.set_a}. "
                "Change gnb.beam_azimuths or gnb.beam_zeniths_deg, or use another predictor."
            )
        on_ssb = spec.set_b_codebook == "ssb"
        self._predictor, self._timing = predictor, scenario.measurement
        skipped = self._timing.skipped_occasions
        if on_ssb and skipped:
            raise NrsimError("with measurement.skipped_occasions, measured occasions serve a Set B beam: SSB is none.")
        self._sweep = Sweep(
            spec.set_b, "ssb" if on_ssb else "csi-rs", scenario.inference.side, spec.history, skipped > 0
        )
        check_sweep(self._sweep, gnb)
        self.notes = []
        if spec.codebook_id not in (None, gnb.codebook_id):
            self.notes.append(f"trained on the codebook '{spec.codebook_id}', run on '{gnb.codebook_id}'")
        if spec.period_ms not in (None, period_ms):
            self.notes.append(f"trained at a period of {spec.period_ms:g} ms, run at {period_ms:g} ms")
        if spec.horizon > 1 and not skipped:
            self.notes.append("run with no skipped occasions, so its first was scored on the occasion just measured")
        if skipped and spec.history > self._timing.measured_occasions:
            self.notes.append("shown a history that leaves out the skipped occasions within it")
        if spec.horizon < skipped:
            self.notes.append(f"asked for {skipped} occasions, but predicts {spec.horizon}; its last beam was held")

    def measure(self, occasion: Occasion) -> Sweep:
        return self._sweep

    def choose(self, seen: Observation) -> Choice:
        spec, timing = self._predictor.spec, self._timing
        if not timing.skipped_occasions:
            return Choice(self._predict(seen)[:, 0])
        measured = StrongestMeasured(spec).predict(seen).scores[:, 0]
        if not timing.is_skipped(round(seen.time_s * 1000 / timing.period_ms) + 1):
            return Choice(measured)
        return Choice(measured, ahead=self._predict(seen)[:, : timing.skipped_occasions])

    def _predict(self, seen: Observation) -> np.ndarray:
        spec = self._predictor.spec
        shape, prediction = (len(seen.ue), spec.horizon, spec.set_a), self._predictor.predict(seen)
        if not isinstance(prediction, Prediction):
            raise NrsimError(f"predict must return an nrsim.Prediction, not {type(prediction).__name__}.")
        for name in ("probability", "rsrp_dbm"):
            if getattr(prediction, name) is not None:
                checked_scores(getattr(prediction, name), shape, "ue, horizon, Set A", f"the values of {name}")
        return checked_scores(prediction.scores, shape, "ue, horizon, Set A")
