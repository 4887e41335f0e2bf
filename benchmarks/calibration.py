"""Every deviation from 3GPP's calibration curves, for nrsim and, on request, for Sionna.

    python benchmarks/calibration.py FOLDER [--sionna] [--set KEY=VALUE]...

FOLDER holds large_scale.csv and full.csv. A cell gives the deviation at the median, then the largest from the 10th to
the 90th percentile. Sionna draws its own UEs, losses and clusters; its rays are scored by nrsim's definitions.
"""

import argparse
from pathlib import Path

import numpy as np
from tables import print_table

from nrsim.channel.paths import Paths
from nrsim.channel.spreads import spreads
from nrsim.cli.options import parse_settings
from nrsim.study.calibration import PERCENTILES, calibrate, calibration_scenario
from nrsim.study.reference_curves import deviations, read_reference

PHASES = (("large_scale", None), ("full", 1), ("full", 2))
SIONNA_UES = 5700


def port_gain(rows, columns, tilt_deg, zod, aod):
    """The 38.901 element times the array factor of a port steered to `tilt_deg`; angles in the array's frame."""
    azimuth_deg = (np.degrees(aod) + 180) % 360 - 180
    zenith_deg = np.degrees(np.arccos(np.cos(zod)))
    gain = 10 ** (0.8 - np.minimum(1.2 * ((zenith_deg - 90) ** 2 + azimuth_deg**2) / 65**2, 3))
    for count, cosine in ((rows, np.cos(zod) - np.cos(np.radians(tilt_deg))), (columns, np.sin(zod) * np.sin(aod))):
        gain = gain * count * (np.sinc(count * cosine / 2) / np.sinc(cosine / 2)) ** 2
    return gain


def sionna_drop(model, carrier_ghz, high_loss):
    """Samples of each metric, by phase. Config 2 is left out."""
    import sionna.sys
    from sionna.phy.channel import tr38901

    hz = carrier_ghz * 1e9
    element = tr38901.Antenna("single", "V", "omni", carrier_ghz * 1e9)
    if model == "InH":
        channel = tr38901.InH(hz, element, element, "downlink", spec_version="16.1")
        channel.set_topology(*sionna.sys.gen_tr38901_indoor_office_topology(1, 2))
    else:
        wall = "high" if high_loss else "low"
        channel = getattr(tr38901, model)(hz, wall, element, element, "downlink", spec_version="16.1")
        channel.set_topology(*sionna.sys.gen_tr38901_multicell_topology(model.lower(), 1, 1, hz))
    scenario = channel._scenario
    lsp = channel._lsp
    rays = channel._ray_sampler(lsp)

    def array(tensor):
        return tensor[0].numpy()

    path_gain = array(lsp.sf) * 10 ** (-array(channel._lsp_sampler.sample_pathloss()) / 10)  # [cell, ue]
    k = array(lsp.k_factor) * array(scenario.los)
    scattered = np.repeat(array(rays.powers), 20, axis=-1) / 20
    share = np.concatenate([k[..., None], scattered], axis=-1) / (1 + k[..., None])
    aod, zod, aoa, zoa = (
        np.concatenate(
            [
                np.radians(array(getattr(scenario, f"los_{name}")))[..., None],
                array(getattr(rays, name)).reshape(*k.shape, -1),
            ],
            axis=-1,
        )
        for name in ("aod", "zod", "aoa", "zoa")
    )
    local = aod - array(scenario.bs_orientations)[:, :1, None]
    tilt_deg = 110 if model == "InH" else 102
    # The mean over the UE's two polarisations takes half of the co-polar and cross-polar power.
    leak = np.concatenate([0 * k[..., None], 1 / array(rays.xpr).reshape(*k.shape, -1)], axis=-1)
    gains = (
        path_gain * port_gain(10, 1, tilt_deg, zod[..., 0], local[..., 0]),
        path_gain * (share * (1 + leak) / 2 * port_gain(4, 4, tilt_deg, zod, local)).sum(axis=-1),
    )
    samples = [
        {"coupling_gain_db": 10 * np.log10(gain.max(0)), sir: 10 * np.log10(gain.max(0) / np.sort(gain, 0)[:-1].sum(0))}
        for gain, sir in zip(gains, ("geometry_sir_db", "wideband_sir_db"), strict=True)
    ]
    links = gains[1].argmax(axis=0), np.arange(k.shape[1])
    delay_s = np.pad(np.repeat(array(rays.delays)[links], 20, axis=-1), ((0, 0), (1, 0)))
    angles = (np.degrees(angle[links]) for angle in (aod, zod, aoa, zoa))
    samples[1] |= spreads(Paths.of(*angles, delay_s, np.sqrt(share[links])[..., None, None] * np.eye(2)))
    return samples


def sionna_curves(model, carrier_ghz):
    import sionna.phy

    sionna.phy.config.seed = 0
    drops = [sionna_drop(model, carrier_ghz, drop % 2) for drop in range(SIONNA_UES // (72 if model == "InH" else 57))]
    return [
        {
            metric: dict(zip(PERCENTILES, np.percentile([part[metric] for part in parts], PERCENTILES), strict=True))
            for metric in parts[0]
        }
        for parts in zip(*drops, strict=True)
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sionna", action="store_true")
    parser.add_argument("--set", action="append", metavar="KEY=VALUE")
    arguments = parser.parse_args()
    setups = [(model, carrier) for model in ("UMa", "UMi", "InH") for carrier in (6, 30)]
    table = {}
    for model, carrier in setups:
        scenario = calibration_scenario(model, carrier, parse_settings(arguments.set))
        results = (
            sionna_curves(model, carrier) if arguments.sionna else [calibrate(scenario, *p, workers=2) for p in PHASES]
        )
        for (phase, config), curves in zip(PHASES, results, strict=False):
            reference = read_reference(arguments.folder / f"{phase}.csv", model, carrier, phase, config)
            for metric, gap in deviations(curves, reference).items():
                form = "+.1f" if metric.endswith("_db") else "+.0f"
                row = table.setdefault(
                    (config or 0, f"{f'Config {config}' if config else 'Large scale'} | `{metric}`"), {}
                )
                row[model, carrier] = f"{gap['median']:{form}}, {gap['largest']:{form}}"
    print_table(
        dict(zip(("Phase", "Metric"), label.split(" | "), strict=True))
        | {f"{model} {carrier} GHz": row.get((model, carrier), "") for model, carrier in setups}
        for (_, label), row in sorted(table.items(), key=lambda item: item[0][0])
    )
