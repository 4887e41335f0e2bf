"""A user's own figures: KPIs turn one drop's tables into values for each UE. See docs/own-figures.md."""

from __future__ import annotations  # so that `inspect.signature` works, though pandas is imported late

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from nrsim.errors import NrsimError, blaming, suggest
from nrsim.results.parts import Part, read, read_frame
from nrsim.results.summary import scored_s, summarise
from nrsim.results.tables import COLUMNS
from nrsim.scenario.scenario import Scenario

if TYPE_CHECKING:
    from pandas import DataFrame

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
_NUMERIC = ("empty", "boolean", "integer", "floating", "mixed-integer-float")  # as pandas names them
_OTHER_SUMMARY_KEYS = ("predictor", "notes", "settings", "intervals", "baseline", "ratios")


class DropTables:
    """One finished drop, as a KPI sees it. Each table is also an attribute, as in `drop.beams`.

    Attributes:
        number: that of the drop.
        scenario: the run's.
        seconds: the time after the warm-up, which the tables cover.
    """

    def __init__(self, number: int, scenario: Scenario, parts: Mapping[str, Part]) -> None:
        self.number = number
        self.scenario = scenario
        self.seconds = scored_s(scenario)
        self._parts = parts
        self._frames: dict[str, DataFrame] = {}

    @property
    def table_names(self) -> list[str]:
        return list(self._parts)

    def table(self, name: str, *columns: str) -> DataFrame:
        """A table, or these columns of it. A table or column in which this drop recorded nothing is empty or NaN."""
        import pandas as pd

        if name not in self._parts:
            return pd.DataFrame(columns=list(columns or ("drop", "time_s", "ue", "cell")), dtype=float)
        if name not in self._frames:
            self._frames[name] = read_frame([self._parts[name]])
        if name in COLUMNS:
            for column in set(columns).difference(known := list(self._frames[name])):
                raise NrsimError(f"the table '{name}' has no column '{column}'. {suggest(column, known)}")
        return self._frames[name].reindex(columns=list(columns)) if columns else self._frames[name]

    def __getattr__(self, name: str) -> DataFrame:
        if name in (tables := vars(self).get("_parts", ())):
            return self.table(name)
        raise AttributeError(
            f"this drop has no table '{name}', only {', '.join(tables)}. "
            f"For one that may have no row, write drop.table('{name}', 'ue', ...)"
        )


class Kpi(Protocol):
    def per_ue(self, drop: DropTables) -> Any:
        """Values by name. Each is a sequence [ue], or a Series or dict by UE. NaN, or a UE left out, is no value."""


def kpi_columns(
    kpis: Sequence[tuple[str, Kpi]], scenario: Scenario, drop: int, parts: Mapping[str, Part]
) -> dict[str, np.ndarray]:
    """The columns [ue] that these KPIs, each with its name, add to a drop's `ues`."""
    ues = read([parts["ues"]])
    taken = {*ues.column_names, *summarise(scenario, ues, read([parts["cells"]])), *_OTHER_SUMMARY_KEYS}
    columns: dict[str, np.ndarray] = {}
    for kpi_name, kpi in kpis:
        with blaming(kpi_name):
            # Each has its own frames, so that it may change them.
            answer = kpi.per_ue(DropTables(drop, scenario, parts))
            if not (isinstance(answer, Mapping) or hasattr(answer, "columns")):
                raise NrsimError(
                    f"per_ue must return values by name, as in {{'energy_mj': values}}, not {type(answer).__name__}."
                )
            for name, values in answer.items():
                if not isinstance(name, str) or not _NAME.fullmatch(name):
                    raise NrsimError(
                        f"{name!r:.80} cannot name a figure. Use up to 64 letters, digits and _, a letter first."
                    )
                if name in taken or name in columns:
                    owner = "nrsim" if name in taken else "another KPI"
                    raise NrsimError(f"{owner} already has a figure or column '{name}'. Choose another name.")
                columns[name] = _by_ue(name, values, scenario.ues)
    return columns


def _by_ue(name: str, values: Any, ues: int) -> np.ndarray:
    import pandas as pd

    if isinstance(values, Mapping):
        values = pd.Series(dict(values))
    elif not isinstance(values, pd.Series):
        if np.shape(values) != (ues,):
            raise NrsimError(f"'{name}' needs one value for each of the {ues} UEs, not the shape {np.shape(values)}.")
        values = pd.Series(values)
    is_by_ue = values.index.nlevels == 1 and values.index.name not in ("cell", "drop", "time_s")
    if not (is_by_ue and values.index.is_unique and values.index.isin(range(ues)).all()):
        raise NrsimError(f"'{name}' must be indexed by UE, from 0 to {ues - 1} and each once, as groupby('ue') gives.")
    if pd.api.types.infer_dtype(values.dropna().tolist()) not in _NUMERIC:
        raise NrsimError(f"'{name}' must hold numbers or bools.")
    column = np.full(ues, np.nan)
    column[values.index.to_numpy(int)] = values.to_numpy(float, na_value=np.nan)
    if np.isinf(column).any():
        raise NrsimError(f"'{name}' is infinite for UE {np.isinf(column).argmax()}. Give NaN where there is no value.")
    return column
