"""Holds a scheme to its contract."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nrsim.errors import NrsimError
from nrsim.predictors.contract import checked_scores
from nrsim.scenario.settings import GnbSettings
from nrsim.schemes.contract import Choice, Sweep


def check_sweep(sweep: Sweep, gnb: GnbSettings) -> None:
    size = gnb.ssb_beams if sweep.rs == "ssb" else gnb.set_a
    if sweep.weights is None and max(sweep.beams) >= size:
        raise NrsimError(f"it measures {sweep.rs} beam {max(sweep.beams)}, but the codebook has 0 to {size - 1}.")


def checked_sweeps(answer: Any, ues: int, gnb: GnbSettings) -> Sequence[Sweep | None]:
    """What `measure` returned, as one entry for each UE."""
    sweeps = [answer] * ues if isinstance(answer, Sweep | None) else answer
    if not isinstance(sweeps, Sequence) or len(sweeps) != ues:
        raise NrsimError(f"measure must return an nrsim.Sweep, None, or a list of {ues} of them, one for each UE.")
    for sweep in {id(sweep): sweep for sweep in sweeps if sweep is not None}.values():
        if not isinstance(sweep, Sweep):
            raise NrsimError(f"measure must return nrsim.Sweep or None for each UE, not {type(sweep).__name__}.")
        check_sweep(sweep, gnb)
    return sweeps


def checked_choice(choice: Any, shape: tuple[int, int], rx_beams: int) -> Choice:
    """A copy of what `choose` returned."""
    if not isinstance(choice, Choice):
        raise NrsimError(f"choose must return an nrsim.Choice, not {type(choice).__name__}.")
    second_round = None if choice.second_round is None else np.array(choice.second_round)
    if second_round is not None and (second_round.shape != shape or second_round.dtype != bool):
        raise NrsimError(f"second_round must be a boolean mask of the shape [ue, Set A], {shape}.")
    if choice.scores is not None:
        ahead = choice.ahead
        if ahead is not None:
            occasions = max(1, np.shape(ahead)[1]) if np.ndim(ahead) == 3 else 1
            ahead = checked_scores(ahead, (shape[0], occasions, shape[1]), "ue, n, Set A", "the scores ahead")
        whole = (shape[0], 1 if ahead is None else 1 + ahead.shape[1], shape[1])
        rsrp_dbm, probability = (
            None if values is None else checked_scores(values, whole, "ue, 1 + n, Set A", f"the values of {name}")
            for name, values in (("rsrp_dbm", choice.rsrp_dbm), ("probability", choice.probability))
        )
        rx_beam = None if choice.rx_beam is None else np.array(choice.rx_beam)
        if rx_beam is not None and not (
            rx_beam.shape == whole and rx_beam.dtype.kind in "iu" and -1 <= rx_beam.min() <= rx_beam.max() < rx_beams
        ):
            raise NrsimError(f"rx_beam must be whole numbers from -1 to {rx_beams - 1}, [ue, 1 + n, Set A]: {whole}.")
        scores = checked_scores(choice.scores, shape, "ue, Set A")
        send = None if choice.send is None else np.array(choice.send)
        if send is not None and (send.shape != shape[:1] or send.dtype != bool):
            raise NrsimError(f"send must hold True or False for each of the {shape[0]} UEs.")
        return Choice(scores, second_round, ahead, rsrp_dbm, probability, rx_beam, send)
    if choice.rx_beam is not None or choice.send is not None:
        raise NrsimError("a Choice with rx_beam or send needs scores.")
    if second_round is None or not second_round.any(axis=1).all() or choice.ahead is not None:
        raise NrsimError("a Choice without scores needs a second round for every UE, and cannot look ahead.")
    return Choice(None, second_round)
