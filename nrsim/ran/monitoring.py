"""A cell's monitoring procedure: sweep Set A now and then, and let the controller pick each UE's scheme."""

from collections.abc import Sequence
from math import ceil

from nrsim.nr import bits
from nrsim.nr.messages import MonitoringReport, MonitoringRequest
from nrsim.ran.clock import Process
from nrsim.ran.context import Context
from nrsim.ran.policy import Check


class Monitor:
    """`scheme` holds the scheme that each of the cell's UEs is to be on."""

    def __init__(self, context: Context, cell: int, ues: Sequence[int]) -> None:
        self._context, self._cell = context, cell
        self.scheme = dict.fromkeys(ues, context.predictor)
        settings, period_ms = context.scenario.monitoring, context.scenario.measurement.period_ms
        self._period, self._recheck = (
            ceil(ms / period_ms * (1 - 1e-9)) for ms in (settings.period_ms, settings.recheck_ms)
        )
        self._due = dict.fromkeys(ues, 0)
        self._reports: dict[tuple[int, int], MonitoringReport] = {}

    def request(self, occasion: int, ues: Sequence[int]) -> bool:
        """Ask those of `ues` that are due to measure Set A at this occasion. Returns whether any were."""
        if not self._context.monitored or not self._context.scenario.measurement.is_judged(occasion):
            return False
        due = [ue for ue in ues if self._due[ue] <= occasion]
        for ue in due:
            self._due[ue] = (occasion // self._period + 1) * self._period
            self._context.air.send(MonitoringRequest(ue, self._cell, occasion, bits.CSI_REQUEST_BITS))
        return bool(due)

    def receive(self, report: MonitoringReport) -> None:
        self._reports[report.ue, report.occasion] = report

    def judge(self, predicted: Sequence[tuple[int, int, int]]) -> Process:
        """Put to the controller those of `predicted` (ue, occasion, beam) for which Set A was measured."""
        pairs = [(self._reports.pop((ue, at)), beam) for ue, at, beam in predicted if (ue, at) in self._reports]
        if not pairs:
            return
        checks = [Check(report.ue, self._cell, self.scheme[report.ue], beam, report.rsrp_dbm) for report, beam in pairs]
        decisions = yield from self._context.controller.ask(*checks)
        for (report, _), (scheme, recheck) in zip(pairs, decisions, strict=True):
            if recheck:
                self._due[report.ue] = min(self._due[report.ue], report.occasion + self._recheck)
            if scheme != self.scheme[report.ue]:
                self.scheme[report.ue] = scheme
                slot = self._context.env.now
                self._context.log.info("scheme_switched", slot=slot, cell=self._cell, ue=report.ue, scheme=scheme)
