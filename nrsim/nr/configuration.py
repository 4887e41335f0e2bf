"""What a UE is configured to measure and report.

Reference signals are numbered as resources: Set A's CSI-RS first, then the SSB beams. A CSI-RS with weights of its
own, or one that is repeated for each Rx beam, is an extra one without a number.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from numbers import Integral
from typing import Any, Literal, NamedTuple, get_args
from zlib import crc32

import numpy as np

from nrsim.errors import NrsimError, suggest
from nrsim.limits import MAX_BEAMS
from nrsim.nr.bits import ASSOCIATED_ID_BITS, CONFIG_BITS_PER_BEAM, CONFIG_BITS_PER_REPORT
from nrsim.scenario.mobility import HandoverSettings, RadioLinkSettings, RecoverySettings
from nrsim.scenario.procedures import EventReportSettings, MeasurementSettings, MonitoringSettings

MAX_HISTORY = 256
MAX_PATTERNS = 256
Assistance = Literal["position", "speed", "rx_beam"]


@dataclass(frozen=True)
class Sweep:
    """Beams that a UE measures at an occasion.

    Attributes:
        beams: indices into Set A, or into the SSB beams. Observations keep this order.
        rs: the kind of reference signal.
        side: where the scheme's `choose` runs. At the network the UE reports RSRP; at the UE, its best beams.
        history: how many occasions of this sweep `choose` is shown.
        skips: whether the sweep rests at the scenario's skipped occasions.
        strongest: at the network, report only so many of the strongest beams, and no more than fit one report.
        latency_slots: how long `choose` takes.
        assistance: what else the UE is to measure, and at the network to report.
        patterns: parts of `beams`, which are configured once and measured in turn.
        keeps_history: whether a UE's history outlasts a change of its `beams`. With `patterns` it always does.
        weights: complex [beam, element], for CSI-RS beams outside Set A. `beams` then counts through its rows.
        per_rx_beam: whether each beam is repeated for every Rx beam, and each pair is shown.
    """

    beams: Sequence[int]
    rs: Literal["csi-rs", "ssb"] = "csi-rs"
    side: Literal["network", "ue"] = "network"
    history: int = 1
    skips: bool = False
    strongest: int | None = None
    latency_slots: int = 0
    assistance: Sequence[Assistance] = ()
    patterns: Sequence[Sequence[int]] | None = None
    keeps_history: bool = False
    weights: Any = None
    per_rx_beam: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "beams", beam_indices(self.beams, "A sweep's beams"))
        if self.rs not in ("csi-rs", "ssb") or self.side not in ("network", "ue"):
            raise NrsimError("A sweep's rs is 'csi-rs' or 'ssb', and its side is 'network' or 'ue'.")
        if not isinstance(self.history, Integral) or not 1 <= self.history <= MAX_HISTORY:
            raise NrsimError(f"A sweep's history is a whole number from 1 to {MAX_HISTORY}, not {self.history!r}.")
        counts = (1 if self.strongest is None else self.strongest, self.latency_slots + 1)
        if not all(isinstance(count, Integral) and count >= 1 for count in counts):
            raise NrsimError("A sweep's strongest is None or a whole number from 1, and its latency_slots one from 0.")
        object.__setattr__(self, "assistance", assistance_names(self.assistance))
        if self.patterns is not None:
            object.__setattr__(self, "patterns", beam_patterns(self.patterns, self.beams, "patterns"))
        if self.weights is not None:
            weights = beam_weights(self.weights, self.beams, "weights")
            object.__setattr__(self, "weights", tuple(map(tuple, weights.tolist())))
        if self.is_extra and self.rs == "ssb":
            raise NrsimError("SSB beams take no weights, and are not repeated for each Rx beam. Use CSI-RS.")

    @property
    def is_extra(self) -> bool:
        """Whether its CSI-RS are sent beside those of Set A."""
        return self.weights is not None or self.per_rx_beam

    @property
    def is_extended(self) -> bool:
        """Whether it gives more than the L1-RSRP of some resources."""
        return self.is_extra or bool(self.assistance)

    def in_turn(self, turn: int) -> Sweep:
        """What is measured at the measured occasion of this number."""
        if self.patterns is None:
            return self
        return replace(self, beams=self.patterns[turn % len(self.patterns)], patterns=None, keeps_history=True)

    def covers(self, other: Sweep, most: int) -> bool:
        """Whether its reports hold all that the other's would."""
        whole = self.strongest is None or min(self.strongest, most) >= len(self.beams)
        return (
            whole
            and not (self.is_extended or other.is_extended)
            and self.rs == other.rs
            and set(other.beams) <= set(self.beams)
        )

    def resources(self, set_a: int) -> np.ndarray:
        return np.array(self.beams) + (set_a if self.rs == "ssb" else 0)


def beam_indices(beams: Iterable[int], what: str) -> tuple[int, ...]:
    """Distinct indices from 0, as plain integers in the order given."""
    if isinstance(beams, range) and beams and beams[0] >= 0 and beams.step > 0:  # schemes give one at each occasion
        return tuple(beams)
    given = list(beams) if isinstance(beams, Iterable) else []
    if not given or not all(isinstance(b, Integral) and not isinstance(b, bool) and b >= 0 for b in given):
        raise NrsimError(f"{what} must be one or more whole numbers from 0, not {beams!r:.80}.")
    if len(set(given)) < len(given):
        raise NrsimError(f"{what} must not name a beam twice: {beams!r:.80}.")
    return tuple(map(int, given))


def beam_patterns(patterns: Any, beams: Sequence[int], what: str) -> tuple[tuple[int, ...], ...]:
    if not isinstance(patterns, Sequence | np.ndarray) or not 1 <= len(patterns) <= MAX_PATTERNS:
        raise NrsimError(f"{what} must be a list of 1 to {MAX_PATTERNS} lists of beams.")
    return tuple(beams_among(pattern, beams, f"Each of the {what}") for pattern in patterns)


def beams_among(chosen: Iterable[int], beams: Sequence[int], what: str) -> tuple[int, ...]:
    indices = beam_indices(chosen, what)
    if outside := set(indices).difference(beams):
        raise NrsimError(f"{what} must be among the beams {list(beams)!r:.80}, and {min(outside)} is not.")
    return indices


def beam_weights(weights: Any, beams: Sequence[int], what: str) -> np.ndarray:
    """Complex [beam, element], from that or from [beam, element, (real, imaginary)]."""
    try:
        array = np.array(weights, complex)
    except TypeError, ValueError:
        array = np.zeros(0, complex)
    if array.ndim == 3 and array.shape[2] == 2 and not array.imag.any():
        array = array[..., 0] + 1j * array[..., 1]
    if array.ndim != 2 or len(array) > MAX_BEAMS or not np.isfinite(array).all() or not array.any(axis=1).all():
        raise NrsimError(f"{what} must be finite numbers [beam, element], for up to {MAX_BEAMS} beams, none all zero.")
    if max(beams) >= len(array):
        raise NrsimError(f"{what} has {len(array)} rows, so there is no beam {max(beams)}.")
    return array


def assistance_names(names: Any) -> tuple[Assistance, ...]:
    known = get_args(Assistance)
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise NrsimError(f"assistance must be a list of names, such as ['position'], not {names!r:.80}.")
    given = list(names)
    for name in (name for name in given if name not in known):
        raise NrsimError(f"There is no assistance named {name!r:.80}. {suggest(str(name), known)}")
    return tuple(name for name in known if name in given)


def associated_id(codebook_id: str) -> int:
    """What a UE is told of a cell's beams: equal IDs mean beams alike."""
    return crc32(codebook_id.encode()) % 2**ASSOCIATED_ID_BITS


class Thresholds(NamedTuple):
    """What a cell tells its UEs of when to declare a failure, and when to report a cell, a beam or a model."""

    recovery: RecoverySettings
    radio_link: RadioLinkSettings
    handover: HandoverSettings
    event_reports: EventReportSettings
    monitoring: MonitoringSettings


class Limits(NamedTuple):
    """What a configuration must fit."""

    set_a: int
    resources: int
    rx_beams: int
    report_beams: int


class Configuration:
    """What a UE measures at every occasion: a sweep for each scheme that runs. Only `active` picks the beam in use.

    Attributes:
        measured: a mask over resources.
        extra: an entry for each extra CSI-RS.
        reports: the sweeps that are reported, each with the schemes that read it.
        extended: the sweeps that give more than the L1-RSRP of resources, by scheme.
    """

    def __init__(self, active: str, sweeps: Mapping[str, Sweep], identity: int | None, limits: Limits) -> None:
        self.active = active
        self.sweeps = sweeps
        self._limits = limits
        self.at_ue = [name for name, sweep in sweeps.items() if sweep.side == "ue"]
        self.associated_id = identity if self.at_ue else None
        self.extended = {name: sweep for name, sweep in sweeps.items() if sweep.is_extended}
        self.measured = np.zeros(limits.resources, bool)
        self.extra = set[Hashable]()
        self.reports: list[tuple[Sweep, list[str]]] = []
        for name, sweep in sorted(sweeps.items(), key=lambda item: -len(item[1].beams)):
            if sweep.is_extra:
                beams = [beam if sweep.weights is None else sweep.weights[beam] for beam in sweep.beams]
                self.extra.update(product(beams, range(limits.rx_beams if sweep.per_rx_beam else 1)))
            else:
                self.measured[sweep.resources(limits.set_a)] = True
            if sweep.side == "network":
                most = limits.report_beams
                readers = next((names for wider, names in self.reports if wider.covers(sweep, most)), None)
                if readers is None:
                    self.reports.append((sweep, readers := []))
                readers.append(name)
        self.reports_ssb = any(sweep.rs == "ssb" for sweep, _ in self.reports)
        self._cycles = [len(sweep.patterns) for sweep in sweeps.values() if sweep.patterns]
        self._turns: dict[tuple[int, ...], Configuration] = {}
        sets = (beams for sweep in sweeps.values() for beams in sweep.patterns or [sweep.beams])
        self.bits = CONFIG_BITS_PER_REPORT * max(1, len(sweeps) + sum(self._cycles) - len(self._cycles))
        self.bits += 2 * ASSOCIATED_ID_BITS * (self.associated_id is not None)
        self.bits += CONFIG_BITS_PER_BEAM * sum(map(len, sets))

    def at(self, occasion: int, timing: MeasurementSettings) -> Configuration:
        """What it means at one occasion: without the sweeps that rest, and with each one's pattern."""
        running = self._when_skipped if timing.is_skipped(occasion) else self
        if not running._cycles:
            return running
        measured = occasion - occasion // timing.cycle * timing.skipped_occasions
        turns = {name: measured if sweep.skips else occasion for name, sweep in running.sweeps.items()}
        key = tuple(turns[name] % len(sweep.patterns) for name, sweep in running.sweeps.items() if sweep.patterns)
        if key not in running._turns:
            running._turns[key] = self._with({name: each.in_turn(turns[name]) for name, each in running.sweeps.items()})
        return running._turns[key]

    @cached_property
    def _when_skipped(self) -> Configuration:
        return self._with({name: sweep for name, sweep in self.sweeps.items() if not sweep.skips})

    def _with(self, sweeps: Mapping[str, Sweep]) -> Configuration:
        return Configuration(self.active, sweeps, self.associated_id, self._limits)

    def __eq__(self, other: object) -> bool:
        names = ("active", "sweeps", "associated_id")
        return isinstance(other, Configuration) and all(getattr(self, name) == getattr(other, name) for name in names)

    def __repr__(self) -> str:
        return f"Configuration(active={self.active!r}, sweeps={self.sweeps})"
