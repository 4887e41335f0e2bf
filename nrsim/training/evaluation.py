"""Scores a predictor on data sets, through the same contract and by the same rules as the closed loop."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from nrsim.errors import NrsimError, blaming
from nrsim.nr.reports import NOT_REPORTED_DBM
from nrsim.predictors.baselines import StrongestMeasured
from nrsim.predictors.contract import Observation, Prediction, checked_prediction
from nrsim.schemes.predicted import Predicted
from nrsim.simulation.finding import Plugin, find_plugin
from nrsim.simulation.scoring import MARGIN_DB, against_genie
from nrsim.simulation.workers import Progress
from nrsim.streams import Streams
from nrsim.training import Side, Split
from nrsim.training.dataset import Dataset, Datasets, open_datasets
from nrsim.training.examples import caveats, check_fit, drop_examples, loop_view

_CONFIDENCE_BINS = 10


def evaluate(
    data: Datasets, predictor: Any, *, split: Split = "test", side: Side | None = None,
    set_b: Sequence[int] | None = None, progress: Progress | None = None,
) -> list[dict[str, Any]]:  # fmt: skip
    """For each data set, the predictor's accuracy, with that of the strongest beam of its Set B as `baseline`.

    Args:
        split: the drops to score.
        side: where the predictor runs; by default, where the data set's scenario has it.
        set_b: the Set B of an ONNX file that does not state its own.
    """
    if split not in get_args(Split) or side not in (None, *get_args(Side)):
        raise NrsimError(f"split is one of {', '.join(get_args(Split))}, and side is 'ue' or 'network'.")
    datasets, plugin = open_datasets(data), find_plugin(predictor, set_b=set_b)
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
    spec, scenario, own, plain = plugin.make(data.scenario).spec, data.scenario, _Tally(), _Tally()
    baseline = StrongestMeasured(spec, scenario.gnb)
    drops = drop_examples(data, spec, split, [loop_view(data, side)], judged=True)
    for drop, (examples, cell) in zip(data.drops(split), drops, strict=True):
        predictor, rng = plugin.make(scenario), Streams(data.seed, drop, training=True).get("scheme", 0)
        last_cell = cell[0].copy()
        ends, ues = np.divmod(examples.past[:, -1], scenario.ues)
        for rows in np.split(np.arange(len(ends)), np.flatnonzero(np.diff(ends)) + 1) if len(ends) else ():
            end, ue, future = ends[rows[0]], ues[rows], examples.future[rows]
            rsrp_dbm = examples.seen_dbm[examples.past[rows]].astype(float)
            reported = examples.measured[rows, :, None] & (rsrp_dbm != NOT_REPORTED_DBM)
            time_s = scenario.occasion_s(data.occasions[end])
            seen = Observation(rsrp_dbm, reported, np.array(spec.set_b), ue, cell[end, ue], time_s, rng, 0 * ue - 1)
            truth = examples.label_dbm[future], future >= 0, examples.at_edge[rows]
            plain.add(Prediction(baseline.predict(seen).scores), *truth)
            handed_over, last_cell[ue] = ue[seen.cell != last_cell[ue]], seen.cell
            with blaming(plugin.name):
                if len(handed_over) and hasattr(predictor, "reset"):
                    predictor.reset(handed_over)
                own.add(checked_prediction(predictor, seen), *truth)
        if progress is not None:
            progress(1)
    about = {"predictor": plugin.name, "data": data.name, "split": split, "drops": len(data.drops(split))}
    return about | own.figures() | {"baseline": plain.figures()}


class _Tally:
    """Sums and counts, so that memory does not grow with the data."""

    def __init__(self) -> None:
        self._sums: dict[str | int, np.ndarray] = defaultdict(lambda: np.zeros(2))
        self._overconfidence = np.zeros(_CONFIDENCE_BINS)

    def add(self, prediction: Prediction, truth_dbm: np.ndarray, known: np.ndarray, at_edge: np.ndarray) -> None:
        """`truth_dbm` is [ue, horizon, Set A], and holds where `known` [ue, horizon]."""
        steps = [against_genie(truth_dbm[:, step], prediction.scores[:, step]) for step in range(known.shape[1])]
        rank, gap_db = np.asarray(steps[0]["genie_rank"]), steps[0]["gap_db"]
        picked = np.arange(len(rank)), 0, np.asarray(steps[0]["predicted_beam"])
        values: dict[str | int, np.ndarray] = {f"top{k}": rank <= k for k in (1, 2, 4)}
        values |= {"gap_db": gap_db, "edge_within_1db": gap_db[at_edge] < MARGIN_DB}
        values |= {step: each["gap_db"][known[:, step]] < MARGIN_DB for step, each in enumerate(steps)}
        if prediction.rsrp_dbm is not None:
            values["rsrp_error_db"] = np.abs(np.fmax(prediction.rsrp_dbm[picked], NOT_REPORTED_DBM) - truth_dbm[picked])
        if prediction.probability is not None:
            values["confidence"] = confidence = prediction.probability[picked]
            bins = np.clip(confidence * _CONFIDENCE_BINS, 0, _CONFIDENCE_BINS - 1).astype(int)
            self._overconfidence += np.bincount(bins, confidence - (rank == 1), _CONFIDENCE_BINS)
        for name, each in values.items():
            self._sums[name] += each.sum(), len(each)

    def figures(self) -> dict[str, Any]:
        means = {name: float(total / count) for name, (total, count) in self._sums.items() if count}
        samples, steps = int(self._sums[0][1]), [name for name in self._sums if isinstance(name, int)]
        error = float(np.abs(self._overconfidence).sum() / samples) if "confidence" in means else None
        return {
            "samples": samples,
            "within_1db": means.get(0),
            **{
                name: means.get(name) for name in ("top1", "top2", "top4", "gap_db", "edge_within_1db", "rsrp_error_db")
            },
            "calibration_error": error,
            "within_1db_by_step": [means.get(step) for step in steps],
        }
