"""What a user can say about how an ONNX model is fed and read. docs/onnx.md explains each."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from nrsim.errors import NrsimError
from nrsim.limits import MAX_BEAMS

Unit = Literal["dbm", "dbw", "mw", "w"]
Numbers = float | list[float] | list[list[float]]
Count = Annotated[int, Field(ge=1, le=65_536)]
UNIT_DBM = {"dbm": 0, "dbw": 30, "mw": 0, "w": 30}
LINEAR = ("mw", "w")


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    float32: bool = False
    input: str | None = None
    beams_input: str | None = None
    input_axes: list[Literal["batch", "history", "beam", 1]] | None = None
    batch: Count | None = None
    strongest: Count | None = None
    first_beam: Literal[0, 1] = 0

    unreported_dbm: float | None = None
    relative: Literal[False, True, "occasion", "history", "newest"] = False
    unit: Unit = "dbm"
    mean: Numbers = 0.0
    std: Numbers = 1.0
    unreported: float | None = None

    scores: str | None = None
    logits: str | None = None
    probability: str | None = None
    rsrp: str | None = None
    label: str | None = None
    classes: Annotated[list[Annotated[int, Field(ge=0, le=MAX_BEAMS)]], Field(min_length=1)] | None = None
    output_axes: list[Literal["batch", "horizon", "history", "beam", 1]] | None = None

    rsrp_std: Numbers = 1.0
    rsrp_mean: Numbers = 0.0
    rsrp_unit: Unit = "dbm"
    rsrp_relative: bool = False

    def numbers(self, key: str, shape: tuple[int, int], steps_first: bool) -> np.ndarray:
        """[occasion, beam], from one number, one for each beam, or one for each value in the model's own order."""
        try:
            values = np.array(getattr(self, key))
            if values.size == shape[0] * shape[1] and (values.ndim == 1 or not steps_first):
                values = values.reshape(shape) if steps_first else values.reshape(shape[::-1]).T
            values = np.broadcast_to(values, shape).copy()
        except ValueError:
            counts = " or ".join(map(str, sorted({1, shape[1], shape[0] * shape[1]})))
            raise NrsimError(f"{key} must hold {counts} numbers.") from None
        if key.endswith("std") and (values <= 0).any():
            raise NrsimError(f"{key} must be above 0.")
        return values


def checked_options(arguments: Mapping[str, Any]) -> Options:
    given = {key: value.tolist() if hasattr(value, "tolist") else value for key, value in arguments.items()}
    given |= {key: given[key].lower() for key in ("unit", "rsrp_unit") if isinstance(given.get(key), str)}
    try:
        return Options(**given)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        raise NrsimError(f"{key}={given[key]!r:.80}: {re.sub('^(Input|List)', 'it', first['msg'])}.") from None
