"""When a UE asks for another cell: event A3 of TS 38.331 5.5.4.4."""

import numpy as np

from nrsim.scenario.scenario import Scenario

_L3_WEIGHT = 0.5  # filterCoefficient 4, TS 38.331 5.5.3.2


class NeighbourWatch:
    """Every UE's, side by side. No row affects another."""

    def __init__(self, scenario: Scenario) -> None:
        self._hysteresis_db, shape = scenario.handover.hysteresis_db, (scenario.ues, scenario.cells)
        self._trigger_slots = scenario.carrier.slots(scenario.handover.time_to_trigger_ms / 1000)
        self._filtered_dbm, self._better_since = np.full(shape, np.nan), np.full(shape, np.inf)

    def update(self, slot: int, ues: np.ndarray, cells: np.ndarray, rsrp_dbm: np.ndarray) -> list[int | None]:
        """Take measurements [ue, cell], NaN where there is none. Returns each UE's cell to report, if any."""
        smoothed = self._filtered_dbm[ues] + _L3_WEIGHT * (rsrp_dbm - self._filtered_dbm[ues])
        self._filtered_dbm[ues] = filtered_dbm = np.where(np.isnan(smoothed), rsrp_dbm, smoothed)
        # A UE that hears nothing of its own cell takes any other.
        better = filtered_dbm > np.fmax(filtered_dbm[np.arange(len(ues)), cells, None], -np.inf) + self._hysteresis_db
        self._better_since[ues] = since = np.where(better, np.minimum(self._better_since[ues], slot), np.inf)
        triggered = since <= slot - self._trigger_slots
        targets = np.where(triggered.any(axis=1), np.where(triggered, filtered_dbm, -np.inf).argmax(axis=1), -1)
        return [None if cell < 0 else cell for cell in targets.tolist()]
