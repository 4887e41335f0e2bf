"""The built-in controller."""

from collections import Counter

import numpy as np

from nrsim.lifecycle.contract import Decision, Kpis


class FallbackController:
    """Switches a UE after enough checks in a row that speak against its scheme, and rechecks it while in doubt."""

    name = "fallback"

    def __init__(self) -> None:
        self._doubts: Counter[int] = Counter()

    def decide(self, kpis: Kpis) -> Decision:
        settings, schemes = kpis.scenario.monitoring, []
        for ue, scheme, gap_db in zip(kpis.ue, kpis.scheme, kpis.gap_db, strict=True):
            missed = gap_db > settings.margin_db
            deserved = kpis.fallback if missed else kpis.predictor
            self._doubts[ue] = 0 if deserved == scheme else self._doubts[ue] + 1
            switch = self._doubts[ue] >= (settings.misses_to_fall_back if missed else settings.hits_to_return)
            if switch:
                self._doubts[ue] = 0
            schemes.append(deserved if switch else scheme)
        return Decision(schemes, recheck=np.array([self._doubts[ue] > 0 for ue in kpis.ue]))
