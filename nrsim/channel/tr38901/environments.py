"""What TR 38.901 gives as formulas for each deployment: LOS probability, path loss and the zenith of departure."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nrsim.channel.paths import SPEED_OF_LIGHT_MPS


@dataclass(frozen=True, eq=False)
class Geometry:
    """Links from one site: the UE's horizontal offset [link, 2] and its height [link]."""

    offset_m: np.ndarray
    ue_height_m: np.ndarray
    bs_height_m: float

    def __getitem__(self, links: np.ndarray) -> "Geometry":
        return Geometry(self.offset_m[links], self.ue_height_m[links], self.bs_height_m)

    @cached_property
    def d2d_m(self) -> np.ndarray:
        return np.hypot(*self.offset_m.T)

    @cached_property
    def d3d_m(self) -> np.ndarray:
        return np.hypot(self.d2d_m, self.bs_height_m - self.ue_height_m)

    @property
    def aod_deg(self) -> np.ndarray:
        return np.degrees(np.arctan2(self.offset_m[:, 1], self.offset_m[:, 0]))

    @property
    def zod_deg(self) -> np.ndarray:
        return np.degrees(np.arctan2(self.d2d_m, self.ue_height_m - self.bs_height_m))


@dataclass(frozen=True)
class UrbanMacro:
    frequency_ghz: float

    name = "UMa"

    @property
    def log_frequency(self) -> float:
        """The frequency term of Table 7.5-6, which holds its 6 GHz values below that."""
        return float(np.log10(max(self.frequency_ghz, 6)))

    def los_probability(self, links: Geometry) -> np.ndarray:
        """Table 7.4.2-1."""
        d = np.maximum(links.d2d_m, 18)
        return np.minimum((18 / d + np.exp(-d / 63) * (1 - 18 / d)) * (1 + self._height_term(links)), 1)

    def path_loss_db(self, links: Geometry, los: bool, draw: np.ndarray) -> np.ndarray:
        """Table 7.4.1-1. `draw` [link], uniform, picks the environment height of its note 1."""
        low_share = 1 / (1 + self._height_term(links))
        levels = np.floor((links.ue_height_m - 13.5) / 3) + 1
        level = np.floor(levels * (draw - low_share) / np.maximum(1 - low_share, 1e-12))
        environment_m = np.where((draw < low_share) | (levels < 1), 1, 12 + 3 * level)
        heights = (links.bs_height_m - environment_m) * (links.ue_height_m - environment_m)
        break_m = 4 * heights * self.frequency_ghz * 1e9 / SPEED_OF_LIGHT_MPS
        log_d, carrier_db = np.log10(links.d3d_m), 20 * np.log10(self.frequency_ghz)
        far_db = 40 * log_d - 9 * np.log10(break_m**2 + (links.bs_height_m - links.ue_height_m) ** 2)
        los_db = 28 + carrier_db + np.where(links.d2d_m <= break_m, 22 * log_d, far_db)
        if los:
            return los_db
        return np.maximum(los_db, 13.54 + 39.08 * log_d + carrier_db - 0.6 * (links.ue_height_m - 1.5))

    def log_zsd(self, links: Geometry, los: bool) -> np.ndarray:
        """Mean of log10(ZSD / 1°), Table 7.5-7."""
        return np.maximum(-0.5, -2.1 * links.d2d_m / 1000 - 0.01 * (links.ue_height_m - 1.5) + (0.75 if los else 0.9))

    def zod_offset_deg(self, links: Geometry, los: bool) -> np.ndarray:
        """Table 7.5-7."""
        if los:
            return np.zeros_like(links.d2d_m)
        f = self.log_frequency
        exponent = (0.208 * f - 0.782) * np.log10(np.maximum(25, links.d2d_m)) - 0.13 * f + 2.03
        return 7.66 * f - 5.96 - 10 ** (exponent - 0.07 * (links.ue_height_m - 1.5))

    @staticmethod
    def _height_term(links: Geometry) -> np.ndarray:
        d = links.d2d_m
        return (d > 18) * (np.maximum(links.ue_height_m - 13, 0) / 10) ** 1.5 * 1.25 * (d / 100) ** 3 * np.exp(-d / 150)
