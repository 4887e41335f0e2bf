"""The settings of a channel that comes from a file: measured sweeps, or ray-traced paths."""

from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from nrsim.errors import NrsimError, suggest
from nrsim.limits import MAX_SITES, MAX_UES
from nrsim.scenario.settings import Section, setting
from nrsim.scenario.user_file import LabelFile, PathFile, TraceFile, UserFile

MAX_INTERVAL_MS = 10_000


class TraceSettings(Section):
    file: TraceFile | None = setting(None, "Measured sweeps, in place of the channel model: a row for each.")
    unit: Literal["linear", "dbm"] | None = setting(None, "Of their values: linear power, taken as mW, or dBm.")
    offset_db: float | None = setting(
        None, "Added to every value. Linear ones need it wherever the level matters.", ge=-200, le=200
    )
    passes: LabelFile | None = setting(None, "A file that names each sweep's pass or UE, if the trace does not.")
    only: tuple[Annotated[str, BeforeValidator(str)], ...] = setting(
        (), "The passes or UEs to run. If empty, all.", max_length=MAX_UES
    )
    interval_ms: float | None = setting(
        None,
        "Time between sweeps. It follows the trace's times; without them, one measurement period.",
        gt=0,
        le=MAX_INTERVAL_MS,
    )


class PathSettings(Section):
    file: PathFile | None = setting(None, "Ray-traced paths, in place of the channel model.")
    step_ms: float | None = setting(None, "Time between its steps, if the file does not say.", gt=0, le=1e7)
    gnbs: tuple[Annotated[int, Field(ge=0, strict=True)], ...] = setting(
        (), "In NIST Q-D's output, the nodes that are gNBs. If empty, the lowest.", max_length=MAX_SITES
    )


class Timeline(NamedTuple):
    """A trace's sweeps, by UE and then in order. Each pass is a UE, and starts at step 0."""

    rows: np.ndarray  # [sweep], in the file
    ue: np.ndarray  # [sweep]
    step: np.ndarray  # [sweep]: one more than the sweep before, or as many more as its time calls for
    steps: np.ndarray  # [ue]
    interval_s: float | None
    names: list[str]  # [ue]: of its pass


@lru_cache(maxsize=2)
def timeline(file: UserFile, passes: UserFile | None, only: tuple[str, ...]) -> Timeline:
    trace = file.content
    labels = trace.labels if passes is None else passes.content
    if passes is not None and trace.labels is not None:
        raise NrsimError(f"trace.passes: {file.path} names its passes or UEs itself.")
    if passes is not None and len(labels) != len(trace.values):
        raise NrsimError(f"trace.passes: {passes.path} has {len(labels):,} rows, and the trace {len(trace.values):,}.")
    if labels is None and only:
        raise NrsimError("trace.only needs a column `pass` or `ue` in the trace, or trace.passes.")
    labels = np.zeros(len(trace.values), str) if labels is None else np.asarray(labels, str)
    for unknown in sorted(set(only).difference(labels.tolist())):
        raise NrsimError(
            f"trace.only: there is no pass '{unknown}'. {suggest(unknown, np.unique(labels)[:40].tolist())}"
        )
    rows = np.flatnonzero(np.isin(labels, only)) if only else np.arange(len(labels))
    _, first, group = np.unique(labels[rows], return_index=True, return_inverse=True)
    if len(first) > MAX_UES:
        raise NrsimError(f"{file.path}: a trace may hold at most {MAX_UES:,} passes or UEs, not {len(first):,}.")
    ue = first.argsort().argsort()[group]
    order = np.lexsort((rows if trace.time_s is None else trace.time_s[rows], ue))
    rows = rows[order]
    ue = ue[order]
    interval_s = None
    follows = np.diff(ue) == 0
    jumps = np.ones(len(rows) - 1, int)
    if trace.time_s is not None and follows.any():
        apart_s = np.diff(trace.time_s[rows])
        if not (interval_s := float(np.median(apart_s[follows]))):
            raise NrsimError(f"{file.path}: most sweeps have the time of the one before.")
        jumps = np.maximum(np.rint(apart_s * follows / interval_s), 1).astype(int)
    step = np.append(0, jumps.cumsum())
    starts = np.searchsorted(ue, np.arange(len(first) + 1))
    step -= step[starts[ue]]
    return Timeline(rows, ue, step, step[starts[1:] - 1] + 1, interval_s, labels[rows[starts[:-1]]].tolist())


def pass_names(trace: TraceSettings) -> list[str]:
    """Of the passes or UEs that are run, in order."""
    return timeline(trace.file, trace.passes, trace.only).names
