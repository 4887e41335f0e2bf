"""Annotations may name what is defined later, or what only a type checker imports."""

import inspect
import pydoc
from concurrent.futures import ProcessPoolExecutor

import pytest
from helpers import assert_same_tables

import nrsim
from nrsim.plugins.model_facts import held

TYPED = """
from dataclasses import dataclass
from typing import TYPE_CHECKING
import numpy as np
import nrsim

if TYPE_CHECKING:
    from pandas import DataFrame
    from nrsim import Observation, Scenario

@dataclass
class Hint(nrsim.Message):
    later: Typed
    table: DataFrame

@dataclass
class Typed:
    scenario: Scenario
    beam: int = 0
    table: DataFrame | None = None
    spec = nrsim.PredictorSpec(64, [0])
    hint = Hint

    def predict(self, seen: Observation, *, instants: int = 1) -> nrsim.Prediction:
        return nrsim.Prediction(np.tile(np.eye(64)[self.beam], (len(seen.ue), instants, 1)))
"""


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "typed.py").write_text(TYPED)
    return f"{tmp_path / 'typed.py'}:Typed(beam=3)"


def test_a_plugin_with_forward_references_runs_here_and_in_a_worker(small, plugin, tmp_path):
    here = nrsim.run(small, plugin)
    with ProcessPoolExecutor(1) as pool:
        there = nrsim.run(small, plugin, out=tmp_path / "out", executor=pool)
    assert_same_tables(here, there)


def test_a_plugin_with_forward_references_can_be_sized(plugin):
    size = held(nrsim.load_predictor(plugin)).bytes
    assert size > 0


@pytest.mark.parametrize("name", nrsim.__all__)
def test_a_public_name_has_help_and_signatures(name):
    public = getattr(nrsim, name)
    assert pydoc.render_doc(public)
    members = [member for _, member in inspect.getmembers(public)]
    getters = [getattr(member, kind, None) for member in members for kind in ("fget", "func")]
    for function in filter(inspect.isfunction, [public, *members, *getters]):
        inspect.signature(function)
