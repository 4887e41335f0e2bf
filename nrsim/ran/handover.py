"""When a UE asks for another cell: event A3 of TS 38.331 5.5.4.4."""

import numpy as np

from nrsim.scenario.scenario import Scenario

_L3_WEIGHT = 0.5  # filterCoefficient 4, TS 38.331 5.5.3.2


class NeighbourWatch:
    def __init__(self, scenario: Scenario) -> None:
        self._hysteresis_db = scenario.handover.hysteresis_db
        self._trigger_slots = scenario.carrier.slots(scenario.handover.time_to_trigger_ms / 1000)
        self._filtered_dbm = np.full(scenario.cells, np.nan)
        self._leading: tuple[int, int, int] | None = None  # serving cell, better cell, since when

    def update(self, slot: int, cell: int, rsrp_dbm: np.ndarray) -> int | None:
        """Take a measurement [cell], NaN where there is none. Returns the cell to report, if any."""
        smoothed = self._filtered_dbm + _L3_WEIGHT * (rsrp_dbm - self._filtered_dbm)
        self._filtered_dbm = np.where(np.isnan(smoothed), rsrp_dbm, smoothed)
        best = int(np.fmax(self._filtered_dbm, -np.inf).argmax())
        if not self._filtered_dbm[best] > self._filtered_dbm[cell] + self._hysteresis_db:
            self._leading = None
            return None
        if self._leading is None or self._leading[:2] != (cell, best):
            self._leading = cell, best, slot
        return best if slot - self._leading[2] >= self._trigger_slots else None
