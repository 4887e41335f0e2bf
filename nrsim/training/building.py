"""The part of training that needs torch: build the network, fit it, calibrate it and export it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from torch import nn

from nrsim.errors import NrsimError
from nrsim.plugins.loader import from_python_file
from nrsim.plugins.model_facts import OnnxModel
from nrsim.predictors.onnx_size import flops
from nrsim.predictors.universal.predictor import UniversalPredictor
from nrsim.training.examples import Examples
from nrsim.training.export import Deployed, export, load_weights
from nrsim.training.fitting import Batches, fit, temperatures
from nrsim.training.networks import NETWORKS
from nrsim.training.recipes import Recipe

_CHECKED = 512  # examples on which the export is compared with torch


@contextmanager
def one_thread() -> Iterator[None]:
    """Unless told otherwise. Threads gain little on small networks, and wait for each other on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(threads if "OMP_NUM_THREADS" in os.environ else 1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@one_thread()
def trained(
    plan: Recipe,
    given: Any,
    start: OnnxModel | None,
    training: Examples,
    validation: Examples,
    epochs: int,
    seed: int,
    where: torch.device,
    progress: Callable[[float], None],
    metadata: dict[str, str],
) -> tuple[bytes, list[dict[str, float]], dict[str, int]]:
    """The ONNX file's content, the curves, and the network's size."""
    spec = plan.spec
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = _network(plan, given)
        held = Batches(validation, where)
        if isinstance(start, UniversalPredictor):
            _specialise(network, start)
        elif start is not None:
            load_weights(network, start)
        shown = held.shown(torch.linspace(0, len(held) - 1, _CHECKED).long()).cpu()
        if given is not None:  # before the hours of training, if it cannot be exported
            export(Deployed(network, spec, torch.ones(spec.horizon)), spec, shown, metadata)
        curves = fit(
            network.to(where), spec, plan.method, Batches(training, where), held, epochs, bool(start), progress
        )
        temperature = temperatures(network, spec, held)
    model = Deployed(network.cpu(), spec, temperature)
    content = export(model, spec, shown, metadata)
    work = flops(content, {"set_b_dbm": shown[:1].numpy()})[0]
    return content, curves, {"parameters": sum(each.numel() for each in model.parameters()), "flops": work}


def _specialise(network: nn.Module, start: UniversalPredictor) -> None:
    load_weights(network.get_submodule("universal"), start)
    for name, values in start.setup(start.spec.set_b)._asdict().items():
        network.get_buffer(name).copy_(torch.from_numpy(values))


def checked_device(name: str | None) -> torch.device:
    name = name or ("cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise NrsimError(f"torch cannot use the device '{name}': {str(error).splitlines()[0]}") from None


def checked_network(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    file, _, name = given.rpartition(":")
    if not file.endswith(".py"):
        raise NrsimError(f"Name the network as file.py:ClassName, not as '{given}'.")
    return from_python_file(Path(file).expanduser(), name).given


def _network(plan: Recipe, given: Any) -> nn.Module:
    if given is None:
        if plan.network not in NETWORKS:
            raise NrsimError("it is not one of nrsim's. Name it with --network.")
        return NETWORKS[plan.network](plan.spec, **plan.arguments)
    network = deepcopy(given).cpu() if isinstance(given, nn.Module) else given(plan.spec)
    if not isinstance(network, nn.Module):
        raise NrsimError("it must be a torch.nn.Module, or a class of one that takes the spec.")
    return network
