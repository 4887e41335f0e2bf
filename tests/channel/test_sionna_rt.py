"""Paths from the real Sionna RT, where it is installed: pip install sionna-rt."""

import numpy as np
import pytest
from beam_gain_accuracy import max_error_db

from nrsim.errors import NrsimError
from nrsim.files.paths import read_paths
from nrsim.files.sionna_rt import save_sionna_paths

rt = pytest.importorskip("sionna.rt", reason="the optional package sionna-rt is not installed")

CARRIER_HZ, LIGHT_MPS = 28e9, 299_792_458


def antenna(**changes):
    return rt.PlanarArray(**{"num_rows": 1, "num_cols": 1, "pattern": "iso", "polarization": "VH"} | changes)


def scene_of(name, sites, ues, velocity=(0, 0, 0)):
    scene = rt.load_scene(name)
    scene.frequency, scene.tx_array, scene.rx_array = CARRIER_HZ, antenna(), antenna()
    for index, position in enumerate(sites):
        scene.add(rt.Transmitter(f"tx{index}", position=position))
    for index, position in enumerate(ues):
        scene.add(rt.Receiver(f"rx{index}", position=position, velocity=list(velocity)))
    return scene


def trace(scene, **options):
    return rt.PathSolver()(scene, **{"max_depth": 3, "samples_per_src": 100_000, "refraction": False} | options)


@pytest.mark.parametrize("synthetic", [True, False])
def test_free_space_gives_friis_the_geometry_and_the_doppler_shift(tmp_path, synthetic):
    sites, ues, velocity = (
        np.array([[0, 0, 9], [5, -20, 4.0]]),
        np.array([[8, 6, 1.5], [-7, 3, 2], [1, -9, 12]]),
        [3, 1, 0],
    )
    scene, snapshots = scene_of(None, sites.tolist(), ues.tolist(), velocity), []
    scene.transmitters["tx0"].orientation = [1.0, 0, 0]
    tracks = np.array([ues, ues + 0.5 * np.array(velocity)])
    for positions in tracks:
        for receiver, position in zip(scene.receivers.values(), positions.tolist(), strict=True):
            receiver.position = position
        snapshots.append(trace(scene, synthetic_array=synthetic))
    save_sionna_paths(tmp_path / "p.parquet", snapshots, scene, step_s=0.5)

    paths = read_paths(tmp_path / "p.parquet")
    assert (len(paths.step), *paths[10:15]) == (12, 2, 2, 3, 0.5, 28)
    assert paths.ue_xyz_m == pytest.approx(tracks)
    assert paths.site_xyz_m == pytest.approx(sites)
    ray = tracks[paths.step, paths.ue] - sites[paths.site]
    distance, wavelength = np.linalg.norm(ray, axis=1), LIGHT_MPS / CARRIER_HZ
    assert paths.delay_s == pytest.approx(distance / LIGHT_MPS, rel=1e-6, abs=0)
    for azimuth, zenith, (x, y, z) in ((paths.aod_deg, paths.zod_deg, ray.T), (paths.aoa_deg, paths.zoa_deg, -ray.T)):
        assert azimuth == pytest.approx(np.degrees(np.arctan2(y, x)), abs=1e-3)
        assert zenith == pytest.approx(np.degrees(np.arccos(z / distance)), abs=1e-3)
    friis = wavelength / (4 * np.pi * distance) * np.exp(-2j * np.pi * distance / wavelength)
    assert np.abs(paths.amplitude / friis[:, None, None] - np.diag([1, -1])).max() < 0.01
    assert paths.doppler_hz == pytest.approx(-(ray @ velocity) / distance / wavelength, abs=0.01)


def test_beam_gains_equal_those_of_sionnas_own_arrays(tmp_path):
    velocity, gnb_deg, ue_deg = [5, 1, 0], [-10, 12, 0], [150, -20, 30]
    scene = scene_of(rt.scene.simple_street_canyon, [[-30, 3, 12]], [[15, -4, 1.5]], velocity)
    save_sionna_paths(tmp_path / "p.csv", trace(scene), scene)
    paths = read_paths(tmp_path / "p.csv")
    assert len(paths.step) > 3

    scene.tx_array = antenna(num_rows=4, num_cols=8, pattern="tr38901", polarization="cross")
    scene.rx_array = antenna(num_cols=4, pattern="tr38901")
    scene.transmitters["tx0"].orientation = np.radians(gnb_deg).tolist()
    scene.receivers["rx0"].orientation = np.radians(ue_deg).tolist()
    channel = trace(scene).cir(out_type="numpy")[0].reshape(2, 4, 2, 32, -1)
    tx_zenith, tx_azimuth = np.repeat([85.0, 100], 8), np.tile(np.linspace(-50, 50, 8), 2)
    rx_azimuth = np.array([-45.0, 0, 30])

    def weights(array, zenith_deg, azimuth_deg):
        zenith, azimuth = np.radians(np.broadcast_arrays(zenith_deg, azimuth_deg))
        _, y, z = array.normalized_positions.numpy()
        cycles = np.outer(np.sin(zenith) * np.sin(azimuth), y) + np.outer(np.cos(zenith), z)
        return np.exp(-2j * np.pi * cycles) / np.sqrt(len(y))

    tx, rx = weights(scene.tx_array, tx_zenith, tx_azimuth), weights(scene.rx_array, 90, rx_azimuth)
    gain = (np.abs(np.einsum("br,prqtk,ct->pbqck", rx, channel, tx)) ** 2).sum(axis=-1)
    data = {name: getattr(paths, name)[None] for name in paths._fields[3:9]} | {
        "gnb_orientation_deg": np.array([gnb_deg]), "ue_orientation_deg": np.array([ue_deg]),
        "ue_velocity_mps": np.array([velocity], float), "carrier_hz": CARRIER_HZ, "time_s": np.zeros(1),
        "gnb_rows": 4, "gnb_columns": 8, "gnb_slant_deg": [-45, 45], "ue_slant_deg": [0, 90],
        "tx_beam_zenith_deg": tx_zenith, "tx_beam_azimuth_deg": tx_azimuth, "rx_beam_azimuth_deg": rx_azimuth,
        "gain_db": 10 * np.log10(gain)[None, None],
    }  # fmt: skip
    assert max_error_db(data) < 0.01


def test_a_snapshot_without_paths_keeps_its_step(tmp_path):
    scene = scene_of(None, [[0, 0, 9]], [[8, 6, 1.5]])
    save_sionna_paths(tmp_path / "p.parquet", (trace(scene, los=los) for los in (False, True, False)), scene, 0.1)
    paths = read_paths(tmp_path / "p.parquet")
    assert (paths.steps, paths.step.tolist()) == (3, [1])


@pytest.mark.parametrize(
    "changes", [{"num_cols": 2}, {"pattern": "dipole"}, {"polarization": "V"}, {"polarization": "cross"}], ids=str
)
def test_other_antennas_are_refused(tmp_path, changes):
    scene = scene_of(None, [[0, 0, 9]], [[8, 6, 1.5]])
    scene.rx_array = antenna(**changes)
    with pytest.raises(NrsimError, match=r"scene\.rx_array = PlanarArray"):
        save_sionna_paths(tmp_path / "p.parquet", trace(scene), scene)


def test_what_would_be_saved_wrongly_is_refused(tmp_path):
    scene, file = scene_of(None, [[0, 0, 9]], [[8, 6, 1.5]]), tmp_path / "p.parquet"
    first = trace(scene)
    with pytest.raises(NrsimError, match="need step_s"):
        save_sionna_paths(file, [first, first], scene)
    scene.transmitters["tx0"].position = [1, 0, 9]
    with pytest.raises(NrsimError, match="Move only the receivers"):
        save_sionna_paths(file, [first, trace(scene)], scene, 0.1)
    scene.transmitters["tx0"].look_at(scene.receivers["rx0"])
    with pytest.raises(NrsimError, match="'tx0' is tilted"):
        save_sionna_paths(file, trace(scene), scene)
    assert not file.exists()
