"""One table from delimited text, Parquet or .npy, whose columns are found by heading and unit."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from nrsim.errors import NrsimError
from nrsim.files.delimited import GROUPED, MAX_COLUMNS, MISSING, read_delimited

MAX_FILE_BYTES = 4_000_000_000
MAX_CELLS = 300_000_000
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
PARQUET_SUFFIXES = (".parquet", ".pq")

# The factor to the first unit, for each way of writing a unit.
Units = Mapping[str, float]
DEGREES: Units = {"deg": 1, "rad": 180 / np.pi, "degree": 1, "degrees": 1, "radians": 180 / np.pi}
SECONDS: Units = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "μs": 1e-6, "sec": 1, "seconds": 1}
METRES: Units = {"m": 1}
DECIBELS: Units = {"db": 1}
LIKE_UE = "ue|user|receiver|sta|terminal|device|vehicle|rnti|imsi"
LIKE_PASS = "run|track|route|trajectory|trial|drop|episode|lap|reali[sz]ation"


@contextmanager
def reading(path: Path, max_bytes: int = MAX_FILE_BYTES) -> Iterator[None]:
    """Refuse a file that is too large, and name the file in whatever goes wrong with it."""
    try:
        if path.stat().st_size > max_bytes:
            raise NrsimError(f"such a file may hold at most {max_bytes:,} bytes.")
        yield
    except OSError as error:
        raise NrsimError(f"{path}: cannot read the file: {error.strerror or error}.") from None
    except UnicodeDecodeError:
        raise NrsimError(f"{path}: the file is not UTF-8 text. Save it as UTF-8 (in Excel, CSV UTF-8).") from None
    except (NrsimError, csv.Error) as error:
        raise NrsimError(f"{path}: {error}") from None


def key(heading: str) -> str:
    """A heading without its case, spacing and punctuation: "Azimuth (°)" and azimuth_deg have one key."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading).lower().replace("°", "deg"))


@dataclass
class Table:
    """Each column is a NumPy array or, if it holds text, an Arrow one. Methods take a column's index."""

    headings: list[str] | None
    columns: list[Any]
    lines: np.ndarray | None = None
    empty_lines: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    decimal_mark: str = "."

    def __len__(self) -> int:
        return len(self.columns[0])

    @cached_property
    def keys(self) -> list[str]:
        return [key(heading) for heading in self.headings or ()]

    def place(self, row: int | np.integer) -> str:
        return f"row {row} (from 0)" if self.lines is None else f"line {self.lines[row]}"

    def name(self, column: int) -> str:
        heading = self.headings[column] if self.headings else ""
        return f"column '{heading}'" if heading else f"column {column + 1}"

    def refuse(self, wrong: np.ndarray, column: int, problem: str) -> None:
        """Raise for the first row, if any, at which `wrong` is true."""
        if wrong.any():
            row = int(wrong.argmax())
            value = str(self.columns[column][row])
            raise NrsimError(f"{self.place(row)}: '{value[:60]}' {problem} ({self.name(column)}).")

    def rows(self, kept: np.ndarray) -> Table:
        """The rows at which `kept` is true."""
        columns = [column[kept] if isinstance(column, np.ndarray) else column.filter(kept) for column in self.columns]
        lines = None if self.lines is None else self.lines[kept]
        return Table(self.headings, columns, lines, decimal_mark=self.decimal_mark)

    def find(self, *names: str) -> int | None:
        """The column that has one of these names."""
        wanted = set(map(key, names))
        found = [column for column, name in enumerate(self.keys) if name in wanted]
        if len(found) > 1:
            raise NrsimError(f"{self.name(found[0])} and {self.name(found[1])} give the same thing. Keep one.")
        return found[0] if found else None

    def column(self, name: str) -> int:
        if (column := self.find(name)) is None:
            raise self.lacks(f"one column named {name}")
        return column

    def lacks(self, what: str) -> NrsimError:
        has = f"Its headings are {', '.join(self.headings)[:200]}" if self.headings else "It has no header row"
        return NrsimError(f"it needs {what}. {has}.")

    def refuse_stand_in(self, pattern: str, name: str) -> None:
        """For a table without the column `name`. To ignore one that varies and may mean the same would merge rows."""
        for column, heading in enumerate(self.keys):
            values = self.columns[column]
            if re.fullmatch(f"({pattern})(id|idx|index|name|no|number)?", heading) and len(np.unique(values)) > 1:
                raise NrsimError(f"{self.name(column)} may stand for {name}. Rename it to that, or remove it.")

    def find_unit(self, names: Sequence[str], units: Units) -> tuple[int, float] | None:
        """The column that has one of the names followed by a unit, and that unit's factor."""
        factors = {key(name + unit): factor for name in names for unit, factor in units.items()}
        column = self.find(*factors)
        if column is not None:
            return column, factors[self.keys[column]]
        for column, heading in enumerate(self.headings or ()):
            if key(re.sub(r"[(\[].*", "", heading)) in map(key, names):
                choices = " or ".join(f"{names[0]}_{unit}" for unit in list(units)[:2])
                raise NrsimError(f"{self.name(column)} states no unit that nrsim knows. Rename it to {choices}.")
        return None

    def quantity(self, names: Sequence[str], units: Units, missing: bool = False) -> np.ndarray | None:
        """[row] in the first of the units, or None if there is no such column."""
        found = self.find_unit(names, units)
        return None if found is None else self.numbers(found[0], missing) * found[1]

    def required(self, names: Sequence[str], units: Units, missing: bool = False) -> np.ndarray:
        values = self.quantity(names, units, missing)
        if values is None:
            raise self.lacks(f"a column named {names[0]}_{next(iter(units))}")
        return values

    def numbers(self, column: int, missing: bool = False, suffix: str = "") -> np.ndarray:
        """[row] of float64. They are finite, unless `missing` allows NaN for an empty cell and -inf for no power."""
        values = self.columns[column]
        if not isinstance(values, np.ndarray):
            values = self._parse(column, suffix)
        elif values.dtype.kind not in "fiu":
            problem = "is complex, where a real number is needed" if values.dtype.kind == "c" else "is not a number"
            self.refuse(np.ones(len(values), bool), column, problem)
        values = values.astype(float, copy=False)
        self.refuse(values == np.inf if missing else ~np.isfinite(values), column, "is not a number")
        return values

    def whole_numbers(self, column: int) -> np.ndarray:
        values = self.numbers(column)
        self.refuse((values != values.round()) | (np.abs(values) > 2**53), column, "is not a whole number")
        return values.astype(np.int64)

    def complex_numbers(self, column: int) -> np.ndarray:
        """[row], also from literals as NumPy and MATLAB write them."""
        if isinstance(self.columns[column], np.ndarray):
            values = self.columns[column] if self.columns[column].dtype.kind == "c" else self.numbers(column)
        else:
            values = np.array([_complex(text) for text in self.columns[column].to_pylist()])
        self.refuse(~np.isfinite(values), column, "is not a number")
        return values.astype(complex)

    def texts(self, column: int) -> np.ndarray:
        """[row] of str, none of them empty."""
        names, codes = self.categories(column)
        return names[codes]

    def categories(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """The distinct values as text, in order (by size if all are numbers), and [row] of indices into them."""
        values = self.columns[column]
        if isinstance(values, np.ndarray):
            self.refuse(values != values, column, "cannot be a name")
            distinct, codes = np.unique(values, return_inverse=True)
            texts = distinct.astype(str).tolist()
        else:
            encoded = values.combine_chunks().dictionary_encode()
            texts = encoded.dictionary.to_pylist()
            codes = encoded.indices.to_numpy()
            self.refuse(np.array([not text for text in texts])[codes], column, "is empty, where a name is needed")
        texts = [_whole(unicodedata.normalize("NFC", text)) for text in texts]
        names = sorted(set(texts), key=_natural)
        spelt: dict[str, str] = {}
        for name in names:
            if (first := spelt.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)) != name:
                raise NrsimError(f"'{first}' and '{name}' may be one name ({self.name(column)}). Spell them alike.")
        order = {name: index for index, name in enumerate(names)}
        return np.array(names), np.array([order[text] for text in texts])[codes]

    def _parse(self, column: int, suffix: str) -> np.ndarray:
        import pyarrow as pa
        import pyarrow.compute as pc

        texts = pc.utf8_rtrim(self.columns[column], f" {suffix}") if suffix else self.columns[column]
        other_mark = "," if self.decimal_mark == "." else "."
        if pc.any(marked := pc.match_substring(texts, other_mark)).as_py():
            grouped = pc.and_(marked, pc.match_substring_regex(texts, f"^{GROUPED}$")).to_numpy()
            self.refuse(grouped, column, "may be in thousands or a decimal. Use decimal points, and no grouping")
        if self.decimal_mark == "," or pc.any(marked).as_py():
            texts = pc.replace_substring(texts, ",", ".")
        try:
            return texts.cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            texts = pc.if_else(pc.is_in(pc.ascii_lower(texts), pa.array(MISSING)), "nan", texts)
        pattern = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
        wrong = ~pc.match_substring_regex(texts, pattern, ignore_case=True).to_numpy()
        if re.search(r"\d[ij]\)?$", str(texts[int(wrong.argmax())])):
            self.refuse(wrong, column, "is complex, where a real number is needed")
        self.refuse(wrong, column, "is not a number")
        return texts.cast(pa.float64()).to_numpy()


def _complex(text: str) -> complex:
    try:
        return complex(re.sub(r"i(?=\)?$)", "j", text.lower().replace(" ", "").replace(",", ".").replace("+-", "-")))
    except ValueError:
        return complex("nan")


def _whole(text: str) -> str:
    """3.0 and 3.000e+00 name the same thing as 3."""
    if (
        re.fullmatch(r"-?\d+([.,]0+|[.,]\d+[eE]\+\d\d)", text)
        and (number := float(text.replace(",", "."))).is_integer()
    ):
        return str(int(number))
    return text


def _natural(name: str) -> list[Any]:
    return [(len(part), part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", name))]


def read_table(path: Path) -> Table:
    """Call it within `reading`."""
    suffix = path.suffix.lower()
    if suffix in TEXT_SUFFIXES:
        with path.open(encoding="utf-8-sig") as file:
            return Table(*read_delimited(file, MAX_CELLS))
    if suffix == ".npy":
        return _npy(path)
    if suffix in PARQUET_SUFFIXES:
        return _parquet(path)
    raise NrsimError(f"cannot tell the format from '{path.suffix}'. Save it as .csv, .tsv, .txt, .parquet or .npy.")


def _check_size(rows: int, columns: int) -> None:
    if not rows or not columns:
        raise NrsimError("the file holds no rows.")
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise NrsimError(
            f"a table may have at most {MAX_COLUMNS:,} columns and {MAX_CELLS:,} values, "
            f"and this one has {rows:,} rows of {columns:,}."
        )


def _npy(path: Path) -> Table:
    try:
        array: np.ndarray = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise NrsimError(f"not a whole .npy file of numbers or text ({error}). Save it with numpy.save.") from None
    if array.ndim not in ((1,) if array.dtype.names else (1, 2)):
        raise NrsimError(f"the array has shape {array.shape}. Reshape it to rows and columns.")
    _check_size(len(array), len(array.dtype.names or ()) or array[:1].size)
    array = np.array(array)
    if array.dtype.names:
        return _table((name, array[name]) for name in array.dtype.names)
    return Table(None, list(array.reshape(len(array), -1).T))


def _parquet(path: Path) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
            cells = sum(group.column(column).num_values for group in groups for column in range(group.num_columns))
            _check_size(file.metadata.num_rows, cells // max(file.metadata.num_rows, 1))
            # pandas stores an unnamed index too, which tells nothing unless it holds times.
            shown = {each.name: re.sub(r"__index_level_\d+__", "", each.name) for each in file.schema_arrow}
            names = [each.name for each in file.schema_arrow if shown[each.name] or pa.types.is_temporal(each.type)]
            return _table((shown[name], _from_arrow(name, file.read([name]).column(0))) for name in names)
    except pa.ArrowException as error:
        raise NrsimError(f"not a Parquet table of numbers and text: {error}") from None


def _from_arrow(name: str, column: Any) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    kind = column.type
    listed = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    if listed and (pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)):
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        for row in np.flatnonzero((lengths > 0) & (lengths < lengths.max())):
            raise NrsimError(f"row {row} (from 0) of '{name}' lists {lengths[row]} values, and others {lengths.max()}.")
        values = np.full((len(column), lengths.max()), np.nan)
        values[lengths > 0] = pc.list_flatten(column).cast(pa.float64()).to_numpy().reshape(-1, max(lengths.max(), 1))
        return values
    if pa.types.is_decimal(kind) or pa.types.is_null(kind):
        return column.cast(pa.float64()).to_numpy()
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_temporal(kind):
        return column.to_numpy()
    if pa.types.is_nested(kind):
        return pa.chunked_array([pa.repeat(str(kind), len(column))])  # ignored, or refused by its type's name
    return pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null(""))


def _table(named: Iterable[tuple[str, Any]]) -> Table:
    """From pairs of a name and a column. One with several values in a row becomes name_0, name_1, ..."""
    headings = []
    columns = []
    for name, values in named:
        several = isinstance(values, np.ndarray) and values.ndim == 2
        headings += [f"{name}_{index}" for index in range(values.shape[1])] if several else [name]
        columns += list(values.T) if several else [values]
    table = Table(headings, columns)
    _check_size(len(table.columns) and len(table), len(table.columns))
    return table
