"""A model and the files beside it get their names only when all are whole, so a stopped training blocks nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from nrsim.errors import NrsimError
from nrsim.results.folders import claimed, staging, unlinked

_BESIDE = (".csv", ".md", ".png")


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """Hold the model's name, and yield the path of its draft. That and the files beside it are moved at the end."""
    _check_free(path)
    hidden = unlinked(path.with_name(f".{path.stem}.training"))
    try:
        with claimed(hidden) as folder, staging(folder) as drafts:
            draft = drafts / path.name
            try:
                yield draft
                # Hours may have passed, in which the user may have made a file of one of these names.
                _check_free(path)
            except NrsimError as error:
                if not draft.exists():
                    raise
                kept = Path(mkdtemp(prefix=f"{path.stem}-", dir=path.parent), path.name)
                _move(draft, kept)
                raise NrsimError(f"{error} The model that was trained is kept as {kept}.") from error
            _move(draft, path)
    finally:
        with suppress(OSError):  # `claimed` keeps a folder that it did not make, such as a killed training's
            hidden.rmdir()


def _move(draft: Path, path: Path) -> None:
    for suffix in (*_BESIDE, path.suffix):
        if draft.with_suffix(suffix).exists():
            draft.with_suffix(suffix).rename(path.with_suffix(suffix))


def _check_free(path: Path) -> None:
    for suffix in (path.suffix, *_BESIDE):
        if os.path.lexists(path.with_suffix(suffix)):
            raise NrsimError(f"{path.with_suffix(suffix)} already exists. Choose another name for the model.")
