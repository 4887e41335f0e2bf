"""`nrsim calibrate`."""

import os
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from nrsim.cli import options as o
from nrsim.cli.printing import json_printer, print_table, progress_bars, say
from nrsim.errors import NrsimError


def calibrate(
    model: Annotated[str, typer.Option(help="UMa, UMi or InH.")] = "UMa",
    carrier_ghz: Annotated[float, typer.Option(help="Carrier frequency.")] = 30,
    phase: Annotated[str, typer.Option(help="large_scale (7.8.1) or full (7.8.2).")] = "large_scale",
    config: Annotated[int | None, typer.Option(help="The gNB antenna of the full phase: 1 (default) or 2.")] = None,
    reference: Annotated[Path | None, typer.Option(metavar="CSV", help="Curves to compare with and plot.")] = None,
    figure: Annotated[Path | None, typer.Option(metavar="FILE", help="A new file for the plot.")] = None,
    ues: Annotated[int, typer.Option(help="UEs, rounded up to whole drops.")] = 5700,
    settings: o.Settings = None,
    seed: o.Seed = 0,
    workers: o.Workers = 1,
    as_json: o.Json = False,
) -> None:
    """Calibrate the channel by TR 38.901 7.8."""
    from nrsim.study import calibration
    from nrsim.study.reference_curves import deviations, read_reference

    print_json = json_printer() if as_json else None
    scenario = calibration.calibration_scenario(model, carrier_ghz, o.parse_settings(settings))
    model = scenario.channel.model
    carrier_ghz = scenario.carrier.frequency_ghz
    theirs = read_reference(reference, model, carrier_ghz, phase, config) if reference else {}
    title = f"{model} {carrier_ghz:g} GHz {phase}" + (f" config {config or 1}" if phase == "full" else "")
    if figure is None and reference:
        names = (Path(f"calibration-{title.replace(' ', '-')}{f'-{n}' * (n > 1)}.png") for n in count(1))
        figure = next(name for name in names if not os.path.lexists(name))
    if figure and (
        os.path.lexists(figure) or not figure.parent.is_dir() or figure.suffix not in (".png", ".pdf", ".svg")
    ):
        raise NrsimError(f"--figure {figure}: give a new .png, .pdf or .svg file in a folder that exists.")
    with progress_bars() as bar:
        curves = calibration.calibrate(
            scenario, phase, config, ues=ues, seed=seed, workers=workers, progress=lambda n: bar("Calibrating", n)
        )

    if print_json:
        print_json(curves)
    else:
        rows = ([name, *(f"{curve[p]:.1f}" for p in (5, 10, 50, 90, 95))] for name, curve in curves.items())
        print_table([title, "5%", "10%", "50%", "90%", "95%"], rows, numeric=True)
    if theirs:
        gaps = deviations(curves, theirs)
        units = {name: " dB" if name.endswith("_db") else "%" for name in gaps}
        rows = ([name, *(f"{gap:+.1f}{units[name]}" for gap in pair.values())] for name, pair in gaps.items())
        print_table(["nrsim less the reference", "At 50%", "Largest, 10 to 90%"], rows, numeric=True, stderr=as_json)
        for name in theirs.keys() - curves.keys():
            say(f"Note: the reference's {name} is not a metric of this phase.", stderr=as_json)
    if figure:
        from nrsim.report.calibration import calibration_figure
        from nrsim.report.images import write_figure

        write_figure(figure, calibration_figure(title, curves, theirs))
        say(f"Figure: {figure}", stderr=as_json)
