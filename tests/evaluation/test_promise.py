"""The precision promise, on simulated users whose true precision is known."""

import numpy as np
import pytest

from recunc_core import RecuncError
from recunc_core.uncertainty.promise import (
    SHOWING,
    WITHHOLD,
    Tally,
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
    uncertainty, _, chances = simulate(40_000, 12345, signal)
    population = withholding_values(uncertainty, withhold)
    made = broken = 0
    for seed in range(200):
        uncertainty, hits, _ = simulate(900, seed, signal)
        tally = Tally.of(withholding_values(uncertainty, withhold), hits, promise_roles(900, seed))
        if promise := tally.promise(wanted):
            made += 1
            broken += chances[population <= promise.threshold].mean() < wanted
    return made, broken


@pytest.mark.parametrize("withhold", WITHHOLD)
def test_an_attainable_precision_is_promised_and_kept(withhold):
    made, broken = promises_and_breaches(0.38, withhold)
    assert made >= 160
    assert broken <= 30


def test_a_precision_just_out_of_reach_is_seldom_promised():
    made, broken = promises_and_breaches(0.355, "items", signal=0)
    assert made <= 30
    assert broken <= 30


def test_the_users_who_show_the_result_do_not_choose_the_threshold():
    uncertainty, hits, _ = simulate(900, 0)
    roles = promise_roles(900, 0)
    before = Tally.of(uncertainty, hits, roles).promise(0.38)
    hits[roles == SHOWING] = False
    after = Tally.of(uncertainty, hits, roles).promise(0.38)
    assert after.threshold == before.threshold
    assert (before.precision > 0.38, after.precision) == (True, 0)


def test_the_curve_counts_what_a_threshold_shows():
    uncertainty, hits, _ = simulate(300, 0)
    tally = Tally.of(uncertainty, hits, promise_roles(300, 0))
    shown = uncertainty <= tally.thresholds[20]
    assert tally.curve().iloc[20].tolist() == pytest.approx([shown.mean(), hits[shown].mean()])
    assert tally.promise(0.9) is None
    with pytest.raises(RecuncError, match="between 0 and 1"):
        tally.promise(40)
