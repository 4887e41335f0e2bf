"""The MMSE-IRC receiver, on the two polarisations of a beam pair.

A Hermitian 2 x 2 matrix is held as [(first diagonal, second diagonal, real and imaginary off-diagonal), sub-band].
Precoders 0 to 3 send one layer, with the second polarisation turned by j^precoder (TS 38.214 Table 5.2.2.2.1-1).
TWO_LAYERS sends a layer on each polarisation. Either way each polarisation has half the power.
"""

import numpy as np

from nrsim.channel.beamspace import SUB_BANDS
from nrsim.compiled.jit import inlined
from nrsim.compiled.simd import load16, store, zeros16

TWO_LAYERS = 4
_TURN_COS = (1.0, 0.0, -1.0, 0.0)
_TURN_SIN = (0.0, 1.0, 0.0, -1.0)


@inlined
def frequency_response(
    taps: np.ndarray, count: int, turns: np.ndarray, link: int, scale: float, out: np.ndarray
) -> None:
    """Write the channel [Tx, (Rx 0 real, imaginary, Rx 1 real, imaginary), sub-band] to `out`.

    `taps` is [tap, Tx, Rx]; `turns` comes from `write_tap_turns`.
    """
    for tx in range(2):
        re0 = im0 = re1 = im1 = zeros16()
        for tap in range(count):
            cos = load16(turns, (link, tap, 0, 0))
            sin = load16(turns, (link, tap, 1, 0))
            first = taps[tap, tx, 0]
            second = taps[tap, tx, 1]
            re0 += cos * first.real - sin * first.imag
            im0 += sin * first.real + cos * first.imag
            re1 += cos * second.real - sin * second.imag
            im1 += sin * second.real + cos * second.imag
        for part, total in enumerate((re0, im0, re1, im1)):
            store(out, (tx, part, 0), total * scale)


@inlined
def add_interferer(channel: np.ndarray, precoder: int, covariance: np.ndarray) -> None:
    """Add the covariance of what an interferer sends through `channel`."""
    for layer in range(2 if precoder == TWO_LAYERS else 1):
        if precoder == TWO_LAYERS:
            first = 1.0 - layer
            cos = float(layer)
            sin = 0.0
        else:
            first = 1.0
            cos = _TURN_COS[precoder]
            sin = _TURN_SIN[precoder]
        for band in range(SUB_BANDS):
            re0 = first * channel[0, 0, band] + cos * channel[1, 0, band] - sin * channel[1, 1, band]
            im0 = first * channel[0, 1, band] + cos * channel[1, 1, band] + sin * channel[1, 0, band]
            re1 = first * channel[0, 2, band] + cos * channel[1, 2, band] - sin * channel[1, 3, band]
            im1 = first * channel[0, 3, band] + cos * channel[1, 3, band] + sin * channel[1, 2, band]
            covariance[0, band] += re0 * re0 + im0 * im0
            covariance[1, band] += re1 * re1 + im1 * im1
            covariance[2, band] += re0 * re1 + im0 * im1
            covariance[3, band] += im0 * re1 - re0 * im1


@inlined
def whiten(channel: np.ndarray, covariance: np.ndarray, white: float, out: np.ndarray) -> None:
    """Write Hᴴ R⁻¹ H to `out`, where R is `covariance` plus `white` on its diagonal."""
    for band in range(SUB_BANDS):
        # R = L D Lᴴ, with L's one entry `lean`.
        r00 = covariance[0, band] + white
        cross = complex(covariance[2, band], -covariance[3, band])
        lean = cross * (1 / r00)
        d0 = 1 / r00
        d1 = 1 / (covariance[1, band] + white - (lean * cross.conjugate()).real)
        a0 = complex(channel[0, 0, band], channel[0, 1, band])
        b0 = complex(channel[1, 0, band], channel[1, 1, band])
        a1 = complex(channel[0, 2, band], channel[0, 3, band]) - lean * a0
        b1 = complex(channel[1, 2, band], channel[1, 3, band]) - lean * b0
        out[0, band] = d0 * (a0.conjugate() * a0).real + d1 * (a1.conjugate() * a1).real
        out[1, band] = d0 * (b0.conjugate() * b0).real + d1 * (b1.conjugate() * b1).real
        mixed = d0 * (a0.conjugate() * b0) + d1 * (a1.conjugate() * b1)
        out[2, band] = mixed.real
        out[3, band] = mixed.imag


@inlined
def layer_sinr(whitened: np.ndarray, precoder: int, out: np.ndarray) -> int:
    """Write the SINR of each layer and sub-band to `out`, and return how many values that is."""
    if precoder == TWO_LAYERS:
        for band in range(SUB_BANDS):
            first = whitened[0, band]
            second = whitened[1, band]
            leak = whitened[2, band] ** 2 + whitened[3, band] ** 2
            out[band] = max(first - leak / (1 + second), 0.0)
            out[SUB_BANDS + band] = max(second - leak / (1 + first), 0.0)
        return 2 * SUB_BANDS
    cos = _TURN_COS[precoder]
    sin = _TURN_SIN[precoder]
    for band in range(SUB_BANDS):
        aligned = cos * whitened[2, band] - sin * whitened[3, band]
        out[band] = max(whitened[0, band] + whitened[1, band] + 2 * aligned, 0.0)
    return SUB_BANDS


@inlined
def capacity_bits(sinr: np.ndarray, layers: int) -> float:
    """Shannon's bound for a resource element, as a mean over the band, from what `layer_sinr` wrote."""
    total = 0.0
    for layer in range(layers):
        product = 1.0  # so that one logarithm serves all the sub-bands
        for band in range(SUB_BANDS):
            product *= 1 + sinr[layer * SUB_BANDS + band]
        total += np.log2(product)
    return total / SUB_BANDS


@inlined
def best_single_layer(whitened: np.ndarray) -> int:
    """The one-layer precoder with the highest mean SINR over the band."""
    real = imaginary = 0.0
    for band in range(SUB_BANDS):
        real += whitened[2, band]
        imaginary += whitened[3, band]
    if abs(real) >= abs(imaginary):
        return 0 if real >= 0 else 2
    return 1 if imaginary < 0 else 3
