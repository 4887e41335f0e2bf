"""How an array [batch, step, beam] lies in a model's tensor. A step is an occasion of the history or the horizon."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import prod
from operator import mul
from typing import Any

import numpy as np

from nrsim.errors import NrsimError


@dataclass(frozen=True)
class Layout:
    """`sizes` is the tensor's shape without the batch. In it the steps and beams may be joined, split or padded."""

    batch_axis: int | None
    sizes: tuple[int, ...]
    steps: int
    beams: int
    steps_first: bool = True

    def tensor(self, array: np.ndarray) -> np.ndarray:
        rows = (array if self.steps_first else array.swapaxes(1, 2)).reshape(len(array), *self.sizes)
        if self.batch_axis is None:
            return rows[0]
        return np.moveaxis(rows, 0, self.batch_axis) if self.batch_axis else rows

    def array(self, tensor: np.ndarray, count: int) -> np.ndarray:
        if self.batch_axis:
            tensor = tensor.reshape(prod(self.sizes[: self.batch_axis]), count, -1).swapaxes(0, 1)
        if self.steps_first:
            return tensor.reshape(count, self.steps, self.beams)
        return tensor.reshape(count, self.beams, self.steps).swapaxes(1, 2)


def batch_axis(axes: Sequence[Any] | None, rank: int, key: str) -> int | None:
    """The first, unless `axes` say otherwise or there is only one."""
    if axes is None:
        return 0 if rank > 1 else None
    names = ["horizon" if each == "history" else each for each in axes if each != 1]
    if "beam" not in names or len(set(names)) < len(names) or "batch" in axes[rank:]:
        raise NrsimError(f"{key} must name the tensor's axes in order, each once, and 'beam' among them.")
    return axes.index("batch") if "batch" in axes else None


def fitted(
    shape: Sequence[Any], batch: int | None, axes: Sequence[Any] | None, steps: int | None, beams: int | None
) -> Layout | None:
    """The layout of a tensor, or None if it does not fit or leaves a size open. Sizes that are not integers are free.

    `steps` and `beams` are read from the shape where they are None.
    """
    order = [each for each in axes or ("history", "beam") if each not in ("batch", 1)]
    steps_first = order[-1] == "beam"
    sizes = [size if isinstance(size, int) else None for axis, size in enumerate(shape) if axis != batch]
    long = [size for size in sizes if size != 1]
    if len(order) == 1:
        steps = steps or 1
    if len(long) == 2 and len(order) == 2:
        own_steps, own_beams = long if steps_first else long[::-1]
        if steps is None and own_beams not in (None, beams or own_beams):
            return None
        steps = steps or own_steps
        beams = beams or own_beams
    elif len(long) <= 1:
        steps = steps or 1
        beams = beams or ((long or [1])[0] or 0) // steps
    if not steps or not beams:
        return None
    pair = [steps, beams] if steps_first else [beams, steps]
    if None in long:
        needed = {1: [steps * beams], 2: [*pair]}.get(len(long), [])
        if not needed or any(size not in (None, need) for size, need in zip(long, needed, strict=True)):
            return None
        sizes = [1 if size == 1 else needed.pop(0) for size in sizes]
    known = [size or 0 for size in sizes]
    is_torn = len(long) > 1 and pair[0] not in accumulate(known, mul, initial=1)
    return None if is_torn or prod(known) != steps * beams else Layout(batch, tuple(known), steps, beams, steps_first)


def advice(shape: Sequence[Any], beams: int | None, step: str, key: str) -> str:
    """What to say for a tensor that did not fit."""
    long = [size for size in shape[1:] if size != 1]
    fixed = prod(long) if all(isinstance(size, int) for size in long) else 0
    if len(long) == 2 and long[0] == beams != long[1]:
        return f"If its beams come before its {step}, say {key}=[batch, beam, {step}]."
    if beams and fixed and fixed % beams == 0:
        steps = fixed // beams
        return f"Check the number of beams. If it holds {steps} occasion(s) of {beams}, say {step}={steps}."
    return (
        f"Check set_b and set_a, give a free size as {step}=..., or name its axes, as in {key}=[{step}, batch, beam]."
    )
