"""Each UE's queue at its gNB: the packets of a traffic model, served first in, first out."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from nrsim.compiled.jit import inlined
from nrsim.errors import NrsimError, blaming
from nrsim.link.traffic import Packets, Traffic
from nrsim.scenario.scenario import Scenario
from nrsim.streams import Streams

_MOST_BITS = 2**53  # for one UE in a drop, so that floats count them exactly
_ROUNDING = 1e-13  # keeps a time at the very start of a slot from slipping into the next


class UePackets(NamedTuple):
    """One UE's packets, checked and in order. A full buffer has none."""

    arrival: np.ndarray  # [packet], in slots with their fraction
    end_bits: np.ndarray  # [packet]: its bits and those of all before it
    is_full: bool
    mean_mbps: float  # NaN where the model does not say


class Queues(NamedTuple):
    """The packets of all UEs in a row. Those of a UE lie from `first[ue]` up to `first[ue + 1]`."""

    first: np.ndarray
    arrival: np.ndarray
    end_bits: np.ndarray
    finish: np.ndarray  # [packet]: the slot after its last block, or 0 until then
    is_full: np.ndarray  # [ue]
    has_packets: bool  # whether any buffer is not full
    mean_mbps: np.ndarray  # [ue]
    head: np.ndarray  # [ue]: its oldest packet that is not yet delivered
    tail: np.ndarray  # [ue]: its next packet to arrive
    arrived_bits: np.ndarray  # [ue]


def draw_packets(scenario: Scenario, streams: Streams, name: str, traffic: Traffic) -> Iterator[UePackets]:
    """Ask a traffic model for one UE after another."""
    slots_per_s = scenario.carrier.slots_per_s
    duration_s = scenario.scored_slots.stop / slots_per_s
    for ue in range(scenario.ues):
        with blaming(name):
            packets = _checked(ue, traffic.arrivals(ue, duration_s, streams.get("files", ue)), duration_s, slots_per_s)
        yield packets


def fill_queues(scenario: Scenario, streams: Streams, name: str, traffic: Traffic) -> Queues:
    arrivals, end_bits, is_full, mean_mbps = zip(*draw_packets(scenario, streams, name, traffic), strict=True)
    first = np.cumsum([0, *map(len, arrivals)])
    return Queues(
        first=first,
        arrival=np.concatenate(arrivals),
        end_bits=np.concatenate(end_bits),
        finish=np.zeros(first[-1], np.int64),
        is_full=np.array(is_full),
        has_packets=not all(is_full),
        mean_mbps=np.array(mean_mbps),
        head=first[:-1].copy(),
        tail=first[:-1].copy(),
        arrived_bits=np.zeros(scenario.ues, np.int64),
    )


@inlined
def admit(queues: Queues, ue: int, slot: int) -> None:
    """Take in the packets that have arrived by the start of a slot."""
    while queues.tail[ue] < queues.first[ue + 1] and queues.arrival[queues.tail[ue]] <= slot:
        queues.arrived_bits[ue] = queues.end_bits[queues.tail[ue]]
        queues.tail[ue] += 1


@inlined
def deliver(queues: Queues, ue: int, delivered_bits: int, block_bits: int, slot: int) -> int:
    """Take a block out of a queue that has delivered so much before. Returns the bits of data that it held."""
    if queues.is_full[ue]:
        return block_bits
    bits = min(block_bits, queues.arrived_bits[ue] - delivered_bits)
    while queues.head[ue] < queues.tail[ue] and queues.end_bits[queues.head[ue]] <= delivered_bits + bits:
        queues.finish[queues.head[ue]] = slot + 1
        queues.head[ue] += 1
    return bits


def _checked(ue: int, packets: Any, duration_s: float, slots_per_s: float) -> UePackets:
    if not isinstance(packets, Packets):
        raise NrsimError(f"`arrivals` must return nrsim.Packets(time_s, bits), not {packets!r:.80}.")
    try:
        time_s = np.atleast_1d(np.asarray(packets.time_s, float))
        bits = np.rint(np.asarray(packets.bits, float))
        mean_mbps = np.nan if packets.mean_mbps is None else float(packets.mean_mbps)
    except TypeError, ValueError:
        raise NrsimError(f"the packets of UE {ue} must be given as numbers, not {packets!r:.80}.") from None
    if time_s.ndim != 1 or bits.shape not in ((), time_s.shape):
        raise NrsimError(
            f"UE {ue} has times of the shape {time_s.shape} and sizes of the shape {bits.shape}. Give a list of times, "
            "and one size for all or one for each."
        )
    if not (time_s >= 0).all():
        raise NrsimError(f"UE {ue} has a packet at {time_s.min():g} s. Times must be 0 or more.")
    if not (bits >= 1).all():
        raise NrsimError(f"UE {ue} has a packet of {bits.min():g} bits. Sizes must be 1 or more.")
    if mean_mbps < 0 or mean_mbps == np.inf:
        raise NrsimError(f"UE {ue} has a mean_mbps of {mean_mbps:g}. It must be 0 or more, and finite.")
    if len(time_s) == 1 and time_s[0] == 0 and np.isinf(bits).all():
        return UePackets(np.zeros(0), np.zeros(0, np.int64), True, np.nan)
    order = np.argsort(time_s, kind="stable")[: np.count_nonzero(time_s < duration_s)]
    end_bits = np.broadcast_to(bits, time_s.shape)[order].cumsum()
    if (end_bits > _MOST_BITS).any():
        raise NrsimError(
            f"UE {ue} is offered {end_bits[-1]:g} bits, which is too many. For a full buffer, return what "
            "nrsim.FullBuffer does."
        )
    return UePackets(time_s[order] * (slots_per_s * (1 - _ROUNDING)), end_bits.astype(np.int64), False, mean_mbps)
