"""FTP model 3 (TR 36.872): files of one size reach each UE as a Poisson process, and queue."""

from typing import Any, NamedTuple

import numpy as np

from nrsim.scenario.scenario import Scenario
from nrsim.streams import Streams

_NEVER = 2**62


class Files(NamedTuple):
    """Slots [ue, file]. A size of 0 stands for full buffers."""

    bits: int
    arrival: np.ndarray
    finish: np.ndarray  # the slot after its last block, or 0 until then


def draw_files(scenario: Scenario, streams: Streams) -> Files:
    """A longer drop starts with the same arrivals."""
    traffic = scenario.traffic
    if traffic.model != "ftp3":
        arrival = np.full((scenario.ues, 1), _NEVER)
        return Files(0, arrival, np.zeros_like(arrival))
    mean_slots = scenario.carrier.slots_per_s / traffic.files_per_s
    slots = [_poisson(streams.get("files", ue), mean_slots, scenario.scored_slots.stop) for ue in range(scenario.ues)]
    arrival = np.full((scenario.ues, 1 + max(map(len, slots))), _NEVER)
    for row, own in zip(arrival, slots, strict=True):
        row[: len(own)] = np.ceil(own)
    return Files(round(8e6 * traffic.file_mb), arrival, np.zeros_like(arrival))


def _poisson(rng: np.random.Generator, mean_slots: float, end: int) -> np.ndarray:
    waits = np.zeros(0)
    while waits.sum() < end:
        waits = np.append(waits, rng.exponential(mean_slots, 8 + int(end / mean_slots)))
    slots = waits.cumsum()
    return slots[slots < end]


def file_figures(scenario: Scenario, files: Files, delivered_bits: np.ndarray) -> dict[str, Any]:
    """Columns of the `ues` table, from the bits [ue] that were delivered since time 0.

    A file's rate is its size over the time from when it is first in its UE's queue to its last block, or what it has
    received by the end. Each file that arrives in the scored time counts with the rate of the file that is being sent
    then: its own, unless it has to queue. The wait itself is left out, since under overload it grows for as long as the
    drop lasts. `perceived_mbps` is the mean over a UE's files, so every scheme is judged on the same files.
    """
    slots = scenario.scored_slots
    perceived_mbps, busy_share = np.full((2, scenario.ues), np.nan)
    for ue in range(scenario.ues if files.bits else 0):
        arrival = files.arrival[ue]
        finish = np.where(files.finish[ue] > 0, files.finish[ue], slots.stop)
        start = np.maximum(arrival, np.append(0, finish[:-1]))
        busy_share[ue] = np.maximum(finish - np.maximum(start, slots.start), 0).sum() / len(slots)
        scored = arrival[(arrival >= slots.start) & (arrival < slots.stop)]
        if len(scored):
            being_sent = finish.searchsorted(scored, "right")
            bits = np.minimum(delivered_bits[ue] - files.bits * being_sent, files.bits)
            bits_per_slot = np.mean(bits / (finish - start)[being_sent])
            perceived_mbps[ue] = bits_per_slot * scenario.carrier.slots_per_s / 1e6
    return {"perceived_mbps": perceived_mbps, "busy_share": busy_share}
