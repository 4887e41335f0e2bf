"""What each UE made of its packets: perceived throughput and latency. docs/results.md defines each column."""

from typing import Any

import numpy as np

from nrsim.link.queues import Queues
from nrsim.scenario.scenario import Scenario

PACKET_COLUMNS = (
    "offered_mbps",
    "perceived_mbps",
    "busy_share",
    "packets",
    "undelivered_share",
    "latency_ms",
    "tail_latency_ms",
)
_TAIL_PERCENT = 99


def packet_figures(scenario: Scenario, queues: Queues, delivered_bits: np.ndarray) -> dict[str, Any]:
    """Columns of the `ues` table, from the bits [ue] that were delivered since time 0. NaN for a full buffer."""
    columns = {name: np.full(scenario.ues, np.nan) for name in PACKET_COLUMNS}
    for ue in np.flatnonzero(~queues.is_full):
        own = slice(queues.first[ue], queues.first[ue + 1])
        figures = _of_one_ue(
            scenario, queues.arrival[own], queues.end_bits[own], queues.finish[own], delivered_bits[ue]
        )
        for name, value in figures.items():
            columns[name][ue] = value
    is_stated = ~np.isnan(queues.mean_mbps)
    columns["offered_mbps"][is_stated] = queues.mean_mbps[is_stated]
    return columns


def _of_one_ue(
    scenario: Scenario, arrival: np.ndarray, end_bits: np.ndarray, finish: np.ndarray, delivered_bits: int
) -> dict[str, Any]:
    """The arrays are those of `Queues`. The packets that count are those that arrive in the scored time."""
    slots = scenario.scored_slots
    mbps_per_bit_a_slot = scenario.carrier.slots_per_s / 1e6
    is_undelivered = finish == 0
    finish = np.where(is_undelivered, slots.stop, finish)
    first_slot = np.ceil(arrival)
    start = np.maximum(first_slot, np.append(0, finish[:-1]))
    is_scored = (first_slot >= slots.start) & (first_slot < slots.stop)
    figures = {
        "offered_mbps": np.diff(end_bits, prepend=0)[is_scored].sum() / len(slots) * mbps_per_bit_a_slot,
        "busy_share": np.maximum(finish - np.maximum(start, slots.start), 0).sum() / len(slots),
        "packets": np.count_nonzero(is_scored),
    }
    if not is_scored.any():
        return figures

    # Cut off at the end of the drop, a wait would seem short. So the rest of the queue is sent at the rate that the UE
    # had while it had data, though for no longer than another drop would last.
    with np.errstate(divide="ignore"):
        slots_per_bit = (finish - start).sum() / np.float64(delivered_bits)
    latency = finish - arrival
    latency[is_undelivered] += np.clip((end_bits[is_undelivered] - delivered_bits) * slots_per_bit, 1, slots.stop)
    latency_ms = latency[is_scored] * (1000 / scenario.carrier.slots_per_s)

    is_last = np.append(np.diff(arrival) > 0, True)
    is_first = np.roll(is_last, 1)
    bits_per_slot = _perceived_bits_per_slot(
        first_slot[is_first & is_scored], start[is_first], finish[is_last], end_bits[is_last], delivered_bits
    )
    return figures | {
        "perceived_mbps": bits_per_slot * scenario.carrier.slots_per_s / 1e6,
        "undelivered_share": is_undelivered[is_scored].mean(),
        "latency_ms": latency_ms.mean(),
        "tail_latency_ms": np.percentile(latency_ms, _TAIL_PERCENT, method="inverted_cdf"),
    }


def _perceived_bits_per_slot(
    scored: np.ndarray, start: np.ndarray, finish: np.ndarray, end_bits: np.ndarray, delivered_bits: int
) -> float:
    """The mean rate of the files that arrive in the slots `scored`. Packets that arrive together are one file.

    A file's rate is its size over the time from when it is first in its UE's queue to its last block, or what it has
    received by the end. Each file counts with the rate of the file that is being sent as it arrives: its own, unless it
    has to queue. The wait itself is left out, since under overload it grows for as long as the drop lasts. So every
    scheme is judged on the same files.
    """
    being_sent = finish.searchsorted(scored, "right")
    bits = np.minimum(end_bits[being_sent], delivered_bits) - np.append(0, end_bits)[being_sent]
    return float(np.mean(bits / (finish - start)[being_sent]))
