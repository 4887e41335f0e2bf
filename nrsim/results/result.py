"""What a run returns."""

from __future__ import annotations  # so that `inspect.signature` works, though pandas is imported late

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from nrsim.errors import NrsimError, suggest
from nrsim.results.intervals import drop_weights
from nrsim.results.notes import notes_on
from nrsim.results.overview import as_html
from nrsim.results.parts import Part, read, read_frame
from nrsim.results.summarised import Summarised
from nrsim.results.summary import figures, summarise
from nrsim.results.tables import COLUMNS, columns_of

if TYPE_CHECKING:
    from pandas import DataFrame


class Result(Summarised):
    """The summary, the manifest that says how it came about, and the tables, which load when first used."""

    def __init__(self, manifest: dict[str, Any], drops: Sequence[Mapping[str, Part]]) -> None:
        super().__init__(manifest)
        recorded = sorted({table for parts in drops for table in parts} - COLUMNS.keys())
        tables = [table for table in COLUMNS if table in drops[0]] + recorded
        self._parts = {table: [parts[table] for parts in drops if table in parts] for table in tables}
        self._frames: dict[str, DataFrame] = {}
        if "summary" not in manifest:
            manifest["recorded_tables"] = {
                table: [drop for drop, parts in zip(manifest["drops"], drops, strict=True) if table in parts]
                for table in recorded
            }
            name = manifest["predictor"]["name"]
            ues = read(self._parts["ues"])
            cells = read(self._parts["cells"])
            built_in = {"drop", *columns_of(self.scenario)["ues"]}
            manifest["kpi_names"] = [column for column in ues.column_names if column not in built_in]
            values = summarise(self.scenario, ues, cells, self.kpi_names)
            notes = manifest["notes"] + notes_on(name, self.scenario, values, ues, cells)
            manifest["summary"] = {"predictor": name, **values, "notes": notes}

    @cached_property
    def draws(self) -> dict[str, np.ndarray]:
        """Each figure, and then its value for each resample of the drops. See `nrsim.results.intervals`."""
        weights = drop_weights(len(self.manifest["drops"]))
        return figures(self.scenario, read(self._parts["ues"]), read(self._parts["cells"]), weights, self.kpi_names)

    @cached_property
    def beams(self) -> DataFrame:
        """A row for each UE and occasion."""
        return self.table("beams")

    @cached_property
    def ues(self) -> DataFrame:
        """A row for each UE."""
        return self.table("ues")

    @cached_property
    def cells(self) -> DataFrame:
        """A row for each cell."""
        return self.table("cells")

    @cached_property
    def messages(self) -> DataFrame:
        """A row for each message and each burst of reference signals."""
        return self.table("messages")

    @cached_property
    def modes(self) -> DataFrame:
        """A row for each stretch of time that a UE spent on one scheme."""
        return self.table("modes")

    @cached_property
    def link_events(self) -> DataFrame:
        """A row for each change of cell and each failure."""
        if "link_events" not in self._parts:
            raise NrsimError("This result is in format 1, which has no table of link events. Run it again.")
        return self.table("link_events")

    @cached_property
    def link_quality(self) -> DataFrame:
        """A row for each UE and each `output.link_period_ms`."""
        if not self.scenario.output.link_period_ms:
            raise NrsimError("This run kept no link quality over time. Run it with output.link_period_ms, such as 100.")
        return self.table("link_quality")

    @property
    def table_names(self) -> list[str]:
        """nrsim's own tables, and then those that were recorded."""
        return list(self._parts)

    def table(self, name: str) -> DataFrame:
        """Any table, by its name. A recorded one exists if some drop has a row in it."""
        if name not in self._parts:
            raise NrsimError(f"No row was recorded in a table '{name}'. {suggest(str(name), self._parts)}")
        if name not in self._frames:
            self._frames[name] = read_frame(self._parts[name])
        return self._frames[name]

    def __getattr__(self, name: str) -> DataFrame:
        # Unpickling asks for attributes before there are any.
        if name in (tables := vars(self).get("_parts", ())):
            return self.table(name)
        raise AttributeError(f"This result has no attribute or table '{name}'. Its tables are: {', '.join(tables)}.")

    def column(self, table: str, name: str) -> np.ndarray:
        """One numeric column, with NaN for null, without loading the rest of its table."""
        return np.asarray(read(self._parts[table], [name])[name].to_numpy(), float)

    def by_drop(self, table: str, *columns: str) -> Iterator[DataFrame]:
        """Some columns of a table, one drop at a time."""
        return (read([part], list(columns)).to_pandas() for part in self._parts[table])

    def counts_up_to(self, table: str, name: str, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many of a column's values are at most each limit, [drop, limit], and how many there are, [drop]."""
        columns = (np.sort(rows[name].dropna()) for rows in self.by_drop(table, name))
        counts = np.array([rising.searchsorted([*limits, np.inf], "right") for rising in columns])
        return counts[:, :-1], counts[:, -1]

    def _repr_html_(self) -> str:
        return as_html([self])

    def __repr__(self) -> str:
        return f"<Result of {self.label}: {len(self.manifest['drops'])} drop(s), seed {self.manifest['seed']}>"
