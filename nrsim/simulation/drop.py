"""One drop, wired together: its world, its gNBs and UEs, and its observer."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import simpy

from nrsim.channel.network import NetworkChannel
from nrsim.errors import NrsimError
from nrsim.plugins.run_plugins import Plugins
from nrsim.ran.inference import legacy_ues
from nrsim.ran.ledger import Ledger
from nrsim.ran.log import log
from nrsim.ran.network import Network
from nrsim.ran.receiver.rx_beams import RxBeams
from nrsim.ran.receiver.stays import Stays
from nrsim.results.kpis import kpi_columns
from nrsim.results.parts import Part
from nrsim.results.tables import Tables
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.cell_selection import select_cells
from nrsim.simulation.link_events import LinkEvents
from nrsim.simulation.links import Links
from nrsim.simulation.memory import make_room, seldom_collecting
from nrsim.simulation.observer import Observer
from nrsim.simulation.service import BestBeams, Service
from nrsim.simulation.world import World
from nrsim.streams import Streams

_TURN_S = 0.1  # between reports of progress
_BROKEN = "This drop failed or was interrupted, and cannot go on. Make a new Simulation."


class Drop:
    """It runs on a `channel` that it shares with other drops, or else on one of its own.

    Attributes:
        scheme, controller, shadows: the drop's own plugin objects, as it started with them.
        on_close: what to call at its end, before the tables are closed.
    """

    def __init__(
        self,
        scenario: Scenario,
        plugins: Plugins,
        streams: Streams,
        tables: Tables,
        channel: NetworkChannel | None = None,
    ) -> None:
        if channel is None:
            make_room(scenario, plugins.extensions)
        self.scenario = scenario
        self.plugins = plugins
        self.streams = streams
        self.tables = tables
        self.log = log.bind(drop=streams.drop)
        self.on_close: list[Callable[[], None]] = []
        self._is_broken = False
        if kpis := plugins.extensions.make("kpis"):
            tables.extend_ues(partial(kpi_columns, kpis, scenario, streams.drop))

        # The clock starts early enough for the UEs to be configured by the first occasion, at time 0.
        self.env = env = simpy.Environment(-scenario.planning_slots)
        self.world = world = World(scenario, streams, channel, plugins.extensions)
        if world.data_plane is not None and scenario.output.link_period_ms:
            world.data_plane.report_over_time(partial(tables.append, "link_quality"))
        ledger = Ledger(scenario, tables, world.channel.occasions_present)
        schemes, controller = plugins.make()
        self.scheme = schemes[plugins.predictor.name]
        self.controller = controller
        self.shadows = plugins.make_shadows()
        rx_beams = RxBeams(scenario, Stays(scenario, world.channel.serving_cell))
        is_legacy = legacy_ues(scenario, streams)
        best = BestBeams(scenario, world, from_the_start=plugins.is_genie)
        service = Service(scenario, best, ledger.slots, world.channel.has_true_levels)
        genie_ues = np.flatnonzero(plugins.is_genie & ~is_legacy)
        judge = service if tables.keeps("ues") else None  # only the tables need it
        self.links = links = Links(env, scenario, world, rx_beams, best, judge, genie_ues)
        link_events = LinkEvents(env, scenario, world, links, service, tables, ledger.slots, genie_ues)
        self._observer = Observer(
            env,
            scenario,
            world,
            links,
            service,
            link_events,
            ledger,
            tables,
            [*schemes],
            is_legacy,
            plugins.is_genie,
            plugins.selects_beams,
        )
        self.network = Network(
            env=env,
            scenario=scenario,
            streams=streams,
            physics=links,
            probe=self._observer,
            link_probe=link_events,
            ledger=ledger,
            log=self.log,
            rx_beams=rx_beams,
            schemes=schemes,
            bystanders=self.shadows,
            controller=controller,
            monitored=plugins.monitored,
            serving_cells=world.channel.serving_cell.tolist(),
            end_slots=world.channel.cell_end_slots,
            procedures=plugins.extensions.make("procedures"),
            replaced=plugins.replaced,
            handover_rule=plugins.extensions.make_one("handover_rule"),
            record=tables.record,
        )
        if scenario.selects_cells_ideally and scenario.cells > 1:
            env.process(select_cells(env, scenario, world, links, self.network.move))
        self.log.info("drop_started", slot=self.slot, predictor=plugins.predictor.name)

    @property
    def slot(self) -> int:
        return int(self.env.now)

    @property
    def finished(self) -> bool:
        return self.slot >= self.scenario.scored_slots.stop

    def advance(self, until: int) -> None:
        """Run the slots before `until`, but none past the end."""
        until = min(until, self.scenario.scored_slots.stop)
        if self._is_broken:
            raise NrsimError(_BROKEN)
        if until > self.slot:
            self._is_broken = True  # until it is through: an exception leaves processes waiting for ever
            with seldom_collecting():
                self.env.run(until)
            self._is_broken = False

    def close(self) -> dict[str, Part]:
        if self._is_broken:
            raise NrsimError(_BROKEN)
        self._is_broken = True  # until it is through: a KPI may raise, and the rows cannot be written twice
        for action in self.on_close:
            action()
        self.network.close()
        self._observer.close()
        parts = self.tables.close()
        self._is_broken = False
        self.log.info("drop_finished", slot=self.slot)
        return parts


@seldom_collecting()
def finish_together(
    drops: Sequence[Drop],
    progress: Callable[[float], None] | None,
    steady_until: Callable[[int], int] | None = None,
) -> list[dict[str, Part]]:
    """Drops that share a channel take turns, each up to the slot at which that channel next moves on."""
    first = drops[0]
    end = first.scenario.scored_slots.stop
    try:
        while not first.finished:
            start = max(first.slot, 0)
            until = min(steady_until(start) if steady_until else start + first.scenario.carrier.slots(_TURN_S), end)
            for each in drops:
                each.advance(until)
                each.world.catch_up(until)
                if progress is not None:
                    progress((until - start) / end)
        return [each.close() for each in drops]
    except BaseException:
        for each in drops:
            each.tables.discard()
        raise
