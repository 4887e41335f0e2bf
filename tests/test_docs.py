"""The manual's examples run, and it names every column."""

import re
import runpy
from pathlib import Path

import pytest

import nrsim
from nrsim.results.tables import COLUMNS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, capsys):
    exec("\n".join(blocks(page, "python")), {})
    assert capsys.readouterr().out


def test_scenario_examples_run(tmp_path):
    examples = [text for page in PAGES for text in blocks(page, "toml")]
    assert examples
    for text in examples:
        (tmp_path / "s.toml").write_text(text)
        assert nrsim.run(tmp_path / "s.toml").summary["samples"] > 0


def test_the_array_swap_sends_the_model_into_fallback(capsys):
    runpy.run_path(str(ROOT / "scenarios" / "swap_array.py"), run_name="__main__")
    before, after = ([float(word) for word in line.split()[1:]] for line in capsys.readouterr().out.splitlines()[-2:])
    assert before[0] > 0.9 > after[0]
    assert before[1] < 0.1 < after[1]


def test_every_column_and_figure_is_documented(small):
    names = {name for columns in COLUMNS.values() for name in columns} | nrsim.run(small).summary.keys()
    assert names <= set(re.findall(r"`(\w+)`", (ROOT / "docs" / "results.md").read_text(encoding="utf-8")))
