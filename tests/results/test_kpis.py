"""A user's KPI gives figures that are treated like nrsim's own."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import nrsim
from nrsim.cli.app import app


@pytest.fixture(scope="module")
def tiny(small):
    return small.override({"duration_s": 0.06})


class Again:
    """Works out figures that nrsim has too, one of them from a table that `summary_only` leaves empty."""

    def per_ue(self, drop):
        uplink = drop.messages[drop.messages.direction == "ul"]
        return {
            "more_mbps": drop.ues.throughput_mbps.to_numpy(),
            "sent_bits": uplink.groupby("ue").bits.sum()[::-1],
            "marks": drop.table("marks", "ue", "size").groupby("ue")["size"].sum(),
            "level_dbm": drop.ues.genie_rsrp_dbm,
            "never": {},
        }


class Giving:
    def __init__(self, answer):
        self.answer = answer

    def per_ue(self, drop):
        return self.answer


def marking(sim):
    if sim.drop == 1:
        sim.record("marks", ue=3, size=2)
        sim.record("marks", ue=3, size=5)


@pytest.fixture(scope="module")
def compared(tiny, tmp_path_factory):
    out = tmp_path_factory.mktemp("kpis")
    options = {"script": marking, "drops": 5, "out": out, "summary_only": True}
    nrsim.compare(tiny, ["exhaustive", "sbp2_16_64"], kpis=[Again], **options)
    return nrsim.load_results(out)


def test_a_copy_of_throughput_gets_the_same_figures_intervals_and_ratios(compared):
    summary = compared[1].summary
    assert summary["more_mbps"] == summary["throughput_mbps"]
    assert summary["more_mbps"]["mean"] == pytest.approx(compared[1].ues.more_mbps.mean())
    for part in ("p5", "p50", "p95", "mean"):
        assert summary["intervals"][f"more_mbps.{part}"] == summary["intervals"][f"throughput_mbps.{part}"] is not None
        assert summary["ratios"][f"more_mbps.{part}"] == summary["ratios"][f"throughput_mbps.{part}"]
    assert "level_dbm.mean" in summary["intervals"].keys() - summary["ratios"].keys()
    overview = compared.overview()
    assert overview.loc["more_mbps ratio, mean"].tolist() == overview.loc["Mbit/s ratio, mean"].tolist()
    assert compared.table.query("figure == 'more_mbps.mean'").value.iloc[1] == summary["throughput_mbps"]["mean"]


def test_a_kpi_sees_the_tables_that_summary_only_leaves_empty(compared):
    result = compared[1]
    assert result.messages.empty
    assert result.marks.empty
    assert result.ues.sent_bits.tolist() == result.ues.ul_bits.tolist()
    assert result.ues.dropna(subset="marks")[["drop", "ue", "marks"]].to_numpy().tolist() == [[1, 3, 7]]
    assert result.summary["marks"]["mean"] == 7
    assert result.summary["never"] is None


def test_workers_and_memory_give_the_same_values(tiny, compared):
    result = nrsim.run(tiny, "sbp2_16_64", kpis=[Again()], script=marking, drops=2, workers=2)
    pd.testing.assert_frame_equal(result.ues, compared[1].ues.query("drop < 2"))
    assert len(result.marks) == 2


def test_a_stored_result_has_its_plots(tiny, tmp_path):
    values = np.arange(12.0) ** 2
    nrsim.run(tiny, kpis=[Giving({"square": values, "never": {}})], out=tmp_path)
    page = nrsim.write_report(tmp_path)
    assert "square, median" in page.read_text(encoding="utf-8")
    [file] = page.parent.glob("kpi-*.csv")
    curve = pd.read_csv(file)
    assert curve.value.to_numpy() == pytest.approx(np.quantile(values, curve.share))
    with pytest.raises(nrsim.NrsimError, match="Did you mean 'square'"):
        nrsim.kpi_plot("squares")(nrsim.load_result(tmp_path))


def test_the_command_line_prints_them_without_out(tmp_path):
    (tmp_path / "k.py").write_text("class K:\n    def per_ue(self, drop): return {'rows': [len(drop.beams)] * 3}\n")
    settings = ["network.sites=1", "network.ues_per_sector=1", "duration_s=0.1"]
    words = ["run", "--extend", f"{tmp_path / 'k.py'}:K", *(word for each in settings for word in ("--set", each))]
    lines = CliRunner().invoke(app, words, catch_exceptions=False).output.splitlines()
    assert ["rows,", "mean", "15"] in [line.split() for line in lines]


def test_a_baseline_without_the_kpi_gives_no_ratio(tiny):
    without, given = nrsim.compare(tiny, ["exhaustive"], vary={"kpis": [None, Giving({"one": [True] * 12})]})
    assert "one" not in without.summary
    assert given.summary["one"]["mean"] == 1
    assert "one.mean" not in given.summary["ratios"]
    assert nrsim.Comparison([without, given]).overview().loc["one, mean"].tolist() == ["-", "1"]


def test_a_kpi_that_changes_its_frames_changes_nothing_else(tiny):
    class Spoiling:
        def per_ue(self, drop):
            drop.ues["throughput_mbps"] = -1.0
            return pd.DataFrame({"spoilt": drop.ues.throughput_mbps})

    ues = nrsim.run(tiny, kpis=[Spoiling, Again]).ues
    assert (ues.spoilt == -1).all()
    assert (ues[["more_mbps", "throughput_mbps"]] >= 0).all(axis=None)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (None, "values by name"),
        (pd.Series([1.0] * 12), "values by name"),
        ({"a.b": [1] * 12}, "cannot name a figure"),
        ({"x_m": [1] * 12}, "nrsim already has"),
        ({"mor": [1] * 12}, "nrsim already has"),
        ({"ratios": [1] * 12}, "nrsim already has"),
        ({"first": [1] * 12}, "another KPI"),
        ({"a": 1.0}, "each of the 12 UEs"),
        ({"a": [1] * 11}, "each of the 12 UEs"),
        ({"a": {12: 1}}, "indexed by UE"),
        ({"a": pd.Series([1, 2], [0, 0])}, "indexed by UE"),
        ({"a": pd.Series([1, 2]).rename_axis("cell")}, "indexed by UE"),
        ({"a": ["1"] * 12}, "numbers or bools"),
        ({"a": {4: np.inf}}, "infinite for UE 4"),
    ],
)
def test_a_bad_answer_names_the_kpi_and_leaves_no_file(tiny, tmp_path, answer, message):
    brief = tiny.override({"link.enabled": False, "duration_s": 0.02, "warmup_s": 0})
    with pytest.raises(nrsim.PluginError, match=f"Giving: .*{message}"):
        nrsim.run(brief, kpis=[Giving({"first": [1] * 12}), Giving(answer)], out=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_drop_whose_kpi_failed_gives_no_result(tiny):
    sim = nrsim.Simulation(tiny, kpis=[Giving(None)])
    with pytest.raises(nrsim.PluginError):
        sim.run()
    with pytest.raises(nrsim.NrsimError, match="cannot go on"):
        sim.run()
