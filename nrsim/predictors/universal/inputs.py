"""What the network of `universal` is told beside the measurements."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nrsim.predictors.universal.geometry import BeamGeometry
from nrsim.scenario.scenario import Scenario

CANDIDATES = 16  # the beams that the network looks at closely. A smaller Set A is repeated to fill them
MEASUREMENTS = ("measured_dbm", "is_reported", "is_measured")  # each is [ue, occasion, measured beam]
_WAVELENGTH_M_GHZ = 0.2998
_NEWEST_OVER_LAST = 30.0
_SAME_PLACE_M = 2.0  # over which a UE's paths stay much the same
_STEP_ON_A_FILE_M = 0.5  # its UEs' speed is not known
_WAVELENGTH_ON_A_FILE_M = 0.01


class Conditions(NamedTuple):
    """How the measurements come about."""

    error_db: float  # one sigma
    is_quantised: bool
    has_learnt_rx_beam: bool
    filter_samples: int
    step_m: float  # that a UE travels between two occasions
    wavelength_m: float

    @classmethod
    def of(cls, scenario: Scenario) -> Conditions:
        measurement = scenario.measurement
        step_m = scenario.ue.speed_kmph / 3.6 * measurement.period_ms / 1000
        wavelength_m = _WAVELENGTH_M_GHZ / scenario.carrier.frequency_ghz
        return cls(
            error_db=measurement.error_db / 1.96,
            is_quantised=scenario.signalling.quantised and scenario.inference.side == "network",
            has_learnt_rx_beam=measurement.rx_beam == "learnt" and scenario.ue.rx_beams > 1,
            filter_samples=measurement.filter_samples,
            step_m=_STEP_ON_A_FILE_M if scenario.channel_file else step_m,
            wavelength_m=_WAVELENGTH_ON_A_FILE_M if scenario.channel_file else wavelength_m,
        )

    def changes_over(self, occasions: np.ndarray | int) -> np.ndarray:
        """[2, ...]: how far the fading has changed by then, and how far the paths."""
        distance_m = occasions * self.step_m
        return np.array([np.tanh(distance_m / self.wavelength_m / 2), np.log1p(np.minimum(distance_m, 20) / 0.3)])


class Setup[Array](NamedTuple):
    """The inputs that are the same for all UEs. `BeamGeometry` defines gains, overlap and chance.

    Attributes:
        measured_gains, set_a_gains: [beam, zenith, azimuth].
        zenith_prior: [zenith].
        measured_overlap: [measured, measured].
        cross_overlap, is_same_beam: [measured, Set A].
        set_a_overlap: [Set A, Set A].
        chance: [Set A], with a mean of 1.
        age_weights: [view, occasion]. One view leans on the newest occasion. A history has a second, which averages.
        conditions: [8], starting with the error in dB and whether reports are quantised.
        leads: [predicted occasion, 4].
    """

    measured_gains: Array
    set_a_gains: Array
    zenith_prior: Array
    measured_overlap: Array
    cross_overlap: Array
    is_same_beam: Array
    set_a_overlap: Array
    chance: Array
    age_weights: Array
    conditions: Array
    leads: Array


def feeds_of(measurements: Sequence[np.ndarray], setup: Setup[np.ndarray]) -> dict[str, np.ndarray]:
    """All the network's inputs by name, in its order. The `measurements` are those that `MEASUREMENTS` names."""
    arrays = (np.array(each, np.float32, order="C") for each in measurements)
    return dict(zip(MEASUREMENTS, arrays, strict=True)) | setup._asdict()


def setup_for(
    geometry: BeamGeometry, resources: Sequence[int], conditions: Conditions, history: int, ahead: Sequence[int]
) -> Setup[np.ndarray]:
    """For measurements of these `resources`, and predictions so many occasions `ahead`."""
    set_a = np.resize(np.arange(geometry.set_a), max(geometry.set_a, CANDIDATES))
    measured = np.asarray(resources)
    leads = np.asarray(ahead)
    ages = np.arange(history)[::-1]
    age_weights = [_NEWEST_OVER_LAST**-ages]
    if history > 1:
        age_weights.append(np.exp(-ages * conditions.step_m / _SAME_PLACE_M))
    left_the_filter = np.minimum(leads / conditions.filter_samples, 1)
    setup = Setup[object](
        measured_gains=geometry.gains[measured],
        set_a_gains=geometry.gains[set_a],
        zenith_prior=geometry.zenith_prior,
        measured_overlap=geometry.overlap[np.ix_(measured, measured)],
        cross_overlap=geometry.overlap[np.ix_(measured, set_a)],
        is_same_beam=measured[:, None] == set_a,
        set_a_overlap=geometry.overlap[np.ix_(set_a, set_a)],
        chance=geometry.chance[set_a] * geometry.set_a,
        age_weights=age_weights,
        conditions=[
            conditions.error_db,
            conditions.is_quantised,
            conditions.has_learnt_rx_beam,
            geometry.is_guessed,
            conditions.filter_samples > 1,
            np.log(history),
            *conditions.changes_over(int(history > 1)),
        ],
        leads=np.column_stack([leads > 0, left_the_filter, *conditions.changes_over(leads)]),
    )
    return Setup(*(np.array(values, np.float32, order="C") for values in setup))
