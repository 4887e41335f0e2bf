"""A part is one drop's rows of one table, in memory or in a Parquet file. This writes parts and reads them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from nrsim.errors import NrsimError

if TYPE_CHECKING:
    from pandas import DataFrame

ROWS_PER_GROUP = 32_768
_NUMBERS = (pa.bool_(), pa.int64(), pa.float64())  # each can stand for those before it

type Part = pa.Table | Path


class PartWriter:
    """With a `staging` folder, rows stream to a file there. Later rows may have more columns, or wider types."""

    def __init__(self, schema: Any, staging: Path | None) -> None:
        self.schema = schema
        self._staging = staging
        self._held: list[Any] = []
        self._held_rows = 0
        self._files: list[Any] = []  # Parquet writers, of which the last is in use

    def add(self, rows: Any) -> None:
        """Take an Arrow table whose schema is the last one's, or a wider one."""
        self.schema = rows.schema
        self._held.append(rows)
        self._held_rows += len(rows)
        if self._staging is not None and self._held_rows >= ROWS_PER_GROUP:
            self._write(self._staging)

    def finish(self) -> Part:
        if self._staging is None:
            return self._take()
        self._write(self._staging)
        self._files[-1].close()
        return Path(self._files[-1].where)

    def discard(self) -> None:
        for file in self._files:
            with suppress(OSError):  # the disk may be full
                file.close()
            Path(file.where).unlink(missing_ok=True)

    def _take(self) -> Any:
        tables = [_conformed(rows, self.schema) for rows in self._held]
        self._held = []
        self._held_rows = 0
        return pa.concat_tables(tables).combine_chunks() if tables else self.schema.empty_table()

    def _write(self, staging: Path) -> None:
        if not self._files or self._files[-1].schema != self.schema:
            self._files.append(pq.ParquetWriter(staging / f"{uuid4()}.part", self.schema))
            if len(self._files) > 1:
                self._carry_over(self._files[-2])
        self._files[-1].write_table(self._take())

    def _carry_over(self, narrower: Any) -> None:
        """A Parquet file has one schema, so the rows written so far move to the new file."""
        narrower.close()
        with pq.ParquetFile(narrower.where) as file:
            for group in range(file.num_row_groups):
                self._files[-1].write_table(_conformed(file.read_row_group(group), self.schema))
        Path(narrower.where).unlink()


def wider_type(column: str, first: Any, second: Any) -> Any:
    """The Arrow type that holds the values of both."""
    if first == second or pa.types.is_null(second):
        return first
    if pa.types.is_null(first):
        return second
    if first in _NUMBERS and second in _NUMBERS:
        return max(first, second, key=_NUMBERS.index)
    raise NrsimError(f"The column '{column}' holds both text and numbers. Record one kind, or None for no value.")


def read(parts: Sequence[Part], columns: list[str] | None = None) -> Any:
    """The parts of one table, as one Arrow table. A column that a part lacks is null there."""
    tables = []
    for part in parts:
        try:
            table = pq.ParquetFile(part).read(columns) if isinstance(part, Path) else part
        except (OSError, pa.ArrowInvalid) as error:
            raise NrsimError(f"{part} is damaged or gone: {error}") from None
        tables.append(table.select([name for name in columns if name in table.column_names]) if columns else table)
    schema = _widest(table.schema for table in tables)
    joined = pa.concat_tables([_conformed(table, schema) for table in tables])
    return joined.select(columns) if columns else joined


def read_frame(parts: Sequence[Part]) -> DataFrame:
    """A column with no value at all holds NaN, so that arithmetic works on it."""
    table = read(parts)
    fields = [field.with_type(pa.float64()) if pa.types.is_null(field.type) else field for field in table.schema]
    return _conformed(table, pa.schema(fields)).to_pandas()


def _widest(schemas: Iterable[Any]) -> Any:
    types: dict[str, Any] = {}
    previous = None
    for schema in schemas:
        if previous is None or schema != previous:
            for field in schema:
                types[field.name] = wider_type(field.name, types.get(field.name, pa.null()), field.type)
        previous = schema
    return pa.schema(types)


def _conformed(table: Any, schema: Any) -> Any:
    if table.schema == schema:
        return table
    columns = [
        table[field.name].cast(field.type, safe=False)
        if field.name in table.column_names
        else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.table(columns, schema=schema)
