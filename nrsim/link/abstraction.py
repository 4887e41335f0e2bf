"""From SINR on sub-bands to block errors: mutual-information effective SINR, and a threshold for each MCS."""

from functools import cache
from math import erfc, sqrt
from typing import NamedTuple

import numpy as np

from nrsim.compiled.jit import inlined
from nrsim.compiled.simd import load8, zeros8
from nrsim.nr.mcs import CODE_RATE, MODULATION_ORDER

# NR's LDPC reaches 10% BLER this far above the capacity of its modulation, on a waterfall this wide (one sigma).
CODING_GAP_DB = 1.2
WATERFALL_DB = 0.35
_TENTH_PERCENTILE = 1.2816
# The tables step evenly in SINR^(1/4), which is near enough to dB and needs no logarithm.
_HALVINGS = 9
_ROOT_STEP = 0.01
_STEPS = 2**_HALVINGS


class LinkCurves(NamedTuple):
    # [step, (value, change to the next step), modulation]: bits per symbol short of QPSK's, 16QAM's and 64QAM's most
    shortfall: np.ndarray
    modulation: np.ndarray  # [mcs]
    threshold_db: np.ndarray  # [mcs]: effective SINR for 10% BLER


def bicm_capacity(order: int, snr: np.ndarray) -> np.ndarray:
    """Bits per symbol of Gray-mapped square QAM in Gaussian noise, with each bit decoded alone."""
    level = np.arange(2 ** (order // 2))
    points = np.multiply.outer(np.sqrt(snr * 1.5 / (2**order - 1)), 2 * level - level[-1])
    noise, weights = np.polynomial.hermite.hermgauss(24)
    distance = points[:, :, None, None] + noise[:, None] - points[:, None, None, :]  # [snr, sent, noise, candidate]
    likelihood = np.exp(-np.square(distance))
    loss = np.zeros(len(snr))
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
    shortfall = np.zeros((_STEPS, 2, 4), np.float32)  # unlike the information, it keeps its precision at high SINR
    shortfall[:, 0, :3] = (information[:, -1:] - information).T
    shortfall[:-1, 1, :3] = -np.diff(information).T
    return LinkCurves(shortfall, modulation, capacity_db + CODING_GAP_DB)


@inlined
def mean_shortfalls(curves: LinkCurves, sinr: np.ndarray, count: int, work: np.ndarray) -> tuple[float, float, float]:
    """For each modulation, over the first `count` of `sinr`. `work` is float32, and as long."""
    for index in range(count):
        work[index] = min(
            np.sqrt(np.sqrt(np.float32(sinr[index]))) * np.float32(1 / _ROOT_STEP), np.float32(_STEPS - 1)
        )
    values = changes = zeros8()
    for index in range(count):
        low = np.uint32(work[index])
        entry = load8(curves.shortfall, (low, 0, 0))
        values += entry
        changes += entry * (work[index] - np.float32(low))
    return (values[0] + changes[4]) / count, (values[1] + changes[5]) / count, (values[2] + changes[6]) / count


@inlined
def effective_sinr_db(curves: LinkCurves, modulation: int, shortfall: float) -> float:
    """The flat SINR that carries as much information."""
    table = curves.shortfall
    column = np.uintp(modulation)
    low = 0
    for power in range(_HALVINGS - 1, -1, -1):
        low += (table[np.uintp(low + (1 << power)), 0, column] >= shortfall) << power
    low = min(low, _STEPS - 2)
    place = low + (shortfall - table[np.uintp(low), 0, column]) / table[np.uintp(low), 1, column]
    return 40 / np.log(10) * np.log(np.float32(max(place, 1e-3) * _ROOT_STEP))


@inlined
def block_error_rate(curves: LinkCurves, mcs: int, sinr_db: float) -> float:
    return erfc(((sinr_db - curves.threshold_db[mcs]) / WATERFALL_DB + _TENTH_PERCENTILE) / sqrt(2)) / 2
