"""From paths and codebooks to beam space: element patterns, polarisation, array factors and Doppler."""

from typing import Any, NamedTuple

import numpy as np

from nrsim.antenna.array_factor import BLOCK, Terms, write_factors
from nrsim.antenna.codebook import Codebook
from nrsim.antenna.element import Element, write_gain_dbi
from nrsim.channel.beamspace import BeamSpace
from nrsim.channel.paths import SPEED_OF_LIGHT_MPS, Paths
from nrsim.compiled.buffers import scratch, zeros
from nrsim.compiled.functions import amplitude, arctan2_deg, phasor
from nrsim.compiled.jit import inlined, kernel
from nrsim.compiled.simd import LANES, fold, load2_repeated, load8, load16, store, zeros16

f32 = np.float32
_Y, _Z, _THETA, _PHI, _GAIN = range(5)  # the rows of a view
_NO_SPACE = BeamSpace.zeros(0, 0, 0, 0, 0, 0)
_NO_ROWS = np.zeros(0, int)


class _Side(NamedTuple):
    """The array at one end of some links. `frames` [link, panel, 3, 3] hold its axes as columns."""

    element: Element
    terms: Terms
    slants: np.ndarray  # [(cos, sin), Tx polarisation x Rx polarisation x (re, im)]
    frames: np.ndarray
    bit: int  # of the places of the paths that take the imaginary part

    @classmethod
    def of(cls, codebook: Codebook, frames: np.ndarray, links: int, polarisation: list[int], bit: int) -> _Side:
        slants = np.radians(codebook.array.slants_deg)[polarisation]
        frames = np.array(np.broadcast_to(frames, (links, *frames.shape[1:])), f32, order="C")
        lanes = np.array([np.cos(slants), np.sin(slants)], f32)
        return cls(codebook.array.element, codebook.terms, lanes, frames, bit * codebook.is_complex)


class _Arrivals(NamedTuple):
    """Paths as UEs receive them."""

    used: np.ndarray  # [link]: paths, in whole blocks
    views: np.ndarray  # [link, panel, row of a view, path]
    factors: np.ndarray  # [link, panel, beam, path]
    power: np.ndarray  # [link, path]
    gain: np.ndarray  # [link]: the sum of that
    slants: np.ndarray


class Projection:
    """Some `links` of the paths, or all, on UE panels with frames [link, panel, 3, 3]. A site's sectors share one.

    A sector is given by its codebook and its frame [link or 1, 3, 3].
    """

    def __init__(self, paths: Paths, ue: Codebook, panel_frames: np.ndarray, links: np.ndarray | None = None) -> None:
        self._paths = paths
        self._ue = ue
        self._frames = panel_frames
        self._links = np.arange(len(paths.identity)) if links is None else links
        self._received: dict[bool, tuple[Paths, np.ndarray, _Arrivals]] = {}

    @property
    def gain(self) -> np.ndarray:
        """[link]: the sum of the paths' powers."""
        return self._receive(False)[2].gain

    def width(self, gnb: Codebook) -> int:
        """The places that a link's paths take in beam space."""
        return self._paths.identity.shape[1] * 2 ** (self._ue.is_complex + gnb.is_complex)

    def space(self, gnb: Codebook, frame: np.ndarray, max_taps: int) -> BeamSpace:
        """The links in beam space, standing still."""
        links = len(self._links)
        space = BeamSpace.zeros(links, len(gnb), self._frames.shape[1], len(self._ue), self.width(gnb), max_taps)
        self.project(gnb, frame, space, np.arange(links), len(gnb))
        return space

    def project(
        self,
        gnb: Codebook,
        frame: np.ndarray,
        space: BeamSpace = _NO_SPACE,
        rows: np.ndarray = _NO_ROWS,
        first: int = 0,
    ) -> np.ndarray:
        """Write the links to these `rows` of a `space`, if there is one.

        Returns their gains [link, panel x Rx beam, Tx beam from `first` on], averaged over fading and over the four
        pairs of polarisations. With a space, those are for all of its beams or for none.
        """
        paths, links, arrivals = self._receive(gnb.is_complex)
        side = _Side.of(gnb, frame[:, None], len(links), [0, 0, 0, 0, 1, 1, 1, 1], 1)
        mean_gain = np.empty((len(links), len(self._ue) * self._frames.shape[1], len(gnb) - first), f32)
        _send(paths, links, arrivals, side, space, rows, mean_gain)
        return mean_gain

    def _receive(self, doubled: bool) -> tuple[Paths, np.ndarray, _Arrivals]:
        if doubled not in self._received:
            paths = self._paths
            links = self._links
            for _ in range(self._ue.is_complex + doubled):
                paths = paths.doubled(links)
                links = np.arange(len(links))
            side = _Side.of(self._ue, self._frames, len(links), [0, 0, 1, 1, 0, 0, 1, 1], 1 + doubled)
            shape = side.frames.shape[:2]
            width = paths.identity.shape[1]
            arrivals = _Arrivals(
                np.empty(len(links), int),
                zeros((*shape, 5, width)),
                zeros((*shape, len(self._ue), width)),
                zeros((len(links), width)),
                np.zeros(len(links)),
                side.slants,
            )
            _arrive(paths, links, side, arrivals)
            self._received[doubled] = paths, links, arrivals
        return self._received[doubled]


def doppler_hz(
    paths: Paths, velocity_mps: np.ndarray, carrier_hz: float, links: np.ndarray | None = None
) -> np.ndarray:
    """[link, path], from the UE's velocity [link, 3] (eq. 7.5-25)."""
    links = np.arange(len(paths.identity)) if links is None else links
    return _along(paths, links, np.array(velocity_mps * (carrier_hz / SPEED_OF_LIGHT_MPS), f32, order="C"))


@inlined
def _direction(zenith_deg: float, azimuth_deg: float) -> tuple[Any, ...]:
    """The cosine and sine of each."""
    return phasor(zenith_deg * f32(1 / 360)) + phasor(azimuth_deg * f32(1 / 360))


@kernel
def _along(paths: Paths, links: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    products = np.empty((len(links), paths.identity.shape[1]), f32)
    for row, link in enumerate(links):
        x = vectors[row, 0]
        y = vectors[row, 1]
        z = vectors[row, 2]
        for path in range(products.shape[1]):
            up, flat, cos, sin = _direction(paths.zoa_deg[link, path], paths.aoa_deg[link, path])
            products[row, path] = flat * (cos * x + sin * y) + up * z
    return products


@kernel
def _view(
    element: Element, frame: np.ndarray, zenith_deg: np.ndarray, azimuth_deg: np.ndarray, out: np.ndarray
) -> None:
    """Write what an array makes of global directions [path] to `out` [row, path].

    That is their cosines along its y and z axes, an upright element's field along θ and φ, and its power gain.
    """
    paths = len(zenith_deg)
    xx, xy, xz = frame[:, 0]
    yx, yy, yz = frame[:, 1]
    zx, zy, zz = frame[:, 2]
    y = out[_Y]
    z = out[_Z]
    theta = out[_THETA]
    phi = out[_PHI]
    gain = out[_GAIN, :paths]
    own_zenith_deg = np.empty(paths, f32)
    own_azimuth_deg = np.empty(paths, f32)
    for path in range(paths):
        up, flat, cos, sin = _direction(zenith_deg[path], azimuth_deg[path])
        gain[path] = flat * (cos * xx + sin * xy) + up * xz  # for now, the cosine along x
        y[path] = flat * (cos * yx + sin * yy) + up * yz
        z[path] = flat * (cos * zx + sin * zy) + up * zz
        theta[path] = zz * flat - (zx * cos + zy * sin) * up
        phi[path] = zx * sin - zy * cos  # ψ of eq. 7.1-12
    for path in range(paths):
        own_zenith_deg[path] = arctan2_deg(np.sqrt(gain[path] * gain[path] + y[path] * y[path]), z[path])
        own_azimuth_deg[path] = arctan2_deg(y[path], gain[path])
    write_gain_dbi(element, own_zenith_deg, own_azimuth_deg, gain)
    for path in range(paths):
        size = amplitude(gain[path])
        cos = theta[path] + f32(1e-15)  # along the z axis, any ψ will do
        scale = size / np.sqrt(cos * cos + phi[path] * phi[path])
        theta[path] = scale * cos
        phi[path] = scale * phi[path]
        gain[path] = size * size


@kernel
def _arrive(paths: Paths, links: np.ndarray, side: _Side, out: _Arrivals) -> None:
    for row, link in enumerate(links):
        used = paths.identity.shape[1]
        while used and not paths.identity[link, used - 1]:
            used -= 1
        out.used[row] = used = -(-used // BLOCK) * BLOCK
        total = zeros16()
        for path in range(0, used, 8):
            squares = _eighths(paths.amplitude, link, path)
            for lane in range(8):
                out.power[row, path + lane] = squares[lane] * f32(1 / 4)
            total += squares
        for lane in range(8):
            out.gain[row] += total[lane] / 4
        for panel in range(side.frames.shape[1]):
            view = out.views[row, panel]
            _view(side.element, side.frames[row, panel], paths.zoa_deg[link, :used], paths.aoa_deg[link, :used], view)
            write_factors(side.terms, view[_Y, :used], view[_Z, :used], side.bit, out.factors[row, panel])


@inlined
def _eighths(amplitudes: np.ndarray, link: int, path: int) -> Any:
    """In the first eight lanes, the squared norms of eight paths."""
    a = load16(amplitudes, (link, path, 0, 0))
    b = load16(amplitudes, (link, path + 2, 0, 0))
    c = load16(amplitudes, (link, path + 4, 0, 0))
    d = load16(amplitudes, (link, path + 6, 0, 0))
    return fold(fold(fold(a * a, b * b), fold(c * c, d * d)), zeros16())


@inlined
def _field(view: np.ndarray, path: int, slants: np.ndarray) -> tuple[Any, Any]:
    """Along θ and φ, of slanted elements, by polarisation model 2 of 7.3.2."""
    cos = load8(slants, (0, 0))
    sin = load8(slants, (1, 0))
    theta = view[_THETA, path]
    phi = view[_PHI, path]
    return cos * theta - sin * phi, sin * theta + cos * phi


@kernel
def _couple(
    amplitudes: np.ndarray,
    tx: np.ndarray,
    tx_slants: np.ndarray,
    rx: np.ndarray,
    rx_slants: np.ndarray,
    out: np.ndarray,
) -> None:
    """Rx fieldᵀ · amplitude · Tx field of eq. 7.5-22, from two views, as [path, Tx polarisation, Rx polarisation]."""
    for path in range(len(amplitudes)):
        tx_theta, tx_phi = _field(tx, path, tx_slants)
        rx_theta, rx_phi = _field(rx, path, rx_slants)
        theta = load2_repeated(amplitudes, (path, 0, 0)) * tx_theta + load2_repeated(amplitudes, (path, 0, 1)) * tx_phi
        phi = load2_repeated(amplitudes, (path, 1, 0)) * tx_theta + load2_repeated(amplitudes, (path, 1, 1)) * tx_phi
        store(out, (path, 0, 0), rx_theta * theta + rx_phi * phi)


@inlined
def _find_taps(paths: Paths, link: int, used: int, space: BeamSpace, row: int) -> None:
    """Runs of paths of equal delay."""
    taps = 0
    delay_s = np.nan
    for path in range(used):
        space.identity[row, path] = paths.identity[link, path]
        if paths.identity[link, path]:
            if paths.delay_s[link, path] != delay_s:
                if taps == space.tap_paths.shape[1]:
                    raise ValueError("a link has more taps than its source declares")
                space.tap_delay_s[row, taps] = delay_s = paths.delay_s[link, path]
                space.tap_paths[row, taps, 0] = path
                taps += 1
            space.tap_paths[row, taps - 1, 1] = path + 1
    space.taps[row] = taps


@kernel
def _average(tx: np.ndarray, rx_power: np.ndarray, used: int, out: np.ndarray) -> None:
    """Write Σ over paths of tx² [Tx beam, path] x `rx_power` [Rx beam, path] to `out` [Rx beam, Tx beam]."""
    last_rx = len(out) - 1
    last_tx = out.shape[1] - 1
    for r0 in range(0, len(out), 4):
        r1 = min(r0 + 1, last_rx)
        r2 = min(r0 + 2, last_rx)
        r3 = min(r0 + 3, last_rx)
        for t0 in range(0, out.shape[1], 2):
            t1 = min(t0 + 1, last_tx)
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = zeros16()
            for path in range(0, used, LANES):
                a = load16(tx, (t0, path))
                b = load16(tx, (t1, path))
                a = a * a
                b = b * b
                p0 = load16(rx_power, (r0, path))
                p1 = load16(rx_power, (r1, path))
                p2 = load16(rx_power, (r2, path))
                p3 = load16(rx_power, (r3, path))
                a0 = a0 + a * p0
                a1 = a1 + a * p1
                a2 = a2 + a * p2
                a3 = a3 + a * p3
                b0 = b0 + b * p0
                b1 = b1 + b * p1
                b2 = b2 + b * p2
                b3 = b3 + b * p3
            sums = fold(fold(fold(fold(a0, a1), fold(a2, a3)), fold(fold(b0, b1), fold(b2, b3))), zeros16())
            out[r0, t0] = sums[0]
            out[r1, t0] = sums[1]
            out[r2, t0] = sums[2]
            out[r3, t0] = sums[3]
            out[r0, t1] = sums[4]
            out[r1, t1] = sums[5]
            out[r2, t1] = sums[6]
            out[r3, t1] = sums[7]


@kernel
def _send(
    paths: Paths,
    links: np.ndarray,
    arrivals: _Arrivals,
    side: _Side,
    space: BeamSpace,
    rows: np.ndarray,
    mean_gain: np.ndarray,
) -> None:
    _, panels, rx_beams, width = arrivals.factors.shape
    view = scratch(5, width)
    tx = scratch(mean_gain.shape[2], width)
    rx_power = scratch(panels * rx_beams, width)
    for at, link in enumerate(links):
        used = arrivals.used[at]
        _view(side.element, side.frames[at, 0], paths.zod_deg[link, :used], paths.aod_deg[link, :used], view)
        if len(rows):
            tx = space.tx[rows[at]]
            _find_taps(paths, link, used, space, rows[at])
        write_factors(side.terms, view[_Y, :used], view[_Z, :used], side.bit, tx)
        for panel in range(panels):
            theirs = arrivals.views[at, panel]
            factors = arrivals.factors[at, panel]
            if len(rows):
                coupling = space.coupling[rows[at], panel]
                _couple(paths.amplitude[link, :used], view, side.slants, theirs, arrivals.slants, coupling)
            for beam in range(rx_beams):
                for path in range(0, used, LANES):
                    factor = load16(factors, (beam, path))
                    if len(rows):
                        store(space.rx, (rows[at], panel, beam, path), factor)
                    gains = load16(view, (_GAIN, path)) * load16(theirs, (_GAIN, path))
                    power = factor * factor * gains * load16(arrivals.power, (at, path))
                    store(rx_power, (panel * rx_beams + beam, path), power)
        _average(tx, rx_power, used, mean_gain[at])
