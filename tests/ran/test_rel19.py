"""The procedures of the `rel19` profile."""

import numpy as np
import pandas as pd
import pytest
from helpers import DETECTING, Strongest, assert_same_tables
from hypothesis import given, settings
from hypothesis import strategies as st

import nrsim
from nrsim.channel.network import NetworkChannel
from nrsim.ran.receiver.rx_beams import RxBeams
from nrsim.ran.receiver.stays import Stays
from nrsim.streams import Streams

NO_FAULTS = {"signalling.loss_by_snr": False, "recovery.enabled": False, "handover.enabled": False} | DETECTING
EXACT = {"measurement.error_db": 0, "measurement.thermal_noise": False}
ONE_UE = {
    "network.sectors_per_site": 1,
    "ue.positions_m": [[130, 75]],
    "channel.los": "always",
    "ue.speed_kmph": 0,
    "ue.bearing_deg": 190,
}


@pytest.fixture(scope="module")
def real(small):
    return small.override({"signalling.profile": "rel19"})


class Scripted:
    """Serves each beam of `plan` from its time on. It measures one beam, so no other is ever reported."""

    def __init__(self, plan):
        self.plan = plan

    def measure(self, occasion):
        return nrsim.Sweep([0])

    def choose(self, seen):
        beam = self.plan[max(time_s for time_s in self.plan if time_s <= seen.time_s)]
        return nrsim.Choice(np.tile(np.eye(64)[beam], (len(seen.ue), 1)))


def switches(sim, ue=0):
    """Run to the end slot by slot: when the gNB's beam for a UE changed, and to what."""
    changes, beam = [], None
    while not sim.finished:
        sim.step(1 / 8000)
        if (now := sim.gnbs[sim.ues[ue].cell].beams[ue]) != beam:
            changes.append((sim.slot - 1, beam := now))
    return changes


def test_the_default_is_rel19_and_a_profile_leaves_what_was_set():
    assert (
        nrsim.Scenario.load("paper-sbp").override(
            {
                "signalling.profile": "rel19",
                "monitoring.enabled": True,
                "predictor": "spatial_16_64",
                "link.max_rank": 2,
            }
        )
        == nrsim.Scenario()
    )
    assert (
        nrsim.Scenario()
        .override({"measurement.error_db": 2})
        .override({"signalling.profile": "ideal"})
        .measurement.error_db
        == 2
    )


@pytest.mark.parametrize(
    ("name", "side", "sizes"),
    [
        ("exhaustive", "network", [43]),
        ("bl_16_64", "network", [67]),
        ("sbp2_16_64", "network", [38, 38]),
        ("sbp2_16_64", "ue", [24]),
        ("hierarchical", "network", [35, 21]),
    ],
)
def test_each_scheme_sends_the_reports_that_its_layouts_imply(real, name, side, sizes):
    result = nrsim.run(real.override(NO_FAULTS | {"inference.side": side}), name)
    messages = result.messages
    reports = messages[messages.kind.isin(["measurement_report", "prediction_report", "second_round_report"])]
    assert reports[reports.ue == 0].bits.tolist() == sizes * 10
    assert (np.round(messages[messages.direction == "ul"].arrival_s * 8000) % 5 == 0).all()  # at the end of a U slot
    sums = messages.groupby("direction").bits.sum() / (12 * 0.2)
    assert (result.summary["ul_bits_per_ue_s"], result.summary["dl_bits_per_ue_s"]) == pytest.approx(
        (sums["ul"], sums["dl"])
    )


def test_a_partial_report_leaves_minus_156_in_the_other_places(real):
    shown = []

    class Partial(Strongest):
        spec = nrsim.PredictorSpec(64, range(0, 64, 4), partial_reports=True)

        def predict(self, seen):
            shown.append(seen)
            return super().predict(seen)

    nrsim.run(real.override(NO_FAULTS), Partial())
    assert (shown[3].reported.sum(axis=2) == 8).all()
    assert ((shown[3].rsrp_dbm == -156) == ~shown[3].reported).all()


def test_wide_to_narrow_sweeps_no_csi_rs(small):
    class Wide:
        spec = nrsim.PredictorSpec(64, range(16), set_b_codebook="ssb")

        def predict(self, seen):
            return nrsim.Prediction(np.repeat(seen.rsrp_dbm, 4, axis=2))

    result = nrsim.run(small, Wide())
    assert [result.summary[key] for key in ("mor", "mor_ue", "mor_cell", "mor_option1", "mor_option2")] == [
        1,
        1,
        1,
        0.75,
        0.75,
    ]
    assert "csi_rs" not in set(result.messages.kind)


def test_set_b_is_sent_once_per_cell_and_a_second_round_once_per_ue(real):
    changes = NO_FAULTS | {"inference.second_round_beams": 2, "network.sectors_per_site": 1}
    summary = nrsim.run(real.override(changes), "sbp2_16_64").summary
    assert (summary["mor_ue"], summary["mor_cell"]) == pytest.approx((1 - 18 / 64, 1 - (16 + 4 * 2) / 64))
    assert summary["mor_option2"] == pytest.approx(1 - (18 + 16) / (64 + 16))
    assert summary["rs_per_cell_s"] == pytest.approx(50 * (16 + 8 + 16))


def test_measurement_error_has_its_stated_range_and_grows_at_low_snr(small):
    def errors_db(changes):
        beams = nrsim.run(
            small.override({"output.full_beams": True, "link.enabled": False} | changes), "exhaustive"
        ).beams
        return np.stack(beams.scores).ravel() - np.stack(beams.rsrp_dbm).ravel(), np.stack(
            beams.rsrp_dbm
        ).ravel() + 113.2

    assert np.mean(np.abs(errors_db({"measurement.error_db": 2})[0]) < 2) == pytest.approx(0.95, abs=0.01)
    error_db, snr_db = errors_db({"measurement.thermal_noise": True})
    spreads = [error_db[np.abs(snr_db - level) < 1].std() for level in (0, 20)]
    assert spreads == pytest.approx([4.34 * (3 / 156) ** 0.5, 4.34 * (0.02 / 156) ** 0.5], rel=0.15)


def test_a_ue_learns_its_rx_beam_one_burst_at_a_time(real):
    def shortfall_db(changes, script=None):
        scenario = real.override(
            ONE_UE | NO_FAULTS | EXACT | {"signalling.quantised": False, "output.full_beams": True}
        )
        beams = nrsim.run(
            scenario.override({"measurement.filter_samples": 1, "duration_s": 0.5} | changes),
            "exhaustive",
            script=script,
        ).beams
        return (beams.genie_rsrp_dbm - beams.scores.map(max)).set_axis(beams.time_s)

    def block(sim):
        yield sim.wait(seconds=0.2)
        sim.place_blocker(0, seconds=1, width_deg=90, loss_db=40)

    assert (shortfall_db({"measurement.rx_beam": "best"}, block).abs() < 1e-4).all()
    learnt = shortfall_db({}, block)
    assert (learnt[:0.19].abs() < 1e-4).all()
    assert learnt[0.2] > 3
    assert learnt[0.36:].max() < 1  # after all eight Rx beams have had their burst


def test_p3_costs_a_sweep_of_rx_beams_and_helps_a_turning_ue(real):
    turning = real.override(
        NO_FAULTS
        | ONE_UE
        | {"gnb.tx_power_dbm": 10, "ue.rotation_rpm": 40, "duration_s": 0.6, "channel.update_angle_deg": 10}
    )
    plain, refined = (
        nrsim.run(turning.override({"signalling.p3_period_ms": ms}), "exhaustive").summary for ms in (0, 20)
    )
    assert refined["mor_ue"] == pytest.approx(-8 / 64)
    assert refined["throughput_mbps"]["mean"] > 1.1 * plain["throughput_mbps"]["mean"]


@pytest.mark.parametrize(("by_parent", "unknown_slots"), [(True, 0), (False, 8 * 160)])
def test_tci_delays_follow_ts_38_133(real, by_parent, unknown_slots):
    scenario = real.override(ONE_UE | NO_FAULTS | EXACT | {"duration_s": 0.4, "signalling.known_by_parent": by_parent})
    [(_, first)] = switches(
        nrsim.Simulation(scenario.override({"duration_s": 0.001, "warmup_s": 0.004}), Scripted({0: 0}))
    )
    sibling = first ^ 1
    changes = switches(nrsim.Simulation(scenario, Scripted({0: first, 0.1: sibling, 0.4: first})))
    # At 0.1 s, slot 800: sweep until 805, report 810, MAC CE 811, acknowledgement 815, 3 ms, the SSB at 960, 2 ms.
    # The DCI then leaves in 976, is acknowledged in 985 and applies in 987. At 0.4 s the state is active: DCI 3210,
    # acknowledgement 3215.
    assert changes == [(16, first), (987 + unknown_slots, sibling), (3217, first)]


def test_the_list_of_active_states_is_bounded_and_keeps_the_one_in_use(real):
    sim, lists = (
        nrsim.Simulation(
            real.override(NO_FAULTS | {"ue.speed_kmph": 120, "signalling.active_tci_states": 3, "duration_s": 0.6})
        ),
        [],
    )
    sim.subscribe(
        lambda m: m.kind == "tci_activation" and lists.append((m.beams, m.bits, sim.gnbs[m.cell].beams[m.ue]))
    )
    sim.run()
    assert max(len(beams) for beams, _, _ in lists) == 3
    assert all(bits == 24 + 8 * len(beams) for beams, bits, _ in lists)
    assert all(in_use in (*beams, None) for beams, _, in_use in lists)


@pytest.mark.parametrize("side", ["network", "ue"])
def test_inference_latency_delays_the_beam(small, side):
    scenario = small.override({"inference.side": side, "ue.speed_kmph": 30})
    delays = [nrsim.run(scenario.override({"inference.latency_ms": ms})).summary["beam_delay_ms"] for ms in (0, 25)]
    assert delays == pytest.approx([0.25, 25.25])


def test_data_collection_reports_all_of_set_a(real):
    sim, reports = nrsim.Simulation(real.override(NO_FAULTS | {"signalling.collection_period_ms": 100})), []
    sim.subscribe(lambda message: message.kind == "collection_report" and reports.append(message))
    assert sim.run().summary["mor_ue"] == pytest.approx(1 - (8 * 16 + 2 * 64) / 640)
    assert {(r.occasion, r.bits, np.isfinite(r.readings.rsrp_dbm).sum()) for r in reports} == {
        (at, 8 * 38, 64) for at in (0, 5, 10)
    }


@pytest.mark.parametrize("predictor", ["exhaustive", "hierarchical", "sbp2_16_64"])
@pytest.mark.parametrize("rate", [0.3, 1])
def test_after_losses_no_ue_is_stuck_and_every_message_is_accounted_for(real, predictor, rate, monkeypatch):
    changes = {
        "warmup_s": 0,
        "duration_s": 2.3,
        "ue.speed_kmph": 10,
        "monitoring.enabled": True,
        "channel.los": "always",
        "link.enabled": False,
        "signalling.loss_by_snr": False,
    }
    delivered, mismatches, deliver = [], [], nrsim.ran.air.Air._deliver

    def counting(air, event):
        delivered.extend(
            size for box in air._in_flight[air._env.now].values() for m in box if m.occasion >= 0 for size in m.sizes
        )
        deliver(air, event)

    def outage(sim):
        yield sim.wait(seconds=0.3)
        sim.set_loss_rate(rate)
        for _ in range(1000):
            yield sim.wait(seconds=0.001)
            mismatches.append(sum(ue.serving_beam != sim.gnbs[ue.cell].beams[ue.index] for ue in sim.ues))
        sim.set_loss_rate(0)

    monkeypatch.setattr(nrsim.ran.air.Air, "_deliver", counting)
    sim = nrsim.Simulation(real.override(changes), predictor, script=outage)
    result = sim.run()
    messages = result.messages.dropna(subset="ue")
    # The reports of one transmission are lost together.
    sent = messages[messages.time_s.between(0.3, 1.299)].drop_duplicates(["time_s", "ue", "kind"])
    assert sent.lost.mean() == pytest.approx(rate, abs=0.05)
    assert not messages[messages.time_s >= 1.3].lost.any()
    in_flight = ~messages.lost & (messages.arrival_s >= 2.3)
    assert (
        len(messages) + 12 + 12 * (predictor == "sbp2_16_64") == len(delivered) + messages.lost.sum() + in_flight.sum()
    )
    assert max(mismatches) > 0 or rate == 1
    assert all(ue.serving_beam == sim.gnbs[ue.cell].beams[ue.index] is not None for ue in sim.ues)
    end = result.beams[result.beams.time_s >= 2.1].groupby("ue")
    assert (end.predicted_beam.count() >= 9).all()
    assert (end.served_gap_db.mean() - end.gap_db.mean()).max() < 2  # the gNB's margin is 1 dB


def test_three_lost_reports_and_one_delivered_are_handled_once(real):
    times = []

    class Counting(Strongest):
        def predict(self, seen):
            times.append(seen.time_s)
            return super().predict(seen)

    def lose(sim):
        for rate, seconds in ((1, 0.09), (0, 0.06)):
            yield sim.wait(seconds=seconds)
            sim.set_loss_rate(rate)

    nrsim.run(real.override(ONE_UE), Counting(), script=lose)
    assert times == [0, 0.02, 0.04, 0.06, 0.08, 0.16, 0.18, 0.2, 0.22]


def test_the_uplink_fails_first_when_the_ue_is_short_of_power(real):
    messages = nrsim.run(
        real.override(
            NO_FAULTS
            | {
                "signalling.loss_by_snr": True,
                "ue.tx_power_dbm": -10,
                "warmup_s": 0,
                "channel.los": "never",
                "network.isd_m": 200,
            }
        )
    ).messages
    lost = messages.dropna(subset="ue").groupby("direction").lost.mean()
    assert lost["ul"] > 0.2 > 0.02 > lost["dl"]


@pytest.mark.parametrize("indications", [2, 4])
def test_a_blocked_beam_is_recovered_in_the_time_that_the_timers_imply(real, indications):
    def block(sim):
        yield sim.wait(seconds=0.21)
        sim.place_blocker(0, seconds=1, azimuth_deg=210, width_deg=20, loss_db=60)

    # The scheme never asks for another beam, so only recovery can help.
    changes = {
        "recovery.indications": indications,
        "duration_s": 0.6,
        "recovery.threshold_db": 25,
        "recovery.window_ms": 0,
    }
    scenario = real.override(ONE_UE | changes | {"measurement.period_ms": 1000, "warmup_s": 0})
    sim = nrsim.Simulation(scenario, "exhaustive", script=block)
    after = [change for change in switches(sim) if change[0] > 1680]
    result = sim.run()
    first_request_s = result.messages[result.messages.kind == "access_request"].time_s.iloc[1]
    # Bursts from 0.22 s give the indications, each in its sixth slot. A request waits 5 slots, the response takes 4,
    # and it applies in 2.
    assert first_request_s == pytest.approx(0.220625 + 0.02 * (indications - 1))
    waited, within_burst = divmod(after[0][0] - round(first_request_s * 8000), 160)
    assert (waited <= 8, within_burst) == (True, 11)  # by then it has tried every Rx beam
    assert sim.ues[0].serving_beam == after[-1][1]
    helpless = nrsim.run(scenario.override({"recovery.enabled": False}), "exhaustive", script=block)
    assert (result.summary["beam_failures"] > 0, helpless.summary["beam_failures"]) == (True, 0)
    assert result.summary["throughput_mbps"]["mean"] > helpless.summary["throughput_mbps"]["mean"]


def test_a_ue_that_stands_still_is_not_handed_back_and_forth():
    # A row of UEs across the border between two sites, and another across that between two sectors.
    places = [[216 + step, 125] for step in range(-20, 21, 2)] + [[step, 150] for step in range(-10, 11)]
    changes = {
        "ue.positions_m": places,
        "ue.speed_kmph": 0,
        "duration_s": 10,
        "link.enabled": False,
        "monitoring.enabled": False,
    }
    result = nrsim.run(nrsim.Scenario().override(changes | {"measurement.period_ms": 20}), "bl_8_64")
    assert result.summary["handovers"] == 0


def test_a_ue_that_drives_to_another_site_is_handed_over_once(real):
    route = {
        "network.site_positions_m": [[0, 0], [300, 0]],
        "ue.waypoints_m": [[[60, 40], [260, 40]]],
        "ue.speed_kmph": 120,
    }
    scenario = real.override(route | {"channel.los": "always", "duration_s": 7, "measurement.interference": False})
    result = nrsim.run(scenario, "exhaustive")
    assert result.modes.cell.tolist() == [0, 4]
    moved_s, messages = result.modes.start_s[1], result.messages[result.messages.ue == 0]
    around = messages[
        messages.time_s.between(moved_s - 0.07, moved_s + 0.06) & messages.kind.str.contains("handover|access")
    ]
    assert around.kind.tolist() == ["handover_report", "handover_command", "access_request", "access_response"]
    assert around.time_s.iloc[2] >= moved_s + 0.04 - 1e-9
    assert result.beams[result.beams.time_s > moved_s + 0.3].served_gap_db.mean() < 1.5
    kept = nrsim.run(scenario.override({"handover.enabled": False}), "exhaustive")
    assert result.beams.genie_rsrp_dbm.iloc[-50:].mean() > kept.beams.genie_rsrp_dbm.iloc[-50:].mean() + 5


@settings(max_examples=5)
@given(st.integers(0, 9000), st.integers(0, 20))
def test_a_new_cells_channel_does_not_depend_on_when_the_ue_came(slot, cell):
    scenario = nrsim.Scenario().override({"network.ues_per_sector": 1, "ue.speed_kmph": 30, "channel.soft_los": True})
    tables = []
    for when in (0, slot):
        channel = NetworkChannel(scenario, Streams(0, 0))
        channel.set_serving_cells(when, np.array([3]), np.array([cell]))
        tables.append(channel.gains(np.arange(21), [9100], range(64)))
    assert (tables[0] == tables[1]).all()


def test_reference_signals_take_their_symbols_from_data(real):
    changes = ONE_UE | NO_FAULTS | {"gnb.tx_power_dbm": 80, "link.max_rank": 1, "measurement.rx_beam": "best"}
    free, legacy, learnt = (
        nrsim.run(real.override(changes | {"link.count_rs": counted}), name).summary["throughput_mbps"]["mean"]
        for counted, name in ((False, "exhaustive"), (True, "exhaustive"), (True, "bl_16_64"))
    )
    symbols = 32 * (3 * 14 + 10)  # in 20 ms of DDDSU
    assert free == pytest.approx(symbols * 50 * 624 * 0.84 * 6 * 948 / 1024 / 1e6, rel=0.015)
    assert (legacy / free, learnt / free) == pytest.approx(
        (1 - (64 + 64) / symbols, 1 - (64 + 16) / symbols), abs=0.002
    )


def test_ftp_delivers_what_is_offered_and_a_lone_file_at_the_links_rate(small):
    perfect = small.override(
        ONE_UE | {"gnb.tx_power_dbm": 80, "link.max_rank": 1, "duration_s": 60, "measurement.period_ms": 1000}
    )
    full = nrsim.run(perfect.override({"duration_s": 1}), "exhaustive").summary
    ftp = nrsim.run(
        perfect.override({"traffic.model": "ftp3", "traffic.files_per_s": 10, "link.csi_period_ms": 20}), "exhaustive"
    ).summary
    rate = full["throughput_mbps"]["mean"]
    assert ftp["throughput_mbps"]["mean"] == pytest.approx(40, rel=0.1)
    assert ftp["perceived_mbps"]["mean"] == pytest.approx(rate, rel=0.02)
    assert full["perceived_mbps"] is None


@settings(max_examples=12)
@given(
    st.sampled_from(["exhaustive", "hierarchical", "bl_8_64", "sbp2_16_64"]),
    st.fixed_dictionaries(
        {
            "signalling.loss_rate": st.sampled_from([0, 0.4]),
            "inference.side": st.sampled_from(["ue", "network"]),
            "measurement.period_ms": st.sampled_from([5, 7.125, 40]),
            "link.tdd_pattern": st.sampled_from(["D", "DSUUU", "DDDDDDDSUU"]),
            "signalling.report_delay_slots": st.sampled_from([1, 90]),
            "inference.latency_ms": st.sampled_from([0, 11]),
            "signalling.p3_period_ms": st.sampled_from([0, 10]),
            "inference.second_round_beams": st.sampled_from([0, 3]),
            "signalling.ssb_period_ms": st.sampled_from([5, 20]),
            "traffic.model": st.sampled_from(["full_buffer", "ftp3"]),
        }
    ),
)
def test_any_mix_of_procedures_runs_and_repeats(predictor, changes):
    restless = {
        "network.sites": 1,
        "network.ues_per_sector": 2,
        "ue.speed_kmph": 120,
        "warmup_s": 0.02,
        "duration_s": 0.3,
        "handover.hysteresis_db": 0,
        "handover.time_to_trigger_ms": 0,
        "handover.period_ms": 20,
        "network.isd_m": 150,
        "monitoring.period_ms": 20,
        "monitoring.margin_db": 1,
        "recovery.threshold_db": 25,
    }
    scenario = nrsim.Scenario().override(restless | changes)
    result, sim = nrsim.run(scenario, predictor), nrsim.Simulation(scenario, predictor)
    while not sim.finished:
        sim.step(0.0013)
    assert_same_tables(result, sim.run())
    pd.testing.assert_series_equal(
        result.messages.groupby("ue").bits.sum().reset_index(drop=True),
        result.ues.ul_bits + result.ues.dl_bits,
        check_names=False,
        check_dtype=False,
    )
    assert (result.modes.end_s - result.modes.start_s).sum() == pytest.approx(6 * 0.3)


@pytest.mark.parametrize(
    "changes", [{"handover.enabled": True}, {"recovery.enabled": True, "signalling.tci_delay_slots": 9}]
)
def test_random_access_does_not_override_an_ideal_indication(small, changes):
    assert nrsim.run(small.override({"ue.speed_kmph": 0} | changes), "exhaustive").summary["served_within_1db"] == 1


@pytest.mark.parametrize("tci_delay_slots", [1, 12])
def test_without_losses_the_two_ends_never_stay_on_different_beams(real, tci_delay_slots):
    changes = {
        "signalling.loss_by_snr": False,
        "recovery.threshold_db": 30,
        "recovery.indications": 1,
        "recovery.window_ms": 0,
        "ue.speed_kmph": 60,
    }
    sim = nrsim.Simulation(real.override(changes | {"duration_s": 1, "signalling.tci_delay_slots": tci_delay_slots}))
    sim.step(0.018)
    while not sim.finished:
        assert all(ue.serving_beam == sim.gnbs[ue.cell].beams[ue.index] for ue in sim.ues)
        sim.step()
    assert sim.run().summary["beam_failures"] > 50


def test_two_good_neighbours_do_not_hold_up_a_handover():
    rule, first = nrsim.EventA3(nrsim.Scenario().override({"network.sites": 1})), np.array([0])

    def target(n):
        rsrp_dbm = np.array([[-100, -80 + (-1) ** n, -80.0]])
        return rule.choose_cells(
            nrsim.CellLevels(first, first, rsrp_dbm, first + 9, first + 3, first + 0.24, 0.08 * n, None)
        )

    assert [target(n).item() for n in range(4)] == [0, 0, 0, 2]


def test_a_p3_result_expires_once_every_rx_beam_has_had_a_burst():
    beams, ue = RxBeams(nrsim.Scenario(), Stays(nrsim.Scenario(), np.zeros(210, int))), np.array([0])
    beams.refine(ue, np.array([5]), np.array([7]))
    used = []
    for _ in range(9):
        used.append(beams.for_set_a(ue)[0, [4, 8]].tolist())
        beams.age(ue)
    assert used == [[7, 0]] * 8 + [[0, 0]]


def test_a_lost_report_leaves_a_gap_in_the_history(real):
    shown = {}

    class Recorder(Strongest):
        spec = nrsim.PredictorSpec(64, range(0, 64, 4), history=4)

        def predict(self, seen):
            shown[seen.time_s] = seen
            return super().predict(seen)

    def lose(sim):
        for rate, seconds in ((1, 0.09), (0, 0.02)):
            yield sim.wait(seconds=seconds)
            sim.set_loss_rate(rate)

    nrsim.run(real.override(ONE_UE), Recorder(), script=lose)
    assert shown[0.14].reported[0, :, 0].tolist() == [True, False, True, True]
    assert (shown[0.14].rsrp_dbm[0, 1] == shown[0.08].rsrp_dbm[0, -1]).all()


@pytest.mark.parametrize(
    ("changes", "sweeps"),
    # With a period shorter than a configuration takes, the sweep at time 0 comes before it.
    [({"signalling.config_delay_slots": 2}, 6), ({"measurement.period_ms": 5}, 5)],
)
def test_every_request_is_answered_and_nothing_is_repeated_without_a_loss(real, changes, sweeps):
    scenario = real.override(
        NO_FAULTS | changes | {"monitoring.enabled": True, "monitoring.period_ms": 40, "monitoring.margin_db": 99}
    )
    sim, kinds = nrsim.Simulation(scenario.override({"signalling.max_report_beams": 64})), []
    sim.subscribe(lambda message: kinds.append(message.kind))
    sim.run()
    assert (kinds.count("configuration"), kinds.count("monitoring_report")) == (12, 12 * sweeps)


def test_a_second_round_that_meets_a_handover_is_dropped(real):
    changes = {
        "signalling.request_delay_slots": 240,
        "ue.speed_kmph": 60,
        "duration_s": 0.5,
        "network.ues_per_sector": 10,
    }
    restless = {"handover.hysteresis_db": 0, "handover.time_to_trigger_ms": 0, "link.enabled": False}
    assert nrsim.run(real.override(changes | restless), "hierarchical").summary["handovers"] > 0


def test_access_works_where_the_middle_beam_of_the_best_ssb_has_a_null(tmp_path):
    # The SSB sums the beams at 3.75° to 26.25°. Its middle one, at 18.75°, has its first null on this ray.
    ray = {"aod_deg": 3.75, "zod_deg": 90, "aoa_deg": 180, "zoa_deg": 90, "delay_ns": 50, "phase_deg": 0}
    rays = [ray | {"site": site, "gain_db": -100 - 9 * site} for site in range(2)]
    pd.DataFrame(rays).to_csv(tmp_path / "paths.csv", index=False)
    changes = {"paths.file": tmp_path / "paths.csv", "gnb.beam_zeniths_deg": [90], "ue.bearing_deg": 180}
    changes |= {"network.sectors_per_site": 1, "network.bearings_deg": [0], "duration_s": 0.4}
    result = nrsim.run(nrsim.Scenario().override(changes), "exhaustive")
    assert (result.summary["unserved_share"], result.summary["served_within_1db"]) == (0, 1)
