"""Percentiles and the geometric mean of the UEs' values [drop, ue], in which NaN is no value.

Each gives an array [draw], with each drop taken `weights` [draw, drop] times. See `nrsim.results.intervals`.
"""

from functools import lru_cache

import numpy as np
from scipy.special import ndtr, ndtri

_FULL_SMOOTHING_UP_TO = 2000  # values. With more, the kernel narrows, so that the estimate tends to the percentile
_SMOOTHING = 0.1  # of the kernel's width: at the 5th percentile, one sigma reaches from the 3rd to the 8th
_WIDEST_RATIO = 1.6  # between the values at those two ends


def percentile(values: np.ndarray, weights: np.ndarray, percent: float) -> np.ndarray:
    """As NumPy's nanpercentile."""
    rising, drop = _rising(values)
    found = np.full(len(weights), np.nan)
    for draw, times in enumerate(weights if len(rising) else ()):
        if (ranks := times[drop].cumsum())[-1]:
            below, share = divmod((ranks[-1] - 1) * percent / 100, 1)
            low, high = rising[ranks.searchsorted([below, min(below + 1, ranks[-1] - 1)], "right")]
            found[draw] = low + share * (high - low)
    return found


def smooth_percentile(rates: np.ndarray, weights: np.ndarray, percent: float) -> np.ndarray:
    """A weighted mean of the rates that rank near the percentile, which varies far less than any one of them does.

    The weights are a Gaussian kernel on the ranks' normal scores. docs/studies.md gives its bias.
    """
    rising, drop = _rising(rates)
    found = np.full(len(weights), np.nan)
    if not len(rising):
        return found
    score = ndtri(percent / 100)
    width = _kernel_width(rising, percent / 100)
    if not width:
        return percentile(rates, weights, percent)

    @lru_cache(maxsize=1)
    def weight_up_to_rank(count: int) -> np.ndarray:
        return ndtr((ndtri(np.arange(count + 1) / count) - score) / width)

    counts = weights @ np.bincount(drop, minlength=len(rates))
    for draw in np.argsort(counts)[np.count_nonzero(counts == 0) :]:
        ranks = weights[draw, drop].cumsum()
        found[draw] = np.diff(weight_up_to_rank(counts[draw])[ranks], prepend=0) @ rising
    return found


def geometric_mean(rates: np.ndarray, weights: np.ndarray, floor: float) -> np.ndarray:
    """A rate counts as at least `floor`, or one UE that got nothing would make the whole of it 0."""
    counts = weights @ np.count_nonzero(~np.isnan(rates), axis=1)
    with np.errstate(invalid="ignore"):
        means = np.exp(weights @ np.nansum(np.log(np.maximum(rates, floor)), axis=1) / counts)
    return means * (rates > 0).any()


def _rising(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values in order, and the drop that each is from."""
    order = np.argsort(values, axis=None)[: np.count_nonzero(~np.isnan(values))]
    return values.ravel()[order], order // values.shape[1]


def _kernel_width(rising: np.ndarray, share: float) -> float:
    """In normal scores. It is narrower where the rates rise steeply, as next to UEs in outage, and may be 0."""
    score = ndtri(share)
    # The ranks of a percentile scatter by this, over the root of their number.
    scatter = np.sqrt(share * (1 - share) * 2 * np.pi) * np.exp(score**2 / 2)
    width = _SMOOTHING * scatter * min(1, _FULL_SMOOTHING_UP_TO / len(rising)) ** (1 / 3)
    low, high = np.quantile(rising, ndtr([score - width, score + width]))
    if low <= 0:
        return 0
    return width * min(1, np.log(_WIDEST_RATIO) / np.log(max(high / low, _WIDEST_RATIO)))
