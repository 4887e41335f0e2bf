import json

import pytest
from helpers import assert_same_tables, cli, strongest_as_onnx

import nrsim
from nrsim.cli.printing import print_columns

SMALL = ("paper-sbp", "--set", "network.sites=1", "--set", "network.ues_per_sector=4", "--set", "duration_s=0.2",
         "--set", "warmup_s=0.04")  # fmt: skip
CHATTY = """
import os
import numpy as np
import nrsim

print("importing")

class Chatty:
    spec = nrsim.PredictorSpec(64, [0])

    def predict(self, seen):
        print("from Python")
        os.write(1, b"from C")
        return nrsim.Prediction(np.zeros((len(seen.ue), 1, 64)))

class Broken(Chatty):
    def predict(self, seen):
        raise RuntimeError("no weights")
"""


def test_another_process_gives_the_same_tables(tmp_path):
    done = cli("run", *SMALL, "--seed", 4, "--json", "--out", tmp_path / "out")
    changes = {"network.sites": 1, "network.ues_per_sector": 4, "duration_s": 0.2, "warmup_s": 0.04}
    result = nrsim.run(nrsim.Scenario.load("paper-sbp").override(changes), seed=4)
    assert json.loads(done.stdout) == result.summary
    assert_same_tables(nrsim.load_result(tmp_path / "out"), result)


def test_json_is_alone_on_standard_output_whatever_a_plugin_prints(tmp_path):
    (tmp_path / "mine.py").write_text(CHATTY)
    done = cli("run", *SMALL, "--predictor", "mine.py:Chatty", "--json", "--drops", 2, "--workers", 2, cwd=tmp_path)
    assert json.loads(done.stdout)["predictor"] == "Chatty"
    assert "from C" in done.stderr


def test_compare_runs_each_predictor_at_each_setting_and_draws_a_figure(tmp_path):
    model = strongest_as_onnx(tmp_path / "_[red]$\\x$.onnx", spec=False)
    done = cli("compare", *SMALL, "--predictor", "exhaustive", "--predictor", model,
               "--vary", "inference.side=network,ue", "--set-b", ",".join(map(str, range(0, 64, 4))),
               "--out", tmp_path / "out")  # fmt: skip
    summaries = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert [(s["predictor"], s["settings"]["inference.side"], s["ul_bits_per_ue_s"]) for s in summaries] == [
        ("exhaustive", "network", 13250), (model.stem, "network", 3550),
        ("exhaustive", "ue", 13250), (model.stem, "ue", 1200),
    ]  # fmt: skip
    assert model.stem in done.stdout
    assert (tmp_path / "out" / "comparison.png").read_bytes().startswith(b"\x89PNG")
    assert nrsim.load_result(tmp_path / "out" / "3-exhaustive").summary == summaries[2]


def test_a_high_fallback_share_is_made_plain_and_logs_are_opt_in():
    arguments = (
        "run",
        *SMALL,
        "--predictor",
        "sbp2_16_64",
        "--set",
        "monitoring.enabled=true",
        "--set",
        "gnb.columns=32",
    )
    quiet, verbose = cli(*arguments), cli(*arguments, "-v")
    assert "sbp2_16_64 was switched off for" in quiet.stdout
    assert quiet.stderr == ""
    assert "event=scheme_switched drop=0 slot=645 cell=" in verbose.stderr


@pytest.mark.parametrize(("width", "tables"), [(60, 2), (120, 1)])
def test_a_table_has_as_many_columns_as_fit(monkeypatch, capsys, width, tables):
    monkeypatch.setenv("COLUMNS", str(width))
    print_columns(["a predictor's name"] * 5, {"Top-1": ["50%"] * 5})
    assert capsys.readouterr().out.count("Top-1") == tables


def test_list_names_presets_predictors_and_settings():
    listing = json.loads(cli("list", "--json").stdout)
    assert {"default", "paper-sbp"} <= listing["presets"].keys()
    assert {"exhaustive", "bl_8_64", "sbp2_16_64"} <= listing["predictors"].keys()
    assert "network.isd_m" in cli("list", "--settings").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["paper-spb"], "Did you mean 'paper-sbp'?"),
        (["missing.toml"], "missing.toml: cannot read"),
        (["--set", "duration_s"], "KEY=VALUE"),
        (["--set", "gnb.rows=many"], "gnb.rows = 'many'"),
        (["--predictor", "sbp2_16_46"], "Did you mean 'sbp2_16_64'?"),
        (["--predictor", "mine.py:Chaty"], "Did you mean 'Chatty'?"),
        (["--drops", "0"], "drops must be"),
        (["--set-b", "0,4"], "or an .onnx file takes a Set B"),
        ([*SMALL, "--predictor", "mine.py:Broken", "--drops", 2, "--workers", 2], "no weights (mine.py, line 18)"),
    ],
)
def test_bad_input_exits_with_2_and_one_line(tmp_path, arguments, message):
    (tmp_path / "mine.py").write_text(CHATTY)
    done = cli("run", *arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
