"""The one count of overhead: every reference signal sent, every measurement and every bit."""

from collections import defaultdict
from typing import Any

import numpy as np

from nrsim.nr.messages import Message
from nrsim.results.tables import Tables
from nrsim.scenario.scenario import Scenario

CSI_RS, SSB = 0, 1
_FIELDS, _ROWS_HELD = 8, 8192


class Ledger:
    """Messages count if they are sent after the warm-up, and reference signals if their occasion lies after it.

    Attributes:
        bits: [ue][uplink].
        sent: [cell, (CSI_RS, SSB)], resources.
        measured: by occasion, [ue, (CSI_RS, SSB)], until the observer takes it.
    """

    def __init__(self, scenario: Scenario, tables: Tables) -> None:
        self._scenario, self._tables = scenario, tables
        self._slots, self._occasions = scenario.scored_slots, scenario.scored_occasions
        self._rows: list[Any] = []  # flat, since a tuple for each row would keep the garbage collector busy
        self.bits = [[0, 0] for _ in range(scenario.ues)]
        self.sent = np.zeros((scenario.cells, 2), int)
        self.measured: dict[int, np.ndarray] = defaultdict(lambda: np.zeros((scenario.ues, 2), int))

    def count_message(self, message: Message, slot: int, arrival: int) -> None:
        if slot in self._slots:
            self.bits[message.ue][message.uplink] += message.bits
            self._rows += slot, arrival, message.ue, message.cell, message.kind, message.uplink, message.bits, 0

    def count_burst(self, cell: int, slot: int, occasion: int, resources: np.ndarray) -> None:
        if occasion in self._occasions:
            set_a = self._scenario.gnb.set_a
            for rs, kind, part in ((CSI_RS, "csi_rs", resources[:set_a]), (SSB, "ssb", resources[set_a:])):
                if count := np.count_nonzero(part):
                    self.sent[cell, rs] += count
                    self._rows += slot, slot, None, cell, kind, False, 0, int(count)
        if len(self._rows) >= _FIELDS * _ROWS_HELD:
            self.flush()

    def count_measurements(self, occasion: int, ues: np.ndarray, resources: np.ndarray) -> None:
        if occasion in self._occasions:
            self.measured[occasion][ues] += np.add.reduceat(resources, [0, self._scenario.gnb.set_a], axis=1, dtype=int)

    def flush(self) -> None:
        if self._rows:
            slot, arrival, ue, cell, kind, uplink, bits, resources = (self._rows[at::_FIELDS] for at in range(_FIELDS))
            rate = self._scenario.carrier.slots_per_s
            self._tables.append(
                "messages", time_s=np.array(slot) / rate, arrival_s=np.array(arrival) / rate, ue=ue, cell=cell,
                kind=kind, direction=["ul" if up else "dl" for up in uplink], bits=bits, resources=resources,
            )  # fmt: skip
            self._rows = []
