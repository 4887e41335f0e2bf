"""How narrow the user wants the intervals, and how many drops that takes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import ceil
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from nrsim.errors import NrsimError, suggest
from nrsim.results.intervals import Estimate, estimate
from nrsim.results.result import Result
from nrsim.results.summary import figures, has_interval
from nrsim.results.verdict import merit_key
from nrsim.scenario.scenario import Scenario

# With fewer, a spread that came out small by chance would often end the run, with an interval that is too narrow.
FIRST_DROPS = 10
MOST_DROPS = 200
_WIDEST = 0.2
_SPARE = 1.1  # more drops than the intervals so far call for, so that one more round is usually the last
_MOST_GROWTH = 4
_OF_THE_RATE = ("p5", "p50", "p95", "mean", "geomean")

Precision = float | Mapping[str, float] | None
# For some results and a figure's key: the ratios whose intervals are to be narrow.
Ratios = Callable[[Sequence[Result], str], Sequence[Estimate]]


class PrecisionGoal:
    """The half-width that the 95% intervals of each figure's `ratios` may have, and the `most_drops` to spend on it."""

    def __init__(
        self, precision: Precision, most_drops: int, ratios: Ratios, scenario: Scenario, has_kpis: bool
    ) -> None:
        """A bare number is for the figure that schemes are ranked by, which has the key None."""
        self.most_drops = most_drops
        self._ratios = ratios
        self._half_widths: dict[Any, Any] = dict(precision) if isinstance(precision, Mapping) else {None: precision}
        if not self._half_widths:
            raise NrsimError("precision names no figure. Give a share, such as 0.005, or {'p5': 0.015}.")
        no_rows = pa.table({"drop": [0]})
        known = [key for key in figures(scenario, no_rows, no_rows, np.ones((1, 1), int)) if has_interval(key)]
        for key, share in self._half_widths.items():
            if isinstance(share, bool) or not isinstance(share, Real) or not 0 < float(share) < _WIDEST:
                raise NrsimError(
                    f"precision is a share above 0 and below {_WIDEST}, not {share!r:.80}. For half a point either "
                    "way, give 0.005, or 0.5% on the command line."
                )
            if key not in (None, *_OF_THE_RATE, *known) and not has_kpis:
                raise NrsimError(
                    f"precision: there is no figure {key!r:.80}. {suggest(str(key), [*_OF_THE_RATE, *known])}"
                )

    def shortfall(self, results: Sequence[Result]) -> float:
        """How many times too wide the widest interval is. One that cannot be worked out does not count."""
        return max((width / asked for _, width, asked in self._widest(results) if np.isfinite(width)), default=0)

    def notes(self, results: Sequence[Result]) -> list[str]:
        """What these results have reached."""
        drops = len(results[0].manifest["drops"])
        notes = []
        for key, width, asked in self._widest(results):
            reached = f"{drops} drops gave {key} to ±{100 * width:.2g}%"
            if np.isnan(width):
                notes.append(f"the precision was not reached, since {key} has no interval or no ratio here")
            elif width <= asked:
                notes.append(f"{reached}, where ±{100 * asked:g}% was asked")
            else:
                needed = ceil(drops * (width / asked) ** 2)
                notes.append(
                    f"the precision was not reached: {reached}, and ±{100 * asked:g}% would take about {needed:,}. "
                    "Raise --max-drops"
                )
        return notes

    def _widest(self, results: Sequence[Result]) -> Iterator[tuple[str, float, float]]:
        """For each figure: its key, the largest half-width, and the one that was asked."""
        for name, asked in self._half_widths.items():
            key = _key_for(name, results[0])
            widths = [(each.high - each.low) / 2 for each in self._ratios(results, key)]
            yield key, float(np.fmax.reduce([np.nan, *widths])), asked


def over_own_value(results: Sequence[Result], key: str) -> list[Estimate]:
    """For runs that have no baseline: each one's figure, scaled so that its value is 1."""
    known = [each for each in results if key in each.draws and each.draws[key][0]]
    return [estimate(each.draws[key] / each.draws[key][0], len(each.manifest["drops"])) for each in known]


def _key_for(key: str | None, result: Result) -> str:
    if key is None:
        return merit_key(result)
    return f"{result.rate_key}.{key}" if key in _OF_THE_RATE else key


def drops_until_narrow(shortfall: Callable[[int], float], drops: int, most: int) -> int:
    """Ask for the `shortfall` with more and more drops, until it is 1 or less. Returns how many that took."""
    drops = min(max(drops, FIRST_DROPS), most)
    while (too_wide := shortfall(drops)) > 1 and drops < most:
        drops = min(ceil(drops * min(_SPARE * too_wide**2, _MOST_GROWTH)), most)
    return drops
