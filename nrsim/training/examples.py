"""From a data set to what a predictor is shown in the loop, and what it is scored against."""

from collections.abc import Iterator, Sequence
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from nrsim.errors import NrsimError
from nrsim.nr.reports import NOT_REPORTED_DBM
from nrsim.predictors.contract import PredictorSpec
from nrsim.ran.reporting import decoded_dbm
from nrsim.scenario.procedures import SignallingSettings
from nrsim.scenario.scenario import Scenario
from nrsim.training import Labels, Side, Split
from nrsim.training.dataset import Dataset

View = SignallingSettings | None  # the reports that measurements pass through, if any
_EDGE_SHARE = 0.15


class Examples(NamedTuple):
    """Rows of measurements, and windows over them.

    Attributes:
        seen_dbm: [row, Set B], with -156 for a beam that was not reported.
        label_dbm: [row, Set A].
        past: [example, history], rows. An occasion with no measurement holds the one before it, or else the first.
        measured: like `past`; False for such a filler.
        future: [example, instant], rows; -1 where there is no label.
        at_edge: [example], whether the UE is among its drop's weakest.
    """

    seen_dbm: np.ndarray
    label_dbm: np.ndarray
    past: np.ndarray
    measured: np.ndarray
    future: np.ndarray
    at_edge: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Examples]) -> Examples:
        starts = np.cumsum([0, *(len(part.seen_dbm) for part in parts)]).tolist()
        moved = (
            part._replace(past=part.past + start, future=np.where(part.future < 0, -1, part.future + start))
            for part, start in zip(parts, starts, strict=False)
        )
        return cls(*map(np.concatenate, zip(*moved, strict=True)))


def not_stored(spec: PredictorSpec) -> str:
    """What it needs that no data set holds, if anything."""
    needs = {
        "assistance": spec.assistance,
        "Set B that changes": spec.set_b_patterns,
        "beams of own weights": spec.set_b_weights,
        "beam pairs": spec.per_rx_beam or spec.rx_beams,
    }
    return " or ".join(name for name, wanted in needs.items() if wanted)


def check_fit(data: Dataset, spec: PredictorSpec) -> None:
    """Refuse a data set that cannot give what the spec asks for."""
    gnb = data.scenario.gnb
    cause = None
    if beyond := not_stored(spec):
        cause = f"a data set holds no {beyond}. Only `nrsim run` can score it"
    elif spec.set_a != gnb.set_a:
        cause = f"its Set A has {gnb.set_a} beams, and the model's {spec.set_a}"
    elif spec.set_b_codebook == "ssb" and max(spec.set_b) >= gnb.ssb_beams:
        cause = f"it has {gnb.ssb_beams} SSB beams, and the model measures beam {max(spec.set_b)}"
    elif _reports_differ(data, spec):
        cause = "it holds what the reports of another Set B carried. Collect with this one, or with --side ue"
    elif data.manifest["every"] > 1 and max(spec.history, spec.horizon) > 1:
        cause = "a temporal model needs consecutive occasions. Collect without --every"
    elif not (_ends(data, spec, judged=True) >= -_back(data, spec)[0]).any():
        cause = f"it is too short for a history of {spec.history}. Collect more --samples"
    if cause:
        raise NrsimError(f"{data.name} does not fit the model: {cause}.")


def caveats(data: Dataset, spec: PredictorSpec, side: Side | None) -> list[str]:
    """Where scoring on it is not what the closed loop would do."""
    notes = []
    timing = data.scenario.measurement
    ends = _ends(data, spec, judged=True)
    if short := np.count_nonzero(ends < -_back(data, spec)[0]) * (data.occasions[0] > 0):
        notes.append(f"shown a shorter history at {short} occasion(s) of each drop, since the warm-up is not stored")
    if timing.skipped_occasions and data.occasions[0] % timing.cycle:
        notes.append("not scored on the first cycle of each drop, which starts within the warm-up")
    signalling = data.scenario.signalling
    if data.side == "ue" and loop_view(data, side) and (signalling.loss_rate or signalling.loss_by_snr):
        notes.append("scored as if no report were lost. To count those as misses, collect with --side network")
    if data.side == "network" and (side or data.scenario.inference.side) == "ue":
        notes.append("scored on the network's view, which is all that the data set holds")
    return notes


def can_be_partial(data: Dataset, spec: PredictorSpec) -> bool:
    """Whether training on it can meet reports that leave beams out."""
    return data.scenario.signalling.max_report_beams <= len(spec.set_b)


def loop_view(data: Dataset, side: Side | None = None) -> View:
    """What the model would be shown in the data set's own scenario, or on the `side` given."""
    if data.side == "network" and side == "ue":
        raise NrsimError(f"{data.name} holds the network's view. Collect with --side ue for the UE's.")
    at_network = (side or data.scenario.inference.side) == "network"
    return data.scenario.signalling if at_network and data.side == "ue" else None


def varied_views(data: Dataset) -> list[View]:
    """Both sides' views, with reports of several sizes, where the scenario's reports lose anything."""
    signalling = data.scenario.signalling
    if data.side == "network" or not _is_lossy(data.scenario):
        return [None]
    sizes = (max(1, signalling.max_report_beams // 2), 2 * signalling.max_report_beams)
    return [signalling, None, signalling, *(signalling.model_copy(update={"max_report_beams": n}) for n in sizes)]


def can_mirror(data: Dataset, spec: PredictorSpec) -> bool:
    """Whether a sample with left and right swapped is as likely as the sample itself."""
    scenario = data.scenario
    ue = data.scenario.ue
    gnb = data.scenario.gnb
    placed = ue.positions_m or ue.waypoints_m or scenario.network.site_positions_m or data.script or scenario.events
    even_ssb = spec.set_b_codebook == "set_a" or gnb.beam_azimuths % gnb.ssb_azimuths == 0
    placed = placed or scenario.channel_file or gnb.codebook or gnb.pattern or ue.codebook or ue.pattern
    placed = placed or scenario.network.bearings_deg != (30,)
    turned = ue.course_deg is not None or ue.bearing_deg is not None or ue.rotation_rpm
    return data.side == "ue" and even_ssb and not (placed or turned or scenario.channel.model == "InH")


def drop_examples(
    data: Dataset,
    spec: PredictorSpec,
    split: Split,
    views: Sequence[View],
    *,
    judged: bool,
    mirror: bool = False,
    labels: Labels = "genie",
) -> Iterator[tuple[Examples, np.ndarray]]:
    """Each drop's examples, and its serving cells [occasion, ue].

    With `judged` they are those that the loop scores, whatever the predictor: every UE, measured or not, and every
    skipped occasion. The UEs take the `views` in turn. `mirror` adds each drop's image.
    """
    column = "ssb_dbm" if spec.set_b_codebook == "ssb" else "set_a_dbm"
    carried = data.side == "network" and _is_own_set_b(data, spec)
    names = ("set_b_dbm" if carried else column, "true_dbm" if labels == "genie" else "set_a_dbm", "cell")
    for drop in data.read(*dict.fromkeys(names), split=split):
        measured_dbm, label_dbm, cell = (drop[name] for name in names)
        for image in range(1 + mirror):
            if image:
                measured_dbm, label_dbm = (
                    _mirrored(each, data, name) for each, name in zip((measured_dbm, label_dbm), names, strict=False)
                )
            seen_dbm = measured_dbm.copy() if carried else measured_dbm[..., spec.set_b]
            for turn, view in enumerate(views):
                ues = slice((turn + image) % len(views), None, len(views))
                seen_dbm[:, ues] = _through(view, spec, seen_dbm[:, ues])
            yield _windows(data, spec, seen_dbm, label_dbm, cell, judged), cell


def _is_lossy(scenario: Scenario) -> bool:
    return scenario.signalling.quantised or scenario.signalling.max_report_beams < scenario.gnb.set_a


def _is_own_set_b(data: Dataset, spec: PredictorSpec) -> bool:
    whole = len(spec.set_b) <= data.scenario.signalling.max_report_beams
    same = (data.set_b, data.set_b_codebook) == (spec.set_b, spec.set_b_codebook)
    return same and (whole or data.partial_reports == spec.partial_reports)


def _reports_differ(data: Dataset, spec: PredictorSpec) -> bool:
    return data.side == "network" and _is_lossy(data.scenario) and not _is_own_set_b(data, spec)


def _mirrored(rsrp_dbm: np.ndarray, data: Dataset, column: str) -> np.ndarray:
    gnb = data.scenario.gnb
    azimuths = gnb.beam_azimuths // (gnb.ssb_azimuths if column == "ssb_dbm" else 1)
    return rsrp_dbm.reshape(-1, azimuths)[:, ::-1].reshape(rsrp_dbm.shape)


def _through(view: View, spec: PredictorSpec, seen_dbm: np.ndarray) -> np.ndarray:
    if view is None or not seen_dbm.size:
        return seen_dbm
    rows = seen_dbm.reshape(-1, len(spec.set_b))
    strongest = view.max_report_beams if spec.partial_reports else None
    decoded = decoded_dbm(view, rows, np.arange(len(spec.set_b)), strongest)[0].reshape(seen_dbm.shape)
    return np.where(np.isnan(seen_dbm), np.nan, decoded)


def _back(data: Dataset, spec: PredictorSpec) -> np.ndarray:
    """[history]: occasions from the newest of a history, which leaves out the skipped ones."""
    timing = data.scenario.measurement
    newest = timing.measured_occasions - 1
    kept = (at - newest for at in count(newest, -1) if not timing.is_skipped(at))
    return np.array(list(islice(kept, spec.history))[::-1])


def _ends(data: Dataset, spec: PredictorSpec, judged: bool) -> np.ndarray:
    """The stored occasions, counted from 0, that can be the newest of a history.

    To train on, the history must be whole. To be `judged` on, only the measured occasions of its own cycle must be.
    """
    timing = data.scenario.measurement
    lead = int(data.scenario.measurement.skipped_occasions > 0)
    first = lead * (timing.measured_occasions - 1) if judged else -_back(data, spec)[0]
    ends = range(first, len(data.occasions) - lead)
    anywhere = not judged and timing.filter_samples == 1  # then the skipped occasions were measured too
    return np.array([end for end in ends if anywhere or timing.is_monitored(data.occasions[end] + lead)], int)


def _windows(
    data: Dataset, spec: PredictorSpec, seen_dbm: np.ndarray, label_dbm: np.ndarray, cell: np.ndarray, judged: bool
) -> Examples:
    occasions, ues = cell.shape
    lead = int(data.scenario.measurement.skipped_occasions > 0)
    seen_dbm = seen_dbm.reshape(cell.size, -1)
    label_dbm = label_dbm.reshape(cell.size, -1)
    cell = cell.ravel()
    newest = (_ends(data, spec, judged)[:, None] * ues + np.arange(ues)).reshape(-1, 1)
    instants = max(spec.horizon, data.scenario.measurement.skipped_occasions * judged)
    past = newest + ues * _back(data, spec)
    future = newest + ues * (lead + np.arange(instants))
    is_stored = past >= 0
    past = np.where(is_stored, past, newest)

    # A history starts again at a handover.
    stayed = np.logical_and.accumulate((cell[past] == cell[newest])[:, ::-1], axis=1)[:, ::-1]
    measured = is_stored & stayed & ~np.isnan(seen_dbm).all(axis=1)[past]
    held = np.maximum.accumulate(np.where(measured, np.arange(spec.history), measured.argmax(axis=1)[:, None]), axis=1)
    future[future >= occasions * ues] = -1
    if not judged or data.scenario.selects_cells_ideally:  # after a real handover, a prediction is a miss
        future[np.logical_or.accumulate(cell[future] != cell[newest], axis=1)] = -1
    future[np.isnan(label_dbm).all(axis=1)[future]] = -1  # one beam that was not detected is merely weak

    kept = np.full(len(past), True) if judged else measured[:, -1] & (future[:, 0] >= 0)
    best_dbm = np.fmax(label_dbm, NOT_REPORTED_DBM).max(axis=1)
    labelled = best_dbm > NOT_REPORTED_DBM
    at_edge = best_dbm[future[:, 0]] < np.quantile(best_dbm[labelled] if labelled.any() else best_dbm, _EDGE_SHARE)
    return Examples(
        np.nan_to_num(seen_dbm, nan=NOT_REPORTED_DBM),
        np.nan_to_num(label_dbm, nan=NOT_REPORTED_DBM),
        np.take_along_axis(past, held, axis=1)[kept],
        measured[kept],
        future[kept],
        at_edge[kept],
    )
