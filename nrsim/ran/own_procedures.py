"""A user's procedure, and the gNB and UE as it meets them: it sees what they know, and does what they can do."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from math import ceil, isfinite, nan
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np
import simpy

from nrsim.antenna.codebook import parent_ssb
from nrsim.errors import NrsimError, PluginError, blaming
from nrsim.nr.configuration import beams_among
from nrsim.ran.air import Air
from nrsim.ran.clock import Batch, Clock, Phase, Process, fire_now
from nrsim.ran.gnb import Gnb
from nrsim.ran.host import Host
from nrsim.ran.message import Carrier, Message
from nrsim.ran.procedures.beam_selection import forget_reports
from nrsim.ran.procedures.cell_change import CellChange
from nrsim.ran.procedures.random_access import RandomAccess, is_asking
from nrsim.ran.procedures.second_round import SecondRound, SecondRoundReport, SecondRoundRequest
from nrsim.ran.procedures.tci_switching import IdealTciSwitching
from nrsim.ran.receiver.measurement import Receivers
from nrsim.ran.ue import Connection, Ue
from nrsim.scenario.scenario import Scenario
from nrsim.streams import Streams

_MOST_BITS = 2**31 - 1
_MOST_EVENTS_UNYIELDED = 10_000


@dataclass
class Toolkit:
    """The parts of a drop that the users' procedures act through. They are those that the built-in ones use."""

    scenario: Scenario
    clock: Clock
    air: Air
    streams: Streams
    receivers: Receivers
    second_round: SecondRound
    tci: IdealTciSwitching
    random_access: RandomAccess
    cell_change: CellChange
    record: Callable[..., None]

    def __post_init__(self) -> None:
        self.serving_beams = Batch(self.clock.env, self.receivers.serving_beams, Phase.COMPUTE)


class OwnProcedure:
    """Starts a user's procedure on each host, at time 0."""

    def __init__(self, name: str, procedure: Any, toolkit: Toolkit) -> None:
        self._name = name
        self._procedure = procedure
        self._toolkit = toolkit

    def at_ue(self, ue: Ue) -> Process:
        return self._run("at_ue", UeSide(self._name, self._toolkit, ue))

    def at_gnb(self, gnb: Gnb) -> Process:
        return self._run("at_gnb", GnbSide(self._name, self._toolkit, gnb))

    def _run(self, method: str, side: _Side) -> Process:
        if hasattr(self._procedure, method):
            yield self._toolkit.clock.until(0, Phase.TIMER)
            with blaming(self._name):
                steps = getattr(self._procedure, method)(side)
                if steps is not None:
                    side.start(steps)


class _Side:
    """What a procedure can do at either end. The methods that return an event are for it to `yield`."""

    def __init__(self, name: str, toolkit: Toolkit, host: Host, stream: tuple[Any, ...]) -> None:
        self._name = name
        self._toolkit = toolkit
        self._clock = toolkit.clock
        self._host = host
        self._stream = stream
        self._kinds: list[type[Message]] = []
        self._held: deque[Message] = deque()  # those that came while it was busy
        self._last_arrival: Message | None = None
        self._waiting: list[tuple[tuple[type[Message], ...], simpy.Event]] = []
        self._processes = 0
        self._events_unyielded = 0

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise NrsimError(f"`{name}` cannot be assigned to. Keep a procedure's state in its own variables.")
        super().__setattr__(name, value)

    @property
    def scenario(self) -> Scenario:
        """The settings, without the timed events."""
        return self._toolkit.scenario

    @property
    def time_s(self) -> float:
        """From the start of the warm-up."""
        return self._clock.slot / self.scenario.carrier.slots_per_s

    @cached_property
    def rng(self) -> np.random.Generator:
        """This procedure's own at this host, seeded for the drop."""
        return self._toolkit.streams.get(*self._stream)

    def ssb_of(self, beam: int) -> int:
        """The SSB beam that a beam of Set A is part of."""
        return int(parent_ssb(self.scenario.gnb)[self._checked_beam(beam)])

    def wait(self, seconds: float) -> simpy.Event:
        """For so long, to the nearest slot and for at least one."""
        return self._counted(self._clock.until(self._slot_after(seconds), Phase.TIMER))

    def receive(self, *kinds: type[Message], timeout_s: float | None = None) -> simpy.Event:
        """For the next message of one of these classes, or None after `timeout_s`. None is missed while it is busy."""
        if not kinds or not all(isinstance(kind, type) and issubclass(kind, Message) for kind in kinds):
            raise NrsimError(f"receive takes classes of nrsim.Message, as in receive(Heartbeat), not {kinds!r:.80}.")
        for kind in kinds:
            if kind not in self._kinds:
                self._kinds.append(kind)
                self._host.on(kind, self._arrive)
        event = self._counted(self._clock.env.event())
        for place, message in enumerate(self._held):
            if isinstance(message, kinds):
                del self._held[place]
                return event.succeed(message)
        self._waiting.append((kinds, event))
        if timeout_s is not None:
            self._clock.at(self._slot_after(timeout_s), lambda: self._time_out(event))
        return event

    def start(self, steps: Generator[simpy.Event, Any, Any]) -> simpy.Event:
        """Run a generator beside the caller. The event comes when it ends, with what it returns."""
        if not isinstance(steps, Generator):
            raise NrsimError(f"a process is a function with `yield` in it, called; but {steps!r:.80} is none.")
        self._processes += 1
        return self._clock.start(self._follow(steps))

    def _follow(self, steps: Generator[simpy.Event, Any, Any]) -> Process:
        value = None
        with blaming(self._name):
            while True:
                try:
                    event = steps.send(value)
                except StopIteration as end:
                    self._processes -= 1
                    return end.value
                if not isinstance(event, simpy.Event):
                    raise NrsimError(f"it yielded {event!r:.80}. Yield what wait, receive and the like return.")
                self._events_unyielded = 0
                value = yield event

    def _arrive(self, message: Message) -> None:
        if message is self._last_arrival:  # it is of two of the classes that were asked for
            return
        self._last_arrival = message
        # A wait with no callbacks was one part of `a | b`, and is over.
        self._waiting = [(kinds, event) for kinds, event in self._waiting if event.callbacks]
        for place, (kinds, event) in enumerate(self._waiting):
            if isinstance(message, kinds):
                del self._waiting[place]
                fire_now(event, message)
                return
        if not self._processes:
            name = type(message).__name__
            raise PluginError(f"{self._name} had ended when another {name} came. Receive it in a `while True:` loop.")
        self._held.append(message)

    def _time_out(self, event: simpy.Event) -> None:
        if not event.triggered:
            self._waiting = [each for each in self._waiting if each[1] is not event]
            fire_now(event, None)

    def _counted(self, event: simpy.Event) -> simpy.Event:
        """A loop that forgets to yield would never end."""
        self._events_unyielded += 1
        if self._events_unyielded > _MOST_EVENTS_UNYIELDED:
            raise NrsimError("it asks to wait again and again, and never does. Is a `yield` missing?")
        return event

    def _slot_after(self, seconds: float) -> int:
        if not isinstance(seconds, Real) or not isfinite(seconds) or seconds < 0:
            raise NrsimError(f"a time must be 0 or more seconds, not {seconds!r:.80}.")
        return self._clock.slot + max(1, self.scenario.carrier.slots(float(seconds)))

    def _checked_beam(self, beam: Any) -> int:
        return _index("A beam", beam, self.scenario.gnb.set_a)

    def _record(self, table: str, columns: dict[str, Any]) -> None:
        if self._clock.slot in self.scenario.scored_slots:
            self._toolkit.record(table, **{"time_s": self.time_s, **columns})


class UeSide(_Side):
    """What `at_ue` is given. The procedure goes on through every change of cell."""

    def __init__(self, name: str, toolkit: Toolkit, ue: Ue) -> None:
        super().__init__(name, toolkit, ue, (f"{name} at a UE", ue.index))
        self._ue = ue
        self._sampled_slot = -1

    @property
    def index(self) -> int:
        return self._ue.index

    @property
    def cell(self) -> int:
        return self._ue.cell

    @property
    def serving_beam(self) -> int | None:
        """The Tx beam that it takes to be in use. It is None until it has one in its cell."""
        return self._ue.serving_beam

    def send(self, message: Message) -> None:
        """To its gNB. It is not told whether the message arrives. After a link failure it sends nothing."""
        message = _sendable(message)
        if self._ue.attachment.connection is not Connection.LOST:
            self._ue.send(message)

    def record(self, table: str, /, **columns: Any) -> None:
        """Add a row to a table of the result, with `time_s`, `ue` and `cell`. The warm-up is left out."""
        self._record(table, {"ue": self.index, "cell": self.cell, **columns})

    def measure_serving_beam(self) -> simpy.Event:
        """For one sample of its L1-RSRP in dBm, which counts as a measurement. It is NaN while there is no beam.

        It waits for the next SSB burst, and takes one sample of each.
        """
        return self._counted(self._clock.start(self._measure_serving_beam()))

    def _measure_serving_beam(self) -> Process:
        yield self._next_burst()
        if self.serving_beam is None:
            return nan
        [rsrp_dbm] = yield from self._toolkit.serving_beams.ask((self.index, self.serving_beam))
        return rsrp_dbm

    def next_beam(self) -> simpy.Event:
        """For the next beam that it starts to use. In a new cell, that ends its random access."""
        return self._counted(self._ue.took_beam.next())

    def next_sweep(self) -> simpy.Event:
        """For the L1-RSRP [Set A] of its next measurement occasion. It is NaN for a beam that it did not measure."""
        return self._counted(self._clock.start(self._next_sweep()))

    def _next_sweep(self) -> Process:
        measured = yield self._ue.measured.next()
        if slots := self._ue.sweep_slots_left:
            yield self._clock.until(self._clock.slot + slots, Phase.TIMER)
        return measured.rsrp_dbm[: self.scenario.gnb.set_a].astype(float)

    def next_ssb(self) -> simpy.Event:
        """For the L1-RSRP [SSB beam] that it holds after the next burst, each on its best Rx beam."""
        self._need_ssb_tracking("next_ssb")
        return self._counted(self._clock.start(self._next_ssb()))

    def _next_ssb(self) -> Process:
        yield self._ue.heard_ssb.next()
        return self._toolkit.receivers.rx_beams.best_ssb_dbm(self.index).astype(float)

    def recover_beam(self) -> None:
        """Declare a beam failure, and ask for another beam by random access, unless it is asking already."""
        self._need_ssb_tracking("recover_beam")
        if not is_asking(self._ue) and self._ue.attachment.connection is Connection.CONNECTED:
            self._toolkit.random_access.recover(self._ue, "procedure")

    def measure_cells(self) -> simpy.Event:
        """For the L1-RSRP [cell] of each cell's best SSB beam after the next burst. It is NaN where not detected."""
        self._need_handover("measure_cells")
        return self._counted(self._clock.start(self._measure_cells()))

    def _measure_cells(self) -> Process:
        yield self._ue.heard_ssb.next()
        [rsrp_dbm], _ = self._toolkit.receivers.rx_beams.best_of_cells(np.array([self.index]))
        return np.where(rsrp_dbm > -np.inf, rsrp_dbm, np.where(np.arange(len(rsrp_dbm)) == self.cell, -np.inf, nan))

    def _next_burst(self) -> simpy.Event:
        """More samples than there are bursts would average the error away at no cost in reference signals."""
        period = self.scenario.ssb_period_slots
        earliest = max(self._clock.slot, self._sampled_slot + 1)
        self._sampled_slot = slot = ceil(earliest / period) * period
        return self._clock.until(slot, Phase.TRANSMIT)

    def change_cell(self, cell: int) -> None:
        """Leave in the next slot, and ask that cell for a beam after `handover.interruption_ms`."""
        self._need_handover("change_cell")
        target = _index("A cell", cell, self.scenario.cells)
        self._clock.at(self._clock.slot + 1, lambda: self._toolkit.cell_change.execute(self._ue, target, "procedure"))

    def _need_ssb_tracking(self, method: str) -> None:
        if not self.scenario.tracks_ssb:
            raise NrsimError(f"{method} needs UEs that track SSB bursts. Set signalling.profile = 'rel19'.")

    def _need_handover(self, method: str) -> None:
        if not self.scenario.handover.enabled:
            raise NrsimError(f"{method} needs handover.enabled.")


class GnbSide(_Side):
    """What `at_gnb` is given. A UE may leave at any time, and what is then sent or asked for it comes to nothing."""

    def __init__(self, name: str, toolkit: Toolkit, gnb: Gnb) -> None:
        super().__init__(name, toolkit, gnb, (f"{name} at a gNB", gnb.cell))
        self._gnb = gnb
        self._sweeps: dict[SecondRoundRequest, simpy.Event] = {}
        gnb.on(SecondRoundReport, self._take_sweep)

    @property
    def cell(self) -> int:
        return self._gnb.cell

    @property
    def ues(self) -> list[int]:
        return self._gnb.ues

    def serving_beam(self, ue: int) -> int | None:
        """The Tx beam in use for a UE."""
        attachment = self._gnb.attachments.get(self._checked_ue(ue))
        return attachment.beam if attachment else None

    def send(self, ue: int, message: Message) -> None:
        """It is not told whether the message arrives."""
        message = _sendable(message)
        if (ue := self._checked_ue(ue)) in self._gnb.attachments:
            self._gnb.send(ue, message)

    def record(self, table: str, /, **columns: Any) -> None:
        """Add a row to a table of the result, with `time_s` and `cell`. The warm-up is left out."""
        self._record(table, {"cell": self.cell, **columns})

    def indicate(self, ue: int, beam: int) -> None:
        """Switch a UE to a beam, with the messages and delays of the scenario. Its scheme may overrule that."""
        beam = self._checked_beam(beam)
        if attachment := self._gnb.attachments.get(self._checked_ue(ue)):
            forget_reports(attachment)
            self._toolkit.tci.request(self._gnb, attachment, beam, None)

    def sweep(self, ue: int, beams: Iterable[int] | None = None) -> simpy.Event:
        """For a UE's report of these beams, or all of Set A: L1-RSRP [Set A], or None if no report comes.

        It holds the `signalling.legacy_report_beams` strongest, and -inf for the others.
        """
        set_a = range(self.scenario.gnb.set_a)
        mask = np.isin(set_a, set_a if beams is None else beams_among(beams, set_a, "The beams of a sweep"))
        reported = self._counted(self._clock.env.event())
        self._clock.start(self._sweep(self._checked_ue(ue), mask, reported))
        return reported

    def _sweep(self, ue: int, mask: np.ndarray, reported: simpy.Event) -> Process:
        if ue in self._gnb.attachments:
            [request] = self._toolkit.second_round.requests_for([mask])
            self._sweeps[request] = reported
            # Its measurements count for the occasion in whose period they are made.
            occasion = self._toolkit.air.downlink_arrival("dci", self._clock.slot) // self._clock.period_slots
            yield from self._toolkit.second_round.sweep(self._gnb, [(ue, occasion, request)])
            del self._sweeps[request]
        if not reported.triggered:
            reported.succeed(None)

    def _take_sweep(self, report: SecondRoundReport) -> None:
        if report.request in self._sweeps:
            rsrp_dbm = np.fmax(report.rsrp_dbm[: self.scenario.gnb.set_a], -np.inf)
            self._sweeps[report.request].succeed(rsrp_dbm.astype(float))

    def _checked_ue(self, ue: Any) -> int:
        return _index("A UE", ue, self.scenario.ues)


def _index(what: str, value: Any, count: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 0 <= int(value) < count:
        raise NrsimError(f"{what} is a whole number from 0 to {count - 1}, not {value!r:.80}.")
    return int(value)


def _sendable(message: Any) -> Message:
    """A copy, so that one message can go to several UEs, and cannot change on its way."""
    if not isinstance(message, Message):
        raise NrsimError(f"send takes an object of a subclass of nrsim.Message, not {message!r:.80}.")
    name = type(message).__name__
    bits = getattr(message, "bits", None)
    if isinstance(bits, bool) or not isinstance(bits, Integral) or not 1 <= int(bits) <= _MOST_BITS:
        raise NrsimError(f"{name} needs its size as `bits`, a whole number from 1, not {bits!r:.80}.")
    if message.carried_by not in get_args(Carrier):
        raise NrsimError(f"{name}.carried_by is one of {', '.join(get_args(Carrier))}, not {message.carried_by!r:.80}.")
    if not isinstance(message.kind, str):
        raise NrsimError(f"{name}.kind is its name in the table of messages, so it must be text.")
    if message.is_built_in or message.takes_a_built_in_kind:
        raise NrsimError(f"nrsim's own procedures send '{message.kind}'. Give {name} another name, or another `kind`.")
    return deepcopy(message)
