"""Who takes part in a benchmark, and the settings that are searched for each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from nrsim.errors import NrsimError
from nrsim.nr.frame import reference_signal_share
from nrsim.plugins.arguments import is_taken, plain
from nrsim.plugins.run_plugins import Plugins
from nrsim.scenario.scenario import Scenario
from nrsim.study.comparison import ARGUMENT_PREFIX

PERIOD = "measurement.period_ms"
_FILTER = "measurement.filter_samples"
_MEMORY = "switching.memory_ms"
_REPORTS = "signalling.reports"
LEGACY = (("exhaustive", "periodic"), ("hierarchical", "periodic"), ("neighbours", "periodic"), ("exhaustive", "event"))

_SHORTEST_PERIOD_MS = 10
_LONGEST_PERIOD_MS = 640
_MOST_DOUBLINGS = 5
_FEWEST_OCCASIONS = 4  # in the scored time
_FULLEST_FRAME = 0.9
_LONG_FILTER_MS = 240
_MOST_FILTER_SAMPLES = 4
# The first two of each are the likeliest.
_MEMORIES_MS = (0, None, 640)  # None is the gNB's usual one
_MOST_REPORTS = 8
_MARGINS_DB = (0.0, 1.0, 2.0)
_EVENT_COUNTS = (1, 2, 3)
_EVENT_MARGINS_DB = (1.0, 2.0, 3.0)
# What a vendor is free to choose. To tune anything else would change the question, and not the answer.
_TUNABLE = (PERIOD, _FILTER, "switching.", "event_reports.", "signalling.p3_period_ms", "signalling.ssb_report_ms")
_TUNABLE_FOR_MODELS = ("inference.", "monitoring.", ARGUMENT_PREFIX)

Point = Mapping[str, Any]  # a value on each axis of the search
# From a scenario, and the values of the predictor's arguments that are searched.
MakePlugins = Callable[[Scenario, Mapping[str, Any]], Plugins]


class _Span(NamedTuple):
    """A length of time on an axis. It stands for as many occasions as fit at a point's period, up to `most`."""

    ms: float | None
    most: int


class Candidate(NamedTuple):
    """An entrant at one point. `settings` are those in which it may differ from the user's scenario."""

    settings: dict[str, Any]
    scenario: Scenario
    plugins: Plugins


@dataclass(frozen=True, eq=False)
class Entrant:
    """A legacy scheme or one of the user's predictors.

    Attributes:
        fixed: the settings that are not searched.
        axes: by setting, the values to try.
        likeliest: those of them that are tried first.
        start: the scenario's own point.
    """

    is_legacy: bool
    make_plugins: MakePlugins
    fixed: dict[str, Any]
    axes: dict[str, list[Any]]
    likeliest: dict[str, list[Any]]
    start: Point

    def settings_at(self, point: Point, scenario: Scenario) -> dict[str, Any]:
        period_ms = point[PERIOD]
        settings = dict(point)
        if isinstance(span := point.get(_FILTER), _Span):
            settings[_FILTER] = min(max(round((span.ms or 0) / period_ms), 1), span.most)
        if isinstance(span := point.get(_MEMORY), _Span):
            reports = min(scenario.switching.model_copy(update={"memory_ms": span.ms}).reports(period_ms), span.most)
            settings[_MEMORY] = reports * period_ms if reports > 1 else 0.0
        return self.fixed | settings

    def candidate(self, point: Point, scenario: Scenario) -> Candidate:
        """It raises where the settings do not go together, or would change the time that is scored."""
        settings = self.settings_at(point, scenario)
        arguments = {key: value for key, value in settings.items() if key.startswith(ARGUMENT_PREFIX)}
        changed = scenario.override({key: value for key, value in settings.items() if key not in arguments})
        if changed.scored_slots != scenario.scored_slots:
            raise NrsimError(f"duration_s is no whole number of cycles at {PERIOD} = {point[PERIOD]:g}.")
        plugins = self.make_plugins(changed, {key.removeprefix(ARGUMENT_PREFIX): arguments[key] for key in arguments})
        shown = {key: plain(value) if key in arguments else changed.value(key) for key, value in settings.items()}
        return Candidate(shown, changed, plugins)

    def changes_of(self, point: Point, only_likeliest: bool) -> list[Point]:
        """The point with one setting changed in each way, but at the same period."""
        axes = self.likeliest if only_likeliest else self.axes
        return [{**point, key: value} for key, values in axes.items() if key != PERIOD for value in values]


def check_tunable(grid: Mapping[str, Sequence[Any]], scenario: Scenario) -> None:
    """The search passes over settings that do not go together, which must not hide a value that is simply wrong."""
    for key, values in grid.items():
        if not key.startswith(_TUNABLE + _TUNABLE_FOR_MODELS):
            known = ", ".join(f"{each}*" if each.endswith(".") else each for each in _TUNABLE + _TUNABLE_FOR_MODELS)
            raise NrsimError(
                f"A benchmark searches what it varies for the best value, and {key} is not a vendor's to choose. Run "
                f"one benchmark for each value, with --set. It can vary {known}."
            )
        if not values:
            raise NrsimError(f"vary has no value for {key}.")
        for value in () if key.startswith(ARGUMENT_PREFIX) else values:
            scenario.override({key: value})


def without_ml_shares(scenario: Scenario) -> dict[str, Any]:
    """The change that lets legacy and the bound serve every UE. Only a model has to leave some to its fallback."""
    return {"ue.legacy_share": 0} if scenario.ue.legacy_share else {}


def entrant(
    scenario: Scenario, make_plugins: MakePlugins, grid: Mapping[str, Sequence[Any]], legacy_reports: str | None
) -> Entrant:
    """`legacy_reports` is None for one of the user's predictors. The user's `grid` replaces or adds axes."""
    fixed: dict[str, Any] = {}
    if legacy_reports is not None:
        if "event" in (legacy_reports, scenario.signalling.reports):
            fixed[_REPORTS] = legacy_reports
        fixed |= without_ml_shares(scenario)
        if scenario.measurement.skipped_occasions:
            fixed["measurement.skipped_occasions"] = 0  # legacy rests at none, and their cycle would limit its period
    plugins = make_plugins(scenario.override(fixed), {})
    if not _uses_switching(plugins):
        fixed["switching.every_scheme"] = True  # the search also tries it without memory and margin
    own = scenario.override(fixed)
    axes, start = _usual_axes(own, plugins)
    likeliest = {key: values[:2] for key, values in axes.items() if key != _FILTER}
    for key, values in grid.items():
        if key == PERIOD and (longest_ms := max(values)) > max(_longest_period_ms(own), start[PERIOD]):
            raise NrsimError(
                f"Cannot try a period of {longest_ms:g} ms: a drop of the tuning lasts {own.duration_s:g} s, and must "
                f"hold {_FEWEST_OCCASIONS} of them. Lengthen duration_s, or leave out --quick."
            )
        if _applies(key, own, plugins, is_legacy=legacy_reports is not None):
            axes[key] = likeliest[key] = sorted(values) if key == PERIOD else list(values)
            is_a_setting = not key.startswith(ARGUMENT_PREFIX)
            start[key] = own.value(key) if is_a_setting and own.value(key) in values else values[0]
    return Entrant(legacy_reports is not None, make_plugins, fixed, axes, likeliest, start)


def _applies(key: str, scenario: Scenario, plugins: Plugins, is_legacy: bool) -> bool:
    if key.startswith(ARGUMENT_PREFIX):
        return not is_legacy and is_taken(key.removeprefix(ARGUMENT_PREFIX), plugins.predictor.takes)
    if key.startswith("event_reports."):
        return scenario.signalling.reports == "event"
    return not (is_legacy and key.startswith(_TUNABLE_FOR_MODELS))


def _usual_axes(scenario: Scenario, plugins: Plugins) -> tuple[dict[str, list[Any]], dict[str, Any]]:
    """Period, memory and margin: the values to try, and the scenario's own. The UE's filter is a memory too."""
    timing = scenario.measurement
    own_filter = _Span(timing.filter_samples * timing.period_ms, max(timing.filter_samples, _MOST_FILTER_SAMPLES))
    start: dict[str, Any] = {PERIOD: timing.period_ms, _FILTER: own_filter}
    axes: dict[str, list[Any]] = {
        PERIOD: _periods_ms(scenario),
        _FILTER: [_Span(ms, _MOST_FILTER_SAMPLES) for ms in (0, _LONG_FILTER_MS)],
    }
    predicts_at_network = plugins.has_model and scenario.inference.side == "network"
    if scenario.signalling.reports == "event" and not predicts_at_network:
        axes |= {"event_reports.count": [*_EVENT_COUNTS], "event_reports.margin_db": [*_EVENT_MARGINS_DB]}
    else:
        own_reports = scenario.switching.reports(timing.period_ms)
        start[_MEMORY] = _Span(scenario.switching.memory_ms, max(own_reports, _MOST_REPORTS))
        axes |= {_MEMORY: [_Span(ms, _MOST_REPORTS) for ms in _MEMORIES_MS], "switching.margin_db": [*_MARGINS_DB]}
    return axes, {key: start[key] if key in start else scenario.value(key) for key in axes}


def _uses_switching(plugins: Plugins) -> bool:
    schemes, _ = plugins.make()
    return getattr(schemes[plugins.predictor.name], "uses_switching", False)


def _periods_ms(scenario: Scenario) -> list[float]:
    """The scenario's own, halved and doubled. A trace has nothing new to measure between its sweeps."""
    own_ms = scenario.measurement.period_ms
    shortest_ms = _SHORTEST_PERIOD_MS if scenario.has_array else scenario.trace.interval_ms or own_ms
    longest_ms = min(max(_LONGEST_PERIOD_MS, 4 * own_ms), _longest_period_ms(scenario))
    periods_ms = [own_ms * 2.0**doublings for doublings in range(-_MOST_DOUBLINGS, _MOST_DOUBLINGS + 1)]
    within = [ms for ms in periods_ms if ms == own_ms or shortest_ms <= ms <= longest_ms]
    return [ms for ms in within if _full_sweep_fits(scenario, ms)] or [own_ms]


def _longest_period_ms(scenario: Scenario) -> float:
    return 1000 * scenario.duration_s / _FEWEST_OCCASIONS


def _full_sweep_fits(scenario: Scenario, period_ms: float) -> bool:
    """Any model may fall back to one."""
    csi_rs_per_slot = scenario.gnb.set_a / (period_ms / 1000 * scenario.carrier.slots_per_s)
    return reference_signal_share(scenario, csi_rs_per_slot) < _FULLEST_FRAME
