"""A cell's monitoring procedure: sweep Set A now and then, and let the controller pick each UE's scheme."""

from collections.abc import Sequence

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
        pairs = []
        for ue, occasion, beam in predicted:
            if held := self._reports.get(ue):
                if occasion in held:
                    pairs.append((held[occasion], beam))
                # An older report is of no more use: its prediction was lost.
                self._reports[ue] = {at: report for at, report in held.items() if at > occasion}
        if not pairs:
            return
        checks = [
            Check(report.ue, self._cell, self.scheme[report.ue], beam, report.readings.rsrp_dbm)
            for report, beam in pairs
        ]
        decisions = yield from self._context.judge.ask(*checks)
        for (report, _), (scheme, recheck) in zip(pairs, decisions, strict=True):
            if recheck:
                self._due[report.ue] = min(self._due[report.ue], report.occasion + self._recheck)
            if scheme != self.scheme[report.ue]:
                self.scheme[report.ue] = scheme
                slot = self._context.env.now
                self._context.log.info("scheme_switched", slot=slot, cell=self._cell, ue=report.ue, scheme=scheme)
