"""The results table of TR 38.843 6.3.2, and its three formats."""

import io
import json
import shutil
import subprocess
from html import escape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import DETECTING, SET_B, Strongest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from typer.testing import CliRunner

import nrsim
from nrsim.cli.app import app
from nrsim.report.table_markup import latex_text, markdown_text

NASTY = '=1+1 | <b>a_b_</b> *c* [d](e) `f` & 5% $x$ #1 {y} ~^\\input "é" λ 中\nnext'
TEMPORAL = {
    "measurement.skipped_occasions": 4,
    "measurement.measured_occasions": 2,
    "warmup_s": 0.12,
    "duration_s": 0.24,
}


@pytest.fixture(scope="module")
def tiny(small):
    return small.override({"network.ues_per_sector": 2, "duration_s": 0.16, "warmup_s": 0.08})


@pytest.fixture(scope="module")
def compared(tiny):
    return nrsim.compare(tiny, ["exhaustive", "spatial_16_64"], drops=5)


@pytest.fixture(scope="module")
def data(tiny, tmp_path_factory):
    return nrsim.collect(tiny, tmp_path_factory.mktemp("data") / "set", drops=5, samples="all", set_b=SET_B)


@pytest.fixture(scope="module")
def nasty(tiny):
    named = type("Named", (Strongest,), {"name": NASTY})
    return nrsim.run(tiny.override(TEMPORAL), named, drops=5)


def numbers(table, key):
    return table.numbers.query("key == @key")[["value", "low", "high"]].to_numpy()


def test_a_comparison_gives_its_own_figures_and_intervals(compared):
    table = nrsim.results_table(compared)
    summary = compared[1].summary
    stored = pd.read_csv(io.BytesIO(table.files("t")["t.csv"])).query("result == 'spatial_16_64'").set_index("key")
    for key in ("top2", "top1_of_4", "rsrp_error_db", "throughput_mbps.p5"):
        expected = [compared[1].value(key), *summary["intervals"][key]]
        assert stored.loc[key, ["value", "low", "high"]].tolist() == pytest.approx(expected)
    assert stored.text["side"] == "Network"
    assert numbers(table, "set_b")[:, 0].tolist() == [64, 16]
    assert table.frame.loc["Model", "FLOPs for one inference"].tolist() == ["-", "272,600"]
    saved, low, high = numbers(table, "ul_reduction")[1]
    assert saved == pytest.approx(1 - summary["ul_bits_per_ue_s"] / compared[0].summary["ul_bits_per_ue_s"])
    assert low <= saved + 1e-9 <= high + 2e-9


def test_a_result_without_stored_intervals_gets_the_same_ones(tiny, compared, tmp_path):
    result = nrsim.run(tiny, "spatial_16_64", drops=5, out=tmp_path)
    result.summary.pop("intervals", None)
    expected = numbers(nrsim.results_table(compared[1]), "top1")
    assert expected[0, 1] < expected[0, 2]
    for given_result in (result, tmp_path):
        assert numbers(nrsim.results_table(given_result), "top1") == pytest.approx(expected)


def test_a_stored_result_has_blanks_and_not_zeros():
    folder = Path(__file__).parents[1] / "stored" / "result-1"
    column = nrsim.results_table(folder).frame["spatial_16_64"].droplevel(0)
    assert column[["Top-1", "Top-2/1", "Top-1/4", "Predicted-RSRP error, dB", "Parameters"]].tolist() == [
        "36.7%",
        *"----",
    ]
    assert np.isnan(nrsim.load_result(folder).draws["top2"]).all()


def test_rs_overhead_is_against_one_sweep_where_periods_differ(tiny):
    scenario = tiny.override({"link.enabled": False, "signalling.profile": "rel19", "signalling.loss_by_snr": False})
    results = nrsim.compare(scenario, ["exhaustive", "bl_16_64"], vary={"measurement.period_ms": [20, 80]})
    table = nrsim.results_table(results)
    shares = [(64 if "exh" in r.label else 16) * 20 / (64 * r.scenario.measurement.period_ms) for r in results]
    assert numbers(table, "rs_reduction_option1")[:, 0] == pytest.approx(1 - np.array(shares))
    measured = np.array([each.summary["measurements_per_ue_s"] for each in results])
    expected = 1 - measured / measured[shares.index(1)]
    assert numbers(table, "rs_reduction_option2")[:, 0] == pytest.approx(expected, abs=0.01)
    assert any("another truth" in note for note in table.notes)


def test_with_ftp_the_throughput_is_the_perceived_one(tiny):
    result = nrsim.run(tiny.override({"traffic.model": "ftp3", "traffic.files_per_s": 20}), "exhaustive")
    rates = nrsim.results_table(result).numbers.query("section == 'Throughput'").set_index("key").value
    assert rates.to_dict() == {f"perceived_mbps.{key}": result.summary["perceived_mbps"][key] for key in ("mean", "p5")}


def test_case_2_has_its_windows_and_each_instant(nasty):
    table = nrsim.results_table(nasty)
    expected = {"observation_ms": 40, "prediction_ms": 80, "by_instant.3.ahead_ms": 60}
    expected |= {"rs_reduction_option1": 1 - 16 * 2 / (64 * 6), "by_instant.3.top2": nasty.value("by_instant.3.top2")}
    assert {key: numbers(table, key)[0, 0] for key in expected} == pytest.approx(expected)
    assert "BM-Case 2" in table.title


def test_evaluate_gives_the_table_of_the_loop_on_the_same_drops(tiny, data):
    rows = json.loads(json.dumps(nrsim.evaluate(data, "spatial_16_64", split="all"), allow_nan=False))
    looped = nrsim.run(tiny.override({"link.enabled": False}), "spatial_16_64", drops=5, training_drops=True)
    offline, online = nrsim.results_table(rows), nrsim.results_table(looped)
    for key in ("top1", "top2", "top1_of_2", "gap_db", "rsrp_error_db"):
        assert numbers(offline, key) == pytest.approx(numbers(online, key), abs=1e-4)
    for key in ("parameters", "flops", "set_b", "rs_reduction_option1"):
        assert numbers(offline, key)[0, 0] == numbers(online, key)[0, 0]
    assert set(nrsim.evaluate(data, "spatial_16_64")[0]["intervals"].values()) == {None}  # it has one test drop


@pytest.mark.parametrize(
    "changes",
    [{}, {"inference.side": "ue"}, TEMPORAL, TEMPORAL | {"inference.side": "ue", "inference.report_rsrp": True}],
)
def test_evaluate_states_the_report_bits_that_the_loop_sends(tiny, tmp_path, changes):
    quiet = {"signalling.profile": "rel19", "signalling.loss_by_snr": False, "recovery.enabled": False}
    scenario = tiny.override(DETECTING | quiet | changes | {"link.enabled": False})
    [row] = nrsim.evaluate(nrsim.collect(scenario, tmp_path, drops=1, samples="all", set_b=SET_B), "spatial_16_64")

    def bits_per_ue_s(predictor):
        reports = nrsim.run(scenario, predictor).messages.query("kind in ('measurement_report', 'prediction_report')")
        return reports.bits.sum() / scenario.ues / scenario.duration_s

    assert row["report_bits_per_ue_s"] == pytest.approx(bits_per_ue_s("spatial_16_64"))
    assert row["uci_reduction"] == pytest.approx(1 - row["report_bits_per_ue_s"] / bits_per_ue_s("exhaustive"))


def rendered(text):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)


def test_a_users_text_stays_text(nasty):
    table = nrsim.results_table([nasty, nasty])
    files = table.files("t")
    assert set(pd.read_csv(io.BytesIO(files["t.csv"])).result) == {f"'{NASTY}", f"'{NASTY} (2)"}
    page = rendered(files["t.md"].decode())
    assert escape(NASTY.replace("\n", " ")) + "</th>" in page
    assert page.count("</th>") == 3
    assert "<b>a_b" not in table._repr_html_()
    assert files["t.tex"].isascii()
    assert rb"\textbackslash{}input" in files["t.tex"]


@given(st.text(st.sampled_from(list("ab1 -+.)!#$&*:<>@[\\]_`|~/=")), min_size=1).map(str.strip).filter(bool))
def test_any_text_comes_back_from_a_markdown_cell(text):
    assert f"<th>{escape(text)}</th>" in rendered(f"| {markdown_text(text)} |\n|---|\n")


def test_latex_has_a_form_for_other_alphabets():
    assert latex_text("é ü Δλ 中 a--b") == r"\'{e} \"{u} $\Delta$$\lambda$ {[}U+4E2D{]} a-{}-{}b"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("options", ["", "twocolumn"])
def test_the_latex_compiles_and_fits(compared, nasty, tmp_path, options):
    nrsim.results_table(compared).write(tmp_path / "two.tex")
    nrsim.results_table([nasty, *compared] * 3).write(tmp_path / "nine.tex")
    nrsim.generalisation_table({NASTY: nasty, "[b]": compared}).write(tmp_path / "matrix.tex")
    body = r"\begin{document}\input{two}\input{nine}\input{matrix}\end{document}"
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass[{options}]{{article}}\usepackage{{array,booktabs,graphicx}}{body}"
    )
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout
    assert "too large" not in done.stdout


def test_nothing_is_written_over_and_bad_input_is_refused(compared, tmp_path):
    table = nrsim.results_table(compared)
    (tmp_path / "mine.md").write_text("notes")
    (tmp_path / "link.md").symlink_to(tmp_path / "elsewhere")
    for name, message in {
        "mine.md": "exists",
        "link.md": "exists",
        "t.xls": "must end",
        "no/t.md": "no folder",
    }.items():
        with pytest.raises(nrsim.NrsimError, match=message):
            table.write(tmp_path / name)
    assert (tmp_path / "mine.md").read_text() == "notes"
    for bad, message in (([], "at least one"), (3, "made of results"), ({"top1": 1}, "no row")):
        with pytest.raises(nrsim.NrsimError, match=message):
            nrsim.results_table(bad)


def test_the_command_writes_both_tables_and_checks_their_names_first(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ["evaluate", data.name, "--predictor", "spatial_16_64", "--predictor", "bl_16_64", "--split", "all"]
    files = ["--table", "t.csv", "--table", "t.tex", "--matrix", "m.csv", "--kpi", "gap_db"]
    shown = CliRunner().invoke(app, command + files, catch_exceptions=False).stdout
    gaps_db = pd.read_csv("t.csv").query("key == 'gap_db'").value.tolist()
    assert pd.read_csv("m.csv").value.tolist() == gaps_db
    assert f"{gaps_db[0]:.2f}" in shown
    monkeypatch.setattr(nrsim, "evaluate", pytest.fail)
    for more, message in (
        (["--matrix", "t.tex"], "exists"),
        (["--table", "a.md", "--matrix", "./a.md"], "twice"),
        (["--matrix", "a.md", "--kpi", "top_1"], "top1"),
        (["--kpi", "top1"], "--matrix"),
    ):
        done = CliRunner().invoke(app, command + more)
        assert done.exit_code != 0
        assert message in f"{done.exception}{done.output}"
