"""A setting that the user gave and that cannot affect the run is named in the notes, and no other is."""

import re
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import pytest
from helpers import Strongest, WideThenNarrow
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from other_values import CHANGES, PATHS, TRACE, ByPosition, change_of, write_files

import nrsim
from nrsim import NrsimError, Scenario
from nrsim.plugins.catalog import built_ins
from nrsim.plugins.run_plugins import Plugins
from nrsim.scenario.no_effect import NO_EFFECT
from nrsim.study import paper

DEFAULTS = Scenario().values()
TINY = {"network.sites": 1, "network.ues": 3, "warmup_s": 0, "duration_s": 0.1, "ue.speed_kmph": 60}
IDEAL = {"signalling.profile": "ideal"}
WATCHED = {"monitoring.enabled": True, "monitoring.period_ms": 20, "monitoring.window": 1}
SEVEN_SITES = {"network.sites": 7, "ue.speed_kmph": 300}


@pytest.fixture(scope="module", autouse=True)
def _among_the_files(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(write_files(tmp_path_factory.mktemp("files")))
        yield


class Case(NamedTuple):
    scenario: Scenario
    predictor: Any = None
    extensions: tuple[tuple[str, Any], ...] = ()

    def changed(self, changes):
        return self._replace(scenario=self.scenario.override(changes))

    def plugins(self):
        return Plugins(self.scenario, self.predictor, None, extensions=dict(self.extensions))

    def notes(self):
        return self.plugins().no_effect.notes(scripted=False)

    def facts(self):
        return self.plugins().no_effect.facts(scripted=False)


def case(changes, predictor=None, preset="default"):
    size = {} if "trace.file" in changes or "paths.file" in changes else TINY
    return Case(Scenario.load(preset).override(size | changes), predictor)


def named(notes):
    """The keys before each "had no effect"."""
    subjects = (note.partition(" had no effect")[0] for note in notes if " had no effect" in note)
    return {key for subject in subjects for key in re.split(", | and ", subject)}


def other_value(scenario, key):
    value = change_of(key)[0]
    return DEFAULTS[key] if value == scenario.value(key) else value


@cache
def tables_of(run):
    result = nrsim.run(run.scenario, run.predictor, **dict(run.extensions))
    return [result.table(name) for name in result.table_names]


def have_the_same_tables(first, second):
    return all(a.equals(b) for a, b in zip(tables_of(first), tables_of(second), strict=True))


# Every rule holds in one of these at least. They keep as much as they can at work.
CONTEXTS = [
    (WATCHED | SEVEN_SITES, "spatial_16_64"),
    (WATCHED | IDEAL | {"link.enabled": False, "handover.ideal": False, "network.sites": 7}, "adaptive"),
    ({"monitoring.enabled": False, "inference.side": "ue", "channel.los": "always"} | IDEAL, "spatial_16_64"),
    ({"ue.speed_kmph": 0, "ue.indoor_share": 1, "network.sites": 7}, "exhaustive"),
    ({"ue.waypoints_m": [[[90, 0], [90, 9]]], "network.ues": None, "network.sectors_per_site": 1}, "hierarchical"),
    (WATCHED | {"network.site_positions_m": [[0, 0], [300, 0]], "monitoring.kpi": "confidence"}, "spatial_16_64"),
    ({"channel.model": "InH", "network.sites": 12, "gnb.pattern": "pattern.csv"}, WideThenNarrow),
    ({"monitoring.ladder": ["bl_8_64"]}, "exhaustive"),
    (SEVEN_SITES, "genie"),
    (SEVEN_SITES | {"handover.procedure": "ltm", "ltm.early_sync": False, "duration_s": 0.4}, "exhaustive"),
    ({"signalling.reports": "event", "event_reports.event": 1, "event_reports.count": 1}, "exhaustive"),
    (IDEAL | SEVEN_SITES, "genie"),
    (TRACE | {"gnb.tx_power_dbm": 40}, None),
    (PATHS | {"gnb.tx_power_dbm": 40}, "exhaustive"),
    ({"traffic.utilisation": 0.3}, "exhaustive"),
]


class Everything:
    """A scheduler, a traffic model and a mobility model."""

    def schedule(self, slot):
        return slot.best(-slot.last_served)

    def arrivals(self, ue, duration_s, rng):
        return nrsim.Packets([0.02, 0.05], 1e6)

    def routes(self, area):
        return nrsim.Waypoints([[start_m, 2 * start_m] for start_m in area.start_m], 60)


@cache
def contexts():
    cases = [case(changes, predictor) for changes, predictor in CONTEXTS]
    extended = case({"ue.waypoints_m": [[[90, 0], [99, 0]]], "network.ues": None}, "exhaustive")
    cases.append(
        extended._replace(extensions=tuple((role, Everything) for role in ("scheduler", "traffic", "mobility")))
    )
    return [(each, each.facts()) for each in cases]


@pytest.mark.parametrize("rule", NO_EFFECT, ids=lambda rule: f"{rule.keys[0]}: {rule.reason}")
def test_where_a_rule_holds_its_settings_change_no_table(rule):
    context = next(each for each, facts in contexts() if rule.when(each.scenario, facts))
    changes = {key: other_value(context.scenario, key) for key in rule.keys}
    if "monitoring.report" in changes:
        changes["monitoring.report"] = "rs-pai"  # "event" contradicts the other value of monitoring.scope
    after = context.changed(changes)
    assert have_the_same_tables(context, after)
    assert named(after.notes()) >= {key for key, value in changes.items() if value is not None}


READ_BY_THE_CONDITIONS = [
    "signalling.quantised",
    "signalling.tci",
    "signalling.loss_by_snr",
    "signalling.collection_period_ms",
    "measurement.rx_beam",
    "measurement.skipped_occasions",
    "inference.side",
    "inference.report_rsrp",
    "inference.second_round_beams",
    "signalling.reports",
    "event_reports.event",
    "event_reports.count",
    "event_reports.mode",
    "measurement.thermal_noise",
    "handover.procedure",
    "ltm.early_sync",
    "recovery.enabled",
    "handover.enabled",
    "handover.ideal",
    "monitoring.enabled",
    "monitoring.kpi",
    "monitoring.ladder",
    "monitoring.fallback",
    "link.enabled",
    "traffic.model",
    "ue.legacy_share",
    "ue.speed_kmph",
    "ue.rotation_rpm",
    "ue.trajectory",
    "ue.indoor_share",
    "ue.positions_m",
    "ue.waypoints_m",
    "channel.blockers",
    "channel.los",
    "network.sites",
    "network.ues",
    "network.site_positions_m",
    "network.sectors_per_site",
    "gnb.pattern",
]
EVENTS = [[], [{"at_s": 0.02, "speed_kmph": 200}], [{"at_s": 0.02, "predictor": "spatial_8_64"}]]
SCHEMES = ["spatial_16_64", "bl_16_64", "adaptive", "exhaustive", "hierarchical", "genie", ByPosition, WideThenNarrow]


@settings(max_examples=20)
@given(
    st.sampled_from([{}, IDEAL]),
    st.lists(st.sampled_from(READ_BY_THE_CONDITIONS), unique=True, max_size=8),
    st.sampled_from(EVENTS),
    st.sampled_from(SCHEMES),
    st.data(),
)
def test_in_any_context_the_settings_that_would_be_named_change_no_table(profile, switched, events, predictor, data):
    before = case(WATCHED | profile | {"events": events}, predictor)
    for key in switched:
        with suppress(NrsimError):
            before = before.changed({key: other_value(before.scenario, key)})
    try:
        tables_of(before)
    except NrsimError:
        reject()
    facts = before.facts()
    idle = {key for rule in NO_EFFECT if rule.when(before.scenario, facts) for key in rule.keys}
    # Two settings that conditions read may have an effect together, though neither has one alone.
    alone = data.draw(st.sampled_from(sorted(idle.intersection(READ_BY_THE_CONDITIONS)) or [None]))
    for keys in (sorted(idle.difference(READ_BY_THE_CONDITIONS)), [alone] if alone else []):
        after = before
        for key in keys:
            with suppress(NrsimError):
                after = after.changed({key: other_value(before.scenario, key)})
        assert have_the_same_tables(before, after)


# These could matter, and happen not to for three UEs in a tenth of a second.
COULD_MATTER = [
    "duration_s",
    "events",
    "ue.high_loss_share",
    "link.fairness_window_ms",
    "signalling.quantised",
    "signalling.known_by_parent",
    "signalling.config_delay_slots",
    "signalling.request_delay_slots",
    "switching.memory_ms",
    "switching.margin_db",
    "signalling.max_repeats",
    "signalling.reports",  # a model at the network has a note of its own
    "channel.los_transition_m",
    "measurement.interference",
    *(key for key in CHANGES if key.startswith(("recovery.", "radio_link."))),
    "handover.backhaul_ms",
    "handover.filter_coefficient",
    "handover.preparation_ms",
    "handover.ideal",
    "handover.period_ms",
    "handover.hysteresis_db",
    "handover.time_to_trigger_ms",
    "handover.interruption_ms",
    "monitoring.threshold",
    "monitoring.hysteresis",
    "monitoring.hold_ms",
    "monitoring.ladder",
    "monitoring.fallback",
    "gnb.codebook_name",
]
PROCEDURES = ("measurement.", "inference.", "signalling.", "switching.", "recovery.", "handover.", "monitoring.")


@pytest.mark.parametrize(
    ("preset", "predictor", "sections"),
    [
        ("default", "exhaustive", ""),
        ("default", "spatial_16_64", ("inference.", "monitoring.")),
        ("paper-sbp", "adaptive", PROCEDURES),
        ("paper-tbp", "snh_32_32", PROCEDURES),
        ("tr38843", "hierarchical", PROCEDURES),
    ],
)
def test_a_setting_that_changes_no_table_is_named(preset, predictor, sections):
    # Monitoring needs enough UEs for a model to miss.
    before, silent = case({"network.ues": 12} if predictor == "spatial_16_64" else {}, predictor, preset), []
    for key in (key for key in CHANGES if key.startswith(sections) and key not in COULD_MATTER):
        with suppress(NrsimError):
            after = before.changed({key: other_value(before.scenario, key)})
            if key not in named(after.notes()) and have_the_same_tables(before, after):
                silent.append(key)
    assert silent == []


def test_a_step_is_named_where_reports_are_not_quantised():
    scenario = Scenario.load("tr38843").override(TINY)
    compared = nrsim.compare(scenario, ["sbp2_16_64", "exhaustive"], vary={"signalling.differential_step_db": [2, 8]})
    note = "signalling.differential_step_db had no effect, since signalling.quantised is off"
    assert all(note in result.summary["notes"] for result in compared)
    assert compared.notes().count(note) == 1


def test_settings_with_one_reason_share_a_note_that_names_the_predictor():
    changes = {"inference.side": "ue", "inference.top_k": 2, "inference.latency_ms": 1}
    assert case(changes, "exhaustive").notes() == [
        "inference.latency_ms, inference.side and inference.top_k had no effect, since exhaustive predicts nothing"
    ]
    assert case(changes, "spatial_16_64").notes() == []


def test_only_what_the_user_gave_is_named(tmp_path):
    (tmp_path / "own.toml").write_text('base = "paper-tbp"\n[monitoring]\nhold_ms = 10\n')
    own = Scenario.load(tmp_path / "own.toml")
    assert named(Case(own).notes()) == {"monitoring.hold_ms"}  # and not monitoring.window, which the preset sets
    assert named(Case(Scenario.stored(own.values())).notes()) == set()
    assert named(Case(Scenario.stored(own.values()).override({"monitoring.window": 5})).notes()) == {
        "monitoring.window"
    }
    assert named(case(IDEAL).notes()) == set()  # nor any setting that follows the profile
    without_its_trace = Scenario().override(TRACE).override({"trace.file": None, "trace.unit": None})
    assert named(Case(without_its_trace).notes()) == set()


@pytest.mark.parametrize("quick", [False, True])
def test_nothing_that_the_paper_sets_is_named(quick, monkeypatch):
    monkeypatch.setattr(paper, "run_all", lambda runs, *_: runs)
    assert named(note for run in paper.run_paper(quick=quick) for note in run.plugins.describe(None)["notes"]) == set()


def test_nothing_that_check_or_the_environment_sets_is_named():
    report = nrsim.check("exhaustive", settings=TINY | {"link.max_rank": 1})
    assert named(report["notes"]) == {"link.max_rank"}
    environment = nrsim.BeamManagementEnv(Scenario().override(TINY | {"monitoring.window": 5}))
    environment.reset(seed=0)
    assert named(environment.simulation.run().summary["notes"]) == {"monitoring.window"}


def speed_up(sim):
    sim.set_speed(300)


def swap_in_a_model_that_asks_for_positions(sim):
    sim.swap_model(ByPosition)


@pytest.mark.parametrize(
    ("key", "script"),
    [("ue.course_deg", speed_up), ("measurement.position_error_m", swap_in_a_model_that_asks_for_positions)],
)
def test_a_setting_that_a_script_can_bring_into_play_is_not_named(key, script):
    before = case({"ue.speed_kmph": 0}).scenario
    after = before.override({key: other_value(before, key)})
    assert named(nrsim.run(after).summary["notes"]) == {key}
    first, second = (nrsim.run(each, script=script) for each in (before, after))
    assert not first.beams.equals(second.beams)
    assert named(second.summary["notes"]) == set()


class AsksForTheScenario(Strongest):
    def __init__(self, scenario):
        pass


class KeepsTheModel:
    def decide(self, kpis):
        return nrsim.Decision(kpis.scheme)


@pytest.mark.parametrize(
    ("predictor", "controller", "sees_the_scenario"),
    [
        (Strongest, None, False),
        (AsksForTheScenario, None, True),
        (WideThenNarrow, None, True),
        (Strongest, KeepsTheModel, True),
    ],
)
def test_a_note_allows_for_code_that_can_read_any_setting(predictor, controller, sees_the_scenario):
    scenario = case({"traffic.file_mb": 1}).scenario
    [note] = Plugins(scenario, predictor, controller).no_effect.notes(scripted=False)
    assert note.endswith("unless your own code read it") == sees_the_scenario


def test_what_is_meant_for_a_scheme_or_a_controller_is_not_named_for_the_users_own():
    for_a_scheme = {"inference.latency_ms": 1, "inference.top_k": 1, "measurement.position_error_m": 5}
    assert named(case(for_a_scheme, "hierarchical").notes()) == for_a_scheme.keys()
    assert named(case(for_a_scheme, WideThenNarrow).notes()) == set()
    scenario = case({"monitoring.best_measured": 2}).scenario
    for controller, keys in ((None, {"monitoring.best_measured"}), (KeepsTheModel, set())):
        assert named(Plugins(scenario, None, controller).no_effect.notes(scripted=False)) == keys


def test_no_built_in_asks_for_positions():
    """The notes take that for granted."""
    specs = (getattr(nrsim.load_predictor(name), "spec", None) for name in built_ins())
    assert not any("position" in spec.assistance for spec in specs if spec)


@pytest.mark.parametrize(
    ("context", "changes"),
    [
        ({}, {"trace.offset_db": 3, "paths.step_ms": 5}),
        ({"link.enabled": False}, {"link.csi_delay_slots": 1000}),
        ({"ue.positions_m": [[90, 0]], "network.ues": None}, {"network.ues": 4}),
        (PATHS, {"network.isd_m": 50, "network.sites": 12, "trace.interval_ms": 40}),
        (TRACE, {"network.bearings_deg": [0, 10], "gnb.codebook": "codebook.csv", "paths.step_ms": 40}),
    ],
)
def test_a_setting_without_effect_is_not_held_against_the_others(context, changes):
    before = case(context, "exhaustive")
    after = before.changed(changes)
    assert named(after.notes()) >= changes.keys()
    assert have_the_same_tables(before, after)


def test_a_codebook_that_was_named_beside_a_trace_applies_without_it():
    scenario = Scenario().override(TRACE).override({"gnb.codebook": "codebook.csv"})
    assert (scenario.gnb.set_a, scenario.override({"trace.file": None}).gnb.set_a) == (16, 8)


def test_a_channel_model_beside_a_file_still_brings_its_power():
    run = case(PATHS | {"channel.model": "UMi"})
    assert run.scenario.gnb.tx_power_dbm == 35
    assert run.notes() == [
        "channel.model had no effect beyond the default of gnb.tx_power_dbm, since paths.file took its place"
    ]
