"""What monitoring catches and costs, and what each scheme leaves of the cell edge.

    python benchmarks/monitoring.py --out DIR [--drops N] [--workers W] [--only edge|monitor|drift|grid]

Prints each table and writes it to DIR, with the figure cell_edge.png. All runs of a table share their drops. Intervals
are 95%, by resampling drops. Over ten drops, the start of a drift moves through the longest period of the sweeps.
"""

import argparse
import sys
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from nrsim.scenarios.swap_model import Mirrored
from tables import print_table

import nrsim
from nrsim.plugins.catalog import built_ins
from nrsim.results.estimators import percentile
from nrsim.results.folders import claimed
from nrsim.results.intervals import drop_weights, estimate, pooled_draws
from nrsim.schemes.adaptive import Adaptive

MONITORED = {"monitoring.enabled": True}
UNMONITORED = {"monitoring.enabled": False}
NO_DATA = {"link.enabled": False}
AT_UE = {"inference.side": "ue"}
LEAN = {
    "monitoring.beams": nrsim.load_predictor("spatial_16_64").spec.set_b,
    "monitoring.period_ms": 800,
    "monitoring.fallback": "spatial_16_64",
}
LADDER = {"monitoring.ladder": ["spatial_16_64", "spatial_32_64"]}
KPIS = ("margin", "top_k", "gap", "rsrp_error", "confidence")
HARMED_DB = 3
UNHARMED_DB = 0.5
FLOOR_MBPS = 0.1


def start_s(drop, period_s):
    return period_s * (1.05 + drop % 10 / 10)


def drift(kind, model, period_s, sim):
    yield sim.wait(start_s(sim.drop, period_s))
    for gnb in sim.gnbs:
        if kind == "array":
            gnb.reconfigure(columns=16)
        elif kind == "codebook":
            gnb.reconfigure(beam_zeniths_deg=[125, 115, 105, 95])
    for ue in sim.ues if kind == "blockage" else ():
        sim.place_blocker(ue.index, seconds=0.6)
    if kind == "speed":
        sim.set_speed(60)
    elif kind == "model":
        sim.swap_model(Mirrored(model))


DRIFTS = ("none", "array", "codebook", "speed", "blockage", "model")


def text(draws, result, form=".3f"):
    return format(estimate(draws, len(result.manifest["drops"])), form)


def ratio(result, reference, percent):
    key = f"throughput_mbps.p{percent}"
    return text(result.draws[key] / reference.draws[key], result)


def mean(values, result, form=".3f", then=lambda draws: draws):
    """Of a Series that is indexed by drop."""
    groups = values.astype(float).groupby("drop")
    drops = result.manifest["drops"]
    sums, counts = (each.reindex(drops, fill_value=0) for each in (groups.sum(), groups.count()))
    return text(then(pooled_draws(sums, counts)), result, form)


def median_ms(waited_ms, result):
    """Null where half are never caught."""
    table = waited_ms.clip(upper=1e9).unstack().reindex(result.manifest["drops"]).to_numpy(float)
    draws = percentile(table, drop_weights(len(table)), 50)
    return text(np.where(draws > 1e6, np.nan, draws), result, ".0f")


def saving(result, key):
    """Against a sweep every 20 ms, so that a slower sweep shows as a saving."""
    return text(1 - (1 - result.draws[key]) * 20 / result.scenario.measurement.period_ms, result)


def is_off(result, time_s):
    """For each (drop, ue), whether it is in fallback at a time that depends on the drop."""
    modes = result.modes
    at_s = time_s(modes["drop"]) + 1e-6
    return modes[(modes.start_s <= at_s) & (at_s < modes.end_s)].set_index(["drop", "ue"]).fallback


def detection_ms(result, since_s):
    """For each (drop, ue) that was on the model, the time until it falls back; inf if it never does."""
    modes = result.modes
    off = is_off(result, since_s)
    waited_ms = 1000 * (modes.start_s - since_s(modes["drop"]))
    first_ms = waited_ms[modes.fallback & (waited_ms > 1e-3)].groupby([modes["drop"], modes.ue]).min()
    return first_ms.reindex(off.index[~off]).fillna(np.inf)


def entries_per_minute(result):
    """For each (drop, ue). Entering a new cell is not entering fallback."""
    modes = result.modes
    before = modes.groupby(["drop", "ue"]).fallback.shift(fill_value=True)
    return (modes.fallback & ~before).groupby([modes["drop"], modes.ue]).sum() * 60 / result.scenario.duration_s


def edge(run):
    for title, preset, changes in (
        ("3 km/h", "paper-sbp", {}),
        ("30 km/h", "paper-sbp", {"ue.speed_kmph": 30}),
        ("default", "default", {}),
    ):
        legacy = run(preset, changes, "exhaustive")
        adaptive = run(preset, changes | MONITORED, "adaptive")
        period_ms = 5 * round(4 / (1 - adaptive.summary["mor_ue"]))
        slowed = {"measurement.period_ms": period_ms, "measurement.filter_samples": 1}
        cases = [
            ("adaptive", "lean", MONITORED | LEAN),
            ("hierarchical", "", UNMONITORED),
            ("exhaustive", f"every {period_ms} ms", slowed),
            ("spatial_8_64", "ladder", MONITORED | LADDER),
            ("spatial_16_64", "monitored", MONITORED),
        ]
        if title == "3 km/h":
            cases += [(name, "", UNMONITORED) for name in built_ins() if name.endswith("_64")]
        for name, how, more in [("adaptive", "monitored", None), *cases]:
            result = adaptive if more is None else run(preset, changes | more, name)
            yield {
                "Scenario": title,
                "Scheme": f"`{name}`" + f", {how}" * bool(how),
                "5th percentile": ratio(result, legacy, 5),
                "Median": ratio(result, legacy, 50),
                "`mor_ue`": saving(result, "mor_ue"),
                "`mor_cell`": saving(result, "mor_cell"),
                "Fallback": f"{result.summary['fallback_share']:.3f}",
            }


class BrokenForAWhile(Mirrored):
    def __init__(self, name, from_s, broken_s):
        super().__init__(name)
        self.from_s = from_s
        self.broken_s = broken_s

    def predict(self, seen):
        return (super() if 0 <= seen.time_s - self.from_s + 1e-9 < self.broken_s else self.model).predict(seen)


def breaking(name, broken_s, since_s, sim):
    """Puts in the model at the start, since it has to know its drop."""
    model = BrokenForAWhile("spatial_8_64" if name == "adaptive" else name, since_s(sim.drop), broken_s)
    sim.swap_model(Adaptive(model) if name == "adaptive" else model)


def monitor_row(run, title, preset, name, changes):
    temporal = preset == "paper-tbp"
    changes = changes | NO_DATA
    period_s = 0.48 if temporal else changes.get("monitoring.period_ms", 400) / 1000
    since_s = partial(start_s, period_s=period_s)
    limit_s, broken_s = (1.44, 1.92) if temporal else (0.5, 1.0)
    span = {"warmup_s": period_s, "duration_s": 5 * period_s}
    healthy, alone = (run(preset, changes | span | each, name) for each in (MONITORED, UNMONITORED))
    span = {"warmup_s": 0, "duration_s": round(since_s(9) + broken_s + 2.02, 2)}
    broken = run(preset, changes | span | MONITORED, name, partial(breaking, name, broken_s, since_s))
    return {
        "Scenario": f"`{preset}`",
        "Model": f"`{name}`",
        "Monitor": title,
        "Off in time": mean(is_off(broken, lambda drop: since_s(drop) + limit_s), broken),
        "Median, ms": median_ms(detection_ms(broken, since_s), broken),
        "Back in 2 s": mean(~is_off(broken, lambda drop: since_s(drop) + broken_s + 2), broken),
        "Healthy: fallback": text(healthy.draws["fallback_share"], healthy),
        "Entries a minute": mean(entries_per_minute(healthy), healthy, ".2f"),
        "Cost, points of `mor_ue`": text(100 * (alone.draws["mor_ue"] - healthy.draws["mor_ue"]), healthy, ".1f"),
        "Cost, UL bit/s": round(healthy.summary["ul_bits_per_ue_s"] - alone.summary["ul_bits_per_ue_s"]),
    }


def monitor(run):
    model = "spatial_16_64"
    for case in (
        ("network", "paper-sbp", model, {}),
        ("network, UE's model", "paper-sbp", model, AT_UE),
        ("UE, RS-PAI", "paper-sbp", model, AT_UE | {"monitoring.report": "rs-pai"}),
        ("UE, on an event", "paper-sbp", model, AT_UE | {"monitoring.report": "event"}),
        ("for each cell", "paper-sbp", model, {"monitoring.scope": "cell"}),
        ("network", "paper-sbp", "adaptive", {}),
        ("lean", "paper-sbp", "adaptive", LEAN),
        ("network", "default", model, {}),
        ("network", "paper-tbp", "temporal_16_32", {}),
    ):
        yield monitor_row(run, *case)


def drifts(run):
    model = "sbp2_16_64"
    for kind in DRIFTS:
        on, off = (run("paper-sbp", each, model, partial(drift, kind, model, 0.4)) for each in (MONITORED, UNMONITORED))
        yield {
            "Drift": kind,
            "Model within 1 dB after it": f"{(off.beams.query('time_s > 0.8').gap_db < 1).mean():.3f}",
            "5th percentile": ratio(on, off, 5),
            "Median": ratio(on, off, 50),
            "Fallback": f"{on.summary['fallback_share']:.3f}",
            "`mor_ue`": f"{on.summary['mor_ue']:.3f}",
        }


def grid(run):
    model = "spatial_16_64"
    site = {"network.sites": 1, "duration_s": 2.6}
    since_s = partial(start_s, period_s=0.8)
    scripts = {kind: partial(drift, kind, model, 0.8) for kind in DRIFTS}
    legacy = {kind: run("paper-sbp", site, "exhaustive", script) for kind, script in scripts.items()}
    for kpi, period_ms, kind in product(KPIS, (100, 400, 800), DRIFTS):
        changes = site | MONITORED | {"monitoring.kpi": kpi, "monitoring.period_ms": period_ms}
        result = run("paper-sbp", changes, model, scripts[kind])
        beams = result.beams
        waited_ms = detection_ms(result, since_s)
        after = beams[beams.time_s > since_s(beams["drop"])].eval("off = scheme == 'exhaustive'")
        gap_db, off = (after.groupby(["drop", "ue"])[column].mean() for column in ("gap_db", "off"))
        harmed = waited_ms[gap_db.reindex(waited_ms.index) > HARMED_DB]
        own, theirs = (each.ues.set_index("drop").throughput_mbps.clip(FLOOR_MBPS) for each in (result, legacy[kind]))
        yield {
            "KPI": kpi,
            "Period, ms": period_ms,
            "Drift": kind,
            "Harmed UEs": len(harmed),
            "Caught": mean(np.isfinite(harmed), result, ".2f") if len(harmed) else "-",
            "Median, ms": median_ms(harmed, result) if len(harmed) else "-",
            "False fallback": mean(off[gap_db < UNHARMED_DB], result),
            "`mor_ue`": saving(result, "mor_ue"),
            "Throughput lost, %": mean(np.log(own / theirs), result, ".1f", lambda logs: 100 - 100 * np.exp(logs)),
        }


def figure(table):
    rows = table[table.Scenario == "3 km/h"]
    value, low, high = rows["5th percentile"].str.extract(r"(\S+) \((\S+) to (\S+)\)").astype(float).to_numpy().T
    drawing = Figure(figsize=(12, 5.5), layout="constrained")
    markers = "osD^v<>Ph*"
    for axes, key, unit in zip(
        drawing.subplots(1, 2, sharey=True), ("`mor_ue`", "`mor_cell`"), ("UE", "cell"), strict=True
    ):
        axes.axhline(1, color="0.6", linewidth=1)
        for place, (label, saved) in enumerate(
            zip(rows.Scheme, rows[key].str.split().str[0].astype(float), strict=True)
        ):
            spread = [[value[place] - low[place]], [high[place] - value[place]]]
            axes.errorbar(saved, value[place], spread, fmt=markers[place // 2 % 10], label=label.replace("`", ""))
        axes.set_xlabel(f"Counted overhead reduction per {unit}")
    drawing.axes[0].set_ylabel("5th-percentile throughput over exhaustive's")
    drawing.legend(*drawing.axes[0].get_legend_handles_labels(), loc="outside right center", fontsize="small")
    return drawing


TABLES = {"edge": edge, "monitor": monitor, "drift": drifts, "grid": grid}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", help="a new or empty folder; by default, a new one under results/")
    parser.add_argument("--drops", type=int, default=10)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--only", choices=TABLES, action="append")
    arguments = parser.parse_args()

    def run(preset, changes, predictor, script=None):
        print(preset, predictor, changes, file=sys.stderr)
        scenario = nrsim.Scenario.load(preset).override(changes)
        return nrsim.run(scenario, predictor, script=script, drops=arguments.drops, workers=arguments.workers, seed=1)

    with claimed(arguments.out or pd.Timestamp.now().strftime("results/monitoring-%Y%m%d-%H%M%S")) as folder:
        for title in arguments.only or TABLES:
            table = pd.DataFrame(TABLES[title](run))
            table.to_csv(folder / f"{title}.csv", index=False)
            print_table(table.to_dict("records"))
            if title == "edge":
                figure(table).savefig(folder / "cell_edge.png", dpi=110)
    print(f"Written to {folder}", file=sys.stderr)
