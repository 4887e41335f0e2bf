"""The entities, their messages, and the count of overhead."""

import logging

import numpy as np
import pandas as pd
import pytest
from helpers import Strongest, WideThenNarrow, WrongUntil, assert_same_tables
from hypothesis import given
from hypothesis import strategies as st

import nrsim
from nrsim.ran.receiver.l1_filter import L1Filter
from nrsim.ran.receiver.stays import Stays


def test_exhaustive_is_the_genie(small):
    summary = nrsim.run(small, "exhaustive").summary
    assert (summary["top1"], summary["gap_db"], summary["mor_ue"]) == (1, 0, 0)
    assert nrsim.run(small.override({"ue.speed_kmph": 0}), "exhaustive").summary["served_within_1db"] == 1
    assert summary["samples"] == 12 * 10


@pytest.mark.parametrize(("name", "mor"), [("bl_8_64", 0.875), ("bl_16_64", 0.75), ("bl_32_64", 0.5)])
def test_counted_overhead_equals_the_papers_formula(small, name, mor):
    summary = nrsim.run(small, name).summary
    assert (summary["mor"], summary["mor_ue"], summary["mor_cell"]) == (mor, mor, mor)
    assert summary["measurements_per_ue_s"] == pytest.approx(64 * (1 - mor) * 50)


def test_both_sides_predict_alike_and_differ_in_uplink_bits(small):
    network, ue = (nrsim.run(small.override({"inference.side": side}), "sbp2_16_64") for side in ("network", "ue"))
    pd.testing.assert_frame_equal(network.beams, ue.beams)
    assert network.summary["throughput_mbps"] == ue.summary["throughput_mbps"]
    assert network.summary["ul_bits_per_ue_s"] == pytest.approx(71 * 50)
    assert ue.summary["ul_bits_per_ue_s"] == pytest.approx(4 * 6 * 50)


def test_the_policy_does_not_change_the_channel(small):
    legacy, learnt = (nrsim.run(small, name).beams for name in ("exhaustive", "sbp2_16_64"))
    pd.testing.assert_frame_equal(legacy[["genie_beam", "genie_rsrp_dbm"]], learnt[["genie_beam", "genie_rsrp_dbm"]])


def test_a_beam_is_used_after_the_report_and_tci_delays(small):
    sim = nrsim.Simulation(small.override({"signalling.report_delay_slots": 5, "signalling.tci_delay_slots": 7}))
    sim.step(12 / 8000)
    assert sim.ues[0].serving_beam is None
    sim.step(1 / 8000)
    assert sim.ues[0].serving_beam == sim.gnbs[sim.ues[0].cell].beams[0] == sim.true_rsrp_dbm[0].argmax()


def test_a_delay_of_two_periods_serves_the_prediction_of_two_occasions_before(small):
    beams = nrsim.run(small.override({"signalling.report_delay_slots": 320, "ue.speed_kmph": 30}), "exhaustive").beams
    table = beams.pivot(index="time_s", columns="ue")
    assert (table.serving_beam.to_numpy()[2:] == table.genie_beam.to_numpy()[:-2]).all()
    assert (table.serving_beam != table.genie_beam).any(axis=None)


def test_a_delay_within_the_period_costs_in_proportion(small):
    class EveryOtherTimeWrong(WrongUntil):
        def predict(self, seen):
            return nrsim.Prediction(seen.rsrp_dbm * (-1) ** round(seen.time_s / 0.02))

    still = small.override({"ue.speed_kmph": 0, "signalling.tci_delay_slots": 23})
    beams = nrsim.run(still, EveryOtherTimeWrong()).beams
    assert beams.served_within_1db.tolist() == ([1 - 24 / 160] * 12 + [24 / 160] * 12) * 5


def test_a_late_second_round_does_not_undo_a_newer_choice(small):
    class OnceInDoubt:
        def measure(self, occasion):
            return nrsim.Sweep([0])

        def choose(self, seen):
            again = np.tile(np.arange(64) == 63, (len(seen.ue), 1)) & (seen.time_s == 0.1)
            return nrsim.Choice(np.tile(np.eye(64)[0], (len(seen.ue), 1)), again)

    slow = small.override({"signalling.report_delay_slots": 100, "signalling.request_delay_slots": 80})
    result = nrsim.run(slow, OnceInDoubt())
    assert "second_round_report" in set(result.messages.kind)
    assert "tci_indication" not in set(result.messages.kind)


def test_a_second_round_is_counted_and_its_strongest_beam_served(small):
    result = nrsim.run(small.override({"measurement.filter_samples": 1, "ue.speed_kmph": 0}), WideThenNarrow())
    assert (result.beams.beams_measured == 16 + 4).all()
    assert (result.summary["mor"], result.summary["mor_ue"]) == (None, 1 - 4 / 64)
    assert (result.beams.serving_beam == result.beams.predicted_beam).all()
    same_wide_beam = result.beams[result.beams.serving_beam // 4 == result.beams.genie_beam // 4]
    assert len(same_wide_beam) > 60
    assert (same_wide_beam.gap_db == 0).all()


def test_a_scheme_can_give_each_ue_its_own_sweep_or_none(small):
    class ByUe:
        def measure(self, occasion):
            return [nrsim.Sweep([ue]) if ue % 2 else None for ue in occasion.ue]

        def choose(self, seen):
            return nrsim.Choice(np.eye(64)[seen.beams])

    result = nrsim.run(small, ByUe())
    odd = result.beams.ue % 2 == 1
    assert (result.beams.serving_beam[odd] == result.beams.ue[odd]).all()
    assert result.beams.serving_beam[~odd].isna().all()
    assert (result.ues.throughput_mbps[::2] == 0).all()
    assert result.summary["mor"] is None


def test_a_predictor_is_shown_its_history_in_its_own_order_of_beams(small):
    shown = []

    class Recorder:
        spec = nrsim.PredictorSpec(64, [9, 2, 40], history=3)

        def predict(self, seen):
            shown.append(seen)
            return nrsim.Prediction(np.zeros((len(seen.ue), 1, 64)))

    beams = nrsim.run(small.override({"warmup_s": 0, "output.full_beams": True}), Recorder()).beams
    truth = np.stack(beams.rsrp_dbm).reshape(10, 12, 64)[..., [9, 2, 40]]
    assert len(shown) == 10
    assert (shown[5].rsrp_dbm == truth[3:6].swapaxes(0, 1)).all()
    assert (shown[1].rsrp_dbm == truth[[0, 0, 1]].swapaxes(0, 1)).all()
    assert shown[1].reported[0, :, 0].tolist() == [False, True, True]


@given(st.integers(1, 4), st.integers(0, 2**32))
def test_the_l1_filter_averages_recent_samples_then_takes_the_best_rx_beam(window, seed):
    scenario = nrsim.Scenario().override({"network.sites": 1, "measurement.filter_samples": window})
    rng, l1_filter = np.random.default_rng(seed), L1Filter(scenario, 5, 8, Stays(scenario, np.zeros(30, int)))
    power, wanted = rng.random((8, 2, 8, 5), np.float32), rng.random((8, 2, 5)) < 0.6
    for now in range(8):
        rsrp_dbm, _ = l1_filter.update(now, np.array([3, 1]), wanted[now], power[now])
        recent = slice(max(0, now - window + 1), now + 1)
        mean = (power[recent] * wanted[recent, :, None]).sum(axis=0).max(axis=1) / wanted[recent].sum(axis=0).clip(1)
        assert 10 ** (rsrp_dbm / 10) == pytest.approx(np.where(wanted[now], mean, np.nan), rel=1e-4, nan_ok=True)


def test_a_script_changes_one_cells_array_from_its_time_on(small):
    def swap_array(sim):
        yield sim.wait(seconds=0.14)
        sim.gnbs[0].reconfigure(columns=16)

    plain, swapped = (nrsim.run(small, Strongest(), script=script).beams for script in (None, swap_array))
    affected = (plain.cell == 0) & (plain.time_s >= 0.14)
    assert affected.any()
    assert ((plain.genie_rsrp_dbm != swapped.genie_rsrp_dbm) == affected).all()


def test_a_script_can_wait_on_a_process_and_catch_its_failure(small):
    caught = []

    def failing(sim):
        yield sim.wait(slots=3)
        raise KeyError

    def script(sim):
        try:
            yield sim.env.process(failing(sim))
        except KeyError:
            caught.append(sim.slot)

    nrsim.run(small, script=script)
    assert caught == [3]


def test_stepping_a_drop_gives_what_running_it_gives(small):
    sim, heard = nrsim.Simulation(small, "sbp2_16_64", seed=3), []
    sim.subscribe(heard.append)
    while not sim.finished:
        sim.step(0.0071)
    result = sim.run()
    assert_same_tables(result, nrsim.run(small, "sbp2_16_64", seed=3))
    assert sum(message.kind == "measurement_report" for message in heard) == 12 * 12


def test_events_carry_slot_cell_and_ue_and_are_silent_by_default(small, caplog, capfd):
    nrsim.run(small)
    assert (caplog.text, *capfd.readouterr()) == ("", "", "")
    with caplog.at_level(logging.DEBUG, "nrsim"):
        cell = nrsim.run(small).ues.cell[5]
    assert f"event=measurement_report drop=0 slot=160 cell={cell} ue=5 bits=71" in caplog.messages
