"""The gNBs and UEs of one drop, and the procedures that they run."""

import logging
from collections.abc import Callable, Generator, Mapping, Sequence, Set
from functools import partial
from typing import Any

import simpy

from nrsim.errors import PluginError
from nrsim.lifecycle.contract import Controller
from nrsim.ran.air import Air
from nrsim.ran.backhaul import Backhaul
from nrsim.ran.clock import Clock
from nrsim.ran.gnb import Gnb
from nrsim.ran.handover_rule import EventA3, HandoverRule, RuleCalls
from nrsim.ran.inference import Inference
from nrsim.ran.ledger import Ledger
from nrsim.ran.log import logger
from nrsim.ran.message import Message
from nrsim.ran.own_procedures import OwnProcedure, Toolkit
from nrsim.ran.performance_monitoring import PerformanceMonitoring
from nrsim.ran.physics import Physics
from nrsim.ran.probe import LinkProbe, Probe
from nrsim.ran.procedures.applicability import Applicability
from nrsim.ran.procedures.beam_failure import BeamFailure
from nrsim.ran.procedures.beam_selection import BeamSelection
from nrsim.ran.procedures.cell_change import CellChange
from nrsim.ran.procedures.cell_measurement import CellMeasurement
from nrsim.ran.procedures.csi_reporting import CsiReporting
from nrsim.ran.procedures.data_collection import DataCollection
from nrsim.ran.procedures.event_reporting import EventReporting
from nrsim.ran.procedures.handover import Handover
from nrsim.ran.procedures.ltm import Ltm
from nrsim.ran.procedures.monitoring import Monitoring
from nrsim.ran.procedures.radio_link import RadioLink
from nrsim.ran.procedures.random_access import RandomAccess
from nrsim.ran.procedures.rrc_configuration import RrcConfiguration
from nrsim.ran.procedures.rx_beam_prediction import RxBeamPrediction
from nrsim.ran.procedures.rx_beam_sweep import RxBeamSweep
from nrsim.ran.procedures.second_round import SecondRound
from nrsim.ran.procedures.ssb_tracking import SsbTracking
from nrsim.ran.procedures.tci_switching import IdealTciSwitching, TciSwitching
from nrsim.ran.receiver.measurement import Receivers
from nrsim.ran.receiver.rx_beams import RxBeams
from nrsim.ran.ue import Connection, Ue
from nrsim.scenario.scenario import Scenario
from nrsim.schemes.contract import Scheme
from nrsim.streams import Streams


class Network:
    """A procedure has a method `at_gnb`, `at_ue` or both. Each is called once for each host, and may be a process.

    `procedures` are the user's, each with its name, and `replaced` the built-in ones that they stand in for. `record`
    adds a row to a table of theirs.
    """

    def __init__(
        self,
        *,
        env: simpy.Environment,
        scenario: Scenario,
        streams: Streams,
        physics: Physics,
        probe: Probe,
        link_probe: LinkProbe,
        ledger: Ledger,
        log: Any,
        rx_beams: RxBeams,
        schemes: Mapping[str, Scheme],
        bystanders: Mapping[str, Scheme],
        controller: Controller,
        monitored: bool,
        serving_cells: Sequence[int],
        end_slots: Sequence[int],
        procedures: Sequence[tuple[str, Any]],
        replaced: Set[str],
        handover_rule: tuple[str, HandoverRule] | None,
        record: Callable[..., None],
    ) -> None:
        scenario = scenario.as_told()
        self._clock = clock = Clock(env, scenario.period_slots)
        self._log = log
        self._probe = probe
        self._link_probe = link_probe
        self._rx_beams = rx_beams
        receivers = Receivers(env, scenario, physics, rx_beams, ledger, streams)
        self.air = air = Air(env, scenario, ledger, physics, streams)
        self.inference = inference = Inference(scenario, clock, schemes, streams, probe, bystanders, monitored)
        self.ues = [Ue(clock, air, physics, ue, cell) for ue, cell in enumerate(serving_cells)]
        self.gnbs = [Gnb(clock, air, physics, scenario, log, cell, end) for cell, end in enumerate(end_slots)]

        switching = TciSwitching if scenario.signalling.acknowledged else IdealTciSwitching
        self._tci = tci = switching(scenario, clock, air, probe)
        self._rrc = rrc = RrcConfiguration(scenario, clock, air, inference)
        ssb = SsbTracking(scenario, clock, air, receivers)
        performance = PerformanceMonitoring(scenario, clock, inference, controller, streams)
        applicability = Applicability(scenario, clock, probe, inference)
        monitoring = Monitoring(scenario, clock, log, inference, performance, applicability)
        collection = DataCollection(scenario)
        rx_prediction = RxBeamPrediction(scenario, clock, physics, rx_beams)
        second_round = SecondRound(scenario, clock, air, receivers)
        access = RandomAccess(scenario, clock, air, rx_beams, link_probe)
        backhaul = Backhaul(scenario, clock)
        cell_change = CellChange(scenario, clock, air, physics, backhaul, log, link_probe, access)
        parts = scenario, clock, ledger, receivers, inference, rrc, ssb, applicability, monitoring, collection
        if scenario.signalling.reports == "event":
            csi: CsiReporting = EventReporting(*parts, rx_prediction, air, probe, tci)
        else:
            csi = CsiReporting(*parts, rx_prediction)

        # Where several react to one message or signal, they do so in this order.
        running: list[Any] = [rrc, ssb, csi, second_round, collection, rx_prediction, applicability, monitoring, tci]
        if "beam_selection" not in replaced:
            running.append(
                BeamSelection(scenario, clock, air, probe, inference, second_round, tci, rx_prediction, monitoring)
            )
        if scenario.signalling.p3_period_ms:
            running.append(RxBeamSweep(scenario, clock, air, receivers))
        if scenario.recovery.enabled and "beam_failure" not in replaced:
            running.append(BeamFailure(scenario, clock, log, access))
        if scenario.monitors_radio_links:
            running += [RadioLink(scenario, clock, log, link_probe, rx_beams, access, cell_change), cell_change]
        if scenario.tracks_ssb:
            running.append(access)
        if scenario.measures_neighbours:
            running.append(cells := CellMeasurement(scenario, clock, rx_beams, link_probe))
        if scenario.measures_neighbours and "handover" not in replaced:
            name, chooser = handover_rule or ("Event A3", EventA3(scenario))
            rule = RuleCalls(scenario, clock, name, chooser, streams.get("handover rule"))
            if scenario.handover.procedure == "ltm":
                running.append(Ltm(scenario, clock, air, backhaul, rx_beams, rule, cells, cell_change))
            else:
                running.append(Handover(clock, rule, cells, cell_change))
        toolkit = Toolkit(scenario, clock, air, streams, receivers, second_round, tci, access, cell_change, record)
        names = [name for name, _ in procedures]
        for number, (name, procedure) in enumerate(procedures):
            # A name also keys the procedure's random numbers.
            running.append(
                OwnProcedure(f"{name} ({number + 1})" if name in names[:number] else name, procedure, toolkit)
            )

        for ue in self.ues:
            ue.entered.listen(partial(self._note_new_cell, ue))
            self._start(ue, "at_ue", running)
        for gnb in self.gnbs:
            self._start(gnb, "at_gnb", running)
        for ue in self.ues:
            self.gnbs[ue.cell].attach(ue.index)
        if logger.isEnabledFor(logging.DEBUG):
            air.listeners.append(self._log_message)

    def move(self, index: int, cell: int, beam: int) -> None:
        """For ideal cell selection: a UE goes on in another cell at once, on this beam."""
        ue = self.ues[index]
        self._link_probe.left_cell(index, ue.cell, cell, "ideal")
        previous = self.gnbs[ue.cell].detach(index)
        attachment = self.gnbs[cell].attach(index, previous, ue.attachment.stay + 1)
        self._tci.start_on(self.gnbs[cell], attachment, beam)
        ue.enter(cell, Connection.CONNECTED)
        self._link_probe.connected(index)
        self._log.info("handed_over", slot=self._clock.slot, cell=cell, ue=index)
        ue.use_beam(ue.attachment, beam)
        self._rrc.carry_over(self.gnbs[cell], ue, previous, attachment)

    def close(self) -> None:
        """At the end of the drop, when no procedure can ask for a message any more."""
        for hosts, side, method in ((self.gnbs, "gNB", "gnb.receive"), (self.ues, "UE", "ue.receive")):
            if unclaimed := [message for host in hosts for message in host.unclaimed]:
                name = type(unclaimed[0]).__name__
                raise PluginError(
                    f"A {name} reached a {side}, and no procedure there handles it. Add one that waits for it with "
                    f"`yield {method}({name})`."
                )

    def _start(self, host: Gnb | Ue, method: str, procedures: Sequence[Any]) -> None:
        for procedure in procedures:
            if hasattr(procedure, method) and isinstance(steps := getattr(procedure, method)(host), Generator):
                self._clock.start(steps)

    def _note_new_cell(self, ue: Ue, cell: int) -> None:
        """The receivers and the schemes hold every UE side by side, so they are told where each one is."""
        self._rx_beams.enter(ue.index, cell)
        self.inference.forget(ue.index, cell)
        self._probe.entered_cell(ue.index)

    def _log_message(self, message: Message) -> None:
        self._log.debug(message.kind, slot=self._clock.slot, cell=message.cell, ue=message.ue, bits=message.bits)
