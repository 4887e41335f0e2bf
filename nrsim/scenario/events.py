"""Timed changes to the world, which a scenario file can hold in place of a script."""

from typing import Annotated, Any, Self

from pydantic import Field, field_serializer, field_validator, model_validator

from nrsim.scenario.settings import Section, setting
from nrsim.scenario.user_file import UserFile

Index = Annotated[int, Field(ge=0, strict=True)]


class Blocker(Section):
    seconds: float = setting(..., "How long it stays.", gt=0, le=1e5)
    azimuth_deg: float | None = setting(None, "Its direction from the UE. Unset, that of the strongest arrival.")
    width_deg: float = setting(60.0, "The azimuths that it covers.", gt=0, le=360)
    loss_db: float = setting(30.0, "What it takes from a path.", ge=0, le=100)


class Event(Section):
    at_s: float = setting(..., "When, from the start of the warm-up.", ge=0, le=1e5)
    gnb: dict[str, Any] | None = setting(None, "Other `gnb.*` settings, for the `cells`.")
    speed_kmph: float | None = setting(None, "Another speed, for the `ues`.", ge=0, le=500)
    blocker: Blocker | None = setting(None, "A blocker for each of the `ues`.")
    predictor: str | None = setting(None, "Another predictor: a built-in name or an `.onnx` file.")
    cells: tuple[Index, ...] | None = setting(None, "All, if unset.")
    ues: tuple[Index, ...] | None = setting(None, "All, if unset.")

    @field_validator("gnb")
    @classmethod
    def _files_are_read_once(cls, changes: dict[str, Any] | None) -> dict[str, Any] | None:
        return changes and {
            key: UserFile.of(key.lower(), value) if value and key.lower() in ("codebook", "pattern") else value
            for key, value in changes.items()
        }

    @field_serializer("gnb", when_used="json-unless-none")
    def _files_by_name(self, changes: dict[str, Any]) -> dict[str, Any]:
        return {key: repr(value) if isinstance(value, UserFile) else value for key, value in changes.items()}

    def __hash__(self) -> int:
        return hash((self.at_s, self.speed_kmph, self.blocker, self.predictor, self.cells, self.ues))

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        for_ues = self.speed_kmph is not None or self.blocker is not None
        if not (for_ues or self.gnb or self.predictor):
            raise ValueError("an event needs one of gnb, speed_kmph, blocker and predictor")
        if (self.cells is not None and not self.gnb) or (self.ues is not None and not for_ues):
            raise ValueError("an event's cells go with gnb, and its ues with speed_kmph or blocker")
        return self
