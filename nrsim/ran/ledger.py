"""The one count of overhead: every reference signal sent, every measurement and every bit."""

from collections import defaultdict
from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np

from nrsim.ran.message import Message, RsrpReport
from nrsim.results.tables import Tables
from nrsim.scenario.scenario import Scenario

_DIRECTIONS = np.array(["dl", "ul"], object)
CSI_RS = 0
SSB = 1
UPKEEP = 2
_FIELDS = 9
_ROWS_HELD = 8192


class Ledger:
    """Messages and SSB count if they are sent after the warm-up, and CSI-RS if their occasion lies after it.

    Attributes:
        occasions, slots: [ue], the range that counts for it, which ends early if its channel does.
        bits: [ue][uplink].
        reports: [ue][clipped], reports of measured L1-RSRP.
        sent: [cell][CSI_RS or SSB], resources.
        occasions_in_use: [cell], those at which it had UEs.
        measured: by occasion, [ue, (CSI_RS, SSB, UPKEEP)], until the observer takes it. UPKEEP counts again those
            that no scheme asked for: SSB tracking, neighbours and P3.
    """

    def __init__(self, scenario: Scenario, tables: Tables, occasions_present: Sequence[int] | None = None) -> None:
        self._scenario = scenario
        self._tables = tables
        self._lists = tables.keeps("messages")
        self._occasions = scenario.scored_occasions
        slots = scenario.scored_slots
        self._first_slot = slots.start
        ends = [self._occasions.stop] * scenario.ues if occasions_present is None else list(map(int, occasions_present))
        self.occasions = [range(self._occasions.start, min(end, self._occasions.stop)) for end in ends]
        self.slots = [range(slots.start, min(end * scenario.period_slots, slots.stop)) for end in ends]
        self._rows: list[Any] = []  # flat, since a tuple for each row would keep the garbage collector busy
        self._flush_at = _FIELDS * _ROWS_HELD
        self.bits = [[0, 0] for _ in range(scenario.ues)]
        self.reports = [[0, 0] for _ in range(scenario.ues)]
        self.sent = [[0, 0] for _ in range(scenario.cells)]
        self.occasions_in_use = [0] * scenario.cells
        self.measured: dict[int, np.ndarray] = defaultdict(lambda: np.zeros((scenario.ues, 3), int))

    def count_message(self, message: Message, uplink: bool, slot: int, arrival: int, lost: bool) -> None:
        if slot in self.slots[message.ue]:
            self.bits[message.ue][uplink] += message.bits
            if isinstance(message, RsrpReport):
                self.reports[message.ue][message.readings.clipped] += 1
            for bits in message.sizes if self._lists else ():
                self._rows += slot, arrival, message.ue, message.cell, message.kind, uplink, bits, 0, lost

    def mark_lost(self, message: Message, arrival: int) -> None:
        """For one that was on its way when its UE changed cell."""
        wanted = [arrival, message.ue, message.cell, message.kind]
        for row in range(0, len(self._rows), _FIELDS):
            if self._rows[row + 1] == arrival and self._rows[row + 1 : row + 5] == wanted:
                self._rows[row + _FIELDS - 1] = True

    def occasion_of_ssb(self, slot: int) -> int:
        """The one that a burst counts for. A long period may leave many between the warm-up and the first occasion."""
        occasion = slot // self._scenario.period_slots
        return occasion if slot < self._first_slot else max(occasion, self._occasions.start)

    def count_burst(self, cell: int, slot: int, occasion: int, csi_rs: int, ssb: int) -> None:
        if (self.occasion_of_ssb(slot) if ssb else occasion) in self._occasions:
            for rs, kind, count in ((CSI_RS, "csi_rs", csi_rs), (SSB, "ssb", ssb)):
                self.sent[cell][rs] += count
                if count and self._lists:
                    self._rows += slot, slot, None, cell, kind, False, 0, count, False
        if len(self._rows) >= self._flush_at:
            self.flush(before_slot=slot)

    def count_use(self, cell: int, occasion: int) -> None:
        self.occasions_in_use[cell] += occasion in self._occasions

    def count_measurements(self, occasion: int, ues: np.ndarray, rs: int, counts: Any, upkeep: bool = False) -> None:
        if occasion in self._occasions:
            np.add.at(self.measured[occasion][:, rs], ues, counts)
            if upkeep:
                np.add.at(self.measured[occasion][:, UPKEEP], ues, counts)

    def flush(self, before_slot: float = inf) -> None:
        """Write the rows up to the first that is not due before this slot, since that message may yet be lost."""
        arrivals = enumerate(self._rows[1::_FIELDS])
        end = next((row * _FIELDS for row, arrival in arrivals if arrival >= before_slot), len(self._rows))
        if end:
            slot, arrival, ue, cell, kind, uplink, bits, resources, lost = (
                self._rows[at:end:_FIELDS] for at in range(_FIELDS)
            )
            rate = self._scenario.carrier.slots_per_s
            self._tables.append(
                "messages",
                time_s=np.array(slot) / rate,
                arrival_s=np.array(arrival) / rate,
                ue=ue,
                cell=cell,
                kind=kind,
                direction=_DIRECTIONS.take(uplink),
                bits=bits,
                resources=resources,
                lost=lost,
            )
            del self._rows[:end]
        self._flush_at = len(self._rows) + _FIELDS * _ROWS_HELD
