"""Runs, and the groups of them that meet the same channel, which is then worked out once for all."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nrsim.channel.network import NetworkChannel
from nrsim.channel.sources import channel_source
from nrsim.plugins.fingerprint import code_digest, digest
from nrsim.plugins.run_plugins import Plugins
from nrsim.results.parts import Part
from nrsim.results.tables import SUMMARY_TABLES, Place, Tables
from nrsim.runs.workers import Progress
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.drop import Drop, finish_together
from nrsim.simulation.memory import make_room, most_sharing
from nrsim.simulation.simulation import Script, Simulation
from nrsim.streams import Streams


@dataclass(frozen=True, eq=False)
class Run:
    """What is to be simulated. `settings` is its point of a comparison's grid."""

    scenario: Scenario
    plugins: Plugins
    script: Script | None = None
    seed: int = 0
    training_drops: bool = False
    summary_only: bool = False
    settings: dict[str, Any] | None = None

    def identity(self) -> dict[str, Any]:
        """All that its tables depend on."""
        code = {"the code of nrsim": code_digest(), "the script": digest(self.script)}
        code |= {f"the {role}": digest(plugin) for role, plugin in self.plugins.by_role().items()}
        drops = {"seed": self.seed, "training_drops": self.training_drops, "summary_only": self.summary_only}
        return self.scenario.values() | drops | code

    def channel(self) -> Hashable:
        """Equal for runs that can share one. A script or an event may change it, so those runs share none."""
        key = channel_source(self.scenario).sharing_key(self.scenario)
        if self.script or self.scenario.events or key is None:
            return self
        return self.seed, self.training_drops, key, self.plugins.extensions.key("mobility")


Group = tuple[Run, ...]


def grouped(left: Mapping[Run, Sequence[int]], workers: int) -> list[tuple[Group, int]]:
    """Jobs for the drops that each run has `left`: as few as fit the memory, and as keep every worker busy."""
    alike: dict[Hashable, dict[int, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run, drops in left.items():
        by_drop = alike[run.channel()]
        for drop in drops:
            by_drop[drop].append(run)
    whole = [(runs, drop) for by_drop in alike.values() for drop, runs in by_drop.items()]
    sharing = {run: most_sharing(run.scenario, workers, run.plugins.extensions) for run in left}
    jobs = []
    left_over = len(whole) % workers  # the last ones are split, or they would leave some workers idle
    for number, (runs, drop) in enumerate(whole):
        for_idle_workers = ceil(workers / left_over) if number >= len(whole) - left_over else 1
        parts = max(for_idle_workers, ceil(len(runs) / min(sharing[run] for run in runs)))
        jobs += [(tuple(runs[part::parts]), drop) for part in range(min(parts, len(runs)))]
    return jobs


def simulate(
    group: Group, places: Sequence[Place | None], drop: int, progress: Progress | None = None
) -> list[dict[str, Part]]:
    """One drop's tables, for each run. They are those that it would have alone."""
    first = group[0]
    shared = None
    if len(group) > 1:
        make_room(first.scenario, first.plugins.extensions)
        mobility = first.plugins.extensions.make_one("mobility")
        shared = NetworkChannel(first.scenario, Streams(first.seed, drop, first.training_drops), mobility, len(group))
    drops = []
    for run, place in zip(group, places, strict=True):
        streams = Streams(run.seed, drop, run.training_drops)
        tables = Tables(drop, run.scenario, place, SUMMARY_TABLES if run.summary_only else None)
        drops.append(Drop(run.scenario, run.plugins, streams, tables, shared and shared.twin()))
        Simulation.of(drops[-1], run.script)
    return finish_together(drops, progress, shared.steady_until if shared else None)


def simulate_to_bytes(group: Group, drop: int) -> list[dict[str, bytes]]:
    """For a worker that shares no disk with the caller."""
    with TemporaryDirectory() as folder:
        places = [Place(Path(folder, str(number)), Path(folder)) for number in range(len(group))]
        return [{t: Path(path).read_bytes() for t, path in parts.items()} for parts in simulate(group, places, drop)]
