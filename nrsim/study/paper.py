"""The evaluation of arXiv 2404.15326, section V: which runs it takes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from nrsim.plugins.run_plugins import Plugins
from nrsim.results.comparison import Comparison
from nrsim.results.result import Result
from nrsim.runs.groups import Run
from nrsim.runs.runner import Folder
from nrsim.runs.workers import Progress
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.simulation import checked_seed
from nrsim.study.comparison import run_all

DROPS = 10
QUICK_DROPS = 5
SIZES = (8, 16, 32)
COLUMNS = (4, 16)
SPEEDS_KMPH = (60, 120)
# Each of the paper's models, and nrsim's own in its place.
OWN = {"sbp1_16_64": "wide_16_64"} | {f"sbp2_{size}_64": f"spatial_{size}_64" for size in SIZES}
OWN |= {f"tbp_{size}_32": f"temporal_{size}_32" for size in SIZES}
MAP = {"network.sites": 1, "network.ues_per_sector": 300, "link.enabled": False, "duration_s": 0.2}
_QUICK = {"paper-sbp": {"warmup_s": 0.06, "duration_s": 0.2}, "paper-tbp": {"warmup_s": 0.0, "duration_s": 0.48}}


class Case(NamedTuple):
    preset: str
    predictor: str
    settings: dict[str, Any]


def cases() -> Iterator[Case]:
    """The first of each preset is its baseline in Table II."""
    spatial = ["exhaustive", *(f"bl_{size}_64" for size in SIZES), *_both("sbp1_16_64")]
    yield from (Case("paper-sbp", name, {}) for name in spatial + _both(*(f"sbp2_{size}_64" for size in SIZES)))
    for columns in COLUMNS:
        yield from (Case("paper-sbp", name, {"gnb.columns": columns}) for name in ("exhaustive", *_both("sbp2_16_64")))
    yield from (Case("paper-sbp", name, MAP) for name in _both("sbp2_8_64"))
    temporal = [f"snh_{size}_32" for size in reversed(SIZES)] + _both(*(f"tbp_{size}_32" for size in SIZES))
    yield from (Case("paper-tbp", name, {}) for name in temporal)
    for speed in SPEEDS_KMPH:
        yield from (Case("paper-tbp", name, {"ue.speed_kmph": speed}) for name in ("snh_32_32", *_both("tbp_32_32")))


def _both(*names: str) -> list[str]:
    return [each for name in names for each in (name, OWN[name])]


def run_paper(
    out: Folder = None,
    *,
    quick: bool = False,
    drops: int = DROPS,
    seed: int = 0,
    workers: int = 1,
    executor: Any = None,
    progress: Progress | None = None,
) -> Comparison:
    """Every run of the paper, on drops that no model was trained on. `quick` takes shorter drops."""
    runs = []
    baselines = []
    first = dict[str, int]()
    for place, (preset, predictor, settings) in enumerate(cases()):
        scenario = Scenario.load(preset).override((_QUICK[preset] if quick else {}) | settings)
        named = {key: value for key, value in settings.items() if settings is not MAP or key == "network.sites"}
        runs.append(Run(scenario, Plugins(scenario, predictor, None), seed=checked_seed(seed), settings=named))
        baselines.append(place if settings is MAP else first.setdefault(preset, place))
    return run_all(runs, baselines, drops, workers, executor, out, progress)


class Runs:
    """Finds the paper's results by its models' names. With `own`, nrsim's models answer for them."""

    def __init__(self, results: Comparison, own: bool) -> None:
        self._by_label = {each.label: each for each in results}
        self._own = own
        self.drops = len(results[0].manifest["drops"])

    def __call__(self, name: str, setting: str = "") -> Result:
        return self._by_label[(OWN.get(name, name) if self._own else name) + f", {setting}" * bool(setting)]


def is_paper(results: Comparison) -> bool:
    return [each.summary["predictor"] for each in results] == [case.predictor for case in cases()]
