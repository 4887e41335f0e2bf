import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Runs the unpacked wheel, not the checkout, and fails on any import of torch.
PROGRAM = """
import sys
sys.modules["torch"] = None
sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in repr(finder).lower()]
from nrsim.cli.app import main
main()
"""


def test_the_wheel_is_whole_and_runs_without_torch(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "build", "*.egg-info", "*.parquet")
    )
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)
    for folder, installed in (("nrsim", "nrsim"), ("models", "nrsim/models"), ("scenarios", "nrsim/scenarios")):
        files = [path.relative_to(source / folder) for path in (source / folder).rglob("*") if path.is_file()]
        assert [file for file in files if not (site / installed / file).is_file()] == []

    settings = ["--set", "network.sites=1", "--set", "duration_s=0.1", "--set", "link.enabled=false"]
    command = [sys.executable, "-c", PROGRAM, "run", "--json", *settings]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, capture_output=True, check=True
    )
    assert json.loads(done.stdout)["predictor"] == "spatial_16_64"
