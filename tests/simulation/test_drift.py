"""Changes during a drop, from a script and as timed events."""

import numpy as np
import pytest
from helpers import Strongest, WrongUntil, assert_same_tables, strongest_as_onnx
from hypothesis import given
from hypothesis import strategies as st

import nrsim
from nrsim.channel.grid import Grid
from nrsim.channel.network import NetworkChannel
from nrsim.streams import Streams

EVENTS = """
base = "paper-sbp"
duration_s = 0.3
network = { sites = 1, ues_per_sector = 3 }

[[events]]
at_s = 0.4
predictor = "other.onnx"

[[events]]
at_s = 0.25
gnb.columns = 16
cells = [1]

[[events]]
at_s = 0.3
speed_kmph = 50
blocker = { seconds = 0.1, loss_db = 20 }
ues = [0, 4]
"""


def test_timed_events_do_what_a_script_does(tmp_path):
    def script(sim):
        yield sim.wait(0.25)
        sim.gnbs[1].reconfigure(columns=16)
        yield sim.wait(0.05)
        sim.set_speed(50, [0, 4])
        for ue in (0, 4):
            sim.place_blocker(ue, 0.1, loss_db=20)
        yield sim.wait(0.1)
        sim.swap_model(tmp_path / "other.onnx")

    strongest_as_onnx(tmp_path / "other.onnx")
    (tmp_path / "s.toml").write_text(EVENTS)
    timed = nrsim.run(tmp_path / "s.toml", out=tmp_path / "out")
    assert_same_tables(timed, nrsim.run(timed.scenario.override({"events": []}), script=script))
    assert timed.beams.groupby("scheme").time_s.min().to_dict() == {"sbp2_16_64": 0.2, "other": 0.42}
    assert nrsim.load_result(tmp_path / "out").scenario == nrsim.Scenario.load(tmp_path / "s.toml")
    assert len(timed.manifest["swaps"][0]["sha256"]) == 64


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ({"at_s": 1}, r"events\[0\]: an event needs one of"),
        ({"speed_kmph": 1}, r"events\[0\].at_s: Field required"),
        ({"at_s": 1, "speed_kmh": 1}, r"events\[0\].speed_kmh"),
        ({"at_s": 1, "gnb": {"colums": 4}}, "Did you mean 'gnb.columns'"),
        ({"at_s": 1, "gnb": {"height_m": 4}}, "cannot change a gNB's height_m"),
        ({"at_s": 1, "speed_kmph": 1, "ues": [12]}, "from 0 to 11"),
        ({"at_s": 1, "speed_kmph": 1, "cells": [0]}, "cells go with gnb"),
        ({"at_s": 1, "predictor": "evil.py:X"}, "only built-ins and .onnx"),
        ({"at_s": 1, "predictor": "snh_8_32"}, "it predicts 32 beams"),
    ],
)
def test_a_bad_event_is_refused_before_the_run(small, event, message):
    with pytest.raises(nrsim.NrsimError, match=message):
        nrsim.run(small.override({"events": [event]}))


@pytest.mark.parametrize("enabled", [True, False])
def test_a_swap_passes_a_legacy_scheme_by(small, enabled):
    scenario = small.override({"events": [{"at_s": 0.1, "predictor": "bl_8_64"}], "monitoring.enabled": enabled})
    result = nrsim.run(scenario, "exhaustive")
    assert set(result.beams.scheme) == {"exhaustive"}
    assert result.summary["notes"][0] == "exhaustive has no model, so no event swapped it"


def test_an_event_that_never_came_is_noted(small):
    late = small.override({"events": [{"at_s": 9, "speed_kmph": 1}]})
    assert nrsim.run(late).summary["notes"] == ["the event at 9 s lay after the end"]


@pytest.mark.parametrize("profile", ["ideal", "rel19"])
@pytest.mark.parametrize("side", ["network", "ue"])
@pytest.mark.parametrize("slot", [800, 801, 879, 881])
def test_a_model_can_be_swapped_while_its_reports_are_on_their_way(small, profile, side, slot):
    def script(sim):
        yield sim.wait(slots=slot)
        sim.swap_model(WrongUntil(0))

    changes = {"signalling.profile": profile, "inference.side": side, "monitoring.enabled": True, "link.enabled": False}
    beams = nrsim.run(
        small.override(changes | {"monitoring.margin_db": 100, "signalling.loss_by_snr": False}),
        Strongest(),
        script=script,
    ).beams
    assert beams.gap_db.notna().mean() > 0.95
    assert set(beams.query("time_s > 0.13").scheme) == {"WrongUntil"}


@pytest.mark.parametrize("routes", [[], [[[50, 0], [950, 0]], [[0, 50], [0, 950]]]], ids=["dropped", "waypoints"])
def test_ues_cover_the_distance_that_their_speeds_give(small, routes):
    sim = nrsim.Simulation(small.override({"duration_s": 1, "ue.waypoints_m": routes, "link.enabled": False}))
    start_m = sim.positions_m
    for seconds, speed_kmph, ues in ((0.13, 36, None), (0.3, 0, [1]), (0.22, 72, [0])):
        sim.step(seconds)
        before_m = sim.positions_m
        sim.set_speed(speed_kmph, ues)
        np.testing.assert_allclose(sim.positions_m, before_m)
    sim.step(0.1)
    early_m = 0.13 * 3 / 3.6
    assert np.hypot(*(sim.positions_m - start_m).T)[:2] == pytest.approx([early_m + 5.2 + 2, early_m + 3])


def fading(scenario, changes, slots):
    channel, ues, tables = NetworkChannel(scenario, Streams(0, 0)), np.arange(scenario.ues), []
    for slot in slots:
        if slot in changes:
            channel.set_speed(slot, ues, changes[slot])
        tables.append(channel.gains(ues, [slot], range(64))[0])
    return channel, 10 * np.log10(np.array(tables).max(axis=(2, 3)))


@pytest.mark.parametrize("first_kmph", [0, 3])
def test_fading_follows_the_new_speed_without_a_jump(small, first_kmph):
    # A change works out the geometry afresh. On a fine grid, what could still jump is the phases.
    changes = {"network.ues_per_sector": 10, "channel.los": "never", "channel.update_distance_m": 0.01}
    scenario = small.override(changes | {"ue.speed_kmph": first_kmph})
    channel, power_db = fading(scenario, {100: 30, 300: 0}, range(400))
    steady_db = fading(scenario.override({"ue.speed_kmph": 30}), {}, range(200))[1]
    steps_db = np.abs(np.diff(power_db, axis=0)).mean(axis=1)
    assert steps_db[100:299].mean() == pytest.approx(np.abs(np.diff(steady_db, axis=0)).mean(), rel=0.15)
    assert max(steps_db[99], steps_db[299]) < steps_db[100:299].max()
    assert steps_db[300:].max() == 0
    channel.gains(np.arange(30), [0], range(64))
    replayed = channel.gains(np.arange(30), [250], range(64))[0].max(axis=(1, 2))
    np.testing.assert_allclose(10 * np.log10(replayed), power_db[250], atol=0.1)


@given(st.lists(st.tuples(st.integers(0, 3000), st.sampled_from([0, 3, 30, 120])), max_size=5), st.integers(0, 20_000))
def test_a_slot_lies_between_its_nodes_whatever_the_changes(small, changes, slot):
    grid, at = Grid(small, small.ue.speed_kmph), 0
    for wait, speed_kmph in changes:
        grid.restart(at := at + wait, speed_kmph)
    start, end = (grid.slot(grid.index(slot) + which) for which in range(2))
    node, until = grid.nearest(slot)
    assert start <= slot < end
    assert node in (start, end)
    assert until > slot


def test_the_channel_stays_apart_from_the_policy_through_a_change_of_speed(small):
    changes = {"signalling.profile": "rel19", "signalling.loss_by_snr": False, "network.sites": 7, "duration_s": 0.6}
    changes |= {"network.ues_per_sector": 1, "handover.hysteresis_db": 0, "handover.time_to_trigger_ms": 0}
    scenario = small.override(changes | {"events": [{"at_s": 0.11, "speed_kmph": 120}]})
    legacy, model = nrsim.compare(scenario, ["exhaustive", "bl_16_64"])
    assert legacy.summary["handovers"] > 0
    assert legacy.beams.genie_rsrp_dbm.equals(model.beams.genie_rsrp_dbm)
