"""Where each UE is, and which way it faces, at any time (TR 38.843 6.3.1)."""

from math import ceil

import numpy as np

from nrsim.channel.layout import Layout, heading
from nrsim.channel.terminals import Terminals
from nrsim.errors import NrsimError
from nrsim.scenario.scenario import Scenario
from nrsim.streams import Streams

STEP_S = 0.1
_WIDEST_TURN_DEG = 45
_STEPS_KEPT = 4096


class Mobility:
    """Positions are not wrapped: the layout finds the nearest copy of each site, so the border is nothing special."""

    def __init__(self, scenario: Scenario, layout: Layout, terminals: Terminals, streams: Streams) -> None:
        self._scenario, self._layout, self._terminals, self._streams = scenario, layout, terminals, streams
        self._speed_mps = scenario.ue.speed_kmph / 3.6
        self._routes = []
        for route in map(np.array, scenario.ue.waypoints_m):
            self._routes.append((np.append(0, np.hypot(*np.diff(route, axis=0).T).cumsum()), route))
        self._check_places()
        self._restart()

    def position_m(self, time_s: float) -> np.ndarray:
        """[ue, 2]. A UE with waypoints stops at its last one."""
        if self._routes:
            travelled = self._speed_mps * time_s
            return np.array([[np.interp(travelled, marks, axis) for axis in route.T] for marks, route in self._routes])
        if self._speed_mps == 0 or time_s == 0:
            return self._terminals.xy_m
        step, share = divmod(time_s / STEP_S, 1)
        if step < next(iter(self._visited)):
            self._restart()
        while step + 1 not in self._visited:
            self._walk()
        return (1 - share) * self._visited[int(step)] + share * self._visited[int(step) + 1]

    def bearing_deg(self, time_s: float) -> np.ndarray:
        """[ue]: where the first panel faces."""
        return (self._terminals.bearing_deg + 6 * self._scenario.ue.rotation_rpm * time_s) % 360

    def _restart(self) -> None:
        ues = len(self._terminals.xy_m)
        self._visited, self._course_deg = {0: self._terminals.xy_m}, self._terminals.course_deg.copy()
        self._steps_left, self._leg_steps, self._turn_deg = np.zeros(ues, int), np.ones(ues, int), np.zeros(ues)
        turning = self._scenario.ue.trajectory != "straight"
        self._rngs = [self._streams.get("turns", ue) for ue in range(ues if turning else 0)]

    def _walk(self) -> None:
        """Add one step. A turn comes at the end of its leg, or in equal parts after each of the leg's steps."""
        settings, step = self._scenario.ue, next(reversed(self._visited))
        start = self._visited[step]
        self._visited[step + 1] = start + self._clear_move(start)
        self._visited.pop(step - _STEPS_KEPT, None)
        if self._rngs:
            for ue in np.flatnonzero(self._steps_left == 0):
                self._steps_left[ue] = self._leg_steps[ue] = ceil(
                    self._rngs[ue].exponential(settings.mean_leg_s) / STEP_S
                )
                self._turn_deg[ue] = self._rngs[ue].uniform(-_WIDEST_TURN_DEG, _WIDEST_TURN_DEG)
            self._steps_left -= 1
            share = 1 / self._leg_steps if settings.trajectory == "smooth" else self._steps_left == 0
            self._course_deg += self._turn_deg * share

    def _clear_move(self, start: np.ndarray) -> np.ndarray:
        """The next step, with the course reflected off walls and off the circle of least distance around a site."""
        for _ in range(4):
            move = self._speed_mps * STEP_S * heading(self._course_deg)
            blocked = np.hypot(*self._layout.closest_approach_m(start, start + move).T) < self._least_m
            away = self._layout.closest_approach_m(start, start)
            normal_deg = np.degrees(np.arctan2(away[:, 1], away[:, 0]))
            if self._layout.walls_m is not None:
                through = np.abs(start + move) > self._layout.walls_m
                normal_deg = np.select(list(through.T), [0, 90], normal_deg)
                blocked |= through.any(axis=1)
            if not blocked.any():
                break
            self._course_deg[blocked] = (2 * normal_deg + 180 - self._course_deg)[blocked] % 360
        return move * ~blocked[:, None]  # a UE that is boxed in waits

    @property
    def _least_m(self) -> float:
        return self._scenario.network.min_distance_m * (1 - 1e-9)

    def _check_places(self) -> None:
        key, settings = "ue.waypoints_m" if self._routes else "ue.positions_m", self._scenario.ue
        for ue, points in enumerate(map(np.array, settings.waypoints_m or [[point] for point in settings.positions_m])):
            legs = np.concatenate([points, points[-1:]])
            distance_m = np.hypot(*self._layout.closest_approach_m(legs[:-1], legs[1:]).T).min()
            if distance_m < self._least_m:
                raise NrsimError(f"{key}: UE {ue} comes within {distance_m:.1f} m of a site. Move it, or lower "
                                 "network.min_distance_m.")  # fmt: skip
            if self._layout.walls_m is not None and (np.abs(points) > self._layout.walls_m).any():
                raise NrsimError(f"{key}: UE {ue} is outside the office, which spans ±60 m in x and ±25 m in y.")
