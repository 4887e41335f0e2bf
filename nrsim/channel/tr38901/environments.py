"""What TR 38.901 gives as formulas for each deployment: LOS probability, path loss and the zenith of departure.

Methods return a pair of [link] arrays where LOS and NLOS differ, in that order.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nrsim.channel.paths import SPEED_OF_LIGHT_MPS
from nrsim.scenario.scenario import Scenario

Pair = tuple[np.ndarray, np.ndarray]
_FLOOR_SHIFT_M = 1000


@dataclass(frozen=True, eq=False)
class Geometry:
    """Links, one row each. `offset_m` [link, 2] leads from the site to the UE."""

    site: np.ndarray
    offset_m: np.ndarray
    ue_height_m: np.ndarray
    floor: np.ndarray
    depth_m: np.ndarray
    bs_height_m: float

    def __getitem__(self, links: np.ndarray) -> Geometry:
        arrays = (self.site, self.offset_m, self.ue_height_m, self.floor, self.depth_m)
        site, offset_m, ue_height_m, floor, depth_m = (array[links] for array in arrays)
        return Geometry(site, offset_m, ue_height_m, floor, depth_m, self.bs_height_m)

    @cached_property
    def field_xy_m(self) -> np.ndarray:
        """Where a link reads its site's random fields. Floors are uncorrelated, so each reads a distant patch."""
        return self.offset_m + _FLOOR_SHIFT_M * self.floor[:, None]

    @cached_property
    def d2d_m(self) -> np.ndarray:
        return np.hypot(*self.offset_m.T)

    @cached_property
    def d3d_m(self) -> np.ndarray:
        return np.maximum(np.hypot(self.d2d_m, self.bs_height_m - self.ue_height_m), 1)

    @cached_property
    def aod_deg(self) -> np.ndarray:
        return np.degrees(np.arctan2(self.offset_m[:, 1], self.offset_m[:, 0]))

    @cached_property
    def zod_deg(self) -> np.ndarray:
        return np.degrees(np.arctan2(self.d2d_m, self.ue_height_m - self.bs_height_m))


class Environment(ABC):
    state_distance_m = 50  # of the LOS state, Table 7.6.3.1-2

    def __init__(self, scenario: Scenario) -> None:
        self.frequency_ghz = scenario.carrier.frequency_ghz
        self._office = scenario.channel.office
        self._carrier_db = 20 * np.log10(self.frequency_ghz)

    @property
    @abstractmethod
    def log_frequency(self) -> float:
        """The frequency term of Table 7.5-6, with the floor that its notes set."""

    @abstractmethod
    def los_probability(self, links: Geometry) -> np.ndarray:
        """Table 7.4.2-1."""

    @abstractmethod
    def path_loss_db(self, links: Geometry, draw: np.ndarray) -> Pair:
        """Table 7.4.1-1. `draw` [link], uniform, picks the environment height of its note 1."""

    @abstractmethod
    def log_zsd(self, links: Geometry) -> Pair:
        """The part of the mean of log10(ZSD / 1°) that depends on the link, Tables 7.5-7 to 7.5-10."""

    @abstractmethod
    def nlos_zod_offset_deg(self, links: Geometry) -> np.ndarray:
        """The same tables. There is none in LOS."""

    def _two_slopes_db(self, links: Geometry, environment_m: np.ndarray | float, slope: float) -> np.ndarray:
        """`slope` dB a decade up to the breakpoint, and 40 beyond."""
        heights = (links.bs_height_m - environment_m) * (links.ue_height_m - environment_m)
        break_m = 4 * heights * self.frequency_ghz * 1e9 / SPEED_OF_LIGHT_MPS
        log_d = np.log10(links.d3d_m)
        far_db = 40 * log_d - (20 - slope / 2) * np.log10(break_m**2 + (links.bs_height_m - links.ue_height_m) ** 2)
        return np.where(links.d2d_m <= break_m, slope * log_d, far_db)


def _street_los_probability(links: Geometry, decay_m: float) -> np.ndarray:
    d = np.maximum(links.d2d_m - links.depth_m, 18)
    return 18 / d + np.exp(-d / decay_m) * (1 - 18 / d)


class UrbanMacro(Environment):
    @property
    def log_frequency(self) -> float:
        return float(np.log10(max(self.frequency_ghz, 6)))

    def los_probability(self, links: Geometry) -> np.ndarray:
        return np.minimum(_street_los_probability(links, 63) * (1 + self._height_term(links, links.depth_m)), 1)

    def path_loss_db(self, links: Geometry, draw: np.ndarray) -> Pair:
        low_share = 1 / (1 + self._height_term(links, 0))
        levels = np.floor((np.minimum(links.ue_height_m, links.bs_height_m) - 13.5) / 3) + 1
        level = np.floor(levels * (draw - low_share) / np.maximum(1 - low_share, 1e-12))
        environment_m = np.where((draw < low_share) | (levels < 1), 1, 12 + 3 * level)
        los_db = 28 + self._carrier_db + self._two_slopes_db(links, environment_m, 22)
        nlos_db = 13.54 + 39.08 * np.log10(links.d3d_m) + self._carrier_db - 0.6 * (links.ue_height_m - 1.5)
        return los_db, np.maximum(los_db, nlos_db)

    def log_zsd(self, links: Geometry) -> Pair:
        trend = -2.1 * links.d2d_m / 1000 - 0.01 * (links.ue_height_m - 1.5)
        return np.maximum(-0.5, trend + 0.75), np.maximum(-0.5, trend + 0.9)

    def nlos_zod_offset_deg(self, links: Geometry) -> np.ndarray:
        f = self.log_frequency
        exponent = (0.208 * f - 0.782) * np.log10(np.maximum(25, links.d2d_m)) - 0.13 * f + 2.03
        return 7.66 * f - 5.96 - 10 ** (exponent - 0.07 * (links.ue_height_m - 1.5))

    @staticmethod
    def _height_term(links: Geometry, depth_m: np.ndarray | float) -> np.ndarray:
        d = links.d2d_m - depth_m
        tall = np.maximum(links.ue_height_m - 13, 0) / 10
        return (d > 18) * tall**1.5 * 1.25 * (d / 100) ** 3 * np.exp(-d / 150)


class StreetCanyon(Environment):
    @property
    def log_frequency(self) -> float:
        return float(np.log10(1 + max(self.frequency_ghz, 2)))

    def los_probability(self, links: Geometry) -> np.ndarray:
        return _street_los_probability(links, 36)

    def path_loss_db(self, links: Geometry, draw: np.ndarray) -> Pair:
        los_db = 32.4 + self._carrier_db + self._two_slopes_db(links, 1, 21)
        nlos_db = 22.4 + 35.3 * np.log10(links.d3d_m) + 21.3 * np.log10(self.frequency_ghz)
        return los_db, np.maximum(los_db, nlos_db - 0.3 * (links.ue_height_m - 1.5))

    def log_zsd(self, links: Geometry) -> Pair:
        km = links.d2d_m / 1000
        above_m = links.ue_height_m - links.bs_height_m
        los = np.maximum(-0.21, -14.8 * km + 0.01 * np.abs(above_m) + 0.83)
        return los, np.maximum(-0.5, -3.1 * km + 0.01 * np.maximum(above_m, 0) + 0.2)

    def nlos_zod_offset_deg(self, links: Geometry) -> np.ndarray:
        return -(10 ** (3.3 - 1.5 * np.log10(np.maximum(10, links.d2d_m))))


class IndoorOffice(Environment):
    state_distance_m = 10

    @property
    def log_frequency(self) -> float:
        return float(np.log10(1 + max(self.frequency_ghz, 6)))

    def los_probability(self, links: Geometry) -> np.ndarray:
        d = links.d2d_m
        if self._office == "open":
            return np.minimum(np.where(d <= 49, np.exp((5 - d) / 70.8), 0.54 * np.exp((49 - d) / 211.7)), 1)
        return np.minimum(np.where(d < 6.5, np.exp((1.2 - d) / 4.7), 0.32 * np.exp((6.5 - d) / 32.6)), 1)

    def path_loss_db(self, links: Geometry, draw: np.ndarray) -> Pair:
        los_db = 32.4 + 17.3 * np.log10(links.d3d_m) + self._carrier_db
        return los_db, np.maximum(los_db, 17.3 + 38.3 * np.log10(links.d3d_m) + 24.9 * np.log10(self.frequency_ghz))

    def log_zsd(self, links: Geometry) -> Pair:
        return np.zeros_like(links.d2d_m), np.zeros_like(links.d2d_m)

    def nlos_zod_offset_deg(self, links: Geometry) -> np.ndarray:
        return np.zeros_like(links.d2d_m)


ENVIRONMENTS: dict[str, Callable[[Scenario], Environment]] = {
    "UMa": UrbanMacro,
    "UMi": StreetCanyon,
    "InH": IndoorOffice,
}
