"""The gNB's memory and margin, and the baselines that they make fair."""

import numpy as np
import pytest
from helpers import Strongest, assert_same_tables
from hypothesis import given
from hypothesis import strategies as st

import nrsim
from nrsim.ran.beam_memory import BeamMemory


def served(reports, memory_ms, margin_db):
    scenario = nrsim.Scenario().override({"switching.memory_ms": memory_ms, "switching.margin_db": margin_db})
    memory = BeamMemory(scenario, "any")
    return [memory.choose(occasion, gaps_db) for occasion, gaps_db in enumerate(reports)]


def test_a_rival_needs_the_margin_over_the_mean_of_the_reports():
    ahead, behind = {1: 0, 2: 2}, {2: 0, 1: 3}
    # Over four reports the rival's lead is -0.75, 0.5 and then 1.75 dB.
    assert served([ahead] * 4 + [behind] * 3, 80, 1) == [1] * 6 + [2]
    assert served([ahead] * 4 + [behind] * 3, 80, 0) == [1] * 5 + [2] * 2
    assert served([ahead] * 4 + [behind] * 3, 0, 1) == [1] * 4 + [2] * 3
    assert served([ahead] * 4 + [behind] * 9, 80, 3) == [1] * 13


reports = st.lists(st.lists(st.integers(0, 7), min_size=1, max_size=4, unique=True), min_size=1, max_size=30)


@given(reports, st.sampled_from([0, 40, 100]), st.floats(0, 30))
def test_no_margin_keeps_a_beam_that_is_no_longer_reported(rankings, memory_ms, margin_db):
    beams = served([{beam: place for place, beam in enumerate(each)} for each in rankings], memory_ms, margin_db)
    remembered = max(1, memory_ms // 20)
    for now, beam in enumerate(beams):
        assert any(beam in each for each in rankings[max(0, now - remembered + 1) : now + 1])


@pytest.fixture(scope="module")
def walking():
    return nrsim.Scenario().override({"network.sites": 1, "warmup_s": 0.4, "duration_s": 0.8, "link.enabled": False})


@pytest.mark.parametrize(
    ("name", "side"),
    [
        ("exhaustive", "network"),
        ("hierarchical", "network"),
        ("bl_32_64", "network"),
        ("sbp2_16_64", "network"),
        ("spatial_16_64", "ue"),
        ("adaptive", "network"),
    ],
)
def test_built_ins_change_beam_seldom_and_serve_no_worse_for_it(walking, name, side):
    steady = walking.override({"inference.side": side, "monitoring.enabled": False})
    eager = nrsim.run(steady.override({"switching.memory_ms": 0, "switching.margin_db": 0}), name).summary
    steady = nrsim.run(steady, name).summary
    assert steady["beam_switches_per_ue_s"] < 4 < eager["beam_switches_per_ue_s"] / 2
    assert steady["served_gap_db"] < eager["served_gap_db"] + 0.1
    if name != "hierarchical":  # whose second round also holds the beam in use
        assert steady["top1"] == pytest.approx(eager["top1"], abs=0.02)


def test_beam_switches_are_the_changes_that_the_gnb_makes(walking):
    changes = []

    def watch(sim):
        yield sim.wait(seconds=0.4)
        beams = dict(sim.gnbs[0].beams)
        while True:
            yield sim.wait(slots=1)
            changes.extend(ue for ue, beam in sim.gnbs[0].beams.items() if beam != beams[ue])
            beams = dict(sim.gnbs[0].beams)

    one_cell = {"network.sectors_per_site": 1, "ue.speed_kmph": 30}
    result = nrsim.run(walking.override(one_cell), "exhaustive", script=watch)
    assert result.summary["beam_switches_per_ue_s"] == pytest.approx(len(changes) / 10 / 0.8)
    assert len(changes) > 10


def test_a_users_scheme_is_served_as_it_chooses_unless_it_asks_for_the_gnbs_rule(walking):
    class Sweeping:
        name, has_model = "exhaustive", False

        def measure(self, occasion):
            return nrsim.Sweep(range(64), strongest=4)

        def choose(self, seen):
            rsrp_dbm = np.where(seen.reported, seen.rsrp_dbm, -np.inf)
            return nrsim.Choice(rsrp_dbm[:, 0], rsrp_dbm=rsrp_dbm)

    class Steady(Sweeping):
        uses_switching = True

    eager = walking.override({"switching.memory_ms": 0, "switching.margin_db": 0})
    assert_same_tables(nrsim.run(walking, Sweeping()), nrsim.run(eager, "exhaustive"))
    assert_same_tables(nrsim.run(walking, Steady()), nrsim.run(walking, "exhaustive"))


def test_hierarchical_has_the_l1_filter(small):
    """With one SSB beam its second round is all of Set A, so it must then agree with a full sweep."""
    scenario = small.override({"gnb.beam_azimuths": 4, "gnb.ssb_rows": 4, "ue.speed_kmph": 3, "link.enabled": False})
    filtered = nrsim.run(scenario, "hierarchical").summary
    assert filtered["top1"] > 0.98


@pytest.mark.parametrize("name", ["bl_8_64", "strongest"])
def test_a_baseline_is_not_monitored(walking, name):
    assert_same_tables(nrsim.run(walking, name), nrsim.run(walking.override({"monitoring.enabled": False}), name))


def test_a_plugin_may_say_as_it_starts_that_it_has_no_model(walking):
    class Plain(Strongest):
        def __init__(self):
            self.has_model = False

    assert "monitoring_request" not in set(nrsim.run(walking, Plain).messages.kind)


def test_in_a_comparison_a_ladder_is_for_the_models_alone(walking):
    scenario = walking.override({"monitoring.ladder": ["spatial_32_64"]})
    baseline, legacy, model = nrsim.compare(scenario, ["bl_8_64", "hierarchical", "sbp2_8_64"])
    assert (set(baseline.modes.scheme), set(legacy.modes.scheme)) == ({"bl_8_64"}, {"hierarchical"})
    assert "spatial_32_64" in set(model.modes.scheme)


@pytest.mark.parametrize(("period_ms", "reports"), [(10, 5), (20, 5), (40, 5), (80, 3), (160, 2), (320, 1)])
def test_a_slower_sweep_is_steady_too(walking, period_ms, reports):
    assert walking.switching.reports(period_ms) == reports
    if period_ms >= 40:
        slow = walking.override({"measurement.period_ms": period_ms, "duration_s": 0.96})
        assert nrsim.run(slow, "exhaustive").summary["beam_switches_per_ue_s"] < 4


def test_an_agent_that_always_picks_a_scheme_gets_its_memory_and_margin(walking):
    env = nrsim.BeamManagementEnv(walking, ["exhaustive"])
    env.reset(seed=0)
    while not env.step(np.ones(walking.ues, int))[3]:
        pass
    assert env.simulation.run().beams.serving_beam.equals(nrsim.run(walking, "exhaustive").beams.serving_beam)


@pytest.mark.parametrize("name", ["hierarchical", "adaptive"])
def test_a_second_round_includes_the_beam_in_use(walking, name):
    sim, included = nrsim.Simulation(walking, name), []

    def note(message):
        if message.kind == "second_round_request" and (beam := sim.gnbs[message.cell].beams[message.ue]) is not None:
            included.append(message.resources[beam])

    sim.subscribe(note)
    sim.run()
    assert len(included) > 50
    assert all(included)
