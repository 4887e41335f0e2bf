"""Propagation paths: what every channel source yields."""

from typing import NamedTuple, Protocol

import numpy as np

from nrsim.antenna.array_factor import BLOCK
from nrsim.channel.blockers import PlacedBlocker

SPEED_OF_LIGHT_MPS = 299_792_458.0


def padded_count(paths: int) -> int:
    """The kernels work on whole blocks of paths."""
    return max(1, -(-paths // BLOCK)) * BLOCK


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
    def zeros(cls, links: int, paths: int) -> Paths:
        shape = (links, padded_count(paths))
        aod, zod, aoa, zoa = np.zeros((4, *shape), np.float32)
        return cls(
            aod, zod, aoa, zoa, np.zeros(shape), np.zeros((*shape, 2, 2), np.complex64), np.zeros(shape, np.int32)
        )

    @classmethod
    def of(cls, *arrays: np.ndarray) -> Paths:
        """From the first six fields, in any precision, with the paths in any order."""
        order = np.argsort(arrays[4], axis=1, kind="stable")
        paths = cls.zeros(*order.shape)
        links = np.arange(len(order))[:, None]
        for padded, array in zip(paths, (*(array[links, order] for array in arrays), order + 1), strict=True):
            padded[:, : order.shape[1]] = array
        return paths

    def doubled(self, links: np.ndarray) -> Paths:
        """Those links with each path twice, the second time turned by j: for the two parts of a complex factor."""
        paths = Paths(*(np.repeat(array[links], 2, axis=1) for array in self))
        paths.amplitude[:, 1::2] *= 1j
        return paths

    def clear(self, links: np.ndarray) -> None:
        self.amplitude[links] = self.identity[links] = 0

    def power(self) -> np.ndarray:
        """[link, path]: power gain, as the mean over the four pairs of polarisations."""
        parts = self.amplitude.view(np.float32).reshape(*self.delay_s.shape, 8)
        return np.einsum("lpk,lpk->lp", parts, parts) / 4


class Motion(Protocol):
    top_speed_kmph: float  # of the fastest UE, by which the geometry is updated

    def position_m(self, time_s: float) -> np.ndarray:
        """[ue, 2]; NaN where it is not known."""

    def bearing_deg(self, time_s: float) -> np.ndarray:
        """[ue]: where the first panel faces."""

    def set_speed(self, time_s: float, ues: np.ndarray, speed_kmph: float) -> float:
        """From this time on. Returns the speed of the fastest UE."""


class PathSource(Protocol):
    """The limits hold for any link at any time. `placed_blockers` are the blockers that are placed now."""

    max_paths: int
    max_taps: int
    identities: int
    placed_blockers: list[PlacedBlocker]

    @property
    def mobility(self) -> Motion: ...

    def paths(
        self,
        ues: np.ndarray,
        sites: np.ndarray,
        time_s: float,
        into: tuple[Paths, np.ndarray] | None = None,
        xy_m: np.ndarray | None = None,
    ) -> Paths:
        """The links from `sites` to `ues`, with the UEs where they are at that time, or else at `xy_m`.

        They are written `into` some rows of other paths, if those are given.
        """

    def own_doppler(self, ues: np.ndarray, sites: np.ndarray, time_s: float) -> tuple[np.ndarray, float] | None:
        """Doppler shifts [link, identity], and the time that the amplitudes of those paths hold for.

        None where phases are to follow from the UEs' motion.
        """

    def describe(self, ues: np.ndarray, sites: np.ndarray, time_s: float) -> dict[str, np.ndarray]:
        """Each link's `height_m`, `indoor`, `distance_m` and `los`."""
