"""The scheme that measures Set B and asks a predictor."""

from typing import Any

import numpy as np

from nrsim.errors import NrsimError
from nrsim.predictors.baselines import StrongestMeasured
from nrsim.predictors.contract import Observation, Predictor, PredictorSpec, checked_prediction
from nrsim.scenario.scenario import Scenario
from nrsim.schemes.checks import check_sweep
from nrsim.schemes.contract import Choice, Occasion, Sweep


def set_b_sweep(spec: PredictorSpec, scenario: Scenario) -> Sweep:
    """What a predictor with this spec has its UEs measure and report."""
    return Sweep(
        spec.set_b, "ssb" if spec.set_b_codebook == "ssb" else "csi-rs", scenario.inference.side, spec.history,
        skips=scenario.measurement.skipped_occasions > 0,
        strongest=scenario.signalling.max_report_beams if spec.partial_reports else None,
        latency_slots=scenario.carrier.slots(scenario.inference.latency_ms / 1000),
    )  # fmt: skip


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
        self._predictor, self._scenario, self._timing = predictor, scenario, scenario.measurement
        skipped = self._timing.skipped_occasions
        if on_ssb and skipped:
            raise NrsimError("with measurement.skipped_occasions, measured occasions serve a Set B beam: SSB is none.")
        self._again = scenario.inference.second_round_beams
        self._sweep = set_b_sweep(spec, scenario)
        check_sweep(self._sweep, gnb)
        self.codebook_ids, self.notes = spec.codebook_ids, []
        if hasattr(predictor, "update"):
            self.update = predictor.update
        if not spec.knows(gnb.codebook_id):
            known = " and ".join(f"'{each}'" for each in spec.codebook_ids)
            self.notes.append(f"trained on the codebook {known}, run on '{gnb.codebook_id}'")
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
            scores, rsrp_dbm, probability = self._predict(seen, 1)
            return Choice(scores[:, 0], self._best(scores[:, 0]) if self._again else None, None, rsrp_dbm, probability)
        measured = StrongestMeasured(spec).predict(seen).scores[:, :1]
        certain = (measured == measured.max(axis=2, keepdims=True)).astype(float)
        if not timing.is_skipped(self._scenario.occasion_at(seen.time_s) + 1):
            return Choice(measured[:, 0], rsrp_dbm=measured, probability=certain)
        scores, *later = self._predict(seen, timing.skipped_occasions)
        pairs = zip((measured, certain), later, strict=True)
        return Choice(measured[:, 0], None, scores, *(None if b is None else np.hstack([a, b]) for a, b in pairs))

    def _best(self, scores: np.ndarray) -> np.ndarray:
        """A mask of the beams to sweep again, without any that are ruled out."""
        mask = np.zeros(scores.shape, bool)
        np.put_along_axis(mask, np.argsort(-scores, kind="stable")[:, : self._again], True, axis=1)
        return mask & (scores > -np.inf)

    def _predict(self, seen: Observation, instants: int) -> list[Any]:
        """Scores, predicted RSRP and probability, for at most that many instants."""
        prediction = checked_prediction(self._predictor, seen)
        given = (prediction.scores, prediction.rsrp_dbm, prediction.probability)
        return [None if values is None else values[:, :instants] for values in given]
