"""The kernel, against an element-by-element channel matrix written out from TR 38.901 eq. 7.5-22."""

import numpy as np
import pytest
from beam_gain_accuracy import max_error_db, tables
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from nrsim.antenna.array import PlanarArray, rotation
from nrsim.antenna.codebook import Codebook, gnb_codebook, ue_codebook
from nrsim.antenna.element import MACRO_ELEMENT
from nrsim.channel.beamspace import all_taps
from nrsim.channel.paths import Paths
from nrsim.channel.projection import Projection
from nrsim.compiled.functions import amplitude, arctan2_deg, phasor
from nrsim.scenario.settings import GnbSettings, UeSettings


def basis(zenith, azimuth):
    """r, θ and φ as unit vectors."""
    sin, cos = np.sin, np.cos
    return (
        np.array([sin(zenith) * cos(azimuth), sin(zenith) * sin(azimuth), cos(zenith)]),
        np.array([cos(zenith) * cos(azimuth), cos(zenith) * sin(azimuth), -sin(zenith)]),
        np.array([-sin(azimuth), cos(azimuth), 0 * azimuth]),
    )


def response(rows, columns, slants_deg, orientation_deg, zenith_deg, azimuth_deg, beams_deg):
    """[polarisation, beam, θ/φ, path], with elements counted from a corner."""
    turn = Rotation.from_euler("ZYX", orientation_deg, degrees=True).as_matrix()
    r, theta, phi = basis(np.radians(zenith_deg), np.radians(azimuth_deg))
    local = turn.T @ r
    zenith, azimuth = np.arccos(local[2]), np.arctan2(local[1], local[0])
    cuts = np.minimum(12 * ((np.degrees(zenith) - 90) / 65) ** 2, 30) + np.minimum(
        12 * (np.degrees(azimuth) / 65) ** 2, 30
    )
    _, own_theta, own_phi = basis(zenith, azimuth)
    places = np.array([[0, column, row] for row in range(rows) for column in range(columns)]) / 2
    weights = np.exp(-2j * np.pi * places @ basis(*np.radians(beams_deg))[0]).T / np.sqrt(len(places))
    factors = weights @ np.exp(2j * np.pi * places @ local) * 10 ** ((8 - np.minimum(cuts, 30)) / 20)
    fields = [turn @ (np.cos(slant) * own_theta + np.sin(slant) * own_phi) for slant in np.radians(slants_deg)]
    return np.array([factors[:, None] * [(field * theta).sum(0), (field * phi).sum(0)] for field in fields])


@given(
    st.integers(1, 5),
    st.integers(1, 7),
    st.integers(1, 9),
    st.integers(1, 5),
    st.integers(1, 40),
    st.integers(0, 2**32),
)
def test_gains_equal_the_element_level_channel(rows, columns, tx_beams, rx_beams, count, seed):
    rng = np.random.default_rng(seed)
    data = {
        "aod_deg": rng.uniform(-180, 180, (1, count)), "zod_deg": rng.uniform(10, 170, (1, count)),
        "aoa_deg": rng.uniform(-180, 180, (1, count)), "zoa_deg": rng.uniform(10, 170, (1, count)),
        "delay_s": rng.integers(0, 6, (1, count)) * 1e-8,
        "amplitude": 1e-6 * (rng.normal(size=(1, count, 2, 2)) + 1j * rng.normal(size=(1, count, 2, 2))),
        "gnb_orientation_deg": rng.uniform(-90, 90, (1, 3)), "ue_orientation_deg": rng.uniform(-180, 180, (1, 3)),
        "ue_velocity_mps": rng.normal(0, 5, (1, 3)), "carrier_hz": 28e9, "time_s": np.array([0, 0.013]),
        "gnb_rows": rows, "gnb_columns": columns, "gnb_slant_deg": [-45, 45], "ue_slant_deg": [0, 90],
        "tx_beam_zenith_deg": rng.uniform(60, 130, tx_beams), "tx_beam_azimuth_deg": rng.uniform(-60, 60, tx_beams),
        "rx_beam_azimuth_deg": rng.uniform(-70, 70, rx_beams),
    }  # fmt: skip
    one = {key: np.asarray(value)[0] for key, value in data.items() if np.ndim(value) > 1}
    tx_beams_deg = [data["tx_beam_zenith_deg"], data["tx_beam_azimuth_deg"]]
    tx = response(rows, columns, [-45, 45], one["gnb_orientation_deg"], one["zod_deg"], one["aod_deg"], tx_beams_deg)
    rx_beams_deg = [np.full(rx_beams, 90), data["rx_beam_azimuth_deg"]]
    rx = response(1, 4, [0, 90], one["ue_orientation_deg"], one["zoa_deg"], one["aoa_deg"], rx_beams_deg)
    doppler_hz = one["ue_velocity_mps"] @ basis(*np.radians([one["zoa_deg"], one["aoa_deg"]]))[0] * 28e9 / 299792458
    turns, in_tap = (
        np.exp(2j * np.pi * np.outer(data["time_s"], doppler_hz)),
        np.unique(one["delay_s"])[:, None] == one["delay_s"],
    )
    # Counting elements from a corner moves the phase centre, which must be undone path by path.
    for side, size, orientation, zenith, azimuth in (
        (tx, (columns, rows), "gnb_orientation_deg", "zod_deg", "aod_deg"),
        (rx, (4, 1), "ue_orientation_deg", "zoa_deg", "aoa_deg"),
    ):
        centre = Rotation.from_euler("ZYX", one[orientation], degrees=True).apply([0, *(np.array(size) - 1) / 4])
        side *= np.exp(-2j * np.pi * centre @ basis(*np.radians([one[zenith], one[azimuth]]))[0])
    taps = np.einsum("abip,pij,cdjp,tp,kp->tabcdk", rx, one["amplitude"], tx, turns, in_tap, optimize=True)
    assert max_error_db(data | {"gain_db": 10 * np.log10((np.abs(taps) ** 2).sum(axis=-1))[None]}) < 0.01


def test_gains_equal_sionnas(reference):
    assert max_error_db(np.load(reference / "beam_gains.npz")) < 0.05


@given(st.floats(-1e6, 1e6))
def test_the_phasor_is_exact_to_single_precision(cycles):
    assert complex(*phasor(cycles)) == pytest.approx(np.exp(2j * np.pi * (cycles % 1)), abs=2e-6)


@pytest.mark.parametrize("bearing_deg", [30, 150, 270])
@pytest.mark.parametrize("tilt_deg", [0, 12])
def test_steering_to_a_departure_angle_gives_the_full_array_gain(bearing_deg, tilt_deg):
    array, frame = PlanarArray(4, 8, MACRO_ELEMENT, (0, 90)), rotation(np.array([[bearing_deg, tilt_deg, 0]]))
    x, y, z = Rotation.from_euler("ZY", [bearing_deg, tilt_deg], degrees=True).apply(basis(*np.radians([100, 20]))[0])
    angles = np.degrees([np.arctan2(y, x), np.arccos(z), 0, np.pi / 2])
    paths = Paths.of(*angles.reshape(4, 1, 1), np.zeros((1, 1)), np.eye(2)[None, None])
    projection = Projection(paths, ue_codebook(UeSettings(columns=1, beam_azimuths_deg=(0,))), np.eye(3)[None, None])
    space = projection.space(Codebook(array, array.steer(np.array([100]), np.array([20]))), frame, 1)
    expected_db = 10 * np.log10(32 / 2) + 8 - 12 * (10**2 + 20**2) / 65**2 + 5
    assert 10 * np.log10(tables(space, [0])) == pytest.approx(expected_db, abs=1e-3)


def test_taps_tables_and_mean_gains_agree():
    rng = np.random.default_rng(1)
    angles = (rng.uniform(*limits, (2, 30)) for limits in ((-60, 60), (90, 120), (-180, 180), (60, 120)))
    amplitude = np.exp(2j * np.pi * rng.random((2, 30, 2, 2)))
    paths = Paths.of(*angles, rng.integers(0, 4, (2, 30)) * 1e-8, amplitude)
    projection = Projection(paths, ue_codebook(UeSettings()), rotation(np.array([[[0, 0, 0], [180, 0, 0]]])))
    sender = gnb_codebook(GnbSettings()), np.eye(3)[None]
    space = projection.space(*sender, 4)._replace(doppler_hz=rng.uniform(-100, 100, (2, 32)).astype(np.float32))
    table = tables(space, [0.1])[0]
    assert (np.abs(all_taps(space, 5, 0.1)[:, :, :, 0]) ** 2).sum(axis=2).mean(axis=-1) == pytest.approx(
        table[:, 5], rel=1e-3
    )
    over_time = [
        (np.abs(all_taps(space, 5, time_s)) ** 2).sum(axis=2).mean(axis=(2, 3)) for time_s in np.arange(0, 40, 0.0131)
    ]
    assert np.mean(over_time, axis=0) == pytest.approx(projection.project(*sender)[:, 5], rel=0.1)


@given(st.floats(-1, 1, width=32), st.floats(-1, 1, width=32), st.floats(-100, 100, width=32))
def test_the_other_polynomials_are_exact_to_single_precision(y, x, gain_db):
    if max(abs(x), abs(y)) > 1e-20:
        turn = np.exp(1j * np.radians(arctan2_deg(np.float32(y), np.float32(x))))
        assert turn == pytest.approx(np.exp(1j * np.arctan2(y, x)), abs=1e-6)
    assert amplitude(np.float32(gain_db)) == pytest.approx(10 ** (gain_db / 20), rel=2e-5)


@given(st.integers(1, 5), st.integers(1, 9), st.integers(1, 3), st.integers(1, 70), st.integers(0, 2**32))
def test_any_complex_weights_give_the_element_level_gains(rows, columns, panels, count, seed):
    rng = np.random.default_rng(seed)
    (aod, aoa), (zod, zoa) = rng.uniform(-180, 180, (2, 1, count)), rng.uniform(5, 175, (2, 1, count))
    delay_s, terms = rng.integers(0, 3, (1, count)) * 1e-8, rng.normal(size=(1, count, 2, 2, 2)) @ [1, 1j]
    books, fields = [], []
    for shape, slants, beams, angles in (((rows, columns), (45, -45), 5, (zod, aod)), ((2, 3), (0, 90), 6, (zoa, aoa))):
        array = PlanarArray(*shape, MACRO_ELEMENT, slants)
        weights = rng.normal(size=(beams, shape[0] * shape[1], 2)) @ [1, 1j]
        books.append(Codebook.of_any(array, weights))
        zenith_deg, azimuth_deg = (each[0] for each in angles)
        element = response(1, 1, slants, [0, 0, 0], zenith_deg, azimuth_deg, [[90], [0]])
        waves = np.exp(2j * np.pi * array.positions @ basis(*np.radians([zenith_deg, azimuth_deg]))[0][1:])
        fields.append(element * (weights / np.linalg.norm(weights, axis=1, keepdims=True) @ waves)[:, None])
    each = np.einsum("abip,pij,cdjp->abcdp", fields[1], terms[0], fields[0])
    taps = each @ (delay_s[0][:, None] == np.unique(delay_s))
    expected = np.tile((np.abs(taps[:, :, 0]) ** 2).sum(axis=-1).mean(axis=0), (panels, 1))
    projection = Projection(
        Paths.of(aod, zod, aoa, zoa, delay_s, terms), books[1], np.tile(np.eye(3), (1, panels, 1, 1))
    )
    found = tables(projection.space(books[0], np.eye(3)[None], 3), [0])[0, 0]
    assert found == pytest.approx(expected, abs=1e-4 * expected.max())
    sizes = [np.square(np.abs(field[0])).sum(axis=1) for field in fields]
    mean = (sizes[1] * np.square(np.abs(terms[0])).mean(axis=(1, 2))) @ sizes[0].T
    assert projection.project(books[0], np.eye(3)[None])[0] == pytest.approx(
        np.tile(mean, (panels, 1)), rel=1e-3, abs=1e-5 * mean.max()
    )
