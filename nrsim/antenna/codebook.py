"""The beams of a gNB and of a UE."""

from dataclasses import dataclass
from functools import cache, cached_property
from math import ceil

import numpy as np

from nrsim.antenna.array import PlanarArray
from nrsim.antenna.element import GNB_ELEMENTS, UE_ELEMENT
from nrsim.scenario.settings import GnbSettings, UeSettings

SECTOR_WIDTH_DEG = 120


@dataclass(frozen=True, eq=False)
class Codebook:
    """Beams on an array: complex `weights` [beam, element], the same on both polarisations."""

    array: PlanarArray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.weights)

    def from_beam(self, first: int) -> "Codebook":
        return Codebook(self.array, self.weights[first:]) if first else self

    @cached_property
    def folded(self) -> tuple[np.ndarray, np.ndarray]:
        """One position [pair, 2] of each mirrored pair of elements, and real weights [beam, (pair, cos/sin)].

        Steered beams and their sums are conjugate-symmetric about the centre, which makes their array factor real.
        """
        if not np.allclose(self.weights, self.weights[:, ::-1].conj()):
            raise ValueError("beam weights must be conjugate-symmetric about the array's centre")
        positions = self.array.positions
        pairs = (len(positions) + 1) // 2
        weights = 2 * self.weights[:, :pairs].conj()
        if len(positions) % 2:
            weights[:, -1] /= 2  # the centre element is its own mirror image
        return positions[:pairs].astype(np.float32), np.ascontiguousarray(weights, np.complex64).view(np.float32)


def gnb_codebook(gnb: GnbSettings) -> Codebook:
    """Set A (index = row x azimuths + column), followed by the SSB beams.

    An SSB beam is the normalised sum of a block of adjacent Set A beams, aligned in phase at the array's centre.
    """
    array = PlanarArray(gnb.rows, gnb.columns, GNB_ELEMENTS[gnb.element], slants_deg=(45, -45))
    azimuths_deg = ((np.arange(gnb.beam_azimuths) + 0.5) / gnb.beam_azimuths - 0.5) * SECTOR_WIDTH_DEG
    grid = np.stack([array.steer(np.array(zenith_deg), azimuths_deg) for zenith_deg in gnb.beam_zeniths_deg])
    wide = np.add.reduceat(grid, np.arange(0, len(grid), gnb.ssb_rows), axis=0)
    wide = np.add.reduceat(wide, np.arange(0, gnb.beam_azimuths, gnb.ssb_azimuths), axis=1)
    wide /= np.linalg.norm(wide, axis=-1, keepdims=True)
    return Codebook(array, np.concatenate([*grid, *wide]))


def ue_codebook(ue: UeSettings) -> Codebook:
    """The beams of one UE panel."""
    array = PlanarArray(1, ue.columns, UE_ELEMENT, slants_deg=(0, 90))
    return Codebook(array, array.steer(np.array(90.0), np.array(ue.beam_azimuths_deg)))


@cache
def parent_ssb(gnb: GnbSettings) -> np.ndarray:
    """[Set A]: the SSB beam that each narrow beam is part of."""
    row, column = np.divmod(np.arange(gnb.set_a), gnb.beam_azimuths)
    return row // gnb.ssb_rows * ceil(gnb.beam_azimuths / gnb.ssb_azimuths) + column // gnb.ssb_azimuths


@cache
def central_beams(gnb: GnbSettings) -> list[int]:
    """For each SSB beam, the narrow beam of its first row that is nearest its middle."""
    children = (np.flatnonzero(parent_ssb(gnb) == ssb) for ssb in range(gnb.ssb_beams))
    first_rows = (beams[beams // gnb.beam_azimuths == beams[0] // gnb.beam_azimuths] for beams in children)
    return [int(beams[len(beams) // 2]) for beams in first_rows]
