"""A plugin's keyword arguments: read from `name(k=3)`, checked, and written for names and manifests."""

import ast
import inspect
import math
import re
from annotationlib import Format
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

from nrsim.errors import NrsimError, suggest

MAX_TEXT = 100_000
MAX_RANGE = 100_000
_SHOWN = 40  # characters of a value in a name
_HEADS = (r"\.onnx(?=\s*\()", r"\.py:\w+(?=\s*\()", r"^[\w.-]+(?=\s*\()")
_WORDS = {"true": True, "false": False, "none": None}


def head_of(text: str) -> str:
    """What comes before any arguments."""
    if re.search(r"\.(onnx|py(:\w+)?)$", text, re.IGNORECASE):  # a path may hold brackets too
        return text
    return next((text[: found.end()] for each in _HEADS if (found := re.search(each, text, re.IGNORECASE))), text)


def split_arguments(text: str) -> tuple[str, dict[str, Any]]:
    """`name(k=3)` as the name and its arguments. The values are parsed, and never run."""
    if len(text) > MAX_TEXT:
        raise NrsimError(f"A plugin and its arguments may take at most {MAX_TEXT:,} characters.")
    name = head_of(text)
    call = None
    if name == text:
        return text, {}
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        call = ast.parse(f"f{text[len(name) :].strip()}", mode="eval").body
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)) or call.args:
        raise NrsimError(f"{text:.200}: write each argument as KEY=VALUE, as in {name}(k=3, kind='some text').")
    arguments: dict[str, Any] = {}
    for each in call.keywords:
        if each.arg is None or each.arg in arguments:
            raise NrsimError(f"{text:.200}: name each argument once, as KEY=VALUE.")
        try:
            arguments[each.arg] = _value(each.value)
        except ValueError, TypeError, OverflowError, RecursionError:
            raise NrsimError(
                f"{name}: {each.arg} must be a number, a word, quoted text, True, False, None, a range of up to "
                f"{MAX_RANGE:,} numbers, or a list or dict of them."
            ) from None
    return name, arguments


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Name(id=word):
            return _WORDS.get(word.lower(), word)
        case ast.List(elts=items):
            return list(map(_value, items))
        case ast.Tuple(elts=items):
            return tuple(map(_value, items))
        case ast.Dict(keys=keys, values=values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
        case ast.Call(func=ast.Name(id="range"), args=limits, keywords=[]):
            if len(numbers := range(*map(_value, limits))) <= MAX_RANGE:
                return numbers
        case ast.Constant() | ast.UnaryOp():
            if isinstance(value := ast.literal_eval(node), str | int | float | None):
                return value
    raise ValueError


def parameters_of(maker: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Those that can be given by name, and `**` if it takes any other."""
    try:
        # As text, since an annotation may name what only a type checker imports.
        parameters = inspect.signature(maker, annotation_format=Format.STRING).parameters.values()
    except ValueError:  # a class with a compiled constructor
        return {}
    by_name = (each for each in parameters if each.kind not in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL))
    return {"**" if each.kind is each.VAR_KEYWORD else each.name: each for each in by_name}


def is_taken(key: str, takes: Collection[str]) -> bool:
    return key != "scenario" and (key in takes or "**" in takes)


def check_arguments(name: str, arguments: Mapping[str, Any], takes: Collection[str]) -> None:
    for key in arguments:
        if not is_taken(key, takes):
            raise NrsimError(f"{name} has no argument '{key}'. {remedy(key, takes)}")


def remedy(key: str, takes: Collection[str]) -> str:
    known = set(takes) - {"**", "scenario"}
    return suggest(key, known) if known else "There are none to give."


def with_arguments(name: str, arguments: Mapping[str, Any]) -> str:
    """As the user would write it, with long values cut short."""
    values = {key: repr(each if isinstance(each, range) else plain(each)) for key, each in arguments.items()}
    shown = (f"{key}={text if len(text) <= _SHOWN else text[: _SHOWN - 3] + '...'}" for key, text in values.items())
    return f"{name}({', '.join(shown)})" if arguments else name


def plain(value: Any) -> Any:
    """As JSON can hold it. An object stands as its class."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return list(map(plain, value))
    if hasattr(value, "__fspath__") or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    if isinstance(value, str | int | float | None):
        return value
    return f"<{getattr(value, '__qualname__', type(value).__qualname__)}>"
