"""What the HTML report holds, and in which order."""

import html
import re

import pandas as pd
import pytest
from typer.testing import CliRunner

import nrsim
from nrsim.cli.app import app
from nrsim.results.verdict import verdict_of


def headings(page):
    return re.findall("<h2>(.*)</h2>", page)


def test_it_leads_with_the_verdict_and_has_the_sweeps_that_were_asked_for(swept_folder, swept, tmp_path):
    words = ["report", str(swept_folder), "--out", str(tmp_path), "--sweep", "sinr_db.p5"]
    assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0
    page = html.unescape((tmp_path / "index.html").read_text(encoding="utf-8"))
    assert page.index(verdict_of(swept)[0]) < page.index("<h2>")
    assert headings(page)[:2] == ["Key figures", "Against the varied settings"]
    files = {path.name for path in tmp_path.iterdir()}
    assert files >= {"sweep-1-throughput_mbps-geomean-ratio.pdf", "sinr.png", "tr38843.tex"}
    assert "sweep-1-sinr_db-p5-ratio.png" not in files
    asked = pd.read_csv(tmp_path / "sweep-1-sinr_db-p5.csv")
    assert asked.result.tolist() == [each.label for each in swept]
    assert asked.value.tolist() == pytest.approx([each.summary["sinr_db"]["p5"] for each in swept])


def test_a_sweep_that_cannot_be_drawn_leaves_no_folder(swept, tmp_path):
    with pytest.raises(nrsim.NrsimError, match="no figure 'nothing'"):
        nrsim.write_report(swept, tmp_path / "report", sweeps=["nothing"])
    assert not (tmp_path / "report").exists()


def test_it_leaves_out_panels_without_data(brief, tmp_path):
    result = nrsim.run(brief.override({"link.enabled": False}), "exhaustive", summary_only=True)
    page = nrsim.write_report(result, tmp_path).read_text(encoding="utf-8")
    assert headings(page)[:2] == ["Key figures", "Overhead"]
    drawn = {path.stem for path in tmp_path.glob("*.png")}
    assert drawn == {"measurements", "accuracy_map-1", "gap_map-1", "layout", "beams-1"}


def test_the_link_is_drawn_over_time(swept_folder, swept, tmp_path):
    rows = swept[0].link_quality.query("ue == 1 and drop == 2")
    throughput, sinr, *_ = nrsim.plot_link(swept[0], 1, 2).axes
    values, edges_s, _ = sinr.patches[0].get_data()
    assert values == pytest.approx(rows.sinr_db.to_numpy(), nan_ok=True)
    assert edges_s == pytest.approx([0.04, 0.06, 0.08, 0.1, 0.12])
    assert throughput.get_ylabel().split() == ["Throughput", "(Mbit/s)"]
    words = ["chart", str(swept_folder / "1-exhaustive"), "--out", str(tmp_path)]
    assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0
    assert (tmp_path / "link.png").is_file()
