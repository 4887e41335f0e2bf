"""A user's scheduler."""

import numpy as np
import pytest

import nrsim


class PlainProportionalFair:
    def __init__(self, scenario):
        self.forgetting = 1000 / (scenario.link.fairness_window_ms * scenario.carrier.slots_per_s)
        self.mean_bits = [0.0] * scenario.ues

    def schedule(self, slot):
        chosen = [-1] * len(slot.symbols)
        priority = [0.0] * len(slot.symbols)
        rate_bits = slot.rate_bits.tolist()
        for ue, (cell, is_ready) in enumerate(zip(slot.cell.tolist(), slot.is_ready.tolist(), strict=True)):
            self.mean_bits[ue] = max(self.mean_bits[ue] * (1 - self.forgetting), 1e-9)
            if is_ready and rate_bits[ue] > priority[cell] * self.mean_bits[ue]:
                chosen[cell] = ue
                priority[cell] = rate_bits[ue] / self.mean_bits[ue]
        for ue, symbols in zip(chosen, slot.symbols.tolist(), strict=True):
            if ue >= 0:
                self.mean_bits[ue] += self.forgetting * rate_bits[ue] * symbols / 14
        return chosen


class Rule:
    def __init__(self, rule):
        self.schedule = rule


@pytest.mark.parametrize("model", ["full_buffer", "ftp3"])
def test_a_plain_copy_of_proportional_fair_gives_the_same_tables(small, model):
    moving = {"ue.speed_kmph": 300, "handover.enabled": True, "handover.time_to_trigger_ms": 0, "duration_s": 0.4}
    moving |= {"handover.filter_coefficient": 0, "handover.hysteresis_db": 0}
    scenario = small.override(moving | {"traffic.model": model, "traffic.files_per_s": 10})
    schedulers = [None, PlainProportionalFair, nrsim.ProportionalFair]
    built_in, *others = nrsim.compare(scenario, ["exhaustive"], vary={"scheduler": schedulers})
    assert built_in.summary["handovers"]
    assert built_in.ues.blocks.sum() > 1000
    assert all(each.ues.equals(built_in.ues) for each in others)


def test_empty_slots_carry_nothing_and_disturb_nobody(small):
    def first_cell_alone(slot):
        return slot.best(np.where(slot.cell == 0, -slot.last_served, -np.inf))

    together, alone = (
        nrsim.run(small, "exhaustive", scheduler=Rule(rule)).ues.groupby("cell").sum()
        for rule in (lambda slot: slot.best(-slot.last_served), first_cell_alone)
    )
    assert alone.blocks.tolist() == [together.blocks[0], 0, 0]
    assert alone.throughput_mbps[0] > together.throughput_mbps[0]


def test_it_is_asked_once_for_each_slot_and_shown_the_queues(small):
    class OneFile:
        def arrivals(self, ue, duration_s, rng):
            return nrsim.Packets([0.1], 1e6)

    seen = []

    def late(slot):
        seen.append([slot.time_s, slot.symbols.max(), slot.queued_bits[0], slot.waited_s[0], slot.delivered_bits[0]])
        return slot.best(np.where(slot.waited_s >= 0.05, slot.rate_bits, np.nan))

    scenario = small.override({"link.tdd_pattern": "DDDSU"})
    ues = nrsim.run(scenario, "exhaustive", scheduler=Rule(late), traffic=OneFile).ues
    time_s, symbols, queued_bits, waited_s, delivered_bits = np.array(seen).T
    assert time_s == pytest.approx(np.arange(1920) / 8000)
    assert symbols.reshape(-1, 5).max(axis=0).tolist() == [14, 14, 14, 10, 0]
    assert (queued_bits + delivered_bits).tolist() == [0] * 800 + [1e6] * 1120
    assert waited_s == pytest.approx(np.where(queued_bits > 0, time_s - 0.1, 0))
    assert delivered_bits[-1] == 1e6
    assert ues.latency_ms.min() > 50


def test_its_generator_follows_the_seed_and_the_drop(small):
    def first_draw(seed, drop):
        draws = []
        watcher = Rule(lambda slot: draws.append(slot.rng.random()) or [-1] * 3)
        nrsim.Simulation(small, "exhaustive", seed=seed, drop=drop, scheduler=watcher).step(0.03)
        return draws[0]

    assert first_draw(0, 0) == first_draw(0, 0) != first_draw(0, 1) != first_draw(1, 1)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda slot: None, "a whole number for each of the 3 cells"),
        (lambda slot: -1, "a whole number for each of the 3 cells"),
        (lambda slot: [0.0, 1.0, 2.0], "a whole number for each of the 3 cells"),
        (lambda slot: [12, -1, -1], "cell 0 to UE 12, which does not exist"),
        (lambda slot: [-2, -1, -1], "cell 0 to UE -2, which does not exist"),
        (lambda slot: np.roll(slot.best(slot.rate_bits), 1), "which is in cell"),
        (lambda slot: [np.argmax(slot.cell == 0), -1, -1], "which has no beam"),
        (lambda slot: slot.best([1, 2]), "a priority for each of 12 UEs"),
        (lambda slot: slot.rate_bits.fill(1e9), r"read-only \(test_own_scheduler.py"),
    ],
)
def test_a_broken_contract_is_named(small, rule, message):
    with pytest.raises(nrsim.PluginError, match=f"Rule.*{message}"):
        nrsim.run(small, "exhaustive", scheduler=Rule(rule))


def test_a_starved_ue_is_noted(small):
    class Unfair:
        def schedule(self, slot):
            return slot.best(np.where(np.arange(len(slot.cell)) == 0, np.nan, -slot.last_served))

    note = "1 of 12 UEs received nothing, although they had data and a beam"
    assert any(note in each for each in nrsim.run(small, scheduler=Unfair).summary["notes"])
    assert not any("received nothing" in each for each in nrsim.run(small).summary["notes"])
