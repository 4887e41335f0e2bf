"""Lays a table out for a terminal of any width. Lines break only between words, and never inside an interval."""

import re
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.text import Text

type Cells = Sequence[str]  # a row that has only one is the title of the rows below it

_GAP = "  "
_WORD = re.compile(r"\(\S+ to \S+\)|\S+")


def wrap(text: str, width: int) -> list[str]:
    """The lines of the text. A word that is wider than `width` has a line to itself."""
    lines = []
    for paragraph in text.split("\n"):
        line = ""
        for word in _WORD.findall(paragraph):
            if line and cell_len(f"{line} {word}") > width:
                lines.append(line)
                line = ""
            line = f"{line} {word}" if line else word
        lines.append(line)
    return lines


def natural_widths(table: Sequence[Cells]) -> list[int]:
    """Of each column, with no line broken."""
    return [max(cell_len(line) for cell in column for line in cell.split("\n")) for column in _columns(table)]


def fits(widths: Sequence[int], width: int) -> bool:
    return sum(widths) + len(_GAP) * (len(widths) - 1) <= width


def table_lines(table: Sequence[Cells], width: int, numeric: bool, fewest_columns: int) -> Iterator[Text]:
    """The first row holds the headings. Columns that do not fit go on in a further table, beside the first again.

    Cells are wrapped to bring `fewest_columns` side by side, not counting the first.
    """
    for columns in _parts(table, width, fewest_columns):
        part = _without_empty_rows([row if len(row) == 1 else [row[each] for each in columns] for row in table])
        if len(part) == 1 and len(table) > 1:
            continue
        if fits(_least_widths(part), width):
            yield from _side_by_side(part, width, numeric)
        else:
            yield from _stacked(part, width)
        yield Text()


def _columns(table: Sequence[Cells]) -> Iterator[Cells]:
    return zip(*(row for row in table if len(row) == len(table[0])), strict=True)


def _least_widths(table: Sequence[Cells]) -> list[int]:
    words = ([word for cell in column for word in _WORD.findall(cell)] for column in _columns(table))
    return [max(map(cell_len, each), default=0) for each in words]


def _parts(table: Sequence[Cells], width: int, fewest_columns: int) -> list[list[int]]:
    """The columns of each table."""
    natural = natural_widths(table)
    least = _least_widths(table)
    parts = [[0]]
    for column in range(1, len(natural)):
        widths = least if len(parts[-1]) <= fewest_columns else natural
        if len(parts[-1]) > 1 and not fits([widths[each] for each in (*parts[-1], column)], width):
            parts.append([0])
        parts[-1].append(column)
    return parts


def _without_empty_rows(table: Sequence[Cells]) -> list[Cells]:
    """Without the rows that have no value, and the titles that are then left with no row."""
    headings, *rows = table
    rows = [row for row in rows if set(row[1:]) != {"-"}]
    is_last_or_title = [*(len(row) == 1 for row in rows[1:]), True]
    return [headings, *(row for row, ends in zip(rows, is_last_or_title, strict=False) if len(row) > 1 or not ends)]


def _side_by_side(table: Sequence[Cells], width: int, numeric: bool) -> Iterator[Text]:
    widths = natural_widths(table)
    least = _least_widths(table)
    while not fits(widths, width):
        loosest = max(range(len(widths)), key=lambda column: widths[column] - least[column])
        widths[loosest] -= 1
    for place, row in enumerate(table):
        if len(row) == 1:
            yield from _title(row[0], width, is_first=place == 1)
            continue
        cells = [wrap(cell, room) for cell, room in zip(row, widths, strict=True)]
        for line in range(max(map(len, cells))):
            texts = (cell[line] if line < len(cell) else "" for cell in cells)
            padded = (_padded(text, widths[column], numeric and column > 0) for column, text in enumerate(texts))
            yield Text(_GAP.join(padded).rstrip(), style="" if place else "bold")


def _stacked(table: Sequence[Cells], width: int) -> Iterator[Text]:
    """Where not even two columns fit, each cell goes below the first of its row."""
    for place, row in enumerate(table):
        for column, cell in enumerate(row):
            indent = _GAP if column and place else ""
            for line in filter(None, wrap(cell, width - len(indent))):
                yield Text(indent + line, style="" if place and len(row) > 1 else "bold")


def _title(title: str, width: int, is_first: bool) -> Iterator[Text]:
    if not is_first:
        yield Text()
    for line in wrap(title, width):
        yield Text(line, style="bold")


def _padded(text: str, width: int, to_the_right: bool) -> str:
    spaces = " " * (width - cell_len(text))
    return spaces + text if to_the_right else text + spaces
