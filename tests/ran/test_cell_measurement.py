"""Other cells are measured as a UE's own is: with their fading, its Rx beams, noise, interference and a limit."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nrsim
from nrsim.channel.network import NetworkChannel
from nrsim.ran.procedures.cell_measurement import l3_weight
from nrsim.streams import Streams

SSB = range(64, 80)
NOISE_DBM = -174 + 10 * np.log10(120e3) + 10


def channel_of(speed_kmph, changes=()):
    scenario = nrsim.Scenario().override({"network.ues_per_sector": 1, "ue.speed_kmph": speed_kmph} | dict(changes))
    return NetworkChannel(scenario, Streams(0, 0))


@settings(max_examples=6)
@given(st.integers(0, 60), st.integers(0, 3), st.sampled_from([0, 3, 60]))
def test_a_neighbour_has_the_gains_that_it_would_have_as_the_serving_cell(burst, place, speed_kmph):
    measuring, served, ues, slot = channel_of(speed_kmph), channel_of(speed_kmph), np.arange(21), 160 * burst
    for earlier in range(0, slot, 800):
        measuring.neighbour_cells(earlier)
    served.set_serving_cells(slot, ues, measuring.neighbour_cells(slot)[:, place])
    expected_mw = served.received_mw(slot, ues, SSB)
    np.testing.assert_allclose(measuring.neighbours_mw(slot, ues, 0 * ues + place), expected_mw, rtol=2e-3)
    np.testing.assert_allclose(measuring.swept_neighbours_mw(slot)[:, place], expected_mw[:, burst % 8], rtol=2e-3)


def test_the_l3_filter_halves_an_error_in_each_measurement_period_whatever_its_input_rate():
    assert l3_weight(np.array(4), 80 / 480) == pytest.approx(0.109, abs=0.0005)
    for inputs in (1, 6, 24):
        assert (1 - l3_weight(np.array(4), 1 / inputs)) ** inputs == pytest.approx(0.5)


@pytest.mark.parametrize("neighbours", [1, 3, 6])
def test_each_neighbours_beam_counts_at_each_burst(neighbours):
    changes = {"network.ues": 4, "link.enabled": False, "duration_s": 0.2, "handover.neighbours": neighbours}
    assert (
        nrsim.run(nrsim.Scenario().override(changes), "exhaustive").ues.ssb_measured.tolist()
        == [10 * 16 * (1 + neighbours)] * 4
    )


class Listening:
    def at_ue(self, ue):
        while True:
            ue.record("heard", dbm=(yield ue.next_ssb())[0])


def heard_dbm(folder, snr_db, interferer_db=None, changes=()):
    """Of one SSB beam between isotropic elements, with another cell so far above the noise."""
    # The ray reaches one of two Rx branches.
    gain_db = NOISE_DBM - (40 - 10 * np.log10(12 * dict(changes).get("carrier.prbs", 52))) + 10 * np.log10(2) - 5
    ray = {"aod_deg": 0, "zod_deg": 90, "aoa_deg": 180, "zoa_deg": 90, "delay_ns": 50, "phase_deg": 0}
    levels_db = [snr_db] if interferer_db is None else [snr_db, interferer_db]
    rays = [ray | {"site": site, "gain_db": gain_db + level_db} for site, level_db in enumerate(levels_db)]
    pd.DataFrame(rays).to_csv(folder / "paths.csv", index=False)
    arrays = {"gnb.rows": 1, "gnb.columns": 1, "gnb.element": "isotropic", "gnb.beam_azimuths": 1, "ue.panels": 1}
    arrays |= {"gnb.beam_zeniths_deg": [90], "ue.columns": 1, "ue.beam_azimuths_deg": [0], "ue.bearing_deg": 180}
    quiet = {"network.sectors_per_site": 1, "link.enabled": False, "measurement.error_db": 0, "duration_s": 3}
    quiet |= {"recovery.enabled": False, "handover.enabled": False, "signalling.ssb_period_ms": 5}
    scenario = nrsim.Scenario().override({"paths.file": folder / "paths.csv"} | arrays | quiet | dict(changes))
    return nrsim.run(scenario, "exhaustive", procedures=[Listening]).heard.dbm


@pytest.mark.parametrize("prbs", [20, 52, 264])
def test_an_ssb_has_the_noise_of_127_resource_elements_on_any_carrier(tmp_path, prbs):
    snr = 10 ** ((heard_dbm(tmp_path, 10, changes={"carrier.prbs": prbs}) - NOISE_DBM) / 10)
    assert (snr.mean(), snr.std()) == pytest.approx((10, np.sqrt(21 / 127)), rel=0.1)


def test_interference_adds_to_the_noise_of_an_estimate(tmp_path):
    sinr = 10 ** ((heard_dbm(tmp_path, 30, 27) - NOISE_DBM - 10 * np.log10(1 + 10**2.7)) / 10)
    assert (sinr.mean(), sinr.std()) == pytest.approx((2, np.sqrt(5 / 127)), rel=0.1)
    assert heard_dbm(tmp_path, 30, 27, {"measurement.interference": False}).std() < 0.05


@pytest.mark.parametrize(
    ("snr_db", "interferer_db", "detected"),
    [(-5.9, None, True), (-6.1, None, False), (-3, -3.1, True), (-4.8, -4.9, False)],
)
def test_a_beam_is_detected_from_an_sinr_of_minus_6_db(tmp_path, snr_db, interferer_db, detected):
    assert set(np.isfinite(heard_dbm(tmp_path, snr_db, interferer_db, {"duration_s": 0.1}))) == {detected}


@pytest.mark.parametrize(
    ("predictor", "changes", "said"),
    [
        ("spatial_16_64", {}, None),
        ("spatial_16_64", {"inference.side": "ue"}, None),
        ("spatial_32_64", {}, None),
        ("spatial_32_64", {"inference.side": "ue"}, "a Set B of 32 beams for a model at the UE, where the most is 16"),
        ("exhaustive", {"gnb.beam_azimuths": 20}, "80 CSI-RS to measure, where the most is 64"),
        ("sbp2_32_64", {"signalling.max_report_beams": 4}, "8 periodic reports at one occasion, where the most is 4"),
        ("exhaustive", {"gnb.beam_azimuths": 20, "signalling.profile": "ideal"}, None),
    ],
)
def test_a_note_says_what_no_rel19_ue_can_declare(predictor, changes, said):
    tiny = {"network.sites": 1, "network.ues": 2, "link.enabled": False, "duration_s": 0.1}
    notes = nrsim.run(nrsim.Scenario().override(tiny | changes), predictor).summary["notes"]
    assert [note.partition(": ")[2] for note in notes if "Rel-19" in note] == [said] * bool(said)


def test_the_route_of_a_ue_is_drawn_with_its_events():
    changes = {"network.ues": 3, "link.enabled": False, "duration_s": 1, "handover.procedure": "ltm"}
    result = nrsim.run(nrsim.Scenario.load("tr38744").override(changes | {"handover.hysteresis_db": 0}))
    ue = result.ues.handovers.idxmax()
    route, _, tx, rx, _ = nrsim.plot_route(result, ue).axes
    marks = next(each for each in route.collections if each.get_label() == "Handover")
    assert len(marks.get_offsets()) == result.ues.handovers[ue] > 0
    assert tx.lines[1].get_xdata().max() == pytest.approx(60 / 3.6 * 0.98, abs=0.2)
    np.testing.assert_array_equal(rx.lines[0].get_ydata(), result.beams[result.beams.ue == ue].serving_rx_beam)
    assert result.ues.travelled_m.tolist() == pytest.approx([60 / 3.6] * 3, abs=0.2)


def test_the_rx_beam_in_use_is_the_best_one_where_that_is_free(small):
    beams = nrsim.run(small.override({"ue.speed_kmph": 0, "output.full_beams": True}), "exhaustive").beams
    assert beams.serving_rx_beam.tolist() == beams.genie_rx_beam.tolist()
    assert beams.serving_rx_beam.nunique() > 3
