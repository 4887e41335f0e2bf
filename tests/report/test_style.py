"""Nothing is covered or cut off, labels are words, and a result looks the same everywhere."""

import matplotlib
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex

import nrsim
from nrsim.report.glance import comparison_figure
from nrsim.report.images import image
from nrsim.report.page import Panel
from nrsim.report.style import BLACK, kind_fills, looks_for, looks_of, own_palette, scheme_fills
from nrsim.results.shown_figures import shown_figures
from nrsim.results.words import figure_quantity, quantity_of, setting_text

PLOTS = ["plot_top_k", "plot_throughput", "plot_ratios", "plot_measurements", "plot_signalling", "plot_sweep"]


def assert_whole_and_uncovered(figure):
    figure.draw_without_rendering()
    page, content = figure.bbox_inches, figure.get_tightbbox()
    assert page.contains(*content.p0)
    assert page.contains(*content.p1)
    for legend in filter(None, (axes.get_legend() for axes in figure.axes)):
        assert not any(legend.get_window_extent().overlaps(axes.bbox) for axes in figure.axes)
    assert min(axes.bbox.width for axes in figure.axes) > 2 * figure.dpi


def long_names(renamed, count):
    return renamed([(f"_a_long_name_of_a_$plugin$_{n // 2}", {"ue.speed_kmph": 3 + n % 2}) for n in range(count)])


@pytest.mark.parametrize("count", [2, 30])
@pytest.mark.parametrize("name", PLOTS)
def test_no_plot_is_cut_off_or_covered(renamed, name, count):
    assert_whole_and_uncovered(getattr(nrsim, name)(long_names(renamed, count)).figure)


def test_nor_is_a_panel_the_comparison_or_the_users_own_figure(swept):
    assert_whole_and_uncovered(Panel.of("gap", "", nrsim.plot_gap, swept).figure())
    assert_whole_and_uncovered(Panel.of("map", "", nrsim.plot_gap_map, swept[:1]).figure())
    assert_whole_and_uncovered(nrsim.plot_gap(swept, pyplot.subplots()[1]).figure)
    figure = comparison_figure(swept)
    assert_whole_and_uncovered(figure)
    assert figure.axes[0].get_xlabel() == "Measurement period (ms)"
    assert [label.get_text() for label in figure.axes[-2].get_yticklabels()][3] == "exhaustive, period 20 ms"


def test_a_result_looks_the_same_whatever_is_drawn_with_it(swept):
    def looks(axes):
        return {line.get_label(): (line.get_color(), line.get_marker(), line._dash_pattern) for line in axes.lines}

    with own_palette([]):
        alone = looks(nrsim.plot_gap(swept[4])) | looks(nrsim.plot_sinr(swept[6:]))
        together = looks(nrsim.plot_throughput(swept))
        bars = nrsim.plot_measurements(swept).patches
        lines = looks(nrsim.plot_sweep(swept))
    assert alone.items() <= together.items()
    assert len(set(map(str, together.values()))) == 9
    assert [to_hex(bar.get_facecolor()) for bar in bars] == [colour for colour, *_ in together.values()]
    assert lines["bl_8_64"][:2] == together["bl_8_64, period 40 ms"][:2]
    assert lines["genie"][0] == BLACK


def test_many_results_all_differ_even_in_grey():
    with own_palette([]):
        looks = looks_for([(f"model_{n}", {"ue.speed_kmph": speed}) for n in range(5) for speed in range(6)])
    assert len({(look.marker, look.dashes) for look in looks}) == 30


def test_predictors_that_came_to_share_a_colour_part_when_they_meet():
    with own_palette([]):
        alone = [looks_for([(f"model_{n}", {})])[0].colour for n in range(9)]
        met = looks_for([("model_0", {}), ("model_8", {})])
    assert alone[0] == alone[8] == met[0].colour != met[1].colour


def test_settings_of_different_keys_differ_and_stay_so():
    with own_palette([]):
        usual, other = looks_for([("mine", {}), ("mine", {"gnb.columns": 16})])
        assert looks_for([("mine", {"gnb.columns": 16})]) == [other]
    assert usual.dashes != other.dashes


def test_a_result_that_sent_no_bits_keeps_its_row(swept):
    assert swept[2].summary["ul_bits_per_ue_s"] == 0
    assert len(nrsim.plot_signalling(swept).get_yticklabels()) == len(swept)


def test_a_scheme_and_a_kind_of_message_keep_their_colours(swept):
    with own_palette(swept):
        assert scheme_fills(["bl_8_64"])["bl_8_64"]["facecolor"] == looks_of(swept)[1].colour
        first = kind_fills(["a", "b"])
        assert kind_fills(["b"])["b"] == first["b"] != first["a"]


def test_a_pdf_embeds_truetype_and_leaves_the_users_settings(swept):
    before = dict(matplotlib.rcParams)
    content = image(nrsim.plot_gap(swept[0]).figure, "pdf")
    assert (b"/FontFile2" in content, b"/Type3" in content) == (True, False)
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize(
    ("key", "value", "text"),
    [
        ("measurement.period_ms", 40.0, "period 40 ms"),
        ("monitoring.period_ms", 40.0, "monitoring period 40 ms"),
        ("ue.speed_kmph", 0.5, "UE speed 0.5 km/h"),
        ("gnb.beam_zeniths_deg", [95.0, 105.0], "gNB beam zeniths [95, 105]°"),
        ("traffic.files_per_s", 2.0, "traffic files 2 per s"),
        ("monitoring.enabled", False, "monitoring off"),
        ("switching.memory_ms", None, "switching memory default"),
        ("predictor.k", 4, "predictor k 4"),
    ],
)
def test_a_setting_reads_as_words(key, value, text):
    assert setting_text(key, value) == text


@pytest.mark.parametrize(
    ("key", "title"),
    [
        ("throughput_mbps.p5", "Throughput, 5th percentile (Mbit/s)"),
        ("energy_mj.mean", "Energy, mean (mJ)"),
        ("by_instant.2.top1", "Top-1, instant 2 (%)"),
        ("gap_db", "Mean RSRP gap (dB)"),
        ("csi_rs_per_cell_s", "CSI-RS per cell and s"),
        ("clipped_share", "Clipped share (%)"),
    ],
)
def test_a_figure_reads_as_words(key, title):
    assert figure_quantity(key).title == title


def test_no_two_keys_read_alike(swept):
    settings = list(nrsim.Scenario().values())
    settings += ["predictor.period_ms", "predictor.k"]
    figures = {*swept[0].draws, *(each.key for each in shown_figures(swept))}
    assert len({setting_text(key, 1) for key in settings}) == len(settings)
    assert len({quantity_of(key).title for key in settings}) == len(settings)
    assert len({figure_quantity(key).title for key in figures}) == len(figures)
