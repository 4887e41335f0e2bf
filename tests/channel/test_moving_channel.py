"""The channel over time and space."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import j0
from scipy.stats import ks_2samp

import nrsim
from nrsim.channel.beamspace import all_taps
from nrsim.channel.network import NetworkChannel
from nrsim.channel.spreads import spreads
from nrsim.streams import Streams

ONE_SITE = {"network.sites": 1, "ue.speed_kmph": 30}


def channel_of(changes, drop=0):
    return NetworkChannel(nrsim.Scenario().override({"link.enabled": False} | changes), Streams(0, drop))


def tables(channel, slots, ues=None):
    """[time, ue, Rx beam, Tx beam]."""
    ues = np.arange(len(channel.serving_cell)) if ues is None else np.array(ues)
    return np.array([channel.gains(ues, [slot], range(64))[0] for slot in slots])


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"channel.soft_los": True},
        {"channel.los": "always"},
        {"channel.blockers": 4, "channel.self_blocking": "portrait", "ue.rotation_rpm": 5},
    ],
    ids=str,
)
def test_steps_across_an_update_are_no_larger_than_the_others(changes):
    # At 30 km/h the geometry is updated every 120 ms, which is every 24th sample.
    power_db = 10 * np.log10(tables(channel_of(ONE_SITE | changes), range(0, 40_000, 40)).max(axis=(2, 3)))
    steps_db, across = np.abs(np.diff(power_db, axis=0)), np.isin(np.arange(999) % 24, (0, 23))
    assert steps_db[across].mean() < 1.1 * steps_db[~across].mean()
    assert np.percentile(steps_db[across], 99) < 1.15 * np.percentile(steps_db[~across], 99)
    # One step in twelve is across an update, so about one of the twelve largest is, and with a jump most would be.
    assert (steps_db[across] >= np.sort(steps_db, axis=None)[-12]).sum() <= 4


def test_nothing_jumps_at_an_update_or_at_the_border_of_the_grid():
    # This UE leaves the seven sites' area, into a copy of it.
    channel = channel_of({"ue.waypoints_m": [[[100, 700], [100, 900]]], "ue.speed_kmph": 120})
    for node in range(240, 48_000, 240):
        before, at = tables(channel, (node - 1e-3, node))
        assert np.abs(before - at).max() < 0.01 * at.max()


@settings(max_examples=8)
@given(st.lists(st.integers(0, 6000), min_size=1, max_size=4), st.integers(0, 29), st.integers(0, 6000))
def test_the_channel_does_not_depend_on_what_was_asked_before(earlier, ue, slot):
    changes = ONE_SITE | {
        "channel.soft_los": True,
        "channel.blockers": 2,
        "ue.trajectory": "smooth",
        "ue.indoor_share": 0.3,
    }
    busy = channel_of(changes | {"link.enabled": True})
    tables(busy, earlier)
    assert (tables(busy, [slot])[:, [ue]] == tables(channel_of(changes), [slot], [ue])).all()


def test_paths_written_over_others_are_the_same_as_new_ones():
    source, ues = channel_of({"ue.speed_kmph": 120}).source, np.arange(210)
    used = source.paths(ues, ues % 7, 0)
    new, over = source.paths(ues, 0 * ues, 3), source.paths(ues, 0 * ues, 3, (used, ues))
    assert (new.identity == over.identity).all()
    for ours, theirs in zip(new, over, strict=True):
        assert (ours[new.identity > 0] == theirs[new.identity > 0]).all()
    assert (new.amplitude == over.amplitude).all()


def test_a_link_is_the_same_alone_and_among_200_others():
    places = np.random.default_rng(0).uniform(50, 250, (201, 2))
    fixed = {"ue.speed_kmph": 30, "ue.bearing_deg": 10, "ue.course_deg": 40, "channel.soft_los": True}
    alone, among = (channel_of(fixed | {"ue.positions_m": chosen}) for chosen in (places[77:78], places))
    assert (tables(alone, (0, 2500)) == tables(among, (0, 2500), [77])).all()


def test_the_channel_is_the_same_under_any_policy_and_measurement_period(small):
    scenario = small.override({"ue.speed_kmph": 60, "measurement.filter_samples": 1, "duration_s": 0.6})
    often = nrsim.run(scenario, "exhaustive").beams
    seldom = nrsim.run(scenario.override({"measurement.period_ms": 140, "link.enabled": False}), "bl_8_64").beams
    shared = seldom.merge(often, on=["time_s", "ue"])
    assert len(shared) == 4 * 12
    assert (shared.genie_rsrp_dbm_x == shared.genie_rsrp_dbm_y).all()


def test_the_slowest_ue_is_as_good_as_still():
    creeping, still = (tables(channel_of({"network.sites": 1, "ue.speed_kmph": speed}), [8000]) for speed in (1e-9, 0))
    assert creeping == pytest.approx(still, rel=1e-2, abs=0)


def test_ues_drift_apart_with_distance():
    places = {
        "ue.positions_m": [[150, 80 + apart] for apart in (0, 0, 0.1, 1, 100)],
        "ue.bearing_deg": 0,
        "ue.course_deg": 0,
    }
    changes = places | {"network.sites": 1, "network.sectors_per_site": 1}
    power_db = 10 * np.log10([tables(channel_of(changes, drop), [0])[0] for drop in range(30)])
    same, near, further, far = np.abs(power_db[:, 1:] - power_db[:, :1]).mean(axis=(0, 2, 3))
    assert same == 0
    assert 0 < near < further < far / 2


def test_the_beam_follows_a_ue_along_an_arc():
    arc = [[50 * np.cos(angle), 50 * np.sin(angle)] for angle in np.radians(30 + np.linspace(-55, 55, 45))]
    changes = {"network.sites": 1, "network.sectors_per_site": 1, "channel.los": "always", "ue.waypoints_m": [arc]}
    changes |= {
        "ue.speed_kmph": 60,
        "duration_s": 5.7,
        "warmup_s": 0,
        "link.enabled": False,
        "signalling.tci_delay_slots": 320,
    }
    beams = nrsim.run(nrsim.Scenario.load("paper-sbp").override(changes), "exhaustive").beams
    azimuth_deg, expected_deg = (beams.genie_beam % 16 - 7.5) * 7.5, -55 + np.degrees(beams.time_s * 60 / 3.6 / 50)
    assert np.mean(np.abs(azimuth_deg - expected_deg) < 7.5) > 0.97
    assert azimuth_deg.rolling(15).median().dropna().is_monotonic_increasing
    assert (beams.serving_beam[2:].to_numpy() == beams.genie_beam[:-2]).all()


def test_distributions_after_10_s_at_120_kmph_match_those_at_the_start():
    def best_cell(time_s):
        rows = []
        for source in (
            channel_of({"ue.speed_kmph": 120, "network.ues_per_sector": 20}, drop).source for drop in range(3)
        ):
            ues = np.arange(420)
            power = np.array([source.paths(ues, np.full(420, site), time_s).power().sum(axis=1) for site in range(7)])
            rows.append(
                pd.DataFrame(spreads(source.paths(ues, power.argmax(axis=0), time_s)) | {"power": power.max(axis=0)})
            )
        return pd.concat(rows)

    start, end = best_cell(0), best_cell(10)
    assert max(ks_2samp(start[name], end[name]).statistic for name in start) < 0.07


def test_fading_follows_the_doppler_spectrum_across_updates():
    changes = ONE_SITE | {"network.ues_per_sector": 200, "channel.los": "never", "ue.columns": 1, "link.enabled": True}
    channel = channel_of(changes | {"gnb.beam_azimuths": 1, "gnb.beam_zeniths_deg": [100]})
    taps, lags_s = [], np.arange(13) / 8000
    for slot in range(954, 967):  # the geometry is updated at slot 960
        near = channel.downlink(slot).near
        taps.append(all_taps(near.space, 0, (slot - near.origin_slot) / 8000)[::3, 0].reshape(600, -1))
    taps = np.array(taps) / np.linalg.norm(taps, axis=2, keepdims=True)
    correlation = (taps * taps[0].conj()).sum(axis=2)

    # Each UE's spectrum: its rays' Doppler shifts, weighted by their power through both antennas.
    paths = channel.source.paths(np.arange(600), channel.layout.cell_site[channel.serving_cell], 0.12)
    off_course = np.radians(paths.aoa_deg - channel.source.terminals.course_deg[:, None])
    doppler_hz = 30 / 3.6 / 0.009993 * np.sin(np.radians(paths.zoa_deg)) * np.cos(off_course)
    power = (np.abs(near.space.coupling[::3, 0]) ** 2).sum(axis=(2, 3)) * near.space.tx[::3, 0] ** 2
    power *= paths.identity > 0
    turns = np.exp(2j * np.pi * lags_s[:, None, None] * doppler_hz)
    expected = (power * turns).sum(axis=2) / power.sum(axis=1)
    assert np.abs((correlation - expected).mean(axis=1)).max() < 0.03
    assert np.abs(correlation - expected).mean() < 0.2
    # Over all courses that is Clarke's, but for the rays' elevation.
    assert correlation.mean(axis=1).real == pytest.approx(j0(2 * np.pi * 834 * lags_s), abs=0.1)


def test_centre_and_edge_sites_see_the_same_interference():
    sir_db, centre = [], []
    for drop in range(4):
        channel = channel_of({"link.enabled": True, "link.fading_interferers": 0, "network.ues_per_sector": 20}, drop)
        gain = channel.downlink(0).mean_gain.mean(axis=(2, 3))
        wanted = gain[np.arange(420), channel.serving_cell]
        sir_db += list(10 * np.log10(wanted / (gain.sum(axis=1) - wanted)))
        centre += list(channel.layout.cell_site[channel.serving_cell] == 0)
    assert ks_2samp(np.array(sir_db)[centre], np.array(sir_db)[~np.array(centre)]).pvalue > 0.01


def test_a_placed_blocker_acts_on_one_ue_for_its_time(small):
    def block(sim):
        yield sim.wait(seconds=0.1)
        sim.place_blocker(ue=3, seconds=0.06)

    scenario = small.override({"measurement.filter_samples": 1, "channel.los": "always"})
    clear, blocked = (nrsim.run(scenario, "exhaustive", script=script) for script in (None, block))
    loss_db = clear.beams.genie_rsrp_dbm - blocked.beams.genie_rsrp_dbm
    during = (clear.beams.ue == 3) & clear.beams.time_s.between(0.1, 0.15)
    assert (loss_db[~during] == 0).all()
    assert loss_db[during].between(8, 30.01).all()

    alone = scenario.override({"ue.positions_m": [[200, 100]], "gnb.tx_power_dbm": 0})
    scripts = None, lambda sim: sim.place_blocker(ue=0, seconds=0.14, width_deg=360, loss_db=100)
    before, after = (nrsim.run(alone, "exhaustive", script=script).ues.throughput_mbps[0] for script in scripts)
    assert 0.3 < after / before < 0.55  # blocked for half of the time


def test_rsrp_and_baselines_agree_with_an_independent_pilot():
    # The pilot ran these settings on Sionna's rays, with 25,200 UEs.
    scenario = nrsim.Scenario.load("paper-sbp").override(
        {"link.enabled": False, "warmup_s": 0.04, "duration_s": 0.02, "output.full_beams": True}
    )
    result = nrsim.run(scenario, "sbp2_16_64", drops=20)
    rsrp = result.summary["genie_rsrp_dbm"]
    assert (rsrp["p5"], rsrp["p50"], rsrp["p95"]) == pytest.approx((-108.5, -93.8, -65.7), abs=2)
    assert result.ues.los.mean() == pytest.approx(0.36, abs=0.04)
    truth = np.stack(result.beams.rsrp_dbm)
    for name, expected in (("bl_32_64", (0.50, 0.83)), ("bl_16_64", (0.25, 0.49)), ("bl_8_64", (0.12, 0.25))):
        gap_db = truth.max(axis=1) - truth[:, nrsim.load_predictor(name).spec.set_b].max(axis=1)
        assert (np.mean(gap_db == 0), np.mean(gap_db < 1)) == pytest.approx(expected, abs=0.04)
    assert result.summary["top1"] > 0.75
    assert result.summary["within_1db"] > 0.90
