"""What a scheme is asked for one UE, and what it decides."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nrsim.errors import NrsimError
from nrsim.nr.configuration import Sweep
from nrsim.nr.reports import NOT_REPORTED_DBM, PredictionLayout, index_bits
from nrsim.predictors.contract import Observation
from nrsim.ran.beam_memory import MOST_BEAMS, Gaps, ranked_gaps
from nrsim.ran.reporting import Extended, quantiser
from nrsim.scenario.scenario import Scenario
from nrsim.schemes.contract import Choice


class InferenceRequest(NamedTuple):
    """One UE's L1-RSRP [resource], or what an extended sweep gave it, for a scheme to choose a beam from."""

    ue: int
    cell: int
    occasion: int
    scheme: str
    active: bool  # whether this scheme picks the UE's beam. The others run only to be monitored
    sweep: Sweep
    rsrp_dbm: np.ndarray
    serving_beam: int | None
    extended: Extended | None


class BeamDecision(NamedTuple):
    """What a scheme wants for one UE. Instant 0 is the occasion that was measured, and the next ones are `ahead`."""

    ue: int
    occasion: int
    scheme: str
    active: bool
    beams: list[int]  # the best, in order; none if it leaves all to a second round
    second_round: np.ndarray | None  # a mask over Set A
    ahead: list[list[int]]  # the best for each of the next occasions
    rsrp_dbm: np.ndarray | None  # [instant, beam], as a prediction report gives it
    bits: int  # of that report; 0 at the network
    gaps_db: Sequence[Gaps]  # for each instant, where the gNB's memory and margin apply
    is_withheld: bool  # the scheme wants nothing sent
    # The last two stay on the side where the scheme ran.
    rx_beam: np.ndarray | None  # [instant, Set A], -1 for the UE's own choice
    source: tuple[Choice, Observation, int] | None  # its whole output and input, and the UE's row

    @property
    def from_ue(self) -> bool:
        return self.bits > 0

    def as_reported(self) -> BeamDecision:
        """What a prediction report carries of it."""
        return self if self.rx_beam is None and self.source is None else BeamDecision(*self[:-2], None, None)


def decisions_of(
    scenario: Scenario,
    requests: Sequence[InferenceRequest],
    choice: Choice,
    seen: Observation | None,
    with_gaps: bool,
    by_model: bool,
) -> list[BeamDecision]:
    """A scheme's choice for many UEs, taken apart. `seen` is given where its whole output is needed later."""
    ues = len(requests)
    again = np.zeros((ues, 0), bool) if choice.second_round is None else choice.second_round
    counts = again.sum(axis=1)
    width = index_bits(scenario.gnb.set_a)
    at_ue = requests[0].sweep.side == "ue"
    beams: list[list[list[int]]] = [[[]]] * ues  # by UE and instant
    rsrp_dbm: Any = None
    gaps_db: Sequence[Sequence[Gaps]] = [()] * ues
    bits = counts * width if choice.scores is None else np.zeros(ues, int)
    if choice.scores is not None:
        scores = choice.scores[:, None] if choice.ahead is None else np.hstack([choice.scores[:, None], choice.ahead])
        if at_ue:
            best, rsrp_dbm, report_bits = _prediction_report(scenario, scores, choice.rsrp_dbm)
            beams = best.tolist()
            # A second round's beams are named too, where they are not among the best already.
            named = np.take_along_axis(again, best[:, 0], axis=1).sum(axis=1) if again.size else 0
            bits = report_bits + (counts - named) * width
            if with_gaps:
                gaps_db = ranked_gaps(best, rsrp_dbm, _not_ruled_out(scores), by_model)
        else:
            beams = scores.argmax(axis=2)[..., None].tolist()
            if with_gaps:
                best = _best(scores, MOST_BEAMS)
                best_dbm = None if choice.rsrp_dbm is None else np.take_along_axis(choice.rsrp_dbm, best, axis=2)
                gaps_db = ranked_gaps(best, best_dbm, _not_ruled_out(scores), by_model)

    sizes = bits.tolist()
    has_second_round = (counts > 0).tolist()
    is_withheld = [False] * ues if choice.send is None else (~choice.send).tolist()
    return [
        BeamDecision(
            request.ue,
            request.occasion,
            request.scheme,
            request.active,
            beams[row][0],
            again[row] if has_second_round[row] else None,
            beams[row][1:],
            None if rsrp_dbm is None else rsrp_dbm[row],
            sizes[row],
            gaps_db[row],
            is_withheld[row],
            None if choice.rx_beam is None else choice.rx_beam[row],
            None if seen is None else (choice, seen, row),
        )
        for row, request in enumerate(requests)
    ]


def _best(scores: np.ndarray, count: int) -> np.ndarray:
    """[ue, instant, place]."""
    return np.argsort(-scores, kind="stable")[..., :count]


def _not_ruled_out(scores: np.ndarray) -> np.ndarray:
    """[ue, instant]: how many beams have a score."""
    return (scores > -np.inf).sum(axis=2)


def _prediction_report(
    scenario: Scenario, scores: np.ndarray, predicted_dbm: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None, int]:
    """The beams [ue, instant, place] and their RSRP, as the gNB decodes them, and the report's size."""
    best = _best(scores, scenario.inference.top_k)
    rsrp_dbm = None
    if scenario.inference.report_rsrp:
        if predicted_dbm is None:
            raise NrsimError("inference.report_rsrp is set, but it predicts no rsrp_dbm.")
        rsrp_dbm = np.fmax(np.take_along_axis(predicted_dbm, best, axis=2), NOT_REPORTED_DBM)
    steps = None if rsrp_dbm is None else quantiser(scenario.signalling)
    layout = PredictionLayout(scenario.gnb.set_a, best.shape[2], best.shape[1], steps)
    if scenario.signalling.quantised:
        best, rsrp_dbm = layout.values(layout.fields(best, rsrp_dbm))
    return best, rsrp_dbm, layout.bits
