"""Codebooks and element patterns from files."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nrsim

ZENITHS, AZIMUTHS = np.repeat([95, 105, 115, 125], 16), np.tile(7.5 * (np.arange(16) - 7.5), 4)


def steered(rows, columns, zenith_deg, azimuth_deg):
    """With the phase and the scale that another tool would give them: 1 at the first element."""
    row, column = np.divmod(np.arange(rows * columns), columns)
    zenith, azimuth = np.radians(zenith_deg)[:, None], np.radians(azimuth_deg)[:, None]
    return np.exp(-1j * np.pi * (np.sin(zenith) * np.sin(azimuth) * column + np.cos(zenith) * row))


def rsrp_dbm(scenario, changes=(), predictor="exhaustive", **more):
    result = nrsim.run(scenario.override({"output.full_beams": True} | dict(changes)), predictor, **more)
    return np.stack(result.beams.rsrp_dbm), result


def pattern(path, beamwidth_deg, floor_db, peak_dbi):
    zenith, azimuth = (each.ravel() for each in np.mgrid[0:181:2, 0:360:2])
    off = (zenith - 90) ** 2 + ((azimuth + 180) % 360 - 180) ** 2
    gain_dbi = peak_dbi - np.minimum(12 * off / beamwidth_deg**2, floor_db)
    pd.DataFrame({"zenith_deg": zenith, "azimuth_deg": azimuth, "gain_dbi": gain_dbi}).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("form", ["angles", "weights"])
def test_the_built_in_codebooks_from_files_give_the_same_run(small, tmp_path, form):
    rx_deg = np.array([-67.5, -22.5, 22.5, 67.5])
    gnb, ue = (tmp_path / f"{end}.{'csv' if form == 'angles' else 'npy'}" for end in ("gnb", "ue"))
    if form == "angles":
        pd.DataFrame({"azimuth_deg": AZIMUTHS, "zenith_deg": ZENITHS}).to_csv(gnb, index=False)
        pd.DataFrame({"azimuth_deg": rx_deg}).to_csv(ue, index=False)
    else:
        np.save(gnb, steered(4, 8, ZENITHS, AZIMUTHS))
        np.save(ue, steered(1, 4, np.full(4, 90), rx_deg))
    usual_dbm, usual = rsrp_dbm(small, predictor="hierarchical")
    own_dbm, own = rsrp_dbm(small, {"gnb.codebook": gnb, "ue.codebook": ue}, "hierarchical")
    assert own_dbm == pytest.approx(usual_dbm, abs=0.01)
    assert own.beams.predicted_beam.equals(usual.beams.predicted_beam)  # so the SSB beams are alike too


def test_the_standards_patterns_from_files_give_the_same_gains(small, tmp_path):
    files = {
        "gnb.pattern": pattern(tmp_path / "g.csv", 65, 30, 8),
        "ue.pattern": pattern(tmp_path / "u.csv", 90, 25, 7),
    }
    own_dbm, own = rsrp_dbm(small, files, "sbp2_16_64")
    assert own_dbm == pytest.approx(rsrp_dbm(small)[0] + 2, abs=0.1)
    assert "trained on the codebook" in own.summary["notes"][0]


def test_beams_with_complex_factors_change_no_other_beam_even_when_swapped_in(small, tmp_path):
    weights = steered(4, 8, ZENITHS, AZIMUTHS)
    weights[63] = np.exp(2j * np.pi * np.random.default_rng(0).random(32))
    np.save(tmp_path / "w.npy", weights)
    flat = small.override({"gnb.beam_azimuths": 64, "gnb.beam_zeniths_deg": [100], "gnb.ssb_azimuths": 64})
    np.save(tmp_path / "real.npy", steered(4, 8, ZENITHS, AZIMUTHS))
    real = flat.override({"gnb.codebook": tmp_path / "real.npy", "network.sites": 7, "network.ues_per_sector": 1})

    def swap(sim):
        yield sim.wait(seconds=0.1)
        sim.gnbs[1].reconfigure(codebook=tmp_path / "w.npy")

    (before_dbm, before), (after_dbm, after) = rsrp_dbm(real), rsrp_dbm(real, script=swap)
    assert after_dbm[:, :63] == pytest.approx(before_dbm[:, :63], abs=0.01)
    swapped = ((after.beams.cell == 1) & (after.beams.time_s >= 0.1)).to_numpy()
    assert swapped.any()
    assert ((np.abs(after_dbm - before_dbm)[:, 63] > 0.01) == swapped).all()
    assert after.ues.throughput_mbps.mean() == pytest.approx(before.ues.throughput_mbps.mean(), rel=0.02)


def test_a_scenario_file_finds_its_files_beside_it_and_sizes_must_fit(tmp_path):
    np.save(tmp_path / "w.npy", steered(2, 4, np.full(6, 100), np.linspace(-50, 50, 6)))
    (tmp_path / "s.toml").write_text("[gnb]\ncodebook = 'w.npy'\nrows = 2\ncolumns = 4\n")
    scenario = nrsim.Scenario.load(tmp_path / "s.toml")
    assert scenario.gnb.set_a == 6
    with pytest.raises(nrsim.NrsimError, match=r"6 beams of 8 weights, but gnb.rows x gnb.columns is 2 x 8"):
        scenario.override({"gnb.columns": 8})
    with pytest.raises(nrsim.NrsimError, match=r"gnb\.beam_azimuths must be 6"):
        scenario.override({"gnb.beam_azimuths": 8})


def test_an_events_codebook_is_read_once_and_its_results_outlive_it(small, tmp_path):
    for name, zeniths in (("a.csv", ZENITHS), ("b.csv", ZENITHS + 4)):
        pd.DataFrame({"azimuth_deg": AZIMUTHS, "zenith_deg": zeniths}).to_csv(tmp_path / name, index=False)
    events = [{"at_s": 0.1, "gnb": {"codebook": tmp_path / "b.csv"}}, {"at_s": 0.15, "gnb": {"downtilt_deg": 2}}]
    scenario = small.override({"gnb.codebook": tmp_path / "a.csv", "events": events})
    for file in tmp_path.iterdir():
        file.unlink()
    got, result = rsrp_dbm(scenario, out=tmp_path / "out")
    events[0]["gnb"] = {"beam_zeniths_deg": [99, 109, 119, 129]}
    assert got == pytest.approx(rsrp_dbm(small, {"events": events})[0], abs=1e-3)
    assert nrsim.load_result(tmp_path / "out").scenario == result.scenario


@pytest.mark.parametrize("heading", ["downtilt_deg", "Elev (°)", "zod_rad"])
def test_beams_do_not_point_at_the_horizon_for_want_of_a_known_heading(small, tmp_path, heading):
    (tmp_path / "beams.csv").write_text(f"azimuth_deg,{heading}\n0,1\n20,1\n", encoding="utf-8")
    with pytest.raises(nrsim.NrsimError, match="may be the beams' vertical angle"):
        small.override({"gnb.codebook": tmp_path / "beams.csv"})


@pytest.mark.parametrize("heading", ["gain", "Abs", "attenuation_db"])
def test_a_taper_is_not_lost_for_want_of_a_known_heading(small, tmp_path, heading):
    (tmp_path / "beams.csv").write_text(f"phase_0_deg,phase_1_deg,{heading}_0,{heading}_1\n0,90,1,2\n")
    with pytest.raises(nrsim.NrsimError, match="may be the weights' amplitude"):
        small.override({"gnb.codebook": tmp_path / "beams.csv"})


def test_the_gaussian_process_takes_its_directions_from_the_codebook(small, tmp_path):
    order = np.random.default_rng(0).permutation(64)
    pd.DataFrame({"azimuth_deg": AZIMUTHS[order], "zenith_deg": ZENITHS[order]}).to_csv(tmp_path / "c.csv")
    load = partial(nrsim.load_predictor, f"{Path(__file__).parents[2]}/scenarios/gaussian_process.py:GaussianProcess")
    on_grid, scenario = load(scenario=small), small.override({"gnb.codebook": tmp_path / "c.csv"})
    shuffled = load(scenario=scenario, set_b=order.argsort()[on_grid.spec.set_b])
    assert shuffled.weights == pytest.approx(on_grid.weights[:, order])
    np.save(tmp_path / "c.npy", steered(4, 8, ZENITHS, AZIMUTHS))
    with pytest.raises(nrsim.NrsimError, match="as angles"):
        load(scenario=small.override({"gnb.codebook": tmp_path / "c.npy"}))
