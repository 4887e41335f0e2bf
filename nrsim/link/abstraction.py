"""From SINR on sub-bands to block errors: mutual-information effective SINR, and a threshold for each MCS."""

from functools import cache
from math import erfc, sqrt
from typing import NamedTuple

import numpy as np

from nrsim.compiled.jit import inlined
from nrsim.nr.mcs import CODE_RATE, MODULATION_ORDER

# NR's LDPC reaches 10% BLER this far above the capacity of its modulation, on a waterfall this wide (one sigma).
CODING_GAP_DB = 1.2
WATERFALL_DB = 0.35
_TENTH_PERCENTILE = 1.2816
# The tables step evenly in SINR^(1/4), which is near enough to dB and needs no logarithm.
_STEPS, _ROOT_STEP = 512, 0.01


class LinkCurves(NamedTuple):
    information: np.ndarray  # [modulation, step]: bits per symbol, with modulations QPSK, 16QAM, 64QAM
    modulation: np.ndarray  # [mcs]
    threshold_db: np.ndarray  # [mcs]: effective SINR for 10% BLER


def bicm_capacity(order: int, snr: np.ndarray) -> np.ndarray:
    """Bits per symbol of Gray-mapped square QAM in Gaussian noise, with each bit decoded alone."""
    level = np.arange(2 ** (order // 2))
    points = np.multiply.outer(np.sqrt(snr * 1.5 / (2**order - 1)), 2 * level - level[-1])
    noise, weights = np.polynomial.hermite.hermgauss(24)
    distance = points[:, :, None, None] + noise[:, None] - points[:, None, None, :]  # [snr, sent, noise, candidate]
    likelihood, loss = np.exp(-np.square(distance)), np.zeros(len(snr))
    for position in range(order // 2):
        bit = ((level ^ (level >> 1)) >> position) & 1
        share = (likelihood * (bit[:, None] == bit)[:, None]).sum(axis=-1) / likelihood.sum(axis=-1)
        loss -= (np.log2(share) * weights).sum(axis=-1).mean(axis=-1) / np.sqrt(np.pi)
    return order - 2 * loss


@cache
def link_curves() -> LinkCurves:
    root = np.arange(_STEPS) * _ROOT_STEP
    # The slight slope keeps a saturated curve invertible.
    information = np.array([bicm_capacity(order, root**4) + 1e-6 * root for order in (2, 4, 6)])
    modulation = MODULATION_ORDER // 2 - 1
    needed = zip(MODULATION_ORDER * CODE_RATE, information[modulation], strict=True)
    capacity_db = 40 * np.log10([np.interp(bits, curve, root) for bits, curve in needed])
    return LinkCurves(information, modulation, capacity_db + CODING_GAP_DB)


@inlined
def effective_sinr_db(curves: LinkCurves, modulation: int, sinr: np.ndarray, count: int) -> float:
    """The flat SINR that carries as much information as the first `count` of `sinr` do on average."""
    table, mean = curves.information, 0.0
    for index in range(count):
        place = min(sqrt(sqrt(sinr[index])) * (1 / _ROOT_STEP), _STEPS - 1.001)
        low = int(place)
        mean += table[modulation, low] + (place - low) * (table[modulation, low + 1] - table[modulation, low])
    mean /= count
    low, step = 0, _STEPS // 2
    while step:
        low += step * (table[modulation, low + step] <= mean)
        step //= 2
    low = min(low, _STEPS - 2)
    place = low + (mean - table[modulation, low]) / (table[modulation, low + 1] - table[modulation, low])
    return 40 * np.log10(max(place, 1e-3) * _ROOT_STEP)


@inlined
def block_error_rate(curves: LinkCurves, mcs: int, sinr_db: float) -> float:
    return erfc(((sinr_db - curves.threshold_db[mcs]) / WATERFALL_DB + _TENTH_PERCENTILE) / sqrt(2)) / 2
