"""The training loop, with the paper's method and nrsim's own."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.optim import lr_scheduler

from nrsim.errors import NrsimError
from nrsim.predictors.contract import PredictorSpec
from nrsim.simulation.scoring import MARGIN_DB
from nrsim.training.examples import Examples
from nrsim.training.recipes import Method

_LABEL_DB = 0.4  # a beam this far below the best gets 1/e of its share of the label
_RSRP_DB = 6
_RSRP_WEIGHT = 0.3  # predicted RSRP matters most within that of the best
_LATER_WEIGHT = 0.25
_EDGE_WEIGHT = 2
_FINE_TUNING = 0.25  # of the learning rate
_AT_ONCE = 8192


class Outputs(NamedTuple):
    """Each is [batch, horizon, Set A]."""

    logits: torch.Tensor
    rsrp_dbm: torch.Tensor | None = None
    probability_logits: torch.Tensor | None = None

    @property
    def odds(self) -> torch.Tensor:
        """The logits that probabilities are made of."""
        return self.logits if self.probability_logits is None else self.probability_logits


def outputs(network: nn.Module, spec: PredictorSpec, rsrp_dbm: torch.Tensor) -> Outputs:
    given = network(rsrp_dbm)
    shape = (rsrp_dbm.shape[0], spec.horizon, spec.set_a)
    tensors = list(given) if isinstance(given, tuple | list) else [given]
    if not 1 <= len(tensors) <= len(Outputs._fields) or not all(isinstance(each, torch.Tensor) for each in tensors):
        raise NrsimError("forward must return logits, or logits and predicted RSRP.")
    tensors = [each[:, None] if each.dim() == 2 else each for each in tensors]
    for each in tensors:
        if each.shape[1:] != shape[1:]:
            raise NrsimError(f"forward gives {list(each.shape)}, but [batch, horizon, Set A] is {list(shape)}.")
    return Outputs(*tensors)


class Batches:
    """Examples on the device that trains."""

    def __init__(self, examples: Examples, device: torch.device) -> None:
        self._seen, self._label, self._past, _, self._future, self._edge = (
            torch.from_numpy(each).to(device) for each in examples
        )

    def __len__(self) -> int:
        return len(self._past)

    def shown(self, rows: Any) -> torch.Tensor:
        return self._seen[self._past[rows]].squeeze(1)

    def each(self, parts: Any) -> Iterator[tuple[torch.Tensor, ...]]:
        """Input, true RSRP [batch, horizon, Set A], where that is known, and which UEs are at the edge."""
        for rows in parts:
            future = self._future[rows]
            yield self.shown(rows), self._label[future], future >= 0, self._edge[rows]

    def in_order(self) -> Iterator[tuple[torch.Tensor, ...]]:
        return self.each(torch.arange(len(self)).split(_AT_ONCE))


def loss(
    method: Method, given: Outputs, truth_dbm: torch.Tensor, known: torch.Tensor, at_edge: torch.Tensor
) -> torch.Tensor:
    best_dbm, genie = truth_dbm.max(dim=2, keepdim=True)
    weight = known.float()
    gap_db = truth_dbm - best_dbm
    if method == "paper":
        each = _surprise(given.logits, genie)
    else:
        # The limit keeps the labels clear of denormal numbers, which are slow.
        each = -((gap_db / _LABEL_DB).clamp(min=-30).softmax(dim=2) * given.logits.log_softmax(dim=2)).sum(dim=2)
        weight[:, 1:] *= _LATER_WEIGHT
        weight *= torch.where(at_edge, _EDGE_WEIGHT, 1)[:, None]
    if given.rsrp_dbm is not None:
        error_db = functional.smooth_l1_loss(given.rsrp_dbm, truth_dbm, reduction="none")
        each = each + _RSRP_WEIGHT * (error_db * (gap_db / _RSRP_DB).softmax(dim=2)).sum(dim=2)
    if given.probability_logits is not None:
        each = each + _surprise(given.probability_logits, genie)
    return (each * weight).sum() / weight.sum()


def _surprise(logits: torch.Tensor, genie: torch.Tensor) -> torch.Tensor:
    """Cross-entropy, [batch, horizon]."""
    return -logits.log_softmax(dim=2).gather(2, genie)[..., 0]


def fit(
    network: nn.Module,
    spec: PredictorSpec,
    method: Method,
    train: Batches,
    validation: Batches,
    epochs: int,
    fine_tuning: bool,
    progress: Callable[[float], None],
) -> list[dict[str, float]]:
    """Leaves the network at the epoch that validates best, and returns the curves."""
    batches = max(1, len(train) // int(np.clip(len(train) // 256, 64, 512 if method == "paper" else 1024)))
    optimiser, schedule = optimiser_of(network, method, epochs, batches, _FINE_TUNING if fine_tuning else 1)
    curves = [{"epoch": 0, "train_loss": np.nan} | _validate(network, spec, method, validation)]
    best = deepcopy(network.state_dict())
    most = curves[0]["within_1db"] if fine_tuning else -1
    for epoch in range(1, epochs + 1):
        network.train()
        total: Any = 0
        for shown, *truth in train.each(torch.randperm(len(train)).tensor_split(batches)):
            optimiser.zero_grad()
            value = loss(method, outputs(network, spec, shown), *truth)
            value.backward()
            optimiser.step()
            schedule.step()
            total += value.detach()
            progress(1 / batches)
        if not total.isfinite():
            raise NrsimError(f"the loss became {float(total)} in epoch {epoch}. The network gets raw dBm: scale them.")
        curves.append({"epoch": epoch, "train_loss": float(total) / batches})
        curves[-1] |= _validate(network, spec, method, validation)
        if curves[-1]["within_1db"] >= most:
            best = deepcopy(network.state_dict())
            most = curves[-1]["within_1db"]
    network.load_state_dict(best)
    return curves


def optimiser_of(network: nn.Module, method: Method, epochs: int, batches: int, scale: float) -> tuple[Any, Any]:
    if method == "paper":
        adam = torch.optim.Adam(network.parameters(), lr=0.01 * scale)
        return adam, lr_scheduler.StepLR(adam, step_size=ceil(epochs / 4) * batches, gamma=0.25)
    steps = epochs * batches
    adam = torch.optim.AdamW(network.parameters(), lr=0.005 * scale, betas=(0.9, 0.98), weight_decay=0.03)
    return adam, lr_scheduler.LambdaLR(adam, lambda step: min((step + 1) / 50, 1, 1.25 * (1 - step / steps)))


@torch.no_grad()
def _validate(network: nn.Module, spec: PredictorSpec, method: Method, data: Batches) -> dict[str, float]:
    network.eval()
    sums = np.zeros(3)
    for shown, truth_dbm, *rest in data.in_order():
        given = outputs(network, spec, shown)
        picked_dbm = truth_dbm[:, 0].gather(1, given.logits[:, 0].argmax(dim=1, keepdim=True))[:, 0]
        gap_db = truth_dbm[:, 0].amax(dim=1) - picked_dbm
        value = loss(method, given, truth_dbm, *rest)
        sums += float(value) * len(shown), int((gap_db == 0).sum()), int((gap_db < MARGIN_DB).sum())
    return dict(zip(("validation_loss", "top1", "within_1db"), (sums / len(data)).tolist(), strict=True))


@torch.no_grad()
def temperatures(network: nn.Module, spec: PredictorSpec, data: Batches) -> torch.Tensor:
    """[horizon]: what to divide the logits by, for the genie's beam to be likeliest under their softmax."""
    network.eval()
    tried = torch.logspace(-0.7, 0.4, 45)
    likelihood = torch.zeros(len(tried), spec.horizon)
    seen = torch.zeros(spec.horizon, dtype=torch.bool)
    for shown, truth_dbm, known, _ in data.each(torch.randperm(len(data))[: 8 * _AT_ONCE].split(_AT_ONCE)):
        logits = outputs(network, spec, shown).odds
        genie = truth_dbm.argmax(dim=2, keepdim=True)
        seen |= known.any(dim=0).cpu()
        for row, temperature in zip(likelihood, tried.tolist(), strict=True):
            row -= (_surprise(logits / temperature, genie) * known).sum(dim=0).cpu()
    return torch.where(seen, tried[likelihood.argmax(dim=0)], 1)
