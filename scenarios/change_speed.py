"""A scenario script: the UEs speed up from 3 to 90 km/h, and a temporal model finds it harder to look ahead.

python scenarios/change_speed.py
"""

import nrsim


def change_speed(sim):
    yield sim.wait(seconds=1.92)
    sim.set_speed(90)


if __name__ == "__main__":
    changes = {"network.sites": 1, "ue.speed_kmph": 3, "duration_s": 3.84, "monitoring.enabled": True}
    beams = nrsim.run(nrsim.Scenario.load("paper-tbp").override(changes), "temporal_16_32", script=change_speed).beams
    print(beams.groupby((beams.time_s >= 1.92).rename("fast")).gap_db.mean())
