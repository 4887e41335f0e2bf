"""A whole scenario: its sections, and the sizes and times that follow from them."""

import os
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import resources
from math import ceil, log10
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator
from pydantic.fields import FieldInfo

from nrsim.errors import NrsimError, suggest
from nrsim.limits import MAX_DURATION_S
from nrsim.scenario import from_files
from nrsim.scenario import procedures as p
from nrsim.scenario import settings as s
from nrsim.scenario.changes import Origins, by_key, changed, overruled, validated
from nrsim.scenario.events import Event
from nrsim.scenario.rules import RULES
from nrsim.scenario.sources import PathSettings, TraceSettings
from nrsim.scenario.toml_file import flatten, read_changes
from nrsim.scenario.user_file import UserFile

THERMAL_NOISE_DBM_HZ = -174
# What was simulated for a stored scenario that lacks these settings.
_WHEN_NOT_STORED = {"switching.memory_ms": 0, "switching.margin_db": 0, "handover.ideal": False}


class Scenario(s.Section):
    """Everything that defines an experiment, except its seed. `Scenario()` is the `default` preset."""

    duration_s: float = s.setting(
        2.0,
        "Simulated time that is scored. Where occasions are skipped, it is rounded up to whole cycles.",
        gt=0,
        le=MAX_DURATION_S,
    )
    warmup_s: float = s.setting(0.2, "Simulated time before that, left out of all results.", ge=0, le=3600)
    predictor: str = s.setting("spatial_16_64", "A built-in name or an `.onnx` file, used unless a run names another.")
    network: s.NetworkSettings = s.NetworkSettings()
    carrier: s.CarrierSettings = s.CarrierSettings()
    channel: s.ChannelSettings = s.ChannelSettings()
    trace: TraceSettings = TraceSettings()
    paths: PathSettings = PathSettings()
    gnb: s.GnbSettings = s.GnbSettings()
    ue: s.UeSettings = s.UeSettings()
    measurement: p.MeasurementSettings = p.MeasurementSettings()
    inference: p.InferenceSettings = p.InferenceSettings()
    signalling: p.SignallingSettings = p.SignallingSettings()
    switching: p.SwitchingSettings = p.SwitchingSettings()
    recovery: p.RecoverySettings = p.RecoverySettings()
    handover: p.HandoverSettings = p.HandoverSettings()
    monitoring: p.MonitoringSettings = p.MonitoringSettings()
    link: p.LinkSettings = p.LinkSettings()
    traffic: p.TrafficSettings = p.TrafficSettings()
    output: p.OutputSettings = p.OutputSettings()
    events: tuple[Event, ...] = s.setting((), "Timed changes of array, speed, blockage or predictor.", max_length=1000)
    _origins: Origins = Origins()

    @classmethod
    def load(cls, source: "str | os.PathLike[str] | Scenario" = "default") -> "Scenario":
        """A preset by name, or a TOML file. A file changes `default`, or the preset that its `base` key names."""
        if isinstance(source, Scenario):
            return source
        if not isinstance(source, str | os.PathLike):
            raise NrsimError(f"A scenario is a Scenario, a preset's name or a file, not a {type(source).__name__}.")
        name, known = os.fspath(source), presets()
        if name not in known and not Path(name).suffix and not Path(name).is_file():
            raise NrsimError(f"There is no preset or file named '{name}'. {suggest(name, known)}")
        path = known.get(name, Path(name))
        try:
            changes = read_changes(path)
            base = changes.pop("base", None)
            if base is not None and str(base).lower() not in known:
                raise NrsimError(f"base: there is no preset '{base}'. {suggest(str(base), known)}")
            loaded = (cls() if base is None else cls.load(str(base).lower())).override(changes)
        except NrsimError as error:
            raise NrsimError(f"{name}: {error}") from None
        if name in known:
            loaded._origins = Origins(given=loaded._origins.given)
        return loaded

    @classmethod
    def stored(cls, values: Mapping[str, Any]) -> Self:
        """From a manifest. No file that it names is read until it is needed."""
        flat = cls().values() | _WHEN_NOT_STORED | dict(flatten(values))
        scenario = validated(cls, flat | from_files.opened(flat, flat, flat))
        scenario._origins = Origins(given=frozenset(_fields()), own=frozenset(_fields()))
        return scenario

    def override(self, changes: Mapping[str, Any]) -> Self:
        """A copy with some settings changed, by dotted key: `{"gnb.columns": 16}`."""
        scenario, origins = changed(self, self._origins, by_key(changes, _fields()))
        scenario._origins = origins
        return scenario

    def as_told(self) -> Self:
        """What a plugin may know: not of a drift before it measures it, nor what a file says the channel will be."""
        sealed = {
            name: section.model_copy(update={k: v.sealed() for k, v in section if isinstance(v, UserFile)})
            for name, section in (("trace", self.trace), ("paths", self.paths))
        }
        return self.model_copy(update={"events": (), **sealed})

    def reconfigured(self, gnb: s.GnbSettings, changes: Mapping[str, Any]) -> s.GnbSettings:
        """A gNB's settings after changes during a drop."""
        if self.trace.file:
            raise NrsimError("the beams of a trace cannot be changed.")
        after = self.model_copy(update={"gnb": gnb, "events": ()}).override({"gnb": changes}).gnb
        for name, _ in sorted(after.fixed_for_a_drop.items() - gnb.fixed_for_a_drop.items()):
            raise NrsimError(f"reconfigure cannot change a gNB's {name} during a drop.")
        return after

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scenario) and self.__dict__ == other.__dict__

    def __hash__(self) -> int:
        return hash(tuple(self.__dict__.values()))

    def value(self, key: str) -> Any:
        """A setting by its dotted key, as JSON would hold it."""
        return self.values()[key]

    def values(self) -> dict[str, Any]:
        return dict(flatten(self.model_dump(mode="json")))

    @property
    def cells(self) -> int:
        if self.trace.file:
            return self.ues  # passes are made one after another, so each has the cell to itself
        return (len(self.network.site_positions_m) or self.network.sites) * self.network.sectors_per_site

    @property
    def ues(self) -> int:
        placed = 0 if self.channel_file else len(self.ue.positions_m or self.ue.waypoints_m)
        return placed or self.network.ues or self.cells * self.network.ues_per_sector

    @property
    def channel_file(self) -> UserFile | None:
        """The trace or the ray-traced paths that stand in for the channel model."""
        return self.trace.file or self.paths.file

    @property
    def given_keys(self) -> frozenset[str]:
        """The settings that the user gave a value, as opposed to a preset, a manifest or another setting."""
        values = self.values()
        return frozenset(key for key in self._origins.by_user if values[key] not in (None, []))

    @property
    def overruled(self) -> dict[str, str]:
        """The settings for which a file has since dictated another value than the user's, each with that file's key."""
        return overruled(self.values(), self._origins)

    @property
    def beam_file(self) -> UserFile | None:
        """The trace or the codebook that says which beams Set A has."""
        return self.trace.file or self.gnb.codebook

    @property
    def step_slots(self) -> int:
        """From one sweep of a trace, or one step of ray-traced paths, to the next."""
        step_ms = (self.trace.interval_ms if self.trace.file else self.paths.step_ms) or self.measurement.period_ms
        return max(self.carrier.slots(step_ms / 1000), 2 if self.trace.file else 1)  # a period takes two

    @property
    def rs_power_dbm(self) -> float:
        """A cell's transmit power per resource element."""
        return self.gnb.tx_power_dbm - 10 * log10(self.carrier.subcarriers)

    @property
    def ue_noise_dbm(self) -> float:
        """Noise per resource element on one of a UE's branches."""
        return THERMAL_NOISE_DBM_HZ + 10 * log10(self.carrier.subcarrier_spacing_khz * 1e3) + self.ue.noise_figure_db

    @property
    def period_slots(self) -> int:
        return self.carrier.slots(self.measurement.period_ms / 1000)

    @property
    def ssb_period_slots(self) -> int:
        return self.carrier.slots(self.signalling.ssb_period_ms / 1000)

    @property
    def neighbour_slots(self) -> int:
        """Between two looks at the other cells."""
        return self.bursts(self.handover.period_ms) * self.ssb_period_slots

    @property
    def planning_slots(self) -> int:
        """How long before an occasion its configuration and monitoring requests are sent."""
        return min(max(self.signalling.config_delay_slots, self.request_slots), self.period_slots - 1)

    @property
    def answer_slots(self) -> int:
        """From an occasion until even a second round has been reported, at most, short of inference."""
        signalling = self.signalling
        return 2 * signalling.report_delay_slots + signalling.request_delay_slots + 3 * len(self.link.tdd_pattern)

    @property
    def request_slots(self) -> int:
        return self.signalling.request_delay_slots + self.link.tdd_pattern.count("U")

    @property
    def tracks_ssb(self) -> bool:
        """Whether UEs receive every SSB burst, and get their first beam by random access."""
        needs = (self.signalling.acknowledged, self.recovery.enabled, self.handover.enabled)
        return any(needs) or self.measurement.rx_beam == "learnt"

    @property
    def selects_cells_ideally(self) -> bool:
        return self.handover.ideal and not self.handover.enabled

    def occasions(self, ms: float) -> int:
        """A time, rounded up to whole measurement periods."""
        return ceil(ms / self.measurement.period_ms * (1 - 1e-9))

    def bursts(self, ms: float) -> int:
        """A time, rounded up to whole SSB periods."""
        return ceil(ms / self.signalling.ssb_period_ms * (1 - 1e-9))

    @property
    def csi_period_slots(self) -> int:
        return self.carrier.slots(self.link.csi_period_ms / 1000)

    @property
    def scored_slots(self) -> range:
        """The slots after the warm-up."""
        start = self.carrier.slots(self.warmup_s)
        return range(start, start + self.carrier.slots(self.duration_s))

    @property
    def scored_occasions(self) -> range:
        """The occasions after the warm-up. Occasion 0 is at time 0."""
        slots = self.scored_slots
        return range(ceil(slots.start / self.period_slots), ceil(slots.stop / self.period_slots))

    @property
    def late_events(self) -> list[Event]:
        """Those that the drop ends before."""
        return [event for event in self.events if self.carrier.slots(event.at_s) >= self.scored_slots.stop]

    def occasion_s(self, occasion: int) -> float:
        return occasion * self.period_slots / self.carrier.slots_per_s

    def occasion_at(self, time_s: float) -> int:
        """The nearest."""
        return round(time_s * 1000 / self.measurement.period_ms)

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        for rule in RULES:
            rule(self)
        return self


def presets() -> dict[str, Path]:
    """The bundled scenarios, by name."""
    folder = Path(str(resources.files("nrsim.scenarios")))
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def setting_fields(section: type[s.Section] = Scenario, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Each setting's dotted key and declaration."""
    for name, field in section.model_fields.items():
        if isinstance(field.default, s.Section):
            yield from setting_fields(type(field.default), f"{name}.")
        else:
            yield prefix + name, field


@cache
def _fields() -> dict[str, FieldInfo]:
    return dict(setting_fields())
