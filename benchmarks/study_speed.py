"""Wall-clock time of whole commands, start-up included, on two cores. It needs the `train` extra.

python benchmarks/study_speed.py
"""

import subprocess
import sys
from tempfile import TemporaryDirectory
from time import perf_counter

COMMANDS = (
    "run paper-sbp --drops 24 --workers 1",
    "run paper-sbp --drops 24 --workers 2",
    "collect paper-sbp --drops 200 --workers 2 --out data",
    "train data --out own.onnx",
    "train data --recipe sbp2_16_64 --out paper.onnx",
    "paper --quick --workers 2",
)


def seconds(command, folder):
    start = perf_counter()
    subprocess.run([sys.executable, "-m", "nrsim", *command.split()], cwd=folder, check=True, stdout=sys.stderr)
    return perf_counter() - start


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        seconds("run paper-sbp --set network.sites=1 --set duration_s=0.1", scratch)  # compiles the kernels
        print("| `nrsim` | Seconds | Over the first |\n|---|---|---|")
        times = []
        for each in COMMANDS:
            times.append(seconds(each, scratch))
            print(f"| `{each}` | {times[-1]:.0f} | {times[-1] / times[0]:.3f} |", flush=True)
