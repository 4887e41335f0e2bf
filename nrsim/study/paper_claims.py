"""Each number that arXiv 2404.15326 states, and how nrsim's is worked out. Every figure is in percent, or Mbit/s."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from nrsim.results.comparison import Comparison
from nrsim.results.intervals import Estimate, estimate, pooled_draws
from nrsim.results.result import Result
from nrsim.results.summary import PERCENTILES
from nrsim.study.paper import OWN, SIZES, Runs

TOLERANCE = 3
RECOMMENDED = 0.95
NARROW = "sbp2_16_64"
WIDE = "sbp1_16_64"
SPATIAL = "sbp2_{}_64"
TEMPORAL = "tbp_{}_32"
HELD = "snh_{}_32"
# Whether the paper recommends each model at the 5th, 50th and 95th percentile.
TABLE_II = {
    WIDE: "011", "sbp2_8_64": "011", NARROW: "111", "sbp2_32_64": "111", "tbp_8_32": "000", "tbp_16_32": "001",
    "tbp_32_32": "011",
}  # fmt: skip


class Claim(NamedTuple):
    """A `level` or `formula`, a `change` with a sign, a `rate` in Mbit/s, or a bound to lie `above` or `below`."""

    figure: str
    text: str
    paper: float
    kind: Literal["level", "formula", "change", "rate", "above", "below"]
    draws: Callable[[Runs], np.ndarray]

    def verdict(self, own: Estimate) -> str:
        """It is unsettled if nrsim's figure misses the paper's, but its interval does not."""
        if self.kind == "rate":
            return "fitted"  # the presets' layers, frame and car loss were chosen to match these
        low, high = (own.value, own.value) if np.isnan(own.low) else (own.low, own.high)
        if self.kind in ("above", "below"):
            low, high = (
                (low - self.paper, high - self.paper) if self.kind == "above" else (self.paper - high, self.paper - low)
            )
            return "yes" if low > 0 else "no" if high < 0 else "unsettled"
        slack = 0.05 if self.kind == "formula" else TOLERANCE
        is_signed = self.kind == "change" and self.paper != 0
        agrees_in_sign = is_signed and min(low * self.paper, high * self.paper) > 0
        if abs(own.value - self.paper) <= slack and (agrees_in_sign or not is_signed):
            return "yes"
        is_opposite = is_signed and max(low * self.paper, high * self.paper) < 0
        if low - slack <= self.paper <= high + slack and not is_opposite:
            return "unsettled"
        return "in sign" if agrees_in_sign else "no"


def _share(result: Result, key: str) -> np.ndarray:
    return 100 * result.draws[key]


def _within_3db(result: Result) -> np.ndarray:
    at_most, samples = result.counts_up_to("beams", "gap_db", np.array([3]))
    return 100 * pooled_draws(at_most[:, 0], samples)


def _rate(result: Result, percent: int) -> np.ndarray:
    return result.draws[f"throughput_mbps.p{percent}"]


@np.errstate(invalid="ignore", divide="ignore")
def _gain(result: Result, baseline: Result, percent: int) -> np.ndarray:
    return 100 * (_rate(result, percent) / _rate(baseline, percent) - 1)


_NAMES = {"top1": "Top-1", "top4": "Top-4", "within_1db": "Within 1 dB", "mor": "MOR"}
Named = str | tuple[str, str]  # a predictor, alone or with a setting


def _find(runs: Runs, named: Named) -> Result:
    return runs(named) if isinstance(named, str) else runs(*named)


def _text(named: Named) -> str:
    return named if isinstance(named, str) else f"{named[0]} with {named[1]}"


def _level(
    figure: str, key: str, of: Named, paper: float, kind: Literal["level", "formula", "above"] = "level"
) -> Claim:
    return Claim(figure, f"{_NAMES[key]}, {_text(of)}", paper, kind, lambda runs: _share(_find(runs, of), key))


def _difference(figure: str, key: str, of: Named, against: Named, paper: float, bound: bool = False) -> Claim:
    def draws(runs: Runs) -> np.ndarray:
        return _share(_find(runs, of), key) - _share(_find(runs, against), key)

    kind: Literal["above", "below", "change"] = ("below" if paper < 0 else "above") if bound else "change"
    return Claim(figure, f"{_NAMES[key]}, {_text(of)} less {_text(against)}", paper, kind, draws)


def _change(
    figure: str, percent: int, of: Named, against: Named, paper: float,
    kind: Literal["change", "above", "below"] = "change",
) -> Claim:  # fmt: skip
    text = f"{percent}th-percentile throughput, {_text(of)} over {_text(against)}"
    return Claim(figure, text, paper, kind, lambda runs: _gain(_find(runs, of), _find(runs, against), percent))


def _rates(figure: str, of: str, *paper_mbps: float) -> Iterator[Claim]:
    def claim(percent: int, paper: float) -> Claim:
        return Claim(
            figure, f"{percent}th percentile, {of}, Mbit/s", paper, "rate", lambda runs: _rate(runs(of), percent)
        )

    return map(claim, PERCENTILES, paper_mbps, strict=True)


def _beyond_3db(figure: str, of: str, paper: float, kind: Literal["above", "below"]) -> Claim:
    return Claim(figure, f"Gap above 3 dB, {of}", paper, kind, lambda runs: 100 - _within_3db(runs(of)))


def _spatial_claims() -> Iterator[Claim]:
    yield _difference("6", "top1", WIDE, NARROW, -17)
    yield from (_beyond_3db("7", name, 10, "below") for name in (WIDE, NARROW))
    yield _difference("7", "within_1db", WIDE, NARROW, -15)
    yield from _rates("8", NARROW, 5.2, 15.9, 31.3)
    yield from (_change("8", p, WIDE, NARROW, paper) for p, paper in zip(PERCENTILES, (-8.2, 0, 0), strict=True))
    yield from (_level("9", "top1", SPATIAL.format(size), 75, "above") for size in (16, 32))
    yield from (_level("9", "top4", SPATIAL.format(size), 90, "above") for size in SIZES)
    for size, within in zip(SIZES, (75, 90, 95), strict=True):
        yield _level("10", "within_1db", SPATIAL.format(size), within)
    for size, gain in zip(SIZES, (27, 13, 4), strict=True):
        yield _change("11", 5, SPATIAL.format(size), f"bl_{size}_64", gain)
    yield _change("11", 95, SPATIAL.format(8), SPATIAL.format(32), 0)
    yield from _rates("11", "sbp2_32_64", 5.4, 16.4, 31.5)
    small = "gnb.columns=4"
    large = "gnb.columns=16"
    for array, within in ((small, 77), (large, 63)):
        yield _difference("12", "top1", (NARROW, array), NARROW, -25, bound=True)
        yield _level("12", "within_1db", (NARROW, array), within)
    yield from _rates("13", "exhaustive", 4.9, 15.6, 32.0)
    yield _change("13", 50, ("exhaustive", small), "exhaustive", 0, "below")
    yield _change("13", 5, ("exhaustive", large), "exhaustive", 20.5)
    yield _change("13", 5, (NARROW, large), ("exhaustive", large), -15)


def _temporal_claims() -> Iterator[Claim]:
    model, held = ({size: name.format(size) for size in SIZES} for name in (TEMPORAL, HELD))
    yield from (_difference("14", "top1", model[size], held[size], gain) for size, gain in ((8, 30), (16, 11)))
    yield _difference("14", "top1", held[32], model[32], 0, bound=True)
    yield _level("15", "within_1db", held[32], 91.5)
    yield _difference("15", "within_1db", model[32], held[32], -10.4)
    yield from (_level("15", "within_1db", model[size], within) for size, within in ((8, 59), (16, 65)))
    yield from (_beyond_3db("15", model[size], 20, "above") for size in (8, 16))
    yield from _rates("16", held[32], 0.9, 7.0, 24.9)
    for percent, size, gain in ((5, 32, -7.7), (5, 8, 6.4), (50, 32, 0), (50, 16, 10)):
        yield _change("16", percent, model[size], held[size], gain)
    yield _change("16", 95, model[8], held[32], -10, "below")
    for figure, key, losses in (("17", "top1", (-3, -6.7)), ("18", "within_1db", (-2.9, -7))):
        for speed, loss in zip((60, 120), losses, strict=True):
            yield _difference(figure, key, (model[32], f"ue.speed_kmph={speed}"), model[32], loss)
    yield from _rates("19", model[32], 0.9, 6.9, 24.8)
    for speed, loss in ((60, -6.3), (120, -10.4)):
        yield _change("19", 50, (model[32], f"ue.speed_kmph={speed}"), model[32], loss)
        yield _change("19", 50, (held[32], f"ue.speed_kmph={speed}"), held[32], loss)
        yield _change("19", 95, (model[32], f"ue.speed_kmph={speed}"), model[32], -5, "above")
    for name, mor in zip(TABLE_II, (100, 87.5, 75, 50, 80, 58.3, 16.7), strict=True):
        yield _level("II", "mor", name, mor, "formula")


def _failing_at_the_edge(runs: Runs) -> np.ndarray:
    gains = [_gain(runs(name), _baseline(runs, name), 5) for name in TABLE_II]
    return 100 * np.mean(np.array(gains) < -10, axis=0)


def _baseline(runs: Runs, name: str) -> Result:
    return runs("snh_32_32" if name.startswith("tbp") else "exhaustive")


def claims(results: Comparison) -> pd.DataFrame:
    """A row for each claim: the paper's number, the `Estimate`s for its recipe and nrsim's own, and if it holds."""
    recipe = Runs(results, own=False)
    own = Runs(results, own=True)
    rows = []
    most = Claim("II", "Models under 90% of the baseline at the 5th percentile", 50, "above", _failing_at_the_edge)
    for claim in (*_spatial_claims(), *_temporal_claims(), most):
        found, ours = (estimate(claim.draws(runs), runs.drops) for runs in (recipe, own))
        bound = claim.kind if claim.kind in ("above", "below") else ""
        rows.append((claim.figure, claim.text, bound, claim.paper, found, claim.verdict(found), ours))
    return pd.DataFrame(rows, columns=["figure", "claim", "bound", "paper", "recipe", "holds", "own"])


def table_ii(results: Comparison) -> pd.DataFrame:
    """A row for each model and percentile: its throughput over the baseline's, and whether that reaches 95%."""
    runs = Runs(results, own=False)
    rows = []
    for name, marks in TABLE_II.items():
        baseline = _baseline(runs, name)
        for model in (name, OWN[name]):
            for percent, mark in zip(PERCENTILES, marks, strict=True):
                ratio = estimate(1 + _gain(runs(model), baseline, percent) / 100, runs.drops)
                rows.append((model, percent, ratio, ratio.value >= RECOMMENDED, mark == "1"))
    return pd.DataFrame(rows, columns=["model", "percentile", "ratio", "recommended", "by_the_paper"])
