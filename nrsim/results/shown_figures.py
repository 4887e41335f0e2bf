"""Which figures of the summary are shown in tables: in which group, under which title, and in which format."""

from collections.abc import Sequence
from typing import NamedTuple

from nrsim.results.summarised import Summarised


class Shown(NamedTuple):
    title: str
    key: str  # in the summary, dotted for a statistic over UEs
    form: str


THROUGHPUT = "Throughput"
ACCURACY = "Accuracy of predictions"
OWN = "Your KPIs"
STATISTICS = {"p5": "5th", "p50": "median", "p95": "95th", "mean": "mean", "geomean": "geometric mean"}
_KPI_FORMAT = ".5g"  # their size is unknown

GROUPS = {
    THROUGHPUT: (
        Shown("Perceived Mbit/s, 5th", "perceived_mbps.p5", ".2f"),
        Shown("Perceived Mbit/s, median", "perceived_mbps.p50", ".2f"),
        Shown("Perceived Mbit/s, 95th", "perceived_mbps.p95", ".2f"),
        Shown("Perceived Mbit/s, mean", "perceived_mbps.mean", ".2f"),
        Shown("Perceived Mbit/s, geometric mean", "perceived_mbps.geomean", ".2f"),
        Shown("Mbit/s, 5th percentile", "throughput_mbps.p5", ".2f"),
        Shown("Mbit/s, median", "throughput_mbps.p50", ".2f"),
        Shown("Mbit/s, 95th percentile", "throughput_mbps.p95", ".2f"),
        Shown("Mbit/s, mean", "throughput_mbps.mean", ".2f"),
        Shown("Mbit/s, geometric mean", "throughput_mbps.geomean", ".2f"),
        Shown("Each UE averaged over, s", "averaging_s", "g"),
    ),
    "Latency and load": (
        Shown("Latency of the median UE, ms", "latency_ms.p50", ".2f"),
        Shown("99% latency of the median UE, ms", "tail_latency_ms.p50", ".2f"),
        Shown("99% latency, 95th of UEs, ms", "tail_latency_ms.p95", ".2f"),
        Shown("Packets undelivered", "undelivered_share", ".1%"),
        Shown("UEs overloaded", "overloaded_share", ".1%"),
    ),
    "Link": (
        Shown("SINR, 5th percentile, dB", "sinr_db.p5", ".1f"),
        Shown("SINR, median, dB", "sinr_db.p50", ".1f"),
        Shown("SINR, 95th percentile, dB", "sinr_db.p95", ".1f"),
        Shown("SINR, mean, dB", "sinr_db.mean", ".1f"),
        Shown("Mean MCS", "mcs", ".1f"),
        Shown("Mean rank", "rank", ".2f"),
        Shown("BLER", "bler", ".1%"),
        Shown("Resource utilisation", "resource_utilisation", ".1%"),
        Shown("Median best RSRP, dBm", "genie_rsrp_dbm.p50", ".1f"),
    ),
    ACCURACY: (
        Shown("Top-1", "top1", ".1%"),
        Shown("Top-4", "top4", ".1%"),
        Shown("Top-1 of beam pairs", "pair_top1", ".1%"),
        Shown("Within 1 dB", "within_1db", ".1%"),
        Shown("Mean RSRP gap, dB", "gap_db", ".2f"),
        Shown("No prediction", "no_prediction_share", ".1%"),
        Shown("Samples", "samples", ",d"),
    ),
    "Beams in use": (
        Shown("Served within 1 dB", "served_within_1db", ".1%"),
        Shown("Time unserved", "unserved_share", ".1%"),
        Shown("Beam switches per UE and s", "beam_switches_per_ue_s", ".1f"),
        Shown("Measurement to beam, ms", "beam_delay_ms", ".2f"),
        Shown("Time in fallback", "fallback_share", ".1%"),
    ),
    "Overhead": (
        Shown("CSI-RS per cell and s", "csi_rs_per_cell_s", ",.0f"),
        Shown("Measurements per UE and s", "measurements_per_ue_s", ",.0f"),
        Shown("Uplink bits per UE and s", "ul_bits_per_ue_s", ",.0f"),
        Shown("Downlink bits per UE and s", "dl_bits_per_ue_s", ",.0f"),
        Shown("CSI-RS saved, formula", "mor", ".1%"),
        Shown("CSI-RS saved, per UE", "mor_ue", ".1%"),
        Shown("CSI-RS saved, per cell", "mor_cell", ".1%"),
    ),
    "Mobility and failures": (
        Shown("Handovers", "handovers", ",.0f"),
        Shown("Handovers per km", "handovers_per_km", ".1f"),
        Shown("Interruption of each, ms", "interruption_ms", ".1f"),
        Shown("Handover failures", "handover_failures", ",.0f"),
        Shown("Handover failure rate", "handover_failure_rate", ".1%"),
        Shown("Ping-pong rate", "ping_pong_rate", ".1%"),
        Shown("Beam failures", "beam_failures", ",.0f"),
        Shown("Radio link failures", "radio_link_failures", ",.0f"),
        Shown("Time out of coverage", "out_of_coverage_share", ".1%"),
        Shown("Occasions with no power", "outages", ",d"),
    ),
}
# These count what happened or went wrong, and are worth a row only if it did.
INCIDENTS = {
    *(each.key for each in GROUPS["Mobility and failures"]),
    "no_prediction_share",
    "unserved_share",
    "fallback_share",
    "undelivered_share",
    "overloaded_share",
}


def grouped_figures(results: Sequence[Summarised]) -> dict[str, list[Shown]]:
    """By the group's title. The accuracies of each predicted instant and the user's KPIs are among them."""
    groups = {title: list(figures) for title, figures in GROUPS.items()}
    instants = max((len(each.summary.get("by_instant") or ()) for each in results), default=0)
    groups[ACCURACY] += [
        Shown(f"{title}, instant {instant}", f"by_instant.{instant}.{key}", form)
        for title, key, form in GROUPS[ACCURACY]
        if key in ("top1", "within_1db") and instants > 1
        for instant in range(1, instants + 1)
    ]
    groups[OWN] = [
        Shown(f"{name}, {title}", f"{name}.{part}", _KPI_FORMAT)
        for name in kpi_names_of(results)
        for part, title in STATISTICS.items()
    ]
    return groups


def shown_figures(results: Sequence[Summarised]) -> list[Shown]:
    return [each for figures in grouped_figures(results).values() for each in figures]


def kpi_names_of(results: Sequence[Summarised]) -> list[str]:
    return list(dict.fromkeys(name for each in results for name in each.kpi_names))
