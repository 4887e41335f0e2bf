"""Confidence intervals, by resampling whole drops. Results with as many drops get the same draws, so ratios are paired.

An array of draws holds a figure for the drops as they are, and then for each resample.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

RESAMPLES = 1000
FEWEST_DROPS = 5


class Estimate(NamedTuple):
    """A figure and its 95% interval. What is not known is NaN."""

    value: float
    low: float
    high: float

    def __format__(self, form: str) -> str:
        if np.isnan(self.value):
            return "-"
        value = format(self.value, form)
        is_exact = np.isnan(self.low) or self.high - self.low < 1e-9
        return value if is_exact else f"{value} ({self.low:{form}} to {self.high:{form}})"


UNKNOWN = Estimate(np.nan, np.nan, np.nan)


@lru_cache(maxsize=4)
def drop_weights(drops: int) -> np.ndarray:
    """[draw, drop]: how often each drop is taken."""
    if drops < FEWEST_DROPS:  # they give no interval
        return np.ones((1, drops), int)
    resamples = np.random.default_rng(drops).multinomial(drops, np.full(drops, 1 / drops), RESAMPLES)
    return np.vstack([np.ones(drops, int), resamples])


def pooled_draws(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Of a mean, from its sums and counts [drop]."""
    with np.errstate(invalid="ignore"):
        return drop_weights(len(sums)) @ np.asarray(sums, float) / (drop_weights(len(sums)) @ np.asarray(counts, float))


def estimate(draws: np.ndarray, drops: int) -> Estimate:
    """Plain percentiles of the resamples are too close together for few drops, so they are widened to Student's t."""
    value = float(draws[0]) if np.isfinite(draws[0]) else np.nan
    if drops < FEWEST_DROPS or not np.isfinite(draws).all():
        return Estimate(value, np.nan, np.nan)
    tail = ndtr(np.sqrt(drops / (drops - 1)) * stdtrit(drops - 1, 0.025))
    return Estimate(value, *np.quantile(draws[1:], [tail, 1 - tail]).tolist())
