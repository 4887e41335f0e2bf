"""UE-initiated beam reports, slot by slot. `timelines` has the rules that the slots follow from."""

import numpy as np
import pytest
from timelines import Timeline, one_cell

import nrsim

EVENT_KINDS = ("event_indicator", "event_report_request", "event_report")
SWITCH_KINDS = ("tci_activation", "tci_indication", "acknowledgement")
SETTLED = 800  # the slot by which the UE's first report has been dealt with
# From occasion 10, the beam in use is below -100 dBm, and beam 40 is far above it and above every active state.
STEP = {10: {2: -104, 40: -78}}
BETTER, WORSE = {40: -75}, {40: -110}


def timeline(folder, steps, changes=(), predictor=None, lost=(), **settings):
    own = {f"event_reports.{name}": value for name, value in settings.items()}
    scenario = one_cell(folder, 22, steps, {"signalling.reports": "event"} | own | dict(changes))
    return Timeline(scenario, predictor, lost)


def triggered(run):
    """The occasions at which the UE sent an indicator."""
    return [slot // 160 for slot in run.sent("event_indicator", start=SETTLED)]


class MiddleBeams:
    """A model that measures 16 beams, and predicts that they are as measured and that the others are far weaker."""

    spec = nrsim.PredictorSpec(set_a=64, set_b=range(2, 64, 4))

    def predict(self, seen):
        rsrp_dbm = np.full((len(seen.ue), 1, 64), -130.0)
        rsrp_dbm[:, 0, 2::4] = seen.rsrp_dbm[:, -1]
        return nrsim.Prediction(scores=rsrp_dbm, rsrp_dbm=rsrp_dbm)


@pytest.mark.parametrize("event", [1, 2, 7])
def test_in_mode_a_a_dci_lies_between_the_indicator_and_the_report(tmp_path, event):
    run = timeline(tmp_path, STEP, event=event, mode="A")
    assert run.exchange(*EVENT_KINDS, *SWITCH_KINDS, start=SETTLED) == [
        ("event_indicator", 1771, 1775, 1),  # the second occasion is 11, whose sweep ends at 1760 + 11
        ("event_report_request", 1775, 1779, 6),
        ("event_report", 1779, 1785, 47),  # U slot 1784. 4 x 6 + 7 + 3 x 4, and 4 for the beam in use
        ("tci_activation", 1785, 1786, 64),  # 3 octets, and beams 2, 20, 21, 22 and 40
        ("acknowledgement", 1786, 1790, 1),
        ("tci_indication", 1936, 1937, 3),  # 1790 + 3 ms, the SSB at 1920, and 2 ms
        ("acknowledgement", 1937, 1945, 1),  # U slot 1944
    ]
    assert run.at_ue[-2:] == [(16, 0, 2), (1947, 0, 40)]
    assert run.at_gnb[0][-2:] == [(16, 2), (1947, 40)]


@pytest.mark.parametrize("event", [1, 2, 7])
def test_in_mode_b_the_report_takes_the_next_uplink_slot_unasked(tmp_path, event):
    run = timeline(tmp_path, STEP, event=event, mode="B")
    messages = run.exchange(*EVENT_KINDS, *SWITCH_KINDS, start=SETTLED)
    assert [(kind, arrival, bits) for kind, _, arrival, bits in messages] == [
        ("event_indicator", 1775, 1),  # U slot 1774
        ("event_report", 1780, 47),  # the first from 1774 + 2 on is 1779
        ("tci_activation", 1781, 64),
        ("acknowledgement", 1785, 1),
        ("tci_indication", 1937, 3),  # the same SSB as in mode A
        ("acknowledgement", 1945, 1),
    ]
    assert run.at_ue[-1] == (1947, 0, 40)
    assert run.at_gnb[0][-1] == (1947, 40)


@pytest.mark.parametrize(("delay", "uplink_slot"), [(1, 1779), (5, 1779), (6, 1784), (37, 1814)])
def test_a_granted_report_lies_at_least_its_delay_after_the_indicator_of_slot_1774(tmp_path, delay, uplink_slot):
    run = timeline(tmp_path, STEP, mode="B", grant_delay_slots=delay)
    assert run.of("event_report", start=SETTLED).arrival.tolist() == [uplink_slot + 1]


@pytest.mark.parametrize(
    ("event", "levels", "occasions"),
    [
        (1, {2: -100, 40: -70}, []),  # however good another is
        (1, {2: -100.5}, [10]),
        (2, {40: -78.5}, []),  # the beam in use has -80 dBm
        (2, {40: -78}, [10]),
        (2, {20: -78}, [10]),
        (7, {40: -78.5}, []),
        (7, {40: -78}, [10]),
        (7, {20: -70}, []),  # the first report has made 20, 21 and 22 active
    ],
)
def test_an_event_holds_from_its_threshold_on(tmp_path, event, levels, occasions):
    back = {2: -80, 20: -90, 40: -110}
    assert triggered(timeline(tmp_path, {10: levels, 11: back}, event=event, count=1))[:1] == occasions


@pytest.mark.parametrize(("rank", "occasions"), [(2, []), (3, [11])])
def test_event_7_activates_a_beam_that_beats_the_qth_state_and_does_not_serve_it(tmp_path, rank, occasions):
    # The active states have -80, -90, -92 and -94 dBm. -89 is 1 dB above the second, and 3 dB above the third.
    run = timeline(tmp_path, {10: {40: -89}}, event=7, active_rank=rank)
    assert triggered(run) == occasions
    assert run.sent("tci_activation", start=SETTLED) == [160 * occasion + 25 for occasion in occasions]
    assert run.at_ue[-1] == (16, 0, 2)


@pytest.mark.parametrize("mode", ["A", "B"])
@pytest.mark.parametrize("event", [1, 2, 7])
def test_while_no_event_holds_a_ue_sends_only_its_ssb_reports(tmp_path, event, mode):
    run = timeline(tmp_path, {}, event=event, mode=mode)
    # Every eighth burst: 4 x 4 + 7 + 3 x 4 bits.
    assert run.exchange(start=SETTLED) == [("ssb_report", 1285, 1290, 35), ("ssb_report", 2565, 2570, 35)]


@pytest.mark.parametrize(
    ("holds_at", "settings", "occasions"),
    [
        ([10], {"count": 1}, [10]),
        ([10], {}, []),
        ([10, 13], {}, [13]),  # a count of 2 has a window of 80 ms
        ([10, 14], {}, []),  # which has just run out
        ([10, 12, 13], {"count": 3, "window_ms": 80}, [13]),
        ([10, 12, 15, 16], {"count": 3, "window_ms": 80}, []),  # 12 does not prolong it, and 15 opens another
        ([10, 12, 15, 16, 18], {"count": 3, "window_ms": 80}, [18]),
        ([10, 12, 15], {"count": 3, "window_ms": 160}, [15]),
    ],
)
def test_a_report_needs_its_count_within_the_window(tmp_path, holds_at, settings, occasions):
    steps = {occasion: BETTER if occasion in holds_at else WORSE for occasion in range(10, 20)}
    assert triggered(timeline(tmp_path, steps, **settings))[:1] == occasions


def test_each_beam_has_a_count_of_its_own(tmp_path):
    steps = {10: BETTER, 11: WORSE | {50: -75}, 12: BETTER | {50: -110}}
    assert triggered(timeline(tmp_path, steps)) == [12]


def test_the_counts_start_again_with_another_beam_in_use(tmp_path):
    # Beam 50 counts once against beam 2, at occasion 12. Beam 40 is in use from slot 1947, so 13 counts as the first.
    assert triggered(timeline(tmp_path, {10: BETTER, 12: {50: -70}})) == [11, 14]


def test_the_counts_start_again_after_a_report(tmp_path):
    # The best beam stays in use, and stays below the level.
    run = timeline(tmp_path, {10: {2: -86}}, event=1, level_dbm=-85, count=3)
    assert triggered(run) == [12, 15, 18, 21]


@pytest.mark.parametrize(("mode", "arrivals"), [("A", [2105]), ("B", [1780, 2100])])
def test_a_lost_indicator_costs_a_whole_count(tmp_path, mode, arrivals):
    run = timeline(tmp_path, STEP, lost=[1771], mode=mode)
    assert triggered(run) == [11, 13]
    # In mode B the first report is sent and arrives, but the gNB does not decode it.
    reports = run.of("event_report", start=SETTLED)
    assert reports.arrival.tolist() == arrivals
    assert not reports.lost.any()
    assert run.sent("tci_activation", start=SETTLED) == arrivals[-1:]
    assert run.at_ue[-2:] == [(16, 0, 2), (1947 + 320, 0, 40)]


@pytest.mark.parametrize(("beams", "bits"), [(1, 6 + 7 + 4), (2, 12 + 7 + 4 + 4), (3, 18 + 7 + 8 + 4)])
def test_a_report_has_its_beams_and_four_bits_for_the_one_in_use(tmp_path, beams, bits):
    assert timeline(tmp_path, STEP, beams=beams).of("event_report", start=SETTLED).bits.tolist() == [bits]


@pytest.mark.parametrize(("least_ms", "sent", "arrival"), [(0.5, 1770, 1775), (0, 1766, 1770)])
def test_a_model_at_the_ue_takes_half_a_millisecond_before_its_indicator(tmp_path, least_ms, sent, arrival):
    # 64 + 16 symbols = 52 + 2 x 14 end in slot 6 of occasion 11.
    changes = {"inference.side": "ue", "inference.least_at_ue_ms": least_ms}
    run = timeline(tmp_path, {10: {22: -70}}, changes, MiddleBeams())
    assert run.exchange(*EVENT_KINDS, start=SETTLED) == [
        ("event_indicator", sent, arrival, 1),
        ("event_report_request", arrival, arrival + 4, 6),
        ("event_report", arrival + 4, arrival + 10, 24),  # four beams of 6 bits
    ]
    assert run.at_ue[-1] == (1947, 0, 22)


@pytest.mark.parametrize(("level_dbm", "occasions"), [(-79.5, []), (-79, [11])])
def test_a_model_at_the_ue_gains_1_db_of_the_margin_from_its_ranking(tmp_path, level_dbm, occasions):
    # The beam in use has -80 dBm and the second place, so it counts as -81.
    assert triggered(timeline(tmp_path, {10: {22: level_dbm}}, {"inference.side": "ue"}, MiddleBeams())) == occasions


def test_a_model_at_the_network_keeps_its_periodic_reports(tmp_path):
    run = timeline(tmp_path, {10: {22: -70}}, predictor=MiddleBeams())
    assert run.sent(*EVENT_KINDS) == []
    # Two sets of eight, of 3 + 7 + 7 x 4 bits.
    assert run.exchange("measurement_report", start=1600, end=1760) == [("measurement_report", 1606, 1610, 38)] * 2


def test_a_periodic_report_waits_for_the_end_of_a_sweep_of_64_beams(tmp_path):
    run = Timeline(one_cell(tmp_path, 12, changes={"signalling.ssb_period_ms": 40}))
    assert run.exchange("measurement_report", start=1600) == [
        ("measurement_report", 1611, 1615, 43),  # after the SSB
        ("measurement_report", 1765, 1770, 43),  # without one, 64 symbols = 52 + 12 end in slot 5
    ]


@pytest.mark.parametrize(("switching", "states"), [({}, 4), ({"switching.memory_ms": 0, "switching.margin_db": 0}, 2)])
def test_after_event_7_a_gnb_with_a_memory_fills_its_free_states_from_that_report(tmp_path, switching, states):
    # A UE that has no beam yet reports at once: beams 2, 20, 21 and 22, which arrive in slot 25.
    run = timeline(tmp_path, {}, switching, event=7)
    assert run.exchange("tci_activation") == [("tci_activation", 25, 26, 8 * (3 + states))]


def test_event_7_is_refused_without_active_tci_states():
    with pytest.raises(nrsim.NrsimError, match="active TCI states"):
        nrsim.Scenario.load("paper-sbp").override({"signalling.reports": "event", "event_reports.event": 7})
