"""A whole scenario: its sections, how it is read from TOML, and how it is changed."""

import os
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import resources
from math import ceil, isclose, log10
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError, model_validator
from pydantic.fields import FieldInfo

from nrsim.errors import NrsimError, suggest
from nrsim.scenario import from_files
from nrsim.scenario import procedures as p
from nrsim.scenario import settings as s
from nrsim.scenario.events import Event
from nrsim.scenario.sources import PathSettings, TraceSettings, timeline
from nrsim.scenario.toml_file import flatten, read_changes
from nrsim.scenario.user_file import UserFile

THERMAL_NOISE_DBM_HZ = -174
_FOLLOWERS = {
    "channel.model": s.MODELS,
    "signalling.profile": p.PROFILES,
    "monitoring.kpi": p.KPIS,
    "signalling.tci": {"ideal": {"signalling.loss_by_snr": False}},
}


class Scenario(s.Section):
    """Everything that defines an experiment, except its seed. `Scenario()` is the `default` preset."""

    duration_s: float = s.setting(2.0, "Simulated time that is scored.", gt=0, le=86_400)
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
    recovery: p.RecoverySettings = p.RecoverySettings()
    handover: p.HandoverSettings = p.HandoverSettings()
    monitoring: p.MonitoringSettings = p.MonitoringSettings()
    link: p.LinkSettings = p.LinkSettings()
    traffic: p.TrafficSettings = p.TrafficSettings()
    output: p.OutputSettings = p.OutputSettings()
    events: tuple[Event, ...] = s.setting((), "Timed changes of array, speed, blockage or predictor.", max_length=1000)
    _given: frozenset[str] = frozenset()  # set by name, so they follow no other setting
    _own: frozenset[str] = frozenset()  # those of them that no preset set, which do not follow a file either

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
        loaded._own = frozenset() if name in known else loaded._own
        return loaded

    @classmethod
    def stored(cls, values: Mapping[str, Any]) -> Self:
        """From a manifest. No file that it names is read until it is needed."""
        flat = cls().values() | dict(flatten(values))
        scenario = cls._validated(flat | from_files.opened(flat, flat, flat))
        scenario._given = scenario._own = frozenset(_fields())
        return scenario

    def override(self, changes: Mapping[str, Any]) -> Self:
        """A copy with some settings changed, by dotted key: `{"gnb.columns": 16}`."""
        before, given = dict(flatten(self.model_dump())), {key: _plain(key, value) for key, value in flatten(changes)}
        own = self._own | given.keys()
        given |= from_files.opened(before | given, given, own)
        brought = {key: value for key, value in from_files.preferred(before | given, given).items() if key not in own}
        following = {
            key: value
            for leader, table in _FOLLOWERS.items()
            for choice, followers in table.items()
            for key, value in followers.items()
            if choice.lower() == str((brought | given).get(leader)).lower() and key not in self._given
        }
        values = before | following | brought | given
        fixed = from_files.fixed(values, given)
        changed = self._validated(values | fixed)
        after = dict(flatten(changed.model_dump()))
        from_files.check_used(after, [key for key in given if after[key] != before[key] and key not in fixed])
        for key in (key for key in given if key in fixed and _as_lists(given[key]) != _as_lists(after[key])):
            raise NrsimError(f"{key} must be {after[key]!r:.80}, for the file that the scenario names. Leave it out.")
        if span_s := changed._file_span_s(own, given):
            changed = self._validated(after | {"duration_s": span_s})
        changed._given, changed._own = self._given | given.keys(), own
        return changed

    def as_told(self) -> Self:
        """What a plugin may know: not of a drift before it measures it, nor what a file says the channel will be."""
        sealed = {
            name: section.model_copy(update={k: v.sealed() for k, v in section if isinstance(v, UserFile)})
            for name, section in (("trace", self.trace), ("paths", self.paths))
        }
        return self.model_copy(update={"events": (), **sealed})

    @classmethod
    def _validated(cls, flat: Mapping[str, Any]) -> Self:
        values: dict[str, Any] = {}
        for key, value in flat.items():
            section, _, name = key.rpartition(".")
            (values.setdefault(section, {}) if section else values)[name] = value
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            named = [part for part in first["loc"] if isinstance(part, str)]
            key = ".".join(named).replace("events", f"events[{first['loc'][1]}]" if first["loc"][1:] else "events", 1)
            cause = first["msg"].removeprefix("Value error, ").replace("a valid tuple", "a list, such as [1, 2]")
            if isinstance(first["input"], dict):
                raise NrsimError(f"{key + ': ' if key else ''}{cause}.".replace("?.", "?")) from None
            raise NrsimError(f"{key} = {first['input']!r:.80}: {cause}." if key else f"{cause}.") from None

    def _file_span_s(self, own: frozenset[str], given: Mapping[str, Any]) -> float | None:
        """What a trace or a file of paths has left after the warm-up, if the duration is to follow it."""
        file, timed = self.channel_file, ("duration_s", "warmup_s", "measurement.period_ms", "carrier.")
        if file is None or not any(key.startswith((*timed, "trace.", "paths.")) for key in given):
            return None
        steps = (
            timeline(file, self.trace.passes, self.trace.only).steps.max() if self.trace.file else file.content.steps
        )
        if self.paths.file and steps == 1:
            return None
        if self.paths.file and self.paths.step_ms is None:
            raise NrsimError(f"{file.path} does not say how long its {steps} steps are. Set paths.step_ms.")
        left = int(steps) * self.step_slots - self.scored_slots.start
        if left <= 0 or ("duration_s" in own and len(self.scored_slots) > left):
            whole_s = steps * self.step_slots / self.carrier.slots_per_s
            raise NrsimError(f"{file.path} lasts {whole_s:g} s. Lower warmup_s or duration_s to fit.")
        return None if "duration_s" in own else left / self.carrier.slots_per_s

    def reconfigured(self, gnb: s.GnbSettings, changes: Mapping[str, Any]) -> s.GnbSettings:
        """A gNB's settings after changes during a drop."""
        if self.trace.file:
            raise NrsimError("the beams of a trace cannot be changed.")
        changed = self.model_copy(update={"gnb": gnb, "events": ()}).override({"gnb": changes}).gnb
        for name, _ in sorted(changed.fixed_for_a_drop.items() - gnb.fixed_for_a_drop.items()):
            raise NrsimError(f"reconfigure cannot change a gNB's {name} during a drop.")
        return changed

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
    def step_slots(self) -> int:
        """From one sweep of a trace, or one step of ray-traced paths, to the next."""
        step_ms = self.trace.interval_ms or self.paths.step_ms or self.measurement.period_ms
        return max(self.carrier.slots(step_ms / 1000), 1)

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
    def planning_slots(self) -> int:
        """How long before an occasion its configuration and monitoring requests are sent."""
        return min(max(self.signalling.config_delay_slots, self._request_slots), self.period_slots - 1)

    @property
    def answer_slots(self) -> int:
        """From an occasion until even a second round has been reported, at most, short of inference."""
        signalling = self.signalling
        return 2 * signalling.report_delay_slots + signalling.request_delay_slots + 3 * len(self.link.tdd_pattern)

    @property
    def _request_slots(self) -> int:
        return self.signalling.request_delay_slots + self.link.tdd_pattern.count("U")

    @property
    def tracks_ssb(self) -> bool:
        """Whether UEs receive every SSB burst, and get their first beam by random access."""
        needs = (self.signalling.acknowledged, self.recovery.enabled, self.handover.enabled)
        return any(needs) or self.measurement.rx_beam == "learnt"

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
        slot_ms = 1000 / self.carrier.slots_per_s
        if not isclose(self.period_slots * slot_ms, self.measurement.period_ms):
            raise ValueError(f"measurement.period_ms must be a whole number of {slot_ms:g} ms slots")
        if not self.scored_slots:
            raise ValueError(f"duration_s must be at least one slot, {slot_ms:g} ms")
        if self.period_slots < 2:
            raise ValueError("measurement.period_ms must be at least two slots")
        if not self.signalling.acknowledged and self.signalling.config_delay_slots >= self.period_slots:
            raise ValueError("signalling.config_delay_slots must be shorter than measurement.period_ms")
        if self.monitoring.enabled and self._request_slots >= self.period_slots:
            raise ValueError(
                "signalling.request_delay_slots must be shorter than measurement.period_ms, for monitoring"
            )
        if not self.signalling.acknowledged and (self.signalling.loss_rate or self.signalling.loss_by_snr):
            raise ValueError("signalling.loss_rate and loss_by_snr need signalling.tci = 'standard', which repeats")
        if self.signalling.p3_period_ms and self.measurement.rx_beam == "best":
            raise ValueError("signalling.p3_period_ms needs measurement.rx_beam = 'learnt'")
        if self.inference.second_round_beams and self.measurement.skipped_occasions:
            raise ValueError("inference.second_round_beams cannot be swept at measurement.skipped_occasions")
        if self.link.csi_delay_slots > self.csi_period_slots:
            raise ValueError("link.csi_delay_slots must not be longer than link.csi_period_ms")
        if self.network.min_distance_m > 0.45 * self.network.isd_m:
            raise ValueError("network.min_distance_m must be at most 0.45 of network.isd_m, to leave room for UEs")
        if self.gnb.set_a > s.MAX_BEAMS:
            raise ValueError(f"gnb.beam_azimuths x gnb.beam_zeniths_deg must give at most {s.MAX_BEAMS} beams")
        if self.ue.waypoints_m and (self.ue.trajectory != "straight" or self.ue.course_deg is not None):
            raise ValueError("ue.waypoints_m replaces ue.trajectory and ue.course_deg, so leave those unset")
        if self.ue.positions_m and self.ue.waypoints_m:
            raise ValueError("give ue.positions_m or ue.waypoints_m, not both. A route of one point stands still")
        return self

    @model_validator(mode="after")
    def _monitoring_can_see(self) -> Self:
        monitoring, inference = self.monitoring, self.inference
        if max(monitoring.beams, default=0) >= self.gnb.set_a:
            raise ValueError(f"monitoring.beams must lie in Set A, from 0 to {self.gnb.set_a - 1}")
        if len(set(monitoring.beams)) < len(monitoring.beams):
            raise ValueError("monitoring.beams must not name a beam twice")
        if monitoring.enabled and monitoring.report != "rsrp" and inference.side != "ue":
            raise ValueError(f"monitoring.report = '{monitoring.report}' needs inference.side = 'ue'")
        if monitoring.enabled and monitoring.report == "rsrp" and inference.side == "ue":
            if monitoring.kpi == "confidence":
                raise ValueError("no report carries a UE's confidence. Let it judge: monitoring.report = 'event'")
            if monitoring.kpi == "rsrp_error" and not inference.report_rsrp:
                raise ValueError("the network needs inference.report_rsrp to judge the RSRP that a UE predicts")
        return self

    @model_validator(mode="after")
    def _files_apply(self) -> Self:
        for name, section in (("trace", self.trace), ("paths", self.paths)):
            for key, _ in (item for item in section if section.file is None and item[1] not in (None, ())):
                raise ValueError(f"{name}.{key} needs {name}.file")
        if self.trace.file and self.trace.unit is None:
            raise ValueError("a trace needs its unit: --trace-unit, or trace.unit, is linear or dbm")
        if len(self.network.bearings_deg) not in (1, self.cells // self.network.sectors_per_site):
            raise ValueError("network.bearings_deg must hold one bearing, or one for each site")
        if self.network.ues and self.ues != self.network.ues:
            raise ValueError("network.ues must be left unset where ue.positions_m or ue.waypoints_m place the UEs")
        return self

    @model_validator(mode="after")
    def _events_apply(self) -> Self:
        for number, event in enumerate(self.events):
            for name, given, count in (("cells", event.cells, self.cells), ("ues", event.ues, self.ues)):
                if max(given or [0]) >= count:
                    raise ValueError(f"events[{number}].{name} must lie from 0 to {count - 1}")
            try:
                if event.gnb:
                    self.reconfigured(self.gnb, event.gnb)
            except NrsimError as error:
                raise ValueError(f"events[{number}]: {str(error).rstrip('.')}") from None
        return self

    @model_validator(mode="after")
    def _model_applies(self) -> Self:
        network, ue, office = self.network, self.ue, self.channel.model == "InH"
        if not network.site_positions_m and office != (network.sites == 12):
            raise ValueError(f"network.sites must be {'12' if office else '1, 7 or 19'} in {self.channel.model}")
        if office and (ue.indoor_share or ue.in_car):
            raise ValueError("ue.indoor_share and ue.in_car are for UMa and UMi: no wall lies in an InH link")
        if office and not network.site_positions_m and network.isd_m > s.OFFICE_M[0] / 5:
            raise ValueError("network.isd_m must be at most 24 in InH, for the sites to fit the office")
        if not office and (network.min_distance_m < 10 or ue.height_m < 1.5):
            raise ValueError("TR 38.901 needs network.min_distance_m of 10 and ue.height_m of 1.5 or more outdoors")
        if ue.indoor_share and ue.height_m != 1.5:
            raise ValueError("ue.height_m must be 1.5 with ue.indoor_share, or top floors lie above TR 38.901's range")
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


def _plain(key: str, value: Any) -> Any:
    """A value as it is to be validated."""
    if key not in (known := _fields()):
        raise NrsimError(f"Unknown setting '{key}'. {_remedy(key, known)}")
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value) if isinstance(value, Path) else value


def _as_lists(value: Any) -> Any:
    return list(map(_as_lists, value)) if isinstance(value, list | tuple) else value


@cache
def _fields() -> dict[str, FieldInfo]:
    return dict(setting_fields())


def _remedy(key: str, known: Mapping[str, FieldInfo]) -> str:
    section, _, name = key.rpartition(".")
    if name in ("seed", "drops", "workers"):
        return f"It belongs to the run, not the scenario: use --{name}."
    if name == "base":
        return "In a file, `base` goes before the first [section]."
    # A key under the wrong heading is as common as a misspelt one.
    elsewhere = [other for other in known if other.rpartition(".")[2] == name]
    if elsewhere:
        return f"Did you mean {' or '.join(map(repr, elsewhere))}?"
    inside = [other for other in known if other.startswith((f"{section}.", f"{key}."))]
    return suggest(key, inside or known)
