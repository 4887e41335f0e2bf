"""What the UEs' receivers make of reference signals: L1-RSRP, with its Rx beam, filter and error."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import simpy

from nrsim.errors import blaming
from nrsim.nr.configuration import Configuration
from nrsim.ran.air import Burst
from nrsim.ran.ledger import CSI_RS, SSB, Ledger
from nrsim.ran.physics import Physics
from nrsim.ran.receiver.estimator import Estimator
from nrsim.ran.receiver.extended_sweeps import ExtendedSweeps
from nrsim.ran.receiver.l1_filter import L1Filter, to_dbm
from nrsim.ran.receiver.rx_beams import RxBeams
from nrsim.ran.receiver.ssb import SsbReceivers
from nrsim.ran.reporting import Extended, Readings, detects_nothing, report
from nrsim.scenario.scenario import Scenario
from nrsim.streams import Streams


class MeasurementRequest(NamedTuple):
    """A UE's request at an occasion. It also takes one sample of the `monitored` beams, and of all if `collected`."""

    ue: int
    burst: Burst
    configuration: Configuration
    monitored: np.ndarray | None  # a mask over Set A
    collected: bool


class Measured(NamedTuple):
    rsrp_dbm: np.ndarray  # [resource], filtered; NaN where not measured, and -inf where not detected
    reports: Sequence[Readings | None]  # one for each of the configuration's reports
    monitored: tuple[np.ndarray, Readings | None] | None  # the sample [Set A], and its report
    collected: Readings | None
    extended: dict[str, Extended] | None  # by scheme


class Receivers:
    """Every UE's receiver, side by side so that one channel call serves them all. No row affects another.

    Monitoring takes single samples, and second rounds have an L1 filter of their own. So both leave what a predictor
    is shown unchanged.
    """

    def __init__(
        self,
        env: simpy.Environment,
        scenario: Scenario,
        physics: Physics,
        rx_beams: RxBeams,
        ledger: Ledger,
        streams: Streams,
    ) -> None:
        self._env = env
        self._scenario = scenario
        self._physics = physics
        self._ledger = ledger
        self.rx_beams = rx_beams
        self._learnt = scenario.measurement.rx_beam == "learnt"
        gnb = scenario.gnb
        self._set_a = range(gnb.set_a)
        self._ssb = range(gnb.set_a, gnb.resources)
        csi_rx_beams = 1 if self._learnt else scenario.ue.rx_beams
        self._csi_filter = L1Filter(scenario, gnb.set_a, csi_rx_beams, rx_beams.stays)
        self._second_round_filter = L1Filter(scenario, gnb.set_a, csi_rx_beams, rx_beams.stays)
        self._ssb_filter = L1Filter(scenario, gnb.ssb_beams, scenario.ue.rx_beams, rx_beams.stays)
        self._ssb_dbm = np.full((scenario.ues, gnb.ssb_beams), np.nan, np.float32)
        self._ssb_rx_beams = np.zeros(self._ssb_dbm.shape, int)
        self._newcomers = rx_beams.stays.watch()
        self._estimator = estimator = Estimator(env, scenario, physics, streams)
        self._extended = ExtendedSweeps(scenario, physics, rx_beams, streams, estimator)
        self.ssb = SsbReceivers(env, scenario, physics, rx_beams, ledger, estimator)

    def measure(self, requests: list[MeasurementRequest]) -> list[Measured]:
        ues, bursts, configurations, monitored, collected = zip(*requests, strict=True)
        ue = np.array(ues)
        occasion = bursts[0].occasion
        set_a = len(self._set_a)
        signalling = self._scenario.signalling
        wanted = np.array([each.measured for each in configurations])
        sent = np.array([each.resources for each in bursts])
        csi_rs = (wanted & sent)[:, :set_a].copy()
        ssb = wanted[:, set_a:].copy()
        masks = {row: mask for row, mask in enumerate(monitored) if mask is not None}
        taken = csi_rs | np.array(collected)[:, None]
        for row, mask in masks.items():
            taken[row] |= mask
        self._ledger.count_measurements(occasion, ue, CSI_RS, taken.sum(axis=1))

        power_mw, received_on = self._csi_rs_mw(ue)
        rsrp_dbm = np.full(wanted.shape, np.nan, np.float32)
        rx_beams = np.zeros(wanted.shape, int)
        filtered_dbm, rx_beams[:, :set_a] = self._csi_filter.update(occasion, ue, csi_rs, power_mw)
        rsrp_dbm[:, :set_a] = self._estimator.of_csi_rs("sweep", ue, filtered_dbm, received_on)
        if ssb.any() and self._learnt:
            rsrp_dbm[:, set_a:] = np.where(ssb, self.rx_beams.best_ssb_dbm(ue), np.nan)
            rx_beams[:, set_a:] = self.rx_beams.learnt[ue]
        elif ssb.any():
            rsrp_dbm[:, set_a:], rx_beams[:, set_a:] = self._measure_ssb(occasion, ue, ssb)

        singles: dict[int, tuple[np.ndarray, Readings | None]] = {}
        whole: dict[int, Readings | None] = {}
        if masks or any(collected):
            sample_dbm = self._of_set_a("once", ue, to_dbm(power_mw.max(axis=1)), received_on)
            rows = np.flatnonzero(collected).tolist()
            singles = self._swept({row: mask for row, mask in masks.items() if mask.any()}, sample_dbm, None)
            if rows:
                whole = dict(zip(rows, report(signalling, sample_dbm[rows], np.arange(set_a), None), strict=True))
        reports: dict[int, Sequence[Readings | None]] = {}
        extended = self._measure_extended(requests, rsrp_dbm, rx_beams)
        for rows in _groups([id(each) for each in configurations]):
            made = (
                self._extended.report(sweep, [extended[row][readers[0]] for row in rows])
                if sweep.is_extended
                else report(signalling, rsrp_dbm[rows], sweep.resources(set_a), sweep.strongest)
                for sweep, readers in configurations[rows[0]].reports
            )
            reports.update(zip(rows, zip(*made, strict=True), strict=False))
        return [
            Measured(values, reports.get(row, ()), singles.get(row), whole.get(row), extended.get(row))
            for row, values in enumerate(rsrp_dbm)
        ]

    def second_round(self, requests: list[tuple[int, int, np.ndarray]]) -> list[Readings | None]:
        """For each (ue, occasion, mask over resources), a report of the strongest."""
        ue, occasions, wanted = map(np.array, zip(*requests, strict=True))
        beams = wanted[:, : len(self._set_a)]
        power_mw, received_on = self._csi_rs_mw(ue, beams)
        filtered_dbm = np.empty(beams.shape, np.float32)
        for occasion in np.unique(occasions).tolist():
            rows = occasions == occasion
            self._ledger.count_measurements(occasion, ue[rows], CSI_RS, wanted[rows].sum(axis=1))
            filtered_dbm[rows] = self._second_round_filter.update(occasion, ue[rows], beams[rows], power_mw[rows])[0]
        sample_dbm = self._of_set_a("second round", ue, filtered_dbm, received_on)
        swept = self._swept(dict(enumerate(wanted)), sample_dbm, self._scenario.signalling.legacy_report_beams)
        return [swept[row][1] for row in range(len(ue))]

    def refine(self, requests: list[tuple[int, int]]) -> list[None]:
        """P3, for each (ue, Tx beam): try every Rx beam, and keep the best."""
        ue, beam = map(np.array, zip(*requests, strict=True))
        wanted = np.zeros((len(ue), self._scenario.ue.rx_beams, len(self._set_a)), bool)
        wanted[np.arange(len(ue)), :, beam] = True
        sample_mw = self._physics.received_mw(ue, self._set_a, wanted)[np.arange(len(ue)), :, beam]
        sample_dbm = self._estimator.of_csi_rs("p3", ue, to_dbm(sample_mw), np.arange(sample_mw.shape[1])[None])
        best = sample_dbm.argmax(axis=1)
        heard = ~detects_nothing(sample_dbm)
        self.rx_beams.refine(ue[heard], beam[heard], best[heard])
        self._ledger.count_measurements(self._occasion, ue, CSI_RS, sample_mw.shape[1], upkeep=True)
        self._physics.steer_receivers()
        return [None] * len(ue)

    def serving_beams(self, requests: list[tuple[int, int]]) -> list[float]:
        """For each (ue, Tx beam), one sample of its L1-RSRP, from the tracking signals of the beam in use."""
        ue, beam = np.array(requests).T
        wanted = np.arange(len(self._set_a)) == beam[:, None]
        power_mw, received_on = self._csi_rs_mw(ue, wanted)
        self._ledger.count_measurements(self._occasion, ue, CSI_RS, 1)
        sample_dbm = self._estimator.of_csi_rs("serving beam", ue, to_dbm(power_mw.max(axis=1)), received_on)
        return sample_dbm[wanted].tolist()

    @property
    def _occasion(self) -> int:
        return int(self._env.now) // self._scenario.period_slots

    def _measure_ssb(self, occasion: int, ues: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The L1-RSRP of the `wanted` [ue, SSB beam] and their Rx beams, where the best Rx beam comes for free.

        Unless a burst was sent since the last occasion, a UE has only the values that it had then.
        """
        slot = int(self._env.now)
        period = self._scenario.ssb_period_slots
        self._ssb_dbm[self._newcomers()] = np.nan
        has_burst = slot // period > (slot - self._scenario.period_slots) // period
        taken = wanted if has_burst else wanted & np.isnan(self._ssb_dbm[ues])
        if taken.any():
            if not self._scenario.tracks_ssb:  # or else every burst has been counted
                self._ledger.count_measurements(occasion, ues, SSB, taken.sum(axis=1))
            power_mw = self._physics.received_mw(ues, self._ssb)
            filtered_dbm, rx_beams = self._ssb_filter.update(occasion, ues, taken, power_mw)
            renewed = taken | has_burst
            sample_dbm = self._estimator.of_ssb("ssb", ues, filtered_dbm, rx_beams)
            self._ssb_dbm[ues] = np.where(renewed, sample_dbm, self._ssb_dbm[ues])
            self._ssb_rx_beams[ues] = np.where(renewed, rx_beams, self._ssb_rx_beams[ues])
        return np.where(wanted, self._ssb_dbm[ues], np.nan), self._ssb_rx_beams[ues]

    def _measure_extended(
        self, requests: list[MeasurementRequest], rsrp_dbm: np.ndarray, rx_beams: np.ndarray
    ) -> dict[int, dict[str, Extended]]:
        """By row and scheme, for the requests that have extended sweeps."""
        found: dict[int, dict[str, Extended]] = {
            row: {} for row, request in enumerate(requests) if request.configuration.extended
        }
        for group in _groups([id(requests[row].configuration) for row in found]):
            rows = np.array(list(found))[group]
            configuration = requests[rows[0]].configuration
            occasion = requests[0].burst.occasion
            ue = np.array([requests[row].ue for row in rows])
            # A UE that has not yet heard of a change may listen for what its cell no longer sends.
            is_sent = np.array([configuration.extra <= requests[row].burst.extra for row in rows])
            self._ledger.count_measurements(occasion, ue[is_sent], CSI_RS, len(configuration.extra))
            used = rx_beams[rows]
            if self._learnt:
                used[:, : len(self._set_a)] = self.rx_beams.for_set_a(ue)
            for name, sweep in configuration.extended.items():
                with blaming(name):
                    measured = self._extended.measure(occasion, sweep, ue, rsrp_dbm[rows], used)
                for row, each, sent in zip(rows.tolist(), measured, is_sent, strict=True):
                    if sweep.is_extra and not sent:
                        each.rsrp_dbm[:] = -np.inf
                    found[row][name] = each
        return found

    def _csi_rs_mw(self, ues: np.ndarray, beams: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The power [ue, Rx beam, Set A], with only the Rx beam that each is received on if that is learnt.

        Then that Rx beam [ue, Set A], or else the strongest. With a mask of `beams` [ue, Set A], the others may be 0.
        """
        every = np.arange(self._scenario.ue.rx_beams)[:, None]
        wanted = None
        used = self.rx_beams.for_set_a(ues)[:, None] if self._learnt else every
        if beams is not None:
            wanted = beams[:, None] & (used == every)
        power_mw = self._physics.received_mw(ues, self._set_a, wanted)
        if self._learnt:
            return np.take_along_axis(power_mw, used, axis=1), used[:, 0]
        # Without interference, no estimate depends on which it is.
        return power_mw, power_mw.argmax(axis=1) if self._scenario.hears_interference else np.zeros((len(ues), 1), int)

    def _of_set_a(self, purpose: str, ues: np.ndarray, rsrp_dbm: np.ndarray, rx_beams: np.ndarray) -> np.ndarray:
        """[ue, resource]: what is measured of these levels [ue, Set A]."""
        sample_dbm = np.full((len(ues), self._ssb.stop), np.nan, np.float32)
        sample_dbm[:, : len(self._set_a)] = self._estimator.of_csi_rs(purpose, ues, rsrp_dbm, rx_beams)
        return sample_dbm

    def _swept(
        self, masks: dict[int, np.ndarray], sample_dbm: np.ndarray, strongest: int | None
    ) -> dict[int, tuple[np.ndarray, Readings | None]]:
        """For some rows of `sample_dbm`, its values under a mask, and their report."""
        swept: dict[int, tuple[np.ndarray, Readings | None]] = {}
        rows = np.array(list(masks))
        wanted = np.array(list(masks.values()))
        for group in _groups(wanted.sum(axis=-1).tolist()) if masks else ():
            beams = np.nonzero(wanted[group])[1].reshape(len(group), -1)
            values_dbm = sample_dbm[rows[group]]
            made = report(self._scenario.signalling, values_dbm, beams, strongest)
            masked_dbm = np.where(wanted[group], values_dbm[:, : wanted.shape[1]], np.nan)
            swept.update(zip(rows[group].tolist(), zip(masked_dbm, made, strict=True), strict=True))
        return swept


def _groups(keys: list[Hashable]) -> list[list[int]]:
    """The rows that share each key."""
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return list(rows.values())
