"""The card of `universal`: what it saw, and how it does on arrays and deployments that it did not see."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nrsim.predictors.onnx_file import session_of
from nrsim.predictors.universal.set_b import chosen_set_b
from nrsim.simulation.scoring import MARGIN_DB
from nrsim.training.card import markdown_table
from nrsim.training.universal.lessons import exact_lesson
from nrsim.training.universal.worlds import World

_SHARES = {"a quarter": 1 / 4, "an eighth": 1 / 8}
_FEWEST_BEAMS = 4
_WORST = 4
_RANGES = {
    "Rows of elements": "gnb.rows",
    "Columns of elements": "gnb.columns",
    "Site distance, m": "network.isd_m",
    "Speed, km/h": "ue.speed_kmph",
    "Period, ms": "measurement.period_ms",
}


class _Tested(NamedTuple):
    """For each of `_SHARES`, the share of UEs within 1 dB."""

    world: World
    own: list[float]
    strongest: list[float]


def universal_card(content: bytes, training: Sequence[World], held_out: Sequence[World], facts: dict[str, int]) -> str:
    tested = [_test(content, world) for world in held_out]
    headings = [f"From {name}" for name in _SHARES]
    models = sorted({world.scenario.channel.model for world in held_out})
    groups = {model: [each for each in tested if each.world.scenario.channel.model == model] for model in models}
    worst = sorted(tested, key=lambda each: each.own[0])[:_WORST]
    paragraphs = [
        "# `universal`",
        "One model for any array, codebook and Set B, told the beams' patterns. By default it measures a quarter.",
        f"It has {facts['parameters']:,} parameters, in {len(content):,} bytes.",
        "## What it saw",
        f"{len(training)} simulated drops of TR 38.901 at 30 GHz, each with an array and a codebook of its own. It saw "
        "no measured or ray-traced channel.",
        markdown_table(["", ""], _seen(training).items()),
        "The beams were steered, tapered, widened, coarsely phased or irregular, and a quarter of the arrays had "
        "calibration errors. Set B was regular, random, SSB, or changed over a history of up to 4 occasions. Reports "
        "were exact, noisy, quantised or partial. Some sweeps had a noise floor, and told only the order of the beams.",
        "## Accuracy on codebooks that it did not see",
        "The share of UEs within 1 dB of their best beam, from exact measurements of its own Set B. In brackets is the "
        "strongest beam of that Set B.",
        markdown_table(
            ["Channel", "Codebooks", *headings], ([name, len(group), *_means(group)] for name, group in groups.items())
        ),
        "## Where it fails",
        "It needs about two measured beams for each column of the array, and more where Set A has many rows. On a "
        "trace whose measured beams are as far apart as a beam is wide, it can do worse than the strongest of them. "
        "Of the codebooks above, these were its worst.",
        markdown_table(
            ["Channel", "Array", "Set A", *headings], ([*_about(each.world), *_means([each])] for each in worst)
        ),
        "## To rebuild it",
        f"    nrsim train --recipe universal --epochs {facts['epochs']} --seed {facts['seed']} --out rebuilt",
    ]
    return "\n\n".join(paragraphs) + "\n"


def _test(content: bytes, world: World) -> _Tested:
    tested = _Tested(world, [], [])
    for share in _SHARES.values():
        beams = max(round(share * world.geometry.set_a), _FEWEST_BEAMS)
        set_b = list(chosen_set_b(content, world.geometry, beams))
        lesson = exact_lesson(world, set_b)
        [scores] = session_of(content).run(["scores"], lesson.feeds)
        truth_dbm = lesson.truth_dbm[:, 0]
        is_near = truth_dbm.max(axis=1, keepdims=True) - truth_dbm < MARGIN_DB
        tested.own.append(np.take_along_axis(is_near, scores.argmax(axis=2), axis=1).mean())
        tested.strongest.append(is_near[:, set_b].any(axis=1).mean())
    return tested


def _means(group: Sequence[_Tested]) -> list[str]:
    own = np.mean([each.own for each in group], axis=0)
    strongest = np.mean([each.strongest for each in group], axis=0)
    return [f"{a:.3f} ({b:.3f})" for a, b in zip(own, strongest, strict=True)]


def _about(world: World) -> list[Any]:
    gnb = world.scenario.gnb
    return [world.scenario.channel.model, f"{gnb.rows} x {gnb.columns}", gnb.set_a]


def _seen(worlds: Sequence[World]) -> dict[str, str]:
    scenarios = [world.scenario for world in worlds]
    values = {title: [each.value(key) for each in scenarios] for title, key in _RANGES.items()}
    values["Beams in Set A"] = [each.gnb.set_a for each in scenarios]
    models = Counter(each.channel.model for each in scenarios)
    channels = ", ".join(f"{model} ({count})" for model, count in models.most_common())
    return {"Channels": channels} | {title: f"{min(each):g} to {max(each):g}" for title, each in values.items()}
