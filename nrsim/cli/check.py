"""`nrsim check`."""

from typing import Annotated, Any

import typer

import nrsim
from nrsim.cli import options as o
from nrsim.cli.printing import json_printer, print_table, say

_FIGURES = {"top1": "Top-1", "top4": "Top-4", "within_1db": "Within 1 dB", "gap_db": "Gap, dB"}
_FIGURES |= {"served_within_1db": "Served within 1 dB", "mor_ue": "CSI-RS saved"}


def check(
    predictor: Annotated[str, typer.Argument(metavar="P", help=o.PREDICTOR_HELP)],
    scenario: Annotated[
        str | None, typer.Option(metavar="S", help="A preset's name or a TOML file. By default, a preset that fits.")
    ] = None,
    settings: o.Settings = None,
    set_b: o.SetB = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
    trace: o.Trace = None,
    trace_unit: o.TraceUnit = None,
    paths: o.RayPaths = None,
) -> None:
    """Look for faults in a predictor or scheme, and give its size, FLOPs, latency and accuracy.

    P may also be your own procedure, scheduler, traffic, mobility, handover rule or KPI, as file.py:Name.
    """
    show = json_printer() if as_json else _print
    changes = o.file_settings(trace, trace_unit, paths) | o.parse_settings(settings)
    report = nrsim.check(predictor, scenario, settings=changes, set_b=o.parse_set_b(set_b), seed=seed)
    show(report)
    raise typer.Exit(0 if report["sound"] else 1)


def _text(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _print(report: dict[str, Any]) -> None:
    changes = ", ".join(f"{key}={value}" for key, value in report["settings"].items())
    name = report["extension" if "extension" in report else "predictor"]
    say(f"{name} on {report['scenario']}{f' ({changes})' * bool(changes)}\n")
    if "extension" in report:
        _print_extension(report)
    else:
        _print_predictor(report)
    for note in report["notes"]:
        say(f"Note: {note}.")
    for number, finding in enumerate(report["findings"], 1):
        cases = f"\n   Seen with: {'; '.join(finding['cases'])}." * bool(finding["cases"])
        say(f"\n{number}. {finding['problem']}{cases}\n   Remedy: {finding['remedy']}")
    say("\nNo fault found." if report["sound"] else f"\nFaults found: {len(report['findings'])}.")


def _print_predictor(report: dict[str, Any]) -> None:
    costs = [
        ("Bytes", _text(report["bytes"], ",")),
        ("Parameters", _text(report["parameters"], ",")),
        ("FLOPs a prediction", _text(report["flops"], ",")),
        ("Latency for one UE, us", _text(report["latency_us"], ",.1f")),
        (f"Latency per UE among {report['batch']}, us", _text(report["batch_latency_us_per_ue"], ",.1f")),
    ]
    if known := [row for row in costs if row[1] != "-"]:
        print_table(["Cost", ""], known, numeric=True)
    named = {report["predictor"]: report["accuracy"], "Strongest of Set B": report["baseline"]}
    if columns := {name: figures for name, figures in named.items() if figures}:
        rows = [[title, *(_text(each[key], ".3f") for each in columns.values())] for key, title in _FIGURES.items()]
        rows.append(["Samples", *(_text(each["samples"], ",") for each in columns.values())])
        print_table(["Accuracy", *columns], rows, numeric=True)
    if report["operators_not_counted"]:
        say(f"Note: FLOPs leave out {', '.join(report['operators_not_counted'])}.")


def _print_extension(report: dict[str, Any]) -> None:
    rows = [("Taken as", ", ".join(report["roles"]))]
    if report["cpu_s"] is not None:
        rows.append((f"CPU seconds for {report['duration_s']:g} s", f"{report['cpu_s']:.2f}"))
        rows.append(("CPU seconds without it", f"{report['cpu_without_s']:.2f}"))
    rows += [(f"Rows in {name}", f"{count:,}") for name, count in report["tables"].items()]
    rows += [(f"Mean {name}", _text(mean, ".5g")) for name, mean in report["kpis"].items()]
    print_table(["Extension", ""], rows, numeric=True)
