"""Which code is the user's own, and which of their modules a function imports as it runs."""

import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec, resolve_name
from modulefinder import ModuleFinder
from os.path import isfile
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

PACKAGE_FOLDER = Path(__file__).resolve().parents[1]
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()


def is_users(module: ModuleType | None) -> bool:
    """Whether it is the user's own code, and not nrsim or a library. Code with no module came from a plugin file."""
    return module is None or module.__name__ == "__main__" or _is_users_file(getattr(module, "__file__", None))


def is_users_definition(definition: type | FunctionType) -> bool:
    return is_users(sys.modules.get(definition.__module__))


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """A function's code, and that of the functions, classes and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def imported_by(function: FunctionType) -> Iterator[ModuleType]:
    """Import the user's modules that a function would import as it runs. Each comes after its packages."""
    for name in _imported_names(function.__code__):
        with suppress(Exception, SystemExit):  # it names no module, or one that the function will fail on by itself
            yield from _users_modules(resolve_name(name, function.__globals__.get("__package__")))


def _imported_names(function_code: CodeType) -> Iterator[str]:
    """`from .a import b` gives `.a`, and also `.a.b`, since that may be a module."""
    for code in nested_code(function_code):
        statements: Iterator[tuple[str, Any]] = ModuleFinder().scan_opcodes(code)
        for kind, arguments in statements:
            if kind.endswith("_import"):
                members, module = arguments[-2:]
                dots = "." * arguments[0] if kind == "relative_import" else ""
                yield dots + module
                yield from (dots + f"{module}.{member}".lstrip(".") for member in members or ())


def _users_modules(name: str) -> list[ModuleType]:
    """A module and its packages, outermost first, or nothing if it belongs to a library."""
    parts = name.split(".")
    top = find_spec(parts[0])
    # A folder without `__init__.py` has no origin, and only what lies in it tells whose it is.
    may_be_users = top is not None and (top.origin is None or _is_users_file(top.origin))
    if not may_be_users or not is_users(import_module(name)):
        return []
    return [sys.modules[".".join(parts[: count + 1])] for count in range(len(parts))]


def _is_users_file(file: object) -> bool:
    return isinstance(file, str) and _lies_outside_libraries(file) and isfile(file)  # noqa: PTH113


@cache
def _lies_outside_libraries(file: str) -> bool:
    path = Path(file).resolve()
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return not (is_installed or path.is_relative_to(_STANDARD_LIBRARY) or path.is_relative_to(PACKAGE_FOLDER))
