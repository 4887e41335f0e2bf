"""From measurements to what the weights of the network see. Only differences between levels count."""

from typing import NamedTuple

import torch
from torch import Tensor

from nrsim.predictors.universal.inputs import Setup
from nrsim.training.universal.estimates import DB, estimates, to_db

CONDITIONS = 8
SHARED_FEATURES = CONDITIONS + 6
BEAM_FEATURES = 22
_UNREPORTED_DB = 5  # a beam that a report leaves out is taken to be this far below its weakest
_UNREPORTED_WEIGHT = 0.1
_QUANTISATION_DB = 0.4
_OUT_OF_REACH_DB = 400


class Features(NamedTuple):
    of_beams: Tensor  # [ue, Set A, BEAM_FEATURES]
    shared: Tensor  # [ue, SHARED_FEATURES]
    first_db: Tensor  # [ue, Set A], a first estimate
    reference_dbm: Tensor  # [ue, 1], the level of its 0 dB


def features(rsrp_dbm: Tensor, is_reported: Tensor, is_measured: Tensor, setup: Setup[Tensor]) -> Features:
    """From arrays [ue, occasion, measured beam]."""
    ues = rsrp_dbm.shape[0]
    by_view = (ues, setup.age_weights.shape[0])
    left_out_db = _OUT_OF_REACH_DB * (1 - is_reported)
    peak_dbm = (rsrp_dbm - left_out_db).amax(dim=(1, 2), keepdim=True)
    weakest_dbm = (rsrp_dbm + left_out_db).amin(dim=2, keepdim=True).minimum(peak_dbm)
    level_db = is_reported * rsrp_dbm + (1 - is_reported) * (weakest_dbm - _UNREPORTED_DB) - peak_dbm
    is_unreported = is_measured - is_reported
    weight = is_reported + _UNREPORTED_WEIGHT * is_unreported

    # From here, there is a row for each UE and view.
    total = (setup.age_weights @ weight).flatten(0, 1) + 1e-12
    power = (setup.age_weights @ (weight * (level_db.clamp(-60, 0) / DB).exp())).flatten(0, 1) / total
    samples = total.amax(1, keepdim=True)
    total = total / samples
    top = (power * (total > 0.02)).amax(1, keepdim=True) + 1e-12
    power = (power / top).clamp(1e-6, 10.0)
    error_db = setup.conditions[0] + _QUANTISATION_DB * setup.conditions[1]
    levels_db, misfit_db = estimates(power, total, error_db / DB / samples.clamp(min=1.0).sqrt(), setup)

    near = setup.cross_overlap.square().square()
    closeness = ((levels_db[..., 1:] - levels_db[..., 1:].amax(1, keepdim=True)) / 2).exp()
    measured = [
        total @ setup.is_same_beam,
        (total * to_db(power)) @ setup.is_same_beam / 6,
        (total @ near + 0.02).log() / 2,
    ]
    views = torch.cat([levels_db / 5 + 0.5, 2 * closeness, torch.stack(measured, dim=2)], dim=2).unflatten(0, by_view)
    unreported_nearby = (is_unreported[:, -1] @ near).clamp(max=2)
    chance = (setup.chance + 0.01).log().expand(ues, -1) / 2
    of_beams = torch.cat([views[:, 0], views[:, -1], torch.stack([unreported_nearby, chance], dim=2)], dim=2)

    top_db = to_db(top).view(by_view)
    misfit_db = misfit_db.view(by_view)
    newest = is_reported[:, -1]
    of_the_ue = [
        (misfit_db[:, 0] + 0.2).log(),
        (misfit_db[:, -1] + 0.2).log(),
        (top_db[:, -1] - top_db[:, 0]) / 2,
        ((weakest_dbm[:, -1, 0] - peak_dbm[:, 0, 0]).clamp(min=-40) + 15) / 10,
        (newest.sum(1) + 1).log() - 2.5,
        (newest @ (near @ setup.chance) / setup.chance.sum() + 0.05).log(),
    ]
    shared = torch.cat([setup.conditions.expand(ues, -1), torch.stack(of_the_ue, dim=1)], dim=1)
    first_db = levels_db.unflatten(0, by_view)[:, 0, :, 1:3].mean(2)
    return Features(of_beams, shared, first_db, peak_dbm[:, 0] + top_db[:, :1])
