"""Keeping a run within the machine's memory, and Python's collector out of its way."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from nrsim.channel.occasions import OCCASIONS_AT_ONCE
from nrsim.channel.other_sites import far_links
from nrsim.errors import NrsimError
from nrsim.scenario.scenario import Scenario

_UNCOLLECTED_BYTES = 200e6
_uncollected = 0.0


def drop_bytes(scenario: Scenario) -> float:
    """About what one drop holds while it runs."""
    beams, rx_beams = scenario.gnb.resources, scenario.ue.rx_beams
    link = (2700 if scenario.channel.soft_los else 1700) * (beams + rx_beams + 20)
    links = 2 * (scenario.network.sectors_per_site if scenario.link.enabled else 1) + far_links(scenario)
    tables = 4 * rx_beams * beams * (scenario.cells + 2 * scenario.measurement.filter_samples + 4 * OCCASIONS_AT_ONCE)
    return scenario.ues * ((links + 2) * link + tables)


def _worker_bytes(scenario: Scenario) -> float:
    return 300e6 + drop_bytes(scenario)


def check_memory(scenario: Scenario, workers: int = 1, drops_held: int = 1) -> None:
    """Refuse a run that cannot fit this machine. The tables of `drops_held` drops stay in memory."""
    working = workers * _worker_bytes(scenario)
    row = (900 if scenario.signalling.acknowledged else 300) + scenario.output.full_beams * 16 * scenario.gnb.set_a
    rows = drops_held * scenario.ues * len(scenario.scored_occasions) * row
    available = psutil.virtual_memory().total
    if working + rows > available:
        remedy = "Stream the tables to disk with --out" if rows > working else "Use fewer UEs, beams or workers"
        needed_gb = (working + rows) / 1e9
        raise NrsimError(
            f"This run needs about {needed_gb:,.0f} GB, and the machine has {available / 1e9:.0f}. {remedy}."
        )


def affordable_workers(scenario: Scenario) -> int:
    """As many as this process has cores, and as fit in half the memory."""
    from joblib import cpu_count

    return max(1, min(cpu_count(), int(psutil.virtual_memory().total / 2 / _worker_bytes(scenario))))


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
