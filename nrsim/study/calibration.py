"""The calibration of TR 38.901 7.8.1 and 7.8.2, through the paths and kernels that simulations use."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from nrsim.antenna.array import PlanarArray, rotation
from nrsim.antenna.codebook import Codebook
from nrsim.antenna.element import GNB_ELEMENTS, MACRO_ELEMENT
from nrsim.channel.beamspace import all_taps
from nrsim.channel.layout import Layout
from nrsim.channel.links import chunks
from nrsim.channel.paths import Paths
from nrsim.channel.projection import Projection
from nrsim.channel.spreads import spreads
from nrsim.channel.tr38901.source import Tr38901
from nrsim.errors import NrsimError
from nrsim.runs.runner import checked_run, each_drop
from nrsim.runs.workers import Progress
from nrsim.scenario.all_settings import THERMAL_NOISE_DBM_HZ
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.simulation import whole_number
from nrsim.streams import Streams

PERCENTILES = range(5, 100, 5)
Curves = dict[str, dict[int, float]]

_SETTABLE = (
    "network.",
    "channel.",
    "gnb.height_m",
    "ue.height_m",
    "ue.indoor_share",
    "ue.high_loss_share",
    "ue.in_car",
    "ue.positions_m",
)
_NOISE_FIGURE_DB = 9
_FREQUENCIES = 8  # every PRB has the same distribution, so a few across the band stand for all
_UE = Codebook(PlanarArray(1, 1, GNB_ELEMENTS["isotropic"], (0, 90)), np.ones((1, 1), complex))


def calibration_scenario(model: str, carrier_ghz: float, settings: Mapping[str, object] | None = None) -> Scenario:
    """The network of Table 7.8-1, which uses none of the additions of 7.6."""
    changes: dict[str, object] = {"channel.model": model, "carrier.frequency_ghz": carrier_ghz, "ue.speed_kmph": 0}
    changes |= {"link.enabled": False, "channel.oxygen_absorption": False, "channel.consistent_buildings": False}
    changes |= {} if model == "InH" else {"network.sites": 19, "ue.indoor_share": 0.8}
    scenario = Scenario().override(changes | dict(settings or {}))
    for key in (key for key in settings or {} if not key.startswith(_SETTABLE)):
        raise NrsimError(f"{key} plays no part in a calibration, whose antennas and powers TR 38.901 fixes.")
    return scenario


def calibrate(
    scenario: Scenario,
    phase: str = "large_scale",
    config: int | None = None,
    *,
    ues: int = 5700,
    seed: int = 0,
    workers: int = 1,
    progress: Callable[[int], Progress] | None = None,
) -> Curves:
    """Each metric at the percentiles 5 to 95, over whole drops that hold at least `ues`.

    `progress` is given the number of drops, and returns what to tell as they finish.
    """
    if (phase, config) not in (("large_scale", None), ("full", None), ("full", 1), ("full", 2)):
        raise NrsimError("The phase is large_scale, which takes no config, or full, with config 1 or 2.")
    drops = -(-whole_number("ues", ues, 1, 10_000_000) // scenario.ues)
    drops, seed, workers = checked_run(scenario.override({"duration_s": 0.001}), drops, seed, workers)
    job = partial(_drop, scenario, 0 if phase == "large_scale" else config or 1, seed)
    parts = each_drop(job, range(drops), workers, progress and progress(drops))
    pooled = {metric: np.concatenate([part[metric] for part in parts]) for metric in parts[0]}
    return {name: {p: float(np.percentile(values, p)) for p in PERCENTILES} for name, values in pooled.items()}


def _drop(scenario: Scenario, config: int, seed: int, drop: int, progress: Progress | None) -> dict[str, np.ndarray]:
    """Config 0 is the large-scale phase."""
    layout = Layout(scenario)
    ues = np.arange(scenario.ues)
    if scenario.cells < 2:
        raise NrsimError("A calibration needs at least two cells, for there to be interference.")
    source = Tr38901(scenario, layout, Streams(seed, drop))
    tilt_deg = np.array([110.0 if scenario.channel.model == "InH" else 102.0])
    rows, columns, slants_deg = ((10, 1, (0, 0)), (4, 4, (45, -45)), (1, 1, (0, 0)))[config]
    array = PlanarArray(rows, columns, MACRO_ELEMENT, slants_deg)
    port = Codebook(array, array.steer(tilt_deg, np.zeros(1)))
    frames = rotation(np.pad(layout.cell_bearing_deg[:, None], ((0, 0), (0, 2))))

    gain = np.empty((len(ues), scenario.cells))
    for site in range(len(layout.site_xy_m)):
        for chunk in chunks(ues):
            sites = np.full(len(chunk), site)
            projection = _project(source.paths(chunk, sites, 0) if config else _direct_path(source, chunk, sites))
            for cell in np.flatnonzero(layout.cell_site == site):
                gain[chunk, cell] = projection.project(port, frames[[cell]])[:, 0, 0]
    serving = gain.argmax(axis=1)
    wanted = gain.max(axis=1)
    others = np.sort(gain, axis=1)[:, :-1].sum(axis=1)
    metrics = {
        "coupling_gain_db": _db(wanted),
        "wideband_sir_db" if config else "geometry_sir_db": _db(wanted / others),
    }

    sites = layout.cell_site[serving]
    power_dbm, bandwidth_hz = _power_and_bandwidth(scenario)
    if config == 0:
        noise = 10 ** ((THERMAL_NOISE_DBM_HZ + _NOISE_FIGURE_DB - power_dbm) / 10) * bandwidth_hz
        metrics["geometry_sinr_db"] = _db(wanted / (others + noise))
    elif config == 1:
        metrics |= spreads(source.paths(ues, sites, 0))
    else:
        metrics |= _eigenvalues(source, ues, sites, frames[serving], bandwidth_hz)
    if progress is not None:
        progress(1)
    return metrics


def _power_and_bandwidth(scenario: Scenario) -> tuple[float, float]:
    narrow = scenario.carrier.frequency_ghz <= 6
    power_dbm = {"UMa": 49 if narrow else 35, "UMi": 44 if narrow else 35, "InH": 24}[scenario.channel.model]
    return power_dbm, 20e6 if narrow else 100e6


def _project(paths: Paths) -> Projection:
    # No metric depends on how an isotropic, dual-polarised UE is turned.
    return Projection(paths, _UE, np.eye(3)[None, None])


def _path_gain(source: Tr38901, ues: np.ndarray, sites: np.ndarray) -> np.ndarray:
    gain = np.zeros(len(ues))
    for share in source.large_scale(ues, source.geometry(ues, sites, 0)):
        gain[share.rows] += share.gain
    return gain


def _direct_path(source: Tr38901, ues: np.ndarray, sites: np.ndarray) -> Paths:
    """Without fast fading, all the power takes the LOS direction, between matched polarisations."""
    links = source.geometry(ues, sites, 0)
    paths = Paths.zeros(len(ues), 1)
    paths.aod_deg[:, 0] = links.aod_deg
    paths.zod_deg[:, 0] = links.zod_deg
    paths.identity[:, 0] = 1
    paths.amplitude[:, 0] = np.sqrt(_path_gain(source, ues, sites))[:, None, None]
    return paths


def _eigenvalues(
    source: Tr38901, ues: np.ndarray, sites: np.ndarray, frames: np.ndarray, bandwidth_hz: float
) -> dict[str, np.ndarray]:
    """Of HHᴴ between 2 x 2 vertical elements and the UE, without the path gain."""
    # Four orthogonal beams are a unitary change of basis, which leaves the eigenvalues as they are.
    array = PlanarArray(2, 2, MACRO_ELEMENT, (0, 0))
    cosines = np.array([[-0.5, -0.5], [-0.5, 0.5], [0.5, -0.5], [0.5, 0.5]])
    beams = Codebook(array, np.exp(-2j * np.pi * cosines @ array.positions.T) / 2)
    projection = _project(source.paths(ues, sites, 0))
    space = projection.space(beams, frames, source.max_taps)
    turns = np.exp(-2j * np.pi * space.tap_delay_s[..., None] * np.linspace(-0.5, 0.5, _FREQUENCIES) * bandwidth_hz)
    channel = np.einsum("lbtr,ltf->lfrb", all_taps(space, 0, 0.0)[..., 0, :], turns)
    values = np.linalg.svd(channel, compute_uv=False) ** 2 / _path_gain(source, ues, sites)[:, None, None]
    first, second = _db(values.reshape(-1, 2)).T
    return {"sv1_db": first, "sv2_db": second, "sv_ratio_db": first - second}


def _db(ratio: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(ratio, 1e-30))
