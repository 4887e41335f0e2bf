"""A network's antennas, and a fixed choice of its links, held in beam space at one place along the UEs' routes."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from nrsim.antenna.array import rotation
from nrsim.antenna.codebook import Codebook, gnb_codebook, ue_codebook
from nrsim.channel.beamspace import SUB_BANDS, BeamSpace, write_tap_turns
from nrsim.channel.layout import Layout
from nrsim.channel.paths import Motion, Paths, PathSource
from nrsim.channel.projection import Projection
from nrsim.compiled.buffers import zeros
from nrsim.scenario.scenario import Scenario
from nrsim.scenario.settings import GnbSettings

_CHUNK = 64  # links worked on together: enough to hide NumPy's overhead, few enough to stay in cache
Probe = tuple[int, bytes]  # a plugin's own beams: how many, and their complex weights


def chunks(rows: np.ndarray, size: int = _CHUNK) -> Iterator[np.ndarray]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


class Antennas:
    """Every antenna of the network. `gnbs[cell]` is a cell's codebook and its frame."""

    def __init__(self, scenario: Scenario, layout: Layout, mobility: Motion) -> None:
        self._layout = layout
        self._mobility = mobility
        self._ue = ue_codebook(scenario.ue)
        self._panels_deg = np.arange(scenario.ue.panels) * 360 / scenario.ue.panels
        self.gnbs = [self._gnb(cell, scenario.gnb) for cell in range(scenario.cells)]
        self._panel_frames = lru_cache(maxsize=4)(self._turn_panels)

    def set_gnb(self, cell: int, gnb: GnbSettings) -> None:
        self.gnbs[cell] = self._gnb(cell, gnb)

    def probing(self, cell: int, probe: Probe) -> tuple[Codebook, np.ndarray]:
        """Like `gnbs[cell]`, with a plugin's own beams."""
        codebook, frame = self.gnbs[cell]
        return _with_weights(codebook, probe), frame

    def project(self, paths: Paths, ues: np.ndarray, time_s: float, links: np.ndarray | None = None) -> Projection:
        return Projection(paths, self._ue, self._panel_frames(time_s)[ues], links)

    def _turn_panels(self, time_s: float) -> np.ndarray:
        bearing_deg = self._mobility.bearing_deg(time_s)[:, None] + self._panels_deg
        return rotation(np.stack([bearing_deg, 0 * bearing_deg, 0 * bearing_deg], axis=-1))

    def _gnb(self, cell: int, gnb: GnbSettings) -> tuple[Codebook, np.ndarray]:
        return gnb_codebook(gnb), rotation(np.array([[self._layout.cell_bearing_deg[cell], gnb.downtilt_deg, 0]]))


@lru_cache(maxsize=32)
def _with_weights(codebook: Codebook, probe: Probe) -> Codebook:
    return Codebook.of_any(codebook.array, np.frombuffer(probe[1], complex).reshape(probe[0], -1))


class LinkSet:
    """Room for any paths of so many links. For a data plane, `turns` holds their taps' phases over the band."""

    def __init__(self, scenario: Scenario, source: PathSource, links: int, beams: int, for_data: bool) -> None:
        self._bandwidth_hz = scenario.carrier.bandwidth_hz
        self.space = BeamSpace.zeros(
            links, beams, scenario.ue.panels, len(scenario.ue.beam_azimuths_deg), source.max_paths, source.max_taps
        )
        self.turns = zeros((links * for_data, source.max_taps, 2, SUB_BANDS))

    def put(
        self, rows: np.ndarray, projection: Projection, gnb: Codebook, frame: np.ndarray, *, mean: bool = False
    ) -> np.ndarray:
        """Returns their gains [link, Rx beam, Tx beam] averaged over fading, if the `mean` is asked for."""
        beams = self.space.tx.shape[1]  # the last of the codebook
        if (width := projection.width(gnb)) > self.space.tx.shape[2]:
            narrow = self.space
            links, panels, rx_beams, _ = self.space.rx.shape
            self.space = BeamSpace.zeros(links, beams, panels, rx_beams, width, narrow.tap_paths.shape[1])
            for whole, array in zip(self.space, narrow, strict=True):
                whole[tuple(map(slice, array.shape))] = array
        mean_gain = projection.project(gnb, frame, self.space, rows, len(gnb) - beams * mean)
        if len(self.turns):
            write_tap_turns(self.space, rows, self._bandwidth_hz, self.turns)
        return mean_gain
