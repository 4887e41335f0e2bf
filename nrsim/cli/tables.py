"""The options `--table` and `--matrix`, which write the tables of TR 38.843 6.3.2."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import nrsim
from nrsim.cli.printing import say
from nrsim.errors import NrsimError
from nrsim.results.table_files import new_table_file

_FORMATS = "to a new .csv, .md or .tex file. Repeat for each."
Tables = Annotated[
    list[Path] | None,
    typer.Option("--table", metavar="FILE", help=f"Write the results table of TR 38.843 {_FORMATS}"),
]
Matrices = Annotated[
    list[Path] | None,
    typer.Option("--matrix", metavar="FILE", help=f"Write the generalisation matrix of TR 38.843 {_FORMATS}"),
]


def check_tables(paths: Sequence[Path] | None) -> None:
    """Refuse, before the long work, any file that could not be written after it."""
    files = [new_table_file(path).resolve() for path in paths or ()]
    if twice := [file for file in files if files.count(file) > 1]:
        raise NrsimError(f"{twice[0]} is named twice. Give each table its own file.")


def write_tables(paths: Sequence[Path] | None, results: Any) -> None:
    """`results` is whatever `nrsim.results_table` takes. Nothing goes to standard output, which may be JSON."""
    if paths:
        _write(nrsim.results_table(results), paths)


def write_matrices(paths: Sequence[Path] | None, results: Any, kpi: str) -> None:
    if paths:
        _write(nrsim.generalisation_table(results, kpi), paths)


def _write(table: Any, paths: Sequence[Path]) -> None:
    for path in paths:
        table.write(path)
        say(f"Table: {path}", stderr=True)
