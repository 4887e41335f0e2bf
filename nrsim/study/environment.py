"""A Gymnasium environment, in which an agent chooses what each UE measures."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from nrsim.errors import NrsimError
from nrsim.nr.reports import NOT_REPORTED_DBM
from nrsim.plugins.extensions import Extensions, GivenExtensions
from nrsim.plugins.loader import find_plugin, refuse_genie
from nrsim.predictors.contract import Observation
from nrsim.scenario.scenario import Scenario
from nrsim.schemes.contract import Choice, Occasion, Scheme, Sweep
from nrsim.simulation.simulation import ScenarioLike, Script, Simulation

try:
    import gymnasium
    from gymnasium import spaces
except ImportError:
    raise NrsimError('The environment needs the `rl` extra. In the checkout, run: pip install ".[rl]"') from None

CHOICES = ("spatial_8_64", "spatial_16_64", "spatial_32_64", "exhaustive")
_HIGHEST_DBM = 30.0
_WORST_GAP_DB = 30.0


class _Steered:
    """A scheme that gives each UE the sweep of the scheme that the agent chose for it, and notes what came of it."""

    has_model = False

    def __init__(self, scenario: Scenario, schemes: Sequence[Scheme]) -> None:
        self._schemes = schemes
        self._by_sweep = dict[tuple[int, ...], tuple[Scheme, np.ndarray]]()
        self.uses_switching = all(getattr(scheme, "uses_switching", False) for scheme in schemes)
        self.action, self.beams_measured = np.zeros((2, scenario.ues), int)
        self.rsrp_dbm = np.full((scenario.ues, scenario.gnb.resources), NOT_REPORTED_DBM, np.float32)
        self.confidence = np.zeros(scenario.ues, np.float32)
        self._set_a = scenario.gnb.set_a

    def measure(self, occasion: Occasion) -> list[Sweep | None]:
        if occasion.index >= occasion.scenario.scored_occasions.stop:
            return [None] * len(occasion.ue)  # planned, but after the end
        sweeps: list[Any] = [scheme.measure(occasion) for scheme in self._schemes]
        if not all(isinstance(sweep, Sweep) for sweep in sweeps) or len({tuple(s.beams) for s in sweeps}) < len(sweeps):
            raise NrsimError("each choice must give all its UEs one sweep, and no two choices the same beams.")
        for sweep, scheme in zip(sweeps, self._schemes, strict=True):
            self._by_sweep[sweep.beams] = scheme, sweep.resources(self._set_a)
        self.beams_measured = np.array([0, *(len(sweep.beams) for sweep in sweeps)])[self.action]
        self.rsrp_dbm[:] = NOT_REPORTED_DBM
        self.confidence[:] = 0
        return [[None, *sweeps][choice] for choice in self.action[occasion.ue]]

    def choose(self, seen: Observation) -> Choice:
        scheme, resources = self._by_sweep[tuple(seen.beams.tolist())]
        self.rsrp_dbm[seen.ue[:, None], resources] = seen.rsrp_dbm[:, -1]
        choice = scheme.choose(seen)
        self.confidence[seen.ue] = 1 if choice.probability is None else choice.probability[:, 0].max(axis=1)
        if choice.second_round is not None:
            self.beams_measured[seen.ue] += choice.second_round.sum(axis=1)
        return choice


class BeamManagementEnv(gymnasium.Env):
    """A step is one measurement occasion, and an episode one drop, warm-up included.

    The action holds a number for each UE: 0 measures nothing, and n runs the n-th of `choices`. The observation is what
    the network was told at that occasion: `rsrp_dbm` [ue, Set A and then SSB], which is -156 where not reported, and
    each model's `confidence` [ue]. The reward is the mean over UEs of minus the true gap of the beam in use, in dB, and
    minus `beam_cost_db` for each beam measured. `info` has both for each UE. Monitoring is off: the agent decides.
    `extensions` are as for `run`.
    """

    def __init__(
        self,
        scenario: ScenarioLike = "paper-sbp",
        choices: Sequence[Any] = CHOICES,
        beam_cost_db: float = 0.02,
        script: Script | None = None,
        **extensions: Unpack[GivenExtensions],
    ) -> None:
        self.scenario = scenario = Scenario.load(scenario).override({"monitoring.enabled": False})
        if scenario.inference.side == "ue" or scenario.measurement.skipped_occasions or scenario.ue.legacy_share:
            raise NrsimError(
                "The agent is the network's, and decides at every occasion for every UE: leave "
                "inference.side, measurement.skipped_occasions and ue.legacy_share unset."
            )
        if isinstance(choices, str) or not choices:
            raise NrsimError("choices must be a list of predictors or schemes.")
        self._plugins = list(map(find_plugin, choices))
        self._beam_cost_db = float(beam_cost_db)
        self._script = script
        for plugin in self._plugins:
            refuse_genie(plugin, "choices")
        self._extensions: dict[str, Any] = Extensions(scenario, extensions).as_arguments()
        self.action_space = spaces.MultiDiscrete([1 + len(choices)] * scenario.ues)
        self.observation_space = spaces.Dict(
            rsrp_dbm=spaces.Box(NOT_REPORTED_DBM, _HIGHEST_DBM, (scenario.ues, scenario.gnb.resources)),
            confidence=spaces.Box(0, 1, (scenario.ues,)),
        )
        self.simulation: Simulation | None = None
        self._seed = 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """With a seed, drop 0 of a run with that seed. Without one, the next drop."""
        super().reset(seed=seed)
        drop = 0 if seed is not None or self.simulation is None else self.simulation.drop + 1
        if drop == 0:
            self._seed = int(self.np_random.integers(2**32)) if seed is None else seed

        def agent() -> _Steered:
            return _Steered(self.scenario, [plugin.scheme(self.scenario) for plugin in self._plugins])

        self.simulation = Simulation(
            self.scenario, agent, seed=self._seed, drop=drop, script=self._script, **self._extensions
        )
        self._steered: _Steered = self.simulation.predictor
        return self._observation(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        sim = self.simulation
        scenario = self.scenario
        if sim is None or sim.finished:
            raise NrsimError("Call reset before the first step of each episode.")
        if not self.action_space.contains(np.asarray(action)):
            raise NrsimError(f"An action holds a whole number from 0 to {len(self._plugins)} for each of the UEs.")
        self._steered.action = np.array(action)
        # To just before the next occasion is planned, or to the end if none is left.
        following = (sim.slot + scenario.planning_slots) // scenario.period_slots + 1
        until = following * scenario.period_slots - scenario.planning_slots * (
            following < scenario.scored_occasions.stop
        )
        sim.step((until - max(sim.slot, 0)) / scenario.carrier.slots_per_s)

        truth_dbm = sim.true_rsrp_dbm
        gap_db = np.full(scenario.ues, _WORST_GAP_DB)
        for ue, beam in (pair for gnb in sim.gnbs for pair in gnb.beams.items() if pair[1] is not None):
            gap_db[ue] = min(truth_dbm[ue].max() - truth_dbm[ue, beam], _WORST_GAP_DB)
        info = {"gap_db": gap_db, "beams_measured": self._steered.beams_measured.copy()}
        reward = -float(np.mean(gap_db + self._beam_cost_db * info["beams_measured"]))
        return self._observation(), reward, False, sim.finished, info

    def _observation(self) -> dict[str, np.ndarray]:
        steered = self._steered
        return {
            "rsrp_dbm": steered.rsrp_dbm.clip(NOT_REPORTED_DBM, _HIGHEST_DBM),
            "confidence": steered.confidence.clip(0, 1),
        }


gymnasium.register("nrsim/BeamManagement-v0", f"{__name__}:BeamManagementEnv")
