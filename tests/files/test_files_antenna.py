"""Codebook and pattern files."""

import numpy as np
import pandas as pd
import pytest

from nrsim.errors import NrsimError
from nrsim.files.antenna import read_codebook, read_pattern

WEIGHTS = np.array([[1, 2j, -0.5], [0.6 - 0.8j, -1j, 0]])


def saved(folder, text):
    (folder / "a.csv").write_bytes(text.encode())
    return folder / "a.csv"


@pytest.mark.parametrize(
    "text",
    [
        "azimuth_deg,zenith_deg\n-7.5,90\n45,120\n",
        "My codebook, v2\r\n\r\nAzimuth (°);Elevation [deg];\r\n-7,5;0;\r\n45;-30;\r\n",
        f"beam,az_rad,theta_rad\n2,{np.pi / 4},{2 * np.pi / 3}\n1,{-np.pi / 24},{np.pi / 2}\n",
        "azimuth,zenith\ndeg,deg\n-7.5,90\n45,120\n",
        "Azimuth (deg)  Zenith (deg)\n-7.5 90\n45 120\n",
    ],
    ids=range(5),
)
def test_angles_read_the_same_however_they_were_saved(tmp_path, text):
    beams = read_codebook(saved(tmp_path, text))
    assert beams.weights is None
    assert np.array(beams[:2]) == pytest.approx(np.array([[-7.5, 45], [90, 120]]))


@pytest.mark.parametrize(
    "text", ["azimuth_deg\n-7,5\n45,0\n", "Azimuth (deg)\n-7.5\n45", ",azimuth_deg\n0,-7.5\n1,45\n"]
)
def test_azimuths_alone_lie_on_the_horizon(tmp_path, text):
    assert np.array(read_codebook(saved(tmp_path, text))[:2]).tolist() == [[-7.5, 45], [90, 90]]


def test_weights_read_the_same_in_every_layout(tmp_path):
    np.save(tmp_path / "a.npy", WEIGHTS)
    np.savetxt(tmp_path / "b.txt", WEIGHTS)
    pd.DataFrame(WEIGHTS).to_csv(tmp_path / "c.csv")
    (tmp_path / "d.csv").write_text("1+0i,0+2i,-0.5+0i\n0.6 - 0.8i,-0-1i,0\n")
    parts = (
        {"re_{}": WEIGHTS.real, "im_{}": WEIGHTS.imag},
        {"W{} amp": abs(WEIGHTS), "W{} phase (rad)": np.angle(WEIGHTS)},
    )
    for name, part in zip(("e.csv", "f.csv"), parts, strict=True):
        wide = {heading.format(n + 1): array[:, n] for heading, array in part.items() for n in (2, 0, 1)}
        pd.DataFrame(wide).to_csv(tmp_path / name, sep=";", decimal=",")
    beam, element = np.indices(WEIGHTS.shape).reshape(2, -1)
    polar = {"amplitude": abs(WEIGHTS).ravel(), "phase_deg": np.angle(WEIGHTS, deg=True).ravel()}
    pd.DataFrame({"beam": beam, "element": element} | polar)[::-1].to_parquet(tmp_path / "g.parquet")
    for file in tmp_path.iterdir():
        assert read_codebook(file).weights == pytest.approx(WEIGHTS), file.name


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("azimuth\n10\n", "Rename it to azimuth_deg or azimuth_rad"),
        ("azimuth_deg,elevation\n10,0\n", "Rename it to elevation_deg"),
        ("azimuth_deg,elevation_deg\n10,100\n", "line 2: '100' is not an elevation"),
        ("azimuth_deg,zenith_deg\n10,-5\n", "line 2: '-5' is not a zenith angle"),
        ("azimuth_deg,zenith_deg\n#REF!,90\n10,90\n", "line 2: '#REF!' is not a number"),
        ("10,90\n20,90\n", "may be angles, phases or weights"),
        ("0,1\n10,90\n20,90\n", "may be angles, phases or weights"),
        ("1+0j,1j\n0j,0j\n", "every weight of beam 1"),
        ("1+0j,1j\nnan,1j\n", "line 2: 'nan' is not a number"),
        ("re_0,im_0,re_1\n1,0,1\n", "both a real and an imaginary part"),
        ("re_0,im_0,re_2,im_2\n1,0,1,0\n", "no column gives element 1"),
        ("beam,element,re,im\n0,0,1,0\n0,1,1,0\n1,0,1,0\n", "line 4: '1' lacks some of the 2 elements"),
        ("beam,element,re,im\n0,0,1,0\n0,0,1,0\n", "line 3: '0' is there twice"),
        ("beam,element,amplitude,phase\n0,0,1,0\n", "Rename it to phase_deg or phase_rad"),
        ("azimuth_deg\n" + "1\n" * 1025, "at most 1024 beams"),
    ],
    ids=range(15),
)
def test_a_bad_codebook_names_the_cause(tmp_path, text, message):
    with pytest.raises(NrsimError, match=message):
        read_codebook(saved(tmp_path, text))


def gain_dbi(zenith_deg, azimuth_deg):
    zenith, azimuth = np.radians(zenith_deg), np.radians(azimuth_deg)
    return np.sin(zenith) * (8 * np.cos(azimuth) + 2 * np.sin(azimuth)) + np.cos(zenith)


ZENITHS, OWN = [0, 30, 90, 100, 180], "zenith_deg,azimuth_deg,gain_dbi\n"


def pattern(header=OWN, row="{z},{a},{g}\n", zeniths=ZENITHS, azimuths=range(-180, 181, 60), gain=gain_dbi):
    return header + "".join(row.format(z=z, e=90 - z, a=a, g=gain(z, a)) for a in azimuths for z in zeniths)


@pytest.mark.parametrize(
    "text",
    [
        pattern(),
        pattern("elevation_deg,azimuth_deg,gain_dbi\n", "{e},{a},{g}\n", azimuths=range(0, 360, 60)),
        pattern(
            '"Phi [deg]","Theta [deg]","dB(GainTotal) [] - Freq=\'28GHz\'"\n',
            "{a},{z},{g}\n",
            azimuths=range(0, 361, 60),
        ),
        pattern(
            "Theta [deg.]  Phi   [deg.]  Abs(Dir.)[dBi   ]   Abs(Theta)[dBi   ]  Phase(Theta)[deg.]\n"
            + "-" * 80
            + "\n",
            "  {z:8.3f} {a:14.3f} {g:20.9e} -3.0 12.0\n",
        ),
        pattern(zeniths=[*ZENITHS, -30, -90, -100, -180], azimuths=(0, 60, 120)),
    ],
    ids=["own", "elevation", "HFSS", "CST", "cuts through the pole"],
)
def test_a_pattern_reads_the_same_however_it_was_exported(tmp_path, text):
    zenith, azimuth, gain = read_pattern(saved(tmp_path, text))
    assert (zenith.tolist(), azimuth.tolist()) == (ZENITHS, list(range(-180, 181, 60)))
    assert gain == pytest.approx(gain_dbi(zenith[:, None], azimuth), abs=1e-6)


def test_a_grid_that_straddles_the_back_is_closed_there(tmp_path):
    _, azimuth, gain = read_pattern(saved(tmp_path, pattern(azimuths=range(30, 360, 60))))
    assert azimuth[[0, 1, -1]].tolist() == [-180, -150, 180]
    assert gain[2, [0, -1]] == pytest.approx((gain_dbi(90, 150) + gain_dbi(90, -150)) / 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (pattern(zeniths=[0, 45, 90]), "span 0 to 90.*whole sphere"),
        (pattern(azimuths=range(-90, 91, 30)), "no azimuth lies between 90 and 270"),
        (pattern().replace("\n90,60,", "\n#90,60,"), "no row gives zenith 90, azimuth 60"),
        (pattern() + "90,0,3\n", "line 37: '3' is a second gain"),
        (pattern().replace("gain_dbi", "gain"), "named gain_dbi"),
        (pattern(gain=lambda z, a: 8 - z / 6), r"faces zenith 0 \(\+z\)"),
    ],
    ids=range(6),
)
def test_a_bad_pattern_names_the_cause(tmp_path, text, message):
    with pytest.raises(NrsimError, match=message):
        read_pattern(saved(tmp_path, text))
