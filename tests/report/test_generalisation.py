"""The generalisation matrix, and the cases of TR 38.843 6.3.1."""

import json

import numpy as np
import onnx
import pytest
from helpers import SET_B, strongest_as_onnx

import nrsim
from nrsim.plugins.model_facts import TRAINED_ON_KEY
from nrsim.training.provenance import conditions_of, generalisation, stored_conditions, training_record


@pytest.fixture(scope="module")
def tiny(small):
    return small.override({"network.ues_per_sector": 2, "duration_s": 0.06, "link.enabled": False})


@pytest.fixture(scope="module")
def sets(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    scenarios = {"a": tiny, "b": tiny.override({"gnb.columns": 16})}
    return [nrsim.collect(each, folder / name, drops=5, samples="all", set_b=SET_B) for name, each in scenarios.items()]


def model_file(folder, trained_on, shift=0):
    """The strongest beam of Set B, or the one `shift` further on, in a file that says what it was trained on."""
    folder.mkdir()
    model = onnx.load(path := strongest_as_onnx(folder / "model.onnx"))
    for tensor in model.graph.initializer:
        tensor.CopyFrom(
            onnx.numpy_helper.from_array(np.roll(onnx.numpy_helper.to_array(tensor), shift, -1), tensor.name)
        )
    model.metadata_props.add(key=TRAINED_ON_KEY, value=json.dumps(trained_on))
    onnx.save(model, path)
    return path


@pytest.fixture(scope="module")
def models(sets, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    a, b = sets
    on_a = training_record([a], None)
    records = [
        on_a,
        training_record([b], None),
        training_record(sets, None),
        training_record([b], {"trained_on": on_a}),
    ]
    records += [training_record([b], {}), {"data": 3}]
    return [model_file(folder / str(shift), record, shift) for shift, record in enumerate(records)]


def test_each_cell_has_its_case_and_its_paired_difference(sets, models):
    rows = [row for model in models for row in nrsim.evaluate(sets, model, split="all")]
    table = nrsim.generalisation_table(json.loads(json.dumps(rows)), "gap_db")
    cases = table.frame.xs("Case", level="row").to_numpy().tolist()
    assert cases == [["1", "2"], ["2", "1"], ["3", "3"], ["3", "2A"], ["-", "-"], ["-", "-"]]
    cells = table.numbers
    assert cells.value.tolist() == [row["gap_db"] for row in rows]
    assert (cells.differs_in[1], cells.case1_model[1]) == ("gnb.columns", "model (2)")
    assert cells.difference[1] == pytest.approx(rows[1]["gap_db"] - rows[3]["gap_db"])
    assert cells.difference_low[1] < cells.difference[1] < cells.difference_high[1]
    assert cells.difference.isna().tolist() == [True, False, False, True] + [False] * 4 + [True] * 4


def test_the_closed_loop_gives_the_same_matrix(tiny, sets, models):
    rows = [row for model in models[:2] for row in nrsim.evaluate(sets, model, split="all")]
    results = [nrsim.run(each.scenario, model, drops=5, training_drops=True) for model in models[:2] for each in sets]
    offline, online = (nrsim.generalisation_table(each, "gap_db") for each in (rows, results))
    assert online.frame.columns.tolist() == ["gnb.columns=8", "gnb.columns=16"]
    assert online.frame.to_numpy().tolist() == offline.frame.to_numpy().tolist()
    with pytest.raises(nrsim.NrsimError, match="two results of model"):
        nrsim.generalisation_table(results * 2)
    for kpi, message in {"top_1": "top1", "by_instant.1.top1": "None of these"}.items():
        with pytest.raises(nrsim.NrsimError, match=message):
            nrsim.generalisation_table(results, kpi)


def test_a_bundled_model_is_known_by_its_recipe():
    paper = nrsim.Scenario.load("paper-sbp")

    def case(name, changes):
        return generalisation(
            {"sha256": nrsim.load_predictor(name).sha256}, conditions_of(paper.override(changes))
        ).case

    assert case("sbp2_16_64", {"duration_s": 9, "network.ues_per_sector": 1}) == "1"
    assert case("sbp2_16_64", {"gnb.columns": 16}) == "2"
    assert case("spatial_16_64", {"gnb.columns": 16}) == "3"
    assert case("spatial_16_64", {"gnb.columns": 6}) == "2"


def test_a_script_leaves_the_case_unknown_and_a_file_is_known_without_its_path(tiny, tmp_path):
    assert stored_conditions({"script": "swap"}, tiny) is None
    np.save(tmp_path / "beams.npy", np.eye(32, dtype=complex))
    conditions = conditions_of(tiny.override({"gnb.codebook": tmp_path / "beams.npy"}))
    assert conditions["gnb.codebook"].startswith("#")
    assert tmp_path.name not in json.dumps(conditions)
