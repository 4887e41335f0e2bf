"""Keeping a run within the memory that it may use, and Python's collector out of its way."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from nrsim.channel.sources import channel_source
from nrsim.link.queues import draw_packets
from nrsim.plugins.extensions import Extensions
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.memory_caps import check_fits, process_cap, shared_cap
from nrsim.streams import Streams

PROCESS_BYTES = 300e6  # Python and the libraries
_PACKET_BYTES = 5 * 8  # its arrival, size and finish, and a copy of the first two while the queues are put together
_WORK_BYTES = 14 * 8  # for each packet of the one UE whose packets are being drawn or scored
_UNCOLLECTED_BYTES = 200e6
_HELD_ROWS_BYTES = 10e6
_LINK_ROW_BYTES = 200
_MOST_SHARING = 24
_uncollected = 0.0
_own_traffic_bytes: WeakKeyDictionary[Extensions, float] = WeakKeyDictionary()


def drop_bytes(scenario: Scenario, extensions: Extensions | None = None) -> float:
    """About what one drop holds while it runs."""
    return channel_source(scenario).held_bytes(scenario) + _entity_bytes(scenario, extensions)


def most_sharing(scenario: Scenario, workers: int, extensions: Extensions | None = None) -> int:
    """How many runs may share a channel. With handover, each could come to need links of its own."""
    own_links_bytes = channel_source(scenario).held_bytes(scenario) * scenario.handover.enabled
    each = _entity_bytes(scenario, extensions) + own_links_bytes
    allowed = min(shared_cap().usable_bytes / workers, process_cap().usable_bytes)
    spare = allowed / 2 - _worker_bytes(scenario, extensions)
    return int(max(1, min(_MOST_SHARING, 1 + spare / each)))


def _entity_bytes(scenario: Scenario, extensions: Extensions | None) -> float:
    pairs = scenario.ue.rx_beams * scenario.gnb.resources
    each_ue = 20_000 + 4 * pairs * (2 * scenario.measurement.filter_samples + 4)
    if scenario.measures_neighbours:
        each_ue += 4 * scenario.cells * scenario.ue.rx_beams * (scenario.gnb.ssb_beams + 3)
    return _HELD_ROWS_BYTES + scenario.ues * each_ue + _traffic_bytes(scenario, extensions)


def _traffic_bytes(scenario: Scenario, extensions: Extensions | None) -> float:
    if not scenario.link.enabled:
        return 0
    if extensions is not None and "traffic" in extensions.found:
        if extensions not in _own_traffic_bytes:
            _own_traffic_bytes[extensions] = _tried_traffic_bytes(scenario, extensions)
        return _own_traffic_bytes[extensions]
    if scenario.traffic.model != "ftp3":
        return 0
    mean = scenario.traffic.files_per_s * (scenario.warmup_s + scenario.duration_s)
    return mean * (scenario.ues * _PACKET_BYTES + _WORK_BYTES)


def _tried_traffic_bytes(scenario: Scenario, extensions: Extensions) -> float:
    """Only a trial tells how many packets the user's model makes. It holds those of one UE at a time."""
    [(name, traffic)] = extensions.make("traffic")
    usable_bytes = min(process_cap().usable_bytes, shared_cap().usable_bytes)
    counts = []
    total = 0
    for packets in draw_packets(scenario, Streams(0, 0), name, traffic):
        counts.append(len(packets.arrival))
        total += counts[-1]
        if total * _PACKET_BYTES > usable_bytes:
            break  # the run is refused whatever the other UEs bring
    return total / len(counts) * scenario.ues * _PACKET_BYTES + max(counts) * _WORK_BYTES


def _worker_bytes(scenario: Scenario, extensions: Extensions | None = None) -> float:
    return PROCESS_BYTES + drop_bytes(scenario, extensions)


def check_memory(
    scenario: Scenario, workers: int = 1, drops_held: int = 1, extensions: Extensions | None = None
) -> None:
    """Refuse a run that cannot fit the memory that it may use. The tables of `drops_held` drops stay in memory.

    One worker is this process itself, and with none the drops run on an executor.
    """
    row = (900 if scenario.signalling.acknowledged else 300) + scenario.output.full_beams * 16 * scenario.gnb.set_a
    rows = drops_held * scenario.ues * len(scenario.scored_occasions) * row
    if period_ms := scenario.output.link_period_ms:
        rows += int(drops_held * scenario.ues * 1000 * scenario.duration_s / period_ms) * _LINK_ROW_BYTES
    worker = _worker_bytes(scenario, extensions)
    processes = [worker + rows] if workers == 1 else [PROCESS_BYTES + rows, *[worker] * workers]
    if rows > workers * worker:
        remedy = "Stream the tables to disk with --out"
    elif _traffic_bytes(scenario, extensions) <= worker / 2:
        remedy = "Use fewer UEs or beams"
    elif extensions is not None and "traffic" in extensions.found:
        remedy = f"Most of it is for the packets of {extensions.label('traffic')}: make fewer, or lower duration_s"
    else:
        remedy = "Most of it is for FTP arrivals: lower traffic.files_per_s or duration_s"
    fewer_workers = workers > 1 and worker + rows <= process_cap().usable_bytes
    check_fits("This run", sum(processes), shared_cap(), "Use fewer workers" if fewer_workers else remedy)
    check_fits("A process of this run", max(processes), process_cap(), remedy)


def affordable_workers(scenario: Scenario) -> int:
    """As many as this process has cores, and as fit in half the memory that it may use."""
    from joblib import cpu_count

    return max(1, min(cpu_count(), int(shared_cap().usable_bytes / 2 / _worker_bytes(scenario))))


def make_room(scenario: Scenario, extensions: Extensions | None = None) -> None:
    """Free earlier drops, once they add up. Each is a cycle of references, whose size the collector cannot see."""
    global _uncollected
    if _uncollected > _UNCOLLECTED_BYTES:
        gc.collect()
        _uncollected = 0
    _uncollected += drop_bytes(scenario, extensions)


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """Messages come and go by the thousand, which would start a collection every few slots."""
    thresholds = gc.get_threshold()
    gc.set_threshold(thresholds[0] and max(thresholds[0], 50_000))
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
