"""The output of NIST's Q-D ray tracer, qdOutput.json: a JSON object on each line, for one direction of one link."""

import json
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from nrsim.errors import NrsimError
from nrsim.files.path_file import CO_POLAR, PathFile, check_size

# In the order of PathFile's fields. The EL angles count from the zenith.
_FIELDS = ("Delay", "AODAZ", "AODEL", "AOAAZ", "AOAEL", "Gain", "Phase")


def read_nist_qd(path: Path, gnbs: Sequence[int] | None, carrier_ghz: float | None) -> PathFile:
    """The links from the nodes in `gnbs` to all others, between the first array of each. Call it within `reading`."""
    links = _links(path)
    nodes = sorted({node for pair in links for node in pair})
    gnbs = nodes[:1] if gnbs is None else list(gnbs)
    ues = [node for node in nodes if node not in gnbs]
    if not gnbs or not ues or len(gnbs) + len(ues) != len(nodes):
        raise NrsimError(f"the gNBs must be some of its nodes {nodes}, each once and leaving a UE, not {gnbs}.")
    parts = []
    counts = set()
    for (site, tx), (ue, rx) in product(enumerate(gnbs), enumerate(ues)):
        if (tx, rx) not in links:
            raise NrsimError(f"no line has TX {tx} and RX {rx}.")
        steps, step, values = links[tx, rx]
        counts.add(steps)
        parts.append((step, np.full(len(step), site), np.full(len(step), ue), *values))
    if len(counts) > 1:
        raise NrsimError(f"its links have from {min(counts)} to {max(counts)} time steps. They must all have as many.")
    check_size(steps, len(gnbs), len(ues))
    step, sites, ue_of, delay_s, aod, zod, aoa, zoa, gain_db, phase = map(np.concatenate, zip(*parts, strict=True))
    if not len(step):
        raise NrsimError(f"no path leads from the nodes {gnbs} to the others.")
    stated_ghz, has_carrier = _direct_path(np.concatenate([values for _, _, values in links.values()], axis=1))
    if has_carrier:
        phase = -phase  # the tracer counts a delay as a phase advance
    elif carrier_ghz := stated_ghz or carrier_ghz:
        phase -= 2 * np.pi * carrier_ghz * 1e9 * delay_s
    else:
        raise NrsimError(
            "it has no direct path from which to work out the carrier. Convert it with nrsim.files.paths, "
            "as write_paths(new, read_paths(file, carrier_ghz=60))."
        )
    ray = 10 ** (gain_db / 20) * np.exp(1j * phase)
    amplitude = ray.astype(np.complex64)[:, None, None] * CO_POLAR
    return PathFile(
        step,
        sites,
        ue_of,
        delay_s,
        aod,
        zod,
        aoa,
        zoa,
        amplitude,
        np.zeros(len(step)),
        steps,
        len(gnbs),
        len(ues),
        carrier_ghz=stated_ghz,
    )


def _links(path: Path) -> dict[tuple[int, int], tuple[int, np.ndarray, np.ndarray]]:
    links = {}
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
                pair = (int(record["TX"]), int(record["RX"]))
                if int(record.get("PAA_TX", 0)) == int(record.get("PAA_RX", 0)) == 0:
                    if pair in links:
                        raise ValueError(f"TX {pair[0]} and RX {pair[1]} are there twice")
                    links[pair] = _paths(record)
            except (KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
                cause = f"it lacks {error}" if isinstance(error, KeyError) else error
                raise NrsimError(
                    f"line {number} is not a link of NIST Q-D's qdOutput.json: {cause}. Give the file unedited."
                ) from None
    if not links:
        raise NrsimError("the file holds no link.")
    return links


def _paths(record: dict[str, Any]) -> tuple[int, np.ndarray, np.ndarray]:
    """The number of steps, each path's step, and [field, path]."""
    # MATLAB writes a list of one value as that value.
    fields = [[_listed(step) for step in _listed(record[name])] for name in _FIELDS]
    counts = [len(step) for step in fields[0]]
    if any([len(step) for step in field] != counts for field in fields):
        raise ValueError("its fields differ in their numbers of paths")
    values = np.array([[value for step in field for value in step] for field in fields], float)
    # A step without paths is an empty list, or MATLAB's null for NaN.
    real = ~np.isnan(values).all(axis=0)
    if not np.isfinite(values[:, real]).all():
        raise ValueError("a path has a value that is not a finite number")
    return len(counts), np.repeat(np.arange(len(counts)), counts)[real], values[:, real]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _direct_path(values: np.ndarray) -> tuple[float | None, bool]:
    """The carrier in GHz, and whether the phases hold that of the delay (the tracer's enablePhaseOutput).

    The file states neither. But a direct path has the gain of free space, 1 / (4π f delay)², and no other phase.
    """
    delay_s, aod, zod, aoa, zoa, gain_db, phase = values
    straight = (delay_s > 0) & (np.abs(zod + zoa - 180) + np.abs((aod - aoa) % 360 - 180) < 0.01)
    if straight.any():
        delay_s = delay_s[straight]
        gain_db = gain_db[straight]
        phase = phase[straight]
        carriers_ghz = 10 ** (-gain_db / 20) / (4 * np.pi * delay_s) / 1e9
        path = carriers_ghz.argmin()
        carrier_ghz = float(f"{carriers_ghz[path]:.5g}")
        if phase[path] == 0 or np.cos(phase[path] - 2 * np.pi * carrier_ghz * 1e9 * delay_s[path]) > 0.9999:
            return carrier_ghz, bool(phase[path])
    return None, False
