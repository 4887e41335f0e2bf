"""A KPI of your own: the energy that each UE spends on measuring beams and on reporting them.

python scenarios/own_kpi.py
nrsim compare --predictor exhaustive --predictor spatial_16_64 --extend scenarios/own_kpi.py:UeEnergy
"""

import nrsim


class UeEnergy:
    """The receiver is on for one symbol for each CSI-RS and four for each SSB. A report takes two symbols to send.

    The powers are assumed. Put in those of your modem.
    """

    def __init__(self, receive_mw=350.0, transmit_mw=700.0):
        self.receive_mw = receive_mw
        self.transmit_mw = transmit_mw

    def per_ue(self, drop):
        symbol_s = 1 / (14 * drop.scenario.carrier.slots_per_s)
        ues = drop.ues.set_index("ue")
        measuring_mj = (ues.csi_rs_measured + 4 * ues.ssb_measured) * symbol_s * self.receive_mw

        # A lost report costs as much as any other, and a UE that sent none has spent nothing.
        uplink = drop.messages[drop.messages.direction == "ul"]
        reports = uplink.groupby("ue").size().reindex(ues.index, fill_value=0)
        reporting_mj = reports * 2 * symbol_s * self.transmit_mw

        return {"energy_mj": measuring_mj + reporting_mj, "reporting_mj": reporting_mj}


if __name__ == "__main__":
    scenario = nrsim.Scenario.load("default").override({"network.sites": 1, "duration_s": 0.5})
    results = nrsim.compare(scenario, ["exhaustive", "spatial_16_64"], kpis=[UeEnergy()], drops=5)
    for result in results:
        energy_mj = result.summary["energy_mj"]
        ratio = result.summary["ratios"]["energy_mj.mean"]["value"]
        print(f"{result.label:14} mean {energy_mj['mean']:.2f} mJ, 95th {energy_mj['p95']:.2f} mJ, ratio {ratio:.2f}")
