"""What a user's scheduler, traffic and mobility have in common: notes, workers and resuming."""

from pathlib import Path

import pytest

import nrsim

EXAMPLES = Path(__file__).parents[2] / "scenarios"
OWN = {
    "scheduler": f"{EXAMPLES / 'own_scheduler.py'}:RoundRobin",
    "traffic": f"{EXAMPLES / 'own_traffic.py'}:XrVideo",
    "mobility": f"{EXAMPLES / 'own_mobility.py'}:Manhattan",
}
CHANGED = {
    "scheduler": OWN["scheduler"].replace("RoundRobin", "MaxRate"),
    "traffic": OWN["traffic"] + "(mbps=5)",
    "mobility": OWN["mobility"] + "(block_m=90)",
}


def test_they_run_on_workers_and_resume_only_if_unchanged(small, tmp_path):
    out = tmp_path / "run"
    nrsim.run(small, "exhaustive", out=out, **OWN)
    first = out / "ues" / "drop-00000.parquet"
    written = first.stat().st_mtime_ns
    for role, changed in CHANGED.items():
        for other in (changed, None):
            with pytest.raises(nrsim.NrsimError, match=f"the {role}.* has changed"):
                nrsim.run(small, "exhaustive", out=out, drops=3, **OWN | {role: other})
    resumed = nrsim.run(small, "exhaustive", out=out, drops=3, workers=2, **OWN)
    assert first.stat().st_mtime_ns == written
    assert resumed.ues.equals(nrsim.run(small, "exhaustive", drops=3, **OWN).ues)


@pytest.mark.parametrize(
    ("role", "changes"),
    [
        ("scheduler", {"link.fairness_window_ms": 3}),
        ("traffic", {"traffic.model": "ftp3", "traffic.file_mb": 1, "traffic.files_per_s": 7}),
        ("mobility", {"ue.speed_kmph": 0, "ue.trajectory": "turns", "ue.mean_leg_s": 0.1, "ue.course_deg": 5}),
    ],
)
def test_the_settings_that_one_replaces_are_named_and_do_nothing(small, role, changes):
    plain, changed = (nrsim.run(each, "exhaustive", **{role: OWN[role]}) for each in (small, small.override(changes)))
    notes = " ".join(note for note in changed.summary["notes"] if f"since your {role}" in note)
    assert all(key in notes for key in changes)
    assert changed.ues.equals(plain.ues)


def test_the_channels_updates_matter_when_only_the_mobility_model_moves_the_ues(small):
    still = small.override({"ue.speed_kmph": 0, "channel.update_distance_m": 0.5})
    notes = [nrsim.run(still, "exhaustive", mobility=each).summary["notes"] for each in (None, OWN["mobility"])]
    assert ["update_distance_m" in "".join(each) for each in notes] == [True, False]


def test_a_scheduler_and_traffic_without_a_data_plane_are_named(small):
    notes = nrsim.run(small.override({"link.enabled": False}), "exhaustive", **OWN).summary["notes"]
    assert {f"{name} had no effect, since link.enabled is off" for name in ("RoundRobin", "XrVideo")} <= set(notes)
