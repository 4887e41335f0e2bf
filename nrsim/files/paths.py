"""Ray-traced paths in nrsim's own format: a table with a row per path."""

import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from nrsim.errors import NrsimError
from nrsim.files.nist_qd import read_nist_qd
from nrsim.files.path_file import CO_POLAR, PathFile, check_size
from nrsim.files.table import (
    DECIBELS,
    DEGREES,
    LIKE_PASS,
    LIKE_UE,
    METRES,
    PARQUET_SUFFIXES,
    SECONDS,
    Table,
    read_table,
    reading,
)

_LIKE_SITE = "cell|sector|trp|ap|transmitter|basestation"
_LIKE_UE = f"{LIKE_UE}|link|(rx|receiver)?(point|position|location)"
_LIKE_STEP = f"{LIKE_PASS}|step|snapshot|frame|sample|scene|slot|time(stamp|step)?([mun]?s)?"
_ANGLES = ("aod", "zod", "aoa", "zoa")
_TERMS = ("theta_theta", "theta_phi", "phi_theta", "phi_phi")


def read_paths(path: Path, gnbs: Sequence[int] | None = None, carrier_ghz: float | None = None) -> PathFile:
    """From nrsim's table or, for a .json file, from NIST Q-D's output.

    Only the latter uses `gnbs`, the nodes that are sites (by default the lowest), and `carrier_ghz`, which it needs
    if no direct path gives the carrier away.
    """
    with reading(path):
        if path.suffix.lower() == ".json":
            return read_nist_qd(path, gnbs, carrier_ghz)
        if gnbs is not None:
            raise NrsimError("a table names its own sites. Choose gNB nodes only for NIST Q-D output.")
        return _from_table(read_table(path))


def _from_table(table: Table) -> PathFile:
    delay_s = table.required(["delay"], SECONDS, missing=True)
    step, step_s = _steps(table)
    site = _nodes(table, ("site", "gnb", "tx", "bs"), _LIKE_SITE)
    ue = _nodes(table, ("ue", "rx", "user"), _LIKE_UE)
    steps, sites, ues = (int(index.max()) + 1 for index in (step, site, ue))
    check_size(steps, sites, ues)
    angles = [table.required([name], DEGREES, missing=True) for name in _ANGLES]
    amplitude = _amplitude(table)
    doppler_hz = table.quantity(["doppler"], {"hz": 1, "khz": 1e3}, missing=True)
    if doppler_hz is None:
        table.refuse_stand_in(".*doppler.*|fd(k?hz)?", "doppler_hz")
        doppler_hz = np.zeros(len(table))

    given = np.array([*map(np.isfinite, (delay_s, *angles)), np.isfinite(amplitude).all(axis=(1, 2))])
    used = given.any(axis=0)
    problems = {
        "lacks part of its path. Fill it in, or leave delay, angles and amplitude all empty for a link with no path": (
            used & ~(given.all(axis=0) & np.isfinite(doppler_hz))
        ),
        "has a negative delay": delay_s < 0,
        "has a zenith angle outside 0 (up) to 180 degrees": np.maximum(abs(angles[1] - 90), abs(angles[3] - 90))
        > 90.01,
        "has a gain above 0 dB. Give the path's gain, which is minus its loss": (abs(amplitude) > 1).any(axis=(1, 2)),
    }
    for problem, wrong in problems.items():
        if wrong.any():
            raise NrsimError(f"{table.place(wrong.argmax())} {problem}.")
    if not used.any():
        raise NrsimError("no row holds a path.")
    rows = slice(None) if used.all() else used
    step_of, site_of, ue_of, delay_s, aod, zod, aoa, zoa = (array[rows] for array in (step, site, ue, delay_s, *angles))
    site_xyz_m = _positions(table, "site", np.zeros_like(step), site)
    return PathFile(
        step_of,
        site_of,
        ue_of,
        delay_s,
        aod,
        zod,
        aoa,
        zoa,
        amplitude[rows],
        doppler_hz[rows],
        steps,
        sites,
        ues,
        step_s,
        _carrier_ghz(table),
        _positions(table, "ue", step, ue),
        None if site_xyz_m is None else site_xyz_m[0],
    )


def _nodes(table: Table, names: Sequence[str], alike: str) -> np.ndarray:
    column = table.find(*(name + end for name in names for end in ("", "_id", "_index")))
    if column is None:
        table.refuse_stand_in("|".join([*names, alike]), names[0])
    return np.zeros(len(table), int) if column is None else table.categories(column)[1]


def _steps(table: Table) -> tuple[np.ndarray, float | None]:
    """[row] from 0, and the time from one to the next."""
    column = table.find("step")
    timed = table.find_unit(["time", "t"], SECONDS)
    if column is None and timed is None:
        table.refuse_stand_in(_LIKE_STEP, "step or time_s")
    time_s = np.zeros(len(table)) if timed is None else table.numbers(timed[0]) * timed[1]
    if column is None:
        step = np.unique(time_s, return_inverse=True)[1]
    else:
        step = table.whole_numbers(column)
        step -= step.min()
        if (stride := np.gcd.reduce(step)) > 1:
            raise NrsimError(f"the steps go up by {stride}. Number them 0, 1, 2, ...")
    if timed is None or not step.any():
        return step, None
    step_s = float(np.ptp(time_s) / step.max())
    uneven = np.abs(time_s - time_s.min() - step * step_s) >= 0.01 * step_s
    table.refuse(uneven, timed[0], "breaks the even spacing of times. Give a step without paths a row with no path")
    return step, float(f"{step_s:.12g}")


def _amplitude(table: Table) -> np.ndarray:
    names = [f"{term}_{part}" for term in _TERMS for part in ("re", "im")]
    columns = [column for name in names if (column := table.find(name)) is not None]
    with np.errstate(over="ignore", invalid="ignore"):
        if len(columns) == len(names):
            parts = np.array([table.numbers(column, missing=True) for column in columns], np.float32)
            return np.ascontiguousarray(parts.T).view(np.complex64).reshape(-1, 2, 2)
        gain_db = table.quantity(["gain", "path_gain"], DECIBELS, missing=True)
        if columns or gain_db is None:
            raise table.lacks(f"gain_db and phase_deg, or all of {', '.join(names)}")
        ray = 10 ** (gain_db / 20) * np.exp(1j * np.radians(table.required(["phase"], DEGREES, missing=True)))
        return ray.astype(np.complex64)[:, None, None] * CO_POLAR


def _carrier_ghz(table: Table) -> float | None:
    found = table.find_unit(
        ["carrier", "frequency", "carrier_frequency", "freq", "fc"], {"ghz": 1, "hz": 1e-9, "mhz": 1e-3}
    )
    if found is None:
        return None
    values = table.numbers(found[0])
    table.refuse((values <= 0) | (values != values[0]), found[0], "must be the file's one carrier, above 0")
    return float(f"{values[0] * found[1]:.12g}")


def _positions(table: Table, kind: str, step: np.ndarray, node: np.ndarray) -> np.ndarray | None:
    """[step, node, 3]. Where a node has no row, it is on the line between its neighbouring steps."""
    if all(table.find_unit([f"{kind}_{axis}"], METRES) is None for axis in "xyz"):
        return None
    xyz_m = np.full((step.max() + 1, node.max() + 1, 3), np.nan)
    for axis, plane in zip("xyz", np.moveaxis(xyz_m, -1, 0), strict=True):
        values = table.required([f"{kind}_{axis}"], METRES)
        plane[step, node] = values
        for row in np.flatnonzero(np.abs(plane[step, node] - values) > 1e-3):
            rule = "A site cannot move" if kind == "site" else "A UE has one position in a step"
            raise NrsimError(f"{table.place(row)} and another row differ in {kind}_{axis}_m. {rule}.")
        for track in (plane[:, index] for index in np.flatnonzero(np.isnan(plane).any(axis=0))):
            known = np.flatnonzero(~np.isnan(track))
            track[:] = np.interp(np.arange(len(track)), known, track[known])
    return xyz_m


def write_paths(path: Path, paths: PathFile) -> None:
    """As Parquet or CSV, by the suffix. A link with no path at a step gets a row without one."""
    import pyarrow as pa
    from pyarrow.csv import WriteOptions, write_csv
    from pyarrow.parquet import write_table

    if path.suffix.lower() not in (".csv", *PARQUET_SUFFIXES):
        raise NrsimError(f"{path}: the name must end in .parquet or .csv.")
    empty = np.ones((paths.steps, paths.sites, paths.ues), bool)
    empty[paths.step, paths.site, paths.ue] = False
    step, site, ue = (np.concatenate(pair) for pair in zip(paths[:3], np.nonzero(empty), strict=True))
    columns = {"step": step, "site": site, "ue": ue}
    if paths.step_s is not None:
        columns["time_s"] = step * paths.step_s
    values = {name: getattr(paths, name) for name in ("delay_s", *(f"{angle}_deg" for angle in _ANGLES), "doppler_hz")}
    for term, amplitude in zip(_TERMS, paths.amplitude.reshape(-1, 4).T, strict=True):
        values |= {f"{term}_re": amplitude.real, f"{term}_im": amplitude.imag}
    columns |= {name: np.concatenate([array, np.full(empty.sum(), np.nan, "f4")]) for name, array in values.items()}
    if paths.carrier_ghz is not None:
        columns["carrier_ghz"] = np.full(len(step), paths.carrier_ghz)
    for kind, xyz_m, index in (("ue", paths.ue_xyz_m, (step, ue)), ("site", paths.site_xyz_m, (site,))):
        if xyz_m is not None:
            columns |= {f"{kind}_{axis}_m": xyz_m[(*index, place)] for place, axis in enumerate("xyz")}
    table = pa.table(columns).take(np.lexsort((ue, site, step)))
    if os.path.lexists(path):
        raise NrsimError(f"{path} exists. Delete it, or choose another name.")
    try:
        # Half a CSV file would read as a whole one, so it gets its name only once it is written.
        with TemporaryDirectory(prefix=".", dir=path.parent) as folder:
            draft = Path(folder, path.name)
            if path.suffix.lower() == ".csv":
                write_csv(table, draft, WriteOptions(quoting_style="none"))
            else:
                write_table(table, draft, use_dictionary=False)
            draft.rename(path)
    except OSError as error:
        raise NrsimError(f"{path}: cannot write the file: {error.strerror or error}.") from None
