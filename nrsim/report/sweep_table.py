"""The data of a sweep: which settings differ between results, and a figure with its interval at each value."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nrsim.errors import NrsimError, suggest
from nrsim.report.labels import NOT_SETTINGS
from nrsim.results import summarised
from nrsim.results.comparison import ratio_to
from nrsim.results.intervals import FEWEST_DROPS, UNKNOWN, Estimate, estimate
from nrsim.results.result import Result
from nrsim.results.summary import has_interval
from nrsim.results.verdict import merit_key
from nrsim.results.words import figure_quantity, settings_of, value_text

type Line = tuple[str, dict[str, Any]]  # a predictor, and its settings other than the swept one

_NOT_FIGURES = ("settings", "intervals", "ratios")


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number) and not isinstance(value, bool)


def varied_settings(results: Sequence[Result]) -> list[str]:
    """Those that a comparison varied, or else those in which separate runs differ. Numbers with most values lead."""
    named = dict.fromkeys(key for each in results for key in settings_of(each) if key not in NOT_SETTINGS)
    if not (varied := [key for key in named if _differs(results, key)]):
        varied = differing_in_scenarios(results)

    def rank(key: str) -> tuple[bool, int]:
        values = _values(results, key)
        return not all(map(is_number, values)), -len(set(map(value_text, values)))

    return sorted(varied, key=rank)


def checked_setting(results: Sequence[Result], setting: str | None) -> str:
    varied = varied_settings(results)
    if not varied:
        raise NrsimError(
            "A sweep needs results that differ in a setting. Compare with --vary, or vary={'ue.speed_kmph': [3, 30]}."
        )
    if setting is None:
        return varied[0]
    if setting not in varied and setting not in differing_in_scenarios(results):
        raise NrsimError(f"These results do not differ in {setting!r}. They differ in: {', '.join(varied)}.")
    return setting


def main_figure(results: Sequence[Result]) -> str:
    """The first of these that all results have. A stored one may have no geometric mean, and a trace no throughput."""
    for key in (merit_key(results[0]), f"{results[0].rate_key}.mean", "served_within_1db"):
        if all(has_figure(each, key) for each in results):
            return key
    return "measurements_per_ue_s"


def has_figure(result: Result, key: str) -> bool:
    return key in _figure_keys(result.summary)


def has_ratio(results: Sequence[Result], figure: str, setting: str) -> bool:
    """Whether some result has a ratio of this figure to a baseline other than itself."""
    ratios = ((each, *_ratio(each, results, figure, setting)) for each in results if has_figure(each, figure))
    return any(baseline != each.label and not np.isnan(found.value) for each, baseline, found in ratios)


def checked_figure(results: Sequence[Result], figure: str | None) -> str:
    if figure is None:
        return main_figure(results)
    if not isinstance(figure, str):
        raise NrsimError(f"The figure is a key such as 'top1', not a {type(figure).__name__}. Give axes as axes=.")
    known = list(dict.fromkeys(key for each in results for key in _figure_keys(each.summary)))
    if figure in known:
        return figure
    if parts := [key for key in known if key.startswith(f"{figure}.")]:
        raise NrsimError(f"'{figure}' has several figures. Choose one of: {', '.join(parts)}.")
    if any(each.summary.get(figure.partition(".")[0], 0) is None for each in results):
        raise NrsimError(f"None of these results has a value for '{figure}'.")
    raise NrsimError(f"The summaries have no figure '{figure}'. {suggest(figure, known)}")


def lines_of(results: Sequence[Result], setting: str) -> list[Line]:
    """Each result's line. A setting that merely follows the swept one, or is the same for all, makes no line."""
    swept = list(map(value_text, _values(results, setting)))

    def follows(key: str) -> bool:
        return len(set(zip(swept, map(value_text, _values(results, key)), strict=True))) == len(set(swept))

    others = {key for key in {key for each in results for key in settings_of(each)} if not follows(key)}
    return [
        (each.summary["predictor"], {key: value for key, value in settings_of(each).items() if key in others})
        for each in results
    ]


def sweep_table(results: Sequence[Result], figure: str, setting: str, as_ratio: bool) -> pd.DataFrame:
    """A row for each result that has the figure. As a ratio, it also names each one's `baseline`."""
    values = _values(results, setting)
    lines = lines_of(results, setting)
    rows = []
    for result, value, line in zip(results, values, lines, strict=True):
        if not has_figure(result, figure):
            continue
        row = {"result": result.label, "line": summarised.label_of(*line), setting: value, "figure": figure}
        if as_ratio:
            baseline, found = _ratio(result, results, figure, setting)
            row |= found._asdict() | {"baseline": baseline}
        else:
            row |= _estimate(result, figure)._asdict()
        if not np.isnan(row["value"]):
            rows.append(row)
    if not rows:
        raise NrsimError(
            f"These results have no ratio of '{figure}'. There is none of a level in dB, to a baseline of zero, or "
            "between accuracies that were scored at different occasions. Draw the figure itself."
        )
    table = pd.DataFrame(rows)
    if not all(is_number(row[setting]) for row in rows):
        table[setting] = pd.Series([row[setting] for row in rows], dtype=object)  # or None would become NaN
    return table


def _values(results: Sequence[Result], key: str) -> list[Any]:
    """A comparison's own value comes first: a predictor's argument and an extension are not in the scenario."""
    return [settings_of(each)[key] if key in settings_of(each) else each.scenario.values().get(key) for each in results]


def _differs(results: Sequence[Result], key: str) -> bool:
    return len(set(map(value_text, _values(results, key)))) > 1


def differing_in_scenarios(results: Sequence[Result]) -> list[str]:
    scenarios = [each.scenario.values() for each in results]
    first = scenarios[0] if scenarios else {}
    return [key for key in first if key not in NOT_SETTINGS and any(each[key] != first[key] for each in scenarios)]


def _figure_keys(figures: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """The dotted key of each number in a summary."""
    for name, value in figures.items():
        if is_number(value):
            yield prefix + name
        elif name == "by_instant":
            for instant, own in enumerate(value or (), 1):
                yield from _figure_keys(own, f"{name}.{instant}.")
        elif isinstance(value, dict) and name not in _NOT_FIGURES:
            yield from _figure_keys(value, f"{prefix}{name}.")


def _estimate(result: Result, figure: str) -> Estimate:
    """Only a comparison stores intervals. That of a separate run is worked out from its drops."""
    stored = summarised.figure(result, figure)
    drops = len(result.manifest["drops"])
    if "intervals" in result.summary or drops < FEWEST_DROPS or not has_interval(figure) or figure not in result.draws:
        return stored
    return estimate(result.draws[figure], drops)._replace(value=stored.value)


def _ratio(result: Result, results: Sequence[Result], figure: str, setting: str) -> tuple[str, Estimate]:
    """The baseline's label, and the ratio. Separate runs get the baseline that a comparison would have given them."""
    if all("baseline" in each.summary for each in results):
        return result.summary["baseline"], summarised.ratio(result, figure)
    first = results[0].summary["predictor"]
    candidates = [each for each in results if each.summary["predictor"] == first]
    if len(candidates) < len(results):
        keys = {setting, *settings_of(result)} - {"result"}
        candidates = [each for each in candidates if not any(_differs([each, result], key) for key in keys)]
    is_level = figure_quantity(figure).unit in ("dB", "dBm")
    if not candidates or is_level or any(figure not in each.draws for each in (result, candidates[0])):
        return "", UNKNOWN
    return candidates[0].label, ratio_to(result, candidates[0], figure)
