"""The compiled loops that turn paths and beams into taps and gains.

    gain(tx, rx, t) = Σ over taps | Σ over its paths  coupling · tx · rx · exp(j2π(phase + doppler·t)) |²

Array factors are referred to the array's centre, where they are real, which halves the work. Path axes are padded
to a multiple of LANES.
"""

from typing import Any, NamedTuple

import numpy as np

from nrsim.compiled.jit import inlined, kernel
from nrsim.compiled.simd import LANES, load4_repeated, load8, load16, store, times_j, zeros8, zeros16

f32 = np.float32
_QUARTERS = np.repeat(np.eye(4, dtype=f32), LANES // 4, axis=1)


class BeamSpace(NamedTuple):
    """Links as their beams see them. Only the Doppler term is left to apply."""

    tx: np.ndarray  # [link, Tx beam, path]: array factor
    rx: np.ndarray  # [link, panel, Rx beam, path]: array factor
    coupling: np.ndarray  # [link, panel, path, Tx polarisation, Rx polarisation]: amplitude between two elements
    doppler_hz: np.ndarray  # [link, path]
    phase_cycles: np.ndarray  # [link, path], at time 0
    tap_paths: np.ndarray  # [link, tap, (first path, end)]
    tap_delay_s: np.ndarray  # [link, tap]
    taps: np.ndarray  # [link]: how many taps are in use

    @classmethod
    def zeros(cls, links: int, tx_beams: int, panels: int, rx_beams: int, paths: int, taps: int) -> "BeamSpace":
        return cls(
            np.zeros((links, tx_beams, paths), f32), np.zeros((links, panels, rx_beams, paths), f32),
            np.zeros((links, panels, paths, 2, 2), np.complex64), np.zeros((links, paths), f32),
            np.zeros((links, paths), f32), np.zeros((links, taps, 2), np.uint64), np.zeros((links, taps)),
            np.zeros(links, np.int64),
        )  # fmt: skip


@inlined
def phasor(cycles: float) -> tuple[Any, Any]:
    """cos and sin of 2π·cycles, within 1e-6. Unlike the library's, this vectorises."""
    x = f32(cycles - np.rint(cycles)) * f32(np.pi)  # half the angle, where short Taylor series are enough
    q = x * x
    sin = x * (f32(1) + q * (f32(-1 / 6) + q * (f32(1 / 120) + q * (f32(-1 / 5040) + q * (
        f32(1 / 362880) + q * f32(-1 / 39916800))))))  # fmt: skip
    cos = f32(1) + q * (f32(-1 / 2) + q * (f32(1 / 24) + q * (f32(-1 / 720) + q * (
        f32(1 / 40320) + q * f32(-1 / 3628800)))))  # fmt: skip
    return f32(1) - f32(2) * sin * sin, f32(2) * sin * cos


@kernel
def array_factors(y: np.ndarray, z: np.ndarray, positions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[link, beam, path] from direction cosines `y`, `z` [link, path] in the array's frame.

    `positions` [pair, (y, z)] has one element of each mirrored pair; `weights` [beam, 2 x pair] multiplies the cosine
    and the sine of its phase.
    """
    links, paths = y.shape
    beams, terms = weights.shape
    factors = np.empty((links, beams, paths), f32)
    waves = np.empty((terms, paths), f32)
    for link in range(links):
        for pair in range(terms // 2):
            along_y, along_z = positions[pair, 0], positions[pair, 1]
            cos, sin = waves[2 * pair], waves[2 * pair + 1]
            for path in range(paths):
                cos[path], sin[path] = phasor(along_y * y[link, path] + along_z * z[link, path])
        for path in range(0, paths, LANES):
            for b0 in range(0, beams, 4):
                b1, b2, b3 = min(b0 + 1, beams - 1), min(b0 + 2, beams - 1), min(b0 + 3, beams - 1)
                sum0 = sum1 = sum2 = sum3 = zeros16()
                for term in range(terms):
                    wave = load16(waves, (term, path))
                    sum0 += wave * weights[b0, term]
                    sum1 += wave * weights[b1, term]
                    sum2 += wave * weights[b2, term]
                    sum3 += wave * weights[b3, term]
                for beam, total in ((b0, sum0), (b1, sum1), (b2, sum2), (b3, sum3)):
                    store(factors, (link, beam, path), total)
    return factors


@kernel
def couple(tx_field: np.ndarray, amplitude: np.ndarray, rx_field: np.ndarray) -> np.ndarray:
    """Rx fieldᵀ · amplitude · Tx field of eq. 7.5-22, as [link, path, Tx polarisation, Rx polarisation].

    Fields are real, [polarisation, θ/φ, link, path].
    """
    coupling = np.empty_like(amplitude)
    a, out = amplitude.view(f32), coupling.view(f32)
    for link in range(a.shape[0]):
        for path in range(a.shape[1]):
            for tx in range(2):
                t0, t1 = tx_field[tx, 0, link, path], tx_field[tx, 1, link, path]
                for part in range(2):
                    theta = a[link, path, 0, part] * t0 + a[link, path, 0, 2 + part] * t1
                    phi = a[link, path, 1, part] * t0 + a[link, path, 1, 2 + part] * t1
                    for rx in range(2):
                        value = rx_field[rx, 0, link, path] * theta + rx_field[rx, 1, link, path] * phi
                        out[link, path, tx, 2 * rx + part] = value
    return coupling


@inlined
def _used(space: BeamSpace, link: int) -> int:
    """How many of a link's paths are in use, rounded up to whole vectors."""
    end: Any = np.int64(space.tap_paths[link, space.taps[link] - 1, 1]) if space.taps[link] else 0
    return (end + LANES - 1) // LANES * LANES


@inlined
def _turn(space: BeamSpace, link: int, path: int, time_s: float) -> tuple[Any, Any]:
    return phasor(space.phase_cycles[link, path] + space.doppler_hz[link, path] * f32(time_s))


@inlined
def _four(vector: Any, first: int) -> Any:
    return (vector[first] + vector[first + 1]) + (vector[first + 2] + vector[first + 3])


@kernel
def mean_gains(tx: np.ndarray, rx_power: np.ndarray) -> np.ndarray:
    """Σ over paths of tx² [link, Tx beam, path] x `rx_power` [link, Rx beam, path], as [link, Rx beam, Tx beam]."""
    links, beams, paths = tx.shape
    gains = np.empty((links, rx_power.shape[1], beams), f32)
    for link in range(links):
        for beam in range(beams):
            for rx in range(0, rx_power.shape[1], 2):
                other = min(rx + 1, rx_power.shape[1] - 1)
                sum0 = sum1 = zeros16()
                for path in range(0, paths, LANES):
                    factor = load16(tx, (link, beam, path))
                    power = factor * factor
                    sum0 += power * load16(rx_power, (link, rx, path))
                    sum1 += power * load16(rx_power, (link, other, path))
                for row, total in ((rx, sum0), (other, sum1)):
                    gains[link, row, beam] = (_four(total, 0) + _four(total, 4)) + (_four(total, 8) + _four(total, 12))
    return gains


@inlined
def _receive(space: BeamSpace, link: int, panel: int, first: int, turns: np.ndarray, out: np.ndarray) -> None:
    """Write each path, as four Rx beams from `first` receive it, to `out` [path, beam x polarisation x (re, im)]."""
    rx, last = space.rx, space.rx.shape[2] - 1
    for path in range(_used(space, link)):
        factor = zeros16()
        for beam in range(4):
            factor += load16(_QUARTERS, (beam, 0)) * rx[link, panel, min(first + beam, last), path]
        still = load4_repeated(space.coupling, (link, panel, path, 0, 0))
        store(out, (path, 0), factor * (still * turns[0, path] + times_j(still) * turns[1, path]))


@inlined
def _tap_powers(space: BeamSpace, link: int, received: np.ndarray, beams: tuple[int, ...]) -> tuple[Any, ...]:
    """Σ over taps of the squared sums, lane by lane, for four Tx beams."""
    tx, b0, b1, b2, b3 = space.tx, np.uintp(beams[0]), np.uintp(beams[1]), np.uintp(beams[2]), np.uintp(beams[3])
    power0 = power1 = power2 = power3 = zeros16()
    for tap in range(space.taps[link]):
        sum0 = sum1 = sum2 = sum3 = zeros16()
        for path in range(space.tap_paths[link, tap, 0], space.tap_paths[link, tap, 1]):
            wave = load16(received, (path, 0))
            sum0 += wave * tx[link, b0, path]
            sum1 += wave * tx[link, b1, path]
            sum2 += wave * tx[link, b2, path]
            sum3 += wave * tx[link, b3, path]
        power0 += sum0 * sum0
        power1 += sum1 * sum1
        power2 += sum2 * sum2
        power3 += sum3 * sum3
    return power0, power1, power2, power3


@kernel
def beam_gains(space: BeamSpace, links: np.ndarray, times_s: np.ndarray, first: int, end: int) -> np.ndarray:
    """Power gain [time, link, panel x Rx beam, Tx beam `first` to `end`].

    It is from Tx polarisation 0, as the mean of the two at Rx. Several times cost less each than one, since a
    network's links outgrow the cache.
    """
    _, panels, rx_beams, paths = space.rx.shape
    gains = np.empty((len(times_s), len(links), panels * rx_beams, end - first), f32)
    turns, received = np.empty((2, paths), f32), np.empty((paths, LANES), f32)
    for row, link in enumerate(links):
        for instant, time_s in enumerate(times_s):
            for path in range(_used(space, link)):
                turns[0, path], turns[1, path] = _turn(space, link, path, time_s)
            for panel in range(panels):
                for rx in range(0, rx_beams, 4):
                    _receive(space, link, panel, rx, turns, received)
                    for tx in range(first, end, 4):
                        beams = tx, min(tx + 1, end - 1), min(tx + 2, end - 1), min(tx + 3, end - 1)
                        for index, power in enumerate(_tap_powers(space, link, received, beams)):
                            each = _four(power, 0), _four(power, 4), _four(power, 8), _four(power, 12)
                            for r in range(min(4, rx_beams - rx)):
                                gains[instant, row, panel * rx_beams + rx + r, beams[index] - first] = each[r] / f32(2)
    return gains


@inlined
def pair_taps(space: BeamSpace, link: int, tx_beam: int, rx_beam: int, time_s: float, work: np.ndarray,
              out: np.ndarray) -> None:  # fmt: skip
    """Write the complex taps of one beam pair to `out` [tap, Tx polarisation, Rx polarisation].

    `rx_beam` counts through the panels; `work` is [2, path].
    """
    panel, beam = divmod(rx_beam, space.rx.shape[2])
    for path in range(_used(space, link)):
        cos, sin = _turn(space, link, path, time_s)
        factor = space.tx[link, tx_beam, path] * space.rx[link, panel, beam, path]
        work[0, path], work[1, path] = factor * cos, factor * sin
    for tap in range(space.taps[link]):
        in_phase = quadrature = zeros8()
        for p in range(space.tap_paths[link, tap, 0], space.tap_paths[link, tap, 1]):
            still = load8(space.coupling, (link, panel, p, 0, 0))
            in_phase += still * work[0, p]
            quadrature += still * work[1, p]
        store(out, (tap, 0, 0), in_phase + times_j(quadrature))


@kernel
def all_taps(space: BeamSpace, rx_beam: int, time_s: float) -> np.ndarray:
    """`pair_taps` for every link and Tx beam: [link, Tx beam, tap, Tx polarisation, Rx polarisation]."""
    links, beams, paths = space.tx.shape
    taps, work = np.zeros((links, beams, space.tap_paths.shape[1], 2, 2), np.complex64), np.empty((2, paths), f32)
    for link in range(links):
        for beam in range(beams):
            pair_taps(space, link, beam, rx_beam, time_s, work, taps[link, beam])
    return taps


@kernel
def find_taps(delay_s: np.ndarray, live: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Runs of `live` paths of equal delay, `most` at most: the last three fields of a BeamSpace."""
    links, paths = delay_s.shape
    tap_paths, tap_delay_s = np.zeros((links, most, 2), np.uint64), np.zeros((links, most))
    taps = np.zeros(links, np.int64)
    for link in range(links):
        for path in range(paths):
            if not live[link, path]:
                continue
            if taps[link] == 0 or delay_s[link, path] != tap_delay_s[link, taps[link] - 1]:
                if taps[link] == most:
                    raise ValueError("a link has more taps than its source declares")
                tap_paths[link, taps[link], 0] = path
                tap_delay_s[link, taps[link]] = delay_s[link, path]
                taps[link] += 1
            tap_paths[link, taps[link] - 1, 1] = path + 1
    return tap_paths, tap_delay_s, taps
