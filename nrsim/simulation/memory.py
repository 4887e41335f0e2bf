"""Keeping a run within the memory that it may use, and Python's collector out of its way."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from math import sqrt

from nrsim.channel.sources import channel_source
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.memory_caps import check_fits, process_cap, shared_cap

PROCESS_BYTES = 300e6  # Python and the libraries
_FILE_BYTES = 3 * 8  # an FTP file's two slots, and its time of arrival while they are drawn
_UNCOLLECTED_BYTES, _HELD_ROWS_BYTES = 200e6, 10e6
_MOST_SHARING = 16
_uncollected = 0.0


def drop_bytes(scenario: Scenario) -> float:
    """About what one drop holds while it runs."""
    return channel_source(scenario).held_bytes(scenario) + _entity_bytes(scenario)


def most_sharing(scenario: Scenario, workers: int) -> int:
    """How many runs may share a channel. With handover, each could come to need links of its own."""
    each = _entity_bytes(scenario) + channel_source(scenario).held_bytes(scenario) * scenario.handover.enabled
    allowed = min(shared_cap().usable_bytes / workers, process_cap().usable_bytes)
    spare = allowed / 2 - _worker_bytes(scenario)
    return int(max(1, min(_MOST_SHARING, 1 + spare / each)))


def _entity_bytes(scenario: Scenario) -> float:
    pairs = scenario.ue.rx_beams * scenario.gnb.resources
    each_ue = 20_000 + 4 * pairs * (2 * scenario.measurement.filter_samples + 4)
    return _HELD_ROWS_BYTES + scenario.ues * each_ue + _traffic_bytes(scenario)


def _traffic_bytes(scenario: Scenario) -> float:
    if scenario.traffic.model != "ftp3" or not scenario.link.enabled:
        return 0
    mean = scenario.traffic.files_per_s * (scenario.warmup_s + scenario.duration_s)
    # Every UE's row is as long as that of the UE with the most files.
    return scenario.ues * (mean + 5 * sqrt(mean)) * _FILE_BYTES


def _worker_bytes(scenario: Scenario) -> float:
    return PROCESS_BYTES + drop_bytes(scenario)


def check_memory(scenario: Scenario, workers: int = 1, drops_held: int = 1) -> None:
    """Refuse a run that cannot fit the memory that it may use. The tables of `drops_held` drops stay in memory.

    One worker is this process itself, and with none the drops run on an executor.
    """
    row = (900 if scenario.signalling.acknowledged else 300) + scenario.output.full_beams * 16 * scenario.gnb.set_a
    rows = drops_held * scenario.ues * len(scenario.scored_occasions) * row
    worker = _worker_bytes(scenario)
    processes = [worker + rows] if workers == 1 else [PROCESS_BYTES + rows, *[worker] * workers]
    if rows > workers * worker:
        remedy = "Stream the tables to disk with --out"
    elif _traffic_bytes(scenario) > worker / 2:
        remedy = "Most of it is for FTP arrivals: lower traffic.files_per_s or duration_s"
    else:
        remedy = "Use fewer UEs or beams"
    fewer_workers = workers > 1 and worker + rows <= process_cap().usable_bytes
    check_fits("This run", sum(processes), shared_cap(), "Use fewer workers" if fewer_workers else remedy)
    check_fits("A process of this run", max(processes), process_cap(), remedy)


def affordable_workers(scenario: Scenario) -> int:
    """As many as this process has cores, and as fit in half the memory that it may use."""
    from joblib import cpu_count

    return max(1, min(cpu_count(), int(shared_cap().usable_bytes / 2 / _worker_bytes(scenario))))


def make_room(scenario: Scenario) -> None:
    """Free earlier drops, once they add up. Each is a cycle of references, whose size the collector cannot see."""
    global _uncollected
    if _uncollected > _UNCOLLECTED_BYTES:
        gc.collect()
        _uncollected = 0
    _uncollected += drop_bytes(scenario)


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """Messages come and go by the thousand, which would start a collection every few slots."""
    thresholds = gc.get_threshold()
    gc.set_threshold(thresholds[0] and max(thresholds[0], 50_000))
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
