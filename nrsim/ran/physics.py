"""What the radio world does to the entities' hardware. None of it is passed on to a plugin unmeasured."""

from typing import Protocol

import numpy as np

from nrsim.scenario.settings import GnbSettings


class Physics(Protocol):
    def received_mw(self, ues: np.ndarray, resources: range, wanted: np.ndarray | None = None) -> np.ndarray:
        """[ue, Rx beam, resource]: the power of the serving cell's reference signals now, at least of the `wanted`."""

    def probed_mw(self, ues: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """[ue, Rx beam, beam]: the same for CSI-RS that are sent with these weights [beam, element]."""

    def motion(self) -> tuple[np.ndarray, np.ndarray]:
        """Every UE's position in m and velocity in m/s now, each [ue, (x, y)]."""

    def neighbour_cells(self) -> np.ndarray:
        """[ue, place]: the cells that each UE found at its latest search, the strongest first. One may be its own."""

    def neighbours_mw(self, ues: np.ndarray, places: np.ndarray) -> np.ndarray:
        """[link, Rx beam, SSB beam]: the power now from some of those cells, each given by its UE and place."""

    def swept_neighbours_mw(self) -> np.ndarray:
        """[ue, place, SSB beam]: the same for all, at an SSB burst, on the Rx beam whose turn it is."""

    def noise_mw(self, ues: np.ndarray, cells: np.ndarray | None = None) -> np.ndarray:
        """[link, Rx beam]: the noise and interference on the signals of `cells` [link], or of each UE's own."""

    def tracked_sinr(self, ues: np.ndarray) -> np.ndarray:
        """[ue]: linear downlink SINR now, on the gNB's Tx beam and the UE's Rx beam."""

    def control_sinr_db(self, ue: int, cell: int, beam: int | None, uplink: bool) -> float:
        """The same when last sampled, or else on `beam` and the UE's Rx beam for it.

        For the uplink it is without interference, and for another cell than the UE's own it is on the best Rx beam.
        """

    def occupy(self, cell: int, symbols: int) -> None:
        """Reference signals take these symbols from a cell's data."""

    def point(self, ue: int, cell: int, beam: int | None, at_gnb: bool, by_access: bool = False) -> None:
        """One end of a UE's link now uses this beam's TCI state. That does nothing if the UE has left the cell.

        While the gNB's beam is one that it gave `by_access`, control can take its SSB beam too.
        """

    def steer_receivers(self) -> None:
        """Some UE's choice of Rx beams has changed."""

    def set_antenna(self, cell: int, gnb: GnbSettings) -> None: ...

    def set_serving_cells(self, ues: np.ndarray, cells: np.ndarray) -> None: ...
