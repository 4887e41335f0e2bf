"""Work that cannot fit the memory that it may use is refused, whoever set the limit."""

import subprocess
import sys
import tracemalloc

import numpy as np
import psutil
import pytest

import nrsim
from nrsim.link.packet_figures import packet_figures
from nrsim.link.queues import fill_queues
from nrsim.link.traffic import traffic_of
from nrsim.simulation import memory, memory_caps
from nrsim.streams import Streams

UNLIMITED_V1 = 9223372036854771712
linux_only = pytest.mark.skipif(not psutil.LINUX, reason="only Linux enforces a ulimit on memory")


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    """Gives this process the control groups that a test describes."""

    def describe(own, limits):
        (tmp_path / "own").write_text(own)
        for name, limit in limits.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{limit}\n")
        monkeypatch.setattr(memory_caps, "_OWN_CGROUPS", tmp_path / "own")
        monkeypatch.setattr(memory_caps, "_CGROUPS", tmp_path)

    return describe


@pytest.mark.parametrize(
    ("own", "limits"),
    [
        ("0::/\n", {"memory.max": 500_000_000}),
        ("0::/a/b\n", {"a/b/memory.max": "max", "a/b/memory.high": 500_000_000}),
        ("0::/job/step\n", {"job/step/memory.max": "max", "job/memory.max": 500_000_000, "other/memory.max": 1}),
        ("5:cpu:/x\n4:memory:/docker/unseen\n0::/\n", {"memory/memory.limit_in_bytes": 500_000_000}),
        (
            "4:memory:/job/step\n",
            {"memory/job/step/memory.limit_in_bytes": UNLIMITED_V1, "memory/job/memory.limit_in_bytes": 500_000_000},
        ),
    ],
)
def test_a_control_groups_limit_is_respected(cgroups, own, limits):
    cgroups(own, limits)
    with pytest.raises(nrsim.NrsimError, match=r"needs about 0\.\d+ GB, and the container or job allows 0\.50 GB"):
        nrsim.run()


@pytest.mark.parametrize(
    "variables",
    [
        {"SLURM_MEM_PER_NODE": "1024"},
        {"SLURM_MEM_PER_NODE": "1G"},
        {"SLURM_MEM_PER_NODE": "0", "SLURM_MEM_PER_CPU": "256", "SLURM_CPUS_ON_NODE": "4"},
    ],
)
def test_workers_share_a_slurm_jobs_memory(small, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    nrsim.run(small)
    with pytest.raises(nrsim.NrsimError, match=r"the Slurm job allows 1\.07 GB\. Use fewer workers"):
        nrsim.run(small, drops=4, workers=4)


def test_fewer_workers_and_smaller_groups_are_chosen_under_a_cap(cgroups, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    scenario = nrsim.Scenario()
    assert memory.affordable_workers(scenario) > 1
    assert memory.most_sharing(scenario, 1) > 1
    cgroups("0::/\n", {"memory.max": 1_200_000_000})
    assert (memory.affordable_workers(scenario), memory.most_sharing(scenario, 1)) == (1, 1)


def run_under(ulimit, *arguments):
    command = ["bash", "-c", f'ulimit {ulimit} && exec "$@"', "-", sys.executable, "-m", "nrsim", *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)


@linux_only
@pytest.mark.parametrize("ulimit", ["-v 400000", "-v 4000000", "-d 200000", "-d 4000000"])
def test_a_ulimit_is_named_in_one_line(ulimit):
    done = run_under(ulimit, "run", "--set", "network.ues_per_sector=120")
    [line] = done.stderr.splitlines()
    assert done.returncode == 2
    assert "needs about" in line
    assert f"ulimit {ulimit[:2]} allows" in line


@linux_only
def test_a_ulimit_that_torch_cannot_load_under_is_named(tmp_path):
    pytest.importorskip("torch", reason="it needs the `train` extra")
    done = run_under("-v 1200000", "train", "data", "--out", tmp_path)
    assert done.stderr.startswith("Error: Loading torch needs about")


def test_a_ulimit_holds_for_each_worker_and_counts_what_the_libraries_have_mapped(monkeypatch):
    # A worker needs about 0.9 GB: it fits beside 0.5 GB of libraries, but not beside 0.9 GB.
    monkeypatch.setattr(memory_caps, "_ulimits", lambda: {"ulimit -v": 1_600_000_000})
    monkeypatch.setattr(memory_caps, "_mapped_bytes", lambda _: 500e6)
    memory.check_memory(nrsim.Scenario(), workers=3, drops_held=0)
    monkeypatch.setattr(memory_caps, "_mapped_bytes", lambda _: 900e6)
    with pytest.raises(nrsim.NrsimError, match=r"ulimit -v allows 1\.60 GB"):
        memory.check_memory(nrsim.Scenario(), workers=3, drops_held=0)


def test_ftp_arrivals_are_counted(small):
    busy = small.override({"traffic.model": "ftp3", "traffic.files_per_s": 1000, "duration_s": 20})
    counted = memory.drop_bytes(busy) - memory.drop_bytes(busy.override({"traffic.model": "full_buffer"}))
    tracemalloc.start()
    try:
        packet_figures(busy, fill_queues(busy, Streams(0, 0), *traffic_of(busy)), np.zeros(busy.ues, np.int64))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert counted == pytest.approx(peak, rel=0.3)

    huge = busy.override({"network.ues_per_sector": 1000, "duration_s": 80_000})
    with pytest.raises(nrsim.NrsimError, match="Most of it is for FTP arrivals"):
        nrsim.run(huge, summary_only=True)


def test_training_is_refused_under_a_cap(small, tmp_path, cgroups):
    pytest.importorskip("torch", reason="it needs the `train` extra")
    data = nrsim.collect(small, tmp_path / "data", drops=3)
    cgroups("0::/\n", {"memory.max": 400_000_000})
    with pytest.raises(nrsim.NrsimError, match=r"Training needs about .* the container or job allows 0\.40 GB"):
        nrsim.train(data, tmp_path / "mine.onnx")


def test_memory_that_runs_out_all_the_same_is_explained(small, tmp_path, monkeypatch):
    monkeypatch.setattr("nrsim.simulation.drop.World", lambda *_: np.empty(2**60, np.uint8))
    for work in (nrsim.run, nrsim.collect):
        with pytest.raises(nrsim.NrsimError, match=r"ran out of memory, of which .* allows"):
            work(small, out=tmp_path)
