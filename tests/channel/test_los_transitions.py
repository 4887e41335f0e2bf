"""A change of LOS has a physical length, and keeps the TR's correlation beyond it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nrsim
from nrsim.channel.fields import NormalField
from nrsim.channel.layout import Layout
from nrsim.channel.tr38901.source import Tr38901
from nrsim.streams import Streams

SITES = 40


def source_of(changes, drop=0):
    # On a circle of 60 m the LOS probability is the same everywhere.
    places = {"network.site_positions_m": [[0, 0]] * SITES, "ue.positions_m": [[60, 0]]}
    scenario = nrsim.Scenario().override(places | changes)
    return Tr38901(scenario, Layout(scenario), Streams(0, drop))


def circle_m(step_m):
    angles = np.arange(0, 370, step_m) / 60
    return 60 * np.column_stack([np.cos(angles), np.sin(angles)])


def links_around(source, step_m):
    """Site by site."""
    xy_m = np.tile(circle_m(step_m), (SITES, 1))
    ues, sites = np.zeros(len(xy_m), int), np.repeat(np.arange(SITES), len(xy_m) // SITES)
    return ues, source.geometry(ues, sites, 0, xy_m)


def flips(source, step_m):
    is_los = source.sight(links_around(source, step_m)[1]).reshape(SITES, -1) > 0.5
    return np.count_nonzero(np.diff(is_los))


@pytest.mark.parametrize("apart_m", [3, 5, 10, 25, 50, 100])
def test_the_smooth_field_keeps_the_exponential_autocorrelation(apart_m):
    field = NormalField([np.random.default_rng(seed) for seed in range(200)], [50], smooth_m=3)
    xy_m, copies = np.random.default_rng(0).uniform(-3000, 3000, (40_000, 2)), np.arange(40_000) % 200
    here, there = field.at(xy_m, copies), field.at(xy_m + np.array([apart_m, 0]), copies)
    assert here.var() == pytest.approx(1, abs=0.03)
    assert 1 - np.mean((here - there) ** 2) / 2 == pytest.approx(np.exp(-apart_m / 50), abs=0.015)


def test_the_number_of_changes_does_not_depend_on_the_step_unless_the_field_is_rough():
    smooth, rough = source_of({}), source_of({"channel.los_transition_m": 0})
    assert flips(smooth, 0.1) == pytest.approx(flips(smooth, 1), rel=0.05)
    assert flips(rough, 0.1) > 1.3 * flips(rough, 1)


def test_the_path_gain_moves_in_db_over_a_few_metres():
    source = source_of({})
    ues, links = links_around(source, 0.1)
    sight = source.sight(links).reshape(SITES, -1)
    changes = np.abs(np.diff(sight)).sum()
    assert 2 < 0.1 * np.count_nonzero((sight > 0) & (sight < 1)) / changes < 6  # metres for a whole change

    gain = np.zeros(len(ues))
    for share in source.large_scale(ues, links):
        gain[share.rows] += share.gain / 10 ** (share.lsps.shadowing_db / 10)
    gain_db = 10 * np.log10(gain).reshape(SITES, -1)
    assert gain_db == pytest.approx(gain_db.min() + sight * np.ptp(gain_db), abs=1e-6)


@settings(max_examples=6)
@given(st.integers(0, 1000), st.sampled_from([{}, {"channel.model": "UMi"}, {"channel.version": "19.2"}]))
def test_a_link_in_transition_fits_its_room_and_keeps_its_power(drop, changes):
    source = source_of(changes, drop)
    ues, links = links_around(source, 5)
    rows = np.flatnonzero(np.abs(source.sight(links) - 0.5) < 0.49)
    gain = np.zeros(len(rows))
    for share in source.large_scale(ues[rows], links[rows]):
        gain[share.rows] += share.gain
    paths = source.paths(ues[rows], links.site[rows], 0, xy_m=links.offset_m[rows])
    assert np.count_nonzero(paths.identity, axis=1).max() == 1 + 20 * (19 if "channel.model" in changes else 20)
    co_polar = np.square(np.abs(paths.amplitude[..., 0, 0])).sum(axis=1)
    assert 10 * np.log10(co_polar / gain) == pytest.approx(0, abs=0.5)
