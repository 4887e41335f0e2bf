"""Below the path that the user names, no write follows a symbolic link."""

import os
import shutil

import pytest
from helpers import cli

import nrsim
from nrsim.results.folders import write_whole
from nrsim.training.sources import Source

pytestmark = pytest.mark.skipif(os.name != "posix", reason="making links may need privileges")
PREDICTORS = ["exhaustive", "bl_8_64"]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def outside(tmp_path):
    """A folder of the user's, which the test must leave as it is."""
    folder = tmp_path / "outside"
    (folder / "beams").mkdir(parents=True)
    (folder / "empty").mkdir()
    (folder / "beams" / "notes.txt").write_text("mine")
    (folder / "thesis.tex").write_text("mine")
    before = contents(folder)
    yield folder
    assert contents(folder) == before


@pytest.fixture(scope="module")
def stored(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    nrsim.compare(small, PREDICTORS, out=folder)
    nrsim.write_report(folder)
    return folder


@pytest.fixture
def received(stored, tmp_path):
    return shutil.copytree(stored, tmp_path / "received")


def link(path, target):
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


@pytest.mark.parametrize(
    ("name", "target"),
    [("report/.summary.csv", "thesis.tex"), ("report/.gap.png.unfinished", "missing"), ("report", "empty")],
)
def test_a_report_refuses_a_link(received, outside, name, target):
    link(received / name, outside / target)
    done = cli("report", received)
    assert done.returncode == 2
    assert f"{name} is a link" in done.stderr


@pytest.mark.parametrize(
    ("name", "target"),
    [
        (".lock", "thesis.tex"),
        (".summary.json", "thesis.tex"),
        (".stale.unfinished", "beams"),
        ("comparison.png", "missing"),
        ("1-exhaustive", "."),
        ("1-exhaustive/beams", "beams"),
    ],
)
def test_a_comparison_that_goes_on_refuses_a_link(small, received, outside, name, target):
    link(received / name, outside / target)
    with pytest.raises(nrsim.NrsimError, match=f"{name} is a link"):
        nrsim.compare(small, PREDICTORS, drops=2, out=received)


def test_a_collection_that_goes_on_refuses_a_link(small, tmp_path, outside):
    nrsim.collect(small, tmp_path / "data", drops=1)
    link(tmp_path / "data" / "samples", outside / "empty")
    with pytest.raises(nrsim.NrsimError, match="samples is a link"):
        nrsim.collect(small, tmp_path / "data", drops=1)


@pytest.mark.parametrize("name", ["mine.md", "mine.csv", "mine.png", ".mine.training"])
def test_training_refuses_a_link_beside_the_model(tmp_path, outside, name):
    pytest.importorskip("torch", reason="it needs the `train` extra")
    link(tmp_path / name, outside / ("empty" if name.startswith(".") else "missing"))
    with pytest.raises(nrsim.NrsimError, match=f"{name} (already exists|is a link)"):
        nrsim.train(tmp_path / "data", tmp_path / "mine.onnx")


def test_the_default_places_of_commands_are_not_followed(tmp_path, outside):
    link(tmp_path / "results", outside / "empty")
    assert "results is a link" in cli("paper", "--drops", 0, cwd=tmp_path).stderr

    rows = ["phase,scenario,frequency_ghz,config,metric,percentile,value"]
    rows += [f"large_scale,InH,30,,coupling_gain_db,{percentile},{percentile - 128}" for percentile in (10, 50, 90)]
    (tmp_path / "curves.csv").write_text("\n".join(rows))
    link(tmp_path / "calibration-InH-30-GHz-large_scale.png", outside / "missing")
    cli("calibrate", "--model", "InH", "--ues", 1, "--reference", "curves.csv", cwd=tmp_path)
    assert (tmp_path / "calibration-InH-30-GHz-large_scale-2.png").is_file()


@pytest.mark.parametrize("make", [os.symlink, os.link])
@pytest.mark.parametrize("name", ["figure.png", ".figure.png.unfinished"])
def test_a_link_that_appears_later_is_replaced(tmp_path, outside, make, name):
    make(outside / "thesis.tex", tmp_path / name)
    assert write_whole(tmp_path / "figure.png", b"new").read_bytes() == b"new"


def test_the_path_that_the_user_names_may_be_a_link_or_pass_through_one(small, tmp_path):
    (tmp_path / "disk").mkdir()
    link(tmp_path / "scratch", tmp_path / "disk")
    result = nrsim.run(small, out=tmp_path / "scratch")
    nrsim.collect(small, tmp_path / "scratch" / "data", drops=1)
    assert nrsim.load_result(tmp_path / "disk").summary == result.summary
    assert len(nrsim.Dataset(tmp_path / "disk" / "data")) == small.ues


def test_the_default_folder_of_a_report_from_python_is_not_followed(received, outside):
    link(received / "report", outside / "empty")
    with pytest.raises(nrsim.NrsimError, match="report is a link"):
        nrsim.write_report(received)


def test_the_folder_for_a_recipes_data_set_is_not_followed(tmp_path, outside):
    link(tmp_path / "few", outside / "empty")
    with pytest.raises(nrsim.NrsimError, match="few is a link"):
        Source("paper-sbp", {"network.sites": 1}, 0, 1, 1).dataset(tmp_path / "few", 1, None)
