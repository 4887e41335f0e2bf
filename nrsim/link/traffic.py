"""FTP model 3 (TR 36.872): files of one size reach each UE as a Poisson process, and queue."""

from typing import NamedTuple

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
    traffic, end = scenario.traffic, scenario.scored_slots.stop
    arrivals: list[list[float]] = [[] for _ in range(scenario.ues)]
    for ue, times in enumerate(arrivals if traffic.model == "ftp3" else ()):
        rng, slot = streams.get("files", ue), 0.0
        while (slot := slot + rng.exponential(scenario.carrier.slots_per_s / traffic.files_per_s)) < end:
            times.append(slot)
    arrival = np.full((scenario.ues, 1 + max(map(len, arrivals))), _NEVER)
    for row, times in zip(arrival, arrivals, strict=True):
        row[: len(times)] = np.ceil(times)
    return Files(round(8e6 * traffic.file_mb) * (traffic.model == "ftp3"), arrival, np.zeros_like(arrival))


def perceived_mbps(scenario: Scenario, files: Files, delivered_bits: np.ndarray) -> np.ndarray:
    """[ue]: the mean, over the files that arrive after the warm-up, of size over time from arrival to the last block.

    A file that is unfinished at the end counts with what it has received by then. A UE with no file has NaN.
    """
    slots = scenario.scored_slots
    counted = (files.arrival >= slots.start) & (files.arrival < slots.stop)
    bits = (delivered_bits[:, None] - files.bits * np.arange(files.arrival.shape[1])).clip(0, files.bits)
    taken = np.where(files.finish > 0, files.finish, slots.stop) - files.arrival
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(counted, bits / taken, 0).sum(axis=1) / counted.sum(axis=1) * scenario.carrier.slots_per_s / 1e6
