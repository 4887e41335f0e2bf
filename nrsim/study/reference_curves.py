"""Reference curves for a calibration, from a CSV file, and nrsim's deviation from them."""

import csv
import re
from collections import defaultdict
from io import StringIO
from math import isfinite
from pathlib import Path

import numpy as np

from nrsim.errors import NrsimError
from nrsim.study.calibration import Curves

COLUMNS = ("phase", "scenario", "frequency_ghz", "config", "metric", "percentile", "value")
MAX_FILE_BYTES = 20_000_000


def read_reference(path: Path, model: str, carrier_ghz: float, phase: str, config: int | None) -> Curves:
    """The file's curves for one set-up."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise NrsimError(f"a reference file may hold at most {MAX_FILE_BYTES:,} bytes.")
        wanted = (phase, model.lower(), carrier_ghz, (config or 1) if phase == "full" else None)
        curves = _curves(path.read_text(encoding="utf-8-sig"), wanted)
    except OSError as error:
        raise NrsimError(f"{path}: cannot read the file: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise NrsimError(f"{path}: the file is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (NrsimError, csv.Error) as error:
        raise NrsimError(f"{path}: {error}") from None
    if not curves:
        setup = f"{phase}, {model}, {carrier_ghz:g} GHz" + (f", config {wanted[3]}" if wanted[3] else "")
        raise NrsimError(f"{path} has no rows for {setup}.")
    return curves


def _curves(text: str, wanted: tuple[str, str, float, int | None]) -> Curves:
    header = re.search(r"^(?=.*percentile)(?=.*metric).*?([,;\t|]).*$", text, re.IGNORECASE | re.MULTILINE)
    if header is None:
        raise NrsimError(f"no line names the columns {', '.join(COLUMNS)}.")
    rows = csv.reader(StringIO(text[header.start() :]), delimiter=header[1], skipinitialspace=True)
    names = [re.sub(r"\W+", "_", name.strip().lower()) for name in next(rows)]
    for name in (name for name in COLUMNS if names.count(name) != 1):
        raise NrsimError(f"it needs one column named {name}.")
    curves: Curves = defaultdict(dict)
    for row in rows:
        cells, line = [cell.strip() for cell in row], rows.line_num + text.count("\n", 0, header.start())
        if not any(cells) or cells[0].startswith("#"):
            continue
        if len(cells) <= max(map(names.index, COLUMNS)) or any(cells[len(names) :]):
            raise NrsimError(f"line {line} has {len(cells)} fields, and the header has {len(names)}.")
        phase, model, carrier, config, metric, percentile, value = (cells[names.index(name)] for name in COLUMNS)
        if phase.lower() not in ("large_scale", "full") or not metric:
            raise NrsimError(f"line {line} needs a metric, and large_scale or full as its phase, not '{phase}'.")
        key = (
            phase.lower(),
            model.lower(),
            _number(carrier, line),
            _number(config, line) if phase.lower() == "full" else None,
        )
        if key == wanted:
            point, number = _number(percentile.removesuffix("%"), line), _number(value, line)
            if point != round(point) or not 0 <= point <= 100:
                raise NrsimError(f"line {line}: a percentile is a whole number from 0 to 100, not {percentile}.")
            if curves[metric.lower()].setdefault(round(point), number) != number:
                raise NrsimError(f"line {line} gives {metric} a second value at percentile {percentile}.")
    return {metric: dict(sorted(curve.items())) for metric, curve in curves.items()}


def _number(text: str, line: int) -> float:
    # No value here reaches a thousand in a form that needs grouping, so a comma is a decimal mark.
    try:
        number = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        number = np.nan
    if not isfinite(number):
        raise NrsimError(f"line {line}: '{text}' is not a number.")
    return number


def deviations(curves: Curves, reference: Curves) -> dict[str, dict[str, float]]:
    """For each metric in both: the deviation at the median, and the largest from the 10th to the 90th percentile.

    They are in dB for metrics in dB, and otherwise in percent of the reference. A missing point gives NaN.
    """
    table = {}
    for metric in (metric for metric in curves if metric in reference):
        ours, theirs = curves[metric], reference[metric]
        gaps = {
            p: ours[p] - theirs[p] if metric.endswith("_db") else 100 * (ours[p] / theirs[p] - 1)
            for p in ours
            if 10 <= p <= 90 and p in theirs and (metric.endswith("_db") or theirs[p])
        }
        table[metric] = {"median": gaps.get(50, np.nan), "largest": max(gaps.values(), key=abs, default=np.nan)}
    return table
