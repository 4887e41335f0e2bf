"""Links in beam space, and the compiled loops that turn them into taps and gains.

    gain(tx, rx, t) = Σ over taps | Σ over its paths  coupling · tx · rx · exp(j2π(phase + doppler·t)) |²

Array factors are real, which halves the work. For beams whose factors are not, each path is there twice, or
four times if that holds at both ends.
"""

from typing import Any, NamedTuple

import numpy as np

from nrsim.compiled.buffers import scratch, zeros
from nrsim.compiled.functions import phasor
from nrsim.compiled.jit import inlined, kernel
from nrsim.compiled.simd import (
    LANES,
    WIDE,
    fold,
    halves,
    load2_spread,
    load4,
    load4_repeated,
    load8,
    load16,
    load_wide,
    store,
    times_j,
    zeros8,
    zeros16,
    zeros_wide,
)

f32 = np.float32
SUB_BANDS = LANES
_QUARTERS = np.repeat(np.eye(4, dtype=f32), LANES // 4, axis=1)


class BeamSpace(NamedTuple):
    """Links as their beams see them. Only the Doppler term is left to apply."""

    tx: np.ndarray  # [link, Tx beam, path]: array factor
    rx: np.ndarray  # [link, panel, Rx beam, path]: array factor
    coupling: np.ndarray  # [link, panel, path, Tx polarisation, Rx polarisation]: amplitude between two elements
    identity: np.ndarray  # [link, path]
    doppler_hz: np.ndarray  # [link, path]
    phase_cycles: np.ndarray  # [link, path], at time 0
    tap_paths: np.ndarray  # [link, tap, (first path, end)]
    tap_delay_s: np.ndarray  # [link, tap]
    taps: np.ndarray  # [link]: how many taps are in use

    @classmethod
    def zeros(cls, links: int, tx_beams: int, panels: int, rx_beams: int, paths: int, taps: int) -> BeamSpace:
        return cls(
            zeros((links, tx_beams, paths)),
            zeros((links, panels, rx_beams, paths)),
            zeros((links, panels, paths, 2, 2), np.complex64),
            zeros((links, paths), np.int32),
            zeros((links, paths)),
            zeros((links, paths)),
            np.zeros((links, taps, 2), np.uint64),
            np.zeros((links, taps)),
            np.zeros(links, np.int64),
        )


@inlined
def _used(space: BeamSpace, link: int) -> int:
    """How many of a link's paths are in use, rounded up to whole vectors."""
    end: Any = np.int64(space.tap_paths[link, space.taps[link] - 1, 1]) if space.taps[link] else 0
    return (end + LANES - 1) // LANES * LANES


@inlined
def _turn(space: BeamSpace, link: int, path: int, time_s: float) -> tuple[Any, Any]:
    return phasor(space.phase_cycles[link, path] + space.doppler_hz[link, path] * f32(time_s))


@kernel
def set_phases(
    space: BeamSpace, links: np.ndarray, rows: np.ndarray, shifts_hz: np.ndarray, cycles: np.ndarray
) -> None:
    """Give each of the `links` its row of Doppler shifts and phases, which are [row, identity]."""
    for at, link in enumerate(links):
        for path in range(_used(space, link)):
            space.doppler_hz[link, path] = shifts_hz[rows[at], space.identity[link, path]]
            space.phase_cycles[link, path] = cycles[rows[at], space.identity[link, path]]


@inlined
def _receive(space: BeamSpace, link: int, panel: int, first: int, turns: np.ndarray, out: np.ndarray, at: int) -> None:
    """Write each path, as four Rx beams from `first` receive it, to `out` [path, `at` + beam x polarisation x part]."""
    rx = space.rx
    last = space.rx.shape[2] - 1
    for path in range(_used(space, link)):
        factor = zeros16()
        for beam in range(4):
            factor += load16(_QUARTERS, (beam, 0)) * rx[link, panel, np.uintp(min(first + beam, last)), path]
        still = load4_repeated(space.coupling, (link, panel, path, 0, 0))
        store(out, (path, at), factor * (still * turns[0, path] + times_j(still) * turns[1, path]))


@inlined
def _tap_powers(space: BeamSpace, link: int, received: np.ndarray, first: int, last: int) -> Any:
    """Σ over taps of the squared sums, for four Tx beams from `first`: [Tx beam x Rx beam]."""
    tx = space.tx
    b0 = np.uintp(first)
    b1 = np.uintp(min(first + 1, last))
    b2 = np.uintp(min(first + 2, last))
    b3 = np.uintp(min(first + 3, last))
    power0 = power1 = power2 = power3 = zeros_wide()
    for tap in range(space.taps[link]):
        sum0 = sum1 = sum2 = sum3 = zeros_wide()
        for path in range(space.tap_paths[link, tap, 0], space.tap_paths[link, tap, 1]):
            wave = load_wide(received, (path, 0))
            sum0 += wave * tx[link, b0, path]
            sum1 += wave * tx[link, b1, path]
            sum2 += wave * tx[link, b2, path]
            sum3 += wave * tx[link, b3, path]
        power0 += sum0 * sum0
        power1 += sum1 * sum1
        power2 += sum2 * sum2
        power3 += sum3 * sum3
    return fold(fold(power0, power1), fold(power2, power3))


@kernel
def add_gains(
    space: BeamSpace, links: np.ndarray, times_s: np.ndarray, first: int, weights: np.ndarray, out: np.ndarray
) -> None:
    """Add power gains times `weights` [time, link] to `out` [time, link, panel x Rx beam, Tx beam from `first`].

    A gain is from Tx polarisation 0, as the mean of the two at Rx. Several times cost less each than one, since a
    network's links outgrow the cache.
    """
    _, panels, rx_beams, paths = space.rx.shape
    beams = out.shape[3]
    at_once = WIDE // LANES
    fours = [(panel, rx) for panel in range(panels) for rx in range(0, rx_beams, 4)]
    turns = scratch(2, paths)
    powers = np.empty((beams + 3, WIDE // 4), f32)
    received = scratch(paths, WIDE)
    for row, link in enumerate(links):
        for instant, time_s in enumerate(times_s):
            for path in range(_used(space, link)):
                turns[0, path], turns[1, path] = _turn(space, link, path, time_s)
            for start in range(0, len(fours), at_once):
                taken = min(at_once, len(fours) - start)
                for place in range(taken):
                    panel, rx = fours[start + place]
                    _receive(space, link, panel, rx, turns, received, place * LANES)
                for beam in range(0, beams, 4):
                    store(powers, (beam, 0), _tap_powers(space, link, received, first + beam, first + beams - 1))
                weight = f32(weights[instant, row] / 2)
                for place in range(taken):
                    panel, rx = fours[start + place]
                    for r in range(min(4, rx_beams - rx)):
                        for beam in range(beams):
                            out[instant, row, panel * rx_beams + rx + r, beam] += weight * powers[beam, 4 * place + r]


@kernel
def add_swept_gains(
    space: BeamSpace, links: np.ndarray, times_s: np.ndarray, rx_beams: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """Like `add_gains`, with each time on one of the `rx_beams` [time]. `out` is [time, link, Tx beam].

    The times take the lanes that the Rx beams have there.
    """
    beams = out.shape[2]
    at_once = WIDE // 4
    turns = scratch(2, space.rx.shape[3])
    powers = np.empty((beams + 3, at_once), f32)
    received = scratch(space.rx.shape[3], WIDE)
    received.fill(0)
    for row, link in enumerate(links):
        used = _used(space, link)
        for start in range(0, len(times_s), at_once):
            taken = min(at_once, len(times_s) - start)
            for place in range(taken):
                panel, rx = divmod(rx_beams[start + place], space.rx.shape[2])
                factors = space.rx[link, panel, rx]
                time_s = times_s[start + place]
                for path in range(used):
                    cos, sin = _turn(space, link, path, time_s)
                    turns[0, path] = factors[path] * cos
                    turns[1, path] = factors[path] * sin
                for path in range(used):
                    still = load4(space.coupling, (link, panel, path, 0, 0))
                    store(received, (path, 4 * place), still * turns[0, path] + times_j(still) * turns[1, path])
            for beam in range(0, beams, 4):
                store(powers, (beam, 0), _tap_powers(space, link, received, beam, beams - 1))
            for place in range(taken):
                weight = f32(weights[start + place, row] / 2)
                for beam in range(beams):
                    out[start + place, row, beam] += weight * powers[beam, place]


@inlined
def pair_taps(
    space: BeamSpace, link: int, tx_beam: int, rx_beam: int, time_s: float, work: np.ndarray, out: np.ndarray
) -> None:
    """Write the complex taps of one beam pair to `out` [tap, Tx polarisation, Rx polarisation].

    `rx_beam` counts through the panels; `work` is [2, path].
    """
    panel, beam = divmod(rx_beam, space.rx.shape[2])
    for path in range(_used(space, link)):
        cos, sin = _turn(space, link, path, time_s)
        factor = space.tx[link, tx_beam, path] * space.rx[link, panel, beam, path]
        work[0, path] = factor * cos
        work[1, path] = factor * sin
    for tap in range(space.taps[link]):
        first = np.intp(space.tap_paths[link, tap, 0])
        end = np.intp(space.tap_paths[link, tap, 1])
        in_phase = quadrature = zeros16()
        for path in range(first, end - 1, 2):
            two = load16(space.coupling, (link, panel, path, 0, 0))
            in_phase += two * load2_spread(work, (0, path))
            quadrature += two * load2_spread(work, (1, path))
        total = halves(in_phase + times_j(quadrature))
        if (end - first) % 2:
            last = load8(space.coupling, (link, panel, end - 1, 0, 0))
            total += last * work[0, end - 1] + times_j(last) * work[1, end - 1]
        store(out, (tap, 0, 0), total)


@kernel
def add_pair_gains(
    space: BeamSpace,
    links: np.ndarray,
    time_s: float,
    first: int,
    weights: np.ndarray,
    wanted: np.ndarray,
    out: np.ndarray,
) -> None:
    """Like `add_gains` for one time, and just for the `wanted` [link, Rx beam, Tx beam]."""
    taps = np.empty((space.tap_paths.shape[1], 2, 2), np.complex64)
    work = scratch(2, space.tx.shape[2])
    for row, link in enumerate(links):
        for rx in range(wanted.shape[1]):
            for beam in range(wanted.shape[2]):
                if wanted[row, rx, beam]:
                    pair_taps(space, link, first + beam, rx, time_s, work, taps)
                    powers = zeros8()
                    for tap in range(space.taps[link]):
                        powers += load8(taps, (tap, 0, 0)) * load8(taps, (tap, 0, 0))
                    out[row, rx, beam] += weights[row] * (powers[0] + powers[1] + powers[2] + powers[3]) / 2


@kernel
def all_taps(space: BeamSpace, rx_beam: int, time_s: float) -> np.ndarray:
    """`pair_taps` for every link and Tx beam: [link, Tx beam, tap, Tx polarisation, Rx polarisation]."""
    links, beams, paths = space.tx.shape
    taps = np.zeros((links, beams, space.tap_paths.shape[1], 2, 2), np.complex64)
    work = np.empty((2, paths), f32)
    for link in range(links):
        for beam in range(beams):
            pair_taps(space, link, beam, rx_beam, time_s, work, taps[link, beam])
    return taps


@kernel
def write_tap_turns(space: BeamSpace, links: np.ndarray, bandwidth_hz: float, out: np.ndarray) -> None:
    """Write `out` [link, tap, (cos, sin), sub-band] of -2π x frequency x delay."""
    for link in links:
        for tap in range(space.taps[link]):
            for band in range(SUB_BANDS):
                cycles = (0.5 - (band + 0.5) / SUB_BANDS) * bandwidth_hz * space.tap_delay_s[link, tap]
                out[link, tap, 0, band], out[link, tap, 1, band] = phasor(cycles)
