"""Compiled code is kept, wherever nrsim is installed."""

import os
import subprocess
import sys

import pytest

USE = """
from nrsim.compiled.jit import kernel
double = kernel(lambda x: 2 * x)
print(double(21), len(double.stats.cache_hits))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it moves the user's cache folder by XDG_CACHE_HOME")
@pytest.mark.parametrize("has_home", [True, False])
def test_a_read_only_install_keeps_its_code_in_the_users_cache_or_says_that_it_cannot(tmp_path, has_home):
    # A file in a folder's place stops even root from writing there.
    for blocked in ("__pycache__", *["cache"] * (not has_home)):
        (tmp_path / blocked).touch()
    (tmp_path / "use.py").write_text(USE)
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | {
        "XDG_CACHE_HOME": str(tmp_path / "cache")
    }
    first, second = (
        subprocess.run(
            [sys.executable, tmp_path / "use.py"], env=environment, capture_output=True, text=True, check=True
        )
        for _ in range(2)
    )
    assert (first.stdout.split(), second.stdout.split()) == (["42", "0"], ["42", str(int(has_home))])
    assert ("NUMBA_CACHE_DIR" in second.stderr) != has_home
