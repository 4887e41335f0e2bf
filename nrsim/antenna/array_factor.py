"""Array factors, as sums of a row term times a column term.

About its centre, the waves on a line of n elements are made of n real functions: the cosine and sine of each mirrored
pair's phase, and 1 for a middle element. A steered beam is then a single real term. Any other takes up to as many terms
as the array has rows, and as many again for an imaginary part.
"""

from typing import Any, NamedTuple

import numpy as np

from nrsim.compiled.buffers import scratch
from nrsim.compiled.functions import cos_sin
from nrsim.compiled.jit import inlined, kernel
from nrsim.compiled.simd import load32, store, zeros32

f32 = np.float32
BLOCK = 32  # paths that are worked on at once
_NEGLIGIBLE = 1e-6
# [bit of a path's place, part, path]: whether a path takes the real or the imaginary part. Bit 0 stands for none.
_LANES = np.array([[(np.arange(BLOCK) & bit > 0) == part for part in range(2)] for bit in range(3)], f32)


class Terms(NamedTuple):
    first: np.ndarray  # [beam + 1]: where each beam's terms start
    rows: np.ndarray  # [term, function of z]
    columns: np.ndarray  # [term, function of y]
    part: np.ndarray  # [term]: 0 real, 1 imaginary
    repeats: np.ndarray  # [term]: whether its row term and part are those of the one before

    @classmethod
    def of(cls, weights: np.ndarray) -> Terms:
        """From complex weights [beam, row, column]."""
        form = _waves(weights.shape[1]).T @ weights @ _waves(weights.shape[2])
        left, sizes, right = np.linalg.svd(np.stack([form.real, form.imag], axis=1), full_matrices=False)
        beam, part, rank = np.nonzero(sizes > _NEGLIGIBLE * sizes.max(axis=(1, 2), keepdims=True))
        rows = left[beam, part, :, rank]
        columns = right[beam, part, rank] * sizes[beam, part, rank, None]
        sign = np.sign(rows @ np.exp(np.linspace(0, 1, rows.shape[1])) + 1e-12)[:, None]
        rows = rows * sign
        columns = columns * sign
        repeats = np.append(False, (np.abs(np.diff(rows, axis=0)).max(axis=1) < 1e-9) & (np.diff(part) == 0))
        first = np.searchsorted(beam, np.arange(len(weights) + 1))
        return cls(first, np.ascontiguousarray(rows, f32), np.ascontiguousarray(columns, f32), part.copy(), repeats)


def _waves(count: int) -> np.ndarray:
    """[element, function]: each element's wave, in terms of the real functions."""
    waves = np.zeros((count, count), complex)
    for pair in range(count // 2):
        elements = [(count + 1) // 2 + pair, count // 2 - 1 - pair]
        waves[elements, 2 * pair] = 1
        waves[elements, 2 * pair + 1] = (1j, -1j)
    waves[count // 2, -1] += count % 2
    return waves


@inlined
def _write_functions(cosine: Any, out: np.ndarray) -> None:
    """`out` [function, path], from the direction cosine along the line."""
    cos, sin = cos_sin(cosine * f32(np.pi / 2))
    step_cos = f32(1) - f32(2) * sin * sin
    step_sin = f32(2) * sin * cos
    if len(out) % 2:
        cos = step_cos
        sin = step_sin
        store(out, (len(out) - 1, 0), zeros32() + f32(1))
    for pair in range(len(out) // 2):
        store(out, (2 * pair, 0), cos)
        store(out, (2 * pair + 1, 0), sin)
        cos, sin = cos * step_cos - sin * step_sin, sin * step_cos + cos * step_sin


@inlined
def _combine(functions: np.ndarray, weights: np.ndarray, term: Any) -> Any:
    total = zeros32()
    for function in range(np.uintp(len(functions))):
        total += load32(functions, (function, 0)) * weights[term, function]
    return total


@kernel
def write_factors(terms: Terms, y: np.ndarray, z: np.ndarray, bit: int, out: np.ndarray) -> None:
    """Write `out` [beam, path] for as many of the last beams as it holds, from direction cosines [path].

    Complex factors need each path twice. Then those with this `bit`, 1 or 2, in their place take the imaginary part.
    """
    of_z = scratch(terms.rows.shape[1], BLOCK)
    of_y = scratch(terms.columns.shape[1], BLOCK)
    first = terms.first[-1 - len(out) :]
    for path in range(0, len(y), BLOCK):
        _write_functions(load32(z, (path,)), of_z)
        _write_functions(load32(y, (path,)), of_y)
        row = zeros32()
        for beam in range(len(out)):
            total = zeros32()
            for term in range(np.uintp(first[beam]), np.uintp(first[beam + 1])):
                if beam == 0 or not terms.repeats[term]:
                    row = _combine(of_z, terms.rows, term) * load32(_LANES, (bit, terms.part[term], 0))
                total += row * _combine(of_y, terms.columns, term)
            store(out, (beam, path), total)
