import sys
import warnings

import numpy as np
import pytest
from helpers import Strongest

import nrsim
from nrsim import NrsimError, PluginError, Prediction, PredictorSpec


def predictor_that(answer):
    class Faulty:
        spec = Strongest.spec

        def predict(self, seen):
            return answer(len(seen.ue))

    return Faulty()


def test_a_model_that_does_not_fit_the_codebook_is_refused(small):
    with pytest.raises(NrsimError, match="sbp2_16_64: it predicts 64 beams, but the scenario's codebook has 32"):
        nrsim.run(small.override({"gnb.beam_azimuths": 8}), "sbp2_16_64")


def test_another_array_or_period_is_allowed_and_stated(small):
    assert nrsim.run(small, "sbp2_16_64").summary["notes"] == []
    array, period = nrsim.run(small.override({"gnb.columns": 16, "measurement.period_ms": 40})).summary["notes"]
    assert "run on '4x16 macro array" in array
    assert "run at 40 ms" in period


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda n: 1 / 0, r"raised ZeroDivisionError: division by zero \(test_plugins.py, line"),
        (lambda n: Prediction(np.full((n, 1, 64), np.nan)), "NaN"),
        (lambda n: Prediction(np.full((n, 1, 64), -np.inf)), "-inf for all"),
        (lambda n: Prediction(np.zeros((n, 64))), r"shape \(12, 64\), but \[ue, horizon, Set A\] is \(12, 1, 64\)"),
        (lambda n: Prediction(np.zeros((n, 1, 64), complex)), "real numbers"),
        (lambda n: Prediction(np.zeros((n, 1, 64)), probability=np.zeros(3)), "probability"),
        (lambda n: np.zeros((n, 1, 64)), "must return an nrsim.Prediction, not ndarray"),
    ],
)
def test_a_faulty_predictor_stops_the_run_even_with_a_fallback(small, answer, message):
    with pytest.raises(PluginError, match=f"Faulty.*{message}"):
        nrsim.run(small.override({"monitoring.enabled": True}), predictor_that(answer))


@pytest.mark.parametrize(
    ("sweep", "choice", "message"),
    [
        (nrsim.Sweep([64]), None, "beam 64"),
        (nrsim.Sweep([16], rs="ssb"), None, "ssb beam 16"),
        ([nrsim.Sweep([0])], None, "a list of 12"),
        (nrsim.Sweep([0]), nrsim.Choice(), "needs a second round"),
        (nrsim.Sweep([0]), nrsim.Choice(second_round=np.ones((12, 64))), "boolean mask"),
    ],
)
def test_a_faulty_scheme_is_named(small, sweep, choice, message):
    scheme = type("Mine", (), {"measure": lambda *_: sweep, "choose": lambda *_: choice})
    with pytest.raises(PluginError, match=f"Mine: .*{message}"):
        nrsim.run(small, scheme)


def test_a_script_whose_changes_would_come_at_another_time_is_told(small):
    def forgets(sim):
        yield sim.wait(0.02)
        sim.wait(0.1)
        yield sim.wait(0.02)

    def counts_seconds(sim):
        yield sim.env.timeout(0.1)

    def oversleeps(sim):
        yield sim.wait(3)

    def is_right(sim):
        late, early = sim.wait(0.04), sim.wait(0.02)
        yield late
        yield early
        yield sim.wait(0.01) | sim.wait(5)
        yield sim.env.process(wait for wait in [sim.wait(0.01)])
        times.append(sim.time_s)
        sim.wait(0.01).callbacks.append(print)

    with pytest.raises(PluginError, match=r"counts_seconds: .*part of a slot"):
        nrsim.run(small, script=counts_seconds)
    for script, message in ((forgets, "did not wait"), (oversleeps, "still in its first wait")):
        with pytest.warns(UserWarning, match=f"{script.__name__} .*{message}"):
            nrsim.run(small, script=script)
    warnings.simplefilter("error")
    times = []
    nrsim.run(small, script=is_right)
    assert times == [0.06]


def test_a_faulty_controller_or_script_is_named(small):
    class Lost:
        def decide(self, kpis):
            return nrsim.Decision(["exhaustiv"] * len(kpis.ue))

    def yields_a_number(sim):
        yield 1

    with pytest.raises(PluginError, match=r"Lost: .*Did you mean 'exhaustive'"):
        nrsim.run(small.override({"monitoring.enabled": True}), controller=Lost())
    with pytest.raises(PluginError, match="yields_a_number: it yielded 1"):
        nrsim.run(small, script=yields_a_number)
    with pytest.raises(PluginError, match=r"Did you mean 'gnb\.columns'"):
        nrsim.run(small, script=lambda sim: sim.gnbs[0].reconfigure(colums=4))


@pytest.mark.parametrize("set_b", [[], [1, 1], [-1], [64], [0.5], [True], 5])
def test_a_bad_set_b_is_refused(set_b):
    with pytest.raises(NrsimError, match="set_b"):
        PredictorSpec(64, set_b)


def test_each_drop_gets_its_own_copy_of_a_plugin(small):
    class Counting(Strongest):
        calls = 0

        def predict(self, seen):
            self.calls += 1
            return Prediction(np.tile(np.eye(64)[self.calls], (len(seen.ue), 1, 1)))

    plugin = Counting()
    first_beams = nrsim.run(small, plugin, drops=2).beams.groupby("drop").predicted_beam.min()
    assert (first_beams.tolist(), plugin.calls) == ([3, 3], 0)


def test_an_installed_entry_point_is_found(tmp_path, monkeypatch):
    info = tmp_path / "mine-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[nrsim.predictors]\nmine = helpers:Strongest\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert isinstance(nrsim.load_predictor("mine"), Strongest)


def test_a_drop_that_failed_cannot_go_on(small):
    failures = [KeyboardInterrupt]

    def answer(ues):
        if failures:
            raise failures.pop()
        return Prediction(np.zeros((ues, 1, 64)))

    sim = nrsim.Simulation(small, predictor_that(answer))
    with pytest.raises(KeyboardInterrupt):
        sim.run()
    with pytest.raises(NrsimError, match="cannot go on"):
        sim.run()


def test_a_class_may_hold_what_cannot_be_copied_and_import_its_neighbours(small, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "beside.py").write_text("from helpers import Strongest\nfrom threading import Lock")
    (tmp_path / "p.py").write_text(
        "import beside\nclass P(beside.Strongest):\n def __init__(self): self.lock = beside.Lock()"
    )
    assert nrsim.run(small, f"{tmp_path / 'p.py'}:P", drops=2).summary["samples"] == 240
    with pytest.raises(PluginError, match="Pass its class"):
        nrsim.run(small, nrsim.load_predictor(f"{tmp_path / 'p.py'}:P"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: nrsim.compare(s, ["exhaustive"], vary={"ue.speed_kmph": "30"}), "list of values"),
        (lambda s: nrsim.run({"duration_s": 1}), "not a dict"),
        (lambda s: nrsim.Simulation(s).step("1"), "seconds must be"),
        (lambda s: nrsim.load_predictor("m.onnx", spec={}), "PredictorSpec"),
        (lambda s: nrsim.run(s, script=lambda sim: sim.wait(seconds=0.1)), "yield sim.wait"),
    ],
)
def test_misuse_from_python_is_named(small, call, message):
    with pytest.raises(NrsimError, match=message):
        call(small)
