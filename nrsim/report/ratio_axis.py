"""What the plots of ratios to a baseline share."""

import numpy as np
import pandas as pd

from nrsim.report.style import look_of

_LEAST_REACH = 0.25


def baseline_name(labels: pd.Series) -> str:
    """In words, for an axis of ratios to these baselines."""
    looks = [look_of(label) for label in labels.unique()]
    if len(looks) == 1:
        return looks[0].name
    is_one_predictor = len({look.predictor for look in looks}) == 1
    return f"{looks[0].predictor} at the same settings" if is_one_predictor else "the baseline"


def ratio_limits(ratios: pd.Series, lows: pd.Series, highs: pd.Series) -> tuple[float, float]:
    """They hold 1, every ratio, and the intervals that are not far wider than the ratios' spread.

    Where a baseline's percentile is near zero in some resamples, an interval is so wide that it would hide the rest.
    """
    points = [1, *ratios.dropna()]
    reach = max(_LEAST_REACH, np.ptp(points) / 2)
    low = max(min(points) - reach, min([*points, *lows.dropna()]))
    high = min(max(points) + reach, max([*points, *highs.dropna()]))
    margin = 0.05 * (high - low) or 0.05
    return low - margin, high + margin
