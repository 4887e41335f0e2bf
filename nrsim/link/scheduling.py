"""The contract of a scheduler, and proportional fair. docs/data-and-motion.md describes both."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from nrsim.compiled.jit import inlined, kernel
from nrsim.errors import NrsimError, blaming
from nrsim.nr.frame import SYMBOLS_PER_SLOT
from nrsim.scenario.scenario import Scenario

NO_UE = -1
_LEAST_MEAN_BITS = 1e-9


class GnbKnowledge(NamedTuple):
    """The arrays of a `Slot`, which the slot loop keeps up to date, in a form that compiled code can take."""

    cell: np.ndarray
    beam: np.ndarray
    is_ready: np.ndarray
    rate_bits: np.ndarray
    rank: np.ndarray
    queued_bits: np.ndarray
    waited_s: np.ndarray
    delivered_bits: np.ndarray
    last_served: np.ndarray
    symbols: np.ndarray

    @classmethod
    def at_the_start(cls, ues: int, cells: int) -> GnbKnowledge:
        return cls(
            cell=np.zeros(ues, np.int64),
            beam=np.zeros(ues, np.int64),
            is_ready=np.zeros(ues, bool),
            rate_bits=np.zeros(ues),
            rank=np.ones(ues, np.int64),
            queued_bits=np.full(ues, np.inf),
            waited_s=np.zeros(ues),
            delivered_bits=np.zeros(ues, np.int64),
            last_served=np.full(ues, -1),
            symbols=np.zeros(cells, np.int64),
        )


class Slot:
    """What the gNBs know as a slot begins. The arrays are read-only, and change in place: copy what you keep.

    Attributes:
        index, time_s: of the slot, from the start of the warm-up.
        symbols: [cell], left for data. It is 0 in an uplink slot, and where reference signals leave too few.
        cell: [ue], the serving cell.
        beam: [ue], the Tx beam for data, or -1 without one.
        is_ready: [ue], whether it has both a beam and data. Only these UEs may be chosen.
        rate_bits: [ue], the size of a block of 14 symbols, by the latest CSI and the outer loop's margin at that time.
        rank: [ue], the layers that this CSI calls for.
        queued_bits: [ue], infinite for a full buffer.
        waited_s: [ue], the age of the oldest packet in the queue; 0 for an empty queue or a full buffer.
        delivered_bits: [ue], acknowledged since time 0.
        last_served: [ue], the index of the slot of its latest block, or -1.
        rng: the scheduler's own generator for this drop.
    """

    def __init__(self, knowledge: GnbKnowledge, rng: np.random.Generator) -> None:
        self.index = 0
        self.time_s = 0.0
        self.symbols = _read_only(knowledge.symbols)
        self.cell = _read_only(knowledge.cell)
        self.beam = _read_only(knowledge.beam)
        self.is_ready = _read_only(knowledge.is_ready)
        self.rate_bits = _read_only(knowledge.rate_bits)
        self.rank = _read_only(knowledge.rank)
        self.queued_bits = _read_only(knowledge.queued_bits)
        self.waited_s = _read_only(knowledge.waited_s)
        self.delivered_bits = _read_only(knowledge.delivered_bits)
        self.last_served = _read_only(knowledge.last_served)
        self.rng = rng

    def best(self, priority: ArrayLike) -> np.ndarray:
        """[cell]: its ready UE with the highest `priority` [ue], the first of equals, or -1.

        A UE whose priority is minus infinity or NaN is passed over.
        """
        values = np.asarray(priority, float)
        if values.shape != self.cell.shape:
            raise NrsimError(f"`best` takes a priority for each of {len(self.cell)} UEs, not the shape {values.shape}.")
        chosen = np.empty(len(self.symbols), np.int64)
        _highest_in_each_cell(values, self.cell, self.is_ready, chosen)
        return chosen


class Scheduler(Protocol):
    """One object schedules every cell of a drop. A UE that it chooses has the whole band for that slot."""

    def schedule(self, slot: Slot) -> ArrayLike:
        """[cell]: the UE that each cell serves in this slot, or -1 to leave it empty."""


class Fairness(NamedTuple):
    """The state of proportional fair."""

    forgetting: float  # a slot's weight in the average
    mean_bits: np.ndarray  # [ue]: the average of the bits that it is sent in a slot
    priority: np.ndarray  # [cell]: the highest in the latest slot


class ProportionalFair:
    """Each cell serves the UE whose rate is highest against its average over `link.fairness_window_ms`."""

    def __init__(self, scenario: Scenario) -> None:
        forgetting = 1000 / (scenario.link.fairness_window_ms * scenario.carrier.slots_per_s)
        self.fairness = Fairness(forgetting, np.zeros(scenario.ues), np.zeros(scenario.cells))

    def schedule(self, slot: Slot) -> np.ndarray:
        chosen = np.empty(len(slot.symbols), np.int64)
        if (len(slot.cell), len(chosen)) != (len(self.fairness.mean_bits), len(self.fairness.priority)):
            raise NrsimError("it was made for a scenario with other numbers of UEs or cells. Pass the class itself.")
        proportional_fair(slot.cell, slot.is_ready, slot.rate_bits, slot.symbols, self.fairness, chosen)
        return chosen


@inlined
def proportional_fair(
    cell: np.ndarray,
    is_ready: np.ndarray,
    rate_bits: np.ndarray,
    symbols: np.ndarray,
    fairness: Fairness,
    chosen: np.ndarray,
) -> None:
    """Write one slot's UEs to `chosen` [cell], and bring the averages up to date."""
    forgetting, mean_bits, priority = fairness
    chosen.fill(NO_UE)
    priority.fill(0)
    for ue in range(len(cell)):
        mean_bits[ue] = max(mean_bits[ue] * (1 - forgetting), _LEAST_MEAN_BITS)
        if is_ready[ue] and rate_bits[ue] > priority[cell[ue]] * mean_bits[ue]:
            chosen[cell[ue]] = ue
            priority[cell[ue]] = rate_bits[ue] / mean_bits[ue]
    for index, ue in enumerate(chosen):
        if ue != NO_UE:
            # Fairness counts what is sent, or a UE that decodes nothing would take every slot.
            mean_bits[ue] += forgetting * rate_bits[ue] * symbols[index] / SYMBOLS_PER_SLOT


class SchedulerCalls:
    """Asks a scheduler that is a Python object, and holds it to the contract."""

    def __init__(
        self, name: str, scheduler: Scheduler, knowledge: GnbKnowledge, slots_per_s: float, rng: np.random.Generator
    ) -> None:
        self._name = name
        self._scheduler = scheduler
        self._knowledge = knowledge
        self._slots_per_s = slots_per_s
        self._slot = Slot(knowledge, rng)

    def answer(self, slots: Iterable[int], chosen: np.ndarray) -> None:
        """Fill `chosen` [cell] for each slot at which the slot loop stops."""
        slot = self._slot
        cell = self._knowledge.cell
        is_ready = self._knowledge.is_ready
        with blaming(self._name):
            for index in slots:
                slot.index = index
                slot.time_s = index / self._slots_per_s
                given = self._scheduler.schedule(slot)
                answer = np.asarray(given)
                if answer.shape != chosen.shape or answer.dtype.kind not in "iu":
                    raise NrsimError(_malformed(given, len(chosen)))
                chosen[:] = answer
                if (wrong := _first_wrong_cell(chosen, cell, is_ready)) >= 0:
                    raise NrsimError(self._refusal(wrong, int(chosen[wrong])))

    def _refusal(self, cell: int, ue: int) -> str:
        known = self._knowledge
        if not 0 <= ue < len(known.cell):
            reason = "does not exist"
        elif known.cell[ue] != cell:
            reason = f"is in cell {known.cell[ue]}"
        else:
            reason = "has no data" if known.beam[ue] >= 0 else "has no beam"
        return (
            f"in slot {self._slot.index} it gave cell {cell} to UE {ue}, which {reason}. Choose one of the cell's UEs "
            "for which `is_ready` holds, or -1."
        )


def _malformed(given: Any, cells: int) -> str:
    return f"`schedule` must return a whole number for each of the {cells} cells, a UE or -1, not {given!r:.80}."


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


@kernel
def _highest_in_each_cell(priority: np.ndarray, cell: np.ndarray, is_ready: np.ndarray, chosen: np.ndarray) -> None:
    chosen.fill(NO_UE)
    for ue in range(len(cell)):
        leader = chosen[cell[ue]]
        if is_ready[ue] and priority[ue] > (-np.inf if leader == NO_UE else priority[leader]):
            chosen[cell[ue]] = ue


@kernel
def _first_wrong_cell(chosen: np.ndarray, cell: np.ndarray, is_ready: np.ndarray) -> int:
    """The first cell that may not serve the UE that was chosen for it, or -1."""
    for index, ue in enumerate(chosen):
        if ue != NO_UE and not (0 <= ue < len(cell) and cell[ue] == index and is_ready[ue]):
            return index
    return -1
