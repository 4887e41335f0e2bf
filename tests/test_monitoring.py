import dataclasses

import numpy as np
import pytest
from helpers import Strongest, WideThenNarrow, WrongUntil

import nrsim


@pytest.fixture(scope="module")
def monitored(small):
    return small.override({"monitoring.enabled": True, "warmup_s": 0.2, "duration_s": 0.8})


@pytest.mark.parametrize("side", ["network", "ue"])
def test_a_wrong_predictor_is_dropped_and_throughput_recovers(monitored, side):
    scenario = monitored.override({"inference.side": side})
    legacy, dropped = (nrsim.run(scenario, predictor).summary for predictor in ("exhaustive", WrongUntil()))
    kept = nrsim.run(scenario.override({"monitoring.enabled": False}), WrongUntil()).summary
    assert (dropped["fallback_share"], dropped["top1"], dropped["served_within_1db"]) == (
        1,
        0,
        legacy["served_within_1db"],
    )
    assert dropped["throughput_mbps"]["mean"] == pytest.approx(legacy["throughput_mbps"]["mean"], rel=0.05)
    assert kept["throughput_mbps"]["mean"] < 0.6 * legacy["throughput_mbps"]["mean"]


def test_fallback_and_return_take_the_time_that_the_settings_imply(monitored):
    still = monitored.override({"warmup_s": 0, "ue.speed_kmph": 0})
    modes = nrsim.run(still, WrongUntil(0.3)).modes
    # Misses at 0, 40 and 80 ms; hits at 400, 440 and 480 ms. A decision holds from the next occasion.
    expected = [["WrongUntil", 0, 0.1], ["exhaustive", 0.1, 0.5], ["WrongUntil", 0.5, 0.8]]
    assert modes[["scheme", "start_s", "end_s"]].to_numpy().tolist() == expected * 12


def test_monitoring_costs_what_its_sweeps_add(monitored):
    lenient = monitored.override({"monitoring.margin_db": 100})
    summary = nrsim.run(lenient, Strongest()).summary
    assert summary["mor_ue"] == pytest.approx(1 - (19 * 16 + 64) / (20 * 64))
    assert summary["ul_bits_per_ue_s"] == pytest.approx(50 * 71 + 2.5 * 265)
    assert (summary["mor"], summary["fallback_share"]) == (0.75, 0)


def test_monitoring_does_not_change_what_the_predictor_says(monitored):
    on, off = (nrsim.run(monitored.override({"monitoring.enabled": flag}), Strongest()) for flag in (True, False))
    assert on.summary["fallback_share"] > 0
    assert on.beams.predicted_beam.equals(off.beams.predicted_beam)


@pytest.mark.parametrize("predictor", [Strongest(), WideThenNarrow()])
def test_a_users_controller_decides(monitored, predictor):
    class OddUesOffForAWhile:
        def decide(self, kpis):
            return nrsim.Decision(np.where((kpis.ue % 2 == 1) & (kpis.time_s < 0.3), kpis.fallback, kpis.predictor))

    ues = nrsim.run(monitored, predictor, controller=OddUesOffForAWhile()).ues
    assert ues.fallback_share.tolist() == pytest.approx([0, 0.22 / 0.8] * 6)


def test_plugins_are_handed_nothing_but_copies_of_what_was_measured(monitored):
    handed = []

    class Spy:
        def measure(self, occasion):
            handed.append(occasion)
            return nrsim.Sweep([1, 2])

        def choose(self, seen):
            handed.append(seen)
            return nrsim.Choice(np.zeros((len(seen.ue), 64)))

        def decide(self, kpis):
            handed.append(kpis)
            return nrsim.Decision(kpis.scheme)

    nrsim.run(monitored, Spy(), controller=Spy())
    assert {type(item).__name__ for item in handed} == {"Occasion", "Observation", "Kpis"}
    for item in handed:
        for value in (getattr(item, field.name) for field in dataclasses.fields(item)):
            if isinstance(value, np.ndarray):
                assert value.base is None
                assert value.shape[1:] in ((), (1, 2))
            else:
                assert isinstance(value, int | float | str | nrsim.Scenario | np.random.Generator)


@pytest.mark.parametrize("side", ["network", "ue"])
def test_a_predictor_whose_beams_break_the_link_is_dropped_too(monitored, side):
    weak = {"signalling.profile": "rel19", "inference.side": side, "gnb.tx_power_dbm": 30, "channel.los": "never"}
    scenario = monitored.override(weak | {"network.isd_m": 300, "warmup_s": 1.2, "duration_s": 0.4})
    legacy, dropped = (nrsim.run(scenario, predictor).summary for predictor in ("exhaustive", WrongUntil()))
    assert dropped["fallback_share"] > 0.9
    assert dropped["throughput_mbps"]["mean"] == pytest.approx(legacy["throughput_mbps"]["mean"], rel=0.08)
