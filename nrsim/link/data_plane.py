"""The downlink of a drop. It runs behind the control plane, in blocks between changes of beam."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from nrsim.channel.contract import Channel
from nrsim.link.abstraction import link_curves
from nrsim.link.link_figures import COUNTERS, LinkTimeline, link_figures
from nrsim.link.packet_figures import packet_figures
from nrsim.link.queues import fill_queues
from nrsim.link.scheduling import GnbKnowledge, ProportionalFair, Scheduler, SchedulerCalls
from nrsim.link.slots import NO_BEAM, UE_STATE, Rules, Scheduling, run_slots
from nrsim.link.traffic import Traffic, traffic_of
from nrsim.nr.frame import SYMBOLS_PER_SLOT, Frame
from nrsim.nr.mcs import CODE_RATE, transport_block_bits
from nrsim.scenario.scenario import Scenario
from nrsim.streams import Streams

_LONGEST_BLOCK = 4096
_FEWEST_SYMBOLS = 2  # TS 38.214 Table 5.1.2.1-1


@lru_cache(maxsize=16)
def _block_bits(prbs: int, overhead: float) -> np.ndarray:
    sizes = np.zeros((SYMBOLS_PER_SLOT + 1, 2, len(CODE_RATE)), np.int64)
    for symbols, extra_layers, mcs in np.ndindex(sizes.shape):
        if symbols >= _FEWEST_SYMBOLS:
            sizes[symbols, extra_layers, mcs] = transport_block_bits(
                mcs, 1 + extra_layers, prbs, 12 * symbols * (1 - overhead)
            )
    return sizes


class DataPlane:
    """`ues` holds each UE's state. Its `COUNTERS` count from the end of the warm-up."""

    def __init__(
        self,
        scenario: Scenario,
        channel: Channel,
        streams: Streams,
        scheduler: tuple[str, Scheduler] | None = None,
        traffic: tuple[str, Traffic] | None = None,
    ) -> None:
        """The user's `scheduler` and `traffic` come with their names, and take the place of the scenario's."""
        carrier = scenario.carrier
        link = scenario.link
        sizes = _block_bits(carrier.prbs, link.overhead)
        self._rules = Rules(
            curves=link_curves(),
            block_bits=sizes,
            symbols=np.array(Frame(link.tdd_pattern).downlink_symbols),
            slot_s=1 / carrier.slots_per_s,
            snr_per_gain=10 ** ((scenario.rs_power_dbm - scenario.ue_noise_dbm) / 10),
            fading_share=link.fading_share,
            csi_period=scenario.csi_period_slots,
            csi_delay=link.csi_delay_slots,
            max_rank=link.max_rank,
            target_bler=link.target_bler,
        )
        self._scenario = scenario
        self._channel = channel
        self._radio_end = 0
        self._queues = fill_queues(scenario, streams, *(traffic or traffic_of(scenario)))
        self._known = GnbKnowledge.at_the_start(scenario.ues, scenario.cells)
        fair = ProportionalFair(scenario)
        name, asked = scheduler or ("proportional fair", fair)
        self._calls = SchedulerCalls(name, asked, self._known, carrier.slots_per_s, streams.get("scheduler"))
        # Proportional fair is compiled, so the slot loop runs it without stopping to ask.
        chosen = np.zeros(scenario.cells, np.int64)
        self._scheduling = Scheduling(chosen, asked is not fair, fair.fairness)
        self._rs_symbols = np.zeros(scenario.cells, np.int64)
        self._rng = streams.get("decoding")
        self._slot = 0
        self._first_scored = scenario.scored_slots.start
        self._timeline: LinkTimeline | None = None
        self.ues = np.zeros(scenario.ues, UE_STATE)
        self.ues["tx_beam"] = NO_BEAM
        self.ues["measured"]["sinr_db"] = -np.inf

    def report_over_time(self, append: Callable[..., None]) -> None:
        """Have `append` called with the columns of `link_quality`, for each period as it ends."""
        self._timeline = LinkTimeline(self._scenario, self._queues, append)

    def forget(self, ues: np.ndarray) -> None:
        """A new cell knows nothing of a UE's link."""
        self.ues["margin_db"][ues] = 0
        self.ues["measured"]["sinr_db"][ues] = self.ues["known"]["sinr_db"][ues] = -np.inf

    def occupy(self, slot: int, cell: int, symbols: int) -> None:
        """Take a cell's next downlink symbols from `slot` on for reference signals."""
        self.advance(slot)
        self._rs_symbols[cell] += symbols

    def results(self) -> dict[str, np.ndarray]:
        """Run to the end, and give the columns of the `ues` table."""
        slots = self._scenario.scored_slots
        self.advance(slots.stop)
        packets = packet_figures(self._scenario, self._queues, self._known.delivered_bits)
        return link_figures(self._scenario, slots, self.ues) | packets

    def set_beams(self, slot: int, tx_beam: np.ndarray, rx_beam: np.ndarray) -> None:
        """Every UE's beam pair from `slot` on."""
        self.advance(slot)
        self.ues["tx_beam"] = tx_beam
        self.ues["rx_beam"] = rx_beam

    def expect_change(self, slot: int) -> None:
        """Catch up, before the channel is changed from `slot` on."""
        self.advance(slot)
        self._radio_end = 0

    def advance(self, slot: int) -> None:
        """Run the slots before `slot`."""
        while self._slot < slot:
            if self._slot >= self._radio_end:
                self._radio = self._channel.downlink(self._slot)
                self._radio_end = self._radio.end_slot
            end = min(slot, self._radio_end, self._slot + _LONGEST_BLOCK)
            if self._slot < self._first_scored:
                end = min(end, self._first_scored)
            if self._timeline is not None:
                end = min(end, self._timeline.end_slot)
            to_schedule = run_slots(
                self._radio,
                self._rules,
                self._queues,
                self.ues,
                self._known,
                self._scheduling,
                self._rs_symbols,
                self._slot,
                self._rng.random((end - self._slot, len(self._rs_symbols))),
            )
            if self._scheduling.by_caller:
                self._calls.answer(to_schedule, self._scheduling.chosen)
            else:
                next(to_schedule, None)
            self._slot = end
            if end <= self._first_scored:
                self.ues[COUNTERS] = 0
            elif self._timeline is not None and end == self._timeline.end_slot:
                self._timeline.end_period(self.ues, self._known.cell)
