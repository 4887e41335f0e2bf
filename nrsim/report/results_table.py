"""The table of evaluation results of TR 38.843 6.3.2, for BM-Case 1 and 2. docs/tr38843-table.md defines each row."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from nrsim.report.table_entries import (
    Entry,
    RunEntry,
    Tabulated,
    entries_of,
    interval_notes,
    own_notes,
    truth_notes,
)
from nrsim.report.table_formats import BLANK, Table, cell_text, numbered
from nrsim.results.intervals import UNKNOWN, Estimate, estimate
from nrsim.results.summary import scored_s

# The name and format of each KPI of TR 38.843 6.3.1, by its key.
KPIS = {
    "top1": ("Top-1", ".1%"),
    "top2": ("Top-2/1", ".1%"),
    "top4": ("Top-4/1", ".1%"),
    "top1_of_2": ("Top-1/2", ".1%"),
    "top1_of_4": ("Top-1/4", ".1%"),
    "within_1db": ("Within the 1 dB margin", ".1%"),
    "gap_db": ("L1-RSRP difference, dB", ".2f"),
    "rsrp_error_db": ("Predicted-RSRP error, dB", ".2f"),
}
RATES = {"throughput_mbps": "UE throughput", "perceived_mbps": "Perceived throughput"}
_SET_B_KINDS = {"set_a": "of Set A", "ssb": "SSB beams", "own": "other beams"}
_SIDES = {"ue": "UE", "network": "Network"}


class _Row(NamedTuple):
    """`of` gives an entry's cell. An `optional` row is left out where no entry has a value."""

    name: str
    key: str
    of: Callable[[Entry], Estimate | float | str | None]
    form: str = ",.0f"
    optional: bool = False


def results_table(results: Tabulated) -> Table:
    """The results table of TR 38.843 6.3.2, with a column for each result and 95% intervals.

    Args:
        results: a result, several, a folder that holds them, or the rows of `evaluate`.

    Returns:
        A table with `frame`, `numbers`, `write(path)` and `files(stem)`, for CSV, Markdown and LaTeX.
    """
    entries = entries_of(results)
    labels = numbered([entry.label for entry in entries])
    texts = {}
    numbers = []
    for section, rows in _sections(entries):
        for row in rows:
            cells = [_cell(row.of(entry), row.form) for entry in entries]
            if row.optional and all(text == BLANK for text, _ in cells):
                continue
            texts[section, row.name] = [text for text, _ in cells]
            for label, (text, number) in zip(labels, cells, strict=True):
                words = text if np.isnan(number.value) and text != BLANK else None
                numbers.append([section, row.name, row.key, label, *number, words])
    frame = pd.DataFrame(list(texts.values()), pd.MultiIndex.from_tuples(texts, names=["section", "row"]), labels)
    columns = ["section", "row", "key", "result", *Estimate._fields, "text"]
    cases = " and ".join(sorted({_use_case(entry) for entry in entries}))
    title = f"Evaluation results for {cases}, as in TR 38.843 6.3.2"
    return Table(title, frame, pd.DataFrame(numbers, columns=columns), _notes(entries))


def _cell(content: Estimate | float | str | None, form: str) -> tuple[str, Estimate]:
    if content is None or isinstance(content, str):
        return content or BLANK, UNKNOWN
    number = content if isinstance(content, Estimate) else UNKNOWN._replace(value=content)
    return cell_text(number, form), number


def _sections(entries: Sequence[Entry]) -> Iterator[tuple[str, list[_Row]]]:
    instants = max(entry.skipped_occasions for entry in entries)
    yield "Assumptions", _assumptions()
    yield "Model", _model()
    yield "Accuracy" + ", over the prediction window" * (instants > 1), _accuracy("") + _beside_accuracy()
    for instant in range(1, instants + 1) if instants > 1 else ():
        prefix = f"by_instant.{instant}."
        yield (
            f"Accuracy at instant {instant}",
            [_figure("Time ahead, ms", f"{prefix}ahead_ms", "g"), *_accuracy(prefix)],
        )
    yield "Overhead", _overhead(entries)
    yield "Throughput", _throughput()


def _figure(name: str, key: str, form: str, optional: bool = False) -> _Row:
    return _Row(name, key, lambda entry: entry.figure(key), form, optional)


def _use_case(entry: Entry) -> str:
    return "BM-Case 2" if entry.skipped_occasions else "BM-Case 1"


def _assumptions() -> list[_Row]:
    def window_ms(occasions: str, entry: Entry) -> float | None:
        return getattr(entry, occasions) * entry.period_ms if entry.skipped_occasions else None

    def history(entry: Entry) -> int | None:
        shown = entry.model.get("history")
        return shown if entry.skipped_occasions or shown != 1 else None

    def evaluation(entry: Entry) -> str:
        return "Closed loop" if isinstance(entry, RunEntry) else f"Data set, {entry.row['split']} drops"

    return [
        _Row("Use case", "use_case", _use_case),
        _Row("Evaluation", "evaluation", evaluation),
        _Row("Beams in Set A", "set_a", lambda entry: entry.set_a),
        _Row("Beams in Set B", "set_b", _set_b),
        _Row("Set B is", "set_b_codebook", lambda entry: _SET_B_KINDS.get(entry.model.get("set_b_codebook", ""))),
        _Row("Side of inference", "side", lambda entry: _SIDES.get(entry.model.get("side", ""))),
        _Row("Measurement period, ms", "period_ms", lambda entry: entry.period_ms, "g"),
        _Row("Observation window T1, ms", "observation_ms", partial(window_ms, "measured_occasions"), "g", True),
        _Row("Prediction window T2, ms", "prediction_ms", partial(window_ms, "skipped_occasions"), "g", True),
        _Row("Occasions in the input", "history", history, optional=True),
        _Row("Baseline", "baseline", lambda entry: entry.baseline, optional=True),
        _Row("Drops", "drops", lambda entry: entry.drops),
        _figure("Samples", "samples", ",.0f"),
    ]


def _set_b(entry: Entry) -> float | None:
    """A scheme has no spec, but if it sweeps the same beams at every occasion, its saving tells how many."""
    if entry.model.get("set_b_codebook"):
        return entry.model["set_b"]
    saved = entry.figure("mor_option1").value
    return None if entry.skipped_occasions and saved != 0 else float(np.round((1 - saved) * entry.set_a, 6))


def _model() -> list[_Row]:
    def fact(key: str, entry: Entry) -> float | None:
        return entry.model.get(key)

    names = {"parameters": "Parameters", "bytes": "Size, bytes", "flops": "FLOPs for one inference"}
    return [_Row(name, key, partial(fact, key)) for key, name in names.items()]


def _accuracy(prefix: str) -> list[_Row]:
    def with_rsrp(entry: Entry) -> Estimate | None:
        share = entry.figure(f"{prefix}rsrp_predicted_share")
        return share if share.value > 0 else None

    rows = [_figure(name, prefix + key, form) for key, (name, form) in KPIS.items()]
    return [*rows, _Row("Samples with a predicted RSRP", f"{prefix}rsrp_predicted_share", with_rsrp, ".1%", True)]


def _beside_accuracy() -> list[_Row]:
    return [
        _figure("Samples with no prediction", "no_prediction_share", ".1%"),
        _figure("Top-1 of beam pairs", "pair_top1", ".1%", True),
        _figure("Best of Set B: Top-1", "baseline.top1", ".1%", True),
        _figure("Best of Set B: 1 dB margin", "baseline.within_1db", ".1%", True),
    ]


def _overhead(entries: Sequence[Entry]) -> list[_Row]:
    def saved(key: str, entry: Entry) -> Estimate:
        share = entry.ratio(key)
        return Estimate(1 - share.value, 1 - share.high, 1 - share.low)

    sweep_ms = _reference_period_ms(entries)
    return [
        _Row("RS reduction, option 1", "rs_reduction_option1", partial(_option1, sweep_ms), "z.1%"),
        _Row("RS reduction, option 2", "rs_reduction_option2", partial(_option2, sweep_ms), "z.1%", True),
        _Row("RS reduction vs baseline", "rs_reduction", partial(saved, "measurements_per_ue_s"), "z.1%", True),
        _figure("CSI-RS per cell and s", "csi_rs_per_cell_s", ",.0f", True),
        _figure("Uplink bits per UE and s", "ul_bits_per_ue_s", ",.0f", True),
        _Row("UCI reduction vs baseline", "ul_reduction", partial(saved, "ul_bits_per_ue_s"), "z.1%", True),
        _figure("Report bits per UE and s", "report_bits_per_ue_s", ",.0f", True),
        _figure("UCI reduction vs legacy sweep", "uci_reduction", "z.1%", True),
    ]


def _reference_period_ms(entries: Sequence[Entry]) -> float:
    """The shortest. That of `genie` does not count, since it measures nothing."""
    return min(entry.period_ms for entry in [each for each in entries if each.predictor != "genie"] or entries)


def _option1(sweep_ms: float, entry: Entry) -> Estimate:
    """Against a sweep of Set A every `sweep_ms`, and not at the entry's own period: Case B of TR 38.843 6.3.1."""
    own = entry.figure("mor_option1")
    return Estimate(*(1 - (1 - each) * sweep_ms / entry.period_ms for each in own))


@np.errstate(invalid="ignore", divide="ignore")
def _option2(sweep_ms: float, entry: Entry) -> Estimate:
    """Likewise. The reference's sweeps come more often, while its SSB tracking and other upkeep stay as they are."""
    if entry.period_ms == sweep_ms or not isinstance(entry, RunEntry):
        return entry.figure("mor_option2")
    scenario = entry.result.scenario
    measured = entry.result.draws["measurements_per_ue_s"]
    own_reference = measured / (1 - entry.result.draws["mor_option2"])
    own_sweeps = entry.set_a * len(scenario.scored_occasions) / scored_s(scenario)
    reference = own_reference + own_sweeps * (entry.period_ms / sweep_ms - 1)
    return estimate(np.where(measured == 0, 1, 1 - measured / reference), entry.drops)


def _throughput() -> list[_Row]:
    def rate(key: str, entry: Entry) -> Estimate | None:
        return entry.figure(key) if key.partition(".")[0] == entry.rate_key else None

    def of_baseline(statistic: str, entry: Entry) -> Estimate:
        return entry.ratio(f"{entry.rate_key}.{statistic}")

    statistics = {"mean": "Mean", "p5": "5th percentile"}
    rows = [
        _Row(f"{name}, {word.lower()}, Mbit/s", f"{key}.{each}", partial(rate, f"{key}.{each}"), ".1f", True)
        for key, name in RATES.items()
        for each, word in statistics.items()
    ]
    return rows + [
        _Row(f"{word}, of the baseline's", f"throughput_ratio.{each}", partial(of_baseline, each), ".1%", True)
        for each, word in statistics.items()
    ]


def _notes(entries: Sequence[Entry]) -> list[str]:
    sweep_ms = _reference_period_ms(entries)
    notes = [*interval_notes(entries), f"RS options 1 and 2 are against a sweep of Set A every {sweep_ms:g} ms."]
    notes += truth_notes(entries)
    if any(0 < entry.figure("rsrp_predicted_share").value < 1 for entry in entries):
        notes.append("A sample with no prediction is a miss, but the predicted-RSRP error leaves it out.")
    return notes + own_notes(entries)
