"""What is wrong with an extension of any role, and what it costs in time. Only runs are used, never its methods."""

from collections.abc import Mapping
from contextlib import suppress
from time import process_time
from typing import Any

from nrsim.errors import NrsimError, blaming
from nrsim.plugins.extensions import roles_of
from nrsim.plugins.loader import Plugin, fresh, has
from nrsim.plugins.pickling import CannotPickle, packed, unpacked
from nrsim.results.result import Result
from nrsim.results.tables import COLUMNS
from nrsim.runs.run import run
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.simulation import ScenarioLike
from nrsim.study.check_faults import Findings

_LONGEST_S = 0.5
_REMEDIES = {
    "make": "Give it a constructor that runs as it is called.",
    "run": "Mend what the message names.",
    "runs_differ": "Draw from the generator that nrsim gives it, and keep state on `self`, not on its class or module.",
}


def extension_roles(plugin: Plugin) -> list[str]:
    """None if it is a predictor or a scheme. A function shows its roles only in what it makes."""
    candidate = plugin.given
    if callable(candidate) and not isinstance(candidate, type) and not roles_of(candidate):
        with suppress(NrsimError), blaming(plugin.name):
            candidate = fresh(candidate, None, plugin.arguments)
    return [] if has(candidate, "predict") or has(candidate, "measure", "choose") else roles_of(candidate)


def check_extension(
    plugin: Plugin, roles: list[str], source: ScenarioLike | None, settings: Mapping[str, Any], seed: int
) -> dict[str, Any]:
    """A report, as docs/check.md describes it."""
    if source is None:
        source = "default"
        settings = {"network.sites": 1, **settings}
    scenario = Scenario.load(source).override(settings)
    if "duration_s" not in settings:
        scenario = scenario.override({"duration_s": min(scenario.duration_s, _LONGEST_S)})

    findings = Findings(_REMEDIES)
    report: dict[str, Any] = {
        "roles": roles,
        "scenario": "the given scenario" if isinstance(source, Scenario) else str(source),
        "settings": dict(settings),
        "duration_s": scenario.duration_s,
        "cpu_s": None,
        "cpu_without_s": None,
        "tables": {},
        "kpis": {},
        "notes": [],
    }
    if _can_be_made(plugin, scenario, findings):
        report |= _try_in_runs(scenario, seed, dict.fromkeys(roles, plugin), findings)
        _try_sending(plugin, scenario, findings)
    else:
        report["notes"] = ["Nothing else can be examined until that is mended"]
    found = findings.as_list()
    return {"extension": plugin.name, "sound": not found, "findings": found} | report


def _can_be_made(plugin: Plugin, scenario: Scenario, findings: Findings) -> bool:
    try:
        with blaming(plugin.name):
            fresh(plugin.given, scenario, plugin.arguments)
    except NrsimError as error:
        findings.add("copy" if "its own copy" in str(error) else "make", str(error))
        return False
    return True


def _try_sending(plugin: Plugin, scenario: Scenario, findings: Findings) -> None:
    try:
        content = packed(plugin)
        with blaming(plugin.name):
            arrived = unpacked(content)
            fresh(arrived.given, scenario, arrived.arguments)
    except CannotPickle as error:
        findings.add("travel", f"It cannot be sent to a worker: {error.__cause__}")
    except NrsimError as error:
        findings.add("travel", f"A worker cannot make it: {error}")


def _try_in_runs(scenario: Scenario, seed: int, extensions: dict[str, Any], findings: Findings) -> dict[str, Any]:
    """Two runs with it and two without, in turns. The quicker of each pair counts, since the first may compile."""
    without, first_without_s = _timed(scenario, seed, {})  # if this fails, the input is bad and not the extension
    try:
        first, first_s = _timed(scenario, seed, extensions)
        _, second_without_s = _timed(scenario, seed, {})
        second, second_s = _timed(scenario, seed, extensions)
    except NrsimError as error:
        findings.add("run", str(error))
        return {"notes": ["It failed in a run, so it was neither timed nor run twice"]}

    if differing := _differing_tables(first, second):
        findings.add("runs_differ", f"Two runs with the same seed differ in: {', '.join(differing)}")
    notes = [note for note in first.summary["notes"] if note not in without.summary["notes"]]
    if not _differing_tables(first, without):
        notes.append("It changed nothing in any table, so this run may not have tried it. Give another scenario")
    return {
        "cpu_s": min(first_s, second_s),
        "cpu_without_s": min(first_without_s, second_without_s),
        "tables": {name: len(first.table(name)) for name in first.table_names if name not in COLUMNS},
        "kpis": {name: first.value(f"{name}.mean") for name in first.kpi_names},
        "notes": notes,
    }


def _timed(scenario: Scenario, seed: int, extensions: dict[str, Any]) -> tuple[Result, float]:
    start_s = process_time()
    result = run(scenario, seed=seed, **extensions)
    return result, process_time() - start_s


def _differing_tables(first: Result, second: Result) -> list[str]:
    def is_same(name: str) -> bool:
        return name in first.table_names and name in second.table_names and first.table(name).equals(second.table(name))

    return [name for name in dict.fromkeys(first.table_names + second.table_names) if not is_same(name)]
