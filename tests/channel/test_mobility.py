import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nrsim
from nrsim.channel.layout import Layout
from nrsim.channel.mobility import Mobility
from nrsim.channel.terminals import drop_ues
from nrsim.streams import Streams


def moving(changes, seed=0):
    scenario, streams = nrsim.Scenario().override(changes), Streams(seed, 0)
    layout = Layout(scenario)
    return layout, Mobility(scenario, layout, drop_ues(scenario, layout, streams), streams)


def track(mobility, seconds, step_s=0.1):
    return np.array([mobility.position_m(step * step_s) for step in range(round(seconds / step_s) + 1)])


@pytest.mark.parametrize(("sites", "rings"), [(7, [0] + [1] * 6), (19, [0] + [1] * 6 + [3**0.5] * 6 + [2] * 6)])
def test_with_wrap_around_every_site_is_the_centre(sites, rings):
    layout = Layout(nrsim.Scenario().override({"network.sites": sites}))
    for xy_m in layout.site_xy_m:
        assert np.sort(np.hypot(*layout.offset_m(np.arange(sites), xy_m).T)) == pytest.approx(
            500 * np.array(rings), abs=1e-6
        )


@given(st.floats(-1e4, 1e4), st.floats(-1e4, 1e4))
def test_with_wrap_around_every_point_is_in_some_sites_hexagon(x, y):
    distances_m = np.hypot(*Layout(nrsim.Scenario()).offset_m(np.arange(7), np.array([x, y])).T)
    assert distances_m.min() <= 500 / 3**0.5 + 1e-6
    assert distances_m.max() <= 500 * (7 / 3) ** 0.5 + 1e-6


def test_ues_are_dropped_evenly():
    layout, mobility = moving({"network.ues_per_sector": 200})
    distance_m = np.hypot(*layout.offset_m(np.arange(4200) // 600, mobility.position_m(0)).T)
    assert distance_m.min() >= 35
    assert np.mean(distance_m < 200) == pytest.approx(
        np.pi * (200**2 - 35**2) / (3**0.5 / 2 * 500**2 - np.pi * 35**2), abs=0.02
    )


@pytest.mark.parametrize("trajectory", ["straight", "turns", "smooth"])
def test_trajectories_turn_as_tr_38_843_says(trajectory):
    far_apart = {"network.isd_m": 5000, "network.min_distance_m": 10}
    steps = np.diff(track(moving(far_apart | {"ue.trajectory": trajectory, "ue.mean_leg_s": 1})[1], 30), axis=0) @ [
        1,
        1j,
    ]
    turns_deg = np.angle(steps[1:] / steps[:-1], deg=True)
    assert np.abs(steps) == pytest.approx(3 / 3.6 * 0.1)
    assert np.abs(turns_deg).max() <= 45
    assert np.mean(np.abs(turns_deg) > 1e-4) == pytest.approx(
        {"straight": 0, "turns": 0.095, "smooth": 1}[trajectory], abs=0.005
    )
    # A leg lasts 10.5 steps on average, and turns by 22.5°.
    assert np.abs(turns_deg).mean() == pytest.approx(0 if trajectory == "straight" else 22.5 / 10.5, abs=0.1)


@given(st.integers(0, 1000), st.sampled_from([30, 120, 500]))
def test_ues_turn_away_at_the_least_distance(seed, speed_kmph):
    changes = {"network.isd_m": 100, "network.ues_per_sector": 1, "ue.speed_kmph": speed_kmph, "ue.trajectory": "turns"}
    layout, mobility = moving(changes, seed)
    places = track(mobility, 3, 0.02)
    assert np.linalg.norm(layout.offset_m(np.arange(7), places[:, :, None]), axis=-1).min() >= 35 - 1e-6
    assert np.linalg.norm(np.diff(places, axis=0), axis=-1).mean() == pytest.approx(speed_kmph / 3.6 * 0.02, rel=0.02)


def test_ues_stay_in_the_office():
    places = track(moving({"channel.model": "InH", "ue.speed_kmph": 30})[1], 20)
    assert np.abs(places).max(axis=(0, 1)) == pytest.approx([59.9, 24.9], abs=0.1)


def test_a_ue_follows_its_waypoints_and_stops_at_the_last():
    mobility = moving({"ue.waypoints_m": [[[100, 0], [130, 0], [130, 40]], [[60, 60]]], "ue.speed_kmph": 36})[1]
    assert track(mobility, 8, 2)[:, 0].tolist() == [[100, 0], [120, 0], [130, 10], [130, 30], [130, 40]]
    assert mobility.position_m(5)[1].tolist() == [60, 60]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ue.positions_m": [[100, 0], [3, 4]]}, "UE 1 comes within 5.0 m"),
        ({"ue.waypoints_m": [[[-100, 20], [100, 20]]]}, "UE 0 comes within 20.0 m"),
        ({"channel.model": "InH", "ue.positions_m": [[0, 30]]}, "outside the office"),
    ],
)
def test_places_that_the_model_does_not_cover_are_refused(changes, message):
    with pytest.raises(nrsim.NrsimError, match=message):
        moving(changes)


def test_a_model_brings_its_own_geometry_unless_it_is_set():
    street = nrsim.Scenario().override({"network.isd_m": 500}).override({"channel.model": "UMi"})
    assert (street.network.isd_m, street.gnb.height_m, street.network.min_distance_m) == (500, 10, 10)
