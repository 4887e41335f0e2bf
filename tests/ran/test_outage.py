"""Beams with no power are not detected, and missing data never scores as beam 0."""

import numpy as np
import pytest
from helpers import DETECTING, SET_B, Strongest

import nrsim
from nrsim.channel.network import NetworkChannel
from nrsim.lifecycle.kpi import Forecast, check
from nrsim.simulation.world import World

DARK = range(5, 9)  # occasions


def silence(monkeypatch, scenario, where):
    """`where(occasion, ue, resource)` is true for what has no power."""
    real = World.received_mw

    def received_mw(self, slot, ues, resources, wanted=None):
        silent = where(slot // scenario.period_slots, ues[:, None, None], np.array(resources))
        return np.where(silent, 0, real(self, slot, ues, resources))

    def mean_mw(self, slot, samples, ues):
        return received_mw(self, slot, ues, range(scenario.gnb.set_a))

    monkeypatch.setattr(World, "received_mw", received_mw)
    # The beams in use are then judged occasion by occasion, as on a trace.
    monkeypatch.setattr(World, "mean_mw", mean_mw)
    monkeypatch.setattr(NetworkChannel, "span_end", lambda _, slot, __: (slot // 160 + 1) * 160)


class Recording(Strongest):
    def __init__(self):
        self.seen, self.taught = [], []

    def __deepcopy__(self, _):
        return self

    def predict(self, seen):
        self.seen.append(seen)
        return super().predict(seen)

    def update(self, seen, measured_dbm):
        self.taught.append(measured_dbm)


@pytest.fixture(scope="module")
def busy(small):
    changes = {"monitoring.enabled": True, "monitoring.period_ms": 20, "monitoring.threshold": 0, "warmup_s": 0}
    return small.override(changes | {"link.enabled": False, "duration_s": 0.3, "output.full_beams": True})


@pytest.mark.parametrize("side", ["network", "ue"])
@pytest.mark.parametrize("profile", ["ideal", "rel19"])
def test_a_plugin_sees_only_what_was_detected(busy, monkeypatch, profile, side):
    scenario, plugin = busy.override({"signalling.profile": profile, "inference.side": side} | DETECTING), Recording()
    silence(monkeypatch, scenario, lambda at, ue, beam: (at in DARK) & ((ue < 3) | (beam == SET_B[1])))
    result = nrsim.run(scenario, plugin)
    dark = [seen for seen in plugin.seen if scenario.occasion_at(seen.time_s) in DARK]
    assert len(dark) >= len(DARK)
    for seen in dark:
        assert seen.ue.min() >= 3
        assert (seen.rsrp_dbm[:, 0, 1] == -156).all()
        assert (seen.reported[:, 0] == (np.arange(16) != 1)).all()
    assert np.nanmin(np.vstack(plugin.taught)) > -200

    beams = result.beams
    out = (beams.ue < 3) & (beams.time_s / 0.02).round().isin(DARK)
    unknown = ["genie_beam", "genie_rsrp_dbm", "genie_rank", "gap_db", "served_gap_db", "served_within_1db"]
    assert beams[out][[*unknown, "predicted_beam", "serving_beam"]].isna().all(axis=None)
    assert np.isnan(np.stack(beams[out].rsrp_dbm)).all()
    assert beams[~out].genie_beam.notna().all()
    assert result.ues.outages.tolist() == [4] * 3 + [0] * 9
    assert result.summary["outages"] == 12
    assert (result.ues.unserved_share[:3] >= 4 / 15).all()
    for name in ("gap_db", "served_gap_db", "served_within_1db"):
        assert result.summary[name] == pytest.approx(beams[name].mean())
    np.testing.assert_allclose(result.ues.genie_rsrp_dbm, beams.groupby("ue").genie_rsrp_dbm.mean())
    reports = result.messages[result.messages.kind.str.fullmatch("(measurement|prediction|monitoring|ssb)_report")]
    assert not ((reports.ue < 3) & reports.time_s.between(0.1, 0.179)).any()


@pytest.mark.parametrize("profile", ["ideal", "rel19"])
@pytest.mark.parametrize("predictor", ["hierarchical", "adaptive", "exhaustive"])
def test_every_procedure_outlasts_an_outage(busy, monkeypatch, profile, predictor):
    more = {
        "signalling.p3_period_ms": 20 * (profile == "rel19"),
        "signalling.collection_period_ms": 40,
        "duration_s": 0.6,
    }
    scenario = busy.override({"signalling.profile": profile} | more)
    silence(monkeypatch, scenario, lambda at, ue, _: (ue == 0) | (ue < 4) & (at in DARK) | (ue == 4) & (at < 3))
    result = nrsim.run(scenario, predictor)
    assert result.ues.outages.tolist()[:6] == [30, 4, 4, 4, 3, 0]
    assert result.ues.samples[0] == 0
    assert result.beams.query("time_s > 0.5").groupby("ue").serving_beam.count()[1:5].all()


def test_a_predicted_beam_with_no_power_is_a_miss_of_30_db(busy, monkeypatch):
    class Stubborn(Strongest):
        def predict(self, seen):
            return nrsim.Prediction(np.tile(np.arange(64) == 7, (len(seen.ue), 1, 1)))

    scenario = busy.override({"monitoring.enabled": False})
    silence(monkeypatch, scenario, lambda at, _, beam: (beam == 7) & (at > 0))
    beams = nrsim.run(scenario, Stubborn()).beams.query("time_s > 0")
    assert (beams[["gap_db", "served_gap_db", "served_within_1db"]] == [30, 30, 0]).all(axis=None)
    assert check(busy.monitoring, Forecast([1]), np.array([-70, -np.inf]), None).kpi(busy.monitoring) == 0
    assert np.isnan(check(busy.monitoring, Forecast([1]), np.full(2, -np.inf), None).gap_db)


def test_the_end_of_a_pass_is_no_outage_and_dilutes_no_figure(small, monkeypatch):
    scenario, present = small.override({"link.enabled": False}), np.array([0, 4, 7] + [99] * 9)
    with monkeypatch.context() as patch:
        silence(patch, scenario, lambda *_: False)
        whole = nrsim.run(scenario, Strongest())
    monkeypatch.setattr(NetworkChannel, "occasions_present", present)
    silence(monkeypatch, scenario, lambda at, ue, _: at >= present[ue])
    result = nrsim.run(scenario, Strongest())
    kept = whole.beams[(whole.beams.time_s / 0.02).round() < present[whole.beams.ue]]
    assert result.beams.equals(kept.reset_index(drop=True))
    assert result.ues.occasions.tolist() == [0, 2, 5] + [10] * 9
    assert result.summary["outages"] == 0
    for name in ("mor_ue", "measurements_per_ue_s", "ul_bits_per_ue_s"):
        assert result.summary[name] == pytest.approx(whole.summary[name])
