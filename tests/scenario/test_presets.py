"""Ideal cell selection, and what the presets and deployments bring."""

import numpy as np
import pytest
from helpers import Strongest, assert_same_tables

import nrsim
from nrsim.channel.network import NetworkChannel
from nrsim.streams import Streams


@pytest.fixture(scope="module")
def driving():
    changes = {"network.ues_per_sector": 2, "ue.speed_kmph": 120, "warmup_s": 0, "duration_s": 0.8}
    return nrsim.Scenario.load("paper-sbp").override(changes)


def test_a_ue_is_on_the_cell_that_it_would_pick_if_it_were_dropped_there(driving):
    scenario = driving.override({"link.enabled": False, "duration_s": 0.5})
    beams = nrsim.run(scenario, "exhaustive").beams
    # At 0.48 s, cells are selected on an update of the geometry.
    channel = NetworkChannel(scenario.override({"channel.interference_update_s": 1e-6}), Streams(0, 0))
    channel.downlink(3840)
    strongest = channel._means.table[..., 64:].max(axis=(2, 3)).argmax(axis=1)
    assert beams.query("time_s == 0.48").cell.tolist() == strongest.tolist()
    assert (beams.query("time_s == 0").cell != strongest).mean() > 0.2


def test_the_papers_ues_do_not_drift_out_of_coverage():
    changes = {"network.ues_per_sector": 3, "ue.speed_kmph": 120, "link.enabled": False, "duration_s": 3.84}
    scenario = nrsim.Scenario.load("paper-tbp").override(changes | {"warmup_s": 0})
    selecting, drifting = (
        nrsim.run(scenario.override({"handover.ideal": flag}), "snh_32_32").beams for flag in (True, False)
    )
    start_dbm = selecting.query("time_s < 0.1").genie_rsrp_dbm.median()
    assert selecting.query("time_s > 3").genie_rsrp_dbm.median() > start_dbm - 3
    assert drifting.query("time_s > 3").genie_rsrp_dbm.median() < start_dbm - 6


def test_cells_and_truth_are_the_same_for_every_scheme_and_cost_nothing(driving):
    results = nrsim.compare(driving, ["exhaustive", "hierarchical", "sbp2_16_64", "genie"])
    for each in results:
        assert each.beams[["cell", "genie_rsrp_dbm"]].equals(results[0].beams[["cell", "genie_rsrp_dbm"]])
        assert each.summary["no_prediction_share"] == 0
        assert not each.messages.kind.str.match("handover|access|configuration").any()
    assert results[0].summary["top1"] == 1
    assert results[0].summary["handovers"] > 20
    assert_same_tables(results[2], nrsim.run(driving, "sbp2_16_64"))


def test_cells_do_not_follow_the_measurement_period_and_leave_no_ue_without_a_beam(driving):
    scenario = driving.override({"link.enabled": False, "warmup_s": 0.1})
    often, seldom = nrsim.compare(scenario, ["exhaustive"], vary={"measurement.period_ms": [20, 330]})
    assert often.modes.equals(seldom.modes)
    assert seldom.beams.serving_beam.notna().all()


@pytest.mark.parametrize("side", ["network", "ue"])
def test_it_also_works_under_rel19_and_resets_a_plugin_before_it_next_sees_the_ue(driving, side):
    class Remembering(Strongest):
        def __init__(self):
            self.cells = {}

        def reset(self, ues):
            self.cells = {ue: cell for ue, cell in self.cells.items() if ue not in ues}

        def predict(self, seen):
            assert all(self.cells.setdefault(ue, cell) == cell for ue, cell in zip(seen.ue, seen.cell, strict=True))
            return super().predict(seen)

    changes = {"signalling.profile": "rel19", "handover.enabled": False, "handover.ideal": True, "warmup_s": 0.1}
    changes |= {"inference.side": side, "monitoring.enabled": True, "link.enabled": False}
    summary = nrsim.run(driving.override(changes), Remembering).summary
    assert summary["handovers"] > 20
    assert summary["no_prediction_share"] < 0.1


def test_the_papers_presets_have_its_peak_rate_and_tr38843_keeps_its_own():
    links = {name: nrsim.Scenario.load(name) for name in ("paper-sbp", "paper-tbp", "tr38843")}
    assert {name: (each.link.max_rank, each.link.tdd_pattern, each.ue.in_car) for name, each in links.items()} == {
        "paper-sbp": (1, "DDDSU", False),
        "paper-tbp": (1, "DDDSU", True),
        "tr38843": (2, "D", True),
    }
    rates = nrsim.run(links["paper-sbp"].override({"duration_s": 0.2}), "exhaustive").summary["throughput_mbps"]
    # The 5th percentile needs the ten whole drops of `nrsim paper`.
    assert [rates["p50"], rates["p95"]] == pytest.approx([15.6, 32.0], rel=0.2)


def test_each_deployment_has_its_own_power_and_clipping_is_stated():
    powers = [nrsim.Scenario().override({"channel.model": name}).gnb.tx_power_dbm for name in ("UMa", "UMi", "InH")]
    assert powers == [40, 35, 24]
    changes = {"channel.model": "InH", "network.ues_per_sector": 1, "link.enabled": False, "duration_s": 0.2}
    office = nrsim.Scenario().override(changes | {"monitoring.enabled": False})
    usual, loud = nrsim.compare(office, ["sbp2_16_64"], vary={"gnb.tx_power_dbm": [24, 40]})
    assert usual.summary["clipped_share"] < 0.02 < 0.2 < loud.summary["clipped_share"]
    assert any("clipped" in note for note in loud.summary["notes"])
    legacy = nrsim.run(loud.scenario, "exhaustive")
    assert legacy.summary["clipped_share"] == pytest.approx(np.mean(legacy.beams.genie_rsrp_dbm > -44), abs=0.1)


def test_a_script_sees_the_truth_of_a_ues_new_cell_at_once(driving):
    scenario = driving.override({"link.enabled": False, "measurement.period_ms": 500})
    sim = nrsim.Simulation(scenario, "exhaustive")
    sim.step(0.079)
    cells, before_dbm = [ue.cell for ue in sim.ues], sim.true_rsrp_dbm
    sim.step(0.002)
    moved = np.array([ue.cell for ue in sim.ues]) != cells
    assert ((sim.true_rsrp_dbm != before_dbm).any(axis=1) == moved).all()
    assert moved.any()
