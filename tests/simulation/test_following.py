"""A Simulation shows its own plugins, its rows as they are written, and schemes that run in shadow."""

import numpy as np
import pandas as pd
import pytest
from helpers import Strongest, WrongUntil

import nrsim


class Counting(Strongest):
    rows = 0

    def predict(self, seen):
        self.rows += len(seen.ue)
        return super().predict(seen)


def test_followers_see_the_rows_of_the_result_and_cannot_spoil_them(small):
    def spoil(columns):
        columns["gap_db"][:] = -1

    occasions = []
    marks = []
    sim = nrsim.Simulation(small, script=lambda sim: sim.record("marks", size=np.int8(2)))
    sim.follow("beams", spoil)
    sim.follow("beams", occasions.append)
    sim.follow("marks", marks.append)
    beams = sim.run().beams
    assert beams.gap_db.min() >= 0
    for name in ("time_s", "ue", "scheme", "gap_db", "served_gap_db"):
        np.testing.assert_array_equal(np.concatenate([each[name] for each in occasions]), beams[name].to_numpy())
    assert marks == [{"time_s": 0, "size": 2}]


def test_a_drop_without_tables_can_still_be_followed(small):
    occasions = []
    sim = nrsim.Simulation(small, keep_tables=False)
    sim.follow("beams", occasions.append)
    with pytest.raises(nrsim.NrsimError, match="keeps no tables"):
        sim.run()
    assert not any(map(len, sim.finish().values()))
    assert "served_gap_db" not in occasions[0]
    best = np.concatenate([each["rsrp_dbm"].argmax(axis=1) for each in occasions])
    assert best.tolist() == nrsim.run(small).beams.genie_beam.tolist()


def test_a_shadow_is_asked_like_the_predictor_and_never_obeyed(small):
    given = Counting()
    sim = nrsim.Simulation(small, given, shadows={"twin": given, "wrong": WrongUntil})
    result = sim.run()
    assert given.rows == 0
    assert sim.shadows["twin"] is not sim.predictor
    assert sim.shadows["twin"].rows == sim.predictor.rows >= len(result.beams)
    alone = nrsim.run(small, given)
    pd.testing.assert_series_equal(result.beams.serving_beam, alone.beams.serving_beam)
    assert result.summary["measurements_per_ue_s"] > alone.summary["measurements_per_ue_s"]


def test_a_shadow_runs_beside_monitoring(small):
    monitored = small.override({"monitoring.enabled": True, "monitoring.period_ms": 40})
    sim = nrsim.Simulation(monitored, WrongUntil, shadows={"twin": Counting})
    beams = sim.run().beams
    assert sim.shadows["twin"].rows >= len(beams)
    assert set(beams.scheme) == {"WrongUntil", monitored.monitoring.fallback}


@pytest.mark.parametrize(
    ("shadows", "message"),
    [({"best": "genie"}, "is a bound"), ({"sbp2_16_64": "exhaustive"}, "already names"), (["exhaustive"], "a name")],
)
def test_bad_shadows_are_refused(small, shadows, message):
    with pytest.raises(nrsim.NrsimError, match=message):
        nrsim.Simulation(small, shadows=shadows)


def test_only_tables_that_grow_can_be_followed(small):
    with pytest.raises(nrsim.NrsimError, match=r"sim\.subscribe"):
        nrsim.Simulation(small).follow("messages", print)


def test_the_environment_takes_extensions(small):
    pytest.importorskip("gymnasium")

    class Measured:
        def per_ue(self, drop):
            return {"most": drop.beams.groupby("ue").beams_measured.max()}

    env = nrsim.BeamManagementEnv(small, ["spatial_8_64", "exhaustive"], kpis=[Measured])
    env.reset(seed=0)
    while not env.step([1, 2] * 6)[3]:
        pass
    result = env.simulation.run()
    assert result.ues.most.tolist() == [8, 64] * 6
    assert set(result.beams.scheme) == {"agent"}


def test_collect_runs_procedures_and_resumes_only_with_the_same(small, tmp_path):
    class Marking:
        def __init__(self, path):
            self.path = path

        def at_ue(self, ue):
            yield ue.wait(seconds=0.01)
            (self.path / f"ue-{ue.index}").touch()

    data = nrsim.collect(small, tmp_path / "data", drops=1, procedures=[Marking(tmp_path)])
    assert len(list(tmp_path.glob("ue-*"))) == 12
    assert data.manifest["extensions"]["procedures"][0]["name"] == "Marking"
    with pytest.raises(nrsim.NrsimError, match="the procedure has changed"):
        nrsim.collect(small, tmp_path / "data", drops=2)
