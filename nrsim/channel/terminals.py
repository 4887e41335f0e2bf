"""The UE drop: where each UE starts, how it is held, and whether it is in a building or a car."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from nrsim.antenna.codebook import SECTOR_WIDTH_DEG
from nrsim.channel.fields import NormalField
from nrsim.channel.layout import Layout, heading
from nrsim.errors import NrsimError
from nrsim.scenario.scenario import Scenario
from nrsim.streams import Streams

_FLOOR_HEIGHT_M = 3
_MAX_DEPTH_M = 25
_TRIES = 1000


@dataclass(frozen=True, eq=False)
class Terminals:
    """The UEs of a drop, one row each. All but position and bearing stay as they are when a UE moves."""

    xy_m: np.ndarray
    height_m: np.ndarray
    bearing_deg: np.ndarray
    course_deg: np.ndarray
    indoor: np.ndarray  # in a building, served from outside
    floor: np.ndarray
    depth_m: np.ndarray  # from the outer wall
    high_loss: np.ndarray
    penetration_draw: np.ndarray  # standard normal


def drop_ues(scenario: Scenario, layout: Layout, streams: Streams, xy_m: np.ndarray | None = None) -> Terminals:
    """As many UEs in each sector, uniformly, unless the scenario or `xy_m` places them.

    Indoor states follow 7.6.3.3.
    """
    settings = scenario.ue
    ues = np.arange(scenario.ues)
    cell, place = (
        np.divmod(ues, scenario.cells)[::-1]
        if scenario.network.ues
        else np.divmod(ues, scenario.network.ues_per_sector)
    )
    given = settings.positions_m or tuple(route[0] for route in settings.waypoints_m)
    rngs = [streams.get("ue", *((ue,) if given else (cell[ue], place[ue]))) for ue in ues]
    bearing, course, floors, storey = np.array([rng.random(4) for rng in rngs]).T
    own = np.array([rng.normal(size=5) for rng in rngs])
    if xy_m is None:
        xy_m = np.array(given, float) if given else _scatter(scenario, layout, cell, rngs)

    # Indoor state, building type, two depths, and the spread of the loss: the same towards every site.
    shared = NormalField([streams.get("buildings")], [50, 50, 25, 25, 10]).at(xy_m)
    draws = shared if scenario.channel.consistent_buildings else own
    indoor = ndtr(draws[:, 0]) < settings.indoor_share
    floor = (storey * (4 + np.floor(5 * floors))).astype(int) * indoor  # Table 7.2-1: in a building of 4 to 8 floors
    return Terminals(
        xy_m=xy_m,
        height_m=settings.height_m + _FLOOR_HEIGHT_M * floor,
        bearing_deg=360 * bearing if settings.bearing_deg is None else np.full(len(xy_m), settings.bearing_deg),
        course_deg=360 * course if settings.course_deg is None else np.full(len(xy_m), settings.course_deg),
        indoor=indoor,
        floor=floor,
        depth_m=_MAX_DEPTH_M * ndtr(draws[:, 2:4]).min(axis=1) * indoor,
        high_loss=ndtr(draws[:, 1]) < settings.high_loss_share,
        penetration_draw=np.where(indoor, draws[:, 4], own[:, 4]),
    )


def turned_deg(scenario: Scenario, bearing_deg: np.ndarray, time_s: float) -> np.ndarray:
    """Where panels that started at these bearings face."""
    return (bearing_deg + 6 * scenario.ue.rotation_rpm * time_s) % 360


def _scatter(scenario: Scenario, layout: Layout, cells: np.ndarray, rngs: list[np.random.Generator]) -> np.ndarray:
    """Uniform over the office, or over each sector's third of its site's hexagon."""
    network = scenario.network
    normals = heading(np.arange(30.0, 390, 60))
    xy_m = np.empty((len(rngs), 2))
    waiting = np.arange(len(rngs))
    for _ in range(_TRIES):
        draws = np.array([rngs[ue].random(2) for ue in waiting])
        cell = cells[waiting]
        if layout.walls_m is None:
            angle_deg = layout.cell_bearing_deg[cell] + SECTOR_WIDTH_DEG * (draws[:, 1] - 0.5)
            offset_m = network.isd_m * np.sqrt(draws[:, :1] / 3) * heading(angle_deg)
            xy_m[waiting] = layout.site_xy_m[layout.cell_site[cell]] + offset_m
            outside = (offset_m @ normals.T).max(axis=1) > network.isd_m / 2
        else:
            xy_m[waiting] = layout.walls_m * (2 * draws - 1)
            outside = np.zeros(len(waiting), bool)
        too_near = np.hypot(*layout.closest_approach_m(xy_m[waiting], xy_m[waiting]).T) < network.min_distance_m
        waiting = waiting[outside | too_near]
        if not len(waiting):
            return xy_m
    raise NrsimError("The sites leave no room for UEs. Lower network.min_distance_m.")
