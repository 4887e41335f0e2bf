"""The contract of a traffic model, with full buffers and FTP model 3. docs/data-and-motion.md describes them."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from nrsim.scenario.scenario import Scenario


class Packets(NamedTuple):
    """The packets or files that reach the gNB for one UE.

    Attributes:
        time_s: [packet], from the start of the warm-up, in any order.
        bits: [packet], or one size for all.
        mean_mbps: the load in the long run, by which overload is judged. By default it is what the scored time brings.
    """

    time_s: ArrayLike
    bits: ArrayLike
    mean_mbps: float | None = None


class Traffic(Protocol):
    def arrivals(self, ue: int, duration_s: float, rng: np.random.Generator) -> Packets:
        """All that one UE is offered in a drop of `duration_s`, warm-up included. `rng` is that UE's own."""


class FullBuffer:
    """Data is always waiting: one packet without end arrives at time 0."""

    def arrivals(self, ue: int, duration_s: float, rng: np.random.Generator) -> Packets:
        return Packets([0.0], np.inf)


class Ftp3:
    """FTP model 3 (TR 36.872): files of one size reach each UE as a Poisson process."""

    def __init__(self, file_mb: float = 0.5, files_per_s: float = 2.0) -> None:
        self.file_mb = file_mb
        self.files_per_s = files_per_s

    def arrivals(self, ue: int, duration_s: float, rng: np.random.Generator) -> Packets:
        """A longer drop starts with the same files."""
        waits_s = np.zeros(0)
        while waits_s.sum() < duration_s:
            waits_s = np.append(waits_s, rng.exponential(1 / self.files_per_s, 8 + int(duration_s * self.files_per_s)))
        time_s = waits_s.cumsum()
        return Packets(time_s[time_s < duration_s], 8e6 * self.file_mb, 8 * self.file_mb * self.files_per_s)


def traffic_of(scenario: Scenario) -> tuple[str, Traffic]:
    """The model that the scenario's settings describe, with its name."""
    settings = scenario.traffic
    return settings.model, Ftp3(settings.file_mb, settings.files_per_s) if settings.model == "ftp3" else FullBuffer()
