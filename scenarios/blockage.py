"""A scenario script: for half a second something blocks the strongest path of each UE, under Rel-19 signalling.

python scenarios/blockage.py
"""

import nrsim


def blockage(sim):
    yield sim.wait(seconds=0.6)
    for ue in sim.ues:
        sim.place_blocker(ue.index, seconds=0.5, loss_db=30)


if __name__ == "__main__":
    scenario = nrsim.Scenario.load("default").override({"network.sites": 1, "duration_s": 1.4})
    beams = nrsim.run(scenario, "spatial_16_64", script=blockage).beams
    blocked = beams.time_s.between(0.6, 1.1, inclusive="left").rename("blocked")
    print(beams.groupby(blocked)[["genie_rsrp_dbm", "served_gap_db"]].mean())
