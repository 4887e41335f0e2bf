"""The quality of each cell that a UE measures: its best SSB beam, through the L3 filter (TS 38.331 5.5.3).

It sends no message. `handover` and `ltm` report what it finds.
"""

from collections.abc import Sequence
from functools import partial
from math import ceil

import numpy as np

from nrsim.ran.clock import Clock, Gathering, Phase, Signal
from nrsim.ran.probe import LinkProbe
from nrsim.ran.receiver.rx_beams import RxBeams
from nrsim.ran.receiver.ssb import Tracked
from nrsim.ran.ue import Ue
from nrsim.scenario.scenario import Scenario


def l3_weight(filter_coefficient: np.ndarray, periods_apart: float) -> np.ndarray:
    """Of each new input, where they come so many measurement periods apart (5.5.3.2)."""
    return 1 - (1 - 2 ** (-filter_coefficient / 4)) ** periods_apart


class CellMeasurement:
    """The filters of all the UEs, side by side. No row affects another.

    `filtered` signals some UEs and their RSRP [ue, cell]. That is NaN for another cell, unless the UE has detected
    it for a whole measurement period (TS 38.133 9.2.5.1).
    """

    def __init__(self, scenario: Scenario, clock: Clock, rx_beams: RxBeams, probe: LinkProbe) -> None:
        self._scenario = scenario
        self._rx_beams = rx_beams
        self._probe = probe
        self._slots_apart = scenario.neighbour_slots
        self._inputs_of_a_result = ceil(scenario.cell_search_slots / self._slots_apart)
        # How many inputs in a row have detected each cell. A cell that is detected at the start counts as known.
        self._inputs = np.full((scenario.ues, scenario.cells), self._inputs_of_a_result)
        self._filtered_dbm = np.full((scenario.ues, scenario.cells), np.nan)
        self._due = Gathering[Ue](clock.env, self._filter, Phase.COMPUTE)
        self.filtered = Signal[tuple[Sequence[Ue], np.ndarray]](clock.env)

    def at_ue(self, ue: Ue) -> None:
        ue.heard_ssb.listen(partial(self._note_burst, ue))

    def _note_burst(self, ue: Ue, tracked: Tracked) -> None:
        if not tracked.slot % self._slots_apart:
            self._due.add(ue)

    def _filter(self, ues: list[Ue]) -> None:
        scenario = self._scenario
        indices = np.array([ue.index for ue in ues])
        own = np.arange(len(ues)), np.array([ue.cell for ue in ues])
        settings = [(ue.thresholds or scenario).handover for ue in ues]
        coefficients = np.array([each.filter_coefficient for each in settings])
        weight = l3_weight(coefficients, self._slots_apart / scenario.cell_search_slots)[:, None]

        measured_dbm, _ = self._rx_beams.cell_levels(indices)
        is_detected = ~np.isnan(measured_dbm)
        inputs = np.where(is_detected, self._inputs[indices] + 1, 0)
        self._inputs[indices] = inputs
        # The filter starts from a cell's first result, which is the mean over a measurement period.
        weight = np.where(inputs > self._inputs_of_a_result, weight, np.maximum(weight, 1 / inputs.clip(1)))
        before_dbm = self._filtered_dbm[indices]
        filtered_dbm = np.where(np.isnan(before_dbm), measured_dbm, before_dbm + weight * (measured_dbm - before_dbm))
        self._filtered_dbm[indices] = filtered_dbm

        has_result = inputs >= self._inputs_of_a_result
        has_result[own] = True
        self._probe.cells_compared(indices, (measured_dbm > measured_dbm[own][:, None]).any(axis=1))
        self.filtered.emit((ues, np.where(has_result, filtered_dbm, np.nan)))
