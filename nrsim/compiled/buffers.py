"""Arrays that start on a cache line. A vector that straddles two lines takes twice as long to load."""

from math import prod
from typing import Any

import numpy as np

from nrsim.compiled.jit import kernel

_LINE = 64


def zeros(shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
    size = prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + _LINE, np.uint8)
    return room[-room.ctypes.data % _LINE :][:size].view(dtype).reshape(shape)


@kernel
def scratch(rows: int, columns: int) -> np.ndarray:
    """Of float32 zeros, for use inside a kernel."""
    room = np.zeros(rows * columns + _LINE // 4, np.float32)
    start = -np.int64(room.ctypes.data) % _LINE // 4
    return room[start : start + rows * columns].reshape((rows, columns))
