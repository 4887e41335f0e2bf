"""`check` finds each kind of fault, blames no honest plugin, and counts as torch and the closed forms do."""

import json
import re
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from helpers import Strongest, WideThenNarrow, cli, strongest_as_onnx
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper, numpy_helper

import nrsim
from nrsim import check
from nrsim.plugins.catalog import built_ins, model_card
from nrsim.predictors.onnx_size import flops, parameters

ROOT = Path(__file__).parents[2]
SMALL = {"network.sites": 1, "network.ues_per_sector": 3}
QUICK = SMALL | {"duration_s": 0.08, "warmup_s": 0.02}


def spread(values):
    return np.repeat(values[:, -1:], 4, axis=2)


def softmax(scores):
    odds = np.exp(scores - scores.max(axis=2, keepdims=True))
    return odds / odds.sum(axis=2, keepdims=True)


def predictor(function, **spec):
    """A class whose `predict` is `function(self, seen, scores)`, which may return bare scores."""

    class Mine:
        def __init__(self):
            self.spec, self.state, self.rng = replace(Strongest.spec, **spec), {}, np.random.default_rng(1)

        def predict(self, seen):
            answer = function(self, seen, spread(seen.rsrp_dbm))
            return nrsim.Prediction(answer) if isinstance(answer, np.ndarray) else answer

    return Mine


def found(plugin, scenario=None, **settings):
    report = check(plugin, scenario, settings=QUICK | settings)
    assert all(each["remedy"] and each["problem"] for each in report["findings"])
    assert report["sound"] == (not report["findings"])
    return {each["kind"]: each["cases"] for each in report["findings"]}


def shifted(self, seen, scores):
    seen.rsrp_dbm[...] += 100
    return scores


def by_row(self, seen, scores):
    before = self.state.get("last", scores)
    self.state["last"] = scores
    return scores + (before if len(before) == len(scores) else scores)


def by_ue(self, seen, scores):
    for ue, row in zip(seen.ue, scores, strict=True):
        self.state[ue] = 0.9 * self.state.get(ue, 0) + row
    return np.array([self.state[ue] for ue in seen.ue])


def own_generator_from_seen(self, seen, scores):
    if not self.state:
        self.state["rng"] = seen.rng.spawn(1)[0]
    return scores + self.state["rng"].normal(size=scores.shape)


def only_reported(self, seen, scores):
    return scores / np.log(seen.reported[:, -1].sum(axis=1))[:, None, None]


FAULTS = {
    "no horizon axis": (lambda _, seen, s: s[:, 0], "contract", "real input"),
    "a list": (lambda _, seen, s: s.tolist(), "contract", "a run"),
    "squeezed": (lambda _, seen, s: s.squeeze()[:, None], "contract", "one UE"),
    "a small buffer": (lambda _, seen, s: s[:8], "contract", "a run"),
    "raises": (lambda _, seen, s: s + 0 * seen.rsrp_dbm[1, 0, 0], "raises", "one UE"),
    "NaN when equal": (lambda _, seen, s: s / s.std(axis=2, keepdims=True), "not_finite", "equal beams"),
    "NaN when weak": (lambda _, seen, s: np.sqrt(s.max(2, keepdims=True) + 149) * s, "not_finite", "very weak beams"),
    "inf when strong": (lambda _, seen, s: np.where(s > -35, np.inf, s), "not_finite", "very strong beams"),
    "the batch's mean": (lambda _, seen, s: s - s.mean(axis=0), "batch", "when other UEs measure something else"),
    "the batch's size": (lambda _, seen, s: s / len(s), "batch", "when it is alone in the batch"),
    "as lists": (lambda _, seen, s: nrsim.Prediction((s - s.mean(axis=0)).tolist()), "batch", None),
    "sorted by UE": (lambda _, seen, s: s[np.argsort(seen.ue)], "batch", "when the UEs come in another order"),
    "state by row": (by_row, "batch", "when the UEs come in another order"),
    "the mean behind noise": (
        lambda _, seen, s: s - s.mean(axis=0) + seen.rng.normal(size=s.shape),
        "batch",
        "when other UEs measure something else",
    ),
    "the mean behind a mask": (lambda _, seen, s: np.where(np.arange(64) % 4, -1e9, s - s.mean()), "batch", None),
    "dropout": (lambda m, seen, s: s + m.rng.normal(size=64), "calls_differ", "after a call for other UEs"),
    "a global generator": (lambda _, seen, s: s + np.random.rand(*s.shape) / 100, "copies_differ", None),  # noqa: NPY002
    "writes": (shifted, "writes_input", None),
    "logits": (lambda _, seen, s: nrsim.Prediction(s, probability=s), "probability", "real input"),
    "percent": (lambda _, seen, s: nrsim.Prediction(s, probability=100 * softmax(s)), "probability", "real input"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_is_found_and_no_other(name):
    function, kind, case = FAULTS[name]
    faults = found(predictor(function))
    assert faults.keys() == {kind}
    assert case is None or case in faults[kind]


def test_unreported_beams_are_shown_only_to_a_predictor_that_takes_them():
    assert found(predictor(only_reported)) == {}
    assert "one beam reported" in found(predictor(lambda *a: -only_reported(*a), partial_reports=True))["not_finite"]
    fillers = predictor(lambda _, seen, s: np.where(seen.reported[:, :1, :1], s, np.nan), history=2)
    assert "no history yet" in found(fillers)["not_finite"]


@pytest.mark.parametrize(
    "function",
    [
        by_ue,
        own_generator_from_seen,
        lambda _, seen, s: s + seen.rng.normal(size=s.shape),
        lambda _, seen, s: nrsim.Prediction(s, softmax(s).astype(np.float16)),
        lambda _, seen, s: s.astype(np.float32) @ np.linspace(-1, 1, 4096, dtype=np.float32).reshape(64, 64),
    ],
)
def test_honest_state_randomness_and_rounding_are_no_fault(function):
    assert found(predictor(function)) == {}


def test_assistance_pairs_own_weights_and_a_changing_set_b_are_examined():
    def pairs(self, seen, scores):
        return spread(seen.pair_rsrp_dbm)

    def flat(self, seen, scores):
        return np.zeros((len(scores), 1, 64))

    paired = {"per_rx_beam": True, "rx_beams": 8}
    assert found(predictor(pairs, **paired)) == {}
    assert found(predictor(lambda *a: pairs(*a) - pairs(*a).mean(axis=0), **paired)).keys() == {"batch"}
    assert found(predictor(lambda _, seen, s: s, **paired)).keys() == {"contract"}
    moving = predictor(lambda _, seen, s: -s / seen.speed_mps[:, None, None], assistance=["speed"])
    assert found(moving) == {"not_finite": ["UEs that stand still"]}

    class Choosing(predictor(flat)):
        def choose_set_b(self, occasion):
            return occasion.rng.choice(self.spec.set_b, 4, replace=False)

    class Unseeded(Choosing):
        def choose_set_b(self, occasion):
            return np.random.default_rng().choice(self.spec.set_b, 4, replace=False)

    assert found(Unseeded).keys() == {"copies_differ"}
    for plugin in (Choosing, predictor(flat, set_b=range(4), set_b_codebook="own", set_b_weights=np.eye(4, 32))):
        report = check(plugin, settings=QUICK)
        assert (report["findings"], report["baseline"]) == ([], None)
        assert any("no baseline" in note for note in report["notes"])


def test_all_faults_are_told_at_once():
    def bad(self, seen, scores):
        scores = shifted(self, seen, scores - scores.mean(axis=0))
        return nrsim.Prediction(scores[:, 0], probability=np.ones_like(scores))

    faults = found(predictor(bad), "paper-tbp")
    assert faults.keys() == {"fit", "contract", "batch", "writes_input", "probability"}


def test_what_copies_share_is_found():
    class Shared(Strongest):
        calls = []  # noqa: RUF012

        def predict(self, seen):
            self.calls.append(1)
            return nrsim.Prediction(spread(seen.rsrp_dbm) + len(self.calls))

    class Seeds(Strongest):
        def __init__(self):
            np.random.seed(0)  # noqa: NPY002

        def predict(self, seen):
            return nrsim.Prediction(spread(seen.rsrp_dbm) + np.random.rand(64))  # noqa: NPY002

    assert found(Shared).keys() == found(Seeds).keys() == {"copies_differ"}


def test_what_cannot_be_made_copied_or_sent_is_found():
    class Locked(Strongest):
        def __init__(self):
            self.lock = threading.Lock()

    lock = threading.Lock()
    assert found(Locked) == {}
    assert found(Locked()).keys() == {"copy"}
    assert found(predictor(lambda _, seen, s: lock and s)).keys() == {"travel"}
    assert found(object).keys() == found(predictor(None, set_a=3)).keys() == {"make"}


def test_a_session_of_its_own_is_no_fault_and_is_counted(tmp_path):
    plugin = Strongest()
    plugin.session = onnxruntime.InferenceSession(strongest_as_onnx(tmp_path / "m.onnx"))
    report = check(plugin, settings=QUICK)
    assert (report["findings"], report["parameters"]) == ([], 17 * 64)


def test_schemes_are_examined_too():
    class Greedy(WideThenNarrow):
        def choose(self, seen):
            return nrsim.Choice(spread(seen.rsrp_dbm - seen.rsrp_dbm.mean(axis=0))[:, 0])

    class Outside(WideThenNarrow):
        def measure(self, occasion):
            return nrsim.Sweep([99])

    class Restless(WideThenNarrow):
        def measure(self, occasion):
            return nrsim.Sweep(np.random.default_rng().permutation(16), "ssb")

    class Idle(WideThenNarrow):
        def measure(self, occasion):
            return None

    class Learner(Strongest):
        def update(self, seen, measured_dbm):
            raise KeyError("weights")

    expected = {Greedy: "batch", Outside: "contract", Restless: "copies_differ", Idle: "idle"}
    assert {scheme: [*found(scheme)] for scheme in expected} == {scheme: [kind] for scheme, kind in expected.items()}
    assert found(Learner, duration_s=0.4).keys() == {"raises"}


def test_a_preset_is_fitted_to_the_spec_but_a_given_scenario_is_not():
    odd = predictor(lambda _, seen, s: s[..., :21], set_a=21, set_b=range(6), period_ms=40)
    report = check(odd, settings=QUICK)
    assert report["sound"]
    assert (report["settings"]["gnb.beam_azimuths"], report["settings"]["measurement.period_ms"]) == (21, 40)
    assert found(odd, "paper-sbp").keys() == found(Strongest, **{"gnb.beam_azimuths": 8}).keys() == {"fit"}
    assert found(Strongest, **{"inference.side": "ue", "inference.report_rsrp": True}).keys() == {"run"}


@pytest.mark.parametrize("name", sorted(built_ins().keys() - {"strongest", "genie"}))
def test_each_built_in_is_sound_and_costs_what_torch_counted(name):
    report = check(name, settings=SMALL if name.endswith("_32") else QUICK)
    assert report["findings"] == []
    assert report["accuracy"]["samples"] > 0
    if name == "universal":  # its FLOPs follow the codebook
        assert f"in {report['bytes']:,} bytes" in model_card(name)
        assert report["flops"] > 2 * report["parameters"] > 0
    elif (ROOT / "models" / f"{name}.onnx").exists():
        [sizes] = re.findall(r"([\d,]+) parameters, ([\d,]+) FLOPs a prediction, ([\d,]+) bytes", model_card(name))
        trained, counted, size = (int(each.replace(",", "")) for each in sizes)
        assert (report["flops"], report["bytes"]) == (counted, size)
        assert 0 < report["parameters"] - trained <= 36  # the temperatures, and Set B's indices as an input
        assert "Softmax" in report["operators_not_counted"]


@pytest.mark.parametrize(
    "name",
    [
        "gaussian_process.py:GaussianProcess",
        "conformal.py:Conformal",
        "remembering.py:Remembering",
        "online_learning.py:Learning",
    ],
)
def test_each_example_is_sound(name):
    assert found(f"{ROOT / 'scenarios'}/{name}") == {}


def test_the_figures_are_those_of_a_run_and_a_clock():
    report = check("sbp2_16_64", settings=QUICK, seed=3)
    scenario = nrsim.Scenario.load("paper-sbp").override(QUICK)
    for key, name in (("accuracy", "sbp2_16_64"), ("baseline", "bl_16_64")):
        summary = nrsim.run(scenario, name, seed=3).summary
        assert report[key] == {figure: summary[figure] for figure in report[key]}

    slow = predictor(lambda _, seen, s: time.sleep(0.005) or s)()
    slow.weights = np.zeros((100, 50))
    report = check(slow, settings=QUICK)
    assert 5000 <= report["latency_us"] > 2 * report["batch_latency_us_per_ue"] >= 2 * 5000 / 9
    assert (report["batch"], report["parameters"], report["flops"]) == (9, 5000, None)
    assert 40_000 < report["bytes"] < 50_000
    assert any("FLOPs" in note for note in report["notes"])


@pytest.mark.parametrize("batch", ["batch", 1, 5])
def test_flops_are_for_one_ue_at_any_batch_size(tmp_path, batch):
    report = check(strongest_as_onnx(tmp_path / "m.onnx", batch=batch), settings=QUICK)
    assert (report["sound"], report["flops"], report["parameters"]) == (True, 2 * 16 * 64, 17 * 64)
    assert report["operators_not_counted"] == ["Add"]


def one_node(kind, shown, *stored, domain="", **settings):
    names = [f"w{number}" for number in range(len(stored))]
    outputs = ["y", "z"][: 1 + (kind == "LinearClassifier")]
    graph = helper.make_graph(
        [helper.make_node(kind, ["x", *names], outputs, domain=domain, **settings)],
        kind,
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(shown.dtype), shown.shape)],
        [onnx.ValueInfoProto(name="y")],
        [numpy_helper.from_array(np.asarray(array), name) for array, name in zip(stored, names, strict=True)],
    )
    versions = [helper.make_opsetid(*each) for each in (("", 17), ("ai.onnx.ml", 1), ("com.microsoft", 1))]
    return helper.make_model(graph, opset_imports=versions, ir_version=9).SerializeToString()


def test_a_model_with_nothing_to_count_has_no_flops(tmp_path):
    (tmp_path / "m.onnx").write_bytes(one_node("Relu", ones(1, 64)))
    report = check(tmp_path / "m.onnx", settings=QUICK, set_b=range(64))
    assert (report["flops"], report["operators_not_counted"]) == (None, ["Relu"])


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


@given(*[st.integers(1, 6)] * 4)
def test_flops_follow_the_closed_forms(a, b, c, d):
    def count(kind, shown, *stored, **settings):
        total, left_out = flops(one_node(kind, shown, *stored, **settings), {"x": shown})
        assert not left_out
        return total / 2

    scale, byte = (np.float32(1), np.uint8(0)), {"dtype": np.uint8}
    assert count("MatMul", ones(d, a, b), ones(b, c)) == d * a * b * c
    assert count("Gemm", ones(b, a), ones(c, b), transA=1, transB=1) == a * b * c
    assert count("Einsum", ones(d, a, b), ones(b, c), equation="...ij, jk->...ik") == d * a * b * c
    assert count("MatMulInteger", ones(a, b, **byte), ones(b, c, **byte)) == a * b * c
    assert count("QLinearMatMul", ones(a, b, **byte), *scale, ones(b, c, **byte), *scale, *scale) == a * b * c
    assert count("Conv", ones(1, 2 * a, 2 * d + 1), ones(2 * b, a, 3), group=2, strides=[2]) == d * 2 * b * a * 3
    image, kernel = ones(1, a, c + 1, d + 2, **byte), ones(b, a, 2, 3, **byte)
    assert count("ConvInteger", image, kernel) == c * d * b * a * 6
    assert count("QLinearConv", image, *scale, kernel, *scale, *scale) == c * d * b * a * 6
    assert count("ConvTranspose", ones(1, a, d), ones(a, b, c)) == a * b * c * d
    for kind, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
        weights, both = (ones(2, gates * c, b), ones(2, gates * c, c)), {"direction": "bidirectional"}
        assert count(kind, ones(a, d, b), *weights, hidden_size=c, **both) == 2 * a * d * gates * c * (b + c)
    linear = {"domain": "ai.onnx.ml", "coefficients": [1.0] * b * c, "intercepts": [0.0] * c, "targets": c}
    assert count("LinearRegressor", ones(a, b), **linear) == a * b * c
    assert parameters(one_node("LinearRegressor", ones(a, b), **linear)) == b * c + c


def test_a_quantised_model_counts_as_the_original(tmp_path):
    from onnxruntime.quantization import quantize_dynamic

    shown = {"x": ones(5, 1, 16)}
    (tmp_path / "m.onnx").write_bytes(one_node("LSTM", shown["x"], ones(1, 32, 16), ones(1, 32, 8), hidden_size=8))
    quantize_dynamic(tmp_path / "m.onnx", tmp_path / "q.onnx")
    assert "DynamicQuantizeLSTM" in [node.op_type for node in onnx.load(tmp_path / "q.onnx").graph.node]
    assert flops((tmp_path / "q.onnx").read_bytes(), shown) == (2 * 5 * 32 * (16 + 8), [])


def command(*arguments, cwd):
    settings = [word for key, value in QUICK.items() for word in ("--set", f"{key}={value}")]
    return cli("check", *arguments, *settings, cwd=cwd)


def test_the_command_exits_by_what_it_found(tmp_path):
    strongest_as_onnx(tmp_path / "m.onnx", spec=False)
    sound = command("m.onnx", "--set-b", ",".join(map(str, range(0, 64, 4))), cwd=tmp_path)
    assert sound.returncode == 0, sound.stderr
    assert all(text in sound.stdout for text in ("2,048", "Strongest of Set B", "No fault found"))

    (tmp_path / "p.py").write_text(
        "import nrsim\nprint('hello')\nclass P:\n spec = nrsim.PredictorSpec(64, [0])\n"
        " def predict(self, seen):\n  print('again')\n  return 1 / 0"
    )
    faulty = command("p.py:P", "--json", cwd=tmp_path)
    [finding] = json.loads(faulty.stdout)["findings"]
    assert faulty.returncode == 1
    assert "ZeroDivisionError: division by zero (p.py, line 7)" in finding["problem"]

    missing = command("q.py:P", "--json", cwd=tmp_path)
    assert (missing.returncode, missing.stdout, missing.stderr) == (2, "", "Error: q.py: there is no such file.\n")


def test_a_reset_that_fails_and_an_exit_are_findings():
    class Forgetful(Strongest):
        def reset(self):
            pass

    class Quitting(Strongest):
        def predict(self, seen):
            raise SystemExit

    settings = {"network.sites": 1, "duration_s": 0.04}
    [forgets], [quits] = (nrsim.check(each, settings=settings)["findings"] for each in (Forgetful, Quitting))
    assert (forgets["kind"], forgets["cases"]) == ("raises", ["a handover"])
    assert "raised SystemExit" in quits["problem"]
