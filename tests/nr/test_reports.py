"""The bit layouts of reports."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from nrsim.nr.frame import Frame
from nrsim.nr.reports import PredictionLayout, Quantiser, RsrpLayout
from nrsim.ran.reporting import report
from nrsim.scenario.procedures import SignallingSettings

STEPS = st.sampled_from([Quantiser(), Quantiser(0.5, 0.5), Quantiser(2, 4), Quantiser(0.3, 3)])


@pytest.mark.parametrize(
    ("layout", "bits"),
    [
        (RsrpLayout(64, 4), 43),
        (RsrpLayout(16, 8), 67),
        (RsrpLayout(8, 8), 3 + 7 + 28),
        (RsrpLayout(1, 1), 7),
        (RsrpLayout(64, 4, Quantiser(0.5, 1)), 24 + 8 + 15),
        (PredictionLayout(64, 4), 24),
        (PredictionLayout(64, 4, 1, Quantiser()), 43),
        (PredictionLayout(32, 2, 4, Quantiser()), 2 + 40 + 7 + 28),
    ],
)
def test_sizes_worked_out_from_the_spec(layout, bits):
    assert layout.bits == bits


def test_codes_follow_ts_38_133():
    strongest = np.array([[-150], [-140], [-139.01], [-100.5], [-44.01], [-44], [-10]])
    assert Quantiser().codes(strongest, strongest[:, :0]).ravel().tolist() == [16, 17, 17, 56, 112, 113, 113]
    others = -80 - np.array([[0, 1.99, 2, 29.99, 30, 60]])
    assert Quantiser().codes(np.array([[-80]]), others)[0, 1:].tolist() == [0, 0, 1, 14, 15, 15]


def test_a_report_bit_by_bit():
    layout, rsrp_dbm = RsrpLayout(8, 2), np.array([[-120, -120, -85.5, -120, -120, -80.5, -120, -120]])
    assert layout.encode(layout.fields(rsrp_dbm)[0]) == "101" + "010" + "1001100" + "0010"


@given(arrays(float, st.integers(1, 64), elements=st.floats(-200, 0)), st.integers(1, 64), STEPS)
def test_any_rsrp_vector_survives_the_round_trip(rsrp_dbm, beams, steps):
    layout = RsrpLayout(len(rsrp_dbm), min(beams, len(rsrp_dbm)), steps)
    fields = layout.fields(rsrp_dbm[None])
    bits = layout.encode(fields[0])
    assert (len(bits), layout.decode(bits)) == (layout.bits, fields[0].tolist())

    decoded = layout.values_dbm(np.array([layout.decode(bits)]))[0]
    sent, best = np.flatnonzero(~np.isnan(decoded)), rsrp_dbm.max()
    assert sorted(rsrp_dbm[sent]) == sorted(rsrp_dbm)[-layout.beams :]
    assert len(set(decoded[sent])) == layout.beams
    assert np.nanargmax(decoded) == rsrp_dbm.argmax()
    if layout.beams < len(rsrp_dbm):
        assert (np.diff(rsrp_dbm[sent][np.argsort(-decoded[sent])]) <= 0).all()
    if -140 <= best < -44:
        in_range = sent[rsrp_dbm[sent] > best - 30]
        assert np.abs(decoded - rsrp_dbm)[in_range].max() <= (steps.step_db + steps.differential_step_db) / 2 + 0.02


@given(st.integers(1, 8), st.integers(1, 4), STEPS | st.none(), st.integers(0, 2**32))
def test_any_prediction_survives_the_round_trip(instants, count, steps, seed):
    rng, layout = np.random.default_rng(seed), PredictionLayout(64, count, instants, steps)
    beams, rsrp_dbm = rng.integers(0, 64, (1, instants, count)), -np.sort(rng.uniform(70, 95, (1, instants, count)))
    bits = layout.encode(layout.fields(beams, rsrp_dbm)[0])
    decoded_beams, decoded_dbm = layout.values(np.array([layout.decode(bits)]))
    assert (len(bits), decoded_beams.tolist()) == (layout.bits, beams.tolist())
    if steps is not None:
        assert np.abs(decoded_dbm - rsrp_dbm).max() <= (steps.step_db + steps.differential_step_db) / 2 + 0.02


@pytest.mark.parametrize(
    ("count", "strongest", "sizes"),
    [(16, None, (38, 38)), (16, 8, (67,)), (64, 4, (43,)), (64, 99, (83,)), (4, 4, (21,))],
)
def test_a_set_goes_in_as_many_reports_as_it_needs_and_decodes_without_ties(count, strongest, sizes):
    [readings] = report(SignallingSettings(), np.full((1, 80), -90, np.float32), np.arange(count), strongest)
    values = readings.rsrp_dbm[~np.isnan(readings.rsrp_dbm)]
    assert (readings.sizes, len(set(values))) == (sizes, min(strongest, 8) if strongest else count)


def test_the_frame_says_when_each_direction_can_send():
    frame = Frame("DDDSU")
    assert [frame.next_uplink(slot) for slot in (-1, 0, 4, 5)] == [-1, 4, 4, 9]
    assert [frame.next_downlink(slot) for slot in (3, 4, 5)] == [3, 5, 5]
    assert Frame("D").next_uplink(7) == 7
