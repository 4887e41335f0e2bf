"""The `nrsim` command. The library is imported inside each command, so that `--help` is quick."""

import sys
from typing import Annotated

import typer

import nrsim
from nrsim.cli import options as o
from nrsim.cli.benchmark import benchmark
from nrsim.cli.calibrate import calibrate
from nrsim.cli.chart import chart
from nrsim.cli.check import check
from nrsim.cli.listing import list_names
from nrsim.cli.printing import json_printer, print_summaries, progress_bars, say
from nrsim.cli.studies import paper, report
from nrsim.cli.tables import Tables, check_tables, write_tables
from nrsim.cli.training import collect, evaluate, train
from nrsim.errors import NrsimError
from nrsim.simulation.memory_caps import check_loadable, explaining_memory_errors

app = typer.Typer(
    help="Simulate 5G-Advanced AI/ML beam management.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
def run(
    scenario: o.ScenarioName = "default",
    predictor: Annotated[list[str] | None, typer.Option(metavar="P", help=o.PREDICTOR_HELP)] = None,
    settings: o.Settings = None,
    set_b: o.SetB = None,
    drops: o.Drops = 1,
    precision: o.Precision = None,
    max_drops: o.MaxDrops = o.MAX_DROPS,
    seed: o.Seed = 0,
    workers: o.Workers = 1,
    out: o.Out = None,
    table: Tables = None,
    as_json: o.Json = False,
    verbose: o.Verbose = 0,
    training_drops: o.TrainingDrops = False,
    scheduler: o.Scheduler = None,
    trace: o.Trace = None,
    trace_unit: o.TraceUnit = None,
    paths: o.RayPaths = None,
    extend: o.Extend = None,
) -> None:
    """Run one predictor or scheme, and print the summary."""
    if predictor and len(predictor) > 1:
        raise NrsimError("`nrsim run` takes one predictor. For several, use `nrsim compare`.")
    print_json = json_printer() if as_json else None
    o.show_events(verbose)
    check_tables(table)
    loaded = o.parse_scenario(scenario, settings, trace, trace_unit, paths)
    with progress_bars(kept_in=out) as bar:
        result = nrsim.run(
            loaded,
            predictor[0] if predictor else None,
            drops=drops,
            precision=o.parse_precision(precision),
            max_drops=max_drops,
            seed=seed,
            workers=workers,
            out=out,
            progress=bar("Simulating", None if precision else drops),
            set_b=o.parse_set_b(set_b),
            training_drops=training_drops,
            executor=scheduler,
            summary_only=out is None,
            **o.parse_extensions(extend),
        )
    if print_json:
        print_json(result.summary)
    else:
        print_summaries([result])
    write_tables(table, [result])
    if out:
        say(f"Results: {out}", stderr=as_json)


@app.command()
def compare(
    predictor: Annotated[list[str], typer.Option(metavar="P", help=f"{o.PREDICTOR_HELP} Repeat for each.")],
    scenario: o.ScenarioName = "default",
    vary: Annotated[list[str] | None, typer.Option(metavar="KEY=V1,V2", help="Run each value of a setting.")] = None,
    settings: o.Settings = None,
    set_b: o.SetB = None,
    drops: o.Drops = 1,
    precision: o.Precision = None,
    max_drops: o.MaxDrops = o.MAX_DROPS,
    seed: o.Seed = 0,
    workers: o.Workers = 1,
    out: o.Out = None,
    table: Tables = None,
    as_json: o.Json = False,
    verbose: o.Verbose = 0,
    scheduler: o.Scheduler = None,
    baseline: Annotated[str | None, typer.Option(metavar="P", help=o.BASELINE_HELP)] = None,
    trace: o.Trace = None,
    trace_unit: o.TraceUnit = None,
    paths: o.RayPaths = None,
    extend: o.Extend = None,
) -> None:
    """Run several predictors on the same drops, with paired intervals. With --out, also draw a figure."""
    from nrsim.study.comparison import runs

    print_json = json_printer() if as_json else None
    o.show_events(verbose)
    check_tables(table)
    loaded = o.parse_scenario(scenario, settings, trace, trace_unit, paths)
    grid = o.parse_grid(vary)
    with progress_bars(kept_in=out) as bar:
        results = nrsim.compare(
            loaded,
            predictor,
            vary=grid,
            drops=drops,
            precision=o.parse_precision(precision),
            max_drops=max_drops,
            seed=seed,
            workers=workers,
            out=out,
            progress=bar("Simulating", None if precision else runs(predictor, grid) * drops),
            set_b=o.parse_set_b(set_b),
            baseline=baseline,
            executor=scheduler,
            summary_only=out is None,
            **o.parse_extensions(extend),
        )
    if print_json:
        print_json([result.summary for result in results])
    else:
        print_summaries(results)
    write_tables(table, results)
    if out:
        from nrsim.report.glance import comparison_figure
        from nrsim.report.images import write_figure

        write_figure(out.expanduser() / "comparison.png", comparison_figure(results))
        say(f"Results: {out}\nFigure: {out / 'comparison.png'}", stderr=as_json)


app.command()(benchmark)
app.command()(collect)
app.command()(train)
app.command()(evaluate)
app.command()(check)
app.command()(report)
app.command()(paper)
app.command()(calibrate)
app.command()(chart)
app.command("list")(list_names)


def main() -> None:
    try:
        check_loadable("nrsim")
        with explaining_memory_errors():
            app(prog_name="nrsim")
    except (NrsimError, OSError) as error:
        say(f"Error: {error}", stderr=True)
        sys.exit(2 if isinstance(error, NrsimError) else 1)
