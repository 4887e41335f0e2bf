"""Copies of a user's objects, for another drop or another process."""

import copyreg
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import lru_cache
from pickle import PicklingError
from threading import RLock
from types import FunctionType, ModuleType
from typing import Any
from uuid import uuid4

import cloudpickle
import onnxruntime

from nrsim.errors import NrsimError
from nrsim.plugins.fingerprint import imported, is_users
from nrsim.predictors.onnx_file import new_session

_LOCK = RLock()  # the tables of `copyreg` and `cloudpickle` belong to the whole process
_STARTED = uuid4()


class CannotPickle(NrsimError):
    """Something cannot be pickled."""


def copied(value: Any) -> Any:
    """A deep copy. It shares the original's ONNX Runtime sessions, which keep nothing between runs."""
    with _reducing_sessions(lambda _: "shared"):  # `deepcopy` keeps whatever reduces to a name
        return deepcopy(value)


def packed(value: Any, with_modules: bool = True) -> bytes:
    """With the user's own modules inside, for a worker that cannot import them, or that holds older ones."""
    file = io.BytesIO()
    try:
        with _reducing_sessions(_session_recipe):
            if with_modules:
                _dump_with_modules(value, file)
            else:
                cloudpickle.dump((value, _process(), {}), file)
    except (PicklingError, TypeError, ValueError, RuntimeError, OSError) as error:
        raise CannotPickle(
            f"A plugin or script holds something that cannot be sent to a worker: {str(error).rstrip('.')}. "
            "Pass its class, or use one worker."
        ) from error
    return file.getvalue()


def unpacked(content: bytes) -> Any:
    value, sender, modules = cloudpickle.loads(content)
    if sender != _process():  # a thread has the real ones
        sys.modules.update(modules)
    return value


def _process() -> tuple[Any, int]:
    return _STARTED, os.getpid()


class _Packer(cloudpickle.Pickler):
    """`modules` gains those that the functions it meets will import as they run."""

    def __init__(self, file: io.BytesIO, modules: dict[str, ModuleType]) -> None:
        super().__init__(file)
        self._modules = modules

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, FunctionType) and is_users(sys.modules.get(item.__module__)):
            self._modules |= {module.__name__: module for module in imported(item)}
        if isinstance(item, ModuleType) and (item.__name__ in self._modules or _is_own(item)):
            # Its contents are state, so that modules may import one another.
            local = ("__builtins__", "__loader__", "__spec__")
            state = {name: list(v) if name == "__path__" else v for name, v in vars(item).items() if name not in local}
            return ModuleType, (item.__name__,), state
        return super().reducer_override(item)


def _is_own(module: ModuleType) -> bool:
    return sys.modules.get(module.__name__) is module and is_users(module)


def _dump_with_modules(value: Any, file: io.BytesIO) -> None:
    known = cloudpickle.list_registry_pickle_by_value()
    modules = [module for name, module in list(sys.modules.items()) if name == getattr(module, "__name__", None)]
    own = [each for each in modules if is_users(each) and each.__name__ not in known]
    wanted, sent = dict[str, ModuleType](), None
    try:
        # Each pass may find modules to import, whose functions import yet others.
        while sent != wanted:
            sent = dict(wanted)
            own += [each for each in sent.values() if each not in own and each.__name__ not in known]
            for module in own:
                cloudpickle.register_pickle_by_value(module)
            file.seek(0)
            file.truncate()
            _Packer(file, wanted).dump((value, _process(), sent))
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


@contextmanager
def _reducing_sessions(reducer: Callable[[Any], Any]) -> Iterator[None]:
    table: dict[type, Any] = copyreg.dispatch_table
    with _LOCK:
        before = table.get(onnxruntime.InferenceSession)
        table[onnxruntime.InferenceSession] = reducer
        try:
            yield
        finally:
            del table[onnxruntime.InferenceSession]
            if before is not None:
                table[onnxruntime.InferenceSession] = before


def model_of(session: Any) -> bytes:
    """With its external data inside. A session keeps what it was made from, but has no public way to tell it."""
    import onnx

    return session._model_bytes or onnx.load(session._model_path).SerializeToString()


def _session_recipe(session: Any) -> tuple[Any, ...]:
    level = int(session.get_session_options().graph_optimization_level)
    return _worker_session, (model_of(session), level, tuple(session.get_providers()))


@lru_cache(maxsize=16)
def _worker_session(model: bytes, level: int, providers: tuple[str, ...]) -> Any:
    """One for each model and process, with one thread, and otherwise computing as the user's does."""
    return new_session(model, level, providers)
