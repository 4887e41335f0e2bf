"""What the UEs' receivers take from each SSB burst: the beams of their own cell and of others, and their SINR."""

from typing import NamedTuple

import numpy as np
import simpy

from nrsim.ran.ledger import SSB, Ledger
from nrsim.ran.physics import Physics
from nrsim.ran.receiver.estimator import Estimator
from nrsim.ran.receiver.l1_filter import NO_POWER_DBM, to_dbm
from nrsim.ran.receiver.rx_beams import RxBeams
from nrsim.ran.reporting import Readings, report
from nrsim.scenario.scenario import Scenario


class Tracked(NamedTuple):
    """What a UE takes from the burst that began in `slot`. Each SINR is the mean of the pair in use over a window."""

    slot: int
    beam_sinr_db: float  # of beam failure detection
    out_sinr_db: float  # of radio link monitoring
    in_sinr_db: float
    report: Readings | None


def window_bursts(scenario: Scenario, window_ms: float) -> int:
    return max(1, scenario.bursts(window_ms))


class SsbReceivers:
    """The SSB sweep (P1). A UE receives each burst on its next Rx beam, from all the cells that it measures at once.

    When it first finds a cell, it gets a sample on every Rx beam, as from the search that found the cell.
    """

    def __init__(
        self,
        env: simpy.Environment,
        scenario: Scenario,
        physics: Physics,
        rx_beams: RxBeams,
        ledger: Ledger,
        estimator: Estimator,
    ) -> None:
        self._env = env
        self._scenario = scenario
        self._physics = physics
        self._rx_beams = rx_beams
        self._ledger = ledger
        self._estimator = estimator
        self._resources = range(scenario.gnb.set_a, scenario.gnb.resources)
        self._has_best_rx_for_free = scenario.measurement.rx_beam == "best"
        self._every_rx = np.arange(scenario.ue.rx_beams)[None, :, None]
        link = scenario.radio_link
        windows_ms = (scenario.recovery.window_ms, link.out_window_ms, link.in_window_ms)
        self._windows = [window_bursts(scenario, each) for each in windows_ms]
        self._sinr = np.zeros((max(self._windows), scenario.ues), np.float32)  # of the latest bursts, in a ring

    def track(self, requests: list[tuple[int, bool]]) -> list[Tracked]:
        """Receive this slot's burst. Each request is a UE's index, and whether that UE is to send an SSB report."""
        ue, wants_report = map(np.array, zip(*requests, strict=True))
        slot = int(self._env.now)
        turn = self._scenario.rx_beam_in_turn(slot)
        self._hear_own_cell(ue, turn)
        cells = 1 + (self._hear_neighbours(ue, turn) if self._scenario.measures_neighbours else 0)
        occasion = self._ledger.occasion_of_ssb(slot)
        self._ledger.count_measurements(occasion, ue, SSB, cells * len(self._resources), upkeep=True)
        self._physics.steer_receivers()

        reports = self._reports(ue[wants_report]) if wants_report.any() else {}
        rows = zip(ue.tolist(), *self._mean_sinrs_db(slot, ue), strict=True)
        return [Tracked(slot, beam_db, out_db, in_db, reports.get(index)) for index, beam_db, out_db, in_db in rows]

    def _hear_own_cell(self, ue: np.ndarray, turn: int) -> None:
        rx_beams = self._rx_beams
        place = rx_beams.stays.place[ue]
        power_dbm = to_dbm(self._physics.received_mw(ue, self._resources))
        rx_beams.ssb_dbm[ue, place, turn] = self._estimator.of_ssb("ssb", ue, power_dbm[:, turn], np.array([[turn]]))
        is_new = ~rx_beams.known[ue, place] | self._has_best_rx_for_free
        if is_new.any():
            every_dbm = self._estimator.of_ssb("all ssb", ue[is_new], power_dbm[is_new], self._every_rx)
            rx_beams.ssb_dbm[ue[is_new], place[is_new]] = every_dbm
        rx_beams.has_power[ue] = has_power = power_dbm.max(axis=1) > NO_POWER_DBM
        rx_beams.known[ue, place] |= has_power.any(axis=1)
        rx_beams.age(ue)
        rx_beams.learn(ue)

    def _hear_neighbours(self, ue: np.ndarray, turn: int) -> np.ndarray:
        """Measure the SSB of other cells. Returns how many of those cells each UE measured."""
        rx_beams = self._rx_beams
        own_cell = rx_beams.stays.cell[ue]
        found = self._physics.neighbour_cells()[ue]
        is_other = found != own_cell[:, None]
        is_measured = is_other & (is_other.cumsum(axis=1) <= self._scenario.handover.neighbours)
        rows, places = np.nonzero(is_measured)
        ues = ue[rows]
        cells = found[rows, places]

        rx_beams.limit_dbm[ue] = self._estimator.limit_dbm(ue)
        is_new = ~rx_beams.known[ues, cells] | self._has_best_rx_for_free
        if not is_new.all():
            power_dbm = to_dbm(self._physics.swept_neighbours_mw()[ues, places])
            swept_dbm = self._estimator.of_neighbours("neighbours", ues, places, power_dbm, np.array([[turn]]))
            rx_beams.ssb_dbm[ues, cells, turn] = swept_dbm
        if is_new.any():
            links = ues[is_new], places[is_new]
            power_dbm = to_dbm(self._physics.neighbours_mw(*links))
            every_dbm = self._estimator.of_neighbours("all neighbours", *links, power_dbm, self._every_rx)
            rx_beams.ssb_dbm[ues[is_new], cells[is_new]] = every_dbm
        rx_beams.known[ue] &= np.arange(rx_beams.stays.places) == own_cell[:, None]
        rx_beams.known[ues, cells] = True
        return is_measured.sum(axis=1)

    def _mean_sinrs_db(self, slot: int, ue: np.ndarray) -> list[list[float]]:
        """[window][ue]: the mean SINR over the windows of beam failure, out-of-sync and in-sync, in that order."""
        burst = slot // self._scenario.ssb_period_slots
        self._sinr[burst % len(self._sinr), ue] = self._physics.tracked_sinr(ue)
        newest_first = self._sinr[(burst - np.arange(len(self._sinr))) % len(self._sinr)]
        return [to_dbm(newest_first[:bursts].mean(axis=0)[ue]).tolist() for bursts in self._windows]

    def _reports(self, ues: np.ndarray) -> dict[int, Readings | None]:
        signalling = self._scenario.signalling
        best_dbm = np.zeros((len(ues), self._resources.stop), np.float32)
        best_dbm[:, self._resources.start :] = self._rx_beams.best_ssb_dbm(ues)
        made = report(signalling, best_dbm, np.array(self._resources), signalling.legacy_report_beams)
        return dict(zip(ues.tolist(), made, strict=True))
