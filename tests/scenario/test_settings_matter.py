"""No setting is accepted and ignored."""

from functools import cache

import pytest
from helpers import WideThenNarrow
from other_values import ByPosition, change_of, write_files

import nrsim
from nrsim.predictors.baselines import StrongestMeasured
from nrsim.scenario.scenario import setting_fields
from nrsim.simulation import offered_load

BASE = {
    "network.sites": 1, "network.ues_per_sector": 3, "warmup_s": 0, "duration_s": 0.2, "ue.speed_kmph": 60,
    "predictor": "bl_8_64", "monitoring.period_ms": 100, "monitoring.window": 2,
    "monitoring.margin_db": 4,
}  # fmt: skip


class WeakModel(StrongestMeasured):
    """bl_8_64, but monitored. It misses often enough to be switched off and on."""

    has_model = True

    def __init__(self):
        super().__init__(nrsim.load_predictor("bl_8_64").spec)


def plugin_for(key):
    if key.startswith("monitoring.") or key == "signalling.config_delay_slots":
        return WeakModel
    if key == "switching.every_scheme":
        return WideThenNarrow
    return ByPosition if key == "measurement.position_error_m" else None


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("files"))


@cache
def tables_of(scenario, plugin):
    result = nrsim.run(scenario, plugin)
    return [result.table(name) for name in result.table_names]


@pytest.mark.parametrize("key", sorted(dict(setting_fields()).keys()))
def test_each_setting_changes_some_output(key, files, monkeypatch):
    monkeypatch.chdir(files)
    monkeypatch.setattr(offered_load, "_MOST_DROPS_A_ROUND", 1)
    value, context = change_of(key)
    before = nrsim.Scenario().override(context if key.startswith(("trace.", "paths.")) else BASE | context)
    first, second = (tables_of(each, plugin_for(key)) for each in (before, before.override({key: value})))
    assert not all(a.equals(b) for a, b in zip(first, second, strict=True))
