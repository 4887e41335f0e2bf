"""The manual's examples run, and it names every column."""

import re
import runpy
import shlex
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import nrsim
from nrsim.cli.app import app
from nrsim.cli.options import parse_grid, parse_settings
from nrsim.results.tables import COLUMNS
from nrsim.scenario import reference

ROOT = Path(__file__).parents[1]
TUTORIAL = ROOT / "docs" / "tutorial.md"
PAGES = [ROOT / "README.md", *sorted(set(ROOT.glob("docs/*.md")) - {TUTORIAL})]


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


def test_the_tutorial_runs_as_it_is_written(tmp_path, monkeypatch, capsys):
    pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    for text in blocks(TUTORIAL, "toml") + blocks(TUTORIAL, "python"):
        Path(text.split()[1]).write_text(text, encoding="utf-8")
    for program, *words in map(shlex.split, "".join(blocks(TUTORIAL, "sh")).splitlines()):
        if program == "python":
            runpy.run_path(words[0])
        else:
            assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0
    shown = capsys.readouterr().out
    before, after = (np.array(row.split(), float) for row in re.findall(r"^(?:False|True)(.*)", shown, re.MULTILINE))
    gap_db, served_gap_db, fallback = after - before
    assert gap_db > served_gap_db + 0.3
    assert fallback > 0.1
    assert re.findall(r"^(\w+) .*monitoring_report", shown, re.MULTILINE) == ["own"]
    assert Path("study/report/index.html").is_file()


def test_every_command_has_options_and_settings_that_exist():
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES).replace("\\\n", "")
    commands = re.findall(r"^    nrsim (\w+)(.*)", text, re.MULTILINE)
    assert len(commands) > 20
    for name, rest in commands:
        words = shlex.split(rest, comments=True)
        parser = typer.main.get_command(app).commands[name]
        known = {option for parameter in parser.params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= known, rest
        given = {option: [b for a, b in pairwise(words) if a == option] for option in ("--set", "--vary")}
        keys = {*parse_settings(given["--set"]), *parse_grid(given["--vary"])}
        assert {key for key in keys if not key.startswith("predictor.")} <= nrsim.Scenario().values().keys(), rest


def test_every_link_leads_somewhere():
    for page in [*PAGES, TUTORIAL]:
        for target, heading in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
            path = page.parent / (target or page.name)
            assert path.exists(), (page.name, target)
            if heading:
                assert f"#-{heading}\n" in path.read_text(encoding="utf-8").lower().replace(" ", "-"), heading


def test_the_reference_of_settings_is_up_to_date():
    written = (ROOT / "docs" / "settings.md").read_text(encoding="utf-8")
    assert written == reference.page(), "run `make docs`"
    assert "| `gnb.rows` | 4 | a whole number from 1 up to 64 |" in written
    assert all(f"| `{key}` |" in written for key in nrsim.Scenario().values())


def printed(script, capsys):
    """The numbers on each line of an example's output."""
    runpy.run_path(str(ROOT / "scenarios" / f"{script}.py"), run_name="__main__")
    return [
        [float(word) for word in line.split() if re.fullmatch(r"-?[\d.]+", word)]
        for line in capsys.readouterr().out.splitlines()
    ]


EXAMPLES = {
    "swap_array": lambda lines: lines[-2][0] > 0.9 > lines[-1][0] and lines[-2][1] < 0.1 < lines[-1][1],
    "swap_codebook": lambda lines: [1.02, 2.2, 30] in lines and lines[-2] == [0.2, 1.02, 30],
    "change_speed": lambda lines: lines[2][0] > 2 * lines[1][0] > 0,
    "blockage": lambda lines: lines[-1][0] < lines[-2][0] - 3 and lines[-1][1] > lines[-2][1],
    "swap_model": lambda lines: lines[1][1] < 0.1 and max(line[1] for line in lines[1:-1]) > 0.8 and lines[-2][1] < 0.1,
    "online_learning": lambda lines: lines[2][-1] > lines[1][-1] + 0.1 and lines[2][0] > 0.9 > lines[1][1],
    "gaussian_process": lambda lines: lines[2][1] > lines[1][1] + 0.15 and lines[2][2] < lines[1][2] / 2,
    "conformal": lambda lines: (
        len(lines) == 4 and all(top1 < aim and abs(met - aim) < 0.03 for aim, met, _, top1 in lines[1:])
    ),
    "remembering": lambda lines: lines[1][3] < 0.7 * lines[1][1] and lines[2][3] < lines[2][2] - 0.1 and lines[2][4],
    "own_procedure": lambda lines: lines[2][0] < lines[1][0] - 1 and lines[1][1] < lines[2][1] < lines[3][1] / 2,
    # 48 beams fewer at each of 25 occasions save 3.75 mJ, and monitoring takes some of that back.
    "own_kpi": lambda lines: 3 < lines[0][0] - lines[1][0] < 3.75 and lines[1][2] < lines[0][2] == 1,
    "own_scheduler": lambda lines: (
        lines[2][2] < 1.01 < lines[1][2] and lines[2][1] < lines[1][1] < lines[3][1] and lines[3][0] < 1
    ),
    "own_traffic": lambda lines: (
        lines[1][1] < lines[1][2] < 10 < lines[2][2] < lines[3][2] and lines[1][3] > lines[3][3]
    ),
    "own_mobility": lambda lines: (
        lines[1][1] == lines[2][1] == 1 and all(abs(kmph / 3.6 * 2.2 - m) < 0.1 for kmph, _, m, _ in lines[1:])
    ),
    "gymnasium_agent": lambda lines: lines[2][-1] > max(lines[0][-1], lines[1][-1]),
}


@pytest.mark.parametrize("script", sorted(path.stem for path in ROOT.glob("scenarios/[!_]*.py")))
def test_each_example_shows_what_it_says(script, capsys):
    lines = printed(script, capsys)
    assert EXAMPLES[script](lines), lines


def test_the_remembering_example_forgets_a_ue_at_its_handover():
    model, rng = nrsim.load_predictor(f"{ROOT / 'scenarios' / 'remembering.py'}:Remembering"), np.random.default_rng(0)

    def best(beam, rsrp_dbm):
        values, ues = np.full((2, 1, 1), rsrp_dbm), np.arange(2)
        seen = nrsim.Observation(values, values < 0, np.array([beam]), ues, ues, 0, rng, position_m=np.zeros((2, 2)))
        return model.predict(seen).scores[:, 0].argmax(axis=1).tolist()

    assert best(5, -60.0) == [5, 5]
    model.reset(np.array([1]))
    assert best(9, -90.0) == [5, 9]


def test_every_column_and_figure_is_documented(small):
    names = {name for columns in COLUMNS.values() for name in columns} | nrsim.run(small).summary.keys()
    assert names <= set(re.findall(r"`(\w+)`", (ROOT / "docs" / "results.md").read_text(encoding="utf-8")))
