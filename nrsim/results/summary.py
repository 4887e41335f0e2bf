"""The summary of a run, from its `ues` and `cells` tables. docs/results.md defines each figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nrsim.results.estimators import geometric_mean, percentile, smooth_percentile
from nrsim.results.tables import ACCURACIES, at_instant
from nrsim.scenario.scenario import Scenario

PERCENTILES = (5, 50, 95)
SPREADS = ("throughput_mbps", "perceived_mbps", "latency_ms", "tail_latency_ms", "sinr_db", "genie_rsrp_dbm")
_EVENTS = ("handovers", "beam_failures", "radio_link_failures", "handover_failures", "ping_pongs")
_COUNTS = (*_EVENTS, "outages", "samples")
_FLOOR_BITS_PER_HZ = 0.01  # on an even share of a cell's band: about a tenth of what the lowest MCS carries
_KEEPING_UP = 0.98  # of its load: a queue that is never empty need not grow, and holds a little at the end


def summarise(scenario: Scenario, ues: Any, cells: Any, kpi_names: Sequence[str] = ()) -> dict[str, Any]:
    """Figures pooled over the drops of two Arrow tables. A figure with no samples is None."""
    summary: dict[str, Any] = {}
    instants: list[dict[str, Any]] = [
        {"instant": instant, "ahead_ms": instant * scenario.measurement.period_ms}
        for instant in range(1, scenario.measurement.skipped_occasions + 1)
    ]
    each_once = np.ones((1, len(ues) // scenario.ues), int)
    for key, [value] in figures(scenario, ues, cells, each_once, kpi_names).items():
        name, *parts = key.split(".")
        number = None if np.isnan(value) else int(value) if is_count(key) else float(value)
        if name == "by_instant":
            instants[int(parts[0]) - 1][parts[1]] = number
        elif parts and number is not None:
            summary.setdefault(name, {})[parts[0]] = number
        else:
            summary[name] = number
    return summary | {"by_instant": instants or None, "averaging_s": scored_s(scenario)}


def is_count(key: str) -> bool:
    return key.rpartition(".")[2] in _COUNTS


def has_interval(key: str) -> bool:
    """Counts of link events have one. Other counts, such as `samples`, only give the size of a run."""
    return key in _EVENTS or not is_count(key)


def floor_mbps(scenario: Scenario) -> float:
    """The least that a UE counts with in a geometric mean. No scheme can move it, so it cancels in a ratio."""
    return _FLOOR_BITS_PER_HZ * scenario.carrier.bandwidth_hz / 1e6 * min(scenario.cells / scenario.ues, 1)


def scored_s(scenario: Scenario) -> float:
    return len(scenario.scored_slots) / scenario.carrier.slots_per_s


@np.errstate(invalid="ignore", divide="ignore")
def figures(
    scenario: Scenario, ues: Any, cells: Any, weights: np.ndarray, kpi_names: Sequence[str] = ()
) -> dict[str, np.ndarray]:
    """Each figure [draw], with each drop taken `weights` [draw, drop] times. NaN stands for no samples."""

    def column(name: str, table: Any = ues, otherwise: Any = np.nan) -> np.ndarray:
        if name not in table.column_names:  # as in some stored results
            return np.full((weights.shape[1], len(table) // weights.shape[1]), otherwise)
        return np.asarray(table[name].to_numpy(), float).reshape(weights.shape[1], -1)

    def total(values: np.ndarray) -> np.ndarray:
        return (weights * np.nansum(values, axis=1)).sum(axis=1)

    def over(values: np.ndarray, base: np.ndarray) -> np.ndarray:
        return total(values) / np.where(total(base) > 0, total(base), np.nan)

    def mean(values: np.ndarray) -> np.ndarray:
        return over(values, ~np.isnan(values))

    def pooled(name: str, samples: str, otherwise: Any = np.nan) -> np.ndarray:
        """The mean of the UEs' means, each weighted by its `samples`."""
        if name not in ues.column_names:
            return np.full(len(weights), np.nan)
        return over(column(name) * column(samples, ues, otherwise), column(samples, ues, otherwise))

    def accuracies(instant: int) -> dict[str, np.ndarray]:
        """At one instant of the prediction window, or with 0 at all of them."""
        samples = at_instant("samples", instant)
        means = {name: pooled(at_instant(name, instant), samples) for name in ACCURACIES}
        # Only the samples that have a predicted RSRP have an error.
        with_rsrp = column(samples) * column(at_instant("rsrp_predicted_share", instant))
        return means | {"rsrp_error_db": over(column(at_instant("rsrp_error_db", instant)) * with_rsrp, with_rsrp)}

    def nominal(name: str) -> np.ndarray:
        values = column(name, cells).ravel()
        return np.full(len(weights), values[0] if (values == values[0]).all() else np.nan)

    seconds = scored_s(scenario)
    set_a = scenario.gnb.set_a
    measured = column("csi_rs_measured") + column("ssb_measured")
    scored = len(scenario.scored_occasions)
    occasions = column("occasions", otherwise=scored)
    # The share of the run for which each UE had a channel.
    sweeps = occasions * set_a
    present = occasions / scored if scored else np.ones(occasions.shape)
    with_power = (occasions - column("outages", otherwise=0)) / scored
    spreads: dict[str, np.ndarray] = {}
    for name in (*SPREADS, *kpi_names):
        is_rate = name.endswith("_mbps")
        estimator = smooth_percentile if is_rate else percentile
        spreads |= {f"{name}.p{p}": estimator(column(name), weights, p) for p in PERCENTILES}
        spreads[f"{name}.mean"] = mean(column(name))
        if is_rate:
            spreads[f"{name}.geomean"] = geometric_mean(column(name), weights, floor_mbps(scenario))
    by_instant: dict[str, np.ndarray] = {}
    for instant in range(1, scenario.measurement.skipped_occasions + 1):
        by_instant |= {f"by_instant.{instant}.{name}": values for name, values in accuracies(instant).items()}
        by_instant[f"by_instant.{instant}.samples"] = total(column(at_instant("samples", instant)))
    # A queue grows without end if its UE, while it has data and a working beam, receives less than it is offered.
    busy_share = column("busy_share") - column("unserved_share")
    busy_mbps = column("throughput_mbps") / np.where(busy_share > 0, busy_share, np.nan)
    # Results that were stored without the column can only have had FTP traffic.
    offered_mbps = column("offered_mbps", otherwise=8 * scenario.traffic.file_mb * scenario.traffic.files_per_s)
    is_overloaded = (busy_mbps < offered_mbps) & (column("throughput_mbps") < _KEEPING_UP * offered_mbps)
    return {
        **accuracies(0),
        "no_prediction_share": pooled("no_prediction_share", "samples"),
        "pair_top1": pooled("pair_top1", "pair_samples"),
        # The weights after the first are those of results in format 1.
        "served_within_1db": pooled("served_within_1db", "judged_s", with_power),
        "served_gap_db": pooled("served_gap_db", "judged_s", column("served_samples")),
        "beam_delay_ms": pooled("beam_delay_ms", "delay_samples", column("beam_switches")),
        "unserved_share": over(column("unserved_share") * present, present * ~np.isnan(column("unserved_share"))),
        "beam_switches_per_ue_s": over(column("beam_switches"), present) / seconds,
        "mor": nominal("mor"),
        "mor_ue": 1 - over(column("csi_rs_measured"), sweeps),
        # A cell without UEs sends no CSI-RS under any scheme, which is no saving.
        "mor_cell": 1 - over(column("csi_rs_sent", cells), column("occasions_in_use", cells) * set_a),
        "mor_option1": nominal("mor_option1"),
        "mor_option2": 1 - over(measured, sweeps + column("upkeep_measured")),
        # Over whole periods, since the scored time may hold a part of one more or less.
        "csi_rs_per_cell_s": mean(column("csi_rs_sent", cells)) / scenario.occasion_s(scored),
        "rs_per_cell_s": mean(column("csi_rs_sent", cells) + column("ssb_sent", cells)) / seconds,
        "measurements_per_ue_s": over(measured, present) / seconds,
        "ul_bits_per_ue_s": over(column("ul_bits"), present) / seconds,
        "dl_bits_per_ue_s": over(column("dl_bits"), present) / seconds,
        **spreads,
        "mcs": pooled("mcs", "blocks"),
        "rank": pooled("rank", "blocks"),
        "bler": over(column("block_errors"), column("blocks")),
        "resource_utilisation": mean(column("resource_utilisation")) * scenario.ues / scenario.cells,
        "offered_mbps": mean(column("offered_mbps")),
        "undelivered_share": pooled("undelivered_share", "packets"),
        "overloaded_share": over(is_overloaded, ~np.isnan(busy_mbps)),
        "clipped_share": over(column("clipped_reports"), column("rsrp_reports") * scenario.signalling.quantised),
        "fallback_share": over(column("fallback_share") * present, present),
        **{name: total(column(name)) for name in _COUNTS},
        "handovers_per_km": 1000 * over(column("handovers"), column("travelled_m")),
        "handover_failure_rate": over(column("handover_failures"), column("handover_attempts")),
        "ping_pong_rate": over(column("ping_pongs"), column("handovers")),
        "interruption_ms": pooled("interruption_ms", "interruptions"),
        "out_of_coverage_share": over(column("out_of_coverage_share") * present, present),
        **by_instant,
    }
