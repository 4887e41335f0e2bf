"""`nrsim collect`, `nrsim train` and `nrsim evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import nrsim
from nrsim.cli import options as o
from nrsim.cli.printing import json_printer, print_columns, progress_bars, say
from nrsim.cli.tables import Matrices, Tables, check_tables, write_matrices, write_tables
from nrsim.errors import NrsimError, suggest
from nrsim.training import Labels, Side, Split

_SAMPLES_HELP = (
    "Occasions for each UE, or cycles where the scenario skips some; `all` for its duration_s. "
    "By default 1, unless duration_s is --set or the channel comes from a file."
)
_FIGURES = (
    ("Top-1", "top1", ".1%"),
    ("Top-2", "top2", ".1%"),
    ("Top-4", "top4", ".1%"),
    ("Top-1/2", "top1_of_2", ".1%"),
    ("Top-1/4", "top1_of_4", ".1%"),
    ("Within 1 dB", "within_1db", ".1%"),
    ("Strongest of Set B, within 1 dB", "baseline.within_1db", ".1%"),
    ("Cell edge, within 1 dB", "edge_within_1db", ".1%"),
    ("Mean RSRP gap, dB", "gap_db", ".2f"),
    ("No prediction", "no_prediction_share", ".1%"),
    ("Error of predicted RSRP, dB", "rsrp_error_db", ".2f"),
    ("Calibration error", "calibration_error", ".1%"),
    ("RS overhead reduction", "mor_option1", ".1%"),
    ("Report bits per UE and s", "report_bits_per_ue_s", ",.0f"),
    ("Parameters", "model.parameters", ",.0f"),
    ("FLOPs", "model.flops", ",.0f"),
    ("Samples", "samples", ",.0f"),
)


def _option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


def collect(
    out: Annotated[Path, _option("DIR", "A new folder for the data set, or one to go on with.")],
    scenario: o.ScenarioName = "default",
    settings: o.Settings = None,
    drops: Annotated[int | None, _option("N", "By default 200, or 1 where the channel comes from a file.")] = None,
    samples: Annotated[str | None, _option("N|all", _SAMPLES_HELP)] = None,
    every: Annotated[int, _option("K", "Keep one occasion in K.")] = 1,
    side: Annotated[Side, typer.Option(help="Store what UEs measured, or what their reports carried.")] = "ue",
    set_b: Annotated[str | None, _option("0,4,...,60", "Set B. By default, that of the scenario's predictor.")] = None,
    predictor: Annotated[str | None, _option("P", "Take this predictor's Set B.")] = None,
    seed: o.Seed = 0,
    workers: o.Workers = 1,
    as_json: o.Json = False,
    trace: o.Trace = None,
    trace_unit: o.TraceUnit = None,
    paths: o.RayPaths = None,
    extend: Annotated[list[str] | None, _option("file.py:Name", "Your own procedure or mobility model.")] = None,
) -> None:
    """Collect a data set of beam measurements, on drops that no run meets."""
    from nrsim.training.collection import usual_drops

    print_json = json_printer() if as_json else None
    changes = o.parse_settings(settings)
    samples = samples or ("all" if "duration_s" in changes else None)
    if samples is not None and samples != "all" and (not samples.isdecimal() or "duration_s" in changes):
        raise NrsimError("--samples takes a whole number, or `all` to go with duration_s.")
    if set_b is not None and predictor is not None:
        raise NrsimError("Give --set-b or --predictor, not both.")
    loaded = o.parse_scenario(scenario, settings, trace, trace_unit, paths)
    extensions = o.parse_extensions(extend)
    if unused := extensions.keys() - {"procedures", "mobility"}:
        raise NrsimError(f"collect takes only procedures and a mobility model, not {' or '.join(sorted(unused))}.")
    drops = usual_drops(loaded) if drops is None else drops
    with progress_bars(kept_in=out) as bar:
        data = nrsim.collect(
            loaded,
            out,
            drops=drops,
            every=every,
            side=side,
            set_b=predictor or o.parse_set_b(set_b),
            seed=seed,
            samples="all" if samples == "all" else int(samples) if samples else None,
            workers=workers,
            progress=bar("Collecting", drops),
            **extensions,
        )
    notes = data.manifest["notes"]
    if print_json:
        about = {"data": data.name, "drops": drops, "rows": len(data), "side": data.side, "set_b": data.set_b}
        print_json(about | {"notes": notes})
    else:
        say(f"{len(data):,} rows, of {len(data.occasions):,} occasion(s) for each UE in {drops:,} drop(s): {out}")
        if samples is None and not loaded.channel_file:
            say("Note: that is one sample, whatever duration_s is. For more, give --samples N, or `all`.")
        for note in notes:
            say(f"Note: {note}.")


def train(
    out: Annotated[Path, _option("FILE.onnx|DIR", "The model. Its card and curves go beside it.")],
    data: Annotated[list[str] | None, typer.Argument(help="Data sets. With none, the recipe collects its own.")] = None,
    recipe: Annotated[str | None, _option("NAME", "Train as this bundled model was. Otherwise as nrsim's.")] = None,
    start_from: Annotated[str | None, _option("MODEL", "Fine-tune this model, by name or file.", "--from")] = None,
    network: Annotated[str | None, _option("file.py:Name", "Your own torch.nn.Module.")] = None,
    set_b: Annotated[str | None, _option("0,4,...,60", "Set B. By default the recipe's, or the data set's.")] = None,
    history: Annotated[int | None, _option("N", "Occasions that the model is shown.")] = None,
    horizon: Annotated[int | None, _option("N", "Occasions that it predicts.")] = None,
    labels: Annotated[Labels, typer.Option(help="Error-free RSRP, or Set A as it was measured.")] = "genie",
    epochs: Annotated[int | None, _option("N", "Passes over the data. By default, fewer for more data.")] = None,
    device: Annotated[str | None, _option("NAME", "A torch device. By default a GPU, where there is one.")] = None,
    keep_data: Annotated[Path | None, _option("DIR", "Keep the data sets of a recipe here, or reuse them.")] = None,
    seed: Annotated[int, typer.Option(help="Of the first weights and the order of samples.")] = 0,
    workers: Annotated[int, typer.Option(help="Processes that collect a recipe's data.")] = 1,
    as_json: o.Json = False,
) -> None:
    """Train a predictor and export it to ONNX. Needs the `train` extra."""
    from nrsim.report.images import image
    from nrsim.report.training import curves_figure

    print_json = json_printer() if as_json else None
    with progress_bars() as bar:
        trained = nrsim.train(
            data,
            out,
            recipe=recipe,
            start_from=start_from,
            network=network,
            set_b=o.parse_set_b(set_b),
            history=history,
            horizon=horizon,
            labels=labels,
            epochs=epochs,
            seed=seed,
            device=device,
            keep_data=keep_data,
            workers=workers,
            stage=bar,
            _draw_curves=lambda curves: image(curves_figure(curves)),
        )
    if trained.held_out or print_json:  # the figures of `universal` are in its card
        _show(trained.held_out, print_json)
    files = {"Model": trained.path.suffix, "Card": ".md", "Curves": ".png"}
    say("\n".join(f"{what}: {trained.path.with_suffix(suffix)}" for what, suffix in files.items()), stderr=as_json)


def evaluate(
    data: Annotated[list[str], typer.Argument(help="Data sets.")],
    predictor: Annotated[list[str], _option("P", f"{o.PREDICTOR_HELP} Repeat for each.")],
    split: Annotated[Split, typer.Option(help="The drops to score.")] = "test",
    side: Annotated[Side | None, typer.Option(help="Where the predictor runs. By default, as in the scenario.")] = None,
    set_b: o.SetB = None,
    as_json: o.Json = False,
    tables: Tables = None,
    matrices: Matrices = None,
    kpi: Annotated[str | None, _option("KEY", "What --matrix shows, such as within_1db. By default, top1.")] = None,
) -> None:
    """Score predictors on data sets, beside the strongest beam of their Set B."""
    from nrsim.plugins.loader import takes_set_b

    print_json = json_printer() if as_json else None
    check_tables([*(tables or ()), *(matrices or ())])
    datasets = list(map(nrsim.Dataset, data))
    if kpi is not None:
        _check_kpi(kpi, matrices, datasets)
    rows = []
    with progress_bars() as bar:
        progress = bar("Scoring", len(predictor) * sum(len(each.drops(split)) for each in datasets))
        for name in predictor:
            beams = o.parse_set_b(set_b) if takes_set_b(name, predictor) else None
            rows += nrsim.evaluate(datasets, name, split=split, side=side, set_b=beams, progress=progress)
    _show(rows, print_json)
    write_tables(tables, rows)
    write_matrices(matrices, rows, kpi or "top1")


def _check_kpi(kpi: str, matrices: list[Path] | None, datasets: list[Any]) -> None:
    from nrsim.report.results_table import KPIS

    if not matrices:
        raise NrsimError("--kpi chooses what --matrix shows. Give that too.")
    instants = range(1, 1 + max(each.scenario.measurement.skipped_occasions for each in datasets))
    known = [*KPIS, *(f"by_instant.{instant}.{key}" for instant in instants for key in KPIS)]
    if kpi not in known:
        raise NrsimError(f"These data sets give no KPI '{kpi}'. {suggest(kpi, known)}")


def _show(rows: list[dict[str, Any]], print_json: Any) -> None:
    if print_json:
        print_json(rows)
        return
    from nrsim.report.table_entries import EvaluationEntry

    instants = max(row["skipped_occasions"] for row in rows)
    figures = list(_FIGURES)
    for instant in range(1, instants + 1) if instants > 1 else ():
        figures.append((f"Within 1 dB, instant {instant}", f"by_instant.{instant}.within_1db", ".1%"))
    # An interval goes under its figure, so that more columns fit.
    cells = {
        title: [format(EvaluationEntry(row).figure(key), form).replace(" (", "\n(") for row in rows]
        for title, key, form in figures
    }
    print_columns([f"{row['predictor']}\n{Path(row['data']).name}" for row in rows], cells)
    for note in dict.fromkeys(note for row in rows for note in row["notes"]):
        say(f"Note: {note}.")
