"""The sections of the report of a run or a comparison. Each leaves out the panels for which there are no data."""

from collections.abc import Sequence

import pandas as pd

from nrsim.report.accuracy import plot_gap, plot_top_k
from nrsim.report.geometry import has_beams, has_places, plot_accuracy_map, plot_gap_map, plot_layout, plot_patterns
from nrsim.report.kpis import kpi_plot, with_values
from nrsim.report.link import plot_sinr
from nrsim.report.overhead import plot_measurements, plot_modes, plot_signalling
from nrsim.report.page import Panel, Section
from nrsim.report.plot import Plot, with_rows
from nrsim.report.results_table import results_table
from nrsim.report.style import BOUND
from nrsim.report.sweep import sweep_plot
from nrsim.report.sweep_table import (
    checked_figure,
    checked_setting,
    has_figure,
    has_ratio,
    main_figure,
    varied_settings,
)
from nrsim.report.throughput import plot_ratios, plot_throughput
from nrsim.results.overview import OVERHEADS, baseline_sentence, grouped_rows, leading_rows
from nrsim.results.result import Result
from nrsim.results.shown_figures import kpi_names_of
from nrsim.results.words import figure_quantity, name_of, quantity_of
from nrsim.scenario.scenario import Scenario

MOST_SHOWN_ALONE = 4
_MOST_SWEPT_SETTINGS = 3  # separate runs may differ in dozens
_INTERVALS = "In brackets are 95% intervals, where a comparison has five drops or more."
_UNRANKED = "A legacy sweep ranks only the beams that were reported, so its Top-K stops rising at their number."


def key_figures(results: Sequence[Result]) -> Section:
    cells = {row.title: row.brief_cells for row in leading_rows(results)}
    table = pd.DataFrame({"": list(map(name_of, results))} | cells)
    return Section("Key figures", f"{baseline_sentence(results)} {_INTERVALS}".strip(), table)


def all_figures(results: Sequence[Result]) -> Section:
    groups = {title: [[row.title, *row.cells] for row in rows] for title, rows in grouped_rows(results).items()}
    return Section("All figures", _INTERVALS, _under_headings(groups, results))


def tr38843(results: Sequence[Result]) -> Section:
    table = results_table(results)
    groups: dict[str, list[list[str]]] = {}
    for (title, name), *cells in table.frame.itertuples():
        groups.setdefault(title, []).append([name, *cells])
    return Section("TR 38.843", " ".join(table.notes), _under_headings(groups, results), files=table.files("tr38843"))


def sweeps(results: Sequence[Result], further: Sequence[str]) -> Section:
    """The main KPIs against the first varied setting. The leading one, and the `further` ones, against each."""
    if further:
        checked_setting(results, None)
    main = main_figure(results)
    everywhere = [main, *(checked_figure(results, key) for key in further)]
    usual = [f"{results[0].rate_key}.p5", "served_within_1db", *OVERHEADS]
    usual = [key for key in usual if any(has_figure(each, key) for each in results)]
    panels = []
    for place, setting in enumerate(varied_settings(results)[:_MOST_SWEPT_SETTINGS]):
        for key in dict.fromkeys(everywhere if place else everywhere + usual):
            name = f"sweep-{place + 1}-{key.replace('.', '-')}"
            caption = f"{figure_quantity(key).name}, against {quantity_of(setting).words}"
            panels.append(Panel.of(name, caption, sweep_plot(results, key, setting), results))
            if key in everywhere and has_ratio(results, key, setting):
                plot = sweep_plot(results, key, setting, ratio=True)
                panels.append(Panel.of(f"{name}-ratio", f"{caption}, as a ratio", plot, results))
    text = "Bars are 95% intervals, where there are five drops or more. Those of ratios are paired, and so narrower."
    return Section("Against the varied settings", text, figures=panels)


def throughput(results: Sequence[Result]) -> Section:
    rated = [each for each in results if each.summary["throughput_mbps"]]
    paired = "Throughput over the baseline's, paired where the drops are the same"
    panels = [
        *_panel("ratios", paired, plot_ratios, rated if len(rated) > 1 else []),
        *_panel("throughput", "Each UE's mean throughput", plot_throughput, rated),
        *_panel("sinr", "Each UE's SINR", plot_sinr, [each for each in results if each.summary.get("sinr_db")]),
    ]
    return Section("Throughput", "An interval that meets the edge of its plot goes on beyond it.", figures=panels)


def accuracy(results: Sequence[Result]) -> Section:
    scored = [each for each in with_rows(results, "beams") if each.summary["samples"]]
    panels = [
        *_panel("top_k", "How often the best beam is among the K predicted", plot_top_k, scored),
        *_panel("gap", "How far the predicted beam lies below the best", plot_gap, scored),
    ]
    return Section("Accuracy", _UNRANKED, figures=panels)


def overhead(results: Sequence[Result]) -> Section:
    panels = [
        *_panel("measurements", "Every reference signal measured", plot_measurements, results),
        *_panel("signalling", "Beam-management bits, by message", plot_signalling, with_rows(results, "messages")),
    ]
    return Section("Overhead", figures=panels)


def own_kpis(results: Sequence[Result]) -> Section:
    panels = [
        Panel.of(f"kpi-{number}-{name}", f"Each UE's {quantity_of(name).words}", kpi_plot(name), results)
        for number, name in enumerate(kpi_names_of(results), 1)
        if with_values(results, name)
    ]
    return Section("Your KPIs", figures=panels)


def modes(results: Sequence[Result]) -> Section:
    """The first result, and the next few in which some UE changed its scheme. The others would be plain blocks."""
    numbered = [(number, each) for number, each in enumerate(results, 1) if number == 1 or _changes_scheme(each)]
    panels = [
        panel
        for number, each in numbered[:MOST_SHOWN_ALONE]
        for panel in _panel(f"modes-{number}", name_of(each), plot_modes, [each])
    ]
    text = "Which scheme each UE ran in the first drop."
    if len(results) > 1:
        text += f" For the first result, and up to {MOST_SHOWN_ALONE - 1} more in which UEs ran different schemes."
    return Section("Modes", text, figures=panels)


def maps(results: Sequence[Result]) -> Section:
    mapped = list(enumerate(results, 1))
    text = "Accuracy by where a UE was dropped."
    if len(results) > MOST_SHOWN_ALONE:
        predictors = [each.summary["predictor"] for each in results]
        firsts = [predictors.index(name) for name in dict.fromkeys(predictors) if name != BOUND]
        mapped = [mapped[place] for place in firsts[:MOST_SHOWN_ALONE]]
        text += f" For the first result of each of up to {MOST_SHOWN_ALONE} predictors."
    panels = [
        Panel.of(f"{name}-{number}", name_of(each), plot, [each])
        for number, each in mapped
        if each.summary["samples"] and has_places(each)
        for name, plot in (("accuracy_map", plot_accuracy_map), ("gap_map", plot_gap_map))
    ]
    return Section("Maps", text, figures=panels)


def network(results: Sequence[Result]) -> Section:
    placed = list(filter(has_places, results[:1]))
    panels = _panel("layout", "Sites, and the first drop's UEs", plot_layout, placed)
    arrays: dict[str, tuple[int, Result]] = {}
    for number, each in enumerate(results, 1):
        if len(arrays) < MOST_SHOWN_ALONE and has_beams(each):
            arrays.setdefault(each.scenario.gnb.codebook_id, (number, each))
    for name, (number, each) in arrays.items():
        panels += _panel(f"beams-{number}", f"The first row of beams of {name}", plot_patterns, [each])
    return Section("Network", figures=panels)


def settings(scenario: Scenario) -> Section:
    usual = Scenario().values()
    changed = [(key, f"{value!s:.300}") for key, value in scenario.values().items() if value != usual[key]]
    table = pd.DataFrame(changed, columns=["Setting", "Value"])
    return Section("Settings", "Where the first result's differ from the defaults.", table)


def _under_headings(groups: dict[str, list[list[str]]], results: Sequence[Result]) -> pd.DataFrame:
    """One table with a column for each result, in which each group's rows follow its title."""
    cells = [row for title, rows in groups.items() for row in ([title, *[""] * len(results)], *rows)]
    return pd.DataFrame(cells, columns=["", *map(name_of, results)])


def _panel(name: str, caption: str, plot: Plot, results: Sequence[Result]) -> list[Panel]:
    """One panel, or none if there is nothing to draw."""
    panels = [Panel.of(name, caption, plot, results)] if results else []
    return [each for each in panels if len(each.table)]


def _changes_scheme(result: Result) -> bool:
    return next(result.by_drop("modes", "scheme")).scheme.nunique() > 1
