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
        beams = self._in_best_ssb(seen)
        if self._sweeps_serving_beam:
            beams |= np.arange(len(self._parent)) == seen.serving_beam[:, None]
        return Choice(second_round=beams)

    def _in_best_ssb(self, seen: Observation) -> np.ndarray:
        """A mask [ue, Set A]."""
        return self._parent == seen.rsrp_dbm[:, -1].argmax(axis=1)[:, None]


class Neighbours(Hierarchical):
    """Sweep the beam in use and the four next to it in the codebook's rows and columns.

    That alone would never find another path. So where the best SSB beam holds none of them, its beams are added.
    """

    name = "neighbours"

    def measure(self, occasion: Occasion) -> Sweep:
        gnb = occasion.scenario.gnb
        self._row, self._column = np.divmod(np.arange(gnb.set_a), gnb.beam_azimuths)
        return super().measure(occasion)

    def choose(self, seen: Observation) -> Choice:
        serving = seen.serving_beam[:, None]
        steps = np.abs(self._row - self._row[serving]) + np.abs(self._column - self._column[serving])
        is_near = (steps <= 1) & (serving >= 0)
        in_best_ssb = self._in_best_ssb(seen)
        is_elsewhere = ~(is_near & in_best_ssb).any(axis=1, keepdims=True)
        return Choice(second_round=is_near | (in_best_ssb & is_elsewhere))
