"""Judges the beams in use, on a clock and against a truth that no scheme and no measurement setting can move."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from nrsim.link.slots import NO_BEAM
from nrsim.ran.air import CONTROL_SNR_DB
from nrsim.ran.receiver.l1_filter import NO_POWER_DBM, to_dbm
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.scoring import MARGIN_DB, gaps_db, missed_gap_db
from nrsim.simulation.world import World

_SPAN_S = 0.06
_SAMPLE_S = 0.02
# Where a sample lies in its share of a span. It is off every round period, so that no sweep sees the very same fading.
_SAMPLE_PLACE = 0.57


class BestBeams:
    """Every beam pair's mean power over a span of time, which ends at a multiple of 60 ms or when the channel moves on.

    Attributes:
        end_slot: of the present span.
        power_mw: [ue, Rx beam, Set A].
        gap_db: [ue, Set A and then no beam], below the best beam, each on its best Rx beam.
        has_power: [ue], on any beam.
        tx_beam, rx_beam: [ue], the best pair.
    """

    def __init__(self, scenario: Scenario, world: World, from_the_start: bool) -> None:
        """The warm-up is left out unless they are needed `from_the_start`."""
        self._world = world
        self._from_the_start = from_the_start
        self._first_scored = scenario.scored_slots.start
        self._span_slots = scenario.carrier.slots(_SPAN_S)
        self._sample_slots = scenario.carrier.slots(_SAMPLE_S)
        self.end_slot = 0
        self.power_mw = np.zeros((scenario.ues, scenario.ue.rx_beams, scenario.gnb.set_a), np.float32)
        self.gap_db = np.zeros((scenario.ues, scenario.gnb.set_a + 1))
        self.has_power = np.zeros(scenario.ues, bool)
        self.tx_beam, self.rx_beam = np.zeros((2, scenario.ues), int)

    def start_span(self, slot: int) -> None:
        self.end_slot = self._world.channel.span_end(slot, self._span_slots)
        if slot < self._first_scored:
            self.end_slot = min(self.end_slot, self._first_scored) if self._from_the_start else self._first_scored
        self.renew(slot, np.arange(len(self.has_power)))

    def renew(self, slot: int, ues: np.ndarray) -> None:
        """Work out the rest of the span for these UEs."""
        if slot < self._first_scored and not self._from_the_start:
            return
        length = self.end_slot - slot
        samples = ceil(length / self._sample_slots)
        power_mw = self._world.mean_mw(slot, slot + (np.arange(samples) + _SAMPLE_PLACE) * length / samples, ues)
        rsrp_dbm = to_dbm(power_mw.max(axis=1))
        gap_db = gaps_db(rsrp_dbm.max(axis=1, keepdims=True).astype(float), rsrp_dbm)
        self.power_mw[ues] = power_mw
        self.gap_db[ues] = np.column_stack([gap_db, missed_gap_db(rsrp_dbm)])
        self.has_power[ues] = rsrp_dbm.max(axis=1) > NO_POWER_DBM
        self.rx_beam[ues], self.tx_beam[ues] = np.divmod(power_mw.reshape(len(ues), -1).argmax(axis=1), gap_db.shape[1])


class Service:
    """Adds up how each UE is served, slot by slot, over the drop and since the latest occasion.

    Time in which a UE's cell gives it no power at all has no best beam. It is unserved, and otherwise not judged.
    """

    def __init__(self, scenario: Scenario, best: BestBeams, slots: Sequence[range], has_true_levels: bool) -> None:
        """`slots` [ue] are those that count."""
        self._best = best
        self._slots_per_s = scenario.carrier.slots_per_s
        self._first_slot = scenario.scored_slots.start
        self._end_slots = np.array([max(each.stop, self._first_slot) for each in slots])
        self._least_sinr = 10 ** (CONTROL_SNR_DB / 10) if has_true_levels else 0
        self._ues = np.arange(scenario.ues)
        self._counted_to = 0
        self._beam = np.full(scenario.ues, NO_BEAM)
        self._last_served = np.full((2, scenario.ues), NO_BEAM)  # cell and beam
        self._switches = np.zeros(scenario.ues, int)
        # [(judged, within the margin, gap in dB, unserved), ue]: what each slot adds now, and the sums of that.
        self._per_slot = np.zeros((4, scenario.ues))
        self._sums = np.zeros((4, scenario.ues))
        self._sums_at_occasion = self._sums.copy()
        self._slots_by_beam = np.zeros(best.gap_db.shape)
        self._slots_by_rx_beam = np.zeros((scenario.ues, scenario.ue.rx_beams))
        self._rx_beam = np.zeros(scenario.ues, int)
        self.in_failure = np.zeros(scenario.ues, bool)

    def serve(
        self, slot: int, cell: np.ndarray, tx_beam: np.ndarray, rx_beam: np.ndarray, noise_mw: np.ndarray
    ) -> None:
        """From `slot` on these pairs [ue] are in use, against this noise and interference."""
        self._count(slot)
        has_beam = tx_beam != NO_BEAM
        last_cell, last_beam = self._last_served
        if slot >= self._first_slot:
            is_new = (tx_beam != last_beam) | (cell != last_cell)
            self._switches += has_beam & is_new & (last_beam != NO_BEAM) & (slot < self._end_slots)
        np.copyto(last_cell, cell, where=has_beam)
        np.copyto(last_beam, tx_beam, where=has_beam)
        self._beam = tx_beam.copy()
        self._rx_beam = rx_beam.copy()

        gap_db = self._best.gap_db[self._ues, tx_beam]
        is_heard = self._best.power_mw[self._ues, rx_beam, tx_beam] > self._least_sinr * noise_mw
        self._per_slot[0] = judged = self._best.has_power
        self._per_slot[1] = judged & (gap_db < MARGIN_DB)
        self._per_slot[2] = judged * gap_db
        self._per_slot[3] = self.in_failure | ~(has_beam & is_heard)

    def since_last_occasion(self, slot: int) -> dict[str, np.ndarray]:
        """Columns of the `beams` table, for the time since this was last asked."""
        self._count(slot)
        judged, within, gap_db, _ = self._sums - self._sums_at_occasion
        by_beam = self._slots_by_beam[:, :-1]
        with np.errstate(invalid="ignore"):
            columns = {
                "serving_beam": np.ma.array(by_beam.argmax(axis=1), mask=~by_beam.any(axis=1)),
                "serving_rx_beam": np.ma.array(self._slots_by_rx_beam.argmax(axis=1), mask=~by_beam.any(axis=1)),
                "served_within_1db": within / judged,
                "served_gap_db": (gap_db / judged).round(6),
            }
        self._sums_at_occasion = self._sums.copy()
        self._slots_by_beam[:] = 0
        self._slots_by_rx_beam[:] = 0
        return columns

    def over_the_drop(self, slot: int) -> dict[str, np.ndarray]:
        """Columns of the `ues` table."""
        self._count(slot)
        judged, within, gap_db, unserved = self._sums
        with np.errstate(invalid="ignore"):
            return {
                "judged_s": judged / self._slots_per_s,
                "served_within_1db": within / judged,
                "served_gap_db": gap_db / judged,
                "unserved_share": unserved / (self._end_slots - self._first_slot),
                "beam_switches": self._switches,
            }

    def _count(self, slot: int) -> None:
        start = max(self._counted_to, self._first_slot)
        if slot > start:
            slots = np.maximum(np.minimum(slot, self._end_slots) - start, 0)
            self._sums += self._per_slot * slots
            self._slots_by_beam[self._ues, self._beam] += self._per_slot[0] * slots
            self._slots_by_rx_beam[self._ues, self._rx_beam] += (self._beam != NO_BEAM) * slots
        self._counted_to = slot
