"""The settings of what keeps a moving UE connected: beam recovery, link monitoring, handover and LTM."""

from typing import Literal

from nrsim.scenario.settings import Section, setting


class RecoverySettings(Section):
    enabled: bool = setting(True, "Detect beam failure at each SSB burst, and recover by random access.")
    threshold_db: float = setting(-4.0, "Qout_LR: a mean SINR below this is an indication of failure.", ge=-30, le=60)
    window_ms: float = setting(200.0, "The time that this mean is over, rounded up to whole bursts.", ge=0, le=10_000)
    indications: int = setting(3, "beamFailureInstanceMaxCount.", ge=1, le=10)
    timer_bursts: int = setting(4, "beamFailureDetectionTimer: bursts without one that clear the count.", ge=1, le=10)
    candidate_db: float = setting(-6.0, "The SNR that an SSB beam needs to be asked for.", ge=-30, le=60)
    give_up_ms: float = setting(200.0, "After this long without such a beam, a UE asks on any.", gt=0, le=1e5)


class RadioLinkSettings(Section):
    out_db: float = setting(-8.0, "Qout: a mean SINR below this is out of sync.", ge=-30, le=60)
    out_window_ms: float = setting(200.0, "The time that this mean is over, in whole bursts.", ge=0, le=10_000)
    in_db: float = setting(-6.0, "Qin: a mean SINR above this is in sync.", ge=-30, le=60)
    in_window_ms: float = setting(100.0, "The time that this mean is over, in whole bursts.", ge=0, le=10_000)
    n310: int = setting(1, "Bursts in a row that are out of sync and start T310.", ge=1, le=20)
    n311: int = setting(1, "Bursts in a row that are in sync and stop it.", ge=1, le=10)
    t310_ms: float = setting(1000.0, "When it runs out, the link has failed.", ge=0, le=6000)
    t304_ms: float = setting(200.0, "How long a UE asks a new cell for a beam before it gives up.", ge=1, le=10_000)
    max_preambles: int = setting(10, "Unanswered requests after a beam failure that fail the link.", ge=1, le=200)
    reestablishment_ms: float = setting(250.0, "From a failure until the UE can ask any cell again.", ge=1, le=30_000)


class HandoverSettings(Section):
    enabled: bool = setting(True, "Hand a UE over when another cell is stronger.")
    procedure: Literal["l3", "ltm"] = setting("l3", "By RRC on filtered measurements, or by a MAC CE on L1 reports.")
    ideal: bool = setting(
        False, "While `enabled` is off, move each UE to its strongest cell at no cost. Otherwise it keeps its first."
    )
    neighbours: int = setting(3, "Other cells whose SSB beams a UE measures at each burst.", ge=1, le=16)
    period_ms: float = setting(80.0, "Time between inputs of the L3 filter, in whole SSB bursts.", gt=0, le=1e5)
    filter_coefficient: int = setting(4, "k: each measurement period has a weight of 2^(-k/4) in it.", ge=0, le=19)
    hysteresis_db: float = setting(3.0, "How much stronger a cell must be.", ge=0, le=30)
    time_to_trigger_ms: float = setting(160.0, "For how long, under `l3`.", ge=0, le=5120)
    preparation_ms: float = setting(
        50.0, "From a UE's report until its target is ready, or twice the backhaul's delay if longer.", ge=0, le=1000
    )
    interruption_ms: float = setting(
        40.0, "From leaving a cell until the UE can ask the new one for a beam by random access.", ge=0, le=1000
    )
    backhaul_ms: float = setting(2.0, "The delay of a message from one gNB to another.", ge=0, le=1000)


class LtmSettings(Section):
    report_ms: float = setting(40.0, "Time between L1 reports of candidate cells, in whole bursts.", gt=0, le=1e5)
    report_cells: int = setting(4, "Cells in such a report, with the UE's own.", ge=2, le=4)
    time_to_trigger_ms: float = setting(40.0, "How long they must show a cell to be stronger.", ge=0, le=5120)
    early_sync: bool = setting(True, "Activate candidates' TCI states and acquire their timing advance beforehand.")
    early_sync_db: float = setting(6.0, "For those that are at most this far below the UE's own cell.", ge=0, le=60)
    interruption_ms: float = setting(20.0, "From leaving a cell until the UE can use such a candidate.", ge=0, le=1000)
