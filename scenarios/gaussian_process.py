"""A predictor that needs no training: a Gaussian process over the directions of the beams.

python scenarios/gaussian_process.py
nrsim run paper-sbp --predictor scenarios/gaussian_process.py:GaussianProcess
"""

import numpy as np

import nrsim

STAGGERED = (0, 4, 8, 12, 18, 22, 26, 30, 35, 39, 43, 47, 49, 53, 57, 61)


def directions_deg(gnb):
    """Each beam's azimuth and zenith, on the built-in grid or from a codebook file."""
    if gnb.codebook is None:
        azimuths = ((np.arange(gnb.beam_azimuths) + 0.5) / gnb.beam_azimuths - 0.5) * 120
        return [grid.ravel() for grid in np.meshgrid(azimuths, gnb.beam_zeniths_deg)]
    if gnb.codebook.content.weights is not None:
        raise nrsim.NrsimError("it needs the beams' directions. Give the codebook as angles.")
    return [gnb.codebook.content.azimuth_deg, gnb.codebook.content.zenith_deg]


class GaussianProcess:
    """Scores each beam by the posterior mean of its amplitude. Beams are alike within about `reach` beamwidths."""

    def __init__(self, scenario, set_b=STAGGERED, reach=0.6, noise=0.01):
        gnb = scenario.gnb
        self.spec = nrsim.PredictorSpec(gnb.set_a, set_b)
        azimuth, zenith = np.radians(directions_deg(gnb))
        # In direction cosines every beam is equally wide: 2 over the number of elements.
        place = np.column_stack([np.sin(zenith) * np.sin(azimuth) * gnb.columns, np.cos(zenith) * gnb.rows]) / 2
        kernel = np.exp(-0.5 * ((place[:, None] - place[self.spec.set_b]) ** 2).sum(axis=2) / reach**2)
        self.weights = np.linalg.solve(kernel[self.spec.set_b] + noise * np.eye(len(self.spec.set_b)), kernel.T)

    def predict(self, seen):
        amplitude = 10 ** ((seen.rsrp_dbm - seen.rsrp_dbm.max(axis=2, keepdims=True)) / 20)
        return nrsim.Prediction(amplitude @ self.weights)


if __name__ == "__main__":
    changes = {"network.sites": 1, "network.ues_per_sector": 60, "link.enabled": False, "duration_s": 0.2}
    scenario = nrsim.Scenario.load("paper-sbp").override(changes)
    print("Top-1, within 1 dB, and the gap in dB:")
    for result in nrsim.compare(scenario, ["bl_16_64", GaussianProcess]):
        print(result.label, *(round(result.summary[key], 3) for key in ("top1", "within_1db", "gap_db")))
