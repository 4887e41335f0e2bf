import numpy as np
import pytest
from matplotlib.figure import Figure

import nrsim

PERIOD = "measurement.period_ms"


def test_by_default_it_draws_the_geometric_mean_with_a_line_for_each_predictor(swept):
    axes = nrsim.plot_sweep(swept)
    lines = {line.get_label(): line for line in axes.lines}
    assert list(lines) == ["exhaustive", "bl_8_64", "genie"]
    assert list(lines["bl_8_64"].get_xdata()) == [10, 20, 40]
    assert list(lines["bl_8_64"].get_ydata()) == [each.summary["throughput_mbps"]["geomean"] for each in swept[1::3]]
    bars = [segment[:, 1].tolist() for segment in axes.collections[1].get_segments()]
    assert bars == [each.summary["intervals"]["throughput_mbps.geomean"] for each in swept[1::3]]
    assert axes.get_ylim()[0] < np.min(bars) < np.max(bars) < axes.get_ylim()[1]
    assert axes.get_xlim()[0] < 10 < 40 < axes.get_xlim()[1]


def test_the_ratio_of_a_users_kpi_is_the_summarys(swept):
    table = nrsim.plot_sweep.table(swept, "energy_mj.mean", ratio=True)
    stored = [each.summary["ratios"]["energy_mj.mean"] for each in swept]
    assert table.value.tolist() == [each["value"] for each in stored]
    assert table[["low", "high"]].to_numpy().tolist() == [each["interval"] for each in stored]
    axes = Figure().add_subplot()
    assert nrsim.plot_sweep(swept, "energy_mj.mean", ratio=True, axes=axes) is axes
    assert axes.get_ylabel().replace("\n", " ") == "Energy, mean, over that of exhaustive at the same settings"


def test_other_settings_make_lines_and_categories_keep_their_order(renamed):
    results = renamed([("mine", {"scheduler": name, "predictor.k": k}) for name in ("Mine", None) for k in (1, 8, 64)])
    by_number = nrsim.plot_sweep(results, "top1")
    assert (by_number.get_xlabel(), by_number.get_xscale()) == ("Predictor k", "log")
    assert [line.get_label() for line in by_number.lines] == ["mine, scheduler Mine", "mine, scheduler default"]
    by_category = nrsim.plot_sweep(results, "top1", "scheduler")
    assert [label.get_text() for label in by_category.get_xticklabels()] == ["Mine", "default"]
    assert len(by_category.lines) == 3


def test_separate_runs_give_what_a_comparison_gives(brief, swept):
    cases = [(name, period) for period in (10, 20) for name in ("exhaustive", "bl_8_64")]
    runs = [nrsim.run(brief.override({PERIOD: period}), name, drops=5) for name, period in cases]
    compared = [swept[place] for place in (0, 1, 3, 4)]
    for as_ratio in (False, True):
        own, theirs = (nrsim.plot_sweep.table(each, ratio=as_ratio) for each in (runs, compared))
        assert own.line.tolist() == theirs.line.tolist()
        columns = [PERIOD, "value", "low", "high"]
        assert own[columns].to_numpy() == pytest.approx(theirs[columns].to_numpy())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"figure": "top11"}, "Did you mean 'top1'"),
        ({"figure": "throughput_mbps"}, "Choose one of: throughput_mbps.p5"),
        ({"figure": "latency_ms.p50"}, "None of these results has a value"),
        ({"figure": "sinr_db.p5", "ratio": True}, "no ratio of 'sinr_db.p5'"),
        ({"figure": Figure().add_subplot()}, "Give axes as axes="),
        ({"setting": "ue.speed_kmph"}, f"They differ in: {PERIOD}"),
    ],
)
def test_a_mistake_is_named(swept, arguments, message):
    with pytest.raises(nrsim.NrsimError, match=message):
        nrsim.plot_sweep(swept, **arguments)


def test_results_at_one_setting_are_no_sweep(swept):
    with pytest.raises(nrsim.NrsimError, match="differ in a setting"):
        nrsim.plot_sweep(swept[:3])
