"""Rebuilds a bundled model from nothing: drops, training, export, and its card."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from nrsim.antenna.beam_sets import staggered_set_b
from nrsim.errors import NrsimError, suggest
from nrsim.lifecycle.kpi import measured_gap_db
from nrsim.predictors.baselines import StrongestMeasured
from nrsim.predictors.contract import Observation, Predictor, PredictorSpec
from nrsim.predictors.onnx_model import OnnxPredictor
from nrsim.results.storage import claimed
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.drop import whole_number
from nrsim.simulation.runner import MAX_DROPS, Progress, checked_run
from nrsim.simulation.scoring import MARGIN_DB
from nrsim.training.samples import collect

RECIPES = {"sbp2_16_64": 16}
_CARD = """\
# {name}

The paper's narrow-to-narrow CNN-DNN: predicts the best of {set_a} beams from {size}.

| | |
|---|---|
| Data | {drops} training drops of `paper-sbp`, seed {seed}: {samples:,} samples, split 80/10/10 by drop |
| Codebook | {codebook} |
| Set B | {set_b} |
| Training | {epochs} epochs of Adam, StepLR from 0.01, cross-entropy |
| Size | {parameters:,} parameters, {flops:,} FLOPs a prediction, {bytes:,} bytes |
| Held-out Top-1, within 1 dB | {model} |
| The same for the strongest of Set B | {baseline} |

Rebuild it with:

    nrsim train {name} --drops {drops} --epochs {epochs} --seed {seed} --out DIR
"""


def train(
    name: str, out: Path, drops: int, epochs: int, seed: int, workers: int, stage: Callable[[str, int], Progress]
) -> str:
    """Write `name`.onnx and its card to the new folder `out`, and return the card. `stage` starts a progress bar."""
    if name not in RECIPES:
        raise NrsimError(f"There is no recipe for '{name}'. {suggest(name, RECIPES)}")
    if not all(map(find_spec, ("torch", "onnx", "onnxscript"))):
        raise NrsimError('Training needs torch. In the checkout, run: pip install ".[train]"')
    scenario = Scenario.load("paper-sbp").override({"warmup_s": 0.04, "duration_s": 0.42})
    drops, seed, workers = checked_run(scenario, whole_number("drops", drops, 3, MAX_DROPS), seed, workers, out)
    epochs, gnb = whole_number("epochs", epochs, 1, 10_000), scenario.gnb
    set_b = staggered_set_b(RECIPES[name], gnb.set_a)
    spec = PredictorSpec(gnb.set_a, set_b, period_ms=scenario.measurement.period_ms, codebook_id=gnb.codebook_id)

    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from nrsim.training.fitting import export, fit
    from nrsim.training.networks import CnnDnn

    with claimed(out) as folder:
        assert folder is not None
        data, tenth = collect(scenario, drops, seed, workers, stage("Collecting", drops)), max(1, drops // 10)
        training, validation, test = map(np.concatenate, (data[: -2 * tenth], data[-2 * tenth : -tenth], data[-tenth:]))
        torch.manual_seed(seed)
        network = fit(CnnDnn(spec), spec, training, validation, epochs, stage("Training", epochs))
        path = folder / f"{name}.onnx"
        path.write_bytes(export(network, spec))
        model = OnnxPredictor(path)
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            expected = network(torch.tensor(test[:, spec.set_b])).numpy()
        np.testing.assert_allclose(_scores(model, test), expected, atol=1e-3, rtol=1e-3, err_msg="the export differs")
        card = _CARD.format(
            name=name, set_a=spec.set_a, size=len(set_b), drops=drops, seed=seed, samples=sum(map(len, data)),
            codebook=spec.codebook_id, set_b=", ".join(map(str, set_b)), epochs=epochs, bytes=path.stat().st_size,
            parameters=sum(p.numel() for p in network.parameters()), flops=counter.get_total_flops() // len(test),
            model=_accuracy(model, test), baseline=_accuracy(StrongestMeasured(spec), test),
        )  # fmt: skip
        path.with_suffix(".md").write_text(card, encoding="utf-8")
    return card


def _scores(predictor: Predictor, rsrp_dbm: np.ndarray) -> Any:
    shown, ues = rsrp_dbm[:, None, predictor.spec.set_b], np.arange(len(rsrp_dbm))
    beams, rng = np.array(predictor.spec.set_b), np.random.default_rng(0)
    return predictor.predict(Observation(shown, np.ones(shown.shape, bool), beams, ues, 0 * ues, 0.0, rng)).scores[:, 0]


def _accuracy(predictor: Predictor, rsrp_dbm: np.ndarray) -> str:
    gap_db = measured_gap_db(rsrp_dbm, _scores(predictor, rsrp_dbm).argmax(axis=1))
    return f"{np.mean(gap_db == 0):.3f}, {np.mean(gap_db < MARGIN_DB):.3f}"
