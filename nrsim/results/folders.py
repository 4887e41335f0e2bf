"""Output folders and files. Nothing of the user's is written over, and no file is left half written.

Links: the path that a user names may be a link, or pass through one. Below it, no write follows a link. So `vacant`
refuses a folder that holds one, `unlinked` refuses one in the place of a folder that nrsim names, and `write_whole`
never opens a file that exists.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock

from nrsim.errors import NrsimError

_LOCK = ".lock"
_UNFINISHED = ".unfinished"  # ends the hidden name of whatever is still being written


def unlinked(path: Path) -> Path:
    """A path whose last part the user did not name, and which therefore must not be a link."""
    if path.expanduser().is_symlink():
        raise NrsimError(
            f"{path} is a link, and nrsim writes through no link that it finds. Remove it, or name another folder."
        )
    return path


def vacant(out: str | os.PathLike[str], is_ours: Callable[[Path], bool] = lambda _: False) -> Path:
    """A folder that is new, or empty but for what a killed run left, or that `is_ours` accepts. It holds no link."""
    folder = Path(out).expanduser().absolute()
    with _taking(out):
        is_empty = folder.is_dir() and all(child.name == _LOCK or _is_unfinished(child) for child in folder.iterdir())
        if os.path.lexists(folder) and not is_empty and not is_ours(folder):
            raise NrsimError(f"{out} already exists and is not an empty folder. Choose another.")
        for path in folder.rglob("*"):
            unlinked(path)
    return folder


@contextmanager
def claimed(out: str | os.PathLike[str], is_ours: Callable[[Path], bool] = lambda _: False) -> Iterator[Path]:
    """A vacant folder that no other run can take. If it is new and stays empty, it is removed again.

    The system releases the lock with its process, so a run that was killed blocks nothing.
    """
    folder = vacant(out, is_ours)
    existed = folder.exists()
    with _taking(out):
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / _LOCK)
        lock.acquire(timeout=0)
    try:
        yield folder
    finally:
        lock.release()
        (folder / _LOCK).unlink(missing_ok=True)
        if not existed and not any(folder.iterdir()):
            folder.rmdir()


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A place in a claimed folder for files that are not whole yet. What a killed run left unfinished is removed."""
    for stale in filter(_is_unfinished, list(folder.iterdir())):
        if stale.is_dir():
            shutil.rmtree(stale, ignore_errors=True)
        else:
            stale.unlink(missing_ok=True)
    with TemporaryDirectory(_UNFINISHED, ".", folder, ignore_cleanup_errors=True) as path:
        yield Path(path)


def _is_unfinished(path: Path) -> bool:
    return path.name.startswith(".") and path.name.endswith(_UNFINISHED)


@contextmanager
def _taking(out: str | os.PathLike[str]) -> Iterator[None]:
    """Around the steps that look into a folder, make it and lock it."""
    try:
        yield
    except TimeoutError:
        raise NrsimError(f"Another run is writing to {out}.") from None
    except OSError as error:
        raise NrsimError(f"Cannot write results to {out}: {error.strerror}.") from None


def publish(hidden: Path, path: Path) -> Path:
    """Give a file its name once it is on the disk, so that not even a power cut leaves half of one."""
    with hidden.open("rb+") as file:
        os.fsync(file.fileno())
    path.parent.mkdir(parents=True, exist_ok=True)
    return hidden.replace(path)


def write_whole(path: Path, content: bytes) -> Path:
    """Write all of it, or nothing. The file is made anew and renamed, so a link of either name is only replaced."""
    path.parent.mkdir(parents=True, exist_ok=True)
    hidden = path.with_name(f".{path.name}{_UNFINISHED}")
    hidden.unlink(missing_ok=True)
    try:
        with hidden.open("xb") as file:
            file.write(content)
        return publish(hidden, path)
    finally:
        hidden.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    write_whole(path, (json.dumps(value, indent=2, allow_nan=False) + "\n").encode())
