"""Which UE and cell each row of a set of links stands for."""

import numpy as np


class LinkRows:
    """`ue`, `cell` and `site` are [row]. `rows` holds the indices of the rows that have been used so far."""

    def __init__(self, ue: np.ndarray, cell: np.ndarray, cell_site: np.ndarray) -> None:
        self.rows = np.arange(len(ue))
        self.ue = ue
        self.cell = cell
        self.site = cell_site[cell]
        self._cell_site = cell_site

    def assign(self, rows: np.ndarray | int, cells: np.ndarray | int) -> None:
        self.cell[rows] = cells
        self.site[rows] = self._cell_site[cells]


class ServingRows(LinkRows):
    """A row for each pair of a UE and a cell that serves it, in any of the runs that share a channel.

    Row i starts as UE i. A handover can come sooner in one run than in another, so there is room for a row for each UE
    of each run.
    """

    def __init__(self, serving_cell: np.ndarray, cell_site: np.ndarray, runs: int) -> None:
        ues = np.arange(len(serving_cell))
        super().__init__(np.tile(ues, runs), np.tile(serving_cell, runs), cell_site)
        self.rows = ues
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
        self.assign(target, cell)
        self._runs[target] += 1
        self.rows = np.arange(max(used, target + 1))
        return target, not len(known)
