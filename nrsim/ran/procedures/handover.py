"""L3 handover (TS 38.331 5.5.4.4, TS 38.300 9.2.3.2.1).

UE                      source gNB
 | -- HandoverReport ----> |   when the rule picks another cell from those of `cell_measurement`: by default, event A3
 |                         |   `cell_change` prepares that cell
 | <-- HandoverCommand --- |   the UE leaves, and `cell_change` takes it to the target
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from nrsim.nr import bits
from nrsim.nr.configuration import Thresholds
from nrsim.ran.clock import Clock, Process
from nrsim.ran.gnb import Gnb
from nrsim.ran.handover_rule import RuleCalls
from nrsim.ran.host import Attachment
from nrsim.ran.message import Message
from nrsim.ran.procedures.cell_change import CellChange, Leaving
from nrsim.ran.procedures.cell_measurement import CellMeasurement
from nrsim.ran.ue import Connection, Ue


@dataclass(eq=False)
class HandoverReport(Message):
    bits = bits.HANDOVER_REPORT_BITS
    target: int


@dataclass(eq=False)
class HandoverCommand(Message):
    carried_by = "rrc"
    bits = bits.HANDOVER_COMMAND_BITS
    target: int
    thresholds: Thresholds = field(repr=False)


@dataclass
class Handover:
    clock: Clock
    rule: RuleCalls
    measurement: CellMeasurement
    change: CellChange

    def __post_init__(self) -> None:
        self.measurement.filtered.listen(lambda measured: self._report(*measured))

    def at_ue(self, ue: Ue) -> None:
        ue.on(HandoverCommand, partial(self._obey, ue))

    def at_gnb(self, gnb: Gnb) -> None:
        gnb.on(HandoverReport, partial(self._take_report, gnb))

    def _report(self, ues: Sequence[Ue], rsrp_dbm: np.ndarray) -> None:
        """A UE reports again at each input of its filter, for as long as the rule picks another cell."""
        told = {
            row: ue.thresholds.handover
            for row, ue in enumerate(ues)
            if ue.thresholds is not None and ue.attachment.connection is Connection.CONNECTED
        }
        targets = self.rule.targets(
            [ues[row].attachment for row in told],
            rsrp_dbm[list(told)],
            [each.hysteresis_db for each in told.values()],
            [each.time_to_trigger_ms for each in told.values()],
        )
        for row, target in zip(told, targets, strict=True):
            if target != ues[row].cell:
                ues[row].send(HandoverReport(target))

    def _take_report(self, gnb: Gnb, report: HandoverReport) -> None:
        attachment = gnb.attachments[report.ue]
        leaving = attachment.state(Leaving)
        if not leaving.is_under_way:
            leaving.is_under_way = True
            self.clock.start(self._hand_over(gnb, attachment, report.target))

    def _hand_over(self, gnb: Gnb, attachment: Attachment, target: int) -> Process:
        [thresholds] = yield from self.change.prepare(attachment, [target])
        yield from self.change.command(gnb, attachment, HandoverCommand(target, thresholds))

    def _obey(self, ue: Ue, command: HandoverCommand) -> None:
        if ue.attachment.connection is Connection.CONNECTED:
            self.change.acknowledge(ue)
            ue.thresholds = command.thresholds
            self.change.execute(ue, command.target, "l3")
