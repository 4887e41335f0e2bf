"""Path tables, and NIST Q-D's output."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nrsim.errors import NrsimError
from nrsim.files.paths import PathFile, read_paths, write_paths

TABLE = """time_ms,site,ue,delay_ns,aod_deg,zod_deg,aoa_deg,zoa_deg,gain_db,phase_deg,ue_x_m,ue_y_m,ue_z_m
500,4,ue10,100,10,95,-170,85,-80,90,0,0,1.5
500,4,ue9,200,20,96,-160,84,-100,0,7,7,1.5
600,4,ue9,,,,,,,,7,8,1.5
700,4,ue10,300,30,97,-150,83,-60,180,2,0,1.5
"""


def test_a_table_is_renumbered_and_converted(tmp_path):
    (tmp_path / "p.csv").write_text(TABLE)
    paths = read_paths(tmp_path / "p.csv")
    assert np.array(paths[:3]).tolist() == [[0, 0, 2], [0, 0, 0], [1, 0, 1]]
    assert paths[10:15] == (3, 1, 2, 0.1, None)
    assert paths.delay_s * 1e7 == pytest.approx([1, 2, 3])
    assert paths.amplitude == pytest.approx(np.multiply.outer([1e-4j, 1e-5, -1e-3], [[1, 0], [0, -1]]))
    assert paths.ue_xyz_m[:, :, :2].tolist() == [[[7, 7], [0, 0]], [[7, 8], [1, 0]], [[7, 8], [2, 0]]]
    assert not paths.doppler_hz.any()


@given(st.integers(0, 2**32), st.sampled_from(["p.csv", "p.parquet"]))
def test_written_paths_are_read_back_and_never_overwritten(tmp_path_factory, seed, name):
    rng, file = np.random.default_rng(seed), tmp_path_factory.mktemp("p") / name
    count, (steps, sites, ues) = rng.integers(1, 30), rng.integers(2, 12, 3).tolist()
    links = np.unravel_index(np.sort(rng.integers(0, steps * sites * ues, count)), (steps, sites, ues))
    amplitude = (1e-5 * rng.normal(size=(count, 2, 4))).astype(np.float32).view(np.complex64)
    paths = PathFile(
        *links, 1e-6 * rng.random(count), *rng.uniform(0, 180, (4, count)), amplitude, rng.normal(0, 99, count),
        steps, sites, ues, 0.02, 28.5, rng.normal(size=(steps, ues, 3)), rng.normal(size=(sites, 3)),
    )  # fmt: skip
    write_paths(file, paths)
    with pytest.raises(NrsimError, match="exists"):
        write_paths(file, paths._replace(carrier_ghz=60))
    for ours, theirs in zip(read_paths(file), paths, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("delay_ns", "delay", "Rename it to delay_s"),
        ("700", "750", "line 4: '600' breaks the even spacing"),
        ("time_ms", "step", "go up by 100"),
        ("-80", "80", "line 2 has a gain above 0 dB"),
        (",96,", ",-6,", "line 3 has a zenith angle outside"),
        (",200,", ",,", "line 3 lacks part of its path"),
        (",200,", ",-1,", "line 3 has a negative delay"),
        ("phase_deg", "note", "a column named phase_deg"),
        ("gain_db", "theta_theta_re", "or all of theta_theta_re, theta_theta_im"),
        ("ue_x_m,ue_y_m,ue_z_m", "site_x_m,site_y_m,site_z_m", "line 2 .* A site cannot move"),
    ],
)
def test_a_bad_table_names_the_cause(tmp_path, old, new, message):
    (tmp_path / "p.csv").write_text(TABLE.replace(old, new))
    with pytest.raises(NrsimError, match=message):
        read_paths(tmp_path / "p.csv")


def test_a_step_number_past_the_limit_is_refused(tmp_path):
    (tmp_path / "p.csv").write_text(TABLE.replace("time_ms", "step").replace("700", "1700000001"))
    with pytest.raises(NrsimError, match="at most 50,000,000"):
        read_paths(tmp_path / "p.csv")


DIRECT_S, ECHO_S, CARRIER_HZ = 1.001e-8, 2.502e-8, 28e9
FRIIS = 1 / (4 * np.pi * CARRIER_HZ * DIRECT_S)


def nist_file(folder, direct=True, phases=(0, np.pi)):
    """Three nodes and three steps: two paths, none, and one that is written without its list."""
    rays = {
        "Delay": (DIRECT_S, ECHO_S), "Gain": (20 * np.log10(FRIIS), -100), "Phase": phases,
        "AODAZ": (30, 70), "AODEL": (100, 95), "AOAAZ": (210, 110), "AOAEL": (80, 85),
    }  # fmt: skip
    lines = [
        {"TX": tx, "RX": rx, "PAA_TX": array, "PAA_RX": 0}
        | {name: [pair[not direct :], [], pair[1]] for name, pair in rays.items()}
        | {"AODAZ": [rays["AODAZ"][not direct :], [], 70 + 10 * tx + rx + array]}
        for tx in range(3) for rx in range(3) for array in (0, 1) if tx != rx
    ]  # fmt: skip
    (folder / "qd.JSON").write_text("\n".join(map(json.dumps, lines)))
    return folder / "qd.JSON"


@pytest.mark.parametrize("with_carrier", [False, True])
def test_nist_paths_get_the_phase_of_their_delay_once(tmp_path, with_carrier):
    turns = 2 * np.pi * CARRIER_HZ * np.array([DIRECT_S, ECHO_S])
    paths = read_paths(nist_file(tmp_path, phases=tuple(([0, np.pi] + with_carrier * turns) % (2 * np.pi))))
    assert paths[10:15] == (3, 1, 2, None, 28)
    assert np.array(paths[:3]).tolist() == [[0, 0, 2] * 2, [0] * 6, [0, 0, 0, 1, 1, 1]]
    assert np.array(paths[4:8])[:, 0].tolist() == [30, 100, 210, 80]
    assert paths.amplitude[:2, 0, 0] == pytest.approx([FRIIS, -1e-5] * np.exp(-1j * turns))


def test_nist_nodes_can_be_chosen_as_gnbs(tmp_path):
    paths = read_paths(nist_file(tmp_path), gnbs=(2, 0))
    last = paths.step == 2
    assert (paths.sites, paths.ues, paths.site[last].tolist(), paths.aod_deg[last].tolist()) == (2, 1, [0, 1], [91, 71])
    for gnbs in ((3,), (0, 0), (0, 1, 2), ()):
        with pytest.raises(NrsimError, match=r"some of its nodes \[0, 1, 2\]"):
            read_paths(nist_file(tmp_path), gnbs=gnbs)


def test_a_nist_carrier_is_not_guessed_and_a_cut_file_is_refused(tmp_path):
    file = nist_file(tmp_path, direct=False)
    with pytest.raises(NrsimError, match="no direct path"):
        read_paths(file)
    expected = -1e-5 * np.exp(-2j * np.pi * 60e9 * ECHO_S)
    assert read_paths(file, carrier_ghz=60).amplitude[0, 0, 0] == pytest.approx(expected)
    file.write_text(file.read_text()[:-20])
    with pytest.raises(NrsimError, match="line 12 is not a link"):
        read_paths(file)


def test_the_tracers_own_room(reference):
    file = reference / "nist-qd" / "L-Room.qdOutput.json"
    down, up = read_paths(file), read_paths(file, gnbs=[1])
    assert down[10:15] == (200, 1, 1, None, 60)
    assert (down.aod_deg.tolist(), down.zod_deg.tolist()) == (up.aoa_deg.tolist(), up.zoa_deg.tolist())
    # Node 0 stands higher, so the direct path leaves it downwards.
    assert down.zod_deg[0] > 90
    assert abs(down.amplitude[0, 0, 0]) == pytest.approx(1 / (4 * np.pi * 60e9 * down.delay_s[0]), rel=1e-5)
