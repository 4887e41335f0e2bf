"""Wall-clock time of whole commands, start-up included, on two cores. It needs the `train` extra.

python benchmarks/command_speed.py
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from tables import print_table
from timing import command_s

ONE_CELL = "run --set network.sites=1 --set network.sectors_per_site=1 --set duration_s=0.1"
COMMANDS = (
    "run paper-sbp --drops 12 --workers 1",
    "run paper-sbp --drops 12 --workers 2",
    "--help",
    "list",
    ONE_CELL,
    "check spatial_16_64",
    "calibrate --phase full",
    "compare --predictor exhaustive --predictor adaptive --drops 6 --workers 2 --out study",
    "report study",
    "chart study/2-adaptive --out charts",
    "collect paper-sbp --drops 200 --workers 2 --out data",
    "train data --out own.onnx",
    "evaluate data --predictor own.onnx",
    "run --trace 5000-sweeps.csv --trace-unit dbm --predictor strongest",
    "run --trace 50000-sweeps.csv --trace-unit dbm --predictor strongest",
    "run --paths 100-steps.parquet",
    "run --paths 1000-steps.parquet",
    "run paper-sbp --set gnb.codebook=any-weights.npy --predictor exhaustive",
    "run paper-sbp --predictor exhaustive",
    "paper --quick --workers 2",
)


def write_inputs(folder):
    """Traces of 20 passes of unequal length, 30 paths from 3 sites to each of 20 UEs, and beams of random phases."""
    rng = np.random.default_rng(0)
    for sweeps in (5000, 50_000):
        values = pd.DataFrame(rng.normal(-90, 5, (sweeps, 64)).round(1)).add_prefix("beam_")
        values.assign(ue=(20 * np.linspace(0, 0.999, sweeps) ** 2).astype(int)).to_csv(
            folder / f"{sweeps}-sweeps.csv", index=False
        )
    for steps in (100, 1000):
        step, site, ue, path = (each.ravel() for each in np.indices((steps, 3, 20, 30)))
        drawn = {
            name: rng.uniform(*span, (3, 20, 30))[site, ue, path]
            for name, span in {
                "aod_deg": (-180, 180),
                "zod_deg": (90, 120),
                "aoa_deg": (-180, 180),
                "zoa_deg": (60, 90),
                "delay_ns": (100, 900),
                "gain_db": (-140, -115),
            }.items()
        }
        links = {"time_ms": 20 * step, "site": site, "ue": ue, "phase_deg": rng.uniform(0, 360, len(step))}
        pd.DataFrame(links | drawn).to_parquet(folder / f"{steps}-steps.parquet")
    np.save(folder / "any-weights.npy", np.exp(2j * np.pi * rng.random((64, 32))))


def times(folder):
    command_s(ONE_CELL, folder)  # compiles the kernels
    for each in COMMANDS:
        yield f"`{each}`", min(command_s(each, folder) for _ in range(5 if each in ("--help", "list", ONE_CELL) else 1))
    yield (
        "The one-cell run, with nothing compiled",
        command_s(ONE_CELL, folder, os.environ | {"NUMBA_CACHE_DIR": str(folder)}),
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        write_inputs(Path(scratch))
        found = list(times(Path(scratch)))
    print_table(
        {"`nrsim`": what, "Seconds": f"{s:.2f}", "Over the first": f"{s / found[0][1]:.3f}"} for what, s in found
    )
