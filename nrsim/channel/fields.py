"""Random fields over the plane, with the exponential autocorrelation of TR 38.901 eq. 7.4-5.

A field is a fixed sum of plane waves, so its value at a place does not depend on which other places are asked for.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from nrsim.compiled.functions import phasor
from nrsim.compiled.jit import kernel

_WAVES = 32  # enough for a kurtosis of 2.95
_SMOOTH_WAVES = 256  # enough of them are short for the fine detail not to be stripes


def plane_waves(rng: np.random.Generator, distance_m: ArrayLike, count: int, strata: int = 1) -> np.ndarray:
    """[(cycles per metre in x, in y, cycles at the origin), count].

    Each phase is uniform, and its phasor decorrelates over `distance_m`. `strata` spreads that many equal runs of
    the waves evenly over the spectrum.
    """
    # The inverse CDF of the wavenumber whose 2-D spectrum gives exp(-d / distance).
    tail = (np.arange(count) * strata // count + 1 - rng.random(count)) / strata
    per_metre = np.sqrt(tail**-2 - 1) / (2 * np.pi * np.asarray(distance_m))
    direction = rng.uniform(0, 2 * np.pi, count)
    return np.array([per_metre * np.cos(direction), per_metre * np.sin(direction), rng.random(count)], np.float32)


@kernel
def _sum_waves(waves: np.ndarray, copies: np.ndarray, xy_m: np.ndarray, variables: int) -> np.ndarray:
    totals = np.zeros((len(xy_m), variables), np.float32)
    values = np.empty(waves.shape[2], np.float32)
    for point, copy in enumerate(copies):
        x = np.float32(xy_m[point, 0])
        y = np.float32(xy_m[point, 1])
        for wave in range(len(values)):
            values[wave] = phasor(waves[copy, 0, wave] * x + waves[copy, 1, wave] * y + waves[copy, 2, wave])[0]
        total = totals[point]
        for part in values.reshape(-1, variables):
            for variable in range(variables):
                total[variable] += part[variable]
    return totals


class NormalField:
    """Independent standard normal variables, one for each entry of `distance_m`, in a copy for each generator.

    A field with that autocorrelation is rough at every scale. With `smooth_m` it keeps its variance, and its
    autocorrelation from that distance on, and is smooth below it: no wave turns by more than two radians over it.
    """

    def __init__(self, rngs: Sequence[np.random.Generator], distance_m: ArrayLike, smooth_m: float = 0) -> None:
        self._shape = np.shape(distance_m)
        self._count = _SMOOTH_WAVES if smooth_m else _WAVES
        distances = np.tile(np.ravel(distance_m), self._count)
        self._waves = np.array([plane_waves(rng, distances, len(distances), self._count) for rng in rngs])
        if smooth_m:
            turn_rad = 2 * np.pi * smooth_m * np.linalg.norm(self._waves[:, :2], axis=1, keepdims=True)
            self._waves[:, :2] /= np.maximum(turn_rad / 2, 1)

    def at(self, xy_m: np.ndarray, copy: np.ndarray | int = 0) -> np.ndarray:
        """[point, *distance_m.shape]."""
        copies = np.zeros(len(xy_m), np.int64) + copy
        xy_m = np.ascontiguousarray(xy_m, float)
        totals = _sum_waves(self._waves, copies, xy_m, self._waves.shape[2] // self._count)
        return totals.reshape(len(xy_m), *self._shape) * np.sqrt(2 / self._count)
