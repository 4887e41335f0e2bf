from pathlib import Path

import pytest
from hypothesis import settings

import nrsim

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def small():
    """One site, 12 UEs that keep their cells, and 0.2 s. Signalling is ideal, and nothing is monitored."""
    ideal = {"signalling.profile": "ideal", "handover.ideal": False, "monitoring.enabled": False}
    changes = {"network.sites": 1, "network.ues_per_sector": 4, "duration_s": 0.2, "warmup_s": 0.04}
    return nrsim.Scenario().override(ideal | changes | {"predictor": "sbp2_16_64"})


@pytest.fixture(scope="session")
def reference():
    folder = Path(__file__).parents[2] / "shared" / "reference"
    if not folder.is_dir():
        pytest.skip("the third-party reference data, ../shared/reference, is not here")
    return folder
