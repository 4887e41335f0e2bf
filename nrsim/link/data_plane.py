"""The downlink of a drop. It runs behind the control plane, in blocks between changes of beam."""

import numpy as np

from nrsim.channel.network import NetworkChannel
from nrsim.link.abstraction import link_curves
from nrsim.link.receiver import SUB_BANDS, tap_turns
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
            curves=link_curves(),
            block_bits=np.array(sizes),
            slot_s=1 / carrier.slots_per_s,
            snr_per_gain=10 ** ((scenario.rs_power_dbm - scenario.ue_noise_dbm) / 10),
            fading_share=link.fading_share,
            csi_period=scenario.csi_period_slots,
            csi_delay=link.csi_delay_slots,
            max_rank=link.max_rank,
            target_bler=link.target_bler,
            forgetting=1000 / (link.fairness_window_ms * carrier.slots_per_s),
        )
        bandwidth_hz = carrier.subcarriers * carrier.subcarrier_spacing_khz * 1e3
        self._frequencies_hz = ((np.arange(SUB_BANDS) + 0.5) / SUB_BANDS - 0.5) * bandwidth_hz
        self._channel, self._radio_end = channel, 0
        self._rng, self._cells = streams.get("decoding"), scenario.cells
        self._slot, self._first_scored = 0, scenario.scored_slots.start
        self.ues = np.zeros(scenario.ues, UE_STATE)
        self.ues["tx_beam"] = NO_BEAM
        self.ues["measured"]["sinr_db"] = -np.inf

    def set_beams(self, slot: int, tx_beam: np.ndarray, rx_beam: np.ndarray) -> None:
        """Every UE's beam pair from `slot` on."""
        self.advance(slot)
        self.ues["tx_beam"], self.ues["rx_beam"] = tx_beam, rx_beam

    def expect_change(self, slot: int) -> None:
        """Catch up, before the channel is changed from `slot` on."""
        self.advance(slot)
        self._radio_end = 0

    def advance(self, slot: int) -> None:
        """Run the slots before `slot`."""
        while self._slot < slot:
            if self._slot >= self._radio_end:
                near, far, mean_gain, self._radio_end = self._channel.downlink(self._slot)
                turns = (tap_turns(links.space, self._frequencies_hz) for links in (near, far))
                self._radio = Radio(near, far, next(turns), next(turns), mean_gain)
            end = min(slot, self._radio_end, self._slot + _LONGEST_BLOCK)
            if self._slot < self._first_scored:
                end = min(end, self._first_scored)
            run_slots(self._radio, self._rules, self.ues, self._slot, self._rng.random((end - self._slot, self._cells)))
            self._slot = end
            if end <= self._first_scored:
                self.ues[["bits", "blocks", "errors"]] = 0
