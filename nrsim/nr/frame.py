"""The TDD pattern: which slots carry what."""

from bisect import bisect_right
from itertools import accumulate

from nrsim.scenario.scenario import Scenario

SYMBOLS_PER_SLOT = 14
SSB_SYMBOLS = 4  # TS 38.211 7.4.3.1
_DOWNLINK_SYMBOLS = {"D": SYMBOLS_PER_SLOT, "S": 10, "U": 0}


class Frame:
    """A pattern of D, S and U slots that repeats from slot 0. Without a U, the uplink has a band of its own."""

    def __init__(self, pattern: str) -> None:
        self.downlink_symbols = [_DOWNLINK_SYMBOLS[kind] for kind in pattern]
        self.symbols_per_slot = sum(self.downlink_symbols) / len(pattern)  # of the downlink, on average
        self._symbols_before = [0, *accumulate(self.downlink_symbols)]
        twice = pattern * 2
        self._to_uplink = [max(twice[at:].find("U"), 0) for at in range(len(pattern))]
        self._to_downlink = [len(twice[at:]) - len(twice[at:].lstrip("U")) for at in range(len(pattern))]

    def first_symbol(self, slot: int) -> int:
        """How many downlink symbols lie before this slot."""
        frames, place = divmod(slot, len(self.downlink_symbols))
        return frames * self._symbols_before[-1] + self._symbols_before[place]

    def downlink_slots(self, slots: range) -> int:
        """How many of these slots have downlink symbols."""
        length = len(self.downlink_symbols)
        firsts = (slot for slot in slots[:length] if self.downlink_symbols[slot % length])
        return sum(len(range(first, slots.stop, length)) for first in firsts)

    def slot_of(self, symbol: int) -> int:
        """The slot that holds the downlink symbol with this number."""
        frames, place = divmod(symbol, self._symbols_before[-1])
        return frames * len(self.downlink_symbols) + bisect_right(self._symbols_before, place) - 1

    def next_uplink(self, slot: int) -> int:
        """The first uplink slot from `slot` on."""
        return slot + self._to_uplink[slot % len(self._to_uplink)]

    def next_downlink(self, slot: int) -> int:
        return slot + self._to_downlink[slot % len(self._to_downlink)]


def reference_signal_share(scenario: Scenario, csi_rs_per_slot: float) -> float:
    """The share of a cell's downlink symbols that its SSB and so many CSI-RS take from data."""
    if not (scenario.link.enabled and scenario.link.count_rs):
        return 0.0
    ssb_symbols_per_slot = SSB_SYMBOLS * scenario.gnb.ssb_beams / scenario.ssb_period_slots
    return (csi_rs_per_slot + ssb_symbols_per_slot) / Frame(scenario.link.tdd_pattern).symbols_per_slot
