"""From data sets to an ONNX model, its card and its curves."""

import json
import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from nrsim.errors import NrsimError, blaming, suggest
from nrsim.plugins.loader import find_plugin, is_onnx
from nrsim.plugins.model_facts import TRAINED_ON_KEY, OnnxModel, model_facts
from nrsim.predictors.baselines import StrongestMeasured
from nrsim.predictors.contract import PredictorSpec
from nrsim.predictors.onnx_model import OnnxPredictor
from nrsim.predictors.universal.predictor import UNIVERSAL, UniversalPredictor
from nrsim.results.folders import write_whole
from nrsim.runs.runner import MAX_WORKERS
from nrsim.runs.workers import Progress
from nrsim.schemes.predicted import Predicted
from nrsim.simulation.memory import PROCESS_BYTES
from nrsim.simulation.memory_caps import check_fits, check_loadable, explaining_memory_errors, process_cap
from nrsim.simulation.simulation import checked_seed, whole_number
from nrsim.training import Labels, Split
from nrsim.training import examples as x
from nrsim.training.card import card
from nrsim.training.dataset import Dataset, Datasets, open_datasets
from nrsim.training.evaluation import evaluate
from nrsim.training.model_files import drafted
from nrsim.training.provenance import training_record
from nrsim.training.recipes import RECIPES, Recipe, own_recipe

TRAINING_KEY = "nrsim.training"
Stage = Callable[[str, int], Progress]
DrawCurves = Callable[[pd.DataFrame], bytes]
_USUAL_EXAMPLES = 3_000_000  # seen in all, by default
_TORCH_BYTES = 300e6


@dataclass(frozen=True, eq=False)
class Trained:
    """The model's file, its card, a row of `curves` for each epoch, and `evaluate`'s figures on the test drops."""

    path: Path
    card: str
    curves: pd.DataFrame
    held_out: list[dict[str, Any]]


@explaining_memory_errors()
def train(
    data: Datasets | None,
    out: str | os.PathLike[str],
    *,
    recipe: str | None = None,
    start_from: str | os.PathLike[str] | None = None,
    network: Any = None,
    set_b: Sequence[int] | None = None,
    history: int | None = None,
    horizon: int | None = None,
    labels: Labels = "genie",
    epochs: int | None = None,
    seed: int = 0,
    device: str | None = None,
    keep_data: str | os.PathLike[str] | None = None,
    workers: int = 1,
    stage: Stage | None = None,
    _draw_curves: DrawCurves | None = None,
) -> Trained:
    """Train a predictor, and write it to `out`: a new `.onnx` file, or a folder for one.

    Args:
        data: one data set or several. Without any, the `recipe`'s own are collected, with `workers`, and kept in
            the folder `keep_data` if one is given.
        recipe: a bundled model's name, for its network, Set B and method. By default it is nrsim's own network and
            method, on the first data set's Set B, with a history and horizon that follow its scenario.
        start_from: a model that nrsim trained, by name or file, to fine-tune. `universal` is specialised to the data.
        network: a `torch.nn.Module`, a class of one that takes the spec, or `file.py:Name`.
        set_b, history, horizon: replace the recipe's.
        labels: the error-free RSRP, or Set A as it was measured.
        device: a torch device. By default a GPU, where there is one.
        stage: starts a progress bar with a title and a total, and returns the function that advances it.
    """
    if not all(map(find_spec, ("torch", "onnx", "onnxscript"))):
        raise NrsimError('Training needs the `train` extra, with torch. In the checkout, run: pip install ".[train]"')
    if recipe is not None and recipe not in (*RECIPES, UNIVERSAL):
        raise NrsimError(f"There is no recipe '{recipe}'. {suggest(recipe, [*RECIPES, UNIVERSAL])}")
    changes = {k: v for k, v in {"set_b": set_b, "history": history, "horizon": horizon}.items() if v is not None}
    start = None if start_from is None else _trained_model(start_from)
    if recipe == UNIVERSAL and (data or changes or any((start, network, keep_data, device)) or labels != "genie"):
        raise NrsimError(
            "The recipe universal draws its own data on the CPU, and takes only --epochs, --seed and --workers. "
            "To fit the model to a data set, use --from universal."
        )
    if isinstance(start, UniversalPredictor) and (recipe or network is not None):
        raise NrsimError(f"{start_from} has its own network and method. Leave out --recipe and --network.")
    if isinstance(start, OnnxPredictor) and (recipe or changes):
        raise NrsimError("A model that is fine-tuned keeps its recipe, Set B, history and horizon. Leave those out.")
    if labels not in get_args(Labels):
        raise NrsimError(f"labels must be 'genie' or 'measured', not {labels!r}.")
    if not data and recipe is None:
        raise NrsimError("Name a data set to train on, or a --recipe to rebuild. `nrsim collect` makes a data set.")
    if data and keep_data is not None:
        raise NrsimError("--keep-data is for the data sets that a recipe collects, when none is named.")
    seed = checked_seed(seed)
    epochs = None if epochs is None else whole_number("epochs", epochs, 1, 100_000)
    stage = stage or (lambda *_: lambda _: None)
    path = Path(out).expanduser() if is_onnx(out) else Path(out).expanduser() / f"{recipe or 'model'}.onnx"

    check_loadable("torch")
    from nrsim.training.building import checked_device, checked_network, trained

    if recipe == UNIVERSAL:
        return _rebuilt_universal(path, epochs, seed, workers, stage, _draw_curves)
    where = checked_device(device)
    given_network = checked_network(network)
    with drafted(path) as draft:
        if data:
            datasets = open_datasets(data)
        else:
            assert recipe is not None
            folder = Path(keep_data or draft.parent).expanduser()
            epochs = epochs or RECIPES[recipe].epochs
            datasets = [
                source.dataset(folder / name, workers, stage(f"Collecting {name}", source.drops))
                for name, source in RECIPES[recipe].sources.items()
            ]
        plan = _plan(datasets, recipe, start if isinstance(start, OnnxPredictor) else None, changes)
        if start_from is not None and isinstance(start, UniversalPredictor):
            plan, start = _specialising(plan, start_from, datasets[0])
        if network is not None:
            what = f"A network of the user's own: the best of {plan.spec.set_a} beams from {len(plan.spec.set_b)}."
            plan = replace(plan, description=what, network=_network_name(network), arguments={})
        _check_memory(datasets, plan.spec)
        training, validation = (_examples(datasets, plan, labels, split, stage) for split in ("train", "validation"))
        given = {
            "recipe": recipe,
            "from": start_from,
            "network": None if network is None else _network_name(network),
            **changes,
            "labels": None if labels == "genie" else labels,
            "epochs": epochs,
            "seed": seed,
        }
        epochs = epochs or int(np.clip(round(_USUAL_EXAMPLES / len(training.past)), 2, 20))

        about = {"network": plan.network, "arguments": plan.arguments, "method": plan.method}
        start_facts = None if start is None else model_facts(find_plugin(start), datasets[0].scenario)
        trained_on = training_record(datasets, start_facts)
        with blaming(f"The network {plan.network}"):
            content, curves, size = trained(
                plan,
                given_network,
                start,
                training,
                validation,
                epochs,
                seed,
                where,
                stage("Training", epochs),
                {TRAINING_KEY: json.dumps(about), TRAINED_ON_KEY: json.dumps(trained_on)},
            )
        _write(draft, content, pd.DataFrame(curves), _draw_curves)
        held_out = evaluate(datasets, draft, progress=stage("Testing", sum(len(d.drops("test")) for d in datasets)))
        command = _command([each.name for each in datasets] if data else [], given)
        text = card(draft, plan, datasets, held_out, size | {"epochs": epochs, "seed": seed}, command)
        write_whole(draft.with_suffix(".md"), text.encode())
    return Trained(path, text, pd.DataFrame(curves), held_out)


def _write(draft: Path, content: bytes, curves: pd.DataFrame, draw_curves: DrawCurves | None) -> None:
    write_whole(draft, content)
    write_whole(draft.with_suffix(".csv"), curves.to_csv(index=False).encode())
    if draw_curves is not None:
        write_whole(draft.with_suffix(".png"), draw_curves(curves))


def _rebuilt_universal(
    path: Path, epochs: int | None, seed: int, workers: int, stage: Stage, draw_curves: DrawCurves | None
) -> Trained:
    from nrsim.training.universal_recipe import rebuilt

    workers = whole_number("workers", workers, 1, MAX_WORKERS)
    with drafted(path) as draft:
        content, curves, text = rebuilt(epochs, seed, workers, stage)
        _write(draft, content, pd.DataFrame(curves), draw_curves)
        write_whole(draft.with_suffix(".md"), text.encode())
    return Trained(path, text, pd.DataFrame(curves), [])


def _specialising(plan: Recipe, source: str | os.PathLike[str], data: Dataset) -> tuple[Recipe, UniversalPredictor]:
    """The plan with the network of `universal`, and that model as it is told of the data set's beams."""
    spec = plan.spec
    arguments = {key: getattr(spec, key) for key in ("set_b", "set_b_codebook", "history", "horizon")}
    start = find_plugin(source, arguments=arguments).make(data.scenario)
    shapes = [list(values.shape) for values in start.setup(spec.set_b)]
    what = f"`{start.name}`, specialised: the best of {spec.set_a} beams from {len(spec.set_b)}."
    return replace(plan, description=what, network="Specialised", arguments={"shapes": shapes}), start


def _trained_model(source: str | os.PathLike[str]) -> OnnxModel:
    plugin = find_plugin(source)
    model = plugin.given
    if getattr(model, "func", None) is UniversalPredictor:
        return plugin.make()
    if not isinstance(model, OnnxPredictor) or TRAINING_KEY not in model.metadata:
        raise NrsimError(f"{source} cannot be fine-tuned: it is no model that `nrsim train` wrote.")
    return model


def _plan(datasets: list[Dataset], recipe: str | None, start: OnnxPredictor | None, changes: dict[str, Any]) -> Recipe:
    first = datasets[0]
    timing = datasets[0].scenario.measurement
    if start is not None:
        plan = Recipe(f"`{start.name}`, fine-tuned.", start.spec, **json.loads(start.metadata[TRAINING_KEY]))
    elif recipe is not None:
        plan = replace(RECIPES[recipe], spec=replace(RECIPES[recipe].spec, **changes))
        if plan.network in ("Dnn", "CnnDnn") and max(plan.spec.history, plan.spec.horizon) > 1:
            raise NrsimError(f"The network of {recipe} has no history or horizon. Use a temporal recipe, or none.")
        if changes:
            plan = replace(plan, description=f"The recipe of `{recipe}`, with another {' and '.join(changes)}.")
    else:
        past, ahead = (timing.measured_occasions, timing.skipped_occasions) if timing.skipped_occasions else (1, 1)
        spec = PredictorSpec(
            first.scenario.gnb.set_a,
            first.set_b,
            past,
            ahead,
            "set_a" if "set_b" in changes else first.set_b_codebook,
            partial_reports=first.partial_reports,
        )
        plan = own_recipe(replace(spec, **changes))
    for each in datasets:
        x.check_fit(each, plan.spec)
        with blaming(f"{each.name} does not fit the model"):
            Predicted(StrongestMeasured(plan.spec, each.scenario.gnb), each.scenario)
        if bool(each.scenario.measurement.skipped_occasions) != bool(timing.skipped_occasions):
            raise NrsimError(f"Of {first.name} and {each.name}, one is for temporal prediction and one for spatial.")
        if not each.drops("train"):
            raise NrsimError(f"{each.name} has too few drops to split. Collect at least 3.")
    periods = {each.scenario.measurement.period_ms for each in datasets}
    codebooks = list(dict.fromkeys(codebook for each in datasets for codebook in each.codebook_ids))
    # A model that never met a partial report must be sent whole ones.
    met_partial = start is not None or any(x.can_be_partial(each, plan.spec) for each in datasets)
    spec = replace(
        plan.spec,
        period_ms=periods.pop() if len(periods) == 1 else None,
        codebook_id=codebooks[0] if len(codebooks) == 1 else codebooks,
        partial_reports=plan.spec.partial_reports and met_partial,
    )
    return replace(plan, spec=spec)


def _check_memory(datasets: list[Dataset], spec: PredictorSpec) -> None:
    row_bytes = 4 * (len(spec.set_b) + spec.set_a) + 9 * (spec.history + spec.horizon)
    needed = PROCESS_BYTES + _TORCH_BYTES + 4 * sum(map(len, datasets)) * row_bytes
    check_fits("Training", needed, process_cap(), "Train on fewer drops or samples")


def _examples(datasets: list[Dataset], plan: Recipe, labels: Labels, split: Split, stage: Stage) -> x.Examples:
    spec = plan.spec
    own = plan.method == "own"
    parts = []
    progress = stage(f"Reading the {split} drops", sum(len(each.drops(split)) for each in datasets))
    for each in datasets:
        timing = each.scenario.measurement
        if labels == "measured" and timing.skipped_occasions and timing.filter_samples > 1:
            raise NrsimError(f"{each.name} has no measured labels: with an L1 filter, skipped occasions are not swept.")
        views = x.varied_views(each) if own else [x.loop_view(each)]
        mirror = own and x.can_mirror(each, spec)
        for part, _ in x.drop_examples(each, spec, split, views, judged=False, mirror=mirror, labels=labels):
            parts.append(part)
            progress(1 / (1 + mirror))
    examples = x.Examples.joined(parts)
    if len(examples.past) < 2:
        raise NrsimError(f"The {split} drops hold fewer than two usable samples. Collect more.")
    if split == "train" and (examples.future < 0).all(axis=0).any():
        raise NrsimError(f"The data are too short for a horizon of {spec.horizon}. Collect more --samples.")
    return examples


def _network_name(network: Any) -> str:
    return network if isinstance(network, str) else getattr(network, "__name__", type(network).__name__)


def _command(data: list[str], given: dict[str, Any]) -> str:
    words = ["nrsim", "train", *data]
    for option, value in given.items():
        if value is not None:
            text = ",".join(map(str, value)) if option == "set_b" else str(value)
            words += [f"--{option.replace('_', '-')}", text]
    return shlex.join([*words, "--out", "rebuilt"])
