"""What each shortcut changes, on the same drops with and without it.

    python benchmarks/shortcuts.py [--drops N]

Throughput changes are in percent, and come with a 95% interval, from resampling drops.
"""

import argparse
from functools import partial

import numpy as np
from tables import print_table

import nrsim
from nrsim.antenna.beam_sets import staggered_set_b
from nrsim.channel.beamspace import all_taps
from nrsim.channel.layout import heading
from nrsim.channel.links import Antennas
from nrsim.channel.network import NetworkChannel
from nrsim.channel.projection import doppler_hz
from nrsim.results.comparison import ratio_to
from nrsim.results.intervals import Estimate
from nrsim.streams import Streams

ALL_FADE = {"link.fading_interferers": 18, "link.fading_share": 0}
FINER = {"channel.update_distance_m": 0.25, "channel.update_period_s": 0.15, "channel.interference_update_s": 0.15}
WITHOUT = {"Averaging weak interferers": ALL_FADE, "That and the update grids": ALL_FADE | FINER}
PERCENTILES = (5, 50, 95)


def filtered_rsrp_dbm(scenario, drop):
    """[(tap powers summed, band averaged), ue, Set A], over three occasions."""
    channel = NetworkChannel(scenario, Streams(0, drop))
    ues = np.arange(scenario.ues)
    source = channel.source
    antennas = Antennas(scenario, channel.layout, channel.source.mobility)
    paths = source.paths(ues, channel.layout.cell_site[channel.serving_cell], 0)
    projection = antennas.project(paths, ues, 0)
    frames = [antennas.gnbs[cell][1][0] for cell in channel.serving_cell]
    velocity_mps = np.pad(scenario.ue.speed_kmph / 3.6 * heading(source.terminals.course_deg), ((0, 0), (0, 1)))
    space = projection.space(antennas.gnbs[0][0], np.array(frames), source.max_taps)
    space = space._replace(doppler_hz=doppler_hz(paths, velocity_mps, scenario.carrier.frequency_ghz * 1e9))
    subcarriers_hz = np.arange(scenario.carrier.subcarriers) * scenario.carrier.subcarrier_spacing_khz * 1e3
    turns = np.exp(-2j * np.pi * space.tap_delay_s[..., None] * subcarriers_hz)
    overlap = turns @ turns.conj().swapaxes(1, 2) / len(subcarriers_hz)
    power = np.zeros((2, scenario.ue.rx_beams, len(ues), scenario.gnb.set_a))
    for rx_beam, occasion in np.ndindex(scenario.ue.rx_beams, 3):
        taps = all_taps(space, rx_beam, scenario.occasion_s(occasion))[:, : scenario.gnb.set_a, :, 0].swapaxes(2, 3)
        for form, weighted in enumerate((taps, taps @ overlap[:, None])):
            power[form, rx_beam] += (weighted * taps.conj()).real.sum(axis=(2, 3)) / 6
    return 10 * np.log10(power.max(axis=1)) + scenario.rs_power_dbm


def tap_powers(drops):
    scenario = nrsim.Scenario.load("paper-sbp").override({"link.enabled": False})
    rsrp_dbm = np.concatenate([filtered_rsrp_dbm(scenario, drop) for drop in range(drops)], axis=1)
    best = rsrp_dbm.max(axis=2)
    baseline = (best - rsrp_dbm[..., staggered_set_b(16, 64)].max(axis=2) < 1).mean(axis=1)
    error_db = best[0] - best[1]
    print(f"Tap powers less the band average, best beam: {error_db.mean():+.2f} dB, scatter {error_db.std():.2f} dB")
    print("  at the percentiles 5, 50, 95:", -np.diff(np.percentile(best, PERCENTILES, axis=1))[:, 0].round(2), "dB")
    print(f"  bl_16_64 within 1 dB: {baseline[0]:.3f} against {baseline[1]:.3f}")
    print(f"  the same best beam: {np.mean(np.equal(*rsrp_dbm.argmax(axis=2))):.3f}\n", flush=True)


def throughput(drops):
    for preset, duration_s in (("paper-sbp", 2), ("paper-tbp", 1.92)):
        scenario = nrsim.Scenario.load(preset).override({"duration_s": duration_s})
        run = partial(nrsim.run, predictor="exhaustive", drops=drops, workers=2, summary_only=True)
        quick = run(scenario)
        for name, changes in WITHOUT.items():
            exact = run(scenario.override(changes))
            ratios = {p: ratio_to(quick, exact, f"throughput_mbps.p{p}") for p in PERCENTILES}
            cells = {f"{p}%": f"{Estimate(*(100 * (np.array(each) - 1))):+.1f}" for p, each in ratios.items()}
            rsrp_db = quick.value("genie_rsrp_dbm.p50") - exact.value("genie_rsrp_dbm.p50")
            yield {"Preset": f"`{preset}`", "Shortcut": name, **cells, "Median best RSRP": f"{rsrp_db:+.2f} dB"}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--drops", type=int, default=24)
    tap_powers(parser.parse_args().drops)
    print_table(throughput(parser.parse_args().drops))
