"""The compiled slot loop: proportional-fair scheduling, CSI, link adaptation and decoding."""

from typing import NamedTuple

import numpy as np

from nrsim.channel.kernels import BeamSpace, pair_taps
from nrsim.compiled.jit import inlined, kernel
from nrsim.link.abstraction import LinkCurves, block_error_rate, effective_sinr_db
from nrsim.link.receiver import (
    SUB_BANDS,
    TWO_LAYERS,
    add_interferer,
    best_single_layer,
    frequency_response,
    layer_sinr,
    whiten,
)

NO_BEAM = NO_UE = -1
_BACK_OFF_STEP_DB = 0.5  # what a block error adds to the outer loop's margin
_MARGIN_LIMIT_DB = 20.0

CSI = np.dtype([("precoder", "i8"), ("sinr_db", "f8", 3)], align=True)  # effective SINR by modulation
UE_STATE = np.dtype(
    [
        ("tx_beam", "i8"), ("rx_beam", "i8"), ("measured", CSI), ("known", CSI), ("margin_db", "f8"), ("mcs", "i8"),
        ("block_bits", "f8"), ("mean_bits", "f8"), ("bits", "i8"), ("blocks", "i8"), ("errors", "i8"),
    ],
    align=True,
)  # fmt: skip


class Radio(NamedTuple):
    """The channel, as NetworkChannel describes it, and the links' response over the band."""

    space: BeamSpace
    link_cell: np.ndarray
    mean_gain: np.ndarray
    turns: np.ndarray
    snr_per_gain: float  # a cell's power over the noise, both per resource element


class Rules(NamedTuple):
    curves: LinkCurves
    block_bits: np.ndarray  # [layers - 1, mcs]
    slot_s: float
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
    beam: np.ndarray  # [cell]: what each cell sends with in this slot
    precoder: np.ndarray  # [cell]


@inlined
def _receive(radio: Radio, ue: int, tx_beam: int, rx_beam: int, time_s: float, work: _Work) -> None:
    """Leave in `work.whitened` the UE's channel, seen through noise and what the other cells send in this slot."""
    links, averaged = radio.link_cell.shape[1], 0.0
    for cell in range(len(work.beam)):
        if work.beam[cell] != NO_BEAM:
            averaged += radio.mean_gain[ue, cell, rx_beam, work.beam[cell]]
    work.covariance.fill(0)
    for index in range(links - 1, -1, -1):  # the serving link comes last, and stays in work.channel
        cell, link = radio.link_cell[ue, index], ue * links + index
        if work.beam[cell] != NO_BEAM:
            averaged -= radio.mean_gain[ue, cell, rx_beam, work.beam[cell]]
        elif index:
            continue
        pair_taps(radio.space, link, work.beam[cell] if index else tx_beam, rx_beam, time_s, work.paths, work.taps)
        scale = np.sqrt(radio.snr_per_gain / 2)
        frequency_response(work.taps, radio.space.taps[link], radio.turns, link, scale, work.channel)
        if index:
            add_interferer(work.channel, work.precoder[cell], work.covariance)
    whiten(work.channel, work.covariance, 1 + radio.snr_per_gain * max(averaged, 0.0), work.whitened)


@inlined
def _highest_mcs(curves: LinkCurves, sinr_db: np.ndarray, margin_db: float) -> int:
    for mcs in range(len(curves.modulation) - 1, 0, -1):
        if sinr_db[curves.modulation[mcs]] - margin_db >= curves.threshold_db[mcs]:
            return mcs
    return 0


@inlined
def _adapt(rules: Rules, state: np.void) -> None:
    state["mcs"] = _highest_mcs(rules.curves, state["known"]["sinr_db"], state["margin_db"])
    state["block_bits"] = rules.block_bits[int(state["known"]["precoder"] == TWO_LAYERS), state["mcs"]]


@inlined
def _measure_csi(rules: Rules, work: _Work, sinr_db: np.ndarray, csi: np.void) -> None:
    """Choose the rank and precoder that carry the most."""
    most_bits = 0
    for rank in range(rules.max_rank):
        precoder = TWO_LAYERS if rank else best_single_layer(work.whitened)
        count = layer_sinr(work.whitened, precoder, work.sinr)
        for modulation in range(len(sinr_db)):
            sinr_db[modulation] = effective_sinr_db(rules.curves, modulation, work.sinr, count)
        mcs = _highest_mcs(rules.curves, sinr_db, 0.0)
        # Below the lowest MCS, a second layer would only seem to double the rate.
        if rules.block_bits[rank, mcs] > most_bits and (mcs > 0 or rank == 0):
            most_bits, csi["precoder"] = rules.block_bits[rank, mcs], precoder
            for modulation in range(len(sinr_db)):
                csi["sinr_db"][modulation] = sinr_db[modulation]


@inlined
def _decode(rules: Rules, work: _Work, draw: float, state: np.void) -> None:
    count = layer_sinr(work.whitened, state["known"]["precoder"], work.sinr)
    sinr_db = effective_sinr_db(rules.curves, rules.curves.modulation[state["mcs"]], work.sinr, count)
    state["blocks"] += 1
    # The margin rests where the MCS can follow it no further, or it would wind up and lag when the link changes.
    if draw < block_error_rate(rules.curves, state["mcs"], sinr_db):
        state["errors"] += 1
        if state["mcs"] > 0:
            state["margin_db"] = min(state["margin_db"] + _BACK_OFF_STEP_DB, _MARGIN_LIMIT_DB)
    else:
        state["bits"] += int(state["block_bits"])
        if state["mcs"] < len(rules.curves.modulation) - 1:
            step_db = _BACK_OFF_STEP_DB * rules.target_bler / (1 - rules.target_bler)
            state["margin_db"] = max(state["margin_db"] - step_db, -_MARGIN_LIMIT_DB)
    _adapt(rules, state)


@kernel
def run_slots(radio: Radio, rules: Rules, ues: np.ndarray, first_slot: int, draws: np.ndarray) -> None:
    """Advance `ues` [UE_STATE] by a slot for each row of `draws` [slot, cell], which are uniform and decide errors."""
    cells = draws.shape[1]
    work = _Work(
        np.empty((2, radio.space.tx.shape[2]), np.float32), np.empty((radio.turns.shape[1], 2, 2), np.complex64),
        np.empty((2, 4, SUB_BANDS), np.float32), np.empty((4, SUB_BANDS)), np.empty((4, SUB_BANDS)),
        np.empty(2 * SUB_BANDS), np.empty(cells, np.int64), np.empty(cells, np.int64),
    )  # fmt: skip
    scheduled, priority, sinr_db = np.empty(cells, np.int64), np.empty(cells), np.empty(3)
    for slot in range(first_slot, first_slot + len(draws)):
        # UEs take turns at CSI: UE u measures in the slots that equal u modulo the period.
        for ue in range((slot - rules.csi_delay) % rules.csi_period, len(ues), rules.csi_period):
            ues[ue]["known"] = ues[ue]["measured"]
            _adapt(rules, ues[ue])

        scheduled.fill(NO_UE)
        priority.fill(0)
        work.beam.fill(NO_BEAM)
        for ue in range(len(ues)):
            state, cell = ues[ue], radio.link_cell[ue, 0]
            state["mean_bits"] = max(state["mean_bits"] * (1 - rules.forgetting), 1e-9)
            if state["tx_beam"] != NO_BEAM and state["block_bits"] > priority[cell] * state["mean_bits"]:
                scheduled[cell], priority[cell] = ue, state["block_bits"] / state["mean_bits"]
                work.beam[cell], work.precoder[cell] = state["tx_beam"], state["known"]["precoder"]

        first_csi = slot % rules.csi_period
        for job in range(cells + len(range(first_csi, len(ues), rules.csi_period))):
            ue = scheduled[job] if job < cells else first_csi + (job - cells) * rules.csi_period
            if ue == NO_UE or ues[ue]["tx_beam"] == NO_BEAM:
                continue
            state = ues[ue]
            _receive(radio, ue, state["tx_beam"], state["rx_beam"], slot * rules.slot_s, work)
            if job < cells:
                # Fairness counts what was sent, or a UE that decodes nothing would take every slot.
                state["mean_bits"] += rules.forgetting * state["block_bits"]
                _decode(rules, work, draws[slot - first_slot, job], state)
            else:
                _measure_csi(rules, work, sinr_db, state["measured"])
