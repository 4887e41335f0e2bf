"""Scores a predictor on data sets, through the same contract and by the same rules as the closed loop."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import numpy as np

from nrsim.errors import NrsimError, blaming
from nrsim.nr.reports import NOT_REPORTED_DBM
from nrsim.plugins.loader import Plugin, find_plugin
from nrsim.plugins.model_facts import model_facts
from nrsim.predictors.baselines import StrongestMeasured
from nrsim.predictors.contract import Observation, Prediction, PredictorSpec, checked_prediction
from nrsim.results.intervals import estimate, pooled_draws
from nrsim.results.tables import ACCURACIES
from nrsim.runs.workers import Progress
from nrsim.scenario.procedures import MeasurementSettings
from nrsim.schemes.predicted import Predicted
from nrsim.simulation.scoring import accuracy_terms, against_genie, counted_by, of_first_beam
from nrsim.streams import Streams
from nrsim.training import Side, Split
from nrsim.training.dataset import Dataset, Datasets, open_datasets
from nrsim.training.examples import caveats, check_fit, drop_examples, loop_view
from nrsim.training.provenance import generalisation, stored_conditions
from nrsim.training.report_overhead import nominal_overhead

_CONFIDENCE_BINS = 10
_MEANS = (*ACCURACIES, "no_prediction_share", "edge_within_1db")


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

    docs/training.md lists a row's keys. `nrsim.results_table` and `nrsim.generalisation_table` take the rows.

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
        if each.scenario.channel_file and len(each.drops(split)) > 1:
            notes[-1].append(f"every drop of {each.name} replays the same file, so intervals leave out its variety")
        if not each.drops(split):
            raise NrsimError(f"{each.name} has no {split} drops. Collect more, or use --split all.")
    return [_score(each, plugin, split, side, progress) | {"notes": n} for each, n in zip(datasets, notes, strict=True)]


def _score(data: Dataset, plugin: Plugin, split: Split, side: Side | None, progress: Progress | None) -> dict[str, Any]:
    scenario = data.scenario
    spec = plugin.make(scenario).spec
    baseline = StrongestMeasured(spec, scenario.gnb)
    own = _Tally(scenario.measurement, spec.horizon, len(data.drops(split)))
    plain = _Tally(scenario.measurement, spec.horizon, len(data.drops(split)))
    drops = drop_examples(data, spec, split, [loop_view(data, side)], judged=True)
    for place, (drop, (examples, cell)) in enumerate(zip(data.drops(split), drops, strict=True)):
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
            own.add(place, own_prediction, window)
            plain.add(place, plain_prediction, window)
        if progress is not None:
            progress(1)
    about = {"predictor": plugin.name, "data": data.name, "split": split, "drops": len(data.drops(split))}
    figures = own.figures() | {"by_drop": own.by_drop(), "baseline": plain.figures()}
    return about | figures | _assumptions(data, plugin, spec, side or scenario.inference.side)


def _assumptions(data: Dataset, plugin: Plugin, spec: PredictorSpec, side: Side) -> dict[str, Any]:
    """What the tables of TR 38.843 6.3.2 state beside the accuracy."""
    scenario = data.scenario
    timing = scenario.measurement
    model = model_facts(plugin, scenario) | {"side": side}
    about = generalisation(model, stored_conditions(data.manifest, scenario))
    del model["trained_on"]  # which is long, and of which `about` says all that matters here
    return {
        "set_a": scenario.gnb.set_a,
        "period_ms": timing.period_ms,
        "measured_occasions": timing.measured_occasions,
        "skipped_occasions": timing.skipped_occasions,
        **nominal_overhead(spec, scenario, side),
        "model": model,
        "generalisation": about._asdict(),
    }


class _Window(NamedTuple):
    """What one occasion's predictions are held against."""

    truth_dbm: np.ndarray  # [ue, instant, Set A]
    is_sample: np.ndarray  # [ue, instant]
    is_predicted: np.ndarray  # [ue, instant]: the UE was measured, and is still in that cell
    at_edge: np.ndarray  # [ue]
    shown: np.ndarray  # the UEs that the predictor was shown


class _Tally:
    """Sums and counts for each drop, so that memory does not grow with the samples."""

    def __init__(self, timing: MeasurementSettings, horizon: int, drops: int) -> None:
        self._timing = timing
        self._horizon = horizon
        self._drops = drops
        self._scored = range(max(1, timing.skipped_occasions))  # the steps that the loop would score
        self._sums: dict[tuple[str, int], np.ndarray] = defaultdict(lambda: np.zeros(drops))  # by term and step
        self._overconfidence = np.zeros(_CONFIDENCE_BINS)

    def add(self, place: int, prediction: Prediction | None, window: _Window) -> None:
        """For the drop at this place among those that are scored."""
        for step in range(window.is_sample.shape[1]):
            truth_dbm = window.truth_dbm[:, step]
            is_sample = window.is_sample[:, step]
            scores = np.full(truth_dbm.shape, np.nan)
            predicted_dbm = np.full(len(truth_dbm), np.nan)
            if prediction is not None:
                own = min(step, self._horizon - 1)  # the last one is held
                scores[window.shown] = prediction.scores[:, own]
                scores[~window.is_predicted[:, step]] = np.nan
                if prediction.rsrp_dbm is not None:
                    predicted_dbm[window.shown] = of_first_beam(prediction.scores[:, own], prediction.rsrp_dbm[:, own])
            terms = accuracy_terms(against_genie(truth_dbm, scores, is_sample, predicted_dbm))
            terms["edge_samples"] = terms["samples"] & window.at_edge
            terms["edge_within_1db"] = terms["within_1db"] & window.at_edge
            if prediction is not None and prediction.probability is not None and step in self._scored[: self._horizon]:
                terms["with_confidence"] = is_sample & window.is_predicted[:, step]
                rows = terms["with_confidence"][window.shown]
                confidence = of_first_beam(prediction.scores[:, step], prediction.probability[:, step])[rows]
                bins = np.clip(confidence * _CONFIDENCE_BINS, 0, _CONFIDENCE_BINS - 1).astype(int)
                is_right = terms["top1"][window.shown[rows]]
                self._overconfidence += np.bincount(bins, confidence - is_right, _CONFIDENCE_BINS)
            for name, values in terms.items():
                self._sums[name, step][place] += values.sum()

    def figures(self) -> dict[str, Any]:
        """With `intervals` by the same keys as in a run's summary."""
        instants = range(1, self._timing.skipped_occasions + 1)
        confident = self._total("with_confidence", self._scored).sum()
        by_instant = [
            {"instant": instant, "ahead_ms": instant * self._timing.period_ms}
            | {name: self._mean(name, [instant - 1]) for name in ACCURACIES}
            | {"samples": int(self._total("samples", [instant - 1]).sum())}
            for instant in instants
        ]
        return {
            "samples": int(self._total("samples", self._scored).sum()),
            **{name: self._mean(name, self._scored) for name in _MEANS},
            "calibration_error": float(np.abs(self._overconfidence).sum() / confident) if confident else None,
            "by_instant": by_instant or None,
            "within_1db_by_step": [self._mean("within_1db", [step]) for step in range(self._horizon)],
            "intervals": {key: self._interval(*totals) for key, totals in self._totals_by_key().items()},
        }

    def by_drop(self) -> dict[str, dict[str, list[float]]]:
        """What each mean is made of, from which a difference between two rows gets a paired interval."""
        totals = self._totals_by_key()
        return {key: {"sums": sums.tolist(), "counts": counts.tolist()} for key, (sums, counts) in totals.items()}

    def _totals_by_key(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """For each mean that has samples."""
        totals = {name: self._sums_and_counts(name, self._scored) for name in _MEANS}
        for step in range(self._timing.skipped_occasions):
            totals |= {f"by_instant.{step + 1}.{name}": self._sums_and_counts(name, [step]) for name in ACCURACIES}
        return {key: (sums, counts) for key, (sums, counts) in totals.items() if counts.any()}

    def _total(self, name: str, steps: Sequence[int]) -> np.ndarray:
        """[drop]."""
        return np.sum([self._sums[name, step] for step in steps], axis=0)

    def _sums_and_counts(self, name: str, steps: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        counted = "edge_samples" if name == "edge_within_1db" else counted_by(name)
        return self._total(name, steps), self._total(counted, steps)

    def _mean(self, name: str, steps: Sequence[int]) -> float | None:
        sums, counts = self._sums_and_counts(name, steps)
        return float(sums.sum() / counts.sum()) if counts.any() else None

    def _interval(self, sums: np.ndarray, counts: np.ndarray) -> list[float] | None:
        _, low, high = estimate(pooled_draws(sums, counts), self._drops)
        return None if np.isnan(low) else [low, high]
