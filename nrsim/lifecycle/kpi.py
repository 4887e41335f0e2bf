"""Monitoring KPIs, from measurements alone (TR 38.843 7.1.3). The network and the UE work them out alike."""

from collections import deque
from collections.abc import Hashable, Sequence
from math import isnan, nan
from typing import NamedTuple

import numpy as np

from nrsim.errors import NrsimError
from nrsim.scenario.procedures import MonitoringSettings

WORST_DB = 30.0  # the range of a differential report


class Forecast(NamedTuple):
    """What a model said of one UE and occasion. What its judge was not told is NaN."""

    beams: Sequence[int]  # its Top-K, best first
    second_round: Sequence[int] = ()
    rsrp_dbm: float = nan  # of its best beam
    confidence: float = nan


class Sample(NamedTuple):
    """One check of one model."""

    gap_db: float = nan
    top_k: float = nan
    rsrp_error_db: float = nan
    confidence: float = nan

    def kpi(self, settings: MonitoringSettings) -> float:
        """The figure that `monitoring.kpi` names."""
        if settings.kpi == "margin":
            return nan if isnan(self.gap_db) else float(self.gap_db <= settings.margin_db)
        value = getattr(self, f"{settings.kpi}_db" if settings.in_db else settings.kpi)
        return min(value, WORST_DB)


BEAM_FAILURE = Sample(np.inf, 0, np.inf, 0)


def check(settings: MonitoringSettings, forecast: Forecast, measured_dbm: np.ndarray, stand_in: int | None) -> Sample:
    """Hold a forecast against a sweep, which is NaN for the beams that it left out, and -inf for those not detected.

    If it left out the predicted beam, the model answers for `stand_in`: its latest beam when the sweep was asked for.
    With a second round, it answers for the best of those beams.
    """
    needed = {"rsrp_error": ("rsrp_dbm", forecast.rsrp_dbm), "confidence": ("probability", forecast.confidence)}
    if settings.kpi in needed and isnan(needed[settings.kpi][1]):
        raise NrsimError(f"monitoring.kpi is '{settings.kpi}', but it predicts no {needed[settings.kpi][0]}.")
    own = list(forecast.beams[:1])
    if not own or isnan(measured_dbm[own[0]]):
        own = [] if stand_in is None else [stand_in]
    known_dbm = np.fmax(measured_dbm, -np.inf)
    reached_dbm = np.fmax.reduce(measured_dbm[[*own, *forecast.second_round]], initial=nan)
    if isnan(reached_dbm) or known_dbm.max() == -np.inf:
        return Sample(confidence=forecast.confidence)
    best = np.argsort(-known_dbm, kind="stable")[: settings.best_measured].tolist()
    hit = not {*own, *(forecast.beams or forecast.second_round)}.isdisjoint(best)
    error_db = abs(forecast.rsrp_dbm - measured_dbm[forecast.beams[0]]) if forecast.beams else nan
    return Sample(float(known_dbm.max() - reached_dbm), float(hit), float(error_db), forecast.confidence)


def fails(settings: MonitoringSettings, kpi: float) -> bool:
    return kpi > settings.threshold if settings.in_db else kpi < settings.threshold


def passes(settings: MonitoringSettings, kpi: float) -> bool:
    """Whether it is past the hysteresis. NaN neither passes nor fails."""
    if settings.in_db:
        return kpi <= settings.threshold - settings.hysteresis + 1e-9
    return kpi >= settings.threshold + settings.hysteresis - 1e-9


def speaks_for_a_switch(settings: MonitoringSettings, kpi: float, in_use: bool) -> bool:
    return not isnan(kpi) and not (passes if in_use else fails)(settings, kpi)


class Windows:
    """The mean of each model's latest checks. It is NaN until there are enough."""

    def __init__(self, settings: MonitoringSettings) -> None:
        self._size = settings.window
        self._held = dict[Hashable, deque[float]]()

    def add(self, model: Hashable, kpi: float) -> float:
        held = self._held.setdefault(model, deque(maxlen=self._size))
        if not isnan(kpi):
            held.append(kpi)
        return sum(held) / self._size if len(held) == self._size else nan

    def keep(self, models: Sequence[Hashable]) -> None:
        """Forget the others."""
        self._held = {model: held for model, held in self._held.items() if model in models}
