"""Where jobs run: here, on local processes, or on any executor."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nrsim.errors import NrsimError
from nrsim.plugins.fingerprint import code_digest
from nrsim.plugins.pickling import CannotPickle, packed, unpacked
from nrsim.ran.log import logger, show_events

Progress = Callable[[float], None]
type Job[Item] = Callable[[Progress | None], Item]
# An executor is given at most this many calls and bytes at once. Each call carries its models.
_IN_FLIGHT = 2048
_BYTES_IN_FLIGHT = 500e6


def locally[Item](jobs: Iterable[Job[Item]], workers: int, progress: Progress | None) -> Iterator[tuple[int, Item]]:
    """Each job's number and outcome, as it ends. A job is a unit of `progress`. No server or port is opened."""
    if workers == 1:
        yield from enumerate(job(progress) for job in jobs)
        return
    from joblib import Parallel, delayed, parallel_config

    # The pool replaces a worker whose memory has grown, as it does after a large drop. No work is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    warnings.filterwarnings("ignore", r"\d+ tasks .* (have been|were) cancelled")
    here = logger.getEffectiveLevel(), sys.path, Path.cwd()
    try:
        with parallel_config("loky", inner_max_num_threads=1):
            pool = Parallel(workers, return_as="generator_unordered", max_nbytes=None, batch_size=1)
        for outcome in pool(
            delayed(_in_worker)(number, _for_this_machine(job), *here) for number, job in enumerate(jobs)
        ):
            if progress is not None:
                progress(1)
            yield outcome
    except BrokenExecutor as error:
        raise NrsimError("A worker died: it ran out of memory, or a plugin crashed it. Try one worker.") from error


def _for_this_machine[Item](job: Job[Item]) -> bytes:
    try:
        return packed(job)
    except CannotPickle:  # a module may hold a lock or a file, and a local worker can import it instead
        return packed(job, with_modules=False)


def _in_worker(number: int, job: bytes, log_level: int, path: list[str], folder: Path) -> tuple[int, Any]:
    # A worker outlives its run, so it may have started before the caller moved or found a plugin's folder.
    sys.path[:] = path
    os.chdir(folder)
    os.environ.setdefault("ORT_INTRA_OP_NUM_THREADS", "1")  # for the sessions that plugins open themselves
    show_events(log_level)
    return number, unpacked(job)(None)


def remotely(calls: Iterable[tuple[bytes, int]], executor: Executor) -> Iterator[tuple[int, Any]]:
    """Each call's number and outcome, as it ends. A call is what `packed` made, and its argument."""
    waiting = enumerate(calls)
    running: dict[Future[Any], int] = {}
    most = 1.0
    try:
        while True:
            while len(running) < most and (following := next(waiting, None)):
                number, (work, argument) = following
                running[executor.submit(_unpack, code_digest(), work, argument)] = number
                most = min(_IN_FLIGHT, _BYTES_IN_FLIGHT / len(work))
            if not running:
                return
            # Those that went well come first, so that one failure loses none of them.
            for future in sorted(wait(running, return_when=FIRST_COMPLETED).done, key=lambda f: bool(f.exception())):
                yield running.pop(future), future.result()
    except BrokenExecutor as error:
        raise NrsimError(
            "A worker died: it ran out of memory, a plugin crashed it, or it was spawned by a script "
            'whose work is not under `if __name__ == "__main__":`.'
        ) from error
    finally:
        for future in running:
            future.cancel()


def _unpack(digest: str, work: bytes, argument: int) -> Any:
    if digest != code_digest():
        raise NrsimError("A worker has another version of nrsim. Install the same one everywhere.")
    return unpacked(work)(argument)


@contextmanager
def executor_of(given: Any) -> Iterator[Executor | None]:
    """The executor for what the user gave: an executor, a Dask client, or a Dask scheduler's address."""
    if isinstance(given, str):
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise NrsimError(
                'A scheduler needs the `cluster` extra. In the checkout: pip install ".[cluster]"'
            ) from None
        try:
            client = Client(given, set_as_default=False)
        except (OSError, ValueError) as error:
            raise NrsimError(f"Cannot reach a Dask scheduler at {given}: {error}") from None
        try:
            with client, executor_of(client) as executor:
                yield executor
        except KilledWorker as error:
            raise NrsimError("A drop killed several workers: it ran out of memory, or a plugin crashed.") from error
    elif hasattr(given, "get_executor"):
        yield given.get_executor(pure=False)
    elif given is None or hasattr(given, "submit"):
        yield given
    else:
        raise NrsimError(f"executor must be an executor, a Dask client or an address, not {type(given).__name__}.")
