"""L1/L2-triggered mobility, slot by slot. `timelines` has the rules that the slots follow from.

L1 reports are sent at the end of every second burst, in slots 320 n + 5. After a step at burst 20, those that arrive at
3210 and 3530 span the 40 ms that the decision takes.
"""

import pytest
from timelines import Timeline, cells

LTM = {"handover.procedure": "ltm"}
NEAR, FAR, BETTER = [0, -4], [0, -10], [0, 8]
PREPARING_KINDS = ("candidate_report", "candidate_configuration")
EARLY_KINDS = ("candidate_activation", "pdcch_order", "early_preamble")
SWITCH_KINDS = ("cell_switch_command", "cell_switch_complete", "access_request", "access_response")


@pytest.fixture(scope="module")
def synchronised(tmp_path_factory):
    return Timeline(cells(tmp_path_factory.mktemp("paths"), 30, {0: NEAR, 20: BETTER}, LTM))


def test_a_detected_cell_is_configured_once_and_then_reported_every_40_ms(synchronised):
    assert synchronised.exchange(*PREPARING_KINDS) == [
        ("candidate_report", 5, 10, 64),
        ("candidate_configuration", 410, 490, 256),  # 50 ms of preparation, and RRC's 10 ms
    ]
    # Two cells of 16 SSB beams: 2 x 5 + 7 + 4 bits.
    reports = [("ltm_report", slot, slot + 5, 21) for slot in range(645, 3526, 320)]
    assert synchronised.exchange("ltm_report", end=3559) == reports


def test_the_first_report_of_a_near_candidate_brings_an_activation_and_a_pdcch_order(synchronised):
    assert synchronised.exchange(*EARLY_KINDS, end=3559) == [
        ("candidate_activation", 650, 651, 24),
        ("pdcch_order", 650, 654, 20),
        ("early_preamble", 654, 660, 4),  # U slot 659
    ]
    assert synchronised.of(*EARLY_KINDS, end=3559).cell.tolist() == [0, 0, 1]


def test_a_switch_to_a_synchronised_candidate_takes_20_ms_and_no_random_access(synchronised):
    assert synchronised.exchange(*SWITCH_KINDS, start=20) == [
        ("cell_switch_command", 3530, 3531, 24),  # acknowledged at 3535, so the UE leaves at 3559
        ("cell_switch_complete", 3559 + 160, 3725, 4 + 16),  # U slot 3724
        ("access_response", 3725, 3729, 1),
    ]
    assert synchronised.at_ue[-3:] == [(16, 0, 10), (3559, 1, None), (3731, 1, 10)]
    assert synchronised.events("cell", "target_cell", "interruption_ms") == [(3731, "handover", "ltm", 0, 1, 172 / 8)]


def test_after_a_switch_the_former_cell_is_a_candidate_without_a_configuration(synchronised):
    assert synchronised.sent(*PREPARING_KINDS, start=3559) == []
    assert synchronised.exchange("ltm_report", start=3559)[0] == ("ltm_report", 3845, 3850, 21)


@pytest.mark.parametrize(
    ("before", "changes"),
    [(NEAR, {"ltm.early_sync": False}), (FAR, {"ltm.early_sync": False}), (FAR, {"ltm.time_to_trigger_ms": 0})],
)
def test_a_switch_without_early_synchronisation_takes_40_ms_and_random_access(tmp_path, before, changes):
    burst = 22 if "ltm.time_to_trigger_ms" in changes else 20  # either way, the report of 3530 decides
    run = Timeline(cells(tmp_path, 26, {0: before, burst: BETTER}, LTM | changes))
    assert run.exchange(*EARLY_KINDS, *SWITCH_KINDS, start=20) == [
        ("cell_switch_command", 3530, 3531, 48),
        ("access_request", 3559 + 320, 3885, 4),
        ("access_response", 3885, 3889, 1),
    ]
    assert run.events("interruption_ms") == [(3891, "handover", "ltm", 332 / 8)]


def test_a_candidate_that_jumps_ahead_is_synchronised_within_the_time_to_trigger(tmp_path):
    run = Timeline(cells(tmp_path, 26, {0: FAR, 20: BETTER}, LTM))
    # The state can be used from the SSB of 3360 and 2 ms, and the timing advance is back at 3220 + 16.
    assert run.sent(*EARLY_KINDS) == [3210, 3210, 3214]
    assert run.events() == [(3731, "handover", "ltm")]


@pytest.mark.parametrize("lost", [3211, 3214], ids=["acknowledgement of the activation", "preamble"])
def test_a_switch_needs_both_the_state_and_the_timing_advance(tmp_path, lost):
    run = Timeline(cells(tmp_path, 26, {0: FAR, 20: BETTER}, LTM), lost=[lost])
    assert run.of("cell_switch_command").bits.tolist() == [48]
    assert run.events() == [(3891, "handover", "ltm")]


def test_a_candidate_s_second_beam_joins_its_first_and_the_ue_arrives_on_it(tmp_path):
    def beam_of(burst, cell):
        return 6 if cell == 1 and burst >= 10 else 10

    run = Timeline(cells(tmp_path, 26, {0: NEAR, 20: BETTER}, LTM, beam_of))
    activations = run.of("candidate_activation", end=3559)
    assert (activations.slot.tolist(), activations.bits.tolist()) == ([650, 1610], [24, 32])
    assert run.at_ue[-1] == (3731, 1, 6)


def test_a_timing_advance_is_renewed_160_ms_before_it_runs_out(tmp_path):
    run = Timeline(cells(tmp_path, 70, {0: NEAR}, LTM))
    # It comes at 660 + 16 and holds for 10240 slots. The first report from 9636 on arrives at 9930.
    assert run.sent("pdcch_order") == [650, 9930]


def test_a_lead_in_one_report_alone_is_no_reason_to_switch(tmp_path):
    run = Timeline(cells(tmp_path, 34, {0: NEAR, 20: BETTER, 22: NEAR, 26: BETTER}, LTM))
    assert run.sent("cell_switch_command") == [28 * 160 + 10]


def test_a_lost_switch_command_is_repeated_4_ms_after_its_acknowledgement_was_due(tmp_path):
    run = Timeline(cells(tmp_path, 26, {0: NEAR, 20: BETTER}, LTM), lost=[3530])
    assert run.sent("cell_switch_command") == [3530, 3535 + 32]
    assert run.events() == [(3731 + 40, "handover", "ltm")]  # it is acknowledged at 3575


def test_a_ue_reports_its_cells_again_if_their_configuration_is_lost(tmp_path):
    run = Timeline(cells(tmp_path, 12, {0: NEAR}, LTM), lost=[410])
    assert run.sent(*PREPARING_KINDS) == [5, 410, 645, 1050]
    assert run.sent("ltm_report")[0] == 1285


@pytest.mark.parametrize(
    ("sites", "report_cells", "bits"),
    [(3, 4, 3 * 6 + 7 + 8), (4, 4, 4 * 6 + 7 + 12), (4, 2, 2 * 6 + 7 + 4)],  # 48 or 64 SSB beams take 6 bits
)
def test_the_sizes_follow_the_number_of_candidates(tmp_path, sites, report_cells, bits):
    run = Timeline(cells(tmp_path, 6, {0: [0, -10, -12, -14][:sites]}, LTM | {"ltm.report_cells": report_cells}))
    assert run.of("candidate_configuration").bits.tolist() == [256 * (sites - 1)]
    assert run.of("ltm_report").bits.tolist() == [bits]


def test_a_ue_that_has_no_thresholds_reports_no_cell(tmp_path):
    run = Timeline(cells(tmp_path, 10, {0: NEAR}, LTM | {"signalling.loss_rate": 1}), lost=range(800))
    assert run.sent("candidate_report") == [1285]  # its access is answered after burst 5
