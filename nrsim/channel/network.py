"""The channel of a whole drop: which links matter, and their beam gains at any time."""

from collections.abc import Iterator

import numpy as np

from nrsim.antenna.array import rotation
from nrsim.antenna.codebook import gnb_codebook, ue_codebook
from nrsim.channel import kernels
from nrsim.channel.beamspace import MeanGains, project
from nrsim.channel.kernels import BeamSpace
from nrsim.channel.layout import Layout, Terminals
from nrsim.channel.tr38901.environments import Geometry, UrbanMacro
from nrsim.channel.tr38901.source import Site
from nrsim.scenario.scenario import Scenario
from nrsim.scenario.settings import PANELS, GnbSettings
from nrsim.streams import Streams

_CHUNK = 64  # links worked on together: enough to hide NumPy's overhead, few enough to stay in cache


class NetworkChannel:
    """Tx beams count through Set A and then the SSB beams; Rx beams count through both panels.

    Attributes:
        mean_gain: [ue, cell, Rx beam, Tx beam], averaged over fading.
        link_cell: [ue, link], the cells whose links fade: the serving one, then the strongest interferers.
        space: those links, row ue x links + link.
    """

    def __init__(self, scenario: Scenario, layout: Layout, terminals: Terminals, streams: Streams) -> None:
        self._scenario, self._layout, self.terminals = scenario, layout, terminals
        environment = UrbanMacro(scenario.carrier.frequency_ghz)
        self._sites = [Site(environment, streams, site) for site in range(len(layout.site_xy_m))]
        self._gnbs = [scenario.gnb] * scenario.cells
        self._ue_codebook = ue_codebook(scenario.ue)
        ues, set_a = len(terminals.xy_m), scenario.gnb.set_a
        orientation_deg = np.zeros((ues, PANELS, 3))
        orientation_deg[..., 0] = terminals.bearing_deg[:, None] + [0, 180]
        self._panel_frames = rotation(orientation_deg)

        shape = (ues, scenario.cells, scenario.ue.rx_beams, scenario.gnb.resources)
        self.mean_gain = np.empty(shape, np.float32)
        for site in range(len(self._sites)):
            self._average(site, np.flatnonzero(layout.cell_site == site))
        self.serving_cell = self.mean_gain[..., set_a:].max(axis=(2, 3)).argmax(axis=1)
        self.link_cell = self._strongest_cells(1 + fading_interferers(scenario))
        self.space = self._project_all()

    def gains(self, ues: np.ndarray, time_s: float, beams: range) -> np.ndarray:
        """[ue, Rx beam, Tx beam] of the serving links, from one Tx polarisation, as the mean of the two at Rx."""
        return kernels.beam_gains(self.space, ues * self.link_cell.shape[1], time_s, beams.start, beams.stop)

    def set_antenna(self, cell: int, gnb: GnbSettings) -> None:
        """Give a cell another array, with as many beams. The paths stay as they are."""
        self._gnbs[cell] = gnb
        self._average(self._layout.cell_site[cell], np.array([cell]))
        for rows, part in self._project(cell):
            _assign(self.space, rows, part)

    def describe_ues(self) -> dict[str, np.ndarray]:
        """Each UE's position, and the length and state of its serving link."""
        x_m, y_m = np.ascontiguousarray(self.terminals.xy_m.T)
        distance_m, los = np.empty(len(x_m)), np.empty(len(x_m), bool)
        for index, site in enumerate(self._sites):
            ues = np.flatnonzero(self._layout.cell_site[self.serving_cell] == index)
            links = self._geometry(index, ues)
            distance_m[ues], los[ues] = links.d2d_m, site.is_los(links)
        return {"x_m": x_m, "y_m": y_m, "distance_m": distance_m, "los": los}

    def _geometry(self, site: int, ues: np.ndarray) -> Geometry:
        offset_m = self._layout.offset_m(site, self.terminals.xy_m[ues])
        return Geometry(offset_m, self.terminals.height_m[ues], self._scenario.gnb.height_m)

    def _frame(self, cell: int) -> np.ndarray:
        return rotation(np.array([[self._layout.cell_bearing_deg[cell], self._gnbs[cell].downtilt_deg, 0]]))

    def _average(self, site: int, cells: np.ndarray) -> None:
        antennas = [(cell, gnb_codebook(self._gnbs[cell]), self._frame(cell)) for cell in cells]
        for ues in _chunks(np.arange(len(self.mean_gain))):
            paths = self._sites[site].paths(self._geometry(site, ues))
            gains = MeanGains(paths, self._ue_codebook, self._panel_frames[ues])
            for cell, codebook, frame in antennas:
                self.mean_gain[ues, cell] = gains.of(codebook, frame)

    def _strongest_cells(self, count: int) -> np.ndarray:
        """Rank interferers by their mean over Set A, on the Rx beams that the UE is likely to use."""
        ues = np.arange(len(self.mean_gain))
        set_a = self.mean_gain[..., : self._scenario.gnb.set_a]
        use = np.square(set_a[ues, self.serving_cell].max(axis=-1).astype(float))
        harm = (set_a.mean(axis=-1) * use[:, None]).sum(axis=-1)
        harm[ues, self.serving_cell] = np.inf
        return np.ascontiguousarray(np.argsort(-harm, axis=1, kind="stable")[:, :count])

    def _project(self, cell: int) -> Iterator[tuple[np.ndarray, BeamSpace]]:
        site, codebook = self._layout.cell_site[cell], gnb_codebook(self._gnbs[cell])
        for rows in _chunks(np.flatnonzero(self.link_cell == cell)):
            ues = rows // self.link_cell.shape[1]
            yield rows, project(
                self._sites[site].paths(self._geometry(site, ues)), codebook, self._frame(cell), self._ue_codebook,
                self._panel_frames[ues], self.terminals.velocity_mps[ues], self._scenario.carrier.frequency_ghz * 1e9,
                self._sites[site].max_taps,
            )  # fmt: skip

    def _project_all(self) -> BeamSpace:
        space = None
        for cell in range(self._scenario.cells):
            for rows, part in self._project(cell):
                space = space or BeamSpace(*(np.empty((self.link_cell.size, *a.shape[1:]), a.dtype) for a in part))
                _assign(space, rows, part)
        assert space is not None
        return space


def fading_interferers(scenario: Scenario) -> int:
    return min(scenario.link.fading_interferers, scenario.cells - 1) if scenario.link.enabled else 0


def _assign(space: BeamSpace, rows: np.ndarray, part: BeamSpace) -> None:
    for whole, array in zip(space, part, strict=True):
        whole[rows] = array


def _chunks(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK))
