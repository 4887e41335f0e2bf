"""A run does what it was asked, or says why not."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nrsim


@settings(max_examples=12)
@given(
    name=st.sampled_from(["hierarchical", "adaptive", "sbp2_16_64"]),
    profile=st.sampled_from(["ideal", "rel19"]),
    key=st.sampled_from(["report_delay_slots", "request_delay_slots", "tci_delay_slots"]),
    slots=st.integers(150, 400),
)
def test_a_choice_is_served_however_late_it_comes(small, name, profile, key, slots):
    changes = {"signalling.profile": profile, "inference.second_round_beams": 2, "ue.speed_kmph": 0}
    scenario = small.override(changes | {"warmup_s": 0.8, "link.enabled": False})
    prompt, late = nrsim.compare(scenario, [name], vary={f"signalling.{key}": [1, slots]})
    assert late.summary["served_gap_db"] < prompt.summary["served_gap_db"] + 0.5


def test_a_second_round_that_ends_after_the_next_occasion_gives_the_same_beams(small):
    still = small.override({"ue.speed_kmph": 0, "warmup_s": 0.2})
    prompt, late = nrsim.compare(still, ["hierarchical"], vary={"signalling.report_delay_slots": [1, 160]})
    assert late.beams.serving_beam.equals(prompt.beams.serving_beam)
    assert late.summary["throughput_mbps"]["mean"] == pytest.approx(prompt.summary["throughput_mbps"]["mean"], rel=0.03)


@pytest.mark.parametrize(
    "changes",
    [
        {"measurement.period_ms": 0.625},
        {"signalling.ssb_period_ms": 5, "gnb.ssb_azimuths": 1, "link.tdd_pattern": "DUUU"},
    ],
)
def test_reference_signals_that_overfill_the_frame_are_refused(small, changes):
    with pytest.raises(nrsim.NrsimError, match=r"overfill the frame.* need 1\d\d% of the downlink's symbols"):
        nrsim.run(small.override({"signalling.profile": "rel19"} | changes), "exhaustive")


def test_second_rounds_that_overfill_a_crowded_cell_are_stated(small):
    crowded = {"link.count_rs": True, "measurement.period_ms": 1, "network.ues_per_sector": 40, "duration_s": 0.02}
    summary = nrsim.run(small.override(crowded | {"warmup_s": 0.01}), "hierarchical").summary
    assert summary["throughput_mbps"]["p50"] == 0
    assert any("overfilled the frame" in note for note in summary["notes"])


def test_ssb_is_measured_only_as_often_as_it_is_sent(small):
    scenario = small.override({"warmup_s": 0.16, "duration_s": 0.64, "ue.speed_kmph": 60, "link.enabled": False})
    often, seldom = nrsim.compare(scenario, ["wide_16_64"], vary={"signalling.ssb_period_ms": [20, 160]})
    assert [each.summary["measurements_per_ue_s"] for each in (often, seldom)] == pytest.approx([800, 100])
    assert seldom.summary["within_1db"] < often.summary["within_1db"] - 0.03


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (lambda sim: sim.ues[0], "cell"),
        (lambda sim: sim.ues[0], "speed_kmph"),
        (lambda sim: sim.gnbs[0], "tx_power_dbm"),
        (lambda sim: sim.gnbs[0], "settings"),
        (lambda sim: sim.gnbs[0].settings, "tx_power_dbm"),
        (lambda sim: sim, "scenario"),
        (lambda sim: sim, "loss_rate"),
    ],
)
def test_an_assignment_that_could_change_nothing_is_an_error(small, owner, name):
    with pytest.raises(nrsim.NrsimError, match=f"{name}`? cannot be assigned to.*reconfigure"):
        nrsim.run(small, script=lambda sim: setattr(owner(sim), name, 0))


def test_nor_can_the_beams_be_assigned_to(small):
    with pytest.raises(TypeError):
        nrsim.Simulation(small).gnbs[0].beams[0] = 3


def test_subscribe_takes_a_function(small):
    with pytest.raises(nrsim.NrsimError, match="subscribe takes a function"):
        nrsim.Simulation(small).subscribe("tci_indication")


def test_a_setting_that_a_change_between_steps_brings_into_play_is_not_named(small):
    scenario = small.override({"ue.speed_kmph": 0, "ue.trajectory": "smooth"})
    left, steered = nrsim.Simulation(scenario), nrsim.Simulation(scenario)
    steered.set_speed(30)
    assert ["ue.trajectory" in "".join(each.run().summary["notes"]) for each in (left, steered)] == [True, False]


def test_collect_names_the_settings_that_cannot_affect_a_data_set(small, tmp_path):
    idle = {"link.max_rank": 1, "monitoring.window": 2, "ue.legacy_share": 0.5}
    notes = nrsim.collect(small.override(idle | {"inference.side": "ue"}), tmp_path, drops=1).manifest["notes"]
    assert sorted(note.split()[0] for note in notes) == sorted(idle)
