"""Blockers that a script or an event places."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np


class PlacedBlocker(NamedTuple):
    """A blocker of full height around one UE, fixed in azimuth."""

    ue: int
    azimuth_deg: float
    width_deg: float
    loss_db: float


def apart_deg(angle_deg: np.ndarray, centre_deg: np.ndarray | float) -> np.ndarray:
    return (angle_deg - centre_deg + 180) % 360 - 180


def blocker_loss_db(placed_blockers: Iterable[PlacedBlocker], ues: np.ndarray, aoa_deg: np.ndarray) -> np.ndarray:
    """For arrivals [link, n] at these UEs [link]."""
    loss_db = np.zeros(aoa_deg.shape)
    for blocker in placed_blockers:
        rows = ues == blocker.ue
        loss_db[rows] += blocker.loss_db * (
            np.abs(apart_deg(aoa_deg[rows], blocker.azimuth_deg)) <= blocker.width_deg / 2
        )
    return loss_db
