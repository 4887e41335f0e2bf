"""The parameter tables of TR 38.901 7.5, evaluated at one carrier."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Any

import numpy as np

# The order in which step 4 correlates the large-scale parameters.
LSPS = ("sf", "k", "ds", "asd", "asa", "zsd", "zsa")
SF, K, DS, ASD, ASA, ZSD, ZSA = range(len(LSPS))
_FIRST_VERSION = "16.1"


@dataclass(frozen=True, eq=False)
class Parameters:
    """One column of Table 7.5-6. Vectors follow LSPS; the environment adds what depends on the link."""

    mean: np.ndarray
    std: np.ndarray
    distance_m: np.ndarray
    correlation: np.ndarray
    clusters: int
    cluster_distance_m: float
    delay_scaling: float
    cluster_shadowing_db: float
    xpr_mean_db: float
    xpr_std_db: float
    cluster_ds_s: float
    cluster_asd_deg: float
    cluster_asa_deg: float
    cluster_zsa_deg: float


@cache
def tables(version: str) -> dict[str, Any]:
    """One version's data. A later version's file holds only what it changed."""
    own = tomllib.loads((resources.files(__package__) / f"v{version}.toml").read_text(encoding="utf-8"))
    return own if version == _FIRST_VERSION else _merged(tables(_FIRST_VERSION), own)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {key: _merged(base[key], new) if isinstance(new, dict) else new for key, new in changes.items()}


@cache
def parameters(version: str, model: str, state: str, log_frequency: float) -> Parameters:
    """The column for a propagation `state`, with frequency terms taken at `log_frequency`."""
    table = tables(version)[model][state]

    def value(entry: Any) -> float:
        return entry[0] * log_frequency + entry[1] if isinstance(entry, list) else entry

    def vector(name: str, absent: float) -> np.ndarray:
        return np.array([value(table[name].get(lsp, absent)) for lsp in LSPS], float)

    upper = np.array([[table["correlation"].get(a, {}).get(b, 0) for b in LSPS] for a in LSPS])
    spread = {name: value(entry) for name, entry in table["cluster_spread"].items()}
    return Parameters(
        mean=vector("mean", 0),
        std=vector("std", 0),
        distance_m=vector("distance_m", 1),
        correlation=np.eye(len(LSPS)) + upper + upper.T,
        clusters=table["clusters"],
        cluster_distance_m=table["cluster_distance_m"],
        delay_scaling=table["delay_scaling"],
        cluster_shadowing_db=table["cluster_shadowing_db"],
        xpr_mean_db=table["xpr_db"]["mean"],
        xpr_std_db=table["xpr_db"]["std"],
        cluster_ds_s=max(0.25, spread["ds_ns"]) * 1e-9,
        cluster_asd_deg=spread["asd_deg"],
        cluster_asa_deg=spread["asa_deg"],
        cluster_zsa_deg=spread["zsa_deg"],
    )
