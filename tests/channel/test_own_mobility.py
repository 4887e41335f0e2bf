"""A user's mobility model."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nrsim
from nrsim.channel.network import NetworkChannel
from nrsim.plugins.run_plugins import Plugins
from nrsim.runs.groups import Run, grouped
from nrsim.streams import Streams

POINTS_M = [[[90, 60], [90, 70], [40, 70]], [[30, 40], [-60, 40]], [[100, 100]]]
TABLES = ("beams", "ues", "cells", "messages", "modes")


class Model:
    def __init__(self, routes):
        self.routes = routes


class East:
    def __init__(self, speed_kmph=60):
        self.speed_kmph = speed_kmph

    def routes(self, area):
        start_m = [[100, 50 + 100 * area.rng(ue).random()] for ue in range(len(area.start_m))]
        return nrsim.Waypoints([[[x, y], [x + 900, y]] for x, y in start_m], self.speed_kmph)


class AtTheScenariosError(East):
    def __init__(self, scenario):
        super().__init__(10 * scenario.measurement.error_db)


def by_formula(position_m, top_speed_kmph):
    """Every UE is at the same place."""
    routes = SimpleNamespace(position_m=lambda time_s: [position_m(time_s)] * 12, top_speed_kmph=top_speed_kmph)
    return Model(lambda area: routes)


def test_it_gives_the_tables_of_the_same_routes_in_the_scenario(small):
    """So the updates of the channel, Doppler, buildings, handover and changes of speed all follow it."""
    changes = {"handover.enabled": True, "handover.time_to_trigger_ms": 0, "duration_s": 0.8, "ue.indoor_share": 0.5}
    changes |= {"handover.filter_coefficient": 0, "handover.hysteresis_db": 0}
    scenario = small.override(changes | {"events": [{"at_s": 0.3, "speed_kmph": 400, "ues": [1]}]})
    built_in = nrsim.run(scenario.override({"ue.waypoints_m": POINTS_M, "ue.speed_kmph": 120}), "exhaustive")
    elsewhere = scenario.override({"ue.positions_m": [[0, 200], [0, -200], [200, 0]], "ue.speed_kmph": 0})
    own = nrsim.run(elsewhere, "exhaustive", mobility=Model(lambda area: nrsim.Waypoints(POINTS_M, 120)))
    assert built_in.summary["handovers"]
    assert all(getattr(own, table).equals(getattr(built_in, table)) for table in TABLES)


def test_a_formula_fades_as_the_same_motion_in_the_scenario_does(small):
    placed = {"ue.positions_m": [[100, 50]] * 12, "ue.course_deg": 0}
    built_in = NetworkChannel(small.override(placed | {"ue.speed_kmph": 90}), Streams(0, 0))
    model = by_formula(lambda time_s: [100 + 25 * time_s, 50], 90)
    own = NetworkChannel(small.override(placed), Streams(0, 0), mobility=("formula", model))
    for slot in (3, 700, 1900):
        expected = built_in.gains(np.arange(12), [slot], range(64))
        np.testing.assert_allclose(own.gains(np.arange(12), [slot], range(64)), expected, rtol=1e-3)


@given(st.integers(0, 1000), st.floats(-1, 12))
def test_timed_waypoints_are_interpolated(seed, at_s):
    rng = np.random.default_rng(seed)
    time_s = [rng.uniform(0.5, 2, count).cumsum() for count in (1, 6, 2)]
    points_m = [rng.uniform(-50, 50, (len(own), 2)) for own in time_s]
    routes = nrsim.TimedWaypoints(time_s, points_m)
    expected = [[np.interp(at_s, s, axis) for axis in m.T] for s, m in zip(time_s, points_m, strict=True)]
    np.testing.assert_allclose(routes.position_m(at_s), expected, atol=1e-9)
    track_m = np.array([routes.position_m(each) for each in np.arange(0, 12, 0.2)])
    assert routes.top_speed_kmph == pytest.approx(np.linalg.norm(np.diff(track_m, axis=0), axis=-1).max() * 18)


def test_only_runs_with_the_same_routes_share_a_channel(small):
    def jobs(*cases):
        runs = [Run(each, Plugins(each, "exhaustive", None, extensions={"mobility": given})) for each, given in cases]
        return len(grouped({run: [0] for run in runs}, 1))

    fast = East(90)
    in_file = f"{__file__}:East"
    other = small.override({"measurement.error_db": 3})
    for same in (East, fast, in_file):
        assert jobs((small, same), (other, same)) == 1
    different = (None, East, fast, East(30), in_file, f"{in_file}(speed_kmph=5)")
    assert jobs(*((small, each) for each in different)) == len(different)
    assert jobs((small, AtTheScenariosError), (small, AtTheScenariosError), (other, AtTheScenariosError)) == 2


def test_a_shared_channel_gives_the_tables_of_a_run_alone(small):
    results = nrsim.compare(small, ["exhaustive", "hierarchical"], vary={"mobility": [None, East]})
    assert results[3].beams.equals(nrsim.run(small, "hierarchical", mobility=East).beams)
    assert (results[3].ues.x_m == 100).all()
    assert not (results[1].ues.x_m == 100).any()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Model(lambda area: POINTS_M), "must return nrsim.Waypoints"),
        (Model(lambda area: nrsim.Waypoints(POINTS_M, 3)), "each of the scenario's 12 UEs"),
        (Model(lambda area: nrsim.Waypoints(area.start_m, 3)), r"UE 0 must be a list of finite \[x, y\]"),
        (Model(lambda area: nrsim.Waypoints(area.start_m[:, None], -3)), "speed_kmph must be 0 or more"),
        (Model(lambda area: nrsim.TimedWaypoints([[0, 0]], [[[0, 50], [0, 60]]])), "each later than the last"),
        (Model(lambda area: nrsim.TimedWaypoints([[0]], [[[0, 50], [0, 60]]])), "a time for each of its points"),
        (by_formula(lambda time_s: [3, 4], 0), "at 0 s UE 0 comes within 5.0 m"),
        (by_formula(lambda time_s: [40.2 - 10 * time_s, 0], 36), "at 0.6 s UE 0 comes within 34.2 m"),
        (by_formula(lambda time_s: [100 + 10 * time_s, 0], 30), "moves at 36 km/h, but top_speed_kmph is 30"),
        (Model(lambda area: nrsim.TimedWaypoints([[1e9, 1e9 + 1]] * 12, [[[99, 0], [98, 0]]] * 12)), "no UE moves"),
        (by_formula(lambda time_s: [100, np.nan], 0), "not finite"),
        (by_formula(lambda time_s: [100, 0], 600), "from 0 to 500"),
        (by_formula(lambda time_s, rng=np.random.default_rng(0): [100, rng.random()], 50), "asked again"),  # noqa: B008
    ],
)
def test_a_broken_contract_is_named_before_the_drop_starts(small, model, message):
    with pytest.raises(nrsim.PluginError, match=f"Model: .*{message}"):
        nrsim.Simulation(small, mobility=model)


def test_a_change_of_speed_is_refused_or_checked(small):
    still = by_formula(lambda time_s: [100, 0], 0)
    with pytest.raises(nrsim.PluginError, match="no method `set_speed`"):
        nrsim.Simulation(small.override({"events": [{"at_s": 0.1, "speed_kmph": 3}]}), mobility=still)
    with pytest.raises(nrsim.PluginError, match="no method `set_speed`"):
        nrsim.Simulation(small, mobility=still).set_speed(3)
    sim = nrsim.Simulation(small, mobility=Model(lambda area: nrsim.Waypoints([[[40, 0], [0, 0]]] * 12, 0)))
    sim.set_speed(200)
    with pytest.raises(nrsim.PluginError, match="comes within"):
        sim.run()


def test_a_file_of_the_channel_leaves_it_no_room(tmp_path):
    rows = [f"{step * 0.02},-80,-83,-90,-85" for step in range(20)]
    (tmp_path / "trace.csv").write_text("\n".join(["time_s,beam_0,beam_1,beam_2,beam_3", *rows]))
    scenario = nrsim.Scenario().override({"trace.file": str(tmp_path / "trace.csv"), "trace.unit": "dbm"})
    with pytest.raises(nrsim.NrsimError, match=r"East cannot apply: the UEs move as .*trace\.csv says"):
        nrsim.run(scenario, "exhaustive", mobility=East)
