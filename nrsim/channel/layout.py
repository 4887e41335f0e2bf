"""Where sites and UEs are: the hexagonal grid, its wrap-around, and the UE drop."""

from dataclasses import dataclass

import numpy as np

from nrsim.antenna.codebook import SECTOR_WIDTH_DEG
from nrsim.scenario.scenario import Scenario
from nrsim.scenario.settings import NetworkSettings
from nrsim.streams import Streams

SECTOR_BEARINGS_DEG = (30.0, 150.0, 270.0)
_RINGS = {1: 0, 7: 1, 19: 2}


def heading(angle_deg: np.ndarray) -> np.ndarray:
    """Horizontal unit vectors [..., 2]."""
    return np.stack([np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))], axis=-1)


class Layout:
    """Sites on a hexagonal grid, centre first. Sectors face neighbouring sites. Cell = site x sectors + sector."""

    def __init__(self, network: NetworkSettings) -> None:
        rings = _RINGS[network.sites]
        axes = network.isd_m * heading(np.array([30.0, 90.0]))
        span = range(-rings, rings + 1)
        steps = [(i, j) for i in span for j in span if abs(i + j) <= rings]
        steps.sort(key=lambda step: step[0] ** 2 + step[0] * step[1] + step[1] ** 2)
        self.site_xy_m = np.array(steps) @ axes
        self.cell_site = np.repeat(np.arange(network.sites), network.sectors_per_site)
        self.cell_bearing_deg = np.tile(SECTOR_BEARINGS_DEG[: network.sectors_per_site], network.sites)
        # The two shifts, 60° apart, that map the grid onto its copies.
        wraps = network.wrap_around and rings > 0
        self._period_m = np.array([[rings + 1, rings], [-rings, 2 * rings + 1]]) @ axes if wraps else None

    def offset_m(self, site: int, xy_m: np.ndarray) -> np.ndarray:
        """[point, 2]: from the nearest copy of a site to each point."""
        offset = xy_m - self.site_xy_m[site]
        if self._period_m is None:
            return offset
        corner = np.floor(offset @ np.linalg.inv(self._period_m))
        candidates = offset[:, None] - (corner[:, None] + [[0, 0], [0, 1], [1, 0], [1, 1]]) @ self._period_m
        return candidates[np.arange(len(offset)), np.square(candidates).sum(axis=-1).argmin(axis=1)]


@dataclass(frozen=True, eq=False)
class Terminals:
    """The UEs of a drop, one row each."""

    xy_m: np.ndarray
    height_m: np.ndarray
    bearing_deg: np.ndarray
    velocity_mps: np.ndarray


def drop_ues(scenario: Scenario, layout: Layout, streams: Streams) -> Terminals:
    """The same number of UEs in each sector's third of its site's hexagon, uniformly."""
    network, rows = scenario.network, []
    normals = heading(np.arange(30.0, 390, 60))
    for cell, index in np.ndindex(scenario.cells, network.ues_per_sector):
        rng = streams.get("ue", cell, index)
        bearing_deg, course_deg = rng.uniform(0, 360, 2)
        while True:
            radius_m = np.sqrt(rng.uniform(network.min_distance_m**2, network.isd_m**2 / 3))
            offset_m = radius_m * heading(layout.cell_bearing_deg[cell] + SECTOR_WIDTH_DEG * rng.uniform(-0.5, 0.5))
            if (normals @ offset_m).max() <= network.isd_m / 2:
                break
        rows.append((*(layout.site_xy_m[layout.cell_site[cell]] + offset_m), bearing_deg, course_deg))
    table = np.array(rows)
    velocity_mps = np.pad(scenario.ue.speed_kmph / 3.6 * heading(table[:, 3]), ((0, 0), (0, 1)))
    return Terminals(table[:, :2], np.full(len(table), scenario.ue.height_m), table[:, 2], velocity_mps)
