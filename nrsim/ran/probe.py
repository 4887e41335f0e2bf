"""What the entities show of themselves to whoever scores the run. Nothing comes back this way."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from nrsim.nr.configuration import Configuration, Sweep


class Probe(Protocol):
    def planned(self, occasion: int, ues: np.ndarray, sweeps: Sequence[Sweep | None]) -> None:
        """The run's predictor asked for these sweeps, one for each UE."""

    def chosen(
        self,
        occasion: int,
        ues: np.ndarray,
        cells: np.ndarray,
        scores: np.ndarray,
        rx_beam: np.ndarray | None,
        rsrp_dbm: np.ndarray | None,
    ) -> None:
        """The run's predictor gave these scores [ue, Set A], and perhaps an Rx beam and an RSRP for each beam."""

    def chosen_by_second_round(self, occasion: int, ue: int, cell: int, scores: np.ndarray) -> None:
        """The run's predictor left its choice to a second round, whose `scores` [Set A] are the RSRP it reported."""

    def scheme_applied(self, ue: int, scheme: str) -> None: ...

    def choice_applied(self, ue: int, occasion: int) -> None:
        """The gNB now sends on another beam, which was chosen for that occasion."""

    def configured(self, configuration: Configuration) -> None:
        """Some UE is to measure and report this."""

    def entered_cell(self, ue: int) -> None:
        """The UE has left behind all that it held for its last cell."""


class LinkProbe(Protocol):
    """What becomes of each UE's link."""

    def beam_failed(self, ue: int, cause: str) -> None: ...

    def connected(self, ue: int) -> None:
        """The UE has a beam from random access, or from ideal selection."""

    def left_cell(self, ue: int, source: int, target: int, cause: str) -> None: ...

    def link_failed(self, ue: int, cause: str) -> None: ...

    def found_no_cell(self, ue: int) -> None: ...

    def t310_runs(self, ue: int, runs: bool) -> None: ...

    def cells_compared(self, ues: np.ndarray, another_is_better: np.ndarray) -> None:
        """Whether each of these UEs has just measured another cell to be stronger than its own."""
