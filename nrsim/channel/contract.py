"""What a drop may ask of its channel, whether that comes from TR 38.901, from ray-traced paths or from a trace."""

from typing import Protocol

import numpy as np

from nrsim.channel.blockers import PlacedBlocker
from nrsim.channel.network import Downlink
from nrsim.scenario.settings import GnbSettings


class Channel(Protocol):
    """The ground truth of one drop. Powers are per resource element. Resources count through Set A and then the SSBs.

    Every source has every member. One that cannot do what is asked raises an NrsimError that says why. Code that must
    know beforehand asks the scenario: `has_array` for beams and antennas, and `channel_file` for motion and variety.

    Attributes:
        serving_cell: [ue], as it is now.
        at_the_drop: `describe_ues` at time 0.
        has_true_levels: whether its powers can be held against the noise.
        occasions_present: [ue], the occasion at which each UE's channel ends, or None if all last to the end.
        cell_end_slots: [cell], the slot from which each cell sends nothing more.
    """

    serving_cell: np.ndarray
    at_the_drop: dict[str, np.ndarray]
    has_true_levels: bool
    occasions_present: list[int] | None
    cell_end_slots: list[int]

    def received_mw(self, slot: int, ues: np.ndarray, resources: range, wanted: np.ndarray | None = None) -> np.ndarray:
        """[ue, Rx beam, resource], from each UE's serving cell. Entries outside the mask `wanted` may be 0."""

    def span_end(self, slot: int, longest: int) -> int:
        """The end of the span that holds `slot`: a stretch of time that `mean_mw` can average over."""

    def mean_mw(self, slots: np.ndarray, ues: np.ndarray) -> np.ndarray:
        """[ue, Rx beam, Set A]: the mean power from each UE's serving cell, over rising `slots` of one span."""

    def position_m(self, time_s: float) -> np.ndarray:
        """[ue, 2]; NaN where it is not known."""

    def motion(self, time_s: float) -> tuple[np.ndarray, np.ndarray]:
        """Each UE's position in m and velocity in m/s, both [ue, 2]. It is refused where they are not known."""

    def describe_ues(self, cells: np.ndarray, time_s: float) -> dict[str, np.ndarray]:
        """The columns [ue] that describe each UE and its link from one of `cells` [ue]."""

    # The rest needs paths and arrays, so a trace refuses it.

    def probed_mw(self, slot: int, ues: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """[ue, Rx beam, beam]: as `received_mw`, on the beams that have these `weights` [beam, element]."""

    def downlink(self, slot: int) -> Downlink:
        """The serving and interfering links, for the data plane."""

    def neighbour_cells(self, slot: int) -> np.ndarray:
        """[ue, place]: each UE's strongest cells at its latest search, the strongest first. One may be its own."""

    def neighbours_mw(self, slot: int, ues: np.ndarray, places: np.ndarray) -> np.ndarray:
        """[link, Rx beam, SSB beam]: the power from some of those cells, each given by its UE and place."""

    def swept_neighbours_mw(self, slot: int) -> np.ndarray:
        """[ue, place, SSB beam]: the same for all, in the slot of an SSB burst, on the Rx beam whose turn it is."""

    def average_mw(self, slot: int) -> np.ndarray:
        """[ue, cell, Rx beam]: each cell's power, averaged over fading and over its SSB beams."""

    def strongest_cells(self, slot: int) -> np.ndarray:
        """[ue]: the cell with the best SSB pair, averaged over fading."""

    def strongest_arrival_deg(self, ue: int, time_s: float) -> float:
        """The azimuth from which most of the serving site's power reaches a UE."""

    def set_serving_cells(self, slot: int, ues: np.ndarray, cells: np.ndarray) -> None:
        """Attach `ues` to `cells` from `slot` on."""

    def set_antenna(self, cell: int, gnb: GnbSettings) -> None:
        """Give a cell another array, with as many beams."""

    def set_speed(self, slot: int, ues: np.ndarray, speed_kmph: float) -> None:
        """Change the speed of `ues` from `slot` on. A source that replays a file refuses it."""

    def set_blocker(self, blocker: PlacedBlocker, present: bool) -> None:
        """Place a blocker, or take it away."""
