"""Ray-traced paths as a channel."""

import json

import numpy as np
import pandas as pd
import pytest

import nrsim

ONE_ELEMENT = {"ue.columns": 1, "ue.beam_azimuths_deg": [0], "ue.panels": 1, "ue.bearing_deg": 180}
PLAIN = ONE_ELEMENT | {
    "network.sectors_per_site": 1, "network.bearings_deg": [0], "gnb.element": "isotropic",
    "gnb.beam_zeniths_deg": [90], "warmup_s": 0, "measurement.filter_samples": 1, "predictor": "exhaustive",
}  # fmt: skip
RAY = {"zod_deg": 90, "aoa_deg": 180, "zoa_deg": 90, "delay_ns": 50, "gain_db": -100, "phase_deg": 0, "aod_deg": 3.75}
FULL_DBM = 40 - 10 * np.log10(624) - 100 + 10 * np.log10(32 / 2) + 5  # both arrays' gain, over two Rx branches


def scenario_of(folder, rays, changes=()):
    pd.DataFrame([RAY | ray for ray in rays]).to_csv(folder / "paths.csv", index=False)
    return nrsim.Scenario.load("paper-sbp").override({"paths.file": folder / "paths.csv"} | PLAIN | dict(changes))


def test_the_genie_follows_a_path_with_the_full_array_gain(tmp_path):
    rays = [{"time_ms": 20 * step, "aod_deg": 7.5 * (step - 7.5)} for step in range(16)]
    result = nrsim.run(scenario_of(tmp_path, rays))
    assert result.beams.genie_beam.tolist() == list(range(16))
    assert result.beams.genie_rsrp_dbm.to_numpy() == pytest.approx(FULL_DBM, abs=1e-3)
    assert result.summary["throughput_mbps"]["p50"] > 100


@pytest.mark.parametrize(("delay_ns", "coherent"), [(52, True), (80, False)])
def test_paths_of_one_delay_bin_beat_at_their_doppler_shift_and_others_add_in_power(tmp_path, delay_ns, coherent):
    rays = [{"doppler_hz": 0}, {"doppler_hz": 4, "phase_deg": 30, "delay_ns": delay_ns}]
    beams = nrsim.run(scenario_of(tmp_path, rays, {"duration_s": 0.4})).beams
    expected = 2 + coherent * 2 * np.cos(2 * np.pi * 4 * beams.time_s + np.radians(30))
    assert 10 ** ((beams.genie_rsrp_dbm - FULL_DBM) / 10).to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-3)


def test_each_step_has_the_phases_that_the_file_gives_it(tmp_path):
    phases_deg = [0, 90, 140, 20]
    rays = [
        {"time_ms": 40 * n, "phase_deg": k * at, "doppler_hz": 7 * k} for n, at in enumerate(phases_deg) for k in (0, 1)
    ]
    power = 10 ** ((nrsim.run(scenario_of(tmp_path, rays)).beams.genie_rsrp_dbm.to_numpy() - FULL_DBM) / 10)
    assert power[::2] == pytest.approx(2 + 2 * np.cos(np.radians(phases_deg)), abs=1e-3)


def test_a_step_without_paths_is_an_outage(tmp_path):
    scenario = scenario_of(tmp_path, [{"step": step} for step in (0, 1, 4, 5)], {"paths.step_ms": 20})
    result = nrsim.run(scenario)
    assert result.beams.genie_beam.isna().tolist() == [False, False, True, True, False, False]
    assert result.beams.genie_rsrp_dbm.dropna().to_numpy() == pytest.approx(FULL_DBM, abs=1e-3)


def test_a_ue_is_handed_to_the_site_that_grows_stronger_and_the_other_interferes(tmp_path):
    rays = [
        {"time_ms": 50 * step, "site": site, "ue": ue, "gain_db": gain_db - 100}
        for step in range(30)
        for site in range(2)
        for ue, gain_db in enumerate([(step - 10) * (2 * site - 1), -9 * site])
    ]
    changes = {"signalling.profile": "rel19", "link.max_rank": 2, "handover.filter_coefficient": 0}
    result = nrsim.run(scenario_of(tmp_path, rays, changes))
    assert result.beams.groupby("ue").cell.agg(["first", "last"]).to_numpy().tolist() == [[0, 1], [0, 0]]
    alone = nrsim.run(scenario_of(tmp_path, [ray for ray in rays if ray["ue"]], changes))
    assert result.ues.throughput_mbps[1] < alone.ues.throughput_mbps[0] / 2


def test_a_blocker_takes_the_paths_behind_it(tmp_path):
    events = [{"at_s": 0.1, "blocker": {"seconds": 1, "loss_db": 20}}]
    beams = nrsim.run(scenario_of(tmp_path, [{}], {"duration_s": 0.2, "events": events})).beams
    assert beams.genie_rsrp_dbm.to_numpy() == pytest.approx(FULL_DBM - 20 * (np.arange(10) >= 5), abs=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({}, "Set paths.step_ms")],
)
def test_nothing_is_guessed_or_ignored(tmp_path, changes, message):
    with pytest.raises(nrsim.NrsimError, match=message):
        scenario_of(tmp_path, [{"step": 0}, {"step": 1}], changes)


@pytest.mark.parametrize(
    "column",
    ["snapshot", "timestamp_s", "cell", "receiver_id", "rx_name", "link_id", "realization", "doppler_shift_hz"],
)
def test_links_steps_and_shifts_are_not_lost_for_want_of_a_known_heading(tmp_path, column):
    with pytest.raises(nrsim.NrsimError, match=f"'{column}' may stand for"):
        scenario_of(tmp_path, [{column: 0}, {column: 1}])


def test_a_file_leaves_neither_its_step_nor_its_carrier_to_the_next(tmp_path):
    first = scenario_of(tmp_path, [{"time_ms": 100 * step, "carrier_ghz": 60} for step in range(3)])
    pd.DataFrame([RAY | {"step": step} for step in range(5)]).to_csv(tmp_path / "bare.csv", index=False)
    with pytest.raises(nrsim.NrsimError, match=r"Set paths\.step_ms"):
        first.override({"paths.file": tmp_path / "bare.csv"})
    second = first.override({"paths.file": tmp_path / "bare.csv", "paths.step_ms": 20})
    assert (first.carrier.frequency_ghz, second.carrier.frequency_ghz, second.duration_s) == (60, 30, 0.1)


@pytest.fixture
def room(reference):
    """NIST's L-shaped room under 32 x 10 beams, and each step's paths as the file has them."""
    file = reference / "nist-qd" / "L-Room.qdOutput.json"
    link = next(each for each in map(json.loads, file.read_text().splitlines()) if each["TX"] < each["RX"])
    changes = {"paths.file": file, "paths.step_ms": 20, "warmup_s": 0, "measurement.filter_samples": 1}
    changes |= {"gnb.rows": 8, "gnb.columns": 16, "gnb.beam_azimuths": 32, "network.bearings_deg": [0]}
    scenario = nrsim.Scenario.load("paper-sbp").override(changes | {"gnb.beam_zeniths_deg": list(range(90, 140, 5))})
    keys = ("Gain", "Phase", "Delay", "AODEL", "AODAZ")
    return scenario, [[np.ravel(each) for each in step] for step in zip(*(link[key] for key in keys), strict=True)]


def element_db(zenith_deg, azimuth_deg):
    return 8 - np.minimum(12 * ((zenith_deg - 90) ** 2 + ((azimuth_deg + 180) % 360 - 180) ** 2) / 65**2, 30)


ROOM_BEAMS = np.repeat(np.arange(90, 140, 5), 32), np.tile(3.75 * (np.arange(32) - 15.5), 10)


def test_in_nists_room_the_genie_beam_points_along_the_path_that_is_strongest_through_the_element(room):
    """Round the corner, a path at -48° is up to 1.6 dB above one near 35°, where the element has more gain."""
    scenario, steps = room
    result = nrsim.run(scenario.override({"ue.panels": 4, "signalling.profile": "rel19"}), "hierarchical")
    assert set(result.beams.cell) == {0}
    assert result.summary["throughput_mbps"]["p50"] > 100
    elsewhere = 0
    for beam, (gain_db, _, _, zod, aod) in zip(result.beams.genie_beam, steps, strict=True):
        off_deg = np.degrees(np.arccos(unit(*ROOM_BEAMS)[:, beam] @ unit(zod, aod)))
        assert off_deg[(gain_db + element_db(zod, aod)).argmax()] < 3.7
        elsewhere += off_deg[gain_db.argmax()] >= 3.7
    assert (elsewhere, len(steps)) == (15, 200)


def test_in_nists_room_every_beam_has_the_power_of_a_sum_over_paths_and_elements(room, tmp_path):
    scenario, steps = room
    flat = [{"zenith_deg": z, "azimuth_deg": a, "gain_dbi": 0} for z in range(0, 181, 30) for a in range(0, 360, 30)]
    pd.DataFrame(flat).to_csv(tmp_path / "flat.csv", index=False)
    changes = ONE_ELEMENT | {"ue.pattern": tmp_path / "flat.csv", "output.full_beams": True, "link.enabled": False}
    beams = nrsim.run(scenario.override(changes), "exhaustive").beams
    z, y = np.mgrid[:8, :16].reshape(2, -1)
    positions = np.pi * np.array([0 * y, y - 7.5, z - 3.5]).T
    weights = np.exp(-1j * positions @ unit(*ROOM_BEAMS)) / np.sqrt(128)
    for row, (gain_db, phase, delay_s, zod, aod) in zip(beams.itertuples(), steps, strict=True):
        ray = 10 ** ((gain_db + element_db(zod, aod)) / 20) * np.exp(1j * (phase - 2 * np.pi * 60e9 * delay_s))
        fields = weights.T @ np.exp(1j * positions @ unit(zod, aod)) * ray
        tap = np.rint((delay_s - delay_s.min()) * 624 * 120e3)
        power_mw = (np.abs(fields @ (tap[:, None] == np.unique(tap))) ** 2).sum(axis=1) * 1e4 / 624 / 2
        assert 10 ** (row.rsrp_dbm / 10) == pytest.approx(power_mw, abs=1e-3 * power_mw.max())
        assert row.genie_beam == power_mw.argmax()


def unit(zenith_deg, azimuth_deg):
    zenith, azimuth = np.radians(zenith_deg), np.radians(np.asarray(azimuth_deg))
    return np.array([np.sin(zenith) * np.cos(azimuth), np.sin(zenith) * np.sin(azimuth), np.cos(zenith)])
