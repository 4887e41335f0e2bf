"""Digests that tell whether a stopped run may go on. They are the same in every process.

The digest of a plugin or script covers what a worker would be sent, and the files of weights that it names. The pickle
itself cannot be hashed, since it holds random identifiers, addresses, and sets in an order that varies.
"""

import dis
import sys
from annotationlib import ForwardRef, get_annotations
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from itertools import pairwise
from os.path import isfile
from pathlib import Path, PurePath
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, TypeAliasType
from uuid import uuid4

import cloudpickle
from onnxruntime import InferenceSession

from nrsim.plugins.pickling import model_of
from nrsim.plugins.user_code import PACKAGE_FOLDER, imported_by, is_users, is_users_definition, nested_code

_WEIGHT_SUFFIXES = (".onnx", ".npy", ".npz", ".pt", ".pth", ".safetensors", ".joblib", ".pkl")
# These say where code lies or what Python has cached about it, and not what it does.
_IGNORED_NAMES = {
    *("__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__", "__warningregistry__"),
    *("__dataclass_fields__", "__doc__", "__firstlineno__", "__module__", "__slotnames__", "_abc_impl"),
    # These come and go as annotations are read. Those of a class count by `_definition`.
    *("__annotate__", "__annotate_func__", "__annotations__", "__annotations_cache__"),
}


@cache
def code_digest() -> str:
    """The digest of nrsim's own code and tables, whichever line ends they were checked out with."""
    files = (path for path in PACKAGE_FOLDER.glob("**/*") if path.suffix in (".py", ".toml"))
    own = sorted(path for path in files if path.relative_to(PACKAGE_FOLDER).parts[0] not in ("models", "scenarios"))
    return sha256("".join(path.read_text(encoding="utf-8") for path in own).encode()).hexdigest()


def digest(value: Any) -> str:
    """The digest of a value's state, the user's code that it can reach, and the files of weights that it names."""
    while True:
        module_count = len(sys.modules)
        found = _digest(value)
        if len(sys.modules) == module_count:  # a module that was imported on the way has changed its package
            return found


def _digest(value: Any, within: tuple[int, ...] = ()) -> str:
    """`within` holds the ids of the sets that the value is a member of, since it may refer back to them."""
    total = sha256()
    waiting = [value]
    seen: dict[int, tuple[int, Any]] = {}  # each object is kept, so that its id is not used again
    while waiting:
        item = waiting.pop()
        if _names_weights(item) and isfile(item):  # noqa: PTH113
            item = Path(item).read_bytes()
        if isinstance(item, bytes):
            total.update(sha256(item).digest())
        elif item is None or isinstance(item, str | int | float | complex | PurePath):
            total.update(f"{item!r},".encode(errors="replace"))
        elif id(item) in seen:
            total.update(f"@{seen[id(item)][0]},".encode())
        else:
            if not isinstance(item, tuple | frozenset):  # whether equal constants are one object is up to Python
                seen[id(item)] = (len(seen), item)
            parts = _set_parts(item, within) if isinstance(item, set | frozenset) else _parts(item)
            total.update(f"{len(parts)}(".encode())
            waiting += parts
    return total.hexdigest()


def _names_weights(item: Any) -> bool:
    return isinstance(item, str | PurePath) and str(item).lower().endswith(_WEIGHT_SUFFIXES)


def _set_parts(members: set[Any] | frozenset[Any], within: tuple[int, ...]) -> list[Any]:
    if id(members) in within:
        return [within.index(id(members))]
    return sorted(_digest(member, (*within, id(members))) for member in members)


def _parts(item: Any) -> list[Any]:
    if type(item) in (list, tuple):
        return list(item)
    if type(item) is dict:
        return list(item.items())
    if isinstance(item, ModuleType):
        # A package without `__init__.py` holds nothing but modules, any of which may be the user's.
        is_folder = vars(item).get("__file__") is None and "__path__" in vars(item)
        return [item.__name__, sorted(_members(item).items()) if is_folder or is_users(item) else None]
    if isinstance(item, type | FunctionType):
        definition = _definition(item) if is_users_definition(item) else vars(item).get("__wrapped__")
        return [item.__qualname__, definition]
    if isinstance(item, TypeAliasType):  # it pickles as its name alone
        return [item.__name__, item.evaluate_value]
    if isinstance(item, ForwardRef):  # it also holds every global of its module
        return [item.__forward_arg__]
    if hasattr(item, "__wrapped__") and not is_users_definition(type(item)):  # a library's cache or compiler
        return [type(item), item.__wrapped__]
    return [type(item), *_state(item)]


def _members(item: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(item).items() if name not in _IGNORED_NAMES}


def _definition(item: type | FunctionType) -> list[Any]:
    """As it is in memory, since its file may have changed since it was imported, and a notebook has no file."""
    if isinstance(item, type):
        # Deferred annotations count as code, since they may name what only a type checker imports.
        annotations = item.__annotate__ or get_annotations(item)
        return [item.__bases__, _members(item), annotations]
    codes = list(nested_code(item.__code__))
    names = sorted({name for code in codes for name in code.co_names} - _IGNORED_NAMES)
    used_globals = {name: item.__globals__[name] for name in names if name in item.__globals__}
    folder = Path(item.__code__.co_filename).parent
    weights = [folder / name for code in codes for name in code.co_consts if _names_weights(name)]
    return [
        (item.__code__, item.__defaults__, item.__kwdefaults__, _closure(item), _members(item)),
        used_globals,
        list(imported_by(item)),
        [path for path in weights if path.is_file()],
    ]


def _closure(function: FunctionType) -> list[CellType]:
    """Without the namespace that annotations keep of their class, which holds the ignored names too."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return [cell for name, cell in cells if name != "__classdict__"]


def _class_body(code: CodeType) -> list[Any]:
    """The steps of a class statement, but for the one that loads its line number, which a comment would move."""
    steps = [(step.opname, step.argval) for step in dis.get_instructions(code)]
    kept = [step for step, following in pairwise(steps) if following != ("STORE_NAME", "__firstlineno__")]
    return [*kept, steps[-1], code.co_exceptiontable]


def _state(item: Any) -> list[Any]:
    """What pickling would store of an object, but for where it lies in memory or on disk."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(item, torch.Tensor):
        return [str(item.dtype), item.detach().cpu().cdouble().numpy()]
    if torch is not None and isinstance(item, torch.fx.GraphModule):  # its graph holds traces of how it was exported
        constants = {name: value for name, value in vars(item).items() if isinstance(value, torch.Tensor)}
        return [item.code, constants, item._parameters, item._buffers, item._modules]
    if isinstance(item, InferenceSession):
        try:
            return [model_of(item)]
        except Exception:  # its file is gone or is no ONNX file, so nothing shows that it is the same model
            return [uuid4().hex]
    if isinstance(item, CodeType) and "__firstlineno__" in item.co_names:
        return _class_body(item)
    if isinstance(item, CodeType):
        item = item.replace(co_filename="", co_firstlineno=1, co_linetable=b"")
    try:
        reducer = cloudpickle.Pickler.dispatch_table.get(type(item))
        reduced = reducer(item) if reducer else item.__reduce_ex__(4)
    except Exception:  # a lock, a file or a connection can tell at most what it was made from
        return [value for value in getattr(item, "__dict__", {}).values() if isinstance(value, str | bytes)]
    if isinstance(reduced, str):
        return [reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]
