"""Losses beside path loss: walls and cars (TR 38.901 7.4.3), and oxygen (7.6.1)."""

import numpy as np

from nrsim.channel.terminals import Terminals
from nrsim.channel.tr38901.parameters import tables
from nrsim.scenario.scenario import Scenario

# Table 7.4.3-2: the wall's shares of each material, and the spread of the loss in dB.
_LOW_LOSS = {"glass": 0.3, "concrete": 0.7}, 4.4
_HIGH_LOSS = {"irr_glass": 0.7, "concrete": 0.3}, 6.5
_OBLIQUE_DB = 5
_INDOOR_DB_PER_M = 0.5
_CAR_MEAN_DB = 9
_CAR_STD_DB = 5
# Table 7.6.1-1, from 52 to 68 GHz.
_OXYGEN_DB_PER_KM = (0, 1, 2.2, 4, 6.6, 9.7, 12.6, 14.6, 15, 14.6, 14.3, 10.5, 6.8, 3.9, 1.9, 1, 0)


def penetration_loss_db(scenario: Scenario, ues: Terminals) -> np.ndarray:
    """[ue]."""
    materials = tables(scenario.channel.version)["materials"]

    def building_db(shares: dict[str, float], std_db: float) -> np.ndarray:
        loss_db = np.array([np.polyval(materials[name], scenario.carrier.frequency_ghz) for name in shares])
        wall_db = _OBLIQUE_DB - 10 * np.log10(np.dot(list(shares.values()), 10 ** (-loss_db / 10)))
        return wall_db + _INDOOR_DB_PER_M * ues.depth_m + std_db * ues.penetration_draw

    car_db = scenario.ue.in_car * (_CAR_MEAN_DB + _CAR_STD_DB * ues.penetration_draw)
    return np.where(ues.indoor, np.where(ues.high_loss, building_db(*_HIGH_LOSS), building_db(*_LOW_LOSS)), car_db)


def oxygen_db_per_m(scenario: Scenario) -> float:
    loss = np.interp(scenario.carrier.frequency_ghz, np.arange(52, 69), _OXYGEN_DB_PER_KM)
    return float(loss) / 1000 * scenario.channel.oxygen_absorption
