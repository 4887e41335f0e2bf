"""Handovers by speed and by the update of the geometry, motionless UEs, and L3 handover against LTM.

    python benchmarks/mobility.py [--drops N] [--workers W] [--only PART ...]

Intervals are 95%, by resampling paired drops.
"""

from tables import geometric_ratio, print_parts

import nrsim
from nrsim.results.comparison import ratio_to
from nrsim.results.intervals import estimate, pooled_draws
from nrsim.results.summarised import figure

ROUTE_M = 25
WARMUP_M = 10


def along_a_route(speed_kmph):
    """`default` without its data plane, for the same distance at any speed."""
    seconds_per_m = 3.6 / speed_kmph
    timing = {"warmup_s": max(1, WARMUP_M * seconds_per_m), "duration_s": max(2, ROUTE_M * seconds_per_m)}
    return nrsim.Scenario().override(timing | {"ue.speed_kmph": speed_kmph, "link.enabled": False})


def speeds(options):
    for speed_kmph, ues in ((3, 42), (30, 210), (120, 210)):
        scenario = along_a_route(speed_kmph).override({"network.ues": ues})
        [result] = nrsim.compare(scenario, ["exhaustive"], summary_only=True, **options)
        yield {
            "km/h": speed_kmph,
            "Handovers per km": f"{figure(result, 'handovers_per_km'):.1f}",
            "Ping-pongs": f"{figure(result, 'ping_pong_rate'):.1%}",
            "Failures": f"{figure(result, 'handover_failure_rate'):.1%}",
            "Time unserved": f"{figure(result, 'unserved_share'):.1%}",
        }


def updates(options):
    vary = {"channel.update_distance_m": [1, 0.25]}
    coarse, fine = nrsim.compare(along_a_route(30), ["exhaustive"], vary=vary, summary_only=True, **options)
    for key in ("beam_failures", "handovers", "radio_link_failures", "unserved_share"):
        yield {
            "Figure": f"`{key}`",
            "1 m": f"{coarse.summary[key]:.4g}",
            "0.25 m": f"{fine.summary[key]:.4g}",
            "Ratio": f"{ratio_to(fine, coarse, key):.2f}",
        }


def motionless(options):
    scenario = nrsim.Scenario.load("tr38843").override(
        {"signalling.profile": "rel19", "ue.speed_kmph": 0, "link.enabled": False, "duration_s": 4}
    )
    for result in nrsim.compare(scenario, ["sbp2_16_64", "exhaustive"], summary_only=True, **options):
        by_drop = (result.ues.handovers > 0).groupby(result.ues["drop"])
        yield {
            "Scheme": f"`{result.label}`",
            "UEs that hand over": f"{estimate(pooled_draws(by_drop.sum(), by_drop.count()), by_drop.ngroups):.1%}",
            "More than once": f"{(result.ues.handovers > 1).sum()} of {len(result.ues)}",
            "Out of coverage": f"{figure(result, 'out_of_coverage_share'):.0%}",
            "Downlink bit/s": f"{figure(result, 'dl_bits_per_ue_s'):.0f}",
        }


def ltm(options):
    titles = {
        "Handovers per km": ("handovers_per_km", ".1f"),
        "Interruption, ms": ("interruption_ms", ".1f"),
        "Handover failures": ("handover_failures", ".0f"),
        "Their rate": ("handover_failure_rate", ".1%"),
        "Radio link failures": ("radio_link_failures", ".0f"),
        "Ping-pongs": ("ping_pong_rate", ".1%"),
        "Time unserved": ("unserved_share", ".1%"),
        "5th percentile, Mbit/s": ("throughput_mbps.p5", ".1f"),
        "Uplink bit/s": ("ul_bits_per_ue_s", ".0f"),
        "Downlink bit/s": ("dl_bits_per_ue_s", ".0f"),
    }
    # A fast L3 shows how much of LTM's gain is only that of deciding sooner.
    fast = {"handover.filter_coefficient": 0, "handover.time_to_trigger_ms": 0}
    columns = {}
    for speed_kmph in (60, 120):
        scenario = nrsim.Scenario.load("tr38744").override({"ue.speed_kmph": speed_kmph, "duration_s": 2})
        results = nrsim.compare(
            scenario, ["exhaustive"], vary={"handover.procedure": ["l3", "ltm"]}, summary_only=True, **options
        )
        results += nrsim.compare(scenario.override(fast), ["exhaustive"], summary_only=True, **options)
        for name, result in zip(("L3", "LTM", "Fast L3"), results, strict=True):
            columns[f"{name}, {speed_kmph} km/h"] = {
                **{title: format(figure(result, key), form) for title, (key, form) in titles.items()},
                "5th percentile, over L3": f"{ratio_to(result, results[0], 'throughput_mbps.p5'):.2f}",
                "Geometric mean, over L3": f"{geometric_ratio(result, results[0]):.2f}",
            }
    for title in next(iter(columns.values())):
        yield {"": title} | {name: column[title] for name, column in columns.items()}


if __name__ == "__main__":
    print_parts(__doc__, speeds, updates, motionless, ltm)
