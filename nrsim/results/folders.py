"""Output folders and files. Nothing of the user's is written over, and no file is left half written."""

import json
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from nrsim.errors import NrsimError

_CLAIM = "unfinished"


def vacant(
    out: str | os.PathLike[str], is_ours: Callable[[Path], bool] = lambda _: False, ignoring: Collection[str] = ()
) -> Path:
    """A folder that is new, or empty but for the names in `ignoring`, or that `is_ours` accepts."""
    folder = Path(out).expanduser().absolute()
    with taking(out):
        is_empty = folder.is_dir() and all(child.name in ignoring for child in folder.iterdir())
    if os.path.lexists(folder) and not is_empty and not is_ours(folder):
        raise NrsimError(f"{out} already exists and is not an empty folder. Choose another.")
    return folder


@contextmanager
def taking(out: str | os.PathLike[str]) -> Iterator[None]:
    """Around the steps that look into a folder, make it and mark it as one run's."""
    try:
        yield
    except (FileExistsError, TimeoutError):
        raise NrsimError(f"Another run is writing to {out}.") from None
    except OSError as error:
        raise NrsimError(f"Cannot write results to {out}: {error.strerror}.") from None


@contextmanager
def claimed(out: str | os.PathLike[str]) -> Iterator[Path]:
    """A new or empty folder that no other run can take. If the run fails before it holds anything, it is freed."""
    folder = vacant(out)
    existed = folder.exists()
    with taking(out):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _CLAIM).touch(exist_ok=False)
    try:
        yield folder
    except BaseException:
        for child in folder.iterdir():
            with suppress(OSError):
                child.rmdir()
        if [child.name for child in folder.iterdir()] == [_CLAIM]:
            (folder / _CLAIM).unlink()
            if not existed:
                folder.rmdir()
        raise
    (folder / _CLAIM).unlink()


def publish(hidden: Path, path: Path) -> Path:
    """Give a file its name once it is on the disk, so that not even a power cut leaves half of one."""
    with hidden.open("rb+") as file:
        os.fsync(file.fileno())
    path.parent.mkdir(parents=True, exist_ok=True)
    return hidden.replace(path)


def write_whole(path: Path, content: bytes) -> Path:
    """All of it, or nothing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    hidden = path.with_name(f".{path.name}")
    try:
        hidden.write_bytes(content)
        return publish(hidden, path)
    finally:
        hidden.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    write_whole(path, (json.dumps(value, indent=2, allow_nan=False) + "\n").encode())
