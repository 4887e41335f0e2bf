"""Tables of a user's own naming, which procedures and scripts fill a row at a time. See docs/own-figures.md."""

import re
from collections.abc import Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nrsim.errors import NrsimError
from nrsim.results.parts import ROWS_PER_GROUP, Part, PartWriter, wider_type

# A name is also a folder and an attribute. It has no capitals, since some file systems ignore case.
_NAME = re.compile(r"[a-z][a-z0-9_]{0,63}")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d")
_TAKEN = {
    *("beams", "ues", "cells", "messages", "modes", "link_events", "link_quality", "report"),  # folders of a result
    *("manifest", "summary", "label", "value", "rate_key", "draws", "scenario", "kpi_names"),  # attributes of one
    *("table", "table_names", "column", "by_drop", "counts_up_to"),
    *("number", "seconds"),  # attributes of the drop that a KPI is given
}
_TYPES = {type(None): pa.null(), bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}


def checked_table_name(name: Any) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise NrsimError(
            f"{name!r:.80} cannot name a table. Use up to 64 small letters, digits and underscores, a letter first."
        )
    if name in _TAKEN or _WINDOWS_DEVICE.fullmatch(name):
        raise NrsimError(f"The name '{name}' is taken. Choose another for your table, such as 'own_{name}'.")
    return name


class RecordedTable:
    """One drop's rows. A column takes the widest type of its values, and is null in the rows that lack it."""

    def __init__(self, drop: int, staging: Path | None, keeps_rows: bool) -> None:
        self._drop = drop
        self._keeps_rows = keeps_rows
        self._types: dict[str, Any] = {}
        self._seen: set[tuple[str, type]] = set()
        self._rows: list[dict[str, Any]] = []
        self._writer = PartWriter(self.schema, staging)

    @property
    def schema(self) -> Any:
        return pa.schema({"drop": pa.int32()} | self._types)

    def add(self, columns: Mapping[str, Any]) -> dict[str, Any]:
        """Check a row and add it. Returns it with Python's own types."""
        row = {name: _plain(name, value) for name, value in columns.items()}
        if new := [(name, type(value)) for name, value in row.items() if (name, type(value)) not in self._seen]:
            if "drop" in row:
                raise NrsimError("Every table starts with the column 'drop'. Choose another name for yours.")
            self._types |= {name: wider_type(name, self._types.get(name, pa.null()), _TYPES[t]) for name, t in new}
            self._seen.update(new)
        if self._keeps_rows:
            self._rows.append(row)
            if len(self._rows) >= ROWS_PER_GROUP:
                self._flush()
        return row

    def finish(self) -> Part:
        self._flush()
        return self._writer.finish()

    def discard(self) -> None:
        self._writer.discard()

    def _flush(self) -> None:
        columns = [pa.array(np.full(len(self._rows), self._drop, np.int32))]
        for name, kind in self._types.items():
            values = [row.get(name) for row in self._rows]
            if convert := {pa.int64(): int, pa.float64(): float}.get(kind):
                values = [None if value is None else convert(value) for value in values]
            columns.append(pa.array(values, kind))
        self._writer.add(pa.table(columns, schema=self.schema))
        self._rows = []


def _plain(column: str, value: Any) -> bool | int | float | str | None:
    if value is None:
        return None
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, str):
        return str(value)
    if isinstance(value, int | Integral):
        if not -(2**63) <= int(value) < 2**63:
            raise NrsimError(f"The column '{column}' got a whole number beyond 64 bits. Record it as a float or text.")
        return int(value)
    if isinstance(value, float | Real):
        return float(value) if value == value else None  # NaN is stored as null, as in nrsim's own tables
    raise NrsimError(
        f"The column '{column}' takes one number, bool, text or None for each row, not {type(value).__name__}."
    )
