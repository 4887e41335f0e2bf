"""A ray tracer's file as a source of paths. docs/channels.md says how it is played."""

import numpy as np

from nrsim.channel.blockers import PlacedBlocker, blocker_loss_db
from nrsim.channel.layout import Layout
from nrsim.channel.paths import Paths, padded_count
from nrsim.channel.terminals import turned_deg
from nrsim.errors import NrsimError
from nrsim.scenario.scenario import Scenario
from nrsim.streams import Streams


class Tracks:
    """The UEs' positions, from the file. The scenario says which way they face."""

    top_speed_kmph = 0.0  # the file's steps time the updates

    def __init__(self, scenario: Scenario, xyz_m: np.ndarray, streams: Streams) -> None:
        self._scenario = scenario
        self._xyz_m = xyz_m
        fixed_deg = scenario.ue.bearing_deg
        drawn_deg = 360 * streams.get("bearings").random(scenario.ues)
        self._bearing_deg = drawn_deg if fixed_deg is None else np.full(scenario.ues, fixed_deg)

    def step(self, time_s: float) -> float:
        """The file's step at this time, with its fraction. After the end of the file, the last step is held."""
        return min(time_s * self._scenario.carrier.slots_per_s / self._scenario.step_slots + 1e-9, len(self._xyz_m) - 1)

    def xyz_m(self, time_s: float) -> np.ndarray:
        step, share = divmod(self.step(time_s), 1)
        return (1 - share) * self._xyz_m[int(step)] + share * self._xyz_m[min(int(step) + 1, len(self._xyz_m) - 1)]

    def position_m(self, time_s: float) -> np.ndarray:
        return self.xyz_m(time_s)[:, :2]

    def bearing_deg(self, time_s: float) -> np.ndarray:
        return turned_deg(self._scenario, self._bearing_deg, time_s)

    def set_speed(self, time_s: float, ues: np.ndarray, speed_kmph: float) -> float:
        raise NrsimError("the UEs of ray-traced paths move as their file says.")


class RayTraced:
    """Paths within a delay bin of 1 / bandwidth form a tap. Bins count from a link's first path."""

    def __init__(self, scenario: Scenario, layout: Layout, streams: Streams) -> None:
        assert scenario.paths.file is not None
        file = scenario.paths.file.content
        self._scenario = scenario
        self._layout = layout
        self._file = file
        unknown_m = np.broadcast_to(np.nan, (file.steps, file.ues, 3))
        self.mobility = Tracks(scenario, unknown_m if file.ue_xyz_m is None else file.ue_xyz_m, streams)
        self.placed_blockers: list[PlacedBlocker] = []

        link = self._link(file.step, file.ue, file.site)
        bandwidth_hz = scenario.carrier.bandwidth_hz
        self._order = np.lexsort((file.delay_s, link))
        self._links = link[self._order]
        delay_s = file.delay_s[self._order]
        _, first, own, counts = np.unique(self._links, return_index=True, return_inverse=True, return_counts=True)
        self._delay_s = np.rint((delay_s - delay_s[first][own]) * bandwidth_hz) / bandwidth_hz
        new_tap = np.append(True, (np.diff(self._delay_s) != 0) | (np.diff(own) != 0))
        self.max_paths = padded_count(int(counts.max()))
        self.max_taps = int(np.bincount(own, new_tap).max())
        self.identities = self.max_paths + 1

    def paths(
        self,
        ues: np.ndarray,
        sites: np.ndarray,
        time_s: float,
        into: tuple[Paths, np.ndarray] | None = None,
        xy_m: np.ndarray | None = None,
    ) -> Paths:
        paths, places = into or (Paths.zeros(len(ues), self.max_paths), np.arange(len(ues)))
        link, path, ordered = self._find(ues, sites, time_s)
        file = self._file
        rows = self._order[ordered]
        at = (places[link], path)
        paths.clear(places)
        for name in ("aod_deg", "zod_deg", "aoa_deg", "zoa_deg"):
            getattr(paths, name)[at] = getattr(file, name)[rows]
        loss_db = blocker_loss_db(self.placed_blockers, ues[link], file.aoa_deg[rows, None])
        paths.amplitude[at] = file.amplitude[rows] * 10 ** (-loss_db[..., None] / 20)
        paths.delay_s[at] = self._delay_s[ordered]
        paths.identity[at] = path + 1
        return paths

    def own_doppler(self, ues: np.ndarray, sites: np.ndarray, time_s: float) -> tuple[np.ndarray, float]:
        link, path, ordered = self._find(ues, sites, time_s)
        shifts_hz = np.zeros((len(ues), self.identities))
        shifts_hz[link, path + 1] = self._file.doppler_hz[self._order[ordered]]
        slot = int(self.mobility.step(time_s)) * self._scenario.step_slots
        return shifts_hz, slot / self._scenario.carrier.slots_per_s

    def describe(self, ues: np.ndarray, sites: np.ndarray, time_s: float) -> dict[str, np.ndarray]:
        xyz_m = self.mobility.xyz_m(time_s)[ues]
        unknown = np.full(len(ues), None)
        distance_m = np.hypot(*self._layout.offset_m(sites, xyz_m[:, :2]).T)
        distance_m *= np.nan if self._file.site_xyz_m is None else 1
        return {"height_m": xyz_m[:, 2].copy(), "indoor": unknown, "distance_m": distance_m, "los": unknown}

    def _link(self, step: np.ndarray | int, ues: np.ndarray, sites: np.ndarray) -> np.ndarray:
        return (np.int64(self._file.ues) * step + ues) * self._file.sites + sites

    def _find(self, ues: np.ndarray, sites: np.ndarray, time_s: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each path of these links: its link, its place among that link's, and its place among all in order."""
        links = self._link(int(self.mobility.step(time_s)), ues, sites)
        first = self._links.searchsorted(links)
        end = self._links.searchsorted(links, "right")
        link, path = np.nonzero(np.arange(self.max_paths) < (end - first)[:, None])
        return link, path, first[link] + path
