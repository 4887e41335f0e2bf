"""What settings must agree on, across sections. Each rule raises ValueError."""

from math import isclose

from nrsim.limits import MAX_BEAMS, MAX_UES
from nrsim.scenario import settings as s
from nrsim.scenario.all_settings import AllSettings


def _settings_agree(scenario: AllSettings) -> None:
    slot_ms = 1000 / scenario.carrier.slots_per_s
    if not isclose(scenario.period_slots * slot_ms, scenario.measurement.period_ms):
        raise ValueError(f"measurement.period_ms must be a whole number of {slot_ms:g} ms slots")
    if not scenario.scored_slots:
        raise ValueError(f"duration_s must be at least one slot, {slot_ms:g} ms")
    if scenario.period_slots < 2:
        raise ValueError("measurement.period_ms must be at least two slots")
    if not scenario.signalling.acknowledged and scenario.signalling.config_delay_slots >= scenario.period_slots:
        raise ValueError("signalling.config_delay_slots must be shorter than measurement.period_ms")
    if scenario.monitoring.enabled and scenario.request_slots >= scenario.period_slots:
        raise ValueError("signalling.request_delay_slots must be shorter than measurement.period_ms, for monitoring")
    if not scenario.signalling.acknowledged and (scenario.signalling.loss_rate or scenario.signalling.loss_by_snr):
        raise ValueError("signalling.loss_rate and loss_by_snr need signalling.tci = 'standard', which repeats")
    if scenario.signalling.p3_period_ms and scenario.measurement.rx_beam == "best":
        raise ValueError("signalling.p3_period_ms needs measurement.rx_beam = 'learnt'")
    if scenario.inference.second_round_beams and scenario.measurement.skipped_occasions:
        raise ValueError("inference.second_round_beams cannot be swept at measurement.skipped_occasions")
    if scenario.link.enabled and scenario.link.csi_delay_slots > scenario.csi_period_slots:
        raise ValueError("link.csi_delay_slots must not be longer than link.csi_period_ms")
    if scenario.gnb.set_a > MAX_BEAMS:
        raise ValueError(f"gnb.beam_azimuths x gnb.beam_zeniths_deg must give at most {MAX_BEAMS} beams")
    if scenario.ues > MAX_UES:
        raise ValueError(f"network.ues_per_sector gives {scenario.ues:,} UEs, and the limit is {MAX_UES:,}")


def _monitoring_can_see(scenario: AllSettings) -> None:
    monitoring = scenario.monitoring
    inference = scenario.inference
    if max(monitoring.beams, default=0) >= scenario.gnb.set_a:
        raise ValueError(f"monitoring.beams must lie in Set A, from 0 to {scenario.gnb.set_a - 1}")
    if len(set(monitoring.beams)) < len(monitoring.beams):
        raise ValueError("monitoring.beams must not name a beam twice")
    if monitoring.enabled and monitoring.report != "rsrp" and inference.side != "ue":
        raise ValueError(f"monitoring.report = '{monitoring.report}' needs inference.side = 'ue'")
    if monitoring.enabled and monitoring.report == "rsrp" and inference.side == "ue":
        if monitoring.kpi == "confidence":
            raise ValueError("no report carries a UE's confidence. Let it judge: monitoring.report = 'event'")
        if monitoring.kpi == "rsrp_error" and not inference.report_rsrp:
            raise ValueError("the network needs inference.report_rsrp to judge the RSRP that a UE predicts")


def _thresholds_can_be_met(scenario: AllSettings) -> None:
    if scenario.radio_link.in_db < scenario.radio_link.out_db:
        raise ValueError("radio_link.in_db must not be below radio_link.out_db")
    events = scenario.event_reports
    if scenario.signalling.reports == "event" and events.event == 7 and not scenario.signalling.acknowledged:
        raise ValueError("event_reports.event = 7 is about active TCI states, so it needs signalling.tci = 'standard'")
    needed_ms = (events.count - 1) * scenario.measurement.period_ms
    if scenario.signalling.reports == "event" and events.window_ms and needed_ms >= events.window_ms:
        raise ValueError(
            f"no event could be reported: event_reports.count = {events.count} takes {needed_ms:g} ms at this "
            "measurement.period_ms. Lower the count, or make event_reports.window_ms longer than that"
        )


def _files_apply(scenario: AllSettings) -> None:
    if scenario.trace.file and scenario.paths.file:
        raise ValueError("give trace.file or paths.file, not both")
    if scenario.trace.file and scenario.trace.unit is None:
        raise ValueError("a trace needs its unit: --trace-unit, or trace.unit, is linear or dbm")
    sites = scenario.cells // scenario.network.sectors_per_site
    if not scenario.trace.file and len(scenario.network.bearings_deg) not in (1, sites):
        raise ValueError("network.bearings_deg must hold one bearing, or one for each site")


def _events_apply(scenario: AllSettings) -> None:
    for number, event in enumerate(scenario.events):
        for name, given, count in (("cells", event.cells, scenario.cells), ("ues", event.ues, scenario.ues)):
            if max(given or [0]) >= count:
                raise ValueError(f"events[{number}].{name} must lie from 0 to {count - 1}")
        if scenario.channel_file and event.speed_kmph is not None:
            raise ValueError(
                f"events[{number}].speed_kmph cannot apply: the UEs move as {scenario.channel_file.path} says"
            )
        if scenario.trace.file and event.blocker:
            raise ValueError(f"events[{number}].blocker cannot apply: a trace has no paths to block")


def _model_applies(scenario: AllSettings) -> None:
    if scenario.channel_file:
        return  # none of these settings has any effect then
    network = scenario.network
    ue = scenario.ue
    office = scenario.channel.model == "InH"
    if network.min_distance_m > 0.45 * network.isd_m:
        raise ValueError("network.min_distance_m must be at most 0.45 of network.isd_m, to leave room for UEs")
    if ue.positions_m and ue.waypoints_m:
        raise ValueError("give ue.positions_m or ue.waypoints_m, not both. A route of one point stands still")
    if not network.site_positions_m and office != (network.sites == 12):
        raise ValueError(f"network.sites must be {'12' if office else '1, 7 or 19'} in {scenario.channel.model}")
    if office and (ue.indoor_share or ue.in_car):
        raise ValueError("ue.indoor_share and ue.in_car are for UMa and UMi: no wall lies in an InH link")
    if office and not network.site_positions_m and network.isd_m > s.OFFICE_M[0] / 5:
        raise ValueError("network.isd_m must be at most 24 in InH, for the sites to fit the office")
    if not office and (network.min_distance_m < 10 or ue.height_m < 1.5):
        raise ValueError("TR 38.901 needs network.min_distance_m of 10 and ue.height_m of 1.5 or more outdoors")
    if ue.indoor_share and ue.height_m != 1.5:
        raise ValueError("ue.height_m must be 1.5 with ue.indoor_share, or top floors lie above TR 38.901's range")


RULES = (_settings_agree, _monitoring_can_see, _thresholds_can_be_met, _files_apply, _events_apply, _model_applies)
