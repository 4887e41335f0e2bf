"""One predictor or scheme, on many drops."""

from collections.abc import Sequence
from typing import Any, Unpack

from nrsim.plugins.extensions import GivenExtensions
from nrsim.plugins.run_plugins import Plugins
from nrsim.results.comparison import add_intervals
from nrsim.results.intervals import FEWEST_DROPS
from nrsim.results.precision import MOST_DROPS, Precision, over_own_value
from nrsim.results.result import Result
from nrsim.runs.groups import Run
from nrsim.runs.runner import Folder, precision_goal, running
from nrsim.runs.workers import Progress
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.offered_load import with_offered_load
from nrsim.simulation.simulation import ScenarioLike, Script, checked_seed


def run(
    scenario: ScenarioLike = "default",
    predictor: Any = None,
    *,
    script: Script | None = None,
    controller: Any = None,
    drops: int = 1,
    precision: Precision = None,
    max_drops: int = MOST_DROPS,
    seed: int = 0,
    workers: int = 1,
    executor: Any = None,
    out: Folder = None,
    progress: Progress | None = None,
    set_b: Sequence[int] | None = None,
    training_drops: bool = False,
    summary_only: bool = False,
    **extensions: Unpack[GivenExtensions],
) -> Result:
    """Run a predictor or scheme on `drops` independent drops.

    Args:
        scenario: a Scenario, a preset's name or a TOML file.
        predictor: an object, a class, or anything `load_predictor` takes. By default, the scenario's.
        script: called with each drop's Simulation, and run as a SimPy process.
        controller: replaces the built-in controller.
        precision: go on beyond `drops` until the 95% interval of the geometric-mean throughput is within this share
            either way. For other figures, give a share for each key: `{"p5": 0.015, "top1": 0.01}`.
        max_drops: where that ends, whatever the interval is.
        workers: local processes. The result does not depend on it.
        executor: in their place, a `concurrent.futures` executor, a Dask client, or a Dask scheduler's address.
        out: a new or empty folder, to which the tables stream; or that of the same run, which then goes on.
        progress: told each amount of work that is done, in drops.
        set_b: the Set B of an ONNX file that does not state its own.
        training_drops: run on the drops that `collect` takes with this seed. No other run meets them.
        summary_only: leave the tables `beams`, `messages` and `modes` empty, and any that are recorded.
        extensions: your own `procedures`, `scheduler`, `traffic`, `mobility` and `kpis`.
    """
    scenario = with_offered_load(Scenario.load(scenario), extensions)
    plugins = Plugins(scenario, predictor, controller, set_b, extensions=extensions)
    runs = {".": Run(scenario, plugins, script, checked_seed(seed), training_drops, summary_only)}
    goal = precision_goal(precision, max_drops, over_own_value, runs["."])
    with running(runs, drops, workers, executor, out, progress, goal) as runner:
        [result] = runner.final_results(runs)
        if len(result.manifest["drops"]) >= FEWEST_DROPS:
            add_intervals(result)
        runner.write_manifests(runs, [result])
    return result
