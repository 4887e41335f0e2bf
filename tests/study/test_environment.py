import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import nrsim


@pytest.mark.parametrize("profile", ["ideal", "rel19"])
def test_it_passes_gymnasiums_checker_without_a_warning(small, profile, recwarn):
    name = "nrsim.study.environment:nrsim/BeamManagement-v0"
    check_env(gymnasium.make(name, scenario=small.override({"signalling.profile": profile})).unwrapped)
    assert [str(each.message) for each in recwarn] == []


def test_an_episode_is_the_drop_of_a_run_with_the_chosen_schemes(small):
    scenario = small.override({"warmup_s": 0, "duration_s": 0.22})
    env, action = nrsim.BeamManagementEnv(scenario, ["bl_8_64", "exhaustive"], beam_cost_db=0.5), np.arange(12) % 3
    env.reset(seed=4)
    steps = [env.step(action) for _ in range(11)]
    assert [truncated for *_, truncated, _ in steps] == [False] * 10 + [True]
    gap_db = np.array([info["gap_db"] for *_, info in steps])
    expected_db = nrsim.run(scenario, "bl_8_64", seed=4).beams.gap_db.to_numpy().reshape(11, 12)
    np.testing.assert_allclose(gap_db, np.choose(action, [30, expected_db, 0]), atol=1e-4)
    seen, reward, *_ = steps[-1]
    assert (seen["rsrp_dbm"] > -156).sum(axis=1).tolist() == [0, 8, 64] * 4
    assert reward == pytest.approx(-gap_db[-1].mean() - 0.5 * 24)
    assert env.simulation.run().summary["mor_ue"] == 1 - 24 / 64
    with pytest.raises(nrsim.NrsimError, match="Call reset"):
        env.step(action)
    env.reset()
    assert (env.simulation.seed, env.simulation.drop) == (4, 1)
    with pytest.raises(nrsim.NrsimError, match="from 0 to 2"):
        env.step(action + 1)
