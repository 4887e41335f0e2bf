"""Wherever a plugin was defined and whatever it holds, workers give the tables that one process gives."""

import copy
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import onnx
import onnxruntime
import psutil
import pytest
from helpers import Strongest, assert_same_tables, strongest_as_onnx

import nrsim
from nrsim.plugins.pickling import copied, packed, unpacked
from nrsim.predictors.onnx_file import has_exact_integers, new_session
from nrsim.runs.workers import locally

SETTINGS = {"network.sites": 1, "network.ues_per_sector": 4, "duration_s": 0.2, "warmup_s": 0.04}
SETTINGS |= {"handover.ideal": False, "link.tdd_pattern": "D", "link.max_rank": 2}  # `paper-sbp` is then `small`
PLUGIN = """
import numpy as np
import nrsim

class Mine:
    spec = nrsim.PredictorSpec(64, range(0, 64, 4))

    def predict(self, seen):
        return nrsim.Prediction(np.repeat(seen.rsrp_dbm, 4, axis=2) + (np.arange(64) % 4 == 1))
"""
SMALL = f"small = nrsim.Scenario.load('paper-sbp').override({SETTINGS})\n"
SPAWN = (
    "from concurrent.futures import ProcessPoolExecutor; from multiprocessing import get_context; "
    "nrsim.run(small, Mine(), drops=2, out='spawned', executor=ProcessPoolExecutor(1, get_context('spawn')))"
)


@pytest.fixture(scope="module")
def spawned():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(int).result()  # started now, so that it knows none of the folders that the tests add
        yield pool


@pytest.fixture(scope="module")
def expected(small):
    exec(PLUGIN, names := {"__name__": "plugin"})
    return nrsim.run(small, names["Mine"], drops=2)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in f"{vars(module).get('__file__')}{vars(module).get('__path__')}":
            del sys.modules[name]


class OwnSession:
    spec = Strongest.spec

    def __init__(self, model):
        self.session = onnxruntime.InferenceSession(model)

    def predict(self, seen):
        return nrsim.Prediction(self.session.run(None, {"x": seen.rsrp_dbm[:, -1].astype(np.float32)})[0][:, None])


def test_a_predictor_that_was_used_here_works_in_workers(small, spawned):
    model = nrsim.load_predictor("spatial_16_64")
    here = nrsim.run(small, model, drops=2)
    assert_same_tables(nrsim.run(small, model, drops=2, workers=2), here)
    assert_same_tables(nrsim.run(small, model, drops=2, executor=spawned), here)


def test_a_plugin_may_hold_its_own_session(small, tmp_path, spawned):
    path = strongest_as_onnx(tmp_path / "m.onnx")
    plugin = OwnSession(path)
    here = nrsim.run(small, plugin, drops=2)
    assert here.beams.predicted_beam.equals(nrsim.run(small, Strongest, drops=2).beams.predicted_beam)
    assert_same_tables(nrsim.run(small, plugin, drops=2, workers=2), here)
    assert_same_tables(nrsim.run(small, plugin, drops=2, executor=spawned), here)

    def reading_it_here():
        assert os.getpid() == caller
        return OwnSession(path)

    caller = os.getpid()
    assert nrsim.run(small, reading_it_here, drops=2, executor=spawned).beams.gap_db.equals(here.beams.gap_db)


@pytest.mark.parametrize("exact", [False, True])
def test_a_session_that_travels_sums_integers_as_it_did(tmp_path, exact):
    model = strongest_as_onnx(tmp_path / "m.onnx").read_bytes()
    arrived = unpacked(packed(new_session(model, exact_integers=exact)))
    assert has_exact_integers(arrived) == exact


def test_each_worker_has_one_session_with_one_thread(tmp_path):
    plugin = OwnSession(path := strongest_as_onnx(tmp_path / "m.onnx"))

    def job(_):
        before, opened = psutil.Process().num_threads(), OwnSession(path)
        threads = {int(os.environ["OPENBLAS_NUM_THREADS"]), 1 + psutil.Process().num_threads() - before}
        del opened
        threads.add(plugin.session.get_session_options().intra_op_num_threads)
        return os.getpid(), vars(plugin.session).setdefault("mark", os.urandom(8)), threads

    outcomes = [outcome for _, outcome in locally([job] * 6, 2, None)]
    assert len({(pid, mark) for pid, mark, _ in outcomes}) == len({pid for pid, _, _ in outcomes}) <= 2
    assert all(threads == {1} for _, _, threads in outcomes)


@pytest.mark.parametrize("given", ["bytes", "external data"])
def test_a_session_is_shared_by_copies_and_travels_without_its_files(tmp_path, given):
    path = strongest_as_onnx(tmp_path / "m.onnx")
    if given == "external data":
        onnx.save(onnx.load(path), path, save_as_external_data=True, size_threshold=0)
    plugin = OwnSession(path.read_bytes() if given == "bytes" else path)
    assert (twin := copied(plugin)) is not plugin
    assert twin.session is plugin.session
    content, shown = packed(plugin.session), {"x": np.arange(16, dtype=np.float32)[None]}
    for file in tmp_path.iterdir():
        file.unlink()
    assert np.array_equal(unpacked(content).run(None, shown), plugin.session.run(None, shown))
    for others in (copy.deepcopy, pickle.dumps):  # nothing has changed outside nrsim
        with pytest.raises(TypeError):
            others(plugin)


def test_modules_that_a_function_imports_reach_workers_that_cannot_find_them(small, folder, spawned, expected):
    files = {
        "p.py": "import nrsim\nclass P:\n spec = nrsim.PredictorSpec(64, range(0, 64, 4))\n"
        " def predict(self, seen):\n  from kit.deep import maths\n  return nrsim.Prediction(maths.spread(seen))",
        "kit/__init__.py": "",
        "kit/deep/maths.py": "import numpy as np\nimport kit\ndef spread(seen):\n from ..sizes import width\n"
        " import bias\n return np.repeat(seen.rsrp_dbm, width(), axis=2) + bias.BIAS + 0 * len(kit.__name__)",
        "kit/sizes.py": "def width():\n return 4",
        "bias.py": "import numpy as np\nBIAS = np.arange(64) % 4 == 1",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)

    def same(**where):
        columns = ["predicted_beam", "gap_db"]
        return nrsim.run(small, f"{folder / 'p.py'}:P", drops=2, **where).beams[columns].equals(expected.beams[columns])

    assert same(executor=spawned)
    assert str(folder) not in spawned.submit(eval, "__import__('sys').path").result()
    assert same(workers=2)
    bias = sys.modules["bias"]
    with ThreadPoolExecutor(2) as threads:
        assert same(executor=threads)
    assert sys.modules["bias"] is bias
    bias.BIAS = np.arange(64) % 4 == 2  # as after a reload in a notebook: no worker may keep the old one
    assert not same(workers=2)
    assert not same(executor=spawned)


def test_local_workers_import_a_module_that_cannot_travel(small, folder, spawned, expected):
    nrsim.run(small, drops=2, workers=2)  # they start before the folder is known
    (folder / "locked.py").write_text(
        f"{PLUGIN}\n    def hold(self): return LOCK\nfrom threading import Lock\nLOCK = Lock()"
    )
    (folder / "p.py").write_text("from locked import Mine")
    assert_same_tables(nrsim.run(small, f"{folder / 'p.py'}:Mine", drops=2, workers=2), expected)
    with pytest.raises(nrsim.NrsimError, match=r"cannot be sent to a worker: .*lock"):
        nrsim.run(small, f"{folder / 'p.py'}:Mine", drops=2, executor=spawned)


def test_a_script_that_cannot_travel_is_refused(small):
    lock = threading.Lock()
    with pytest.raises(nrsim.NrsimError, match=r"cannot be sent to a worker: .*lock.*one worker"):
        nrsim.run(small, script=lambda sim: lock and None, drops=2, workers=2)


def test_an_entry_point_that_pip_installed_runs_in_workers(small, folder, expected):
    (source := folder / "source").mkdir()
    (source / "my_models.py").write_text(PLUGIN)
    (source / "pyproject.toml").write_text(
        '[project]\nname = "my-models"\nversion = "1"\n'
        '[project.entry-points."nrsim.predictors"]\nMine = "my_models:Mine"'
    )
    options = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check", "-q"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, "-t", folder / "site-packages", source], check=True
    )
    sys.path.append(str(folder / "site-packages"))
    assert_same_tables(nrsim.run(small, "Mine", drops=2, workers=2), expected)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert_same_tables(nrsim.run(small, "Mine", drops=2, executor=pool), expected)


def run_script(text, folder):
    (folder / "study.py").write_text(PLUGIN + SMALL + text)
    return subprocess.run([sys.executable, "study.py"], cwd=folder, capture_output=True, encoding="utf-8", check=False)


def test_a_script_with_a_guard_spawns_workers(tmp_path, expected):
    done = run_script(f"if __name__ == '__main__': {SPAWN}", tmp_path)
    assert done.returncode == 0, done.stderr
    assert_same_tables(nrsim.load_result(tmp_path / "spawned"), expected)


def test_a_script_without_a_guard_has_local_workers_and_is_told_why_it_cannot_spawn(tmp_path, expected):
    done = run_script(f"nrsim.run(small, Mine, drops=2, workers=2, out='local')\n{SPAWN}", tmp_path)
    assert_same_tables(nrsim.load_result(tmp_path / "local"), expected)
    assert 'not under `if __name__ == "__main__":`' in done.stderr.splitlines()[-1]


def test_a_plugin_from_a_notebook_runs_in_workers(tmp_path, expected, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    local = "nrsim.run(small, Mine, drops=2, workers=2, out='{}')".format
    cells = [PLUGIN.replace("== 1", "== 2"), SMALL, local("draft"), PLUGIN, local("local"), SPAWN]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert not nrsim.load_result(tmp_path / "draft").beams.equals(expected.beams)
    for name in ("local", "spawned"):
        assert_same_tables(nrsim.load_result(tmp_path / name), expected)
