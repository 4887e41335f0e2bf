"""Delimited text as people save it: find the delimiter, the header and the decimal mark, and split it into columns."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any, NamedTuple, TextIO

import numpy as np

from nrsim.errors import NrsimError

MISSING = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "none")
# Either mark could group thousands here, as in 1,234 and 1.234.
GROUPED = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
MAX_COLUMNS = 10_000
_REAL = r"(?:(?:\d+(?:[.,]\d+|\.)?|[.,]\d+)(?:e[-+]?\d+)?|inf)"
_NUMBER = re.compile(rf"\(?[-+]?{_REAL}(?:[ij]| ?[-+]-? ?{_REAL}[ij]| ?%)?\)?", re.IGNORECASE)
_UNIT = re.compile(r"[(\[]?(deg|°|rad|dbm|dbi|db|mw|linear|[mnuµμ]?s|m|[kmg]?hz|-|)[)\]]?", re.IGNORECASE)
# These start with # and are not remarks: #N/A, #DIV/0!, and the ##### of a narrow column.
_SPREADSHEET_ERROR = r"#(N/A|[A-Z/0]+[!?]|##+)"
_SAMPLE_LINES = 200
_BLOCK_CHARACTERS = 1 << 22


class Delimited(NamedTuple):
    """`columns` are Arrow strings. `lines` is [row]; `empty_lines` are those between rows that hold only delimiters."""

    headings: list[str] | None
    columns: list[Any]
    lines: np.ndarray
    empty_lines: np.ndarray
    decimal_mark: str


def read_delimited(file: TextIO, max_cells: int) -> Delimited:
    import pyarrow as pa
    import pyarrow.compute as pc

    head = _head(file)
    sample = [_plain(line) for line in head]
    if not any(map(_has_content, sample)):
        raise NrsimError("the file holds no rows.")
    delimiter = _delimiter(sample)
    rows = [_split(line, delimiter) if _has_content(line) else [] for line in sample]
    headings, start = _header(sample, rows, delimiter)
    width = len(headings or max(rows[start:], key=lambda row: len(_filled(row))))

    chunks: list[list[Any]] = [[] for _ in range(width)]
    lines = [np.zeros(0, int)]
    empty_lines = [np.zeros(0, int)]
    count = 0
    for block, numbers in _blocks(head[start:], file, delimiter, start + 1):
        cells = pc.utf8_trim_whitespace(block.flatten())
        firsts = block.offsets.to_numpy()[:-1]
        lengths = np.diff(block.offsets.to_numpy())
        ends = np.arange(1, len(cells) + 1) * (pc.binary_length(cells).to_numpy() > 0)
        filled = np.maximum(np.maximum.reduceat(ends, firsts) - firsts, 0)
        kept = (filled > 0) & ~_remarks(cells.take(firsts), lengths < width)
        if headings is None and not count and kept.any():
            # Without a header, only a delimiter at the end of every line can be told from a missing value.
            width = min(width, int(filled[kept].max()))
        for row in np.flatnonzero(kept & ((lengths < width) | (filled > width))):
            raise NrsimError(
                f"line {numbers[row]} has {lengths[row]} fields, and the {'header has' if headings else 'others have'} "
                f"{width}. Give every row the same fields"
                + (", and write decimals with a point." if delimiter == "," and filled[row] > width else ".")
            )
        count += int(kept.sum())
        if count * width > max_cells:
            raise NrsimError(f"a table may hold at most {max_cells:,} values. Split it.")
        for column in range(width):
            chunks[column].append(cells.take(firsts[kept] + column))
        lines.append(numbers[kept])
        empty_lines.append(numbers[(filled == 0) & (lengths >= max(width, 2))])
    if not count:
        raise NrsimError("the file holds no rows.")
    line = np.concatenate(lines)
    empty = np.concatenate(empty_lines)
    columns = [pa.chunked_array(chunk) for chunk in chunks[:width]]
    if re.fullmatch("total|sum|mean|average", last := str(columns[0][-1]), re.IGNORECASE):
        raise NrsimError(f"line {line[-1]} is a summary, '{last}'. Delete it.")
    between = empty[(empty > line[0]) & (empty < line[-1])]
    return Delimited(headings, columns, line, between, _decimal_mark(rows[start:], delimiter))


def _head(file: TextIO) -> list[str]:
    """Enough lines to tell the layout, however many comments come first."""
    lines = []
    rows = 0
    while rows < _SAMPLE_LINES and (line := file.readline()):
        lines.append(line)
        rows += _has_content(line)
        if max(*map(line.count, ",;|\t"), len(line.split())) > MAX_COLUMNS:
            raise NrsimError(f"line {len(lines)} has more than {MAX_COLUMNS:,} fields. Are rows and columns swapped?")
    return lines


def _plain(text: str) -> str:
    return text.replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ")


def _has_content(line: str) -> bool:
    return bool(re.match(rf"{_SPREADSHEET_ERROR}[,;|\t]", line)) or not re.match(r'\s*#|```|[\s,;|"=-]*$', line)


def _remarks(first_cells: Any, short: np.ndarray) -> np.ndarray:
    """[row]: comments, and rules of dashes."""
    import pyarrow.compute as pc

    patterns = ("^#", f"^{_SPREADSHEET_ERROR}$", "^[-=`]{3,}$")
    comment, error, rule = (pc.match_substring_regex(first_cells, pattern).to_numpy(False) for pattern in patterns)
    return np.where(short, comment | rule, comment & ~error)


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == " " and '"' not in line:
        # A unit in brackets belongs to the word before it, as in "Theta [deg.]".
        return re.findall(r"(?:\s*\[[^\]]*\]|\s+\([a-zA-Z°]+\)|\S)+", line.strip())
    return [
        cell.strip() for cell in next(csv.reader([line.rstrip("\n")], delimiter=delimiter, skipinitialspace=True), [])
    ]


def _filled(row: list[str]) -> list[str]:
    """Without the empty cells at its end."""
    return row[: max((place + 1 for place, cell in enumerate(row) if cell), default=0)]


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _is_text(cell: str) -> bool:
    return cell.lower() not in MISSING and not _is_number(cell)


def _later(items: list[Any]) -> list[Any]:
    """Those that are past any title and header."""
    return items[len(items) // 2 :][-20:]


def _delimiter(sample: list[str]) -> str:
    lines = [line for line in sample if _has_content(line)]
    later = _later([line for line in lines if re.search(r"\d", line)] or lines)
    for delimiter in "\t;|":
        if 2 * sum(delimiter in re.sub(r'"[^"]*"', "", line) for line in later) > len(later):
            return delimiter
    words = [line for line in lines if not _is_number(line.strip())]
    if words and "," not in words[-1] and all(_is_number(line.strip()) for line in later):
        return ";"  # one column under a heading, whose commas are decimal
    spaced, by_comma = ([_is_number(cell) for line in later for cell in _split(line, mark)] for mark in " ,")
    return " " if len(spaced) > len(later) and 2 * sum(spaced) > len(spaced) and sum(spaced) >= sum(by_comma) else ","


def _counts_up(row: list[str]) -> bool:
    """Whether a row ends in 0, 1, 2, ... or the like, as pandas names the columns of an array."""
    numbers = [int(cell) for cell in row if cell.isdecimal()]
    whole = len(numbers) == sum(map(_is_number, row))
    return (
        whole and len(numbers) > 1 and numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    )


def _header(sample: list[str], rows: list[list[str]], delimiter: str) -> tuple[list[str] | None, int]:
    """The headings if there are any, and the index of the line after them or after a title."""
    later = _later([row for row in rows if any(map(_is_number, row))] or [row for row in rows if row])
    width = max(len(_filled(row)) for row in later)
    numeric = sorted({place for row in later for place, cell in enumerate(row) if _is_number(cell)})
    if not numeric:
        top = next(index for index, row in enumerate(rows) if len(_filled(row)) >= width)
        return (None, 0) if width == 1 else (_filled(rows[top]), top + 1)
    headings = None
    start = 0
    for index, row in enumerate(rows):
        cells = [row[place] for place in numeric if place < len(row)]
        texts = sum(map(_is_text, cells))
        numbers = sum(map(_is_number, cells))
        if headings is None and _counts_up(row) and 2 * numbers > len(numeric) and _is_heading(row, rows[index + 1 :]):
            return _filled(row), index + 1
        if 2 * numbers > len(numeric) and not any(map(_is_text, cells[:1])):
            break
        if headings and row and all(map(_UNIT.fullmatch, row)):
            units = zip(headings, chain(row, repeat("")), strict=False)
            headings = [_with_unit(*pair) for pair in units]
            start = index + 1
        # pandas leaves its index without a heading.
        elif texts and 2 * (texts + (not cells[0])) > len(numeric):
            headings = _filled(row)
            start = index + 1
        elif headings is None and any(map(_is_text, row)) and 2 * numbers <= len(numeric):
            start = index + 1
    first = next((index for index, row in enumerate(rows) if row and index >= start), None)
    if first is None:
        raise NrsimError("the file holds no rows of numbers.")
    if headings is None and first > start:
        # NumPy's savetxt writes its header as a comment.
        comment = _filled(_split(sample[first - 1].lstrip("# "), delimiter))
        if sample[first - 1].startswith("#") and len(comment) == width and all(map(_is_text, comment)):
            headings = comment
    return headings, first


def _with_unit(heading: str, unit: str) -> str:
    """For a row of units under the header."""
    unit = unit.strip("()[]-")
    return heading if not unit or unit.lower() in re.split(r"[\W_]+", heading.lower())[1:] else f"{heading} ({unit})"


def _is_heading(row: list[str], below: list[list[str]]) -> bool:
    """Whether whole numbers that count up are unlike the rows below."""
    following = next((other for other in below if other), None)
    return following is not None and not _counts_up(following)


def _decimal_mark(rows: list[list[str]], delimiter: str) -> str:
    cells = [cell for row in rows for cell in row[:100] if _is_number(cell) and not re.fullmatch(GROUPED, cell)]
    commas, points = (sum(mark in cell for cell in cells) for mark in ",.")
    return "," if commas > points or (delimiter == ";" and not points) else "."


def _blocks(head: list[str], file: TextIO, delimiter: str, line: int) -> Iterator[tuple[Any, np.ndarray]]:
    """Rows as Arrow lists of at least one cell, and the line on which each starts."""
    import pyarrow as pa
    import pyarrow.compute as pc

    lines = head + file.readlines(_BLOCK_CHARACTERS)
    while lines:
        lines = [_plain(text) for text in lines]
        if any('"' in text for text in lines):
            # A quoted cell may run past the block's last line.
            reader = csv.reader(chain(lines, file), delimiter=delimiter, skipinitialspace=True, strict=True)
            rows = []
            starts = []
            while reader.line_num < len(lines):
                starts.append(reader.line_num)
                try:
                    rows.append(next(reader) or [""])
                except csv.Error as error:
                    raise NrsimError(f"line {line + starts[-1]}: {error}. Check its quotation marks.") from None
            yield pa.array(rows), line + np.array(starts)
            line += reader.line_num
        else:
            texts = pa.array(lines)
            if delimiter == " ":
                block = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(texts))
            else:
                block = pc.split_pattern(texts, delimiter)
            yield block, line + np.arange(len(lines))
            line += len(lines)
        lines = file.readlines(_BLOCK_CHARACTERS)
