"""Which cell each UE's receiver is tuned to."""

from collections.abc import Callable

import numpy as np

from nrsim.scenario.scenario import Scenario


class Stays:
    """What a receiver holds for one stay in a cell ends with that stay, so nothing has to be told to forget.

    Attributes:
        cell: [ue].
        places: the length of a receiver's cell axis. It is 1 where UEs measure no other cell than their own.
        place: [ue], its own cell's on that axis.
    """

    def __init__(self, scenario: Scenario, cells: np.ndarray) -> None:
        self.cell = cells.copy()
        self.places = scenario.cells if scenario.measures_neighbours else 1
        self.place = self.cell if scenario.measures_neighbours else np.zeros_like(cells)
        self._counts = np.zeros_like(cells)

    def begin(self, ue: int | np.ndarray, cell: int | np.ndarray) -> None:
        self.cell[ue] = cell
        self._counts[ue] += 1

    def watch(self) -> Callable[[], np.ndarray]:
        """A function that gives the UEs that have begun another stay since it was last called."""
        counts = self._counts.copy()

        def newcomers() -> np.ndarray:
            ues = np.flatnonzero(counts != self._counts)
            counts[ues] = self._counts[ues]
            return ues

        return newcomers
