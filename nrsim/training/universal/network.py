"""The network of `universal`. Its weights know nothing of any codebook: the beams' patterns are inputs.

A small network screens each beam's features, and picks the candidates. A larger one passes messages among those, by
how their patterns overlap. So the work of the larger one does not grow with the codebook.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from nrsim.nr.reports import NOT_REPORTED_DBM
from nrsim.predictors.contract import PredictorSpec
from nrsim.predictors.universal.inputs import CANDIDATES, Setup
from nrsim.training.universal.features import BEAM_FEATURES, CONDITIONS, SHARED_FEATURES, features

_SCREEN = 24
_WIDTH = 48
_DEPTH = 3
_LEAD_FEATURES = 4


class _Messages(nn.Module):
    """Each candidate hears from those that overlap it, and from all."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(_WIDTH)
        self.own = nn.Linear(2 * _WIDTH, 2 * _WIDTH)
        self.all = nn.Linear(2 * _WIDTH, 2 * _WIDTH, bias=False)
        self.down = nn.Linear(_WIDTH, _WIDTH)

    def forward(self, state: Tensor, near_links: Tensor, wide_links: Tensor) -> Tensor:
        normed = self.norm(state)
        near, wide = normed.chunk(2, dim=2)
        heard = torch.cat([normed, near_links @ near, wide_links @ wide], dim=2)
        overall = torch.cat([normed.amax(1), normed[:, 0]], dim=1)
        gate, value = (self.own(heard) + self.all(overall)[:, None]).chunk(2, dim=2)
        return state + self.down(functional.silu(gate) * value)


class Universal(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.shared = nn.Sequential(nn.Linear(SHARED_FEATURES, 64), nn.SiLU(), nn.Linear(64, 2 * (_SCREEN + _WIDTH)))
        self.screen_in = nn.Linear(BEAM_FEATURES, _SCREEN)
        self.screen_out = nn.Linear(_SCREEN, 2)
        self.first = nn.Linear(BEAM_FEATURES + 2, _WIDTH)
        self.layers = nn.ModuleList(_Messages() for _ in range(_DEPTH))
        self.norm = nn.LayerNorm(_WIDTH)
        self.lead = nn.Sequential(nn.Linear(_LEAD_FEATURES + CONDITIONS, 32), nn.SiLU(), nn.Linear(32, 3 * _WIDTH + 1))

    def forward(
        self, rsrp_dbm: Tensor, is_reported: Tensor, is_measured: Tensor, setup: Setup[Tensor]
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Logits, RSRP in dBm and logits of the probabilities, each [ue, lead, Set A]; and the screen's [ue, Set A]."""
        seen = features(rsrp_dbm, is_reported, is_measured, setup)
        by_conditions = self.shared(seen.shared)[:, None]
        screen_shift, screen_scale, shift, scale = by_conditions.split([_SCREEN, _SCREEN, _WIDTH, _WIDTH], dim=2)
        rough = self.screen_out(functional.silu(self.screen_in(seen.of_beams) + screen_shift) * (1 + screen_scale))
        screened = 2 * rough[..., 0] + 0.5 * seen.first_db
        best, chosen = screened.topk(CANDIDATES, dim=1)

        own = seen.of_beams.gather(1, chosen[..., None].expand(-1, -1, BEAM_FEATURES))
        behind = (best - best[:, :1]).detach().clamp(min=-12)[..., None] / 3
        pairs = chosen[:, :, None] * screened.shape[1] + chosen[:, None]
        overlap = functional.embedding(pairs, setup.set_a_overlap.reshape(-1, 1))[..., 0]
        wide = overlap * overlap
        near = (wide * wide) * (wide * wide)
        links = [each / each.sum(2, keepdim=True) for each in (near, wide)]
        state = self.first(torch.cat([own, behind, overlap[:, :, :1]], dim=2)) * (1 + scale) + shift
        for layer in self.layers:
            state = layer(state, *links)

        # Each lead has its own way of reading the candidates' states.
        leads = setup.leads.shape[0]
        readers = self.lead(torch.cat([setup.leads, setup.conditions.expand(leads, -1)], dim=1))
        read = (self.norm(state) @ readers[:, :-1].reshape(-1, _WIDTH).T).unflatten(2, (leads, 3)).transpose(1, 2)
        places = chosen[:, None].expand(-1, leads, -1)
        logits = screened[:, None] * (0.3 * readers[:, -1:]).exp()
        logits = logits.scatter(2, places, logits.gather(2, places) + read[..., 0])
        level_dbm = (seen.reference_dbm + seen.first_db + 3 * rough[..., 1])[:, None].expand(-1, leads, -1)
        level_dbm = level_dbm.scatter(2, places, level_dbm.gather(2, places) + 0.3 * read[..., 1])
        # The probabilities keep the order of the scores, and learn only how sure to be of it.
        sure = logits.detach() * (0.2 * read[..., :1, 2]).clamp(-3, 3).exp()
        return logits, level_dbm, sure, screened


class Specialised(nn.Module):
    """`universal` for one codebook and Set B. It holds its `Setup`, of these `shapes`, so it takes RSRP alone."""

    def __init__(self, spec: PredictorSpec, shapes: Sequence[Sequence[int]]) -> None:
        super().__init__()
        self.set_a = spec.set_a
        self.universal = Universal()
        for name, shape in zip(Setup._fields, shapes, strict=True):
            self.register_buffer(name, torch.zeros(*shape))

    def forward(self, rsrp_dbm: Tensor) -> tuple[Tensor, ...]:
        rsrp_dbm = rsrp_dbm if rsrp_dbm.dim() == 3 else rsrp_dbm[:, None]
        setup = Setup(*(getattr(self, name) for name in Setup._fields))
        is_reported = (rsrp_dbm > NOT_REPORTED_DBM).float()
        *outputs, _ = self.universal(rsrp_dbm, is_reported, torch.ones_like(rsrp_dbm), setup)
        return tuple(each[..., : self.set_a] for each in outputs)
