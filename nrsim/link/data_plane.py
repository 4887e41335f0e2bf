"""The downlink of a drop. It runs behind the control plane, in blocks between changes of beam."""

import numpy as np

from nrsim.channel.network import NetworkChannel
from nrsim.link.abstraction import link_curves
from nrsim.link.receiver import SUB_BANDS
from nrsim.link.slots import NO_BEAM, UE_STATE, Radio, Rules, run_slots
from nrsim.nr.mcs import CODE_RATE, RESOURCE_ELEMENTS_PER_PRB, transport_block_bits
from nrsim.scenario.scenario import Scenario
from nrsim.streams import Streams

_LONGEST_BLOCK = 4096


class DataPlane:
    """`ues` holds each UE's state. Its `bits`, `blocks` and `errors` count from the end of the warm-up."""

    def __init__(self, scenario: Scenario, channel: NetworkChannel, streams: Streams) -> None:
        carrier, link = scenario.carrier, scenario.link
        elements = RESOURCE_ELEMENTS_PER_PRB * (1 - link.overhead)
        sizes = [[transport_block_bits(m, n, carrier.prbs, elements) for m in range(len(CODE_RATE))] for n in (1, 2)]
        self._rules = Rules(
            link_curves(), np.array(sizes), 1 / carrier.slots_per_s, scenario.csi_period_slots, link.csi_delay_slots,
            link.max_rank, link.target_bler, 1000 / (link.fairness_window_ms * carrier.slots_per_s),
        )  # fmt: skip
        bandwidth_hz = carrier.subcarriers * carrier.subcarrier_spacing_khz * 1e3
        frequencies_hz = ((np.arange(SUB_BANDS) + 0.5) / SUB_BANDS - 0.5) * bandwidth_hz
        angle = (-2 * np.pi * channel.space.tap_delay_s[..., None] * frequencies_hz).astype(np.float32)
        self._radio = Radio(
            channel.space, channel.link_cell, channel.mean_gain, np.stack([np.cos(angle), np.sin(angle)], axis=2),
            10 ** ((scenario.rs_power_dbm - scenario.ue_noise_dbm) / 10),
        )  # fmt: skip
        self._rng, self._cells = streams.get("decoding"), scenario.cells
        self._slot, self._first_scored = 0, scenario.scored_slots.start
        self.ues = np.zeros(len(channel.link_cell), UE_STATE)
        self.ues["tx_beam"] = NO_BEAM
        self.ues["measured"]["sinr_db"] = -np.inf

    def set_beams(self, slot: int, tx_beam: np.ndarray, rx_beam: np.ndarray) -> None:
        """Every UE's beam pair from `slot` on."""
        self.advance(slot)
        self.ues["tx_beam"], self.ues["rx_beam"] = tx_beam, rx_beam

    def advance(self, slot: int) -> None:
        """Run the slots before `slot`."""
        while self._slot < slot:
            end = min(slot, self._slot + _LONGEST_BLOCK)
            if self._slot < self._first_scored:
                end = min(end, self._first_scored)
            run_slots(self._radio, self._rules, self.ues, self._slot, self._rng.random((end - self._slot, self._cells)))
            self._slot = end
            if end <= self._first_scored:
                self.ues[["bits", "blocks", "errors"]] = 0
