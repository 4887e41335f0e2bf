"""Finds the rate of FTP files that gives the scenario's `traffic.utilisation`."""

from collections.abc import Mapping
from functools import lru_cache
from math import ceil, exp, log
from typing import Any

import numpy as np

from nrsim.errors import NrsimError
from nrsim.plugins.extensions import Extensions
from nrsim.plugins.run_plugins import Plugins
from nrsim.results.parts import read
from nrsim.results.tables import SUMMARY_TABLES, Tables
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.drop import Drop, finish_together
from nrsim.simulation.memory import check_memory
from nrsim.streams import Streams

_DEPLOYMENT = ("network", "carrier", "channel", "paths", "gnb", "ue", "link")
_PILOT_SEED = 2**63  # beyond those that a run can have
_FIRST_GUESS_BITS_PER_HZ = 2
_STEEPNESS = 1.2  # of utilisation against load, in logarithms: more load also brings more interference
# For each round of pilot drops: the UEs and files that it needs, and how far it moves the rate. The first two come
# near, and the others average out the differences between drops.
_ROUNDS = ((30, 1), (60, 1), (200, 0.8), (200, 1 / 2), (200, 1 / 3), (200, 1 / 4))
_MOST_DROPS_A_ROUND = 12
_FILES_PER_S = (1e-3, 1000)


def is_found_by_pilot(scenario: Scenario, extensions: Extensions) -> bool:
    has_ftp = scenario.traffic.model == "ftp3" and scenario.link.enabled and "traffic" not in extensions.found
    return has_ftp and scenario.traffic.utilisation is not None


def with_offered_load(scenario: Scenario, extensions: Mapping[str, Any], baseline: Scenario | None = None) -> Scenario:
    """The scenario with the `traffic.files_per_s` that its `traffic.utilisation` calls for, if it has one.

    The pilot drops have its deployment, and the default procedures of its profile. So whatever a comparison varies of
    the beam management, every run is offered the same load. With a `baseline`, they have its deployment if its
    sites and numbers of UEs are the same, so that a weaker array or link is not offered less either.
    """
    traffic = scenario.traffic
    if not traffic.utilisation or not is_found_by_pilot(scenario, Extensions(scenario, extensions)):
        return scenario
    usual = Scenario().override({"signalling.profile": scenario.signalling.profile, "warmup_s": 1, "duration_s": 1})
    kept = _DEPLOYMENT + ("warmup_s", "duration_s") * bool(scenario.channel_file)  # a file has its own length
    can_be_baseline = baseline is not None and baseline.link.enabled and baseline.network == scenario.network
    deployed = baseline if can_be_baseline else scenario
    pilot = usual.model_copy(update={name: getattr(deployed, name) for name in kept} | {"traffic": traffic})
    return _with_rate(scenario, _search(_with_rate(pilot, 1)))


def _with_rate(scenario: Scenario, files_per_s: float) -> Scenario:
    return scenario.model_copy(update={"traffic": scenario.traffic.model_copy(update={"files_per_s": files_per_s})})


@lru_cache(maxsize=256)
def _search(pilot: Scenario) -> float:
    """Stochastic approximation, with new drops in each round."""
    target = pilot.traffic.utilisation
    assert target is not None
    if target > pilot.ues / pilot.cells:
        raise NrsimError(f"{pilot.ues} UEs cannot keep {pilot.cells} cells busy for traffic.utilisation = {target:g}.")
    cell_bits_per_s = _FIRST_GUESS_BITS_PER_HZ * pilot.carrier.subcarriers * pilot.carrier.subcarrier_spacing_khz * 1e3
    files_per_s = target * cell_bits_per_s * pilot.cells / (pilot.ues * 8e6 * pilot.traffic.file_mb)
    reached = []
    for number, (size, step_size) in enumerate(_ROUNDS):
        files_per_s = float(np.clip(files_per_s, *_FILES_PER_S))
        reached.append(_utilisation(_with_rate(pilot, files_per_s), size, number * _MOST_DROPS_A_ROUND))
        files_per_s *= exp(step_size * log(target / max(reached[-1], target / 10)) / _STEEPNESS)
    if abs((latest := np.mean(reached[-3:])) - target) > max(0.1, 0.25 * target) or files_per_s > _FILES_PER_S[1]:
        raise NrsimError(
            f"No load was found for traffic.utilisation = {target:g}: the pilot drops came to {latest:.2f}. Cells "
            "without UEs stay idle, and reference signals take slots too. Choose another utilisation or "
            "traffic.file_mb, or give traffic.files_per_s."
        )
    return max(float(f"{files_per_s:.3g}"), _FILES_PER_S[0])


def _utilisation(pilot: Scenario, size: int, first_drop: int) -> float:
    check_memory(pilot, drops_held=0)
    files = pilot.ues * pilot.traffic.files_per_s * pilot.duration_s
    drops = min(ceil(size / min(pilot.ues, files)), _MOST_DROPS_A_ROUND)
    plugins = Plugins(pilot, "exhaustive", None)
    shares = []
    for drop in range(first_drop, first_drop + drops):
        tables = Tables(drop, pilot, None, SUMMARY_TABLES)
        [parts] = finish_together([Drop(pilot, plugins, Streams(_PILOT_SEED, drop), tables)], None)
        shares.append(read([parts["ues"]])["resource_utilisation"].to_numpy().sum() / pilot.cells)
    return float(np.mean(shares))
