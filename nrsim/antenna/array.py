"""Planar arrays, and the frames in which they are mounted (TR 38.901 7.1 and 7.3)."""

from dataclasses import dataclass

import numpy as np

from nrsim.antenna.element import Element


@dataclass(frozen=True)
class PlanarArray:
    """A dual-polarised panel at half-wavelength spacing. It faces +x, with columns along y and rows along z."""

    rows: int
    columns: int
    element: Element
    slants_deg: tuple[float, float]

    @property
    def positions(self) -> np.ndarray:
        """[element, (y, z)] in wavelengths from the centre, row by row: element -1-i mirrors element i."""
        z, y = np.mgrid[: self.rows, : self.columns]
        return np.stack([y - (self.columns - 1) / 2, z - (self.rows - 1) / 2], axis=-1).reshape(-1, 2) / 2

    def steer(self, zenith_deg: np.ndarray, azimuth_deg: np.ndarray) -> np.ndarray:
        """Unit-norm weights [beam, element] towards directions in the array's frame, with zero phase at its centre."""
        zenith, azimuth = np.radians(np.broadcast_arrays(zenith_deg, azimuth_deg))
        y, z = self.positions.T
        cycles = np.outer(np.sin(zenith) * np.sin(azimuth), y) + np.outer(np.cos(zenith), z)
        return np.exp(-2j * np.pi * cycles) / np.sqrt(len(y))


def rotation(orientation_deg: np.ndarray) -> np.ndarray:
    """[..., (bearing, downtilt, slant)] to matrices [..., 3, 3] whose columns are the array's axes (eq. 7.1-4)."""
    angles = np.moveaxis(np.radians(orientation_deg), -1, 0)
    ca, cb, cg = np.cos(angles)
    sa, sb, sg = np.sin(angles)
    rows = [
        [ca * cb, ca * sb * sg - sa * cg, ca * sb * cg + sa * sg],
        [sa * cb, sa * sb * sg + ca * cg, sa * sb * cg - ca * sg],
        [-sb, cb * sg, cb * cg],
    ]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))
