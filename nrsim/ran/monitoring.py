"""A cell's monitoring procedure: sweep Set A now and then, and let the controller pick each UE's scheme."""

from collections.abc import Sequence

import numpy as np

from nrsim.lifecycle.kpi import measured_gap_db
from nrsim.nr import bits
from nrsim.nr.messages import MonitoringReport, MonitoringRequest
from nrsim.ran.clock import Process
from nrsim.ran.context import Context
from nrsim.ran.policy import Check


class Monitor:
    """`scheme` holds the scheme that each of the cell's UEs is to be on."""

    def __init__(self, context: Context, cell: int) -> None:
        self._context, self._cell, scenario = context, cell, context.scenario
        self._enabled = context.policy.fallback != context.policy.predictor
        self._period, self._recheck = map(
            scenario.occasions, (scenario.monitoring.period_ms, scenario.monitoring.recheck_ms)
        )
        self.scheme: dict[int, str] = {}
        self._due: dict[int, int] = {}
        self._reports: dict[int, dict[int, MonitoringReport]] = {}  # by UE and occasion

    def attach(self, ue: int, scheme: str) -> None:
        """Its first check is the cell's next sweep."""
        self.scheme[ue], self._reports[ue] = scheme, {}
        self._due[ue] = (self._context.occasion // self._period + 1) * self._period

    def detach(self, ue: int) -> str:
        del self._due[ue], self._reports[ue]
        return self.scheme.pop(ue)

    def request(self, occasion: int, ues: Sequence[int]) -> bool:
        """Ask those of `ues` that are due to measure Set A at this occasion. Returns whether any were."""
        if not self._enabled or not self._context.scenario.measurement.is_judged(occasion):
            return False
        due = [ue for ue in ues if self._due[ue] <= occasion]
        for ue in due:
            self._due[ue] = (occasion // self._period + 1) * self._period
            self._context.air.send(MonitoringRequest(ue, self._cell, occasion, bits.CSI_REQUEST_BITS))
        return bool(due)

    def receive(self, report: MonitoringReport) -> None:
        self._reports[report.ue][report.occasion] = report

    def judge(self, predicted: Sequence[tuple[int, int, int]]) -> Process:
        """Put to the controller those of `predicted` (ue, occasion, beam) for which Set A was measured."""
        gaps = []
        for ue, occasion, beam in predicted:
            if held := self._reports.get(ue):
                if occasion in held:
                    [gap_db] = measured_gap_db(held[occasion].readings.rsrp_dbm[None], np.array([beam]))
                    gaps.append((ue, occasion, gap_db))
                # An older report is of no more use: its prediction was lost.
                self._reports[ue] = {at: report for at, report in held.items() if at > occasion}
        if gaps:
            yield from self._decide(gaps)

    def beam_failed(self, ue: int) -> None:
        """The failure of a predicted beam is the worst of misses, and one that no sweep can report over that beam."""
        if self._enabled and self.scheme[ue] == self._context.policy.predictor:
            self._context.env.process(self._decide([(ue, self._context.occasion, np.inf)]))

    def _decide(self, gaps: list[tuple[int, int, float]]) -> Process:
        checks = [Check(ue, self._cell, self.scheme[ue], gap_db) for ue, _, gap_db in gaps]
        decisions = yield from self._context.judge.ask(*checks)
        for (ue, occasion, _), (scheme, recheck) in zip(gaps, decisions, strict=True):
            if recheck:
                self._due[ue] = min(self._due[ue], occasion + self._recheck)
            if scheme != self.scheme[ue]:
                self.scheme[ue] = scheme
                self._context.log.info(
                    "scheme_switched", slot=self._context.slot, cell=self._cell, ue=ue, scheme=scheme
                )
