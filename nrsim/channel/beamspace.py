"""From paths and codebooks to beam space: element patterns, polarisation, array factors and Doppler."""

from dataclasses import replace

import numpy as np

from nrsim.antenna.codebook import Codebook
from nrsim.channel import kernels
from nrsim.channel.kernels import BeamSpace
from nrsim.channel.paths import SPEED_OF_LIGHT_MPS, Paths
from nrsim.compiled.simd import LANES

_RADIANS = np.float32(np.pi / 180)
_DEGREES = np.float32(180 / np.pi)


class Directions:
    """Global directions [link, path], in single precision, where NumPy's trigonometry is vectorised."""

    def __init__(self, zenith_deg: np.ndarray, azimuth_deg: np.ndarray) -> None:
        zenith, azimuth = (np.asarray(angle, np.float32) * _RADIANS for angle in (zenith_deg, azimuth_deg))
        self._sin_zenith, self._cos_azimuth, self._sin_azimuth = np.sin(zenith), np.cos(azimuth), np.sin(azimuth)
        self._unit = self._sin_zenith * self._cos_azimuth, self._sin_zenith * self._sin_azimuth, np.cos(zenith)

    def along(self, vector: np.ndarray) -> np.ndarray:
        """Dot product of each direction with its link's `vector` [link, 3]."""
        x, y, z = _components(vector)
        return self._unit[0] * x + self._unit[1] * y + self._unit[2] * z

    def polarisation_angle(self, up: np.ndarray) -> np.ndarray:
        """ψ of eq. 7.1-12 in radians, for arrays whose z axis is `up` [link, 3]."""
        x, y, z = _components(up)
        on_theta = (x * self._cos_azimuth + y * self._sin_azimuth) * self._unit[2] - z * self._sin_zenith
        return np.arctan2(x * self._sin_azimuth - y * self._cos_azimuth, -on_theta)


def _components(vector: np.ndarray) -> np.ndarray:
    return np.asarray(vector, np.float32).T[:, :, None]


class View:
    """Directions as one array per link sees them. `frame` [link, 3, 3] holds the array's axes as columns."""

    def __init__(self, directions: Directions, codebook: Codebook, frame: np.ndarray) -> None:
        self._directions, self._codebook, self._frame = directions, codebook, frame
        x, self._y, self._z = (directions.along(frame[..., axis]) for axis in range(3))
        zenith_deg, azimuth_deg = np.arccos(np.clip(self._z, -1, 1)) * _DEGREES, np.arctan2(self._y, x) * _DEGREES
        gain_dbi = codebook.array.element.gain_dbi(zenith_deg, azimuth_deg)
        self.element_gain = np.exp(gain_dbi * np.float32(np.log(10) / 10))

    def field(self) -> np.ndarray:
        """[polarisation, θ/φ, link, path]: element field in global coordinates, by polarisation model 2 of 7.3.2."""
        slants = np.array(self._codebook.array.slants_deg, np.float32)[:, None, None] * _RADIANS
        angle = self._directions.polarisation_angle(self._frame[..., 2]) + slants
        return np.sqrt(self.element_gain) * np.stack([np.cos(angle), np.sin(angle)], axis=1)

    def factors(self, turn: complex = 1) -> np.ndarray:
        """[link, beam, path]: the real part of `turn` x the array factor."""
        weights, positions = self._codebook.weights * turn, self._codebook.array.positions
        pairs = (len(positions) + 1) // 2
        mirrored = (weights + weights[:, ::-1].conj())[:, :pairs].conj()
        if len(positions) % 2:
            mirrored[:, -1] /= 2  # the centre element is its own mirror image
        terms = np.ascontiguousarray(mirrored, np.complex64).view(np.float32)
        return kernels.array_factors(self._y, self._z, positions[:pairs].astype(np.float32), terms)


def _is_real(codebook: Codebook) -> bool:
    """Whether its array factors are real, as those of steered beams and their sums are."""
    return bool(np.abs(codebook.weights - codebook.weights[:, ::-1].conj()).max() < 1e-9)


def _padded(paths: Paths) -> Paths:
    links, count = paths.delay_s.shape
    if count % LANES == 0:
        return paths
    padding = Paths.zeros(links, -count % LANES)
    return Paths(*(np.concatenate(pair, axis=1) for pair in zip(paths.arrays(), padding.arrays(), strict=True)))


def project(
    paths: Paths, gnb: Codebook, gnb_frame: np.ndarray, ue: Codebook, panel_frames: np.ndarray,
    velocity_mps: np.ndarray, carrier_hz: float, max_taps: int,
) -> BeamSpace:  # fmt: skip
    """Links in beam space. Frames are [link, 3, 3] and [link, panel, 3, 3]; the UE's velocity is [link, 3].

    The gNB's weights may be any complex numbers. The UE's must be conjugate-symmetric, as steered beams are.
    """
    if not _is_real(ue):
        raise ValueError("the UE's weights must be conjugate-symmetric about the panel's centre")
    real = _is_real(gnb)
    if not real:
        # Each path becomes two, which carry the real and the imaginary part of its array factor.
        links, count = paths.delay_s.shape
        paths = paths.take(np.broadcast_to(np.arange(2 * count) // 2, (links, 2 * count)))
        paths = replace(paths, amplitude=paths.amplitude * np.tile([1, 1j], count)[:, None, None])
    paths = _padded(paths)
    amplitude = np.ascontiguousarray(paths.amplitude, np.complex64)
    arrivals = Directions(paths.zoa_deg, paths.aoa_deg)
    sender = View(Directions(paths.zod_deg, paths.aod_deg), gnb, gnb_frame)
    panels = [View(arrivals, ue, frame) for frame in panel_frames.swapaxes(0, 1)]
    tx, tx_field = sender.factors(), sender.field()
    if not real:
        tx[..., 1::2] = sender.factors(-1j)[..., 1::2]
    return BeamSpace(
        tx,
        np.stack([panel.factors() for panel in panels], axis=1),
        np.stack([kernels.couple(tx_field, amplitude, panel.field()) for panel in panels], axis=1),
        arrivals.along(velocity_mps * (carrier_hz / SPEED_OF_LIGHT_MPS)),
        *kernels.find_taps(np.ascontiguousarray(paths.delay_s, float), paths.power() > 0, max_taps),
    )


class MeanGains:
    """Fading-averaged gains of one site's links. The UE's side is worked out once for all the site's sectors."""

    def __init__(self, paths: Paths, ue: Codebook, panel_frames: np.ndarray) -> None:
        paths = _padded(paths)
        arrivals, power = Directions(paths.zoa_deg, paths.aoa_deg), paths.power()
        panels = [View(arrivals, ue, frame) for frame in panel_frames.swapaxes(0, 1)]
        received = [np.square(panel.factors()) * (panel.element_gain * power)[:, None] for panel in panels]
        self._rx_power = np.concatenate(received, axis=1)
        self._departures = Directions(paths.zod_deg, paths.aod_deg)

    def of(self, gnb: Codebook, gnb_frame: np.ndarray) -> np.ndarray:
        """[link, panel x Rx beam, Tx beam], as the mean over the four pairs of polarisations."""
        sender = View(self._departures, gnb, gnb_frame)
        rx_power = self._rx_power * sender.element_gain[:, None]
        parts = (1,) if _is_real(gnb) else (1, -1j)
        return np.sum([kernels.mean_gains(sender.factors(turn), rx_power) for turn in parts], axis=0)
