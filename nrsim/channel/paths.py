"""Propagation paths: what every channel source yields."""

from typing import NamedTuple, Protocol

import numpy as np

from nrsim.compiled.simd import LANES

SPEED_OF_LIGHT_MPS = 299_792_458.0


def padded_count(paths: int) -> int:
    """The kernels work on whole vectors of paths."""
    return max(1, -(-paths // LANES)) * LANES


class Paths(NamedTuple):
    """The paths of several links, [link, path], with angles in global coordinates.

    `amplitude` is [link, path, Rx θ/φ, Tx θ/φ], complex, with path loss. Neighbouring paths of equal delay form a tap,
    within which they add coherently. `identity` tells a path from its link's others at every time, counting from 1.
    A place that is not in use has no amplitude, and identity 0.
    """

    aod_deg: np.ndarray
    zod_deg: np.ndarray
    aoa_deg: np.ndarray
    zoa_deg: np.ndarray
    delay_s: np.ndarray
    amplitude: np.ndarray
    identity: np.ndarray

    @classmethod
    def zeros(cls, links: int, paths: int) -> "Paths":
        shape = (links, padded_count(paths))
        aod, zod, aoa, zoa = np.zeros((4, *shape), np.float32)
        return cls(
            aod, zod, aoa, zoa, np.zeros(shape), np.zeros((*shape, 2, 2), np.complex64), np.zeros(shape, np.int32)
        )

    @classmethod
    def of(cls, *arrays: np.ndarray) -> "Paths":
        """From the first six fields, in any precision, with the paths in any order."""
        order = np.argsort(arrays[4], axis=1, kind="stable")
        paths, links = cls.zeros(*order.shape), np.arange(len(order))[:, None]
        for padded, array in zip(paths, (*(array[links, order] for array in arrays), order + 1), strict=True):
            padded[:, : order.shape[1]] = array
        return paths

    def of_links(self, links: np.ndarray) -> "Paths":
        """Those links, without the places at the end that none of them uses."""
        width = padded_count(int(np.flatnonzero(self.identity[links].any(axis=0)).max(initial=0)) + 1)
        return Paths(*(np.ascontiguousarray(array[links, :width]) for array in self))

    def put(self, links: np.ndarray, other: "Paths") -> None:
        for whole, array in zip(self, other, strict=True):
            whole[links, : array.shape[1]], whole[links, array.shape[1] :] = array, 0

    def power(self) -> np.ndarray:
        """[link, path]: power gain, as the mean over the four pairs of polarisations."""
        parts = self.amplitude.view(np.float32).reshape(*self.delay_s.shape, 8)
        return np.einsum("lpk,lpk->lp", parts, parts) / 4


class PathSource(Protocol):
    """The limits hold for any link at any time."""

    max_paths: int
    max_taps: int
    identities: int

    def paths(self, ues: np.ndarray, sites: np.ndarray, time_s: float, xy_m: np.ndarray | None = None) -> Paths:
        """The links from `sites` to `ues`, with the UEs where they are at that time, or else at `xy_m`."""
