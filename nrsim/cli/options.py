"""The options that commands share, and the text of their values."""

import logging
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

import nrsim
from nrsim.errors import NrsimError

_LONGEST_RUN = 10_000
MAX_DROPS = 200
PREDICTOR_HELP = "A built-in name, model.onnx, file.py:Name or an installed entry point, with any (arguments)."
BASELINE_HELP = (
    "What ratios are to: a predictor, or one result such as 'exhaustive, gnb.rows=4'. By default, the first."
)

ScenarioName = Annotated[str, typer.Argument(metavar="SCENARIO", help="A preset's name or a TOML file.")]
Settings = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting.")]
SetB = Annotated[
    str | None,
    typer.Option(metavar="0,4,...,60", help="Set B of `universal`, `strongest`, or an ONNX file that states none."),
]
Trace = Annotated[Path | None, typer.Option(metavar="FILE", help="Measured sweeps, in place of the channel model.")]
TraceUnit = Annotated[str | None, typer.Option(metavar="linear|dbm", help="The unit of the trace's values.")]
RayPaths = Annotated[Path | None, typer.Option(metavar="FILE", help="Ray-traced paths, in place of the channel model.")]
Drops = Annotated[int, typer.Option(help="Independent drops.")]
Precision = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[FIGURE=]0.5%",
        help="Add drops until the 95% interval is within this much either way. By default it is that of the "
        "geometric-mean throughput; p5=1.5% names another figure. Repeat for each.",
    ),
]
MaxDrops = Annotated[int, typer.Option(help="Where --precision gives up.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same drops.")]
Workers = Annotated[int, typer.Option(help="Processes. The result does not depend on it.")]
AllWorkers = Annotated[int | None, typer.Option(help="Processes. By default, one for each core that fits.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="A new folder for the results, or one to go on with.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]
Extend = Annotated[
    list[str] | None,
    typer.Option(
        metavar="file.py:Name",
        help="Your own procedure, scheduler, traffic, mobility, handover rule or KPI. Repeat for each.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value, and nothing else, on standard output.")]
TrainingDrops = Annotated[bool, typer.Option("--training-drops", help="Run on the drops that `collect` takes.")]
Verbose = Annotated[int, typer.Option("--verbose", "-v", count=True, help="Log events; -vv logs every message.")]


def show_events(verbose: int) -> None:
    from nrsim.ran.log import show_events

    show_events(max(logging.WARNING - 10 * verbose, logging.DEBUG))


def _value(text: str) -> Any:
    """A TOML value, or else the text itself, so that words need no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError, RecursionError:
        return text.strip()


def _pairs(option: str, texts: list[str] | None) -> list[tuple[str, str]]:
    pairs = []
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not equals or not value.strip():
            raise NrsimError(f"{option} {text}: write it as KEY=VALUE, with no space, as in {option} ue.speed_kmph=30.")
        pairs.append((key.strip(), value))
    return pairs


def parse_settings(texts: list[str] | None) -> dict[str, Any]:
    return {key: _value(value) for key, value in _pairs("--set", texts)}


def file_settings(trace: Path | None, unit: str | None, paths: Path | None) -> dict[str, Any]:
    given = {"trace.file": trace, "trace.unit": unit, "paths.file": paths}
    return {key: str(value) for key, value in given.items() if value}


def parse_scenario(
    name: str, settings: list[str] | None, trace: Path | None = None, unit: str | None = None, paths: Path | None = None
) -> nrsim.Scenario:
    return nrsim.Scenario.load(name).override(file_settings(trace, unit, paths) | parse_settings(settings))


def parse_extensions(sources: list[str] | None) -> Any:
    from nrsim.plugins.extensions import by_role

    return by_role(sources or ())


def parse_grid(texts: list[str] | None) -> dict[str, list[Any]]:
    grid: dict[str, list[Any]] = {}
    for key, text in _pairs("--vary", texts):
        values = _value(f"[{text}]")
        words = re.split(r",(?![^()]*\))", text)  # but not among a plugin's arguments
        grid.setdefault(key, []).extend(values if isinstance(values, list) else map(_value, words))
    return grid


def parse_precision(texts: list[str] | None) -> dict[Any, float] | None:
    """By figure, with None for the one that schemes are ranked by."""
    shares = {}
    for text in texts or ():
        figure, _, number = (part.strip() for part in text.rpartition("="))
        try:
            shares[figure or None] = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
        except ValueError:
            raise NrsimError(f"--precision {text}: write it as 0.5%, as 0.005, or as p5=1.5%.") from None
    return shares or None


def parse_set_b(text: str | None) -> list[int] | None:
    """A list of beams, in which `0,4,...,60` goes on in equal steps."""
    if text is None:
        return None
    beams: list[int] = []
    words = iter(re.sub(r"\.{2,}|…", " ... ", text.strip("[] ")).replace(",", " ").split())
    try:
        for word in words:
            if word != "...":
                beams.append(int(word))
                continue
            step = beams[-1] - beams[-2]
            last = int(next(words))
            steps = range(beams[-1] + step, last + step, step)
            if steps[:_LONGEST_RUN][-1] != last:
                raise ValueError
            beams += steps
    except ValueError, IndexError, StopIteration:
        raise NrsimError(f"--set-b {text}: list the beams by index, as in 0,4,8,12 or 0,4,...,60.") from None
    return beams
