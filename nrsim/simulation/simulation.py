"""One drop as a user meets it: to step, to inspect, and to change from a script."""

import os
from collections.abc import Callable, Generator, Iterable, Mapping
from math import isfinite
from numbers import Integral
from typing import Any, Self, Unpack

import numpy as np
import simpy

from nrsim.channel.blockers import PlacedBlocker
from nrsim.errors import NrsimError
from nrsim.plugins.extensions import GivenExtensions
from nrsim.plugins.loader import Plugin, find_plugin, refuse_genie
from nrsim.plugins.run_plugins import Plugins
from nrsim.ran.clock import Process
from nrsim.ran.message import Message
from nrsim.results.parts import Part
from nrsim.results.result import Result
from nrsim.results.storage import new_manifest
from nrsim.results.tables import Listener, Tables
from nrsim.scenario.scenario import Scenario
from nrsim.schemes.predicted import Predicted
from nrsim.simulation.drop import Drop, finish_together
from nrsim.simulation.memory import check_memory
from nrsim.simulation.offered_load import with_offered_load
from nrsim.simulation.scripts import ScriptPlayer
from nrsim.simulation.views import GnbView, UeView, refuse_assignment
from nrsim.streams import Streams

Script = Callable[["Simulation"], Generator[simpy.Event, Any, Any] | None]
ScenarioLike = Scenario | str | os.PathLike[str]


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise NrsimError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def checked_seed(seed: Any) -> int:
    return whole_number("seed", seed, 0, 2**63 - 1)


def _as_given(scheme: Any) -> Any:
    """A predictor runs inside a scheme of nrsim's."""
    return scheme.predictor if isinstance(scheme, Predicted) else scheme


class Simulation:
    """One drop, to step, inspect and subscribe to. It is the same as drop number `drop` of a run with this seed.

    Time starts at 0 with the warm-up. A script is called with this object, and runs as a SimPy process.

    Args:
        shadows: predictors or schemes by name, which run for every UE and whose choices are never acted on.
        keep_tables: without them the drop is quicker and holds no rows, but has no result. `follow` still works.

    Attributes:
        predictor, controller, shadows: this drop's own objects, as it started with them. What you pass in is copied.
        gnbs, ues: the entities, by cell and by UE, to read.
        env: the SimPy environment, whose clock counts slots.
    """

    _is_made = False

    def __init__(
        self,
        scenario: ScenarioLike = "default",
        predictor: Any = None,
        *,
        seed: int = 0,
        drop: int = 0,
        script: Script | None = None,
        controller: Any = None,
        training_drops: bool = False,
        shadows: Mapping[str, Any] | None = None,
        keep_tables: bool = True,
        **extensions: Unpack[GivenExtensions],
    ) -> None:
        scenario = with_offered_load(Scenario.load(scenario), extensions)
        streams = Streams(checked_seed(seed), whole_number("drop", drop, 0, 2**32 - 1), training_drops)
        plugins = Plugins(scenario, predictor, controller, extensions=extensions, shadows=shadows)
        if not keep_tables and "kpis" in plugins.extensions.found:
            raise NrsimError("kpis are worked out from the tables, so they need keep_tables=True.")
        check_memory(scenario, drops_held=int(keep_tables), extensions=plugins.extensions)
        tables = Tables(streams.drop, scenario, None, None if keep_tables else ())
        self._start(Drop(scenario, plugins, streams, tables), script)

    @classmethod
    def of(cls, drop: Drop, script: Script | None) -> Self:
        """Start the scenario's events and a script on a drop that is already wired."""
        simulation = cls.__new__(cls)
        simulation._start(drop, script)
        return simulation

    def _start(self, drop: Drop, script: Script | None) -> None:
        self._drop = drop
        self._script = script
        self._parts: dict[str, Part] = {}
        self._is_steered = False
        self.scenario = drop.scenario
        self.seed = drop.streams.seed
        self.drop = drop.streams.drop
        self.env = drop.env
        self.predictor = _as_given(drop.scheme)
        self.controller = drop.controller
        self.shadows = {name: _as_given(scheme) for name, scheme in drop.shadows.items()}
        self.ues = tuple(map(UeView, drop.network.ues))
        self.gnbs = tuple(GnbView(gnb, drop.network.ues, self._steer) for gnb in drop.network.gnbs)
        if self.scenario.events:
            self.env.process(self._play_events())
        self._player = None if script is None else ScriptPlayer(self.env, script, self)
        if self._player is not None:
            drop.on_close.append(self._player.close)
        self._is_made = True

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_made and not name.startswith("_"):
            refuse_assignment(f"sim.{name}")
        super().__setattr__(name, value)

    @property
    def slot(self) -> int:
        return int(self.env.now)

    @property
    def time_s(self) -> float:
        return max(self.slot, 0) / self.scenario.carrier.slots_per_s

    @property
    def finished(self) -> bool:
        return self._drop.finished

    @property
    def true_rsrp_dbm(self) -> np.ndarray:
        """[ue, Set A]: error-free L1-RSRP at the latest occasion. Scripts may look; plugins cannot."""
        return self._drop.links.truth_dbm.copy()

    @property
    def positions_m(self) -> np.ndarray:
        """[ue, (x, y)], now."""
        return self._drop.world.channel.position_m(self.time_s).copy()

    def describe_ues(self, cells: np.ndarray, time_s: float) -> dict[str, np.ndarray]:
        """Where each UE is at a time, and how it stands to these cells [ue]."""
        return self._drop.world.channel.describe_ues(cells, time_s)

    def place_blocker(
        self, ue: int, seconds: float, azimuth_deg: float | None = None, width_deg: float = 60, loss_db: float = 30
    ) -> None:
        """For `seconds` from now, weaken the clusters that reach a UE from within `width_deg` about an azimuth.

        By default that is where most of its serving site's power comes from.
        """
        ue = whole_number("ue", ue, 0, len(self.ues) - 1)
        slots = self._slots(seconds)
        if azimuth_deg is None:
            azimuth_deg = self._drop.world.channel.strongest_arrival_deg(ue, self.time_s)
        if not (isfinite(azimuth_deg) and 0 < width_deg <= 360 and 0 <= loss_db <= 100):
            raise NrsimError("A blocker needs a finite azimuth_deg, a width_deg up to 360 and a loss_db from 0 to 100.")
        blocker = PlacedBlocker(ue, azimuth_deg, width_deg, loss_db)
        self._drop.links.set_blocker(blocker, present=True)
        gone = self.env.timeout(slots - min(self.slot, 0))
        gone.callbacks.append(lambda _: self._drop.links.set_blocker(blocker, present=False))
        self._drop.log.info("blocker_placed", slot=self.slot, cell=self.ues[ue].cell, ue=ue, azimuth_deg=azimuth_deg)

    def set_speed(self, speed_kmph: float, ues: Iterable[int] | None = None) -> None:
        """From now on these UEs, or all, go along their routes at this speed."""
        speed_kmph = self.scenario.override({"ue.speed_kmph": speed_kmph}).ue.speed_kmph
        given = range(len(self.ues)) if ues is None else ues if isinstance(ues, Iterable) else [ues]
        chosen = np.array([whole_number("ue", ue, 0, len(self.ues) - 1) for ue in given], int)
        self._steer()
        self._drop.links.set_speed(chosen, speed_kmph)
        self._drop.log.info("speed_changed", slot=self.slot, speed_kmph=speed_kmph)

    def swap_model(self, predictor: Any) -> None:
        """Put another predictor or scheme in the place of the run's, from the next occasion that is planned.

        A legacy scheme has no model to swap, so it can run beside a model under the same script.
        """
        if not getattr(self._drop.network.inference.schemes[self._drop.network.inference.ladder[0]], "has_model", True):
            return
        plugin = predictor if isinstance(predictor, Plugin) else find_plugin(predictor)
        refuse_genie(plugin, "swap_model")
        if len(self._drop.network.inference.ladder) == 1 and (
            self.scenario.monitoring.enabled or self.scenario.ue.legacy_share
        ):
            raise NrsimError("the run's predictor is also its fallback, which cannot be swapped. Start with a model.")
        self._steer()
        self._drop.network.inference.replace_predictor(plugin.name, plugin.scheme(self.scenario))
        self._drop.log.info("model_swapped", slot=self.slot, predictor=self._drop.network.inference.ladder[0])

    def set_loss_rate(self, rate: float) -> None:
        """Lose this share of messages from now on, in place of `signalling.loss_rate`."""
        self._drop.network.air.loss_rate = self.scenario.override({"signalling.loss_rate": rate}).signalling.loss_rate

    def wait(self, seconds: float = 0, slots: int = 0) -> simpy.Event:
        """For a script to yield. It resumes before anything else happens in that slot."""
        wait = self.env.timeout(self._slots(seconds) + whole_number("slots", slots, 0, 2**62))
        if self._player is not None:
            self._player.expect(wait)
        return wait

    def subscribe(self, listener: Callable[[Message], None]) -> None:
        """Call `listener` with every message from now on, as it is sent."""
        if not callable(listener):
            raise NrsimError(
                f"subscribe takes a function, which is called with each message, not {listener!r:.80}. "
                "For one kind, have it look at `message.kind`."
            )
        self._drop.network.air.listeners.append(listener)

    def follow(self, table: str, listener: Listener) -> None:
        """Call `listener` with a dict for what is added to `beams`, or to a recorded table, from now on.

        For `beams` it holds one occasion's columns [row], with those of `output.full_beams`, once that is scored.
        For a recorded table it holds one row.
        """
        if not isinstance(table, str) or not callable(listener):
            raise NrsimError("follow takes the name of a table, and a function that is called with its new rows.")
        self._drop.tables.follow(table, listener)

    def record(self, table: str, /, **columns: Any) -> None:
        """Add a row of scalars to a table of your own naming, after the columns `drop` and `time_s`."""
        self._drop.tables.record(table, **({"time_s": self.time_s} | columns))

    def step(self, seconds: float | None = None) -> None:
        """Advance by one measurement period, or by `seconds`, but not past the end."""
        slots = self.scenario.period_slots if seconds is None else self._slots(seconds)
        self._drop.advance(max(self.slot, 0) + slots)

    def run(self) -> Result:
        """Run to the end."""
        if not self._drop.tables.keeps("ues"):
            raise NrsimError("This drop keeps no tables, so it has no result. Use finish, or keep_tables=True.")
        plugins = self._drop.plugins.describe(self._script, self._is_steered)
        manifest = new_manifest(self.scenario, self.seed, [self.drop], self._drop.streams.training, plugins)
        return Result(manifest, [self.finish()])

    def finish(self, progress: Callable[[float], None] | None = None) -> dict[str, Part]:
        """Run to the end and return the raw tables. `progress` is told each share of the drop that is done."""
        if not self._parts:
            [self._parts] = finish_together([self._drop], progress)
        return self._parts

    def _slots(self, seconds: float) -> int:
        if not isinstance(seconds, int | float | np.number) or not isfinite(seconds) or seconds < 0:
            raise NrsimError(f"seconds must be 0 or more, not {seconds!r}.")
        # At least one slot for any real time, or a loop of short waits would never end.
        return max(self.scenario.carrier.slots(seconds), int(seconds > 0))

    def _play_events(self) -> Process:
        for event in sorted(self.scenario.events, key=lambda event: event.at_s):
            yield self.env.timeout(self.scenario.carrier.slots(event.at_s) - self.slot)
            ues = range(len(self.ues)) if event.ues is None else event.ues
            for cell in range(len(self.gnbs)) if event.cells is None else event.cells:
                if event.gnb:
                    self.gnbs[cell].reconfigure(**event.gnb)
            if event.speed_kmph is not None:
                self.set_speed(event.speed_kmph, ues)
            for ue in ues:
                if event.blocker:
                    self.place_blocker(ue, **event.blocker.model_dump())
            if event.predictor:
                self.swap_model(self._drop.plugins.swaps[event.predictor])

    def _steer(self) -> None:
        """Settings that had no effect on the scenario as it stood may have one from now on."""
        self._is_steered |= self.env.active_process is None
