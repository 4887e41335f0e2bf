"""Which cell serves which UE, in any of the runs that share a channel."""

import numpy as np


class Attachments:
    """A row for each pair of a UE and a cell that serves it. Row i starts as UE i.

    A handover can come sooner in one run than in another, so there is room for a row for each UE of each run.

    Attributes:
        ue, cell, site: [row].
        rows: those that have been in use, from 0.
    """

    def __init__(self, serving_cell: np.ndarray, cell_site: np.ndarray, runs: int) -> None:
        self.rows = np.arange(len(serving_cell))
        self._cell_site = cell_site
        self.ue = np.tile(self.rows, runs)
        self.cell = np.tile(serving_cell, runs)
        self.site = cell_site[self.cell]
        self._runs = np.zeros(len(self.ue), int)
        self._runs[self.rows] = runs

    def move(self, row: int, cell: int) -> tuple[int, bool]:
        """Take one run's UE from its row to that of another cell. Returns that row, and whether it is new."""
        ue = self.ue[row]
        used = len(self.rows)
        self._runs[row] -= 1
        known = np.flatnonzero((self.ue[:used] == ue) & (self.cell[:used] == cell))
        target = int(known[0] if len(known) else self._runs.argmin() if self._runs[row] else row)
        self.ue[target] = ue
        self.cell[target] = cell
        self.site[target] = self._cell_site[cell]
        self._runs[target] += 1
        self.rows = np.arange(max(used, target + 1))
        return target, not len(known)
