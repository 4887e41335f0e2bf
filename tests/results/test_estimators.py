"""The estimators of rates, and their intervals, against distributions whose truth is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import ndtri
from scipy.stats import gmean

from nrsim.results import estimators
from nrsim.results.estimators import percentile, smooth_percentile
from nrsim.results.intervals import drop_weights, estimate, pooled_draws
from nrsim.results.precision import drops_until_narrow

ONCE = np.ones((1, 4), int)
RATES = arrays(float, (4, 25), elements=st.floats(0.01, 100) | st.just(0.0))
# Logarithms of rates, much as on `default`: what a drop's UEs share, each UE's own, and what a scheme changes of it.
DROP_SD = 0.05
UE_SD = 0.7
SCHEME_SD = 0.065
SCHEME_GAIN = 0.02
SD = np.hypot(DROP_SD, UE_SD)
TRUE_P5 = np.exp(ndtri(0.05) * SD)
TRUE_P5_RATIO = np.exp(SCHEME_GAIN + ndtri(0.05) * np.hypot(SD, SCHEME_SD)) / TRUE_P5


def two_schemes(rng, drops, ues=210):
    logs = rng.normal(0, DROP_SD, (drops, 1)) + rng.normal(0, UE_SD, (drops, ues))
    return np.exp(logs), np.exp(logs + rng.normal(SCHEME_GAIN, SCHEME_SD, logs.shape))


def coverage(estimates, truth):
    return np.mean([each.low <= truth <= each.high for each in estimates])


def geometric_mean(rates, weights):
    return estimators.geometric_mean(rates, weights, floor=0.01)


def p5(rates, weights):
    return smooth_percentile(rates, weights, 5)


def ratio(estimator, first, second, resamples=200):
    weights = drop_weights(len(first))[: resamples + 1]
    return estimate(estimator(second, weights) / estimator(first, weights), len(first))


@given(RATES, st.sampled_from([5, 50, 95]), st.floats(0.1, 10))
def test_a_smooth_percentile_lies_among_the_rates_and_scales_with_them(rates, percent, factor):
    [found] = smooth_percentile(rates, ONCE, percent)
    assert rates.min() - 1e-9 <= found <= rates.max() + 1e-9
    assert smooth_percentile(factor * rates, ONCE, percent)[0] == pytest.approx(factor * found, rel=1e-6)


@given(RATES, arrays(float, (4, 25), elements=st.floats(0, 1)))
def test_a_loss_of_throughput_never_raises_the_geometric_mean(rates, kept):
    assert geometric_mean(rates * kept, ONCE)[0] <= geometric_mean(rates, ONCE)[0] * (1 + 1e-9)


def test_the_geometric_mean_leaves_out_ues_without_a_rate_and_survives_one_with_nothing():
    rates = np.array([[2, 8, np.nan], [4, 16, 1]])
    assert geometric_mean(rates, np.array([[1, 1], [2, 0]])) == pytest.approx([gmean([2, 8, 4, 16, 1]), 4])
    assert geometric_mean(np.array([[200.0, 0]]), np.ones((1, 1), int)) == pytest.approx([gmean([200, 0.01])])
    assert geometric_mean(np.zeros((1, 3)), np.ones((1, 1), int)) == [0]
    assert np.isnan(geometric_mean(np.full((1, 3), np.nan), np.ones((1, 1), int)))


@pytest.mark.parametrize("percent", [5, 50, 95])
@pytest.mark.parametrize(("sd", "count", "most_bias"), [(0.7, 2100, 0.012), (3, 2100, 0.035), (0.7, 210_000, 0.001)])
def test_the_bias_is_small_and_fades_with_more_ues(percent, sd, count, most_bias):
    rates = np.exp(sd * ndtri((np.arange(count) + 0.5) / count))[None]
    [found] = smooth_percentile(rates, np.ones((1, 1), int), percent)
    assert found == pytest.approx(np.exp(sd * ndtri(percent / 100)), rel=most_bias)


@pytest.mark.parametrize(("in_outage", "expected"), [(0.06, 0), (0.04, 10)])
def test_an_outage_is_not_smoothed_over(in_outage, expected):
    rates = np.where(np.arange(2000) < 2000 * in_outage, 0.0, 10)[None]
    assert smooth_percentile(rates, np.ones((1, 1), int), 5) == [expected]


def test_smoothing_more_than_halves_the_variance_of_a_ratio():
    rng = np.random.default_rng(1)
    pairs = [two_schemes(rng, 10) for _ in range(150)]
    once = np.ones((1, 10), int)
    smooth, plain = (
        np.var([each(second, once, 5) / each(first, once, 5) for first, second in pairs])
        for each in (smooth_percentile, percentile)
    )
    assert smooth < plain / 2


def test_intervals_from_ten_drops_cover_the_truth():
    rng = np.random.default_rng(2)
    pairs = [two_schemes(rng, 10) for _ in range(300)]
    weights = drop_weights(10)[:201]
    assert 0.9 <= coverage([estimate(p5(first, weights), 10) for first, _ in pairs], TRUE_P5) <= 0.98
    assert 0.9 <= coverage([ratio(p5, *pair) for pair in pairs], TRUE_P5_RATIO) <= 0.98
    assert 0.9 <= coverage([ratio(geometric_mean, *pair, 1000) for pair in pairs], np.exp(SCHEME_GAIN)) <= 0.98


def test_intervals_of_the_geometric_mean_cover_the_truth_where_many_ues_are_out_of_coverage():
    rng = np.random.default_rng(5)
    pairs = (np.array(two_schemes(rng, 10, 60)) * (rng.random((10, 60)) > 0.4) for _ in range(400))
    found = [ratio(geometric_mean, *pair, 1000) for pair in pairs]
    assert 0.9 <= coverage(found, np.exp(0.6 * SCHEME_GAIN)) <= 0.98


def until_narrow(interval_of, half_width):
    found = {}

    def shortfall(drops):
        found[drops] = interval_of(drops)
        return (found[drops].high - found[drops].low) / 2 / half_width

    return drops_until_narrow(shortfall, 1, 200), found[max(found)]


# Ten drops give about 0.0032 and 0.015. To stop on a lucky spread is likeliest where a few more are needed.
@pytest.mark.parametrize(
    ("estimator", "truth", "half_width", "resamples"),
    [
        (geometric_mean, np.exp(SCHEME_GAIN), 0.0027, 1000),
        (geometric_mean, np.exp(SCHEME_GAIN), 0.0015, 1000),
        (p5, TRUE_P5_RATIO, 0.013, 200),
    ],
)
def test_intervals_cover_the_truth_where_drops_are_added_until_they_are_narrow(estimator, truth, half_width, resamples):
    rng = np.random.default_rng(3)
    outcomes = []
    for _ in range(250):
        first, second = two_schemes(rng, 200)
        outcomes.append(
            until_narrow(lambda n, a=first, b=second: ratio(estimator, a[:n], b[:n], resamples), half_width)
        )
    drops, estimates = zip(*outcomes, strict=True)
    assert 0.9 <= coverage(estimates, truth) <= 0.98
    assert max(each.high - each.low for each in estimates) <= 2 * half_width
    assert np.mean(drops) > 11


def test_the_drops_stop_at_their_limit():
    values = np.random.default_rng(4).normal(size=200)
    drops, _ = until_narrow(lambda n: estimate(pooled_draws(values[:n], np.ones(n)), n), 1e-6)
    assert drops == 200
