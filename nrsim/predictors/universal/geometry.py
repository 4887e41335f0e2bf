"""What a gNB knows of its beams: their patterns, and the directions in which its UEs are likely to lie."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import ceil

import numpy as np

from nrsim.antenna.array import rotation
from nrsim.antenna.codebook import Codebook, central_beams, gnb_codebook
from nrsim.scenario.scenario import Scenario
from nrsim.scenario.settings import GnbSettings

_CELL_REACH = 0.62  # of the distance between sites
_TALLEST_FLOOR_M = 21
_ZENITH_SPREAD_DEG = 1.5
_ANY_ZENITH_SHARE = 0.04  # it allows for what the deployment's settings do not tell
_MOST_ZENITHS = 14
_SECTOR_DEG = 58  # one sigma of the azimuths of a cell's paths
_FLOOR = 1e-3  # of the best beam's gain: no real pattern has deeper nulls
_NEAR_BEST_DB = 0.5
_RAY_TRACED_ZENITHS_DEG = (80, 135)  # no setting tells where such a file's UEs are


@dataclass(frozen=True, eq=False)
class BeamGeometry:
    """Power gains on a grid of directions.

    Attributes:
        gains: [resource, zenith, azimuth], for Set A and then the SSB beams. The largest of Set A is 1.
        zenith_prior, azimuth_prior: the share of UEs at each.
        is_guessed: whether the patterns only stand for the order of the beams, as on a trace.
    """

    gains: np.ndarray
    set_a: int
    zenith_prior: np.ndarray
    azimuth_prior: np.ndarray
    is_guessed: bool = False

    @cached_property
    def overlap(self) -> np.ndarray:
        """[resource, resource]: the cosine between two patterns, over the likely directions."""
        weighted = (self.gains * np.outer(self.zenith_prior, self.azimuth_prior) ** 0.25).reshape(len(self.gains), -1)
        unit = weighted / np.linalg.norm(weighted, axis=1, keepdims=True)
        return (unit @ unit.T).astype(np.float32)

    @cached_property
    def chance(self) -> np.ndarray:
        """[Set A]: how likely each beam is to be the best, or nearly. A direction with little gain counts for less."""
        gains = self.gains[: self.set_a].astype(float)
        best = gains.max(axis=0)
        shares = (gains / best) ** (10 / np.log(10) / _NEAR_BEST_DB)
        weights = np.outer(self.zenith_prior, self.azimuth_prior) * np.sqrt(best)
        chance = (shares / shares.sum(axis=0) * weights).sum(axis=(1, 2))
        return (chance / chance.sum()).astype(np.float32)


def geometry_of(scenario: Scenario, codebook: Codebook | None = None) -> BeamGeometry:
    """Of the scenario's beams, or of other ones with as many, from its deployment's settings."""
    zenith_deg, zenith_prior = _zeniths(scenario)
    return _geometry(scenario.gnb, codebook, tuple(zenith_deg), tuple(zenith_prior))


@lru_cache(maxsize=8)
def _geometry(
    gnb: GnbSettings, codebook: Codebook | None, zenith_deg: tuple[float, ...], zenith_prior: tuple[float, ...]
) -> BeamGeometry:
    if abs(gnb.downtilt_deg) < 45:  # even in the sine, as the array resolves them
        azimuth_deg = np.degrees(np.arcsin(np.linspace(-0.97, 0.97, 3 * gnb.columns + 8)))
        azimuth_prior = np.exp(-0.5 * (azimuth_deg / _SECTOR_DEG) ** 4) / np.cos(np.radians(azimuth_deg))
    else:  # an array on a ceiling serves all around
        azimuth_deg = np.linspace(-180, 180, 5 * max(gnb.rows, gnb.columns) + 8, endpoint=False)
        azimuth_prior = np.ones(len(azimuth_deg))
    gains = _gains(codebook or gnb_codebook(gnb), gnb.downtilt_deg, np.array(zenith_deg), azimuth_deg)
    gains /= gains[: gnb.set_a].max()
    gains += _FLOOR * gains[: gnb.set_a].max(axis=0) + 1e-7
    return BeamGeometry(
        gains.astype(np.float32), gnb.set_a, np.array(zenith_prior), azimuth_prior / azimuth_prior.sum()
    )


def guessed_geometry(gnb: GnbSettings, spacing: float) -> BeamGeometry:
    """Bell-shaped patterns in one row, about as wide as Set B's `spacing`. An SSB is sent on its middle beam."""
    width = 0.6 * max(spacing, 1.5)
    places = np.linspace(-0.5, gnb.set_a - 0.5, ceil(2.5 * gnb.set_a / width) + 4)
    centres = np.array([*range(gnb.set_a), *central_beams(gnb)])
    gains = np.exp(-0.5 * np.square((centres[:, None, None] - places) / width)) + 10 * _FLOOR
    anywhere = np.full(len(places), 1 / len(places))
    return BeamGeometry(gains.astype(np.float32), gnb.set_a, np.ones(1), anywhere, is_guessed=True)


def _zeniths(scenario: Scenario) -> tuple[np.ndarray, np.ndarray]:
    """A grid that is fine enough for the array's rows, and the share of UEs at each of its zeniths."""
    seen_deg = np.linspace(*_RAY_TRACED_ZENITHS_DEG) if scenario.paths.file else _zeniths_of_ues_deg(scenario)
    lowest_deg, highest_deg = np.quantile(seen_deg, [0.005, 0.995]) + np.array([-5, 4])
    step_deg = max(30 / scenario.gnb.rows, 2.5, (highest_deg - lowest_deg) / (_MOST_ZENITHS - 1))
    grid_deg = np.linspace(lowest_deg, highest_deg, ceil((highest_deg - lowest_deg) / step_deg - 1e-9) + 1)
    blur_deg = np.hypot(_ZENITH_SPREAD_DEG, 0.4 * (grid_deg[1] - grid_deg[0]))
    prior = np.exp(-0.5 * np.square((grid_deg[:, None] - seen_deg) / blur_deg)).sum(axis=1)
    return grid_deg, (1 - _ANY_ZENITH_SHARE) * prior / prior.sum() + _ANY_ZENITH_SHARE / len(prior)


def _zeniths_of_ues_deg(scenario: Scenario) -> np.ndarray:
    """Of UEs that spread evenly over the cell's area. Those indoors are on any floor, and more often a low one."""
    nearest_m = scenario.network.min_distance_m
    reach_m = max(_CELL_REACH * scenario.network.isd_m, 2 * nearest_m)
    distance_m = np.sqrt(nearest_m**2 + (np.arange(200) + 0.5) / 200 * (reach_m**2 - nearest_m**2))
    heights_m = np.full(10, float(scenario.ue.height_m))
    if indoor_share := scenario.ue.indoor_share:
        heights_m += _TALLEST_FLOOR_M * np.maximum(np.linspace(1 - 1 / indoor_share, 1, 10), 0) ** 2
    return 90 + np.degrees(np.arctan2(scenario.gnb.height_m - heights_m[:, None], distance_m)).ravel()


def _gains(codebook: Codebook, downtilt_deg: float, zenith_deg: np.ndarray, azimuth_deg: np.ndarray) -> np.ndarray:
    """[resource, zenith, azimuth], with the angles from the vertical and from the sector's bearing."""
    zenith, azimuth = np.radians(np.meshgrid(zenith_deg, azimuth_deg, indexing="ij")).reshape(2, -1)
    outwards = np.stack([np.sin(zenith) * np.cos(azimuth), np.sin(zenith) * np.sin(azimuth), np.cos(zenith)], axis=1)
    x, y, z = (outwards @ rotation(np.array([0, downtilt_deg, 0]))).T
    in_its_frame_deg = np.degrees(np.arccos(np.clip(z, -1, 1))), np.degrees(np.arctan2(y, x))
    gains = np.square(np.abs(codebook.weights @ codebook.array.steer(*in_its_frame_deg).conj().T))
    gains *= 10 ** (codebook.array.element.gain_dbi(*in_its_frame_deg) / 10)
    return gains.reshape(len(codebook), len(zenith_deg), len(azimuth_deg))
