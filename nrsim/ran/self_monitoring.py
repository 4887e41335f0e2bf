"""A UE's watch over its own models: whether they apply in this cell, and how they do (TS 38.214 5.2.1.4.3b)."""

from functools import partial
from math import isnan

import numpy as np

from nrsim.lifecycle.kpi import WORST_DB, Windows, speaks_for_a_switch
from nrsim.nr import bits
from nrsim.nr import messages as m
from nrsim.nr.configuration import Configuration
from nrsim.nr.reports import KpiLayout
from nrsim.ran.context import Context
from nrsim.ran.judging import Lesson


class SelfMonitor:
    """`answers` holds each model's latest answer, with its occasion. `refused` names those that do not apply."""

    def __init__(self, context: Context, ue: int) -> None:
        self._context, self._ue, self._settings = context, ue, context.scenario.monitoring
        self._windows, settings = Windows(self._settings), self._settings
        self.answers: dict[str, tuple[int, m.Answer]] = {}
        self.refused: list[str] = []
        self._stated: tuple[int | None, set[str]] = (None, set())
        steps, span = (30, WORST_DB) if settings.in_db else (14 if settings.kpi == "confidence" else settings.window, 1)
        self._layout = KpiLayout(steps, span, may_be_unknown=settings.report == "event")

    def configured(self, cell: int, configuration: Configuration) -> None:
        """Tell the gNB whether models apply, unless it has heard so before."""
        identity, models = configuration.associated_id, configuration.at_ue
        self._windows.keep(models)
        self.refused = [name for name in models if not self._context.policy.applies(name, identity)]
        known = self._stated[1] if self._stated[0] == identity else set()
        self._stated = identity, known | set(models)
        if identity is not None and (self.refused or not known.issuperset(models)):
            self.state_applicability(cell, configuration)

    def state_applicability(self, cell: int, configuration: Configuration) -> None:
        size, occasion = bits.applicability_bits(len(configuration.at_ue)), self._context.occasion
        self._context.air.send(
            m.ApplicabilityReport(self._ue, cell, occasion, size, configuration.associated_id, self.refused)
        )

    def judge(self, request: m.MonitoringRequest, configuration: Configuration, measured_dbm: np.ndarray) -> None:
        """Hold the answers for this occasion against the sweep, teach the models that learn, and report."""
        context, settings, judging = self._context, self._settings, self._context.judging
        for model, (occasion, answer) in self.answers.items():
            step = request.occasion - occasion
            if model not in configuration.at_ue or not context.policy.is_model(model) or step > len(answer.ahead):
                continue
            if judging.learns(model, answer):
                context.env.process(context.learn.ask(Lesson(model, answer, measured_dbm)))
            if settings.report == "rsrp":
                continue
            kpi = judging.sample(model, answer, step, measured_dbm, request.stand_ins.get(model)).kpi(settings)
            value = self._layout.value(self._layout.field(self._windows.add(model, kpi)))
            is_event = speaks_for_a_switch(settings, kpi, model == configuration.active)
            if is_event if settings.report == "event" else not isnan(value):
                report = m.KpiReport(self._ue, request.cell, request.occasion, self._layout.bits, model, value)
                if wait := configuration.sweeps[model].latency_slots * (step == 0):
                    context.at(context.slot + wait, partial(context.air.send, report))
                else:
                    context.air.send(report)
