"""The figures of one result or several as text, with their notes, for a terminal, a notebook or a report."""

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING, NamedTuple

from nrsim.results.intervals import UNKNOWN, Estimate
from nrsim.results.shown_figures import INCIDENTS, OWN, STATISTICS, THROUGHPUT, Shown, grouped_figures, kpi_names_of
from nrsim.results.summarised import Summarised, figure, ratio, scoring_occasions
from nrsim.results.words import name_of

if TYPE_CHECKING:
    from pandas import DataFrame

OVERHEADS = ("csi_rs_per_cell_s", "measurements_per_ue_s", "ul_bits_per_ue_s")
_RATES = {"perceived_mbps": "Perceived", "throughput_mbps": "Mbit/s"}
_HIGH_FALLBACK_SHARE = 0.1


class Row(NamedTuple):
    """One figure, or its ratio to the baseline, for each result."""

    title: str
    key: str
    form: str
    estimates: list[Estimate]
    is_ratio: bool = False

    @property
    def cells(self) -> list[str]:
        return [format(each, self.form) for each in self.estimates]

    @property
    def brief_cells(self) -> list[str]:
        """Only a ratio keeps its interval. It is the one that tells whether results differ."""
        return self.cells if self.is_ratio else [cell.partition(" (")[0] for cell in self.cells]


def overview_of(results: Sequence[Summarised]) -> DataFrame:
    """As text, with a column for each result."""
    import pandas as pd

    cells = {row.title: row.cells for rows in _known_rows(results).values() for row in rows}
    if any("baseline" in each.summary for each in results):
        cells["Baseline"] = [each.summary.get("baseline", "-") for each in results]
    return pd.DataFrame(cells, index=[each.label for each in results]).T


def grouped_rows(results: Sequence[Summarised]) -> dict[str, list[Row]]:
    """The rows that say something, by the title of their group."""
    groups = {
        title: [row for row in rows if _says_something(row, results)] for title, rows in _known_rows(results).items()
    }
    return {title: rows for title, rows in groups.items() if rows}


def leading_rows(results: Sequence[Summarised]) -> list[Row]:
    """The few that matter most: throughput and its ratios, how good the beams were, and what they cost."""
    rows = [row for group in grouped_rows(results).values() for row in group]
    known = {row.key for row in rows}
    rates = []
    for name in dict.fromkeys(each.rate_key for each in results):
        # A stored result may have no geometric mean.
        has_geomean = all("geomean" in (each.summary[name] or ("geomean",)) for each in results)
        rates += [f"{name}.geomean" if has_geomean else f"{name}.mean", f"{name}.p5"]
    accuracies = ["top1"] if len(results) == 1 else []
    if known.isdisjoint(rates):
        accuracies = ["top1", "within_1db", "gap_db"]
    keys = [*rates, *accuracies, "served_within_1db", *OVERHEADS]
    return sorted((row for row in rows if row.key in keys), key=lambda row: (not row.is_ratio, keys.index(row.key)))


def baseline_sentence(results: Sequence[Summarised]) -> str:
    """What the ratios are to. It is empty if there are none."""
    baselines = list(dict.fromkeys(each.summary["baseline"] for each in results if "baseline" in each.summary))
    if not any(row.is_ratio for rows in grouped_rows(results).values() for row in rows):
        return ""
    by_label = {each.label: each for each in results}
    predictors = {by_label[label].summary["predictor"] if label in by_label else label for label in baselines}
    if len(baselines) > 1 and len(predictors) == 1:
        return f"Ratios are to {predictors.pop()} at the same settings."
    names = (name_of(by_label[label]) if label in by_label else label for label in baselines)
    return f"Ratios are to {'; '.join(names)}."


def notes_of(results: Sequence[Summarised]) -> list[str]:
    notes = [
        f"{each.label} was switched off for {share:.0%} of UE time. Its overhead, served beams and throughput are "
        f"partly those of {each.manifest['fallback']['name']}"
        for each in results
        if (share := each.summary["fallback_share"] or 0) >= _HIGH_FALLBACK_SHARE
    ]
    if len({scoring_occasions(each) for each in results if each.summary["samples"]}) > 1:
        notes.append(
            "these results differ in their occasions or L1 filter, so each one's Top-K, within 1 dB and gap are "
            "against a truth of its own. Compare them by the served figures and throughput"
        )
    if len({each.manifest["format_version"] == 1 for each in results}) > 1:
        notes.append(
            "some of these results are in format 1, whose accuracies leave out lost reports, and whose served and "
            "perceived figures are defined otherwise. Run them again to compare them with the others"
        )
    return notes + list(dict.fromkeys(note for each in results for note in each.summary["notes"]))


def as_html(results: Sequence[Summarised]) -> str:
    """The leading rows come first."""
    overview = overview_of(results)
    titles = dict.fromkeys([*(row.title for row in leading_rows(results)), *overview.index])
    notes = "".join(f"<p>Note: {escape(note)}.</p>" for note in notes_of(results))
    return overview.loc[list(titles)].to_html() + notes


def _known_rows(results: Sequence[Summarised]) -> dict[str, list[Row]]:
    """Every row in which some result has a value, by the title of its group."""
    groups = {
        title: [_figure_row(each, results) for each in figures] for title, figures in grouped_figures(results).items()
    }
    for name, title in _RATES.items():
        groups[THROUGHPUT] += _ratio_rows(title, name, results)
    for name in kpi_names_of(results):
        groups[OWN] += _ratio_rows(name, name, results)
    return {title: [row for row in rows if set(row.cells) - {"-"}] for title, rows in groups.items()}


def _figure_row(shown: Shown, results: Sequence[Summarised]) -> Row:
    """With FTP, the spread of what was carried would only show how many files each UE happened to be offered."""
    title, key, form = shown
    has_files = [each.rate_key == "perceived_mbps" for each in results]
    is_spread = key.startswith("throughput_mbps.") and key != "throughput_mbps.mean"
    if key == "throughput_mbps.mean" and all(has_files):
        title = f"Carried {title}"
    estimates = [
        UNKNOWN if is_spread and is_ftp else figure(each, key) for each, is_ftp in zip(results, has_files, strict=True)
    ]
    return Row(title, key, form, estimates)


def _ratio_rows(title: str, name: str, results: Sequence[Summarised]) -> list[Row]:
    rows = []
    for part, statistic in STATISTICS.items():
        key = f"{name}.{part}"
        estimates = [UNKNOWN if name in _RATES and name != each.rate_key else ratio(each, key) for each in results]
        rows.append(Row(f"{title} ratio, {statistic}", key, ".3f", estimates, is_ratio=True))
    return rows


def _says_something(row: Row, results: Sequence[Summarised]) -> bool:
    if row.is_ratio:
        return any(each.summary.get("baseline", each.label) != each.label for each in results)
    if row.key == "averaging_s":
        return any(each.summary[each.rate_key] for each in results)
    return row.key not in INCIDENTS or any(each.value > 0 for each in row.estimates)
