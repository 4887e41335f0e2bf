from copy import copy

import matplotlib
import pytest
from matplotlib import pyplot

import nrsim
from nrsim.results.summarised import label_of

matplotlib.use("agg")


class Energy:
    def per_ue(self, drop):
        return {"energy_mj": drop.ues.csi_rs_measured.to_numpy() / 100 + drop.ues.ue.to_numpy()}


@pytest.fixture(scope="session")
def brief(small):
    return small.override({"network.ues_per_sector": 2, "duration_s": 0.08, "output.link_period_ms": 20})


@pytest.fixture(scope="session")
def swept_folder(brief, tmp_path_factory):
    """Three predictors at three periods."""
    folder = tmp_path_factory.mktemp("swept")
    vary = {"measurement.period_ms": [10, 20, 40]}
    nrsim.compare(brief, ["exhaustive", "bl_8_64", "genie"], vary=vary, drops=5, kpis=[Energy()], out=folder)
    return folder


@pytest.fixture(scope="session")
def swept(swept_folder):
    return nrsim.load_results(swept_folder)


@pytest.fixture(scope="session")
def renamed(swept):
    """Makes results with these predictors and settings out of those that were simulated."""

    def make(lines):
        results = []
        for place, (predictor, settings) in enumerate(lines):
            source = swept[place % len(swept)]
            result = copy(source)
            summary = source.summary | {"predictor": predictor, "settings": settings}
            summary["baseline"] = label_of(*lines[0])
            result.manifest = source.manifest | {"summary": summary}
            results.append(result)
        return results

    return make


@pytest.fixture(autouse=True)
def no_open_figures():
    yield
    pyplot.close("all")
