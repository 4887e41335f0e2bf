"""The bound."""

import numpy as np
import pytest
from helpers import assert_same_tables

import nrsim
from nrsim.schemes.genie import Genie


@pytest.mark.parametrize("speed_kmph", [3, 60])
def test_it_has_the_best_beams_for_no_csi_rs_and_no_scheme_beats_it(speed_kmph):
    scenario = nrsim.Scenario().override({"network.sites": 1, "duration_s": 0.8, "ue.speed_kmph": speed_kmph})
    genie, *others = nrsim.compare(scenario, ["genie", "exhaustive", "hierarchical", "spatial_16_64"])
    summary = genie.summary
    assert (summary["top1"], summary["served_within_1db"], summary["served_gap_db"]) == (1, 1, 0)
    assert (summary["mor_ue"], summary["mor_cell"], summary["fallback_share"]) == (1, 1, 0)
    assert {"ssb", "csi_rs", "tci_indication", "measurement_report"} & set(genie.messages.kind) == {"ssb"}
    for other in others:
        assert np.log(genie.ues.throughput_mbps / other.ues.throughput_mbps).mean() > 0.02


def test_for_motionless_ues_it_equals_an_ideal_sweep_that_costs_nothing(small):
    genie, swept = nrsim.compare(
        small.override({"ue.speed_kmph": 0, "warmup_s": 0.4, "network.sectors_per_site": 1}), ["genie", "exhaustive"]
    )
    assert genie.beams.serving_beam.equals(swept.beams.serving_beam)
    assert genie.ues.throughput_mbps.mean() == pytest.approx(swept.ues.throughput_mbps.mean(), rel=0.02)


def test_it_leaves_ues_without_ml_to_their_own_scheme(small):
    scenario = small.override({"ue.legacy_share": 0.5, "monitoring.fallback": "bl_8_64"})
    ues = nrsim.run(scenario, "genie").ues
    assert (ues.served_gap_db[~ues.legacy] == 0).all()
    assert ues.served_gap_db[ues.legacy].mean() > 1


def test_it_is_the_same_on_a_worker_and_beside_other_runs(small):
    moving = small.override({"signalling.profile": "rel19", "ue.speed_kmph": 60})
    alone = nrsim.run(moving, "genie", drops=2)
    assert_same_tables(alone, nrsim.compare(moving, ["exhaustive", "genie"], drops=2, workers=2)[1])


def test_no_plugin_gains_the_truth_by_its_name_or_its_class(small):
    class Pretender(Genie):
        pass

    summary = nrsim.run(small, Pretender()).summary
    assert (summary["predictor"], summary["top1"], summary["unserved_share"]) == ("genie", 0, 1)


def test_the_entities_are_not_told_its_beams(small):
    sim = nrsim.Simulation(small, "genie")
    sim.step(0.1)
    assert {ue.serving_beam for ue in sim.ues} == {None}


@pytest.mark.parametrize(
    "attempt",
    [
        lambda scenario: nrsim.run(scenario.override({"monitoring.fallback": "genie"})),
        lambda scenario: nrsim.run(scenario.override({"monitoring.ladder": ["genie"]})),
        lambda scenario: nrsim.run(scenario.override({"events": [{"at_s": 0.1, "predictor": "genie"}]})),
        lambda scenario: nrsim.Simulation(scenario).swap_model("genie"),
        lambda scenario: nrsim.BeamManagementEnv(scenario, ["genie"]),
        lambda scenario: nrsim.check("genie", scenario),
    ],
)
def test_it_cannot_stand_in_for_a_scheme(small, attempt):
    with pytest.raises(nrsim.NrsimError, match="genie is a bound"):
        attempt(small)
