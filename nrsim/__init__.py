"""nrsim: a system-level simulator of 5G-Advanced AI/ML beam management."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nrsim.errors import NrsimError, PluginError
    from nrsim.files.sionna_rt import save_sionna_paths
    from nrsim.lifecycle.contract import Controller, Decision, Kpis
    from nrsim.predictors.contract import Observation, Prediction, Predictor, PredictorSpec
    from nrsim.report.accuracy import plot_gap, plot_top_k
    from nrsim.report.comparison import write_report
    from nrsim.report.geometry import plot_accuracy_map, plot_gap_map, plot_layout, plot_patterns
    from nrsim.report.overhead import plot_measurements, plot_modes, plot_signalling
    from nrsim.report.signalling import plot_beams, plot_messages
    from nrsim.report.throughput import plot_ratios, plot_throughput
    from nrsim.results.comparison import Comparison, load_results
    from nrsim.results.result import Result
    from nrsim.results.storage import load_result
    from nrsim.scenario.scenario import Scenario
    from nrsim.schemes.contract import Choice, Occasion, Scheme, Sweep
    from nrsim.simulation.drop import Simulation
    from nrsim.simulation.finding import load_predictor
    from nrsim.simulation.runner import run
    from nrsim.study.check import check
    from nrsim.study.comparison import compare
    from nrsim.study.environment import BeamManagementEnv as BeamManagementEnv
    from nrsim.training.collection import collect
    from nrsim.training.dataset import Dataset
    from nrsim.training.evaluation import evaluate
    from nrsim.training.trainer import train

__all__ = [
    "Choice", "Comparison", "Controller", "Dataset", "Decision", "Kpis", "NrsimError", "Observation", "Occasion",
    "PluginError", "Prediction", "Predictor", "PredictorSpec", "Result", "Scenario", "Scheme", "Simulation", "Sweep",
    "check", "collect", "compare", "evaluate", "load_predictor", "load_result", "load_results", "plot_accuracy_map",
    "plot_beams", "plot_gap", "plot_gap_map", "plot_layout", "plot_measurements", "plot_messages", "plot_modes",
    "plot_patterns", "plot_ratios", "plot_signalling", "plot_throughput", "plot_top_k", "run", "save_sionna_paths",
    "train", "write_report",
]  # fmt: skip

# Names load on first use, so that `nrsim --help` waits for neither numba nor pandas.
_HOMES = {
    "errors": ("NrsimError", "PluginError"),
    "files.sionna_rt": ("save_sionna_paths",),
    "lifecycle.contract": ("Controller", "Decision", "Kpis"),
    "predictors.contract": ("Observation", "Prediction", "Predictor", "PredictorSpec"),
    "report.accuracy": ("plot_gap", "plot_top_k"),
    "report.comparison": ("write_report",),
    "report.geometry": ("plot_accuracy_map", "plot_gap_map", "plot_layout", "plot_patterns"),
    "report.overhead": ("plot_measurements", "plot_modes", "plot_signalling"),
    "report.throughput": ("plot_ratios", "plot_throughput"),
    "results.comparison": ("Comparison", "load_results"),
    "report.signalling": ("plot_beams", "plot_messages"),
    "results.result": ("Result",),
    "results.storage": ("load_result",),
    "scenario.scenario": ("Scenario",),
    "schemes.contract": ("Choice", "Occasion", "Scheme", "Sweep"),
    "simulation.drop": ("Simulation",),
    "simulation.finding": ("load_predictor",),
    "simulation.runner": ("run",),
    "study.check": ("check",),
    "study.comparison": ("compare",),
    "study.environment": ("BeamManagementEnv",),  # not in __all__, since it needs an extra
    "training.collection": ("collect",),
    "training.dataset": ("Dataset",),
    "training.evaluation": ("evaluate",),
    "training.trainer": ("train",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"nrsim.{module}"), name)
    raise AttributeError(f"module 'nrsim' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
