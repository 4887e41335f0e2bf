"""Traffic of your own: the video frames of an XR headset, and their latency.

A UE is satisfied if 99% of its frames arrive within 10 ms. As the video's rate rises, the frames of a cell's UEs
queue behind each other, and fewer UEs are.

python scenarios/own_traffic.py
nrsim run default --extend "scenarios/own_traffic.py:XrVideo(mbps=45)"
"""

import numpy as np

import nrsim

BUDGET_MS = 10


class XrVideo:
    """Frames come at a steady rate, each up to 4 ms early or late, and up to half larger or smaller than the mean."""

    def __init__(self, mbps=30, frames_per_s=60):
        self.mbps = mbps
        self.frames_per_s = frames_per_s

    def arrivals(self, ue, duration_s, rng):
        period_s = 1 / self.frames_per_s
        due_s = np.arange(0.004 + rng.uniform(0, period_s), duration_s, period_s)
        jitter_s = rng.normal(0, 0.002, len(due_s)).clip(-0.004, 0.004)
        size = rng.normal(1, 0.105, len(due_s)).clip(0.5, 1.5)
        return nrsim.Packets(time_s=due_s + jitter_s, bits=size * self.mbps * 1e6 * period_s)


if __name__ == "__main__":
    scenario = nrsim.Scenario().override({"network.sites": 1, "network.ues_per_sector": 5, "duration_s": 1})
    print("The video's Mbit/s; the median UE's mean and 99% latency in ms; the share of UEs that are satisfied:")
    for mbps in (10, 30, 45):
        result = nrsim.run(scenario, "exhaustive", traffic=XrVideo(mbps), drops=2)
        mean_ms = result.summary["latency_ms"]["p50"]
        tail_ms = result.summary["tail_latency_ms"]["p50"]
        satisfied = (result.ues.tail_latency_ms <= BUDGET_MS).mean()
        print(f"{mbps} {mean_ms:6.1f} {tail_ms:6.1f} {satisfied:5.2f}")
