"""A user's handover rule, slot by slot. `timelines` has the rules that the slots follow from."""

import numpy as np
import pytest
from timelines import Timeline, cells

import nrsim


class Rule:
    """Keeps what it is shown, by slot."""

    def __init__(self, answer):
        self.answer = answer
        self.seen = {}

    def __deepcopy__(self, _):
        return self

    def choose_cells(self, seen):
        self.seen[round(seen.time_s * 8000)] = seen
        return self.answer(seen)


def to_the_weaker_cell(seen):
    return np.full(len(seen.ue), int(seen.time_s >= 0.4))


def test_under_l3_a_rule_is_asked_at_each_input_and_the_usual_signalling_follows(tmp_path):
    rule = Rule(to_the_weaker_cell)
    run = Timeline(cells(tmp_path, 32, {0: [0, -10], 16: [0, -4]}), handover_rule=rule)
    # It is not asked at 3845, when the UE is between cells.
    assert list(rule.seen) == [5, 645, 1285, 1925, 2565, 3205, 4485]
    assert run.sent("handover_report", "handover_command") == [3205, 3610]
    assert run.events("target_cell") == [(4021, "handover", "l3", 1)]

    seen = rule.seen[3205]
    assert (seen.ue.tolist(), seen.cell.tolist(), seen.stay_s.tolist()) == ([0], [0], [3205 / 8000])
    assert (seen.hysteresis_db.tolist(), seen.time_to_trigger_s.tolist()) == ([3], [0.16])
    assert seen.rsrp_dbm[0, 1] - seen.own_dbm[0] == pytest.approx(-4 - 6 * 2 ** (-2 / 6), abs=1e-3)  # two inputs
    assert (rule.seen[4485].cell.tolist(), rule.seen[4485].stay_s.tolist()) == ([1], [(4485 - 3690) / 8000])


def test_under_ltm_a_rule_is_asked_as_each_report_arrives_and_sees_its_coded_levels(tmp_path):
    rule = Rule(to_the_weaker_cell)
    run = Timeline(cells(tmp_path, 24, {0: [0, -10], 16: [0, -4.6]}, {"handover.procedure": "ltm"}), handover_rule=rule)
    assert list(rule.seen) == [*range(650, 3211, 320), 3530]
    assert run.exchange("cell_switch_command") == [("cell_switch_command", 3210, 3211, 24)]
    assert run.events("target_cell") == [(3411, "handover", "ltm", 1)]  # it leaves at 3215 + 24, for 172 slots

    seen = rule.seen[2570]
    assert seen.time_to_trigger_s.tolist() == [0.04]
    assert seen.own_dbm[0] % 1 == 0.5  # the middle of a step of 1 dB
    assert seen.rsrp_dbm[0, 1] - seen.own_dbm[0] == pytest.approx(-5, abs=0.01)  # and of the step from 4 to 6 dB below


@pytest.mark.parametrize("procedure", ["l3", "ltm"])
def test_a_rule_that_stays_takes_the_place_of_a3(tmp_path, procedure):
    scenario = cells(tmp_path, 30, {0: [0, -10], 4: [0, 30]}, {"handover.procedure": procedure})
    assert Timeline(scenario).summary["handovers"] == 1
    assert Timeline(scenario, handover_rule=Rule(lambda seen: seen.cell)).events() == []


@pytest.mark.parametrize("procedure", ["l3", "ltm"])
@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (None, "a whole number for each of 1 UEs"),
        (1, "a whole number for each of 1 UEs"),
        ([1.0], "a whole number for each of 1 UEs"),
        ([True], "a whole number for each of 1 UEs"),
        ([0, 1], "a whole number for each of 1 UEs"),
        ([[0], [0, 1]], "a whole number for each of 1 UEs"),
        ([-1], "a cell is from 0 to 2"),
        ([3], "a cell is from 0 to 2"),
        ([2], "a cell that the UE does not detect"),  # it measures only its strongest neighbour
    ],
)
def test_a_bad_answer_is_refused_with_the_rule_s_name(tmp_path, procedure, answer, message):
    scenario = cells(tmp_path, 6, {0: [0, -10, -20]}, {"handover.procedure": procedure, "handover.neighbours": 1})
    with pytest.raises(nrsim.NrsimError, match=f"Rule.*{message}"):
        nrsim.run(scenario, handover_rule=Rule(lambda _: answer))


@pytest.mark.parametrize(("procedure", "slot"), [("l3", 1285), ("ltm", 970)])
def test_an_own_cell_that_is_not_detected_lies_at_the_limit_of_detection(tmp_path, procedure, slot):
    changes = {"handover.procedure": procedure, "measurement.thermal_noise": True, "signalling.loss_by_snr": False}
    rule = Rule(lambda seen: seen.cell)
    scenario = cells(tmp_path, 10, {0: [0, -20], 6: [-70, -20]}, changes | {"handover.filter_coefficient": 0})
    Timeline(scenario, handover_rule=rule)
    assert rule.seen[slot].own_dbm.item() == pytest.approx(-113.2 - 6, abs=1.5)  # a report has steps of 2 dB
