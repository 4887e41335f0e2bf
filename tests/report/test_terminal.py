"""The table that the commands print."""

from pathlib import Path

import pytest

import nrsim
from nrsim.cli.printing import print_summaries, print_table
from nrsim.results.overview import leading_rows
from nrsim.results.verdict import verdict_of
from nrsim.results.words import name_of


@pytest.fixture
def printed(monkeypatch, capsys):
    def at_width(results, width):
        monkeypatch.setenv("COLUMNS", str(width))
        monkeypatch.setenv("TTY_COMPATIBLE", "1")
        monkeypatch.setenv("TERM", "unknown-but-capable")
        monkeypatch.setattr("rich.console.Console._detect_color_system", lambda _: None)
        print_summaries(results)
        return capsys.readouterr().out

    return at_width


@pytest.mark.parametrize("count", [2, 9, 30])
@pytest.mark.parametrize("width", [40, 60, 80, 200])
def test_no_word_or_interval_is_broken_and_no_line_is_too_long(renamed, printed, width, count):
    results = renamed([(f"a_rather_long_plugin_name_{n}", {"ue.speed_kmph": 3.0}) for n in range(count)])
    text = printed(results, width)
    assert max(map(len, text.splitlines())) <= width
    assert {*text.split(), "-"} == {*printed(results, 5000).split(), "-"}
    assert all(line.count("(") == line.count(")") for line in text.splitlines())


def test_the_key_figures_of_all_results_come_first_and_the_verdict_before_the_notes(swept, printed):
    text = printed(swept, 400)
    lead = text[: text.index("\nThroughput\n")]
    ratio = leading_rows(swept)[0]
    assert (ratio.key, ratio.is_ratio) == ("throughput_mbps.geomean", True)
    for result, cell in zip(swept, ratio.cells, strict=True):
        assert any(line.startswith(name_of(result)) and cell in line for line in lead.splitlines())
    assert text.index("Your KPIs") < text.index(verdict_of(swept)[0]) < text.index("Note:")


def test_rows_that_say_nothing_are_left_out(swept, printed):
    text = printed(swept[:1], 80)
    assert swept[0].summary["handovers"] == 0
    assert [word for word in ("Handovers", "ratio", "Latency") if word in text] == []
    assert "BLER" in text


def test_a_stored_result_without_a_geometric_mean_leads_with_the_mean(printed):
    lines = printed(nrsim.load_results(Path(__file__).parents[1] / "stored" / "result-1"), 80).splitlines()
    assert lines[2].startswith("Mbit/s, mean")


def test_where_two_columns_do_not_fit_they_are_stacked(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "20")
    print_table(["Name", "Value"], [["a_name_of_16_long", "1,234,567.89"]])
    assert capsys.readouterr().out.split("\n")[:4] == ["Name", "Value", "a_name_of_16_long", "  1,234,567.89"]
