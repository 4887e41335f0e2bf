"""Propagation paths: what every channel source yields."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

SPEED_OF_LIGHT_MPS = 299_792_458.0


@dataclass(frozen=True, eq=False)
class Paths:
    """The paths of several links. Angles and delays are [link, path], in global coordinates.

    `amplitude` is [link, path, Rx θ/φ, Tx θ/φ], complex, with path loss; zero marks an unused place. Neighbouring
    paths of equal delay form a tap, within which they add coherently.
    """

    aod_deg: np.ndarray
    zod_deg: np.ndarray
    aoa_deg: np.ndarray
    zoa_deg: np.ndarray
    delay_s: np.ndarray
    amplitude: np.ndarray

    @classmethod
    def zeros(cls, links: int, paths: int) -> Self:
        aod, zod, aoa, zoa = np.zeros((4, links, paths), np.float32)
        return cls(aod, zod, aoa, zoa, np.zeros((links, paths)), np.zeros((links, paths, 2, 2), np.complex64))

    def arrays(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in fields(self)]

    def take(self, order: np.ndarray) -> Self:
        """The paths that `order` [link, path] names."""
        links = np.arange(len(order))[:, None]
        return type(self)(*(array[links, order] for array in self.arrays()))

    def by_delay(self) -> Self:
        """The same paths, ordered so that all those of one delay are neighbours."""
        return self.take(np.argsort(self.delay_s, axis=1, kind="stable"))

    def power(self) -> np.ndarray:
        """[link, path]: power gain, as the mean over the four pairs of polarisations."""
        parts = np.ascontiguousarray(self.amplitude, np.complex64).view(np.float32).reshape(*self.delay_s.shape, 8)
        return np.einsum("lpk,lpk->lp", parts, parts) / 4
