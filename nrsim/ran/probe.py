"""What the entities show of themselves to whoever scores the run. Nothing comes back this way."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from nrsim.nr.configuration import Sweep


class Probe(Protocol):
    def planned(self, occasion: int, sweeps: Sequence[Sweep | None]) -> None:
        """The run's predictor asked for these sweeps."""

    def chosen(
        self, occasion: int, ues: np.ndarray, scores: np.ndarray, by_second_round: bool, rx_beam: np.ndarray | None
    ) -> None:
        """The run's predictor gave these scores [ue, Set A], and if it predicts pairs, an Rx beam for each."""

    def scheme_applied(self, ue: int, scheme: str) -> None: ...

    def beam_applied(self, ue: int, beam: int | None, occasion: int | None = None) -> None:
        """The gNB now sends on this beam, chosen for that occasion, or by random access."""

    def beam_failed(self, ue: int) -> None: ...

    def handed_over(self, ue: int) -> None: ...
