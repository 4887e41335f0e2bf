"""The neural networks. Each takes raw L1-RSRP in dBm, so that its normalisation is exported with it.

Input is [batch, Set B], or [batch, history, Set B]. Output is logits over Set A for each occasion predicted. After
them may come the predicted RSRP in dBm, and then logits of each beam's probability of being the best.
"""

from itertools import pairwise
from math import gcd, log, pi

import torch
from torch import nn

from nrsim.nr.reports import NOT_REPORTED_DBM
from nrsim.predictors.contract import PredictorSpec
from nrsim.training.universal.network import Specialised

_ROWS = 4
_DEPTH_DB = 40


def _relative_db(rsrp_dbm: torch.Tensor) -> torch.Tensor:
    """To the strongest of each occasion."""
    return (rsrp_dbm - rsrp_dbm.amax(dim=-1, keepdim=True)).clamp(min=-_DEPTH_DB)


def _dense(*widths: int) -> list[nn.Module]:
    return [layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), nn.BatchNorm1d(b), nn.SiLU())]


def _convolutions(*channels: int) -> list[nn.Module]:
    pairs = pairwise(channels)
    layers = [layer for a, b in pairs for layer in (nn.Conv2d(a, b, 3, padding=1), nn.BatchNorm2d(b), nn.SiLU())]
    return [*layers, nn.Flatten()]


class _Image(nn.Module):
    """Set B as rows and columns, in two channels: RSRP, and the paper's second input, the beam indices."""

    def __init__(self, spec: PredictorSpec) -> None:
        super().__init__()
        indices = torch.tensor(spec.set_b).reshape(1, 1, gcd(_ROWS, len(spec.set_b)), -1) / spec.set_a
        self.register_buffer("indices", indices, persistent=False)

    def forward(self, rsrp_dbm: torch.Tensor) -> torch.Tensor:
        image = (_relative_db(rsrp_dbm) / 10 + 1).reshape(-1, *self.indices.shape[1:])
        return torch.cat([image, self.indices.expand_as(image)], dim=1)


class Dnn(nn.Sequential):
    """The paper's wide-to-narrow model."""

    def __init__(self, spec: PredictorSpec) -> None:
        layers = _dense(2 * len(spec.set_b), 224, 224, 224)
        super().__init__(_Image(spec), nn.Flatten(), *layers, nn.Linear(224, spec.set_a))


class CnnDnn(nn.Sequential):
    """The paper's narrow-to-narrow model. A larger Set B gets fewer channels, to stay within the paper's size."""

    def __init__(self, spec: PredictorSpec) -> None:
        channels = min(48, max(4, 512 // len(spec.set_b)))
        layers = _convolutions(2, 32, channels) + _dense(channels * len(spec.set_b), 160, 160)
        super().__init__(_Image(spec), *layers, nn.Linear(160, spec.set_a))


class LstmCnn(nn.Module):
    """The paper's temporal model: a convolution over each occasion's Set B, and an LSTM over the occasions."""

    def __init__(self, spec: PredictorSpec) -> None:
        super().__init__()
        self.history = spec.history
        self.horizon = spec.horizon
        channels = max(2, 256 // len(spec.set_b))
        self.encoder = nn.Sequential(_Image(spec), *_convolutions(2, channels), *_dense(channels * len(spec.set_b), 64))
        self.lstm = nn.LSTMCell(64, 112)
        self.decoder = nn.Sequential(*_dense(112, 128), nn.Linear(128, spec.horizon * spec.set_a))

    def forward(self, rsrp_dbm: torch.Tensor) -> torch.Tensor:
        state = None
        for occasion in self.encoder(rsrp_dbm).unflatten(0, (-1, self.history)).unbind(1):
            state = self.lstm(occasion, state)
        assert state is not None
        return self.decoder(state[0]).unflatten(1, (self.horizon, -1))


class _Gated(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 2 * width)
        self.down = nn.Linear(width, width)

    def forward(self, state: torch.Tensor) -> torch.Tensor:
        gate, value = self.up(self.norm(state)).chunk(2, dim=1)
        return state + self.down(nn.functional.silu(gate) * value)


class Residual(nn.Module):
    """nrsim's own model: gated residual layers over Set B in dB and in amplitude. It also predicts RSRP.

    It sees only differences between beams, so that no change of power or path loss can move its answer.
    """

    def __init__(self, spec: PredictorSpec, width: int, depth: int) -> None:
        super().__init__()
        self.shape = (spec.horizon, spec.set_a)
        self.first = nn.Linear(spec.history * (2 * len(spec.set_b) + 2), width)
        self.layers = nn.Sequential(*(_Gated(width) for _ in range(depth)), nn.LayerNorm(width))
        self.last = nn.Linear(width, 2 * spec.horizon * spec.set_a)
        self.sharpness = nn.Linear(width, spec.horizon)

    def forward(self, rsrp_dbm: torch.Tensor) -> tuple[torch.Tensor, ...]:
        rsrp_dbm = rsrp_dbm if rsrp_dbm.dim() == 3 else rsrp_dbm[:, None]
        peak_dbm = rsrp_dbm.amax(dim=2, keepdim=True)
        below_db = _relative_db(rsrp_dbm)
        below_db = torch.where((rsrp_dbm > NOT_REPORTED_DBM) | (below_db == 0), below_db, -_DEPTH_DB - 5)
        trend_db = (peak_dbm - peak_dbm[:, -1:]).clamp(-20, 20)
        # Reports in steps of 2 dB give odd differences, which tell that the values are coarse.
        coarse = (torch.cos(pi * below_db) < -0.999).float().mean(dim=2, keepdim=True)
        features = [below_db / 10 + 1.5, 4 * torch.exp(below_db * (log(10) / 20)) - 1.5, trend_db / 4, 2 * coarse]
        state = self.layers(self.first(torch.cat(features, dim=2).flatten(1)))
        logits, above = self.last(state).unflatten(1, (2, *self.shape)).unbind(1)
        # The probabilities keep the order of the scores, and learn only how sure to be of it.
        sure = logits.detach() * 8 * nn.functional.softplus(self.sharpness(state))[..., None]
        return 4 * logits, peak_dbm[:, -1:] + 10 * above, sure


NETWORKS = {network.__name__: network for network in (Dnn, CnnDnn, LstmCnn, Residual, Specialised)}
