"""L1/L2-triggered mobility (TS 38.300 9.2.3.5, TS 38.213 21, TS 38.321 5.18.35).

    UE                            source gNB                   candidate gNB
     | ----- CandidateReport -----> |                               |   cells that it has newly detected
     | <-- CandidateConfiguration - | <-------- prepared ---------> |   by `cell_change`
     | -------- LtmReport --------> |                               |   L1-RSRP of the best beam of the best candidates
     | <--- CandidateActivation --- |                               |   a TCI state of a candidate that comes near
     | <------- PdcchOrder -------- |                               |
     | ----------------------- EarlyPreamble ---------------------> |
     |                              | <------ TimingAdvance ------- |
     | <---- CellSwitchCommand ---- |                               |   when the rule picks a candidate
     | --------------------- CellSwitchComplete ------------------> |   or random access, if unsynchronised

A UE keeps its candidates through a switch, and loses them with its link.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np

from nrsim.antenna.codebook import central_beams
from nrsim.nr import bits
from nrsim.nr.reports import index_bits
from nrsim.ran.air import MAC_CE_S, Air
from nrsim.ran.backhaul import Backhaul
from nrsim.ran.clock import Clock, Gathering, Phase, Process
from nrsim.ran.gnb import Gnb
from nrsim.ran.handover_rule import RuleCalls
from nrsim.ran.host import Attachment
from nrsim.ran.message import Message
from nrsim.ran.procedures.cell_change import CellChange, Leaving
from nrsim.ran.procedures.cell_measurement import CellMeasurement
from nrsim.ran.procedures.random_access import AccessRequest, OnItsOwnBeam
from nrsim.ran.procedures.tci_switching import usable_slot
from nrsim.ran.receiver.rx_beams import RxBeams
from nrsim.ran.receiver.ssb import Tracked
from nrsim.ran.reporting import coded_together, quantiser
from nrsim.ran.ue import Connection, Ue
from nrsim.scenario.scenario import Scenario

_MOST_CANDIDATES = 8  # with the UE's own cell
_STATES_OF_A_CANDIDATE = 2
_TIMING_ADVANCE_HOLDS_S = 1.28
_ASK_AGAIN_S = 0.08  # for a timing advance or a TCI state that has not come


@dataclass(eq=False)
class CandidateReport(Message):
    bits = bits.HANDOVER_REPORT_BITS
    cells: list[int]


@dataclass(eq=False)
class CandidateConfiguration(Message):
    carried_by = "rrc"
    bits: int
    cells: list[int]  # to add


@dataclass(eq=False)
class LtmReport(Message):
    bits: int
    beams: dict[int, tuple[int, float]]  # by cell, its best SSB beam and that beam's L1-RSRP


@dataclass(eq=False)
class CandidateActivation(Message):
    carried_by = "tci"
    bits: int
    candidate: int
    ssb_beams: list[int]


@dataclass(eq=False)
class LtmAcknowledgement(Message):
    kind = "acknowledgement"
    bits: int
    of: CandidateConfiguration | CandidateActivation = field(repr=False)


@dataclass(eq=False)
class PdcchOrder(Message):
    bits = bits.PDCCH_ORDER_BITS
    candidate: int
    ssb_beam: int


@dataclass(eq=False)
class EarlyPreamble(OnItsOwnBeam):
    opens_connection = True
    source: int


class TimingAdvance(NamedTuple):
    ue: int
    candidate: int


@dataclass(eq=False)
class CellSwitchCommand(Message):
    carried_by = "tci"
    bits: int
    target: int
    ssb_beam: int
    is_synchronised: bool  # whether it holds a timing advance, and names a TCI state that is active


@dataclass(eq=False)
class CellSwitchComplete(AccessRequest):
    more_bits = bits.CONFIG_COMPLETE_BITS


@dataclass
class _Candidate:
    """What the source keeps of one candidate for a UE. Times are slots."""

    usable_from: dict[int, int] = field(default_factory=dict)  # by SSB beam, its active TCI states, the oldest first
    activation_sent: float = -inf
    timing_acquired: float = -inf
    order_sent: float = -inf


@dataclass
class _AtGnb:
    candidates: defaultdict[int, _Candidate] = field(default_factory=lambda: defaultdict(_Candidate))
    is_preparing: bool = False


@dataclass
class _AtUe:
    candidates: list[int] = field(default_factory=list)  # the one that it detected last comes last


@dataclass
class Ltm:
    scenario: Scenario
    clock: Clock
    air: Air
    backhaul: Backhaul
    rx_beams: RxBeams
    rule: RuleCalls
    measurement: CellMeasurement
    change: CellChange

    def __post_init__(self) -> None:
        scenario = self.scenario
        self._slots = scenario.carrier.slots
        self._report_slots = scenario.bursts(scenario.ltm.report_ms) * scenario.ssb_period_slots
        self._middle_beams = central_beams(scenario.gnb)
        self._reporting = Gathering[Ue](self.clock.env, self._send_l1_reports, Phase.COMPUTE)
        self._deciding = Gathering[tuple[Gnb, Attachment, LtmReport]](self.clock.env, self._decide, Phase.COMPUTE)
        self.measurement.filtered.listen(lambda measured: self._report_new_cells(*measured))

    def at_ue(self, ue: Ue) -> None:
        ue.on(CandidateConfiguration, partial(_add_candidates, ue))
        ue.heard_ssb.listen(partial(self._note_burst, ue))
        ue.on(CandidateActivation, lambda activation: ue.send(LtmAcknowledgement(bits.ACK_BITS, activation)))
        ue.on(PdcchOrder, partial(self._send_preamble, ue))
        ue.on(CellSwitchCommand, partial(self._obey, ue))

    def at_gnb(self, gnb: Gnb) -> None:
        gnb.on(CandidateReport, lambda report: self.clock.start(self._prepare(gnb, gnb.attachments[report.ue], report)))
        gnb.on(LtmReport, lambda report: self._deciding.add((gnb, gnb.attachments[report.ue], report)))
        gnb.on(LtmAcknowledgement, partial(self._take_acknowledgement, gnb))
        gnb.on(
            EarlyPreamble, lambda preamble: self.backhaul.send(preamble.source, TimingAdvance(preamble.ue, gnb.cell))
        )
        self.backhaul.on(gnb.cell, TimingAdvance, partial(self._take_timing_advance, gnb))

    # Candidates

    def _report_new_cells(self, ues: Sequence[Ue], rsrp_dbm: np.ndarray) -> None:
        for ue, is_detected in zip(ues, ~np.isnan(rsrp_dbm), strict=True):
            if ue.thresholds is not None and ue.attachment.connection is Connection.CONNECTED:
                candidates = ue.attachment.state(_AtUe).candidates
                detected = np.flatnonzero(is_detected).tolist()
                candidates.sort(key=detected.__contains__)
                room = _MOST_CANDIDATES - 1 - sum(cell in detected for cell in candidates)
                new = [cell for cell in detected if cell != ue.cell and cell not in candidates]
                if new and room:
                    ue.send(CandidateReport(new[:room]))

    def _prepare(self, gnb: Gnb, attachment: Attachment, report: CandidateReport) -> Process:
        """If the configuration is lost, the UE reports those cells again."""
        state = attachment.state(_AtGnb)
        if state.is_preparing:
            return
        state.is_preparing = True
        yield from self.change.prepare(attachment, report.cells)
        if not attachment.has_ended:
            size = bits.HANDOVER_COMMAND_BITS * len(report.cells)
            due = gnb.send(attachment.ue, CandidateConfiguration(size, report.cells))
            yield self.clock.until(self.air.uplink_arrival(due), Phase.TIMER)
        state.is_preparing = False

    # L1 reports

    def _note_burst(self, ue: Ue, tracked: Tracked) -> None:
        if not tracked.slot % self._report_slots and ue.attachment.state(_AtUe).candidates:
            self._reporting.add(ue)

    def _send_l1_reports(self, ues: list[Ue]) -> None:
        """TS 38.214 5.2.1.4.2, with one beam of each cell. The UE's own cell is always among them."""
        signalling = self.scenario.signalling
        first_bits, other_bits = quantiser(signalling).widths
        levels_dbm, best_beams = self.rx_beams.cell_levels(np.array([ue.index for ue in ues]))
        for ue, level_dbm, best_beam in zip(ues, levels_dbm.tolist(), best_beams.tolist(), strict=True):
            candidates = ue.attachment.state(_AtUe).candidates
            if ue.attachment.connection is not Connection.CONNECTED or not candidates:
                continue
            count = min(self.scenario.ltm.report_cells, 1 + len(candidates))
            detected = sorted(
                (cell for cell in candidates if level_dbm[cell] > -inf), key=lambda cell: -level_dbm[cell]
            )
            cells = [ue.cell, *detected[: count - 1]]
            decoded_dbm = coded_together(signalling, np.array([level_dbm[cell] for cell in cells]))
            beams = {cell: (best_beam[cell], dbm) for cell, dbm in zip(cells, decoded_dbm.tolist(), strict=True)}
            width = index_bits((1 + len(candidates)) * len(self._middle_beams))
            ue.send(LtmReport(count * width + first_bits + (count - 1) * other_bits, beams))

    def _decide(self, reports: list[tuple[Gnb, Attachment, LtmReport]]) -> None:
        reports = [each for each in reports if not each[1].has_ended and not each[1].state(Leaving).is_under_way]
        rsrp_dbm = np.full((len(reports), self.scenario.cells), np.nan)
        for row, (_, _, report) in enumerate(reports):
            for cell, (_, level_dbm) in report.beams.items():
                rsrp_dbm[row, cell] = level_dbm
        targets = self.rule.targets(
            [attachment for _, attachment, _ in reports],
            rsrp_dbm,
            [gnb.thresholds.handover.hysteresis_db for gnb, _, _ in reports],
            [self.scenario.ltm.time_to_trigger_ms] * len(reports),
        )
        for (gnb, attachment, report), target in zip(reports, targets, strict=True):
            if target != gnb.cell:
                self._switch(gnb, attachment, target, report.beams[target][0])
            elif self.scenario.ltm.early_sync:
                least_dbm = report.beams[gnb.cell][1] - self.scenario.ltm.early_sync_db
                for cell, (ssb_beam, level_dbm) in report.beams.items():
                    if cell != gnb.cell and level_dbm >= least_dbm:
                        self._synchronise(gnb, attachment, cell, ssb_beam)

    # Early synchronisation

    def _synchronise(self, gnb: Gnb, attachment: Attachment, cell: int, ssb_beam: int) -> None:
        slot = self.clock.slot
        candidate = attachment.state(_AtGnb).candidates[cell]
        patience = self._slots(_ASK_AGAIN_S)
        if ssb_beam not in candidate.usable_from and slot >= candidate.activation_sent + patience:
            candidate.activation_sent = slot
            beams = [*candidate.usable_from, ssb_beam][-_STATES_OF_A_CANDIDATE:]
            gnb.send(attachment.ue, CandidateActivation(bits.candidate_activation_bits(len(beams)), cell, beams))
        expires = candidate.timing_acquired + self._slots(_TIMING_ADVANCE_HOLDS_S)
        if slot >= expires - 2 * patience and slot >= candidate.order_sent + patience:
            candidate.order_sent = slot
            gnb.send(attachment.ue, PdcchOrder(cell, ssb_beam))

    def _take_acknowledgement(self, gnb: Gnb, acknowledgement: LtmAcknowledgement) -> None:
        if isinstance(activation := acknowledgement.of, CandidateActivation):
            candidate = gnb.attachments[acknowledgement.ue].state(_AtGnb).candidates[activation.candidate]
            ready = usable_slot(self.scenario, self.clock.slot, is_known=True)
            candidate.usable_from = {beam: candidate.usable_from.get(beam, ready) for beam in activation.ssb_beams}

    def _send_preamble(self, ue: Ue, order: PdcchOrder) -> None:
        size = index_bits(len(self._middle_beams))
        ue.send_to(order.candidate, EarlyPreamble(size, self._middle_beams[order.ssb_beam], ue.cell))

    def _take_timing_advance(self, gnb: Gnb, advance: TimingAdvance) -> None:
        if attachment := gnb.attachments.get(advance.ue):
            attachment.state(_AtGnb).candidates[advance.candidate].timing_acquired = self.clock.slot

    # The switch

    def _switch(self, gnb: Gnb, attachment: Attachment, target: int, ssb_beam: int) -> None:
        slot = self.clock.slot
        candidate = attachment.state(_AtGnb).candidates[target]
        has_timing = slot < candidate.timing_acquired + self._slots(_TIMING_ADVANCE_HOLDS_S)
        is_synchronised = has_timing and candidate.usable_from.get(ssb_beam, inf) <= slot
        attachment.state(Leaving).is_under_way = True
        self.change.announce(attachment, target)
        command = CellSwitchCommand(bits.cell_switch_bits(not is_synchronised), target, ssb_beam, is_synchronised)
        self.clock.start(self.change.command(gnb, attachment, command))

    def _obey(self, ue: Ue, command: CellSwitchCommand) -> None:
        """It leaves 3 ms after its acknowledgement (TS 38.133 6.3.1)."""
        if ue.attachment.connection is not Connection.CONNECTED:
            return
        self.change.acknowledge(ue)
        slot = self.clock.slot
        ue.after(self.air.uplink_arrival(slot) + self._slots(MAC_CE_S) - slot, self._leave, ue, command)

    def _leave(self, ue: Ue, command: CellSwitchCommand) -> None:
        candidates = [cell for cell in (*ue.attachment.state(_AtUe).candidates, ue.cell) if cell != command.target]
        if command.is_synchronised:
            interruption_ms = self.scenario.ltm.interruption_ms
            self.change.execute(ue, command.target, "ltm", interruption_ms, CellSwitchComplete, command.ssb_beam)
        else:
            self.change.execute(ue, command.target, "ltm")
        ue.attachment.state(_AtUe).candidates = candidates[1 - _MOST_CANDIDATES :]


def _add_candidates(ue: Ue, configuration: CandidateConfiguration) -> None:
    """If the list is full, the candidates that the UE detected longest ago are dropped."""
    state = ue.attachment.state(_AtUe)
    state.candidates = list(dict.fromkeys([*state.candidates, *configuration.cells]))[1 - _MOST_CANDIDATES :]
    ue.send(LtmAcknowledgement(bits.CONFIG_COMPLETE_BITS, configuration))
