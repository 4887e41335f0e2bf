"""The contract of a mobility model, and routes through waypoints. docs/data-and-motion.md describes them."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from nrsim.channel.layout import Layout
from nrsim.errors import NrsimError
from nrsim.scenario.scenario import Scenario
from nrsim.streams import Streams

KMPH_PER_MPS = 3.6


class Area:
    """Where the UEs of a drop may go.

    Attributes:
        start_m: [ue, (x, y)], where the scenario drops or places the UEs. Routes may start elsewhere.
        duration_s: how long the routes must last: the warm-up, the scored time, and what the channel looks ahead.
        sites_m: [site, (x, y)].
        min_distance_m: the least distance that a UE must keep from every site.
        walls_m: in the indoor office, the largest |x| and |y|; otherwise None.
    """

    def __init__(self, scenario: Scenario, layout: Layout, start_m: np.ndarray, streams: Streams) -> None:
        ahead_s = scenario.channel.update_period_s + scenario.channel.interference_update_s
        self.start_m = start_m.copy()
        self.duration_s = scenario.scored_slots.stop / scenario.carrier.slots_per_s + ahead_s
        self.sites_m = layout.site_xy_m.copy()
        self.min_distance_m = scenario.network.min_distance_m
        self.walls_m = None if layout.walls_m is None else layout.walls_m.copy()
        self._layout = layout
        self._streams = streams

    def rng(self, ue: int) -> np.random.Generator:
        """A new generator, which gives the same numbers for the same UE, drop and seed."""
        return self._streams.get("turns", ue)

    def closest_approach_m(self, start_m: ArrayLike, end_m: ArrayLike) -> np.ndarray:
        """[leg, 2]: from the site that each straight leg passes closest to its point nearest that site.

        The legs' ends are [leg, 2], or one point each. The copies of the sites under wrap-around count.
        """
        return self._layout.closest_approach_m(np.reshape(start_m, (-1, 2)), np.reshape(end_m, (-1, 2)))

    def is_clear(self, start_m: ArrayLike, end_m: ArrayLike) -> np.ndarray:
        """[leg]: whether a UE may take each straight leg, for the sites and the walls."""
        is_clear = np.hypot(*self.closest_approach_m(start_m, end_m).T) >= self.min_distance_m * (1 - 1e-9)
        for end in (start_m, end_m) if self.walls_m is not None else ():
            is_clear &= (np.abs(np.reshape(end, (-1, 2))) <= self.walls_m).all(axis=1)
        return is_clear


class Routes(Protocol):
    """With a method `set_speed(time_s, ues, speed_kmph)`, scripts and events can change speeds from a time on."""

    @property
    def top_speed_kmph(self) -> float:
        """Of the fastest UE, until speeds are next changed. The channel is updated often enough for it."""

    def position_m(self, time_s: float) -> np.ndarray:
        """[ue, (x, y)]. Any time is asked for, in any order, and the same time must give the same positions."""


class MobilityModel(Protocol):
    def routes(self, area: Area) -> Routes:
        """Those of all the UEs of a drop."""


class Odometer:
    """How far each UE has come, at speeds that may be changed."""

    def __init__(self, speeds_kmph: np.ndarray) -> None:
        # From each time on: how far each UE has come, and its speed.
        self._epochs = [(0.0, np.zeros(len(speeds_kmph)), speeds_kmph)]

    @property
    def top_speed_kmph(self) -> float:
        return float(self._epochs[-1][2].max())

    @property
    def is_steady(self) -> bool:
        return len(self._epochs) == 1

    def set_speed(self, time_s: float, ues: np.ndarray, speed_kmph: float) -> None:
        speeds_kmph = self._epochs[-1][2].copy()
        speeds_kmph[ues] = speed_kmph
        self._epochs.append((time_s, self.travelled_m(time_s), speeds_kmph))

    def travelled_m(self, time_s: float) -> np.ndarray:
        start_s, start_m, speed_kmph = self._epochs[bisect_right(self._epochs, time_s, key=lambda each: each[0]) - 1]
        return start_m + speed_kmph / KMPH_PER_MPS * (time_s - start_s)


class Waypoints:
    """Each UE goes straight from point to point at its speed, and stops at the last.

    Args:
        points_m: for each UE, [point, (x, y)].
        speed_kmph: one for all, or [ue].
    """

    def __init__(self, points_m: Sequence[ArrayLike], speed_kmph: ArrayLike) -> None:
        points = _checked_points(points_m)
        speeds_kmph = np.asarray(speed_kmph, float)
        if speeds_kmph.shape not in ((), (len(points),)) or not (np.isfinite(speeds_kmph) & (speeds_kmph >= 0)).all():
            raise NrsimError(f"speed_kmph must be 0 or more, for all UEs or for each, not {speed_kmph!r:.80}.")
        self._lines = _Lines([np.append(0, _lengths_m(own).cumsum()) for own in points], points)
        self._odometer = Odometer(np.full(len(points), speeds_kmph))

    @property
    def top_speed_kmph(self) -> float:
        return self._odometer.top_speed_kmph

    def position_m(self, time_s: float) -> np.ndarray:
        return self._lines.at(self._odometer.travelled_m(time_s))

    def set_speed(self, time_s: float, ues: np.ndarray, speed_kmph: float) -> None:
        self._odometer.set_speed(time_s, ues, speed_kmph)


class TimedWaypoints:
    """Each UE is at its points at their times, and goes straight between them. Before and after, it stands still.

    Args:
        time_s: for each UE, [point], rising.
        points_m: for each UE, [point, (x, y)].
    """

    def __init__(self, time_s: Sequence[ArrayLike], points_m: Sequence[ArrayLike]) -> None:
        points = _checked_points(points_m)
        times = [np.asarray(own, float) for own in time_s]
        if [own.shape for own in times] != [(len(own),) for own in points]:
            raise NrsimError("time_s must hold a list for each UE, with a time for each of its points.")
        self.top_speed_kmph = 0.0
        for ue, (own_s, own_m) in enumerate(zip(times, points, strict=True)):
            if not (np.isfinite(own_s).all() and (np.diff(own_s) > 0).all()):
                raise NrsimError(f"the times of UE {ue} must be finite, and each later than the last.")
            speeds_kmph = KMPH_PER_MPS * _lengths_m(own_m) / np.diff(own_s)
            self.top_speed_kmph = float(speeds_kmph.max(initial=self.top_speed_kmph))
        self._lines = _Lines(times, points)

    def position_m(self, time_s: float) -> np.ndarray:
        return self._lines.at(time_s)


class _Lines:
    """Linear interpolation for all UEs at once. Each has its own points, at its own rising marks."""

    def __init__(self, marks: list[np.ndarray], points_m: list[np.ndarray]) -> None:
        counts = np.array([len(own) for own in marks])
        self._ues = np.arange(len(marks))
        self._marks = np.concatenate(marks)
        self._points_m = np.concatenate(points_m)
        self._last = counts.cumsum() - 1
        self._first = self._last + 1 - counts
        # Complex numbers sort by their real part first, so one search finds each UE's leg.
        self._keys = self._ues.repeat(counts) + 1j * self._marks

    def at(self, marks: np.ndarray | float) -> np.ndarray:
        """[ue, 2], at one mark for all or one for each."""
        within = np.maximum(marks, self._marks[self._first])
        before = self._keys.searchsorted(self._ues + 1j * within, "right") - 1
        after = np.minimum(before + 1, self._last)
        span = np.where(after > before, self._marks[after] - self._marks[before], 1)
        slope = (self._points_m[after] - self._points_m[before]) / span[:, None]
        return slope * (within - self._marks[before])[:, None] + self._points_m[before]


def _lengths_m(points_m: np.ndarray) -> np.ndarray:
    return np.hypot(*np.diff(points_m, axis=0).T)


def _checked_points(points_m: Any) -> list[np.ndarray]:
    points = [np.asarray(own, float) for own in points_m]
    if not points:
        raise NrsimError("points_m must hold a list of points for each UE, but it is empty.")
    for ue, own in enumerate(points):
        if own.ndim != 2 or own.shape[1] != 2 or not len(own) or not np.isfinite(own).all():
            raise NrsimError(f"the points of UE {ue} must be a list of finite [x, y], not {own.tolist()!r:.80}.")
    return points
