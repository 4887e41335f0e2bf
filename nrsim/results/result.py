"""What a run returns."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from nrsim.results.summary import summarise
from nrsim.results.tables import COLUMNS, Part, read
from nrsim.scenario.scenario import Scenario

if TYPE_CHECKING:
    from pandas import DataFrame


class Result:
    """The summary, the manifest that says how it came about, and the tables, which load when first used."""

    def __init__(self, manifest: dict[str, Any], drops: Sequence[Mapping[str, Part]]) -> None:
        self.manifest = manifest
        self._parts = {table: [drop[table] for drop in drops] for table in COLUMNS}
        if "summary" not in manifest:
            figures = summarise(self.scenario, read(self._parts["ues"]), read(self._parts["cells"]))
            manifest["summary"] = {"predictor": manifest["predictor"]["name"], **figures, "notes": manifest["notes"]}

    @property
    def summary(self) -> dict[str, Any]:
        return self.manifest["summary"]

    @property
    def label(self) -> str:
        """The predictor's name and, in a comparison, the settings that were varied."""
        varied = (f"{key}={value}" for key, value in self.summary.get("settings", {}).items())
        return ", ".join([self.summary["predictor"], *varied])

    @cached_property
    def scenario(self) -> Scenario:
        return Scenario().override(self.manifest["scenario"])

    @cached_property
    def beams(self) -> "DataFrame":
        """A row for each UE and occasion."""
        return self._frame("beams")

    @cached_property
    def ues(self) -> "DataFrame":
        """A row for each UE."""
        return self._frame("ues")

    @cached_property
    def cells(self) -> "DataFrame":
        """A row for each cell."""
        return self._frame("cells")

    @cached_property
    def messages(self) -> "DataFrame":
        """A row for each message and each burst of reference signals."""
        return self._frame("messages")

    @cached_property
    def modes(self) -> "DataFrame":
        """A row for each stretch of time that a UE spent on one scheme."""
        return self._frame("modes")

    def column(self, table: str, name: str) -> np.ndarray:
        """One numeric column, with NaN for null, without loading the rest of its table."""
        return np.asarray(read(self._parts[table], [name])[name].to_numpy(), float)

    def _frame(self, table: str) -> "DataFrame":
        return read(self._parts[table]).to_pandas()

    def __repr__(self) -> str:
        return f"<Result of {self.label}: {len(self.manifest['drops'])} drop(s), seed {self.manifest['seed']}>"
