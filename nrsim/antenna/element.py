"""Radiation patterns of single antenna elements."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Element:
    """The parabolic pattern of TR 38.901 Table 7.3-1 and TR 38.802 Tables A.2.1-6 to -8."""

    beamwidth_deg: float
    floor_db: float
    peak_dbi: float

    def gain_dbi(self, zenith_deg: np.ndarray, azimuth_deg: np.ndarray) -> np.ndarray:
        """Gain towards directions in the element's own frame, with azimuth within ±180."""
        # The tables also cap each cut at the same floor, which the cap on their sum makes redundant.
        off_axis = np.square(zenith_deg - 90) + np.square(azimuth_deg)
        return self.peak_dbi - np.minimum(off_axis * (12 / self.beamwidth_deg**2), self.floor_db)


MACRO_ELEMENT = Element(beamwidth_deg=65, floor_db=30, peak_dbi=8)  # TR 38.802 Table A.2.1-6
GNB_ELEMENTS = {
    "macro": MACRO_ELEMENT,
    "wall": Element(beamwidth_deg=90, floor_db=25, peak_dbi=5),  # Table A.2.1-7
    "ceiling": Element(beamwidth_deg=130, floor_db=25, peak_dbi=5),  # Table A.2.1-7
}
ISOTROPIC_ELEMENT = Element(beamwidth_deg=360, floor_db=0, peak_dbi=0)
UE_ELEMENT = Element(beamwidth_deg=90, floor_db=25, peak_dbi=5)  # TR 38.802 Table A.2.1-8
