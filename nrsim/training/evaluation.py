"""Scores a predictor on data sets, through the same contract and by the same rules as the closed loop."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import numpy as np

from nrsim.errors import NrsimError, blaming
from nrsim.nr.reports import NOT_REPORTED_DBM
from nrsim.plugins.loader import Plugin, find_plugin
from nrsim.predictors.baselines import StrongestMeasured
from nrsim.predictors.contract import Observation, Prediction, checked_prediction
from nrsim.results.tables import ACCURACIES
from nrsim.runs.workers import Progress
from nrsim.scenario.procedures import MeasurementSettings
from nrsim.schemes.predicted import Predicted
from nrsim.simulation.scoring import accuracy_terms, against_genie
from nrsim.streams import Streams
from nrsim.training import Side, Split
from nrsim.training.dataset import Dataset, Datasets, open_datasets
from nrsim.training.examples import caveats, check_fit, drop_examples, loop_view

_CONFIDENCE_BINS = 10
_MEANS = ("within_1db", "top1", "top2", "top4", "gap_db", "no_prediction_share", "edge_within_1db", "rsrp_error_db")


def evaluate(
    data: Datasets,
    predictor: Any,
    *,
    split: Split = "test",
    side: Side | None = None,
    set_b: Sequence[int] | None = None,
    progress: Progress | None = None,
) -> list[dict[str, Any]]:
    """For each data set, the predictor's accuracy, with that of the strongest beam of its Set B as `baseline`.

    Args:
        split: the drops to score.
        side: where the predictor runs; by default, where the data set's scenario has it.
        set_b: the Set B of an ONNX file that does not state its own.
    """
    if split not in get_args(Split) or side not in (None, *get_args(Side)):
        raise NrsimError(f"split is one of {', '.join(get_args(Split))}, and side is 'ue' or 'network'.")
    datasets = open_datasets(data)
    plugin = find_plugin(predictor, set_b=set_b)
    notes = []
    for each in datasets:
        instance = plugin.make(each.scenario)
        if not hasattr(instance, "spec") or hasattr(instance, "choose_set_b"):
            raise NrsimError(f"{plugin.name} is a scheme, or picks its Set B like one. Only `nrsim run` can score it.")
        with blaming(f"{each.name} does not fit {plugin.name}"):
            own = Predicted(instance, each.scenario).notes
        check_fit(each, instance.spec)
        notes.append([f"{plugin.name} was {note}" for note in own + caveats(each, instance.spec, side)])
        if split != "test" and not isinstance(instance, StrongestMeasured):
            notes[-1].append(f"the split '{split}' flatters a model that was trained on {each.name}")
        if not each.drops(split):
            raise NrsimError(f"{each.name} has no {split} drops. Collect more, or use --split all.")
    return [_score(each, plugin, split, side, progress) | {"notes": n} for each, n in zip(datasets, notes, strict=True)]


def _score(data: Dataset, plugin: Plugin, split: Split, side: Side | None, progress: Progress | None) -> dict[str, Any]:
    scenario = data.scenario
    spec = plugin.make(scenario).spec
    baseline = StrongestMeasured(spec, scenario.gnb)
    own = _Tally(scenario.measurement, spec.horizon)
    plain = _Tally(scenario.measurement, spec.horizon)
    drops = drop_examples(data, spec, split, [loop_view(data, side)], judged=True)
    for drop, (examples, cell) in zip(data.drops(split), drops, strict=True):
        predictor = plugin.make(scenario)
        rng = Streams(data.seed, drop, training=True).get("scheme", 0)
        last_cell = cell[0].copy()
        # There is an example for each UE at each of some occasions.
        for rows in np.arange(len(examples.past)).reshape(-1, scenario.ues):
            ue = np.flatnonzero(examples.measured[rows, -1])
            future = examples.future[rows]
            own_prediction = plain_prediction = None
            stayed = np.zeros(future.shape, bool)
            if len(ue):
                past = examples.past[rows[ue]]
                end = past[0, -1] // scenario.ues
                rsrp_dbm = examples.seen_dbm[past].astype(float)
                reported = examples.measured[rows[ue], :, None] & (rsrp_dbm != NOT_REPORTED_DBM)
                time_s = scenario.occasion_s(data.occasions[end])
                seen = Observation(rsrp_dbm, reported, np.array(spec.set_b), ue, cell[end, ue], time_s, rng, 0 * ue - 1)
                stayed[ue] = cell.ravel()[future[ue]] == seen.cell[:, None]
                plain_prediction = Prediction(baseline.predict(seen).scores)
                handed_over = ue[seen.cell != last_cell[ue]]
                last_cell[ue] = seen.cell
                with blaming(plugin.name):
                    if len(handed_over) and hasattr(predictor, "reset"):
                        predictor.reset(handed_over)
                    own_prediction = checked_prediction(predictor, seen)
            window = _Window(examples.label_dbm[future], future >= 0, stayed, examples.at_edge[rows], ue)
            own.add(own_prediction, window)
            plain.add(plain_prediction, window)
        if progress is not None:
            progress(1)
    about = {"predictor": plugin.name, "data": data.name, "split": split, "drops": len(data.drops(split))}
    return about | own.figures() | {"baseline": plain.figures()}


class _Window(NamedTuple):
    """What one occasion's predictions are held against."""

    truth_dbm: np.ndarray  # [ue, instant, Set A]
    is_sample: np.ndarray  # [ue, instant]
    is_predicted: np.ndarray  # [ue, instant]: the UE was measured, and is still in that cell
    at_edge: np.ndarray  # [ue]
    shown: np.ndarray  # the UEs that the predictor was shown


class _Tally:
    """Sums and counts, so that memory does not grow with the data."""

    def __init__(self, timing: MeasurementSettings, horizon: int) -> None:
        self._timing = timing
        self._horizon = horizon
        self._scored = max(1, timing.skipped_occasions)  # the instants that the loop would score
        self._sums: dict[tuple[str, int], np.ndarray] = defaultdict(lambda: np.zeros(2))  # by figure and instant
        self._overconfidence = np.zeros(_CONFIDENCE_BINS)

    def add(self, prediction: Prediction | None, window: _Window) -> None:
        for step in range(window.is_sample.shape[1]):
            truth_dbm = window.truth_dbm[:, step]
            is_sample = window.is_sample[:, step]
            scores = np.full(truth_dbm.shape, np.nan)
            if prediction is not None:
                scores[window.shown] = prediction.scores[:, min(step, self._horizon - 1)]  # the last one is held
                scores[~window.is_predicted[:, step]] = np.nan
            scored = against_genie(truth_dbm, scores, is_sample)
            terms = accuracy_terms(scored)
            values = {name: each[is_sample] for name, each in terms.items()}
            values["edge_within_1db"] = terms["within_1db"][is_sample & window.at_edge]
            if prediction is not None and step < min(self._horizon, self._scored):
                rows = np.flatnonzero((is_sample & window.is_predicted[:, step])[window.shown])
                ues = window.shown[rows]
                beams = np.asarray(scored["predicted_beam"])[ues]
                if prediction.rsrp_dbm is not None:
                    predicted_dbm = np.fmax(prediction.rsrp_dbm[rows, step, beams], NOT_REPORTED_DBM)
                    values["rsrp_error_db"] = np.abs(predicted_dbm - truth_dbm[ues, beams])
                if prediction.probability is not None:
                    values["confidence"] = confidence = prediction.probability[rows, step, beams]
                    bins = np.clip(confidence * _CONFIDENCE_BINS, 0, _CONFIDENCE_BINS - 1).astype(int)
                    self._overconfidence += np.bincount(bins, confidence - terms["top1"][ues], _CONFIDENCE_BINS)
            for name, each in values.items():
                self._sums[name, step] += each.sum(), len(each)

    def figures(self) -> dict[str, Any]:
        scored = range(self._scored)
        confident = self._count("confidence", scored)
        by_instant = [
            {"instant": step + 1, "ahead_ms": (step + 1) * self._timing.period_ms}
            | {name: self._mean(name, [step]) for name in ACCURACIES}
            | {"samples": self._count("samples", [step])}
            for step in range(self._timing.skipped_occasions)
        ]
        return {
            "samples": self._count("samples", scored),
            **{name: self._mean(name, scored) for name in _MEANS},
            "calibration_error": float(np.abs(self._overconfidence).sum() / confident) if confident else None,
            "by_instant": by_instant or None,
            "within_1db_by_step": [self._mean("within_1db", [step]) for step in range(self._horizon)],
        }

    def _count(self, name: str, steps: Sequence[int]) -> int:
        return int(sum(self._sums[name, step][1] for step in steps))

    def _mean(self, name: str, steps: Sequence[int]) -> float | None:
        count = self._count(name, steps)
        return float(sum(self._sums[name, step][0] for step in steps) / count) if count else None
