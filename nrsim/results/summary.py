"""The summary of a run, from its `ues` and `cells` tables. docs/results.md defines each figure."""

from typing import Any

import numpy as np

from nrsim.scenario.scenario import Scenario

PERCENTILES = (5, 50, 95)


def summarise(scenario: Scenario, ues: Any, cells: Any) -> dict[str, Any]:
    """Figures pooled over the drops of two Arrow tables. A figure with no samples is None."""

    def column(name: str, table: Any = ues) -> np.ndarray:
        return np.asarray(table[name].to_numpy(), float)

    def pooled(name: str, samples: str) -> float | None:
        weights = column(samples)
        return float(np.nansum(column(name) * weights) / weights.sum()) if weights.any() else None

    def spread(name: str) -> dict[str, float] | None:
        values = column(name)
        if np.isnan(values).all():
            return None
        points = {f"p{p}": float(np.nanpercentile(values, p)) for p in PERCENTILES}
        return points | {"mean": float(np.nanmean(values))}

    def reduction(used: np.ndarray, baseline: np.ndarray) -> float | None:
        return float(1 - used.sum() / baseline.sum()) if baseline.any() else None

    def nominal(name: str) -> float | None:
        values = column(name, cells)
        return float(values[0]) if (values == values[0]).all() else None

    seconds, set_a = len(scenario.scored_slots) / scenario.carrier.slots_per_s, scenario.gnb.set_a
    sweeps = np.full(len(ues), len(scenario.scored_occasions) * set_a)
    measured = column("csi_rs_measured") + column("ssb_measured")
    return {
        **{name: pooled(name, "samples") for name in ("top1", "top4", "within_1db", "gap_db")},
        "served_within_1db": float(column("served_within_1db").mean()) if sweeps.any() else None,
        "served_gap_db": pooled("served_gap_db", "served_samples"),
        "beam_delay_ms": pooled("beam_delay_ms", "beam_switches"),
        "mor": nominal("mor"),
        "mor_ue": reduction(column("csi_rs_measured"), sweeps),
        # A cell without UEs sends no CSI-RS under any scheme, which is no saving.
        "mor_cell": reduction(column("csi_rs_sent", cells), column("occasions_in_use", cells) * set_a),
        "mor_option1": nominal("mor_option1"),
        "mor_option2": reduction(measured, sweeps + column("upkeep_measured")),
        "rs_per_cell_s": float((column("csi_rs_sent", cells) + column("ssb_sent", cells)).mean() / seconds),
        "measurements_per_ue_s": float(measured.mean() / seconds),
        "ul_bits_per_ue_s": float(column("ul_bits").mean() / seconds),
        "dl_bits_per_ue_s": float(column("dl_bits").mean() / seconds),
        "throughput_mbps": spread("throughput_mbps"),
        "perceived_mbps": spread("perceived_mbps"),
        "genie_rsrp_dbm": spread("genie_rsrp_dbm"),
        "fallback_share": float(column("fallback_share").mean()),
        **{name: int(column(name).sum()) for name in ("handovers", "beam_failures", "samples")},
    }
