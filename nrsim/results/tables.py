"""The result tables, and how a drop's rows reach memory or disk. docs/results.md describes each column."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nrsim.errors import NrsimError
from nrsim.results.folders import publish, write_whole
from nrsim.results.parts import Part, PartWriter
from nrsim.results.recorded import RecordedTable, checked_table_name
from nrsim.scenario.scenario import Scenario

_INT = pa.int32()
_COUNT = pa.int64()
_FLOAT = pa.float64()
_TEXT = pa.string()
COLUMNS = {
    "beams": {
        "time_s": _FLOAT, "ue": _INT, "cell": _INT, "scheme": _TEXT, "beams_measured": _INT, "ssb_measured": _INT,
        "serving_beam": _INT, "predicted_beam": _INT, "genie_beam": _INT, "genie_rank": _INT, "gap_db": _FLOAT,
        "served_gap_db": _FLOAT, "served_within_1db": _FLOAT, "genie_rsrp_dbm": _FLOAT, "serving_rx_beam": _INT,
        "x_m": _FLOAT, "y_m": _FLOAT, "predicted_rank": _INT, "rsrp_error_db": _FLOAT,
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
        "clipped_reports": _COUNT, "offered_mbps": _FLOAT, "packets": _COUNT, "undelivered_share": _FLOAT,
        "latency_ms": _FLOAT, "tail_latency_ms": _FLOAT, "travelled_m": _FLOAT, "handover_attempts": _COUNT,
        "handover_failures": _COUNT, "radio_link_failures": _COUNT, "ping_pongs": _COUNT, "interruptions": _COUNT,
        "interruption_ms": _FLOAT, "out_of_coverage_share": _FLOAT, "sinr_db": _FLOAT, "mcs": _FLOAT, "rank": _FLOAT,
        "bler": _FLOAT, "resource_utilisation": _FLOAT, "top2": _FLOAT, "top1_of_2": _FLOAT, "top1_of_4": _FLOAT,
        "rsrp_error_db": _FLOAT, "rsrp_predicted_share": _FLOAT,
    },
    "cells": {
        "cell": _INT, "ues": _INT, "occasions_in_use": _COUNT, "csi_rs_sent": _COUNT, "ssb_sent": _COUNT, "mor": _FLOAT,
        "mor_option1": _FLOAT, "most_csi_rs": _INT, "most_reports": _INT, "most_set_b_at_ue": _INT,
    },
    "messages": {
        "time_s": _FLOAT, "arrival_s": _FLOAT, "ue": _INT, "cell": _INT, "kind": _TEXT, "direction": _TEXT,
        "bits": _INT, "resources": _INT, "lost": pa.bool_(),
    },
    "modes": {"ue": _INT, "cell": _INT, "scheme": _TEXT, "fallback": pa.bool_(), "start_s": _FLOAT, "end_s": _FLOAT},
    "link_events": {
        "time_s": _FLOAT, "ue": _INT, "event": _TEXT, "cause": _TEXT, "cell": _INT, "target_cell": _INT,
        "stay_s": _FLOAT, "interruption_ms": _FLOAT, "handover_failure": pa.bool_(), "ping_pong": pa.bool_(),
        "x_m": _FLOAT, "y_m": _FLOAT,
    },
    "link_quality": {
        "time_s": _FLOAT, "ue": _INT, "cell": _INT, "throughput_mbps": _FLOAT, "blocks": _COUNT, "block_errors": _COUNT,
        "sinr_db": _FLOAT, "mcs": _FLOAT, "rank": _FLOAT, "bler": _FLOAT, "resource_utilisation": _FLOAT,
        "packets": _COUNT, "latency_ms": _FLOAT,
    },
}  # fmt: skip
_FULL_BEAMS = {
    "scores": pa.list_(pa.float32()), "rsrp_dbm": pa.list_(pa.float32()), "predicted_rx_beam": _INT,
    "genie_rx_beam": _INT,
}  # fmt: skip
# The KPIs of TR 38.843 6.3.1 that judge predictions. Each is also kept for each instant of a prediction window.
ACCURACIES = (
    "top1",
    "top2",
    "top4",
    "top1_of_2",
    "top1_of_4",
    "within_1db",
    "gap_db",
    "rsrp_error_db",
    "rsrp_predicted_share",
)
SUMMARY_TABLES = ("ues", "cells", "link_quality")  # the last has rows only on request
# These are worked out only where `ues` is kept.
_SERVED = ("serving_beam", "serving_rx_beam", "served_gap_db", "served_within_1db")
_RECORDED_KEY = b"nrsim.recorded"  # in the metadata of a drop's `ues` file
Listener = Callable[[dict[str, Any]], None]


class Place(NamedTuple):
    """Where a run's tables go. Its `staging` ends with it, so a worker that outlives it adds nothing to `folder`."""

    folder: Path
    staging: Path


def at_instant(name: str, instant: int) -> str:
    """The column of the `ues` table with a figure for one instant of the prediction window, from 1, or 0 for all."""
    return f"{name}_at_{instant}" if instant else name


def columns_of(scenario: Scenario) -> dict[str, dict[str, Any]]:
    """The types of nrsim's own columns, by table."""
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
    """One drop's tables. With a `place`, rows stream to its staging folder, and each file moves once complete.

    With `only`, all other tables are left empty, recorded ones too.
    """

    def __init__(self, drop: int, scenario: Scenario, place: Place | None, only: Collection[str] | None = None) -> None:
        self._drop = drop
        self._place = place
        self._staging = None if place is None else place.staging
        self._only = only
        # `ues` stays in memory, since it may gain columns at the end.
        self._writers = {
            table: PartWriter(pa.schema({"drop": _INT} | kinds), None if table == "ues" else self._staging)
            for table, kinds in columns_of(scenario).items()
        }
        self._recorded: dict[str, RecordedTable] = {}
        self._more_of_ues: Callable[[Mapping[str, Part]], Mapping[str, np.ndarray]] | None = None
        self._listeners: dict[str, list[Listener]] = defaultdict(list)
        self._is_closed = False

    def extend_ues(self, columns_from: Callable[[Mapping[str, Part]], Mapping[str, np.ndarray]]) -> None:
        """Give `ues` more columns at the end, made from all the tables. Call it before the first row."""
        self._more_of_ues = columns_from

    def follow(self, table: str, listener: Listener) -> None:
        """Call `listener` with each occasion's columns of `beams`, or with each row of a recorded table."""
        if table in COLUMNS and table != "beams":
            remedy = "Use sim.subscribe." if table == "messages" else "Read it from the result."
            raise NrsimError(f"The table '{table}' is not written as the drop goes, so it cannot be followed. {remedy}")
        self._listeners[table if table == "beams" else checked_table_name(table)].append(listener)

    def keeps(self, table: str) -> bool:
        """Whether its rows are needed, if only until the end of the drop."""
        return self._only is None or table in self._only or self._more_of_ues is not None

    def append(self, table: str, **columns: Any) -> None:
        """Add rows to one of nrsim's own tables, as one sequence for each of its columns."""
        for listener in self._listeners.get(table, ()):
            names = [name for name in COLUMNS[table] | _FULL_BEAMS if name not in _SERVED or self.keeps("ues")]
            listener({name: np.array(columns[name], subok=True) for name in names})
        if self.keeps(table):
            writer = self._writers[table]
            columns["drop"] = np.full(len(columns["cell"]), self._drop, np.int32)
            writer.add(pa.table([arrow_column(columns[f.name], f.type) for f in writer.schema], schema=writer.schema))

    def record(self, table: str, /, **columns: Any) -> None:
        """Add one row of scalars to a table of the user's own naming."""
        if self._is_closed:
            raise NrsimError("This drop is over and its tables are closed, so nothing more can be recorded.")
        recorded = self._recorded.get(table) if isinstance(table, str) else None
        if recorded is None:
            recorded = RecordedTable(self._drop, self._staging, self.keeps(checked_table_name(table)))
        row = recorded.add(columns)
        self._recorded[table] = recorded
        for listener in self._listeners.get(table, ()):
            listener(dict(row))

    def close(self) -> dict[str, Part]:
        self._is_closed = True
        parts: dict[str, Any] = {table: writer.finish() for table, writer in self._writers.items()}
        parts |= {table: recorded.finish() for table, recorded in self._recorded.items()}
        if self._more_of_ues is not None:
            for name, values in self._more_of_ues(parts).items():
                parts["ues"] = parts["ues"].append_column(name, arrow_column(values, _FLOAT))
            self._empty_unwanted(parts)
        if self._place is None:
            return parts
        ues = parts["ues"]
        if self._recorded:
            ues = ues.replace_schema_metadata({_RECORDED_KEY: json.dumps(list(self._recorded))})
        parts["ues"] = self._rewritten("ues", ues)
        return {table: publish(path, part_path(self._place.folder, table, self._drop)) for table, path in parts.items()}

    def discard(self) -> None:
        """Remove what an unfinished drop has written."""
        for writer in self._writers.values():
            writer.discard()
        for recorded in self._recorded.values():
            recorded.discard()

    def _empty_unwanted(self, parts: dict[str, Part]) -> None:
        sources: dict[str, PartWriter | RecordedTable] = {**self._writers, **self._recorded}
        for table, source in sources.items():
            if self._only is not None and table not in self._only:
                source.discard()
                parts[table] = self._rewritten(table, source.schema.empty_table())

    def _rewritten(self, table: str, rows: Any) -> Part:
        self._writers[table] = writer = PartWriter(rows.schema, self._staging)
        writer.add(rows)
        return writer.finish()


def recorded_in(folder: Path, drop: int) -> list[str]:
    """The recorded tables in which a stored drop has rows. Its `ues` file lists them, so that a lost one is noticed."""
    path = part_path(folder, "ues", drop)
    try:
        names = json.loads((pq.read_schema(path).metadata or {}).get(_RECORDED_KEY, "[]"))
        return [checked_table_name(name) for name in names]
    except (OSError, ValueError) as error:
        raise NrsimError(f"{path} is damaged or gone: {error}") from None
