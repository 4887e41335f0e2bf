"""ONNX Runtime's telemetry is off unless the user turns it on."""

import os
import subprocess
import sys

import pytest

import nrsim

STUDY = """
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import nrsim
import onnxruntime

if __name__ == "__main__":
    scenario = nrsim.Scenario().override({"network.sites": 1, "duration_s": 0.05, "link.enabled": False})
    nrsim.run(scenario, drops=2, workers=2)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        nrsim.run(scenario, executor=pool)
"""
# This stands in for ONNX Runtime, so that no test starts its telemetry.
IMPORTED_FIRST = """
import os, sys
from unittest.mock import Mock

onnxruntime = sys.modules["onnxruntime"] = Mock()
import nrsim.predictors.onnx_file
print(os.environ["ORT_DISABLE_TELEMETRY"], onnxruntime.disable_telemetry_events.called)
"""


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def environment(home):
    """A new user's. Nothing else is passed on, since ONNX Runtime also keeps quiet where it sees variables of CI."""
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH", "SYSTEMROOT") if name in os.environ}
    return kept | {"HOME": str(home)}


def test_a_study_and_its_workers_leave_nothing_in_the_home_folder(tmp_path, home, environment):
    (tmp_path / "study.py").write_text(STUDY)
    subprocess.run([sys.executable, "study.py"], cwd=tmp_path, env=environment, check=True)
    assert list(home.rglob("*")) == []


def test_a_dask_worker_that_was_started_elsewhere_leaves_nothing(small, tmp_path, home, environment):
    distributed = pytest.importorskip("distributed", reason="it needs the `cluster` extra")
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        options = ["--no-nanny", "--no-dashboard", "--host", "127.0.0.1", "--local-directory", tmp_path]
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, *options]
        with subprocess.Popen(command, env=environment) as worker, distributed.Client(cluster) as client:
            try:
                client.wait_for_workers(1, timeout=120)
                nrsim.run(small, "sbp2_16_64", executor=client)
            finally:
                worker.kill()
    assert list(home.rglob("*")) == []


@pytest.mark.parametrize(("chosen", "expected"), [({}, "1 True"), ({"ORT_DISABLE_TELEMETRY": "0"}, "0 False")])
def test_a_runtime_that_was_imported_first_is_silenced_unless_the_user_chose_otherwise(environment, chosen, expected):
    said = subprocess.check_output([sys.executable, "-c", IMPORTED_FIRST], env=environment | chosen, text=True)
    assert said.strip() == expected
