"""No setting is accepted and ignored."""

from functools import cache

import pytest
from helpers import TABLES

import nrsim
from nrsim.scenario.scenario import setting_fields

BASE = {
    "network.sites": 1, "network.ues_per_sector": 3, "warmup_s": 0, "duration_s": 0.2, "ue.speed_kmph": 60,
    "predictor": "bl_8_64", "monitoring.period_ms": 100, "monitoring.misses_to_fall_back": 2,
    "monitoring.hits_to_return": 1, "monitoring.margin_db": 2,
}  # fmt: skip
GRID, INDOORS = {"network.sites": 7, "network.ues_per_sector": 1}, {"ue.indoor_share": 0.8}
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
    "channel.interference_update_m": (1, GRID),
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
    "monitoring.misses_to_fall_back": 1,
    "monitoring.hits_to_return": (9, {"monitoring.period_ms": 20, "duration_s": 0.6}),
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
}
ONE_VALUE_ONLY = {"signalling.profile"}


@cache
def tables_of(scenario):
    result = nrsim.run(scenario)
    return [getattr(result, table) for table in TABLES]


@pytest.mark.parametrize("key", sorted(dict(setting_fields()).keys() - ONE_VALUE_ONLY))
def test_each_setting_changes_some_output(key):
    value, context = CHANGES[key] if isinstance(CHANGES[key], tuple) else (CHANGES[key], {})
    before = nrsim.Scenario().override(BASE | context)
    assert not all(
        a.equals(b) for a, b in zip(tables_of(before), tables_of(before.override({key: value})), strict=True)
    )
