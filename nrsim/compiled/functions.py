"""Single-precision functions as short polynomials. Unlike the library's, they vectorise."""

from typing import Any

import numpy as np

from nrsim.compiled.jit import inlined

f32 = np.float32


@inlined
def cos_sin(x: Any) -> tuple[Any, Any]:
    """Of radians within ±π/2, as a number or a vector."""
    q = x * x
    sin = x * (f32(1) + q * (f32(-1 / 6) + q * (f32(1 / 120) + q * (f32(-1 / 5040) + q * (
        f32(1 / 362880) + q * f32(-1 / 39916800))))))  # fmt: skip
    cos = f32(1) + q * (f32(-1 / 2) + q * (f32(1 / 24) + q * (f32(-1 / 720) + q * (
        f32(1 / 40320) + q * f32(-1 / 3628800)))))  # fmt: skip
    return cos, sin


@inlined
def phasor(cycles: float) -> tuple[Any, Any]:
    """cos and sin of 2π·cycles, within 1e-6."""
    cos, sin = cos_sin(f32(cycles - np.rint(cycles)) * f32(np.pi))
    return f32(1) - f32(2) * sin * sin, f32(2) * sin * cos


@inlined
def arctan2_deg(y: Any, x: Any) -> Any:
    """By Abramowitz and Stegun 4.4.49."""
    t = min(abs(x), abs(y)) / max(abs(x), abs(y), f32(1e-30))
    q = t * t
    angle = t * f32(180 / np.pi) * (f32(0.9999993329) + q * (f32(-0.3332985605) + q * (f32(0.1994653599) + q * (
        f32(-0.1390853351) + q * (f32(0.0964200441) + q * (f32(-0.0559098861) + q * (
            f32(0.0218612288) + q * f32(-0.004054058))))))))  # fmt: skip
    angle = f32(90) - angle if abs(y) > abs(x) else angle
    angle = f32(180) - angle if x < 0 else angle
    return -angle if y < 0 else angle


@inlined
def amplitude(gain_db: Any) -> Any:
    """10^(dB / 20), for up to ±100 dB."""
    x = gain_db * f32(np.log(10) / 20 / 16)
    root = f32(1) + x * (f32(1) + x * (f32(1 / 2) + x * (f32(1 / 6) + x * (f32(1 / 24) + x * (f32(1 / 120) + x * (
        f32(1 / 720) + x * (f32(1 / 5040) + x * f32(1 / 40320))))))))  # fmt: skip
    for _ in range(4):
        root *= root
    return root
