"""Runs that are stopped, resumed, or spread over workers give the same tables, and never mix with others."""

import errno
import json
import os
import runpy
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import psutil
import pytest
from helpers import Strongest, WrongUntil, assert_same_tables, cli, strongest_as_onnx

import nrsim
from nrsim.plugins.fingerprint import digest
from nrsim.plugins.run_plugins import Plugins
from nrsim.results import tables
from nrsim.results.campaign import campaign
from nrsim.runs.groups import Run, simulate

SETTINGS = {"network.sites": 1, "network.ues_per_sector": 4, "duration_s": 0.2, "warmup_s": 0.04}
SETTINGS |= {"handover.ideal": False, "link.tdd_pattern": "D", "link.max_rank": 2}  # `paper-sbp` is then `small`
SMALL = ["paper-sbp", *(word for key, value in SETTINGS.items() for word in ("--set", f"{key}={value}"))]
PLUGIN = """
from pathlib import Path

import numpy as np

import nrsim
import sibling


class Mine:
    spec = nrsim.PredictorSpec(64, range(0, 64, 4))

    def __init__(self):
        self.bias = np.load(Path(__file__).with_name("bias.npy"))

    def predict(self, seen):
        return nrsim.Prediction(sibling.spread(seen.rsrp_dbm) + self.bias)
"""
SIBLING = "import numpy as np\nWIDTH = 4\ndef spread(values):\n    return np.repeat(values, WIDTH, axis=2)\n"
posix_only = pytest.mark.skipif(os.name != "posix", reason="it sends signals to a process group")


@pytest.fixture
def home(tmp_path):
    (folder := tmp_path / "home").mkdir()
    (folder / "mine.py").write_text(PLUGIN)
    (folder / "sibling.py").write_text(SIBLING)
    np.save(folder / "bias.npy", np.arange(64) % 4 == 1)
    return folder


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("**/ues/drop-*.parquet")}


@posix_only
@pytest.mark.parametrize("blow", ["ctrl-c", "kill a worker", "kill all"])
def test_a_stopped_comparison_resumes_to_the_same_tables(small, tmp_path, blow):
    arguments = ["compare", *SMALL, "--predictor", "bl_8_64", "--predictor", "sbp2_16_64", "--drops", "20"]
    arguments += ["--out", str(out := tmp_path / "out")]
    command = [sys.executable, "-m", "nrsim", *arguments, "--workers", "2"]
    # A job in a shell's background inherits an ignored Ctrl-C.
    options = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options) as running:
        while len(list(out.glob("*/link_events/drop-*"))) < 5:
            assert running.poll() is None
            time.sleep(0.005)
        before = {
            path: stamp for path, stamp in stamps(out).items() if (path.parents[1] / "link_events" / path.name).exists()
        }
        if blow == "kill a worker":
            next(each for each in psutil.Process(running.pid).children() if "LokyProcess" in str(each.cmdline())).kill()
        else:
            os.killpg(running.pid, signal.SIGINT if blow == "ctrl-c" else signal.SIGKILL)
        said = running.communicate()[1].decode()
    assert running.returncode != 0
    assert blow == "kill all" or "the same command goes on" in said
    assert len(stamps(out)) < 40
    with pytest.raises(nrsim.NrsimError, match="has not finished"):
        nrsim.load_results(out)

    resumed = nrsim.compare(small, ["bl_8_64", "sbp2_16_64"], drops=20, out=out)
    assert before.items() <= stamps(out).items()
    assert not list(out.glob("**/.*"))
    for own, whole in zip(resumed, nrsim.compare(small, ["bl_8_64", "sbp2_16_64"], drops=20), strict=True):
        assert_same_tables(own, whole)
        assert own.summary == whole.summary


def test_a_full_disk_loses_nothing_that_was_finished(small, tmp_path, monkeypatch):
    publish, room = tables.publish, iter(range(2 * len(tables.COLUMNS) + 1))

    def filling(hidden, path):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        return publish(hidden, path)

    with monkeypatch.context() as patch:
        patch.setattr(tables, "publish", filling)
        with pytest.raises(OSError, match="No space"):
            nrsim.run(small, drops=4, out=tmp_path)
    done = []
    assert_same_tables(nrsim.run(small, drops=4, out=tmp_path, progress=done.append), nrsim.run(small, drops=4))
    assert (done[0], sum(done)) == pytest.approx((2, 4))


def test_more_drops_extend_a_run_and_fewer_are_refused(small, tmp_path):
    nrsim.run(small, Strongest(), drops=2, out=tmp_path)
    before, extended = stamps(tmp_path), nrsim.run(small, Strongest(), drops=3, out=tmp_path)
    assert before.items() < stamps(tmp_path).items()
    assert extended.summary == nrsim.run(small, Strongest(), drops=3).summary
    with pytest.raises(nrsim.NrsimError, match="already holds 3 drops"):
        nrsim.run(small, Strongest(), drops=2, out=tmp_path)


def blocker(seconds):
    return lambda sim: sim.place_blocker(0, seconds)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 1}, "seed was 0"),
        ({"scenario": nrsim.Scenario.load("paper-sbp").override(SETTINGS | {"gnb.rows": 2})}, "gnb.rows was 4"),
        ({"predictor": WrongUntil(0.2)}, "the predictor has changed"),
        ({"script": blocker(0.2)}, "the script has changed"),
        ({"training_drops": True}, "training_drops was False"),
    ],
)
def test_a_changed_run_is_never_mixed_with_old_results(small, tmp_path, changes, message):
    arguments = {"scenario": small, "predictor": WrongUntil(0.1), "script": blocker(0.1), "out": tmp_path}
    nrsim.run(**arguments)
    before = {path: path.read_bytes() for path in tmp_path.glob("**/*.*")}
    with pytest.raises(nrsim.NrsimError, match=message):
        nrsim.run(**arguments | changes, drops=2)
    assert before == {path: path.read_bytes() for path in tmp_path.glob("**/*.*")}


def test_a_changed_model_or_module_is_noticed_from_another_process(small, home):
    command = ["run", *SMALL, "--predictor", "mine.py:Mine", "--out", "out"]
    assert [cli(*command, "--drops", drops, cwd=home).returncode for drops in (1, 2)] == [0, 0]
    (home / "sibling.py").write_text(SIBLING.replace("values, WIDTH", "values * 2.0, WIDTH"))
    assert "the predictor has changed" in cli(*command, "--drops", 3, cwd=home).stderr

    nrsim.run(small, strongest_as_onnx(home / "m.onnx"), out=home / "onnx")
    with pytest.raises(nrsim.NrsimError, match="the predictor has changed"):
        nrsim.run(small, strongest_as_onnx(home / "m.onnx", np.float64), out=home / "onnx")


def test_digests_follow_what_code_can_reach():
    def defined(text):
        exec(text, names := {"__name__": "notebook"})
        return digest(names["plugin"])

    text = "import numpy as np\nGAIN = np.ones(3)\nOTHER = 1\ndef helper(): return GAIN\n"
    text += (
        "class P:\n    names = {'a', 'b'}\n    @property\n    def f(self): return [helper() for _ in 'x']\nplugin = P()"
    )
    assert defined(text) == defined("# a comment\n" + text.replace("OTHER = 1", "OTHER = 2"))
    edits = [("ones", "zeros"), ("return GAIN", "return -GAIN"), ("'b'", "'c'"), ("P()", "P(); plugin.x = 1")]
    assert len({defined(text), *(defined(text.replace(*edit)) for edit in edits)}) == 5


def test_digests_follow_late_imports_files_beside_the_code_and_shared_objects(home, monkeypatch):
    text = "def f(): return 1\ndef g(): return 2\nclass P:\n    use, both = f, [f, g]\n    def predict(self):\n"
    text += "        import late_sibling, sys\n        return late_sibling.X, __file__, 'bias.npy'\n"
    monkeypatch.syspath_prepend(home)

    def defined(text, path=home / "p.py"):
        path.write_text(text)
        sys.modules.pop("late_sibling", None)
        return digest(runpy.run_path(str(path))["P"])

    (home / "late_sibling.py").write_text("X = 1")
    digests = [defined(text)]
    assert defined(text, home / "copy.py") == digests[0] == digest(runpy.run_path(str(home / "p.py"))["P"])
    (home / "late_sibling.py").write_text("X = 22")
    digests.append(defined(text))
    np.save(home / "bias.npy", 0)
    digests += [defined(text), defined(text.replace("= f,", "= g,"))]
    assert len(set(digests)) == 4


def test_digests_of_torch_modules_and_streams():
    torch = pytest.importorskip("torch", reason="it needs the `train` extra")

    def made(seed):
        torch.manual_seed(seed)
        layer = torch.nn.Linear(2, 2)
        exported = torch.export.export(layer, (torch.ones(2),)).module()
        compiled = torch.compile(layer, backend="eager")
        return [digest((each, sys.stderr)) for each in (exported, compiled, layer.bfloat16())]

    assert made(0) == made(0)
    assert not set(made(0)) & set(made(1))


def test_a_worker_that_outlives_its_run_adds_nothing_to_the_next(small, tmp_path):
    with campaign(tmp_path / "out", {".": {}}, 1) as place:
        pass
    with pytest.raises(FileNotFoundError):
        simulate((Run(small, Plugins(small, None, None)),), [place], 0)
    assert not list(tmp_path.glob("**/*.parquet"))


def test_two_runs_cannot_share_a_folder(small, tmp_path):
    with pytest.raises(nrsim.PluginError, match="Another run is writing"):
        nrsim.run(small, out=tmp_path, script=lambda _: nrsim.run(small, out=tmp_path))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, lambda n: ProcessPoolExecutor(n, get_context("spawn"))])
def test_any_executor_gives_the_same_tables(small, pool):
    with pool(2) as executor:
        spread = nrsim.run(small, Strongest, script=blocker(0.1), drops=3, executor=executor)
    assert_same_tables(spread, nrsim.run(small, Strongest, script=blocker(0.1), drops=3))


def test_dask_workers_need_none_of_the_users_files(home, tmp_path):
    distributed = pytest.importorskip("distributed", reason="it needs the `cluster` extra")
    strongest_as_onnx(home / "m.onnx")
    command = ["compare", *SMALL, "--predictor", "mine.py:Mine", "--predictor", "m.onnx", "--drops", 3, "--json"]
    local = json.loads(cli(*command, "--out", "local", cwd=home).stdout)

    def forbid(folder):
        """From now on, this worker cannot touch the user's folder."""

        def watch(event, arguments):
            if event in ("open", "os.listdir", "os.mkdir") and folder in str(arguments[0]):
                raise PermissionError(f"a worker reached {arguments[0]}")

        sys.addaudithook(watch)

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, distributed.Client(cluster) as client:
        client.run(forbid, str(home))
        done = cli(*command, "--out", "far", "--scheduler", cluster.scheduler_address, cwd=home)
    assert json.loads(done.stdout) == local
    for pair in zip(nrsim.load_results(home / "far"), nrsim.load_results(home / "local"), strict=True):
        assert_same_tables(*pair)


@posix_only
def test_local_workers_open_no_port(small):
    ports = []
    family = lambda: [psutil.Process(), *psutil.Process().children(recursive=True)]  # noqa: E731
    listening = lambda: {c.laddr for each in family() for c in each.net_connections() if c.status == "LISTEN"}  # noqa: E731
    before = listening()
    nrsim.run(small, drops=2, workers=2, progress=lambda _: ports.append(listening() - before))
    assert ports == [set()] * 3


def test_a_summary_alone_holds_only_its_small_tables(small):
    brief = nrsim.run(small, drops=2, summary_only=True)
    assert (len(brief.beams), len(brief.messages), brief.summary) == (0, 0, nrsim.run(small, drops=2).summary)
