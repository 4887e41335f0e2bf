"""The scheme that measures Set B and asks a predictor."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from nrsim.errors import NrsimError
from nrsim.nr.configuration import beams_among
from nrsim.predictors.baselines import StrongestMeasured
from nrsim.predictors.contract import Observation, Predictor, PredictorSpec, checked_prediction
from nrsim.scenario.scenario import Scenario
from nrsim.scenario.settings import GnbSettings
from nrsim.schemes.checks import check_sweep
from nrsim.schemes.contract import Choice, Occasion, Sweep


def set_b_sweep(spec: PredictorSpec, scenario: Scenario) -> Sweep:
    """What a predictor with this spec has its UEs measure and report."""
    return Sweep(
        spec.set_b,
        "ssb" if spec.set_b_codebook == "ssb" else "csi-rs",
        scenario.inference.side,
        spec.history,
        skips=scenario.measurement.skipped_occasions > 0,
        strongest=scenario.signalling.max_report_beams if spec.partial_reports else None,
        latency_slots=scenario.carrier.slots(scenario.inference.latency_ms / 1000),
        assistance=spec.assistance,
        patterns=spec.set_b_patterns,
        weights=spec.set_b_weights,
        per_rx_beam=spec.per_rx_beam,
    )


def codebook_notes(trained_on: Sequence[str], gnb: GnbSettings) -> list[str]:
    if not trained_on or gnb.codebook_id in trained_on:
        return []
    known = " and ".join(f"'{each}'" for each in trained_on)
    return [f"trained on the codebook {known}, run on '{gnb.codebook_id}'"]


class Predicted:
    """Refuses a predictor whose sizes do not fit the scenario. `notes` says where it runs outside its training.

    Where the scenario skips no occasions, the prediction is for the occasion just measured. Otherwise each measured
    occasion serves its strongest Set B beam, and the last of them predicts the skipped ones.
    """

    uses_switching = True

    def __init__(self, predictor: Predictor, scenario: Scenario) -> None:
        spec = predictor.spec
        gnb = scenario.gnb
        period_ms = scenario.measurement.period_ms
        if not isinstance(spec, PredictorSpec):
            raise NrsimError(f"its spec must be an nrsim.PredictorSpec, not {type(spec).__name__}.")
        if spec.set_a != gnb.set_a:
            file = scenario.beam_file
            remedy = f"Give another {file.kind}" if file else "Change gnb.beam_azimuths or gnb.beam_zeniths_deg"
            raise NrsimError(
                f"it predicts {spec.set_a} beams, but the scenario's {file.kind if file else 'codebook'} has "
                f"{gnb.set_a}. {remedy}, or use another predictor."
            )
        if not scenario.has_array and (spec.rx_beams not in (None, 1) or spec.set_b_weights is not None):
            raise NrsimError("a trace has one Rx beam and no array, so neither rx_beams nor set_b_weights can apply.")
        if spec.rx_beams not in (None, scenario.ue.rx_beams):
            raise NrsimError(
                f"it scores {spec.rx_beams} Rx beams, but the UEs have {scenario.ue.rx_beams}. "
                "Change ue.beam_azimuths_deg, or use another predictor."
            )
        if spec.set_b_weights is not None and len(spec.set_b_weights[0]) != gnb.rows * gnb.columns:
            raise NrsimError(
                f"its set_b_weights are for {len(spec.set_b_weights[0])} elements, but the array has "
                f"{gnb.rows} x {gnb.columns}. Change gnb.rows or gnb.columns, or use another predictor."
            )
        self._predictor = predictor
        self._scenario = scenario
        self._timing = scenario.measurement
        skipped = self._timing.skipped_occasions
        if spec.set_b_codebook != "set_a" and skipped:
            kind = "SSB" if spec.set_b_codebook == "ssb" else "one with its own weights"
            raise NrsimError(
                f"with measurement.skipped_occasions, measured occasions serve a Set B beam: {kind} is none."
            )
        self._again = scenario.inference.second_round_beams
        self._sweep = set_b_sweep(spec, scenario)
        check_sweep(self._sweep, gnb)
        self.has_model = getattr(predictor, "has_model", True)
        self.codebook_ids = spec.codebook_ids
        self.notes = codebook_notes(spec.codebook_ids, gnb)
        if hasattr(predictor, "update"):
            self.update = predictor.update
        if hasattr(predictor, "reset"):
            self.reset = predictor.reset
        self._choose_set_b = getattr(predictor, "choose_set_b", None)
        self._chosen = dict[int, Sweep]()
        if self._choose_set_b and spec.set_b_patterns:
            raise NrsimError("it has both set_b_patterns and choose_set_b. Keep one.")
        if spec.period_ms not in (None, period_ms):
            self.notes.append(f"trained at a period of {spec.period_ms:g} ms, run at {period_ms:g} ms")
        if spec.horizon > 1 and not skipped:
            self.notes.append("run with no skipped occasions, so its first was scored on the occasion just measured")
        if skipped and spec.history > self._timing.measured_occasions:
            self.notes.append("shown a history that leaves out the skipped occasions within it")
        if spec.horizon < skipped:
            self.notes.append(f"asked for {skipped} occasions, but predicts {spec.horizon}; its last beam was held")

    @property
    def predictor(self) -> Predictor:
        return self._predictor

    def measure(self, occasion: Occasion) -> Sweep | list[Sweep | None]:
        if self._choose_set_b is None:
            return self._sweep
        ues = occasion.ue.tolist()
        if not self._timing.is_skipped(occasion.index):
            answer = self._choose_set_b(occasion)
            sets = list(answer) if isinstance(answer, Iterable) else []
            if not sets or not isinstance(sets[0], Iterable):
                sets = [sets] * len(ues)
            if len(sets) != len(ues):
                raise NrsimError(f"choose_set_b must return beams, or a list of beams for each of {len(ues)} UEs.")
            sweep_of = cache(lambda beams: replace(self._sweep, beams=beams, keeps_history=True))
            for ue, beams in zip(ues, sets, strict=True):
                self._chosen[ue] = sweep_of(beams_among(beams, self._sweep.beams, "What choose_set_b returns"))
        return [self._chosen.get(ue) for ue in ues]

    def choose(self, seen: Observation) -> Choice:
        spec = self._predictor.spec
        timing = self._timing
        if not timing.skipped_occasions:
            scores, *more = self._predict(seen, 1)
            return Choice(scores[:, 0], self._best(scores[:, 0]) if self._again else None, None, *more)
        measured = StrongestMeasured(spec).predict(seen).scores[:, :1]
        certain = (measured == measured.max(axis=2, keepdims=True)).astype(float)
        if not timing.is_skipped(self._scenario.occasion_at(seen.time_s) + 1):
            return Choice(measured[:, 0], rsrp_dbm=measured, probability=certain)
        scores, *later = self._predict(seen, timing.skipped_occasions)
        pairs = zip((measured, certain, np.full(measured.shape, -1)), later, strict=True)
        return Choice(measured[:, 0], None, scores, *(None if b is None else np.hstack([a, b]) for a, b in pairs))

    def _best(self, scores: np.ndarray) -> np.ndarray:
        """A mask of the beams to sweep again, without any that are ruled out."""
        mask = np.zeros(scores.shape, bool)
        np.put_along_axis(mask, np.argsort(-scores, kind="stable")[:, : self._again], True, axis=1)
        return mask & (scores > -np.inf)

    def _predict(self, seen: Observation, instants: int) -> list[Any]:
        """Scores, predicted RSRP, probability and Rx beams, for at most that many instants."""
        prediction = checked_prediction(self._predictor, seen)
        given = (prediction.scores, prediction.rsrp_dbm, prediction.probability, prediction.rx_beam)
        return [None if values is None else values[:, :instants] for values in given]
