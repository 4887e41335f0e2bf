"""`nrsim benchmark`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

import nrsim
from nrsim.cli import options as o
from nrsim.cli.printing import json_printer, print_benchmark, progress_bars, say
from nrsim.cli.tables import Tables, check_tables, write_tables


def benchmark(
    scenario: o.ScenarioName = "default",
    predictor: Annotated[
        list[str] | None,
        typer.Option(metavar="P", help=f"{o.PREDICTOR_HELP} Repeat for each. By default, the scenario's."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Fewer candidates, and fewer and shorter drops.")] = False,
    vary: Annotated[
        list[str] | None, typer.Option(metavar="KEY=V1,V2", help="Search these values too, or in place of the usual.")
    ] = None,
    settings: o.Settings = None,
    set_b: o.SetB = None,
    drops: Annotated[int | None, typer.Option(help="Drops to report. By default 10, or 5 with --quick.")] = None,
    precision: o.Precision = None,
    max_drops: o.MaxDrops = o.MAX_DROPS,
    seed: o.Seed = 0,
    workers: o.AllWorkers = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A new folder, or one to go on with. By default, a new one in results/."),
    ] = None,
    all_tables: Annotated[bool, typer.Option("--all-tables", help="Keep each run's beams and messages too.")] = False,
    table: Tables = None,
    as_json: o.Json = False,
    verbose: o.Verbose = 0,
    scheduler: o.Scheduler = None,
    trace: o.Trace = None,
    trace_unit: o.TraceUnit = None,
    paths: o.RayPaths = None,
    extend: o.Extend = None,
) -> None:
    """Tune legacy and your predictors alike, and say whether ML is worth it on this network."""
    from nrsim.results.folders import unlinked
    from nrsim.simulation.memory import affordable_workers

    print_json = json_printer() if as_json else None
    o.show_events(verbose)
    check_tables(table)
    loaded = o.parse_scenario(scenario, settings, trace, trace_unit, paths)
    out = out or unlinked(Path("results")) / f"benchmark-{datetime.now():%Y%m%d-%H%M%S}"
    with progress_bars(kept_in=out) as bar:
        found = nrsim.benchmark(
            loaded,
            predictor or None,
            quick=quick,
            vary=o.parse_grid(vary),
            drops=drops,
            precision=o.parse_precision(precision),
            max_drops=max_drops,
            seed=seed,
            workers=affordable_workers(loaded) if workers is None else workers,
            executor=scheduler,
            out=out,
            stage=bar,
            set_b=o.parse_set_b(set_b),
            summary_only=not all_tables,
            **o.parse_extensions(extend),
        )
    if print_json:
        print_json(found.as_dict())
    else:
        print_benchmark(found.results)
    write_tables(table, found.results)
    _draw(found, out, as_json)


def _draw(found: nrsim.Benchmark, out: Path, to_stderr: bool) -> None:
    from nrsim.report.fronts import fronts_figure
    from nrsim.report.images import write_figure

    folder = out.expanduser()
    write_figure(folder / "benchmark.png", fronts_figure(found.results))
    nrsim.write_report(found.results, folder / "report")
    say(f"Results: {out}\nFigure: {out / 'benchmark.png'}\nReport: {out / 'report' / 'index.html'}", stderr=to_stderr)
