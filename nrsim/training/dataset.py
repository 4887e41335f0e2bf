"""A data set on disk: a Parquet file for each drop, and a manifest that is written last. See docs/training.md."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nrsim.errors import NrsimError
from nrsim.results.tables import part_path
from nrsim.scenario.scenario import Scenario
from nrsim.training import Split

FORMAT_VERSION = 1
MANIFEST = "dataset.json"
TABLE = "samples"
# Only `collect` reads these, to go on with a data set.
COLLECTION = "collection.json"
RECEIPTS = "receipts"
_INT = pa.int32()
_FLOAT = pa.float64()
_BEAMS = pa.list_(pa.float32())
SCHEMA = pa.schema(
    {
        "drop": _INT,
        "occasion": _INT,
        "time_s": _FLOAT,
        "ue": _INT,
        "cell": _INT,
        "x_m": _FLOAT,
        "y_m": _FLOAT,
        "height_m": _FLOAT,
        "indoor": pa.bool_(),
        "distance_m": _FLOAT,
        "los": pa.bool_(),
        "set_a_dbm": _BEAMS,
        "set_b_dbm": _BEAMS,
        "ssb_dbm": _BEAMS,
        "true_dbm": _BEAMS,
        "genie_beam": _INT,
    }
)


def split_of(drop: int) -> Split:
    """80/10/10 by the drop's number, so that data sets of one seed agree on it, whatever their size."""
    return "test" if drop % 10 == 0 else "validation" if drop % 10 == 1 else "train"


def fingerprint(content: bytes) -> dict[str, int]:
    return {"bytes": len(content), "crc32": crc32(content)}


class Dataset:
    """What `collect` stored. Opening it checks that every file is there, and reading one checks its content.

    Attributes:
        scenario: what was simulated.
        side: whose view the measurements are.
        set_b, set_b_codebook, partial_reports: what the column `set_b_dbm` holds.
        occasions: those that are stored. Each has a row for each UE.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.name = os.fspath(folder)
        self.folder = Path(folder).expanduser().absolute()
        if not (self.folder / MANIFEST).is_file():
            if (self.folder / COLLECTION).is_file():
                cause = "its collection has not finished. The same `nrsim collect` goes on with it"
            else:
                cause = f"it has no {MANIFEST}. Make one with `nrsim collect`"
            raise NrsimError(f"{self.name} is not a data set: {cause}.")
        try:
            self._open(json.loads((self.folder / MANIFEST).read_text(encoding="utf-8-sig")))
        except NrsimError as error:
            raise NrsimError(f"Cannot open {self.name}: {error}") from None
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise NrsimError(f"Cannot open {self.name}: its {MANIFEST} is damaged ({error!r}).") from None

    def _open(self, manifest: dict[str, Any]) -> None:
        if manifest["format_version"] > FORMAT_VERSION:
            raise NrsimError(f"its format, {manifest['format_version']}, is newer than this nrsim's. Upgrade nrsim.")
        self.manifest = manifest
        self.scenario = Scenario.stored(manifest["scenario"])
        self.seed = manifest["seed"]
        self.side = manifest["side"]
        self.set_b = manifest["set_b"]
        self.set_b_codebook = manifest["set_b_codebook"]
        self.partial_reports = manifest["partial_reports"]
        self.codebook_ids = manifest["codebook_ids"]
        self.script = manifest["script"]
        self.occasions = self.scenario.scored_occasions[:: manifest["every"]]
        self._files = dict(zip(manifest["drops"], manifest["files"], strict=True))
        for drop, file in self._files.items():
            path = part_path(self.folder, TABLE, drop)
            if not path.is_file():
                raise NrsimError(f"{TABLE}/{path.name} is missing.")
            if (size := path.stat().st_size) != file["bytes"]:
                raise NrsimError(
                    f"{TABLE}/{path.name} has {size:,} bytes, not the {file['bytes']:,} that were written."
                )

    def __len__(self) -> int:
        return len(self._files) * len(self.occasions) * self.scenario.ues

    def __repr__(self) -> str:
        return f"<Dataset {self.name}: {len(self):,} rows from {len(self._files)} drop(s)>"

    def drops(self, split: Split = "all") -> list[int]:
        """Every drop of a channel from a file holds a part of each split."""
        return [drop for drop in self._files if split in ("all", split_of(drop)) or self.scenario.channel_file]

    @property
    def split_by(self) -> str:
        """Drops of a channel from a file repeat each other, so they cannot be held out."""
        return "drop" if not self.scenario.channel_file else "pass or UE" if self.scenario.ues >= 3 else "tenth of time"

    def read(self, *columns: str, split: Split = "all") -> Iterator[dict[str, np.ndarray]]:
        """For each drop, these columns as [occasion, ue] or [occasion, ue, beam].

        Where a drop holds other splits too, their beams are NaN.
        """
        for drop in self.drops(split):
            path = part_path(self.folder, TABLE, drop)
            content = path.read_bytes()
            if fingerprint(content) != self._files[drop]:
                raise NrsimError(f"{path} is damaged, or belongs to another data set: its checksum differs.")
            table = pq.ParquetFile(pa.BufferReader(content)).read(list(columns), use_threads=False)
            if len(table) != len(self.occasions) * self.scenario.ues:
                raise NrsimError(f"{path} does not have the rows that {MANIFEST} describes.")
            yield {name: self._array(table[name].combine_chunks(), split) for name in columns}

    def _array(self, column: Any, split: Split) -> np.ndarray:
        shape = (len(self.occasions), self.scenario.ues)
        if pa.types.is_list(column.type):
            values = column.flatten().to_numpy().reshape(*shape, -1)
            if split == "all" or self.split_by == "drop":
                return values
            occasion, ue = np.indices(shape)
            part = ue if self.split_by == "pass or UE" else occasion * 10 // shape[0]
            return np.where(np.array([split_of(n) == split for n in range(10)])[part % 10, None], values, np.nan)
        return column.to_numpy(zero_copy_only=False).reshape(shape)


_One = Dataset | str | os.PathLike[str]
Datasets = _One | Sequence[_One]


def open_datasets(data: Datasets) -> list[Dataset]:
    given = [data] if isinstance(data, Dataset | str | os.PathLike) else list(data)
    if not given:
        raise NrsimError("Name at least one data set.")
    return [each if isinstance(each, Dataset) else Dataset(each) for each in given]
