"""What a file of ray-traced paths holds, whichever format it was read from."""

from typing import NamedTuple

import numpy as np

from nrsim.errors import NrsimError

MAX_LINK_STEPS = 50_000_000
# A co-polar ray, as the LOS ray of TR 38.901 eq. 7.5-29: the two ends' φ vectors oppose each other.
CO_POLAR = np.diag([1, -1]).astype(np.complex64)


class PathFile(NamedTuple):
    """The first ten fields are [path], in any order, with angles in the global coordinates of TR 38.901.

    `amplitude` is [path, Rx θ/φ, Tx θ/φ] between isotropic antennas, with path loss and the carrier phase of the delay.
    `ue_xyz_m` is [step, ue, 3], and `site_xyz_m` is [site, 3]. A link may have no path at a step.
    """

    step: np.ndarray
    site: np.ndarray
    ue: np.ndarray
    delay_s: np.ndarray
    aod_deg: np.ndarray
    zod_deg: np.ndarray
    aoa_deg: np.ndarray
    zoa_deg: np.ndarray
    amplitude: np.ndarray
    doppler_hz: np.ndarray
    steps: int
    sites: int
    ues: int
    step_s: float | None = None
    carrier_ghz: float | None = None
    ue_xyz_m: np.ndarray | None = None
    site_xyz_m: np.ndarray | None = None


def check_size(steps: int, sites: int, ues: int) -> None:
    if steps * sites * ues > MAX_LINK_STEPS:
        raise NrsimError(f"steps x sites x UEs may be at most {MAX_LINK_STEPS:,}, not {steps:,} x {sites:,} x {ues:,}.")
