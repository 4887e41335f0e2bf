"""Copies of a user's objects, for another drop or another process."""

import gc
import io
import marshal
import os
import sys
from annotationlib import Format, ForwardRef, get_annotations
from copy import deepcopy
from functools import lru_cache
from pickle import PicklingError
from threading import RLock
from types import CodeType, FunctionType, ModuleType
from typing import Any
from uuid import UUID, uuid4

import cloudpickle
from onnxruntime import InferenceSession

from nrsim.errors import NrsimError
from nrsim.plugins.user_code import imported_by, is_users, is_users_definition
from nrsim.predictors.onnx_file import has_exact_integers, new_session

_REGISTRY_LOCK = RLock()  # cloudpickle has one list of the modules to send whole, for all threads
_IMPORT_ID = uuid4()


class CannotPickle(NrsimError):
    """A plugin or script holds something that cannot be sent to a worker."""


def copied(value: Any) -> Any:
    """A deep copy. It shares the original's ONNX Runtime sessions, which keep nothing between runs."""
    try:
        return deepcopy(value)
    except TypeError:  # a session cannot be copied, so `deepcopy` is told that each one is its own copy
        sessions = {id(each): each for each in gc.get_objects() if issubclass(type(each), InferenceSession)}
    return deepcopy(value, sessions)


def packed(value: Any, with_modules: bool = True) -> bytes:
    """A pickle with the user's own modules inside, for a worker that cannot import them, or that holds older ones."""
    try:
        with _REGISTRY_LOCK:
            return _pickle_with_modules(value) if with_modules else _pickle_without_modules(value)
    except (PicklingError, TypeError, ValueError, RuntimeError, OSError) as error:
        raise CannotPickle(
            f"A plugin or script holds something that cannot be sent to a worker: {str(error).rstrip('.')}. "
            "Pass its class, or use one worker."
        ) from error


def unpacked(content: bytes) -> Any:
    """The value that `packed` was given. The modules that came with it can then be imported."""
    value, sender, modules = cloudpickle.loads(content)
    if sender != _this_process():  # a worker that is a thread has the real modules
        sys.modules.update(modules)
    return value


def model_of(session: Any) -> bytes:
    """The model of a user's session, with its external data inside.

    ONNX Runtime has no public way to tell it, and a session can be sent, digested or sized only by its model.
    """
    import onnx

    return session._model_bytes or onnx.load(session._model_path).SerializeToString()


class CodePickler(cloudpickle.Pickler):
    """It keeps the names of source files, and takes annotations that cannot be evaluated."""

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, CodeType):  # cloudpickle 3.1.3 drops the name of its file, which errors quote
            return marshal.loads, (marshal.dumps(item),)
        if isinstance(item, ForwardRef):  # it also holds every global of its module
            return ForwardRef, (item.__forward_arg__,)
        if isinstance(item, FunctionType):
            try:
                return super().reducer_override(item)
            except NameError, AttributeError:  # an annotation names what only a type checker imports
                return super().reducer_override(_annotated_with_text(item))
        return super().reducer_override(item)


def _annotated_with_text(function: FunctionType) -> FunctionType:
    """A copy, so that the user's function stays as it is."""
    twin = FunctionType(
        function.__code__,
        function.__globals__,
        function.__name__,
        function.__defaults__,
        function.__closure__,
    )
    for name in ("__dict__", "__doc__", "__kwdefaults__", "__module__", "__qualname__"):
        setattr(twin, name, getattr(function, name))
    twin.__annotations__ = get_annotations(function, format=Format.STRING)
    return twin


class _SessionPickler(CodePickler):
    """It sends an ONNX Runtime session as the means to open it again."""

    def reducer_override(self, item: Any) -> Any:
        if type(item) is InferenceSession:
            level = int(item.get_session_options().graph_optimization_level)
            return _worker_session, (model_of(item), level, tuple(item.get_providers()), has_exact_integers(item))
        return super().reducer_override(item)


class _ModulePickler(_SessionPickler):
    """It also sends the user's modules whole. `imported` gains those that the functions it meets import as they run."""

    def __init__(self, file: io.BytesIO, imported: dict[str, ModuleType]) -> None:
        super().__init__(file)
        self.imported = dict(imported)

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, FunctionType) and is_users_definition(item):
            self.imported |= {module.__name__: module for module in imported_by(item)}
        if isinstance(item, ModuleType) and (item.__name__ in self.imported or _is_loaded_from_user(item)):
            # Its contents are set after it is made, so that modules may import one another.
            local = ("__builtins__", "__loader__", "__spec__")
            state = {name: value for name, value in vars(item).items() if name not in local}
            if "__path__" in state:
                state["__path__"] = list(state["__path__"])
            return ModuleType, (item.__name__,), state
        return super().reducer_override(item)


def _pickle_without_modules(value: Any) -> bytes:
    file = io.BytesIO()
    _SessionPickler(file).dump((value, _this_process(), {}))
    return file.getvalue()


def _pickle_with_modules(value: Any) -> bytes:
    """Each pass may find modules that are imported late, whose functions import yet others."""
    imported: dict[str, ModuleType] = {}
    while True:
        file = io.BytesIO()
        pickler = _ModulePickler(file, imported)
        loaded = {module.__name__: module for module in list(sys.modules.values()) if _is_loaded_from_user(module)}
        already = cloudpickle.list_registry_pickle_by_value()
        modules = [module for name, module in (loaded | imported).items() if name not in already]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            pickler.dump((value, _this_process(), imported))
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)
        if pickler.imported == imported:
            return file.getvalue()
        imported = pickler.imported


def _is_loaded_from_user(module: Any) -> bool:
    name = getattr(module, "__name__", None)
    return isinstance(name, str) and sys.modules.get(name) is module and is_users(module)


def _this_process() -> tuple[UUID, int]:
    return _IMPORT_ID, os.getpid()


@lru_cache(maxsize=16)
def _worker_session(model: bytes, level: int, providers: tuple[str, ...], exact_integers: bool) -> Any:
    """One session for each model and process. It has one thread, and otherwise computes as the user's does."""
    return new_session(model, level, providers, exact_integers)
