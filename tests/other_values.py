"""Another value for every setting, for the tests of which settings matter."""

import json

import numpy as np
import pandas as pd

import nrsim

GRID, INDOORS = {"network.sites": 7, "network.ues_per_sector": 1}, {"ue.indoor_share": 0.8}
BUSY = {"monitoring.period_ms": 20, "duration_s": 0.6}
WEAK = {"gnb.tx_power_dbm": 10}
EAGER = GRID | {"handover.hysteresis_db": 0, "handover.time_to_trigger_ms": 0}
LTM = GRID | {"handover.procedure": "ltm", "handover.hysteresis_db": 0, "duration_s": 0.6}
EVENT = {"signalling.reports": "event"}
FAILING = {"recovery.threshold_db": 30, "recovery.window_ms": 0}
OUT_OF_SYNC = {"radio_link.out_db": 40, "radio_link.in_db": 60, "radio_link.out_window_ms": 0, "radio_link.t310_ms": 50}
WAVERING = OUT_OF_SYNC | {"radio_link.in_db": 15, "radio_link.out_db": 15, "radio_link.t310_ms": 150, "duration_s": 1}
# A file takes the place of much of BASE.
TRACE = {"trace.file": "trace.npy", "trace.unit": "dbm"}
PATHS = {"paths.file": "paths.json", "paths.step_ms": 20, "carrier.frequency_ghz": 30, "warmup_s": 0}
# Another value for each setting, and what else must hold for it to apply.
CHANGES = {
    "duration_s": 0.1,
    "warmup_s": 0.1,
    "predictor": "bl_16_64",
    "network.sites": 7,
    "network.site_positions_m": [[0, 0], [300, 0]],
    "network.sectors_per_site": 1,
    "network.isd_m": 200,
    "network.ues_per_sector": 2,
    "network.min_distance_m": 200,
    "network.wrap_around": (False, GRID),
    "carrier.frequency_ghz": 28,
    "carrier.subcarrier_spacing_khz": 60,
    "carrier.prbs": 66,
    "channel.model": "UMi",
    "channel.version": 19.2,
    "channel.office": ("mixed", {"channel.model": "InH", "network.sites": 12, "network.ues_per_sector": 1}),
    "channel.los": "always",
    "channel.soft_los": True,
    "channel.cluster_steps": "7.6.3.2",
    "channel.consistent_buildings": (False, INDOORS),
    "channel.oxygen_absorption": (False, {"carrier.frequency_ghz": 60}),
    "channel.blockers": 4,
    "channel.blocker_speed_kmph": (50, {"channel.blockers": 8}),
    "channel.self_blocking": "landscape",
    "channel.update_distance_m": 0.5,
    "channel.update_angle_deg": (2, {"ue.rotation_rpm": 20}),
    "channel.update_period_s": 0.02,
    "channel.interference_update_s": (0.06, GRID),
    "gnb.rows": 2,
    "gnb.columns": 5,
    "gnb.height_m": 30,
    "gnb.element": "ceiling",
    "gnb.downtilt_deg": 5,
    "gnb.tx_power_dbm": 30,
    "gnb.beam_azimuths": (8, {"predictor": "exhaustive"}),
    "gnb.beam_zeniths_deg": [90, 100, 110, 120],
    "gnb.ssb_azimuths": 2,
    "gnb.ssb_rows": 2,
    "ue.speed_kmph": 0,
    "ue.trajectory": "smooth",
    "ue.mean_leg_s": (0.2, {"ue.trajectory": "smooth"}),
    "ue.course_deg": 0,
    "ue.bearing_deg": 0,
    "ue.rotation_rpm": 10,
    "ue.positions_m": [[90, 0]],
    "ue.waypoints_m": [[[90, 0], [90, 9]]],
    "ue.height_m": 10,
    "ue.indoor_share": 0.8,
    "ue.high_loss_share": (1, INDOORS),
    "ue.in_car": True,
    "ue.noise_figure_db": 20,
    "ue.columns": 2,
    "ue.beam_azimuths_deg": [-45, 0, 45],
    "measurement.period_ms": 40,
    "measurement.filter_samples": 1,
    "measurement.skipped_occasions": 1,
    "measurement.measured_occasions": (2, {"measurement.skipped_occasions": 1}),
    "inference.side": "ue",
    "inference.top_k": (1, {"inference.side": "ue"}),
    "signalling.report_delay_slots": 9,
    "signalling.tci_delay_slots": 9,
    "signalling.config_delay_slots": 9,
    "monitoring.enabled": False,
    "monitoring.period_ms": 20,
    "monitoring.recheck_ms": 20,
    "monitoring.margin_db": 9,
    "monitoring.window": 1,
    "monitoring.hysteresis": (0.1, BUSY),
    "monitoring.hold_ms": (0, BUSY),
    "monitoring.threshold": 0,
    "monitoring.report": ("event", {"inference.side": "ue"}),
    "monitoring.beams": [1, 2],
    "monitoring.kpi": "top_k",
    "monitoring.best_measured": (2, {"monitoring.kpi": "top_k"}),
    "monitoring.scope": "cell",
    "monitoring.ladder": ["bl_16_64"],
    "monitoring.applicability": (False, {"inference.side": "ue"}),
    "ue.legacy_share": 0.5,
    "events": [{"at_s": 0.1, "speed_kmph": 3}],
    "monitoring.fallback": "bl_32_64",
    "link.enabled": False,
    "link.overhead": 0.1,
    "link.max_rank": 1,
    "link.csi_period_ms": 10,
    "link.csi_delay_slots": 20,
    "link.target_bler": 0.3,
    "link.fairness_window_ms": 10,
    "link.fading_interferers": (0, GRID),
    "link.fading_share": 1,
    "output.full_beams": True,
    "output.link_period_ms": 50,
    "gnb.noise_figure_db": 40,
    "ue.tx_power_dbm": -20,
    "measurement.rx_beam": "best",
    "measurement.error_db": 0,
    "measurement.position_error_m": 50,
    "measurement.thermal_noise": False,
    "inference.report_rsrp": (True, {"inference.side": "ue"}),
    "inference.second_round_beams": 2,
    "inference.latency_ms": 2,
    "signalling.profile": "ideal",
    "signalling.quantised": False,
    "signalling.rsrp_step_db": 4,
    "signalling.differential_step_db": 1,
    "signalling.max_report_beams": 2,
    "signalling.legacy_report_beams": 2,
    "signalling.request_delay_slots": 9,
    "signalling.tci": "ideal",
    "signalling.active_tci_states": 2,
    "signalling.beam_application_slots": 9,
    "signalling.known_by_parent": (False, {"predictor": "sbp2_16_64", "monitoring.enabled": False}),
    "signalling.ssb_period_ms": 40,
    "signalling.ssb_report_ms": 20,
    "signalling.p3_period_ms": 40,
    "signalling.collection_period_ms": 40,
    "signalling.loss_rate": 0.3,
    "signalling.loss_by_snr": (False, {"ue.tx_power_dbm": -20}),
    "switching.memory_ms": 400,
    "switching.margin_db": 6,
    "switching.every_scheme": True,
    "recovery.enabled": (False, FAILING),
    "recovery.threshold_db": (30, {"recovery.window_ms": 0}),
    "recovery.window_ms": (40, FAILING),
    "recovery.indications": (1, FAILING),
    "recovery.timer_bursts": (1, FAILING | {"recovery.threshold_db": 12, "duration_s": 1}),
    "recovery.candidate_db": (60, FAILING),
    "recovery.give_up_ms": (20, FAILING | {"recovery.candidate_db": 60}),
    "radio_link.out_db": (-30, OUT_OF_SYNC),
    "radio_link.out_window_ms": (100, OUT_OF_SYNC),
    "radio_link.in_db": (60, WAVERING),
    "radio_link.in_window_ms": (400, WAVERING),
    "radio_link.n310": (3, OUT_OF_SYNC),
    "radio_link.n311": (10, WAVERING),
    "radio_link.t310_ms": (20, OUT_OF_SYNC),
    "radio_link.t304_ms": (20, {"signalling.loss_rate": 0.7}),
    "radio_link.max_preambles": (1, FAILING | {"signalling.loss_rate": 0.4, "duration_s": 0.6}),
    "radio_link.reestablishment_ms": (20, OUT_OF_SYNC),
    "handover.procedure": "ltm",
    "handover.filter_coefficient": (0, EAGER),
    "handover.preparation_ms": (10, EAGER),
    "ltm.report_ms": (20, LTM),
    "ltm.report_cells": (2, LTM),
    "ltm.time_to_trigger_ms": (160, LTM),
    "ltm.early_sync": (False, LTM),
    "ltm.early_sync_db": (0, LTM),
    "ltm.interruption_ms": (5, LTM),
    "signalling.reports": ("event", {"inference.side": "ue"}),
    "signalling.sweeps_take_time": False,
    "signalling.max_repeats": (0, {"signalling.loss_rate": 0.4}),
    "event_reports.event": (7, EVENT),
    "event_reports.level_dbm": (-31, EVENT | {"event_reports.event": 1}),
    "event_reports.margin_db": (9, EVENT),
    "event_reports.active_rank": (4, EVENT | {"event_reports.event": 7}),
    "event_reports.count": (1, EVENT),
    "event_reports.window_ms": (1280, EVENT | {"duration_s": 0.6}),
    "event_reports.mode": ("B", EVENT),
    "event_reports.grant_delay_slots": (20, EVENT | {"event_reports.mode": "B"}),
    "event_reports.beams": (1, EVENT),
    "measurement.detection_db": 10,
    "measurement.interference": (False, GRID),
    "inference.least_at_ue_ms": (4, {"inference.side": "ue", "predictor": "spatial_16_64"}),
    "channel.los_transition_m": 0,
    "handover.enabled": False,
    "handover.ideal": (True, GRID | {"handover.enabled": False, "ue.speed_kmph": 500, "duration_s": 0.4}),
    "handover.neighbours": 1,
    "handover.period_ms": (20, EAGER),
    "handover.hysteresis_db": (30, EAGER),
    "handover.time_to_trigger_ms": (320, EAGER),
    "handover.backhaul_ms": (40, EAGER),
    "handover.interruption_ms": (60, EAGER),
    "link.tdd_pattern": "DSU",
    "link.count_rs": False,
    "traffic.model": "ftp3",
    "traffic.file_mb": (0.1, {"traffic.model": "ftp3"}),
    "traffic.files_per_s": (9, {"traffic.model": "ftp3"}),
    "traffic.utilisation": (0.2, {"traffic.model": "ftp3", "traffic.file_mb": 0.05, "link.csi_period_ms": 40}),
    "network.bearings_deg": [0],
    "network.ues": 4,
    "gnb.pattern": "pattern.csv",
    "gnb.codebook": ("codebook.csv", {"predictor": "exhaustive"}),
    "gnb.codebook_name": ("another", {"predictor": "sbp2_16_64", "inference.side": "ue"}),
    "ue.panels": 1,
    "ue.rows": 2,
    "ue.pattern": "pattern.csv",
    "ue.codebook": "codebook.csv",
    "trace.file": ("other.npy", TRACE),
    "trace.unit": ("linear", TRACE),
    "trace.offset_db": (-70, TRACE),
    "trace.passes": ("passes.csv", TRACE),
    "trace.only": (["a"], TRACE | {"trace.passes": "passes.csv"}),
    "trace.interval_ms": (40, TRACE),
    "paths.file": ("other.json", PATHS),
    "paths.step_ms": (40, PATHS),
    "paths.gnbs": ([1], PATHS),
}


def change_of(key):
    """Its other value, and its context."""
    return CHANGES[key] if isinstance(CHANGES[key], tuple) else (CHANGES[key], {})


def write_files(folder):
    """Those that the changes name."""
    rng = np.random.default_rng(0)
    pd.DataFrame({"azimuth_deg": range(-35, 40, 10)}).to_csv(folder / "codebook.csv", index=False)
    sphere = [(zenith, azimuth, 0) for zenith in range(0, 181, 45) for azimuth in range(0, 360, 45)]
    pd.DataFrame(sphere, columns=["zenith_deg", "azimuth_deg", "gain_dbi"]).to_csv(folder / "pattern.csv", index=False)
    pd.DataFrame({"pass": list("aaaabbbb")}).to_csv(folder / "passes.csv", index=False)
    for trace, paths in (("trace.npy", "paths.json"), ("other.npy", "other.json")):
        np.save(folder / trace, rng.uniform(1, 9, (8, 16)))
        ray = {"Delay": 1e-7, "AODEL": 95, "AOAAZ": 200, "AOAEL": 85, "Gain": -100, "Phase": 0}
        steps = {name: [[value]] * 4 for name, value in ray.items()} | {"PAA_TX": 0, "PAA_RX": 0}
        links = (steps | {"TX": tx, "RX": 1 - tx, "AODAZ": rng.uniform(0, 60, (4, 1)).tolist()} for tx in (0, 1))
        (folder / paths).write_text("\n".join(map(json.dumps, links)))
    return folder


class ByPosition:
    spec = nrsim.PredictorSpec(64, [0], assistance=["position"])

    def predict(self, seen):
        return nrsim.Prediction(np.arange(64) == seen.position_m[:, :1, None] // 10 % 64)
