"""The compiled slot loop: queues, scheduling, CSI, link adaptation and decoding."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nrsim.channel.beamspace import SUB_BANDS, pair_taps
from nrsim.channel.network import Downlink, FadingLinks
from nrsim.compiled.buffers import scratch
from nrsim.compiled.jit import inlined, kernel
from nrsim.link.abstraction import LinkCurves, block_error_rate, effective_sinr_db, mean_shortfalls
from nrsim.link.queues import Queues, admit, deliver
from nrsim.link.receiver import (
    TWO_LAYERS,
    add_interferer,
    best_single_layer,
    capacity_bits,
    frequency_response,
    layer_sinr,
    whiten,
)
from nrsim.link.scheduling import NO_UE, Fairness, GnbKnowledge, proportional_fair
from nrsim.nr.frame import SYMBOLS_PER_SLOT

NO_BEAM = -1
_BACK_OFF_STEP_DB = 0.5  # what a block error adds to the outer loop's margin
_BOLDEST_MARGIN_DB = -20.0

CSI = np.dtype([("precoder", "i8"), ("sinr_db", "f8", 3)], align=True)  # effective SINR by modulation
UE_STATE = np.dtype(
    [
        ("tx_beam", "i8"),
        ("rx_beam", "i8"),
        ("measured", CSI),
        ("known", CSI),
        ("margin_db", "f8"),
        ("bits", "i8"),
        ("blocks", "i8"),
        ("errors", "i8"),
        ("mcs_sum", "i8"),
        ("layers", "i8"),
        ("capacity_sum", "f8"),  # over the layers of all blocks, of the mean of log2(1 + SINR) over the band
    ],
    align=True,
)


class Rules(NamedTuple):
    curves: LinkCurves
    block_bits: np.ndarray  # [symbols, layers - 1, mcs]; 0 where they are too few for a block
    symbols: np.ndarray  # [slot of the TDD pattern], downlink
    slot_s: float
    snr_per_gain: float  # a cell's power over the noise, both per resource element
    fading_share: float
    csi_period: int
    csi_delay: int
    max_rank: int
    target_bler: float


class Scheduling(NamedTuple):
    """Who fills `chosen` [cell] in each slot: the loop's caller, or proportional fair with its `fairness`."""

    chosen: np.ndarray
    by_caller: bool
    fairness: Fairness


class _Work(NamedTuple):
    paths: np.ndarray
    taps: np.ndarray
    channel: np.ndarray
    covariance: np.ndarray
    whitened: np.ndarray
    sinr: np.ndarray
    sinr_db: np.ndarray


class _Schedule(NamedTuple):
    """What each cell sends, [slot, cell]."""

    ue: np.ndarray
    beam: np.ndarray
    precoder: np.ndarray
    symbols: np.ndarray  # left for data


@inlined
def _receive(
    radio: Downlink, rules: Rules, ue: int, state: np.void, schedule: _Schedule, row: int, slot: int, work: _Work
) -> None:
    """Leave in `work.whitened` the UE's channel, seen through noise and what the other cells send in that slot."""
    rx_beam = state["rx_beam"]
    own = radio.rows[ue]
    near = radio.near.cells.shape[1]
    first = radio.near.cells[own, 0] // near * near
    averaged = 0.0
    for cell in range(schedule.beam.shape[1]):
        if not first <= cell < first + near and schedule.beam[row, cell] != NO_BEAM:
            averaged += radio.mean_gain[ue, cell, rx_beam, schedule.beam[row, cell]]
    for index in range(1, near):
        tx_beam = schedule.beam[row, radio.near.cells[own, index]]
        if tx_beam != NO_BEAM:
            averaged += radio.near_gain[own, index, rx_beam, tx_beam]
    least = rules.fading_share * (averaged + 1 / rules.snr_per_gain)
    work.covariance.fill(0)
    for index in range(near + radio.far.cells.shape[1] - 1, -1, -1):  # the serving link is last, and stays in `work`
        cell = radio.near.cells[own, index] if index < near else radio.far.cells[own, index - near]
        tx_beam = schedule.beam[row, cell] if index else state["tx_beam"]
        if index:
            if tx_beam == NO_BEAM:
                continue
            if index < near:
                gain = radio.near_gain[own, index, rx_beam, tx_beam]
            else:
                gain = radio.mean_gain[ue, cell, rx_beam, tx_beam]
            if gain < least:
                continue
            averaged -= gain
        if index < near:
            _respond(radio.near, rules, own, index, tx_beam, rx_beam, slot, work)
        else:
            _respond(radio.far, rules, own, index - near, tx_beam, rx_beam, slot, work)
        if index:
            add_interferer(work.channel, schedule.precoder[row, cell], work.covariance)
    whiten(work.channel, work.covariance, 1 + rules.snr_per_gain * max(averaged, 0.0), work.whitened)


@inlined
def _respond(links: FadingLinks, rules: Rules, own: int, index: int, tx: int, rx: int, slot: int, work: _Work) -> None:
    link = own * links.cells.shape[1] + index
    scale = np.sqrt(rules.snr_per_gain / 2)
    pair_taps(links.space, link, tx, rx, (slot - links.origin_slot) * rules.slot_s, work.paths, work.taps)
    frequency_response(work.taps, links.space.taps[link], links.turns, link, scale, work.channel)


@inlined
def _highest_mcs(curves: LinkCurves, sinr_db: np.ndarray, margin_db: float) -> int:
    for mcs in range(len(curves.modulation) - 1, 0, -1):
        if sinr_db[curves.modulation[mcs]] - margin_db >= curves.threshold_db[mcs]:
            return mcs
    return 0


@inlined
def _adapt(rules: Rules, state: np.void, symbols: int) -> tuple[int, int]:
    """The MCS and block size that the gNB's CSI and outer loop call for."""
    mcs = _highest_mcs(rules.curves, state["known"]["sinr_db"], state["margin_db"])
    return mcs, rules.block_bits[symbols, int(state["known"]["precoder"] == TWO_LAYERS), mcs]


@inlined
def _shortfalls(rules: Rules, work: _Work, precoder: int) -> tuple[float, float, float]:
    return mean_shortfalls(rules.curves, work.sinr, layer_sinr(work.whitened, precoder, work.sinr), work.paths[0])


@inlined
def _measure_csi(rules: Rules, work: _Work, csi: np.void) -> None:
    """Choose the rank and precoder that carry the most."""
    most_bits = 0
    sinr_db = work.sinr_db
    for rank in range(rules.max_rank):
        precoder = TWO_LAYERS if rank else best_single_layer(work.whitened)
        shortfalls = _shortfalls(rules, work, precoder)
        for modulation in range(len(sinr_db)):
            sinr_db[modulation] = effective_sinr_db(rules.curves, modulation, shortfalls[modulation])
        mcs = _highest_mcs(rules.curves, sinr_db, 0.0)
        # Below the lowest MCS, a second layer would only seem to double the rate.
        if rules.block_bits[SYMBOLS_PER_SLOT, rank, mcs] > most_bits and (mcs > 0 or rank == 0):
            most_bits = rules.block_bits[SYMBOLS_PER_SLOT, rank, mcs]
            csi["precoder"] = precoder
            for modulation in range(len(sinr_db)):
                csi["sinr_db"][modulation] = sinr_db[modulation]


@inlined
def _transmit(rules: Rules, work: _Work, draw: float, state: np.void, symbols: int) -> int:
    """Send a block, and return the bits that it delivers."""
    mcs, bits = _adapt(rules, state, symbols)
    shortfalls = _shortfalls(rules, work, state["known"]["precoder"])
    modulation = rules.curves.modulation[mcs]
    sinr_db = effective_sinr_db(rules.curves, modulation, shortfalls[modulation])
    layers = 2 if state["known"]["precoder"] == TWO_LAYERS else 1
    state["blocks"] += 1
    state["mcs_sum"] += mcs
    state["layers"] += layers
    state["capacity_sum"] += capacity_bits(work.sinr, layers)
    # The margin rests where the MCS can follow it no further, or it would wind up and lag when the link changes.
    if draw < block_error_rate(rules.curves, mcs, sinr_db):
        state["errors"] += 1
        if mcs > 0:
            state["margin_db"] += _BACK_OFF_STEP_DB
        return 0
    if mcs < len(rules.curves.modulation) - 1:
        step_db = _BACK_OFF_STEP_DB * rules.target_bler / (1 - rules.target_bler)
        state["margin_db"] = max(state["margin_db"] - step_db, _BOLDEST_MARGIN_DB)
    return bits


@inlined
def _take_in_csi(rules: Rules, ues: np.ndarray, known: GnbKnowledge) -> None:
    for ue in range(len(ues)):
        state = ues[ue]
        state["known"] = state["measured"]
        known.rate_bits[ue] = _adapt(rules, state, SYMBOLS_PER_SLOT)[1]
        known.rank[ue] = 2 if state["known"]["precoder"] == TWO_LAYERS else 1


@inlined
def _take_in_packets(rules: Rules, queues: Queues, known: GnbKnowledge, slot: int) -> None:
    for ue in range(len(known.cell)):
        if not queues.is_full[ue]:
            admit(queues, ue, slot)
            queued_bits = queues.arrived_bits[ue] - known.delivered_bits[ue]
            known.queued_bits[ue] = queued_bits
            known.is_ready[ue] = queued_bits > 0 and known.beam[ue] != NO_BEAM
            known.waited_s[ue] = (slot - queues.arrival[queues.head[ue]]) * rules.slot_s if queued_bits else 0.0


@inlined
def _send_reference_signals(rules: Rules, rs_symbols: np.ndarray, known: GnbKnowledge, slot: int) -> None:
    """They go first, and leave `known.symbols` for data."""
    symbols = rules.symbols[slot % len(rules.symbols)]
    for cell in range(len(rs_symbols)):
        taken = min(symbols, rs_symbols[cell])
        rs_symbols[cell] -= taken
        known.symbols[cell] = symbols - taken if rules.block_bits[symbols - taken, 0, 0] else 0


@inlined
def _begin_slot(
    rules: Rules, queues: Queues, ues: np.ndarray, known: GnbKnowledge, rs_symbols: np.ndarray, slot: int
) -> None:
    """Bring what the gNBs know up to date."""
    if slot % rules.csi_period == 0:
        _take_in_csi(rules, ues, known)
    if queues.has_packets:
        _take_in_packets(rules, queues, known, slot)
    _send_reference_signals(rules, rs_symbols, known, slot)


@inlined
def _grant(ues: np.ndarray, known: GnbKnowledge, chosen: np.ndarray, schedule: _Schedule, row: int, slot: int) -> None:
    for cell in range(len(chosen)):
        ue = chosen[cell]
        schedule.symbols[row, cell] = known.symbols[cell]
        schedule.ue[row, cell] = NO_UE
        schedule.beam[row, cell] = NO_BEAM
        if ue != NO_UE:
            # A cell that sends reference signals in place of data interferes as if it sent that data.
            schedule.beam[row, cell] = ues[ue]["tx_beam"]
            schedule.precoder[row, cell] = ues[ue]["known"]["precoder"]
            if known.symbols[cell]:
                schedule.ue[row, cell] = ue
                known.last_served[ue] = slot


@inlined
def _play(
    radio: Downlink,
    rules: Rules,
    queues: Queues,
    ues: np.ndarray,
    known: GnbKnowledge,
    schedule: _Schedule,
    start: int,
    draws: np.ndarray,
    work: _Work,
) -> None:
    """Send the blocks of a schedule, and measure CSI, one UE at a time. `draws` has a row for each of its slots."""
    csi_slot = (start // rules.csi_period + 1) * rules.csi_period - rules.csi_delay
    for ue in range(len(ues)):
        state = ues[ue]
        cell = known.cell[ue]
        for row in range(len(draws) if state["tx_beam"] != NO_BEAM else 0):
            slot = start + row
            is_scheduled = schedule.ue[row, cell] == ue
            if is_scheduled or slot == csi_slot:
                _receive(radio, rules, ue, state, schedule, row, slot, work)
                if is_scheduled:
                    block_bits = _transmit(rules, work, draws[row, cell], state, schedule.symbols[row, cell])
                    bits = deliver(queues, ue, known.delivered_bits[ue], block_bits, slot)
                    state["bits"] += bits
                    known.delivered_bits[ue] += bits
                if slot == csi_slot:
                    _measure_csi(rules, work, state["measured"])


@inlined
def _run_proportional_fair(
    radio: Downlink,
    rules: Rules,
    queues: Queues,
    ues: np.ndarray,
    known: GnbKnowledge,
    scheduling: Scheduling,
    rs_symbols: np.ndarray,
    first_slot: int,
    draws: np.ndarray,
    schedule: _Schedule,
    work: _Work,
) -> None:
    """With full buffers, what it reads changes only when CSI arrives.

    So each CSI period is scheduled first, and then played one UE at a time, while that UE's links are in the cache.
    A queue changes with every block, so with packets the slots go one by one.
    """
    start = first_slot
    last = first_slot + len(draws)
    while start < last:
        next_csi = (start // rules.csi_period + 1) * rules.csi_period
        end = start + 1 if queues.has_packets else min(next_csi, last)
        for slot in range(start, end):
            _begin_slot(rules, queues, ues, known, rs_symbols, slot)
            proportional_fair(
                known.cell, known.is_ready, known.rate_bits, known.symbols, scheduling.fairness, scheduling.chosen
            )
            _grant(ues, known, scheduling.chosen, schedule, slot - start, slot)
        _play(radio, rules, queues, ues, known, schedule, start, draws[start - first_slot : end - first_slot], work)
        start = end


@kernel
def run_slots(
    radio: Downlink,
    rules: Rules,
    queues: Queues,
    ues: np.ndarray,
    known: GnbKnowledge,
    scheduling: Scheduling,
    rs_symbols: np.ndarray,
    first_slot: int,
    draws: np.ndarray,
) -> Iterator[int]:
    """Advance `ues` [UE_STATE] by a slot for each row of `draws` [slot, cell], which are uniform and decide errors.

    It yields each slot that its caller is to schedule, with `known` up to date, and goes on with `scheduling.chosen`.
    A generator resumes in far less time than a call with these arguments takes. `rs_symbols` [cell] holds the symbols
    of reference signals that are still to be sent.
    """
    work = _Work(
        scratch(2, max(radio.near.space.tx.shape[2], radio.far.space.tx.shape[2])),
        np.empty((radio.near.turns.shape[1], 2, 2), np.complex64),
        np.empty((2, 4, SUB_BANDS), np.float32),
        np.empty((4, SUB_BANDS)),
        np.empty((4, SUB_BANDS)),
        np.empty(2 * SUB_BANDS),
        np.empty(3),
    )
    shape = (min(len(draws), rules.csi_period), len(rs_symbols))
    schedule = _Schedule(
        np.empty(shape, np.int64), np.empty(shape, np.int64), np.zeros(shape, np.int64), np.empty(shape, np.int64)
    )
    for ue in range(len(ues)):
        known.cell[ue] = radio.near.cells[radio.rows[ue], 0]
        known.beam[ue] = ues[ue]["tx_beam"]
        known.is_ready[ue] = known.beam[ue] != NO_BEAM
    if not scheduling.by_caller:
        _run_proportional_fair(
            radio, rules, queues, ues, known, scheduling, rs_symbols, first_slot, draws, schedule, work
        )
        return
    for row in range(len(draws)):
        slot = first_slot + row
        _begin_slot(rules, queues, ues, known, rs_symbols, slot)
        yield slot
        _grant(ues, known, scheduling.chosen, schedule, 0, slot)
        _play(radio, rules, queues, ues, known, schedule, slot, draws[row : row + 1], work)
