"""What a comparison comes to, in words."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from nrsim.results.intervals import FEWEST_DROPS, Estimate
from nrsim.results.summarised import Summarised, ratio
from nrsim.results.words import name_of

# A smaller difference is within what the choice of settings and the length of a drop can move.
LEVEL_WITHIN = 0.005
_MOST_SENTENCES = 6
_ROLES = ("legacy", "genie", "model")  # in a benchmark, in the order of their sentences
_MERITS = {
    "throughput_mbps.geomean": "geometric-mean throughput",
    "perceived_mbps.geomean": "geometric-mean perceived throughput",
    "served_within_1db": "time served within 1 dB of the best beam",
}

Outcome = Literal["gain", "no gain", "loss", "unsettled"]


def merit_key(result: Summarised) -> str:
    """The figure that schemes are ranked by. Without a data plane, as on a trace, there is no throughput."""
    return f"{result.rate_key}.geomean" if result.summary[result.rate_key] else "served_within_1db"


def merit_name(result: Summarised) -> str:
    return _MERITS[merit_key(result)]


def outcome_of(over_baseline: Estimate) -> Outcome:
    """A gain or a loss needs an interval that excludes 1, and a difference of over half a point."""
    value, low, high = over_baseline
    if np.isnan(low):
        return "unsettled"
    if low > 1 and value > 1 + LEVEL_WITHIN:
        return "gain"
    return "loss" if high < 1 and value < 1 - LEVEL_WITHIN else "no gain"


def difference_in_words(over_baseline: Estimate) -> str:
    """Such as "2.9% (2.4 to 3.4) above", which the name of the baseline is to follow."""
    value, low, high = (100 * (each - 1) for each in over_baseline)
    points = Estimate(value, low, high) if value >= 0 else Estimate(-value, -high, -low)
    first, space, interval = format(points, "z.1f").partition(" ")
    return f"{first}%{space}{interval} {'above' if value >= 0 else 'below'}"


def verdict_of(results: Sequence[Summarised]) -> list[str]:
    """A benchmark's own sentences, or else one for each result that has a baseline, the highest first."""
    if judged := [each.summary for each in results if each.summary.get("verdict")]:
        return [each["verdict"] for each in sorted(judged, key=lambda each: _ROLES.index(each["role"]))]
    ratios = [(each, ratio(each, merit_key(each))) for each in results if each.summary.get("baseline")]
    ratios = [(each, own) for each, own in ratios if each.summary["baseline"] != each.label and np.isfinite(own.value)]
    if not ratios:
        return []
    ratios.sort(key=lambda pair: -pair[1].value)
    names = {each.label: name_of(each) for each in results}
    sentences = [_sentence(each, own, names) for each, own in ratios[:_MOST_SENTENCES]]
    if len(ratios) > _MOST_SENTENCES:
        sentences.append(f"The other {len(ratios) - _MOST_SENTENCES} have lower ratios.")
    measures = " or ".join(dict.fromkeys(merit_name(each) for each, _ in ratios))
    return [*sentences, f"That is by {measures}, at the settings given. `nrsim benchmark` tunes legacy first."]


def _sentence(result: Summarised, over_baseline: Estimate, names: Mapping[str, str]) -> str:
    baseline = result.summary["baseline"]
    difference = f"{name_of(result)} is {difference_in_words(over_baseline)} {names.get(baseline, baseline)}"
    outcome = outcome_of(over_baseline)
    if outcome == "unsettled":
        return f"{difference}, but that is unsettled: an interval needs {FEWEST_DROPS} drops."
    if outcome == "no gain":
        return f"{difference}: no clear difference."
    return f"{difference}: a {outcome}{' on this file' * bool(result.scenario.channel_file)}."
