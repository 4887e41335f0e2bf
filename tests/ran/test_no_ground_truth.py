"""No monitor, controller or procedure can see the ground truth."""

import gc
from types import FunctionType, ModuleType

import numpy as np
import pytest

import nrsim
from nrsim.ran.performance_monitoring import PerformanceMonitoring
from nrsim.ran.procedures.monitoring import Monitoring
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
                own_dbm = swept.readings.rsrp_dbm[said.decision.beams[0]]
                assert said.decision.source is None
                given.append((gap_db, error_db))
                overheard.append(
                    (np.nanmax(swept.readings.rsrp_dbm) - own_dbm, abs(said.decision.rsrp_dbm[0, 0] - own_dbm))
                )
    assert len(given) > 80
    return np.allclose(given, overheard, atol=1e-4)


def test_the_networks_kpis_follow_from_the_messages_alone(noisy):
    assert kpis_follow_from_the_messages(noisy)


def test_a_monitor_that_peeks_would_fail_that(noisy, monkeypatch):
    honest = Monitoring._keep_sweep

    def peeking(self, gnb, ue, occasion, _, stand_ins):
        honest(self, gnb, ue, occasion, gnb._physics.truth_dbm[ue], stand_ins)

    monkeypatch.setattr(Monitoring, "_keep_sweep", peeking)
    assert not kpis_follow_from_the_messages(noisy)


WAYS = [("network", "rsrp"), ("ue", "rsrp"), ("ue", "rs-pai"), ("ue", "event")]


def judged_sweeps_were_measured(scenario, monkeypatch):
    """Whether each came from a receiver: as it was measured where the UE judges, and else as it was reported."""
    measure, sample, made, judged = Receivers.measure, PerformanceMonitoring.sample, set(), []

    def measuring(self, requests):
        answers = measure(self, requests)
        for own_dbm, readings in (each.monitored for each in answers if each.monitored):
            if scenario.monitoring.report != "rsrp":
                made.add(own_dbm.tobytes())
            elif readings is not None:
                made.add(readings.rsrp_dbm[:64].tobytes())
        return answers

    monkeypatch.setattr(Receivers, "measure", measuring)
    monkeypatch.setattr(
        PerformanceMonitoring, "sample", lambda *given: judged.append(given[3].tobytes()) or sample(*given)
    )
    nrsim.run(scenario, "spatial_16_64")
    assert len(judged) > 80
    return made.issuperset(judged)


@pytest.mark.parametrize("peeks", [False, True])
@pytest.mark.parametrize(("side", "report"), WAYS)
def test_only_what_a_receiver_measured_is_judged(noisy, monkeypatch, side, report, peeks):
    keep, judge = Monitoring._keep_sweep, Monitoring.judge_own_models

    def truth_dbm(host, ue):
        return 10 * np.log10(host._physics.received_mw(np.array([ue]), range(64))[0].max(axis=0))

    def keep_truth(self, gnb, ue, occasion, _, stand_ins):
        keep(self, gnb, ue, occasion, truth_dbm(gnb, ue), stand_ins)

    def judge_by_truth(self, ue, request, configuration, measured):
        judge(self, ue, request, configuration, measured._replace(monitored=(truth_dbm(ue, ue.index), None)))

    if peeks:
        monkeypatch.setattr(Monitoring, "_keep_sweep", keep_truth)
        monkeypatch.setattr(Monitoring, "judge_own_models", judge_by_truth)
    scenario = noisy.override({"inference.side": side, "monitoring.report": report})
    assert judged_sweeps_were_measured(scenario, monkeypatch) != peeks


@pytest.mark.parametrize(("side", "report"), WAYS)
def test_false_truth_changes_no_check_and_no_decision(noisy, monkeypatch, side, report):
    scenario, checks = noisy.override({"inference.side": side, "monitoring.report": report}), []
    decide, observe = PerformanceMonitoring._decide, Links.observe
    monkeypatch.setattr(
        PerformanceMonitoring, "_decide", lambda self, *given: checks.append(repr(given)) or decide(self, *given)
    )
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


def reached_from(handed):
    reached, waiting = {}, list(handed)
    while waiting:
        item = waiting.pop()
        if id(item) not in reached and not isinstance(item, type | ModuleType | FunctionType):
            reached[id(item)] = item
            waiting += [item.base] if isinstance(item, np.ndarray) else gc.get_referents(item)
    return list(reached.values())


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
    reached = reached_from(spy.handed)
    ours = {type(item) for item in reached if type(item).__module__.startswith(("nrsim", "simpy"))}
    names = {kind.__name__ for kind in ours if not kind.__module__.startswith("nrsim.scenario")}
    assert names == {"Occasion", "Observation", "Kpis"}
    assert not any(callable(item) for item in reached)


class Prying:
    """A procedure that asks for all that it can, and keeps it."""

    def __init__(self):
        self.learnt = []

    def __deepcopy__(self, _):
        return self

    def at_ue(self, ue):
        while True:
            for ask in (ue.measure_serving_beam, ue.next_sweep, ue.next_ssb, ue.measure_cells):
                self.learnt.append((yield ask()))
            self.learnt += [ue.scenario, ue.serving_beam, ue.cell]

    def at_gnb(self, gnb):
        while True:
            report = yield gnb.receive(nrsim.MeasurementReport)
            self.learnt += [report, gnb.scenario, (yield gnb.sweep(report.ue, range(8)))]


@pytest.fixture(scope="module")
def with_handover(noisy):
    return noisy.override({"inference.side": "network", "inference.report_rsrp": False, "handover.enabled": True})


def test_false_truth_changes_nothing_that_a_procedure_learns(with_handover, monkeypatch):
    def learnt():
        procedure = Prying()
        result = nrsim.run(with_handover, procedures=[procedure])
        values = [getattr(each, "rsrp_dbm", each) for each in procedure.learnt]
        return result, [repr(each) for each in values if not isinstance(each, nrsim.Scenario)]

    def lying(self, occasion):
        observe(self, occasion)
        self.truth_dbm = self.truth_dbm[:, ::-1].copy()

    observe = Links.observe
    first, honestly = learnt()
    monkeypatch.setattr(Links, "observe", lying)
    second, lied_to = learnt()
    assert not first.beams.genie_beam.equals(second.beams.genie_beam)
    assert len(honestly) > 200
    assert honestly == lied_to


def test_what_a_procedure_measures_has_the_receivers_error(with_handover):
    class Sampler(Prying):
        def at_gnb(self, gnb):
            pass

        def at_ue(self, ue):
            yield ue.wait(0.1)
            for _ in range(10):
                self.learnt.append((yield ue.measure_serving_beam()))

    steps_db = []
    for error_db in (0, 4):
        sampler = Sampler()
        nrsim.run(with_handover.override({"measurement.error_db": error_db}), procedures=[sampler])
        rsrp_dbm = np.reshape(sampler.learnt, (10, -1))
        rsrp_dbm[np.isinf(rsrp_dbm)] = np.nan  # not detected
        steps_db.append(np.nanmedian(np.abs(np.diff(rsrp_dbm, axis=0))))
    assert steps_db[1] > steps_db[0] + 1


def test_nothing_that_a_procedure_learns_leads_to_the_simulation(with_handover):
    procedure = Prying()
    nrsim.run(with_handover.override({"events": [{"at_s": 0.3, "gnb": {"columns": 16}}]}), procedures=[procedure])
    assert {each.events for each in procedure.learnt if isinstance(each, nrsim.Scenario)} == {()}
    packages = {type(item).__module__.rsplit(".", 1)[0] for item in reached_from(procedure.learnt)}
    assert not packages & {"nrsim.channel", "nrsim.simulation", "nrsim.link", "simpy"}
    assert "nrsim.ran.procedures" in packages


@pytest.mark.parametrize(
    "placed", [{"ue.positions_m": [[60, 5], [90, 9]]}, {"ue.waypoints_m": [[[60, 5], [90, 9]]] * 2}]
)
def test_no_plugin_can_read_where_the_ues_are_or_will_be(small, placed):
    told = []

    class Curious:
        def __init__(self, scenario):
            told.append(scenario)

        def at_ue(self, ue):
            told.append(ue.scenario)

    nrsim.run(small.override(placed), procedures=[Curious])
    assert len(told) >= 3
    assert {(each.ue.positions_m, each.ue.waypoints_m, each.ues) for each in told} == {((), (), 2)}


@pytest.mark.parametrize("procedure", ["l3", "ltm"])
def test_a_handover_rule_sees_levels_with_the_receivers_error_and_nothing_of_the_simulation(with_handover, procedure):
    class StayingRule(Witness):
        def choose_cells(self, seen):
            self.handed.append(seen)
            return seen.cell

    own_dbm = []
    for error_db in (0, 4):
        rule = StayingRule()
        scenario = with_handover.override({"handover.procedure": procedure, "measurement.error_db": error_db})
        nrsim.run(scenario, "exhaustive", handover_rule=rule)
        modules = {type(item).__module__ for item in reached_from(rule.handed)}
        assert {name for name in modules if name.startswith(("nrsim", "simpy"))} == {"nrsim.ran.handover_rule"}
        own_dbm.append(
            {(seen.time_s, ue): dbm for seen in rule.handed for ue, dbm in zip(seen.ue, seen.own_dbm, strict=True)}
        )
    exact_dbm, noisy_dbm = own_dbm
    assert np.median([abs(noisy_dbm[key] - exact_dbm[key]) for key in exact_dbm.keys() & noisy_dbm.keys()]) > 0.3
