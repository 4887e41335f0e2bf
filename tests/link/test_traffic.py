"""FTP traffic, and the throughput that a user perceives."""

from types import SimpleNamespace

import numpy as np
import pytest

import nrsim
from nrsim.link.packet_figures import packet_figures
from nrsim.link.queues import draw_packets, fill_queues
from nrsim.streams import Streams


@pytest.fixture(scope="module")
def ftp(small):
    return small.override({"traffic.model": "ftp3", "ue.speed_kmph": 0, "warmup_s": 0.2, "duration_s": 1})


def test_perceived_throughput_by_hand(ftp):
    """Slots 1600 to 9600 are scored, and a slot is 1/8 ms. Files have 8 Mbit."""
    arrival = [[2000, 2400], [800, 8800], [3000], [0]]
    files = SimpleNamespace(arrivals=lambda ue, *_: nrsim.Packets(np.divide(arrival[ue], 8000), 8e6))
    scenario = ftp.override({"network.ues": 4})
    queues = fill_queues(scenario, Streams(0, 0), "files", files)
    queues.finish[:] = [2800, 4400, 2400, 0, 0, 1700]
    delivered_bits = np.array([16e6, 10e6, 0, 8e6], int)
    figures = packet_figures(scenario, queues, delivered_bits)
    # A file at 80 Mbit/s, and one that arrives during it; a quarter of a file at 20; nothing; no file in that time.
    assert figures["perceived_mbps"] == pytest.approx([80, 20, 0, np.nan], nan_ok=True)
    assert figures["busy_share"] == pytest.approx([0.3, 0.2, 0.825, 0.0125])


def test_a_longer_drop_starts_with_the_same_files_at_the_rate_asked_for(ftp):
    short, long = (
        [own.arrival.tolist() for own in draw_packets(scenario, Streams(0, 0), "ftp3", nrsim.Ftp3())]
        for scenario in (ftp, ftp.override({"duration_s": 200}))
    )
    assert any(short)
    assert short == [[slot for slot in own if slot < 9600] for own in long]
    assert sum(map(len, long)) / 12 / 200.2 == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize("files_per_s", [4, 40])
def test_it_does_not_depend_on_the_drops_length_even_under_overload(ftp, files_per_s):
    loaded = ftp.override({"traffic.files_per_s": files_per_s, "network.ues_per_sector": 10, "warmup_s": 1})
    assert nrsim.Scenario().override({"traffic.model": "ftp3"}).warmup_s == loaded.warmup_s
    short, long = nrsim.compare(loaded, ["exhaustive"], vary={"duration_s": [2, 6], "measurement.period_ms": [200]})
    assert long.summary["perceived_mbps"]["mean"] == pytest.approx(short.summary["perceived_mbps"]["mean"], rel=0.12)


def test_overload_is_stated(ftp):
    light, heavy = nrsim.compare(ftp, ["exhaustive"], vary={"traffic.files_per_s": [0.5, 100]})
    assert (light.summary["overloaded_share"], heavy.summary["overloaded_share"]) == (0, 1)
    assert [any("overloaded" in note for note in each.summary["notes"]) for each in (light, heavy)] == [False, True]


def test_tables_and_plots_lead_with_it(ftp):
    results = nrsim.compare(ftp, ["exhaustive", "bl_8_64"])
    medians = [each.summary["perceived_mbps"]["p50"] for each in results]
    overview = results.overview()
    assert overview.loc["Perceived ratio, median"].tolist() == ["1.000", f"{medians[1] / medians[0]:.3f}"]
    assert not {"Mbit/s ratio, median", "Mbit/s, median"} & set(overview.index)
    assert overview.loc["Each UE averaged over, s"].tolist() == ["1", "1"]
    drawn = nrsim.plot_throughput.table(results).query("share == 0.5").throughput_mbps.tolist()
    assert drawn == pytest.approx([each.ues.perceived_mbps.median() for each in results])
    assert nrsim.plot_ratios.table(results).query("percentile == 50").ratio.iloc[1] == medians[1] / medians[0]
    assert "perceived throughput over 1 s" in nrsim.plot_throughput(results).get_xlabel()


def test_the_files_of_an_outage_count_as_nothing(ftp):
    def block(sim):
        yield sim.wait(seconds=1.2)
        for ue in sim.ues:
            sim.place_blocker(ue.index, seconds=10, width_deg=360, loss_db=100)

    light = ftp.override({"traffic.files_per_s": 20, "traffic.file_mb": 0.01, "duration_s": 2})
    clear, blocked = (nrsim.run(light, "exhaustive", script=script).summary for script in (None, block))
    assert blocked["perceived_mbps"]["mean"] / clear["perceived_mbps"]["mean"] == pytest.approx(0.5, abs=0.08)
    assert not any("overloaded" in note for note in blocked["notes"])
