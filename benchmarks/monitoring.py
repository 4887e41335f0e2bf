"""What monitoring catches and costs, and what each scheme leaves of the cell edge.

    python benchmarks/monitoring.py [--drops N] [--workers W] [--only PART ...]

All runs of a table share their drops. Intervals are 95%, by resampling drops. Over ten drops, the start of a drift
moves through the longest period of the sweeps.
"""

from functools import partial
from itertools import product

import numpy as np
from nrsim.scenarios.swap_model import Mirrored
from tables import benchmark_rows, geometric_ratio, print_parts

import nrsim
from nrsim.results.estimators import percentile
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
KPIS = ("margin", "top_k", "gap", "rsrp_error", "confidence")
HARMED_DB = 3
UNHARMED_DB = 0.5
SEED = 1


def simulate(options, preset, changes, predictor, script=None):
    return nrsim.run(nrsim.Scenario.load(preset).override(changes), predictor, script=script, seed=SEED, **options)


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


def mean(values, result, form=".3f"):
    """Of a Series that is indexed by drop."""
    groups = values.astype(float).groupby("drop")
    drops = result.manifest["drops"]
    sums, counts = (each.reindex(drops, fill_value=0) for each in (groups.sum(), groups.count()))
    return text(pooled_draws(sums, counts), result, form)


def median_ms(waited_ms, result):
    """Null where half are never caught."""
    table = waited_ms.clip(upper=1e9).unstack().reindex(result.manifest["drops"]).to_numpy(float)
    draws = percentile(table, drop_weights(len(table)), 50)
    return text(np.where(draws > 1e6, np.nan, draws), result, ".0f")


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


def edge(options):
    """Under ideal signalling, where a model can only save CSI-RS."""
    for speed_kmph in (3, 30):
        scenario = nrsim.Scenario.load("paper-sbp").override(MONITORED | {"ue.speed_kmph": speed_kmph})
        found = nrsim.benchmark(scenario, ["adaptive", "spatial_16_64"], seed=SEED, **options)
        yield from ({"km/h": speed_kmph} | row for row in benchmark_rows(found))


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


def monitor(options):
    run = partial(simulate, options)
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


def drifts(options):
    run = partial(simulate, options)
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


def grid(options):
    run = partial(simulate, options)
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
        yield {
            "KPI": kpi,
            "Period, ms": period_ms,
            "Drift": kind,
            "Harmed UEs": len(harmed),
            "Caught": mean(np.isfinite(harmed), result, ".2f") if len(harmed) else "-",
            "Median, ms": median_ms(harmed, result) if len(harmed) else "-",
            "False fallback": mean(off[gap_db < UNHARMED_DB], result),
            "`mor_ue`": text(result.draws["mor_ue"], result),
            "Throughput, over exhaustive's": f"{geometric_ratio(result, legacy[kind]):.3f}",
        }


if __name__ == "__main__":
    print_parts(__doc__, edge, monitor, drifts, grid, drops=10)
