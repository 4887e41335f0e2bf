"""The quality of each cell that a UE measures: its best SSB beam, through the L3 filter (TS 38.331 5.5.3).

It sends no message. `handover` and `ltm` report what it finds.
"""

from collections.abc import Sequence
from functools import partial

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

    `filtered` signals some UEs and their RSRP [ue, cell]. That is NaN for another cell that a UE does not detect.
    """

    def __init__(self, scenario: Scenario, clock: Clock, rx_beams: RxBeams, probe: LinkProbe) -> None:
        self._scenario = scenario
        self._rx_beams = rx_beams
        self._probe = probe
        self._slots_apart = scenario.neighbour_slots
        self._detection_db = scenario.measurement.detection_db if scenario.measurement.thermal_noise else 0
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

        measured_dbm, _ = self._rx_beams.best_of_cells(indices)
        before_dbm = self._filtered_dbm[indices]
        # Another cell that is not detected starts afresh. The UE's own then lies below what it could have detected.
        input_dbm = np.where(measured_dbm > -np.inf, measured_dbm, np.nan)
        limit_dbm = np.fmax.reduce(input_dbm, axis=1, initial=scenario.ue_noise_dbm) + self._detection_db
        input_dbm[own] = np.where(np.isnan(input_dbm[own]), np.fmin(before_dbm[own], limit_dbm), input_dbm[own])
        filtered_dbm = np.where(np.isnan(before_dbm), input_dbm, before_dbm + weight * (input_dbm - before_dbm))
        self._filtered_dbm[indices] = filtered_dbm

        needed_dbm = filtered_dbm[own] + [each.hysteresis_db for each in settings]
        self._probe.cells_compared(indices, (filtered_dbm > needed_dbm[:, None]).any(axis=1))
        self.filtered.emit((ues, filtered_dbm))
