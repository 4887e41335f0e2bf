"""The data plane."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nrsim
from nrsim.channel.beamspace import all_taps
from nrsim.link import receiver
from nrsim.link.abstraction import bicm_capacity, block_error_rate, effective_sinr_db, link_curves, mean_shortfalls
from nrsim.nr.mcs import transport_block_bits
from nrsim.simulation.world import World
from nrsim.streams import Streams

PRECODERS = [np.array([[1], [1j**turn]]) for turn in range(4)] + [np.eye(2)]


def planar(channel):
    """[sub-band, Rx, Tx] as the receiver holds it."""
    return np.ascontiguousarray(
        np.stack([channel.real, channel.imag]).transpose(3, 2, 0, 1).reshape(2, 4, 16), np.float32
    )


def effective_db(modulation, sinr):
    shortfalls = mean_shortfalls(link_curves(), sinr, len(sinr), np.empty(len(sinr), np.float32))
    return effective_sinr_db(link_curves(), modulation, shortfalls[modulation])


def mmse_sinr(sent, covariance):
    """[layer, sub-band], from the textbook's error covariance."""
    errors = np.linalg.inv(np.eye(sent.shape[-1]) + sent.conj().mT @ np.linalg.inv(covariance) @ sent)
    return (1 / np.diagonal(errors, axis1=1, axis2=2).real - 1).T


@pytest.mark.parametrize(
    ("mcs", "layers", "prbs", "elements", "bits"),
    [
        (0, 1, 1, 144, 32),
        (9, 1, 10, 132, 1800),
        (27, 2, 52, 117.6, 65576),
        (0, 2, 273, 156, 19992),
        (28, 1, 8, 132, 5888),
    ],
)
def test_transport_block_sizes_by_hand(mcs, layers, prbs, elements, bits):
    assert transport_block_bits(mcs, layers, prbs, elements) == bits


@given(st.integers(0, 4), st.integers(0, 4), st.floats(-10, 40), st.integers(0, 2**32))
def test_the_receiver_is_mmse_irc(own, other, level_db, seed):
    rng = np.random.default_rng(seed)
    wanted, unwanted = (10 ** (level_db / 20) * (rng.normal(size=(2, 16, 2, 2, 2)) @ [1, 1j])).astype(np.complex64)
    covariance, whitened, sinr = np.zeros((4, 16)), np.zeros((4, 16)), np.zeros(32)
    receiver.add_interferer(planar(unwanted), other, covariance)
    receiver.whiten(planar(wanted), covariance, 1.5, whitened)
    leak = unwanted @ PRECODERS[other]
    expected = [mmse_sinr(wanted @ precoder, leak @ leak.conj().mT + 1.5 * np.eye(2)) for precoder in PRECODERS]
    assert sinr[: receiver.layer_sinr(whitened, own, sinr)] == pytest.approx(expected[own].ravel(), rel=1e-4)
    assert receiver.best_single_layer(whitened) == np.argmax([each.mean() for each in expected[:4]])


def test_capacity_meets_known_points():
    # Rate-1/2 QPSK needs 0.19 dB; at low SNR Gray QPSK is as good as Shannon.
    assert bicm_capacity(2, 10 ** np.array([0.0187, -2, 3])) == pytest.approx([1, np.log2(1.01), 2], abs=1e-3)


@pytest.mark.parametrize(
    ("mcs", "sinr_db", "bler"),
    [
        (6, 0.36, 0.209),
        (8, 2.14, 0.386),
        (11, 3.93, 0.511),
        (13, 5.71, 0.587),
        (17, 9.29, 0.035),
        (21, 12.86, 0.029),
        (25, 16.43, 0.148),
    ],
)
def test_block_errors_lie_within_a_quarter_db_of_simulated_ldpc(mcs, sinr_db, bler):
    # Points from Sionna 2.2's PDSCH table 1, for code blocks of 2,000 bits.
    assert (
        block_error_rate(link_curves(), mcs, sinr_db + 0.25)
        < bler
        < block_error_rate(link_curves(), mcs, sinr_db - 0.25)
    )


@given(st.floats(-10, 28), st.integers(0, 2))
def test_effective_sinr_of_a_flat_channel_is_its_sinr(sinr_db, modulation):
    assert effective_db(modulation, np.full(16, 10 ** (sinr_db / 10))) == pytest.approx(sinr_db, abs=0.01)


@pytest.mark.parametrize("share", [0, 0.1])
def test_csi_equals_a_plain_calculation_over_the_whole_network(share):
    changes = {
        "network.ues_per_sector": 1,
        "network.isd_m": 200,
        "link.fading_interferers": 18,
        "link.fading_share": share,
        "link.max_rank": 1,
    }
    scenario, rng = nrsim.Scenario.load("paper-sbp").override(changes), np.random.default_rng(0)
    world = World(scenario, Streams(0, 0))
    cells, first = np.unique(world.channel.serving_cell, return_index=True)
    tx_beam, rx_beam = np.full(21, -1), rng.integers(0, 8, 21)
    tx_beam[first] = rng.integers(0, 64, len(first))  # one UE to a cell, so it has every slot
    world.data_plane.set_beams(0, tx_beam, rx_beam)
    world.data_plane.advance(37)  # CSI is measured in slot 36, while every cell still uses precoder 0

    view, beam_of = world.channel.downlink(36), dict(zip(cells, tx_beam[first], strict=True))
    snr, bands_hz = 10 ** ((40 + 174 - 10) / 10) / (624 * 120e3), (np.arange(16) - 7.5) / 16 * 624 * 120e3
    for ue in first:
        channels = {}
        for links in (view.near, view.far):
            taps = all_taps(links.space, rx_beam[ue], 36 / 8000)
            for index, cell in enumerate(links.cells[ue]):
                row = ue * links.cells.shape[1] + index
                turns = np.exp(-2j * np.pi * np.outer(bands_hz, links.space.tap_delay_s[row]))
                if cell in beam_of:
                    channels[cell] = np.sqrt(snr / 2) * np.einsum("fk,ktr->frt", turns, taps[row, beam_of[cell]])
        wanted = channels.pop(world.channel.serving_cell[ue])
        means = {cell: snr * view.mean_gain[ue, cell, rx_beam[ue], beam_of[cell]] for cell in channels}
        covariance = np.eye(2)
        for cell, channel in channels.items():
            leak = channel @ PRECODERS[0]
            covariance = covariance + (
                leak @ leak.conj().mT if means[cell] >= share * (1 + sum(means.values())) else means[cell] * np.eye(2)
            )
        sinr = max((mmse_sinr(wanted @ precoder, covariance)[0] for precoder in PRECODERS[:4]), key=np.mean)
        assert world.data_plane.ues["measured"]["sinr_db"][ue, 2] == pytest.approx(effective_db(2, sinr), abs=0.02)


def test_a_lone_ue_with_a_perfect_link_gets_the_peak_rate(small):
    changes = {"ue.positions_m": [[80, 40]], "channel.los": "always", "gnb.tx_power_dbm": 80}
    # 68,000 bits of MCS 28 on two layers, rounded by 5.1.3.2, in every slot.
    assert nrsim.run(small.override(changes), "exhaustive").summary["throughput_mbps"]["p50"] == pytest.approx(
        67584 * 8000 / 1e6
    )


@pytest.mark.parametrize("target", [0.1, 0.3])
def test_every_slot_is_used_fairly_and_the_outer_loop_meets_its_target(small, target):
    ues = nrsim.run(
        small.override({"duration_s": 1, "warmup_s": 0.3, "link.target_bler": target, "gnb.tx_power_dbm": 25}),
        "exhaustive",
    ).ues
    assert (ues.groupby("cell").blocks.sum() == 8000).all()
    assert (ues.blocks / ues.groupby("cell").blocks.transform("mean")).between(0.6, 1.4).all()
    assert (ues.block_errors / ues.blocks).median() == pytest.approx(target, abs=0.01)


def test_a_ue_at_the_lowest_mcs_is_served_and_starves_no_other(small):
    changes = {
        "ue.positions_m": [[80, 40], [4000, 2000]],
        "network.sectors_per_site": 1,
        "warmup_s": 0.3,
        "channel.los": "never",
    }
    ues = nrsim.run(small.override(changes), "exhaustive").ues
    assert ues.throughput_mbps[1] < 1
    assert (ues.blocks / 1600).between(0.4, 0.6).all()


def test_the_interference_and_update_shortcuts_change_little():
    scenario = nrsim.Scenario.load("paper-tbp").override(
        {"network.ues_per_sector": 3, "warmup_s": 0.16, "duration_s": 0.48}
    )
    exact = {
        "link.fading_interferers": 18,
        "link.fading_share": 0,
        "channel.interference_update_s": 0.12,
        "channel.update_distance_m": 0.5,
    }
    quick, slow = (
        nrsim.run(each, "exhaustive", drops=6).ues.throughput_mbps for each in (scenario, scenario.override(exact))
    )
    assert quick.mean() == pytest.approx(slow.mean(), rel=0.02)
    assert not quick.equals(slow)
