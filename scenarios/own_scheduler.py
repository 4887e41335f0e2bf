"""A scheduler of your own: round robin, beside proportional fair and the greediest rule there is.

Round robin gives a cell's UEs equal time. Proportional fair does nearly that, but picks each UE's good moments.
Serving the best UE alone carries the most, and starves the others.

python scenarios/own_scheduler.py
nrsim run default --extend scenarios/own_scheduler.py:RoundRobin
"""

import nrsim


class RoundRobin:
    """Each cell serves the UE that has gone longest without a block."""

    def schedule(self, slot):
        return slot.best(-slot.last_served)


class MaxRate:
    """Each cell serves the UE with the best CSI."""

    def schedule(self, slot):
        return slot.best(slot.rate_bits)


if __name__ == "__main__":
    scenario = nrsim.Scenario().override({"network.sites": 1, "duration_s": 0.5})
    results = nrsim.compare(scenario, ["exhaustive"], vary={"scheduler": [None, RoundRobin, MaxRate]}, drops=2)
    print("Mbit/s of the median UE and the mean; the most blocks of a cell's UEs over the fewest, in the median cell:")
    for name, result in zip(("proportional fair", "round robin", "max rate"), results, strict=True):
        mbps = result.summary["throughput_mbps"]
        blocks = result.ues.groupby(["drop", "cell"]).blocks
        imbalance = (blocks.max() / blocks.min().clip(lower=1)).median()
        print(f"{name:18} {mbps['p50']:6.1f} {mbps['mean']:6.1f} {imbalance:8.2f}")
