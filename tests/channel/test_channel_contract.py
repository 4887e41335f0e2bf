"""TR 38.901, ray-traced paths and traces meet one contract, so no other code asks which of them it has."""

import inspect
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nrsim
from nrsim.channel.contract import Channel
from nrsim.channel.sources import channel_source
from nrsim.streams import Streams

METHODS = [name for name, member in vars(Channel).items() if inspect.isfunction(member) and name[0] != "_"]
RAY = {"aod_deg": 4, "zod_deg": 90, "aoa_deg": 180, "zoa_deg": 90, "delay_ns": 50, "gain_db": -100, "phase_deg": 0}


def traced(folder):
    """Two passes, of 5 and of 3 sweeps."""
    sweeps = pd.DataFrame(np.random.default_rng(0).uniform(-90, -70, (8, 16))).add_prefix("beam_")
    sweeps.assign(ue=[0] * 5 + [1] * 3).to_csv(folder / "trace.csv", index=False)
    return nrsim.Scenario().override({"trace.file": folder / "trace.csv", "trace.unit": "dbm"})


def opened(scenario):
    return channel_source(scenario).open(scenario, Streams(0, 0))


@pytest.fixture(params=["TR 38.901", "paths", "trace"])
def scenario(request, small, tmp_path):
    if request.param == "paths":
        pd.DataFrame([RAY | {"ue": ue} for ue in range(2)]).to_csv(tmp_path / "paths.csv", index=False)
        return nrsim.Scenario().override({"paths.file": tmp_path / "paths.csv"})
    return traced(tmp_path) if request.param == "trace" else small


def test_each_source_has_every_member_with_the_shapes_of_the_contract(scenario):
    channel = opened(scenario)
    assert [name for name in (*METHODS, *Channel.__annotations__) if not hasattr(channel, name)] == []
    ues = np.arange(scenario.ues)
    set_a = range(scenario.gnb.set_a)
    power_mw = channel.received_mw(0, ues, set_a).copy()
    assert power_mw.shape == (scenario.ues, scenario.ue.rx_beams, len(set_a))
    wanted = np.random.default_rng(0).random(power_mw.shape) < 0.3
    close = {"rtol": 1e-3, "atol": 1e-6 * power_mw.max()}
    np.testing.assert_allclose(channel.received_mw(0, ues, set_a, wanted)[wanted], power_mw[wanted], **close)
    np.testing.assert_allclose(channel.mean_mw(np.array([0]), ues), power_mw, **close)
    assert channel.position_m(0).shape == (scenario.ues, 2)
    assert len(channel.cell_end_slots) == scenario.cells


def test_the_scenario_tells_beforehand_what_a_source_refuses(scenario):
    def refuses(method, *arguments):
        try:
            getattr(opened(scenario), method)(*arguments)
        except nrsim.NrsimError:
            return True
        return False

    assert refuses("set_antenna", 0, scenario.gnb) == refuses("downlink", 0) == (not scenario.has_array)
    assert refuses("set_speed", 0, np.array([0]), 30) == bool(scenario.channel_file)


def test_a_pass_and_its_cell_end_with_its_last_sweep(tmp_path):
    scenario = traced(tmp_path)
    channel = opened(scenario)
    assert channel.occasions_present == [5, 3]
    assert channel.cell_end_slots == [5 * scenario.period_slots, 3 * scenario.period_slots]


def test_only_the_scenario_and_the_choice_of_source_ask_for_a_trace():
    package = Path(nrsim.__file__).parent
    question = re.compile(r"\.trace\.file\b|isinstance\([^)]*(Network|Measured)Channel|(get|has)attr\([\w.]*channel,")
    asking = [path for path in package.glob("**/*.py") if question.search(path.read_text(encoding="utf-8"))]
    outside = {path.relative_to(package).as_posix() for path in asking if path.parent.name != "scenario"}
    assert outside == {"channel/sources.py", "channel/measured.py"}
