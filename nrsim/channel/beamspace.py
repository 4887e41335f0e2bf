"""From paths and codebooks to beam space: element patterns, polarisation, array factors and Doppler."""

from functools import cached_property

import numpy as np

from nrsim.antenna.codebook import Codebook
from nrsim.channel import kernels
from nrsim.channel.kernels import BeamSpace
from nrsim.channel.paths import SPEED_OF_LIGHT_MPS, Paths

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

    @cached_property
    def field(self) -> np.ndarray:
        """[polarisation, θ/φ, link, path]: element field in global coordinates, by polarisation model 2 of 7.3.2."""
        slants = np.array(self._codebook.array.slants_deg, np.float32)[:, None, None] * _RADIANS
        angle = self._directions.polarisation_angle(self._frame[..., 2]) + slants
        return np.sqrt(self.element_gain) * np.stack([np.cos(angle), np.sin(angle)], axis=1)

    @cached_property
    def factors(self) -> np.ndarray:
        """[link, beam, path]: the array factor."""
        positions, weights = self._codebook.folded
        return kernels.array_factors(self._y, self._z, positions, weights)


def doppler_hz(paths: Paths, velocity_mps: np.ndarray, carrier_hz: float) -> np.ndarray:
    """[link, path], from the UE's velocity [link, 3] (eq. 7.5-25)."""
    return Directions(paths.zoa_deg, paths.aoa_deg).along(velocity_mps * (carrier_hz / SPEED_OF_LIGHT_MPS))


class Projection:
    """Paths as UEs receive them, on panels with frames [link, panel, 3, 3]. A site's sectors share one."""

    def __init__(self, paths: Paths, ue: Codebook, panel_frames: np.ndarray) -> None:
        self._paths, self._power = paths, paths.power()
        arrivals, self._departures = Directions(paths.zoa_deg, paths.aoa_deg), Directions(paths.zod_deg, paths.aod_deg)
        self._panels = [View(arrivals, ue, frame) for frame in panel_frames.swapaxes(0, 1)]
        self._rx = np.stack([panel.factors for panel in self._panels], axis=1)

    def sender(self, gnb: Codebook, frame: np.ndarray) -> View:
        return View(self._departures, gnb, frame)

    def space(self, sender: View, max_taps: int) -> BeamSpace:
        """The links in beam space, standing still."""
        coupling = [kernels.couple(sender.field, self._paths.amplitude, panel.field) for panel in self._panels]
        taps = kernels.find_taps(self._paths.delay_s, self._power > 0, max_taps)
        still = np.zeros_like(self._power)
        return BeamSpace(sender.factors, self._rx, np.stack(coupling, axis=1), still, still, *taps)

    def mean_gains(self, sender: View) -> np.ndarray:
        """[link, panel x Rx beam, Tx beam], averaged over fading and over the four pairs of polarisations."""
        return kernels.mean_gains(sender.factors, self._rx_power * sender.element_gain[:, None])

    @cached_property
    def _rx_power(self) -> np.ndarray:
        weights = np.stack([panel.element_gain * self._power for panel in self._panels], axis=1)
        return (np.square(self._rx) * weights[:, :, None]).reshape(len(weights), -1, weights.shape[-1])
