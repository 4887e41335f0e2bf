"""Lessons for `universal`: a world's levels, seen through a random Set B, errors and reports."""

from math import ceil
from typing import NamedTuple

import numpy as np

from nrsim.nr.reports import NOT_REPORTED_DBM
from nrsim.predictors.universal.geometry import BeamGeometry, guessed_geometry
from nrsim.predictors.universal.inputs import Conditions, feeds_of, setup_for
from nrsim.predictors.universal.set_b import ZENITH_CYCLES, staggered
from nrsim.scenario.settings import GnbSettings
from nrsim.training.universal.worlds import AHEAD, HISTORY, World, drawn

_TRACE_SHARE = 0.18
_USUAL_ERROR_DB = 1.02
_MOST_MEASURED = 128
_MOST_BEAMS_FOR_OWN_SETS = 256


class Lesson(NamedTuple):
    """One training batch: some UEs of one drop, which all have the same codebook and kind of report."""

    feeds: dict[str, np.ndarray]  # the network's inputs, in their order
    truth_dbm: np.ndarray  # [ue, lead, Set A]


def exact_lesson(world: World, set_b: list[int]) -> Lesson:
    """Of one occasion, with ideal signalling."""
    truth_dbm = world.best_dbm[:, :1, : world.geometry.set_a].astype(np.float32)
    rsrp_dbm = truth_dbm[..., set_b]
    everywhere = np.ones(rsrp_dbm.shape)
    setup = setup_for(world.geometry, set_b, Conditions.of(world.scenario), 1, [0])
    return Lesson(feeds_of([rsrp_dbm, everywhere, everywhere], setup), truth_dbm)


def draw_lesson(world: World, ues: int, rng: np.random.Generator) -> Lesson:
    history = 1 if rng.random() < 0.55 else int(rng.integers(2, HISTORY + 1))
    rows = rng.choice(len(world.best_dbm), ues, replace=False)
    best_dbm = world.best_dbm[rows, HISTORY - history :].astype(np.float32)
    if rng.random() < _TRACE_SHARE:
        return _trace_lesson(world, best_dbm, history, rng)
    geometry = world.geometry
    is_ideal = rng.random() < 0.45
    conditions = _conditions(world, is_ideal, rng)._replace(has_learnt_rx_beam=not is_ideal and rng.random() < 0.8)
    seen_dbm = best_dbm[:, :history]
    if conditions.has_learnt_rx_beam:
        seen_dbm = world.learnt_dbm[rows, HISTORY - history :].astype(np.float32)
    if rng.random() < 0.1:
        best_dbm, seen_dbm = _on_real_hardware(best_dbm, seen_dbm, False, rng)
    masks = _measured(geometry, best_dbm, history, rng)
    resources = np.flatnonzero(masks.any(axis=(0, 1)))
    is_measured = np.broadcast_to(masks[..., resources], (ues, history, len(resources)))
    is_ssb = resources >= geometry.set_a
    rsrp_dbm, is_reported = _reported(seen_dbm[..., resources], is_measured, is_ssb, conditions, is_ideal, rng)
    setup = setup_for(geometry, resources.tolist(), conditions, history, (0, *AHEAD))
    return Lesson(feeds_of([rsrp_dbm, is_reported, is_measured], setup), best_dbm[:, history - 1 :, : geometry.set_a])


def _conditions(world: World, is_ideal: bool, rng: np.random.Generator) -> Conditions:
    ideal = Conditions.of(world.scenario)
    error_db = _USUAL_ERROR_DB if rng.random() < 0.7 else rng.uniform(0, 2.5)
    return ideal if is_ideal else ideal._replace(error_db=error_db, is_quantised=rng.random() < 0.6)


def _trace_lesson(world: World, best_dbm: np.ndarray, history: int, rng: np.random.Generator) -> Lesson:
    """Of measured sweeps, of which the model is told only the order of the beams."""
    gnb = world.scenario.gnb
    if len(gnb.beam_zeniths_deg) > 1 and rng.random() < 0.9:
        gnb = GnbSettings(beam_azimuths=int(rng.integers(24, 97)), beam_zeniths_deg=(90,))
        best_dbm = _line_array_dbm(len(best_dbm), history, gnb.set_a, rng)
    best_dbm = best_dbm[..., : gnb.set_a]
    best_dbm, seen_dbm = _on_real_hardware(best_dbm, best_dbm[:, :history], True, rng)
    spacing = drawn({1: 4, 2: 10, 3: 8, 4: 28, 5: 7, 6: 10, 8: 30, 10: 3}, rng)
    spacing = int(np.clip(spacing, ceil(gnb.set_a / _MOST_MEASURED), gnb.set_a // 4))
    set_b = range(rng.integers(spacing) * rng.integers(2), gnb.set_a, spacing)
    is_ideal = rng.random() < 0.85
    conditions = _conditions(world, is_ideal, rng)
    is_measured = np.ones((len(best_dbm), history, len(set_b)), bool)
    is_ssb = np.zeros(len(set_b), bool)
    rsrp_dbm, is_reported = _reported(seen_dbm[..., set_b], is_measured, is_ssb, conditions, is_ideal, rng)
    setup = setup_for(guessed_geometry(gnb, spacing), set_b, conditions, history, (0, *AHEAD))
    return Lesson(feeds_of([rsrp_dbm, is_reported, is_measured], setup), best_dbm[:, history - 1 :])


def _line_array_dbm(ues: int, history: int, beams: int, rng: np.random.Generator) -> np.ndarray:
    """[ue, occasion, beam], as testbeds measure: closely spaced beams with phase errors, and mostly one strong path."""
    elements = np.arange(max(round(beams / np.exp(rng.uniform(np.log(2), np.log(9)))), 4))
    reach = rng.uniform(0.6, 0.9)  # in the sine of the azimuth
    errors = rng.normal(0, rng.uniform(0, 0.5), len(elements))
    errors = errors + rng.normal(0, rng.uniform(0, 0.4), (beams, len(elements)))
    weights = np.exp(1j * (errors - np.pi * np.outer(np.linspace(-reach, reach, beams), elements)))
    directions = np.linspace(-1, 1, 256)
    gains = np.square(np.abs(np.exp(1j * np.pi * np.outer(directions, elements)) @ weights.T)).astype(np.float32)
    occasions = np.array([*range(1 - history, 1), *AHEAD])[:, None]
    sines = rng.uniform(-reach, reach, (ues, 1, 3)) + occasions * rng.normal(0, rng.uniform(0, 0.02), (ues, 1, 1))
    power = 10 ** (-rng.uniform(rng.uniform(0, 12), 25, (ues, 1, 3, 1)) / 10)
    power[:, :, 0] = 1
    return 10 * np.log10((gains[np.searchsorted(directions, sines.clip(-1, 1))] * power).sum(axis=2)) - 100


def _on_real_hardware(
    best_dbm: np.ndarray, seen_dbm: np.ndarray, is_trace: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """With an error in each beam's gain, and a noise floor. On a trace the truth is a measurement too."""
    ues, _, beams = best_dbm.shape
    rough_db = rng.normal(0, rng.uniform(0, 0.7), beams)
    smooth_db = rng.uniform(0, 1) * np.sin(np.arange(beams) * rng.uniform(0.05, 0.6) + rng.uniform(0, 7))
    peak_dbm = best_dbm.max(axis=(1, 2), keepdims=True)
    floor_dbm = peak_dbm - 22 * rng.random() ** 1.5 - rng.uniform(0, 10, (ues, 1, 1)) - 10 * (not is_trace)
    jitter_db = rng.normal(0, rng.uniform(0, 0.3) * is_trace, best_dbm.shape)

    def measured(level_dbm: np.ndarray) -> np.ndarray:
        over_floor = 10 ** ((level_dbm + rough_db + smooth_db - floor_dbm) / 10)
        return (floor_dbm + 10 * np.log10(1 + over_floor) + jitter_db[:, : level_dbm.shape[1]]).astype(np.float32)

    return measured(best_dbm), measured(seen_dbm)


def _measured(geometry: BeamGeometry, best_dbm: np.ndarray, history: int, rng: np.random.Generator) -> np.ndarray:
    """A mask [ue or 1, occasion, resource]."""
    set_a = geometry.set_a
    share = 1 / 4 if rng.random() < 0.3 else 2 ** rng.uniform(-4, -1)
    beams = int(np.clip(round(set_a * share), 4, _MOST_MEASURED))
    kind = drawn({"staggered": 56, "even": 8, "random": 4, "all": 3, "turns": 9, "ssb": 5, "own": 15}, rng)
    cycle = ZENITH_CYCLES[rng.integers(len(ZENITH_CYCLES))]
    masks = np.zeros((1, history, len(geometry.gains)), bool)
    masks[..., set_a:] = kind == "ssb" or rng.random() < (0.8 if kind == "own" else 0.2)
    if kind == "even":
        masks[..., (np.arange(beams) * set_a / beams).astype(int)] = True
    elif kind == "random":
        masks[..., rng.choice(set_a, beams, replace=False)] = True
    elif kind == "all" and set_a <= _MOST_MEASURED:
        masks[..., :set_a] = True
    elif kind == "turns":
        for occasion in range(history):
            turned = (*cycle[occasion % len(cycle) :], *cycle[: occasion % len(cycle)])
            masks[0, occasion, staggered(geometry, beams, turned, rng.random())] = True
    elif kind == "own" and set_a <= _MOST_BEAMS_FOR_OWN_SETS:
        # Each UE measures a few beams that were good for it not long ago, and some that others asked for.
        guess_db = best_dbm[:, :1, :set_a] + rng.gumbel(0, 1.5, (len(best_dbm), history, set_a))
        masks = masks.repeat(len(best_dbm), axis=0)
        masks[..., :set_a] = guess_db >= np.sort(guess_db, axis=2)[..., -rng.integers(2, 8), None]
        masks[..., :set_a] |= rng.random((1, history, set_a)) < geometry.chance * rng.uniform(0, 24)
    elif kind != "ssb":
        masks[..., staggered(geometry, beams, cycle)] = True
    return masks


def _reported(
    level_dbm: np.ndarray,
    is_measured: np.ndarray,
    is_ssb: np.ndarray,
    conditions: Conditions,
    is_ideal: bool,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """What reaches the model, and its mask: with errors, a limit of detection, steps of 2 dB and partial reports."""
    level_dbm = level_dbm + conditions.error_db * rng.standard_normal(level_dbm.shape, np.float32)
    if conditions.has_learnt_rx_beam:  # an SSB's level is that of an earlier burst, and is not filtered
        level_dbm[..., is_ssb] += rng.normal(0, 0.8, (*level_dbm.shape[:2], is_ssb.sum()))
    level_dbm = np.where(is_measured, level_dbm, -np.inf)
    peak_dbm = level_dbm.max(axis=2, keepdims=True)
    is_reported = is_measured.copy()
    if not is_ideal:
        is_reported &= level_dbm >= peak_dbm - rng.uniform(6, 50, (len(level_dbm), 1, 1))
    strongest = int(rng.choice([4, 8, 8, 8, 16]))
    if rng.random() < (0.3 if conditions.is_quantised else 0.05) and strongest < level_dbm.shape[2]:
        is_reported &= level_dbm >= np.sort(level_dbm, axis=2)[..., -strongest, None]
    if conditions.is_quantised:
        below_db = np.minimum(2 * np.floor((peak_dbm - level_dbm) / 2) + 1, 31)
        level_dbm = np.floor(peak_dbm) + 0.5 - np.where(level_dbm == peak_dbm, 0, below_db)
    return np.where(is_reported, level_dbm, NOT_REPORTED_DBM).astype(np.float32), is_reported
