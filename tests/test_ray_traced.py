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
    result = nrsim.run(scenario_of(tmp_path, rays, {"signalling.profile": "rel19"}))
    assert result.beams.groupby("ue").cell.agg(["first", "last"]).to_numpy().tolist() == [[0, 1], [0, 0]]
    alone = nrsim.run(scenario_of(tmp_path, [ray for ray in rays if ray["ue"]], {"signalling.profile": "rel19"}))
    assert result.ues.throughput_mbps[1] < alone.ues.throughput_mbps[0] / 2


def test_a_blocker_takes_the_paths_behind_it(tmp_path):
    events = [{"at_s": 0.1, "blocker": {"seconds": 1, "loss_db": 20}}]
    beams = nrsim.run(scenario_of(tmp_path, [{}], {"duration_s": 0.2, "events": events})).beams
    assert beams.genie_rsrp_dbm.to_numpy() == pytest.approx(FULL_DBM - 20 * (np.arange(10) >= 5), abs=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({}, "Set paths.step_ms"), ({"paths.step_ms": 20, "channel.model": "UMi"}, "channel.model has no effect")],
)
def test_nothing_is_guessed_or_ignored(tmp_path, changes, message):
    with pytest.raises(nrsim.NrsimError, match=message):
        scenario_of(tmp_path, [{"step": 0}, {"step": 1}], changes)


def test_in_nists_room_the_genie_beam_points_along_the_strongest_path(reference):
    file = reference / "nist-qd" / "L-Room.qdOutput.json"
    link = next(each for each in map(json.loads, file.read_text().splitlines()) if each["TX"] < each["RX"])
    changes = {"paths.file": file, "paths.step_ms": 20, "warmup_s": 0, "measurement.filter_samples": 1}
    changes |= {
        "gnb.rows": 8,
        "gnb.columns": 16,
        "gnb.beam_azimuths": 32,
        "gnb.beam_zeniths_deg": list(range(90, 140, 5)),
    }
    changes |= {"ue.panels": 4, "signalling.profile": "rel19", "network.bearings_deg": [0]}
    result = nrsim.run(nrsim.Scenario.load("paper-sbp").override(changes), "hierarchical")
    row, column = np.divmod(result.beams.genie_beam.to_numpy(int), 32)
    beam = unit(90 + 5 * row, 120 * result.beams.cell + 3.75 * (column - 15.5))
    best = [np.argmax(gains) for gains in link["Gain"]]
    path = unit(
        *(
            np.array([np.ravel(step)[at] for step, at in zip(link[key], best, strict=True)])
            for key in ("AODEL", "AODAZ")
        )
    )
    off_deg = np.degrees(np.arccos((beam * path).sum(axis=0)))
    assert np.mean(off_deg < 6.4) > 0.9  # the array's beamwidth in azimuth
    assert result.summary["throughput_mbps"]["p50"] > 100


def unit(zenith_deg, azimuth_deg):
    zenith, azimuth = np.radians(zenith_deg), np.radians(np.asarray(azimuth_deg))
    return np.array([np.sin(zenith) * np.cos(azimuth), np.sin(zenith) * np.sin(azimuth), np.cos(zenith)])
