"""Runs that share a channel have the tables that they would have alone."""

import numpy as np
import pytest
from helpers import assert_same_tables
from hypothesis import given
from hypothesis import strategies as st

import nrsim
from nrsim.channel.link_rows import ServingRows
from nrsim.channel.network import NetworkChannel
from nrsim.channel.tr38901.source import Tr38901
from nrsim.plugins.run_plugins import Plugins
from nrsim.runs.groups import Run, grouped
from nrsim.streams import Streams

EAGER = {
    "network.ues_per_sector": 1, "ue.speed_kmph": 60, "duration_s": 0.7, "handover.hysteresis_db": 0,
    "handover.time_to_trigger_ms": 0, "signalling.loss_rate": 0.3,
}  # fmt: skip


def test_runs_whose_handovers_differ_are_each_as_if_alone():
    scenario, names = nrsim.Scenario().override(EAGER), ["hierarchical", "adaptive", "bl_8_64"]
    together = nrsim.compare(scenario, names, vary={"inference.side": ["network", "ue"]})
    assert len({tuple(each.beams.cell) for each in together}) > 2
    for each in together[1::2]:
        assert_same_tables(each, nrsim.run(each.scenario, each.summary["predictor"]))


@pytest.mark.parametrize("speed_kmph", [3, 30])
def test_neighbours_do_not_depend_on_when_they_were_first_measured(speed_kmph):
    scenario = nrsim.Scenario().override({"network.ues_per_sector": 1, "ue.speed_kmph": speed_kmph})
    often, slots = NetworkChannel(scenario, Streams(0, 0)), range(0, 10_000, 320)

    def heard(channel, slot):
        return channel.neighbour_cells(slot), channel.swept_neighbours_mw(slot), channel.average_mw(slot)

    levels = {slot: heard(often, slot) for slot in slots}
    for slot in (3520, 3840, 4480, 4800, 9600):  # about the searches
        np.testing.assert_equal(heard(NetworkChannel(scenario, Streams(0, 0)), slot), levels[slot])
    np.testing.assert_equal(heard(often, 4480), levels[4480])


@pytest.mark.parametrize("preset", ["paper-sbp", "paper-tbp", "default"])
def test_five_runs_ask_for_no_more_paths_than_one(preset, monkeypatch):
    asked, real = [], Tr38901.paths
    monkeypatch.setattr(Tr38901, "paths", lambda self, ues, *a, **k: asked.append(len(ues)) or real(self, ues, *a, **k))
    changes = {"network.ues_per_sector": 1, "duration_s": 0.7, "ue.speed_kmph": 30, "signalling.loss_by_snr": False}
    scenario = nrsim.Scenario.load(preset).override(changes)
    nrsim.run(scenario, "exhaustive")
    alone = sum(asked)
    nrsim.compare(scenario, ["exhaustive"], vary={"link.target_bler": [0.1, 0.15, 0.2, 0.25, 0.3]})
    assert sum(asked) - alone == pytest.approx(alone, rel=0.05)  # a link that was left is kept until its row is needed


def test_runs_are_grouped_only_on_one_channel_and_no_worker_is_left_idle(small):
    plugins = Plugins(small, "exhaustive", None)
    alike = [Run(small.override({"inference.top_k": k}), plugins) for k in (1, 2, 3, 4)]
    others = [
        Run(small.override({"gnb.rows": 2}), plugins),
        Run(small, plugins, seed=1),
        Run(small, plugins, script=print),
    ]
    assert [len(group) for group, _ in grouped(dict.fromkeys(alike + others, (0,)), 1)] == [4, 1, 1, 1]
    assert [len(group) for group, _ in grouped(dict.fromkeys(alike, (0,)), 2)] == [2, 2]
    assert [len(group) for group, _ in grouped(dict.fromkeys(alike, (0, 1, 2)), 2)] == [4, 4, 2, 2]
    assert grouped({alike[0]: [0, 1], alike[1]: [1]}, 1) == [((alike[0],), 0), (tuple(alike[:2]), 1)]


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3), st.integers(0, 5)), max_size=40))
def test_no_run_loses_its_row_to_another(handovers):
    attached, cells = ServingRows(np.arange(4), np.arange(6) // 3, runs=3), np.tile(np.arange(4), (3, 1))
    rows = cells.copy()
    for run, ue, cell in handovers:
        rows[run, ue], cells[run, ue] = attached.move(rows[run, ue], cell)[0], cell
        assert (attached.cell[rows] == cells).all()
        assert (attached.ue[rows] == np.arange(4)).all()
        assert rows.max() < len(attached.rows)


@pytest.mark.parametrize("share", [0.01, 0.08, 0.5])
def test_single_pairs_are_those_of_the_whole_table(small, share):
    channel, ues = NetworkChannel(small, Streams(0, 0)), np.arange(12)
    wanted = np.random.default_rng(0).random((12, 8, 64)) < share
    whole, some = (channel.received_mw(77, ues, range(64), mask) for mask in (None, wanted))
    assert some[wanted] == pytest.approx(whole[wanted], rel=1e-4, abs=0)


def test_a_link_that_is_taken_up_again_has_the_phases_of_one_that_was_kept():
    scenario = nrsim.Scenario().override({"network.ues_per_sector": 1, "ue.speed_kmph": 30})
    kept, left = NetworkChannel(scenario, Streams(0, 0)), NetworkChannel(scenario, Streams(0, 0))
    own = int(kept.serving_cell[3])
    for slot, cell in ((1000, (own + 3) % 21), (3000, own), (5000, (own + 6) % 21), (8000, own)):
        left.set_serving_cells(slot, np.array([3]), np.array([cell]))
    assert (kept.gains(np.arange(21), [9100], range(64)) == left.gains(np.arange(21), [9100], range(64))).all()
