"""Running drops until the intervals are narrow, and the words and labels of a comparison."""

import json

import numpy as np
import pytest
from helpers import assert_same_tables, cli

import nrsim
from nrsim.results.intervals import Estimate
from nrsim.results.verdict import difference_in_words, outcome_of, verdict_of

PAIR = ["exhaustive", "bl_16_64"]


@pytest.fixture(scope="module")
def tiny(small):
    return small.override({"duration_s": 0.04})


def half_width(interval):
    return np.ptp(interval) / 2


def test_a_comparison_goes_on_until_its_ratio_is_narrow_and_resumes(tiny, tmp_path):
    ten = nrsim.compare(tiny, PAIR, drops=10)[1].summary["ratios"]["throughput_mbps.geomean"]["interval"]
    asked = 0.8 * half_width(ten)
    done = []
    results = nrsim.compare(tiny, PAIR, precision=asked, out=tmp_path, progress=done.append)
    drops = len(results[1].manifest["drops"])
    assert 10 < drops < 40
    assert sum(done) == pytest.approx(2 * drops)
    assert half_width(results[1].summary["ratios"]["throughput_mbps.geomean"]["interval"]) <= asked
    assert any(note.startswith(f"{drops} drops gave throughput_mbps.geomean") for note in results.notes())
    assert_same_tables(results[1], nrsim.run(tiny, PAIR[1], drops=drops))

    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.parquet")}
    again = nrsim.compare(tiny, PAIR, precision=0.19, out=tmp_path)
    assert len(again[1].manifest["drops"]) == drops
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.parquet")}


def test_a_run_has_intervals_and_says_when_it_gives_up(tiny):
    result = nrsim.run(tiny, "exhaustive", precision={"p5": 0.001, "served_within_1db": 0.1}, max_drops=12)
    low, high = result.summary["intervals"]["throughput_mbps.p5"]
    assert low < result.summary["throughput_mbps"]["p5"] < high
    missed, met = result.summary["notes"][-2:]
    assert missed.startswith("the precision was not reached: 12 drops gave throughput_mbps.p5")
    assert met.startswith("12 drops gave served_within_1db")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"precision": 0.5}, "0.5% on the command line"),
        ({"precision": 0}, "above 0"),
        ({"precision": "1%"}, "a share"),
        ({"precision": {}}, "names no figure"),
        ({"precision": {"top_1": 0.01}}, "Did you mean 'top1'"),
        ({"precision": 0.01, "max_drops": 3}, "max_drops"),
        ({"precision": 0.01, "drops": 300}, "max_drops is only 200"),
    ],
)
def test_a_bad_precision_is_refused_before_any_drop(tiny, arguments, cause):
    with pytest.raises(nrsim.NrsimError, match=cause):
        nrsim.compare(tiny, PAIR, progress=pytest.fail, **arguments)


def test_the_command_takes_percentages_and_figures():
    sizes = ["--set", "network.sites=1", "--set", "network.ues=6", "--set", "duration_s=0.04", "--set", "warmup_s=0"]
    done = cli(
        "run", "paper-sbp", *sizes, "--precision", "top1=19 %", "--precision", "0.01", "--max-drops", 10, "--json"
    )
    notes = json.loads(done.stdout)["notes"]
    assert ["±19%" in notes[-2], "geomean" in notes[-1], "±1%" in notes[-1]] == [True] * 3
    assert "write it as 0.5%" in cli("run", "--precision", "0,5%").stderr


@pytest.mark.parametrize(
    "typed",
    [
        "exhaustive, measurement.period_ms=40, link.count_rs=True",
        "exhaustive,link.count_rs = true,measurement.period_ms = 4e1",
    ],
)
def test_a_baseline_is_found_however_its_numbers_are_typed(tiny, typed):
    vary = {"measurement.period_ms": [20, 40], "link.count_rs": [True]}
    results = nrsim.compare(tiny, ["exhaustive"], vary=vary, baseline=typed)
    assert {each.summary["baseline"] for each in results} == {results[1].label}
    with pytest.raises(nrsim.NrsimError, match="not in this comparison"):
        nrsim.compare(tiny, ["exhaustive"], vary=vary, baseline=typed.replace("4", "5"))


@pytest.mark.parametrize(
    ("ratio", "outcome", "words"),
    [
        ((1.029, 1.024, 1.034), "gain", "2.9% (2.4 to 3.4) above"),
        ((1.003, 1.001, 1.005), "no gain", "0.3% (0.1 to 0.5) above"),
        ((1.02, 0.99, 1.05), "no gain", "2.0% (-1.0 to 5.0) above"),
        ((0.997, 0.996, 0.998), "no gain", "0.3% (0.2 to 0.4) below"),
        ((0.83, 0.82, 0.85), "loss", "17.0% (15.0 to 18.0) below"),
        ((1, 1, 1), "no gain", "0.0% above"),
        ((1.2, np.nan, np.nan), "unsettled", "20.0% above"),
    ],
)
def test_a_gain_or_a_loss_needs_its_interval_and_half_a_point(ratio, outcome, words):
    assert (outcome_of(Estimate(*ratio)), difference_in_words(Estimate(*ratio))) == (outcome, words)


def test_a_comparison_has_a_verdict_only_with_enough_drops(tiny):
    few, enough = (verdict_of(nrsim.compare(tiny, ["exhaustive", "bl_8_64"], drops=drops))[0] for drops in (1, 12))
    assert "unsettled" in few
    assert enough.startswith("bl_8_64 is ")
    assert enough.endswith("below exhaustive: a loss.")


def test_ssb_is_counted_alike_whatever_the_period():
    """At 160 ms the first occasion comes 120 ms after the warm-up."""
    scenario = nrsim.Scenario().override({"network.sites": 1, "link.enabled": False, "duration_s": 0.4})
    often, seldom = nrsim.compare(scenario, ["genie"], vary={"measurement.period_ms": [20, 160]})
    for key in ("measurements_per_ue_s", "rs_per_cell_s"):
        assert seldom.summary[key] == pytest.approx(often.summary[key])
    sweep = nrsim.run(seldom.scenario, "exhaustive")
    assert sweep.summary["csi_rs_per_cell_s"] == pytest.approx(64 / 0.16)
