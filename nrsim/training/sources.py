"""The data sets that the bundled models are trained on."""

from pathlib import Path
from typing import Any, NamedTuple

from nrsim.errors import NrsimError
from nrsim.results.folders import unlinked
from nrsim.runs.workers import Progress
from nrsim.scenario.scenario import Scenario
from nrsim.training.collection import collect, collected_scenario
from nrsim.training.dataset import MANIFEST, Dataset

# Where the bundled models' data differ from the presets.
_IN_ONE_CELL = {"handover.ideal": False}
_PAPER = _IN_ONE_CELL | {"ue.in_car": False}
_AS_TRAINED = {"paper-sbp": _PAPER, "paper-tbp": _PAPER, "tr38843": _IN_ONE_CELL}


class Source(NamedTuple):
    """The arguments of `collect`."""

    preset: str
    settings: dict[str, Any]
    seed: int
    drops: int
    samples: int
    every: int = 1

    @property
    def scenario(self) -> Scenario:
        return Scenario.load(self.preset).override(_AS_TRAINED.get(self.preset, {}) | self.settings)

    def dataset(self, folder: Path, workers: int, progress: Progress | None) -> Dataset:
        """Collected into `folder`, unless it is there already."""
        scenario = self.scenario
        if not (folder / MANIFEST).is_file():
            return collect(
                scenario,
                unlinked(folder),
                drops=self.drops,
                samples=self.samples,
                every=self.every,
                seed=self.seed,
                set_b=range(0, scenario.gnb.set_a, 4),
                workers=workers,
                progress=progress,
            )
        found = Dataset(folder)
        wanted = (collected_scenario(scenario, self.samples, self.every), self.seed, self.drops, self.every, "ue")
        if (found.scenario, found.seed, len(found.drops()), found.manifest["every"], found.side) != wanted:
            raise NrsimError(f"{folder} holds another data set than the recipe's. Choose another folder for the data.")
        return found


_FILTERED = {"warmup_s": 0.04}
_AT_ONCE = {"warmup_s": 0.0}
_REL19 = {"signalling.profile": "rel19"}  # its warm-up lets the Rx beams age

PAPER_SPATIAL = {"spatial-paper": Source("paper-sbp", _FILTERED, 0, 200, 10, 3)}
PAPER_TEMPORAL = {"temporal-paper": Source("paper-tbp", _AT_ONCE, 0, 200, 4)}
MIXED_SPATIAL = PAPER_SPATIAL | {
    "spatial-4x8": Source("paper-sbp", _FILTERED, 1, 400, 5, 2),
    "spatial-4x16": Source("paper-sbp", _FILTERED | {"gnb.columns": 16}, 2, 300, 5, 2),
    "spatial-4x4": Source("paper-sbp", _FILTERED | {"gnb.columns": 4}, 3, 80, 5, 2),
    "spatial-rel19": Source("paper-sbp", _REL19, 4, 250, 10),
    "spatial-tr38843": Source("tr38843", _FILTERED, 5, 250, 5, 2),
    "spatial-umi": Source("paper-sbp", _FILTERED | {"channel.model": "UMi", "gnb.tx_power_dbm": 40}, 6, 60, 5, 2),
    "spatial-30kmph": Source("paper-sbp", _REL19 | {"ue.speed_kmph": 30}, 7, 40, 10),
}
MIXED_TEMPORAL = PAPER_TEMPORAL | {
    "temporal-30kmph": Source("paper-tbp", _AT_ONCE, 1, 200, 3),
    "temporal-3kmph": Source("paper-tbp", _AT_ONCE | {"ue.speed_kmph": 3}, 2, 60, 3),
    "temporal-60kmph": Source("paper-tbp", _AT_ONCE | {"ue.speed_kmph": 60}, 3, 50, 2),
    "temporal-120kmph": Source("paper-tbp", _AT_ONCE | {"ue.speed_kmph": 120}, 4, 40, 2),
    "temporal-rel19": Source("paper-tbp", _AT_ONCE | _REL19, 5, 100, 3),
    "temporal-200m": Source("paper-tbp", _AT_ONCE | {"network.isd_m": 200}, 6, 50, 3),
    "temporal-4x16": Source("paper-tbp", _AT_ONCE | {"gnb.columns": 16}, 7, 30, 3),
    "temporal-4x4": Source("paper-tbp", _AT_ONCE | {"gnb.columns": 4}, 8, 30, 3),
}
