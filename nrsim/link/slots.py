"""The compiled slot loop: proportional-fair scheduling, CSI, link adaptation and decoding."""

from typing import NamedTuple

import numpy as np

from nrsim.channel.beamspace import SUB_BANDS, pair_taps
from nrsim.channel.network import Downlink, FadingLinks
from nrsim.compiled.buffers import scratch
from nrsim.compiled.jit import inlined, kernel
from nrsim.link.abstraction import LinkCurves, block_error_rate, effective_sinr_db, mean_shortfalls
from nrsim.link.receiver import (
    TWO_LAYERS,
    add_interferer,
    best_single_layer,
    frequency_response,
    layer_sinr,
    whiten,
)
from nrsim.link.traffic import Files
from nrsim.nr.frame import SYMBOLS_PER_SLOT

NO_BEAM = NO_UE = -1
_BACK_OFF_STEP_DB = 0.5  # what a block error adds to the outer loop's margin
_BOLDEST_MARGIN_DB = -20.0

CSI = np.dtype([("precoder", "i8"), ("sinr_db", "f8", 3)], align=True)  # effective SINR by modulation
UE_STATE = np.dtype(
    [
        ("tx_beam", "i8"), ("rx_beam", "i8"), ("measured", CSI), ("known", CSI), ("margin_db", "f8"),
        ("expected_bits", "f8"), ("mean_bits", "f8"), ("bits", "i8"), ("blocks", "i8"), ("errors", "i8"),
        ("delivered", "i8"), ("files", "i8"),
    ],
    align=True,
)  # fmt: skip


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
    forgetting: float


class _Work(NamedTuple):
    paths: np.ndarray
    taps: np.ndarray
    channel: np.ndarray
    covariance: np.ndarray
    whitened: np.ndarray
    sinr: np.ndarray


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
    rx_beam, own, near = state["rx_beam"], radio.rows[ue], radio.near.cells.shape[1]
    first, averaged = radio.near.cells[own, 0] // near * near, 0.0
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
    link, scale = own * links.cells.shape[1] + index, np.sqrt(rules.snr_per_gain / 2)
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
def _measure_csi(rules: Rules, work: _Work, sinr_db: np.ndarray, csi: np.void) -> None:
    """Choose the rank and precoder that carry the most."""
    most_bits = 0
    for rank in range(rules.max_rank):
        precoder = TWO_LAYERS if rank else best_single_layer(work.whitened)
        shortfalls = _shortfalls(rules, work, precoder)
        for modulation in range(len(sinr_db)):
            sinr_db[modulation] = effective_sinr_db(rules.curves, modulation, shortfalls[modulation])
        mcs = _highest_mcs(rules.curves, sinr_db, 0.0)
        # Below the lowest MCS, a second layer would only seem to double the rate.
        if rules.block_bits[SYMBOLS_PER_SLOT, rank, mcs] > most_bits and (mcs > 0 or rank == 0):
            most_bits, csi["precoder"] = rules.block_bits[SYMBOLS_PER_SLOT, rank, mcs], precoder
            for modulation in range(len(sinr_db)):
                csi["sinr_db"][modulation] = sinr_db[modulation]


@inlined
def _transmit(rules: Rules, work: _Work, draw: float, state: np.void, symbols: int) -> int:
    """Send a block, and return the bits that it delivers."""
    mcs, bits = _adapt(rules, state, symbols)
    shortfalls, modulation = _shortfalls(rules, work, state["known"]["precoder"]), rules.curves.modulation[mcs]
    sinr_db = effective_sinr_db(rules.curves, modulation, shortfalls[modulation])
    state["blocks"] += 1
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
def _deliver(files: Files, ue: int, state: np.void, bits: int, slot: int) -> None:
    if files.bits:
        bits = min(bits, state["files"] * files.bits - state["delivered"])
        for done in range(state["delivered"] // files.bits, (state["delivered"] + bits) // files.bits):
            files.finish[ue, done] = slot + 1
    state["bits"] += bits
    state["delivered"] += bits


@kernel
def _schedule(
    rules: Rules, files: Files, ues: np.ndarray, serving: np.ndarray, owed: np.ndarray, start: int, end: int
) -> _Schedule:
    """Proportional fair, one UE per cell and slot. `owed` [cell] holds symbols of reference signals, which go first."""
    shape = (end - start, len(owed))
    schedule = _Schedule(
        np.full(shape, NO_UE), np.full(shape, NO_BEAM), np.zeros(shape, np.int64), np.zeros(shape, np.int64)
    )
    priority = np.empty(len(owed))
    for row, slot in enumerate(range(start, end)):
        priority.fill(0)
        for ue in range(len(ues)):
            state, cell = ues[ue], serving[ue]
            state["mean_bits"] = max(state["mean_bits"] * (1 - rules.forgetting), 1e-9)
            if files.bits:
                while files.arrival[ue, state["files"]] <= slot:
                    state["files"] += 1
                if state["delivered"] == state["files"] * files.bits:
                    continue
            if state["tx_beam"] != NO_BEAM and state["expected_bits"] > priority[cell] * state["mean_bits"]:
                schedule.ue[row, cell], priority[cell] = ue, state["expected_bits"] / state["mean_bits"]
        for cell in range(len(owed)):
            symbols = rules.symbols[slot % len(rules.symbols)]
            taken = min(symbols, owed[cell])
            owed[cell] -= taken
            schedule.symbols[row, cell] = symbols = symbols - taken
            if schedule.ue[row, cell] != NO_UE:
                # A cell that sends reference signals in place of data interferes as if it sent that data.
                state = ues[schedule.ue[row, cell]]
                schedule.beam[row, cell], schedule.precoder[row, cell] = state["tx_beam"], state["known"]["precoder"]
                if rules.block_bits[symbols, 0, 0] == 0:
                    schedule.ue[row, cell] = NO_UE
                else:
                    # Fairness counts what is sent, or a UE that decodes nothing would take every slot.
                    state["mean_bits"] += rules.forgetting * state["expected_bits"] * symbols / SYMBOLS_PER_SLOT
    return schedule


@kernel
def run_slots(
    radio: Downlink, rules: Rules, files: Files, ues: np.ndarray, owed: np.ndarray, first_slot: int, draws: np.ndarray
) -> None:
    """Advance `ues` [UE_STATE] by a slot for each row of `draws` [slot, cell], which are uniform and decide errors.

    The scheduler's view changes only when CSI arrives. So each CSI period is scheduled first, and then played one UE
    at a time, while that UE's links are in the cache. With files, it changes with every block, so slots go one by one.
    """
    work = _Work(
        scratch(2, max(radio.near.space.tx.shape[2], radio.far.space.tx.shape[2])),
        np.empty((radio.near.turns.shape[1], 2, 2), np.complex64), np.empty((2, 4, SUB_BANDS), np.float32),
        np.empty((4, SUB_BANDS)), np.empty((4, SUB_BANDS)), np.empty(2 * SUB_BANDS),
    )  # fmt: skip
    serving, sinr_db = radio.near.cells[:, 0][radio.rows], np.empty(3)
    start, last = first_slot, first_slot + len(draws)
    while start < last:
        if start % rules.csi_period == 0:
            for ue in range(len(ues)):
                ues[ue]["known"] = ues[ue]["measured"]
                ues[ue]["expected_bits"] = _adapt(rules, ues[ue], SYMBOLS_PER_SLOT)[1]
        next_csi = (start // rules.csi_period + 1) * rules.csi_period
        end = start + 1 if files.bits else min(next_csi, last)
        schedule = _schedule(rules, files, ues, serving, owed, start, end)
        for ue in range(len(ues)):
            state, cell = ues[ue], serving[ue]
            for slot in range(start, end if state["tx_beam"] != NO_BEAM else start):
                scheduled, measuring = schedule.ue[slot - start, cell] == ue, slot == next_csi - rules.csi_delay
                if scheduled or measuring:
                    _receive(radio, rules, ue, state, schedule, slot - start, slot, work)
                    if scheduled:
                        bits = _transmit(
                            rules, work, draws[slot - first_slot, cell], state, schedule.symbols[slot - start, cell]
                        )
                        _deliver(files, ue, state, bits, slot)
                    if measuring:
                        _measure_csi(rules, work, sinr_db, state["measured"])
        start = end
