"""How much work a benchmark does, and on which drops."""

from math import inf, sqrt
from typing import NamedTuple

from nrsim.results.intervals import FEWEST_DROPS
from nrsim.scenario.scenario import Scenario
from nrsim.scenario.sources import pass_names
from nrsim.tuning.search import Round

_DROPS = 10
# They hold whole numbers of the measurement periods up to 160 and 320 ms.
_QUICK_DURATION_S = 0.8
_TUNING_DURATION_S = 1.28
_USUAL_UES = 200  # that the rounds are made for
_MOST_FACTOR = 3
_SEEDS = 2**63
_FEWEST_PASSES = 8  # of a trace, to set some of them aside
_TUNING_PASSES_APART = 3

_QUICK_ROUNDS = (
    Round("likeliest changes", keeps=1, drops=1, hopeless=0),
    Round("periods", keeps=1, drops=1, hopeless=0.96),
    Round("nothing", keeps=1, drops=2, hopeless=0),
)
_FULL_ROUNDS = (
    Round("likeliest changes", keeps=1, drops=2, hopeless=0),
    Round("periods", keeps=1, drops=2, hopeless=0.96),
    Round("all changes", keeps=1, drops=2, hopeless=0.97),
    Round("combination", keeps=2, drops=4, hopeless=0),
)


class Plan(NamedTuple):
    """What a benchmark runs.

    Attributes:
        tuning, reported: the scenario of the drops that settings are chosen on, and of those that are reported.
        drops: how many are reported, unless the user says.
    """

    tuning: Scenario
    tuning_seed: int
    rounds: tuple[Round, ...]
    reported: Scenario
    drops: int
    notes: list[str]


def plan_for(scenario: Scenario, quick: bool, is_scripted: bool, seed: int) -> Plan:
    rounds: tuple[Round, ...] = _QUICK_ROUNDS if quick else _FULL_ROUNDS
    notes: list[str] = []
    if scenario.channel_file:  # more drops would only replay it
        tuning, reported, notes = _split_file(scenario)
        rounds = _scaled(tuple(each._replace(drops=1) for each in rounds), tuning.ues, most_factor=1)
    else:
        rounds = _scaled(rounds, scenario.ues, _MOST_FACTOR)
        # A shorter drop might end before an event, or hold no whole cycle of measured and skipped occasions.
        can_be_shorter = not (is_scripted or scenario.events or scenario.measurement.skipped_occasions)
        reported = _at_most(scenario, _QUICK_DURATION_S if quick and can_be_shorter else inf)
        tuning = _at_most(reported, max(_TUNING_DURATION_S, reported.duration_s / 2) if can_be_shorter else inf)
    if quick:
        notes.append(f"this quick benchmark tuned roughly, on drops of {tuning.duration_s:g} s. Publish a full one")
    drops = FEWEST_DROPS if quick or scenario.channel_file else _DROPS
    return Plan(tuning, (seed + _SEEDS // 2) % _SEEDS, rounds, reported, drops, notes)


def _scaled(rounds: tuple[Round, ...], ues: int, most_factor: int) -> tuple[Round, ...]:
    """A small network's figures scatter more. So it gets more drops, and only a scheme far behind is given up."""
    factor = min(max(_USUAL_UES // ues, 1), most_factor)
    scatter = sqrt(max(_USUAL_UES / (factor * ues), 1))
    return tuple(each._replace(drops=factor * each.drops, hopeless=each.hopeless**scatter) for each in rounds)


def _at_most(scenario: Scenario, duration_s: float) -> Scenario:
    """It also fixes a duration that was rounded up to whole cycles, so that it is the same for every candidate."""
    return scenario.override({"duration_s": min(duration_s, scenario.duration_s)})


def _split_file(scenario: Scenario) -> tuple[Scenario, Scenario, list[str]]:
    """The scenarios to tune and to report on, and a note. A trace with enough passes gives a third to the tuning."""
    trace = scenario.trace
    same_channel = ["the tuning saw the same channel as the reported drops, which flatters legacy and models alike"]
    if scenario.has_array:
        return scenario, scenario, same_channel
    # Without times of its own, a trace would follow each candidate's period.
    timed = {"trace.interval_ms": trace.interval_ms or scenario.measurement.period_ms}
    timed["measurement.period_ms"] = scenario.measurement.period_ms
    names = pass_names(trace)
    if len(names) < _FEWEST_PASSES:
        return scenario.override(timed), scenario.override(timed), same_channel
    for_tuning = names[1::_TUNING_PASSES_APART]
    others = [name for place, name in enumerate(names) if place % _TUNING_PASSES_APART != 1]
    tuning, reported = (scenario.override(timed | {"trace.only": only}) for only in (for_tuning, others))
    return (
        tuning,
        reported,
        [f"{len(for_tuning)} passes were used for tuning, and the other {len(others)} are reported"],
    )
