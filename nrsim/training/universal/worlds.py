"""The many arrays, codebooks and deployments that `universal` is trained on, each with a drop of UEs."""

from typing import Any, NamedTuple

import numpy as np

from nrsim.antenna.array import PlanarArray
from nrsim.antenna.codebook import Codebook, gnb_codebook, parent_ssb
from nrsim.channel.network import NetworkChannel
from nrsim.predictors.universal.geometry import BeamGeometry, geometry_of
from nrsim.predictors.universal.predictor import TRAINED_HISTORY
from nrsim.ran.receiver.l1_filter import to_dbm
from nrsim.scenario.scenario import Scenario
from nrsim.streams import Streams

HISTORY = TRAINED_HISTORY
AHEAD = (1, 3)  # occasions
_UES = 315
_MOST_BEAMS = 512


class World(NamedTuple):
    """A random array, codebook and deployment, with one drop of UEs.

    Levels are error-free L1-RSRP [ue, occasion, resource]: `HISTORY` measured occasions, and then those `AHEAD`.

    Attributes:
        scenario: what the gNB takes its deployment and its beams to be.
        geometry: of the beams that it means to form, which may differ from the scenario's steered ones.
        best_dbm: on the best Rx beam.
        learnt_dbm: of the history, on the Rx beam that was best for the parent SSB beam some time before.
    """

    scenario: Scenario
    geometry: BeamGeometry
    best_dbm: np.ndarray
    learnt_dbm: np.ndarray


def drawn[Value](percentages: dict[Value, int], rng: np.random.Generator) -> Value:
    return list(percentages)[rng.choice(len(percentages), p=np.array(list(percentages.values())) / 100)]


def make_world(seed: int, number: int) -> World:
    streams = Streams(seed, number, training=True)
    rng = streams.get("world")
    scenario = Scenario.load("paper-sbp").override(_deployment(rng) | _antennas(rng) | _motion(rng))
    array = gnb_codebook(scenario.gnb).array
    meant = _reshaped(scenario, array, rng)
    geometry = geometry_of(scenario, Codebook(array, meant))
    return World(scenario, geometry, *_levels(scenario, streams, _miscalibrated(meant, rng)))


def _deployment(rng: np.random.Generator) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "channel.version": drawn({"16.1": 70, "19.2": 30}, rng),
        "channel.los": drawn({"random": 90, "always": 10}, rng),
        "network.ues": _UES,
        "link.enabled": False,
        "handover.ideal": False,
    }
    model = drawn({"UMa": 70, "UMi": 22, "InH": 8}, rng)
    if model == "InH":
        return settings | {"channel.model": model}
    isd_m = rng.uniform(200, 600) if model == "UMa" else rng.uniform(100, 300)
    indoor_share = drawn({0: 75, 0.8: 25}, rng)
    return settings | {"channel.model": model, "network.isd_m": round(isd_m), "ue.indoor_share": indoor_share}


def _antennas(rng: np.random.Generator) -> dict[str, Any]:
    columns = drawn({4: 8, 6: 8, 8: 22, 10: 8, 12: 14, 16: 20, 20: 7, 24: 6, 32: 7}, rng)
    rows = drawn({1: 8, 2: 10, 4: 37, 6: 15, 8: 25, 12: 5}, rng)
    beam_rows = 1 if rows == 1 or rng.random() < 0.12 else int(rng.integers(2, min(rows + 3, 10)))
    # Azimuths for each column of elements. Measured codebooks are often one dense row.
    density = np.exp(rng.uniform(0, np.log(8))) if beam_rows == 1 else rng.uniform(0.9, 3)
    azimuths = int(np.clip(round(columns * density), -(-16 // beam_rows), min(_MOST_BEAMS // beam_rows, 128)))
    tilt_deg = drawn({0: 70, rng.uniform(3, 14): 30}, rng)
    step_deg = min(102 / rows * rng.uniform(0.25, 0.8), 14)
    steps = np.arange(beam_rows) * rng.uniform(1, 1.05) ** np.arange(beam_rows)
    zeniths_deg = rng.uniform(90, 98) - tilt_deg + step_deg * steps
    return {
        "gnb.rows": rows,
        "gnb.columns": columns,
        "gnb.element": drawn({"macro": 75, "wall": 20, "isotropic": 5}, rng),
        "gnb.downtilt_deg": round(float(tilt_deg), 1),
        "gnb.beam_azimuths": azimuths,
        "gnb.beam_zeniths_deg": np.minimum(zeniths_deg, 170).round(2).tolist(),
        "gnb.ssb_azimuths": int(rng.integers(2, 7)),
        "gnb.ssb_rows": int(rng.integers(1, 3)),
        "ue.columns": drawn({1: 10, 2: 10, 4: 80}, rng),
        "ue.beam_azimuths_deg": [-67.5, -22.5, 22.5, 67.5],
    }


def _motion(rng: np.random.Generator) -> dict[str, Any]:
    speed_kmph = drawn({3: 45, 10: 5, 30: 20, 60: 20, 120: 10}, rng)
    period_ms = drawn({20: 35, 40: 25, 80: 30, 160: 10}, rng)
    return {
        "ue.speed_kmph": speed_kmph,
        "measurement.period_ms": period_ms,
        "measurement.filter_samples": rng.choice([1, 3]).item(),
        # The geometry at every third occasion is enough, and it takes most of the time.
        "channel.update_distance_m": max(1, 3 * speed_kmph / 3.6 * period_ms / 1000),
    }


def _reshaped(scenario: Scenario, array: PlanarArray, rng: np.random.Generator) -> np.ndarray:
    """The steered beams [resource, element], or else tapered, widened, coarsely phased or irregular ones."""
    weights = gnb_codebook(scenario.gnb).weights.copy()
    across, up = array.positions.T / np.maximum(array.positions.max(axis=0), 0.5)[:, None]
    narrow = weights[: scenario.gnb.set_a]
    kind = drawn({"steered": 60, "tapered": 10, "widened": 8, "coarse": 10, "irregular": 12}, rng)
    if kind == "tapered":
        weights *= np.cos(across * rng.uniform(0.7, 1.4))
    elif kind == "widened":
        weights *= np.exp(1j * rng.uniform(1, 3) * (across**2 + rng.integers(2) * up**2))
    elif kind == "coarse":
        step = 2 * np.pi / 2 ** rng.integers(2, 4)
        narrow[:] = np.exp(1j * step * np.round(np.angle(narrow) / step))
    elif kind == "irregular":
        narrow *= np.exp(1j * rng.normal(0, 0.6, (len(narrow), 2)) @ np.array([across, up]))
    return Codebook.of_any(array, weights).weights


def _miscalibrated(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A quarter of the arrays have errors in each element's gain and phase, of which the gNB knows nothing."""
    if rng.random() > 0.25:
        return weights
    size = rng.uniform(0.05, 0.3)
    return weights * np.exp(rng.normal(0, size / 2, weights.shape[1]) + 1j * rng.normal(0, size, weights.shape[1]))


def _levels(scenario: Scenario, streams: Streams, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A `World`'s `best_dbm` and `learnt_dbm`, for beams with these weights."""
    gnb = scenario.gnb
    # Cells are chosen on a few beams, which take far less time than the whole codebook would.
    few: dict[str, Any] = {"gnb.beam_azimuths": min(gnb.beam_azimuths, 8), "gnb.ssb_azimuths": 1}
    few |= {"gnb.beam_zeniths_deg": gnb.beam_zeniths_deg[:1], "gnb.ssb_rows": 1}
    if gnb.columns > 8:
        few |= {"gnb.beam_azimuths": min(gnb.beam_azimuths, 24), "gnb.ssb_azimuths": 3}
    channel = NetworkChannel(scenario.override(few), streams)
    window = scenario.measurement.filter_samples
    ends = [*range(window - 1, window - 1 + HISTORY), *(window - 2 + HISTORY + each for each in AHEAD)]
    needed = sorted({end - back for end in ends for back in range(window)})
    ues = np.arange(scenario.ues)
    power_mw = {at: channel.probed_mw(at * scenario.period_slots, ues, weights) for at in needed}
    filtered_mw = np.stack([sum(power_mw[end - back] for back in range(window)) / window for end in ends], axis=1)
    parents = np.concatenate([gnb.set_a + parent_ssb(gnb), np.arange(gnb.set_a, gnb.resources)])
    learnt_rx = power_mw[needed[0]].argmax(axis=1)[:, parents]
    learnt_mw = np.take_along_axis(filtered_mw[:, :HISTORY], learnt_rx[:, None, None], axis=2)[:, :, 0]
    return to_dbm(filtered_mw.max(axis=2)).astype(np.float16), to_dbm(learnt_mw).astype(np.float16)
