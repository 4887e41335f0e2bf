"""A user's traffic, and the latency of packets."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nrsim
from nrsim.link.packet_figures import packet_figures
from nrsim.link.queues import admit, deliver, fill_queues
from nrsim.plugins.extensions import Extensions
from nrsim.simulation import memory
from nrsim.streams import Streams


class Given:
    def __init__(self, packets):
        self.packets = packets

    def arrivals(self, ue, duration_s, rng):
        return self.packets


class Steady:
    def __init__(self, mbps, per_s):
        self.mbps = mbps
        self.per_s = per_s

    def arrivals(self, ue, duration_s, rng):
        return nrsim.Packets(np.arange(0, duration_s, 1 / self.per_s), self.mbps * 1e6 / self.per_s)


def figures_at(scenario, packets, block_bits):
    """Of one UE that receives so many bits in each slot."""
    scenario = scenario.override({"network.ues": 1})
    queues = fill_queues(scenario, Streams(0, 0), "Given", Given(packets))
    delivered_bits = 0
    for slot, bits in enumerate(block_bits):
        admit(queues, 0, slot)
        delivered_bits += deliver(queues, 0, delivered_bits, bits, slot)
    return {name: values[0] for name, values in packet_figures(scenario, queues, np.array([delivered_bits])).items()}


@given(st.lists(st.tuples(st.integers(0, 59), st.integers(1, 40)), min_size=1, max_size=12))
def test_latency_is_that_of_a_queue_of_single_bits(small, packets):
    slots, bits = np.array(packets).T
    waiting = []
    done = {}
    for slot in range(160):
        waiting += [number for number in np.flatnonzero(slots == slot) for _ in range(bits[number])]
        done |= dict.fromkeys(waiting[:7], slot + 1)
        del waiting[:7]
    latency_ms = np.array([done[number] - slot for number, slot in enumerate(slots)]) / 8

    scenario = small.override({"warmup_s": 0, "duration_s": 0.02})
    figures = figures_at(scenario, nrsim.Packets(slots / 8000, bits), [7] * 160)
    assert (figures["latency_ms"], figures["tail_latency_ms"]) == pytest.approx((latency_ms.mean(), latency_ms.max()))
    assert (figures["packets"], figures["undelivered_share"]) == (len(packets), 0)
    assert figures["offered_mbps"] == pytest.approx(bits.sum() / 0.02 / 1e6)


def test_an_undelivered_packet_counts_with_the_time_that_it_still_needs(small):
    """The drop has 1920 slots, or 240 ms. The packet comes 10 ms before the end, and needs 50 ms."""
    late = nrsim.Packets([0.23], 400_000)
    cut_off = figures_at(small, late, [1000] * 1920)
    assert (cut_off["latency_ms"], cut_off["undelivered_share"]) == pytest.approx((50, 1))
    assert figures_at(small, late, [0] * 1920)["latency_ms"] == pytest.approx(10 + 240)


def test_packets_that_arrive_together_are_perceived_as_one_file(small):
    burst = figures_at(small, nrsim.Packets([0.1] * 101, [8] + [1000] * 100), [12_501] * 1920)
    assert burst["perceived_mbps"] == pytest.approx(12_501 * 8000 / 1e6)


@pytest.mark.parametrize(
    ("changes", "traffic"),
    [({}, nrsim.FullBuffer), ({"traffic.model": "ftp3", "traffic.files_per_s": 9}, nrsim.Ftp3(files_per_s=9))],
)
def test_the_scenarios_traffic_is_a_traffic_model_like_any_other(small, changes, traffic):
    own = nrsim.run(small, "exhaustive", traffic=traffic)
    assert own.ues.equals(nrsim.run(small.override(changes), "exhaustive").ues)


def test_full_buffers_beside_packets(small):
    class Mixed:
        def arrivals(self, ue, duration_s, rng):
            model = (nrsim.FullBuffer(), Steady(1, 100), Given(nrsim.Packets([], 1)))[ue % 3]
            return model.arrivals(ue, duration_s, rng)

    ues = nrsim.run(small, "exhaustive", traffic=Mixed).ues
    assert ues.packets.fillna(-1).tolist() == [-1, 20, 0] * 4
    assert ues.latency_ms.notna().tolist() == [False, True, False] * 4
    assert ues.throughput_mbps[1::3].median() == pytest.approx(1)
    assert ues.throughput_mbps[::3].median() > 10
    assert not ues.blocks[2::3].any()


def test_overload_is_judged_by_what_the_model_offers(small):
    """The light load has a packet in every slot, so its queues are never empty."""
    near = {"ue.positions_m": [[60, 0], [70, 20], [80, -20]], "channel.los": "always", "warmup_s": 0.1}
    loads = [Steady(10, 8000), Steady(900, 100)]
    light, heavy = nrsim.compare(small.override(near), ["exhaustive"], vary={"traffic": loads}, drops=5)
    assert light.ues.busy_share.min() == 1
    assert [each.summary["offered_mbps"] for each in (light, heavy)] == pytest.approx([10, 900])
    assert [each.summary["overloaded_share"] for each in (light, heavy)] == [0, 1]
    assert [any("overloaded" in note for note in each.summary["notes"]) for each in (light, heavy)] == [False, True]
    assert light.summary["undelivered_share"] < 0.01 < 0.5 < heavy.summary["undelivered_share"]
    low, high = heavy.summary["intervals"]["tail_latency_ms.p50"]
    assert 100 * light.summary["tail_latency_ms"]["p50"] < low <= heavy.ues.tail_latency_ms.median() <= high


def test_its_packets_count_in_the_memory_estimate(small):
    traffic = Steady(1, 100_000)
    counted = memory.drop_bytes(small, Extensions(small, {"traffic": traffic})) - memory.drop_bytes(small)
    tracemalloc.start()
    try:
        packet_figures(small, fill_queues(small, Streams(0, 0), "Steady", traffic), np.zeros(small.ues, int))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert counted == pytest.approx(peak, rel=0.3)


def test_too_many_packets_are_refused_before_the_run(small, monkeypatch):
    cap = memory.shared_cap()
    monkeypatch.setattr(memory, "_PACKET_BYTES", cap.usable_bytes / 1000)
    with pytest.raises(nrsim.NrsimError, match="Most of it is for the packets of Steady"):
        nrsim.run(small, traffic=Steady(1, 10_000))


@pytest.mark.parametrize(
    ("packets", "message"),
    [
        (([0.1], 8), "must return nrsim.Packets"),
        (nrsim.Packets(["soon"], 8), "as numbers"),
        (nrsim.Packets([0.1, 0.2], [8, 8, 8]), "one size for all or one for each"),
        (nrsim.Packets([-0.1], 8), "at -0.1 s"),
        (nrsim.Packets([np.nan], 8), "at nan s"),
        (nrsim.Packets([0.1], 0), "of 0 bits"),
        (nrsim.Packets([0.1], np.inf), "nrsim.FullBuffer"),
        (nrsim.Packets([0.1], 8, -1), "mean_mbps of -1"),
    ],
)
def test_a_broken_contract_is_named(small, packets, message):
    with pytest.raises(nrsim.PluginError, match=f"Given: .*{message}"):
        nrsim.run(small, traffic=Given(packets))


@pytest.mark.parametrize(("time_s", "note"), [(100, "no packet arrived"), (0.1, "the longest are lower bounds")])
def test_traffic_that_never_comes_or_never_ends_is_noted(small, time_s, note):
    class Huge:
        def arrivals(self, ue, duration_s, rng):
            return nrsim.Packets([time_s], bits=2e8)

    assert any(note in each for each in nrsim.run(small, traffic=Huge).summary["notes"])
