"""A predictor with state for each UE: it measures Set A a quarter at a time, and recalls where it heard each beam.

Memory pays for slow UEs. For fast ones it goes stale, and position makes up for a part of that.

python scenarios/remembering.py
nrsim run paper-sbp --predictor scenarios/remembering.py:Remembering
"""

import numpy as np

import nrsim

QUARTERS = [[beam for beam in range(64) if (beam + beam // 16) % 4 == turn] for turn in range(4)]


class Remembering:
    """Scores each beam by its last RSRP, less `db_per_m` for the distance from where that was measured."""

    spec = nrsim.PredictorSpec(set_a=64, set_b=range(64), set_b_patterns=QUARTERS, assistance=["position"])

    def __init__(self, db_per_m=2.0):
        self.db_per_m, self.heard = db_per_m, {}  # by UE: RSRP [Set A], and position [Set A, 2]

    def predict(self, seen):
        scores = np.empty((len(seen.ue), 1, 64))
        for row, (ue, here_m) in enumerate(zip(seen.ue, seen.position_m, strict=True)):
            rsrp_dbm, where_m = self.heard.setdefault(ue, (np.full(64, -np.inf), np.zeros((64, 2))))
            rsrp_dbm[seen.beams], where_m[seen.beams] = seen.rsrp_dbm[row, -1], here_m
            scores[row] = rsrp_dbm - self.db_per_m * np.linalg.norm(where_m - here_m, axis=1)
        return nrsim.Prediction(scores)

    def reset(self, ues):
        """After a handover the beams are another cell's."""
        for ue in ues:
            self.heard.pop(ue, None)


if __name__ == "__main__":
    changes = {"network.sites": 1, "network.ues_per_sector": 20, "link.enabled": False, "handover.enabled": True}
    timing = {"measurement.filter_samples": 1, "duration_s": 0.6}
    scenario = nrsim.Scenario.load("paper-sbp").override(changes | timing)
    print("Speed in km/h; the gap in dB of bl_16_64, without position, and with it; handovers:")
    for speed_kmph in (3, 120):
        moving = scenario.override({"ue.speed_kmph": speed_kmph})
        results = nrsim.compare(moving, ["bl_16_64", Remembering(db_per_m=0), Remembering()])
        print(speed_kmph, *(round(each.summary["gap_db"], 2) for each in results), results[-1].summary["handovers"])
