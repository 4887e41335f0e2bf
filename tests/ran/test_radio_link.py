"""Beam failure, link failure and re-establishment, slot by slot. `timelines` has the rules that the slots follow from.

The beam in use has an SINR of 33 dB until burst 20. One such sample keeps a linear mean of ten above every threshold,
so the first window that is too weak is that of bursts 20 to 29. It ends in slot 29 x 160 + 5 = 4645.
"""

import pytest
from timelines import EVERY_BEAM, FIRST_DBM, Timeline, cells, one_cell

import nrsim

# An event that never holds, so that no report moves the UE to another beam.
NO_REPORTS = {"signalling.reports": "event", "event_reports.event": 1, "event_reports.level_dbm": -156}
NO_BEAM_FAILURE = NO_REPORTS | {"recovery.threshold_db": -30}
DARK = {EVERY_BEAM: -138, 2: -135}  # -22 dB at best, at which every message is lost
ACCESS_KINDS = ("access_request", "reestablishment_request", "access_response")


def test_a_ue_gets_its_first_beam_by_random_access_after_the_first_burst(tmp_path):
    run = Timeline(one_cell(tmp_path, 3))
    assert run.exchange(*ACCESS_KINDS) == [("access_request", 5, 10, 4), ("access_response", 10, 14, 1)]
    assert run.at_ue == [(0, 0, None), (16, 0, 2)]
    assert run.events() == []


def test_three_weak_windows_are_a_beam_failure_and_the_ue_asks_for_its_best_ssb_beam(tmp_path):
    run = Timeline(one_cell(tmp_path, 85, {20: {2: -135}}, NO_REPORTS))
    # Bursts 29, 30 and 31. T310 has started at 29, and the new beam stops it before 4645 + 8000.
    assert run.events() == [(4965, "beam_failure", "sinr")]
    # It forgets what it knew of its only Rx beam, so it needs burst 32.
    assert run.exchange(*ACCESS_KINDS, start=20) == [
        ("access_request", 5125, 5130, 4),
        ("access_response", 5130, 5134, 1),
    ]
    assert run.at_ue[-1] == (5136, 0, 22)
    assert run.at_gnb[0][-1] == (5136, 22)
    assert (run.summary["beam_failures"], run.summary["radio_link_failures"]) == (1, 0)


@pytest.mark.parametrize(("level_dbm", "failures"), [(-117, []), (-117.5, [4965])])
def test_a_beam_fails_below_minus_4_db(tmp_path, level_dbm, failures):
    run = Timeline(one_cell(tmp_path, 36, {20: {2: level_dbm}}, NO_REPORTS))
    assert run.link_events.slot.tolist() == failures


def test_a_window_starts_when_the_ue_has_a_beam(tmp_path):
    # It has one from slot 16, so its first window is of bursts 1 to 10, and its third ends with burst 12.
    run = Timeline(one_cell(tmp_path, 14, {1: {2: -135}}, NO_REPORTS))
    assert run.events() == [(1925, "beam_failure", "sinr")]


@pytest.mark.parametrize(("third", "failures"), [(25, [25 * 160 + 5]), (26, [])])
def test_four_bursts_without_an_indication_clear_the_count(tmp_path, third, failures):
    steps = {20: {2: -135}, 22: {2: -80}, third: {2: -135}, third + 1: {2: -80}}
    run = Timeline(one_cell(tmp_path, 30, steps, NO_REPORTS | {"recovery.window_ms": 20}))
    assert run.link_events.slot.tolist() == failures


def test_a_ue_with_one_rx_beam_measures_it_afresh_after_a_request_in_vain(tmp_path):
    run = Timeline(one_cell(tmp_path, 38, {20: {2: -135}}, NO_REPORTS), lost=range(5000, 5500))
    assert run.sent("access_request", start=20) == [160 * burst + 5 for burst in (32, 34, 36)]
    assert run.at_ue[-1] == (5765 + 11, 0, 22)


@pytest.fixture(scope="module")
def blackout(tmp_path_factory):
    """No beam is of any use from burst 20 until burst 70, of 80."""
    return Timeline(one_cell(tmp_path_factory.mktemp("trace"), 80, {20: DARK, 70: FIRST_DBM}, NO_REPORTS))


def test_ten_unanswered_requests_fail_the_link(blackout):
    # No beam is a candidate, so it asks only 200 ms after the beam failure of burst 31.
    assert blackout.sent("access_request", start=20) == [160 * burst + 5 for burst in range(41, 51)]
    assert blackout.events("cell", "target_cell", "handover_failure") == [
        (4965, "beam_failure", "sinr", 0, None, False),
        (8165, "radio_link_failure", "random_access", 0, None, False),  # at burst 51, in place of an eleventh
        (10165, "out_of_coverage", "no_cell", 0, None, False),  # 250 ms later
        (11216, "reestablishment", "random_access", 0, 0, False),  # burst 70 ends at 11205
    ]
    assert blackout.at_ue[-2:] == [(8165, 0, None), (11216, 0, 2)]


def test_a_ue_sends_nothing_from_the_failure_until_it_finds_a_cell(blackout):
    messages = blackout.of(start=8165)
    first = messages[messages.direction == "ul"].iloc[0]
    assert (first.kind, first.slot, first.bits) == ("reestablishment_request", 11205, 4 + 48)


def test_the_summary_counts_a_blackout(blackout):
    summary = blackout.summary
    counts = ("beam_failures", "radio_link_failures", "handovers", "handover_failures")
    assert [summary[name] for name in counts] == [1, 1, 0, 0]
    assert summary["out_of_coverage_share"] == pytest.approx((11216 - 10165) / (80 * 160))
    assert summary["interruption_ms"] is None  # a re-establishment is no handover
    assert blackout.link_events.interruption_ms.iloc[-1] == (11216 - 8165) / 8


@pytest.mark.parametrize(("n310", "failure"), [(1, 4645 + 8000), (3, 4645 + 320 + 8000)])
def test_the_link_fails_when_t310_runs_out_and_is_reestablished_in_the_same_cell(tmp_path, n310, failure):
    run = Timeline(one_cell(tmp_path, 96, {20: DARK, 85: FIRST_DBM}, NO_BEAM_FAILURE | {"radio_link.n310": n310}))
    asked = failure + 2000
    assert run.exchange(*ACCESS_KINDS, start=20) == [
        ("reestablishment_request", asked, asked + 5, 52),
        ("access_response", asked + 5, asked + 9, 1),
    ]
    assert run.events("cell", "target_cell", "interruption_ms") == [
        (failure, "radio_link_failure", "t310", 0, None, None),
        (asked + 11, "reestablishment", "t310", 0, 0, 2011 / 8),
    ]
    assert run.summary["out_of_coverage_share"] == 0


@pytest.mark.parametrize(
    ("steps", "n311", "failures"),
    [
        ({20: {2: -121}}, 1, []),  # -7.8 dB is not out of sync
        ({20: {2: -121.5}}, 1, [12645]),
        ({20: DARK, 78: {2: -80}}, 1, []),  # the last burst before slot 12645
        ({20: DARK, 78: {2: -80}}, 3, [12645]),
        ({20: DARK, 76: {2: -80}}, 3, []),
        ({20: DARK, 40: {2: -119.5}}, 1, [12645]),  # -6.3 dB is neither out of sync nor in
        ({20: DARK, 74: {2: -119}}, 1, []),  # -5.8 dB needs all five bursts of its window, 74 to 78
        ({20: DARK, 76: {2: -119}}, 1, [12645]),
    ],
)
def test_t310_starts_below_qout_and_is_stopped_by_n311_bursts_above_qin(tmp_path, steps, n311, failures):
    run = Timeline(one_cell(tmp_path, 82, steps, NO_BEAM_FAILURE | {"radio_link.n311": n311}))
    assert run.link_events.slot.tolist() == failures


@pytest.mark.parametrize("hysteresis_db", [3, 30])
def test_a_link_that_fails_beside_a_better_cell_is_a_handover_failure_at_any_hysteresis(tmp_path, hysteresis_db):
    # Its own cell falls to an SNR of -23 dB, so no report gets through. The other is then 29 dB better.
    changes = NO_BEAM_FAILURE | {"handover.hysteresis_db": hysteresis_db}
    run = Timeline(cells(tmp_path, 94, {0: [0, -36], 20: [-65, -36]}, changes))
    assert run.events("cell", "target_cell", "handover_failure") == [
        (12645, "radio_link_failure", "t310", 0, None, True),
        (14656, "reestablishment", "t310", 0, 1, False),
    ]
    assert run.at_ue[-1] == (14656, 1, 10)
    assert run.sweeps(0)[-1] == 91 * 160  # the old cell hears of the request over the backhaul, at 14650 + 16
    assert (run.summary["handovers"], run.summary["handover_failures"]) == (0, 1)
    assert run.summary["handover_failure_rate"] == 1


def test_a_link_that_fails_with_no_better_cell_is_no_handover_failure(tmp_path):
    summary = Timeline(cells(tmp_path, 94, {0: [0, -36], 20: [-65, -70]}, NO_BEAM_FAILURE)).summary
    assert (summary["radio_link_failures"], summary["handover_failures"]) == (1, 0)


def test_time_in_which_interference_drowns_the_beam_is_unserved_before_any_failure_is_declared(tmp_path):
    changes = {"measurement.interference": True, "recovery.enabled": False, "handover.enabled": False}
    scenario = cells(tmp_path, 96, {0: [0, -20], 24: [0, 25]}, changes | {"warmup_s": 0.48, "duration_s": 0.48})
    assert nrsim.run(scenario).summary["unserved_share"] == 1
    assert nrsim.run(scenario.override({"measurement.interference": False})).summary["unserved_share"] == 0


def test_a_gnb_repeats_a_tci_command_eight_times_and_goes_on_when_it_hears_from_the_ue(tmp_path):
    scenario = one_cell(tmp_path, 22, {10: {40: -75}}, {"signalling.reports": "event"})
    run = Timeline(scenario, lost=range(1785, 3000))
    # The first answer is due at 1790, and a repeat follows 32 slots later. Each of those is due to be answered in 8.
    repeats = [1822 + 40 * repeat for repeat in range(8)]
    # The UE indicates at every second occasion. The first to get through is of occasion 19, at 3040 + 15.
    assert run.sent("tci_activation", start=800) == [1785, *repeats, 3055]
    assert not (run.of(start=repeats[-1] + 1, end=3055).direction == "dl").any()
    assert run.at_ue[-1] == (3200 + 27, 0, 40)


def test_a_gnb_repeats_a_configuration_eight_times_and_goes_on_when_it_hears_from_the_ue(tmp_path):
    run = Timeline(one_cell(tmp_path, 30, changes={"signalling.loss_rate": 1}), lost=range(3000))
    # Its first access gives up at 200 ms. It asks again 250 ms later, at 3600, which is in time for occasion 24.
    assert run.sent("reestablishment_request") == [3600]
    # The first configuration is sent before slot 0. Each repeat is RRC's 80 slots ahead of an occasion.
    assert run.sent("configuration") == [160 * occasion - 80 for occasion in (*range(1, 9), 24)]
    assert run.sent("measurement_report")[0] == 24 * 160 + 11


def test_a_ue_that_gets_its_first_beam_in_another_cell_has_a_row_for_that(tmp_path):
    steps = {0: [-70, -75], 30: [-70, 0], 40: [10, 0]}
    run = Timeline(cells(tmp_path, 54, steps, {"handover.filter_coefficient": 0}))
    assert run.events("cell", "target_cell", "stay_s") == [
        (1600 + 2000, "out_of_coverage", "no_cell", 0, None, None),  # T304, and 250 ms
        (4805 + 11, "reestablishment", "t304", 0, 1, None),
        # It reports after burst 48, and leaves 490 slots from that burst's start.
        (8170 + 331, "handover", "l3", 1, 0, (8170 - 4816) / 8000),
    ]
