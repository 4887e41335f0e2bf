"""`nrsim report` and `nrsim paper`."""

from pathlib import Path
from typing import Annotated

import typer

import nrsim
from nrsim.cli import options as o
from nrsim.cli.printing import json_printer, print_table, progress_bars, say

_SWEEP_HELP = "Also draw this figure of the summary, such as sinr_db.p5, against each varied setting. Repeatable."


def report(
    results: Annotated[Path, typer.Argument(metavar="DIR", help="What `--out` stored.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default, DIR/report.")] = None,
    sweep: Annotated[list[str] | None, typer.Option(metavar="KEY", help=_SWEEP_HELP)] = None,
) -> None:
    """Write an HTML page, and each figure as PNG, PDF and CSV."""
    from nrsim.report.paper import write_paper_report
    from nrsim.results.folders import unlinked
    from nrsim.study.paper import is_paper

    loaded = nrsim.load_results(results)
    out = out or unlinked(results / "report")
    if not is_paper(loaded):
        page = nrsim.write_report(loaded, out, sweeps=sweep or ())
    elif sweep:
        raise nrsim.NrsimError("The report of `nrsim paper` has the paper's figures, and takes no --sweep.")
    else:
        page = write_paper_report(loaded, out)
    say(f"Report: {page}")


def paper(
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default, results/paper or paper-quick.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Five short drops, for a first look.")] = False,
    drops: Annotated[int | None, typer.Option(help="By default, the paper's ten.")] = None,
    seed: o.Seed = 0,
    workers: o.AllWorkers = None,
    scheduler: o.Scheduler = None,
    as_json: o.Json = False,
) -> None:
    """Repeat the whole evaluation of arXiv 2404.15326, and set its numbers beside nrsim's."""
    from nrsim.report.paper import claims_text, table_ii_text, write_paper_report
    from nrsim.results.folders import unlinked
    from nrsim.simulation.memory import affordable_workers
    from nrsim.study.paper import DROPS, QUICK_DROPS, cases, run_paper
    from nrsim.study.paper_claims import claims, table_ii

    print_json = json_printer() if as_json else None
    out = out or unlinked(unlinked(Path("results")) / f"paper{'-quick' * quick}")
    drops = (QUICK_DROPS if quick else DROPS) if drops is None else drops
    workers = affordable_workers(nrsim.Scenario.load("paper-tbp")) if workers is None else workers
    with progress_bars(kept_in=out) as bar:
        progress = bar("Simulating", drops * len(list(cases())))
        results = run_paper(
            out, quick=quick, drops=drops, seed=seed, workers=workers, executor=scheduler, progress=progress
        )
    page = write_paper_report(results, unlinked(out / "report"))
    if print_json:
        print_json([result.summary for result in results])
    else:
        for table in (claims_text(claims(results)), table_ii_text(table_ii(results))):
            print_table(list(table.columns), table.to_numpy().tolist())
    say(f"Report: {page}", stderr=as_json)
