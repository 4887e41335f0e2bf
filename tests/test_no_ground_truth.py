"""Neither a monitor nor a controller can see the ground truth."""

import gc
from types import FunctionType, ModuleType

import numpy as np
import pytest
from nrsim.ran.monitoring import Monitor
from nrsim.ran.self_monitoring import SelfMonitor

import nrsim
from nrsim.ran.performance_monitoring import Judging
from nrsim.ran.receiver.measurement import Receivers
from nrsim.simulation.links import Links


@pytest.fixture(scope="module")
def noisy(small):
    """Here what is measured differs from the truth."""
    changes = {"signalling.profile": "rel19", "monitoring.enabled": True, "monitoring.period_ms": 40, "duration_s": 0.4}
    return small.override(changes | {"link.enabled": False, "inference.side": "ue", "inference.report_rsrp": True})


class Witness:
    def __init__(self):
        self.handed = []

    def __deepcopy__(self, _):
        return self

    def decide(self, kpis):
        self.handed.append(kpis)
        return nrsim.Decision(kpis.scheme)


def kpis_follow_from_the_messages(scenario):
    """Whether an eavesdropper on the air could have worked out every gap that the controller was given."""
    witness, heard = Witness(), {}
    sim = nrsim.Simulation(scenario, "spatial_16_64", controller=witness)
    sim.subscribe(lambda message: heard.setdefault((message.kind, message.ue, message.occasion), message))
    sim.run()
    given, overheard = [], []
    for kpis in witness.handed:
        for ue, gap_db, error_db in zip(kpis.ue, kpis.gap_db[:, 0], kpis.rsrp_error_db[:, 0], strict=True):
            if np.isfinite(gap_db):
                swept, said = (
                    heard[f"{kind}_report", ue, int(kpis.time_s / 0.02)] for kind in ("monitoring", "prediction")
                )
                own_dbm = swept.readings.rsrp_dbm[said.answer.beams[0]]
                assert said.answer.working is None
                given.append((gap_db, error_db))
                overheard.append(
                    (np.nanmax(swept.readings.rsrp_dbm) - own_dbm, abs(said.answer.rsrp_dbm[0, 0] - own_dbm))
                )
    assert len(given) > 80
    return np.allclose(given, overheard, atol=1e-4)


def test_the_networks_kpis_follow_from_the_messages_alone(noisy):
    assert kpis_follow_from_the_messages(noisy)


def test_a_monitor_that_peeks_would_fail_that(noisy, monkeypatch):
    honest = Monitor._keep

    def peeking(self, ue, occasion, _, stand_ins):
        honest(self, ue, occasion, self._context.physics.truth_dbm[ue], stand_ins)

    monkeypatch.setattr(Monitor, "_keep", peeking)
    assert not kpis_follow_from_the_messages(noisy)


WAYS = [("network", "rsrp"), ("ue", "rsrp"), ("ue", "rs-pai"), ("ue", "event")]


def judged_sweeps_were_measured(scenario, monkeypatch):
    """Whether each came from a receiver: as it was measured where the UE judges, and else as it was reported."""
    measure, sample, made, judged = Receivers.measure, Judging.sample, set(), []

    def measuring(self, requests):
        answers = measure(self, requests)
        for own_dbm, readings in (each.monitored for each in answers if each.monitored):
            made.add((readings.rsrp_dbm[:64] if scenario.monitoring.report == "rsrp" else own_dbm).tobytes())
        return answers

    monkeypatch.setattr(Receivers, "measure", measuring)
    monkeypatch.setattr(Judging, "sample", lambda *given: judged.append(given[4].tobytes()) or sample(*given))
    nrsim.run(scenario, "spatial_16_64")
    assert len(judged) > 80
    return made.issuperset(judged)


@pytest.mark.parametrize("peeks", [False, True])
@pytest.mark.parametrize(("side", "report"), WAYS)
def test_only_what_a_receiver_measured_is_judged(noisy, monkeypatch, side, report, peeks):
    def truth_dbm(monitor, ue):
        return 10 * np.log10(monitor._context.physics.received_mw(np.array([ue]), range(64))[0].max(axis=0))

    if peeks:
        keep, judge = Monitor._keep, SelfMonitor.judge
        monkeypatch.setattr(Monitor, "_keep", lambda m, ue, at, _, more: keep(m, ue, at, truth_dbm(m, ue), more))
        monkeypatch.setattr(SelfMonitor, "judge", lambda m, ask, held, _: judge(m, ask, held, truth_dbm(m, m._ue)))
    scenario = noisy.override({"inference.side": side, "monitoring.report": report})
    assert judged_sweeps_were_measured(scenario, monkeypatch) != peeks


@pytest.mark.parametrize(("side", "report"), WAYS)
def test_false_truth_changes_no_check_and_no_decision(noisy, monkeypatch, side, report):
    scenario, checks = noisy.override({"inference.side": side, "monitoring.report": report}), []
    decide, observe = Judging.decide, Links.observe
    monkeypatch.setattr(Judging, "decide", lambda self, *given: checks.append(repr(given)) or decide(self, *given))
    first = nrsim.run(scenario, "spatial_8_64")

    def lying(self, occasion):
        observe(self, occasion)
        self.truth_dbm = self.truth_dbm[:, ::-1].copy()

    monkeypatch.setattr(Links, "observe", lying)
    count, second = len(checks), nrsim.run(scenario, "spatial_8_64")
    assert not first.beams.genie_beam.equals(second.beams.genie_beam)
    assert checks[:count] == checks[count:] != []
    assert first.modes.equals(second.modes)


def test_no_plugin_is_told_of_coming_events(noisy):
    class Spy(Witness):
        def measure(self, occasion):
            self.handed.append(occasion)
            return nrsim.Sweep([1, 2])

        def choose(self, seen):
            return nrsim.Choice(np.zeros((len(seen.ue), 64)))

    spy = Spy()
    nrsim.run(noisy.override({"events": [{"at_s": 0.3, "gnb": {"columns": 16}}]}), spy, controller=spy)
    assert {(type(each).__name__, each.scenario.events) for each in spy.handed} == {("Occasion", ()), ("Kpis", ())}


def test_nothing_that_a_plugin_is_handed_leads_to_the_simulation(noisy):
    class Spy(Witness):
        def measure(self, occasion):
            self.handed.append(occasion)
            return nrsim.Sweep([1, 2])

        def choose(self, seen):
            self.handed.append(seen)
            return nrsim.Choice(np.zeros((len(seen.ue), 64)))

        def update(self, seen, measured_dbm):
            self.handed += [seen, measured_dbm]

    spy = Spy()
    nrsim.run(noisy, spy, controller=spy)
    reached, waiting = {}, list(spy.handed)
    while waiting:
        item = waiting.pop()
        if id(item) not in reached and not isinstance(item, type | ModuleType | FunctionType):
            reached[id(item)] = item
            waiting += [item.base] if isinstance(item, np.ndarray) else gc.get_referents(item)
    ours = {type(item) for item in reached.values() if type(item).__module__.startswith(("nrsim", "simpy"))}
    names = {kind.__name__ for kind in ours if not kind.__module__.startswith("nrsim.scenario")}
    assert names == {"Occasion", "Observation", "Kpis"}
    assert not any(callable(item) for item in reached.values())
