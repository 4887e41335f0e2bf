"""The summary of a run, from its `ues` and `cells` tables. docs/results.md defines each figure."""

from typing import Any

import numpy as np

from nrsim.scenario.scenario import Scenario

PERCENTILES = (5, 50, 95)
SPREADS = ("throughput_mbps", "perceived_mbps", "genie_rsrp_dbm")
COUNTS = ("handovers", "beam_failures", "outages", "samples")


def summarise(scenario: Scenario, ues: Any, cells: Any) -> dict[str, Any]:
    """Figures pooled over the drops of two Arrow tables. A figure with no samples is None."""
    summary: dict[str, Any] = {}
    for key, [value] in figures(scenario, ues, cells, np.ones((1, len(ues) // scenario.ues), int)).items():
        name, _, part = key.partition(".")
        if part and not np.isnan(value):
            summary.setdefault(name, {})[part] = float(value)
        else:
            summary[name] = None if np.isnan(value) else int(value) if name in COUNTS else float(value)
    return summary


def percentile(values: np.ndarray, weights: np.ndarray, percent: float) -> np.ndarray:
    """[draw]: NumPy's nanpercentile of `values` [drop, n], with each drop taken `weights` [draw, drop] times."""
    order = np.argsort(values, axis=None)[: np.count_nonzero(~np.isnan(values))]
    rising, drop, found = values.ravel()[order], order // values.shape[1], np.full(len(weights), np.nan)
    for draw, times in enumerate(weights if len(order) else ()):
        if (ranks := times[drop].cumsum())[-1]:
            below, share = divmod((ranks[-1] - 1) * percent / 100, 1)
            low, high = rising[ranks.searchsorted([below, min(below + 1, ranks[-1] - 1)], "right")]
            found[draw] = low + share * (high - low)
    return found


@np.errstate(invalid="ignore", divide="ignore")
def figures(scenario: Scenario, ues: Any, cells: Any, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Each figure [draw], with each drop taken `weights` [draw, drop] times. NaN stands for no samples."""

    def column(name: str, table: Any = ues, otherwise: float = np.nan) -> np.ndarray:
        if name not in table.column_names:  # as in some stored results
            return np.full((weights.shape[1], len(table) // weights.shape[1]), otherwise)
        return np.asarray(table[name].to_numpy(), float).reshape(weights.shape[1], -1)

    def total(values: np.ndarray) -> np.ndarray:
        return (weights * np.nansum(values, axis=1)).sum(axis=1)

    def over(values: np.ndarray, base: np.ndarray) -> np.ndarray:
        return total(values) / np.where(total(base) > 0, total(base), np.nan)

    def mean(values: np.ndarray) -> np.ndarray:
        return over(values, ~np.isnan(values))

    def pooled(name: str, samples: str) -> np.ndarray:
        return over(column(name) * column(samples), column(samples))

    def nominal(name: str) -> np.ndarray:
        values = column(name, cells).ravel()
        return np.full(len(weights), values[0] if (values == values[0]).all() else np.nan)

    seconds, set_a = len(scenario.scored_slots) / scenario.carrier.slots_per_s, scenario.gnb.set_a
    measured = column("csi_rs_measured") + column("ssb_measured")
    scored = len(scenario.scored_occasions)
    occasions = column("occasions", otherwise=scored)
    # The share of the run for which each UE had a channel.
    sweeps, present = occasions * set_a, occasions / scored if scored else np.ones(occasions.shape)
    with_power = (occasions - column("outages", otherwise=0)) / scored
    spreads: dict[str, np.ndarray] = {}
    for name in SPREADS:
        spreads |= {f"{name}.p{p}": percentile(column(name), weights, p) for p in PERCENTILES}
        spreads[f"{name}.mean"] = mean(column(name))
    return {
        **{name: pooled(name, "samples") for name in ("top1", "top4", "within_1db", "gap_db")},
        "pair_top1": pooled("pair_top1", "pair_samples"),
        "served_within_1db": over(column("served_within_1db") * with_power, with_power),
        "served_gap_db": pooled("served_gap_db", "served_samples"),
        "beam_delay_ms": pooled("beam_delay_ms", "beam_switches"),
        "mor": nominal("mor"),
        "mor_ue": 1 - over(column("csi_rs_measured"), sweeps),
        # A cell without UEs sends no CSI-RS under any scheme, which is no saving.
        "mor_cell": 1 - over(column("csi_rs_sent", cells), column("occasions_in_use", cells) * set_a),
        "mor_option1": nominal("mor_option1"),
        "mor_option2": 1 - over(measured, sweeps + column("upkeep_measured")),
        "rs_per_cell_s": mean(column("csi_rs_sent", cells) + column("ssb_sent", cells)) / seconds,
        "measurements_per_ue_s": over(measured, present) / seconds,
        "ul_bits_per_ue_s": over(column("ul_bits"), present) / seconds,
        "dl_bits_per_ue_s": over(column("dl_bits"), present) / seconds,
        **spreads,
        "fallback_share": over(column("fallback_share") * present, present),
        **{name: total(column(name)) for name in COUNTS},
    }
