"""What a scheduler in plain Python adds to a run, as a ratio of CPU times.

python benchmarks/scheduler_speed.py
"""

import time

from nrsim.scenarios.own_scheduler import RoundRobin

import nrsim


class FairInLoops:
    """Proportional fair without NumPy."""

    def __init__(self, scenario):
        self.mean_bits = [1.0] * scenario.ues

    def schedule(self, slot):
        chosen = [-1] * len(slot.symbols)
        priority = [0.0] * len(slot.symbols)
        ues = zip(slot.cell.tolist(), slot.is_ready.tolist(), slot.rate_bits.tolist(), strict=True)
        for ue, (cell, is_ready, rate_bits) in enumerate(ues):
            self.mean_bits[ue] = max(self.mean_bits[ue] * 0.999, 1e-9)
            if is_ready and rate_bits / self.mean_bits[ue] > priority[cell]:
                chosen[cell] = ue
                priority[cell] = rate_bits / self.mean_bits[ue]
        for ue, symbols in zip(chosen, slot.symbols.tolist(), strict=True):
            if ue >= 0:
                self.mean_bits[ue] += 0.001 * float(slot.rate_bits[ue]) * symbols / 14
        return chosen


def cpu_s(scenario, scheduler):
    start = time.process_time()
    nrsim.run(scenario, "exhaustive", scheduler=scheduler)
    return time.process_time() - start


if __name__ == "__main__":
    print("| Scenario | Sites | Traffic | Round robin | Proportional fair in loops |\n|---|---|---|---|---|")
    for preset, sites in (("default", 7), ("default", 1), ("paper-sbp", 7)):
        for model in ("full_buffer", "ftp3"):
            changes = {"network.sites": sites, "traffic.model": model, "warmup_s": 0.2, "duration_s": 0.8}
            scenario = nrsim.Scenario.load(preset).override(changes)
            turns = [[cpu_s(scenario, each) for each in (None, RoundRobin, FairInLoops)] for _ in range(3)]
            built_in_s, round_robin_s, loops_s = map(min, zip(*turns, strict=True))
            ratios = f"{round_robin_s / built_in_s:.2f} | {loops_s / built_in_s:.2f}"
            print(f"| `{preset}` | {sites} | `{model}` | {ratios} |", flush=True)
