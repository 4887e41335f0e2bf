"""`check` finds the faults that were put into an extension, and none in a sound one."""

import threading
from pathlib import Path
from time import process_time

import numpy as np
import pytest
from typer.testing import CliRunner

import nrsim
from nrsim.cli.app import app


class Sound:
    def per_ue(self, drop):
        return {"number": drop.ues.ue}


class Unseeded:
    def per_ue(self, drop):
        return {"luck": np.random.default_rng().random(len(drop.ues))}


class Remembering:
    calls = 0

    def per_ue(self, drop):
        Remembering.calls += 1
        return {"calls": [self.calls] * len(drop.ues)}


class Raising:
    def per_ue(self, drop):
        return drop.absent


class Unmade(Sound):
    def __init__(self):
        raise OSError("no file")


class Locked(Sound):
    def __init__(self):
        self.lock = threading.Lock()


def with_a_lock():
    class Shared(Sound):
        lock = threading.Lock()

    return Shared


@pytest.fixture(scope="module")
def tiny(small):
    return small.override({"duration_s": 0.04})


@pytest.mark.parametrize(
    ("extension", "kinds"),
    [
        (Sound(), []),
        (Locked, []),
        (lambda: Sound(), []),
        (Unseeded, ["runs_differ"]),
        (Remembering, ["runs_differ"]),
        (Raising, ["run"]),
        (Unmade, ["make"]),
        (Locked(), ["copy"]),
        (with_a_lock(), ["travel"]),
    ],
)
def test_each_fault_is_found_alone(tiny, extension, kinds):
    report = nrsim.check(extension, tiny)
    assert [finding["kind"] for finding in report["findings"]] == kinds
    assert report["roles"] == ["kpis"]
    if not kinds:
        assert report["kpis"] == {"number": 5.5}


def test_its_time_is_measured_and_having_no_effect_is_noted(tiny):
    class Slow:
        def per_ue(self, drop):
            end_s = process_time() + 0.3
            while process_time() < end_s:
                pass
            return {}

    report = nrsim.check(Slow, tiny)
    assert report["cpu_s"] >= 0.3 > report["cpu_without_s"]
    assert "changed nothing" in report["notes"][0]


def test_the_command_checks_the_example():
    example = Path(__file__).parents[2] / "scenarios" / "own_kpi.py"
    outcome = CliRunner().invoke(app, ["check", f"{example}:UeEnergy", "--set", "duration_s=0.04"])
    assert outcome.exit_code == 0
    assert "Mean energy_mj" in outcome.output


def test_an_object_with_two_roles_is_tried_in_both(tiny):
    class Ticking:
        def at_ue(self, ue):
            yield ue.wait(seconds=0.05)
            ue.record("ticks", size=2)

        def per_ue(self, drop):
            return {"ticked": drop.ticks.groupby("ue")["size"].sum()}

    report = nrsim.check(Ticking, tiny)
    assert report["sound"]
    assert report["roles"] == ["procedures", "kpis"]
    assert report["tables"] == {"ticks": 12}
    assert report["kpis"] == {"ticked": 2}
