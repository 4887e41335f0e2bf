"""Training samples, measured in the closed loop on drops that no run meets."""

from functools import partial
from pathlib import Path

import numpy as np

from nrsim.scenario.scenario import Scenario
from nrsim.simulation.drop import Simulation
from nrsim.simulation.runner import Progress, each_drop

_EVERY = 5  # occasions; nearer ones share samples in the L1 filter


def collect(scenario: Scenario, drops: int, seed: int, workers: int, progress: Progress | None) -> list[np.ndarray]:
    """For each drop, the Set A L1-RSRP that UEs reported, [sample, beam] in dBm."""
    scenario = scenario.override({"link.enabled": False, "monitoring.enabled": False, "output.full_beams": True})
    return list(each_drop(partial(_collect_drop, scenario, seed), range(drops), workers, progress))


def _collect_drop(scenario: Scenario, seed: int, drop: int, progress: Progress | None) -> np.ndarray:
    # The scores of `exhaustive` are what it measured.
    beams = Simulation(scenario, "exhaustive", seed=seed, drop=drop, _training=True).finish(progress)["beams"]
    assert not isinstance(beams, Path)
    reported = beams["scores"].combine_chunks().flatten().to_numpy().reshape(-1, scenario.ues, scenario.gnb.set_a)
    return reported[::_EVERY].reshape(-1, scenario.gnb.set_a)
