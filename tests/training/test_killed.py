"""After `collect` or `train` is killed, the same command goes on or starts again."""

import os
import signal
import subprocess
import sys
from importlib.util import find_spec

import pytest
from helpers import SET_B, cli

import nrsim

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it sends SIGKILL")
needs_torch = pytest.mark.skipif(find_spec("torch") is None, reason="training needs the `train` extra")
SETTINGS = {"network.sites": 1, "network.ues_per_sector": 4, "warmup_s": 0.04}
COLLECT = ["collect", "paper-sbp", *(f"--set={key}={value}" for key, value in SETTINGS.items()), "--drops", 5]
# The command line, which is killed just before it renames a file to the path that its first argument ends.
KILLED = """
import os, signal, sys
from nrsim.cli.app import main

def watch(event, arguments, last=sys.argv.pop(1)):
    if event == "os.rename" and str(arguments[1]).endswith(last):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(watch)
main()
"""


def kill_before(name, *arguments, prelude=""):
    done = subprocess.run([sys.executable, "-c", prelude + KILLED, name, *map(str, arguments)], check=False)
    assert done.returncode == -signal.SIGKILL


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("samples/*")}


@pytest.fixture(scope="module")
def scenario():
    return nrsim.Scenario.load("paper-sbp").override(SETTINGS)


@pytest.fixture(scope="module")
def whole(scenario, tmp_path_factory):
    return nrsim.collect(scenario, tmp_path_factory.mktemp("whole"), drops=5).folder


@pytest.mark.parametrize(
    ("name", "finished"),
    [("collection.json", 0), ("drop-00002.json", 2), ("drop-00003.parquet", 3), ("dataset.json", 5)],
)
def test_a_killed_collection_goes_on_to_the_same_bytes(scenario, whole, tmp_path, name, finished):
    kill_before(name, *COLLECT, "--out", tmp_path)
    before = stamps(tmp_path)
    assert len(before) == finished
    nrsim.collect(scenario, tmp_path, drops=5, workers=2)
    assert before.items() <= stamps(tmp_path).items()
    assert contents(tmp_path) == contents(whole)


def test_more_drops_extend_a_data_set_and_it_keeps_the_codebooks_of_earlier_ones(scenario, tmp_path):
    def widen_the_first(sim):
        if sim.drop == 0:
            sim.gnbs[0].reconfigure(columns=16)

    nrsim.collect(scenario, tmp_path, drops=1, script=widen_the_first)
    extended = nrsim.collect(scenario, tmp_path, drops=2, script=widen_the_first)
    assert (extended.drops(), len(extended.codebook_ids)) == ([0, 1], 2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 1}, "seed was 0"),
        ({"samples": 2}, "duration_s was"),
        ({"every": 2}, "every was 1"),
        ({"side": "network"}, "side was 'ue'"),
        ({"set_b": SET_B[:3]}, "set_b was"),
        ({"script": lambda sim: None}, "the script has changed"),
        ({"drops": 4}, "already holds 5 drops"),
    ],
)
def test_another_collection_is_refused(scenario, whole, changes, message):
    before = contents(whole)
    with pytest.raises(nrsim.NrsimError, match=message):
        nrsim.collect(scenario, whole, **{"drops": 5} | changes)
    assert contents(whole) == before


def test_runs_and_collections_keep_out_of_each_others_folders(scenario, small, whole, tmp_path):
    nrsim.run(small, out=tmp_path)
    with pytest.raises(nrsim.NrsimError, match="already exists"):
        nrsim.collect(scenario, tmp_path, drops=1)
    with pytest.raises(nrsim.NrsimError, match="already exists"):
        nrsim.run(small, out=whole)


def test_going_on_does_not_certify_a_damaged_drop(scenario, tmp_path):
    nrsim.collect(scenario, tmp_path, drops=1)
    (tmp_path / "samples" / "drop-00000.parquet").write_bytes(b"damaged")
    with pytest.raises(nrsim.NrsimError, match=r"drop-00000\.parquet has 7 bytes"):
        nrsim.collect(scenario, tmp_path, drops=2)


@needs_torch
def test_a_training_that_is_killed_at_its_last_step_runs_again(whole, tmp_path):
    command = ["train", whole, "--epochs", 1, "--out", tmp_path / "mine.onnx"]
    kill_before("mine.md", *command)
    assert [path.name for path in tmp_path.iterdir()] == [".mine.training"]
    assert cli(*command).returncode == 0
    assert sorted(contents(tmp_path)) == ["mine.csv", "mine.md", "mine.onnx", "mine.png"]


@needs_torch
def test_two_trainings_cannot_share_a_name(whole, tmp_path):
    with pytest.raises(nrsim.NrsimError, match="Another run is writing"):
        nrsim.train(whole, tmp_path, stage=lambda *_: nrsim.train(whole, tmp_path, epochs=1))
    assert contents(tmp_path) == {}


@needs_torch
def test_a_file_that_the_user_makes_during_training_is_kept_and_so_is_the_model(whole, tmp_path):
    def take_notes(*_):
        (tmp_path / "model.md").write_text("notes")
        return lambda _: None

    with pytest.raises(nrsim.NrsimError, match=r"model\.md already exists.*is kept as"):
        nrsim.train(whole, tmp_path, epochs=1, stage=take_notes)
    assert (tmp_path / "model.md").read_text() == "notes"
    [kept] = tmp_path.glob("model-*/model.onnx")
    assert nrsim.load_predictor(kept).spec.set_a == 64


@needs_torch
def test_a_recipe_that_is_killed_while_it_collects_goes_on_with_its_data(tmp_path):
    small_recipe = f"""
from dataclasses import replace
from nrsim.training.recipes import RECIPES
from nrsim.training.sources import Source

RECIPES["sbp2_16_64"] = replace(RECIPES["sbp2_16_64"], sources=dict(few=Source("paper-sbp", {SETTINGS}, 0, 4, 1)))
"""
    command = ["train", "--recipe", "sbp2_16_64", "--epochs", "1", "--keep-data", tmp_path, "--out", tmp_path]
    kill_before("drop-00002.parquet", *command, prelude=small_recipe)
    before = stamps(tmp_path / "few")
    subprocess.run([sys.executable, "-c", small_recipe + KILLED, "no such file", *command], check=True)
    assert len(before) == 2
    assert before.items() < stamps(tmp_path / "few").items()
    assert (tmp_path / "sbp2_16_64.onnx").is_file()
