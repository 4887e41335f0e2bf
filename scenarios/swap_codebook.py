"""A scenario script: every gNB points its beams elsewhere, and UEs refuse a model that does not know them.

python scenarios/swap_codebook.py
"""

import nrsim


def swap_codebook(sim):
    yield sim.wait(seconds=1)
    for gnb in sim.gnbs:
        gnb.reconfigure(beam_zeniths_deg=[80, 90, 100, 110])


if __name__ == "__main__":
    changes = {"network.sites": 1, "monitoring.enabled": True, "inference.side": "ue"}
    result = nrsim.run(nrsim.Scenario.load("paper-sbp").override(changes), "spatial_16_64", script=swap_codebook)
    modes = result.modes.groupby(["ue", "scheme"]).agg({"start_s": "min", "end_s": "max"})  # over all its cells
    print(modes.round(2).groupby(["scheme", "start_s", "end_s"]).size().rename("ues"))
