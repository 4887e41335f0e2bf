"""The most that a Rel-19 UE can declare (TS 38.306 4.2.7.2; MIMO-ParametersPerBand of TS 38.331)."""

from math import ceil
from typing import Any

from nrsim.nr.configuration import Configuration
from nrsim.scenario.scenario import Scenario

# By the column of the `cells` table that holds what a run asked for.
_LIMITS = {
    "most_set_b_at_ue": (16, "a Set B of {} beams for a model at the UE"),
    "most_csi_rs": (64, "{} CSI-RS to measure"),
    "most_reports": (4, "{} periodic reports at one occasion"),
}


class Demands:
    """`most` holds the largest of each kind that any configuration of a drop has asked of a UE."""

    def __init__(self, scenario: Scenario) -> None:
        self._set_a = scenario.gnb.set_a
        self._report_beams = scenario.signalling.max_report_beams
        self.most = dict.fromkeys(_LIMITS, 0)

    def note(self, configuration: Configuration) -> None:
        # BM-Case 2, whose sweeps rest at skipped occasions, may have as many as can be measured.
        spatial = [sweep for sweep in configuration.sweeps.values() if sweep.side == "ue" and not sweep.skips]
        reports = [
            1 if sweep.strongest else ceil(len(sweep.in_turn(0).beams) / self._report_beams)
            for sweep, _ in configuration.reports
        ]
        asked = {
            "most_set_b_at_ue": max((len(sweep.in_turn(0).beams) for sweep in spatial), default=0),
            "most_csi_rs": int(configuration.measured[: self._set_a].sum()) + len(configuration.extra),
            "most_reports": sum(reports) + len(configuration.at_ue),
        }
        self.most = {name: max(most, asked[name]) for name, most in self.most.items()}


def beyond_rel19(cells: Any) -> list[str]:
    """From a run's `cells` table, in Arrow."""
    asked = {name: int(cells[name].to_numpy().max()) for name in _LIMITS}
    return [
        f"{text.format(asked[name])}, where the most is {most}"
        for name, (most, text) in _LIMITS.items()
        if asked[name] > most
    ]
