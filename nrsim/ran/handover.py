"""When a UE asks for another cell: event A3 of TS 38.331 5.5.4.4."""

import numpy as np

from nrsim.scenario.scenario import Scenario

_L3_WEIGHT = 0.5  # filterCoefficient 4, TS 38.331 5.5.3.2


class NeighbourWatch:
    def __init__(self, scenario: Scenario) -> None:
        self._hysteresis_db = scenario.handover.hysteresis_db
        self._trigger_slots = scenario.carrier.slots(scenario.handover.time_to_trigger_ms / 1000)
        self._filtered_dbm = np.full(scenario.cells, np.nan)
        self._better_since = np.full(scenario.cells, np.inf)

    def update(self, slot: int, cell: int, rsrp_dbm: np.ndarray) -> int | None:
        """Take a measurement [cell], NaN where there is none. Returns the cell to report, if any."""
        smoothed = self._filtered_dbm + _L3_WEIGHT * (rsrp_dbm - self._filtered_dbm)
        self._filtered_dbm = np.where(np.isnan(smoothed), rsrp_dbm, smoothed)
        better = self._filtered_dbm > np.fmax(self._filtered_dbm[cell], -np.inf) + self._hysteresis_db
        self._better_since = np.where(better, np.minimum(self._better_since, slot), np.inf)
        triggered = self._better_since <= slot - self._trigger_slots
        return int(np.where(triggered, self._filtered_dbm, -np.inf).argmax()) if triggered.any() else None
