"""MCS table 1 and transport block sizes (TS 38.214 5.1.3)."""

from math import ceil, floor, log2

import numpy as np

# Table 5.1.3.1-1: bits per symbol, and code rate.
MODULATION_ORDER = np.repeat([2, 4, 6], [10, 7, 12])
CODE_RATE = np.array([
    120, 157, 193, 251, 308, 379, 449, 526, 602, 679,
    340, 378, 434, 490, 553, 616, 658,
    438, 466, 517, 567, 616, 666, 719, 772, 822, 873, 910, 948,
]) / 1024  # fmt: skip

# Table 5.1.3.2-1.
_SMALL_SIZES = [
    *range(24, 193, 8), *range(208, 385, 16), *range(408, 577, 24), *range(608, 769, 32), *range(808, 929, 40),
    984, 1032, 1064, *range(1128, 1353, 32), *range(1416, 1929, 64), *range(2024, 2281, 64), *range(2408, 2857, 64),
    2976, 3104, *range(3240, 3753, 128), 3824,
]  # fmt: skip


def transport_block_bits(mcs: int, layers: int, prbs: int, data_elements_per_prb: float) -> int:
    """The size of a transport block, by 5.1.3.2."""
    rate = CODE_RATE[mcs]
    bits = min(156, data_elements_per_prb) * prbs * rate * MODULATION_ORDER[mcs] * layers
    if bits <= 3824:
        step = 2 ** max(3, floor(log2(bits)) - 6)
        return next(size for size in _SMALL_SIZES if size >= step * floor(bits / step))
    step = 2 ** (floor(log2(bits - 24)) - 5)
    with_crc = max(3840, step * floor((bits - 24) / step + 0.5)) + 24
    blocks = ceil(with_crc / 3816) if rate <= 1 / 4 else ceil(with_crc / 8424) if with_crc - 24 > 8424 else 1
    return 8 * blocks * ceil(with_crc / (8 * blocks)) - 24
