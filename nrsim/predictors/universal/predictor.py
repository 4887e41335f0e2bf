"""The predictor: it works out the beams' patterns from the scenario, and hands them to the network with each call."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from hashlib import sha256
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

import numpy as np

from nrsim.errors import NrsimError
from nrsim.nr.reports import NOT_REPORTED_DBM
from nrsim.predictors.contract import Observation, Prediction, PredictorSpec
from nrsim.predictors.onnx_file import session_of
from nrsim.predictors.universal.geometry import geometry_of, guessed_geometry
from nrsim.predictors.universal.inputs import Conditions, Setup, feeds_of, setup_for
from nrsim.predictors.universal.set_b import chosen_set_b
from nrsim.scenario.scenario import Scenario

UNIVERSAL = "universal"
FORMAT_KEY = "nrsim.universal"  # in the file's metadata
FORMAT = "1"
OUTPUTS = ("scores", "probability", "rsrp_dbm")
ARGUMENTS = ("beams", "set_b", "set_b_codebook", "set_b_patterns", "history", "horizon", "partial_reports")
# It reads these even where they place or move no UE.
DEPLOYMENT_KEYS = frozenset(["network.isd_m", "network.min_distance_m", "ue.speed_kmph"])
TRAINED_HISTORY = 4
_USUAL_SHARE = 1 / 4  # of Set A, in Set B
_FEWEST_USUAL_BEAMS = 4
_LARGEST_FILE_BYTES = 20_000_000
_MARK = b"\x0a\x0fnrsim.universal\x12"  # how protobuf writes that key


def is_universal(path: Path) -> bool:
    """Whether the recipe `universal` wrote this ONNX file."""
    with suppress(OSError):  # the reader of all other models says what is wrong
        return path.stat().st_size < _LARGEST_FILE_BYTES and path.is_file() and _MARK in path.read_bytes()
    return False


def open_universal(path: Path, **_: Any) -> Callable[..., UniversalPredictor]:
    """What makes a predictor of this file, once the scenario is known."""
    return partial(UniversalPredictor, path.stem, path.read_bytes())


class UniversalPredictor:
    """It is told what a gNB knows of its own beams and deployment, and nothing of the channel.

    Args:
        beams: how many to measure, and it chooses which. By default a quarter of Set A.
        set_b, set_b_codebook, set_b_patterns, history, horizon, partial_reports: as in a `PredictorSpec`.
    """

    batch = None  # it runs at any batch size

    def __init__(
        self,
        name: str,
        content: bytes,
        scenario: Scenario,
        beams: int | None = None,
        set_b: Sequence[int] | None = None,
        set_b_codebook: Literal["set_a", "ssb"] = "set_a",
        set_b_patterns: Sequence[Sequence[int]] | None = None,
        history: int | None = None,
        horizon: int | None = None,
        partial_reports: bool = True,
    ) -> None:
        self.name = name
        self.content = content
        self.sha256 = sha256(content).hexdigest()
        self.metadata: dict[str, str] = session_of(content).get_modelmeta().custom_metadata_map
        if self.metadata.get(FORMAT_KEY) != FORMAT:
            raise NrsimError("its inputs are not those that this version of nrsim gives. Upgrade nrsim.")
        gnb = scenario.gnb
        timing = scenario.measurement
        is_temporal = timing.skipped_occasions > 0
        if set_b_patterns is not None and set_b is None:
            raise NrsimError("with set_b_patterns, give set_b too: all the beams that they hold.")
        usual_history = min(timing.measured_occasions, TRAINED_HISTORY) if is_temporal else 1
        self.spec = PredictorSpec(
            gnb.set_a,
            _set_b(content, scenario, beams, set_b, set_b_codebook),
            history=usual_history if history is None else history,
            horizon=max(timing.skipped_occasions, 1) if horizon is None else horizon,
            set_b_codebook=set_b_codebook,
            codebook_id=gnb.codebook_id,
            partial_reports=partial_reports,
            set_b_patterns=set_b_patterns,
        )
        on_ssb = set_b_codebook == "ssb"
        if on_ssb and max(self.spec.set_b) >= gnb.ssb_beams:
            raise NrsimError(f"set_b names beam {max(self.spec.set_b)}, but there are {gnb.ssb_beams} SSB beams.")
        self._scenario = scenario
        self._first_resource = gnb.set_a if on_ssb else 0
        self._ahead = [is_temporal + step for step in range(self.spec.horizon)]
        self._setups = dict[tuple[int, ...], Setup[np.ndarray]]()

    def setup(self, beams: Sequence[int]) -> Setup[np.ndarray]:
        if (key := tuple(beams)) not in self._setups:
            scenario = self._scenario
            spacing = self.spec.set_a / len(self.spec.set_b)
            geometry = geometry_of(scenario) if scenario.has_array else guessed_geometry(scenario.gnb, spacing)
            resources = [self._first_resource + beam for beam in beams]
            self._setups[key] = setup_for(geometry, resources, Conditions.of(scenario), self.spec.history, self._ahead)
        return self._setups[key]

    def feeds(self, seen: Observation) -> dict[str, np.ndarray]:
        rsrp_dbm = np.where(seen.reported, seen.rsrp_dbm, NOT_REPORTED_DBM)
        return feeds_of([rsrp_dbm, seen.reported, self._is_measured(seen)], self.setup(seen.beams.tolist()))

    def predict(self, seen: Observation) -> Prediction:
        outputs = session_of(self.content).run(OUTPUTS, self.feeds(seen))
        scores, probability, rsrp_dbm = (each[..., : self.spec.set_a] for each in outputs)
        if scores.shape != outputs[0].shape:  # Set A was repeated
            probability = (probability + 1e-12) / (probability + 1e-12).sum(axis=2, keepdims=True)
        return Prediction(scores, probability, rsrp_dbm)

    def _is_measured(self, seen: Observation) -> np.ndarray:
        """A beam that was measured and not reported is weak. Which pattern an occasion had shows in its report."""
        patterns = np.array([np.isin(seen.beams, each) for each in self.spec.set_b_patterns or [self.spec.set_b]])
        pattern = (seen.reported @ patterns.T.astype(np.float32)).argmax(axis=2)
        return patterns[pattern] & seen.reported.any(axis=2, keepdims=True) | seen.reported


def _set_b(
    model: bytes, scenario: Scenario, beams: int | None, set_b: Sequence[int] | None, codebook: str
) -> Sequence[int]:
    set_a = scenario.gnb.set_a
    if codebook not in ("set_a", "ssb"):
        raise NrsimError(f"set_b_codebook must be 'set_a' or 'ssb', not {codebook!r}.")
    if beams is not None and (set_b is not None or codebook == "ssb"):
        raise NrsimError("beams is how many beams of Set A it picks itself. Give either that or a Set B.")
    if set_b is not None:
        return set_b
    if codebook == "ssb":
        return range(scenario.gnb.ssb_beams)
    if beams is None:
        beams = min(max(round(_USUAL_SHARE * set_a), _FEWEST_USUAL_BEAMS), set_a)
    if isinstance(beams, bool) or not isinstance(beams, Integral) or not 1 <= beams <= set_a:
        raise NrsimError(f"beams must be a whole number from 1 to {set_a}, not {beams!r:.80}.")
    if scenario.has_array:
        return chosen_set_b(model, geometry_of(scenario), beams)
    return [(2 * number + 1) * set_a // (2 * beams) for number in range(beams)]
