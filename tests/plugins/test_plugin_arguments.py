import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
from helpers import SET_B, Strongest, assert_same_tables, cli, strongest_as_onnx
from hypothesis import given
from hypothesis import strategies as st

import nrsim
from nrsim import NrsimError
from nrsim.plugins.arguments import split_arguments
from nrsim.plugins.loader import is_onnx

FIXED = """
import numpy as np
import nrsim

class Fixed:
    def __init__(self, scenario, beam, note=None):
        assert not scenario.events
        self.spec, self.beam = nrsim.PredictorSpec(scenario.gnb.set_a, [0]), beam

    def predict(self, seen):
        return nrsim.Prediction(np.tile(np.eye(self.spec.set_a)[self.beam], (len(seen.ue), 1, 1)))

def last(scenario, back=1):
    return Fixed(scenario, scenario.gnb.set_a - back)
"""
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "fixed.py").write_text(FIXED)
    return tmp_path / "fixed.py"


def predicted(result):
    return set(result.beams.predicted_beam)


@given(st.sampled_from(["adaptive", "a-b.c", "runs (1)/m (2).ONNX", r"C:\My (old) work\p.py:Name"]), VALUES, VALUES)
def test_what_python_writes_is_read_back(name, first, second):
    assert split_arguments(f"{name}(a={first!r}, b={second!r})") == (name, {"a": first, "b": second})
    assert split_arguments(name) == (name, {})


def test_a_folder_with_brackets_is_no_model_with_arguments():
    assert [is_onnx(each) for each in ("models (new)", "m (2).onnx", "m.onnx(unit=mw)")] == [False, True, True]


def test_an_object_that_holds_a_session_runs_as_it_is(small, tmp_path):
    class Own(Strongest):
        def __init__(self, session):
            self.session = session

        def predict(self, seen):
            return nrsim.Prediction(self.session.run(None, {"x": seen.rsrp_dbm.astype(np.float32)})[0])

    session = onnxruntime.InferenceSession(strongest_as_onnx(tmp_path / "m.onnx", history_axis=True))
    expected = nrsim.run(small, Strongest()).beams.predicted_beam
    assert nrsim.run(small, Own(session)).beams.predicted_beam.equals(expected)
    [result] = nrsim.compare(small, [Own], vary={"predictor.session": [session]})
    assert result.beams.predicted_beam.equals(expected)
    assert result.label == "Own, predictor.session=<InferenceSession>"


def test_words_are_text_and_ranges_are_taken():
    _, arguments = split_arguments("m.onnx (unit=mw, on=true, off=False, axes=[batch, beam], set_b=range(0, 64, 4))")
    assert arguments == {"unit": "mw", "on": True, "off": False, "axes": ["batch", "beam"], "set_b": range(0, 64, 4)}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("adaptive(0.1)", "KEY=VALUE"),
        ("adaptive(price=0.1", "KEY=VALUE"),
        ("adaptive(price=1)(most=2)", "KEY=VALUE"),
        ("adaptive(price=1, price=2)", "once"),
        ("adaptive(price=abs(-1))", "price must be a number, a word"),
        ("adaptive(price=2**8)", "price must be a number, a word"),
        ("strongest(set_b=range(1000000000000))", "a range of up to"),
        ("adaptive(prise=0.1)", "Did you mean 'price'"),
        ("adaptive(price=low)", "price must be a number from 0"),
        ("adaptive(most=0)", "most must be a whole number from 1"),
        ("exhaustive(k=1)", "none to give"),
        ("strongest(set_b=[64])", "names beam 64"),
        ("{file}:Fixed", "needs the argument 'beam'"),
        ("{file}:Fixed(beam=1, scenario=default)", "no argument 'scenario'"),
    ],
)
def test_bad_arguments_are_refused(file, source, message):
    with pytest.raises(NrsimError, match=message):
        nrsim.load_predictor(source.format(file=file))


def test_arguments_reach_the_class_and_are_stated(small, file):
    for source in (f"{file}:Fixed(beam=5)", nrsim.load_predictor(f"{file}:Fixed", beam=np.int64(5))):
        result = nrsim.run(small, source)
        assert (predicted(result), result.label) == ({5}, "Fixed(beam=5)")
        assert json.dumps(result.manifest["predictor"]["arguments"]) == '{"beam": 5}'


def test_a_plugin_is_given_the_scenario_without_its_events_on_any_worker(small, file):
    scenario = small.override({"gnb.beam_azimuths": 8, "events": [{"at_s": 0.1, "speed_kmph": 60}]})
    with ThreadPoolExecutor(1) as executor:
        assert predicted(nrsim.run(scenario, f"{file}:last(back=2)", executor=executor)) == {30}
    assert [nrsim.load_predictor(f"{file}:last", scenario=each).beam for each in (None, scenario)] == [63, 31]


def test_a_run_goes_on_only_with_the_same_arguments(small, file, tmp_path):
    for drops in (1, 2):
        nrsim.run(small, f"{file}:Fixed(beam=1, note=a)", drops=drops, out=tmp_path / "out")
    with pytest.raises(NrsimError, match="arguments"):
        nrsim.run(small, f"{file}:Fixed(beam=1, note=b)", drops=3, out=tmp_path / "out")


def test_an_argument_is_varied_for_those_that_take_it(small, file):
    results = nrsim.compare(small, ["exhaustive", f"{file}:Fixed(beam=9, note=a)"], vary={"predictor.beam": [1, 2]})
    assert [predicted(each) for each in results[1::2]] == [{1}, {2}]
    assert results[3].label == "Fixed(note='a'), predictor.beam=2"
    assert results[3].manifest["predictor"]["arguments"] == {"beam": 2, "note": "a"}
    assert_same_tables(results[0], results[2])
    with pytest.raises(NrsimError, match=r"predictor\.prise.*Did you mean 'price'"):
        nrsim.compare(small, ["exhaustive", "adaptive"], vary={"predictor.prise": [1]})


def test_the_command_line_varies_an_argument():
    small = ["--set", "network.sites=1", "--set", "network.ues_per_sector=3", "--set", "duration_s=0.2"]
    done = cli("compare", "paper-sbp", *small, "--predictor", "adaptive", "--vary", "predictor.price=0,1", "--json")
    free, dear = json.loads(done.stdout)
    assert free["mor_ue"] < dear["mor_ue"] == pytest.approx(1 - 8 / 64)


def test_strongest_takes_any_set_b_and_set_a(small, tmp_path):
    expected = nrsim.run(small, Strongest()).beams.predicted_beam
    assert nrsim.run(small, "strongest").beams.predicted_beam.equals(expected)
    assert nrsim.load_predictor("strongest", scenario=small.override({"gnb.beam_azimuths": 8})).spec.set_b == SET_B[:8]
    model = strongest_as_onnx(tmp_path / "m.onnx", spec=False)
    given, own, _, onnx = nrsim.compare(small, ["strongest", "strongest(set_b=[7])", "exhaustive", model], set_b=SET_B)
    assert predicted(own) == {7}
    assert given.beams.predicted_beam.equals(expected)
    assert onnx.beams.predicted_beam.equals(expected)
    with pytest.raises(NrsimError, match="Leave --set-b out"):
        nrsim.run(small, "strongest(set_b=[7])", set_b=[1])


def test_a_scenario_gives_arguments_but_never_to_python(small, file):
    assert predicted(nrsim.run(small.override({"predictor": "strongest(set_b=[7])"}))) == {7}
    with pytest.raises(NrsimError, match="only built-ins"):
        nrsim.run(small.override({"predictor": f"{file}:Fixed(beam=1, note='m.onnx')"}))
