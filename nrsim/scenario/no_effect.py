"""When a setting cannot affect a run, and why.

A condition must be certain: whatever value the setting has, the run gives the same tables. One that merely happens
not to matter, such as a threshold that is never reached, has no place here.
"""

from collections.abc import Callable
from typing import NamedTuple

from nrsim.scenario.run_facts import RunFacts
from nrsim.scenario.scenario import Scenario, setting_fields

_OXYGEN_BAND_GHZ = (52, 68)  # TR 38.901 Table 7.6.1-1


class NoEffect(NamedTuple):
    """The settings with these `keys` have no effect `when` this holds.

    In the `reason`, {predictor} stands for the run's, and {its} for "its" or "their". A setting that others follow
    may still have that effect, which `beyond` names.
    """

    keys: tuple[str, ...]
    reason: str
    when: Callable[[Scenario, RunFacts], object]
    beyond: str = ""


def _keys(section: str, *names: str) -> tuple[str, ...]:
    return tuple(f"{section}.{name}" for name in names)


def _all_but(section: str, *names: str) -> tuple[str, ...]:
    spared = _keys(section, *names)
    return tuple(key for key, _ in setting_fields() if key.startswith(f"{section}.") and key not in spared)


def _has_own(role: str) -> Callable[[Scenario, RunFacts], bool]:
    return lambda _, run: role in run.extended


def _sites(scenario: Scenario) -> int:
    return scenario.cells // scenario.network.sectors_per_site


def _places_ues(scenario: Scenario) -> bool:
    return bool(scenario.ue.positions_m or scenario.ue.waypoints_m) and not scenario.channel_file


def _ues_may_move(scenario: Scenario, run: RunFacts) -> bool:
    is_steered = run.scripted or any(event.speed_kmph for event in scenario.events)
    return bool(scenario.ue.speed_kmph) or is_steered or "mobility" in run.extended


def _anything_may_move(scenario: Scenario, run: RunFacts) -> bool:
    blockers_move = bool(scenario.channel.blockers and scenario.channel.blocker_speed_kmph)
    return _ues_may_move(scenario, run) or blockers_move or bool(scenario.paths.file)


def _paths_time_the_updates(scenario: Scenario) -> bool:
    """A file of one step does not, if the UEs turn."""
    file = scenario.paths.file
    return file is not None and (not scenario.ue.rotation_rpm or file.content.steps > 1)


def _may_reconfigure(scenario: Scenario, run: RunFacts) -> bool:
    return run.scripted or any(event.gnb for event in scenario.events)


def _predicts_at_network(scenario: Scenario, run: RunFacts) -> bool:
    """The user's scheme chooses its own side."""
    return scenario.inference.side == "network" and not run.may_run("own")


def _judges_by(kpi: str, scenario: Scenario, run: RunFacts) -> bool:
    """The user's controller is shown the figures of every KPI."""
    return run.monitored and (scenario.monitoring.kpi == kpi or run.own_controller)


def _only_predicts(scenario: Scenario, run: RunFacts) -> bool:
    """Whether there is no legacy sweep, no SSB report and no second round."""
    return run.kinds == {"predictor"} and not scenario.tracks_ssb and not scenario.inference.second_round_beams


def _reports_no_rsrp(scenario: Scenario, run: RunFacts) -> bool:
    reports_a_sweep = run.monitored or scenario.ue.legacy_share or scenario.signalling.collection_period_ms
    reports_only_beams = scenario.inference.side == "ue" and not scenario.inference.report_rsrp
    return _only_predicts(scenario, run) and reports_only_beams and not reports_a_sweep


def _measures_nothing(scenario: Scenario, run: RunFacts) -> bool:
    return run.kinds == {"genie"} and not scenario.tracks_ssb and not scenario.signalling.collection_period_ms


_STEPS = _keys("signalling", "rsrp_step_db", "differential_step_db")
_RSRP_REPORTS = (*_STEPS, *_keys("signalling", "quantised", "max_report_beams", "legacy_report_beams"))
_TCI_STATES = _keys("signalling", "active_tci_states", "beam_application_slots", "known_by_parent")
_ROUTE = _keys("ue", "trajectory", "mean_leg_s", "course_deg")
_UPDATES_BY_TURNING = _keys("channel", "update_angle_deg", "update_period_s")
_CHANNEL_MODEL = (
    *_all_but("channel", "model", "update_angle_deg", "update_period_s", "interference_update_s"),
    *_keys("network", "sites", "isd_m", "ues_per_sector", "min_distance_m", "wrap_around"),
    "gnb.height_m",
    *_ROUTE,
    *_keys("ue", "speed_kmph", "positions_m", "waypoints_m", "height_m", "indoor_share", "high_loss_share", "in_car"),
)
_MEASURED_WITH_A_TRACE = (
    *_CHANNEL_MODEL,
    *_UPDATES_BY_TURNING,
    "channel.interference_update_s",
    "carrier.frequency_ghz",
    "measurement.interference",
    *_keys("network", "bearings_deg", "site_positions_m"),
    *_keys("ue", "rows", "columns", "pattern", "codebook", "bearing_deg", "rotation_rpm"),
)
# Without gnb.codebook_name, these also make up the name by which a model knows whether it applies.
_GNB_ARRAY = _keys("gnb", "rows", "columns", "element", "pattern", "codebook", "downtilt_deg")
_DEFAULT_POWER = "the default of gnb.tx_power_dbm"

# Where several hold for a setting, the first gives the reason.
NO_EFFECT = (
    NoEffect(("predictor",), "the run names its own", lambda _, run: run.names_its_predictor),
    # Files
    NoEffect(_MEASURED_WITH_A_TRACE, "trace.file took {its} place", lambda s, _: s.trace.file),
    NoEffect(_GNB_ARRAY, "trace.file took {its} place", lambda s, _: s.trace.file and s.gnb.codebook_name),
    NoEffect(("channel.model",), "trace.file took {its} place", lambda s, _: s.trace.file, _DEFAULT_POWER),
    NoEffect(_CHANNEL_MODEL, "paths.file took {its} place", lambda s, _: s.paths.file),
    NoEffect(_UPDATES_BY_TURNING, "paths.file took {its} place", lambda s, _: _paths_time_the_updates(s)),
    NoEffect(("channel.model",), "paths.file took {its} place", lambda s, _: s.paths.file, _DEFAULT_POWER),
    NoEffect(
        ("gnb.element",), "gnb.pattern took {its} place", lambda s, run: s.gnb.pattern and not _may_reconfigure(s, run)
    ),
    NoEffect(_all_but("trace", "file"), "there is no trace.file", lambda s, _: not s.trace.file),
    NoEffect(_all_but("paths", "file"), "there is no paths.file", lambda s, _: not s.paths.file),
    # The data plane
    NoEffect(
        (*_all_but("link", "enabled", "tdd_pattern"), *_all_but("traffic", "model"), "output.link_period_ms"),
        "link.enabled is off",
        lambda s, _: not s.link.enabled,
    ),
    NoEffect(("traffic.model",), "link.enabled is off", lambda s, _: not s.link.enabled, "the default of warmup_s"),
    NoEffect(("link.fairness_window_ms",), "your scheduler took {its} place", _has_own("scheduler")),
    NoEffect(_all_but("traffic", "model"), "your traffic model took {its} place", _has_own("traffic")),
    NoEffect(("traffic.model",), "your traffic model took {its} place", _has_own("traffic"), "the default of warmup_s"),
    NoEffect(_all_but("traffic", "model"), "traffic.model is not 'ftp3'", lambda s, _: s.traffic.model != "ftp3"),
    NoEffect(("traffic.files_per_s",), "traffic.utilisation took {its} place", lambda s, _: s.traffic.utilisation),
    # Sites and UEs
    NoEffect(
        _keys("network", "sites", "wrap_around"),
        "network.site_positions_m took {its} place",
        lambda s, _: s.network.site_positions_m,
    ),
    NoEffect(
        ("network.wrap_around", "link.fading_interferers", "channel.interference_update_s"),
        "there is only one site",
        lambda s, _: _sites(s) == 1,
    ),
    NoEffect(
        (*_all_but("handover", "enabled"), *_all_but("ltm"), "link.fading_share", "measurement.interference"),
        "there is only one cell",
        lambda s, _: s.cells == 1,
    ),
    NoEffect(("network.wrap_around",), "the indoor office has walls", lambda s, _: s.channel.model == "InH"),
    NoEffect(
        _keys("network", "ues_per_sector", "ues"),
        "ue.positions_m or ue.waypoints_m places the UEs",
        lambda s, _: _places_ues(s),
    ),
    NoEffect(("network.ues_per_sector",), "network.ues took {its} place", lambda s, _: s.network.ues),
    NoEffect(
        ("network.isd_m",),
        "neither the sites nor the UEs are placed by it",
        lambda s, _: (s.network.site_positions_m or _sites(s) == 1) and (_places_ues(s) or s.channel.model == "InH"),
    ),
    # Motion
    NoEffect((*_ROUTE, "ue.speed_kmph"), "your mobility model took {its} place", _has_own("mobility")),
    NoEffect(
        ("ue.waypoints_m",),
        "your mobility model took {its} place",
        _has_own("mobility"),
        "the number of UEs and where they are dropped",
    ),
    NoEffect(_ROUTE, "ue.waypoints_m took {its} place", lambda s, _: s.ue.waypoints_m),
    NoEffect(_ROUTE, "the UEs stand still", lambda s, run: not _ues_may_move(s, run)),
    NoEffect(("ue.mean_leg_s",), "ue.trajectory is 'straight'", lambda s, _: s.ue.trajectory == "straight"),
    NoEffect(("channel.update_distance_m",), "nothing travels", lambda s, run: not _anything_may_move(s, run)),
    NoEffect(("channel.update_angle_deg",), "ue.rotation_rpm is 0", lambda s, _: not s.ue.rotation_rpm),
    NoEffect(
        _keys("channel", "update_period_s", "interference_update_s"),
        "nothing travels or turns",
        lambda s, run: not _anything_may_move(s, run) and not s.ue.rotation_rpm,
    ),
    # The channel model
    NoEffect(("channel.office",), "channel.model is not 'InH'", lambda s, _: s.channel.model != "InH"),
    NoEffect(("channel.soft_los",), "channel.los forces the state", lambda s, _: s.channel.los != "random"),
    NoEffect(
        ("channel.oxygen_absorption",),
        "the carrier is not between 52 and 68 GHz",
        lambda s, _: not _OXYGEN_BAND_GHZ[0] < s.carrier.frequency_ghz < _OXYGEN_BAND_GHZ[1],
    ),
    NoEffect(("channel.blocker_speed_kmph",), "channel.blockers is 0", lambda s, _: not s.channel.blockers),
    NoEffect(
        ("channel.consistent_buildings", "ue.high_loss_share"),
        "ue.indoor_share is 0",
        lambda s, _: not s.ue.indoor_share,
    ),
    NoEffect(("ue.in_car",), "every UE is indoors", lambda s, _: s.ue.indoor_share == 1),
    NoEffect(
        ("channel.interference_update_s",),
        "link.enabled is off",
        lambda s, _: not s.link.enabled,
    ),
    # Measurement and inference
    NoEffect(
        ("measurement.measured_occasions",),
        "measurement.skipped_occasions is 0",
        lambda s, _: not s.measurement.skipped_occasions,
    ),
    NoEffect(
        ("measurement.position_error_m",),
        "{predictor} does not ask for positions",
        lambda _, run: not run.asks_for_position,
    ),
    NoEffect(
        (*_all_but("inference", "top_k"), "gnb.codebook_name"),
        "{predictor} predicts nothing",
        lambda _, run: not run.may_run("predictor", "adaptive", "own"),
    ),
    NoEffect(
        ("inference.top_k",),
        "{predictor} predicts nothing",
        lambda _, run: not run.may_run("predictor", "adaptive", "own") and not run.monitored,
    ),
    NoEffect(
        ("inference.side",),
        "{predictor} is a scheme and chooses its own side",
        lambda _, run: not run.may_run("predictor", "adaptive"),
    ),
    NoEffect(
        ("inference.second_round_beams",),
        "{predictor} chooses its own second round",
        lambda _, run: not run.may_run("predictor", "own"),
    ),
    NoEffect(
        ("measurement.detection_db",), "measurement.thermal_noise is off", lambda s, _: not s.measurement.thermal_noise
    ),
    NoEffect(_keys("inference", "report_rsrp", "least_at_ue_ms"), "inference.side is 'network'", _predicts_at_network),
    NoEffect(
        ("inference.top_k",),
        "inference.side is 'network'",
        lambda s, run: _predicts_at_network(s, run) and not _judges_by("top_k", s, run),
    ),
    # Signalling
    NoEffect(_STEPS, "signalling.quantised is off", lambda s, _: not s.signalling.quantised),
    NoEffect(_RSRP_REPORTS, "{predictor} needs no report of RSRP", _reports_no_rsrp),
    NoEffect(
        (*_RSRP_REPORTS, "signalling.report_delay_slots", *_keys("measurement", "error_db", "thermal_noise")),
        "{predictor} measures nothing",
        _measures_nothing,
    ),
    NoEffect(
        ("signalling.legacy_report_beams",),
        "{predictor} ran with no legacy sweep, SSB report or second round",
        _only_predicts,
    ),
    NoEffect(
        _all_but("event_reports"), "signalling.reports is 'periodic'", lambda s, _: s.signalling.reports != "event"
    ),
    NoEffect(("event_reports.level_dbm",), "event_reports.event is not 1", lambda s, _: s.event_reports.event != 1),
    NoEffect(("event_reports.margin_db",), "event_reports.event is 1", lambda s, _: s.event_reports.event == 1),
    NoEffect(("event_reports.active_rank",), "event_reports.event is not 7", lambda s, _: s.event_reports.event != 7),
    NoEffect(("event_reports.window_ms",), "event_reports.count is 1", lambda s, _: s.event_reports.count == 1),
    NoEffect(
        ("event_reports.grant_delay_slots",), "event_reports.mode is 'A'", lambda s, _: s.event_reports.mode == "A"
    ),
    NoEffect(
        (*_TCI_STATES, "signalling.max_repeats"),
        "signalling.tci is 'ideal'",
        lambda s, _: not s.signalling.acknowledged,
    ),
    NoEffect(
        (*_TCI_STATES, "signalling.tci_delay_slots"),
        "{predictor} needs no beam indication",
        lambda _, run: run.kinds == {"genie"},
    ),
    NoEffect(("signalling.ssb_report_ms",), "the UEs do not track SSB bursts", lambda s, _: not s.tracks_ssb),
    NoEffect(
        ("ue.tx_power_dbm", "gnb.noise_figure_db"),
        "signalling.loss_by_snr is off",
        lambda s, _: not s.signalling.loss_by_snr,
    ),
    NoEffect(
        _all_but("switching", "every_scheme"),
        "{predictor} does not use the gNB's memory and margin",
        lambda s, run: not run.uses_switching and not s.switching.every_scheme,
    ),
    NoEffect(("switching.every_scheme",), "no scheme of yours ran", lambda _, run: not run.may_run("own")),
    # Recovery and handover
    NoEffect(
        (*_all_but("recovery", "enabled", "candidate_db"), "radio_link.max_preambles"),
        "recovery.enabled is off",
        lambda s, _: not s.recovery.enabled,
    ),
    NoEffect(
        ("recovery.candidate_db", *_all_but("radio_link")),
        "recovery.enabled and handover.enabled are off",
        lambda s, _: not s.monitors_radio_links,
    ),
    NoEffect(("handover.ideal",), "handover.enabled is on", lambda s, _: s.handover.enabled),
    NoEffect(
        (*_all_but("handover", "enabled", "ideal", "period_ms"), *_all_but("ltm")),
        "handover.enabled is off",
        lambda s, _: not s.handover.enabled,
    ),
    NoEffect(
        ("handover.period_ms",), "handover.enabled is off", lambda s, _: not s.handover.enabled and not s.handover.ideal
    ),
    NoEffect(_all_but("ltm"), "handover.procedure is 'l3'", lambda s, _: s.handover.procedure == "l3"),
    NoEffect(
        ("handover.time_to_trigger_ms",),
        "ltm.time_to_trigger_ms took {its} place",
        lambda s, _: s.handover.procedure == "ltm",
    ),
    NoEffect(
        _keys("ltm", "early_sync_db", "interruption_ms"), "ltm.early_sync is off", lambda s, _: not s.ltm.early_sync
    ),
    # Monitoring
    NoEffect(
        _all_but("monitoring", "enabled", "fallback"),
        "monitoring.enabled is off",
        lambda s, _: not s.monitoring.enabled,
    ),
    NoEffect(
        ("monitoring.fallback",),
        "monitoring.enabled is off",
        lambda s, _: not s.monitoring.enabled and not s.ue.legacy_share,
    ),
    NoEffect(
        _all_but("monitoring", "enabled", "ladder", "fallback"),
        "{predictor} is not monitored",
        lambda _, run: not run.monitored,
    ),
    NoEffect(
        ("monitoring.ladder",), "{predictor} is not monitored", lambda s, run: s.monitoring.ladder and not run.monitored
    ),
    NoEffect(
        ("monitoring.enabled",),
        "{predictor} is not monitored",
        lambda _, run: run.is_baseline and not run.asks_for_monitoring,
    ),
    NoEffect(
        ("monitoring.fallback",),
        "{predictor} is not monitored",
        lambda s, run: not run.asks_for_monitoring and not s.ue.legacy_share,
    ),
    NoEffect(
        ("monitoring.margin_db",), "monitoring.kpi is not 'margin'", lambda s, run: not _judges_by("margin", s, run)
    ),
    NoEffect(
        ("monitoring.best_measured",), "monitoring.kpi is not 'top_k'", lambda s, run: not _judges_by("top_k", s, run)
    ),
    NoEffect(
        ("monitoring.beams",),
        "monitoring.kpi is 'confidence', which needs no sweep",
        lambda s, _: s.monitoring.kpi == "confidence",
    ),
    NoEffect(("monitoring.applicability",), "inference.side is 'network'", _predicts_at_network),
)


def without_effect(scenario: Scenario, run: RunFacts) -> dict[str, NoEffect]:
    """The settings that the user gave and that cannot affect this run, each with the rule that says so."""
    # Which sizes a file dictates depends on its content, so these rules cannot be written down in advance.
    overruled = [
        NoEffect((key,), f"{file} took {{its}} place", lambda *_: True) for key, file in scenario.overruled.items()
    ]
    given = scenario.given_keys
    found: dict[str, NoEffect] = {}
    for rule in (*overruled, *NO_EFFECT):
        keys = [key for key in rule.keys if key in given and key not in found]
        if keys and rule.when(scenario, run):
            found |= dict.fromkeys(keys, rule)
    return found
