"""Where each UE is, and which way it faces, at any time (TR 38.843 6.3.1)."""

from bisect import bisect_right
from math import ceil

import numpy as np

from nrsim.channel.layout import Layout, heading
from nrsim.channel.terminals import Terminals, turned_deg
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
        # From each time on: how far each UE has come, and its speed in km/h.
        self._epochs = [(0.0, np.zeros(scenario.ues), np.full(scenario.ues, scenario.ue.speed_kmph))]
        self._routes = []
        for route in map(np.array, scenario.ue.waypoints_m):
            self._routes.append((np.append(0, np.hypot(*np.diff(route, axis=0).T).cumsum()), route))
        self._check_places()
        self._restart()

    def position_m(self, time_s: float) -> np.ndarray:
        """[ue, 2]. A UE with waypoints stops at its last one."""
        travelled_m = self._travelled_m(time_s)
        if self._routes:
            ways = zip(travelled_m, self._routes, strict=True)
            return np.array([[np.interp(at, marks, axis) for axis in route.T] for at, (marks, route) in ways])
        if not travelled_m.any():
            return self._terminals.xy_m
        step, share = divmod(time_s / STEP_S, 1)
        if len(self._epochs) > 1:  # a speed may change within the step
            before_m, after_m = self._travelled_m(step * STEP_S), self._travelled_m((step + 1) * STEP_S)
            share = ((travelled_m - before_m) / np.maximum(after_m - before_m, 1e-12))[:, None]
        if step < next(iter(self._visited)):
            self._restart()
        while step + 1 not in self._visited:
            self._walk()
        return (1 - share) * self._visited[int(step)] + share * self._visited[int(step) + 1]

    def set_speed(self, time_s: float, ues: np.ndarray, speed_kmph: float) -> float:
        """From this time on. Returns the speed of the fastest UE."""
        speeds_kmph = self._epochs[-1][2].copy()
        speeds_kmph[ues] = speed_kmph
        self._epochs.append((time_s, self._travelled_m(time_s), speeds_kmph))
        self._restart()
        return float(speeds_kmph.max())

    def bearing_deg(self, time_s: float) -> np.ndarray:
        """[ue]: where the first panel faces."""
        return turned_deg(self._scenario, self._terminals.bearing_deg, time_s)

    def _travelled_m(self, time_s: float) -> np.ndarray:
        start_s, start_m, speed_kmph = self._epochs[bisect_right(self._epochs, time_s, key=lambda each: each[0]) - 1]
        return start_m + speed_kmph / 3.6 * (time_s - start_s)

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
        length_m = self._travelled_m((step + 1) * STEP_S) - self._travelled_m(step * STEP_S)
        self._visited[step + 1] = start + self._clear_move(start, length_m)
        if not self._scenario.handover.enabled:  # a new link's phases follow the whole route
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

    def _clear_move(self, start: np.ndarray, length_m: np.ndarray) -> np.ndarray:
        """The next step, with the course reflected off walls and off the circle of least distance around a site."""
        for _ in range(4):
            move = length_m[:, None] * heading(self._course_deg)
            blocked = np.hypot(*self._layout.closest_approach_m(start, start + move).T) < self._least_m
            away, normal_deg = self._layout.closest_approach_m(start[blocked], start[blocked]), np.zeros(len(start))
            normal_deg[blocked] = np.degrees(np.arctan2(away[:, 1], away[:, 0]))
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
