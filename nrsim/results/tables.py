"""The result tables, and how a drop's rows reach memory or disk. docs/results.md describes each column."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nrsim.errors import NrsimError
from nrsim.results.folders import publish, write_whole
from nrsim.scenario.scenario import Scenario

_INT, _COUNT, _FLOAT, _TEXT = pa.int32(), pa.int64(), pa.float64(), pa.string()
COLUMNS = {
    "beams": {
        "time_s": _FLOAT, "ue": _INT, "cell": _INT, "scheme": _TEXT, "beams_measured": _INT, "ssb_measured": _INT,
        "serving_beam": _INT, "predicted_beam": _INT, "genie_beam": _INT, "genie_rank": _INT, "gap_db": _FLOAT,
        "served_gap_db": _FLOAT, "served_within_1db": _FLOAT, "genie_rsrp_dbm": _FLOAT,
    },
    "ues": {
        "ue": _INT, "cell": _INT, "x_m": _FLOAT, "y_m": _FLOAT, "height_m": _FLOAT, "indoor": pa.bool_(),
        "distance_m": _FLOAT, "los": pa.bool_(), "legacy": pa.bool_(),
        "throughput_mbps": _FLOAT, "blocks": _COUNT, "block_errors": _COUNT, "genie_rsrp_dbm": _FLOAT,
        "samples": _COUNT, "top1": _FLOAT, "top4": _FLOAT, "within_1db": _FLOAT, "gap_db": _FLOAT,
        "served_samples": _COUNT, "served_within_1db": _FLOAT, "served_gap_db": _FLOAT, "csi_rs_measured": _COUNT,
        "ssb_measured": _COUNT, "ul_bits": _COUNT, "dl_bits": _COUNT, "fallback_share": _FLOAT,
        "upkeep_measured": _COUNT, "perceived_mbps": _FLOAT, "beam_switches": _COUNT, "beam_delay_ms": _FLOAT,
        "beam_failures": _COUNT, "handovers": _COUNT, "occasions": _COUNT, "outages": _COUNT,
        "pair_samples": _COUNT, "pair_top1": _FLOAT, "no_prediction_share": _FLOAT, "unserved_share": _FLOAT,
        "judged_s": _FLOAT, "delay_samples": _COUNT, "busy_share": _FLOAT, "rsrp_reports": _COUNT,
        "clipped_reports": _COUNT,
    },
    "cells": {
        "cell": _INT, "ues": _INT, "occasions_in_use": _COUNT, "csi_rs_sent": _COUNT, "ssb_sent": _COUNT, "mor": _FLOAT,
        "mor_option1": _FLOAT,
    },
    "messages": {
        "time_s": _FLOAT, "arrival_s": _FLOAT, "ue": _INT, "cell": _INT, "kind": _TEXT, "direction": _TEXT,
        "bits": _INT, "resources": _INT, "lost": pa.bool_(),
    },
    "modes": {"ue": _INT, "cell": _INT, "scheme": _TEXT, "fallback": pa.bool_(), "start_s": _FLOAT, "end_s": _FLOAT},
}  # fmt: skip
_FULL_BEAMS = {
    "scores": pa.list_(pa.float32()), "rsrp_dbm": pa.list_(pa.float32()), "predicted_rx_beam": _INT,
    "genie_rx_beam": _INT,
}  # fmt: skip
_ROWS_PER_GROUP = 32_768
ACCURACIES = ("top1", "top4", "within_1db", "gap_db")

# A drop's part of one table.
Part: TypeAlias = pa.Table | Path


class Place(NamedTuple):
    """Where a run's tables go. Its `staging` ends with it, so a worker that outlives it adds nothing to `folder`."""

    folder: Path
    staging: Path


def at_instant(name: str, instant: int) -> str:
    """The column of the `ues` table that holds a figure for one instant of the prediction window, from 1."""
    return f"{name}_at_{instant}"


def _columns(scenario: Scenario) -> dict[str, dict[str, Any]]:
    columns = {table: dict(kinds) for table, kinds in COLUMNS.items()}
    if scenario.output.full_beams:
        columns["beams"] |= _FULL_BEAMS
    for instant in range(1, scenario.measurement.skipped_occasions + 1):
        columns["ues"] |= {at_instant(name, instant): COLUMNS["ues"][name] for name in ("samples", *ACCURACIES)}
    return columns


def part_path(folder: Path, table: str, drop: int) -> Path:
    return folder / table / f"drop-{drop:05d}.parquet"


def store_part(folder: Path, table: str, drop: int, content: bytes) -> Path:
    return write_whole(part_path(folder, table, drop), content)


def arrow_column(values: Any, kind: Any) -> Any:
    if isinstance(values, np.ndarray) and values.ndim == 2:
        offsets = np.arange(0, values.size + 1, values.shape[1], dtype=np.int32)
        return pa.ListArray.from_arrays(offsets, values.astype(np.float32).ravel())
    return pa.array(values, kind, from_pandas=True)  # NaN and masked values become null


class Tables:
    """One drop's tables. With a `place`, rows stream to its staging folder, and each file moves once complete."""

    def __init__(self, drop: int, scenario: Scenario, place: Place | None, summary_only: bool = False) -> None:
        self._drop, self._place, self._kept = drop, place, ("ues", "cells") if summary_only else COLUMNS
        columns = _columns(scenario)
        self._schemas = {name: pa.schema({"drop": _INT} | kinds) for name, kinds in columns.items()}
        self._held: dict[str, list[Any]] = {name: [] for name in columns}
        self._held_rows = dict.fromkeys(columns, 0)
        self._writers: dict[str, Any] = {}

    def keeps(self, table: str) -> bool:
        return table in self._kept

    def append(self, table: str, **columns: Any) -> None:
        """Add rows, as one sequence for each of the table's columns."""
        if not self.keeps(table):
            return
        schema, rows = self._schemas[table], len(columns["cell"])
        columns["drop"] = np.full(rows, self._drop, np.int32)
        self._held[table].append(
            pa.record_batch([arrow_column(columns[f.name], f.type) for f in schema], schema=schema)
        )
        self._held_rows[table] += rows
        if self._place is not None and self._held_rows[table] >= _ROWS_PER_GROUP:
            self._write(self._place, table)

    def close(self) -> dict[str, Part]:
        if (place := self._place) is None:
            return {table: self._take(table) for table in self._schemas}
        for table in self._schemas:
            self._write(place, table)
            self._writers[table].close()
        return {t: publish(Path(w.where), part_path(place.folder, t, self._drop)) for t, w in self._writers.items()}

    def discard(self) -> None:
        """Remove what an unfinished drop has written."""
        for writer in self._writers.values():
            with suppress(OSError):  # the disk may be full
                writer.close()
            Path(writer.where).unlink(missing_ok=True)

    def _take(self, table: str) -> Any:
        batches, self._held[table], self._held_rows[table] = self._held[table], [], 0
        return pa.Table.from_batches(batches, self._schemas[table]).combine_chunks()

    def _write(self, place: Place, table: str) -> None:
        if table not in self._writers:
            self._writers[table] = pq.ParquetWriter(place.staging / f"{uuid4()}.part", self._schemas[table])
        self._writers[table].write_table(self._take(table))


def read(parts: list[Part], columns: list[str] | None = None) -> Any:
    """The parts of one table, as one Arrow table."""
    tables = []
    for part in parts:
        try:
            table = pq.ParquetFile(part).read(columns) if isinstance(part, Path) else part
        except (OSError, pa.ArrowInvalid) as error:
            raise NrsimError(f"{part} is damaged or gone: {error}") from None
        tables.append(table.select(columns or table.column_names))
    return pa.concat_tables(tables)
