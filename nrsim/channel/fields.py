"""Random fields over the plane, with the exponential autocorrelation of TR 38.901 eq. 7.4-5.

A field is a fixed sum of plane waves, so its value at a place does not depend on which other places are asked for.
"""

import numpy as np
from numpy.typing import ArrayLike

_WAVES = 32  # enough for a kurtosis of 2.95


class PhaseField:
    """Independent uniform phases, of which exp(j·phase) decorrelates over `distance_m`. One plane wave each."""

    def __init__(self, rng: np.random.Generator, distance_m: ArrayLike, shape: tuple[int, ...], strata: int = 1):
        # Inverse CDF of the wavenumber whose 2-D spectrum gives exp(-d / distance). Strata spread the waves of one
        # sum over the whole spectrum.
        tail = (np.arange(strata) + 1 - rng.random(shape)) / strata
        wavenumber = np.sqrt(tail**-2 - 1) / distance_m
        direction, start = rng.uniform(0, 2 * np.pi, (2, *shape))
        waves = np.stack([wavenumber * np.cos(direction), wavenumber * np.sin(direction), start])
        self._waves = waves.astype(np.float32)

    def at(self, xy_m: np.ndarray) -> np.ndarray:
        """[point, *shape] in radians."""
        x, y = xy_m.astype(np.float32).T
        phase = np.multiply.outer(x, self._waves[0])
        phase += np.multiply.outer(y, self._waves[1])
        phase += self._waves[2]
        return phase


def uniform(phase: np.ndarray) -> np.ndarray:
    """A phase folded into (0, 1), with no jump where it wraps."""
    cycles = phase * np.float32(0.5 / np.pi)
    return np.clip(2 * np.abs(cycles - np.rint(cycles)), 1e-6, 1 - 1e-6)


class NormalField:
    """Independent standard normal variables, one for each entry of `distance_m`."""

    def __init__(self, rng: np.random.Generator, distance_m: ArrayLike) -> None:
        distances = np.asarray(distance_m, float)
        self._phases = PhaseField(rng, distances[..., None], (*distances.shape, _WAVES), strata=_WAVES)

    def at(self, xy_m: np.ndarray) -> np.ndarray:
        """[point, *distance_m.shape]."""
        return np.einsum("...w->...", np.cos(self._phases.at(xy_m))).astype(float) * np.sqrt(2 / _WAVES)
