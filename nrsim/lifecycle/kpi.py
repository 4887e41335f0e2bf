"""Monitoring KPIs, from measurements alone (TR 38.843 7.1.3)."""

import numpy as np


def measured_gap_db(rsrp_dbm: np.ndarray, predicted_beam: np.ndarray) -> np.ndarray:
    """[ue]: how far the predicted beam lies below the strongest of `rsrp_dbm` [ue, beam], NaN if unmeasured."""
    return np.nanmax(rsrp_dbm, axis=1) - rsrp_dbm[np.arange(len(rsrp_dbm)), predicted_beam]
