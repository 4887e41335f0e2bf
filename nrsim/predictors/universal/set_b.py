"""Set B for any codebook."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from nrsim.predictors.onnx_file import session_of
from nrsim.predictors.universal.geometry import BeamGeometry
from nrsim.predictors.universal.inputs import Conditions, feeds_of, setup_for

# Ways to stagger Set B in zenith. With (0.3, 0.9), its beams point in turn at the 30th and the 90th percentile of the
# zeniths at which the gNB expects its UEs.
ZENITH_CYCLES = (
    (0.3, 0.9),
    (0.5, 0.96),
    (0.15, 0.8),
    (0.05, 0.7),
    (0.04, 0.5, 0.9),
    (0.2, 0.93),
    (0.5, 0.15, 0.5, 0.93),
    (0.15, 0.7, 0.94),
    (0.15, 0.9, 0.5, 0.97),
    (0.3, 0.93, 0.6, 0.99),
)
_ROUNDS = ((len(ZENITH_CYCLES), 250), (4, 750), (2, 1500))  # how many sets are tried, and on how many UEs by then
_WORST_GAP_DB = 2
_EXACT = Conditions(
    error_db=0, is_quantised=False, has_learnt_rx_beam=False, filter_samples=1, step_m=0, wavelength_m=1
)
_PATHS = 8
_POWER_SPREAD = 1.3  # of its natural logarithm
_ZENITH_SPREAD = 0.2  # in steps of the grid
_AZIMUTH_SPREAD = 0.1  # as a share of the grid


@lru_cache(maxsize=32)
def chosen_set_b(model: bytes, geometry: BeamGeometry, beams: int) -> tuple[int, ...]:
    """The staggered set from which this ONNX `model` does best, on made-up UEs that follow the geometry's priors."""
    levels_db = _made_up_levels_db(geometry, _ROUNDS[-1][1])
    losses = dict.fromkeys((tuple(staggered(geometry, beams, cycle)) for cycle in ZENITH_CYCLES), 0.0)
    done = 0
    for kept, ues in _ROUNDS:
        leaders = sorted(losses, key=losses.__getitem__)[:kept]
        if len(leaders) > 1:
            losses = {each: losses[each] + _loss_db(model, geometry, each, levels_db[done:ues]) for each in leaders}
        done = ues
    return min(losses, key=losses.__getitem__)


def _loss_db(model: bytes, geometry: BeamGeometry, set_b: Sequence[int], levels_db: np.ndarray) -> float:
    """The sum over UEs of the gap between the best beam and the one that the model picks from exact measurements."""
    rsrp_db = levels_db[:, None, set_b]
    everywhere = np.ones_like(rsrp_db)
    feeds = feeds_of([rsrp_db, everywhere, everywhere], setup_for(geometry, set_b, _EXACT, 1, [0]))
    [scores] = session_of(model).run(["scores"], feeds)
    picked_db = np.take_along_axis(levels_db, scores[..., : geometry.set_a].argmax(axis=2), axis=1)[:, 0]
    return float(np.minimum(levels_db.max(axis=1) - picked_db, _WORST_GAP_DB).sum())


def _made_up_levels_db(geometry: BeamGeometry, ues: int) -> np.ndarray:
    """[ue, Set A]. Each UE has a few paths, near one zenith and spread over azimuth."""
    rng = np.random.default_rng(0)
    gains = geometry.gains[: geometry.set_a].transpose(1, 2, 0)
    zeniths, azimuths, _ = gains.shape
    shape = (ues, _PATHS)
    zenith = rng.choice(zeniths, (ues, 1), p=geometry.zenith_prior) + rng.uniform(-0.5, 0.5, (ues, 1))
    zenith = np.clip(zenith + rng.normal(0, _ZENITH_SPREAD, shape), 0, zeniths - 1)
    spread = _AZIMUTH_SPREAD * azimuths * rng.lognormal(0, 0.6, (ues, 1))
    azimuth = rng.choice(azimuths, (ues, 1), p=geometry.azimuth_prior) + spread * rng.standard_normal(shape)
    azimuth = np.clip(np.rint(azimuth).astype(int), 0, azimuths - 1)
    power = rng.lognormal(0, _POWER_SPREAD, shape)
    above, share = np.divmod(zenith, 1)
    total = np.zeros((ues, geometry.set_a))
    for row, weight in ((above, 1 - share), (np.ceil(zenith), share)):
        total += np.einsum("up,upb->ub", power * weight, gains[row.astype(int), azimuth])
    return (10 * np.log10(total)).astype(np.float32)


def staggered(geometry: BeamGeometry, beams: int, cycle: tuple[float, ...], shift: float = 0.5) -> list[int]:
    """Beams at even steps of azimuth, whose zeniths take the `cycle` in turn. `shift` moves them by part of a step.

    All paths of a UE leave at about one zenith. So any row tells the azimuths, and two rows tell the zenith.
    """
    gains = geometry.gains[: geometry.set_a]
    azimuths = gains.shape[2]
    # Where a beam points: the centre of its main lobe, counted in places of the grid.
    lobes = np.maximum(gains / gains.max(axis=(1, 2), keepdims=True) - 0.5, 0).sum(axis=1)
    pointing = lobes @ np.arange(azimuths) / lobes.sum(axis=1)
    order = np.argsort(pointing)
    reach = np.interp([0.004, 0.996], geometry.chance[order].cumsum(), pointing[order])
    edge = 0.25 * np.ptp(reach) / beams
    targets = reach[0] - edge + (np.ptp(reach) + 2 * edge) * (np.arange(beams) + shift) / beams
    middles = geometry.zenith_prior.cumsum() - geometry.zenith_prior / 2
    zeniths = np.interp(cycle, middles, np.arange(len(middles)))
    log_gains = np.log(gains)
    chosen: list[int] = []
    for number, azimuth in enumerate(np.clip(targets, 0, azimuths - 1)):
        towards = _between(_between(log_gains, zeniths[number % len(cycle)]), azimuth)
        towards[chosen] = -np.inf
        chosen.append(int(towards.argmax()))
    return sorted(chosen)


def _between(values: np.ndarray, place: float) -> np.ndarray:
    """Linear interpolation along the second axis."""
    low = int(place)
    return values[:, low] + (place - low) * (values[:, min(low + 1, values.shape[1] - 1)] - values[:, low])
