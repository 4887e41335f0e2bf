"""Where the sites are: a hexagonal grid with its wrap-around, the indoor office, or the user's own positions."""

import numpy as np

from nrsim.compiled.jit import kernel
from nrsim.scenario.scenario import Scenario
from nrsim.scenario.settings import OFFICE_M

_RINGS = {1: 0, 7: 1, 19: 2}


def heading(angle_deg: np.ndarray) -> np.ndarray:
    """Horizontal unit vectors [..., 2]."""
    return np.stack([np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))], axis=-1)


@kernel
def _nearest_copy(offset_m: np.ndarray, period_m: np.ndarray, inverse: np.ndarray) -> np.ndarray:
    """The shortest of each offset [n, 2] less whole periods. It leads from a corner of the tile that holds it."""
    nearest_m = np.empty_like(offset_m)
    for row in range(len(offset_m)):
        x = offset_m[row, 0]
        y = offset_m[row, 1]
        least = np.inf
        first = np.floor(x * inverse[0, 0] + y * inverse[1, 0])
        second = np.floor(x * inverse[0, 1] + y * inverse[1, 1])
        for i in (first, first + 1):
            for j in (second, second + 1):
                dx = x - (i * period_m[0, 0] + j * period_m[1, 0])
                dy = y - (i * period_m[0, 1] + j * period_m[1, 1])
                if dx * dx + dy * dy < least:
                    nearest_m[row, 0] = dx
                    nearest_m[row, 1] = dy
                    least = dx * dx + dy * dy
    return nearest_m


class Layout:
    """Cell = site x sectors + sector. On the grid, site 0 is the centre and each sector faces a neighbouring site.

    Attributes:
        walls_m: in the office, its half-length and half-width about the origin; otherwise None.
    """

    def __init__(self, scenario: Scenario) -> None:
        network = scenario.network
        self.walls_m = np.array(OFFICE_M) / 2 if scenario.channel.model == "InH" else None
        self._period_m = None
        if network.site_positions_m:
            self.site_xy_m = np.array(network.site_positions_m, float)
        elif self.walls_m is not None:  # TR 38.901 Table 7.2-2
            self.site_xy_m = network.isd_m * np.array([(x - 2.5, y - 0.5) for y in range(2) for x in range(6)])
        else:
            rings = _RINGS[network.sites]
            axes = network.isd_m * heading(np.array([30.0, 90.0]))
            span = range(-rings, rings + 1)
            steps = [(i, j) for i in span for j in span if abs(i + j) <= rings]
            steps.sort(key=lambda step: step[0] ** 2 + step[0] * step[1] + step[1] ** 2)
            self.site_xy_m = np.array(steps) @ axes
            if network.wrap_around and rings:
                # The two shifts, 60° apart, that map the grid onto its copies.
                self._period_m = np.array([[rings + 1, rings], [-rings, 2 * rings + 1]]) @ axes
        self.cell_site = np.repeat(np.arange(len(self.site_xy_m)), network.sectors_per_site)
        self.cell_bearing_deg = np.resize(network.bearings_deg, len(self.site_xy_m))[self.cell_site]
        self.cell_bearing_deg += 120 * (np.arange(len(self.cell_site)) % network.sectors_per_site)

    def offset_m(self, site: np.ndarray | int, xy_m: np.ndarray) -> np.ndarray:
        """[..., 2]: from the nearest copy of each site to each point."""
        offset = xy_m - self.site_xy_m[site]
        if self._period_m is None:
            return offset
        return _nearest_copy(
            np.ascontiguousarray(offset).reshape(-1, 2), self._period_m, np.linalg.inv(self._period_m)
        ).reshape(offset.shape)

    def closest_approach_m(self, start_m: np.ndarray, end_m: np.ndarray) -> np.ndarray:
        """[leg, 2]: from the site that each straight leg passes closest, to its point nearest that site."""
        half = (end_m - start_m)[:, None] / 2
        middle = self.offset_m(np.arange(len(self.site_xy_m)), start_m[:, None] + half)
        along = -(middle * half).sum(axis=-1) / np.maximum(np.square(half).sum(axis=-1), 1e-18)
        offsets = middle + along.clip(-1, 1)[..., None] * half
        return offsets[np.arange(len(offsets)), np.square(offsets).sum(axis=-1).argmin(axis=1)]
