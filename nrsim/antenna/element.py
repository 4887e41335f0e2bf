"""Radiation patterns of single antenna elements."""

from typing import Any, NamedTuple

import numpy as np

from nrsim.compiled.jit import kernel

f32 = np.float32
_FINEST_DEG = 0.25
_FLOOR_DBI = -100


class Element(NamedTuple):
    """The parabolic pattern of TR 38.901 Table 7.3-1 and TR 38.802 Tables A.2.1-6 to -8, unless it has a table.

    `table_dbi` is [zenith from 0° to 180°, azimuth from -180° to 180°], in equal steps.
    """

    beamwidth_deg: float = 360.0
    floor_db: float = 0.0
    peak_dbi: float = 0.0
    table_dbi: np.ndarray = np.zeros((0, 0), f32)

    def gain_dbi(self, zenith_deg: np.ndarray, azimuth_deg: np.ndarray) -> np.ndarray:
        """Gain towards directions [n] in the element's own frame, with azimuth within ±180."""
        gain_dbi = np.empty(len(zenith_deg), f32)
        write_gain_dbi(self, np.array(zenith_deg, f32), np.array(azimuth_deg, f32), gain_dbi)
        return gain_dbi


@kernel
def write_gain_dbi(element: Element, zenith_deg: np.ndarray, azimuth_deg: np.ndarray, out: np.ndarray) -> None:
    table = element.table_dbi
    if not table.size:
        slope = f32(12 / element.beamwidth_deg**2)
        floor_db = f32(element.floor_db)
        peak_dbi = f32(element.peak_dbi)
        for at in range(len(out)):
            # The tables also cap each cut at the same floor, which the cap on their sum makes redundant.
            out[at] = peak_dbi - min(((zenith_deg[at] - f32(90)) ** 2 + azimuth_deg[at] ** 2) * slope, floor_db)
        return
    rows = table.shape[0] - 1
    columns = table.shape[1] - 1
    for at in range(len(out)):
        down = zenith_deg[at] / 180 * rows
        across = (azimuth_deg[at] / 360 + 0.5) * columns
        row = min(int(down), rows - 1)
        column = min(int(across), columns - 1)
        upper = table[row, column] + (across - column) * (table[row, column + 1] - table[row, column])
        lower = table[row + 1, column] + (across - column) * (table[row + 1, column + 1] - table[row + 1, column])
        out[at] = upper + (down - row) * (lower - upper)


def tabulated(pattern: Any) -> Element:
    """From a pattern file's grid, whose steps may be uneven. Between its points, the gain is linear in dB."""
    from scipy.interpolate import make_interp_spline

    table_dbi = np.clip(pattern.gain_dbi, _FLOOR_DBI, -_FLOOR_DBI)
    for axis, given_deg in enumerate((pattern.zenith_deg, pattern.azimuth_deg)):
        steps = round(np.ptp(given_deg) / max(np.diff(given_deg).min(), _FINEST_DEG))
        even_deg = np.linspace(given_deg[0], given_deg[-1], steps + 1)
        table_dbi = make_interp_spline(given_deg, table_dbi, k=1, axis=axis)(even_deg)
    return Element(table_dbi=np.ascontiguousarray(table_dbi, f32))


MACRO_ELEMENT = Element(beamwidth_deg=65.0, floor_db=30.0, peak_dbi=8.0)  # TR 38.802 Table A.2.1-6
GNB_ELEMENTS = {
    "macro": MACRO_ELEMENT,
    "wall": Element(beamwidth_deg=90.0, floor_db=25.0, peak_dbi=5.0),  # Table A.2.1-7
    "ceiling": Element(beamwidth_deg=130.0, floor_db=25.0, peak_dbi=5.0),  # Table A.2.1-7
    "isotropic": Element(),
}
UE_ELEMENT = Element(beamwidth_deg=90.0, floor_db=25.0, peak_dbi=5.0)  # TR 38.802 Table A.2.1-8
