"""When a gNB changes a UE's beam: it averages the latest reports, and asks for a margin.

The standard leaves this to the vendor. Without it, the beam follows every error of measurement.
"""

import numpy as np

from nrsim.nr.reports import NOT_REPORTED_DBM
from nrsim.scenario.scenario import Scenario

Gaps = dict[int, float]  # for the beams that a report or a prediction names, how many dB each is below its first

MOST_BEAMS = 8  # that are remembered of one report
PLACE_DB = 1.0  # what each place in a ranking is taken to be worth, unless measured RSRP comes with it
_UNNAMED_DB = 1.0  # a beam that is left out is taken to be this far below the last that is named


def ranked_gaps(beams: np.ndarray, rsrp_dbm: np.ndarray | None, counts: np.ndarray, by_model: bool) -> list[list[Gaps]]:
    """By UE and instant, of the first `counts` [ue, instant] of `beams` [ue, instant, place], which are best first.

    A model's ranking counts beside its RSRP, since a regression draws the levels of its best beams together.
    """
    gaps_db: np.ndarray = np.zeros(beams.shape)
    if rsrp_dbm is not None:
        rsrp_dbm = np.fmax(rsrp_dbm, NOT_REPORTED_DBM)
        gaps_db += np.maximum(rsrp_dbm[..., :1] - rsrp_dbm, 0)
    if rsrp_dbm is None or by_model:
        gaps_db += PLACE_DB * np.arange(beams.shape[2])
    return [
        [dict(zip(best[:count], gaps, strict=False)) for best, gaps, count in zip(*instants, strict=True)]
        for instants in zip(beams.tolist(), gaps_db.tolist(), counts.tolist(), strict=True)
    ]


def measured_gaps(rsrp_dbm: np.ndarray) -> Gaps:
    """Of one report [Set A], which is -inf for the beams that it leaves out."""
    beams = np.flatnonzero(rsrp_dbm > -np.inf)
    strongest = sorted(zip(beams.tolist(), rsrp_dbm[beams].tolist(), strict=True), key=lambda pair: -pair[1])
    return {beam: strongest[0][1] - level_dbm for beam, level_dbm in strongest[:MOST_BEAMS]}


class BeamMemory:
    """One UE's latest reports for one scheme, and the beam that was chosen from them."""

    def __init__(self, scenario: Scenario, scheme: str) -> None:
        self.scheme = scheme
        self._occasions = scenario.switching.reports(scenario.measurement.period_ms)
        self._margin_db = scenario.switching.margin_db
        self._reports: dict[int, tuple[Gaps, float]] = {}  # by occasion, each with the gap of a beam that it omits
        self._beam: int | None = None

    def choose(self, occasion: int, gaps_db: Gaps) -> int:
        """Remember an occasion's report, and return the beam to serve."""
        self._reports[occasion] = gaps_db, max(gaps_db.values()) + _UNNAMED_DB
        while (oldest := min(self._reports)) <= occasion - self._occasions:
            del self._reports[oldest]
        first = next(iter(gaps_db))
        if self._beam is None or self._beam == first:
            self._beam = first
            return first
        reports = self._reports.values()
        own_db = sum([each.get(self._beam, unnamed_db) for each, unnamed_db in reports])
        margin_db = self._margin_db * len(reports)
        is_forgotten = self._beam not in gaps_db and not any(self._beam in each for each, _ in reports)
        if own_db <= margin_db and not is_forgotten:
            return self._beam  # no gap is below 0, so no beam can lead it by the margin
        totals_db = {beam: sum([each.get(beam, unnamed_db) for each, unnamed_db in reports]) for beam in gaps_db}
        best = min(totals_db, key=totals_db.__getitem__)
        if is_forgotten or own_db - totals_db[best] > margin_db:
            self._beam = best
        return self._beam
