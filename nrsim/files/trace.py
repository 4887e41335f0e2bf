"""Measured beam sweeps: a row per sweep and a column per beam."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from nrsim.errors import NrsimError
from nrsim.files.table import LIKE_PASS, LIKE_UE, METRES, SECONDS, Table, key, read_table, reading
from nrsim.limits import MAX_BEAMS

_TIMES = ("time", "timestamp", "t", "datetime")
_UES = ("ue", "ue_id", "ue_index")
_PASSES = ("pass", "pass_id", "pass_index", "seq_index")
_LIKE_TIME = ".*time.*|epoch.*|elapsed.*|seconds?|ts"
# "db" says only that the values are not linear.
Unit = Literal["dbm", "linear", "db"] | None
_UNITS: dict[str, Unit] = {"dbm": "dbm", "linear": "linear", "mw": "linear", "db": "db"}


class Trace(NamedTuple):
    """`values` is [sweep, beam], NaN where missing; `labels` and `time_s` are [sweep]; `xy_m` is [sweep, 2]."""

    values: np.ndarray
    labels: np.ndarray | None
    time_s: np.ndarray | None
    xy_m: np.ndarray | None
    unit: Unit


def read_trace(path: Path) -> Trace:
    """Sweeps keep the file's order, except that those of one label are sorted by time among their own rows."""
    with reading(path):
        table = read_table(path)
        beams, unit = _beam_columns(table) if table.headings else (list(range(len(table.columns))), None)
        if not 2 <= len(beams) <= MAX_BEAMS:
            raise NrsimError(
                f"a trace has a row per sweep and a column for each of 2 to {MAX_BEAMS} beams, not {len(beams):,}."
            )
        values = np.ascontiguousarray(np.stack([table.numbers(column, missing=True) for column in beams]).T)
        if not table.headings:
            _refuse_other_data(values, is_text=table.lines is not None)
        labels = _labels(table)
        time_s = _times(table)
        _refuse_stand_ins(table, has_times=time_s is not None)
        if len(table.empty_lines) and len(beams) == len(table.columns):
            raise NrsimError(
                f"line {table.empty_lines[0]} holds only delimiters, so it may be a blank row or a lost sweep. "
                "Delete it, or write NaN in its cells."
            )
        x_m, y_m = (table.quantity([axis], METRES) for axis in "xy")
        if (x_m is None) != (y_m is None):
            raise table.lacks("both x_m and y_m, or neither")
        xy_m = None if x_m is None or y_m is None else np.stack([x_m, y_m], axis=1)
        if time_s is not None and (order := _in_time(table, time_s, labels)) is not None:
            values = values[order]
            time_s = time_s[order]
            xy_m = None if xy_m is None else xy_m[order]
        return Trace(values, labels, time_s, xy_m, unit)


def read_labels(path: Path) -> np.ndarray:
    """[sweep] of str, from a file of one column, or with columns named as in a trace."""
    with reading(path):
        table = read_table(path)
        if (labels := _labels(table)) is not None:
            return labels
        columns = [column for column in range(len(table.columns)) if not table.headings or table.keys[column]]
        if len(columns) != 1:
            raise table.lacks("a single column, or one named ue or pass")
        labels = table.texts(columns[0])
        # Above names that are not numbers, only its wording tells a heading.
        headed = not table.headings and key(labels[0]) in map(key, (*_UES, *_PASSES, "label"))
        return labels[int(headed) :]


def _beam_columns(table: Table) -> tuple[list[int], Unit]:
    """The columns whose headings differ only in a number, in its order, and the unit that they state."""
    families: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
    for column, heading in enumerate(table.headings or ()):
        if match := re.fullmatch(r"(.*?)(\d{1,9})(\D*)", heading):
            families[key(match[1]), key(match[3])].append((int(match[2]), column))
    runs = [name for name, members in families.items() if len(members) > 1 and name[0] != "unnamed"]
    powers = [name for name in runs if re.search(r"rsrp|rss|pwr|power|dbm|^(beam|b|)$", "".join(name))]
    if not runs:
        raise table.lacks("a column per beam, with headings such as beam_0, beam_1, ...")
    if len(runs := powers or runs) > 1:
        first, second = (table.name(families[name][0][1]) for name in runs[:2])
        raise NrsimError(f"{first} and {second} each start a series that could be the beams. Keep one series.")
    members = sorted(families.pop(runs[0]))
    first_number = min(members[0][0], 1)
    for expected, (number, column) in enumerate(members, first_number):
        if number != expected:
            raise NrsimError(
                f"{table.name(column)} stands where beam {expected} is due. "
                "Number the beams from 0 or 1, each once and without gaps."
            )
    for number, column in (others[0] for others in families.values() if len(others) == 1):
        if number in (first_number - 1, members[-1][0] + 1) and not table.keys[column].startswith("unnamed"):
            raise NrsimError(f"{table.name(column)} may be a beam. Head it like the others, or without a number.")
    words = {word for _, column in members for word in re.findall("[a-z]+", table.name(column).lower())}
    if "dbw" in words:
        raise NrsimError(f"{table.name(members[0][1])} is in dBW. Add 30 to the values, and head them dBm.")
    return [column for _, column in members], next((unit for word, unit in _UNITS.items() if word in words), None)


def _refuse_stand_ins(table: Table, has_times: bool) -> None:
    if table.find(*_UES) is None:
        table.refuse_stand_in(LIKE_UE, "ue")
    if table.find(*_PASSES) is None:
        table.refuse_stand_in(f"{LIKE_PASS}|pass|seq(uence)?", "pass")
    if not has_times:
        table.refuse_stand_in(_LIKE_TIME, "time_s")
        for column, values in enumerate(table.columns):
            if re.match(r"\d{4}-\d\d-\d\d[ T]\d\d:", str(values[0])) and str(values[0]) != str(values[-1]):
                raise NrsimError(f"{table.name(column)} holds timestamps. Name it time, or remove it.")


def _refuse_other_data(values: np.ndarray, is_text: bool) -> None:
    """Without headings, a column that is unlike all the beams is likely a time, an index or a position."""
    remedy = "Remove it, or name the columns in a header: time_s, ue, beam_0, beam_1, ..."
    if is_text and np.isnan(values[:, 0]).all():
        raise NrsimError(f"column 1 is empty, so it may not be a beam. {remedy}")
    sample = values[:1000]
    sample = sample[np.isfinite(sample).all(axis=1)]
    steps = np.diff(sample[:2], axis=1)
    even = (np.ptp(steps, axis=1) < 0.01 * np.abs(steps[:, 0])).tolist()
    if is_text and values.shape[1] > 4 and even == [True, False]:
        raise NrsimError(f"the first row is evenly spaced, so it may be the beams' angles or numbers. {remedy}")
    if len(sample) < 3:
        return
    steps = np.diff(sample, axis=0)
    signs = {
        "rises like a time or an index": (steps > 0).all(axis=0) & (np.isclose(steps, steps[0]).all(axis=0)),
        "holds only whole numbers": (sample == sample.round()).all(axis=0) & (steps != 0).any(axis=0),
        "is never negative": (sample >= 0).all(axis=0) & ((sample < 0).all(axis=0).mean() > 0.5),
    }
    for sign, columns in signs.items():
        if (columns[0] or columns[-1]) and columns.mean() <= 0.25:
            column = 1 if columns[0] else len(columns)
            raise NrsimError(f"column {column} {sign}, unlike the others, so it may not be a beam. {remedy}")


def _labels(table: Table) -> np.ndarray | None:
    columns = [column for names in (_UES, _PASSES) if (column := table.find(*names)) is not None]
    parts = [table.texts(column) for column in columns]
    return np.char.add(np.char.add(parts[0], "/"), parts[1]) if len(parts) == 2 else next(iter(parts), None)


def _times(table: Table) -> np.ndarray | None:
    """Timestamps count from the earliest."""
    column = table.find(*_TIMES)
    if column is None or table.find(*(name + unit for name in _TIMES for unit in SECONDS)) is not None:
        return table.quantity(_TIMES, SECONDS)
    stamps = table.columns[column]
    if not isinstance(stamps, np.ndarray) and re.search(r"\d[-/:]\d|\d\.\d+\.", str(stamps[0])):
        import pandas as pd

        parsed = pd.to_datetime(stamps.to_pandas().str.replace(",", "."), format="ISO8601", utc=True, errors="coerce")
        stamps = parsed.dt.tz_localize(None).to_numpy()
    if not isinstance(stamps, np.ndarray) or stamps.dtype.kind not in "Mm":
        return table.quantity(_TIMES, SECONDS)
    table.refuse(np.isnat(stamps), column, "is not an ISO time, such as 2025-01-31T14:00:00.020")
    return (stamps - stamps.min()) / np.timedelta64(1, "s")


def _in_time(table: Table, time_s: np.ndarray, labels: np.ndarray | None) -> np.ndarray | None:
    """The rows to take so that each label's times rise, or None if they already do."""
    groups = np.zeros(len(time_s), int) if labels is None else np.unique(labels, return_inverse=True)[1]
    by_time = np.lexsort((time_s, groups))
    places = np.argsort(groups, kind="stable")
    for at in np.flatnonzero((np.diff(time_s[by_time]) == 0) & (np.diff(groups[by_time]) == 0)):
        raise NrsimError(
            f"{table.place(by_time[at])} and {table.place(by_time[at + 1])} have the same time. "
            "Remove one, or tell them apart in a column named ue or pass."
        )
    return None if np.array_equal(by_time, places) else by_time[np.argsort(places)]
