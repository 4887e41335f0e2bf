"""What monitoring catches and costs, and what each scheme leaves of the cell edge.

    python benchmarks/monitoring.py --out DIR [--drops N] [--workers W] [--only edge|monitor|drift|grid]

Prints each table and writes it to DIR, with the figure cell_edge.png. All runs of a table share their drops. Intervals
are 95%, by resampling drops. A drift starts 40 ms later in each of ten drops, to meet every phase of the sweeps.
"""

import argparse
import sys
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from nrsim.scenarios.swap_model import Mirrored

import nrsim
from nrsim.results.storage import claimed
from nrsim.schemes.adaptive import Adaptive
from nrsim.simulation.catalog import built_ins

MONITORED, UNMONITORED, NO_DATA = {"monitoring.enabled": True}, {"monitoring.enabled": False}, {"link.enabled": False}
AT_UE = {"inference.side": "ue"}
LEAN = {
    "monitoring.beams": nrsim.load_predictor("spatial_16_64").spec.set_b,
    "monitoring.period_ms": 800,
    "monitoring.fallback": "spatial_16_64",
}
LADDER = {"monitoring.ladder": ["spatial_16_64", "spatial_32_64"]}
HARMED_DB, FLOOR_MBPS, BROKEN_S = 3, 0.1, 1.0


def start_s(drop, period_s=0.4):
    return 1.5 * period_s + period_s / 10 * (drop % 10)


def drift(kind, model, sim):
    yield sim.wait(start_s(sim.drop))
    for gnb in sim.gnbs:
        if kind == "array":
            gnb.reconfigure(columns=16)
        elif kind == "codebook":
            gnb.reconfigure(beam_zeniths_deg=[125, 115, 105, 95])
    for ue in sim.ues if kind == "blockage" else ():
        sim.place_blocker(ue.index, seconds=0.6)
    if kind == "speed":
        sim.set_speed(60)
    elif kind == "model" and model is not None:
        sim.swap_model(Mirrored(model))


DRIFTS = ("none", "array", "codebook", "speed", "blockage", "model")


def estimate(statistic, *frames, form=".3f"):
    """`statistic` of frames with a column `drop`, as text, with the interval of resampling their drops together."""
    groups, rng = [[rows for _, rows in frame.groupby("drop")] for frame in frames], np.random.default_rng(0)
    draws = rng.integers(len(groups[0]), size=(400, len(groups[0])))
    values = [statistic(*(pd.concat([each[drop] for drop in draw]) for each in groups)) for draw in draws]
    low, high = np.percentile(values, [2.5, 97.5])
    return f"{statistic(*frames):{form}} ({low:{form}} to {high:{form}})"


def ratio(result, reference, percent):
    def statistic(own, theirs):
        return np.percentile(own.throughput_mbps, percent) / np.percentile(theirs.throughput_mbps, percent)

    return estimate(statistic, *(each.ues[["drop", "throughput_mbps"]] for each in (result, reference)))


def mean(frame, column, form=".3f"):
    return estimate(lambda rows: rows[column].mean(), frame[["drop", column]], form=form)


def saving(result, key):
    """Against a sweep every 20 ms, so that a slower sweep shows as a saving."""
    return round(1 - (1 - result.summary[key]) * 20 / result.scenario.measurement.period_ms, 3)


def in_fallback(result, time_s):
    """A row for each UE: whether it is `off` at a time that depends on the drop."""
    modes = result.modes
    at_s = time_s(modes["drop"]) + 1e-6
    return modes[(modes.start_s <= at_s) & (at_s < modes.end_s)].rename(columns={"fallback": "off"})


def detection_ms(result, since_s):
    """For each (drop, ue) that was on the model, the time until it falls back; inf if it never does."""
    modes, on = result.modes, in_fallback(result, since_s).query("not off").set_index(["drop", "ue"])
    waited = (modes.start_s - since_s(modes["drop"]))[modes.fallback].clip(lower=0).replace(0, np.nan) * 1000
    return waited.groupby([modes["drop"], modes.ue]).min().reindex(on.index).fillna(np.inf)


def entries_per_minute(result):
    """A row for each UE. Entering a new cell is not entering fallback."""
    modes = result.modes
    before = modes.groupby(["drop", "ue"]).fallback.shift(fill_value=True)
    entries = (modes.fallback & ~before).groupby([modes["drop"], modes.ue]).sum()
    return (entries * 60 / result.scenario.duration_s).rename("entries").reset_index()


def edge(run):
    slowed = {"measurement.period_ms": 100, "measurement.filter_samples": 1}
    rivals = [("hierarchical", UNMONITORED), ("exhaustive", slowed), ("adaptive", MONITORED)]
    rivals += [("adaptive", MONITORED | LEAN), ("spatial_8_64", MONITORED | LADDER), ("spatial_16_64", MONITORED)]
    others = [(name, UNMONITORED) for name in built_ins() if name.endswith("_64")]
    for title, preset, changes, cases in (
        ("3 km/h", "paper-sbp", {}, rivals + others),
        ("30 km/h", "paper-sbp", {"ue.speed_kmph": 30}, rivals),
        ("default", "default", {}, rivals),
    ):
        legacy = run(preset, changes, "exhaustive")
        for name, more in cases:
            result = run(preset, changes | more, name)
            notes = {"slowed": slowed, "monitored": MONITORED, "lean": LEAN, "ladder": LADDER}
            yield {
                "Scenario": title,
                "Scheme": ", ".join([f"`{name}`", *(word for word, part in notes.items() if more == more | part)]),
                "5th percentile": ratio(result, legacy, 5), "Median": ratio(result, legacy, 50),
                "`mor_ue`": saving(result, "mor_ue"), "`mor_cell`": saving(result, "mor_cell"),
                "Fallback": round(result.summary["fallback_share"], 3),
            }  # fmt: skip


class BrokenForAWhile(Mirrored):
    def __init__(self, name, from_s, broken_s):
        super().__init__(name)
        self.from_s, self.broken_s = from_s, broken_s

    def predict(self, seen):
        return (super() if 0 <= seen.time_s - self.from_s + 1e-9 < self.broken_s else self.model).predict(seen)


def breaking(name, broken_s, since_s, sim):
    """Puts in the model at the start, since it has to know its drop."""
    model = BrokenForAWhile("spatial_8_64" if name == "adaptive" else name, since_s(sim.drop), broken_s)
    sim.swap_model(Adaptive(model) if name == "adaptive" else model)


def monitor(run):
    model, pai = "spatial_16_64", AT_UE | {"monitoring.report": "rs-pai"}
    for title, preset, name, changes in (
        ("network", "paper-sbp", model, {}),
        ("network, UE's model", "paper-sbp", model, AT_UE),
        ("UE, RS-PAI", "paper-sbp", model, pai),
        ("UE, on an event", "paper-sbp", model, AT_UE | {"monitoring.report": "event"}),
        ("for each cell", "paper-sbp", model, {"monitoring.scope": "cell"}),
        ("network", "paper-sbp", "adaptive", {}),
        ("lean", "paper-sbp", "adaptive", LEAN),
        ("network", "default", model, {}),
        ("network", "paper-tbp", "temporal_16_32", {}),
    ):
        temporal, changes = preset == "paper-tbp", changes | MONITORED | NO_DATA
        period_s = 0.48 if temporal else changes.get("monitoring.period_ms", 400) / 1000
        # The RS-PAI's window must fill first.
        since_s = partial(lambda drop, p: start_s(drop, p) + p, p=period_s)
        limit_s, broken_s = (1.44, 1.92) if temporal else (0.5, BROKEN_S)
        healthy = run(preset, changes | {"warmup_s": period_s, "duration_s": 8 * period_s}, name)
        end_s = round(since_s(9) + broken_s + 2.02, 2)
        broken = run(
            preset, changes | {"warmup_s": 0, "duration_s": end_s}, name, partial(breaking, name, broken_s, since_s)
        )
        sweeps = healthy.messages.query("kind == 'monitoring_request'").shape[0] / len(healthy.beams)
        extra = len(changes["monitoring.beams"]) - 8 if title == "lean" else 24 if name == "adaptive" else 48
        extra = 32 if temporal else extra  # beams beside Set B, which a skipped occasion lacks
        yield {
            "Scenario": f"`{preset}`", "Model": f"`{name}`", "Monitor": title,
            "Off in time": mean(in_fallback(broken, lambda d, f=since_s, s=limit_s: f(d) + s), "off"),
            "Median, ms": round(detection_ms(broken, since_s).median()),
            "Back in 2 s": mean(in_fallback(broken, lambda d, f=since_s, s=broken_s: f(d) + s + 2).eval("on = not off"), "on"),
            "Healthy: fallback": mean(healthy.ues, "fallback_share"),
            "Entries a minute": mean(entries_per_minute(healthy), "entries", ".2f"),
            "Sweeps, MOR points": round(100 * sweeps * extra / healthy.scenario.gnb.set_a, 1),
            "`mor_ue`": round(healthy.summary["mor_ue"], 3),
            "UL bit/s": round(healthy.summary["ul_bits_per_ue_s"]),
        }  # fmt: skip


def drifts(run):
    model = "sbp2_16_64"
    for preset in ("paper-sbp", "default"):
        for kind in DRIFTS:
            on, off = (run(preset, each, model, partial(drift, kind, model)) for each in (MONITORED, UNMONITORED))
            yield {
                "Scenario": f"`{preset}`", "Drift": kind,
                "Model within 1 dB after it": round((off.beams.query("time_s > 1").gap_db.dropna() < 1).mean(), 3),
                "5th percentile": ratio(on, off, 5), "Median": ratio(on, off, 50),
                "Fallback": round(on.summary["fallback_share"], 3), "`mor_ue`": saving(on, "mor_ue"),
            }  # fmt: skip


def grid(run):
    model, site = "spatial_16_64", {"network.sites": 1, "duration_s": 2.0}
    legacy = {kind: run("paper-sbp", site, "exhaustive", partial(drift, kind, None)) for kind in DRIFTS}
    for kpi in ("margin", "top_k", "gap", "rsrp_error", "confidence"):
        for period_ms in (100, 400, 800):
            changes = site | MONITORED | {"monitoring.kpi": kpi, "monitoring.period_ms": period_ms}
            for kind in DRIFTS:
                result = run("paper-sbp", changes, model, partial(drift, kind, model))
                beams, waited_ms = result.beams, detection_ms(result, start_s)
                gap_db = beams[beams.time_s > start_s(beams["drop"])].groupby(["drop", "ue"]).gap_db.mean()
                harmed = waited_ms[gap_db.reindex(waited_ms.index) > HARMED_DB]
                after = in_fallback(result, lambda drop: 2.19 + 0 * drop).set_index(["drop", "ue"]).off
                own, theirs = (each.ues.throughput_mbps.clip(FLOOR_MBPS) for each in (result, legacy[kind]))
                lost = result.ues.assign(log=np.log(own / theirs))[["drop", "log"]]
                yield {
                    "KPI": kpi, "Period, ms": period_ms, "Drift": kind, "Harmed UEs": len(harmed),
                    "Caught": round(np.isfinite(harmed).mean(), 2) if len(harmed) else "",
                    "Median, ms": round(harmed.median(), 0) if len(harmed) else "",
                    "False fallback": round(after[gap_db.reindex(after.index) < 0.5].mean(), 3),
                    "`mor_ue`": saving(result, "mor_ue"),
                    "Throughput lost, %": estimate(lambda rows: 100 - 100 * np.exp(rows.log.mean()), lost, form=".1f"),
                }  # fmt: skip


def figure(table):
    rows = table[table.Scenario == "3 km/h"]
    value, low, high = rows["5th percentile"].str.extract(r"(\S+) \((\S+) to (\S+)\)").astype(float).to_numpy().T
    drawing, markers = Figure(figsize=(12, 5.5), layout="constrained"), "osD^v<>Ph*"
    for axes, key, unit in zip(
        drawing.subplots(1, 2, sharey=True), ("`mor_ue`", "`mor_cell`"), ("UE", "cell"), strict=True
    ):
        axes.axhline(1, color="0.6", linewidth=1)
        for place, (label, saved) in enumerate(zip(rows.Scheme, rows[key], strict=True)):
            spread = [[value[place] - low[place]], [high[place] - value[place]]]
            axes.errorbar(saved, value[place], spread, fmt=markers[place // 2 % 10], label=label.replace("`", ""))
        axes.set_xlabel(f"Counted overhead reduction per {unit}")
    drawing.axes[0].set_ylabel("5th-percentile throughput over exhaustive's")
    drawing.legend(*drawing.axes[0].get_legend_handles_labels(), loc="outside right center", fontsize="small")
    return drawing


def markdown(table):
    lines = [table.columns, ["---"] * len(table.columns), *table.astype(str).to_numpy()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + "\n"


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
            print(markdown(table), flush=True)
            if title == "edge":
                figure(table).savefig(folder / "cell_edge.png", dpi=110)
    print(f"Written to {folder}", file=sys.stderr)
