"""Results on the same drops, side by side."""

import os
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nrsim.results.intervals import FEWEST_DROPS, Estimate, estimate
from nrsim.results.result import Result
from nrsim.results.storage import MANIFEST, load_result
from nrsim.results.summary import is_count
from nrsim.results.tables import ACCURACIES

if TYPE_CHECKING:
    from pandas import DataFrame

# Label, summary key, format.
FIGURES = (
    ("Top-1", "top1", ".1%"),
    ("Top-4", "top4", ".1%"),
    ("Top-1 of beam pairs", "pair_top1", ".1%"),
    ("Within 1 dB", "within_1db", ".1%"),
    ("Mean RSRP gap, dB", "gap_db", ".2f"),
    ("No prediction", "no_prediction_share", ".1%"),
    ("Served within 1 dB", "served_within_1db", ".1%"),
    ("Time unserved", "unserved_share", ".1%"),
    ("Beam switches per UE and s", "beam_switches_per_ue_s", ".1f"),
    ("Measurement to beam, ms", "beam_delay_ms", ".2f"),
    ("Time in fallback", "fallback_share", ".1%"),
    ("CSI-RS saved, formula", "mor", ".1%"),
    ("CSI-RS saved, per UE", "mor_ue", ".1%"),
    ("CSI-RS saved, per cell", "mor_cell", ".1%"),
    ("Measurements per UE and s", "measurements_per_ue_s", ",.0f"),
    ("Uplink bits per UE and s", "ul_bits_per_ue_s", ",.0f"),
    ("Downlink bits per UE and s", "dl_bits_per_ue_s", ",.0f"),
    ("Perceived Mbit/s, 5th", "perceived_mbps.p5", ".2f"),
    ("Perceived Mbit/s, median", "perceived_mbps.p50", ".2f"),
    ("Perceived Mbit/s, 95th", "perceived_mbps.p95", ".2f"),
    ("Perceived Mbit/s, mean", "perceived_mbps.mean", ".2f"),
    ("Mbit/s, 5th percentile", "throughput_mbps.p5", ".2f"),
    ("Mbit/s, median", "throughput_mbps.p50", ".2f"),
    ("Mbit/s, 95th percentile", "throughput_mbps.p95", ".2f"),
    ("Mbit/s, mean", "throughput_mbps.mean", ".2f"),
    ("Each UE averaged over, s", "averaging_s", "g"),
    ("UEs overloaded", "overloaded_share", ".1%"),
    ("Handovers", "handovers", ",d"),
    ("Beam failures", "beam_failures", ",d"),
    ("Occasions with no power", "outages", ",d"),
    ("Median best RSRP, dBm", "genie_rsrp_dbm.p50", ".1f"),
    ("Samples", "samples", ",d"),
)
_RATES = {"perceived_mbps": "Perceived", "throughput_mbps": "Mbit/s"}
_CARRIED = {"Mbit/s, mean": "Carried Mbit/s, mean"}
_RATIOS = {"5th": "p5", "median": "p50", "95th": "p95", "mean": "mean"}
_HIGH_FALLBACK_SHARE = 0.1
_FEWEST_BEYOND = 30  # UEs below the 5th percentile
# A ratio of these means nothing.
_NO_RATIO = ("mor", "genie_rsrp_dbm", "fallback_share", "no_prediction", "unserved", "overloaded", "clipped")
_OF_PREDICTIONS = (*ACCURACIES, "pair_top1", "by_instant")


class Comparison(list[Result]):
    """A list of results."""

    @property
    def table(self) -> "DataFrame":
        """A row for each result and figure: its value, its ratio to the baseline, and their 95% intervals."""
        import pandas as pd

        rows = (
            {
                "result": each.label,
                "figure": key,
                **figure(each, key)._asdict(),
                "baseline": each.summary.get("baseline"),
            }
            | dict(zip(("ratio", "ratio_low", "ratio_high"), ratio(each, key), strict=True))
            for each in self
            for _, key, _ in self._figures()
            if not np.isnan(figure(each, key).value)
        )
        return pd.DataFrame(rows)

    def overview(self) -> "DataFrame":
        """As text, with a column for each result."""
        import pandas as pd

        rows = {title: [_shown(each, key, form) for each in self] for title, key, form in self._figures()}
        for name, rate in _RATES.items():
            for title, part in _RATIOS.items():
                cells = (
                    format(ratio(each, f"{name}.{part}"), ".3f") if name == each.rate_key else "-" for each in self
                )
                rows[f"{rate} ratio, {title}"] = list(cells)
        if self and all(each.rate_key == "perceived_mbps" for each in self):
            rows = {_CARRIED.get(title, title): cells for title, cells in rows.items()}
        rows["Baseline"] = [each.summary.get("baseline", "-") for each in self]
        shown = {title: cells for title, cells in rows.items() if set(cells) != {"-"}}
        return pd.DataFrame(shown, index=[each.label for each in self]).T

    def notes(self) -> list[str]:
        notes = [
            f"{each.label} was switched off for {share:.0%} of UE time. Its overhead, served beams and throughput are "
            f"partly those of {each.manifest['fallback']['name']}"
            for each in self
            if (share := each.summary["fallback_share"] or 0) >= _HIGH_FALLBACK_SHARE
        ]
        if len({_occasions(each) for each in self if each.summary["samples"]}) > 1:
            notes.append(
                "these results differ in their occasions or L1 filter, so each one's Top-K, within 1 dB and gap are "
                "against a truth of its own. Compare them by the served figures and throughput"
            )
        if len({each.manifest["format_version"] == 1 for each in self}) > 1:
            notes.append(
                "some of these results are in format 1, whose accuracies leave out lost reports, and whose served and "
                "perceived figures are defined otherwise. Run them again to compare them with the others"
            )
        return notes + list(dict.fromkeys(note for each in self for note in each.summary["notes"]))

    def _figures(self) -> list[tuple[str, str, str]]:
        """With those of each predicted instant after the accuracies, where there are several."""
        instants = max((len(each.summary.get("by_instant") or ()) for each in self), default=0)
        by_instant = [
            (f"{title}, instant {instant}", f"by_instant.{instant}.{key}", form)
            for title, key, form in FIGURES
            if key in ("top1", "within_1db") and instants > 1
            for instant in range(1, instants + 1)
        ]
        place = [key for _, key, _ in FIGURES].index("no_prediction_share")
        return [*FIGURES[:place], *by_instant, *FIGURES[place:]]

    def _repr_html_(self) -> str:
        return self.overview().to_html() + "".join(f"<p>Note: {escape(note)}.</p>" for note in self.notes())


def _shown(result: Result, key: str, form: str) -> str:
    """With FTP, the percentiles of what was carried would only show how many files each UE happened to be offered."""
    if key.startswith("throughput_mbps.p") and result.rate_key == "perceived_mbps":
        return "-"
    return format(figure(result, key), form)


def _occasions(result: Result) -> tuple[float, ...]:
    """What decides when predictions are scored, and against what."""
    timing = result.scenario.measurement
    cycle = (timing.measured_occasions, timing.skipped_occasions) if timing.skipped_occasions else ()
    return timing.period_ms, timing.filter_samples, *cycle


def figure(result: Result, key: str) -> Estimate:
    """By its key in the summary, dotted for a percentile."""
    try:
        value = result.value(key)
    except LookupError:  # a stored result may lack the figure, and any result an instant
        value = None
    return _estimate(value, result.summary.get("intervals", {}).get(key))


def ratio(result: Result, key: str) -> Estimate:
    stored = result.summary.get("ratios", {}).get(key, {})
    return _estimate(stored.get("value"), stored.get("interval"))


@np.errstate(invalid="ignore", divide="ignore")
def ratio_to(result: Result, baseline: Result, key: str) -> Estimate:
    """The interval is paired, and so it needs the same drops in both."""
    own, theirs = result.draws[key], baseline.draws[key]
    is_paired = all(result.manifest[each] == baseline.manifest[each] for each in ("seed", "drops", "training_drops"))
    return estimate(own / theirs, len(result.manifest["drops"]) * is_paired)


def _estimate(value: float | None, interval: Sequence[float] | None) -> Estimate:
    return Estimate(np.nan if value is None else value, *(interval or (np.nan, np.nan)))


def add_statistics(result: Result, baseline: Result) -> None:
    """Give its summary `intervals`, `baseline`, `ratios`, and a note where the drops are too few."""
    summary, drops = result.summary, len(result.manifest["drops"])
    own = result.draws
    keys = [key for key in own if not is_count(key) and result.value(key) is not None]
    no_ratio = _NO_RATIO if _occasions(result) == _occasions(baseline) else _NO_RATIO + _OF_PREDICTIONS
    ratios = {key: ratio_to(result, baseline, key) for key in keys if not key.startswith(no_ratio)}
    summary["intervals"] = {key: _interval(estimate(own[key], drops)) for key in keys}
    summary["baseline"] = baseline.label
    summary["ratios"] = {
        key: {"value": each.value, "interval": _interval(each)}
        for key, each in ratios.items()
        if not np.isnan(each.value)
    }
    ues, enough = drops * result.scenario.ues, 20 * _FEWEST_BEYOND
    warnings = [f"intervals need at least {FEWEST_DROPS} drops"] * (drops < FEWEST_DROPS)
    if ues < enough and summary["throughput_mbps"]:
        needed = -(-enough // result.scenario.ues)
        warnings.append(f"the 5th and 95th percentiles of {ues} UEs mean little: run at least {needed} drops")
    summary["notes"] = list(dict.fromkeys([*summary["notes"], *warnings]))


def _interval(each: Estimate) -> list[float] | None:
    return None if np.isnan(each.low) else [each.low, each.high]


def load_results(folder: str | os.PathLike[str]) -> Comparison:
    """Open what a run, a comparison or `nrsim paper` stored."""
    is_one = (Path(folder).expanduser() / MANIFEST).is_file()
    inner = sorted(manifest.parent for manifest in Path(folder).expanduser().glob(f"*/{MANIFEST}"))
    return Comparison(map(load_result, [folder] if is_one or not inner else inner))
