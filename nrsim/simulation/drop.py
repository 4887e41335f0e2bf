"""One drop, wired together."""

import logging
import os
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from math import isfinite
from numbers import Integral
from typing import Any

import numpy as np
import simpy

from nrsim.channel.grid import FOR_EVER
from nrsim.channel.network import NetworkChannel
from nrsim.channel.screens import Screen
from nrsim.errors import NrsimError
from nrsim.nr.messages import Message
from nrsim.ran.air import Air
from nrsim.ran.clock import Process
from nrsim.ran.context import Context
from nrsim.ran.gnb import Gnb
from nrsim.ran.judging import Judging
from nrsim.ran.ledger import Ledger
from nrsim.ran.log import log, logger
from nrsim.ran.measurement import Receivers
from nrsim.ran.policy import Policy, legacy_ues
from nrsim.ran.rx_beams import RxBeams
from nrsim.ran.ue import Ue
from nrsim.results.result import Result
from nrsim.results.storage import new_manifest
from nrsim.results.tables import Part, Tables
from nrsim.scenario.scenario import Scenario
from nrsim.schemes.contract import Scheme
from nrsim.simulation.cell_selection import select_cells
from nrsim.simulation.finding import Plugin, find_plugin, refuse_genie
from nrsim.simulation.links import Links
from nrsim.simulation.memory import check_memory, make_room, seldom_collecting
from nrsim.simulation.observer import Observer
from nrsim.simulation.plugins import Plugins
from nrsim.simulation.scripts import ScriptPlayer
from nrsim.simulation.service import BestBeams, Service
from nrsim.simulation.views import GnbView, UeView, refuse_assignment
from nrsim.simulation.world import World
from nrsim.streams import Streams

Script = Callable[["Simulation"], Generator[simpy.Event, Any, Any] | None]
ScenarioLike = Scenario | str | os.PathLike[str]


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise NrsimError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def checked_seed(seed: Any) -> int:
    return whole_number("seed", seed, 0, 2**63 - 1)


class Simulation:
    """One drop, to step, inspect and subscribe to. It is the same as drop number `drop` of a run with this seed.

    Time starts at 0 with the warm-up. A script is called with this object, and runs as a SimPy process.

    Attributes:
        gnbs, ues: the entities, by cell and by UE, to read.
        env: the SimPy environment, whose clock counts slots.
    """

    _is_made = False

    def __init__(
        self, scenario: ScenarioLike = "default", predictor: Any = None, *, seed: int = 0, drop: int = 0,
        script: Script | None = None, controller: Any = None, training_drops: bool = False,
        _tables: Tables | None = None, _bystanders: Mapping[str, Scheme] | None = None,
        _channel: NetworkChannel | None = None,
    ) -> None:  # fmt: skip
        self.scenario = scenario = Scenario.load(scenario)
        self.seed, self.drop = checked_seed(seed), whole_number("drop", drop, 0, 2**32 - 1)
        self._plugins = predictor if isinstance(predictor, Plugins) else Plugins(scenario, predictor, controller)
        check_memory(scenario, drops_held=_tables is None)
        if _channel is None:
            make_room(scenario)
        self._script, self._parts = script, dict[str, Part]()
        self._broken = False
        self._is_steered = False
        self._log, streams = log.bind(drop=drop), Streams(self.seed, self.drop, training_drops)
        self._streams = streams

        # The clock starts early enough for the UEs to be configured by the first occasion, at time 0.
        self.env = env = simpy.Environment(-scenario.planning_slots)
        self._world = world = World(scenario, streams, _channel)
        self._tables = _tables or Tables(self.drop, scenario, None)
        ledger = Ledger(scenario, self._tables, getattr(world.channel, "occasions_present", None))
        schemes, controller = self._plugins.make()
        rx_beams = RxBeams(scenario)
        is_legacy = legacy_ues(scenario, streams)
        is_genie = self._plugins.is_genie
        best = BestBeams(scenario, world, from_the_start=is_genie)
        service = Service(scenario, best, ledger.slots, world.channel.has_true_levels)
        genie_ues = np.flatnonzero(is_genie & ~is_legacy)
        judge = service if self._tables.keeps("ues") else None  # a data set has no use for it
        self._links = links = Links(env, scenario, world, rx_beams, best, judge, genie_ues)
        self._observer = observer = Observer(
            env, scenario, world, links, service, ledger, self._tables, [*schemes], is_legacy, is_genie
        )
        self._air = air = Air(env, scenario, ledger, links, streams)
        receivers = Receivers(env, scenario, links, rx_beams, ledger, streams)
        told = scenario.as_told()
        self._policy = policy = Policy(told, schemes, streams, observer, _bystanders or {}, self._plugins.monitored)
        judging = Judging(told, policy, controller, streams)
        context = Context(
            env, scenario, air, ledger, links, receivers, policy, judging, observer, self._transfer, self._log
        )
        serving = world.channel.serving_cell
        self._ues = [Ue(context, ue, cell) for ue, cell in enumerate(serving.tolist())]
        # A trace's passes each have a cell, which rests once the pass is over.
        ends = [slots.stop for slots in ledger.slots] if scenario.trace.file else [FOR_EVER] * scenario.cells
        self._gnbs = [
            Gnb(context, cell, np.flatnonzero(serving == cell).tolist(), end) for cell, end in enumerate(ends)
        ]
        self.ues = tuple(map(UeView, self._ues))
        self.gnbs = tuple(GnbView(gnb, self._steer) for gnb in self._gnbs)
        if scenario.selects_cells_ideally and scenario.cells > 1:
            env.process(select_cells(env, scenario, world, links, self._move))
        if logger.isEnabledFor(logging.DEBUG):
            self._air.listeners.append(self._log_message)
        if scenario.events:
            env.process(self._play_events())
        self._player = None if script is None else ScriptPlayer(env, script, self)
        self._log.info("drop_started", slot=self.slot, predictor=policy.ladder[0])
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
        return self.slot >= self.scenario.scored_slots.stop

    @property
    def true_rsrp_dbm(self) -> np.ndarray:
        """[ue, Set A]: error-free L1-RSRP at the latest occasion. Scripts may look; plugins cannot."""
        return self._links.truth_dbm.copy()

    @property
    def positions_m(self) -> np.ndarray:
        """[ue, (x, y)], now."""
        return self._world.channel.position_m(self.time_s).copy()

    def describe_ues(self, cells: np.ndarray, time_s: float) -> dict[str, np.ndarray]:
        """Where each UE is at a time, and how it stands to these cells [ue]."""
        return self._world.channel.describe_ues(cells, time_s)

    def place_blocker(
        self, ue: int, seconds: float, azimuth_deg: float | None = None, width_deg: float = 60, loss_db: float = 30
    ) -> None:
        """For `seconds` from now, weaken the clusters that reach a UE from within `width_deg` about an azimuth.

        By default that is where most of its serving site's power comes from.
        """
        ue, slots = whole_number("ue", ue, 0, len(self.ues) - 1), self._slots(seconds)
        if azimuth_deg is None:
            azimuth_deg = self._world.channel.strongest_arrival_deg(ue, self.time_s)
        if not (isfinite(azimuth_deg) and 0 < width_deg <= 360 and 0 <= loss_db <= 100):
            raise NrsimError("A blocker needs a finite azimuth_deg, a width_deg up to 360 and a loss_db from 0 to 100.")
        screen = Screen(ue, azimuth_deg, width_deg, loss_db)
        self._links.set_screen(screen, present=True)
        gone = self.env.timeout(slots - min(self.slot, 0))
        gone.callbacks.append(lambda _: self._links.set_screen(screen, present=False))
        self._log.info("blocker_placed", slot=self.slot, cell=self.ues[ue].cell, ue=ue, azimuth_deg=azimuth_deg)

    def set_speed(self, speed_kmph: float, ues: Iterable[int] | None = None) -> None:
        """From now on these UEs, or all, go along their routes at this speed."""
        speed_kmph = self.scenario.override({"ue.speed_kmph": speed_kmph}).ue.speed_kmph
        given = range(len(self.ues)) if ues is None else ues if isinstance(ues, Iterable) else [ues]
        chosen = np.array([whole_number("ue", ue, 0, len(self.ues) - 1) for ue in given], int)
        self._steer()
        self._links.set_speed(chosen, speed_kmph)
        self._log.info("speed_changed", slot=self.slot, speed_kmph=speed_kmph)

    def swap_model(self, predictor: Any) -> None:
        """Put another predictor or scheme in the place of the run's, from the next occasion that is planned.

        A legacy scheme has no model to swap, so it can run beside a model under the same script.
        """
        if not getattr(self._policy.schemes[self._policy.ladder[0]], "has_model", True):
            return
        plugin = predictor if isinstance(predictor, Plugin) else find_plugin(predictor)
        refuse_genie(plugin, "swap_model")
        if len(self._policy.ladder) == 1 and (self.scenario.monitoring.enabled or self.scenario.ue.legacy_share):
            raise NrsimError("the run's predictor is also its fallback, which cannot be swapped. Start with a model.")
        self._steer()
        self._policy.replace_predictor(plugin.name, plugin.scheme(self.scenario))
        self._log.info("model_swapped", slot=self.slot, predictor=self._policy.ladder[0])

    def set_loss_rate(self, rate: float) -> None:
        """Lose this share of messages from now on, in place of `signalling.loss_rate`."""
        self._air.loss_rate = self.scenario.override({"signalling.loss_rate": rate}).signalling.loss_rate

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
        self._air.listeners.append(listener)

    def step(self, seconds: float | None = None) -> None:
        """Advance by one measurement period, or by `seconds`, but not past the end."""
        slots = self.scenario.period_slots if seconds is None else self._slots(seconds)
        self._advance(max(self.slot, 0) + slots)

    def _advance(self, until: int) -> None:
        until = min(until, self.scenario.scored_slots.stop)
        if self._broken:
            raise NrsimError("This drop failed or was interrupted, and cannot go on. Make a new Simulation.")
        if until > self.slot:
            self._broken = True  # until it is through: an exception leaves processes waiting for ever
            with seldom_collecting():
                self.env.run(until)
            self._broken = False

    def run(self) -> Result:
        """Run to the end."""
        plugins = self._plugins.describe(self._script, self._is_steered)
        manifest = new_manifest(self.scenario, self.seed, [self.drop], self._streams.training, plugins)
        return Result(manifest, [self.finish()])

    def finish(self, progress: Callable[[float], None] | None = None) -> dict[str, Part]:
        """Run to the end and return the raw tables. `progress` is told each share of the drop that is done."""
        return self._parts or finish_together([self], progress)[0]

    def _close(self) -> dict[str, Part]:
        if self._player is not None:
            self._player.close()
        self._observer.close()
        self._parts = self._tables.close()
        self._log.info("drop_finished", slot=self.slot)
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
                self.swap_model(self._plugins.swaps[event.predictor])

    def _steer(self) -> None:
        """Settings that had no effect on the scenario as it stood may have one from now on."""
        self._is_steered |= self.env.active_process is None

    def _transfer(self, ue: int, source: int, target: int) -> None:
        self._gnbs[target].attach(ue, self._gnbs[source].detach(ue))

    def _move(self, ue: int, cell: int, beam: int) -> None:
        configuration = self._gnbs[cell].take_over(ue, self._gnbs[self._ues[ue].cell], beam)
        self._ues[ue].move_to(cell, beam, configuration)

    def _log_message(self, message: Message) -> None:
        self._log.debug(message.kind, slot=self.slot, cell=message.cell, ue=message.ue, bits=message.bits)


@seldom_collecting()
def finish_together(
    drops: Sequence[Simulation],
    progress: Callable[[float], None] | None,
    steady_until: Callable[[int], int] | None = None,
) -> list[dict[str, Part]]:
    """Drops that share a channel take turns, each up to the slot at which that channel next moves on."""
    first, end = drops[0], drops[0].scenario.scored_slots.stop
    try:
        while not first.finished:
            start = max(first.slot, 0)
            until = min(steady_until(start) if steady_until else start + first._slots(0.1), end)
            for each in drops:
                each._advance(until)
                each._world.catch_up(until)
                if progress is not None:
                    progress((until - start) / end)
        return [each._close() for each in drops]
    except BaseException:
        for each in drops:
            each._tables.discard()
        raise
