"""Where each UE is, and which way it faces, at any time: a mobility model's routes, held to their contract."""

from numbers import Real
from typing import Any

import numpy as np

from nrsim.channel.layout import Layout
from nrsim.channel.routes import KMPH_PER_MPS, Area, MobilityModel
from nrsim.channel.terminals import Terminals, turned_deg
from nrsim.channel.trajectories import ScenarioMobility, trespass
from nrsim.errors import NrsimError, blaming
from nrsim.scenario.scenario import Scenario
from nrsim.streams import Streams

_FASTEST_KMPH = 500  # as for ue.speed_kmph
_LONGEST_CHECK_S = 0.1
_TIMES_KEPT = 8


class Mobility:
    """Positions are not wrapped: the layout finds the nearest copy of each site, so the border is nothing special.

    The user's model comes as `own`, with its name, and takes the place of the scenario's.
    """

    def __init__(
        self,
        scenario: Scenario,
        layout: Layout,
        terminals: Terminals,
        streams: Streams,
        own: tuple[str, MobilityModel] | None = None,
    ) -> None:
        self._scenario = scenario
        self._bearing_deg = terminals.bearing_deg
        self._area = Area(scenario, layout, terminals.xy_m, streams)
        self._recent: dict[float, np.ndarray] = {}
        self._routes: Any
        if own is None:
            self._name = "The scenario's mobility"
            self._routes = ScenarioMobility(scenario, terminals.course_deg).routes(self._area)
        else:
            self._name, model = own
            with blaming(self._name):
                self._routes = model.routes(Area(scenario, layout, terminals.xy_m, streams))
                self._check_methods()
        # The scenario's own routes keep to the area and to their speed as they are built.
        self._is_checked = own is not None
        self._take_speed(0.0)
        if self._is_checked:
            self._check_whole_drop()

    def position_m(self, time_s: float) -> np.ndarray:
        """[ue, 2]."""
        if time_s not in self._recent:
            if len(self._recent) == _TIMES_KEPT:
                del self._recent[next(iter(self._recent))]
            with blaming(self._name):
                if self._is_checked:
                    self._check_until(time_s)
                self._recent[time_s] = self._ask(time_s)
        return self._recent[time_s]

    def set_speed(self, time_s: float, ues: np.ndarray, speed_kmph: float) -> float:
        """From this time on. Returns the speed of the fastest UE."""
        with blaming(self._name):
            self._check_speed_can_change()
            self._routes.set_speed(time_s, ues, speed_kmph)
        self._recent.clear()
        self._take_speed(time_s)
        return self.top_speed_kmph

    def bearing_deg(self, time_s: float) -> np.ndarray:
        """[ue]: where the first panel faces."""
        return turned_deg(self._scenario, self._bearing_deg, time_s)

    def _ask(self, time_s: float) -> np.ndarray:
        xy_m = np.array(self._routes.position_m(time_s), float)
        if xy_m.shape != (self._scenario.ues, 2):
            raise NrsimError(
                f"its routes must give [x, y] for each of the scenario's {self._scenario.ues} UEs, not the shape "
                f"{xy_m.shape}."
            )
        if not np.isfinite(xy_m).all():
            raise NrsimError(f"at {time_s:g} s a position is not finite.")
        return xy_m

    def _take_speed(self, time_s: float) -> None:
        """The routes hold at their top speed from this time on, and are checked anew from there."""
        with blaming(self._name):
            speed_kmph: Any = self._routes.top_speed_kmph
            if not isinstance(speed_kmph, Real) or not 0 <= float(speed_kmph) <= _FASTEST_KMPH:
                raise NrsimError(f"top_speed_kmph must be from 0 to {_FASTEST_KMPH}, not {speed_kmph!r:.80}.")
            self.top_speed_kmph = float(speed_kmph)
            self._checked_s = time_s
            self._checked_m = self._ask(time_s)

    def _check_methods(self) -> None:
        if not all(hasattr(self._routes, name) for name in ("position_m", "top_speed_kmph")):
            raise NrsimError(
                "`routes` must return nrsim.Waypoints, nrsim.TimedWaypoints, or an object with `position_m` and "
                f"`top_speed_kmph`, not {self._routes!r:.80}."
            )
        if any(event.speed_kmph is not None for event in self._scenario.events):
            self._check_speed_can_change()

    def _check_speed_can_change(self) -> None:
        if not hasattr(self._routes, "set_speed"):
            raise NrsimError(
                "no script or event can change its speeds, since its routes have no method `set_speed`. Those of "
                "nrsim.Waypoints have one."
            )

    def _check_whole_drop(self) -> None:
        """A bad route is refused before the drop starts, and not after it has run for an hour."""
        with blaming(self._name):
            times_s = (0.0, self._area.duration_s / 3)
            before_m = [self._ask(time_s) for time_s in times_s]
            self._check_place(0.0, before_m[0])
            if not np.array_equal(before_m, [self._ask(time_s) for time_s in times_s]):
                raise NrsimError(
                    "`position_m` gave other positions when it was asked again for the same time. Draw the routes "
                    "beforehand, in `routes`."
                )
            self._check_until(self._area.duration_s)
            scored_s = np.linspace(self._scenario.warmup_s, self._area.duration_s, 7)
            if self.top_speed_kmph and not np.ptp([self._ask(time_s) for time_s in scored_s], axis=0).any():
                raise NrsimError(
                    f"its top speed is {self.top_speed_kmph:g} km/h, but no UE moves after the warm-up. Times are "
                    f"seconds from 0, and the routes must last for {self._area.duration_s:g} s."
                )

    def _check_until(self, time_s: float) -> None:
        """At times that lie as close together as the channel's updates."""
        speed_mps = self.top_speed_kmph / KMPH_PER_MPS
        step_s = min(_LONGEST_CHECK_S, self._scenario.channel.update_distance_m / max(speed_mps, 1e-9))
        while self._checked_s + step_s <= min(time_s, self._area.duration_s):
            self._checked_s += step_s
            xy_m = self._ask(self._checked_s)
            speeds_kmph = KMPH_PER_MPS * np.hypot(*(xy_m - self._checked_m).T) / step_s
            if speeds_kmph.max() > 1.01 * self.top_speed_kmph + 1e-6:
                raise NrsimError(
                    f"at {self._checked_s:.3g} s UE {speeds_kmph.argmax()} moves at {speeds_kmph.max():.4g} km/h, but "
                    f"top_speed_kmph is {self.top_speed_kmph:g}. Raise that, and let no UE jump: nrsim wraps positions "
                    "around by itself."
                )
            self._check_place(self._checked_s, xy_m)
            self._checked_m = xy_m

    def _check_place(self, time_s: float, xy_m: np.ndarray) -> None:
        is_clear = self._area.is_clear(xy_m, xy_m)
        if not is_clear.all():
            ue = int(is_clear.argmin())
            raise NrsimError(f"at {time_s:.3g} s UE {ue} {trespass(self._area, xy_m[ue], xy_m[ue])}")
