"""Models as other tools export them, held against those tools' own predictions."""

import pickle
import shutil
import subprocess
import sys
from itertools import permutations

import numpy as np
import onnx
import onnx.parser
import pytest
from helpers import SET_B, Strongest, assert_same_tables, strongest_as_onnx
from hypothesis import given
from hypothesis import strategies as st

import nrsim
from nrsim import NrsimError
from nrsim.predictors import onnx_file
from nrsim.predictors.onnx_layout import batch_axis, fitted

CLASSES = [3, 9, 20, 41, 50]
pytestmark = pytest.mark.filterwarnings("ignore")


def observed(ues=5, history=1, beams=SET_B):
    rng, ue = np.random.default_rng(1), np.arange(ues)
    rsrp_dbm = rng.uniform(-110, -70, (ues, history, len(beams)))
    return nrsim.Observation(rsrp_dbm, rsrp_dbm < 0, np.array(beams), ue, 0 * ue, 0, rng)


def load(path, **arguments):
    return nrsim.load_predictor(path, **{"set_b": SET_B} | arguments)


def written(path, signature, body="y = Identity(x)", opset=18):
    """A model in ONNX's own text form."""
    header = f'<ir_version: 9, opset_import: ["" : {opset}]>'
    onnx.save(onnx.parser.parse_model(f"{header} m {signature} {{ {body} }}"), path)
    return path


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.onnx"


@pytest.fixture(scope="module")
def expected_beams(small):
    return nrsim.run(small, Strongest()).beams.predicted_beam


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def exported(torch, path, forward, layers, inputs, dynamo=False, free=0, **options):
    """`forward(layers, *inputs)` as a module and as a file. `free` is the batch's axis, if its size is left free."""

    class Network(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.ModuleList(layers)

        def forward(self, x, beams=None):
            return forward(self.layers, *((x,) if beams is None else (x, beams)))

    names = ["x", "beams"][: len(inputs)]
    if free is not None and dynamo:
        options["dynamic_shapes"] = [{free: torch.export.Dim.DYNAMIC} for _ in names]
    elif free is not None:
        options["dynamic_axes"] = {name: {free: "batch"} for name in names}
    network = Network().eval().requires_grad_(False)
    torch.onnx.export(network, tuple(inputs), path, input_names=names, dynamo=dynamo, verbose=False, **options)
    return network


@pytest.mark.parametrize(
    "layout", [{}, {"dtype": np.float64}, {"batch": 1}, {"batch": 5}, {"batch": 50}, {"history_axis": True}], ids=str
)
def test_a_model_runs_the_same_in_any_layout(small, path, expected_beams, layout):
    assert nrsim.run(small, strongest_as_onnx(path, **layout)).beams.predicted_beam.equals(expected_beams)


def test_a_model_without_a_spec_needs_its_set_b(small, path, expected_beams):
    strongest_as_onnx(path, spec=False)
    with pytest.raises(NrsimError, match="--set-b"):
        nrsim.load_predictor(path)
    with pytest.raises(NrsimError, match=r"\[\?, 3\].*It takes x"):
        nrsim.run(small, path, set_b=[0, 1, 2])
    assert nrsim.run(small, path, set_b=SET_B).beams.predicted_beam.equals(expected_beams)
    result = nrsim.run(small, f"{path}(set_b=range(0, 64, 4), period_ms=40)")
    assert result.beams.predicted_beam.equals(expected_beams)
    assert result.summary["notes"][0].startswith("m(set_b=range(0, 64, 4), period_ms=40) was trained at a period of 40")
    assert nrsim.load_predictor(path, spec=Strongest.spec).spec.set_b == SET_B


def test_missing_broken_and_too_new_models_are_refused(tmp_path):
    (tmp_path / "broken.onnx").write_text("not a model")
    strongest_as_onnx(tmp_path / "new.onnx", ir_version=99)
    written(tmp_path / "opset.onnx", "(float[n,16] x) => (float[n,16] y)", opset=99)
    causes = {"missing": "No such file", "broken": "cannot load", "new": "IR version.*Upgrade", "opset": "99.*Upgrade"}
    for name, cause in causes.items():
        with pytest.raises(NrsimError, match=f"{name}.onnx: .*{cause}"):
            nrsim.load_predictor(tmp_path / f"{name}.onnx")


def test_bundled_models_load_without_the_onnx_package():
    code = "import sys, nrsim\nfor n in 'sbp2_16_64', 'temporal_8_32': nrsim.load_predictor(n)\nprint(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert ("onnxruntime" in modules, "onnx" in modules) == (True, False)


@pytest.mark.parametrize(("dynamo", "free"), [(False, 0), (False, None), (True, 0)])
def test_torch_with_beam_indices_and_two_outputs(torch, path, dynamo, free):
    def forward(layers, x, beams):
        hidden = (layers[0](beams) * (x[..., None] + 90) / 10).mean(dim=1).tanh()
        return layers[1](hidden), layers[2](hidden) - 90

    layers, seen = [torch.nn.Embedding(64, 8), torch.nn.Linear(8, 64), torch.nn.Linear(8, 64)], observed()
    other = observed(beams=range(16))  # the indices are those measured, not the spec's
    x, beams = torch.tensor(seen.rsrp_dbm[:, 0]).float(), torch.tensor(other.beams).repeat(5, 1)
    network = exported(torch, path, forward, layers, [x[:3], beams[:3]], dynamo, free, output_names=["a", "b"])
    with pytest.raises(NrsimError, match=r"several outputs.*scores='a'.*It takes x tensor\(float\).*gives a "):
        load(path)
    model, (logits, rsrp_dbm) = load(path, logits="a", rsrp="b"), network(x, beams)
    prediction = model.predict(other)
    np.testing.assert_allclose(prediction.scores[:, 0], logits, atol=1e-5)
    np.testing.assert_allclose(prediction.probability[:, 0], logits.softmax(dim=1), atol=1e-5)
    np.testing.assert_allclose(prediction.rsrp_dbm[:, 0], rsrp_dbm, atol=1e-4)
    assert {name: len(each) for name, each in model.feeds(seen).items()} == dict.fromkeys(
        ["x", "beams"], 5 if free == 0 else 3
    )


@pytest.mark.parametrize(
    ("kind", "dynamo", "tolerance"),
    [("float16", False, 0.02), ("float64", False, 1e-9), ("bfloat16", False, 0.1), ("bfloat16", True, 0.1)],
)
def test_torch_in_any_float_type_at_a_fixed_batch_size(torch, path, kind, dynamo, tolerance):
    kind, seen = getattr(torch, kind), observed()
    x = torch.tensor((seen.rsrp_dbm[:, 0] + 90) / 10).to(kind)
    network = exported(torch, path, lambda n, x: n[0](x) * 2, [torch.nn.Linear(16, 64).to(kind)], [x[:2]], dynamo, None)
    scores = load(path, mean=-90, std=10).predict(seen).scores[:, 0]
    np.testing.assert_allclose(scores, network(x).double(), atol=tolerance)


def test_a_type_that_an_operator_lacks_is_converted_only_when_asked(torch, path):
    x = torch.tensor(observed().rsrp_dbm)
    network = exported(torch, path, lambda n, x: n[0](x).flatten(1), [torch.nn.Conv1d(1, 4, 1).double()], [x])
    with pytest.raises(NrsimError, match=r"Conv.*float32=True"):
        load(path)
    np.testing.assert_allclose(load(path, float32=True).predict(observed()).scores[:, 0], network(x), atol=1e-4)


def test_a_torch_lstm_with_the_batch_second_and_an_output_at_every_step(torch, path):
    layers, seen = [torch.nn.LSTM(16, 8), torch.nn.Linear(8, 64)], observed(history=4)
    x = torch.tensor(seen.rsrp_dbm / 100).float().swapaxes(0, 1)
    network = exported(torch, path, lambda n, x: n[1](n[0](x)[0]), layers, [x[:, :1]], free=1)
    with pytest.raises(NrsimError, match=r"input_axes=\[history, batch, beam\]"):
        load(path)
    axes = ["history", "batch", "beam"]
    last, each = (load(path, std=100, input_axes=axes, output_axes=[s, *axes[1:]]) for s in ("history", "horizon"))
    assert [(model.spec.history, model.spec.horizon) for model in (last, each)] == [(4, 1), (4, 4)]
    np.testing.assert_allclose(last.predict(seen).scores[:, 0], network(x)[-1], atol=1e-5)
    np.testing.assert_allclose(each.predict(seen).scores, network(x).swapaxes(0, 1), atol=1e-5)


@pytest.mark.parametrize("free", [None, 0])
def test_an_axis_of_time_is_not_taken_for_the_batch(torch, path, free):
    layers = [torch.nn.LSTM(16, 8), torch.nn.Linear(8, 64)]
    exported(torch, path, lambda n, x: n[1](n[0](x)[0]), layers, [torch.zeros(4, 1, 16)], free=free)
    with pytest.raises(NrsimError, match=r"order of its first axis.*input_axes=\[history, batch, beam\]"):
        load(path, std=100)


def test_a_torch_convolution_with_a_channel_axis_and_a_softmax(torch, path):
    layers, seen = [torch.nn.Conv2d(1, 1, 2), torch.nn.Linear(30, 64)], observed(history=3)
    x = torch.tensor(seen.rsrp_dbm / 100).float()[:, None]
    network = exported(torch, path, lambda n, x: n[1](n[0](x).flatten(1)).softmax(1).squeeze(), layers, [x])
    np.testing.assert_allclose(load(path, std=100).predict(seen).probability[:, 0], network(x), atol=1e-6)


def test_a_torch_model_that_only_claims_a_free_batch_size(torch, path):
    x = torch.tensor(observed().rsrp_dbm[:, 0]).float()
    network = exported(torch, path, lambda n, x: n[0](x.view(1, 16)), [torch.nn.Linear(16, 64)], [x[:1]])
    with pytest.raises(NrsimError, match=r"it fails on x \[7, 16\].*batch=1"):
        load(path)
    np.testing.assert_allclose(load(path, batch=1).predict(observed()).scores[:, 0], network.layers[0](x), atol=1e-3)


@pytest.mark.parametrize("static", [False, True])
def test_quantised_weights(path, static):
    from onnxruntime import quantization

    seen, weights = observed(), np.random.default_rng(0).normal(size=(16, 64)).astype(np.float32)
    model = onnx.load(written(path, "(float[n,16] x) => (float[n,64] y)", "y = MatMul(x, w)"))
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, path)
    x, small = (seen.rsrp_dbm[:, 0] + 90) / 10, path.with_name("small.onnx")
    if static:
        feeds = iter([{"x": x.astype(np.float32)}])
        quantization.quantize_static(path, small, type("Reader", (), {"get_next": lambda _: next(feeds, None)})())
    else:
        quantization.quantize_dynamic(path, small, weight_type=quantization.QuantType.QUInt8)
    assert small.stat().st_size < path.stat().st_size / 2
    np.testing.assert_allclose(load(small, mean=-90, std=10).predict(seen).scores[:, 0], x @ weights, atol=0.3)


def from_sklearn(path, estimator, x, y, **options):
    from skl2onnx import to_onnx
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    pipeline = make_pipeline(StandardScaler(), estimator).fit(x, y)
    onnx.save(to_onnx(pipeline, x[:1].astype(np.float32), options={id(estimator): options} if options else None), path)
    return pipeline


def estimator_named(name):
    from sklearn import ensemble, linear_model, neighbors, neural_network, svm

    modules = (linear_model, ensemble, neighbors, neural_network, svm)
    estimator = next(getattr(module, name) for module in modules if hasattr(module, name))()
    quick = {"n_estimators": 3, "max_iter": 30, "hidden_layer_sizes": 8, "random_state": 0}
    return estimator.set_params(**{key: value for key, value in quick.items() if key in estimator.get_params()})


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize(
    "name", ["LogisticRegression", "RandomForestClassifier", "MLPClassifier", "KNeighborsClassifier"]
)
def test_sklearn_classifiers_that_know_only_some_beams(path, name, zipmap):
    x, seen = observed(80).rsrp_dbm[:, 0], observed()
    pipeline = from_sklearn(path, estimator_named(name), x, np.take(CLASSES, x[:, :5].argmax(axis=1)), zipmap=zipmap)
    prediction, expected = load(path).predict(seen), np.zeros((5, 64))
    expected[:, CLASSES] = pipeline.predict_proba(seen.rsrp_dbm[:, 0])
    np.testing.assert_allclose(prediction.probability[:, 0], expected, atol=1e-4)
    assert np.flatnonzero(np.isfinite(prediction.scores[0, 0])).tolist() == CLASSES


def test_columns_that_contradict_a_classifiers_label_are_not_read(path):
    x, seen = observed(80).rsrp_dbm[:, 0], observed(20)
    svc = from_sklearn(path, estimator_named("SVC"), x, np.where(x[:, 0] > x[:, 1], 9, 40))
    with pytest.raises(NrsimError, match=r"never its best column.*label='output_label'"):
        load(path)
    best = load(path, label="output_label").predict(seen).scores[:, 0].argmax(axis=1)
    assert best.tolist() == svc.predict(seen.rsrp_dbm[:, 0]).tolist()


def test_an_sklearn_classifier_with_text_labels_and_no_probabilities(small, path):
    x = observed(80, beams=range(8)).rsrp_dbm[:, 0]
    labels, seen = np.take(["3", "9", "20"], x[:, :3].argmax(axis=1)), observed(beams=range(8))
    expected = from_sklearn(path, estimator_named("SVC"), x, labels).predict(seen.rsrp_dbm[:, 0]).astype(int)
    for arguments, shift in (({}, 0), ({"label": "output_label"}, 0), ({"first_beam": 1}, 1)):
        prediction = load(path, set_b=range(8), **arguments).predict(seen)
        assert (prediction.scores[:, 0].argmax(axis=1).tolist(), prediction.probability) == (
            list(expected - shift),
            None,
        )
    result = nrsim.run(small.override({"gnb.beam_azimuths": 8}), path, set_b=range(8))
    assert set(result.beams.predicted_beam) <= {3, 9, 20}
    with pytest.raises(NrsimError, match="classes name beam 20"):
        load(path, set_b=range(8), set_a=16)
    from_sklearn(path, estimator_named("LogisticRegression"), x, np.char.add("beam ", labels))
    with pytest.raises(NrsimError, match=r"not beam indices.*classes=\["):
        load(path, set_b=range(8))
    assert load(path, set_b=range(8), classes=[20, 3, 9]).predict(seen).scores.argmax(axis=2).ravel().tolist() == list(
        expected
    )


@pytest.mark.parametrize("name", ["Ridge", "RandomForestRegressor", "MLPRegressor"])
def test_sklearn_regressors_on_a_flat_history(path, name):
    x, seen = observed(40, history=2).rsrp_dbm.reshape(40, 32), observed(history=2)
    pipeline = from_sklearn(path, estimator_named(name), x, np.tile(x, 2))
    with pytest.raises(NrsimError, match="say history=2"):
        load(path)
    prediction = load(path, history=2, rsrp="variable").predict(seen)
    np.testing.assert_allclose(prediction.rsrp_dbm[:, 0], pipeline.predict(seen.rsrp_dbm.reshape(5, 32)), atol=1e-3)


@pytest.fixture
def external(tmp_path):
    (tmp_path / "own").mkdir()
    path = strongest_as_onnx(tmp_path / "own" / "m.onnx")
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="m.data", size_threshold=0)
    return path


def test_external_data_travels_with_the_model_and_counts_in_its_hash(small, external, expected_beams):
    model, data = nrsim.load_predictor(external), external.with_name("m.data")
    data.write_bytes(np.float32(2).tobytes() + data.read_bytes()[4:])
    assert nrsim.load_predictor(external).sha256 != model.sha256
    shutil.rmtree(external.parent)
    onnx_file.session_of.cache_clear()
    assert nrsim.run(small, pickle.loads(pickle.dumps(model))).beams.predicted_beam.equals(expected_beams)


def test_external_data_must_be_whole_small_enough_and_in_the_folder(external, monkeypatch):
    def refused(message):
        with pytest.raises(NrsimError, match=message):
            nrsim.load_predictor(external)

    data = external.with_name("m.data")
    with monkeypatch.context() as patch:
        patch.setattr(onnx_file, "MAX_MODEL_BYTES", external.stat().st_size + 100)
        refused("at most")
    data.write_bytes(data.read_bytes()[:-1])
    refused("cut short")
    moved = data.rename(external.parents[1] / "m.data")
    refused("'m.data', which is not beside it")
    model = onnx.load(external, load_external_data=False)
    for location in ("../m.data", str(moved)):
        model.graph.initializer[0].external_data[0].value = location
        external.write_bytes(model.SerializeToString())
        refused("outside its folder")


def _mw(dbm):
    return 10 ** (dbm / 10)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"unit": "mW"}, _mw),
        ({"unit": "w"}, lambda x: _mw(x) / 1000),
        ({"unit": "dbw"}, lambda x: x - 30),
        ({"relative": "occasion"}, lambda x: x - x.max(axis=2, keepdims=True)),
        ({"relative": "newest"}, lambda x: x - x[:, -1].max(axis=1)[:, None, None]),
        ({"relative": "history", "unit": "w"}, lambda x: _mw(x) / _mw(x).max(axis=(1, 2), keepdims=True)),
        ({"mean": np.arange(16), "std": range(1, 33)}, lambda x: (x - np.arange(16)) / np.arange(1, 33).reshape(2, 16)),
        ({"unreported_dbm": -140, "std": 2}, lambda x: np.maximum(x, -140) / 2),
        ({"unreported": 0, "mean": -90}, lambda x: np.where(x == -156, 0, x + 90)),
    ],
)
def test_pre_processing(path, arguments, expected):
    written(path, "(double[n,2,16] x) => (double[n,2,16] y)")
    model, seen = load(path, set_b=range(16), horizon=2, partial_reports=True, **arguments), observed(history=2)
    seen.rsrp_dbm[:, :, 3] = -156
    np.testing.assert_allclose(model.predict(seen).scores, expected(seen.rsrp_dbm))


@pytest.mark.parametrize(("unit", "relative"), [("dbw", False), ("w", False), ("dbm", True), ("mw", True)])
def test_an_output_of_rsrp_is_brought_back_to_dbm(path, unit, relative):
    there = {"unit": unit, "relative": relative, "mean": np.linspace(0, 1e-12, 16), "std": 3}
    back = {f"rsrp_{key}": value for key, value in there.items()}
    model = load(written(path, "(double[n,16] x) => (double[n,16] y)"), set_b=range(16), rsrp="y", **there, **back)
    np.testing.assert_allclose(model.predict(observed()).rsrp_dbm, observed().rsrp_dbm)


def test_a_model_may_give_its_best_beam_alone_or_beside_its_scores(path):
    best, seen = "label = ArgMax<axis=1, keepdims=0>(x)", observed()
    for outputs, body in (("", best), (", float[n,16] scores", f"{best} scores = Identity(x)")):
        written(path, f"(float[n,16] x) => (int64[n] label{outputs})", body)
        scores = load(path, set_b=range(16)).predict(seen).scores
        np.testing.assert_array_equal(scores.argmax(axis=2), seen.rsrp_dbm.argmax(axis=2))


def test_the_strongest_beams_come_sorted_with_their_indices(path):
    written(path, "(float[n,4] x, float[n,4] i) => (float[n,4] y)", "y = Add(x, i)")
    model, seen = load(path, beams_input="i", strongest=4, first_beam=1, classes=[1, 2, 3, 4]), observed()
    feeds = model.feeds(seen)
    for rsrp_dbm, x, beams in zip(seen.rsrp_dbm[:, 0], feeds["x"], feeds["i"], strict=True):
        best = sorted(zip(rsrp_dbm, np.add(SET_B, 1), strict=True), reverse=True)[:4]
        np.testing.assert_allclose(np.c_[x, beams], best, rtol=1e-6)


def test_a_set_b_that_changes_is_fed_as_measured_or_in_fixed_columns(small, path):
    spec = {"set_b": [9, 2, 30, 4], "set_b_patterns": [[9, 2], [4, 30]]}
    seen = observed(beams=[4, 30])
    written(
        path,
        "(double[n,2] x, int64[n,2] i) => (int64[n,1] y)",
        "k = ArgMax<axis=1>(x) y = GatherElements<axis=1>(i, k)",
    )
    narrow = load(path, **spec)
    assert (narrow.feeds(seen)["i"] == [4, 30]).all()
    wide = load(written(path, "(double[n,4] x) => (double[n,4] y)"), classes=spec["set_b"], **spec)
    np.testing.assert_array_equal(wide.feeds(seen)["x"], np.c_[np.full((5, 2), -156), seen.rsrp_dbm[:, 0, ::-1]])
    first, second = (nrsim.run(small, each).beams.predicted_beam for each in (narrow, wide))
    assert first.equals(second)
    assert set(first) == set(spec["set_b"])


@pytest.mark.parametrize("shape", ["16", "1,16", "n,16", "n,2,16", "n,32"])
def test_beam_indices_in_any_shape(path, shape):
    written(path, f"(int32[{shape}] i, float[n,2,16] x) => (float[n,2,16] y)")
    indices = load(path, set_b=range(16), horizon=2).feeds(observed(history=2))["i"]
    assert indices.shape == tuple(map(int, shape.replace("n", "5").split(",")))
    assert (indices.reshape(-1, 16) == SET_B).all()


@given(st.sampled_from(list(permutations(["batch", "history", "beam"]))), st.integers(0, 3), st.data())
def test_a_layout_is_the_transposition_that_its_axes_name(order, channel, data):
    sizes = {name: data.draw(st.integers(1, 4)) for name in ("batch", "history", "beam")}
    array = np.random.default_rng(0).random(tuple(sizes.values()))
    tensor = np.expand_dims(array.transpose([list(sizes).index(name) for name in order]), channel)
    axes = [*order[:channel], 1, *order[channel:]]
    free = [name != 1 and sizes[name] > 1 and data.draw(st.booleans()) for name in axes]
    shape = ["free" if is_free else size for size, is_free in zip(tensor.shape, free, strict=True)]
    layout = fitted(shape, batch_axis(axes, 4, "axes"), axes, sizes["history"], sizes["beam"])
    np.testing.assert_array_equal(layout.tensor(array), tensor, strict=True)
    np.testing.assert_array_equal(layout.array(tensor, len(array)), array, strict=True)


PLAIN = "(float[n,16] x) => (float[n,16] y)"


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (["(float[n,16] x, float[n,16] i) => (float[n,16] y)"], "", "input='x', beams_input='i'"),
        (["(float[n,16] x, int64[n,9] i) => (float[n,16] y)"], "", "indices of 16 beams"),
        (["(float[n,16] x, float[n,8] h, float[n,8] c) => (float[n,16] y)"], "", "Python predictor"),
        (["(int8[n,16] x) => (int8[n,16] y)"], "", "tensor of floats"),
        (["(float[n,t,16] x) => (float[n,t,16] y)"], "", r"history=\.\.\."),
        (["(float[n,16,4] x) => (float[n,16,4] y)"], "", r"input_axes=\[batch, beam, history\]"),
        (["(float[n,16,4] x) => (float[n,16,4] y)"], "history=4", r"input_axes=\[batch, beam, history\]"),
        (["(float[n,4,4] x) => (float[n,4,4] y)"], "", "say history=1"),
        (["(float[n,4,16] x) => (float[n,4,16] y)"], "", r"horizon=4.*output_axes=\[batch, history, beam\]"),
        (["(float[n,4,16] x) => (float[n,4,16] y)"], "relative=True", "relative=occasion"),
        (["(float[n,32] x) => (float[n,32] y)"], "history=2, set_a=16", "say horizon=2"),
        (["(float[n,16] x) => (float[16,n] y)", "y = Transpose(x)"], "", r"is \[16, 7\] for 7 UE.*output_axes"),
        (["(float16[n,16] x) => (float16[n,16] y)"], "unit=w", "too small for its type"),
        (["(float[2,16] x) => (float[2,16] y)"], "batch=1", "fixed at 2"),
        (
            [
                "(float[n,16] x) => (int64[n] label, float[n,16] scores)",
                "label = ArgMin<axis=1, keepdims=0>(x) scores = Identity(x)",
            ],
            "",
            r"not its best column.*classes=",
        ),
        (["(float[n,16] x, int64[n,16] beam_mask) => (float[n,16] y)"], "", "beams_input='beam_mask'"),
        (["(float[n,16] x) => (float[n,1] y)", "y = ReduceMax<axes=[1]>(x)", 13], "", r"= \[1, 1\].*label="),
        ([PLAIN, "y = Log(x)"], "", "trial.*NaN.*unit"),
        ([PLAIN], "probability=y", "no probability. Say logits='y'"),
        ([PLAIN], "scores=z", r"scores='z' is none of \['y'\]"),
        ([PLAIN], "unit=db", "unit='db': it should be 'dbm'"),
        ([PLAIN], "units=mw", "Did you mean 'unit'"),
        ([PLAIN], "mean=[1, 2]", "1 or 16 numbers"),
        ([PLAIN], "classes=[]", "at least 1"),
        ([PLAIN], "classes=range(5000, 5016)", "less than or equal"),
        ([PLAIN], "assistance=[speed]", "Python predictor"),
        ([PLAIN], "std=0", "above 0"),
        ([PLAIN], "history=0", "whole number"),
        ([PLAIN], "rsrp_unit=mw", "needs an output of RSRP"),
        ([PLAIN], "strongest=4", "needs an input of beam indices"),
        ([PLAIN], "input_axes=[batch, batch]", "each once"),
        ([PLAIN], "label=y", "one beam's index for each UE"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_at_load(path, model, arguments, message):
    with pytest.raises(NrsimError, match=message):
        nrsim.load_predictor(f"{written(path, *model)}({arguments})", set_b=range(16))


def test_a_model_used_here_runs_on_workers_with_its_arguments(small, path):
    model = nrsim.load_predictor(strongest_as_onnx(path), relative=True)
    here = nrsim.run(small, model, drops=2)
    assert here.label == "m(relative=True)"
    assert_same_tables(here, nrsim.run(small, model, drops=2, workers=2))


def test_an_input_with_as_many_occasions_as_beams_needs_its_axes_named(path):
    written(path, "(float[n, 4, 4] x) => (float[n, 16] y)", "y = Flatten(x)")
    with pytest.raises(NrsimError, match="as many occasions as beams"):
        load(path, set_b=range(4))
    seen, model = observed(5, 4, range(4)), load(path, set_b=range(4), input_axes=["batch", "beam", "history"])
    assert model.predict(seen).scores == pytest.approx(seen.rsrp_dbm.swapaxes(1, 2).reshape(5, 1, 16))
