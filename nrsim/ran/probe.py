"""What the entities show of themselves to whoever scores the run. Nothing comes back this way."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from nrsim.nr.configuration import Sweep


class Probe(Protocol):
    def planned(self, occasion: int, ues: np.ndarray, sweeps: Sequence[Sweep | None]) -> None:
        """The run's predictor asked for these sweeps, one for each UE."""

    def chosen(
        self, occasion: int, ues: np.ndarray, cells: np.ndarray, scores: np.ndarray, rx_beam: np.ndarray | None
    ) -> None:
        """The run's predictor gave these scores [ue, Set A], and if it predicts pairs, an Rx beam for each."""

    def chosen_by_second_round(self, occasion: int, ue: int, cell: int, scores: np.ndarray) -> None:
        """The run's predictor left its choice to a second round, which measured these `scores` [Set A]."""

    def scheme_applied(self, ue: int, scheme: str) -> None: ...

    def choice_applied(self, ue: int, occasion: int) -> None:
        """The gNB now sends on another beam, which was chosen for that occasion."""

    def beam_failed(self, ue: int) -> None: ...

    def beam_recovered(self, ue: int) -> None: ...

    def handed_over(self, ue: int) -> None: ...
