"""The first part of the network, which has no weights: estimates of Set A from the measurements and the patterns.

All the paths of a UE leave at about one zenith. So its power over directions is a profile in zenith times one in
azimuth, which few measurements can fit. Gaussian processes then explain what that fit leaves.
"""

from collections.abc import Callable
from math import log

import torch
from torch import Tensor

from nrsim.predictors.universal.inputs import Setup

DB = 10 / log(10)
_DEPTH_DB = 28
_FITTING_STEPS = 12
_SOLVER_STEPS = 8


def to_db(power: Tensor) -> Tensor:
    return DB * power.clamp(min=10 ** (-_DEPTH_DB / 10)).log()


def estimates(power: Tensor, weight: Tensor, error: Tensor, setup: Setup[Tensor]) -> tuple[Tensor, Tensor]:
    """Four estimates of Set A in dB [row, Set A, 4], and how badly the first fits [row].

    Args:
        power, weight: [row, measured], each with a largest value near 1.
        error: [row, 1], of a measurement, as a share of its power.
    """
    measured = setup.measured_gains.flatten(1)
    set_a = setup.set_a_gains.flatten(1)
    by_zenith, by_azimuth = _fit_spectrum(power, weight, setup)
    spectrum = (by_zenith * by_azimuth).flatten(1)
    fitted = spectrum @ measured.T
    scale = _mean(power, weight) / _mean(fitted, weight)
    spectrum = spectrum * scale
    fitted = fitted * scale
    plain_db = to_db(spectrum @ set_a.T)

    # A Gaussian process in linear power, which is free to change the spectrum where there is some.
    freedom = (by_zenith * by_azimuth.sqrt()).flatten(1)
    variance = freedom @ measured.square().T
    largest = variance.amax(1, keepdim=True)
    freedom = freedom / largest
    noise = ((0.01 + error.square()) * power.square() + 1e-4) / (weight + 1e-6)
    pull = _solve(
        lambda x: ((x @ measured) * freedom) @ measured.T + noise * x, variance / largest + noise, power - fitted
    )
    corrected_db = to_db((spectrum + (pull @ measured) * freedom) @ set_a.T)

    # Two in dB, which trust the patterns less: one for what the fit leaves, and one for the levels themselves.
    level_db = to_db(power)
    left_db = level_db - to_db(fitted)
    mean_db = _mean(level_db, weight)
    noise_db = (0.01 + error.square()) / (weight + 1e-6)
    targets_db = torch.stack([left_db, level_db - mean_db])
    pulls = _solve(lambda x: x @ setup.measured_overlap + noise_db * x, 1 + noise_db, targets_db)
    spread_db = pulls @ setup.cross_overlap

    levels_db = torch.stack([plain_db, corrected_db, plain_db + spread_db[0], mean_db + spread_db[1]], dim=2)
    misfit_db = _mean(left_db.square(), weight * power.sqrt())[:, 0].sqrt()
    return levels_db.clamp(-_DEPTH_DB, 10), misfit_db


def _mean(values: Tensor, weight: Tensor) -> Tensor:
    return (weight * values).sum(1, keepdim=True) / weight.sum(1, keepdim=True)


def _fit_spectrum(power: Tensor, weight: Tensor, setup: Setup[Tensor]) -> tuple[Tensor, Tensor]:
    """The power by zenith [row, zenith, 1] and by azimuth [row, 1, azimuth], by multiplicative updates."""
    gains = setup.measured_gains.flatten(1)
    shape = (power.shape[0], *setup.measured_gains.shape[1:])
    weight = weight / (power + 0.02).sqrt() + 1e-6
    weighted = weight * power
    weighted_sum = weighted.sum(1, keepdim=True)
    expected = (weight @ gains).view(shape)
    by_zenith = setup.zenith_prior[None, :, None].expand(power.shape[0], -1, 1)
    by_azimuth = torch.ones_like(expected[:, :1])
    for _ in range(_FITTING_STEPS):
        fitted = (by_zenith * by_azimuth).flatten(1) @ gains.T
        scale = weighted_sum / (weight * fitted).sum(1, keepdim=True)
        found = ((weighted / (scale * fitted + 1e-9)) @ gains).view(shape)
        down = by_zenith.transpose(1, 2)
        across = by_azimuth.transpose(1, 2)
        azimuth_step = (down @ found) / (down @ expected + 1e-12)
        zenith_step = (found @ across) / (expected @ across + 1e-12)
        # These steps are longer than those of Richardson and Lucy, of which it would take many more.
        by_azimuth = by_azimuth * scale[..., None] * azimuth_step * azimuth_step.sqrt() + 1e-9
        by_zenith = by_zenith * (zenith_step * zenith_step) + 1e-9
    total = by_zenith.sum(1, keepdim=True)
    return by_zenith / total, by_azimuth * total


def _solve(product: Callable[[Tensor], Tensor], diagonal: Tensor, target: Tensor) -> Tensor:
    """Conjugate gradients for each row, since ONNX cannot invert a matrix."""
    solution = torch.zeros_like(target)
    residual = target
    direction = residual / diagonal
    size = (residual * direction).sum(-1, keepdim=True)
    for _ in range(_SOLVER_STEPS):
        image = product(direction)
        step = size / ((direction * image).sum(-1, keepdim=True) + 1e-12)
        solution = solution + step * direction
        residual = residual - step * image
        scaled = residual / diagonal
        last_size = size
        size = (residual * scaled).sum(-1, keepdim=True)
        direction = scaled + size / (last_size + 1e-12) * direction
    return solution
