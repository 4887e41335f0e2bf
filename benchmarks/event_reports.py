"""UE-initiated reports against periodic ones on `default`: their bits, their throughput, and a blocker.

    python benchmarks/event_reports.py [--drops N] [--workers W] [--only PART ...]

Throughput is the geometric mean over UEs. Intervals are 95%, by resampling paired drops.
"""

import numpy as np
from tables import geometric_ratio, print_parts

import nrsim
from nrsim.results.comparison import ratio_to
from nrsim.results.intervals import estimate, pooled_draws
from nrsim.results.summarised import figure

EVENT = {"signalling.reports": "event"}
BLOCKED_S = 1.0


def savings(options):
    at_ue = {"inference.side": "ue"}
    cases = {
        "`exhaustive`": ("exhaustive", {}),
        "`exhaustive`, 30 km/h": ("exhaustive", {"ue.speed_kmph": 30}),
        "`spatial_16_64` at the UE": ("spatial_16_64", at_ue),
        "The same, monitored by the UE": ("spatial_16_64", at_ue | {"monitoring.report": "event"}),
    }
    for title, (name, changes) in cases.items():
        scenario = nrsim.Scenario().override(changes)
        vary = {"signalling.reports": ["periodic", "event"]}
        periodic, event = nrsim.compare(scenario, [name], vary=vary, summary_only=True, **options)
        yield {
            "Scheme": title,
            "Uplink bit/s": " → ".join(f"{each.summary['ul_bits_per_ue_s']:.0f}" for each in (periodic, event)),
            "Bits, over periodic": f"{ratio_to(event, periodic, 'ul_bits_per_ue_s'):.3f}",
            "Throughput": f"{geometric_ratio(event, periodic):.3f}",
            "Its mean": f"{ratio_to(event, periodic, 'throughput_mbps.mean'):.3f}",
            "Its 5th percentile": f"{ratio_to(event, periodic, 'throughput_mbps.p5'):.3f}",
        }


def block_each_ue(sim):
    """At times that are spread over any period of reports. Each time to recover is a row of the table `recoveries`."""
    rng = np.random.default_rng(sim.drop)
    for ue, at_s in enumerate(rng.uniform(0.6, 1.4, len(sim.ues))):
        sim.env.process(time_recovery(sim, ue, at_s))


def time_recovery(sim, ue, at_s):
    """Until the beam in use is within 3 dB of the best again, for a UE whose beam the blocker took further down."""
    period_s = sim.scenario.measurement.period_ms / 1000
    yield sim.wait(seconds=at_s - sim.time_s)
    cell = sim.ues[ue].cell
    sim.place_blocker(ue, BLOCKED_S + 2 * period_s, loss_db=20)
    beams = []
    for _ in range(round(BLOCKED_S / 0.005)):
        beams.append(sim.ues[ue].serving_beam if sim.ues[ue].cell == cell else None)
        if len(beams) == 1 or sim.ues[ue].cell == cell:
            truth_dbm = sim.true_rsrp_dbm[ue]
        yield sim.wait(seconds=0.005)
    is_good = [beam is not None and truth_dbm[beam] > truth_dbm.max() - 3 for beam in beams]
    if beams[0] is not None and not is_good[0] and sim.ues[ue].cell == cell:
        sim.record("recoveries", ms=5 * is_good.index(True) if any(is_good) else 1000 * BLOCKED_S)


def blocker(options):
    # Motionless, so that the best beam behind the blocker is the same throughout.
    quiet = {"link.enabled": False, "ue.speed_kmph": 0, "duration_s": 2.8, "handover.enabled": False}
    cases = {
        "Periodic, 20 ms": {},
        "Event 2": EVENT,
        "Event 2, mode B": EVENT | {"event_reports.mode": "B"},
        "Periodic, 160 ms": {"measurement.period_ms": 160, "measurement.filter_samples": 1},
        "Periodic, 800 ms": {"measurement.period_ms": 800, "measurement.filter_samples": 1},
    }
    for title, changes in cases.items():
        [result] = nrsim.compare(
            nrsim.Scenario().override(quiet | changes), ["exhaustive"], script=block_each_ue, **options
        )
        by_drop = result.recoveries.groupby("drop").ms
        yield {
            "Reports": title,
            "Uplink bit/s": f"{figure(result, 'ul_bits_per_ue_s'):.0f}",
            "UEs": len(result.recoveries),
            "Median, ms": f"{result.recoveries.ms.median():.0f}",
            "Mean, ms": f"{estimate(pooled_draws(by_drop.sum(), by_drop.count()), by_drop.ngroups):.0f}",
        }


if __name__ == "__main__":
    print_parts(__doc__, savings, blocker)
