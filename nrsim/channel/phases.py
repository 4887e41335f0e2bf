"""The Doppler shift and phase of each path, by its identity, which outlasts an update of the geometry."""

from collections.abc import Sequence

import numpy as np

from nrsim.channel.paths import Paths, PathSource
from nrsim.channel.projection import doppler_hz
from nrsim.compiled.jit import kernel
from nrsim.scenario.scenario import Scenario


def shifts_hz(
    scenario: Scenario, source: PathSource, ends: Sequence[tuple[Paths, np.ndarray]], velocity_mps: np.ndarray
) -> np.ndarray:
    """[link, identity], at a velocity [link, 2]. A path has its angle at the first of the `ends` that holds it."""
    shifts = np.zeros((len(velocity_mps), source.identities))
    velocity_mps = np.column_stack([velocity_mps, np.zeros(len(velocity_mps))])
    for paths, links in reversed(ends):
        _by_identity(
            paths.identity, links, doppler_hz(paths, velocity_mps, scenario.carrier.frequency_ghz * 1e9, links), shifts
        )
    return shifts


def own_phases(
    source: PathSource, ues: np.ndarray, sites: np.ndarray, time_s: float, origin_s: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Doppler shifts, and phases at `origin_s`, [link, identity], if the paths at `time_s` have their own."""
    if (own := source.own_doppler(ues, sites, time_s)) is None:
        return None
    return own[0], own[0] * (origin_s - own[1]) % 1


@kernel
def gather(cycles: np.ndarray, shifts: np.ndarray, span_s: float) -> None:
    """Advance phases [link, identity] by so long a time."""
    for link in range(len(cycles)):
        for identity in range(cycles.shape[1]):
            total = cycles[link, identity] + shifts[link, identity] * span_s
            cycles[link, identity] = total - np.floor(total)


@kernel
def _by_identity(identity: np.ndarray, links: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    for row, link in enumerate(links):
        for path in range(values.shape[1]):
            out[row, np.uintp(identity[link, path])] = values[row, path]
        out[row, 0] = 0  # the places that are not in use
