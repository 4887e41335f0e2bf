"""A scenario script: a bad update mirrors the model, monitoring takes it off, and a good one brings it back.

python scenarios/swap_model.py
"""

import nrsim


class Mirrored:
    """A model with left and right swapped in its output."""

    def __init__(self, name):
        self.model, self.name = nrsim.load_predictor(name), "mirrored"
        self.spec = self.model.spec

    def predict(self, seen):
        own = self.model.predict(seen)
        outputs = (own.scores, own.probability, own.rsrp_dbm)
        return nrsim.Prediction(*(None if each is None else self.flip(each) for each in outputs))

    def flip(self, values):
        return values.reshape(-1, self.spec.set_a // 4)[:, ::-1].reshape(values.shape)


def swap_model(sim):
    yield sim.wait(seconds=0.6)
    sim.swap_model(Mirrored("spatial_16_64"))
    yield sim.wait(seconds=0.8)
    sim.swap_model("spatial_16_64")


if __name__ == "__main__":
    scenario = nrsim.Scenario.load("paper-sbp").override({"network.sites": 1, "monitoring.enabled": True})
    beams = nrsim.run(scenario, "spatial_16_64", script=swap_model).beams
    print((beams.scheme == "exhaustive").groupby(beams.time_s.round(1)).mean().rename("in_fallback").iloc[::2])
