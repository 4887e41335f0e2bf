"""A procedure of your own: a UE asks for a sweep when its beam fades, so that periodic sweeps can be rare."""

from dataclasses import dataclass
from math import isnan

import nrsim


@dataclass
class SweepRequest(nrsim.Message):
    bits = 1


@dataclass
class SweepOnFade:
    fade_db: float = 6
    period_s: float = 0.02

    def at_ue(self, ue):
        beam = None
        while True:
            yield ue.wait(self.period_s)
            rsrp_dbm = yield ue.measure_serving_beam()
            if isnan(rsrp_dbm):
                continue
            if ue.serving_beam != beam:
                beam = ue.serving_beam
                peak_dbm = rsrp_dbm
            peak_dbm = max(peak_dbm, rsrp_dbm)
            if rsrp_dbm < peak_dbm - self.fade_db:
                ue.send(SweepRequest())
                peak_dbm = rsrp_dbm

    def at_gnb(self, gnb):
        while True:
            request = yield gnb.receive(SweepRequest)
            gnb.start(self.sweep(gnb, request.ue))  # beside this loop, so that no other UE has to wait

    def sweep(self, gnb, ue):
        rsrp_dbm = yield gnb.sweep(ue)
        if rsrp_dbm is not None:
            gnb.indicate(ue, rsrp_dbm.argmax())


if __name__ == "__main__":
    changes = {"network.sites": 1, "network.ues_per_sector": 4, "ue.speed_kmph": 30, "duration_s": 4}
    often = nrsim.Scenario.load("default").override(changes)
    rarely = often.override({"measurement.period_ms": 2000, "measurement.filter_samples": 1})
    results = {
        "rare": nrsim.run(rarely, "exhaustive"),
        "rare, and on a fade": nrsim.run(rarely, "exhaustive", procedures=[SweepOnFade]),
        "frequent": nrsim.run(often, "exhaustive"),
    }
    print("Sweeps               Served gap, dB  RS/cell/s  Mbit/s")
    for name, result in results.items():
        summary = result.summary
        mean_mbps = summary["throughput_mbps"]["mean"]
        print(f"{name:20} {summary['served_gap_db']:14.2f} {summary['rs_per_cell_s']:10.0f} {mean_mbps:7.1f}")
