"""The recipe `universal`: draw worlds, fit the network to lessons from them, export it, and test it on others."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from nrsim.errors import NrsimError
from nrsim.predictors.onnx_file import new_session
from nrsim.predictors.universal.inputs import MEASUREMENTS, Setup
from nrsim.predictors.universal.predictor import FORMAT, FORMAT_KEY, OUTPUTS
from nrsim.runs.workers import Progress, locally
from nrsim.simulation.scoring import MARGIN_DB
from nrsim.training.building import one_thread
from nrsim.training.export import onnx_content
from nrsim.training.fitting import Outputs, loss, optimiser_of
from nrsim.training.universal.card import universal_card
from nrsim.training.universal.lessons import Lesson, draw_lesson
from nrsim.training.universal.network import Universal
from nrsim.training.universal.worlds import World, make_world

WORLDS = 300
EPOCHS = 10
STEPS = 500  # in an epoch
_HELD_OUT_ONE_IN = 10
_LESSONS_A_STEP = 2
_UES_A_LESSON = 128
_DEPTH_DB = 30  # below the best beam, to which RSRP is learnt
_SCREEN_WEIGHT = 0.3
_FIXED_AXES = {"conditions": 0, "leads": 1}


@one_thread()
def rebuilt(
    epochs: int | None, seed: int, workers: int, stage: Callable[[str, int], Progress]
) -> tuple[bytes, list[dict[str, float]], str]:
    """The ONNX file's content, the curves and the card."""
    epochs = epochs or EPOCHS
    jobs = (partial(_world, seed, number) for number in range(WORLDS))
    by_number = dict(locally(jobs, workers, stage("Drawing arrays and deployments", WORLDS)))
    training = [by_number[number] for number in range(WORLDS) if number % _HELD_OUT_ONE_IN]
    held_out = [by_number[number] for number in range(0, WORLDS, _HELD_OUT_ONE_IN)]
    rng = np.random.default_rng(seed)
    validation = [draw_lesson(world, _UES_A_LESSON, rng) for world in 3 * held_out]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = Universal()
    curves = _fit(network, training, validation, epochs, rng, stage("Training", epochs))
    content = exported(network, validation)
    facts = {"parameters": sum(each.numel() for each in network.parameters()), "epochs": epochs, "seed": seed}
    return content, curves, universal_card(content, training, held_out, facts)


def _world(seed: int, number: int, progress: Progress | None) -> World:
    world = make_world(seed, number)
    if progress is not None:
        progress(1)
    return world


def _fit(
    network: Universal,
    worlds: Sequence[World],
    validation: Sequence[Lesson],
    epochs: int,
    rng: np.random.Generator,
    progress: Progress,
) -> list[dict[str, float]]:
    """No epoch is picked by its validation, so the held-out worlds can also test the model."""
    optimiser, schedule = optimiser_of(network, "own", epochs, STEPS, 1)
    curves = []
    for epoch in range(1, epochs + 1):
        total = 0.0
        for _ in range(STEPS):
            optimiser.zero_grad()
            for number in rng.integers(len(worlds), size=_LESSONS_A_STEP):
                value, _ = _loss_and_gap_db(network, draw_lesson(worlds[number], _UES_A_LESSON, rng))
                value.backward()
                total += float(value.detach()) / _LESSONS_A_STEP
            nn.utils.clip_grad_norm_(network.parameters(), 2, error_if_nonfinite=True)
            optimiser.step()
            schedule.step()
            progress(1 / STEPS)
        with torch.no_grad():
            losses, gaps_db = zip(*(_loss_and_gap_db(network, each) for each in validation), strict=True)
        gap_db = torch.cat(gaps_db).numpy()
        curves.append(
            {
                "epoch": epoch,
                "train_loss": total / STEPS,
                "validation_loss": float(torch.stack(losses).mean()),
                "top1": float(np.mean(gap_db == 0)),
                "within_1db": float(np.mean(gap_db < MARGIN_DB)),
            }
        )
    return curves


def _tensors(lesson: Lesson) -> list[Tensor]:
    return [torch.from_numpy(values) for values in lesson.feeds.values()]


def _loss_and_gap_db(network: Universal, lesson: Lesson) -> tuple[Tensor, Tensor]:
    """The gap [ue] is that of the beam picked for the occasion just measured."""
    rsrp_dbm, is_reported, is_measured, *setup = _tensors(lesson)
    logits, level_dbm, sure, screened = network(rsrp_dbm, is_reported, is_measured, Setup(*setup))
    truth_dbm = torch.from_numpy(lesson.truth_dbm)
    best_dbm = truth_dbm.amax(dim=2, keepdim=True)
    gap_db = (best_dbm - truth_dbm)[:, 0].gather(1, logits[:, 0].argmax(dim=1, keepdim=True))[:, 0]
    truth_dbm = truth_dbm.maximum(best_dbm - _DEPTH_DB)
    known = torch.ones(truth_dbm.shape[:2], dtype=torch.bool)
    at_edge = ~known[:, 0]
    own = loss("own", Outputs(logits, level_dbm, sure), truth_dbm, known, at_edge)
    screen = loss("own", Outputs(screened[:, None]), truth_dbm[:, :1], known[:, :1], at_edge)
    return own + _SCREEN_WEIGHT * screen, gap_db


class _Deployed(nn.Module):
    def __init__(self, network: Universal) -> None:
        super().__init__()
        self.network = network
        self.eval()

    def forward(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        rsrp_dbm, is_reported, is_measured, *setup = inputs
        logits, level_dbm, sure, _ = self.network(rsrp_dbm, is_reported, is_measured, Setup(*setup))
        return logits, sure.softmax(dim=2), level_dbm


def exported(network: Universal, lessons: Sequence[Lesson]) -> bytes:
    """An ONNX file in which every size is free, checked against torch on the `lessons`."""
    model = _Deployed(network)
    names = [*MEASUREMENTS, *Setup._fields]
    # The exporter takes a size of 1 to be fixed.
    example = next(each for each in lessons if all(1 not in values.shape for values in each.feeds.values()))
    free = [
        {axis: torch.export.Dim.DYNAMIC for axis in range(values.ndim) if axis != _FIXED_AXES.get(name)}
        for name, values in example.feeds.items()
    ]
    content = onnx_content(model, (_tensors(example),), names, OUTPUTS, (free,), {FORMAT_KEY: FORMAT})
    session = new_session(content)
    differences = []
    for lesson in lessons:
        with torch.no_grad():
            _, expected, _ = model(_tensors(lesson))
        _, found, _ = session.run(OUTPUTS, lesson.feeds)
        differences.append(np.median(np.abs(found - expected.numpy()).max(axis=(1, 2))))
    # On a few codebooks the solver magnifies rounding, to some points of probability.
    if not (np.median(differences) < 1e-3 and np.max(differences) < 0.15):
        raise NrsimError("The ONNX export of universal gives other probabilities than torch does.")
    return content
