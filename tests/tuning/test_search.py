"""The search, on made-up merits whose best point is known."""

from types import SimpleNamespace

import numpy as np
import pytest

import nrsim
from nrsim.plugins.run_plugins import Plugins
from nrsim.runs.groups import Run
from nrsim.tuning.entrants import PERIOD, entrant
from nrsim.tuning.plans import plan_for
from nrsim.tuning.search import Search, best_legacy, tune

DEFAULT = nrsim.Scenario()


class MadeUpRunner:
    def __init__(self, merit):
        self.merit = merit
        self.drops = {}

    def results(self, runs, drops):
        self.drops |= dict.fromkeys(runs, drops)
        return [self._result(run, drops) for run in runs.values()]

    def _result(self, run, drops):
        merit = self.merit(run.plugins.predictor.name, run.scenario)
        costs = dict.fromkeys(("csi_rs_per_cell_s", "measurements_per_ue_s", "ul_bits_per_ue_s"), 1)
        summary = {"throughput_mbps": {"geomean": merit}} | costs
        manifest = {"drops": range(drops)}
        answers = {"value": lambda _: merit, "column": lambda *_: np.full(drops, merit)}
        return SimpleNamespace(summary=summary, manifest=manifest, rate_key="throughput_mbps", **answers)


def entrant_for(name, scenario=DEFAULT, reports="periodic", grid=None):
    return entrant(scenario, lambda at, varied: Plugins(at, name, None, varied=varied), grid or {}, reports)


def searched(merit, names, quick=False):
    plan = plan_for(DEFAULT, quick, is_scripted=False, seed=0)
    template = Run(plan.tuning, Plugins(plan.tuning, "genie", None))
    searches = [Search(n, entrant_for(name, plan.tuning), plan.tuning, template) for n, name in enumerate(names)]
    runner = MadeUpRunner(merit)
    tune(searches, plan.rounds, runner, lambda *_: lambda _: None)
    return searches, runner


def bowl(period_ms, memory_reports, margin_db, filter_samples):
    def merit(name, scenario):
        reports = scenario.switching.reports(scenario.measurement.period_ms)
        off = 2 * np.log2(scenario.measurement.period_ms / period_ms) ** 2
        off += abs(np.log2(reports / memory_reports)) / 4 + abs(scenario.switching.margin_db - margin_db)
        return 1 - 0.003 * (off + abs(scenario.measurement.filter_samples - filter_samples) / 2)

    return merit


@pytest.mark.parametrize(
    ("quick", "best"),
    [
        (True, (160, 2, 0, 1)),
        (True, (40, 1, 1, 2)),
        (False, (80, 8, 2, 3)),
        (False, (320, 1, 0, 1)),
        (False, (10, 1, 2, 1)),
    ],
)
def test_it_finds_the_best_of_period_memory_and_margin_together(quick, best):
    [search], _ = searched(bowl(*best), ["exhaustive"], quick)
    scenario = search.leader.run.scenario
    period_ms = scenario.measurement.period_ms
    found = period_ms, scenario.switching.reports(period_ms), scenario.switching.margin_db
    assert (*found, scenario.measurement.filter_samples) == best


def test_a_hopeless_entrant_is_given_up_early_and_few_candidates_get_all_the_drops():
    shape = bowl(80, 3, 1, 1)
    (good, bad), runner = searched(
        lambda name, at: shape(name, at) * (0.8 if name == "bl_8_64" else 1), ["exhaustive", "bl_8_64"]
    )
    assert (best_legacy([bad, good]), bad.is_hopeless) == (good, True)
    assert len(bad.trials) == 3 + 4  # the likeliest changes, and the other periods
    assert sum(drops == max(runner.drops.values()) for drops in runner.drops.values()) <= 3 < len(good.trials)


def test_a_model_has_the_search_of_legacy():
    legacy, model = entrant_for("exhaustive"), entrant_for("spatial_16_64", reports=None)
    assert (model.axes, model.start) == (legacy.axes, legacy.start)


def test_an_event_driven_sweep_is_searched_over_its_own_memory_and_margin():
    axes = entrant_for("exhaustive", reports="event").axes
    assert {"event_reports.count", "event_reports.margin_db", PERIOD} <= axes.keys()


def test_no_period_is_tried_at_which_a_full_sweep_would_fill_the_frame():
    scenario = DEFAULT.override({"gnb.beam_azimuths": 256, "gnb.ssb_azimuths": 64})
    assert min(entrant_for("hierarchical", scenario).axes[PERIOD]) == 20


def test_legacy_is_not_held_to_the_cycle_of_a_temporal_model():
    plan = plan_for(nrsim.Scenario.load("paper-tbp"), quick=False, is_scripted=False, seed=0)
    legacy = entrant_for("exhaustive", plan.reported)
    for period_ms in legacy.axes[PERIOD]:
        scenario = legacy.candidate({**legacy.start, PERIOD: period_ms}, plan.reported).scenario
        assert (scenario.scored_slots, scenario.measurement.skipped_occasions) == (plan.reported.scored_slots, 0)


def test_the_users_values_replace_or_add_axes_where_they_apply():
    grid = {PERIOD: [80, 40], "inference.side": ["network", "ue"], "predictor.price": [0.01, 0.02]}
    legacy, model = entrant_for("exhaustive", grid=grid), entrant_for("adaptive", reports=None, grid=grid)
    assert legacy.axes[PERIOD] == model.axes[PERIOD] == [40, 80]
    assert model.axes.keys() - legacy.axes.keys() == {"inference.side", "predictor.price"}
    assert model.candidate(model.start, DEFAULT).plugins.predictor.arguments == {"price": 0.01}


def test_one_unlucky_ue_decides_no_screening_but_counts_in_the_last_round():
    [search], _ = searched(bowl(80, 3, 1, 1), ["exhaustive"], quick=True)
    usual, better, worse = search.contenders = search.trials[:3]
    usual.log_rates, better.log_rates, worse.log_rates = np.outer([0, 0.005, -0.005], np.ones(100))
    better.log_rates[0] = -1
    for trial in search.contenders:
        trial.merit = {1: np.exp(trial.log_rates.mean())}
    search.rank(is_screening=True)
    assert search.leader is better
    search.rank(is_screening=False)
    assert search.leader is usual
