"""A fixed choice of links, held in beam space at one place along the UEs' routes."""

from collections.abc import Iterator, Sequence

import numpy as np

from nrsim.antenna.array import rotation
from nrsim.antenna.codebook import gnb_codebook, ue_codebook
from nrsim.channel.beamspace import Projection
from nrsim.channel.kernels import BeamSpace
from nrsim.channel.layout import Layout
from nrsim.channel.mobility import Mobility
from nrsim.channel.paths import Paths, PathSource
from nrsim.scenario.scenario import Scenario
from nrsim.scenario.settings import PANELS, GnbSettings

_CHUNK = 64  # links worked on together: enough to hide NumPy's overhead, few enough to stay in cache


def chunks(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK))


class Antennas:
    """Every antenna of the network. `gnbs[cell]` is a cell's codebook and its frame."""

    def __init__(self, scenario: Scenario, layout: Layout, mobility: Mobility) -> None:
        self._layout, self._mobility, self._ue = layout, mobility, ue_codebook(scenario.ue)
        codebook = gnb_codebook(scenario.gnb)
        self.gnbs = [(codebook, self._frame(cell, scenario.gnb)) for cell in range(scenario.cells)]

    def set_gnb(self, cell: int, gnb: GnbSettings) -> None:
        self.gnbs[cell] = gnb_codebook(gnb), self._frame(cell, gnb)

    def project(self, paths: Paths, ues: np.ndarray, time_s: float) -> Projection:
        orientation_deg = np.zeros((len(ues), PANELS, 3))
        orientation_deg[..., 0] = self._mobility.bearing_deg(time_s)[ues, None] + [0, 180]
        return Projection(paths, self._ue, rotation(orientation_deg))

    def _frame(self, cell: int, gnb: GnbSettings) -> np.ndarray:
        return rotation(np.array([[self._layout.cell_bearing_deg[cell], gnb.downtilt_deg, 0]]))


class LinkSet:
    """`cells` [ue, link] names the links. `space` holds them in row ue x links + link, with room for any paths."""

    def __init__(self, scenario: Scenario, source: PathSource, cells: np.ndarray) -> None:
        self.cells = cells
        rx_beams = len(scenario.ue.beam_azimuths_deg)
        self.space = BeamSpace.zeros(
            cells.size, scenario.gnb.resources, PANELS, rx_beams, source.max_paths, source.max_taps
        )

    def put(self, rows: np.ndarray, part: Sequence[np.ndarray]) -> None:
        for whole, array in zip(self.space, part, strict=True):
            whole[tuple(map(slice, (len(whole), *array.shape[1:])))][rows] = array
