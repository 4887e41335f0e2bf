"""The observer: the only holder of the ground truth. It scores the run, and hands beams to the data plane."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np
import simpy

from nrsim.link.slots import NO_BEAM
from nrsim.nr.configuration import Sweep
from nrsim.ran.clock import Phase, Process, Tick
from nrsim.ran.ledger import CSI_RS, SSB, Ledger
from nrsim.ran.measurement import L1Filter
from nrsim.results.tables import Tables
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.scoring import Scorecard, Totals
from nrsim.simulation.world import World


class Observer:
    """Implements the entities' Probe. `truth_dbm` [ue, Set A] is the error-free L1-RSRP of the latest occasion."""

    def __init__(
        self, env: simpy.Environment, scenario: Scenario, world: World, ledger: Ledger,
        tables: Tables, predictor: str,
    ) -> None:  # fmt: skip
        self._env, self._scenario, self._world, self._data_plane = env, scenario, world, world.data_plane
        self._ledger, self._tables, self._predictor = ledger, tables, predictor
        self._ues, self._scored = np.arange(scenario.ues), scenario.scored_occasions
        self._filter = L1Filter(scenario, scenario.gnb.set_a)
        self.truth_dbm = np.full((scenario.ues, scenario.gnb.set_a), np.nan, np.float32)
        self._best_rx = np.zeros(self.truth_dbm.shape, int)
        self._beam, self._beams_due = np.full(scenario.ues, NO_BEAM), False
        self._scheme, self._scheme_since = [predictor] * scenario.ues, [0] * scenario.ues
        self._fallback_slots = np.zeros(scenario.ues)
        self._modes: list[tuple[int, str, int, int]] = []
        self._cards: dict[int, Scorecard] = {}
        self._card: Scorecard | None = None
        self._counted = np.zeros(scenario.ues)
        self._scores: dict[int, np.ndarray] = defaultdict(lambda: np.full(self.truth_dbm.shape, np.nan))
        self._totals = Totals(scenario.ues)
        self._sweeps: Counter[Sweep | None] = Counter()
        self._set_b_is_fixed = True
        env.process(self._watch())

    def planned(self, occasion: int, sweeps: Sequence[Sweep | None]) -> None:
        if occasion in self._scored and self._set_b_is_fixed:
            self._sweeps.update(sweeps)
            self._set_b_is_fixed = len(self._sweeps.keys() - {None}) <= 1

    def chosen(self, occasion: int, ues: np.ndarray, scores: np.ndarray, by_second_round: bool) -> None:
        if occasion in self._scored and self._scenario.measurement.is_judged(occasion):
            self._scores[occasion][ues] = scores
            self._set_b_is_fixed &= not by_second_round

    def scheme_applied(self, ue: int, scheme: str) -> None:
        if scheme != self._scheme[ue]:
            self._end_mode(ue)
            self._scheme[ue] = scheme

    def beam_applied(self, ue: int, beam: int) -> None:
        self._count_service(ue)
        self._beam[ue] = beam
        self._hand_over_beams()

    def close(self) -> None:
        """Write what is left, at the end of the drop."""
        self._count_service(self._ues)
        for occasion in list(self._cards):
            self._score(occasion)
        self._ledger.flush()
        self._write_modes()
        self._write_ues()
        self._write_cells()

    def _watch(self) -> Process:
        env, scenario = self._env, self._scenario
        wanted = np.ones(self.truth_dbm.shape, bool)
        for occasion in count():
            slot = occasion * scenario.period_slots
            yield Tick(env, slot, Phase.TRANSMIT)
            power_mw = self._world.received_mw(slot, self._ues, range(scenario.gnb.set_a))
            self.truth_dbm, self._best_rx = self._filter.update(occasion, self._ues, wanted, power_mw)
            self._hand_over_beams()
            self._count_service(self._ues)
            if occasion in self._scored:
                self._card = self._cards[occasion] = Scorecard(
                    self.truth_dbm, self._scores[occasion], self._scheme.copy()
                )
                env.process(self._follow(occasion, slot))

    def _follow(self, occasion: int, slot: int) -> Process:
        signalling = self._scenario.signalling
        slowest_answer = 2 * signalling.report_delay_slots + signalling.config_delay_slots
        yield Tick(self._env, slot + max(self._scenario.period_slots, slowest_answer), Phase.OBSERVE)
        self._score(occasion)

    def _count_service(self, ues: int | np.ndarray) -> None:
        """Credit the beam in use with the slots since it was last counted."""
        beam, now = self._beam[ues], self._env.now
        if self._card is not None:
            self._card.slots_served[ues, beam] += (now - self._counted[ues]) * (beam != NO_BEAM)
        self._counted[ues] = now

    def _hand_over_beams(self) -> None:
        """Once, at the end of this slot. The Rx beam is the best for the Tx beam, as ideal signalling has it."""

        def hand_over(_: simpy.Event) -> None:
            assert self._data_plane is not None
            self._beams_due = False
            self._data_plane.set_beams(int(self._env.now), self._beam, self._best_rx[self._ues, self._beam])

        if self._data_plane is not None and not self._beams_due:
            self._beams_due = True
            Tick(self._env, self._env.now, Phase.OBSERVE).callbacks.append(hand_over)

    def _score(self, occasion: int) -> None:
        card, measured = self._cards.pop(occasion), self._ledger.measured[occasion]
        del self._ledger.measured[occasion], self._scores[occasion]
        columns = card.columns()
        columns |= {"beams_measured": measured.sum(axis=1), "ssb_measured": measured[:, SSB]}
        self._totals.add(columns)
        self._tables.append(
            "beams", time_s=np.full(len(self._ues), self._scenario.occasion_s(occasion)), ue=self._ues,
            cell=self._world.channel.serving_cell, scheme=card.schemes, scores=card.scores, rsrp_dbm=card.truth_dbm,
            **columns,
        )  # fmt: skip

    def _end_mode(self, ue: int) -> None:
        start, end = max(self._scheme_since[ue], self._scenario.scored_slots.start), int(self._env.now)
        self._scheme_since[ue] = end
        if end > start:
            self._modes.append((ue, self._scheme[ue], start, end))
            self._fallback_slots[ue] += (end - start) * (self._scheme[ue] != self._predictor)

    def _write_modes(self) -> None:
        for ue in range(len(self._ues)):
            self._end_mode(ue)
        ues, schemes, starts, ends = zip(*sorted(self._modes, key=lambda mode: mode[0]), strict=True)
        rate = self._scenario.carrier.slots_per_s
        self._tables.append(
            "modes", ue=ues, cell=self._world.channel.serving_cell[list(ues)], scheme=schemes,
            fallback=[scheme != self._predictor for scheme in schemes], start_s=np.array(starts) / rate,
            end_s=np.array(ends) / rate,
        )  # fmt: skip

    def _write_ues(self) -> None:
        channel, slots = self._world.channel, self._scenario.scored_slots
        link: dict[str, object] = dict.fromkeys(("throughput_mbps", "blocks", "block_errors"), [None] * len(self._ues))
        if self._data_plane is not None:
            self._data_plane.advance(slots.stop)
            counts, seconds = self._data_plane.ues, len(slots) / self._scenario.carrier.slots_per_s
            link = {"throughput_mbps": counts["bits"] / seconds / 1e6}
            link |= {"blocks": counts["blocks"].copy(), "block_errors": counts["errors"].copy()}
        dl_bits, ul_bits = zip(*self._ledger.bits, strict=True)
        self._tables.append(
            "ues", ue=self._ues, cell=channel.serving_cell, **channel.describe_ues(), ul_bits=ul_bits, dl_bits=dl_bits,
            fallback_share=self._fallback_slots / len(slots), **link, **self._totals.columns(),
        )  # fmt: skip

    def _write_cells(self) -> None:
        cells, mor = self._scenario.cells, np.nan
        if self._set_b_is_fixed and self._sweeps:
            timing, csi_rs = self._scenario.measurement, 0.0
            for sweep, times in self._sweeps.items():
                if sweep is not None and sweep.rs != "ssb":
                    csi_rs += (
                        times * len(sweep.beams) * (timing.measured_occasions / timing.cycle if sweep.skips else 1)
                    )
            mor = 1 - csi_rs / (self._sweeps.total() * self._scenario.gnb.set_a)
        self._tables.append(
            "cells", cell=np.arange(cells), ues=np.bincount(self._world.channel.serving_cell, minlength=cells),
            csi_rs_sent=self._ledger.sent[:, CSI_RS], ssb_sent=self._ledger.sent[:, SSB], mor=np.full(cells, mor),
        )  # fmt: skip
