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

    def reduction(resources: np.ndarray) -> float | None:
        full = len(scenario.scored_occasions) * scenario.gnb.set_a
        return float(1 - resources.mean() / full) if full else None

    seconds = len(scenario.scored_slots) / scenario.carrier.slots_per_s
    nominal = column("mor", cells)
    return {
        **{name: pooled(name, "samples") for name in ("top1", "top4", "within_1db", "gap_db")},
        **{name: pooled(name, "served_samples") for name in ("served_within_1db", "served_gap_db")},
        "mor": float(nominal[0]) if (nominal == nominal[0]).all() else None,
        "mor_ue": reduction(column("csi_rs_measured")),
        # A cell without UEs sends no CSI-RS under any scheme, which is no saving.
        "mor_cell": reduction(column("csi_rs_sent", cells)[column("ues", cells) > 0]),
        "measurements_per_ue_s": float((column("csi_rs_measured") + column("ssb_measured")).mean() / seconds),
        "ul_bits_per_ue_s": float(column("ul_bits").mean() / seconds),
        "dl_bits_per_ue_s": float(column("dl_bits").mean() / seconds),
        "throughput_mbps": spread("throughput_mbps"),
        "genie_rsrp_dbm": spread("genie_rsrp_dbm"),
        "fallback_share": float(column("fallback_share").mean()),
        # Ideal signalling has neither procedure.
        "handovers": 0,
        "beam_failures": 0,
        "samples": int(column("samples").sum()),
    }
