"""Where the procedures meet the schemes: each plugin is called once for all the UEs that are due."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import chain, compress, count
from typing import Any, NamedTuple

import numpy as np

from nrsim.errors import NrsimError, blaming
from nrsim.nr.configuration import Configuration, Limits, Sweep, associated_id
from nrsim.nr.frame import reference_signal_share
from nrsim.predictors.contract import Observation
from nrsim.ran.clock import Batch, Clock, Phase
from nrsim.ran.decisions import BeamDecision, InferenceRequest, decisions_of
from nrsim.ran.history import Histories
from nrsim.ran.probe import Probe
from nrsim.ran.reporting import Extended, detects_nothing
from nrsim.scenario.scenario import Scenario
from nrsim.schemes.checks import check_sweep, checked_choice, checked_sweeps
from nrsim.schemes.contract import Occasion, Scheme
from nrsim.streams import Streams


class PlanRequest(NamedTuple):
    """For the configuration of a UE that runs these schemes, of which the last picks its beam."""

    ue: int
    cell: int
    occasion: int
    running: tuple[str, ...]
    associated_id: int | None


def legacy_ues(scenario: Scenario, streams: Streams) -> np.ndarray:
    """[ue]: those without ML. A larger share holds the UEs of a smaller one."""
    return streams.get("legacy").permutation(scenario.ues) < round(scenario.ue.legacy_share * scenario.ues)


def _check_that_it_fits(scenario: Scenario, configuration: Configuration) -> None:
    """Refuse reference signals that the frame has no room for, even in a cell of one UE."""
    first = configuration.at(0, scenario.measurement)
    csi_rs = first.measured[: scenario.gnb.set_a].sum() + len(first.extra)
    share = reference_signal_share(scenario, csi_rs / scenario.period_slots)
    if share >= 1:
        raise NrsimError(
            f"{configuration.active}: the reference signals overfill the frame. {csi_rs} CSI-RS every "
            f"{scenario.measurement.period_ms:g} ms and {scenario.gnb.ssb_beams} SSB beams every "
            f"{scenario.signalling.ssb_period_ms:g} ms need {share:.0%} of the downlink's symbols. Lengthen "
            "measurement.period_ms or signalling.ssb_period_ms, or sweep fewer beams."
        )


class Inference:
    """The schemes of one drop. The `bystanders` run for every UE, and their choices are never acted on.

    Attributes:
        ladder: the run's predictor, the models to try after it, and last the fallback.
        monitored: whether UEs are checked, and moved along it.
        rungs: each scheme's place there, also for a predictor that has been replaced.
        monitoring_set: a mask of the beams that monitoring sweeps.
        is_legacy: [ue], whether it has no ML.
        plans: asks the schemes what the UEs are to measure.
        choices: asks them for beams.
    """

    def __init__(
        self,
        scenario: Scenario,
        clock: Clock,
        schemes: Mapping[str, Scheme],
        streams: Streams,
        probe: Probe,
        bystanders: Mapping[str, Scheme],
        monitored: bool,
    ) -> None:
        self._scenario = scenario
        self._streams = streams
        self._probe = probe
        self._bystanders = tuple(bystanders)
        self.plans = Batch(clock.env, self._plan, Phase.COMPUTE)
        self.choices = Batch(clock.env, self._choose, Phase.COMPUTE)
        self.schemes: dict[str, Any] = {**schemes, **bystanders}
        self.ladder = tuple(schemes)
        self.monitored = monitored
        self.rungs = {name: rung for rung, name in enumerate(self.schemes)}
        self.is_legacy = legacy_ues(scenario, streams).tolist()
        self._rngs = {name: streams.get("scheme", index) for index, name in enumerate(self.schemes)}
        self._histories = Histories(scenario.measurement)
        self._to_reset: dict[str, set[int]] = defaultdict(set)
        self._latest_cells: dict[int, int] = {}  # of the UEs that have changed cell
        self._configuration = lru_cache(maxsize=4096)(self._configure)
        self._switching_is_on = scenario.switching.is_on(scenario.measurement.period_ms)
        self._choose_monitoring_set()

    def is_model(self, name: str) -> bool:
        """Whether this scheme is monitored: any on the ladder but the fallback."""
        return name in self.ladder[:-1]

    def has_model(self, name: str) -> bool:
        return getattr(self.schemes[name], "has_model", True)

    def uses_switching(self, name: str) -> bool:
        """Whether its choices pass through the gNB's memory and margin."""
        is_subject = self._scenario.switching.every_scheme or getattr(self.schemes[name], "uses_switching", False)
        return self._switching_is_on and is_subject

    def applies(self, name: str, identity: int | None) -> bool:
        known = [associated_id(each) for each in getattr(self.schemes[name], "codebook_ids", ())]
        return identity is None or not known or identity in known or not self.is_model(name)

    def replace_predictor(self, name: str, scheme: Scheme) -> None:
        """The old one still answers the reports that are on their way, so the new one needs a name of its own."""
        name = next(each for each in chain([name], (f"{name} ({n})" for n in count(2))) if each not in self.schemes)
        self._rngs[name] = self._streams.get("scheme", len(self.schemes))
        self.schemes[name] = scheme
        self.rungs[name] = 0
        self.ladder = (name, *self.ladder[1:])
        self._choose_monitoring_set()

    def _plan(self, plans: list[PlanRequest]) -> list[Configuration]:
        ues, cells, occasions, running, identities = zip(*plans, strict=True)
        ue = np.array(ues)
        cell = np.array(cells)
        index = occasions[0]
        names = (*self.ladder, *self._bystanders)
        columns = []
        for name in names:
            rows = [row for row, used in enumerate(running) if name in used or name in self._bystanders]
            column: list[Sweep | None] = [None] * len(plans)
            if rows:
                time_s = self._scenario.occasion_s(index)
                occasion = Occasion(index, time_s, ue[rows], cell[rows], self._scenario, self._rngs[name])
                with blaming(name):
                    self._reset(name)
                    sweeps = checked_sweeps(self.schemes[name].measure(occasion), len(rows), self._scenario.gnb)
                for row, sweep in zip(rows, sweeps, strict=True):
                    column[row] = sweep
                if name == self.ladder[0]:
                    self._probe.planned(index, ue[rows], sweeps)
            columns.append(column)
        # Most UEs share their sweeps, and it is quicker to tell those apart by identity than by value.
        actives = [each[-1] for each in running]
        found = dict[Any, Configuration]()
        keys = list(zip(actives, identities, *(map(id, column) for column in columns), strict=True))
        for key, row in dict(zip(keys, count())).items():
            found[key] = self._configuration(names, actives[row], identities[row], *(each[row] for each in columns))
        return [found[key] for key in keys]

    def _choose(self, requests: list[InferenceRequest]) -> list[BeamDecision | None]:
        """A UE that detected nothing of its sweep is shown to no plugin, and has no decision."""
        by_identity = defaultdict(list)
        groups = defaultdict[tuple[str, Sweep, int], list[int]](list)
        for row, request in enumerate(requests):
            if not self.is_stale(request.scheme, request.ue, request.cell):
                by_identity[request.scheme, id(request.sweep), request.occasion].append(row)
        for (name, _, occasion), rows in by_identity.items():
            groups[name, requests[rows[0]].sweep, occasion] += rows
        decisions: dict[int, BeamDecision] = {}
        for (_, sweep, _), rows in groups.items():
            # In order of UE, so that a plugin is shown the same batch on either side.
            rows.sort(key=lambda row: requests[row].ue)
            newest = np.array([(requests[row].extended or requests[row]).rsrp_dbm for row in rows], float)
            if not sweep.is_extended:
                newest = newest[:, sweep.resources(self._scenario.gnb.set_a)]
            heard = ~detects_nothing(newest)
            if asked := list(compress(rows, heard.tolist())):
                decisions.update(zip(asked, self._call([requests[row] for row in asked], newest[heard]), strict=True))
        return [decisions.get(row) for row in range(len(requests))]

    def forget(self, ue: int, cell: int) -> None:
        """A UE's history does not go with it to another `cell`, nor does a plugin's state."""
        self._latest_cells[ue] = cell
        self._histories.forget(ue)
        for name, scheme in self.schemes.items():
            if hasattr(scheme, "reset"):
                self._to_reset[name].add(ue)

    def is_in(self, ue: int, cell: int) -> bool:
        """A plugin meets each UE in one cell at a time, although its last cell may not yet know that it has left."""
        return self._latest_cells.get(ue, cell) == cell

    def is_stale(self, name: str, ue: int, cell: int) -> bool:
        """Whether this is news from a cell that the UE has left, which must not follow the plugin's reset."""
        return not self.is_in(ue, cell) and hasattr(self.schemes[name], "reset")

    def _reset(self, name: str) -> None:
        if handed_over := self._to_reset.pop(name, None):
            self.schemes[name].reset(np.array(sorted(handed_over)))

    def _choose_monitoring_set(self) -> None:
        """The scenario's, or else the one that the predictor asks for, or else Set A."""
        settings = self._scenario.monitoring
        gnb = self._scenario.gnb
        name = self.ladder[0]
        with blaming(name):
            sweep = Sweep(settings.beams or getattr(self.schemes[name], "monitoring_beams", range(gnb.set_a)))
            check_sweep(sweep, gnb)
        self.monitoring_set = np.isin(np.arange(gnb.set_a), sweep.beams) & (settings.kpi != "confidence")
        self.monitors_a_part = settings.enabled and 0 < self.monitoring_set.sum() < gnb.set_a

    def _configure(
        self, names: tuple[str, ...], active: str, identity: int | None, *sweeps: Sweep | None
    ) -> Configuration:
        gnb = self._scenario.gnb
        most = self._scenario.signalling.max_report_beams
        named = {name: self._timed(name, sweep) for name, sweep in zip(names, sweeps, strict=True) if sweep is not None}
        configuration = Configuration(
            active, named, identity, Limits(gnb.set_a, gnb.resources, self._scenario.ue.rx_beams, most)
        )
        _check_that_it_fits(self._scenario, configuration)
        self._probe.configured(configuration)
        return configuration

    def _timed(self, name: str, sweep: Sweep) -> Sweep:
        """A model at a UE takes at least the time that a UE can declare."""
        least_slots = self._scenario.least_at_ue_slots * (2 if sweep.skips else 1)
        if sweep.side == "ue" and self.has_model(name) and sweep.latency_slots < least_slots:
            return replace(sweep, latency_slots=least_slots)
        return sweep

    def _observation(self, requests: list[InferenceRequest], newest_dbm: np.ndarray) -> Observation:
        first = requests[0]
        sweep = first.sweep
        ues = [request.ue for request in requests]
        cells = [request.cell for request in requests]
        pairs_dbm = newest_dbm.reshape(len(ues), len(sweep.beams), -1)
        beams, history, reported = self._histories.add(ues, cells, first.scheme, sweep, first.occasion, pairs_dbm)
        more: dict[str, Any] = {"pair_rsrp_dbm": history} if sweep.per_rx_beam else {}
        for field in Extended._fields[1:] if sweep.assistance else ():
            if getattr(first.extended, field) is not None:
                more[field] = np.array([getattr(request.extended, field) for request in requests])
        return Observation(
            rsrp_dbm=history.max(axis=3),
            reported=reported.max(axis=3),
            beams=np.array(beams),
            ue=np.array(ues),
            cell=np.array(cells),
            time_s=self._scenario.occasion_s(first.occasion),
            rng=self._rngs[first.scheme],
            serving_beam=np.array([-1 if each.serving_beam is None else each.serving_beam for each in requests]),
            **more,
        )

    def _call(self, requests: list[InferenceRequest], newest_dbm: np.ndarray) -> list[BeamDecision]:
        """For UEs that measured the same sweep at the same occasion."""
        scenario = self._scenario
        name = requests[0].scheme
        seen = self._observation(requests, newest_dbm)
        # The plugin may change the arrays that it is shown.
        ues = seen.ue.copy()
        cells = seen.cell.copy()
        with blaming(name):
            self._reset(name)
            shape = (len(requests), scenario.gnb.set_a)
            choice = checked_choice(self.schemes[name].choose(seen), shape, scenario.ue.rx_beams)

        if self.rungs[name] == 0 and choice.scores is not None:
            later = [] if choice.ahead is None else list(choice.ahead.swapaxes(0, 1))
            for instant, scores in enumerate([choice.scores, *later]):
                rx_beam = None if choice.rx_beam is None else choice.rx_beam[:, instant]
                rsrp_dbm = None if choice.rsrp_dbm is None else choice.rsrp_dbm[:, instant]
                self._probe.chosen(requests[0].occasion + instant, ues, cells, scores, rx_beam, rsrp_dbm)
        with blaming(name):
            kept = seen if self.monitored or scenario.signalling.reports == "event" else None
            return decisions_of(scenario, requests, choice, kept, self.uses_switching(name), self.has_model(name))
