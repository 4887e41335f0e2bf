"""Ratios, intervals, and the report."""

import html
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import Strongest, cli
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from matplotlib.figure import Figure

import nrsim
from nrsim.results.estimators import percentile
from nrsim.results.intervals import Estimate, drop_weights, estimate, pooled_draws
from nrsim.study import paper
from nrsim.study.paper_claims import Claim, claims, table_ii

AWKWARD = "=1+1 <b>$\\x$ & _"
STORED = Path(__file__).parents[1] / "stored"


class Named(Strongest):
    name = AWKWARD


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("compared")


@pytest.fixture(scope="module")
def compared(small, folder):
    return nrsim.compare(
        small, [Named(), "exhaustive"], vary={"gnb.columns": [4, 8]}, baseline="exhaustive", drops=5, out=folder
    )


@given(
    arrays(float, (4, 5), elements=st.floats(0, 9) | st.just(np.nan)),
    arrays(int, 4, elements=st.integers(0, 3)),
    st.floats(0, 100),
)
def test_a_weighted_percentile_is_that_of_the_repeated_drops(values, times, percent):
    repeated = values.repeat(times, axis=0)
    expected = np.nan if np.isnan(repeated).all() else np.nanpercentile(repeated, percent)
    assert percentile(values, times[None], percent)[0] == pytest.approx(expected, nan_ok=True, abs=1e-9)


@pytest.mark.parametrize("drops", [5, 10, 30])
def test_intervals_cover_the_truth_about_95_times_in_100(drops):
    rng = np.random.default_rng(1)
    found = [estimate(pooled_draws(rng.normal(size=drops), np.ones(drops)), drops) for _ in range(600)]
    assert np.mean([each.low < 0 < each.high for each in found]) == pytest.approx(0.95, abs=0.035)


def test_intervals_of_a_percentile_allow_for_what_a_drops_ues_share():
    rng = np.random.default_rng(2)
    samples = (0.6 * rng.normal(size=(10, 1)) + 0.8 * rng.normal(size=(10, 60)) for _ in range(60))
    found = [estimate(percentile(each, drop_weights(10)[:301], 5), 10) for each in samples]
    assert np.mean([each.low < -1.645 < each.high for each in found]) > 0.85


def test_ratios_are_paired_and_to_the_baseline_at_the_same_settings(compared):
    own, baseline = (each.summary for each in compared[2:])
    ratio, (low, high) = own["ratios"]["throughput_mbps.mean"], own["intervals"]["throughput_mbps.mean"]
    assert own["baseline"] == "exhaustive, gnb.columns=8"
    assert ratio["value"] == pytest.approx(own["throughput_mbps"]["mean"] / baseline["throughput_mbps"]["mean"])
    assert np.ptp(ratio["interval"]) < (high - low) / own["throughput_mbps"]["mean"]
    assert baseline["ratios"]["throughput_mbps.p5"] == {"value": 1, "interval": [1, 1]}
    row = compared.table.set_index(["result", "figure"]).loc[compared[2].label, "throughput_mbps.p50"]
    assert row.low < row.value == own["throughput_mbps"]["p50"] < row.high


def test_too_few_drops_are_warned_of(small, compared):
    assert "the 5th and 95th percentiles of 60 UEs mean little: run at least 50 drops" in compared.notes()
    first, second = nrsim.compare(small, ["bl_8_64"], vary={"gnb.rows": [2, 4]}, drops=2)
    assert "intervals need at least 5 drops" in second.summary["notes"]
    assert (second.summary["baseline"], second.summary["intervals"]["top1"]) == (first.label, None)


def test_baselines_by_label_and_predictors_of_one_name(small):
    results = nrsim.compare(
        small, [Strongest(), Strongest()], vary={"gnb.rows": [2, 4]}, baseline="Strongest (2), gnb.rows=4"
    )
    assert len({each.label for each in results}) == 4
    assert {each.summary["baseline"] for each in results} == {results[3].label}
    with pytest.raises(nrsim.NrsimError, match="Did you mean 'exhaustive'"):
        nrsim.compare(small, ["exhaustive"], baseline="exhaustiv")


def test_the_report_is_whole_and_labels_stay_text(compared, folder):
    assert cli("report", folder).returncode == 0
    report = folder / "report"
    page, names = (report / "index.html").read_text(encoding="utf-8"), {path.stem for path in report.glob("*.png")}
    assert names >= {"top_k", "gap", "throughput", "ratios", "signalling", "modes-1", "gap_map-4", "layout", "beams-3"}
    assert all((report / f"{name}.{form}").stat().st_size > 50 for name in names for form in ("pdf", "csv"))
    assert page.count('src="') == page.count('src="data:image/png;base64,') == len(names)
    for text in (page, compared._repr_html_(), compared[0]._repr_html_()):
        assert (html.escape(AWKWARD) in text, "<b>" in text, "href" in text) == (True, False, False)

    def table(name):
        return pd.read_csv(report / f"{name}.csv", encoding="utf-8-sig")

    summary, label = compared[0].summary, f"'{compared[0].label}"
    assert {table(name).result[0] for name in ("summary", "top_k", "ratios", "signalling", "modes-1")} == {label}
    assert table("top_k").accuracy[[0, 3]].tolist() == pytest.approx([summary["top1"], summary["top4"]])
    uplink = table("signalling").query("result == @label and direction == 'ul'")
    assert uplink.bits_per_ue_s.sum() == pytest.approx(summary["ul_bits_per_ue_s"])
    assert table("ratios").ratio[0] == pytest.approx(summary["ratios"]["throughput_mbps.p5"]["value"])
    beam = table("beams-3").query("rs == 'CSI-RS' and beam == 8").set_index("azimuth_deg").gain_dbi
    assert (beam.idxmax(), beam.max()) == pytest.approx((3.75, 8 + 10 * np.log10(32)), abs=0.3)


def test_runs_of_one_predictor_are_plotted_apart(small):
    short = small.override({"link.enabled": False, "duration_s": 0.04})
    network, ue = (nrsim.run(short.override({"inference.side": side}), Strongest()) for side in ("network", "ue"))
    bits = nrsim.plot_signalling.table([network, ue]).query("direction == 'ul'").groupby("result").bits_per_ue_s.sum()
    assert bits.to_dict() == pytest.approx(
        {"Strongest, inference.side=network": 3550, "Strongest, inference.side=ue": 1200}
    )
    assert list(nrsim.plot_measurements.table([ue, ue]).result) == ["Strongest, result=1", "Strongest, result=2"]
    assert ue.label == "Strongest"


def test_plotted_bits_are_the_summarys_where_passes_differ_in_length(tmp_path):
    rows = (f"{ue},-70,-80,-90,-95" for ue in "aaaaaabb")
    (tmp_path / "t.csv").write_text("\n".join(["ue,beam_0,beam_1,beam_2,beam_3", *rows]))
    result = nrsim.run(nrsim.Scenario().override({"trace.file": tmp_path / "t.csv", "trace.unit": "dbm"}))
    uplink = nrsim.plot_signalling.table(result).query("direction == 'ul'")
    assert uplink.bits_per_ue_s.sum() == pytest.approx(result.summary["ul_bits_per_ue_s"])


def test_maps_show_one_result_each_on_one_scale(compared):
    with pytest.raises(nrsim.NrsimError, match="takes one result"):
        nrsim.plot_gap_map(compared)
    maps = (nrsim.plot_gap_map(each, Figure().add_subplot()) for each in compared[:2])
    assert {axes.collections[0].get_clim() for axes in maps} == {(0, 6)}


def test_a_report_goes_into_no_folder_of_the_users(compared, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(nrsim.NrsimError, match="not an empty folder"):
        nrsim.write_report(compared, tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in nrsim.__all__
        if name.startswith("plot_")
        and name not in ("plot_beams", "plot_link", "plot_messages", "plot_route", "plot_sweep")
    ],
)
def test_each_plot_takes_and_returns_axes_even_with_little_to_show(small, compared, name):
    bare = nrsim.run(small.override({"link.enabled": False, "warmup_s": 0.005, "duration_s": 0.01}), summary_only=True)
    for results in (compared[0], bare):
        axes = Figure().add_subplot()
        assert getattr(nrsim, name)(results, axes) is axes
        assert axes.has_data() or results is bare


def test_a_result_stored_in_format_1_opens_whole(tmp_path):
    [result] = nrsim.load_results(shutil.copytree(STORED / "result-1", tmp_path / "copy"))
    assert [len(getattr(result, table)) for table in ("beams", "ues", "cells", "modes")] == [30, 6, 6, 6]
    assert result.messages.query("direction == 'ul'").bits.sum() / 0.6 == pytest.approx(
        result.summary["ul_bits_per_ue_s"]
    )
    assert result.draws["throughput_mbps.mean"][0] == pytest.approx(result.summary["throughput_mbps"]["mean"])
    stored = json.loads((STORED / "result-1" / "manifest.json").read_text())["summary"]
    assert result.summary == stored
    for key in ("top1", "gap_db", "served_within_1db", "served_gap_db", "beam_delay_ms", "mor_ue"):
        assert result.draws[key][0] == pytest.approx(stored[key])
    assert (result.scenario.switching.margin_db, result.scenario.handover.ideal) == (0, False)
    fresh = nrsim.run(result.scenario, "exhaustive")
    assert any("format 1" in note for note in nrsim.Comparison([result, fresh]).notes())
    assert (result.scenario.ues, result.scenario.signalling.profile) == (3, "rel19")
    assert nrsim.write_report(tmp_path / "copy").is_file()


def test_a_data_set_stored_in_format_1_opens_whole():
    [scored] = nrsim.evaluate(STORED / "dataset-1", "bl_32_64")
    frame = pd.read_parquet(STORED / "dataset-1" / "samples")
    assert scored["samples"] == len(frame) == 3


@pytest.mark.parametrize(
    ("kind", "paper_value", "found", "verdict"),
    [
        ("level", 90, (92, 91, 95), "yes"), ("level", 90, (94, 92.5, 95), "unsettled"),
        ("level", 90, (97, 96, 98), "no"),
        ("change", 27, (9, 5, 12), "in sign"), ("change", 27, (2, -1, 5), "no"), ("change", -2.9, (0.1, 0.05, 1), "no"),
        ("change", 27, (-5, -40, 25), "unsettled"), ("change", 4, (2, -1, 5), "unsettled"),
        ("change", 0, (1, 0, 2), "yes"),
        ("rate", 5, (5.4, 4, 7), "fitted"), ("rate", 1, (3, 2, 4), "fitted"),
        ("formula", 80, (79.2, 79.2, 79.2), "no"),
        ("above", 75, (80, 76, 82), "yes"), ("below", 10, (9, 8, 11), "unsettled"),
        ("below", -25, (-20, -22, -18), "no"),
    ],
)  # fmt: skip
def test_when_a_claim_holds(kind, paper_value, found, verdict):
    assert Claim("", "", paper_value, kind, None).verdict(Estimate(*found)) == verdict


def test_the_paper_from_its_runs_to_its_report(tmp_path, monkeypatch):
    from nrsim.report.paper import write_paper_report

    tiny = {"network.sites": 1, "network.ues_per_sector": 4, "link.csi_period_ms": 20}
    monkeypatch.setattr(paper, "_QUICK", {name: changes | tiny for name, changes in paper._QUICK.items()})
    monkeypatch.setitem(paper.MAP, "network.ues_per_sector", 8)
    paper.run_paper(tmp_path, quick=True, drops=1)
    results = nrsim.load_results(tmp_path)
    summaries, stated = {each.label: each.summary for each in results}, claims(results).set_index("claim")
    assert paper.is_paper(results)
    gain = stated.loc["5th-percentile throughput, sbp2_8_64 over bl_8_64"]
    for column, name in (("recipe", "sbp2_8_64"), ("own", "spatial_8_64")):
        rates = [summaries[each]["throughput_mbps"]["p5"] for each in (name, "bl_8_64")]
        assert gain[column].value == pytest.approx(100 * (rates[0] / rates[1] - 1))
    assert stated.filter(like="MOR", axis=0).holds.tolist() == ["yes"] * 4 + [
        "no",
        "yes",
        "yes",
    ]  # 79.2 is printed as 80
    row = table_ii(results).query("model == 'tbp_8_32' and percentile == 50").iloc[0]
    medians = [summaries[name]["throughput_mbps"]["p50"] for name in ("tbp_8_32", "snh_32_32")]
    assert row.ratio.value == pytest.approx(medians[0] / medians[1])
    page = write_paper_report(results, tmp_path / "report").read_text(encoding="utf-8")
    assert [number for number in range(6, 21) if f"Figure {number}" not in page] == []
