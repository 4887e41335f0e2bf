"""What each scheme costs and gives under Rel-19 signalling, and what each impairment takes from it.

    python benchmarks/signalling.py [--drops N] [--workers W] [--only PART ...]

`models` is `nrsim.benchmark` on every bundled model for 64 beams, on either side. The other parts vary one setting on
drops of about 1 s with monitoring off. Their ratio is of geometric-mean throughput to that of `exhaustive` in the same
network, with a 95% interval.
"""

from tables import benchmark_rows, geometric_ratio, print_parts

import nrsim
from nrsim.plugins.catalog import built_ins
from nrsim.results.summarised import figure

MODEL = "sbp2_16_64"
BASE = nrsim.Scenario().override({"monitoring.enabled": False, "warmup_s": 0.32, "duration_s": 0.96})
TEMPORAL = nrsim.Scenario.load("paper-tbp").override({"signalling.profile": "rel19", "duration_s": 0.96})
SIDES = {"inference.side": ["network", "ue"]}
BEST_RX = {"measurement.rx_beam": "best"}
EXACT = BEST_RX | {"signalling.quantised": False, "measurement.error_db": 0, "measurement.thermal_noise": False}
COLUMNS = {
    "MOR": ("mor", ".2f"),
    "Per UE": ("mor_ue", ".2f"),
    "Per cell": ("mor_cell", ".2f"),
    "RS/cell/s": ("rs_per_cell_s", ".0f"),
    "Meas./UE/s": ("measurements_per_ue_s", ".0f"),
    "UL bit/s": ("ul_bits_per_ue_s", ".0f"),
    "DL bit/s": ("dl_bits_per_ue_s", ".0f"),
    "Delay, ms": ("beam_delay_ms", ".1f"),
    "Top-1": ("top1", ".3f"),
    "Served in 1 dB": ("served_within_1db", ".3f"),
    "5%, Mbit/s": ("throughput_mbps.p5", ".2f"),
    "50%, Mbit/s": ("throughput_mbps.p50", ".1f"),
}


def rows(group, scenario, names, vary, options, legacy=None):
    for result in nrsim.compare(scenario, names, vary=vary, summary_only=True, **options):
        yield {
            "Group": group,
            "Scheme": f"`{result.summary['predictor']}`",
            "Settings": ", ".join(f"{key}={value}" for key, value in result.summary["settings"].items()),
            **{title: format(figure(result, key), form).partition(" ")[0] for title, (key, form) in COLUMNS.items()},
            "Ratio": "-" if legacy is None else f"{geometric_ratio(result, legacy):.3f}",
        }


def exhaustive(scenario, options):
    return nrsim.run(scenario, "exhaustive", summary_only=True, **options)


def models(options):
    names = [name for name in built_ins() if name.endswith("_64")]
    return benchmark_rows(nrsim.benchmark("default", [*names, "adaptive"], vary=SIDES, **options))


def settings(options):
    legacy = exhaustive(BASE, options)
    for group, names, vary in (
        ("Legacy", ["exhaustive", "hierarchical"], {}),
        ("Side", [MODEL, "spatial_16_64"], SIDES),
        ("Procedure", [MODEL, "spatial_16_64", "adaptive"], {"monitoring.enabled": [True]}),
        ("Procedure", [MODEL], {"inference.second_round_beams": [2]}),
        ("Report size", [MODEL], {"signalling.max_report_beams": [4, 16]}),
        ("Report size", ["bl_16_64"], {"signalling.max_report_beams": [1, 4]}),
        ("Quantisation", [MODEL], {"signalling.differential_step_db": [1, 4]}),
        ("Error", [MODEL], {"measurement.error_db": [0, 4]}),
        ("Rx beam", ["exhaustive", "bl_16_64", MODEL], {"measurement.rx_beam": ["best"]}),
        ("Rx beam", [MODEL], {"signalling.p3_period_ms": [40]}),
    ):
        yield from rows(group, BASE, names, vary, options, legacy)
    for ues in (2, 20):
        legacy = exhaustive(BASE.override({"network.ues_per_sector": ues}), options)
        vary = {"network.ues_per_sector": [ues]}
        yield from rows("UEs per cell", BASE, ["exhaustive", "hierarchical", MODEL], vary, options, legacy)


def impairments(options):
    exact = BASE.override(EXACT | {"link.enabled": False})
    for vary in (
        {},
        {"signalling.quantised": [True]},
        {"measurement.error_db": [2]},
        {"measurement.rx_beam": ["learnt"]},
    ):
        yield from rows("One impairment", exact, [MODEL, "spatial_16_64"], vary, options)


def temporal(options):
    legacy = exhaustive(TEMPORAL, options)
    yield from rows("Temporal", TEMPORAL, ["exhaustive", "hierarchical"], {}, options, legacy)
    names = [name for name in built_ins() if name.endswith("_32")]
    yield from rows("Temporal", TEMPORAL, names, SIDES, options, legacy)


if __name__ == "__main__":
    print_parts(__doc__, models, settings, impairments, temporal)
