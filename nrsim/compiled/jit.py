"""One way to compile a hot loop."""

import inspect
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any
from zlib import crc32

import numba
from numba.extending import is_jitted


def _compile(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    # numba's cache watches only a function's own file. Naming the entry after everything it is built from keeps an
    # edited callee from living on inside its cached callers.
    callees = sorted(value.py_func.__qualname__ for value in function.__globals__.values() if is_jitted(value))
    files = (Path(inspect.getfile(function)), Path(__file__), Path(__file__).with_name("simd.py"))
    digest = crc32("".join(callees).encode() + b"".join(file.read_bytes() for file in files))
    function.__qualname__ += f"_{digest:08x}"
    compiled = numba.njit(function, error_model="numpy", fastmath={"contract", "nsz"}, **options)
    try:
        compiled.enable_caching()  # beside the source or, for a read-only install, in the user's cache folder
    except RuntimeError:
        warnings.warn("nrsim has no folder to keep compiled code in. Set NUMBA_CACHE_DIR to one.", stacklevel=1)
    return compiled


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use and cache on disk. Sums keep their order, so batching cannot change a result."""
    return _compile(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of a kernel, merged into its callers so that it costs no call. It cannot allocate or return arrays."""
    # Without numba's runtime it also counts no references to its arguments, which took a quarter of the slot loop.
    return _compile(function, forceinline=True, _nrt=False)
