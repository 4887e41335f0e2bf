"""The air interface: the only way from one entity to another."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Set
from functools import cache
from math import ceil, log10
from typing import NamedTuple

import numpy as np
import simpy

from nrsim.nr.frame import SSB_SYMBOLS, Frame
from nrsim.ran.clock import Phase, Tick
from nrsim.ran.host import Host
from nrsim.ran.ledger import Ledger
from nrsim.ran.message import Carrier, Message
from nrsim.ran.physics import Physics
from nrsim.scenario.scenario import Scenario
from nrsim.streams import Streams

# A control message is lost one time in ten at this SINR, and ten times less often for each dB above it.
CONTROL_SNR_DB = -8
_SAFE_SNR_DB = CONTROL_SNR_DB + 16  # beyond it, the chance is lost in rounding
_NEGLIGIBLE_CHANCE = 1e-9
_UPLINK_BITS_PER_PRB = 40
MAC_CE_S = 0.003  # from its acknowledgement until a MAC CE applies
RETRY_S = 0.004  # from when an acknowledgement was due until the command is repeated


class Burst(NamedTuple):
    """The reference signals that a cell sends in one slot, as a mask over resources, and the `extra` CSI-RS."""

    occasion: int
    resources: np.ndarray
    extra: Set[Hashable] = frozenset()


@cache
def _spread_db(bits: int) -> float:
    """What the uplink loses by spreading its power over the PRBs that a message takes."""
    return 10 * log10(max(1, ceil(bits / _UPLINK_BITS_PER_PRB)))


class Air:
    """Delays, loses and counts messages.

    Attributes:
        to_gnb, to_ue: the hosts, by cell and by UE.
        listeners: each is called with every message, as it is sent.
    """

    def __init__(
        self, env: simpy.Environment, scenario: Scenario, ledger: Ledger, physics: Physics, streams: Streams
    ) -> None:
        self._env = env
        self._ledger = ledger
        self._physics = physics
        self._frame = frame = Frame(scenario.link.tdd_pattern)
        signalling = scenario.signalling
        self._set_a = scenario.gnb.set_a
        self._sweeps_take_time = signalling.sweeps_take_time
        self._period_slots = scenario.period_slots
        self._free_symbol = [0] * scenario.cells  # the first that is not taken by reference signals
        self._last_sweep_slot = [0] * scenario.cells
        delays = {
            "dci": signalling.request_delay_slots,
            "tci": signalling.tci_delay_slots,
            "rrc": signalling.config_delay_slots,
        }
        # By carrier, and by the place in the frame of the slot in which a message is sent.
        places = range(len(scenario.link.tdd_pattern))
        self._waits = {name: [frame.next_downlink(at) + delay - at for at in places] for name, delay in delays.items()}
        self._uplink_waits = [frame.next_uplink(at + signalling.report_delay_slots - 1) + 1 - at for at in places]
        self.loss_rate = signalling.loss_rate
        self._by_snr = signalling.loss_by_snr
        self._can_lose = signalling.acknowledged
        # What the uplink on one PRB gains over the downlink, by power per resource element and noise figure.
        self._uplink_db = scenario.ue.tx_power_dbm - 10 * log10(12) - scenario.rs_power_dbm
        self._uplink_db += scenario.ue.noise_figure_db - scenario.gnb.noise_figure_db
        self._streams = streams
        self._latest_draws: dict[tuple[str, int], tuple[int, int]] = {}  # by kind and UE: the slot, and the count in it
        self._changes_cells = scenario.monitors_radio_links
        self.to_gnb: list[Host] = []
        self.to_ue: list[Host] = []
        self.listeners: list[Callable[[Message], None]] = []
        self._in_flight: dict[int, dict[Host, list[Message]]] = {}
        self._bursts: dict[tuple[int, Hashable], simpy.Event] = defaultdict(env.event)
        self._latest_bursts: dict[tuple[int, Hashable], tuple[float, Burst]] = {}

    def uplink_arrival(self, slot: int) -> int:
        """When a UE's message that is sent in `slot` is due."""
        return slot + self._uplink_waits[slot % len(self._uplink_waits)]

    def downlink_arrival(self, carried_by: Carrier, slot: int) -> int:
        """When a gNB's message that is sent in `slot` is due. The frame and the delays are known to both ends."""
        waits = self._waits[carried_by]
        return slot + waits[slot % len(waits)]

    def send(self, message: Message, uplink: bool) -> int:
        """Returns the slot in which it is due. The sender does not learn whether it was lost."""
        slot = int(self._env.now)
        arrival = self.uplink_arrival(slot) if uplink else self.downlink_arrival(message.carried_by, slot)
        chance = self._loss_probability(message, uplink) if self._can_lose else 0
        lost = chance > _NEGLIGIBLE_CHANCE and self._draw(message, slot) < chance
        recipient = self.to_gnb[message.cell] if uplink else self.to_ue[message.ue]
        lost = lost or not recipient.accepts(message)
        if not lost:
            if arrival not in self._in_flight:
                self._in_flight[arrival] = defaultdict(list)
                Tick(self._env, arrival, Phase.DELIVER).callbacks.append(self._deliver)
            self._in_flight[arrival][recipient].append(message)
        self._ledger.count_message(message, uplink, slot, arrival, lost)
        for listener in self.listeners:
            listener(message)
        return arrival

    def transmit(self, cell: int, purpose: Hashable, burst: Burst, repeats: int = 1) -> None:
        """A beam takes the whole band: one symbol for a CSI-RS, four for an SSB."""
        sent = burst.resources.tobytes()  # far quicker to count than a short array
        csi_rs = repeats * sent.count(1, 0, self._set_a) + len(burst.extra)
        ssb = repeats * sent.count(1, self._set_a)
        self._ledger.count_burst(cell, int(self._env.now), burst.occasion, csi_rs, ssb)
        symbols = csi_rs + SSB_SYMBOLS * ssb
        self._physics.occupy(cell, symbols)
        if self._sweeps_take_time and symbols:
            self._queue(cell, symbols)
        if isinstance(purpose, str):  # one of the periodic kinds
            self._latest_bursts[cell, purpose] = self._env.now, burst
        if (cell, purpose) in self._bursts:
            self._bursts.pop((cell, purpose)).succeed(burst)

    def sweeping_until(self, cell: int) -> int:
        """The slot in which the cell sends the last of its reference signals so far, or else this one."""
        return max(self._last_sweep_slot[cell], int(self._env.now))

    def ssb_end(self, slot: int, beams: int) -> int:
        """The last slot of an SSB burst that starts in this one. It waits for no other signal."""
        if not self._sweeps_take_time:
            return slot
        return self._frame.slot_of(self._frame.first_symbol(slot) + SSB_SYMBOLS * beams - 1)

    def _queue(self, cell: int, symbols: int) -> None:
        """One beam after another, in the downlink's symbols. In an overfilled frame none waits for over a period."""
        slot = int(self._env.now)
        first = max(self._free_symbol[cell], self._frame.first_symbol(slot))
        self._free_symbol[cell] = min(first + symbols, self._frame.first_symbol(slot + self._period_slots))
        self._last_sweep_slot[cell] = self._frame.slot_of(self._free_symbol[cell] - 1)

    def next_burst(self, cell: int, purpose: Hashable) -> simpy.Event:
        return self._bursts[cell, purpose]

    def burst_now(self, cell: int, purpose: Hashable) -> Burst | None:
        """A periodic burst that the cell has already sent in this slot."""
        slot, burst = self._latest_bursts.get((cell, purpose), (None, None))
        return burst if slot == self._env.now else None

    def _draw(self, message: Message, slot: int) -> float:
        """The luck of a message depends on its kind, UE and slot, so it is the same whatever else a scheme sends."""
        latest_slot, count = self._latest_draws.get((message.kind, message.ue), (None, 0))
        count = count + 1 if slot == latest_slot else 0
        self._latest_draws[message.kind, message.ue] = slot, count
        return self._streams.uniform(f"loss of {message.kind}", message.ue, slot, count)

    def _loss_probability(self, message: Message, uplink: bool) -> float:
        if not self._by_snr:
            return self.loss_rate
        snr_db = self._physics.control_sinr_db(message.ue, message.cell, message.travels_on, uplink)
        if uplink:
            snr_db += self._uplink_db - _spread_db(message.bits)
        faded = 1 / (1 + 9 * 10 ** (snr_db - CONTROL_SNR_DB)) if snr_db < _SAFE_SNR_DB else 0
        return 1 - (1 - self.loss_rate) * (1 - faded)

    def _deliver(self, _: simpy.Event) -> None:
        # Each host has an event of its own, so that the processes it starts have begun before the next host's turn.
        for delivery in self._in_flight.pop(int(self._env.now)).items():
            self._env.event().succeed(delivery).callbacks.append(self._pass_on)

    def _pass_on(self, event: simpy.Event) -> None:
        recipient, messages = event.value  # type: ignore[misc]
        recipient.deliver(messages, self._mark_lost)

    def _mark_lost(self, message: Message) -> None:
        if self._changes_cells:  # an ideal change of cell has no faults to show
            self._ledger.mark_lost(message, int(self._env.now))
