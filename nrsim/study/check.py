"""What is wrong with a predictor or a scheme, what it costs, and how well it does in a short run."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from nrsim.errors import NrsimError, PluginError
from nrsim.plugins.loader import Plugin, find_plugin, has, refuse_genie
from nrsim.plugins.model_facts import OnnxModel, flops_per_inference, held
from nrsim.plugins.pickling import CannotPickle, packed
from nrsim.predictors import onnx_size
from nrsim.predictors.baselines import StrongestMeasured
from nrsim.predictors.contract import PredictorSpec
from nrsim.runs.run import run
from nrsim.scenario.scenario import Scenario
from nrsim.schemes.contract import Sweep
from nrsim.schemes.predicted import Predicted
from nrsim.simulation.memory_caps import explaining_memory_errors
from nrsim.simulation.simulation import ScenarioLike, Simulation, checked_seed
from nrsim.study.check_calls import DECISIONS, Recorder
from nrsim.study.check_extension import check_extension, extension_roles
from nrsim.study.check_faults import Findings, Trial

_FIGURES = ("top1", "top4", "within_1db", "gap_db", "served_within_1db", "mor_ue", "samples")
_MEASURES = ("bytes", "parameters", "flops", "latency_us", "batch", "batch_latency_us_per_ue", "accuracy", "baseline")
_OCCASIONS = 20
_CYCLES = 2


@explaining_memory_errors()
def check(
    predictor: Any,
    scenario: ScenarioLike | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    set_b: Sequence[int] | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """A report, as docs/check.md describes it. It is `sound` if it has no `findings`.

    Args:
        predictor: an object, a class, or anything `load_predictor` takes. Or an extension, of any role.
        scenario: by default, a preset that fits the predictor's spec. Only its start is run.
        settings: changes to it. With `duration_s` among them, all of that is run.
        set_b: the Set B of an ONNX file that does not state its own.
    """
    plugin = find_plugin(predictor, set_b=set_b)
    if roles := extension_roles(plugin):
        return check_extension(plugin, roles, scenario, settings or {}, checked_seed(seed))
    checking = _Check(plugin, scenario, dict(settings or {}), checked_seed(seed))
    refuse_genie(checking.plugin, "check")
    with np.errstate(all="ignore"):  # what comes of it is a finding
        checking.examine()
    findings = checking.findings.as_list()
    return {"predictor": checking.plugin.name, "sound": not findings, "findings": findings} | checking.report


def _fitting(instance: Any) -> tuple[str, dict[str, Any]]:
    """The preset, and changes to it, that give a predictor the sizes and the period that it was made for."""
    spec = getattr(instance, "spec", None)
    changes = dict[str, Any]()
    if hasattr(instance, "update"):
        changes["monitoring.enabled"] = True
    if not isinstance(spec, PredictorSpec):
        return "paper-sbp", changes
    temporal = Scenario.load("paper-tbp")
    is_temporal = spec.horizon > 1 or spec.set_a == temporal.gnb.set_a
    name = "paper-tbp" if is_temporal and spec.set_b_codebook == "set_a" else "paper-sbp"
    preset = Scenario.load(name)
    if spec.set_a != preset.gnb.set_a:
        zeniths_deg = preset.gnb.beam_zeniths_deg
        if spec.set_a % len(zeniths_deg):
            zeniths_deg = changes["gnb.beam_zeniths_deg"] = list(zeniths_deg[:1])  # type: ignore[assignment]
        changes["gnb.beam_azimuths"] = spec.set_a // len(zeniths_deg)
    if spec.period_ms not in (None, preset.measurement.period_ms):
        changes["measurement.period_ms"] = spec.period_ms
    return name, changes


def _spec_of(sweep: Sweep, scenario: Scenario) -> PredictorSpec:
    codebook: Any = "own" if sweep.weights is not None else "ssb" if sweep.rs == "ssb" else "set_a"
    return PredictorSpec(
        scenario.gnb.set_a,
        sweep.beams,
        set_b_codebook=codebook,
        partial_reports=sweep.strongest is not None,
        set_b_patterns=sweep.patterns,
        set_b_weights=sweep.weights,
    )


class _Check:
    def __init__(self, plugin: Plugin, given: ScenarioLike | None, settings: dict[str, Any], seed: int) -> None:
        self.plugin = plugin
        self.findings = Findings()
        self.notes = list[str]()
        self._given = given
        self._settings = settings
        self._seed = seed
        self.report: dict[str, Any] = {}
        self._use("paper-sbp" if given is None else given, settings)
        self.report |= dict.fromkeys(_MEASURES) | {"operators_not_counted": [], "notes": self.notes}

    def examine(self) -> None:
        if (instance := self._fitted()) is None:
            self.notes.append("Nothing else can be examined until that is mended")
            return
        try:
            packed(self.plugin)
        except CannotPickle as error:
            self.findings.add("travel", f"It cannot be sent to a worker: {error.__cause__}")
        self._size(instance)
        recorder, summary = self._run(instance)
        is_scheme = has(instance, "measure", "choose")
        if not any(call.method in DECISIONS for call in recorder.calls):
            if summary is not None and not recorder.has_failed:
                self.findings.add("idle", "It was never asked for a beam")
            return
        trial = Trial(partial(self.plugin.make, self._scenario), recorder.calls, self._scenario, self.findings)
        sweeps = recorder.sweeps - {None}
        is_partial = any(each.strongest for each in sweeps) if is_scheme else instance.spec.partial_reports
        self.notes += trial.examine(is_partial)
        self._speed(instance, trial)
        if recorder.has_failed or summary is None:
            self.notes.append("It failed in the run, so it has no accuracy")
        else:
            self.notes += summary["notes"]
            self.report["accuracy"] = {key: summary[key] for key in _FIGURES}
        if len(sweeps) > 1 or hasattr(instance, "choose_set_b"):
            self.notes.append("Its sweeps vary, so there is no baseline with the same Set B")
        else:
            self._baseline(_spec_of(sweeps.pop(), self._scenario) if is_scheme else instance.spec)

    def _use(self, source: ScenarioLike, settings: dict[str, Any]) -> None:
        scenario = Scenario.load(source).override(settings)
        timing = scenario.measurement
        short_s = scenario.occasion_s(max(_OCCASIONS * (not timing.skipped_occasions), _CYCLES * timing.cycle))
        duration_s = scenario.duration_s if "duration_s" in settings else min(short_s, scenario.duration_s)
        self._scenario = scenario.override({"duration_s": duration_s, "link.enabled": False})
        name = "the given scenario" if isinstance(source, Scenario) else str(source)
        self.report |= {"scenario": name, "settings": settings, "duration_s": duration_s}

    def _fitted(self) -> Any:
        """An instance, and with it a scenario that it fits: another one, if the given one will not do."""
        if (instance := self._made()) is None or (self._given is not None and self._fits(instance)):
            return instance
        name, changes = _fitting(instance)
        kept = {k: v for k, v in changes.items() if not (self._scenario.beam_file and k.startswith("gnb.beam_"))}
        tried = [kept | self._settings] * (self._given is None) + [self._settings | kept, changes]
        for number, settings in enumerate(tried):
            try:
                self._use(name, settings)
            except NrsimError as error:
                self.findings.add("fit", f"{name} cannot be made to fit it: {error}")
                continue
            if (instance := self._made()) is None or self._fits(instance):
                if number or self._given is not None:
                    self.notes.append("It does not fit as asked, so it was examined on a scenario that it does fit")
                return instance
        return None

    def _made(self) -> Any:
        try:
            return self.plugin.make(self._scenario)
        except NrsimError as error:
            self.findings.add("copy" if "its own copy" in str(error) else "make", str(error))
            return None

    def _fits(self, instance: Any) -> bool:
        try:
            if not has(instance, "measure", "choose"):
                Predicted(instance, self._scenario)
        except NrsimError as error:
            self.findings.add("fit", f"{self.plugin.name}: {error}")
            return False
        return True

    def _run(self, instance: Any) -> tuple[Recorder, dict[str, Any] | None]:
        """The calls that a run made to it, and the summary if that run ended."""
        complain = partial(self.findings.add_error, case="a run")

        def recorded() -> Recorder:
            return Recorder(instance, self._scenario, complain)

        recorded.__name__ = self.plugin.name  # errors and notes are to name the plugin
        recorder = recorded()
        try:
            sim = Simulation(self._scenario, recorded, seed=self._seed)
            recorder = sim.predictor
            return recorder, sim.run().summary
        except PluginError as error:  # the scenario asks it for something that it does not give
            self.findings.add("run", str(error))
            return recorder, None

    def _size(self, instance: Any) -> None:
        if isinstance(instance, OnnxModel):
            self.report |= {"bytes": len(instance.content), "parameters": onnx_size.parameters(instance.content)}
            return
        self.notes.append("It is Python code, whose FLOPs cannot be counted. Export it to ONNX for a count")
        try:
            self.report["bytes"], self.report["parameters"], _ = held(instance)
        except Exception as error:  # pickling runs the plugin's own code
            self.notes.append(f"Its size is unknown: {error}")

    def _speed(self, instance: Any, trial: Trial) -> None:
        alone_s = trial.latency_s(1)
        together_s = trial.latency_s(trial.ues)
        self.report |= {
            "latency_us": alone_s and alone_s * 1e6,
            "batch": trial.ues,
            "batch_latency_us_per_ue": together_s and together_s * 1e6 / trial.ues,
        }
        if isinstance(instance, OnnxModel) and alone_s is not None:
            total, self.report["operators_not_counted"] = flops_per_inference(instance)
            self.report["flops"] = total or None
            self.notes += ["It has none of the operators whose FLOPs are counted"] * (not total)

    def _baseline(self, spec: PredictorSpec) -> None:
        try:
            summary = run(self._scenario, StrongestMeasured(spec, self._scenario.gnb), seed=self._seed).summary
        except NrsimError as error:
            self.notes.append(f"There is no baseline: {str(error).rstrip('.')}")
        else:
            self.report["baseline"] = {key: summary[key] for key in _FIGURES}
