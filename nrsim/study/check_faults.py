"""The faults that `check` looks for. Fresh copies live through the same calls, and only the last call differs.

So what a plugin has honestly learnt, or keeps for each UE, is the same in all of them.
"""

import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from nrsim.errors import NrsimError
from nrsim.nr.reports import NOT_REPORTED_DBM
from nrsim.plugins.fingerprint import digest
from nrsim.predictors.contract import Observation
from nrsim.scenario.scenario import Scenario
from nrsim.study.check_calls import DECISIONS, PLANS, Call, arrays, ask, held_to_contract

_REMEDIES = {
    "make": "Give it `spec` and `predict`, or `measure` and `choose`, and a constructor that runs as it is called.",
    "copy": "Pass its class, or open locks, files and connections on first use.",
    "travel": "Keep locks, files and connections out of its attributes and of the globals that it uses.",
    "fit": "Check it on a scenario that it was made for, or mend its spec.",
    "run": "Give what is asked for, or change the setting that asks for it.",
    "idle": "Return a Sweep from `measure`, or set a longer duration_s.",
    "raises": "Mend that line, so that it copes with this input.",
    "contract": "Return the type and shapes that the contract names, with the UE axis first, also for a single UE.",
    "not_finite": "Guard divisions and logarithms, subtract the largest value before exp, and leave each UE a beam.",
    "probability": "Apply a softmax over Set A, or leave `probability` out.",
    "writes_input": "Work on a copy: the same arrays serve monitoring and learning afterwards.",
    "copies_differ": "Draw from `seen.rng`, not from a global or unseeded generator, and keep state on `self`.",
    "calls_differ": "Keep state by `seen.ue`, draw from `seen.rng`, and put a network in evaluation mode.",
    "batch": (
        "Normalise each UE by its own values, keep state by `seen.ue` and not by row, put a network in evaluation "
        "mode, and quantise activations with fixed scales."
    ),
}
_TIMED_S = 0.05
_TIMED_CALLS = 50


class Findings:
    """One for each kind of fault and cause, with all the cases that showed it."""

    def __init__(self, other_remedies: Mapping[str, str] | None = None) -> None:
        self._remedies = _REMEDIES | dict(other_remedies or {})
        self._cases: dict[tuple[str, str], list[str]] = {}

    def add(self, kind: str, problem: str, case: str | None = None) -> None:
        cases = self._cases.setdefault((kind, problem.rstrip(".")), [])
        cases += [case] * (case is not None and case not in cases)  # type: ignore[list-item]

    def add_error(self, error: NrsimError, case: str) -> None:
        text = str(error)
        kind = "raises" if " raised " in text else "not_finite" if "NaN" in text or "+inf" in text else "contract"
        # A wrong shape reads differently for each number of UEs, but is one fault.
        same = (known for each, known in self._cases if each == kind and _wording(known) == _wording(text))
        self.add(kind, next(same, text), case)

    def as_list(self) -> list[dict[str, Any]]:
        return [
            {"kind": kind, "problem": f"{problem}.", "cases": cases, "remedy": self._remedies[kind]}
            for (kind, problem), cases in self._cases.items()
        ]


def _wording(text: str) -> str:
    message, _, line = text.rstrip(".").partition(", line ")
    return "".join(letter for letter in message if not letter.isdigit()) + line


class _Copy:
    def __init__(self, plugin: Any) -> None:
        self.plugin = plugin
        self.rng = np.random.default_rng(0)

    def ask(self, call: Call) -> Any:
        """Its answer, or the error."""
        try:
            return ask(self.plugin, call.own(self.rng))
        except NrsimError as error:
            return error

    @property
    def draws(self) -> bytes:
        """Changes when the generator is drawn from, or spawns another."""
        return pickle.dumps(self.rng)


class _Reply(NamedTuple):
    answer: Any
    draws: bytes


class Trial:
    """`before` are the recorded calls that lead up to `call`, the decision with the most UEs."""

    def __init__(self, make: Callable[[], Any], calls: Sequence[Call], scenario: Scenario, findings: Findings) -> None:
        self._make = make
        self._scenario = scenario
        self._findings = findings
        last = max((len(call.seen.ue), at) for at, call in enumerate(calls) if call.method in DECISIONS)[1]
        self.before = calls[:last]
        self.call = calls[last]
        self.ues = len(self.call.seen.ue)

    def examine(self, takes_partial_reports: bool) -> list[str]:
        """Adds the findings, and returns notes on what could not be examined."""
        seen = self.call.seen
        whole = self._reply("real input", self.call.seen)
        alone = self._reply("one UE", seen.of_rows(np.array([-1])))
        for case, extreme in _extremes(seen, takes_partial_reports):
            self._reply(case, extreme)
        self._hand_over()
        if not self._copies_agree():
            return ["Its copies differ, which hides whether it depends on the batch"]
        if self.ues == 1:
            return ["It was never shown two UEs together, so it may still depend on the batch"]
        rows = np.arange(self.ues)
        first = rows[: self.ues // 2]
        second = rows[self.ues // 2 :]
        other_dbm = seen.rsrp_dbm.copy()
        other_dbm[first] = np.where(seen.reported[first], other_dbm[first, :, ::-1] - 9, other_dbm[first])
        among_others = self._reply("other neighbours", _measuring(seen, other_dbm))
        if among_others.draws == whole.draws:
            self._compare("batch", "when other UEs measure something else", whole, second, among_others, second)
        if whole.draws != _Copy(None).draws:
            return ["It draws from its `rng`, so the size and order of a batch may change its answers"]
        self._compare("batch", "when it is alone in the batch", whole, [-1], alone, [0])
        turned = np.roll(rows, 1 + self.ues // 3)
        reordered = self._reply("another order", seen.of_rows(turned))
        self._compare("batch", "when the UEs come in another order", whole, turned, reordered, rows)
        early = self._reply("half the UEs", seen.of_rows(second))
        late = self._reply("half the UEs", seen.of_rows(second), after=seen.of_rows(first))
        self._compare("calls_differ", "after a call for other UEs", early, slice(None), late, slice(None))
        return []

    def latency_s(self, ues: int) -> float | None:
        """The median time of a call for so many UEs."""
        copy = self._ready()
        seen = self.call.seen.of_rows(np.arange(ues))
        times = list[float]()
        with suppress(Exception, SystemExit):  # a finding tells of it
            while len(times) < 3 or (len(times) < _TIMED_CALLS and sum(times) < _TIMED_S):
                later = replace(seen, time_s=seen.time_s + self._scenario.occasion_s(len(times)))
                shown = self.call.showing(later).own(copy.rng).seen
                decide = getattr(copy.plugin, self.call.method)
                start = perf_counter()
                decide(shown)
                times.append(perf_counter() - start)
        return float(np.median(times)) if times else None

    def _hand_over(self) -> None:
        """A short run has no handover, so `reset` would never be called."""
        copy = self._ready()
        if hasattr(copy.plugin, "reset"):
            for call in (self.call, Call("reset", (self.call.seen.ue[-1:],)), self.call):
                if isinstance(error := copy.ask(call), NrsimError):
                    self._findings.add_error(error, "a handover")

    def _ready(self) -> _Copy:
        copy = _Copy(self._make())
        for call in self.before:
            copy.ask(call)
        return copy

    def _reply(self, case: str, seen: Observation, after: Observation | None = None) -> _Reply:
        """A fresh copy's answer, which is held to the contract on the way."""
        copy = self._ready()
        call = self.call.showing(seen)
        answer = None
        if after is not None:
            copy.ask(call.showing(after))
        shown = call.own(copy.rng)
        try:
            answer = ask(copy.plugin, shown)
            self._check_probability(arrays(answer).get("probability"), case)
            held_to_contract(copy.plugin, call, answer, self._scenario)
        except NrsimError as error:
            self._findings.add_error(error, case)
        for name, array in arrays(seen).items():
            if not np.array_equal(array, getattr(shown.seen, name), equal_nan=True):
                self._findings.add("writes_input", f"{call.method} writes into seen.{name}")
        has_rows = all(array.shape[:1] == seen.ue.shape for array in arrays(answer).values())
        return _Reply(answer if has_rows else None, copy.draws)

    def _check_probability(self, values: np.ndarray | None, case: str) -> None:
        if values is None or values.dtype.kind not in "biuf" or not values.ndim:
            return
        if (values < -1e-6).any():
            self._findings.add("probability", "probability holds negative values", case)
        elif (abs(values.sum(axis=-1, dtype=float) - 1) > 0.02).any():
            self._findings.add("probability", "probability does not sum to 1 over Set A", case)

    def _copies_agree(self) -> bool:
        # They take turns, so that what they share, such as a global generator that each has seeded, shows.
        copies = (_Copy(self._make()), _Copy(self._make()))
        every = slice(None)
        for call in (*self.before, self.call):
            one, other = (copy.ask(call) for copy in copies)
            if call.method in PLANS and not isinstance(one, NrsimError):
                names = ["sweeps"] * (digest(one) != digest(other))
            else:
                names = list(_differing(one, every, other, every))
            if names:
                problem = f"Two fresh copies give different {' and '.join(names)} for the same calls"
                self._findings.add("copies_differ", problem)
                return False
        return True

    def _compare(self, kind: str, case: str, one: _Reply, rows: Any, other: _Reply, other_rows: Any) -> None:
        if any(_differing(one.answer, rows, other.answer, other_rows)):
            cause = "the rest of its batch" if kind == "batch" else "earlier calls that were not about it"
            self._findings.add(kind, f"A UE's result depends on {cause}", case)


def _differing(one: Any, rows: Any, other: Any, other_rows: Any) -> Iterator[str]:
    """The fields in which some rows of two answers differ by more than rounding."""
    others = arrays(other)
    for name, values in arrays(one).items():
        try:
            ours = np.asarray(values[rows], float)
            theirs = np.asarray(others[name][other_rows], float)
        except LookupError, TypeError, ValueError:  # the contract's to tell
            continue
        is_same_sum = len(values) == len(others[name]) and np.array_equal(rows, other_rows)
        if ours.shape == theirs.shape and ours.size and not _close(ours, theirs, is_same_sum):
            yield name


def _close(ours: np.ndarray, theirs: np.ndarray, is_same_sum: bool) -> bool:
    """Rounding scales with the best values, and not with a huge one that only rules a beam out.

    In another place of a batch, or in one of another size, a library may add up in another order.
    """
    best = np.sort(np.where(np.isfinite(ours), ours, -np.inf))[..., -2:]
    scale = abs(best[np.isfinite(best)]).max(initial=0)
    with np.errstate(over="ignore"):
        is_half_precision = np.array_equal(ours, ours.astype(np.float16), equal_nan=True)
    share = 1e-6 if is_same_sum else 4e-3 if is_half_precision else 1e-4
    return np.allclose(theirs, ours, rtol=share, atol=share * scale, equal_nan=True)


def _measuring(seen: Observation, rsrp_dbm: np.ndarray) -> Observation:
    """With other RSRP, which each beam's pairs follow."""
    pairs = None if seen.pair_rsrp_dbm is None else seen.pair_rsrp_dbm + (rsrp_dbm - seen.rsrp_dbm)[..., None]
    return replace(seen, rsrp_dbm=rsrp_dbm, pair_rsrp_dbm=pairs)


def _extremes(seen: Observation, takes_partial_reports: bool) -> Iterator[tuple[str, Observation]]:
    """Inputs that a long run will meet, though a short one may not."""
    values = seen.rsrp_dbm
    known = seen.reported
    relative_db = values - values.max(axis=(1, 2), keepdims=True)
    is_best = np.arange(values.shape[2]) == values.argmax(axis=2)[..., None]
    is_absent = ~known & (values == NOT_REPORTED_DBM)
    levels = {
        "very weak beams": relative_db - 150,
        "very strong beams": relative_db - 30,
        "equal beams": np.full_like(values, -90),
        "beams at the floor of a report": np.full_like(values, NOT_REPORTED_DBM),
        "one beam far above the rest": np.where(is_best, -44.0, -140.0),
    }
    for case, level_dbm in levels.items():
        yield case, _measuring(seen, np.where(is_absent, values, level_dbm))
    if seen.speed_mps is not None:
        yield "UEs that stand still", replace(seen, speed_mps=np.zeros_like(seen.speed_mps))
    if values.shape[1] > 1:
        newest = np.arange(values.shape[1])[:, None] == values.shape[1] - 1
        held_dbm = np.repeat(values[:, -1:], values.shape[1], axis=1)
        yield "no history yet", replace(_measuring(seen, held_dbm), reported=known & newest)
    if takes_partial_reports:
        yield (
            "one beam reported",
            replace(_measuring(seen, np.where(is_best, values, NOT_REPORTED_DBM)), reported=is_best),
        )
