"""The report of a run or a comparison."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from nrsim.errors import NrsimError
from nrsim.report import sections
from nrsim.report.fronts import fronts_section, is_benchmark, tuned_section
from nrsim.report.labels import told_apart
from nrsim.report.page import report_folder, write_page
from nrsim.report.style import own_palette
from nrsim.results.comparison import load_results
from nrsim.results.folders import unlinked
from nrsim.results.result import Result
from nrsim.results.verdict import verdict_of

Folder = str | os.PathLike[str]


def write_report(
    results: Result | Iterable[Result] | Folder,
    out: Folder | None = None,
    *,
    sweeps: Sequence[str] = (),
) -> Path:
    """Write the report of results, or of the folder that holds them, and return its page.

    Args:
        out: a new or empty folder, or that of an earlier report. For a folder, it is by default its `report`.
        sweeps: further figures of the summary, such as `sinr_db.p5`, to draw against each setting that was varied.
    """
    if isinstance(results, str | os.PathLike):
        out = out or unlinked(Path(results) / "report")
        results = load_results(results)
    shown = told_apart(results)
    if out is None or not shown:
        raise NrsimError("A report needs at least one result, and a folder to be written to.")
    with own_palette(shown):
        if is_benchmark(shown) and not sweeps:  # its settings were tuned, and not swept
            leading = [fronts_section(shown), sections.key_figures(shown), tuned_section(shown)]
        else:
            further = [sweeps] if isinstance(sweeps, str) else sweeps
            leading = [sections.key_figures(shown), sections.sweeps(shown, further)]
        parts = [
            *leading,
            sections.throughput(shown),
            sections.accuracy(shown),
            sections.overhead(shown),
            sections.own_kpis(shown),
            sections.all_figures(shown),
            sections.tr38843(shown),
            sections.modes(shown),
            sections.maps(shown),
            sections.network(shown),
            sections.settings(shown[0].scenario),
        ]
        filled = [each for each in parts if each.figures or each.table is not None]
        origins = " ".join(dict.fromkeys(map(about, shown)))
        verdict = verdict_of(shown)
        tables = {"summary": shown.table}
        return write_page(report_folder(out), "nrsim report", origins, shown.notes(), filled, tables, verdict)


def about(result: Result) -> str:
    manifest = result.manifest
    version = result.manifest["versions"]["nrsim"]
    return f"{len(manifest['drops'])} drop(s) with seed {manifest['seed']}, simulated by nrsim {version}."
