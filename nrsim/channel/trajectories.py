"""The mobility that a scenario's settings describe: the trajectories of TR 38.843 6.3.1, or `ue.waypoints_m`."""

from math import ceil

import numpy as np

from nrsim.channel.layout import heading
from nrsim.channel.routes import Area, Odometer, Routes, Waypoints
from nrsim.errors import NrsimError
from nrsim.scenario.scenario import Scenario

_STEP_S = 0.1
_WIDEST_TURN_DEG = 45
_STEPS_KEPT = 4096


class ScenarioMobility:
    """A mobility model. `course_deg` [ue] holds the first directions of travel, which are drawn with the drop."""

    def __init__(self, scenario: Scenario, course_deg: np.ndarray) -> None:
        self._scenario = scenario
        self._course_deg = course_deg

    def routes(self, area: Area) -> Routes:
        settings = self._scenario.ue
        if settings.waypoints_m:
            _check_places("ue.waypoints_m", [np.array(route) for route in settings.waypoints_m], area)
            return Waypoints(settings.waypoints_m, settings.speed_kmph)
        _check_places("ue.positions_m", [np.array([point]) for point in settings.positions_m], area)
        return Trajectories(self._scenario, area, self._course_deg)


class Trajectories:
    """Routes that are walked in steps, as far as they are asked for."""

    def __init__(self, scenario: Scenario, area: Area, course_deg: np.ndarray) -> None:
        self._settings = scenario.ue
        self._keeps_every_step = scenario.handover.enabled  # a new link's phases follow the whole route
        self._area = area
        self._first_course_deg = course_deg
        self._odometer = Odometer(np.full(len(course_deg), scenario.ue.speed_kmph))
        self._restart()

    @property
    def top_speed_kmph(self) -> float:
        return self._odometer.top_speed_kmph

    def position_m(self, time_s: float) -> np.ndarray:
        travelled_m = self._odometer.travelled_m(time_s)
        if not travelled_m.any():
            return self._area.start_m
        step, share = divmod(time_s / _STEP_S, 1)
        if not self._odometer.is_steady:  # a speed may change within the step
            before_m = self._odometer.travelled_m(step * _STEP_S)
            share = ((travelled_m - before_m) / np.maximum(self._length_m(step), 1e-12))[:, None]
        if step < next(iter(self._visited)):
            self._restart()
        while step + 1 not in self._visited:
            self._walk()
        return (1 - share) * self._visited[int(step)] + share * self._visited[int(step) + 1]

    def set_speed(self, time_s: float, ues: np.ndarray, speed_kmph: float) -> None:
        self._odometer.set_speed(time_s, ues, speed_kmph)
        self._restart()

    def _length_m(self, step: float) -> np.ndarray:
        return self._odometer.travelled_m((step + 1) * _STEP_S) - self._odometer.travelled_m(step * _STEP_S)

    def _restart(self) -> None:
        ues = len(self._first_course_deg)
        self._visited = {0: self._area.start_m}
        self._course_deg = self._first_course_deg.copy()
        self._steps_left = np.zeros(ues, int)
        self._leg_steps = np.ones(ues, int)
        self._turn_deg = np.zeros(ues)
        self._rngs = [] if self._settings.trajectory == "straight" else [self._area.rng(ue) for ue in range(ues)]

    def _walk(self) -> None:
        """Add one step. A turn comes at the end of its leg, or in equal parts after each of the leg's steps."""
        step = next(reversed(self._visited))
        start = self._visited[step]
        self._visited[step + 1] = start + self._clear_move(start, self._length_m(step))
        if not self._keeps_every_step:
            self._visited.pop(step - _STEPS_KEPT, None)
        if self._rngs:
            for ue in np.flatnonzero(self._steps_left == 0):
                self._leg_steps[ue] = ceil(self._rngs[ue].exponential(self._settings.mean_leg_s) / _STEP_S)
                self._steps_left[ue] = self._leg_steps[ue]
                self._turn_deg[ue] = self._rngs[ue].uniform(-_WIDEST_TURN_DEG, _WIDEST_TURN_DEG)
            self._steps_left -= 1
            share = 1 / self._leg_steps if self._settings.trajectory == "smooth" else self._steps_left == 0
            self._course_deg += self._turn_deg * share

    def _clear_move(self, start: np.ndarray, length_m: np.ndarray) -> np.ndarray:
        """The next step, with the course reflected off walls and off the circle of least distance around a site."""
        area = self._area
        for _ in range(4):
            move = length_m[:, None] * heading(self._course_deg)
            blocked = ~area.is_clear(start, start + move)
            if not blocked.any():
                break
            away = area.closest_approach_m(start[blocked], start[blocked])
            normal_deg = np.zeros(len(start))
            normal_deg[blocked] = np.degrees(np.arctan2(away[:, 1], away[:, 0]))
            if area.walls_m is not None:
                normal_deg = np.select(list((np.abs(start + move) > area.walls_m).T), [0, 90], normal_deg)
            self._course_deg[blocked] = (2 * normal_deg + 180 - self._course_deg)[blocked] % 360
        return move * ~blocked[:, None]  # a UE that is boxed in waits


def _check_places(key: str, routes_m: list[np.ndarray], area: Area) -> None:
    for ue, points_m in enumerate(routes_m):
        next_m = np.concatenate([points_m[1:], points_m[-1:]])
        if not area.is_clear(points_m, next_m).all():
            raise NrsimError(f"{key}: UE {ue} {trespass(area, points_m, next_m)}")


def trespass(area: Area, start_m: np.ndarray, end_m: np.ndarray) -> str:
    """What is wrong with legs that are not all clear, and the remedy."""
    distance_m = np.hypot(*area.closest_approach_m(start_m, end_m).T).min()
    if distance_m < area.min_distance_m:
        return f"comes within {distance_m:.1f} m of a site. Move it, or lower network.min_distance_m."
    return "is outside the office, which spans ±60 m in x and ±25 m in y."
