"""What a radio engineer checks first: SINR, MCS, rank, BLER and utilisation. docs/results.md defines each column."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nrsim.link.queues import Queues
from nrsim.nr.frame import Frame
from nrsim.scenario.scenario import Scenario

COUNTERS = ["bits", "blocks", "errors", "mcs_sum", "layers", "capacity_sum"]  # fields of a UE's state
LINK_COLUMNS = ("throughput_mbps", "blocks", "block_errors", "sinr_db", "mcs", "rank", "bler", "resource_utilisation")
_LEAST_SINR = 1e-10  # a block may meet a channel with no power at all


@np.errstate(invalid="ignore", divide="ignore")
def link_figures(scenario: Scenario, slots: range, counts: Any) -> dict[str, np.ndarray]:
    """Columns [ue], from what the `COUNTERS` counted in these slots. A UE that was sent no block has NaN for a mean."""
    blocks = counts["blocks"]
    sinr = 2 ** (counts["capacity_sum"] / counts["layers"]) - 1
    return {
        "throughput_mbps": counts["bits"] * (scenario.carrier.slots_per_s / len(slots) / 1e6),
        "blocks": blocks.copy(),
        "block_errors": counts["errors"].copy(),
        "sinr_db": 10 * np.log10(np.maximum(sinr, _LEAST_SINR)),
        "mcs": counts["mcs_sum"] / blocks,
        "rank": counts["layers"] / blocks,
        "bler": counts["errors"] / blocks,
        "resource_utilisation": blocks / Frame(scenario.link.tdd_pattern).downlink_slots(slots),
    }


class LinkTimeline:
    """Makes the rows of the `link_quality` table, one for each UE and each `output.link_period_ms` of scored time.

    Attributes:
        end_slot: of the period that is being counted.
    """

    def __init__(self, scenario: Scenario, queues: Queues, append: Callable[..., None]) -> None:
        """`append` takes a period's columns by name."""
        assert scenario.output.link_period_ms is not None
        self._scenario = scenario
        self._queues = queues
        self._append = append
        self._period_slots = max(1, scenario.carrier.slots(scenario.output.link_period_ms / 1000))
        self._counted = dict.fromkeys(COUNTERS, np.zeros(scenario.ues, np.int64))
        self._begin(scenario.scored_slots.start)

    def end_period(self, ues: np.ndarray, cells: np.ndarray) -> None:
        """At `end_slot`, with the UEs' state and their cells."""
        slots = range(self._start_slot, self.end_slot)
        counts = {name: ues[name] - self._counted[name] for name in COUNTERS}
        self._counted = {name: ues[name].copy() for name in COUNTERS}
        self._append(
            time_s=np.full(len(ues), slots.start / self._scenario.carrier.slots_per_s),
            ue=np.arange(len(ues)),
            cell=cells.copy(),
            **link_figures(self._scenario, slots, counts),
            **self._delivered_packets(slots),
        )
        self._begin(self.end_slot)

    def _begin(self, slot: int) -> None:
        self._start_slot = slot
        self.end_slot = min(slot + self._period_slots, self._scenario.scored_slots.stop)

    def _delivered_packets(self, slots: range) -> dict[str, np.ndarray]:
        """How many packets became whole in these slots, and their mean latency."""
        queues = self._queues
        count = np.zeros(self._scenario.ues, np.int64)
        latency_slots = np.full(self._scenario.ues, np.nan)
        for ue in np.flatnonzero(queues.head > queues.first[:-1]):
            first, head = queues.first[ue], queues.head[ue]
            since = first + queues.finish[first:head].searchsorted(slots.start, "right")
            count[ue] = head - since
            if count[ue]:
                latency_slots[ue] = np.mean(queues.finish[since:head] - queues.arrival[since:head])
        return {"packets": count, "latency_ms": latency_slots * 1000 / self._scenario.carrier.slots_per_s}
