"""How much memory this process may use: the machine's, or less under a container, a job or a ulimit."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

from nrsim.errors import NrsimError

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
_SLURM_UNITS = {"K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}
# Under these, the libraries fail to load, each with a message of its own that does not name the cause.
_LEAST_TO_LOAD = {
    "nrsim": {"ulimit -v": 800e6, "ulimit -d": 350e6},
    "torch": {"ulimit -v": 1700e6, "ulimit -d": 800e6},
}


class Cap(NamedTuple):
    """A limit, and who set it. The libraries have mapped `mapped_bytes` of it, though they hold nothing there."""

    source: str
    limit_bytes: float
    mapped_bytes: float = 0

    @property
    def usable_bytes(self) -> float:
        return self.limit_bytes - self.mapped_bytes


def shared_cap() -> Cap:
    """The tightest limit on this process and its workers together."""
    return _tightest(Cap("the machine", psutil.virtual_memory().total), *_cgroup_caps(), *_slurm_caps())


def process_cap() -> Cap:
    """The tightest limit on one process. Each worker gets a ulimit's amount to itself."""
    caps = [Cap(source, limit, _mapped_bytes(source)) for source, limit in _ulimits().items()]
    return _tightest(shared_cap(), *caps)


def check_fits(what: str, needed_bytes: float, cap: Cap, remedy: str) -> None:
    if needed_bytes > cap.usable_bytes:
        needed = _gigabytes(needed_bytes + cap.mapped_bytes)
        raise NrsimError(
            f"{what} needs about {needed}, and {cap.source} allows {_gigabytes(cap.limit_bytes)}. {remedy}."
        )


def check_loadable(package: str) -> None:
    """Refuse a ulimit that is too low for a package and its libraries, before they are imported."""
    for source, limit in _ulimits().items():
        needed_bytes = _LEAST_TO_LOAD[package].get(source, 0)
        check_fits(f"Loading {package}", needed_bytes, Cap(source, limit), "Raise that limit")


@contextmanager
def explaining_memory_errors() -> Iterator[None]:
    """Around work whose need was only estimated."""
    try:
        yield
    except MemoryError as error:
        cap = process_cap()
        raise NrsimError(
            f"nrsim ran out of memory, of which {cap.source} allows {_gigabytes(cap.limit_bytes)}. "
            "Use fewer UEs, beams, workers or data, or allow it more."
        ) from error


def _tightest(*caps: Cap) -> Cap:
    return min(caps, key=lambda cap: cap.usable_bytes)


def _gigabytes(size_bytes: float) -> str:
    return f"{size_bytes / 1e9:,.0f} GB" if size_bytes >= 100e9 else f"{size_bytes / 1e9:.2f} GB"


def _cgroup_caps() -> Iterator[Cap]:
    """The limits of this process's control group and of those above it. A container sees its own as the top one."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        group = PurePosixPath(path.lstrip("/"))
        if not controllers:  # version 2
            names = ["memory.max", "memory.high"]
        elif "memory" in controllers.split(","):
            names = ["memory.limit_in_bytes"]
        else:
            continue
        for file in (_CGROUPS / controllers / each / name for each in (group, *group.parents) for name in names):
            with suppress(OSError, ValueError):  # a group without a limit has no file, or one that says "max"
                yield Cap("the container or job", int(file.read_text()))


def _slurm_caps() -> Iterator[Cap]:
    """Not every cluster holds a job to its memory by a control group. A request of 0 means all of the node's."""
    cpus = int(os.environ.get("SLURM_CPUS_ON_NODE") or 0)
    for name, count in (("SLURM_MEM_PER_NODE", 1), ("SLURM_MEM_PER_CPU", cpus)):
        size = re.fullmatch(r"(\d+)([KMGT]?)B?", os.environ.get(name, "").upper())
        if size and (granted := count * int(size[1]) * _SLURM_UNITS[size[2] or "M"]):
            yield Cap("the Slurm job", granted)


def _ulimits() -> dict[str, int]:
    if not psutil.LINUX:  # macOS does not enforce them, and Windows has none
        return {}
    kinds = {"ulimit -v": psutil.RLIMIT_AS, "ulimit -d": psutil.RLIMIT_DATA, "ulimit -m": psutil.RLIMIT_RSS}
    limits = {source: psutil.Process().rlimit(kind)[0] for source, kind in kinds.items()}
    return {source: limit for source, limit in limits.items() if limit != psutil.RLIM_INFINITY}


@cache
def _mapped_bytes(ulimit: str) -> int:
    """Measured once, before the first drop. Allocators later reserve more wherever they find room for it."""
    memory = psutil.Process().memory_info()
    counted = {"ulimit -v": memory.vms, "ulimit -d": memory.data, "ulimit -m": memory.rss}
    return max(0, counted[ulimit] - memory.rss)
