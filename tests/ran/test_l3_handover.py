"""L3 handover and its KPIs, slot by slot. `timelines` has the rules that the slots follow from.

The L3 filter has an input at the end of every fourth burst, in slots 640 n + 5.
"""

import pytest
from timelines import Timeline, cells

HANDOVER_KINDS = ("handover_report", "handover_command", "access_request", "access_response")
FIRST, SECOND = [0, -10], [0, 10]
STEP = {0: FIRST, 20: SECOND}
# The UE then reports at 3205, is commanded at 3610, leaves at 3690, asks at 4010, and has a beam at 4021.
AT_ONCE = {"handover.filter_coefficient": 0, "handover.time_to_trigger_ms": 0}


def test_a_step_in_level_passes_the_filter_the_time_to_trigger_preparation_and_execution(tmp_path):
    run = Timeline(cells(tmp_path, 76, STEP))
    # After n inputs the neighbour leads by 10 - 20 x 2^(-n/6) dB: 2.93 after 9, and 3.70 after 10. The first is
    # input 5, so A3 holds from input 14, and has held for 160 ms at input 16.
    assert run.exchange(*HANDOVER_KINDS, start=20) == [
        ("handover_report", 10245, 10250, 64),
        ("handover_command", 10650, 10730, 256),  # 50 ms of preparation, and RRC's 10 ms
        ("access_request", 11050, 11055, 4),  # 40 ms later
        ("access_response", 11055, 11059, 1),
    ]
    assert run.exchange("acknowledgement", start=10650, end=11050) == [("acknowledgement", 10730, 10735, 1)]
    assert run.at_ue[-3:] == [(16, 0, 10), (10730, 1, None), (11061, 1, 10)]
    assert run.at_gnb[1][-1] == (11061, 10)
    # The old cell hears at 11055 + 16 that the UE has come, so it still sweeps at occasion 69.
    assert (run.sweeps(0)[-1], run.sweeps(1)[0]) == (69 * 160, 70 * 160)
    assert run.events("cell", "target_cell", "stay_s", "interruption_ms", "handover_failure", "ping_pong") == [
        (11061, "handover", "l3", 0, 1, 10730 / 8000, 331 / 8, False, False)
    ]
    kpis = ("handovers", "interruption_ms", "handover_failure_rate", "ping_pong_rate")
    assert [run.summary[name] for name in kpis] == [1, 331 / 8, 0, 0]


def test_a_new_cell_is_reported_only_after_a_measurement_period(tmp_path):
    # It is first detected at input 5, so it has had six inputs at input 10.
    changes = AT_ONCE | {"measurement.thermal_noise": True}
    assert Timeline(cells(tmp_path, 48, {0: [0, -90], 20: SECOND}, changes)).sent("handover_report") == [6405]


@pytest.mark.parametrize(
    ("coefficient", "inputs"),
    # It needs (1 - 2^(-k/4))^(n/6) < 7/20, so n > 3.4 for k = 1, 5.1 for k = 2, and 11.5 for k = 5.
    [(0, 1), (1, 4), (2, 6), (5, 12)],
)
def test_the_filter_coefficient_weighs_a_measurement_period_of_six_inputs(tmp_path, coefficient, inputs):
    run = Timeline(cells(tmp_path, 70, STEP, AT_ONCE | {"handover.filter_coefficient": coefficient}))
    assert run.sent("handover_report") == [640 * (4 + inputs) + 5]


@pytest.mark.parametrize(
    ("steps", "reports"),
    [
        ({20: [0, 2.9]}, []),
        ({20: [0, 3.1]}, [28]),
        ({20: SECOND, 28: FIRST}, []),  # two inputs span only 80 ms
        ({20: SECOND, 24: FIRST, 28: SECOND}, [36]),  # the time starts again
        ({20: SECOND, 21: FIRST, 24: SECOND}, [28]),  # a dip between inputs is not seen
    ],
)
def test_a3_must_hold_at_every_input_for_the_time_to_trigger(tmp_path, steps, reports):
    run = Timeline(cells(tmp_path, 42, {0: FIRST} | steps, {"handover.filter_coefficient": 0}))
    assert run.sent("handover_report") == [160 * burst + 5 for burst in reports]


def test_a_lost_report_is_sent_again_at_the_next_input(tmp_path):
    run = Timeline(cells(tmp_path, 32, STEP, AT_ONCE), lost=[3205])
    assert run.sent("handover_report") == [3205, 3845]
    assert run.events() == [(4021 + 640, "handover", "l3")]


def test_a_slow_backhaul_prolongs_the_preparation_and_a_second_report_does_not(tmp_path):
    run = Timeline(cells(tmp_path, 32, STEP, AT_ONCE | {"handover.backhaul_ms": 45}))
    assert run.sent("handover_report") == [3205, 3845]
    assert run.sent("handover_command") == [3210 + 2 * 360]


def test_a_lost_command_is_repeated_4_ms_after_its_acknowledgement_was_due(tmp_path):
    run = Timeline(cells(tmp_path, 30, STEP, AT_ONCE), lost=[3610])
    assert run.sent("handover_command") == [3610, 3695 + 32]
    # The UE leaves at 3807 and asks at 4127, which takes U slot 4134.
    assert run.events("interruption_ms") == [(4135 + 6, "handover", "l3", (4141 - 3807) / 8)]


def test_a_target_that_does_not_answer_within_t304_is_a_handover_failure(tmp_path):
    run = Timeline(cells(tmp_path, 50, STEP, AT_ONCE), lost=range(4010, 6000))
    assert run.sent("access_request", start=20) == [4010, *(160 * burst + 5 for burst in range(26, 36))]
    assert run.events("cell", "target_cell", "handover_failure", "interruption_ms") == [
        (4010 + 1600, "handover_failure", "t304", 0, 1, True, None),
        (5610 + 2000 + 11, "reestablishment", "t304", 0, 1, False, (7621 - 3690) / 8),  # since its last beam
    ]
    kpis = ("handovers", "handover_failures", "handover_failure_rate", "radio_link_failures")
    assert [run.summary[name] for name in kpis] == [0, 1, 1, 0]


@pytest.mark.parametrize(("back", "is_ping_pong"), [(72, True), (76, False)])
def test_a_return_within_a_second_is_a_ping_pong(tmp_path, back, is_ping_pong):
    run = Timeline(cells(tmp_path, 84, STEP | {back: FIRST}, AT_ONCE))
    leaves = 160 * back + 490  # 7989 or 8629 slots after it came
    assert run.events("cell", "target_cell", "stay_s", "ping_pong") == [
        (4021, "handover", "l3", 0, 1, 3690 / 8000, False),
        (leaves + 331, "handover", "l3", 1, 0, (leaves - 4021) / 8000, is_ping_pong),
    ]
    assert (run.summary["ping_pongs"], run.summary["ping_pong_rate"]) == (is_ping_pong, is_ping_pong / 2)


def test_a_short_stay_on_the_way_to_a_third_cell_is_no_ping_pong(tmp_path):
    run = Timeline(cells(tmp_path, 48, {0: [0, -10, -10], 20: [0, 10, -10], 40: [0, 10, 20]}, AT_ONCE))
    assert run.events("cell", "target_cell", "ping_pong") == [
        (4021, "handover", "l3", 0, 1, False),
        (4021 + 3200, "handover", "l3", 1, 2, False),
    ]


@pytest.mark.parametrize(("inputs", "is_late"), [(1, False), (2, True)])
def test_a_command_that_comes_while_t310_runs_is_obeyed_and_counts_as_a_failure(tmp_path, inputs, is_late):
    # T310 starts with the tenth weak burst, at 4645. The command comes at 3690 + 640 for each input of waiting.
    changes = {
        "handover.time_to_trigger_ms": 80 * inputs,
        "signalling.loss_by_snr": False,
        "recovery.threshold_db": -30,
    }
    run = Timeline(cells(tmp_path, 36, {0: FIRST, 20: [-65, -10]}, AT_ONCE | changes))
    assert run.events("handover_failure") == [(4021 + 640 * inputs, "handover", "l3", is_late)]
    kpis = ("handovers", "handover_failures", "handover_failure_rate")
    assert [run.summary[name] for name in kpis] == [1, is_late, is_late]


@pytest.mark.parametrize(("warmup_s", "handovers"), [(0.5, [4021]), (0.52, [])])
def test_a_handover_counts_if_it_ends_after_the_warm_up(tmp_path, warmup_s, handovers):
    run = Timeline(cells(tmp_path, 32, STEP, AT_ONCE | {"warmup_s": warmup_s}))
    assert run.link_events.slot.tolist() == handovers
    assert run.summary["handovers"] == len(handovers)
