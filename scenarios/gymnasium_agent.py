"""Agents in the Gymnasium environment: one measures more after its model was unsure. Needs the `rl` extra.

python scenarios/gymnasium_agent.py
"""

import numpy as np

import nrsim

AGENTS = {
    "always 8 beams": lambda seen: np.full(len(seen["confidence"]), 1),
    "always 64 beams": lambda seen: np.full(len(seen["confidence"]), 4),
    "16 beams when unsure": lambda seen: np.where(seen["confidence"] < 0.8, 2, 1),
}

if __name__ == "__main__":
    env = nrsim.BeamManagementEnv(nrsim.Scenario.load("paper-sbp").override({"network.sites": 1, "duration_s": 0.8}))
    for name, agent in AGENTS.items():
        (seen, _), rewards, over = env.reset(seed=0), [], False
        while not over:
            seen, reward, _, over, _ = env.step(agent(seen))
            rewards.append(reward)
        print(f"{name}: {np.mean(rewards):.3f}")
