"""Reference curves for a calibration, from a table, and nrsim's deviation from them."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from nrsim.errors import NrsimError
from nrsim.files.table import Table, read_table, reading
from nrsim.study.calibration import Curves

COLUMNS = ("phase", "scenario", "frequency_ghz", "config", "metric", "percentile", "value")
MAX_FILE_BYTES = 20_000_000


def read_reference(path: Path, model: str, carrier_ghz: float, phase: str, config: int | None) -> Curves:
    """The file's curves for one set-up."""
    config = (config or 1) if phase == "full" else None
    with reading(path, MAX_FILE_BYTES):
        curves = _curves(read_table(path), model, carrier_ghz, phase, config)
    if not curves:
        setup = f"{phase}, {model}, {carrier_ghz:g} GHz" + (f", config {config}" if config else "")
        raise NrsimError(f"{path} has no rows for {setup}.")
    return curves


def _curves(table: Table, model: str, carrier_ghz: float, phase: str, config: int | None) -> Curves:
    at = {name: table.column(name) for name in COLUMNS}
    phases, models = (np.char.lower(table.texts(at[name])) for name in ("phase", "scenario"))
    table.refuse(~np.isin(phases, ("large_scale", "full")), at["phase"], "is neither large_scale nor full")
    table = table.rows(
        (phases == phase) & (models == model.lower()) & (table.numbers(at["frequency_ghz"]) == carrier_ghz)
    )
    if config is not None:
        table = table.rows(table.numbers(at["config"]) == config)
    if not len(table):
        return {}
    points = table.numbers(at["percentile"], suffix="%")
    table.refuse(~np.isin(points, range(101)), at["percentile"], "is not a whole number from 0 to 100")
    metrics = np.char.lower(table.texts(at["metric"])).tolist()
    values = table.numbers(at["value"]).tolist()
    curves: Curves = defaultdict(dict)
    for row, (metric, point, value) in enumerate(zip(metrics, points, values, strict=True)):
        if curves[metric].setdefault(round(point), value) != value:
            raise NrsimError(f"{table.place(row)} gives {metric} a second value at percentile {point:g}.")
    return {metric: dict(sorted(curve.items())) for metric, curve in curves.items()}


def deviations(curves: Curves, reference: Curves) -> dict[str, dict[str, float]]:
    """For each metric in both: the deviation at the median, and the largest from the 10th to the 90th percentile.

    They are in dB for metrics in dB, and otherwise in percent of the reference. A missing point gives NaN.
    """
    table = {}
    for metric in (metric for metric in curves if metric in reference):
        ours = curves[metric]
        theirs = reference[metric]
        gaps = {
            p: ours[p] - theirs[p] if metric.endswith("_db") else 100 * (ours[p] / theirs[p] - 1)
            for p in ours
            if 10 <= p <= 90 and p in theirs and (metric.endswith("_db") or theirs[p])
        }
        table[metric] = {"median": gaps.get(50, np.nan), "largest": max(gaps.values(), key=abs, default=np.nan)}
    return table
