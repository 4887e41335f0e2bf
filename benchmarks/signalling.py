"""What each scheme costs and gives under Rel-19 signalling, on the same drops.

    python benchmarks/signalling.py --out DIR [--drops N] [--duration-s S] [--workers W]

Prints a table, and writes it with every column to DIR/signalling.csv, beside DIR/signalling.png. Monitoring is off
unless a row says so. Throughput is net of the symbols that reference signals take. Its ratio is to `exhaustive` in the
same network, as the geometric mean over UEs, with a 95% interval by resampling drops.
"""

import argparse
import sys

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from tables import geometric_ratio, print_table

import nrsim
from nrsim.plugins.catalog import built_ins
from nrsim.results.folders import claimed
from nrsim.results.intervals import Estimate

MODEL = "sbp2_16_64"
EXACT = {"signalling.quantised": False, "measurement.error_db": 0, "measurement.thermal_noise": False}
TEMPORAL = nrsim.Scenario.load("paper-tbp").override({"signalling.profile": "rel19", "duration_s": 0.96})
BEST_RX = {"measurement.rx_beam": "best"}


def cases():
    """(group, predictor, settings)."""
    yield from (("Legacy", name, {}) for name in ("exhaustive", "hierarchical"))
    temporal = [("exhaustive", {}), ("hierarchical", {})]
    for name in (name for name in built_ins() if name.endswith(("_64", "_32"))):
        spec = nrsim.load_predictor(name).spec
        if spec.set_a == 32:
            temporal += [(name, {"inference.side": side}) for side in ("network", "ue")]
        else:
            yield from ((f"Set B of {len(spec.set_b)}", name, {"inference.side": side}) for side in ("network", "ue"))
    # Legacy at the same overhead. Its filter is shortened, or it would average over too long a time.
    for size in (32, 16, 8):
        slowed = {"measurement.period_ms": 20 * 64 // size, "measurement.filter_samples": 2 if size == 32 else 1}
        yield f"Set B of {size}", "exhaustive", slowed
    yield from (
        ("Procedure", MODEL, each) for each in ({"monitoring.enabled": True}, {"inference.second_round_beams": 2})
    )
    yield "Procedure", "spatial_16_64", {"monitoring.enabled": True}
    yield "Procedure", "adaptive", {"monitoring.enabled": True}
    yield from (
        ("Period", MODEL, {"measurement.period_ms": ms, "measurement.filter_samples": n})
        for ms, n in ((40, 2), (80, 1))
    )
    yield from (("Report size", MODEL, {"signalling.max_report_beams": beams}) for beams in (4, 16))
    yield from (("Report size", "bl_16_64", {"signalling.max_report_beams": beams}) for beams in (1, 4))
    yield from (("Quantisation", MODEL, {"signalling.differential_step_db": step}) for step in (1, 4))
    yield from (("Error", MODEL, {"measurement.error_db": error}) for error in (0, 4))
    for name in ("exhaustive", "bl_16_64", MODEL):
        yield "Rx beam", name, BEST_RX
    yield "Rx beam", MODEL, {"signalling.p3_period_ms": 40}
    for ues in (2, 20):
        yield from (
            ("UEs per cell", name, {"network.ues_per_sector": ues}) for name in ("exhaustive", "hierarchical", MODEL)
        )
    for more in ({}, {"signalling.quantised": True}, {"measurement.error_db": 2}, {"measurement.rx_beam": "learnt"}):
        for name in (MODEL, "spatial_16_64"):
            yield "One impairment", name, EXACT | BEST_RX | {"link.enabled": False} | more
    yield from (("Temporal", name, changes) for name, changes in temporal)


def describe(result, legacy):
    summary = result.summary
    seconds = result.scenario.duration_s
    row = {
        key: summary[key]
        for key in ("mor", "rs_per_cell_s", "measurements_per_ue_s", "ul_bits_per_ue_s", "dl_bits_per_ue_s")
    }
    # Against the legacy's period, so that a slower sweep shows as a saving.
    row |= {
        key: 1 - (1 - summary[key]) * legacy.scenario.measurement.period_ms / result.scenario.measurement.period_ms
        for key in ("mor_ue", "mor_cell")
    }
    row |= {key: summary[key] for key in ("beam_delay_ms", "top1", "within_1db", "served_within_1db", "fallback_share")}
    by_kind = result.messages.groupby(["direction", "kind"]).bits.sum() / (len(result.ues) * seconds)
    row |= {f"{direction}_{kind}_bits_per_ue_s": bits for (direction, kind), bits in by_kind.items() if bits}
    if summary["throughput_mbps"]:
        ratio = geometric_ratio(result, legacy)
        row |= {f"{key}_mbps": summary["throughput_mbps"][key] for key in ("p5", "p50")}
        row |= dict(zip(("ratio", "ratio_low", "ratio_high"), ratio, strict=True))
    return row


def figure(table):
    rows = table[table.group.str.match("Legacy|Set B|Procedure|Period")].iloc[::-1]
    labels = (
        rows.predictor + " " + rows.settings.str.replace(r"(inference|measurement)\.|, .*filter.*", "", regex=True)
    ).tolist()
    drawing = Figure(figsize=(14, 1.5 + 0.3 * len(rows)), layout="constrained")
    measured, uplink, downlink, ratio = drawing.subplots(1, 4, sharey=True)
    measured.barh(labels, rows.measurements_per_ue_s, color="0.5")
    measured.set_xlabel("Measurements per UE and s")
    for axes, prefix, name in ((uplink, "ul_", "Uplink"), (downlink, "dl_", "Downlink")):
        parts = rows.filter(regex=f"^{prefix}.+_bits").fillna(0)
        left = np.zeros(len(rows))
        major = parts.loc[:, parts.max() > 0.02 * parts.sum(axis=1).max()]
        for column, bits in major.assign(**{f"{prefix}other": parts.sum(axis=1) - major.sum(axis=1)}).items():
            axes.barh(labels, bits, left=left, label=column[3:].removesuffix("_bits_per_ue_s").replace("_", " "))
            left += bits.to_numpy()
        axes.set_xlabel(f"{name} bits per UE and s")
        axes.legend(fontsize="x-small", loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    ratio.errorbar(
        rows.ratio, labels, xerr=[(rows.ratio - rows.ratio_low).abs(), (rows.ratio_high - rows.ratio).abs()], fmt="o"
    )
    ratio.axvline(1, color="0.5")
    ratio.set_xlabel("Net throughput over exhaustive's")
    return drawing


def shown_rows(table):
    columns = {
        "mor": ("MOR", ".2f"),
        "mor_ue": ("Per UE", ".2f"),
        "mor_cell": ("Per cell", ".2f"),
        "rs_per_cell_s": ("RS/cell/s", ".0f"),
        "measurements_per_ue_s": ("Meas./UE/s", ".0f"),
        "ul_bits_per_ue_s": ("UL bit/s", ".0f"),
        "dl_bits_per_ue_s": ("DL bit/s", ".0f"),
        "beam_delay_ms": ("Delay, ms", ".1f"),
        "top1": ("Top-1", ".3f"),
        "served_within_1db": ("Served in 1 dB", ".3f"),
        "p5_mbps": ("5%, Mbit/s", ".2f"),
        "p50_mbps": ("50%, Mbit/s", ".1f"),
    }
    for row in table.to_dict("records"):
        cells = {title: "" if pd.isna(row[key]) else format(row[key], form) for key, (title, form) in columns.items()}
        ratio = f"{Estimate(row['ratio'], row['ratio_low'], row['ratio_high']):.3f}"
        yield {
            "Group": row["group"],
            "Scheme": f"`{row['predictor']}`",
            "Settings": row["settings"],
            **cells,
            "Ratio": ratio,
        }


def benchmark(scenario, drops, workers):
    rows = []
    legacy = {}
    for group, predictor, changes in cases():
        print(group, predictor, changes, file=sys.stderr)
        base = TEMPORAL if group == "Temporal" else scenario
        result = nrsim.run(base.override(changes), predictor, drops=drops, workers=workers)
        row = describe(result, legacy.setdefault((base, result.scenario.ues), result))
        shown = {k: v for k, v in changes.items() if group != "One impairment" or v != (EXACT | BEST_RX).get(k, False)}
        rows.append(
            {"group": group, "predictor": predictor, "settings": ", ".join(f"{k}={v}" for k, v in shown.items())} | row
        )
    table = pd.DataFrame(rows)
    return table.sort_values("group", key=lambda groups: groups.map(list(groups.unique()).index), kind="stable")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", help="a new or empty folder; by default, a new one under results/")
    parser.add_argument("--drops", type=int, default=6)
    parser.add_argument("--duration-s", type=float, default=0.96)
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    base = nrsim.Scenario().override(
        {"monitoring.enabled": False, "warmup_s": 0.32, "duration_s": arguments.duration_s}
    )
    with claimed(arguments.out or pd.Timestamp.now().strftime("results/signalling-%Y%m%d-%H%M%S")) as folder:
        results = benchmark(base, arguments.drops, arguments.workers)
        results.to_csv(folder / "signalling.csv", index=False)
        figure(results).savefig(folder / "signalling.png", dpi=110)
    print_table(shown_rows(results))
    print(f"Written to {folder}", file=sys.stderr)
