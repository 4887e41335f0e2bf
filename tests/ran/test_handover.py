"""gNBs learn of a handover over the backhaul, and a UE learns its thresholds from its cell."""

import numpy as np
import pytest
from helpers import DETECTING
from hypothesis import given, settings
from hypothesis import strategies as st

import nrsim
from nrsim.ran.gnb import Gnb

SLOTS_PER_MS = 8


@pytest.fixture(scope="module")
def moving():
    network = {"network.sites": 1, "network.ues_per_sector": 6, "link.enabled": False, "channel.los": "always"}
    eager = {"handover.hysteresis_db": 0, "handover.time_to_trigger_ms": 0, "signalling.loss_by_snr": False}
    eager |= {"handover.filter_coefficient": 0, "handover.preparation_ms": 0} | DETECTING
    return nrsim.Scenario.load("default").override(network | eager | {"ue.speed_kmph": 500, "duration_s": 1})


@pytest.fixture
def gnbs(monkeypatch):
    """Those of the drops that the test runs."""
    made, make = [], Gnb.__init__
    monkeypatch.setattr(Gnb, "__init__", lambda self, *given: made.append(self) or make(self, *given))
    return made


@pytest.mark.parametrize("backhaul_ms", [0, 2, 15])
def test_a_command_waits_for_the_targets_answer(moving, backhaul_ms):
    messages = nrsim.run(moving.override({"handover.backhaul_ms": backhaul_ms}), "exhaustive").messages
    reports, commands = (messages[messages.kind == f"handover_{kind}"] for kind in ("report", "command"))
    pairs = reports.assign(turn=reports.time_s // 0.08).merge(
        commands.assign(turn=commands.time_s // 0.08), on=["ue", "turn"]
    )
    assert len(pairs) > 3
    assert (pairs.time_s_y - pairs.arrival_s_x).to_numpy() == pytest.approx(2 * backhaul_ms / 1000, abs=1e-7)


def test_the_source_keeps_a_ue_until_the_target_has_heard_it(moving, gnbs):
    sim = nrsim.Simulation(moving.override({"handover.backhaul_ms": 5}), "exhaustive")
    requests = []
    sim.subscribe(lambda message: message.kind == "access_request" and message.stay and requests.append(message))
    while not requests:
        sim.step(seconds=1 / 8000)
    ue, target, [source] = requests[0].ue, requests[0].cell, requests[0].last_cells

    def slots_until(condition):
        first = sim.slot
        while not condition():
            sim.step(seconds=1 / 8000)
        return sim.slot - first

    assert ue in gnbs[source].attachments
    assert sim.gnbs[target].beams[ue] is None
    assert ue not in sim.gnbs[source].ues
    assert slots_until(lambda: ue in gnbs[target].attachments) > 0
    assert slots_until(lambda: ue not in gnbs[source].attachments) == 5 * SLOTS_PER_MS


@settings(max_examples=6, deadline=None, derandomize=True)
@given(loss_rate=st.sampled_from([0, 0.4, 0.9]), backhaul_ms=st.sampled_from([0, 30, 200]), seed=st.integers(0, 99))
def test_once_all_is_quiet_each_ue_is_in_one_cell_and_has_a_beam(moving, loss_rate, backhaul_ms, seed):
    class Restless:
        def at_ue(self, ue):
            while ue.time_s < 0.9:
                yield ue.wait(ue.rng.exponential(0.04))
                ue.change_cell(ue.rng.integers(3))

    def calm(sim):
        yield sim.wait(seconds=1)
        sim.set_loss_rate(0)
        sim.set_speed(0)

    changes = {"signalling.loss_rate": loss_rate, "handover.backhaul_ms": backhaul_ms, "measurement.error_db": 0}
    sim = nrsim.Simulation(
        moving.override(changes | {"duration_s": 2.6}), "exhaustive", script=calm, seed=seed, procedures=[Restless]
    )
    assert sim.run().summary["handovers"] > 100
    for view in sim.gnbs:
        assert sorted(view._gnb.attachments) == view.ues
    assert all(ue.serving_beam == sim.gnbs[ue.cell].beams[ue.index] is not None for ue in sim.ues)


def test_a_plugin_meets_each_ue_in_one_cell_at_a_time(moving):
    class Watchful:
        def measure(self, occasion):
            assert len(np.unique(occasion.ue)) == len(occasion.ue)
            return nrsim.Sweep(range(64))

        def choose(self, seen):
            return nrsim.Choice(seen.rsrp_dbm[:, -1])

    assert nrsim.run(moving.override({"handover.backhaul_ms": 50}), Watchful).summary["handovers"] > 3


def test_a_ue_goes_by_the_thresholds_that_its_cell_sent(moving, gnbs):
    sim = nrsim.Simulation(moving.override({"recovery.window_ms": 0, "measurement.interference": False}), "exhaustive")
    reluctant = moving.override({"handover.hysteresis_db": 30, "handover.time_to_trigger_ms": 5000})
    touchy = moving.override({"recovery.threshold_db": 60})
    gnbs[0].thresholds = gnbs[0].thresholds._replace(handover=reluctant.handover)
    gnbs[1].thresholds = gnbs[1].thresholds._replace(recovery=touchy.recovery)
    result = sim.run()
    assert set(result.messages.query("kind == 'handover_report'").cell) == {1, 2}
    failures = result.link_events.query("event == 'beam_failure'").cell
    assert (failures == 1).sum() > 5 * (failures != 1).sum()


def test_what_crosses_a_change_of_cell_is_marked_lost(moving):
    class Hello(nrsim.Message):
        bits = 1

    class Greeting:
        replaces = "handover"

        def at_ue(self, ue):
            yield ue.wait(0.3)
            ue.change_cell((ue.cell + 1) % 3)
            yield ue.wait(0.001)
            ue.send(Hello())

        def at_gnb(self, gnb):
            yield gnb.wait(0.3)
            for ue in gnb.ues:
                gnb.send(ue, Hello())

    messages = nrsim.run(moving, "exhaustive", procedures=[Greeting]).messages
    assert messages[messages.kind == "hello"].lost.tolist() == [True] * 36


def test_a_report_that_reaches_the_old_cell_late_stays_out_of_the_new_cells_history(moving):
    shown = {}

    class Remembering:
        def measure(self, occasion):
            return nrsim.Sweep(range(8), history=20)

        def choose(self, seen):
            for ue, cell, reported in zip(seen.ue, seen.cell, seen.reported, strict=True):
                shown.setdefault((ue, cell), reported.any(axis=1).sum())
            return nrsim.Choice(np.zeros((len(seen.ue), 64)))

    class Hasty:
        replaces = "handover"

        def at_ue(self, ue):
            yield ue.wait(0.3)  # it leaves while this occasion's report is on its way
            ue.change_cell((ue.cell + 1) % 3)

    nrsim.run(moving, Remembering, procedures=[Hasty])
    assert list(shown.values()) == [1] * 36


@pytest.mark.parametrize("interruption_ms", [20, 23, 26])
def test_an_interruption_is_as_long_whenever_it_begins(moving, interruption_ms):
    class Leaving:
        replaces = "handover"

        def at_ue(self, ue):
            yield ue.wait(0.3 + ue.index / 900)
            left_s = ue.time_s
            ue.change_cell((ue.cell + 1) % 3)
            yield ue.wait(0.001)
            yield ue.next_beam()
            ue.record("gaps", gap_ms=1000 * (ue.time_s - left_s))

    result = nrsim.run(moving.override({"handover.interruption_ms": interruption_ms}), procedures=[Leaving])
    assert result.gaps.gap_ms.tolist() == pytest.approx([interruption_ms + 1.5] * 18, abs=0.6)
