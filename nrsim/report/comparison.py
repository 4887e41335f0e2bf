"""The report of a run or a comparison."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from nrsim.errors import NrsimError
from nrsim.report.accuracy import plot_gap, plot_top_k
from nrsim.report.geometry import has_beams, has_places, plot_accuracy_map, plot_gap_map, plot_layout, plot_patterns
from nrsim.report.kpis import kpi_plot, with_values
from nrsim.report.labels import told_apart
from nrsim.report.overhead import plot_measurements, plot_modes, plot_signalling
from nrsim.report.page import Panel, Section, report_folder, write_page
from nrsim.report.throughput import plot_ratios, plot_throughput
from nrsim.results.comparison import load_results
from nrsim.results.folders import unlinked
from nrsim.results.overview import kpi_names_of
from nrsim.results.result import Result
from nrsim.scenario.scenario import Scenario

MOST_SHOWN_ALONE = 8
_UNRANKED = "A legacy sweep ranks only the beams that were reported, so its Top-K stops rising at their number."
Folder = str | os.PathLike[str]


def comparison_figure(results: Sequence[Result]) -> Figure:
    """Accuracy, throughput and overhead at a glance."""
    bars_height = min(1.8 + 0.25 * len(results), 40)
    figure = Figure(figsize=(11, 3.6 + bars_height), layout="constrained")
    rows = figure.add_gridspec(2, height_ratios=[3.6, bars_height])
    above = figure.add_subfigure(rows[0])
    below = figure.add_subfigure(rows[1])
    panels = [*above.subplots(1, 2), *below.subplots(1, 2)]
    for plot, axes in zip((plot_gap, plot_throughput, plot_measurements, plot_signalling), panels, strict=True):
        plot(results, axes)
    panels[-1].tick_params(labelleft=False)
    return figure


def write_report(results: Result | Iterable[Result] | Folder, out: Folder | None = None) -> Path:
    """Write the report of results, or of the folder that holds them, and return its page.

    `out` is a new or empty folder, or that of an earlier report. For a folder, it is by default its `report`.
    """
    if isinstance(results, str | os.PathLike):
        return write_report(load_results(results), out or unlinked(Path(results) / "report"))
    shown = told_apart(results)
    if out is None or not shown:
        raise NrsimError("A report needs at least one result, and a folder to be written to.")
    folder = report_folder(out)
    first = shown[0]
    alone = list(enumerate(shown[:MOST_SHOWN_ALONE], 1))
    with_data = [each for each in shown if each.summary["throughput_mbps"]]
    rates = [Panel.of("throughput", "Each UE's mean throughput", plot_throughput, with_data)] if with_data else []
    if len(with_data) > 1:
        rates.append(
            Panel.of("ratios", "Percentiles of throughput, paired where the drops are the same", plot_ratios, with_data)
        )
    arrays = {each.scenario.gnb.codebook_id: (number, each) for number, each in reversed(alone) if has_beams(each)}
    limit = f"For the first {len(alone)} of {len(shown)} results." * (len(shown) > len(alone))
    own = [
        Panel.of(f"kpi-{number}-{name}", f"Each UE's {name}", kpi_plot(name), shown)
        for number, name in enumerate(kpi_names_of(shown), 1)
        if with_values(shown, name)
    ]
    sections = [
        Section(
            "Summary",
            "In brackets are 95% intervals, where a comparison has five drops or more.",
            shown.overview().reset_index(names=""),
        ),
        Section(
            "Accuracy",
            _UNRANKED,
            figures=[
                Panel.of("top_k", "How often the best beam is among the K predicted", plot_top_k, shown),
                Panel.of("gap", "How far the predicted beam lies below the best", plot_gap, shown),
            ],
        ),
        *[Section("Throughput", figures=rates)] * bool(rates),
        Section(
            "Overhead",
            figures=[
                Panel.of("measurements", "Every reference signal measured", plot_measurements, shown),
                Panel.of("signalling", "Beam-management bits, by message", plot_signalling, shown),
            ],
        ),
        Section("Your KPIs", figures=own),
        Section("Modes", limit, figures=[Panel.of(f"modes-{n}", each.label, plot_modes, [each]) for n, each in alone]),
        Section(
            "Maps",
            limit,
            figures=[
                Panel.of(f"{name}-{number}", each.label, plot, [each])
                for number, each in alone
                if each.summary["samples"] and has_places(each)
                for name, plot in (("accuracy_map", plot_accuracy_map), ("gap_map", plot_gap_map))
            ],
        ),
        Section(
            "Network",
            figures=[
                *(Panel.of("layout", each.label, plot_layout, [each]) for each in [first] if has_places(each)),
                *(Panel.of(f"beams-{number}", name, plot_patterns, [each]) for name, (number, each) in arrays.items()),
            ],
        ),
        Section("Settings", "Where the first result's differ from the defaults.", _settings(first.scenario)),
    ]
    sections = [each for each in sections if each.figures or each.table is not None]
    origins = " ".join(dict.fromkeys(map(about, shown)))
    return write_page(folder, "nrsim report", origins, shown.notes(), sections, {"summary": shown.table})


def about(result: Result) -> str:
    manifest = result.manifest
    version = result.manifest["versions"]["nrsim"]
    return f"{len(manifest['drops'])} drop(s) with seed {manifest['seed']}, simulated by nrsim {version}."


def _settings(scenario: Scenario) -> pd.DataFrame:
    usual = Scenario().values()
    changed = [(key, f"{value!s:.300}") for key, value in scenario.values().items() if value != usual[key]]
    return pd.DataFrame(changed, columns=["Setting", "Value"])
