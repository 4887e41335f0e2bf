"""The figures of one result or several as text, with their notes, for a terminal, a notebook or a report."""

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

from nrsim.results.summarised import Summarised, figure, ratio, scoring_occasions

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
    ("Latency of the median UE, ms", "latency_ms.p50", ".2f"),
    ("99% latency of the median UE, ms", "tail_latency_ms.p50", ".2f"),
    ("99% latency, 95th of UEs, ms", "tail_latency_ms.p95", ".2f"),
    ("Packets undelivered", "undelivered_share", ".1%"),
    ("Mbit/s, 5th percentile", "throughput_mbps.p5", ".2f"),
    ("Mbit/s, median", "throughput_mbps.p50", ".2f"),
    ("Mbit/s, 95th percentile", "throughput_mbps.p95", ".2f"),
    ("Mbit/s, mean", "throughput_mbps.mean", ".2f"),
    ("Each UE averaged over, s", "averaging_s", "g"),
    ("UEs overloaded", "overloaded_share", ".1%"),
    ("Handovers", "handovers", ",.0f"),
    ("Handovers per km", "handovers_per_km", ".1f"),
    ("Interruption of each, ms", "interruption_ms", ".1f"),
    ("Handover failures", "handover_failures", ",.0f"),
    ("Handover failure rate", "handover_failure_rate", ".1%"),
    ("Ping-pong rate", "ping_pong_rate", ".1%"),
    ("Beam failures", "beam_failures", ",.0f"),
    ("Radio link failures", "radio_link_failures", ",.0f"),
    ("Time out of coverage", "out_of_coverage_share", ".1%"),
    ("Occasions with no power", "outages", ",d"),
    ("Median best RSRP, dBm", "genie_rsrp_dbm.p50", ".1f"),
    ("Samples", "samples", ",d"),
)
_RATES = {"perceived_mbps": "Perceived", "throughput_mbps": "Mbit/s"}
_CARRIED = {"Mbit/s, mean": "Carried Mbit/s, mean"}
_RATIOS = {"5th": "p5", "median": "p50", "95th": "p95", "mean": "mean"}
_KPI_FORMAT = ".5g"  # their size is unknown
_HIGH_FALLBACK_SHARE = 0.1


def overview_of(results: Sequence[Summarised]) -> DataFrame:
    """As text, with a column for each result."""
    import pandas as pd

    rows = {title: [_shown(each, key, form) for each in results] for title, key, form in shown_figures(results)}
    for name, rate in _RATES.items():
        for title, part in _RATIOS.items():
            cells = (format(ratio(each, f"{name}.{part}"), ".3f") if name == each.rate_key else "-" for each in results)
            rows[f"{rate} ratio, {title}"] = list(cells)
    for name in kpi_names_of(results):
        for title, part in _RATIOS.items():
            rows[f"{name} ratio, {title}"] = [format(ratio(each, f"{name}.{part}"), ".3f") for each in results]
    if results and all(each.rate_key == "perceived_mbps" for each in results):
        rows = {_CARRIED.get(title, title): cells for title, cells in rows.items()}
    rows["Baseline"] = [each.summary.get("baseline", "-") for each in results]
    shown = {title: cells for title, cells in rows.items() if set(cells) != {"-"}}
    return pd.DataFrame(shown, index=[each.label for each in results]).T


def notes_of(results: Sequence[Summarised]) -> list[str]:
    notes = [
        f"{each.label} was switched off for {share:.0%} of UE time. Its overhead, served beams and throughput are "
        f"partly those of {each.manifest['fallback']['name']}"
        for each in results
        if (share := each.summary["fallback_share"] or 0) >= _HIGH_FALLBACK_SHARE
    ]
    if len({scoring_occasions(each) for each in results if each.summary["samples"]}) > 1:
        notes.append(
            "these results differ in their occasions or L1 filter, so each one's Top-K, within 1 dB and gap are "
            "against a truth of its own. Compare them by the served figures and throughput"
        )
    if len({each.manifest["format_version"] == 1 for each in results}) > 1:
        notes.append(
            "some of these results are in format 1, whose accuracies leave out lost reports, and whose served and "
            "perceived figures are defined otherwise. Run them again to compare them with the others"
        )
    return notes + list(dict.fromkeys(note for each in results for note in each.summary["notes"]))


def shown_figures(results: Sequence[Summarised]) -> list[tuple[str, str, str]]:
    """Each figure's title, key and format. Those of each predicted instant follow the accuracies."""
    instants = max((len(each.summary.get("by_instant") or ()) for each in results), default=0)
    by_instant = [
        (f"{title}, instant {instant}", f"by_instant.{instant}.{key}", form)
        for title, key, form in FIGURES
        if key in ("top1", "within_1db") and instants > 1
        for instant in range(1, instants + 1)
    ]
    place = [key for _, key, _ in FIGURES].index("no_prediction_share")
    own = [
        (f"{name}, {title}", f"{name}.{part}", _KPI_FORMAT)
        for name in kpi_names_of(results)
        for title, part in _RATIOS.items()
    ]
    return [*FIGURES[:place], *by_instant, *FIGURES[place:], *own]


def kpi_names_of(results: Sequence[Summarised]) -> list[str]:
    return list(dict.fromkeys(name for each in results for name in each.kpi_names))


def as_html(results: Sequence[Summarised]) -> str:
    return overview_of(results).to_html() + "".join(f"<p>Note: {escape(note)}.</p>" for note in notes_of(results))


def _shown(result: Summarised, key: str, form: str) -> str:
    """With FTP, the percentiles of what was carried would only show how many files each UE happened to be offered."""
    if key.startswith("throughput_mbps.p") and result.rate_key == "perceived_mbps":
        return "-"
    return format(figure(result, key), form)
