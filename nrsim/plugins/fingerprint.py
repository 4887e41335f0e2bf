"""Digests that change when a plugin or script would behave otherwise, and are the same in every process."""

import dis
import inspect
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib import import_module
from importlib.util import find_spec, resolve_name
from os.path import isfile
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_PACKAGE = Path(__file__).resolve().parents[1]
_WEIGHTS = (".onnx", ".npy", ".npz", ".pt", ".pth", ".safetensors", ".joblib", ".pkl")
_STANDARD = Path(sysconfig.get_path("stdlib")).resolve()


@cache
def code_digest() -> str:
    """Of nrsim's own code and tables, whichever line ends they were checked out with."""
    files = (path for path in _PACKAGE.glob("**/*") if path.suffix in (".py", ".toml"))
    own = sorted(path for path in files if path.relative_to(_PACKAGE).parts[0] not in ("models", "scenarios"))
    return sha256("".join(path.read_text(encoding="utf-8") for path in own).encode()).hexdigest()


def is_users(module: ModuleType | None) -> bool:
    """Whether it is the user's own code, and not nrsim or a library. Code with no module came from a plugin file."""
    return module is None or module.__name__ == "__main__" or _is_users_file(getattr(module, "__file__", None))


def _is_users_file(file: object) -> bool:
    return isinstance(file, str) and _lies_with_user(file) and isfile(file)  # noqa: PTH113


@cache
def _lies_with_user(file: str) -> bool:
    path = Path(file).resolve()
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return not (is_installed or path.is_relative_to(_STANDARD) or path.is_relative_to(_PACKAGE))


def _is_weights(item: Any) -> bool:
    return isinstance(item, str | PurePath) and str(item).lower().endswith(_WEIGHTS)


def digest(value: Any) -> str:
    """Of the user's code that a value can reach, of its state, and of the files of weights that it names."""
    total, waiting, seen = sha256(), [value], dict[int, tuple[int, Any]]()
    while waiting:
        item = waiting.pop()
        if _is_weights(item) and isfile(item):  # noqa: PTH113
            item = Path(item).read_bytes()
        if isinstance(item, bytes):
            total.update(sha256(item).digest())
        elif item is None or isinstance(item, str | int | float | complex | np.generic | PurePath):
            total.update(f"{item!r},".encode(errors="replace"))
        elif id(item) in seen and not isinstance(item, tuple | frozenset):
            total.update(f"@{seen[id(item)][0]},".encode())
        else:
            if not isinstance(item, tuple | frozenset):  # whether equal constants are one object is up to Python
                seen[id(item)] = len(seen), item  # kept, so that its id is not used again
            parts = list(_parts(item))
            total.update(f"{len(parts)}(".encode())
            waiting += parts
    return total.hexdigest()


def _parts(item: Any) -> Iterator[Any]:
    if type(item) in (list, tuple):
        yield from item
    elif isinstance(item, set | frozenset):
        yield from sorted(map(digest, item))
    elif type(item) is dict:
        yield from item.items()
    elif isinstance(item, ModuleType):
        yield Path(str(item.__file__)).read_bytes() if is_users(item) and hasattr(item, "__file__") else item.__name__
    elif isinstance(item, CodeType):
        yield from (item.co_code, item.co_consts, item.co_names)
    elif isinstance(item, type | FunctionType):
        yield from (item.__qualname__, vars(item).get("__wrapped__"))
        if is_users(sys.modules.get(item.__module__)):
            yield from _definition(item)
    elif isinstance(item, property):
        yield item.fget
    elif inspect.ismethod(item):
        yield from (item.__func__, item.__self__)
    elif hasattr(item, "__wrapped__"):
        yield item.__wrapped__
    else:
        yield type(item)
        yield from _state(item)


def _definition(item: type | FunctionType) -> Iterator[Any]:
    if isinstance(item, type):
        yield item.__bases__
        hidden = ("__module__", "__doc__", "__firstlineno__", "__slotnames__", "__dataclass_fields__", "_abc_impl")
        yield {name: value for name, value in vars(item).items() if name not in hidden}
        return
    code = item.__code__
    yield from (code, item.__defaults__, item.__kwdefaults__, getattr(item, "registry", None))
    codes = list(_nested(code))
    names = dict.fromkeys(name for each in codes for name in each.co_names if name != "__file__")
    used = {name: item.__globals__[name] for name in names if name in item.__globals__}
    yield used
    for cell in item.__closure__ or ():
        with suppress(ValueError):  # not set yet
            yield cell.cell_contents
    beside = (Path(code.co_filename).parent / name for each in codes for name in each.co_consts if _is_weights(name))
    yield [path for path in beside if path.is_file()]
    # What it takes from a module of the user's may come from yet another.
    later = [module for module in imported(item) if is_users(module)]
    modules = [each for each in used.values() if isinstance(each, ModuleType) and is_users(each)] + later
    yield later, [vars(module)[name] for module in modules for name in names if name in vars(module)]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def imported(function: FunctionType) -> Iterator[ModuleType]:
    """The user's modules that a function imports as it runs, each after its packages."""
    for code in _nested(function.__code__):
        steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
        for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                for member in ("", *(names.argval or ())):
                    with suppress(Exception):  # no module, or one that the function will fail on by itself
                        full = resolve_name("." * level.argval + step.argval, function.__globals__.get("__package__"))
                        yield from _own_modules(f"{full}.{member}".rstrip("."))


def _own_modules(name: str) -> list[ModuleType]:
    parts = name.split(".")
    top = find_spec(parts[0])
    # A folder without `__init__.py` has no origin, and only what lies in it tells whose it is.
    if top is None or not (top.origin is None or _is_users_file(top.origin)) or not is_users(import_module(name)):
        return []
    return [sys.modules[".".join(parts[: count + 1])] for count in range(len(parts))]


def _state(item: Any) -> Iterator[Any]:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(item, torch.Tensor):  # its pickle holds an address
        yield str(item.dtype)
        item = item.detach().cpu().cdouble().numpy()
    if torch is not None and isinstance(item, torch.jit.ScriptModule):
        yield from (item.code, dict(item.state_dict()))
    elif isinstance(item, np.ndarray) and item.dtype != object:
        yield from (str(item.dtype), item.shape, item.tobytes())
    elif isinstance(item, Mapping):
        yield from item.items()
    else:
        try:
            reduced = item.__reduce_ex__(4)
        except Exception:  # a lock, a file or a session: all that it can tell is what it was made from
            yield from (each for each in getattr(item, "__dict__", {}).values() if isinstance(each, str | bytes))
            return
        yield from (
            [reduced] if isinstance(reduced, str) else (list(p) if isinstance(p, Iterator) else p for p in reduced)
        )
