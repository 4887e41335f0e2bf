"""The files that a table may be written to. It imports little, so that a command can check them before it starts."""

import os
from pathlib import Path

from nrsim.errors import NrsimError

TABLE_SUFFIXES = (".csv", ".md", ".tex")


def new_table_file(path: str | os.PathLike[str]) -> Path:
    """Refuse one that names no format, that could not be written, or that exists."""
    file = Path(path).expanduser().absolute()
    if file.suffix.lower() not in TABLE_SUFFIXES:
        raise NrsimError(f"{path}: the name of a table must end in .csv, .md or .tex.")
    if os.path.lexists(file):
        raise NrsimError(f"{path} already exists. Choose another name, or remove it.")
    if not file.parent.is_dir():
        raise NrsimError(f"Cannot write {path}: there is no folder {Path(path).parent}.")
    if not os.access(file.parent, os.W_OK):
        raise NrsimError(f"Cannot write {path}: its folder is read-only.")
    return file
