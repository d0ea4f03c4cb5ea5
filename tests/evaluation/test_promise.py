"""The precision promise, on simulated users whose true precision is known."""

import numpy as np
import pytest

from recunc_core import RecuncError
from recunc_core.uncertainty.promise import (
    SHOWING,
    WITHHOLD,
    ThresholdCounts,
    promise_roles,
    withholding_values,
)


def simulate(users, seed, signal=1.0):
    """A user's outcomes hang together, through a luck that the uncertainty knows nothing of."""
    random = np.random.default_rng(seed)
    uncertainty = (random.random((users, 1)) + random.random((users, 10))) / 2
    luck = random.choice([0.6, 1.4], (users, 1))
    chances = (0.35 + signal * 0.7 * (0.5 - uncertainty)) * luck
    return uncertainty, random.random((users, 10)) < chances, chances


def promises_and_breaches(wanted, withhold, signal=1.0):
    """In 200 trials. A breach is a threshold whose true precision is below the wanted one."""
    uncertainty, _, chances = simulate(40_000, 12345, signal)
    population = withholding_values(uncertainty, withhold)
    made = broken = 0
    for seed in range(200):
        uncertainty, hits, _ = simulate(900, seed, signal)
        values = withholding_values(uncertainty, withhold)
        if promise := ThresholdCounts.of(values, hits, promise_roles(900, seed)).promise(wanted):
            made += 1
            broken += chances[population <= promise.threshold].mean() < wanted
    return made, broken


@pytest.mark.parametrize("withhold", WITHHOLD)
def test_an_attainable_precision_is_promised_and_kept(withhold):
    made, broken = promises_and_breaches(0.38, withhold)
    assert made >= 150
    assert broken <= 6  # the bound is cautious: taking the measured precision breaks about half


def test_a_precision_just_out_of_reach_is_seldom_promised():
    """Every threshold's true precision is 0.35."""
    assert promises_and_breaches(0.351, "items", signal=0)[0] <= 6
    assert promises_and_breaches(0.25, "items", signal=0) == (pytest.approx(200, abs=20), 0)


@pytest.mark.parametrize("withhold", WITHHOLD)
@pytest.mark.parametrize("seed", range(8))
def test_wanting_more_never_shows_more(withhold, seed):
    uncertainty, hits, _ = simulate(240, seed)
    values = withholding_values(uncertainty, withhold)
    counts = ThresholdCounts.of(values, hits, promise_roles(240, seed))
    promises = [counts.promise(percent / 100) for percent in range(1, 100)]
    thresholds = [promise.threshold if promise else -np.inf for promise in promises]
    assert thresholds == sorted(thresholds, reverse=True)
    assert (thresholds[0], thresholds[-1]) == (np.inf, -np.inf)


def test_the_users_who_show_the_result_do_not_choose_the_threshold():
    uncertainty, hits, _ = simulate(900, 0)
    roles = promise_roles(900, 0)
    before = ThresholdCounts.of(uncertainty, hits, roles).promise(0.38)
    hits[roles == SHOWING] = False
    after = ThresholdCounts.of(uncertainty, hits, roles).promise(0.38)
    assert after.threshold == before.threshold
    assert (before.precision > 0.38, after.precision) == (True, 0)


def test_the_curve_counts_what_a_threshold_shows():
    uncertainty, hits, _ = simulate(300, 0)
    tally = ThresholdCounts.of(uncertainty, hits, promise_roles(300, 0))
    shown = uncertainty <= tally.thresholds[20]
    assert tally.curve().iloc[20].tolist() == pytest.approx([shown.mean(), hits[shown].mean()])
    assert tally.promise(0.9) is None
    with pytest.raises(RecuncError, match="between 0 and 1"):
        tally.promise(40)
