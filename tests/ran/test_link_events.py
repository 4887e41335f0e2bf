"""Whatever is lost on the way, a UE ends up in one cell, and `link_events` tells how it got there."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from timelines import Timeline, cells

import nrsim

QUICK = {
    "handover.filter_coefficient": 0,
    "handover.time_to_trigger_ms": 0,
    "radio_link.t310_ms": 100,
    "radio_link.t304_ms": 50,
    "radio_link.reestablishment_ms": 50,
}
LEVELS = st.lists(st.sampled_from([10, 0, -10, -70]), min_size=3, max_size=3)


@settings(max_examples=10)
@given(
    procedure=st.sampled_from(["l3", "ltm"]),
    reports=st.sampled_from(["periodic", "event"]),
    loss_rate=st.sampled_from([0.3, 0.6, 0.9, 0]),
    levels=st.lists(LEVELS, min_size=4, max_size=4),
    seed=st.integers(0, 99),
)
def test_once_all_is_quiet_the_ue_is_in_the_best_cell_and_its_events_lead_there(
    tmp_path_factory, procedure, reports, loss_rate, levels, seed
):
    steps = {0: [0, -10, -10], **dict(zip((4, 20, 28, 48), levels, strict=True)), 64: [-10, -10, 0]}
    changes = QUICK | {"handover.procedure": procedure, "signalling.reports": reports}
    scenario = cells(tmp_path_factory.mktemp("paths"), 100, steps, changes)
    run = Timeline(scenario, lost=range(160, 64 * 160), loss_rate=loss_rate, seed=seed)
    assert run.at_ue[-1][1:] == (2, 10)
    assert run.at_gnb[2][-1][1] == 10
    assert [99 * 160 in run.sweeps(cell) for cell in range(3)] == [False, False, True]

    cell, has_failed = 0, False
    for _, event, _, source, target in run.events("cell", "target_cell"):
        assert source == cell
        assert has_failed == (event in ("out_of_coverage", "reestablishment"))
        has_failed = event in ("radio_link_failure", "handover_failure", "out_of_coverage")
        cell = target if event in ("handover", "reestablishment") else cell
    assert (cell, has_failed) == (2, False)

    events, summary = run.link_events, run.summary
    handovers = events[events.event == "handover"]
    failures = events.handover_failure.sum()
    attempts = failures + (~handovers.handover_failure).sum()
    assert (summary["handovers"], summary["ping_pongs"]) == (len(handovers), events.ping_pong.sum())
    assert summary["handover_failures"] == failures
    assert summary["handover_failure_rate"] == (pytest.approx(failures / attempts) if attempts else None)
    assert summary["radio_link_failures"] == (events.event == "radio_link_failure").sum()
    assert summary["beam_failures"] == (events.event == "beam_failure").sum()
    mean_ms = handovers.interruption_ms.mean()
    assert summary["interruption_ms"] == (None if pd.isna(mean_ms) else pytest.approx(mean_ms))


def test_ideal_selection_has_no_handover_failures_and_ends_a_link_failure_in_the_new_cell():
    def block(sim):
        yield sim.wait(seconds=0.1)
        for ue in range(12):
            sim.place_blocker(ue, seconds=0.9, width_deg=360, loss_db=60)

    changes = {"handover.enabled": False, "handover.ideal": True, "ue.speed_kmph": 120, "network.ues": 12}
    result = nrsim.run(nrsim.Scenario().override(changes | {"link.enabled": False, "duration_s": 1.2}), script=block)
    events = result.link_events
    assert result.summary["radio_link_failures"] > 3
    assert result.summary["handover_failures"] == 0
    assert events[events.event == "reestablishment"].interruption_ms.notna().all()
