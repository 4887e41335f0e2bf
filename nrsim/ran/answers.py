"""From a scheme's choice for many UEs to what the gNB comes to know of it for each."""

from collections.abc import Sequence

import numpy as np

from nrsim.errors import NrsimError
from nrsim.nr.messages import Answer
from nrsim.nr.reports import NOT_REPORTED_DBM, PredictionLayout, index_bits
from nrsim.ran.reporting import quantiser
from nrsim.ran.switching import MOST_BEAMS, Gaps, ranked_gaps
from nrsim.scenario.scenario import Scenario
from nrsim.schemes.contract import Choice


def answers_of(
    scenario: Scenario, choice: Choice, ues: int, at_ue: bool, with_gaps: bool, by_model: bool
) -> list[Answer]:
    """At the UE, they hold what a prediction report carries. `with_gaps` is for the gNB's memory and margin."""
    again = np.zeros((ues, 0), bool) if choice.second_round is None else choice.second_round
    counts = again.sum(axis=1)
    rounds = [mask if size else None for mask, size in zip(again, counts.tolist(), strict=True)]
    width = index_bits(scenario.gnb.set_a)
    if choice.scores is None:
        return [Answer([], mask, [], None, bits) for mask, bits in zip(rounds, (counts * width).tolist(), strict=True)]

    scores = choice.scores[:, None] if choice.ahead is None else np.hstack([choice.scores[:, None], choice.ahead])
    gaps_db: Sequence[Sequence[Gaps]] = [()] * ues
    if not at_ue:
        if with_gaps:
            best = _best(scores, MOST_BEAMS)
            rsrp_dbm = None if choice.rsrp_dbm is None else np.take_along_axis(choice.rsrp_dbm, best, axis=2)
            gaps_db = ranked_gaps(best, rsrp_dbm, _not_ruled_out(scores), by_model)
        first = scores.argmax(axis=2)[..., None].tolist()
        return [
            Answer(beams[0], mask, beams[1:], gaps_db=gaps)
            for beams, mask, gaps in zip(first, rounds, gaps_db, strict=True)
        ]

    best, rsrp_dbm, bits = _prediction_report(scenario, scores, choice.rsrp_dbm)
    if with_gaps:
        gaps_db = ranked_gaps(best, rsrp_dbm, _not_ruled_out(scores), by_model)
    # A second round's beams are named too, where they are not among the best already.
    extra = counts - (np.take_along_axis(again, best[:, 0], axis=1).sum(axis=1) if again.size else 0)
    columns = (best.tolist(), rounds, [None] * ues if rsrp_dbm is None else rsrp_dbm, (bits + extra * width).tolist())
    return [
        Answer(beams[0], mask, beams[1:], values, size, gaps_db=gaps)
        for beams, mask, values, size, gaps in zip(*columns, gaps_db, strict=True)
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
