"""SINR, MCS, rank, BLER and utilisation, against the throughput that they must explain."""

import numpy as np
import pytest
from helpers import assert_same_tables
from hypothesis import given
from hypothesis import strategies as st

import nrsim
from nrsim.nr.frame import Frame
from nrsim.nr.mcs import CODE_RATE, MODULATION_ORDER

SITE = nrsim.Scenario().override({"network.sites": 1, "duration_s": 0.4, "output.link_period_ms": 5})
FTP = {"traffic.model": "ftp3", "warmup_s": 0.2}
CASES = {
    "rel19": {},
    "ideal": {"signalling.profile": "ideal"},
    "weak": {"gnb.tx_power_dbm": 22},
    "fast, one layer": {"ue.speed_kmph": 60, "link.max_rank": 1},
    "ftp": FTP,
}


@pytest.fixture(scope="module", params=CASES)
def result(request):
    return nrsim.run(SITE.override(CASES[request.param]), "hierarchical")


def data_elements_per_s(scenario, overhead):
    """Of a cell's downlink, in millions."""
    symbols_per_s = Frame(scenario.link.tdd_pattern).symbols_per_slot * scenario.carrier.slots_per_s
    return symbols_per_s * 12 * scenario.carrier.prbs * (1 - overhead) / 1e6


def explained_mbps(rows, scenario):
    """The approximate data rate of TS 38.306 4.1.2, from the reported figures alone."""
    efficiency = np.interp(rows.mcs, np.arange(len(CODE_RATE)), MODULATION_ORDER * CODE_RATE)
    elements = data_elements_per_s(scenario, scenario.link.overhead) * rows.resource_utilisation
    return (elements * rows["rank"] * efficiency * (1 - rows.bler)).fillna(0)


def test_mcs_rank_bler_and_utilisation_explain_the_throughput(result):
    """Within one CSI period they hardly change. Over a drop their means explain it more roughly."""
    rows = result.link_quality
    by_ue = explained_mbps(rows, result.scenario).groupby(rows.ue).mean()
    ues = result.ues
    busy = ues.blocks > 50
    assert (ues.throughput_mbps / by_ue)[busy].to_numpy() == pytest.approx(1, abs=0.07)
    assert ues.throughput_mbps.sum() == pytest.approx(by_ue.sum(), rel=0.03)
    assert ues.throughput_mbps.sum() == pytest.approx(explained_mbps(ues, result.scenario).sum(), rel=0.06)


def test_throughput_stays_below_shannons_bound_but_not_far(result):
    ues = result.ues.query("blocks > 0")
    elements = data_elements_per_s(result.scenario, overhead=0) * ues.resource_utilisation
    share = ues.throughput_mbps / (elements * ues["rank"] * np.log2(1 + 10 ** (ues.sinr_db / 10)))
    assert share.max() < 0.8
    assert share.median() > 0.3


def test_the_periods_add_up_to_the_drop_and_the_summary(result):
    rows = result.link_quality
    ues = result.ues
    summary = result.summary
    assert rows.groupby("ue").throughput_mbps.mean().to_numpy() == pytest.approx(ues.throughput_mbps)
    assert rows.groupby("ue").blocks.sum().tolist() == ues.blocks.tolist()
    assert summary["bler"] == pytest.approx(rows.block_errors.sum() / rows.blocks.sum())
    for name in ("mcs", "rank"):
        assert summary[name] == pytest.approx((rows[name] * rows.blocks).sum() / rows.blocks.sum())
    by_cell = rows.groupby(["time_s", "cell"]).resource_utilisation.sum()
    assert by_cell.max() <= 1 + 1e-9
    assert summary["resource_utilisation"] == pytest.approx(by_cell.sum() / (3 * rows.time_s.nunique()))
    assert summary["sinr_db"]["p50"] == pytest.approx(ues.sinr_db.median())


def test_alone_in_a_cell_the_sinr_is_the_link_budget():
    """One path arrives on both polarisations, which one layer combines: twice a branch's SNR, or up to 3 dB less."""
    alone = {"network.sectors_per_site": 1, "network.ues": 8, "channel.los": "always", "link.max_rank": 1}
    scenario = SITE.override(alone | {"signalling.profile": "ideal", "gnb.tx_power_dbm": 10})
    ues = nrsim.run(scenario, "exhaustive").ues
    over_snr_db = ues.sinr_db - (ues.genie_rsrp_dbm - scenario.ue_noise_dbm)
    assert over_snr_db.to_numpy() == pytest.approx(3, abs=1)
    assert ues.resource_utilisation.sum() == pytest.approx(1)


def test_to_follow_the_link_over_time_changes_nothing():
    scenario = SITE.override(FTP | {"output.link_period_ms": 33.3})
    followed = nrsim.run(scenario, "exhaustive")
    plain = nrsim.run(scenario.override({"output.link_period_ms": None}), "exhaustive")
    assert_same_tables(followed, plain)
    assert followed.link_quality.time_s.nunique() == 13
    with pytest.raises(nrsim.NrsimError, match=r"output\.link_period_ms"):
        _ = plain.link_quality


def test_latency_over_time_is_that_of_the_packets_which_end_in_each_period():
    class EveryTenthOfASecond:
        def arrivals(self, ue, duration_s, rng):
            return nrsim.Packets([0.21, 0.31, 0.41, 0.51], 20_000)

    result = nrsim.run(SITE.override({"output.link_period_ms": 100}), "exhaustive", traffic=EveryTenthOfASecond())
    served = result.ues.query("tail_latency_ms < 80")
    rows = result.link_quality[result.link_quality.ue.isin(served.ue)]
    assert len(served) > 20
    assert set(rows.packets) == {1}
    assert rows.groupby("ue").latency_ms.mean().to_numpy() == pytest.approx(served.latency_ms)


@given(st.text("DSU", min_size=1, max_size=7), st.integers(0, 30), st.integers(0, 40))
def test_downlink_slots_are_counted(pattern, start, length):
    slots = range(start, start + length)
    assert Frame(pattern).downlink_slots(slots) == sum(pattern[slot % len(pattern)] != "U" for slot in slots)


@pytest.fixture(scope="module")
def loaded():
    # Without handover and so on, the pilot drops are quick.
    changes = {"signalling.profile": "ideal", "traffic.model": "ftp3", "traffic.file_mb": 0.1, "duration_s": 1}
    return nrsim.Scenario().override(changes | {"network.sites": 1, "traffic.utilisation": 0.4})


def test_a_target_utilisation_is_met_and_every_run_is_offered_the_same_load(loaded):
    assert nrsim.run(loaded, "exhaustive", drops=5).summary["resource_utilisation"] == pytest.approx(0.4, abs=0.06)
    vary = {"measurement.period_ms": [20, 80], "link.max_rank": [2, 1]}
    baseline = "exhaustive, measurement.period_ms=20, link.max_rank=2"
    results = nrsim.compare(loaded, ["exhaustive", "bl_8_64"], vary=vary, baseline=baseline)
    rates = {
        each.scenario.traffic.files_per_s
        for each in [*results, nrsim.Simulation(loaded.override({"traffic.files_per_s": 9}), "genie")]
    }
    assert len(rates) == 1
    assert f"traffic.utilisation = 0.4 came to traffic.files_per_s = {rates.pop():g}" in results.notes()
    assert results[1].summary["resource_utilisation"] > results[0].summary["resource_utilisation"]


def test_a_utilisation_that_idle_cells_rule_out_is_refused(loaded):
    one_ue = loaded.override({"network.ues": 1, "traffic.utilisation": 0.7})
    with pytest.raises(nrsim.NrsimError, match="cannot keep 3 cells busy"):
        nrsim.run(one_ue, "exhaustive")
