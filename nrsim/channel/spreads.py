"""Delay and angle spreads of paths, unweighted by any antenna."""

import numpy as np

from nrsim.channel.paths import Paths


def angle_spread_deg(angle_deg: np.ndarray, share: np.ndarray) -> np.ndarray:
    """[link]: the circular spread of TR 25.996 Annex A, the least RMS over every place to cut the circle.

    `share` [link, path] sums to 1.
    """
    order = np.argsort(angle_deg % 360, axis=1)
    angle, share = (np.take_along_axis(values, order, axis=1) for values in (angle_deg.astype(float) % 360, share))
    # Cutting after a path adds a full turn to it and to all before it.
    moved = share.cumsum(axis=1)
    moment = (share * angle).cumsum(axis=1)
    mean = moment[:, -1:] + 360 * moved
    square = (share * angle**2).sum(axis=1, keepdims=True) + 720 * moment + 360**2 * moved
    return np.sqrt(np.maximum((square - mean**2).min(axis=1), 0))


def spreads(paths: Paths) -> dict[str, np.ndarray]:
    """Each spread, [link]. A ray counts with its co-polar power, which is its share of its cluster."""
    power = np.square(np.abs(paths.amplitude[..., 0, 0]).astype(float))
    share = power / power.sum(axis=1, keepdims=True)
    delay_ns = paths.delay_s * 1e9
    centred_ns = delay_ns - (share * delay_ns).sum(axis=1, keepdims=True)
    angles = {"asd_deg": paths.aod_deg, "zsd_deg": paths.zod_deg, "asa_deg": paths.aoa_deg, "zsa_deg": paths.zoa_deg}
    return {"delay_spread_ns": np.sqrt((share * centred_ns**2).sum(axis=1))} | {
        name: angle_spread_deg(angle_deg, share) for name, angle_deg in angles.items()
    }
