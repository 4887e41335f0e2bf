"""The overhead that follows from a predictor's spec alone, for `evaluate`. The closed loop counts its own."""

import numpy as np

from nrsim.nr.reports import PredictionLayout
from nrsim.predictors.contract import PredictorSpec
from nrsim.ran.reporting import decoded_dbm, quantiser
from nrsim.scenario.scenario import Scenario
from nrsim.schemes.predicted import set_b_sweep


def nominal_overhead(spec: PredictorSpec, scenario: Scenario, side: str) -> dict[str, float]:
    """Against a sweep of Set A and its legacy report at every occasion (TR 38.843 6.3.1).

    Only Set B and its periodic reports count: no monitoring, second round or SSB tracking.
    """
    timing = scenario.measurement
    set_a = scenario.gnb.set_a
    measured = timing.measured_occasions if timing.skipped_occasions else 1
    cycle = measured + timing.skipped_occasions
    if side == "ue":
        # The last measured occasion of a cycle also reports the predicted ones.
        instants = [1] * (measured - 1) + [1 + min(spec.horizon, timing.skipped_occasions)]
        cycle_bits = sum(_prediction_bits(scenario, each) for each in instants)
    else:
        cycle_bits = measured * _measurement_bits(scenario, len(spec.set_b), set_b_sweep(spec, scenario).strongest)
    legacy_bits = cycle * _measurement_bits(scenario, set_a, scenario.signalling.legacy_report_beams)
    return {
        "mor_option1": 1 - measured * len(spec.set_b) / (cycle * set_a),
        "report_bits_per_ue_s": 1000 * cycle_bits / (cycle * timing.period_ms),
        "uci_reduction": 1 - cycle_bits / legacy_bits,
    }


def _measurement_bits(scenario: Scenario, beams: int, strongest: int | None) -> int:
    _, sizes = decoded_dbm(scenario.signalling, np.zeros((1, beams)), np.arange(beams), strongest)
    return sum(sizes)


def _prediction_bits(scenario: Scenario, instants: int) -> int:
    set_a = scenario.gnb.set_a
    steps = quantiser(scenario.signalling) if scenario.inference.report_rsrp else None
    return PredictionLayout(set_a, min(scenario.inference.top_k, set_a), instants, steps).bits
