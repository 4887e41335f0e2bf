"""Digests that change when a plugin or script would behave otherwise, and are the same in every process."""

import inspect
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache
from hashlib import sha256
from os.path import isfile
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_PACKAGE = Path(__file__).parents[1]
_WEIGHTS = (".onnx", ".npy", ".npz", ".pt", ".pth", ".safetensors", ".joblib", ".pkl")
_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


@cache
def code_digest() -> str:
    """Of nrsim's own code and tables, whichever line ends they were checked out with."""
    files = (path for path in _PACKAGE.glob("**/*") if path.suffix in (".py", ".toml"))
    own = sorted(path for path in files if path.relative_to(_PACKAGE).parts[0] not in ("models", "scenarios"))
    return sha256("".join(path.read_text(encoding="utf-8") for path in own).encode()).hexdigest()


def is_users(module: ModuleType | None) -> bool:
    """Whether it is the user's own code, and not nrsim or a library. Code with no module came from a plugin file."""
    if module is None or module.__name__ == "__main__":
        return True
    file = getattr(module, "__file__", None)
    return isinstance(file, str) and not any(Path(file).is_relative_to(str(top)) for top in (*_INSTALLED, _PACKAGE))


def digest(value: Any) -> str:
    """Of the user's code that a value can reach, of its state, and of the files of weights that it names."""
    total, waiting, seen = sha256(), [value], dict[int, Any]()
    while waiting:
        item = waiting.pop()
        if isinstance(item, str | PurePath) and str(item).lower().endswith(_WEIGHTS) and isfile(item):  # noqa: PTH113
            item = Path(item).read_bytes()
        if isinstance(item, bytes):
            total.update(sha256(item).digest())
        elif item is None or isinstance(item, str | int | float | complex | np.generic | PurePath):
            total.update(f"{item!r},".encode(errors="replace"))
        elif id(item) not in seen or isinstance(item, tuple):
            seen[id(item)] = item  # kept, so that its id is not used again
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
        yield item.__qualname__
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
    yield from (item.__code__, item.__defaults__, item.__kwdefaults__)
    names = dict.fromkeys(_names(item.__code__))
    used = {name: item.__globals__[name] for name in names if name in item.__globals__}
    yield from (used, [cell.cell_contents for cell in item.__closure__ or ()])
    # What it takes from a module of the user's may come from yet another.
    modules = [each for each in (*used.values(), *map(sys.modules.get, names)) if isinstance(each, ModuleType)]
    yield [vars(module)[name] for module in filter(is_users, modules) for name in names if name in vars(module)]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _state(item: Any) -> Iterator[Any]:
    if hasattr(item, "detach"):  # a torch tensor, whose pickle holds an address
        item = item.detach().cpu().numpy()
    if isinstance(item, np.ndarray) and item.dtype != object:
        yield from (str(item.dtype), item.shape, item.tobytes())
    elif isinstance(item, Mapping):
        yield from item.items()
    else:
        try:
            reduced = item.__reduce_ex__(4)
        except Exception:  # a lock, a file or a session: it can say no more than its type
            return
        yield from (
            [reduced] if isinstance(reduced, str) else (list(p) if isinstance(p, Iterator) else p for p in reduced)
        )
