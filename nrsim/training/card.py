"""A model's card, in Markdown. Its second paragraph is the line that `nrsim list` shows."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from nrsim.scenario.scenario import Scenario
from nrsim.training.dataset import Dataset
from nrsim.training.recipes import METHODS, Recipe

_NOT_OF_THE_DATA = ("duration_s", "warmup_s", "predictor", "link.", "monitoring.")
_SCORES = {"top1": "Top-1", "within_1db": "Within 1 dB", "edge_within_1db": "At the edge", "gap_db": "Gap, dB"}
_OWN_SCORES = {"rsrp_error_db": "RSRP error, dB", "calibration_error": "Calibration error"}


def card(
    path: Path,
    plan: Recipe,
    datasets: Sequence[Dataset],
    held_out: Sequence[dict[str, Any]],
    facts: dict[str, int],
    command: str,
) -> str:
    spec = plan.spec
    size = "{parameters:,} parameters, {flops:,} FLOPs a prediction".format(**facts)
    about = {
        "Set B": ("SSB beams " if spec.set_b_codebook == "ssb" else "") + ", ".join(map(str, spec.set_b)),
        "History, horizon": f"{spec.history}, {spec.horizon}",
        "Partial reports": "accepted" if spec.partial_reports else "not accepted",
        "Codebooks": "; ".join(spec.codebook_ids),
        "Network": f"{_code(plan.network)}: {size}, {path.stat().st_size:,} bytes",
        "Training": f"{METHODS[plan.method]}. Epochs: {facts['epochs']}. Seed: {facts['seed']}",
    }
    names = [_code(each.folder.name) for each in datasets]
    data = (
        [name, each.seed, len(each.drops()), f"{len(each):,}", each.side, _settings(each)]
        for name, each in zip(names, datasets, strict=True)
    )
    headings = [*_SCORES.values(), *_OWN_SCORES.values(), *["Within 1 dB, by step"] * (spec.horizon > 1)]
    scores = (
        [
            name,
            f"{each['samples']:,}",
            *(f"{_figure(each[key])} ({_figure(each['baseline'][key])})" for key in _SCORES),
            *(_figure(each[key]) for key in _OWN_SCORES),
            *[", ".join(map(_figure, each["within_1db_by_step"]))] * (spec.horizon > 1),
        ]
        for name, each in zip(names, held_out, strict=True)
    )
    paragraphs = [
        f"# {_code(path.stem)}",
        plan.description,
        markdown_table(["", ""], about.items()),
        "## Data",
        f"Each set is split 80/10/10 by {' or '.join(dict.fromkeys(each.split_by for each in datasets))}.",
        markdown_table(["Set", "Seed", "Drops", "Rows", "View", "Settings, beside `paper-sbp`"], data),
        "## Accuracy on the test drops",
        "In brackets is the strongest beam of the same Set B.",
        markdown_table(["Set", "Samples", *headings], scores),
        "## To rebuild it",
        "\n".join(f"    {line}" for line in command.splitlines()),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _settings(data: Dataset) -> str:
    """Those that differ from the paper's network, short of what its channel model and profile bring with them."""
    own = data.scenario.values()
    paper = Scenario.load("paper-sbp")
    if data.scenario.channel_file:
        return _code(Path(data.scenario.channel_file.path).name)
    leaders = {key: own[key] for key in ("channel.model", "signalling.profile")}
    usual = paper.override(leaders).values() | {key: paper.value(key) for key in leaders}
    changed = (key for key in own if own[key] != usual[key] and not key.startswith(_NOT_OF_THE_DATA))
    script = [f"the script {_code(data.script)}"] if data.script else []
    return ", ".join([*(f"{key}={str(own[key]).replace('|', ' '):.60}" for key in changed), *script])


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _code(text: str) -> str:
    """A name that the user chose, as text that no Markdown reader acts on."""
    return "`" + re.sub(r"[`|\s]", " ", text) + "`"


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = (f"| {' | '.join(map(str, row))} |" for row in rows)
    return "\n".join([f"| {' | '.join(headings)} |", "|---" * len(headings) + "|", *lines])
