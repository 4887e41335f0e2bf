"""Beam management without prediction. A UE reports as many beams as `signalling.legacy_report_beams` allows."""

import numpy as np

from nrsim.antenna.codebook import parent_ssb
from nrsim.predictors.contract import Observation
from nrsim.schemes.contract import Choice, Occasion, Sweep


class Exhaustive:
    """Measure all of Set A and serve the strongest beam: baseline 1 of TR 38.843 6.3.1."""

    name = "exhaustive"
    has_model = False
    uses_switching = True

    def measure(self, occasion: Occasion) -> Sweep:
        scenario = occasion.scenario
        return Sweep(range(scenario.gnb.set_a), strongest=scenario.signalling.legacy_report_beams)

    def choose(self, seen: Observation) -> Choice:
        rsrp_dbm = np.where(seen.reported, seen.rsrp_dbm, -np.inf)
        return Choice(scores=rsrp_dbm[:, -1], rsrp_dbm=rsrp_dbm)


class Hierarchical:
    """Find the best wide beam on SSB (P1), then sweep the narrow beams within it (P2).

    Where the gNB has a memory or a margin, the beam in use is swept with them, so that they can be held against it.
    """

    name = "hierarchical"
    has_model = False
    uses_switching = True

    def measure(self, occasion: Occasion) -> Sweep:
        scenario = occasion.scenario
        self._parent = parent_ssb(scenario.gnb)
        self._sweeps_serving_beam = scenario.switching.is_on(scenario.measurement.period_ms)
        return Sweep(range(scenario.gnb.ssb_beams), "ssb", strongest=scenario.signalling.legacy_report_beams)

    def choose(self, seen: Observation) -> Choice:
        beams = self._parent == seen.rsrp_dbm[:, -1].argmax(axis=1)[:, None]
        if self._sweeps_serving_beam:
            beams |= np.arange(len(self._parent)) == seen.serving_beam[:, None]
        return Choice(second_round=beams)
