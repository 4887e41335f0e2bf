"""What a run's figures say that its reader must not overlook."""

from typing import Any

import numpy as np

from nrsim.nr.capabilities import beyond_rel19
from nrsim.nr.frame import SSB_SYMBOLS, Frame
from nrsim.nr.reports import REPORTABLE_DBM
from nrsim.scenario.scenario import Scenario

_OVERLOADED_SHARE = 0.05  # enough to move the 5th percentile
_UNSERVED_SHARE = 0.05
_UNDELIVERED_SHARE = 0.05
_CROWDED_SHARE = 0.5  # of a cell's downlink symbols


def notes_on(label: str, scenario: Scenario, summary: dict[str, Any], ues: Any, cells: Any) -> list[str]:
    """`ues` and `cells` are the run's tables, in Arrow."""
    notes = []
    if (summary["unserved_share"] or 0) >= _UNSERVED_SHARE:
        notes.append(f"with {label}, UEs had no working beam for {summary['unserved_share']:.0%} of their time")
    if (summary["overloaded_share"] or 0) >= _OVERLOADED_SHARE:
        notes.append(
            f"with {label}, cells were overloaded: {summary['overloaded_share']:.0%} of the UEs could not receive what "
            "they are offered, so their queues grow without end, and their latency with the length of the drop. Lower "
            "the load, which for FTP is traffic.files_per_s"
        )
    if (summary["undelivered_share"] or 0) >= _UNDELIVERED_SHARE:
        notes.append(
            f"with {label}, {summary['undelivered_share']:.0%} of the packets were undelivered at the end, so their "
            "latencies are estimates, and the longest are lower bounds"
        )
    if starved := _starved(ues):
        notes.append(f"with {label}, {starved} of {len(ues)} UEs received nothing, although they had data and a beam")
    if not np.any(ues["packets"].to_numpy() != 0):
        notes.append(f"with {label}, no packet arrived in the scored time")
    if summary["clipped_share"]:
        notes.append(
            f"with {label}, {100 * summary['clipped_share']:.2g}% of the reports were clipped, since their strongest "
            f"beam lay outside the {REPORTABLE_DBM[0]} to {REPORTABLE_DBM[1]} dBm that a report can carry"
        )
    if scenario.signalling.profile == "rel19":
        notes += [f"{label} needs more than a Rel-19 UE can declare: {each}" for each in beyond_rel19(cells)]
    shares = _reference_signal_shares(scenario, cells)
    if (shares >= 1).any():
        notes.append(
            f"with {label}, reference signals overfilled the frame in {np.mean(shares >= 1):.0%} of the cells, which "
            f"had no symbols left for data. They needed up to {shares.max():.0%} of the downlink's symbols"
        )
    elif shares.max() >= _CROWDED_SHARE:
        notes.append(f"with {label}, reference signals took up to {shares.max():.0%} of a cell's downlink symbols")
    return notes


def _starved(ues: Any) -> int:
    """How many UEs had both data and a working beam for a tenth of the time, and no throughput."""
    busy_share = np.nan_to_num(ues["busy_share"].to_numpy(), nan=1)  # a full buffer is always busy
    ready_share = busy_share - ues["unserved_share"].to_numpy()
    return int(np.count_nonzero((ready_share > 0.1) & (ues["throughput_mbps"].to_numpy() == 0)))


def _reference_signal_shares(scenario: Scenario, cells: Any) -> np.ndarray:
    """[cell of any drop]: the share of its downlink symbols that SSB and CSI-RS took from data."""
    if not (scenario.link.enabled and scenario.link.count_rs and scenario.scored_occasions):
        return np.zeros(1)
    symbols = cells["csi_rs_sent"].to_numpy() + SSB_SYMBOLS * cells["ssb_sent"].to_numpy()
    slots = len(scenario.scored_occasions) * scenario.period_slots
    return symbols / (slots * Frame(scenario.link.tdd_pattern).symbols_per_slot)
