"""A scenario script: every gNB gets a wider array mid-run, and monitoring takes the model off where it now fails.

python scenarios/swap_array.py
"""

import nrsim


def swap_array(sim):
    yield sim.wait(seconds=1)
    for gnb in sim.gnbs:
        gnb.reconfigure(columns=32)


if __name__ == "__main__":
    scenario = nrsim.Scenario.load("paper-sbp").override({"network.sites": 1, "monitoring.enabled": True})
    beams = nrsim.run(scenario, "sbp2_16_64", script=swap_array).beams
    beams["within_1db"], beams["in_fallback"] = beams.gap_db < 1, beams.scheme == "exhaustive"
    print(beams.groupby((beams.time_s >= 1).rename("swapped"))[["within_1db", "in_fallback"]].mean())
