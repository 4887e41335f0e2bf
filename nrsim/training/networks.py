"""The neural networks. Each takes raw L1-RSRP in dBm, so that its normalisation is exported with it."""

import torch
from torch import nn

from nrsim.predictors.contract import PredictorSpec

_ROWS = 4


class CnnDnn(nn.Module):
    """The paper's narrow-to-narrow model: convolutions over Set B's rows and columns, then dense layers."""

    def __init__(self, spec: PredictorSpec, channels: int = 32, width: int = 160) -> None:
        super().__init__()
        # The paper's second input, the beam indices, is constant for a fixed Set B.
        self.register_buffer("indices", torch.tensor(spec.set_b).reshape(1, 1, _ROWS, -1) / spec.set_a)
        self.layers = nn.Sequential(
            nn.Conv2d(2, channels, 3, padding=1), nn.BatchNorm2d(channels), nn.SiLU(),
            nn.Conv2d(channels, channels, 3, padding=1), nn.BatchNorm2d(channels), nn.SiLU(),
            nn.Flatten(),
            nn.Linear(channels * len(spec.set_b), width), nn.BatchNorm1d(width), nn.SiLU(),
            nn.Linear(width, width), nn.BatchNorm1d(width), nn.SiLU(),
            nn.Linear(width, spec.set_a),
        )  # fmt: skip

    def forward(self, rsrp_dbm: torch.Tensor) -> torch.Tensor:
        """[batch, Set B] to logits [batch, Set A]."""
        below_db = (rsrp_dbm - rsrp_dbm.amax(dim=1, keepdim=True)).clamp(min=-40)
        image = (below_db / 10 + 1).unflatten(1, (1, _ROWS, -1))
        return self.layers(torch.cat([image, self.indices.expand_as(image)], dim=1))
