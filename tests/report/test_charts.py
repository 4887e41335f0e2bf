import pytest
from helpers import cli

import nrsim
from nrsim.results.words import words_of


@pytest.fixture(scope="module")
def stored(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("result")
    nrsim.run(small.override({"signalling.profile": "rel19", "signalling.loss_rate": 0.3}), "hierarchical", out=folder)
    return folder


def test_the_chart_shows_each_of_a_ues_messages_and_marks_the_lost(stored):
    result = nrsim.load_result(stored)
    axes, messages = nrsim.plot_messages(result, 2, 0.06, 0.2), result.messages
    own = messages[(messages.ue == 2) & messages.time_s.between(0.06, 0.1999)]
    labels = [text.get_text().split(",")[0] for text in axes.texts if "bit" in text.get_text()]
    assert labels == own.kind.map(words_of).tolist()
    assert len(axes.lines) == own.lost.sum() > 0


def test_the_timeline_follows_the_beams_table(stored):
    result = nrsim.load_result(stored)
    lines = {line.get_label(): line.get_ydata().tolist() for line in nrsim.plot_beams(result, 5).lines}
    assert lines["Genie"] == result.beams[result.beams.ue == 5].genie_beam.tolist()


def test_the_command_draws_each_chart_and_names_a_missing_ue(stored, tmp_path):
    assert cli("chart", stored, "--ue", 3, "--out", tmp_path / "a").returncode == 0
    assert sorted(path.name for path in (tmp_path / "a").iterdir()) == ["beams.png", "messages.png", "route.png"]
    assert "Its UEs are 0 to 11" in cli("chart", stored, "--ue", 12, "--out", tmp_path / "b").stderr
