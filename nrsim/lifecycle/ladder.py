"""The built-in controller."""

from collections import Counter, defaultdict
from math import inf

import numpy as np

from nrsim.lifecycle.contract import Decision, Kpis
from nrsim.lifecycle.kpi import fails, passes, speaks_for_a_switch

_PERIODS_REMEMBERED = 1.5  # a UE that has left its cell counts no longer than this


class LadderController:
    """Goes back to the first model that passes, or on to the next when the one in use fails.

    A UE or cell in doubt is checked again soon, at most a window's worth of times in a row.
    """

    def __init__(self) -> None:
        self._switched_s: dict[int, float] = {}
        self._rechecks: Counter[int] = Counter()
        # By cell, and by UE and model: when it was checked, and its KPI.
        self._latest: dict[int, dict[tuple[int, int], tuple[float, float]]] = defaultdict(dict)

    def decide(self, kpis: Kpis) -> Decision:
        rungs = [kpis.ladder.index(name) for name in kpis.scheme]
        if kpis.scenario.monitoring.scope == "ue":
            rows = zip(kpis.ue.tolist(), rungs, kpis.value.tolist(), map(any, kpis.in_doubt), strict=True)
            names, rechecks = zip(*(self._step(kpis, *row) for row in rows), strict=True)
            return Decision(names, np.array(rechecks))
        by_cell = {cell: self._step_cell(kpis, cell, rungs) for cell in np.unique(kpis.cell).tolist()}
        names, rechecks = zip(*map(by_cell.__getitem__, kpis.cell.tolist()), strict=True)
        return Decision(names, np.array(rechecks), whole_cell=True)

    def _step(self, kpis: Kpis, who: int, rung: int, values: list[float], in_doubt: bool) -> tuple[str, bool]:
        settings = kpis.scenario.monitoring
        chosen = rung
        passing = [lower for lower in range(rung) if passes(settings, values[lower])]
        if passing and kpis.time_s - self._switched_s.get(who, -inf) >= settings.hold_ms / 1000 - 1e-9:
            chosen = passing[0]
        elif rung < len(values) and fails(settings, values[rung]):
            chosen = rung + 1
        if chosen != rung:
            # A model that comes into use has not been checked yet.
            self._switched_s[who] = kpis.time_s
            self._rechecks[who] = 0
            in_doubt = rung < chosen < len(values)
        recheck = in_doubt and self._rechecks[who] < settings.window
        self._rechecks[who] = (self._rechecks[who] + 1) * recheck
        return kpis.ladder[chosen], recheck

    def _step_cell(self, kpis: Kpis, cell: int, rungs: list[int]) -> tuple[str, bool]:
        settings = kpis.scenario.monitoring
        rows = np.flatnonzero(kpis.cell == cell)
        latest = self._latest[cell]
        for row, model in np.argwhere(~np.isnan(kpis.value[rows])).tolist():
            latest[int(kpis.ue[rows[row]]), model] = kpis.time_s, kpis.value[rows[row], model]
        since_s = kpis.time_s - _PERIODS_REMEMBERED * settings.period_ms / 1000
        fresh = defaultdict(list)
        for (_, model), (time_s, value) in latest.items():
            if time_s >= since_s:
                fresh[model].append(value)
        values = [float(np.mean(fresh[model] or np.nan)) for model in range(kpis.value.shape[1])]
        # A UE that refused a model is further along than its cell.
        rung = min(rungs[row] for row in rows)
        doubts = kpis.in_doubt[rows].any(axis=1)
        between = any(speaks_for_a_switch(settings, values[model], model == rung) for model in range(len(values)))
        return self._step(kpis, cell, rung, values, bool(doubts.mean() > 0.5) and (len(rows) > 1 or between))
