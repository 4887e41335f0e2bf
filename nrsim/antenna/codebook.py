"""The beams of a gNB and of a UE."""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from math import ceil

import numpy as np

from nrsim.antenna.array import PlanarArray
from nrsim.antenna.array_factor import Terms
from nrsim.antenna.element import GNB_ELEMENTS, UE_ELEMENT, tabulated
from nrsim.errors import NrsimError
from nrsim.scenario.settings import GnbSettings, UeSettings
from nrsim.scenario.user_file import UserFile

SECTOR_WIDTH_DEG = 120


@dataclass(frozen=True, eq=False)
class Codebook:
    """Beams on an array: complex `weights` [beam, element], the same on both polarisations."""

    array: PlanarArray
    weights: np.ndarray

    @classmethod
    def of_any(cls, array: PlanarArray, weights: np.ndarray) -> Codebook:
        """From weights of any norm and phase. Both are set as for a steered beam: 1, and 0 at the array's centre."""
        elements = array.rows * array.columns
        if weights.shape[1] != elements:
            raise NrsimError(
                f"the weights are for {weights.shape[1]} elements, but the array has {array.rows} x {array.columns}."
            )
        weights = weights / np.linalg.norm(weights, axis=1, keepdims=True)
        weights = weights * np.exp(-0.5j * np.angle((weights * weights[:, ::-1]).sum(axis=1, keepdims=True)))
        from_centre = np.hypot(*array.positions.T)
        at_centre = weights[:, from_centre < from_centre.min() + 1e-9].real.sum(axis=1, keepdims=True)
        return cls(array, np.where(at_centre < 0, -weights, weights))

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def terms(self) -> Terms:
        return Terms.of(self.weights.reshape(len(self), self.array.rows, self.array.columns))

    @cached_property
    def is_complex(self) -> bool:
        """Whether any array factor is. Those of steered beams and of their sums are real."""
        return bool(self.terms.part.any())


@lru_cache(maxsize=32)
def gnb_codebook(gnb: GnbSettings) -> Codebook:
    """Set A (index = row x azimuths + column), followed by the SSB beams.

    An SSB beam is the normalised sum of a block of adjacent Set A beams, aligned in phase at the array's centre.
    """
    element = GNB_ELEMENTS[gnb.element] if gnb.pattern is None else tabulated(gnb.pattern.content)
    array = PlanarArray(gnb.rows, gnb.columns, element, slants_deg=(45, -45))
    azimuths_deg = ((np.arange(gnb.beam_azimuths) + 0.5) / gnb.beam_azimuths - 0.5) * SECTOR_WIDTH_DEG
    narrow = _beams(array, gnb.codebook, np.array(gnb.beam_zeniths_deg), azimuths_deg)
    wide = np.zeros((gnb.ssb_beams, narrow.shape[1]), complex)
    np.add.at(wide, parent_ssb(gnb), narrow)
    norms = np.linalg.norm(wide, axis=1, keepdims=True)
    if norms.min() < 1e-6:
        raise NrsimError(f"The beams of SSB beam {norms.argmin()} cancel. Change gnb.ssb_azimuths.")
    return Codebook(array, np.concatenate([narrow, wide / norms]))


@lru_cache(maxsize=32)
def ue_codebook(ue: UeSettings) -> Codebook:
    """The beams of one UE panel."""
    element = UE_ELEMENT if ue.pattern is None else tabulated(ue.pattern.content)
    array = PlanarArray(ue.rows, ue.columns, element, slants_deg=(0, 90))
    return Codebook(array, _beams(array, ue.codebook, np.array([90.0]), np.array(ue.beam_azimuths_deg)))


def _beams(array: PlanarArray, file: UserFile | None, zeniths_deg: np.ndarray, azimuths_deg: np.ndarray) -> np.ndarray:
    """The weights that a file gives, or else those of a grid of directions."""
    if file is None:
        return array.steer(np.repeat(zeniths_deg, len(azimuths_deg)), np.tile(azimuths_deg, len(zeniths_deg)))
    if file.content.weights is None:
        return array.steer(file.content.zenith_deg, file.content.azimuth_deg)
    return Codebook.of_any(array, file.content.weights).weights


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
