"""A scenario: all the settings, checked against each other, and how they are loaded and changed."""

import os
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator
from pydantic.fields import FieldInfo

from nrsim.errors import NrsimError, suggest
from nrsim.scenario import from_files
from nrsim.scenario import settings as s
from nrsim.scenario.all_settings import AllSettings
from nrsim.scenario.changes import Origins, by_key, changed, overruled, validated
from nrsim.scenario.rules import RULES
from nrsim.scenario.toml_file import flatten, read_changes
from nrsim.scenario.user_file import UserFile

# What was simulated for a stored scenario that lacks these settings.
_WHEN_NOT_STORED = {
    "switching.memory_ms": 0,
    "switching.margin_db": 0,
    "handover.ideal": False,
    "handover.backhaul_ms": 0,
    "handover.preparation_ms": 0,
    "channel.los_transition_m": 0,
    "measurement.detection_db": -100,
    "measurement.interference": False,
    "inference.least_at_ue_ms": 0,
    "signalling.sweeps_take_time": False,
    "recovery.window_ms": 0,
}


class Scenario(AllSettings):
    """Everything that defines an experiment, except its seed. `Scenario()` is the `default` preset."""

    _origins: Origins = Origins()

    @classmethod
    def load(cls, source: str | os.PathLike[str] | Scenario = "default") -> Scenario:
        """A preset by name, or a TOML file. A file changes `default`, or the preset that its `base` key names."""
        if isinstance(source, Scenario):
            return source
        if not isinstance(source, str | os.PathLike):
            raise NrsimError(f"A scenario is a Scenario, a preset's name or a file, not a {type(source).__name__}.")
        name = os.fspath(source)
        known = presets()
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
        """The scenario of a manifest. No file that it names is read until it is needed."""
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
        """The copy that a plugin gets. It hides the events, the channel's file, and where the UEs are and will be."""
        sealed: dict[str, s.Section] = {
            name: section.model_copy(update={k: v.sealed() for k, v in section if isinstance(v, UserFile)})
            for name, section in (("trace", self.trace), ("paths", self.paths))
        }
        if self.ue.positions_m or self.ue.waypoints_m:
            sealed["ue"] = self.ue.model_copy(update={"positions_m": (), "waypoints_m": ()})
            sealed["network"] = self.network.model_copy(update={"ues": self.ues})
        return self.model_copy(update={"events": (), **sealed})

    def reconfigured(self, gnb: s.GnbSettings, changes: Mapping[str, Any]) -> s.GnbSettings:
        """A gNB's settings after changes during a drop."""
        if not self.has_array:
            raise NrsimError("the beams of a trace cannot be changed.")
        after = self.model_copy(update={"gnb": gnb, "events": ()}).override({"gnb": changes}).gnb
        if altered := [name for name, _ in after.fixed_for_a_drop.items() - gnb.fixed_for_a_drop.items()]:
            raise NrsimError(f"reconfigure cannot change a gNB's {min(altered)} during a drop.")
        return after

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scenario) and self.__dict__ == other.__dict__

    def __hash__(self) -> int:
        return hash(tuple(self.__dict__.values()))

    @property
    def given_keys(self) -> frozenset[str]:
        """The settings that the user gave a value, as opposed to a preset, a manifest or another setting."""
        values = self.values()
        return frozenset(key for key in self._origins.by_user if values[key] not in (None, []))

    @property
    def overruled(self) -> dict[str, str]:
        """The settings for which a file has since dictated another value than the user's, each with that file's key."""
        return overruled(self.values(), self._origins)

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        for rule in RULES:
            rule(self)
        self._check_reconfigurations()
        return self

    def _check_reconfigurations(self) -> None:
        """Try each event's change of array now, so that it cannot fail in the middle of a drop."""
        for number, event in enumerate(self.events):
            # A stored scenario was checked when it ran, and must open without its files.
            files = (self.gnb.codebook, self.channel_file, *(event.gnb or {}).values())
            try:
                if event.gnb and all(each.is_read for each in files if isinstance(each, UserFile)):
                    self.reconfigured(self.gnb, event.gnb)
            except NrsimError as error:
                raise ValueError(f"events[{number}]: {str(error).rstrip('.')}") from None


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
