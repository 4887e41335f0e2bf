"""Keeping a run within the machine's memory, and Python's collector out of its way."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import psutil

from nrsim.antenna.codebook import gnb_codebook, ue_codebook
from nrsim.channel.occasions import OCCASIONS_AT_ONCE
from nrsim.channel.other_sites import far_links
from nrsim.errors import NrsimError
from nrsim.scenario.scenario import Scenario

_UNCOLLECTED_BYTES, _HELD_ROWS_BYTES = 200e6, 10e6
_MOST_SHARING = 16
_uncollected = 0.0


def drop_bytes(scenario: Scenario) -> float:
    """About what one drop holds while it runs."""
    return _channel_bytes(scenario) + _entity_bytes(scenario)


def most_sharing(scenario: Scenario, workers: int) -> int:
    """How many runs may share a channel. With handover, each could come to need links of its own."""
    each = _entity_bytes(scenario) + _channel_bytes(scenario) * scenario.handover.enabled
    spare = psutil.virtual_memory().total / workers / 2 - _worker_bytes(scenario)
    return int(max(1, min(_MOST_SHARING, 1 + spare / each)))


def _channel_bytes(scenario: Scenario) -> float:
    beams, ue = scenario.gnb.resources, scenario.ue
    if scenario.trace.file:
        return 5 * scenario.trace.file.content.values.nbytes
    paths = 672 if scenario.channel.soft_los else 416
    if scenario.paths.file:
        file = scenario.paths.file.content
        paths = np.unique((file.step * file.ues + file.ue) * file.sites + file.site, return_counts=True)[1].max() + 32
    paths *= 2 ** (gnb_codebook(scenario.gnb).is_complex + ue_codebook(ue).is_complex)
    links = 2 * (scenario.network.sectors_per_site if scenario.link.enabled else 1) + far_links(scenario)
    held = links * 4 * paths * (beams + ue.rx_beams + 8 * ue.panels + 5) + 150 * paths
    tables = 4 * ue.rx_beams * beams * (2 * scenario.cells + links + 2 * OCCASIONS_AT_ONCE)
    route = 160 * (scenario.warmup_s + scenario.duration_s) * scenario.handover.enabled
    return scenario.ues * (held + tables + route)


def _entity_bytes(scenario: Scenario) -> float:
    pairs = scenario.ue.rx_beams * scenario.gnb.resources
    return _HELD_ROWS_BYTES + scenario.ues * (20_000 + 4 * pairs * (2 * scenario.measurement.filter_samples + 4))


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
