"""What a result's manifest says without its tables: the label, and each figure with its interval and ratio."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from nrsim.results.intervals import Estimate
from nrsim.scenario.scenario import Scenario


def label_of(predictor: str, settings: Mapping[str, Any] | None) -> str:
    return ", ".join([predictor, *(f"{key}={value}" for key, value in (settings or {}).items())])


class Summarised:
    """The part of a `Result` that needs no table."""

    def __init__(self, manifest: dict[str, Any]) -> None:
        self.manifest = manifest

    @property
    def summary(self) -> dict[str, Any]:
        return self.manifest["summary"]

    @property
    def label(self) -> str:
        """The predictor's name and, in a comparison, the settings that were varied."""
        return label_of(self.summary["predictor"], self.summary.get("settings"))

    @property
    def kpi_names(self) -> list[str]:
        """The figures that the user's KPIs gave. Each is a column of `ues` and a key of the summary."""
        return self.manifest.get("kpi_names", [])

    def value(self, key: str) -> Any:
        """A figure of the summary, by a key such as `top1`, `throughput_mbps.p5` or `by_instant.1.top1`."""
        name, *parts = key.split(".")
        value = self.summary[name]
        for part in parts if value else ():
            value = value[int(part) - 1 if isinstance(value, list) else part]
        return value

    @property
    def rate_key(self) -> str:
        """The throughput that tells schemes apart. With FTP traffic, what is carried is merely what was offered."""
        return "perceived_mbps" if self.summary["perceived_mbps"] else "throughput_mbps"

    @cached_property
    def scenario(self) -> Scenario:
        return Scenario.stored(self.manifest["scenario"])


def figure(result: Summarised, key: str) -> Estimate:
    """By its key in the summary, dotted for a percentile."""
    try:
        value = result.value(key)
    except LookupError:  # a stored result may lack the figure, and any result an instant
        value = None
    return _estimate(value, result.summary.get("intervals", {}).get(key))


def ratio(result: Summarised, key: str) -> Estimate:
    stored = result.summary.get("ratios", {}).get(key, {})
    return _estimate(stored.get("value"), stored.get("interval"))


def scoring_occasions(result: Summarised) -> tuple[float, ...]:
    """What decides when predictions are scored, and against what."""
    timing = result.scenario.measurement
    cycle = (timing.measured_occasions, timing.skipped_occasions) if timing.skipped_occasions else ()
    return timing.period_ms, timing.filter_samples, *cycle


def _estimate(value: float | None, interval: Sequence[float] | None) -> Estimate:
    return Estimate(np.nan if value is None else value, *(interval or (np.nan, np.nan)))
